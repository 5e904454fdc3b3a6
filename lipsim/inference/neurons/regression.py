"""First estimates, by regressing counts on the path that each trial's behaviour leads one to expect.

These hold whatever the noise is, so they start the search, set the priors and give the standard errors.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lipsim.model.neurons import unit_rate
from lipsim.theory.filter.passes import Signal

from .sessions import STEP, Batch, Clock, Session, bin_times

# Where a unit's time course may bend, in seconds from the latency. Responses to the onset are brisk.
_KNOTS = np.array([*np.arange(-0.5, -0.01, 0.05), 0, 0.08, 0.16, 0.28, 0.42, 0.6, 0.85, 1.2, 1.7, 2.5, 4, 8])
_STIFFNESS = 1e-4  # In seconds of data. It decides only knots that have none.
_FEWEST_PEERS = 4
_LEAST_SPREAD = 0.03  # Between units, as a share of the mean rate.


class Paths(NamedTuple):
    """[bin, trial] at a latency of zero, given behaviour alone: the mean path, and one drawn at random."""

    mean: np.ndarray
    drawn: np.ndarray

    @classmethod
    def of(cls, batch: Batch, clock: Clock) -> "Paths":
        behaviour = clock.filter(batch)
        signal = Signal(clock.height)
        posterior = behaviour.smooth(behaviour.silence(), signal).posterior
        # The draw only averages over paths, so a fixed seed keeps the fit the same on every run.
        states = behaviour.sample(behaviour.silence(), signal, 1, np.random.default_rng(batch.design.row[0]))
        paths = (
            np.einsum("bs,bst->bt", behaviour.x, posterior),
            np.take_along_axis(behaviour.x, states[0].T, 1),
        )
        held = np.minimum(np.arange(len(batch.counts))[:, None], behaviour.steps - 1)
        return cls(*(np.take_along_axis(path, held, 0) for path in paths))

    def delayed(self, latency: float) -> "Paths":
        bins = (np.arange(len(self.mean)) - round(latency / STEP)).clip(min=0)
        return Paths(self.mean[bins], self.drawn[bins])


def knots(latency: float, sessions: list[Session]) -> np.ndarray:
    """The times at which the course is free, within those that the trials cover."""
    trains = [batch.trains for session in sessions for batch in session.batches]
    times = bin_times(max(session.bins for session in sessions) + 1)
    begin = times[min(each.first.min() for each in trains)] - STEP / 2
    end = times[int(np.quantile(np.concatenate([each.last for each in trains]), 0.97))]
    inner = latency + _KNOTS
    inner = inner[(inner > max(begin + 0.03, -0.01)) & (inner < end - 0.05)]
    return np.concatenate([[begin], inner, [end]])


def basis(knots: np.ndarray, bins: int) -> np.ndarray:
    """[bin, knot]: the weights that join the knots by straight lines."""
    return np.array([np.interp(bin_times(bins), knots, row) for row in np.eye(len(knots))]).T


def _sums(session: Session, paths: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Sums over trials, as [bin, term, unit], of the scored time and of the counts.

    Each path is [bin, latency, trial]. The terms are 1, the path at each latency, and for time also its square.
    """
    count = paths[0].shape[1]
    seconds = np.zeros((session.bins, 1 + 2 * count, len(session.units)))
    spikes = np.zeros((session.bins, 1 + count, len(session.units)))
    for batch, path in zip(session.batches, paths, strict=True):
        terms = np.concatenate([np.ones_like(path[:, :1]), path, path**2], axis=1) * batch.scored[:, None]
        seconds[: len(terms)] += terms @ (np.float32(STEP) * batch.trains.held)
        spikes[: len(terms)] += terms[:, : 1 + count] @ batch.counts.astype(np.float32)
    return seconds, spikes


def latency_scores(session: Session, paths: list[Paths], latencies: np.ndarray) -> np.ndarray:
    """For each latency, the units' summed χ² for the expected path, beyond each bin's mean."""
    delayed = [np.stack([path.delayed(latency).mean for latency in latencies], axis=1) for path in paths]
    seconds, spikes = _sums(session, delayed)
    time, first, second = np.split(seconds, [1, 1 + len(latencies)], axis=1)
    mean = first / np.maximum(time, 1e-9)
    covariance = (spikes[:, 1:] - mean * spikes[:, :1]).sum(axis=0)
    variance = (second - mean * first).sum(axis=0)
    level = spikes[:, 0].sum(axis=0) / np.maximum(time[:, 0].sum(axis=0), 1e-9)
    return (covariance**2 / np.maximum(variance * level, 1e-6)).sum(axis=1)


