"""Slow noise in the units' rates, from the covariance of what the regression leaves."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .regression import Paths, Regression, basis, rates
from .sessions import STEP, Batch, Session

_FRAME = 3  # Bins.
# In frames. Neighbouring frames are left out, since spike history links them.
_LAGS = (range(2, 4), range(4, 8), range(8, 16))
_TIME_CONSTANTS = np.geomspace(0.04, 0.3, 12)
_FEWEST_FOR_COMMON = 5
_MOST_DIRECTIONS = 2
_MEMORIES = (0.05, 0.5)  # Seconds for which the running estimates of common noise look back.


def _decays(time_constant: float) -> np.ndarray:
    """A fluctuation's correlation in each class of lags."""
    return np.array([np.exp(-STEP * _FRAME * np.array(lags) / time_constant).mean() for lags in _LAGS])


@dataclass(frozen=True)
class Covariances:
    """Of a session's rates in (spikes/s)², at each class of lags, beyond what the decision variable explains.

    between: [lag, unit, unit].
    own_errors: [unit, lag, lag], the covariance of the estimates on its diagonal.
    decision: [lag], the decision variable's own covariance, about its mean over all trials.
    directions: [unit, direction], the patterns of any noise that units share and the decision does not.
    """

    between: np.ndarray
    own_errors: np.ndarray
    decision: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(cls, session: Session, paths: list[Paths], first: Regression, knots: np.ndarray) -> Self:
        curves = basis(knots, session.bins)
        size = len(session.units)
        products, pairs = np.zeros((2, len(_LAGS), size + 2, size + 2))
        by_trial = []
        for batch, path in zip(session.batches, paths, strict=True):
            excess = batch.counts / np.float32(STEP) - rates(first.coefficients, curves, path.mean)
            # The decision variable, and its scatter about the expected path, go through the same sums.
            centred = path.drawn - (path.mean * batch.scored).sum() / batch.scored.sum()
            excess = np.dstack([excess, centred, path.drawn - path.mean])
            held = np.column_stack([batch.trains.held, np.ones((len(batch.design.row), 2))]).astype(
                np.float32
            )
            whole = _frames(batch.scored) == 1
            frames = _frames(excess) * whole[..., None] * held
            own = []
            for number, lags in enumerate(_LAGS):
                later = _sum_later(frames, lags)
                count = (whole * _sum_later(whole.astype(np.float32), lags)).sum(axis=0)[:, None] * held
                products[number] += np.tensordot(frames, later, ((0, 1), (0, 1)))
                pairs[number] += held.T @ count
                own.append([(frames * later).sum(axis=0), count])
            by_trial.append(np.array(own))
        total = (products + products.transpose(0, 2, 1)) / np.maximum(2 * pairs, 1)
        sums, counts = np.concatenate(by_trial, axis=2).transpose(1, 0, 2, 3)
        scores = (sums - counts * np.diagonal(total, axis1=1, axis2=2)[:, None]) / np.maximum(
            counts.sum(axis=1, keepdims=True), 1
        )
        gain = first.coefficients[:, -1]
        between = total[:, :size, :size] - total[:, -1:, -1:] * np.outer(gain, gain)
        errors = np.einsum("jtu,ktu->ujk", scores[..., :size], scores[..., :size])
        errors += np.eye(len(_LAGS)) * first.level[:, None, None] ** 4 / (1 + pairs[:, -1, -1]) ** 2
        return cls(between, errors, total[:, size, size], _directions(between, errors, first))

    @property
    def own(self) -> np.ndarray:
        """[unit, lag]"""
        return np.diagonal(self.between, axis1=1, axis2=2).T

    def along(self, weights: np.ndarray) -> tuple[float, float]:
        """The SD and time constant of the one fluctuation that best describes a weighted sum of rates."""
        return one_fluctuation(weights @ self.between @ weights)

    def parts(self, time_constant: float) -> tuple[np.ndarray, np.ndarray]:
        """Covariances [2, unit, unit] of fluctuations and of what lasts a whole trial, and their diagonals' errors."""
        solve = np.linalg.pinv(np.column_stack([_decays(time_constant), np.ones(len(_LAGS))]))
        errors = np.sqrt(np.einsum("pj,ujk,pk->pu", solve, self.own_errors, solve))
        return np.tensordot(solve, self.between, 1), errors


def one_fluctuation(covariances: np.ndarray) -> tuple[float, float]:
    """The SD and time constant that best match a covariance for each class of lags."""
    times = np.geomspace(0.08, 5, 20)
    decays = np.array([_decays(time) for time in times])
    best = (decays @ covariances / np.linalg.norm(decays, axis=1)).argmax()
    return float(np.sqrt(max(decays[best] @ covariances / (decays[best] @ decays[best]), 0))), float(
        times[best]
    )


