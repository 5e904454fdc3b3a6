"""Read a table of events as the evidence of each trial."""

import numpy as np
import pandas as pd

from lipsim._support.messages import suggest
from lipsim.recording import Recording
from lipsim.recording.ragged import run_positions

from .decisions import decisions, two_targets
from .grouping import ratio, sum_by
from .needs import Columns, NotApplicable

_CUTOFFS = np.arange(101) / 100  # The non-decision times that are tried, in seconds.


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


def best_cutoff(events: pd.DataFrame, choice: pd.Series, longest: float = np.inf) -> float:
    """How long before the response an event must begin, for the total `value` to go best with the choice.

    Evidence that comes after the decision only adds noise, and cutting any earlier loses signal. `events` has
    each one's `lead`, its time before the response; the result is NaN if none has one.
    """
    counted = events["trial"].isin(choice.index)
    if events["lead"][counted].isna().all():
        return np.nan
    events = events[counted]
    value = events["value"].to_numpy()
    most = 2 * np.abs(value[np.isfinite(value)]).max(initial=0.5)  # An infinite value outweighs any other.
    value = value.clip(-most, most)
    so_far = pd.Series(value).groupby(events["trial"].to_numpy()).cumsum().to_numpy()
    chosen = (choice - choice.mean())[events["trial"]].to_numpy()
    # What each event adds to the sums over trials of total × choice, total and total², at the cutoffs that it beats.
    beaten = np.searchsorted(_CUTOFFS, events["lead"], "right")
    terms = np.column_stack([value * chosen, value, value * (2 * so_far - value)])
    product, total, squares = sum_by(beaten, terms, len(_CUTOFFS) + 1)[::-1].cumsum(0)[-2::-1].T
    scores = ratio(product**2, (squares - total**2 / len(choice)).round(9), 0) * (longest >= _CUTOFFS)
    best = _CUTOFFS[scores == scores.max()]
    return float(best[len(best) // 2])  # Any cutoff between the same two events does equally well.


def with_leads(events: pd.DataFrame, times: pd.DataFrame) -> pd.DataFrame:
    """The events with each one's `lead`: its time before the response, or NaN on a trial without an RT."""
    response = times["response"].where(times["rt"].notna()).to_numpy()
    return events.assign(lead=response[events["trial"]] - events["time"])


def check_non_decision(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < 5:
        raise ValueError(f"non_decision is in seconds, from 0 to 5, not {seconds!r}")


def running_total(events: pd.DataFrame) -> np.ndarray:
    """The sum of each trial's values so far. Opposite infinities cancel, and an unmatched one decides."""
    decisive = np.isinf(events["value"])
    finite, net = (
        part.groupby(events["trial"]).cumsum().round(9) + 0.0
        for part in (events["value"].mask(decisive, 0), np.sign(events["value"]) * decisive)
    )
    return np.where(net == 0, finite, np.copysign(np.inf, net))
