"""Spike counts in bins aligned to an event."""

import html
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from lipsim._support.messages import plural
from lipsim._support.tables import Result
from lipsim._support.threads import ordered_map, stop_if_cancelled, thread_count
from lipsim.recording import TIME_COLUMNS, Recording, Spikes
from lipsim.recording.ragged import BLOCK, split_rows
from lipsim.recording.trials import binned_widths

from .binning import bin_trains
from .censoring import Limit, alignment, event_times
from .memory import Binned, Memory, memory_of, remembers
from .needs import NotApplicable, require_spikes
from .windows import WIDTH, WINDOW, Window, check_window, finest_width, on_grid, usual_window

Found = TypeVar("Found")
CellCounts: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # Values, cell, first and last.

MOST_BINS = 100_000
_KEPT = 1 << 25  # Up to this many counts are made at once and kept; more are streamed when needed.
_MOST_VALUES = 1 << 31  # 8 GB of counts.
_MOST_THREADS = 4
_BLOCKS_A_THREAD = 32  # Fewer do not repay a thread.
_MOST_PARTIAL_SUMS = 10_000_000  # Each thread's own sums, together.


class CountBlock(NamedTuple):
    """The counts of some whole trials. In each row, the bins first … last − 1 are valid."""

    rows: slice
    values: np.ndarray
    first: np.ndarray
    last: np.ndarray

    def trains(self, label: np.ndarray) -> CellCounts:
        """The block as kernels take it, given the label of every train in the recording."""
        return self.values, label[self.rows], self.first, self.last


