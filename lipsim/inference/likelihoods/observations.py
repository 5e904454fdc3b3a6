"""The trials that a likelihood scores, read from a trial table and checked."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from lipsim._support.messages import plural
from lipsim.model import LONGEST_DECISION, Model
from lipsim.recording import OUTCOMES, LooksWrong
from lipsim.recording.trials import looks_unsigned
from lipsim.theory.observer import SURE

RESPONSE, TIMEOUT, FORCED, WAGER, UNUSED = range(5)
"""What a trial gives: a choice and its RT, no response by the deadline, or a choice after a set duration,
without a sure target or with one."""


@dataclass(frozen=True)
class Observations:
    """One value per trial. `time` is the RT, the deadline or the duration, according to `kind`.

    `choice` is 0, 1 or SURE, and `prior` is a probability. `only_responses` marks trials that are in
    the data only because they met the deadline.
    """

    row: np.ndarray
    condition: np.ndarray
    kind: np.ndarray
    coherence: np.ndarray
    choice: np.ndarray
    time: np.ndarray
    prior: np.ndarray
    only_responses: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def take(self, index: np.ndarray) -> "Observations":
        return Observations(*(getattr(self, field.name)[index] for field in fields(self)))


def observe(
    model: Model, trials: pd.DataFrame, timeouts_removed: bool = False
) -> tuple[Observations, list[dict[str, object]]]:
    """The usable trials, and the `By` levels of each condition that they fall in."""
    for name in ("coherence", "choice"):
        if name not in trials:
            raise ValueError(
                f"A fit needs the trial column {name!r}; add it, or rename the column that holds it"
            )
    coherence, choice, rt = (_column(trials, name) for name in ("coherence", "choice", "rt"))
    outcome = trials["outcome"].astype(OUTCOMES).array.codes
    chose, late, sure = (
        outcome == OUTCOMES.categories.get_loc(name) for name in ("choice", "timeout", "sure")
    )
    if timeouts_removed and (late.any() or model.task.deadline is None):
        raise ValueError(
            "timeouts_removed is for data without timeouts and a task with a deadline; check both"
        )
    offered, prior = _offered(model, trials, chose, sure), _column(trials, "prior")
    duration = _column(trials, "duration")
    if np.isnan(rt[chose]).all() and "duration" not in trials:
        duration = _column(trials, "stim_off") - _column(trials, "stim_on")

    kind, time, condition = np.full(len(trials), UNUSED), rt.copy(), np.zeros(len(trials), int)
    candidates = np.flatnonzero((chose | late | sure) & ~np.isnan(coherence))
    columns = list(model.levels())
    conditions: list[dict[str, object]] = []
    for variant, rows in model.split(trials.iloc[candidates]) if columns else [(model, slice(None))]:
        rows, task = candidates[rows], variant.task
        condition[rows] = len(conditions)
        conditions.append({column: trials[column].iloc[rows[0]] for column in columns})
        if "prior" not in trials:
            prior[rows] = task.prior
        length = duration[rows]
        if isinstance(task.duration, float):
            length = np.where(np.isnan(length), task.duration, length)
        forced = ~late[rows] & (length > 0) & (np.isnan(rt[rows]) | (task.duration is not None))
        kind[rows[chose[rows] & ~offered[rows] & ~np.isnan(rt[rows])]] = RESPONSE
        kind[rows[forced]], time[rows[forced]] = (
            np.where(offered[rows[forced]], WAGER, FORCED),
            length[forced],
        )
        if timeouts := int(late[rows].sum()):
            if task.deadline is None:
                raise ValueError(
                    f"Found {plural(timeouts, 'timeout')}, but the model's task has no deadline; give it one, "
                    "as in Dots(…, deadline=2) or --set task.deadline=2"
                )
            _check_deadline(task.deadline, rt[rows[chose[rows]]], timeouts)
            kind[rows[late[rows]]], time[rows[late[rows]]] = TIMEOUT, task.deadline
    used = np.flatnonzero(kind != UNUSED)
    if not len(used):
        raise ValueError(
            "No trial can be fitted; each needs a coherence, and a choice with its `rt` or `duration`, "
            "or the outcome 'timeout'"
        )
    _check(trials, coherence[used], choice[chose], time[used])
    sides = np.where(chose, choice, SURE * sure).astype(np.int64)
    every = Observations(
        np.arange(len(trials)),
        condition,
        kind,
        coherence,
        sides,
        time,
        prior,
        np.full(len(trials), timeouts_removed),
    )
    return every.take(used), conditions


def _offered(model: Model, trials: pd.DataFrame, chose: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """Which trials showed the sure target. Those that waive it are the more certain, so none is a forced choice."""
    shown = _column(trials, "sure_offered")
    offered = (shown > 0) & (chose | sure)
    if model.task.sure_target is None and (count := int((offered | sure).sum())):
        raise ValueError(
            f"Found a sure target on {plural(count, 'trial')}, but the model has none; give Dots a sure_target "
            'and Diffusion a criterion, or select the trials "sure_offered == 0"'
        )
    if (sure & ~offered).any() or (offered.any() and np.isnan(shown[chose]).any()):
        raise ValueError(
            "A fit of wagers needs the trial column 'sure_offered' on every trial, and it must be true "
            "wherever the outcome is 'sure'; add or fix it"
        )
    return offered


def _column(trials: pd.DataFrame, name: str) -> np.ndarray:
    return trials[name].to_numpy(float) if name in trials else np.full(len(trials), np.nan)


def _check(trials: pd.DataFrame, coherence: np.ndarray, choice: np.ndarray, time: np.ndarray) -> None:
    """A Recording's columns can be edited after its own checks, and it may hold more than two targets."""
    if ((choice != 0) & (choice != 1)).any():
        found = ", ".join(f"{value:g}" for value in np.unique(choice)[:6])
        remedy = "recode 1/2 or −1/1 as 0 and 1, or select the trials with two targets"
        raise LooksWrong("choice", f"A diffusion makes choice 0 or 1, but the choices are {found}", remedy)
    if (time > 30).mean() > 0.5:
        problem = f"The median RT or duration is {np.median(time):g}, which looks like milliseconds"
        raise LooksWrong("time", problem, "give times in seconds")
    if np.abs(coherence).max() > 1:
        problem = f"Coherence reaches {np.abs(coherence).max():g}, which looks like a percentage"
        raise LooksWrong("coherence", problem, "divide it by 100")
    if looks_unsigned(trials):
        problem = (
            "No coherence is negative although the motion often favours choice 0, so coherence looks unsigned"
        )
        raise LooksWrong("coherence", problem, "make it negative where the motion favours choice 0")


def _check_deadline(deadline: float, rts: np.ndarray, timeouts: int) -> None:
    """Refuse a deadline far beyond the point at which these trials' RTs were evidently cut off."""
    slowest = np.sort(rts[~np.isnan(rts)])[-10:]
    if (
        timeouts >= 10
        and len(rts) >= 50
        and len(slowest)
        and deadline - slowest[-1] > 0.05 + 20 * np.ptp(slowest)
    ):
        raise ValueError(
            f"RTs stop abruptly at {slowest[-1]:g} s with {plural(timeouts, 'timeout')}, but the deadline is "
            f"{deadline:g} s; correct it, with By if it differs between conditions"
        )


def longest_scored(observations: Observations) -> float:
    """The decision time up to which a model must be solved."""
    return float(np.clip(observations.time.max(), 0.01, LONGEST_DECISION))
