"""The count variance that spiking adds, and the CorCE that diffusion predicts."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaln, xlogy

from .processes import Diffusion, correlation

PHI_RANGE = (0.01, 10.0)

# The table's nodes: even in ∛mean, and in log φ, where they straddle 1.
_ROOT_STEP = 0.00875
_LOG_STEP = 0.05
_MEANS = (_ROOT_STEP * np.arange(600)) ** 3


def diffusion_corce(bins: int, integrated: bool = True, elapsed: float = 0.0) -> np.ndarray:
    """The CorCE [bin, bin] of a rate that diffuses without bounds, from `elapsed` bins before the first.

    It is that of `processes.Diffusion`, whose counts integrate the rate. `integrated=False` gives the
    shortcut √(i/j).

    >>> diffusion_corce(3)[0].round(3)
    array([1.   , 0.75 , 0.567])
    """
    if bins < 1 or not elapsed >= 0:
        raise ValueError("diffusion_corce needs at least one bin, and `elapsed` of at least 0")
    edges = np.arange(bins + 1) + elapsed
    return Diffusion(1).corce(edges) if integrated else correlation(np.minimum.outer(edges[1:], edges[1:]))


def bounded_diffusion_covce(edges: np.ndarray, pull: float) -> np.ndarray:
    """The CovCE [bin, bin] of a rate that diffuses from time 0 with σ = 1, on trials that reach no bound.

    Leaving out the paths that reach a bound acts on the rest like a pull toward the middle, at three times
    the rate at which trials end. This is the covariance of diffusion with such a `pull`, which is above 0.
    """
    time = pull * np.maximum(edges, 0)
    early = np.minimum.outer(time, time)
    late = np.maximum.outer(time, time)
    steady = 2 * early + np.expm1(-early) + np.expm1(-late) - np.expm1(early - late)
    integrals = (steady - np.expm1(-early) * np.expm1(-late)) / (2 * pull**3)
    return np.diff(np.diff(integrals, axis=0), axis=1)


def renewal_variance(mean: ArrayLike, phi: ArrayLike) -> np.ndarray:
    """The variance of a count with this mean, for gamma intervals with CV² = φ, in equilibrium.

    It is m − m² + 2·Σₖ E[max(m − Sₖ, 0)], where Sₖ is the sum of k intervals of mean 1, read from a
    table. It starts as m, and tends to φ·m + (1 − φ²)/6.
    """
    mean = np.asarray(mean, float)
    phi = np.asarray(phi, float)
    if not (np.all(mean >= 0) and np.all((phi >= 0.9 * PHI_RANGE[0]) & (phi <= 1.1 * PHI_RANGE[1]))):
        raise ValueError(f"Means must be at least 0, and phi from {PHI_RANGE[0]:g} to {PHI_RANGE[1]:g}")
    row, up = np.divmod(np.log(phi) / _LOG_STEP - 0.5, 1)
    lowest = int(row.min(initial=0))
    table = np.array([_settled_share(node) for node in range(lowest, int(row.max(initial=-1)) + 2)])
    capped = np.minimum(mean, _MEANS[-2])
    column = (np.cbrt(capped) / _ROOT_STEP).astype(int)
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
    return from_runs(renewal_variance(run_means(means), np.asarray(phi)[..., None, None]))


def renewal_visibility(mean: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """How much a renewal count's variance grows for each unit of variance in its expected value.

    The spiking variance V(m) is curved in m, so a varying rate changes it by ½V″(m)·VarCE. The result is
    1 + ½V″(m): 1 for Poisson or large counts, and 1 − e^(−4m) at φ = ½, since regular spikes seldom share a
    nearly empty bin at any rate. V″ is taken across m ± m/2, as suits a rate that varies by about 30%.
    """
    less, same, more = (renewal_variance(share * mean, phi) for share in (0.5, 1, 1.5))
    return 1 + 2 * (less - 2 * same + more) / np.maximum(mean, 1e-6) ** 2


def renewal_autocovariance(mean: ArrayLike, phi: ArrayLike, lags: int) -> np.ndarray:
    """The covariance [..., lag] of renewal counts in bins of this mean, at lags 0 … lags − 1."""
    runs = np.multiply.outer(mean, np.arange(lags + 1))
    return _at_lags(renewal_variance(runs, np.asarray(phi)[..., None]))


def visible_line(mean: float, phi: ArrayLike, lags: int) -> np.ndarray:
    """What a rate adds to that covariance, as [..., lag, 2]: if its own is 1, and if it falls by 1 for each lag."""
    run = np.arange(lags + 1)
    shown = renewal_visibility(mean * run, np.asarray(phi)[..., None])
    return np.stack([_at_lags(shown * run**2), _at_lags(-shown * run**3 / 3)], axis=-1)


def _at_lags(variances: np.ndarray) -> np.ndarray:
    """The covariance at each lag, from the variances of runs of 0, 1, … bins."""
    return np.diff(variances, 2, prepend=variances[..., 1:2]) / 2


def run_means(means: ArrayLike) -> np.ndarray:
    """The mean count between each two edges, [..., edge, edge], from those of the bins."""
    means = np.asarray(means, float)
    edges = np.concatenate([np.zeros_like(means[..., :1]), means.cumsum(-1)], -1)
    return np.abs(edges[..., None] - edges[..., None, :])


def run_variances(covariance: np.ndarray) -> np.ndarray:
    """The variance of the count between each two edges, from the covariance [..., bin, bin]."""
    sums = np.pad(covariance.cumsum(-1).cumsum(-2), [(0, 0)] * (covariance.ndim - 2) + [(1, 0)] * 2)
    own = sums.diagonal(0, -2, -1)
    return own[..., None] + own[..., None, :] - 2 * sums


def from_runs(variances: np.ndarray) -> np.ndarray:
    """The inverse of `run_variances`."""
    return -np.diff(np.diff(variances, axis=-1), axis=-2) / 2


@cache
def _settled_share(node: int) -> np.ndarray:
    """How much of the constant (1 − φ²)/6 the variance has gained at each of the table's means."""
    phi = np.exp(_LOG_STEP * (node + 0.5))
    mean = _MEANS[max(10 * phi, 0.5 / phi, 4) >= _MEANS]
    # Each mean needs only the sums of k intervals that can fall short of it.
    terms = np.ceil(mean + 8 * np.sqrt(phi * mean) + 8 * phi + 1)
    column, k = np.nonzero(np.arange(terms[-1]) < terms[:, None])
    shape = (k + 1) / phi
    limit = mean[column] / phi
    # E[max(m − Sₖ, 0)] = m·P(a, x) − k·P(a + 1, x), and P(a, x) − P(a + 1, x) is a Poisson probability.
    poisson = np.exp(xlogy(shape, limit) - limit - gammaln(shape + 1))
    shortfall = np.bincount(column, (mean[column] - k - 1) * gammainc(shape, limit) + (k + 1) * poisson)
    share = np.ones(len(_MEANS))
    share[: len(mean)] = (mean - mean**2 + 2 * shortfall - phi * mean) * 6 / (1 - phi**2)
    return share
