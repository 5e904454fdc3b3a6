"""Read a table of events as the evidence of each trial."""

import numpy as np
import pandas as pd

from lipsim._support.messages import suggest
from lipsim.recording import Recording
from lipsim.recording.ragged import run_positions

from .decisions import decisions, two_targets
from .needs import Columns, NotApplicable


def trial_times(trials: pd.DataFrame) -> pd.DataFrame:
    """Each trial's `stim_on`, `rt`, `response` and `stim_off`, from whichever of them and `duration` it has."""
    times = trials.reindex(columns=["stim_on", "rt", "response", "stim_off", "duration"]).astype(float)
    times["response"] = times["response"].fillna(times["stim_on"] + times["rt"])
    times["stim_off"] = times["stim_off"].fillna(times["stim_on"] + times["rt"].fillna(times["duration"]))
    return times


def valued_events(rec: Recording, name: str | None) -> tuple[str, pd.DataFrame]:
    """The table's name and rows, with each event's `order` in its trial from 0. None takes the only table."""
    if name is None:
        names = [name for name, table in rec.events.items() if "value" in table]
        if len(names) != 1:
            raise NotApplicable(
                f"The recording has the events {' and '.join(names)}; choose one with events="
                if names
                else "This analysis needs a table of events with a column `value`"
            )
        name = names[0]
    if name not in rec.events:
        advice = f"; {suggest(name, rec.events)}" if rec.events else ""
        raise NotApplicable(f"The recording has no events {name!r}{advice}")
    events = rec.events[name]
    if events.empty or "value" not in events or events["value"].dtype.kind not in "fiu":
        raise NotApplicable(f"The events {name!r} need a column `value` of numbers, positive for choice 1")
    if events["value"].isna().any():
        raise NotApplicable(f"Some of the events {name!r} have no `value`; fill it in, or drop their trials")
    sizes = np.bincount(events["trial"])  # Events are sorted by trial.
    order = run_positions(np.zeros_like(sizes), sizes)
    return name, events.assign(value=events["value"].astype(float), order=order)


def binary_choices(rec: Recording, by: Columns) -> tuple[pd.DataFrame, list[str]]:
    """As `decisions`, for analyses of the log odds of choice 1."""
    trials, groups = decisions(rec, by, "choice")
    if not two_targets(trials):
        raise NotApplicable("This analysis needs two targets, coded 0 and 1; select the trials that have two")
    return trials, groups


def check_non_decision(seconds: float) -> None:
    if not 0 <= seconds < 5:
        raise ValueError(f"non_decision is in seconds, from 0 to 5, not {seconds!r}")


def running_total(events: pd.DataFrame) -> np.ndarray:
    """The sum of each trial's values so far. Opposite infinities cancel, and an unmatched one decides."""
    decisive = np.isinf(events["value"])
    finite, net = (
        part.groupby(events["trial"]).cumsum().round(9) + 0.0
        for part in (events["value"].mask(decisive, 0), np.sign(events["value"]) * decisive)
    )
    return np.where(net == 0, finite, np.copysign(np.inf, net))
