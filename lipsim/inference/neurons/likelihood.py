"""The joint likelihood of a session's spikes, choices and RTs, and its gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lipsim._support.threads import ordered_map
from lipsim.model.neurons import unit_rate
from lipsim.theory.filter.passes import NODES, Filter, Signal
from lipsim.theory.hazard import LOG_RATES, log_drives

from . import history
from .history import Exposure
from .noise import CommonNoise
from .regression import basis
from .sessions import Batch, Clock, Session

# As shares of the mean rate. A soft floor under the rate keeps the likelihood smooth, and every spike possible.
_SOFTNESS = 0.08
_LEAST_RATE = 0.01


@dataclass(frozen=True)
class Encoding:
    """How a session's units show the decision: unit u's rate is course(t) + slope[u]·signal.

    level: each unit's mean rate, which is not fitted.
    course: [unit, knot], the rate at a signal of zero.
    history: [unit, window], as `theory.hazard` scales it.
    """

    units: np.ndarray
    level: np.ndarray
    knots: np.ndarray
    course: np.ndarray
    slope: np.ndarray
    signal: Signal
    history: np.ndarray
    common: CommonNoise | None = None

    @property
    def gain(self) -> np.ndarray:
        return self.slope * self.signal.weights()[0]

    def exposure(self, batch: Batch) -> Exposure:
        seconds, constant = history.exposure(batch.trains, self.history, self.level)
        if self.common:
            logs = self.common.log_factors(batch)
            seconds *= np.exp(logs)
            constant += np.einsum("btu,btu->tu", logs, batch.counts)
        return Exposure(seconds, constant)


class Drives:
    """The drive that gives units with this history and these mean rates any other rate."""

    def __init__(self, factors: np.ndarray, level: np.ndarray) -> None:
        table = log_drives(factors).astype(np.float32)
        self._logs = table[:, :-1].ravel()
        self._slopes = np.diff(table).ravel()
        self._first = np.arange(len(level), dtype=np.int32) * np.int32(table.shape[1] - 1)
        self._level = level.astype(np.float32)

    def __call__(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log drive for rates [..., unit], which may be below zero, and its derivative with the rate."""
        scaled = rates / (_SOFTNESS * self._level)
        soft = np.maximum(scaled, 0) + np.log1p(np.exp(-np.abs(scaled)))
        floored = self._level * np.hypot(_SOFTNESS * soft, np.float32(_LEAST_RATE))
        spacing = np.float32(LOG_RATES[1] - LOG_RATES[0])
        place = ((np.log(floored) - np.float32(LOG_RATES[0])) / spacing).clip(0, len(LOG_RATES) - 1.001)
        whole = place.astype(np.int32)
        slopes = self._slopes.take(whole + self._first)
        logs = self._logs.take(whole + self._first) + (place - whole.astype(np.float32)) * slopes
        return logs, slopes / spacing * expit(scaled) * (_SOFTNESS * self._level * soft) / floored**2


class Tables:
    """An encoding's drives at each of the signal's NODES, as [bin, node, unit]."""

    def __init__(self, encoding: Encoding, drives: Drives, bins: int) -> None:
        self.curves = basis(encoding.knots, bins)
        course = (self.curves @ encoding.course.T).astype(np.float32)
        signal = NODES[:, None].astype(np.float32)
        slope = encoding.slope.astype(np.float32)
        self.logs, self.slopes = drives(unit_rate(np.zeros_like(slope), slope, signal, course[:, None]))
        self.drives = np.exp(self.logs)

    def emissions(self, counts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """[bin, node, trial], from float32 counts and exposures [bin, trial, unit]."""
        bins = len(counts)
        return self.logs[:bins] @ counts.transpose(0, 2, 1) - self.drives[:bins] @ seconds.transpose(0, 2, 1)


class Gradient(NamedTuple):
    """The log likelihood, less the exposures' constants, and its derivatives."""

    value: float
    course: np.ndarray
    slope: np.ndarray
    angle: float
    switching: float


class Likelihood:
    """That of one session, at the history and common noise of this encoding. Methods take the rest from theirs."""

    def __init__(self, session: Session, clock: Clock, encoding: Encoding, threads: int) -> None:
        self.session = session
        self.threads = threads
        self._clock = clock
        self._drives = Drives(encoding.history, encoding.level)
        self.exposures = list(ordered_map(encoding.exposure, session.batches, threads))

    @cached_property
    def _filters(self) -> list[Filter]:
        return [self._clock.filter(batch) for batch in self.session.batches]

    def tables(self, encoding: Encoding) -> Tables:
        return Tables(encoding, self._drives, self.session.bins)

    def emissions(self, tables: Tables, number: int) -> np.ndarray:
        counts = self.session.batches[number].counts.astype(np.float32)
        return tables.emissions(counts, self.exposures[number].seconds)

    def by_trial(self, encoding: Encoding) -> np.ndarray:
        """Each trial's log likelihood, with the batches end to end."""
        tables = self.tables(encoding)

        def score(number: int) -> np.ndarray:
            logs = self._filters[number].log_likelihood(self.emissions(tables, number), encoding.signal)
            return logs + self.exposures[number].constant.sum(axis=1)

        return np.concatenate(list(ordered_map(score, range(len(self._filters)), self.threads)))

    def gradient(self, encoding: Encoding) -> Gradient:
        tables = self.tables(encoding)

        def smooth(number: int) -> tuple[np.ndarray, np.ndarray]:
            counts = self.session.batches[number].counts.astype(np.float32)
            seconds = self.exposures[number].seconds
            found = self._filters[number].smooth(tables.emissions(counts, seconds), encoding.signal)
            weights = found.by_table[: len(counts)]
            bins = len(weights)
            excess = weights @ counts[:bins] - (weights @ seconds[:bins]) * tables.drives[:bins]
            return excess, np.sum([found.log_likelihood, found.by_angle, found.by_switching], axis=1)

        excess = np.zeros_like(tables.logs)
        sums = np.zeros(3)
        for own, totals in ordered_map(smooth, range(len(self._filters)), self.threads):
            excess[: len(own)] += own
            sums += totals
        excess *= tables.slopes
        return Gradient(sums[0], excess.sum(axis=1).T @ tables.curves, NODES @ excess.sum(axis=0), *sums[1:])

    def history_sums(self, encoding: Encoding) -> np.ndarray:
        """`history.by_window`, for the drive that the posterior expects."""
        tables = self.tables(encoding)

        def add_up(number: int) -> np.ndarray:
            batch = self.session.batches[number]
            found = self._filters[number].smooth(self.emissions(tables, number), encoding.signal)
            bins = min(len(batch.counts), len(found.by_table))
            drive = np.zeros(batch.counts.shape, np.float32)
            drive[:bins] = found.by_table[:bins].transpose(0, 2, 1) @ tables.drives[:bins]
            if encoding.common:
                drive *= np.exp(encoding.common.log_factors(batch))
            return history.by_window(batch.trains, drive, encoding.level)

        return np.sum(list(ordered_map(add_up, range(len(self._filters)), self.threads)), axis=0)
