"""Closed forms, the first-passage solver, and rate processes."""

from functools import partial

import numpy as np
import pandas as pd

import lipsim as ls
from lipsim import theory
from lipsim.theory import processes

from .table import FIXED, SIZES, TRIALS, Case, args, beside, cases, close, model, peer, rng, same_mean

COHERENCES = (0, 0.032, 0.064, 0.128, 0.256, 0.512)
COLLAPSING = ls.Model(
    ls.Dots(COHERENCES, deadline=2), ls.Gaussian(10), ls.Diffusion(ls.ExponentialBound(1, 1))
)
FLAT = ls.Model(ls.Dots([1]), ls.Gaussian(1), ls.Diffusion(1))
STEPS, WEIGHTS = theory.GaussianIncrements(0.1, 1), ls.Shapes().weights
PROCESS = processes.Offset(8) + processes.Diffusion(20)


def ramp(s):
    return np.linspace(0.01, 1, s.n)


def with_paths(s):
    return ls.simulate(FLAT, pd.DataFrame({"coherence": np.ones(s.n)}), seed=1, truth=True)


def many_coherences(s):
    return COLLAPSING.replace({"task.coherences": np.linspace(0, 0.5, max(s.n // 333, 1)).tolist()})


def pyddm_curves(s):
    pyddm = peer("pyddm")
    drift, bound = peer("bench_fit")._Drift(k=10, leak=0), pyddm.BoundCollapsingExponential(B=1, tau=1)
    solver = pyddm.Model(drift, bound=bound, dx=0.005, dt=0.005, T_dur=2)
    return lambda: {c: solver.solve({"coh": c}).prob("correct") for c in many_coherences(s).task.coherences}


def solve(s):
    solved = many_coherences(s)
    return lambda: ls.predict(solved).probability(solved.task.coherences)


def pyddm_sample(s):
    pyddm = peer("pyddm")
    return partial(pyddm.Model(pyddm.DriftConstant(drift=1), dt=0.001, T_dur=10).solve().sample, s.n, seed=1)


def wfpt_density(s):
    return partial(peer("hddm_wfpt").wfpt.pdf_array, ramp(s), 1, 0, 2, 0.5, 0, 0, 0, 1e-8)


ARRAYS = {
    "choice_probability": lambda s: args(ramp(s), 1),
    "mean_decision_time": lambda s: args(ramp(s), 1),
    "decision_time_variance": lambda s: args(ramp(s), 1),
    "log_odds": lambda s: args(ramp(s), ramp(s), 10, COHERENCES),
    "prior_log_odds": lambda s: args(ramp(s)),
    "prior_bias": lambda s: args(COLLAPSING, ramp(s)),
    "martingale": lambda s: args(ramp(s), np.full(s.n, 9), STEPS),
    "wald_identity": lambda s: args(ramp(s), np.full(s.n, 9), STEPS),
    "SampledIncrements": lambda s: args(rng().normal(0.1, 1, s.n)),
    "total_weight": lambda s: args(rng().choice(WEIGHTS, (s.n, 4))),
    "partial_log_lr": lambda s: args(rng().choice(WEIGHTS, (s.n, 4)), WEIGHTS, 4),
    "renewal_variance": lambda s: args(9 * ramp(s), 0.5),
    "Prediction.density": lambda s: args(ls.predict(FLAT), 1, 1, ramp(s)),
    "Prediction.cdf": lambda s: args(ls.predict(COLLAPSING), 0.128, 1, ramp(s)),
    "Prediction.sample": lambda s: args(ls.predict(FLAT), s.n, 1),
}
GRIDS = {
    "renewal_covariance": lambda s: args(rng().uniform(1, 4, (s.n, 6)), 0.5),
    "stopped_martingale": lambda s: args(with_paths(s), 1),
    "diffusion_corce": lambda s: args(int(s.n**0.5)),
    "Prediction.surviving": lambda s: args(ls.predict(COLLAPSING), 0.128, ramp(s) / 2, 0.3),
    "Prediction.wagering": lambda s: args(ls.predict(model("wager")), ramp(s)[::100]),
    "processes.Process.rates": lambda s: args(PROCESS, s.n, 0.36, 0.01, 50, seed=1),
    "processes.Process.covce": lambda s: args(PROCESS, np.linspace(0, 1, int(s.n**0.5) // 4)),
}
ONE_SIZE = {
    "wager_end_points": lambda s: args(model("wager")),
    "sprt_thresholds": lambda s: args(0.05, 0.05),
    "sprt_performance": lambda s: args(ls.preset("shapes-rt").task, 0.95),
    "sprt_bound": lambda s: args(ls.preset("shapes-rt").task, 0.9),
    "Prediction.curves": lambda s: args(ls.predict(model("dots"))),
}
CASES = beside(
    [
        Case("theory.predict", solve, SIZES),
        *cases(TRIALS, ARRAYS, "theory"),
        *cases(SIZES, GRIDS, "theory"),
        *cases(FIXED, ONE_SIZE, "theory"),
    ],
    {
        "predict": ("PyDDM", pyddm_curves, lambda ours, theirs: close(ours, list(theirs.values()), 0.01)),
        "Prediction.density": ("hddm-wfpt", wfpt_density, partial(close, tolerance=1e-4)),
        "Prediction.sample": (
            "PyDDM",
            pyddm_sample,
            lambda rec, drawn: same_mean(rec.trials["rt"], np.append(drawn.choice_upper, drawn.choice_lower)),
        ),
    }
    | dict.fromkeys(
        ["wager_end_points", *(f"Prediction.{name}" for name in ("cdf", "surviving", "wagering", "curves"))],
        ("see predict",),
    ),
)
