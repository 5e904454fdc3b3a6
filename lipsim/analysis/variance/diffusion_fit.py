"""The diffusion whose CovCE is nearest to a measured one."""

from functools import lru_cache

import numpy as np

from lipsim.theory.variance import bounded_diffusion_covce

from ..core.grouping import ratio

# Both are in lengths of the window. A pull of 4 comes from bounds that end three trials in four within it.
_PULLS = (0.01, 0.5, 1, 1.5, 2, 3, 4)
_ONSETS = np.array([-0.3, -0.2, -0.1, -0.05, 0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4])


def nearest_diffusion(covce: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The least-squares fits to CovCE [sample, group, bin, bin], over the bins `used` [group, bin].

    The rate starts with a variance of its own, and diffuses between bounds from near the first bin. A group
    with under three bins is NaN.
    """
    shapes = _shapes(covce.shape[-1])
    fits = np.full(covce.shape, np.nan)
    for g in np.flatnonzero(used.sum(1) >= 3):
        fits[:, g] = _fit(covce[:, g], used[g], shapes)
    return fits


@lru_cache(maxsize=1)
def _shapes(bins: int) -> np.ndarray:
    edges = np.linspace(0, 1, bins + 1)
    return np.array([bounded_diffusion_covce(edges - onset, pull) for pull in _PULLS for onset in _ONSETS])


def _fit(covce: np.ndarray, used: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The best start + size·shape for each sample of [sample, bin, bin]."""
    i, j = np.nonzero(np.triu(np.outer(used, used)) & ~np.isnan(covce[0]))
    shape = shapes[:, i, j]
    values = covce[:, i, j]
    level = values.mean(1, keepdims=True)
    overlap = values @ shape.T / len(i)
    power = np.mean(shape**2, axis=1)
    # Neither part can be negative: `size` is cut where the starting variance would be.
    size = ratio(overlap - level * shape.mean(1), shape.var(1), 0)
    size = np.where(size * shape.mean(1) > level, ratio(overlap, power, 0), size).clip(0)
    start = (level - size * shape.mean(1)).clip(0)
    explained = (
        2 * (start * level + size * overlap - start * size * shape.mean(1)) - start**2 - size**2 * power
    )
    best = explained.argmax(1)
    samples = np.arange(len(covce))
    return start[samples, best, None, None] + size[samples, best, None, None] * shapes[best]