@dataclass(frozen=True, repr=False, eq=False)
class Counts(Result):
    """Spike counts, with a row for each recorded train.

    values, valid: [train, bin]. An invalid bin's value is no measurement, and every analysis skips it.
        For a continuous signal a value is its integral over the bin, as a count is a rate's.
    trial, unit: each train's row in `trials` and `units`.
    edges, time: the bins' edges and centres, in seconds from `align`.
    zero, allowed: each trial's event time, and the [earliest, latest] time after it that may be used, in µs.
    memory: where counts are kept between passes through them, unless they are to be used only `once`.
    """

    rec: Recording
    align: str
    start: float
    width: float
    bins: int
    zero: np.ndarray
    allowed: np.ndarray
    memory: Memory
    once: bool = False

    @property
    def trials(self) -> pd.DataFrame:
        return self.rec.trials

    @property
    def units(self) -> pd.DataFrame:
        return self.rec.units

    @cached_property
    def _spikes(self) -> Spikes:
        return self.rec.spikes

    @property
    def trial(self) -> np.ndarray:
        return self._spikes.trial

    @property
    def unit(self) -> np.ndarray:
        return self._spikes.unit

    @cached_property
    def begin(self) -> np.ndarray:
        """Trial t has the trains begin[t] … begin[t + 1] − 1."""
        firsts = np.concatenate([[0], np.flatnonzero(self.trial[1:] != self.trial[:-1]) + 1])
        sizes = np.zeros(len(self.zero) + 1, np.int64)
        sizes[self.trial[firsts] + 1] = np.diff(firsts, append=len(self.trial))
        return sizes.cumsum()

    def each_train(self, of_trials: np.ndarray) -> np.ndarray:
        """Every train's value, from that of its trial."""
        return np.repeat(of_trials, np.diff(self.begin))

    @property
    def continuous(self) -> bool:
        return self._spikes.signal is not None

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.rint(self.start * 1e6) + np.ceil(np.arange(self.bins + 1) * (self.width * 1e6) - 0.5)

    @property
    def edges(self) -> np.ndarray:
        return self._edges / 1e6 + 0.0

    @property
    def time(self) -> np.ndarray:
        return (self._edges[1:] + self._edges[:-1]) / 2e6

    @cached_property
    def valid_range(self) -> np.ndarray:
        """[first, last] for each trial: its valid bins are first … last − 1."""
        first = np.searchsorted(self._edges[:-1], self.allowed[0])
        last = np.searchsorted(self._edges[1:], self.allowed[1], "right")
        return np.array([first, np.maximum(first, last)], np.int32)

    def valid_on(self, trials: np.ndarray) -> np.ndarray:
        """Which bins are valid on these trials, as [trial, bin]."""
        first, last = self.valid_range[:, trials, None]
        return (first <= np.arange(self.bins)) & (np.arange(self.bins) < last)

    @cached_property
    def valid(self) -> np.ndarray:
        self._check_size()
        return self.valid_on(np.arange(len(self.trials)))[self.trial]

    @cached_property
    def values(self) -> np.ndarray:
        self._check_size()
        values = self._empty(len(self.trial))
        kept = self.keep() if remembers(self.rec) else None
        list(self._threaded(lambda rows: self._fill(rows, kept, values[rows])))
        return values

    def _empty(self, trains: int) -> np.ndarray:
        return np.empty((trains, self.bins), np.float64 if self.continuous else np.int32)

    def _check_size(self) -> None:
        if (size := len(self.trial) * self.bins) > _MOST_VALUES:
            raise ValueError(
                f"These counts would take {4 * size / 1e9:.0f} GB; use wider bins or fewer trains, "
                "or go through .blocks(), as the analyses do"
            )

    def blocks(self) -> Iterator[CountBlock]:
        """The counts a few trials at a time, so that a recording larger than memory can be analysed."""
        return self.mapped(lambda block: block)

    def mapped(self, work: Callable[[CountBlock], Found]) -> Iterator[Found]:
        """Yield `work(block)` for each block in turn. A large recording's are worked on by several threads."""
        block = self._block_reader()
        return self._threaded(lambda rows: work(block(rows)))

    def summed(self, shape: tuple[int, ...], add: Callable[[CountBlock, np.ndarray], None]) -> np.ndarray:
        """Zeros, to which `add(block, sums)` has added every block."""
        block = self._block_reader()
        # The shares do not depend on the number of cores, so neither does the rounding.
        shares = min(self._shares, max(_MOST_PARTIAL_SUMS // max(math.prod(shape), 1), 1))

        def total(share: int) -> np.ndarray:
            sums = np.zeros(shape)
            for rows in self._slices[share::shares]:
                stop_if_cancelled()
                add(block(rows), sums)
            return sums

        return reduce(np.add, ordered_map(total, range(shares), min(thread_count(None), shares)))

    @property
    def small(self) -> bool:
        """Whether the blocks, with each train's valid range, are few enough to hold."""
        return len(self.trial) * (self.bins + 2) <= _KEPT

    @property
    def _shares(self) -> int:
        return min(1 + len(self._slices) // _BLOCKS_A_THREAD, _MOST_THREADS)

    def _threaded(self, work: Callable[[slice], Found]) -> Iterator[Found]:
        return ordered_map(work, self._slices, min(thread_count(None), self._shares))

    def _block_reader(self) -> Callable[[slice], CountBlock]:
        if "values" in vars(self) or (self.small and not self.once):
            held = self._held_blocks
            return lambda rows: held[rows.start]
        kept = self.keep()
        return lambda rows: self._block(rows, self._fill(rows, kept))

    @cached_property
    def _held_blocks(self) -> dict[int, CountBlock]:
        return {rows.start: self._block(rows, self.values[rows]) for rows in self._slices}

    def _block(self, rows: slice, values: np.ndarray) -> CountBlock:
        trial = self.trial[rows].astype(np.int64)
        first, last = self.valid_range
        return CountBlock(rows, values, first.take(trial), last.take(trial))

    def keep(self) -> Binned | None:
        """These counts, or finer ones, from memory. Any that are missing are made and put there, if they fit."""
        if (kept := self.memory.recall(self.zero, self._edges)) or self.once or self.continuous:
            return kept
        counted = np.isfinite(self.zero)
        skipped = np.cumsum(np.diff(self.begin) * ~counted)
        shape = (len(self.trial) - int(skipped[-1]), self.bins)
        if "_too_many" in vars(self) or not self.memory.make_room(math.prod(shape)):
            return None
        kept = Binned(self.zero, self._edges, np.where(counted, skipped, -1), np.empty(shape, np.uint8))

        def fits(rows: slice) -> bool:
            return kept.store(rows, self.trial[rows], self._fill(rows, None))

        if not all(self._threaded(fits)):
            vars(self)["_too_many"] = True  # A count needs more than a byte.
            return None
        self.memory.binned.append(kept)
        return kept

    @cached_property
    def _slices(self) -> list[slice]:
        spikes = self._spikes.signal or self._spikes
        cuts = self.begin[np.diff(self.begin, prepend=-1) > 0]
        read = np.append(spikes.positions[cuts[:-1]], spikes.positions[-1] + spikes.count[-1])
        parts = split_rows(read + cuts * self.bins, BLOCK)
        return [slice(int(cuts[part.start]), int(cuts[part.stop])) for part in parts]

    def _fill(self, rows: slice, kept: Binned | None, out: np.ndarray | None = None) -> np.ndarray:
        out = self._empty(rows.stop - rows.start) if out is None else out
        if kept:
            kept.fill(rows, self.trial[rows], self._edges, out)
        else:
            origin = self.zero.take(self.trial[rows]) + self._edges[0]
            bin_trains(self._spikes, self.trials, rows, origin, self.width, out)
        return out

    def rebinned(self, start: float, width: float, bins: int) -> "Counts":
        """Other bins, with the same alignment and censoring. Spikes are read when they are needed.

        Outside the present window they are valid only up to the nearest event, after which firing may differ.
        """
        allowed = self.allowed.copy()
        for name in self.trials.columns.intersection(TIME_COLUMNS):
            event = event_times(self.trials, name) - self.zero
            np.maximum(allowed[0], event, out=allowed[0], where=event <= self._edges[0])
            np.minimum(allowed[1], event, out=allowed[1], where=event >= self._edges[-1])
        return replace(self, start=start, width=width, bins=bins, allowed=allowed)

    def headline(self) -> str:
        bins = f"{plural(self.bins, 'bin')} of {self.width:g} s from {self.align} {self.start:+g} s"
        return f"Counts of {plural(len(self.trial), 'train')} in {bins}"

    def to_frame(self) -> pd.DataFrame:
        """A row for each valid count."""
        train, bin_ = np.nonzero(self.valid)
        columns = {"trial": self.trial[train], "unit": self.unit[train], "time": self.time[bin_]}
        return pd.DataFrame(columns | {"count": self.values[train, bin_]})

    def __repr__(self) -> str:
        return f"<{self.headline()}>"

    def _repr_html_(self) -> str:
        return html.escape(repr(self))  # The table is too long to build for a glance.


def count(
    rec: Recording,
    align: str = "stim_on",
    window: Window = WINDOW,
    width: float | None = WIDTH,
    since: Limit = "default",
    until: Limit = "default",
) -> Counts:
    """Count each train's spikes in half-open bins of `width` seconds, which start at `window[0]`.

    align: the trial column that holds time zero. Only whole bins are made; `width=None` makes one.
    since, until: (event, offset), or None. A bin is valid if it lies wholly inside the recorded span,
        after `since` and before `until`. On trials with an RT, the defaults are until=("response", −0.1)
        when aligned to stim_on, and since=("stim_on", 0.2) when aligned to response.

    A NaN `align` or `since` invalidates the trial, and a NaN `until` censors nothing. Times are rounded
    to microseconds, so a spike on an edge always falls in the later bin. Data that came in bins cannot be cut
    finer, so `width` is rounded to a whole number of theirs, with a warning.

    >>> counts = count(rec, "stim_on", (0.19, 0.55), 0.06)
    >>> counts.values.shape == counts.valid.shape == (len(rec.spikes), 6)
    True
    """
    counts = planned(rec, align, window, width, since, until)
    if counts.small:
        _ = counts.values
    return counts


def planned(
    rec: Recording,
    align: str,
    window: Window,
    width: float | None,
    since: Limit,
    until: Limit,
    once: bool = False,
) -> Counts:
    """Counts for which no spike has been read yet."""
    start, stop = check_window(window)
    require_spikes(rec)
    if len(binned_widths(rec.trials)):
        start, stop, width = on_grid(rec, align, start, stop, width)
    width = stop - start if width is None else width
    if not 1e-6 <= width <= stop - start + 5e-7:
        raise ValueError(f"A width of {width:g} s fits no bin in the window {window}; give both in seconds")
    bins = int((np.rint(stop * 1e6) - np.rint(start * 1e6) + 0.5) / (width * 1e6))
    if bins > MOST_BINS:
        raise ValueError(f"That makes {bins:,} bins, and the limit is {MOST_BINS:,}; use wider ones")
    zero, allowed = alignment(rec, align, since, until)
    if width >= 5 and width > (longest := (rec.trials["stop"] - rec.trials["start"]).max()):
        raise ValueError(
            f"Bins of {width:g} s outlast every trial ({longest:g} s), and look like milliseconds; give seconds"
        )
    return Counts(rec, align, start, float(width), max(bins, 1), zero, allowed, memory_of(rec), once)


def bin_ahead(rec: Recording, align: str, window: Window, width: float) -> None:
    """Put these counts into the recording's memory, where wider bins that are needed later will find them."""
    if remembers(rec) and not finest_width(rec):
        planned(rec, align, window, width, None, None).keep()


def as_counts(
    data: Recording | Counts,
    align: str,
    window: Window | None,
    width: float | None,
    since: Limit,
    until: Limit,
    usual: tuple[Window, float | None] = (WINDOW, WIDTH),
    once: bool = False,
) -> Counts:
    """An analysis's first argument as Counts, from its arguments for `count` and its `usual` window and width.

    An analysis that goes through the counts only `once` has no need to keep them.
    """
    if isinstance(data, Counts):
        if window is not None or (align, width, since, until) != ("stim_on", usual[1], "default", "default"):
            raise ValueError("These spikes are already counted; give the bins and their limits to `count`")
        return data
    window = usual_window(align, window, usual[0])
    return planned(data, align, window, width, since, until, once)


def single_bin(
    data: Recording | Counts,
    align: str,
    window: Window | None,
    width: float | None,
    since: Limit,
    until: Limit,
) -> Counts:
    """One count for each train, by default while the stimulus drives it."""
    if align == "stim_on" and until == "default" and not isinstance(data, Counts):
        until = "stimulus"
    counts = as_counts(data, align, window, width, since, until, ((0.1, 0.4), None))
    if counts.bins > 1:
        raise ValueError("This analysis needs one count for each train; count with width=None")
    return counts


def require_counts(counts: Counts) -> None:
    if counts.continuous:
        raise NotApplicable("This analysis needs spike counts, and this recording holds a continuous signal")
