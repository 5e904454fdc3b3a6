"""Sort ordinary arrays of spike times into trains."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._numerics.labels import number_labels
from lipsim._support.messages import plural

from .. import trials as rules
from ..clock import CLOCK_LIMIT, to_microseconds
from ..ragged import Spikes
from ..trials import Table
from . import clock_checks
from .presence import Layout, Presence, places, split_pairs
from .repeats import without_repeats

SpikeTimes: TypeAlias = Iterable[ArrayLike] | Mapping[Hashable, ArrayLike]

LONG_TRIAL = 100.0
"""Seconds. Trials that seem longer than this are more likely to be timed in milliseconds."""
_NEVER = 1e12
"""Seconds. Stray times beyond this lie in no trial, and would overflow as microseconds."""


class CutSpikes(NamedTuple):
    """Trains, and the numbers of spikes outside the trials, in unrecorded trains, or listed twice."""

    spikes: Spikes
    outside: int
    unrecorded: int
    repeated: int


def cut_spikes(
    trials: pd.DataFrame,
    times: SpikeTimes,
    unit: ArrayLike | None,
    trial: ArrayLike | None,
    units: Table | None,
    recorded: str | ArrayLike | None,
    events: dict[str, pd.DataFrame],
) -> tuple[pd.DataFrame, CutSpikes]:
    """The table of units and the trains, from the arguments of `Recording.from_spikes`."""
    if unit is None and trial is None:
        if isinstance(times, Mapping):
            units = {"unit_id": list(times)} if units is None else units
            times = list(times.values())
        flat = np.ndim(next(iter(times), 0)) == 0
        trains = [_seconds(train) for train in ([times] if flat else times)]
        _, unit_table = _number_units(np.arange(len(trains) if units is None else 0), units)
        if len(unit_table) != len(trains):
            raise ValueError(f"Got {len(trains)} arrays of spikes for {len(unit_table)} units; give one each")
        cut = cut_session(Layout(trials, unit_table, events, recorded), trains)
    else:
        seconds = _seconds(times)
        for name, values in (("unit", unit), ("trial", trial)):
            if values is not None and np.shape(values) != seconds.shape:
                raise ValueError(f"There are {len(seconds):,} spike times, so `{name}` needs as many values")
        if unit is None and units is None:
            units = {"unit_id": [0]}
        numbers, unit_table = _number_units(np.zeros(len(seconds), int) if unit is None else unit, units)
        if trial is None:
            trains = split_by_unit(seconds, numbers, len(unit_table))
            cut = cut_session(Layout(trials, unit_table, events, recorded), trains)
        else:
            rows = _row_numbers(trial, len(trials), "trial")
            cut = cut_trials(Layout(trials, unit_table, events, recorded), seconds, numbers, rows)
            if cut.outside:
                message = f"Left out {plural(cut.outside, 'spike')} outside their trial's start and stop"
                warnings.warn(message, stacklevel=3)
    if cut.repeated:
        warnings.warn(f"Counted once {plural(cut.repeated, 'spike')} listed twice", stacklevel=3)
    return unit_table, cut


def split_by_unit(times: np.ndarray, unit: np.ndarray, n_units: int) -> list[np.ndarray]:
    """Each unit's times, in their given order. `unit` has a row number, below `n_units`, for each time."""
    from .spike_runs import deal

    dealt = np.empty_like(times)
    ends = np.zeros(n_units, np.int64)
    deal(times, unit, dealt, ends)
    return np.split(dealt, ends)[:-1]


def _seconds(times: object) -> np.ndarray:
    try:
        if np.asarray(times).dtype.kind in "mM":
            raise TypeError
        seconds = np.atleast_1d(np.asarray(times, np.float64))
    except (TypeError, ValueError):
        raise ValueError("Spike times must be one flat array of numbers, or one for each unit") from None
    if seconds.ndim != 1 or not np.isfinite(seconds).all():
        raise ValueError("Spike times must be a flat array of finite numbers; drop any NaN padding")
    return seconds


