"""Sort ordinary arrays of spike times into trains."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import plural

from . import trials as rules
from .clock import to_microseconds
from .errors import LooksWrong
from .ragged import Spikes, run_positions
from .recording import Recording, Table


def from_spikes(
    trials: Table,
    times: Any,
    unit: ArrayLike | None,
    trial: ArrayLike | None,
    units: Table | None,
    recorded: str | ArrayLike | None,
    events: Mapping[str, Table],
    attrs: Mapping[str, Any],
) -> Recording:
    """See `Recording.from_spikes`."""
    table = rules.standard_trials(trials)
    rules.check_plausible(table, "outcome" in trials)
    tables = {name: rules.standard_events(name, rows, len(table)) for name, rows in events.items()}
    if unit is None and trial is None:
        flat = len(times) == 0 or np.ndim(times[0]) == 0
        trains = [_seconds(train) for train in ([times] if flat else times)]
        _, unit_table = _number_units(np.arange(len(trains)), units)
        if len(unit_table) != len(trains):
            raise ValueError(
                f"There are {len(trains)} arrays of spikes for {len(unit_table)} units; give one each"
            )
        spikes, left_out = _from_session_clock(table, unit_table, trains, recorded, tables)
    else:
        seconds = _seconds(times)
        for name, values in (("unit", unit), ("trial", trial)):
            if values is not None and np.shape(values) != seconds.shape:
                raise ValueError(f"There are {len(seconds):,} spike times, so `{name}` needs as many values")
        numbers, unit_table = _number_units(np.zeros(len(seconds), int) if unit is None else unit, units)
        if trial is None:
            # NumPy sorts 16-bit keys in linear time.
            order = np.argsort(numbers.astype(np.min_scalar_type(len(unit_table))), kind="stable")
            trains = np.split(seconds[order], np.cumsum(np.bincount(numbers, minlength=len(unit_table))))[:-1]
            spikes, left_out = _from_session_clock(table, unit_table, trains, recorded, tables)
        else:
            rows = _row_numbers(trial, len(table), "trial")
            spikes, left_out = _from_trial_clocks(table, unit_table, seconds, numbers, rows, recorded)
    return Recording.assemble(table, unit_table, spikes, tables, attrs={**attrs, "spikes_left_out": left_out})


def _seconds(times: ArrayLike) -> np.ndarray:
    try:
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
    return rows.astype(np.int64)


def _number_units(unit: ArrayLike, units: Table | None) -> tuple[np.ndarray, pd.DataFrame]:
    if units is not None:
        table = rules.standard_units(units)
        return _row_numbers(unit, len(table), "unit"), table
    labels = np.asarray(unit)
    numbers, distinct = pd.factorize(labels.astype(labels.dtype.newbyteorder("="), copy=False), sort=True)
    if (numbers < 0).any():
        raise ValueError(
            f"Found {plural(int((numbers < 0).sum()), 'spike')} with no unit; label or drop them"
        )
    return numbers, rules.standard_units({"unit_id": distinct})


def _from_trial_clocks(
    trials: pd.DataFrame,
    units: pd.DataFrame,
    seconds: np.ndarray,
    unit: np.ndarray,
    trial: np.ndarray,
    recorded: str | ArrayLike | None,
) -> tuple[Spikes, int]:
    start, stop = rules.trial_spans(trials, np.arange(len(trials)))
    times = to_microseconds(seconds)
    inside = (times >= start[trial]) & (times <= stop[trial])
    outside = int((~inside).sum())
    if outside:
        _check_scale(outside > len(times) / 2, np.abs(times).max(), np.abs([start, stop]).max())
        if outside == len(times):
            raise _no_overlap(seconds.min(), seconds.max(), trials)
        message = f"Left out {plural(outside, 'spike')} outside their trial's start and stop"
        warnings.warn(message, stacklevel=4)
    train = (trial * len(units) + unit)[inside]
    count = np.bincount(train, minlength=len(trials) * len(units)).reshape(len(trials), len(units))
    mask = _recorded(recorded, count, trials, units)
    kept = mask.ravel()[train]
    # One sort of (train, time) packed into 64 bits is several times faster than a lexsort.
    packed = np.sort((train[kept] << 32) + times[inside][kept])
    return _spikes(mask, count, packed.astype(np.int32)), len(times) - len(packed)


def _from_session_clock(
    trials: pd.DataFrame,
    units: pd.DataFrame,
    trains: list[np.ndarray],
    recorded: str | ArrayLike | None,
    events: dict[str, pd.DataFrame],
) -> tuple[Spikes, int]:
    """Cut each unit's spikes into trials, and move `trials` and `events` onto trial clocks."""
    start, stop = rules.spans(trials)
    _check_session_clock(trials, trains, start)
    first, last = np.empty((2, len(trials), len(units)), np.int64)
    for unit, train in enumerate(trains):
        times = to_microseconds(train)
        first[:, unit], last[:, unit] = np.searchsorted(times, start), np.searchsorted(times, stop, "right")
    count = last - first
    if filled := [train for train in trains if len(train)]:
        earliest, latest = min(train[0] for train in filled), max(train[-1] for train in filled)
        mostly_outside = count.sum() < 0.01 * sum(map(len, trains))
        _check_scale(
            mostly_outside, (latest - earliest if len(trials) > 1 else latest) * 1e6, stop.max() - start.min()
        )
        if not count.any():
            raise _no_overlap(earliest, latest, trials)
    zero = _move_to_trial_clocks(trials, events)
    rules.trial_spans(trials, np.arange(len(trials)))
    mask = _recorded(recorded, count, trials, units)
    count *= mask
    destination = (np.cumsum(count) - count.ravel()).reshape(count.shape)
    out, left_out = np.empty(count.sum(), np.int32), 0
    for unit, train in enumerate(trains):
        source = run_positions(first[:, unit], count[:, unit])
        shifted = to_microseconds(train[source]) - np.repeat(zero, count[:, unit])
        out[run_positions(destination[:, unit], count[:, unit])] = shifted
        unused = np.ones(len(train), bool)  # Overlapping trials share spikes, so counts cannot tell.
        unused[source] = False
        left_out += int(unused.sum())
    return _spikes(mask, count, out), left_out


