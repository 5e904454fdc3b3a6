"""The trials that a likelihood scores, read from a trial table."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from lipsim.model import Model
from lipsim.recording import OUTCOMES
from lipsim.theory.belief.observer import SURE

from . import checks
from .term import TERMS, Columns, Term

Levels = dict[str, object]
"""The value of each trial column that `By` parameters depend on."""


def kind_of(term: type[Term]) -> int:
    """A term's place in TERMS."""
    return [type(each) for each in TERMS].index(term)


@dataclass(frozen=True)
class Observations:
    """One value per trial. `kind` indexes TERMS, `condition` indexes `conditions`, and `row` the trial table.

    `time` is the RT, the deadline or the duration, according to the kind. `prior` is a probability.
    """

    conditions: tuple[Levels, ...]
    row: np.ndarray
    condition: np.ndarray
    kind: np.ndarray
    coherence: np.ndarray
    choice: np.ndarray
    time: np.ndarray
    prior: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def take(self, index: np.ndarray) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[index] for field in fields(self)[1:]})

    def split(self) -> list[tuple[Levels, np.ndarray]]:
        """Each condition that has trials, with their positions."""
        used = np.flatnonzero(np.bincount(self.condition))
        return [(self.conditions[index], np.flatnonzero(self.condition == index)) for index in used]

    def of(self, term: type[Term]) -> np.ndarray:
        """Which trials are of this kind."""
        return self.kind == kind_of(term)

    @property
    def timed(self) -> np.ndarray:
        return np.array([term.timed for term in TERMS])[self.kind]

    def asking(self, index: np.ndarray, term: type[Term], choice: np.ndarray, time: np.ndarray) -> Self:
        """These trials as they would be with another result, to ask the model about it."""
        return replace(self.take(index), kind=np.full(len(index), kind_of(term)), choice=choice, time=time)

    def joined(self, *others: Self) -> Self:
        names = [field.name for field in fields(self)[1:]]
        columns = (np.concatenate([getattr(each, name) for each in (self, *others)]) for name in names)
        return type(self)(self.conditions, *columns)


def observe(model: Model, trials: pd.DataFrame, selected: bool = False) -> Observations:
    """The trials that some term can score. `row` holds their positions in the table.

    selected: they may be any selection, such as the errors, and so need not look like a whole experiment.
    """
    checks.require_columns(trials, "coherence", "choice")
    names = ("coherence", "choice", "rt", "prior", "duration")
    coherence, choice, rt, prior, duration = (_column(trials, name) for name in names)
    outcome = trials["outcome"].astype(OUTCOMES).array.codes
    chose, late, sure = (
        (outcome == OUTCOMES.categories.get_loc(name)) & ~np.isnan(coherence)
        for name in ("choice", "timeout", "sure")
    )
    shown = _column(trials, "sure_offered")
    checks.check_wagers(model, shown, chose, sure)
    if "duration" not in trials:
        duration = _column(trials, "stim_off") - _column(trials, "stim_on")

    checks.check_coding(coherence[chose], choice[chose], np.fmax(rt, duration)[chose])
    if not selected:
        checks.check_signs(trials, coherence[chose], choice[chose], rt[chose])

    deadline = np.full(len(trials), np.nan)
    condition = np.zeros(len(trials), int)
    conditions: list[Levels] = []
    candidates = np.flatnonzero(chose | late | sure)
    columns = list(model.levels())
    for variant, among in model.split(trials.iloc[candidates]) if columns else [(model, slice(None))]:
        rows = candidates[among]
        task = variant.task
        condition[rows] = len(conditions)
        conditions.append({column: trials[column].iloc[rows[0]] for column in columns})
        if "prior" not in trials:
            prior[rows] = task.prior
        if isinstance(task.duration, float):
            duration[rows[np.isnan(duration[rows])]] = task.duration
        if task.duration is not None:
            rt[rows] = np.nan
        if not selected:
            checks.check_deadline(task.deadline, rt[rows[chose[rows]]], int(late[rows].sum()))
        deadline[rows] = task.deadline or np.nan
    free = chose & ~np.isnan(rt)
    lead = rt - _column(trials, "go")
    checks.check_free_responses(rt[free], duration[free], lead[free], "duration" in trials)
    if free.any() and "duration" not in trials:  # There the stimulus went off because the subject responded.
        duration[:] = np.nan
    duration[free | ~(duration > 0)] = np.nan

    given = Columns(chose, late, (shown > 0) & (chose | sure), rt, duration, deadline)
    kind = np.full(len(trials), -1)
    time = np.empty(len(trials))
    for number, term in enumerate(TERMS):
        times = term.times(given)
        claimed = ~np.isnan(times)
        kind[claimed] = number
        time[claimed] = times[claimed]
    used = np.flatnonzero(kind >= 0)
    if not len(used):
        raise ValueError(
            "No trial can be fitted; each needs a coherence, and a choice with its `rt` or `duration`, "
            "or the outcome 'timeout'"
        )
    sides = np.where(chose, choice, SURE * sure).astype(np.int64)
    rows = np.arange(len(trials))
    return Observations(tuple(conditions), rows, condition, kind, coherence, sides, time, prior).take(used)


def _column(trials: pd.DataFrame, name: str) -> np.ndarray:
    return trials[name].to_numpy(float, copy=True) if name in trials else np.full(len(trials), np.nan)
