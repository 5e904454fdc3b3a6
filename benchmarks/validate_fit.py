"""The full statistical checks of `predict`, `fit` and `recover`. The tests run smaller versions.

python benchmarks/validate_fit.py [agreement] [starts] [coverage]
"""

import math
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import lipsim as ls

COHERENCES = (0, 0.032, 0.064, 0.128, 0.256, 0.512)
FLAT = ["evidence.k", "decision.bound", "decision.non_decision"]
DT = 0.001
# Moving the bound in cancels the mean overshoot. What remains makes stepped decisions a quarter step late.
STEP_LAG = DT / 4


def random_model(random: np.random.Generator, index: int) -> ls.Model:
    """Bound shapes and tasks take turns, and each other option is on half the time.

    The prior is 0 or 1, so that all trials test one signed coherence.
    """
    uniform, height = random.uniform, random.uniform(0.5, 1.3)

    def sometimes(low: float, high: float) -> float:
        return uniform(low, high) if random.random() < 0.5 else 0.0

    bound = [
        height,
        ls.LinearBound(height, uniform(0.2, 1.5)),
        ls.ExponentialBound(height, uniform(0.2, 2)),
        ls.TabulatedBound(
            (0, 0.3, 0.8, 1.5), height * np.array([1, uniform(0.7, 1.1), 0.7, uniform(0.3, 0.6)])
        ),
    ][index % 4]
    task = [
        {},
        {"deadline": round(uniform(0.6, 1.2), 3) + DT / 2},
        {"duration": round(uniform(0.1, 0.8), 3)},
        {},
        {"duration": ls.TruncatedExponential(0.1, 0.9, 0.3)},
    ][index % 5]
    decision = ls.Diffusion(
        bound,
        leak=sometimes(-2, 2),
        non_decision=round(uniform(0.3, 0.4), 3),
        lapse=sometimes(0.01, 0.1),
        start=height * sometimes(-0.3, 0.3),
        start_range=height * sometimes(0.1, 0.8),
        drift_bias=sometimes(-0.5, 0.5),
        drift_sd=sometimes(0.3, 1.5),
        non_decision_range=sometimes(0.05, 0.2),
        non_decision_sd=sometimes(0.01, 0.08),
    )
    return ls.Model(
        ls.Dots([uniform(0, 0.5)], prior=random.integers(2), **task), ls.Gaussian(uniform(4, 16)), decision
    )


def distance(model: ls.Model, trials: pd.DataFrame, lag: float = 0.0) -> float:
    """√n times the Kolmogorov–Smirnov distance between trials and the model, which has one coherence.

    The outcomes stand in one line: choice 0 by RT, choice 1 by RT, and then timeouts. They are compared
    midway between time steps. With set durations the line runs over duration instead.
    `lag` delays the model's RTs.
    """
    prediction, choices = ls.predict(model), np.array([[0], [1]])
    coherence, prior = model.task.coherences[0], model.task.prior
    if model.task.duration is None:
        column = "rt"
        grid = model.decision.non_decision + DT * (np.arange(-400, trials["rt"].max() / DT) + 0.5)
        expected = prior * prediction.cdf(coherence, choices, grid - lag)
        expected += (1 - prior) * prediction.cdf(-coherence, choices, grid - lag)
    else:
        column, ordered = "duration", trials.sort_values("duration")
        grid = ordered["duration"].unique()
        each = prediction.probability(ordered["coherence"], choices, ordered["duration"])
        expected = each.cumsum(axis=1)[:, np.searchsorted(ordered["duration"], grid, "right") - 1] / len(
            trials
        )
    times = [np.sort(trials[column][trials["choice"] == choice]) for choice in (0, 1)]
    gap = np.array([np.searchsorted(part, grid, "right") for part in times]) / len(trials) - expected
    return math.sqrt(len(trials)) * max(np.abs(gap[0]).max(), np.abs(gap[0, -1] + gap[1]).max())


def critical_distance(models: int, alpha: float = 0.01) -> float:
    """Kolmogorov's limit, with Bonferroni's correction."""
    return math.sqrt(-math.log(alpha / models / 2) / 2)


def mass_error(model: ls.Model) -> float:
    """|upper + lower + undecided − 1|, with the undecided mass integrated from the surviving density."""
    prediction, coherence = ls.predict(model), model.task.coherences[0]
    points, weights = np.polynomial.legendre.leggauss(48)
    errors = []
    for time in (0.05, 0.3, 0.9):
        height = float(model.decision.heights(time))
        inside = height * weights @ prediction.surviving(coherence, height * points, time)
        errors.append(abs(prediction.crossed(coherence, [0, 1], time).sum() + inside - 1))
    if model.task.duration is None and model.task.deadline is None:
        errors.append(abs(prediction.probability(coherence, [0, 1]).sum() - 1))
    return max(errors)


