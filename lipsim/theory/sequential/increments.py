"""Wald's sequential analysis of a random walk with independent increments."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, logsumexp


class Increments:
    """The distribution of one step X, known through its moment generating function M(θ) = E[exp(θX)]."""

    mean: float
    variance: float

    def log_mgf(self, theta: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def mgf(self, theta: ArrayLike) -> np.ndarray:
        return np.exp(self.log_mgf(theta))

    def root(self) -> float:
        """θ₁, the second root of M(θ) = 1. Its sign is opposite to the mean's, and it is 0 if the mean is."""
        raise NotImplementedError

    def choice_probability(self, bound: ArrayLike) -> np.ndarray:
        """P(reach +bound before −bound) = 1/(1 + exp(θ₁·bound)), neglecting overshoot."""
        return expit(-self.root() * np.asarray(bound, float))

    def mean_steps(self, bound: ArrayLike) -> np.ndarray:
        """The mean number of steps to either bound, neglecting overshoot."""
        height = np.asarray(bound, float)
        root = self.root()
        return height / self.mean * np.tanh(-root * height / 2) if root else height**2 / self.variance


@dataclass(frozen=True)
class GaussianIncrements(Increments):
    """θ₁ = −2·mean/variance."""

    mean: float
    variance: float = 1.0

    def __post_init__(self) -> None:
        if not self.variance > 0:
            raise ValueError(f"The variance must be positive, not {self.variance}")

    def log_mgf(self, theta: ArrayLike) -> np.ndarray:
        t = np.asarray(theta, float)
        return t * (self.mean + t * self.variance / 2)

    def root(self) -> float:
        return -2 * self.mean / self.variance + 0.0


class PoissonDifference(Increments):
    """A neuron's count minus its antineuron's, with these mean counts per step. θ₁ = ln(null/preferred)."""

    def __init__(self, preferred: float, null: float) -> None:
        if not (preferred > 0 and null > 0):
            raise ValueError(f"Both mean counts must be positive, not {preferred} and {null}")
        self.preferred = preferred
        self.null = null
        self.mean = preferred - null
        self.variance = preferred + null

    def log_mgf(self, theta: ArrayLike) -> np.ndarray:
        return self.preferred * np.expm1(theta) + self.null * np.expm1(np.negative(theta))

    def root(self) -> float:
        return math.copysign(math.log1p(abs(self.mean) / min(self.preferred, self.null)), -self.mean) + 0.0


class DiscreteIncrements(Increments):
    """Steps that take `values` with `probabilities`. θ₁ is infinite if every step goes the same way."""

    def __init__(self, values: ArrayLike, probabilities: ArrayLike) -> None:
        steps = np.asarray(values, float)
        weights = np.asarray(probabilities, float)
        if steps.ndim != 1 or steps.shape != weights.shape or not np.isfinite(steps).all():
            raise ValueError("Give a flat list of finite values, and one probability for each")
        if (weights < 0).any() or not abs(weights.sum() - 1) < 1e-3:
            raise ValueError(f"Probabilities must be 0 or more, and add up to 1, not {weights.sum():g}")
        self.values = steps[weights > 0]
        self.probabilities = weights[weights > 0] / weights.sum()
        if not self.values.any():
            raise ValueError("Every step is zero, so the walk never ends; give some other value")
        self.mean = math.fsum(self.values * self.probabilities)
        self.variance = float((self.values - self.mean) ** 2 @ self.probabilities)

    def log_mgf(self, theta: ArrayLike) -> np.ndarray:
        exponent = np.multiply.outer(np.asarray(theta, float), self.values)
        # Near θ = 0, M − 1 is tiny and must not be rounded against the 1.
        near_zero = np.log1p(np.expm1(exponent.clip(-1, 1)) @ self.probabilities)
        small = np.abs(exponent).max(axis=-1) < 1
        return np.where(small, near_zero, logsumexp(exponent, -1, self.probabilities))

    def root(self) -> float:
        if self.mean and not (self.values * self.mean < 0).any():
            return math.copysign(math.inf, -self.mean)
        gaussian = -2 * self.mean / self.variance + 0.0
        if abs(gaussian) * np.abs(self.values).max() < 1e-8:
            return gaussian

        def chord(theta: float) -> float:
            """ln M(θ)/θ rises with θ, and is zero at θ₁ alone."""
            return float(self.log_mgf(theta)) / theta if theta else self.mean

        far = math.copysign(1 / np.abs(self.values).max(), gaussian)
        while chord(far) * self.mean > 0:
            far *= 2
        return brentq(chord, 0, far, xtol=1e-300, rtol=1e-13)


class SampledIncrements(DiscreteIncrements):
    """Steps distributed as these observed samples are."""

    def __init__(self, samples: ArrayLike) -> None:
        values, counts = np.unique(np.asarray(samples, float), return_counts=True)
        super().__init__(values, counts / max(counts.sum(), 1))


def martingale(
    sums: ArrayLike, steps: ArrayLike, increments: Increments, theta: float | None = None
) -> np.ndarray:
    """Z = exp(θY)/M(θ)ⁿ for sums Y after n steps. Its expectation is 1 at any θ, which defaults to θ₁."""
    theta = increments.root() if theta is None else theta
    if not math.isfinite(theta):
        raise ValueError("Every step goes the same way, so M(θ) = 1 has no second root; give a finite theta")
    return np.exp(theta * np.asarray(sums, float) - np.asarray(steps) * increments.log_mgf(theta))


def wald_identity(
    sums: ArrayLike, steps: ArrayLike, increments: Increments, theta: float | None = None
) -> tuple[float, float]:
    """The mean of the martingale over stopped walks, which Wald's identity puts at 1, and its standard error."""
    stopped = martingale(sums, steps, increments, theta)
    return float(stopped.mean()), float(stopped.std(ddof=1) / math.sqrt(stopped.size))


def sprt_thresholds(alpha: float, beta: float) -> tuple[float, float]:
    """The (lower, upper) log likelihood ratios, in nats, at which Wald's test stops.

    They are ln(β/(1 − α)) and ln((1 − β)/α), for a false-alarm rate α and a miss rate β.
    """
    if not (alpha > 0 and beta > 0 and alpha + beta < 1):
        raise ValueError(f"Error rates are positive fractions with a sum below 1, not {alpha} and {beta}")
    return math.log(beta) - math.log1p(-alpha), math.log1p(-beta) - math.log(alpha)