@dataclass(frozen=True)
class Regression:
    """A session's units. Coefficients are the rate at each knot and then the gain.

    gram: the normal equations' matrix for each unit.
    covariance: the coefficients', from the scatter of whole trials, so that slow noise counts in full.
    mean_path: [unit, knot], the course that best stands in for the path, in a model with no gain.
    """

    level: np.ndarray
    coefficients: np.ndarray
    gram: np.ndarray
    covariance: np.ndarray
    mean_path: np.ndarray

    @classmethod
    def of(cls, session: Session, paths: list[Paths], knots: np.ndarray) -> Self:
        curves = basis(knots, session.bins)
        seconds, spikes = _sums(session, [path.mean[:, None] for path in paths])
        gram = np.empty((len(session.units), len(knots) + 1, len(knots) + 1))
        slopes = np.diff(np.eye(len(knots)), axis=0)
        gram[:, :-1, :-1] = np.einsum("bu,bj,bk->ujk", seconds[:, 0], curves, curves, optimize=True)
        gram[:, :-1, :-1] += _STIFFNESS * slopes.T @ slopes + 1e-9 * np.eye(len(knots))
        gram[:, -1, :-1] = gram[:, :-1, -1] = seconds[:, 1].T @ curves
        gram[:, -1, -1] = seconds[:, 2].sum(axis=0) + _STIFFNESS
        totals = np.column_stack([spikes[:, 0].T @ curves, spikes[:, 1].sum(axis=0)])[..., None]
        inverse = np.linalg.inv(gram)
        coefficients = (inverse @ totals)[..., 0]
        level = (spikes[:, 0].sum(axis=0) + 1) / (seconds[:, 0].sum(axis=0) + STEP)
        # One Poisson trial's worth keeps the error above zero where there are no spikes.
        scatter = level[:, None, None] * (gram / sum(len(batch.design.row) for batch in session.batches))
        for batch, path in zip(session.batches, paths, strict=True):
            excess = batch.counts - batch.seconds * rates(coefficients, curves, path.mean)
            by_knot = np.tensordot(curves[: len(excess)].astype(np.float32), excess, (0, 0))
            scores = np.concatenate([by_knot, np.einsum("bt,btu->tu", path.mean, excess)[None]]).transpose(
                2, 0, 1
            )
            scatter += scores @ scores.transpose(0, 2, 1)
        mean_path = np.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:])[..., 0]
        return cls(level, coefficients, gram, inverse @ scatter @ inverse, mean_path)

    @property
    def errors(self) -> np.ndarray:
        """The coefficients' standard errors. A knot with few trials gets at least that of Poisson spikes."""
        poisson = 0.2 * self.level[:, None] * np.diagonal(np.linalg.inv(self.gram), axis1=1, axis2=2)
        return np.sqrt(np.maximum(np.diagonal(self.covariance, axis1=1, axis2=2), poisson))


def rates(coefficients: np.ndarray, curves: np.ndarray, path: np.ndarray) -> np.ndarray:
    """[bin, trial, unit], along a path [bin, trial]."""
    course = (curves[: len(path)] @ coefficients[:, :-1].T).astype(np.float32)
    gain = coefficients[:, -1].astype(np.float32)
    return unit_rate(np.zeros_like(gain), gain, path[..., None], course[:, None])


class Prior(NamedTuple):
    """A Gaussian for each value."""

    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def of_peers(cls, values: np.ndarray, errors: np.ndarray, least: float) -> "Prior":
        """The spread of values [unit, …] beyond their errors (DerSimonian & Laird 1986), and at least `least`."""
        if len(values) < _FEWEST_PEERS:
            return cls(values, np.full(values.shape, 10.0))
        weights = errors**-2.0
        total = weights.sum(axis=0)
        excess = (weights * (values - np.average(values, 0, weights)) ** 2).sum(axis=0) - (len(values) - 1)
        variance = np.maximum(excess / (total - (weights**2).sum(axis=0) / total), least**2)
        weights = 1 / (errors**2 + variance)
        mean = np.average(values, 0, weights)
        sd = np.sqrt(variance + 1 / weights.sum(axis=0))
        return cls(np.broadcast_to(mean, values.shape), np.broadcast_to(sd, values.shape))

    def shrink(self, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
        return self.mean + (values - self.mean) * self.sd**2 / (self.sd**2 + errors**2)


def priors(regressions: list[Regression], targets: list[np.ndarray]) -> list[Prior]:
    """For each session's coefficients, from all units with the same target, relative to their mean rates."""
    level = np.concatenate([each.level for each in regressions])[:, None]
    values = np.concatenate([each.coefficients for each in regressions]) / level
    errors = np.concatenate([each.errors for each in regressions]) / level
    target = np.concatenate(targets)
    found = np.empty((2, *values.shape))
    for each in np.unique(target):
        found[:, target == each] = Prior.of_peers(
            values[target == each], errors[target == each], _LEAST_SPREAD
        )
    return [
        Prior(*part) for part in np.split(found * level, np.cumsum([len(each) for each in targets])[:-1], 1)
    ]
