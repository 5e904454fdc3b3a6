"""Lay trials and spikes on one continuous clock, as NWB and pynapple need them."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from lipsim.recording import TIME_COLUMNS, Recording, to_microseconds
from lipsim.recording.building.build import shift_times
from lipsim.recording.ragged import run_positions, split_rows
from lipsim.recording.trials import as_floats, check_spike_times

_GAP = 1_000_000
"""Microseconds between trials or sessions that have no common clock."""


class Runs(NamedTuple):
    """Runs of spikes in `times`, which are microseconds from each run's `zero` on the one clock."""

    times: np.ndarray
    first: np.ndarray
    sizes: np.ndarray
    zero: np.ndarray

    def seconds(self, runs: slice = slice(None)) -> np.ndarray:
        """The spikes of these runs, end to end."""
        from lipsim.recording.building.spike_runs import join_runs  # Numba is loaded only for spikes.

        return join_runs(self.times, self.first[runs], self.sizes[runs], self.zero[runs])

    def blocks(self) -> Iterator[np.ndarray]:
        """All of `seconds`, in pieces that stay in the processor's cache."""
        return map(self.seconds, split_rows(np.append(0, np.cumsum(self.sizes)), 1 << 18))


class Session(NamedTuple):
    """A recording on one clock, in seconds."""

    trials: pd.DataFrame  # With every time on this clock, and a `start` and `stop` for all.
    zero: np.ndarray  # The zero of each trial's own clock.
    spikes: Runs  # In order of unit and then time.
    ends: np.ndarray  # How many spikes there are up to the end of each unit.
    intervals: np.ndarray  # The [start, stop] pairs that were recorded, in the same order.
    interval_ends: np.ndarray
    kept_clock: bool  # Whether trials lie as they did in the experiment.


def merged(intervals: np.ndarray) -> np.ndarray:
    """The union of [start, stop] pairs, in order."""
    if (intervals[1:, 0] > intervals[:-1, 1]).all() and (intervals[:, 0] <= intervals[:, 1]).all():
        return intervals
    start, stop = intervals[np.argsort(intervals[:, 0])].T
    reached = np.maximum.accumulate(stop)
    opens = np.append(True, start[1:] > reached[:-1])[: len(start)]
    return np.column_stack([start[opens], reached[np.roll(opens, -1)]])


def _limits(intervals: np.ndarray) -> np.ndarray:
    # Files mark an open end with infinity.
    return merged(to_microseconds(np.clip(np.reshape(intervals, (-1, 2)), -1e12, 1e12))).T


