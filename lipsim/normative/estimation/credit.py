"""Credit assignment: one observation, shared among its causes (Berniker & Körding 2008)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..checks import covariance, matrix, positive, sequence, within
from ..fitting import Estimates, around, log_gaussian, maximum_likelihood
from ..tables import Table, random, read, simulated


class Credit(NamedTuple):
    """The posterior `mean` and `cov` of the causes."""

    mean: np.ndarray
    cov: np.ndarray


def assign_credit(
    observation: ArrayLike,
    mixing: ArrayLike,
    prior_mean: ArrayLike,
    prior_cov: ArrayLike,
    noise_cov: ArrayLike,
) -> Credit:
    """Share an observation = mixing @ causes + noise among its causes, by their uncertainty.

    >>> nm.assign_credit(5, mixing=[1, 1], prior_mean=[1, 2], prior_cov=[1, 3], noise_cov=0).mean
    array([1.5, 3.5])
    """
    mean = np.ravel(within("prior_mean", prior_mean))
    weights = matrix("mixing", mixing, columns=len(mean))
    cov = covariance("prior_cov", prior_cov, len(mean))
    spread = weights @ cov @ weights.T + covariance("noise_cov", noise_cov, len(weights))
    if spread.ndim > 2:
        raise ValueError("prior_cov and noise_cov must each be one covariance")
    # As correlations, or pinv would drop a channel whose unit makes its variance tiny.
    sds = np.sqrt(np.where(np.diag(spread) > 0, np.diag(spread), 1))
    gain = cov @ weights.T / sds @ np.linalg.pinv(spread / np.outer(sds, sds), hermitian=True) / sds
    seen = np.atleast_1d(within("observation", observation))
    if seen.shape[-1] != len(weights):
        raise ValueError(f"observation needs {len(weights)} values on its last axis, one per row of mixing")
    return Credit(mean + (seen - weights @ mean) @ gain.T, cov - gain @ weights @ cov)


def simulate_credit(
    total: ArrayLike,
    prior_mean: ArrayLike,
    prior_sd: ArrayLike,
    sensory_sd: float,
    motor_sd: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """A trial for each `total`, such as the weight of a stack of blocks, with an `estimate_i` of each part.

    The total is felt with noise `sensory_sd`, and shared by `assign_credit` among parts with independent priors.
    """
    totals = within("total", sequence("total", total))
    rng, seed = random(seed)
    felt = rng.normal(totals, within("sensory_sd", sensory_sd, 0))
    variances = positive("prior_sd", prior_sd) ** 2
    mixing = np.ones(np.size(prior_mean))
    parts = assign_credit(felt[:, None], mixing, prior_mean, variances, sensory_sd**2).mean
    estimates = rng.normal(parts, within("motor_sd", motor_sd, 0))
    return simulated(seed, total=totals, **{f"estimate_{i}": part for i, part in enumerate(estimates.T)})


def fit_credit(
    table: Table,
    prior_mean: ArrayLike,
    total: str = "total",
    estimates: Sequence[str] = ("estimate_0", "estimate_1"),
) -> Estimates:
    """Fit `simulate_credit`, given each part's `prior_mean`: its `prior_sd`, and `sensory_sd` and `motor_sd`.

    The parts' shares of a surprise give the SDs' ratios, and the noise that their estimates share gives the scale.
    """
    rows = read(table, [total, *estimates])
    mean = matrix("prior_mean", prior_mean, 1, len(estimates))
    unexpected = rows[total].to_numpy() - mean.sum()
    moved = rows[list(estimates)].to_numpy() - mean

    def log_likelihood(sensory_sd: float, motor_sd: float, *prior_sd: float) -> np.ndarray:
        share = np.square(prior_sd) / (np.square(prior_sd).sum() + sensory_sd**2)
        shared, axes = np.linalg.eigh(np.outer(share, share) * sensory_sd**2)
        residuals = (moved - np.outer(unexpected, share)) @ axes
        return log_gaussian(residuals, np.sqrt(np.abs(shared) + motor_sd**2)).sum(1)

    size = moved.std()
    ranges = {"sensory_sd": around(size / 2), "motor_sd": around(size / 2)}
    ranges |= {f"prior_sd[{i}]": around(size) for i in range(len(estimates))}
    return maximum_likelihood(log_likelihood, ranges)