def _row_numbers(values: ArrayLike, size: int, noun: str) -> np.ndarray:
    rows = np.asarray(values)
    whole = rows.dtype.kind in "iu" or (rows.dtype.kind == "f" and (rows % 1 == 0).all())
    if rows.size and (not whole or rows.min() < 0 or rows.max() >= size):
        raise ValueError(
            f"`{noun}` must hold row numbers of the {noun} table, from 0 to {size - 1}; "
            "if they count from 1, subtract 1"
        )
    return rows if rows.dtype.kind == "i" else rows.astype(np.int64)


def _number_units(unit: ArrayLike, units: Table | None) -> tuple[np.ndarray, pd.DataFrame]:
    if units is not None:
        table = rules.standard_units(units)
        return _row_numbers(unit, len(table), "unit"), table
    labels = np.asarray(unit)
    if labels.dtype.kind in "OU":
        labels = rules.plain_labels(pd.Series(labels)).to_numpy()
    numbers, distinct = number_labels(rules.native(labels))
    if unlabelled := int(np.count_nonzero(numbers < 0)):
        raise ValueError(f"Found {plural(unlabelled, 'spike')} with no unit; label or drop them")
    return numbers, rules.standard_units({"unit_id": distinct})


def spans_or_empty(trials: pd.DataFrame) -> np.ndarray:
    """[start, stop] in microseconds, as [2, trial]. A trial that lacks either gets a span that holds nothing."""
    seconds = np.array([trials[name].to_numpy(float) for name in ("start", "stop")])
    seconds[:, np.flatnonzero(np.isnan(seconds).any(axis=0))] = [[1e-6], [0]]
    return to_microseconds(seconds)


def cut_trials(layout: Layout, seconds: np.ndarray, unit: np.ndarray, trial: np.ndarray) -> CutSpikes:
    """Sort spikes whose trials are known."""
    from .spike_runs import in_spans, pack, unpack

    trials, units, events, *_ = layout
    start, stop = limits = spans_or_empty(trials)
    reach = np.abs(limits).max(initial=0)
    inside = in_spans(seconds, trial, start, stop)
    outside = len(inside) - int(np.count_nonzero(inside))
    if outside:
        clock_checks.check_trial_clocks(layout, seconds, trial, inside)
    origin = np.zeros(len(trials), np.int64)
    if reach > CLOCK_LIMIT * 1e6 and np.median(stop - start) < LONG_TRIAL * 1e6:
        origin = move_to_trial_clocks(trials, events)  # These were times of a whole session.
    rules.trial_spans(trials, start <= stop)
    presence = Presence(layout, start <= stop)
    per_trial = len(units)
    pairs = None
    if len(trials) * len(units) > 1 << 31:  # Too many pairs for 32 bits, so number only those that occur.
        unit, pairs = pd.factorize(trial.astype(np.int64) * len(units) + unit, sort=True)
        per_trial = 0
    # One sort of (pair, time) packed into 64 bits is several times faster than a lexsort.
    packed = np.empty(len(inside) - outside, np.int64)
    if not pack(seconds, trial, unit, per_trial, origin, inside, packed):
        packed.sort()
    times = np.empty(len(packed), np.int32)
    ends = np.empty(min(len(packed), len(trials) * len(units)), np.int64)
    n_runs = unpack(packed, times, ends)
    count = np.diff(ends[:n_runs], prepend=0)
    spiking = packed[:n_runs] if pairs is None else pairs[packed[:n_runs]]
    kept = presence.allows(*split_pairs(spiking, len(units)))
    times = times if kept.all() else times[np.repeat(kept, count)]
    spikes = _spikes(presence, len(units), spiking[kept], count[kept], times)
    once = without_repeats(spikes, len(units))
    return CutSpikes(once, outside, len(packed) - len(times), spikes.total - once.total)