def covered(intervals: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Which spans, [2, trial] in microseconds, lie wholly inside the union of `intervals` in seconds."""
    return _inside(_limits(intervals), spans)


def _inside(limits: np.ndarray, spans: np.ndarray) -> np.ndarray:
    start, stop = limits
    if np.array_equal(limits, spans):  # As in most files, each trial is an interval of its own.
        return np.ones(len(start), bool)
    return np.append(stop, np.iinfo(np.int64).min)[np.searchsorted(start, spans[0], "right") - 1] >= spans[1]


def coverage(each_unit: Sequence[np.ndarray], spans: np.ndarray) -> np.ndarray:
    """`covered` for each unit's intervals, as [trial, unit]. Trials that start beyond them are not tried."""
    order = np.argsort(spans[0], kind="stable")
    found = np.zeros((spans.shape[1], len(each_unit)), bool)
    in_order = spans.take(order, axis=1)
    for unit, intervals in enumerate(each_unit):
        # Units that were recorded together have the same intervals.
        if not unit or not np.array_equal(intervals, each_unit[unit - 1]):
            limits = _limits(intervals)
            first = np.searchsorted(in_order[0], limits.min(initial=np.iinfo(np.int64).max))
            last = np.searchsorted(in_order[0], limits.max(initial=np.iinfo(np.int64).min), "right")
            held = order[first:last][_inside(limits, in_order[:, first:last])]
        found[held, unit] = True
    return found


def touched(intervals: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Which spans share more than an end with any of `intervals`."""
    start, stop = _limits(intervals)
    return np.searchsorted(start, spans[1]) > np.searchsorted(stop, spans[0], "right")


def on_one_clock(rec: Recording, may_overlap: bool = True) -> Session:
    """Trials lie at their `clock_zero` if they have one, and otherwise end to end.

    Spikes that overlapping trials share appear once. Trials that overlap but disagree lie end to end.
    """
    check_spike_times(rec.trials, "An export")
    spans = _spans(rec.trials)
    if "clock_zero" in rec.trials and rec.trials["clock_zero"].notna().all():
        zero = _sessions_in_turn(rec.trials, spans)
        overlap = len(merged((spans + zero).T)) < len(zero)
        if (may_overlap or not overlap) and (session := _lay(rec, spans, zero, overlap, True)):
            return session
    # Whole milliseconds keep the times easy to read.
    start, stop = spans[0] // 1000 * 1000, -(-spans[1] // 1000) * 1000
    session = _lay(rec, spans, np.cumsum(stop - start + _GAP) - stop, False, False)
    assert session is not None
    return session


def _spans(trials: pd.DataFrame) -> np.ndarray:
    """Recorded spans in microseconds. A trial without one gets a span that holds its events."""
    times = {name: as_floats(trials[name]) for name in (*TIME_COLUMNS, "rt", "duration") if name in trials}
    unknown = np.full(len(trials), np.nan)
    start = times.get("start", unknown)
    stop = times.get("stop", unknown)
    if np.isnan(start).any():
        earliest = reduce(np.fmin, (times[name] for name in times if name in TIME_COLUMNS), unknown)
        start = np.where(np.isnan(start), np.nan_to_num(earliest), start)
    if np.isnan(stop).any():
        stop = np.where(np.isnan(stop), reduce(np.fmax, times.values(), start + 0.001), stop)
    return to_microseconds([start, stop])


def _sessions_in_turn(trials: pd.DataFrame, spans: np.ndarray) -> np.ndarray:
    zero = to_microseconds(trials["clock_zero"])
    reached = -1
    keys = list(trials.columns.intersection(["recording", "subject", "session"]))
    groups = trials.groupby(keys, dropna=False, sort=False).ngroup() if keys else np.zeros(len(trials))
    for rows in trials.groupby(groups).indices.values():
        if (early := reached - (spans[0] + zero)[rows].min()) >= 0:
            zero[rows] += (early // _GAP + 1) * _GAP
        reached = (spans[1] + zero)[rows].max()
    return zero


def _lay(
    rec: Recording, spans: np.ndarray, zero: np.ndarray, overlap: bool, kept_clock: bool
) -> Session | None:
    spikes = rec.spikes
    limits = spans + zero
    order = np.argsort(spikes.unit.astype(np.min_scalar_type(len(rec.units))), kind="stable")
    if (np.diff(limits[0]) < 0).any():
        order = np.lexsort((limits[0][spikes.trial], spikes.unit))
    trial = spikes.trial[order]
    runs = Runs(spikes.times, spikes.offsets[order], spikes.count[order].astype(np.int64), zero[trial])
    unit_ends = interval_ends = np.cumsum(np.bincount(spikes.unit, minlength=len(rec.units)))
    intervals = np.ascontiguousarray(limits.T / 1e6).take(trial, axis=0)
    if overlap:
        joined = []
        for first, last in pairwise([0, *unit_ends]):
            own = limits[:, trial[first:last]]
            joined.append(merged(own.T) / 1e6)
            shared = _shared(runs.seconds(slice(first, last)), own / 1e6, runs.sizes[first:last])
            if shared is None or covered(joined[-1], limits).sum() != last - first:
                return None
            runs.first[first:last] += shared
            runs.sizes[first:last] -= shared
        intervals = np.concatenate([np.empty((0, 2)), *joined])
        interval_ends = np.cumsum([len(some) for some in joined], dtype=np.int64)
    trials = rec.trials.assign(start=spans[0] / 1e6, stop=spans[1] / 1e6)
    shift_times(trials, zero)
    ends = np.append(0, np.cumsum(runs.sizes))[unit_ends]
    return Session(trials, zero / 1e6, runs, ends, intervals, interval_ends, kept_clock)


def _shared(times: np.ndarray, limits: np.ndarray, count: np.ndarray) -> np.ndarray | None:
    """How many spikes of each of a unit's trains lie in earlier trials, or None if those trains disagree."""
    reached = np.append(-np.inf, np.maximum.accumulate(limits[1]))[:-1]
    new = times > np.repeat(reached, count)
    once = times[new]
    first, last = np.searchsorted(once, limits[0]), np.searchsorted(once, limits[1], "right")
    if not (np.array_equal(last - first, count) and np.array_equal(once[run_positions(first, count)], times)):
        return None
    return np.bincount(np.repeat(np.arange(len(count)), count)[~new], minlength=len(count))