def _check_session_clock(trials: pd.DataFrame, trains: list[np.ndarray], start: np.ndarray) -> None:
    remedy = "give each spike's `trial`"
    if falls := sum(int((train[1:] < train[:-1]).sum()) for train in trains):
        problem = (
            f"A unit's spike times run backwards in {plural(falls, 'place')}, so they look trial-relative"
        )
        raise LooksWrong("clock", problem, f"{remedy}, or sort them if they do share one continuous clock")
    if len(start) > 1 and start.max() < to_microseconds(trials["stop"].min()):
        raise LooksWrong("clock", "All trials overlap, so their times look trial-relative", remedy)


def _check_scale(suspect: bool, spike_extent: float, trial_extent: float) -> None:
    if suspect and spike_extent > 100 * trial_extent:
        problem = (
            f"Spike times reach {spike_extent / 1e6:g} while trials reach {trial_extent / 1e6:g} s, "
            "so they look like milliseconds or samples"
        )
        raise LooksWrong("spike_time", problem, "give spike times in seconds")


def _no_overlap(earliest: float, latest: float, trials: pd.DataFrame) -> LooksWrong:
    problem = (
        f"No spike falls in a trial: spikes run from {earliest:g} to {latest:g}, "
        f"and trials from {trials['start'].min():g} to {trials['stop'].max():g}"
    )
    return LooksWrong("spike_time", problem, "give both in seconds, on the same clock")


def _move_to_trial_clocks(trials: pd.DataFrame, events: dict[str, pd.DataFrame]) -> np.ndarray:
    """Shift the tables in place, in whole microseconds, and return each trial's zero."""
    zero = to_microseconds(
        trials["stim_on"].fillna(trials["start"]) if "stim_on" in trials else trials["start"]
    )
    for name in trials.columns.intersection(rules.TIME_COLUMNS):
        trials[name] = (np.rint(trials[name] * 1e6) - zero) / 1e6
    for table in events.values():
        table["time"] = (to_microseconds(table["time"]) - zero[table["trial"]]) / 1e6
    trials["clock_zero"] = zero / 1e6
    return zero


def _recorded(
    recorded: str | ArrayLike | None, count: np.ndarray, trials: pd.DataFrame, units: pd.DataFrame
) -> np.ndarray:
    """Which [trial, unit] pairs were recorded."""
    if recorded is not None and not isinstance(recorded, str):
        mask = np.asarray(recorded)
        if mask.shape != count.shape or mask.dtype != bool:
            raise ValueError(f"`recorded` must be booleans of shape {count.shape}, [trial, unit]")
        return mask
    spiking = count > 0
    mask = np.ones(count.shape, bool)
    if "session" in trials and "session" in units:
        mask = trials["session"].to_numpy()[:, None] == units["session"].to_numpy()
        if len(trials) and not mask.any(axis=0).all():
            raise ValueError("Some units have a `session` that no trial has; label both tables alike")
    if recorded == "spiking":
        return mask & spiking
    if recorded == "active":
        order = (
            np.argsort(trials["clock_zero"].to_numpy()) if "clock_zero" in trials else np.arange(len(trials))
        )
        begun, unfinished = (np.logical_or.accumulate(spiking[rows]) for rows in (order, order[::-1]))
        mask[order] &= begun & unfinished[::-1]
        return mask
    if recorded is None:
        silent, active = (mask & ~spiking).sum(axis=0), (mask & spiking).sum(axis=0)
        busy = (count * mask).sum(axis=0) >= 10 * np.maximum(active, 1)
        if doubtful := int((busy & (silent >= 10) & (silent > active / 4)).sum()):
            raise LooksWrong(
                "recorded",
                f"Found {plural(doubtful, 'busy unit')} with no spike on many trials, as if unrecorded",
                'set recorded="all" if that is true silence, or else "active", "spiking" or a mask',
            )
    elif recorded != "all":
        raise ValueError(f'`recorded` must be "all", "active", "spiking" or booleans, not {recorded!r}')
    return mask


def _spikes(mask: np.ndarray, count: np.ndarray, times: np.ndarray) -> Spikes:
    trial, unit = np.nonzero(mask)
    return Spikes(trial.astype(np.int32), unit.astype(np.int32), count[mask].astype(np.int32), times)
