"""Priors that are learned from the trials so far."""

import itertools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import binary, positive, sequence, within
from ..fitting import Estimates, across, around, log_gaussian, maximum_likelihood
from ..tables import Table, random, read, simulated
from .beliefs import gaussian_posterior


def learn_prior(
    targets: ArrayLike,
    cue_sd: float,
    mean: float,
    sd: float,
    mean_weight: float = 1.0,
    sd_weight: float = 4.0,
) -> pd.DataFrame:
    """The `prior_mean` and `prior_sd` held before each target is shown (Berniker, Voss & Körding 2010).

    The belief is normal–inverse-gamma. It starts at `mean` and `sd`, which count for `mean_weight` and
    `sd_weight` trials. `prior_sd`² is the expected variance, and `gain` = prior_sd²/(prior_sd² + cue_sd²) is
    the weight of a cue. Nothing is forgotten, so learning is slower after a switch.
    """
    offsets = within("targets", sequence("targets", targets)) - within("mean", mean)
    seen, total, squares = (np.append(0, np.cumsum(offsets**power))[:-1] for power in range(3))
    shift = total / (positive("mean_weight", mean_weight) + seen)
    prior_squares = positive("sd_weight", sd_weight) * positive("sd", sd) ** 2
    scatter = prior_squares + np.maximum(squares - shift * total, 0)
    spread = np.sqrt(scatter / (sd_weight + seen))
    gain = gaussian_posterior(0, positive("cue_sd", cue_sd), 0, spread).weight
    return pd.DataFrame({"prior_mean": mean + shift, "prior_sd": spread, "gain": gain})


def _guesses(cues: np.ndarray, belief: pd.DataFrame) -> np.ndarray:
    return (belief["prior_mean"] + belief["gain"] * (cues - belief["prior_mean"])).to_numpy()


def simulate_coin_catching(
    targets: ArrayLike, cue_sd: float, motor_sd: float = 0.0, seed: int | None = None, **learner: float
) -> pd.DataFrame:
    """On each trial a `cue` lands near the `target`, the learner makes an `estimate`, and the target is shown.

    `learner` holds the other arguments of `learn_prior`, whose columns are included.
    """
    shown = np.ravel(targets)
    belief = learn_prior(targets, cue_sd, **learner)
    rng, seed = random(seed)
    cues = rng.normal(shown, cue_sd)
    estimates = rng.normal(_guesses(cues, belief), within("motor_sd", motor_sd, 0))
    return simulated(seed, target=shown, cue=cues, estimate=estimates, **belief)


def fit_coin_catching(
    table: Table, cue_sd: float, target: str = "target", cue: str = "cue", estimate: str = "estimate"
) -> Estimates:
    """Fit the four parameters of `learn_prior`, and `motor_sd`, to one person's trials in order."""
    targets, cues, responses = read(table, [target], gaps=(cue, estimate)).to_numpy().T
    made = ~np.isnan(cues + responses)
    if not made.any():
        raise ValueError(f"No trial has both {cue!r} and {estimate!r}")

    def log_likelihood(motor_sd: float, *learner: float) -> np.ndarray:
        guesses = _guesses(cues, learn_prior(targets, cue_sd, *learner))
        return log_gaussian((responses - guesses)[made], motor_sd)

    ranges = {"motor_sd": around(responses[made].std() / 3), "mean": across(cues)}
    ranges |= {"sd": around(cues[made].std()), "mean_weight": (1, 0.01, 1e4), "sd_weight": (5, 0.01, 1e4)}
    return maximum_likelihood(log_likelihood, ranges)


def learn_base_rate(
    rewarded: ArrayLike, prior: float = 0.5, weight: float = 2.0, memory: float = np.inf
) -> np.ndarray:
    """The probability, held before each trial, that choice 1 will be correct: the dots task's `prior` column.

    It is the mean of a beta belief that starts at `prior`, which counts for `weight` trials.

    rewarded: the correct choice on each trial, 0 or 1; NaN where the subject could not tell.
    memory: the number of trials over which old outcomes fade by a factor of e.

    >>> nm.learn_base_rate([1, 1, 0, 1]).round(2)
    array([0.5 , 0.67, 0.75, 0.6 ])
    """
    outcomes = binary("rewarded", sequence("rewarded", rewarded))
    kept = np.exp(-1 / positive("memory", memory, infinite=True))
    if not 0 < prior < 1:
        raise ValueError(f"prior must be above 0 and below 1, not {prior!r}")
    counted = (outcomes == 1).tolist(), (outcomes >= 0).tolist()
    fading = (
        itertools.accumulate(each[:-1], lambda total, new: kept * total + new, initial=0.0)
        for each in counted
    )
    ones, trials = (np.fromiter(totals, float) for totals in fading)
    return (positive("weight", weight) * prior + ones) / (weight + trials)
