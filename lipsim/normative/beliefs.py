"""Bayes' rule, and the action that it leads to."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from .inputs import Table, covariance, levels, matrix, normalised, positive, random, read, simulated, within
from .optimise import Estimates, across, around, gaussian_fit, maximum_likelihood

Prior: TypeAlias = tuple[float, float] | pd.Series


class Belief(NamedTuple):
    """A Gaussian belief, and the `weight` that it gave to its evidence."""

    mean: np.ndarray
    sd: np.ndarray
    weight: np.ndarray


class Credit(NamedTuple):
    """The posterior `mean` and `cov` of the causes."""

    mean: np.ndarray
    cov: np.ndarray


class Decision(NamedTuple):
    """The index of the best `action`, and the `expected` utility of each."""

    action: np.ndarray
    expected: np.ndarray


def best_action(belief: ArrayLike, utilities: ArrayLike) -> Decision:
    """Maximise Σ belief[..., state]·utilities[state, action]. Ties go to the first action."""
    chances = normalised("belief", belief)
    expected = chances @ matrix("utilities", utilities, rows=chances.shape[-1])
    return Decision(expected.argmax(-1), expected)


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
    stacked = np.stack(np.broadcast_arrays(observation, prior_mean, sd, prior_sd), -1)
    both = combine_cues(stacked[..., :2], stacked[..., 2:])
    return both._replace(weight=both.weight[..., 0][()])


def grid_posterior(prior: ArrayLike, likelihood: ArrayLike) -> np.ndarray:
    """Prior × likelihood over the states on the last axis, scaled to add up to 1."""
    return normalised("prior × likelihood", normalised("prior", prior) * normalised("likelihood", likelihood))


def assign_credit(
    observation: ArrayLike,
    mixing: ArrayLike,
    prior_mean: ArrayLike,
    prior_cov: ArrayLike,
    noise_cov: ArrayLike,
) -> Credit:
    """Share an observation = mixing @ causes + noise among its causes, by their uncertainty.

    >>> assign_credit(5, mixing=[1, 1], prior_mean=[1, 2], prior_cov=[1, 3], noise_cov=0).mean  # 1.5, 3.5
    """
    mean = np.ravel(within("prior_mean", prior_mean))
    weights, cov = matrix("mixing", mixing, columns=len(mean)), covariance("prior_cov", prior_cov, len(mean))
    spread = weights @ cov @ weights.T + covariance("noise_cov", noise_cov, len(weights))
    gain = cov @ weights.T @ np.linalg.pinv(spread, hermitian=True)
    seen = np.atleast_1d(within("observation", observation))
    if seen.shape[-1] != len(weights):
        raise ValueError(
            f"observation needs {len(weights)} values on its last axis, one for each row of mixing"
        )
    return Credit(mean + (seen - weights @ mean) @ gain.T, cov - gain @ weights @ cov)


def posterior_mean(observation: np.ndarray, sd: Any, grid: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """The mean of prior × Gaussian likelihood on a grid, for each observation."""
    return special.softmax(log_prior - ((observation[..., None] - grid) / sd) ** 2 / 2, -1) @ grid


def simulate_estimates(
    stimulus: ArrayLike, sensory_sd: ArrayLike, prior: Prior, motor_sd: float = 0.0, seed: int | None = None
) -> pd.DataFrame:
    """An observer's `estimate` of each `stimulus`: the posterior mean given a noisy look, plus motor noise.

    prior: (mean, sd), or a Series of probabilities indexed by the stimulus values.
    """
    shown, sd = np.broadcast_arrays(
        np.ravel(within("stimulus", stimulus)), positive("sensory_sd", sensory_sd)
    )
    rng, seed = random(seed)
    seen = rng.normal(shown, sd)
    if isinstance(prior, pd.Series):
        grid, log_prior = (
            within("The prior's index", prior.index),
            special.xlogy(1, normalised("prior", prior)),
        )
        parts = np.array_split(np.arange(len(seen)), len(seen) * len(grid) // 10**6 + 1)
        mean = np.concatenate([posterior_mean(seen[rows], sd[rows, None], grid, log_prior) for rows in parts])
    else:
        mean = gaussian_posterior(seen, sd, *prior).mean
    return simulated(
        seed, stimulus=shown, sensory_sd=sd, estimate=rng.normal(mean, within("motor_sd", motor_sd, 0))
    )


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
    rows = read(table, [stimulus, estimate, *filter(None, [prior_mean])], labels=(by,) if by else ())
    shown, said = rows[stimulus].to_numpy(), rows[estimate].to_numpy()
    (level, weights), (_, sds) = levels(rows, by, "weight"), levels(rows, by, "sd")

    def log_likelihood(*values: float) -> float:
        weight, sd = np.reshape(values[: 2 * len(sds)], (2, -1))[:, level]
        centre = rows[prior_mean].to_numpy() if prior_mean else values[-1]
        return gaussian_fit(said - centre - weight * (shown - centre), sd)

    ranges = dict.fromkeys(weights, (0.5, -2.0, 3.0)) | dict.fromkeys(sds, around(said.std()))
    if not prior_mean:
        ranges["prior_mean"] = across(np.append(shown, said))
    return maximum_likelihood(log_likelihood, ranges, len(rows))