def cut_session(layout: Layout, trains: Sequence[np.ndarray], zero: np.ndarray | None = None) -> CutSpikes:
    """Cut each unit's spikes into trials, and move `trials` and `events` onto trial clocks in place.

    `zero` gives those clocks' zeros in seconds, and vouches that the trains were a recording's already.
    """
    from .spike_runs import find_runs  # Numba is loaded only once there are spikes to cut.

    trials, units, events, *_ = layout
    start, stop = spans_or_empty(trials)
    trains = [np.ascontiguousarray(train, float) for train in trains]
    clock_checks.check_order(trials, trains)
    presence = Presence(layout, start <= stop)
    order = np.argsort(start, kind="stable")  # Quick for trials that are in order already.
    begun = start[order].astype(float)
    ended = stop[order].astype(float)
    reached = np.maximum.accumulate(ended)
    totals = np.zeros((len(trials), 2), np.int64)  # Each trial's trains with spikes, and its spikes.
    in_trials = used = 0
    runs = []
    for unit, train in enumerate(trains):
        earliest, latest = np.rint(train[[0, -1]].clip(-_NEVER, _NEVER) * 1e6) if len(train) else (0, 0)
        near = slice(reached.searchsorted(earliest), begun.searchsorted(latest, "right"))
        allowed = presence.allows(order[near], unit)
        found, in_spans, in_runs = find_runs(train, order[near], begun[near], ended[near], allowed, totals)
        runs.append(found)
        in_trials += in_spans
        used += in_runs
    if zero is None:
        clock_checks.check_one_clock(layout, trains, in_trials)
    origin = move_to_trial_clocks(trials, events, zero)
    rules.trial_spans(trials, start <= stop)
    spikes = _spikes(presence, len(units), *_gather(trains, runs, totals, origin))
    once = without_repeats(spikes, len(units)) if zero is None else spikes
    return CutSpikes(once, sum(map(len, trains)) - in_trials, in_trials - used, spikes.total - once.total)


def _gather(
    trains: Sequence[np.ndarray], runs: Sequence[np.ndarray], totals: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs' pairs in order, their sizes, and their spikes on the trials' clocks."""
    from .spike_runs import copy_runs

    free = np.zeros((len(totals) + 1, 2), np.int64)
    np.cumsum(totals, axis=0, out=free[1:])
    n_runs, n_spikes = free[-1]
    pairs = np.empty(n_runs, np.int64)
    sizes = np.empty(n_runs, np.int32)
    times = np.empty(n_spikes, np.int32)
    for unit, train in enumerate(trains):
        copy_runs(train, runs[unit], unit, len(trains), origin, free, pairs, sizes, times)
    return pairs, sizes, times


def move_to_trial_clocks(
    trials: pd.DataFrame, events: dict[str, pd.DataFrame], seconds: ArrayLike | None = None
) -> np.ndarray:
    """Shift the tables in place, in whole microseconds, and return each trial's zero."""
    if seconds is None:
        seconds = trials.get("stim_on", trials["start"]).fillna(trials["start"])
    seconds = np.asarray(seconds, float)
    zero = to_microseconds(np.where(np.isnan(seconds), 0, seconds))
    shift_times(trials, -zero)
    for table in events.values():
        table["time"] = (to_microseconds(table["time"]) - zero[table["trial"]]) / 1e6
    trials["clock_zero"] = zero / 1e6
    return zero


def shift_times(trials: pd.DataFrame, microseconds: np.ndarray) -> None:
    """Add to each trial's times, in place, and leave them whole microseconds."""
    shift = microseconds.astype(float)
    for name in [name for name in trials if name in rules.TIME_COLUMNS]:
        times = rules.as_floats(trials[name]) * 1e6
        np.rint(times, out=times)
        times += shift
        times /= 1e6
        trials[name] = pd.Series(times, trials.index, copy=False)


def _spikes(
    presence: Presence, units: int, spiking: np.ndarray, sizes: np.ndarray, times: np.ndarray
) -> Spikes:
    """The `spiking` pairs' trains, among those of the pairs that were recorded but silent."""
    pairs = presence.pairs(spiking, sizes)
    count = np.zeros(len(pairs), np.int32)
    count[places(spiking, pairs)] = sizes
    trial, unit = split_pairs(pairs, units)
    return Spikes(trial.astype(np.int32), unit.astype(np.int32), count, times)
