"""The count variance that spiking adds, and the CorCE that diffusion predicts."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc

PHI_RANGE = (0.01, 10.0)

# The table's nodes: even in √mean, and in log φ, where they straddle 1.
_ROOT_STEP, _LOG_STEP = 0.02, 0.05
_MEANS = (_ROOT_STEP * np.arange(600)) ** 2


def diffusion_corce(bins: int, integrated: bool = True, elapsed: float = 0.0) -> np.ndarray:
    """The CorCE [bin, bin] of a rate that diffuses without bounds, from `elapsed` bins before the first.

    Counts integrate the rate, so with bins numbered from 1 the covariance is proportional to
    min(i, j) − ½ off the diagonal and i − ⅔ on it. `integrated=False` gives the shortcut √(i/j).

    >>> diffusion_corce(3)[0].round(3)
    array([1.   , 0.75 , 0.567])
    """
    if bins < 1 or not elapsed >= 0:
        raise ValueError("diffusion_corce needs at least one bin, and `elapsed` of at least 0")
    number = np.arange(1.0, bins + 1) + elapsed
    covariance = np.minimum.outer(number, number)
    if integrated:
        covariance -= 1 / 2 + np.eye(bins) / 6
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def renewal_variance(mean: ArrayLike, phi: ArrayLike) -> np.ndarray:
    """The variance of a count with this mean, for gamma intervals with CV² = φ, in equilibrium.

    It is m − m² + 2·Σₖ E[max(m − Sₖ, 0)], where Sₖ is the sum of k intervals of mean 1, read from a
    table. It starts as m, and tends to φ·m + (1 − φ²)/6.
    """
    mean, phi = np.asarray(mean, float), np.asarray(phi, float)
    if not (np.all(mean >= 0) and np.all((phi >= 0.9 * PHI_RANGE[0]) & (phi <= 1.1 * PHI_RANGE[1]))):
        raise ValueError(f"Means must be at least 0, and phi from {PHI_RANGE[0]:g} to {PHI_RANGE[1]:g}")
    row, up = np.divmod(np.log(phi) / _LOG_STEP - 0.5, 1)
    lowest = int(row.min(initial=0))
    table = np.array([_settled_share(node) for node in range(lowest, int(row.max(initial=-1)) + 2)])
    capped = np.minimum(mean, _MEANS[-2])
    column = (np.sqrt(capped) / _ROOT_STEP).astype(int)
    right = (capped - _MEANS[column]) / np.diff(_MEANS)[column]
    corner = (row.astype(int) - lowest) * len(_MEANS) + column
    below, above = (
        (1 - right) * table.take(node) + right * table.take(node + 1)
        for node in (corner, corner + len(_MEANS))
    )
    return phi * mean + (1 - phi**2) / 6 * ((1 - up) * below + up * above)


def renewal_covariance(means: ArrayLike, phi: ArrayLike) -> np.ndarray:
    """The covariance [..., bin, bin] of renewal counts in consecutive bins with these means [..., bin].

    It follows from the variance of every run of bins. Adjacent bins tend to −(1 − φ²)/12.
    """
    means = np.asarray(means, float)
    edges = np.concatenate([np.zeros_like(means[..., :1]), means.cumsum(-1)], -1)
    runs = renewal_variance(np.abs(edges[..., None] - edges[..., None, :]), np.asarray(phi)[..., None, None])
    return -np.diff(np.diff(runs, axis=-1), axis=-2) / 2


@cache
def _settled_share(node: int) -> np.ndarray:
    """How much of the constant (1 − φ²)/6 the variance has gained at each of the table's means."""
    phi = np.exp(_LOG_STEP * (node + 0.5))
    mean = _MEANS[max(10 * phi, 0.5 / phi, 4) >= _MEANS]
    k = np.arange(1, mean[-1] + 8 * np.sqrt(phi * mean[-1]) + 8 * phi + 2)[:, None]
    shortfall = mean * gammainc(k / phi, mean / phi) - k * gammainc(k / phi + 1, mean / phi)
    share = np.ones(len(_MEANS))
    share[: len(mean)] = (mean - mean**2 + 2 * shortfall.sum(0) - phi * mean) * 6 / (1 - phi**2)
    return share
