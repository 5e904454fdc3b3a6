"""`fit`: maximum likelihood for choices and RTs."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, overload

import numpy as np
import pandas as pd

from lipsim._numerics.optimise import maximise
from lipsim._support.jobs import ExecutorLike, run_all
from lipsim._support.messages import suggest
from lipsim._support.resources import progress_bar
from lipsim._support.seeds import resolve_seed
from lipsim.model import Model
from lipsim.recording import Recording
from lipsim.recording.recording import as_recording
from lipsim.theory.varying.stimuli import varying_events

from ..likelihoods.cuts import Cut, suspected_cuts
from ..likelihoods.observations import observe
from ..likelihoods.outliers import Span, outliers_for, set_apart
from ..likelihoods.ratings import with_scale
from ..likelihoods.response import Response
from ..likelihoods.timeout import Timeout
from .omissions import omitted_columns
from .parameters import Free, Limits, check_limits, check_smooth, completed, left_to_fit, levelled
from .problem import Peak, Problem
from .results import Fit
from .selection import (
    collapse,
    confirm,
    event_terms,
    further_outliers,
    outliers_end,
    select,
    spreads_and_biases,
)
from .several import Fits
from .starting import SuggestedModel, default_model, with_a_drift_for_each_label

Trials: TypeAlias = Recording | pd.DataFrame


@overload
def fit(
    model: Model | Trials | None = None,
    rec: Trials | None = None,
    free: Free = None,
    outliers: float | None = None,
    outlier_range: Span | None = None,
    *,
    by: None = None,
    pool: bool = False,
    limits: Limits | None = None,
    rt_range: Span | None = None,
    timeouts_removed: bool = False,
    bootstrap: int = 0,
    seed: int | None = None,
    executor: ExecutorLike = None,
) -> Fit: ...
@overload
def fit(
    model: Model | Trials | None = None,
    rec: Trials | None = None,
    free: Free = None,
    outliers: float | None = None,
    outlier_range: Span | None = None,
    *,
    by: str,
    pool: bool = False,
    limits: Limits | None = None,
    rt_range: Span | None = None,
    timeouts_removed: bool = False,
    bootstrap: int = 0,
    seed: int | None = None,
    executor: ExecutorLike = None,
) -> Fits: ...
def fit(
    model: Model | Trials | None = None,
    rec: Trials | None = None,
    free: Free = None,
    outliers: float | None = None,
    outlier_range: Span | None = None,
    *,
    by: str | None = None,
    pool: bool = False,
    limits: Limits | None = None,
    rt_range: Span | None = None,
    timeouts_removed: bool = False,
    bootstrap: int = 0,
    seed: int | None = None,
    executor: ExecutorLike = None,
) -> Fit | Fits:
    """Fit a Model to a recording's choices and RTs by maximum likelihood. `fit(rec)` also chooses the model.

    Each subject is fitted alone, so a recording of several gives `Fits`. Aborted trials are left out, and a
    `prior` column replaces the task's prior.

    free: names from `model.parameters()`. A `By`, a `Linear` or a bound object stands for all the numbers in it,
        and the other parameters stay fixed. By default they are k, the bound, the non-decision time, any
        criterion, the criteria and noise of any ratings, each prior weight or race's urgency or bias that is not 0,
        each `Linear`, and each `By` that was given no levels. A
        spread of non-decision time, a bias and, without a model, a collapsing bound join them if the data call
        for it. ["default", "decision.leak"] frees a leak beside all that.
    outliers: a fixed share of trials with a random choice and a uniform RT. By default it is fitted.
    outlier_range: the shortest and longest RT of those trials. By default it is that of the data.
    by: a trial column, each of whose levels is fitted alone.
    pool: fit all subjects as one.
    limits: (low, high) for any free parameter.
    rt_range: the RTs outside this range were deleted. By default such cuts are found in the data, and
        (0, inf) says that there are none.
    timeouts_removed: the trials that missed the task's deadline were deleted.
    bootstrap: how many resamplings of the trials to refit, for percentile intervals. `seed` fixes them.
    executor: runs those refits, which otherwise use this machine's cores. Results do not depend on it.

    >>> result = ls.fit(ls.preset("dots"), rec, free=["evidence.k", "decision.bound"])
    >>> list(result.params)
    ['evidence.k', 'decision.bound.height', 'decision.bound.rate']
    """
    if rec is None and isinstance(model, Trials):
        rec = model
        model = None
    if not isinstance(model, Model | None) or not isinstance(rec, Trials):
        raise ValueError("fit takes a Model and then a Recording, as in fit(model, ls.load('file.h5'))")
    if not isinstance(bootstrap, numbers.Integral) or not (bootstrap == 0 or 20 <= bootstrap <= 1e6):
        raise ValueError(f"bootstrap is a number of refits: 0, or from 20 to a million, not {bootstrap!r}")
    rec = as_recording(rec)
    if model:
        model = with_scale(model, rec.trials)  # Of all subjects, since one may never give some rating.
        check_limits(*levelled(model, free, rec.trials), limits or {})
    request = _Request(model, free, outliers, outlier_range, limits or {}, rt_range, timeouts_removed)
    seed = resolve_seed(seed) if bootstrap else None

    def fit_rows(rows: np.ndarray, group: dict[str, Hashable], stream: int) -> Fit:
        own = rec.trials.iloc[rows] if group else rec.trials
        result = request.fit(_with_events(rec, own) if group else rec, rows, group)
        if not bootstrap:
            return result
        jobs = [(seed, stream, index) for index in range(bootstrap)]
        refit = partial(_refit, result.peak, result.resolution)
        samples = run_all(refit, jobs, executor, "Refitting", None)
        return replace(result, bootstrap=pd.DataFrame(samples, columns=list(result.params)), seed=seed)

    columns = separate_columns(rec.trials, by, pool or (model is not None and "subject" in model.levels()))
    if not columns:
        return fit_rows(np.arange(len(rec.trials)), {}, 0)
    groups = rec.trials.groupby(columns, observed=True).indices
    fits = {}
    with progress_bar(len(groups), "Fitting", "fits", None) as bar:
        for stream, (key, rows) in enumerate(groups.items()):
            levels = [np.asarray(level).item() for level in (key if len(columns) > 1 else [key])]
            group = dict(zip(columns, levels, strict=True))
            try:
                fits[tuple(levels) if len(levels) > 1 else levels[0]] = fit_rows(rows, group, stream)
            except ValueError as error:
                where = ", ".join(f"{column} {level!r}" for column, level in group.items())
                raise ValueError(f"{where}: {error}") from None
            bar.update()
    return Fits(", ".join(columns), fits)


def _with_events(rec: Recording, trials: pd.DataFrame) -> Recording:
    """Some of the recording's trials, with their evidence."""
    number = np.full(len(rec.trials), -1)
    number[trials.index] = np.arange(len(trials))
    events = {name: rec.events[name] for name in varying_events(rec.events)}
    own = {
        name: each.assign(trial=number[each["trial"]]).query("trial >= 0") for name, each in events.items()
    }
    return Recording.assemble(trials.reset_index(drop=True), events=own, attrs=rec.attrs)