def fluctuation_time(covariances: list[Covariances]) -> float:
    """The time constant that best suits all units, each with its own fluctuation and gain on each trial."""
    own = np.concatenate([each.own for each in covariances])
    errors = np.concatenate([np.diagonal(each.own_errors, axis1=1, axis2=2) for each in covariances])
    near, middle, far = np.average(own, 0, np.broadcast_to(1 / errors.mean(axis=1, keepdims=True), own.shape))
    if not near > far:
        return 0.1
    misses = [
        abs((b - c) / (a - c) - (middle - far) / (near - far)) for a, b, c in map(_decays, _TIME_CONSTANTS)
    ]
    return float(_TIME_CONSTANTS[np.argmin(misses)])


def _frames(values: np.ndarray) -> np.ndarray:
    return values[: len(values) // _FRAME * _FRAME].reshape(-1, _FRAME, *values.shape[1:]).mean(axis=1)


def _sum_later(frames: np.ndarray, lags: range) -> np.ndarray:
    total = np.zeros_like(frames)
    for lag in lags:
        total[: max(len(frames) - lag, 0)] += frames[lag:]
    return total


def _directions(between: np.ndarray, errors: np.ndarray, first: Regression) -> np.ndarray:
    size = len(first.level)
    if size < _FEWEST_FOR_COMMON:
        return np.zeros((size, 0))
    scale = errors[:, 0, 0] ** -0.25  # In these units, each covariance between units has an error below 1.
    shared = between[0] * np.outer(scale, scale) * (1 - np.eye(size))
    coding = first.coefficients[:, -1] * scale
    apart = np.eye(size) - np.outer(coding, coding) / max(coding @ coding, 1e-12)
    values, vectors = np.linalg.eigh(apart @ shared @ apart)
    # Errors alone give eigenvalues up to about √(2·size), by Wigner's semicircle law.
    found = min((values > 2 * np.sqrt(size) + 1).sum(), _MOST_DIRECTIONS)
    # A gain that all units share is the commonest noise, so it is always allowed for.
    patterns = apart @ np.column_stack([first.level * scale, vectors[:, ::-1][:, :found]])
    directions, sizes = np.linalg.qr(patterns / np.linalg.norm(patterns, axis=0))
    return directions[:, np.abs(sizes.diagonal()) > 0.3] * scale[:, None]


@dataclass(frozen=True)
class CommonNoise:
    """Noise that units share, as a factor on each one's intensity that depends only on earlier spikes.

    It is read from patterns that the decision variable does not move, so it takes none of that away.

    mean: [bin, unit], the rates about which the noise is measured.
    weights: [estimate, unit], on the running estimates along `directions`.
    """

    directions: np.ndarray
    mean: np.ndarray
    weights: np.ndarray

    def estimates(self, batch: Batch) -> np.ndarray:
        """[bin, trial, estimate]"""
        mean = self.mean.take(np.arange(len(batch.counts)), axis=0, mode="clip")[:, None]
        seen = (batch.counts - batch.seconds * mean) @ self.directions
        out = np.zeros((*seen.shape, len(_MEMORIES)), np.float32)
        kept = np.exp(-STEP / np.array(_MEMORIES))
        time = np.zeros((seen.shape[1], 1, len(_MEMORIES)))
        total = np.zeros(out.shape[1:])
        for step, scored in enumerate(batch.scored[:-1]):
            total = kept * total + seen[step, ..., None]
            time = kept * time + STEP * scored[:, None, None]
            out[step + 1] = total / (time + 2 * STEP)  # A first bin or two say little.
        return out.reshape(*seen.shape[:2], -1)

    def log_factors(self, batch: Batch) -> np.ndarray:
        """[bin, trial, unit]. They are limited, so that one artefact cannot rule out a trial."""
        return (self.estimates(batch) @ self.weights).clip(-1.5, 1.5)

    @classmethod
    def fit(
        cls, session: Session, directions: np.ndarray, mean: np.ndarray, expected: Iterable[np.ndarray]
    ) -> Self:
        """One Newton step of each unit's Poisson regression, from its `expected` counts in each batch."""
        unweighted = cls(directions.astype(np.float32), mean.astype(np.float32), np.zeros(0))
        size = directions.shape[1] * len(_MEMORIES) + 1
        curvature = np.zeros((len(directions), size, size)) + 1e-6 * np.eye(size)
        slope = np.zeros((len(directions), size))
        for batch, counts in zip(session.batches, expected, strict=True):
            terms = unweighted.estimates(batch).reshape(-1, size - 1)
            terms = np.column_stack([terms, np.ones(len(terms), np.float32)])
            counts = counts.reshape(len(terms), -1)
            products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
            curvature += (counts.T @ products).reshape(-1, size, size)
            slope += (batch.counts.reshape(counts.shape) - counts).T @ terms
        weights = np.linalg.solve(curvature, slope[..., None])[:, :-1, 0]
        return cls(unweighted.directions, unweighted.mean, weights.T.astype(np.float32))
