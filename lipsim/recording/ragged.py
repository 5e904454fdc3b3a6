"""Rows of unequal length laid end to end, in memory or in a file: spike trains and latent paths."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from lipsim._support.messages import plural
from lipsim._support.threads import ordered_map

from .storage.hdf5 import StoredArray, inconsistent

BLOCK = 1 << 21
"""Values to read or write at a time."""


def run_positions(begin: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The ranges begin[i] … begin[i] + count[i], end to end."""
    ends = np.cumsum(count, dtype=np.int64)
    positions = np.repeat(begin - (ends - count), count)
    positions += np.arange(len(positions))
    return positions


def split_rows(ends: np.ndarray, size: float) -> Iterator[slice]:
    """Cut rows with cumulative sizes [0, …] into slices of at most `size`, or of one row."""
    first = 0
    while first < len(ends) - 1:
        last = max(first + 1, int(np.searchsorted(ends, ends[first] + int(size), "right")) - 1)
        yield slice(first, last)
        first = last


class Sliceable(Protocol):
    """An array, or something that reads one from files."""

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class Ragged:
    """`count[i]` values for each row i, taken from `source`.

    Rows follow each other in the source unless `begin` gives their ascending positions there.
    """

    def __init__(self, count: np.ndarray, source: Sliceable, begin: np.ndarray | None = None) -> None:
        self.count = count
        self._source = source
        self._begin = begin

    def __len__(self) -> int:
        return len(self.count)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Row i is values[offsets[i]:offsets[i + 1]]."""
        offsets = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self.count, dtype=np.int64, out=offsets[1:])
        return offsets

    @property
    def total(self) -> int:
        return int(self.count.sum(dtype=np.int64))

    @property
    def positions(self) -> np.ndarray:
        """Where each row begins in the source."""
        return self.offsets[:-1] if self._begin is None else self._begin

    def stored_in(self, path: Path) -> bool:
        """Whether the values are read from this file."""
        source = self._source
        return isinstance(source, StoredArray) and source.path.resolve() == path.expanduser().resolve()

    def read(self, rows: slice) -> np.ndarray:
        """The values of consecutive rows, end to end."""
        begin = self.positions[rows]
        count = self.count[rows]
        if not len(count):
            return self._source[0:0]
        stretch = self._source[int(begin[0]) : int(begin[-1] + count[-1])]
        if self._begin is None or len(stretch) == count.sum(dtype=np.int64):
            return stretch
        return stretch[run_positions(begin - begin[0], count)]

    def blocks(self, size: int = BLOCK) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield (rows, their values), so that a recording larger than memory can be streamed."""
        if not len(self):
            return
        ends = np.append(self.positions, self.positions[-1] + self.count[-1])
        for rows in split_rows(ends, size):
            yield rows, self.read(rows)

    @cached_property
    def values(self) -> np.ndarray:
        """All values, read into memory."""
        if self._begin is None or not len(self):
            return self.read(slice(None))
        return np.concatenate([values for _, values in self.blocks()])

    def take_rows(self, rows: np.ndarray) -> "Ragged":
        """These rows, which ascend. No value is read."""
        return Ragged(self.count[rows], self._source, self.positions[rows])

    def __getitem__(self, row: int) -> np.ndarray:
        row = range(len(self))[row]
        return self.read(slice(row, row + 1))


class Trace(Ragged):
    """A latent signal of a simulation. `trace[i]` is trial i, with step j at time start + j·dt."""

    def __init__(
        self, count: np.ndarray, source: Sliceable, dt: float, start: float, begin: np.ndarray | None = None
    ) -> None:
        super().__init__(count, source, begin)
        self.dt = dt
        self.start = start

    def times(self, trial: int) -> np.ndarray:
        """The time of each step of one trial, on its clock."""
        return self.start + self.dt * np.arange(self.count[trial])

    def take(self, rows: np.ndarray) -> "Trace":
        return Trace(self.count[rows], self._source, self.dt, self.start, self.positions[rows])

    def __repr__(self) -> str:
        return f"<Trace: {plural(len(self), 'trial')}, steps of {self.dt:g} s from {self.start:g} s>"


class SpikeBlock(NamedTuple):
    """Consecutive trains as the file holds them: four int32 arrays."""

    trial: np.ndarray
    unit: np.ndarray
    counts: np.ndarray
    times: np.ndarray


class Spikes(Ragged):
    """One row for each recorded train (a unit on a trial), sorted by trial and then unit.

    `trial`, `unit` and `count` are int32, and `times` are int32 microseconds on each trial's clock.
    With `spans`, every trial's [start, stop] in microseconds, times are checked whenever they are read.
    A recording of a continuous `signal` has its samples there, with a row for each train, and no spikes.
    """

    def __init__(
        self,
        trial: np.ndarray,
        unit: np.ndarray,
        count: np.ndarray,
        times: Sliceable,
        begin: np.ndarray | None = None,
        spans: np.ndarray | None = None,
        signal: Ragged | None = None,
    ) -> None:
        super().__init__(count, times, begin)
        self.trial = trial
        self.unit = unit
        self.signal = signal
        self._spans = spans

    @classmethod
    def join(cls, blocks: Sequence[SpikeBlock], threads: int | None = 1) -> "Spikes":
        """Trains in memory, from blocks that follow each other."""
        ends = np.cumsum([[0] * 4, *([len(column) for column in block] for block in blocks)], axis=0)
        joined = SpikeBlock(*(np.empty(total, np.int32) for total in ends[-1]))

        def copy(number: int) -> None:
            for whole, part, begin in zip(joined, blocks[number], ends[number], strict=True):
                whole[begin : begin + len(part)] = part

        list(ordered_map(copy, range(len(blocks)), threads if len(blocks) > 1 else 1))
        return cls(*joined)

    @property
    def times(self) -> np.ndarray:
        """Every spike, read into memory. Prefer `blocks` for large files."""
        return self.values

    def read(self, rows: slice) -> np.ndarray:
        times = super().read(rows)
        stored = self._source if isinstance(self._source, StoredArray) else None
        if stored and self._spans is not None and (problem := self.fault_in(rows, times, self._spans)):
            raise inconsistent(stored.path, problem)
        return times

    def fault_in(self, rows: slice, times: np.ndarray, spans: np.ndarray) -> str | None:
        """What is wrong with these rows' times, if they are out of order or outside their trials."""
        from .spike_checks import count_faults  # Numba is loaded only once spikes are read.

        start, stop = map(np.ascontiguousarray, spans)
        falls, outside = count_faults(self.trial[rows], self.count[rows], times, start, stop)
        if falls:
            return f"spike times fall within a train in {plural(falls, 'place')}; sort each train"
        if outside:
            return (
                f"{plural(outside, 'train')} have spikes outside their trial's start and stop; "
                "spike times are microseconds on the trial's clock, and start and stop are seconds"
            )
        return None

    def take(self, trials: np.ndarray, units: np.ndarray) -> "Spikes":
        """The trains of the trials and units marked True, renumbered. No spike is read."""
        rows = np.flatnonzero(trials[self.trial] & units[self.unit])
        trial = (np.cumsum(trials, dtype=np.int32) - 1)[self.trial[rows]]
        unit = (np.cumsum(units, dtype=np.int32) - 1)[self.unit[rows]]
        spans = None if self._spans is None else self._spans[:, trials]
        signal = None if self.signal is None else self.signal.take_rows(rows)
        return Spikes(trial, unit, self.count[rows], self._source, self.positions[rows], spans, signal)

    def __repr__(self) -> str:
        return f"<Spikes: {plural(self.total, 'spike')} in {plural(len(self), 'train')}>"