def mt_gaps(decision: ls.Diffusion, trials: int, seed: int) -> tuple[float, float]:
    """The largest differences over coherence, in accuracy and in mean RT, from a simulation with MT spikes."""
    model = ls.Model(ls.Dots(COHERENCES[1:]), ls.MT(k=13.4, units=0), decision)
    table = ls.simulate(model, trials, seed=seed).trials
    seen = table.groupby(table["coherence"].abs())[["correct", "rt"]].mean()
    curves = ls.predict(model).curves(np.concatenate([seen.index, -seen.index]))
    expected = curves.groupby(curves["coherence"].abs())[["p_correct", "mean_rt"]].mean()
    accuracy, rt = np.abs(seen.to_numpy() - expected.to_numpy()).max(axis=0)
    return accuracy, rt


def monkey_one(data: Path) -> ls.Recording:
    """Roitman & Shadlen's (2002) first monkey as PyDDM's manual fits it, with choice 1 for correct."""
    table = pd.read_csv(data / "roitman2002_behaviour" / "roitman_rts.csv").query(
        "monkey == 1 and 0.1 < rt < 1.65"
    )
    return ls.Recording({"coherence": table["coh"], "choice": table["correct"], "rt": table["rt"]})


def scattered_fits(rec: ls.Recording, collapsing: bool, starts: int, seed: int) -> list:
    random, fits = np.random.default_rng(seed), []
    for k, height, rate, leak, delay in random.uniform([1, 0.3, 0, -5, 0], [30, 3, 4, 5, 0.5], (starts, 5)):
        bound = ls.ExponentialBound(height, rate) if collapsing else height
        model = ls.Model(ls.Dots(COHERENCES), ls.Gaussian(k), ls.Diffusion(bound, leak * collapsing, delay))
        fits.append(ls.fit(model, rec, FLAT + ["decision.leak"] * collapsing, 0.02, (0, 2)))
    return fits


def agreement(models: int = 100) -> None:
    random = np.random.default_rng(2002)
    drawn = [random_model(random, index) for index in range(models)]
    limit = critical_distance(models)
    found = []
    for seed, model in enumerate(drawn):
        stepped, exact = ls.simulate(model, 100_000, seed=seed), ls.predict(model).sample(100_000, seed)
        found.append(
            [distance(model, rec.trials, lag) for rec, lag in ((stepped, STEP_LAG), (stepped, 0), (exact, 0))]
        )
    for name, values in zip(
        ("simulate", "simulate, ignoring its lag", "sample"), np.transpose(found), strict=True
    ):
        print(f"{name}: √n·KS has median {np.median(values):.2f} and maximum {values.max():.2f}")
        print(f"  {(values > limit).sum()} of {models} models are past the limit of {limit:.2f}")
    print(f"Total probability is off by at most {max(map(mass_error, drawn)):.1e}")
    gaps = [mt_gaps(model.decision, 200_000, seed) for seed, model in enumerate(drawn[:8])]
    print(
        "MT evidence, 8 models: accuracy within {:.4f}, mean RT within {:.4f} s".format(*np.max(gaps, axis=0))
    )


def starts() -> None:
    rec = monkey_one(Path(os.environ["LIPSIM_DATA"]))
    for collapsing in (False, True):
        fits = scattered_fits(rec, collapsing, 20, seed=1)
        spread = np.ptp([list(each.params.values()) for each in fits], axis=0).max()
        worst = min(each.log_likelihood for each in fits)
        print(f"20 starts: worst NLL {-worst:.3f}, and estimates differ by {spread:.1g}\n{fits[0]}")


def coverage(repeats: int = 300) -> None:
    task, evidence = ls.Dots(COHERENCES), ls.Gaussian(12)
    flat = ls.Diffusion(0.75, non_decision=0.3)
    spread = flat.replace({"non_decision_range": 0.12})
    collapsing = spread.replace({"bound": ls.ExponentialBound(1, 0.7)})
    ranges = [*FLAT, "decision.non_decision_range"]
    for name, model, free, outliers in (
        ("Flat", ls.Model(task, evidence, flat), FLAT, 0),
        ("Flat, allowing for absent outliers", ls.Model(task, evidence, flat), FLAT, 0.02),
        ("Flat with a deadline", ls.Model(ls.Dots(COHERENCES, deadline=1), evidence, spread), ranges, 0),
        ("Collapsing", ls.Model(task, evidence, collapsing), ranges, 0),
        ("Collapsing, allowing for absent outliers", ls.Model(task, evidence, collapsing), ranges, 0.02),
    ):
        print(name, ls.recover(model, 1000, free, repeats, seed=1, outliers=outliers), sep="\n", flush=True)


if __name__ == "__main__":
    for check in (agreement, starts, coverage):
        if check.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            check()
