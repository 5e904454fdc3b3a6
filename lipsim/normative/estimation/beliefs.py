"""Bayes' rule, and the action that it leads to."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..checks import Floats, matrix, normalised, positive, within
from ..fitting import Estimates, across, around, log_gaussian, maximum_likelihood
from ..tables import Table, levels, random, read, simulated

Prior: TypeAlias = tuple[float, float] | pd.Series


class Belief(NamedTuple):
    """A Gaussian belief, and the `weight` that it gave to its evidence."""

    mean: np.ndarray
    sd: np.ndarray
    weight: np.ndarray


class BestAction(NamedTuple):
    """The index of the best `action`, and the `expected` utility of each."""

    action: np.ndarray
    expected: np.ndarray


def best_action(belief: ArrayLike, utilities: ArrayLike) -> BestAction:
    """Maximise Σ belief[..., state]·utilities[state, action]. Ties go to the first action."""
    chances = normalised("belief", belief)
    expected = chances @ matrix("utilities", utilities, rows=chances.shape[-1])
    return BestAction(expected.argmax(-1), expected)


def combine_cues(cues: ArrayLike, sds: ArrayLike) -> Belief:
    """Weight independent cues [..., cue] by 1/sd² (Ernst & Banks 2002). An infinite SD ignores its cue."""
    values, spreads = np.broadcast_arrays(within("cues", cues), positive("sds", sds, infinite=True))
    precision = spreads**-2.0
    weight = normalised("The cues' precision", precision)
    return Belief((weight * values).sum(-1), np.atleast_1d(precision).sum(-1) ** -0.5, weight)


def gaussian_posterior(
    observation: ArrayLike, sd: ArrayLike, prior_mean: ArrayLike, prior_sd: ArrayLike
) -> Belief:
    """Prior × likelihood: the observation gets the weight prior_sd²/(prior_sd² + sd²). Arguments broadcast."""
    means = within("observation", observation), within("prior_mean", prior_mean)
    sds = positive("sd", sd, infinite=True), positive("prior_sd", prior_sd, infinite=True)
    stacked = np.stack(np.broadcast_arrays(*means, *sds), -1)
    both = combine_cues(stacked[..., :2], stacked[..., 2:])
    return both._replace(weight=both.weight[..., 0][()])


def grid_posterior(prior: ArrayLike, likelihood: ArrayLike) -> np.ndarray:
    """Prior × likelihood over the states on the last axis, scaled to add up to 1."""
    before = normalised("prior", prior)
    fit = normalised("likelihood", likelihood)
    if before.shape[-1] != fit.shape[-1]:
        raise ValueError(f"prior has {before.shape[-1]} states (last axis), and likelihood {fit.shape[-1]}")
    return normalised("prior × likelihood", before * fit)


def posterior_mean(
    observation: np.ndarray, sd: Floats, grid: np.ndarray, log_prior: np.ndarray
) -> np.ndarray:
    """The mean of prior × Gaussian likelihood on a grid, for each observation."""
    return special.softmax(log_prior - ((observation[..., None] - grid) / sd) ** 2 / 2, -1) @ grid


def simulate_estimates(
    stimulus: ArrayLike, sensory_sd: ArrayLike, prior: Prior, motor_sd: float = 0.0, seed: int | None = None
) -> pd.DataFrame:
    """An observer's `estimate` of each `stimulus`: the posterior mean given a noisy look, plus motor noise.

    prior: (mean, sd), or a Series of probabilities indexed by the stimulus values.
    """
    shown = np.ravel(within("stimulus", stimulus))
    shown, sd = np.broadcast_arrays(shown, positive("sensory_sd", sensory_sd))
    rng, seed = random(seed)
    seen = rng.normal(shown, sd)
    if isinstance(prior, pd.Series):
        grid = within("The prior's index", prior.index)
        log_prior = special.xlogy(1, normalised("prior", prior))
        # A million cells at a time bound the memory.
        parts = np.array_split(np.arange(len(seen)), len(seen) * len(grid) // 10**6 + 1)
        mean = np.concatenate([posterior_mean(seen[rows], sd[rows, None], grid, log_prior) for rows in parts])
    elif isinstance(prior, tuple | list) and len(prior) == 2:
        mean = gaussian_posterior(seen, sd, *prior).mean
    else:
        raise ValueError("prior must be (mean, sd), or a Series of probabilities indexed by the stimulus")
    estimate = rng.normal(mean, within("motor_sd", motor_sd, 0))
    return simulated(seed, stimulus=shown, sensory_sd=sd, estimate=estimate)


def fit_estimates(
    table: Table,
    stimulus: str = "stimulus",
    estimate: str = "estimate",
    by: str | None = None,
    prior_mean: str | None = None,
) -> Estimates:
    """Fit estimate = prior mean + weight·(stimulus − prior mean), with a `weight` and `sd` for each level of `by`.

    A Bayesian's weight w implies sensory SD / prior SD = √((1 − w)/w) (Körding & Wolpert 2004).

    prior_mean: a column of each trial's prior mean, or of a second cue that conflicts with the stimulus.
        By default one mean is fitted.
    """
    rows = read(table, [stimulus, estimate, *filter(None, [prior_mean])], labels=(by,))
    shown, responses = rows[[stimulus, estimate]].to_numpy().T
    level, weights = levels(rows, by, "weight")
    _, sds = levels(rows, by, "sd")

    def log_likelihood(*values: float) -> np.ndarray:
        weight, sd = np.reshape(values[: 2 * len(sds)], (2, -1))[:, level]
        centre = rows[prior_mean].to_numpy() if prior_mean else values[-1]
        return log_gaussian(responses - centre - weight * (shown - centre), sd)

    ranges = dict.fromkeys(weights, (0.5, -2.0, 3.0)) | dict.fromkeys(sds, around(responses.std()))
    if not prior_mean:
        ranges["prior_mean"] = across(np.append(shown, responses))
    return maximum_likelihood(log_likelihood, ranges)