def subject_columns(trials: pd.DataFrame) -> list[str]:
    """Any column that is called subject, whatever its letter case."""
    return [name for name in trials.columns if name.strip().lower() == "subject"]


def separate_columns(trials: pd.DataFrame, by: str | None, pool: bool) -> list[str]:
    """The columns whose levels are fitted apart: `by`, and the subject wherever it would mix several."""
    if by is not None and not isinstance(by, str):
        raise ValueError(f"by is the name of one trial column, not {by!r}; join several into one")
    if by is not None and by not in trials:
        raise ValueError(f"There is no trial column {by!r} to fit by; {suggest(by, trials.columns)}")
    columns = [by] if by else []
    subject = next(iter(subject_columns(trials)), None)
    if subject and not pool and by != subject:
        subjects = trials[subject].groupby(trials[by], observed=True) if by else trials[subject]
        if np.max(subjects.nunique(dropna=False)) > 1:
            columns.insert(0, subject)
    for column in columns:
        if trials[column].isna().any() or not len(trials):
            raise ValueError(f"Some trials have no {column}; fill it in, or select those that have one")
    return columns


@dataclass(frozen=True)
class _Request:
    """The arguments of `fit` that hold for each subject."""

    model: Model | None
    free: Free
    share: float | None
    span: Span | None
    limits: Limits
    rt_range: Span | None
    timeouts_removed: bool

    def fit(self, rec: Recording, rows: np.ndarray, group: dict[str, Hashable]) -> Fit:
        given = self.model or default_model(rec)
        if not self.model and left_to_fit(self.free):
            given = with_a_drift_for_each_label(given, rec)
        open_ended = left_to_fit(self.free) and isinstance(given, SuggestedModel)
        if type(given) is not Model:
            given = Model(given.task, given.evidence, given.decision, given.neurons)
        model, names = levelled(given, self.free, rec.trials)
        if not self.model:
            check_limits(model, names, self.limits)
        trials = observe(model, rec.trials, events=rec.events)
        names = completed(model, names, trials) if left_to_fit(self.free) else names
        check_smooth(model, names, trials)
        omitted = omitted_columns(model, rec.trials, trials) if open_ended and not trials.summed else ()
        trials = replace(trials, row=rows[trials.row])
        outliers = outliers_for(trials, self.share, self.span)
        problem = Problem(model, tuple(names), self.limits, trials, outliers)
        problem = replace(problem, cuts=self._stated_cuts(problem))
        strays = further_outliers(problem) if self.share is None and self.span is None else []
        terms = (
            [*spreads_and_biases(problem), *event_terms(problem, open_ended)]
            if left_to_fit(self.free)
            else []
        )
        terms += collapse(problem) if open_ended else []
        suspects = {} if self.rt_range else suspected_cuts(trials)
        if self.timeouts_removed:
            suspects.pop("above", None)
        gains = confirm(problem, suspects)
        for each in gains:
            problem = each.apply(problem)
        peak, taken = select(problem, [*terms, *strays])
        if self.span is None and (end := outliers_end(peak)):
            genuine, stray, _ = peak.problem.scores.parts(peak.values)
            usual, *apart = problem.outliers
            beyond = trials.time[(stray > 10 * genuine) & (trials.time > end) & (trials.time <= usual.high)]
            outliers = (replace(usual, high=end), *apart, *set_apart(beyond, len(trials)))
            peak, taken = select(replace(problem, outliers=outliers), [*terms, *strays])
        gains |= taken
        added = {
            each.name: f"{each.meaning}, which gains {gain:.1f} in log likelihood"
            for each, gain in gains.items()
        }
        return replace(Fit.at(peak, len(rows), added, group, open_ended), omitted=omitted)

    def _stated_cuts(self, problem: Problem) -> tuple[Cut, ...]:
        trials = problem.trials
        cuts = []
        if self.rt_range is not None:
            if np.shape(self.rt_range) != (2,) or not 0 <= self.rt_range[0] < self.rt_range[1]:
                raise ValueError(f"rt_range is (shortest, longest) in seconds, not {self.rt_range!r}")
            low, high = self.rt_range
            rts = trials.time[trials.of(Response)]
            if (rts < low).any() or (rts > high).any() or (high < np.inf and trials.of(Timeout).any()):
                raise ValueError(
                    "rt_range says which RTs were kept, but some trials lie outside it; widen it, or select "
                    f'the trials "rt >= {low:g} and rt <= {high:g}"'
                )
            cuts += [Cut(low, False)] * (low > 0) + [Cut(high, True)] * (high < np.inf)
        for levels in trials.conditions if self.timeouts_removed else ():
            deadline = problem.model.at(levels).task.deadline
            if trials.of(Timeout).any():
                raise ValueError("The data have timeouts, so they were not removed; drop timeouts_removed")
            if deadline is None:
                raise ValueError(
                    "timeouts_removed needs the task's deadline; give it, as in Dots(…, deadline=2) or "
                    "--set task.deadline=2"
                )
            cuts.append(Cut(deadline, True, levels))
        return tuple(cuts)


def _refit(peak: Peak, resolution: float, key: tuple[int, int, int]) -> np.ndarray:
    """The estimates from one resampling, which keeps the size of each condition. NaN if it fails."""
    problem = peak.problem
    condition = problem.trials.condition
    sizes = np.bincount(condition)
    drawn = (np.cumsum(sizes) - sizes)[condition] + np.random.default_rng(key).integers(sizes[condition])
    resampled = replace(problem, trials=problem.trials.take(np.argsort(condition, kind="stable")[drawn]))
    optimum = maximise(resampled.likelihood(resolution), problem.space, peak.optimum.point)
    values = problem.space.values(optimum.point)[: len(problem.free)]
    return values if optimum.converged else np.full(len(values), np.nan)
