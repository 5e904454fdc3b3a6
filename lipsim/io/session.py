"""Lay trials and spikes on one continuous clock, as NWB and pynapple need them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from lipsim.recording import TIME_COLUMNS, Recording, to_microseconds
from lipsim.recording.ragged import run_positions
from lipsim.recording.trials import check_spike_times

_GAP = 1_000_000
"""Microseconds between trials or sessions that have no common clock."""


class Session(NamedTuple):
    """A recording on one clock, in seconds."""

    trials: pd.DataFrame  # With every time on this clock, and a `start` and `stop` for all.
    zero: np.ndarray  # The zero of each trial's own clock.
    times: np.ndarray  # Every unit's spikes, end to end.
    ends: np.ndarray  # Where each unit's spikes end.
    intervals: list[np.ndarray]  # Each unit's recorded [start, stop] pairs.
    kept_clock: bool  # Whether trials lie as they did in the experiment.


def merged(intervals: np.ndarray) -> np.ndarray:
    """The union of [start, stop] pairs, in order."""
    start, stop = intervals[np.argsort(intervals[:, 0])].T
    reached = np.maximum.accumulate(stop)
    opens = np.append(True, start[1:] > reached[:-1])[: len(start)]
    return np.column_stack([start[opens], reached[np.roll(opens, -1)]])


def _limits(intervals: np.ndarray) -> np.ndarray:
    # Files mark an open end with infinity.
    return merged(to_microseconds(np.clip(np.reshape(intervals, (-1, 2)), -1e12, 1e12))).T


def covered(intervals: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Which spans, [2, trial] in microseconds, lie wholly inside the union of `intervals` in seconds."""
    start, stop = _limits(intervals)
    return np.append(stop, np.iinfo(np.int64).min)[np.searchsorted(start, spans[0], "right") - 1] >= spans[1]


def coverage(each_unit: Sequence[np.ndarray], spans: np.ndarray) -> np.ndarray:
    """`covered` for each unit's intervals, as [trial, unit]. Trials that start beyond them are not tried."""
    order = np.argsort(spans[0])
    found = np.zeros((spans.shape[1], len(each_unit)), bool)
    starts = spans[0, order]
    for unit, intervals in enumerate(each_unit):
        if (limits := _limits(intervals)).size:
            first = np.searchsorted(starts, limits.min())
            near = order[first : np.searchsorted(starts, limits.max(), "right")]
            found[near, unit] = covered(intervals, spans[:, near])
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
    times = trials.reindex(columns=[*TIME_COLUMNS, "rt", "duration"]).astype(float)
    start = times["start"].fillna(times[list(TIME_COLUMNS)].min(axis=1)).fillna(0)
    return to_microseconds([start, times["stop"].fillna(np.fmax(times.max(axis=1), start + 0.001))])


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
    order = np.lexsort((limits[0][spikes.trial], spikes.unit))
    offsets = np.append(0, np.cumsum(spikes.count[order], dtype=np.int64))
    destination = np.empty(len(order), np.int64)
    destination[order] = offsets[:-1]
    times = np.empty(offsets[-1])  # Floats hold whole microseconds exactly, and save a copy.
    for rows, values in spikes.blocks(1 << 17):  # Small blocks stay in the processor's cache.
        count = spikes.count[rows]
        times[run_positions(destination[rows], count)] = np.repeat(zero[spikes.trial[rows]], count) + values
    intervals = []
    ends = []
    filled = 0
    for first, last in pairwise(np.searchsorted(spikes.unit[order], np.arange(len(rec.units) + 1))):
        trains = order[first:last]
        own = limits[:, spikes.trial[trains]]
        count = spikes.count[trains]
        intervals.append(merged(own.T) / 1e6)
        train = times[offsets[first] : offsets[last]]
        if overlap:
            once = _without_repeats(train, own, count)
            if once is None or covered(intervals[-1], limits).sum() != len(trains):
                return None
            train = once
        np.divide(train, 1e6, out=times[filled : filled + len(train)])
        filled += len(train)
        ends.append(filled)
    trials = rec.trials.assign(start=spans[0] / 1e6, stop=spans[1] / 1e6)
    for name in trials.columns.intersection(TIME_COLUMNS):
        trials[name] = (np.rint(trials[name] * 1e6) + zero) / 1e6
    return Session(trials, zero / 1e6, times[:filled], np.array(ends, np.int64), intervals, kept_clock)


def _without_repeats(times: np.ndarray, limits: np.ndarray, count: np.ndarray) -> np.ndarray | None:
    """One unit's trains as one, or None if cutting that would not give them back."""
    reached = np.append(-np.inf, np.maximum.accumulate(limits[1]))[:-1]
    once = times[times > np.repeat(reached, count)]
    first, last = np.searchsorted(once, limits[0]), np.searchsorted(once, limits[1], "right")
    same = np.array_equal(last - first, count) and np.array_equal(once[run_positions(first, count)], times)
    return once if same else None
