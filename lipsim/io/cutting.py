"""Put spikes, as read, on their trials' clocks, and find which trains were recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lipsim._support.messages import plural, suggest
from lipsim.recording import TIME_COLUMNS
from lipsim.recording.building import build
from lipsim.recording.building.presence import Layout
from lipsim.recording.ragged import Spikes

from .options import Options, option
from .session import coverage, touched

NEEDS_SPAN = (
    "spikes need each trial's `start` and `stop`, the span that was recorded; map them with "
    f"{option('columns', {'start': 'NAME', 'stop': 'NAME'})} and --pad, or set them with --constant"
)
_SECONDS = f"or if they are seconds, {option('time_unit', {'spikes': 's'})}"
_NAME_TRIALS = f"name the spikes' trial column with {option('columns', {'spike_trial': 'NAME'})}"
REMEDIES = {
    "time": "shorten those trials, or leave their stop blank",
    "spike_time": f"set {option('time_unit', {'spikes': 'ms'})}, {_SECONDS}",
    "spike_samples": f"give their sampling rate, as in {option('time_unit', {'spikes': '30000Hz'})}, {_SECONDS}",
    "spike_clock": "put both on one clock and in the declared unit, or if spikes are measured from an event of "
    f"their trial, name it, as in {option('spikes_from', 'stim_on')}",
    "clock": _NAME_TRIALS,
    "order": f"{_NAME_TRIALS}, or if they do share one continuous clock, set {option('sort_spikes', True)}",
    "recorded": f"set {option('recorded', 'active')} to leave those trains out, or "
    f"{option('recorded', 'all')} if that is true silence",
}
"""The importer's options, for each subject of a `LooksWrong`."""
_SHORTEST_GAP = 0.02  # In seconds. Less may be the rounding of event times.
_EDGE = 0.05  # The seconds beside a gap that show how fast the units fire there.
_SURPRISING = 25  # An expected count, at which the chance of silence is e⁻²⁵.


@dataclass
class RawSpikes:
    """Spikes in the file's own unit: `trains` on one continuous clock, or `times` with `unit` and `trial`.

    `unit` and `trial` are row numbers. `observed` is booleans [trial, unit], and `intervals` each unit's
    observed [start, stop] pairs in seconds. `per_second` is given where the format fixes the unit.
    """

    units: pd.DataFrame
    trains: Sequence[np.ndarray] | None = None
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    unit: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    trial: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    observed: np.ndarray | None = None
    intervals: Sequence[np.ndarray] | None = None
    invalid: np.ndarray | None = None
    per_second: float | None = None
    if_outside: str | None = None  # The likely mistake, should many spikes lie outside their trials.
    silence_is_true: bool = False  # Whether the source itself says when each unit was held.


def cut(
    trials: pd.DataFrame,
    raw: RawSpikes,
    events: dict[str, pd.DataFrame],
    recorded: str | np.ndarray | None,
    zero: np.ndarray | None,
    options: Options,
    notes: list[str],
) -> build.CutSpikes:
    """The trains. `trials` and `events` are padded and moved to trial clocks in place."""
    if "start" not in trials or "stop" not in trials:
        remedy = option("spikes", "none")
        raise ValueError(f"{NEEDS_SPAN[0].upper()}{NEEDS_SPAN[1:]}; for behaviour alone, set {remedy}")
    per_second = raw.per_second or options.per_second("spikes")
    declared = raw.per_second is not None or options.unit_of("spikes") is not None
    origin = _spike_origin(trials, raw, options.spikes_from)
    if zero is None:
        _allow_for_rounding(trials, raw)
    first = trials["start"]
    # A continuous clock has no recording before its zero.
    floor = -np.inf if raw.trains is None or first.min() < 0 else 0
    trials["start"] = np.maximum(first - options.pad[0], floor)
    trials["stop"] += options.pad[1]
    observed = _observed(trials, raw, any(options.pad), notes)
    if recorded is None and raw.silence_is_true:
        recorded = np.broadcast_to(True, (len(trials), len(raw.units))) if observed is None else observed
        observed = None
    layout = Layout(trials, raw.units, events, recorded, observed, declared)
    if raw.trains is None:
        seconds = _seconds(raw.times, per_second)
        _check_not_too_small([seconds], (trials["stop"] - trials["start"]).median(), per_second)
        seconds = seconds + origin[raw.trial] if origin.any() else seconds
        if raw.if_outside and len(seconds) and (first.diff() > 0)[1:].all():
            start, stop = trials[["start", "stop"]].to_numpy()[raw.trial].T
            if np.mean((seconds < start) | (seconds > stop)) > 1 / 3:
                raise ValueError(raw.if_outside)
        return build.cut_trials(layout, seconds, raw.unit, raw.trial)
    trains = [_seconds(train, per_second) for train in raw.trains]
    trains = [np.sort(train) for train in trains] if options.sort_spikes else trains
    if raw.per_second is None:
        _check_not_too_small(trains, trials["stop"].max() - first.min(), per_second)
    done = build.cut_session(layout, trains, zero)
    for name in options.own_events if zero is None else ():
        trials[name] = (trials[name] - trials["clock_zero"]).round(6)
    return done


