"""Closed forms for diffusion between flat bounds at ±bound. Arguments broadcast."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

GAUSSIAN_OVERSHOOT = 0.5825971579390107
"""−ζ(½)/√(2π): the mean distance, in step SDs, by which a Gaussian random walk passes a bound."""


def _scaled(drift: ArrayLike, bound: ArrayLike, start: ArrayLike, variance: ArrayLike) -> list[np.ndarray]:
    """u = drift·bound/variance, the start as a share of the bound, and the time scale bound²/variance."""
    mu, height, z, spread = (np.asarray(value, float) for value in (drift, bound, start, variance))
    if (height <= 0).any() or (spread <= 0).any() or (np.abs(z) > height).any():
        raise ValueError("bound and variance must be positive, and start must lie between the bounds")
    return list(np.broadcast_arrays(mu * height / spread, z / height, height**2 / spread))


def choice_probability(
    drift: ArrayLike, bound: ArrayLike, start: ArrayLike = 0, variance: ArrayLike = 1
) -> np.ndarray:
    """The probability of reaching the upper bound first: 1/(1 + exp(−2·drift·bound/variance)) from 0.

    >>> print(choice_probability(1, 1).round(4))
    0.8808
    """
    u, z, _ = _scaled(drift, bound, start, variance)
    # Written with decaying exponentials alone, so that it keeps its relative accuracy at any drift.
    ratio = (1 + z) / 2 * exprel(-2 * np.abs(u) * (1 + z)) / exprel(-4 * np.abs(u))
    return ratio * np.exp(2 * np.minimum(u, 0) * (1 - z))


def mean_decision_time(
    drift: ArrayLike, bound: ArrayLike, start: ArrayLike = 0, variance: ArrayLike = 1
) -> np.ndarray:
    """Seconds: (bound/drift)·tanh(drift·bound/variance) from 0, which tends to bound²/variance."""
    u, z, scale = _scaled(drift, bound, start, variance)
    small = np.abs(u) < 1e-5
    exact = (2 * choice_probability(u, 1, z) - 1 - z) / np.where(small, 1, u)
    return scale * np.where(small, (1 - z**2) * (1 - 2 * u * z / 3), exact)


def decision_time_variance(drift: ArrayLike, bound: ArrayLike, variance: ArrayLike = 1) -> np.ndarray:
    """Seconds², from a start of 0: (bound²/variance)²·(tanh u − u·sech²u)/u³, with u = drift·bound/variance."""
    u, _, scale = _scaled(drift, bound, 0, variance)
    small = np.abs(u) < 0.01
    near = np.where(small, u, 0)
    far = np.where(small, 1, np.abs(u))
    decay = np.exp(-2 * far)
    exact = (np.tanh(far) - 4 * far * decay / (1 + decay) ** 2) * far**-3.0
    return scale**2 * np.where(small, 2 / 3 - 8 / 15 * near**2 + 34 / 105 * near**4, exact)
