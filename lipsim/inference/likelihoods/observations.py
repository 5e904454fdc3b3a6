"""The trials that a likelihood scores, read from a trial table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lipsim.model import Model
from lipsim.model.dependence import regressor_values
from lipsim.model.parts import at_levels, group_rows
from lipsim.recording import OUTCOMES
from lipsim.theory.belief.observer import SURE
from lipsim.theory.conditions import check_columns
from lipsim.theory.solvers import driven_solver_of
from lipsim.theory.varying.stimuli import Events, Stimuli, is_discrete

from . import checks
from .coding import check_leaning, check_stimulus, strengths, with_choices, with_unknown_sides
from .ratings import UNRATED, ratings_of
from .response import Response
from .targets import sides_of, targets_of
from .term import TERMS, Columns, Term
from .timeout import Timeout

Levels = dict[str, Hashable]
"""The value of each trial column that `By` parameters depend on."""


def kind_of(term: type[Term]) -> int:
    """A term's place in TERMS."""
    return [type(each) for each in TERMS].index(term)


@dataclass(frozen=True)
class Observations:
    """One value per trial. `kind` indexes TERMS, `condition` indexes `conditions`, and `row` the trial table.

    `time` is the RT, the deadline or the duration, according to the kind. `prior` is a probability.
    `coherence` is whatever k multiplies, and `regressors` has a field for each column that a `Linear` needs.
    With `by_accuracy`, choice 1 is the correct one, as the table does not say which side that was.
    Where the evidence varies in time, `stimulus` indexes `stimuli`. If it has no steady part, it is `summed`:
    `coherence` is then its mean, which serves only to sort the trials.
    With more than two `targets`, choice 1 is the true direction and choice 0 is any other.
    `rating` counts from 0, and is UNRATED unless it is to be scored. There are `ratings` different ones.
    `doubt` is the probability that `coherence` has the opposite sign, where the table does not tell the side.
    """

    conditions: tuple[Levels, ...]
    row: np.ndarray
    condition: np.ndarray
    kind: np.ndarray
    coherence: np.ndarray
    choice: np.ndarray
    time: np.ndarray
    prior: np.ndarray
    regressors: np.ndarray
    stimulus: np.ndarray
    targets: np.ndarray
    rating: np.ndarray
    doubt: np.ndarray
    ratings: int = 1
    by_accuracy: bool = False
    stimuli: Stimuli | None = None
    summed: bool = False

    def __len__(self) -> int:
        return len(self.row)

    def _columns(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}

    def take(self, index: np.ndarray) -> Self:
        rows = np.flatnonzero(index) if index.dtype == bool else index
        return replace(self, **{name: values.take(rows) for name, values in self._columns().items()})

    def split(self, columns: Sequence[str] | None = None) -> list[tuple[Levels, np.ndarray]]:
        """Each condition that has trials, with their positions. Those alike in `columns` count as one."""
        if len(self.conditions) == 1 and len(self):
            return [(self.conditions[0], np.arange(len(self)))]
        alike: dict[tuple[Hashable, ...], list[int]] = {}
        for index in np.flatnonzero(np.bincount(self.condition)).tolist():
            key = (index,) if columns is None else tuple(self.conditions[index][name] for name in columns)
            alike.setdefault(key, []).append(index)
        return [
            (self.conditions[own[0]], np.flatnonzero(np.isin(self.condition, own))) for own in alike.values()
        ]

    def of(self, term: type[Term]) -> np.ndarray:
        """Which trials are of this kind."""
        return self.kind == kind_of(term)

    @property
    def timed(self) -> np.ndarray:
        return np.array([term.timed for term in TERMS])[self.kind]

    def asking(self, index: np.ndarray, term: type[Term], choice: np.ndarray, time: np.ndarray) -> Self:
        """These trials as they would be with another result, to ask the model about it."""
        kind = np.full(len(index), kind_of(term))
        rating = np.full(len(index), UNRATED)
        doubt = np.zeros(len(index))
        return replace(self.take(index), kind=kind, choice=choice, time=time, rating=rating, doubt=doubt)

    @property
    def alternatives(self) -> np.ndarray:
        """How many targets each trial's choice stands for."""
        return np.where((self.choice == 0) & ~self.of(Timeout), self.targets - 1, 1)

    def joined(self, *others: Self) -> Self:
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(each, name) for each in (self, *others)])
            for name in self._columns()
        }
        return replace(self, **columns)