def check_padding(trials: pd.DataFrame, spikes: Spikes, pad: Sequence[float]) -> None:
    """Refuse padding beyond where the file's spikes were cut off, which would pass for silence on every trial."""
    filled = spikes.count > 0
    if not any(pad) or not filled.any():
        return
    start, stop = trials[["start", "stop"]].to_numpy(float)[spikes.trial[filled]].T
    first = spikes.times[spikes.offsets[:-1][filled]] / 1e6
    last = spikes.times[spikes.offsets[1:][filled] - 1] / 1e6
    empty, held = [], list(pad)
    for side, (end, margins) in enumerate({"first": first - start, "last": stop - last}.items()):
        gap = margins.min()
        # Firing that fades toward the end of a trial leaves few trains with a spike just beside the gap.
        beside = np.count_nonzero(margins < gap + min(gap, _EDGE))
        if pad[side] and gap > _SHORTEST_GAP and beside >= _SURPRISING:
            empty.append(f"the {end} {round(gap, 2):g} s")
            held[side] = max(round(pad[side] - gap, 2), 0) + 0.0
    if empty:
        raise ValueError(
            f"No trial has a spike in {' or '.join(empty)} of its padded span, so the file seems to hold less than "
            f"that; the padding is always in seconds, and the spikes fill --pad {held[0]:g} {held[1]:g} "
            f"(pad=({held[0]:g}, {held[1]:g})); or set {option('recorded', 'all')} if that is true silence"
        )


def _seconds(times: np.ndarray, per_second: float) -> np.ndarray:
    if per_second == 1:
        return times
    if times.max(initial=0) >= 2.0**63:  # Negative samples, stored as unsigned.
        times = np.where(times >= 2.0**63, np.minimum(times - 2.0**64, -1), times)
    return times / per_second


def _spike_origin(trials: pd.DataFrame, raw: RawSpikes, name: str | None) -> np.ndarray:
    if name is None:
        return np.zeros(len(trials))
    if name not in (timed := trials.columns.intersection(TIME_COLUMNS)):
        raise ValueError(f"Spikes cannot be measured from {name!r}; {suggest(name, timed)}")
    if raw.trains is not None:
        raise ValueError(f"Spikes that are measured from {name} need a trial each; {_NAME_TRIALS}")
    unplaced = trials[name].isna().to_numpy()
    raw.observed = (True if raw.observed is None else raw.observed) & ~unplaced[:, None]
    return trials[name].fillna(trials["start"]).fillna(0).to_numpy()


def _allow_for_rounding(trials: pd.DataFrame, raw: RawSpikes) -> None:
    """Give way by one step of float32 where trials, or intervals, were stored in it and so miss each other."""

    def is_float32(times: np.ndarray) -> bool:
        return np.array_equal(times, times.astype(np.float32), equal_nan=True)

    def widened(intervals: np.ndarray, steps: int) -> np.ndarray:
        pairs = np.reshape(intervals, (-1, 2)).clip(-1e12, 1e12)  # Files mark an open end with infinity.
        if not (coarse or is_float32(pairs)):
            return pairs
        step = np.spacing(np.abs(pairs).astype(np.float32))
        return pairs + step * [-steps, steps]

    coarse = is_float32(trials[["start", "stop"]].to_numpy())
    if raw.intervals is not None:
        raw.intervals = [widened(intervals, 1) for intervals in raw.intervals]
    if raw.invalid is not None:
        raw.invalid = np.sort(widened(raw.invalid, -1), axis=1)


def _observed(trials: pd.DataFrame, raw: RawSpikes, padded: bool, notes: list[str]) -> np.ndarray | None:
    """Booleans [trial, unit], or None if the file rules out no pair."""
    spans = build.spans_or_empty(trials)
    observed = raw.observed
    if no_span := int((spans[0] > spans[1]).sum()):
        notes.append(f"no start or stop, and so no trains, on {plural(no_span, 'trial')}")
    if raw.intervals is not None:
        observed = coverage(raw.intervals, spans)
        if observed.size and not observed.any():
            shorter = f"map a shorter span with {option('columns', {'start': 'NAME', 'stop': 'NAME'})}"
            remedy = "use less --pad" if padded else shorter
            raise ValueError(f"No trial lies wholly inside a unit's observed intervals; {remedy}")
        if missed := observed.size - np.count_nonzero(observed):
            notes.append(f"{plural(int(missed), 'train')} outside the observed intervals count as unrecorded")
    if raw.invalid is not None and (invalid := touched(raw.invalid, spans)).any():
        observed = (True if observed is None else observed) & ~invalid[:, None]
        notes.append(f"invalid times, and so no trains, on {plural(int(invalid.sum()), 'trial')}")
    return None if observed is None else np.broadcast_to(observed, (len(trials), len(raw.units)))


def _check_not_too_small(trains: Sequence[np.ndarray], extent: float, per_second: float) -> None:
    if per_second > 1 and (filled := [train for train in trains if len(train) > 1]):
        spread = max(train.max() for train in filled) - min(train.min() for train in filled)
        # Seconds that are taken for milliseconds shrink by 1,000, and real spikes cover over 1/200 of the time.
        if spread < extent / 200 and sum(map(len, filled)) >= 5:
            raise ValueError(
                f"The spikes would all lie within {spread:g} s, so they look like seconds already; "
                f"set {option('time_unit', {'spikes': 's'})}"
            )
