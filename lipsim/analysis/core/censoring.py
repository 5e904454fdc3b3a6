"""Which part of each trial an analysis may use, relative to the event that it aligns to."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from lipsim._support.messages import suggest
from lipsim.recording import TIME_COLUMNS, Recording

from .needs import NotApplicable, require_spikes
from .stimulus_events import trial_times

Limit: TypeAlias = tuple[str, float] | Literal["default", "stimulus"] | None

_LATENCY = 100_000  # In µs: how long firing outlasts a stimulus, and how long it prepares a saccade.
_ONSET = 200_000  # In µs: the dip and recovery that follow a stimulus's onset.


def censored(rec: Recording, keep: pd.Series) -> Recording:
    """The recording with the other trials' events blanked, which censors them without copying the trains."""
    events = rec.trials.filter(["start", "stim_on", "targets_on", "response"]).where(keep, axis=0)
    return Recording.assemble(rec.trials.assign(**events), rec.units, rec.spikes)


def alignment(rec: Recording, align: str, since: Limit, until: Limit) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's event time, and the [earliest, latest] usable time after it, in whole microseconds."""
    require_spikes(rec)
    trials = rec.trials
    zero = event_times(trials, align)
    if np.isnan(zero).all():
        raise NotApplicable(f"No trial has a time for {align!r}; align to another event")
    earliest, latest = event_times(trials, "start"), event_times(trials, "stop")
    rt = event_times(trials, "rt") if "rt" in trials else np.full(len(trials), np.nan)
    if since == "default":
        if align == "response":
            onset = event_times(trials, "stim_on") if "stim_on" in trials else zero - rt
            earliest = np.where(np.isnan(rt), earliest, np.maximum(earliest, onset + _ONSET))
    elif since is not None:
        earliest = np.maximum(earliest, _limit(trials, since, "since"))
    if isinstance(until, str) and until in ("default", "stimulus"):
        if until == "stimulus":  # The response to a stimulus outlasts it by its latency.
            ended = event_times(trial_times(trials), "stim_off")
            latest = np.where(np.isnan(rt), np.fmin(latest, ended + _LATENCY), latest)
        if align == "stim_on":
            response = event_times(trials, "response") if "response" in trials else zero + rt
            latest = np.where(np.isnan(rt), latest, np.fmin(latest, response - _LATENCY))
    elif until is not None:
        latest = np.fmin(latest, _limit(trials, until, "until"))
    allowed = np.array([earliest, latest]) - zero
    allowed[:, np.isnan(allowed).any(axis=0)] = [[np.inf], [-np.inf]]
    return np.where(np.isnan(zero), np.inf, zero), allowed


def event_times(trials: pd.DataFrame, name: str, check: bool = True) -> np.ndarray:
    """A trial column in whole microseconds."""
    if not isinstance(name, str) or name not in trials:
        raise NotApplicable(f"The trials have no event {name!r}; {suggest(name, trials.columns)}")
    if trials[name].dtype.kind not in "fiu":
        raise ValueError(f"The column {name!r} does not hold times; name an event such as 'stim_on'")
    times = trials[name].to_numpy(np.float64, na_value=np.nan)
    if check and name not in (
        *TIME_COLUMNS,
        "rt",
    ):  # Only those are converted and shifted without being asked.
        beyond = np.maximum(trials["start"] - times, times - trials["stop"]).dropna()
        if len(beyond) and beyond.median() > 10:  # No event of a trial lies 10 s outside it.
            raise ValueError(
                f"{name!r} typically lies {beyond.median():g} s outside its trial; give it in seconds on the trial's "
                f"clock, by subtracting `clock_zero`, or by importing with --time-unit {name}=s or {name}=ms"
            )
    return np.rint(times * 1e6)


def _limit(trials: pd.DataFrame, limit: Limit, name: str) -> np.ndarray:
    if not isinstance(limit, tuple | list) or len(limit) != 2 or not np.isfinite(limit[1]):
        raise ValueError(f"{name} must be None or (event, seconds), like ('response', -0.1), not {limit!r}")
    return event_times(trials, limit[0]) + np.rint(limit[1] * 1e6)