def observe(
    model: Model,
    trials: pd.DataFrame,
    selected: bool = False,
    apart: Sequence[str] = (),
    events: Events | None = None,
) -> Observations:
    """The trials that some term can score. `row` holds their positions in the table.

    selected: they may be any selection, such as the errors, and so need not look like a whole experiment.
    apart: further columns whose levels make conditions.
    events: the recording's, which name trials by the table's index.
    """
    check_columns(model)
    by_accuracy = "choice" not in trials
    trials = with_choices(trials)
    stimuli = Stimuli.of(model.task, trials, events or {})
    if stimuli and by_accuracy:
        raise ValueError(
            "Evidence that varies in time needs the side that was chosen; add the column 'choice'"
        )
    coherence = np.zeros(len(trials)) if is_discrete(model.task) else strengths(model, trials, by_accuracy)
    targets = targets_of(model, trials)
    coherence = np.where(targets > 2, np.abs(coherence), coherence)
    rt, prior, duration = (_column(trials, name) for name in ("rt", "prior", "duration"))
    names = model.regressors()
    regressors = np.empty(len(trials), [(name, float) for name in names])
    known = ~np.isnan(coherence)
    for name in names:
        regressors[name] = regressor_values(trials, [name])[:, 0]
        known &= ~np.isnan(regressors[name])
    outcome = trials["outcome"].astype(OUTCOMES).array.codes
    chose, late, sure = (
        (outcome == OUTCOMES.categories.get_loc(name)) & known for name in ("choice", "timeout", "sure")
    )
    shown = _column(trials, "sure_offered")
    checks.check_wagers(model, shown, chose, sure)
    if "duration" not in trials:
        duration = _column(trials, "stim_off") - _column(trials, "stim_on")

    choice = sides_of(trials, targets, coherence, chose)
    checks.check_coding(choice[chose], np.fmax(rt, duration)[chose])
    sided = not by_accuracy and model.task.n_targets == 2
    doubt = np.zeros(len(trials))
    if sided:
        coherence, doubt = with_unknown_sides(model.task, trials, coherence, chose, late)
    if stimuli and doubt.any():
        raise ValueError(
            "With evidence that varies in time, a timeout must say which choice was correct; add the column "
            "'direction', with 0 or 1"
        )
    summed = stimuli is not None and not np.nan_to_num(coherence).any()
    if not summed:
        check_stimulus(model, trials, coherence[chose], choice[chose], rt[chose], selected or not sided)

    deadline = np.full(len(trials), np.nan)
    condition = np.zeros(len(trials), int)
    conditions: list[Levels] = []
    candidates = np.flatnonzero(chose | late | sure)
    columns = list(dict.fromkeys([*model.levels(), *apart]))
    for levels, among in group_rows(trials.iloc[candidates] if columns else trials, columns):
        rows = candidates[among] if columns else candidates
        task = at_levels(model, levels).task
        condition[rows] = len(conditions)
        conditions.append(levels)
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
            "No trial can be fitted; each needs its stimulus and any regressors, and a choice with its `rt` "
            "or `duration`, or the outcome 'timeout'"
        )
    sides = np.where(chose, choice, SURE * sure).astype(np.int64)
    rows = np.arange(len(trials))
    rating = np.where(chose & ~given.sure_offered, ratings_of(model, trials), UNRATED)
    count = model.decision.ratings.count if model.decision.ratings else 1
    own = rows, condition, kind, coherence, sides, time, prior, regressors, rows * (stimuli is not None)
    found = Observations(tuple(conditions), *own, targets, rating, doubt, count, by_accuracy, stimuli, summed)
    found = found.take(used)
    return found if stimuli is None else _with_evidence(model, trials, found, stimuli, selected)


def _with_evidence(
    model: Model, table: pd.DataFrame, trials: Observations, stimuli: Stimuli, selected: bool
) -> Observations:
    """The observations with their evidence carried on past each response, and with its mean if it is `summed`."""
    driven_solver_of(model)  # It refuses what has none.
    stimuli = stimuli.take(trials.row)
    trials = replace(trials, stimulus=np.arange(len(trials)))
    if trials.timed.any():
        stimuli = stimuli.continued(table.iloc[trials.row], trials.coherence)
    if not trials.summed:
        return replace(trials, stimuli=stimuli)
    # How much evidence comes after the earliest RTs depends on the RT itself, and must not sort the trials.
    early = max(np.quantile(trials.time[trials.timed], 0.05), 1e-3) if trials.timed.any() else 0
    mean = stimuli.mean_evidence(model.variants()[0], np.where(trials.timed, early, trials.time))
    if not selected:
        check_leaning(
            mean[~trials.timed | trials.of(Response)], trials.choice[~trials.timed | trials.of(Response)]
        )
    return replace(trials, stimuli=stimuli, coherence=mean)


def _column(trials: pd.DataFrame, name: str) -> np.ndarray:
    return trials[name].to_numpy(float, copy=True) if name in trials else np.full(len(trials), np.nan)
