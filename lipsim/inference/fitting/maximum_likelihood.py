"""`fit`: maximum likelihood for choices and RTs."""

import copy
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.jobs import ExecutorLike, run_jobs
from lipsim._support.messages import suggest
from lipsim._support.resources import progress_bar
from lipsim._support.seeds import resolve_seed
from lipsim.model import Model
from lipsim.recording import Recording

from .climbing import Summit, attempt, climb, observed_information
from .likelihood import IMPOSSIBLE, Likelihood, Outliers
from .observations import FORCED, RESPONSE, TIMEOUT, WAGER, Observations, observe
from .parameters import DEFAULT_FREE, Space, expand, field_of
from .results import Fit, Fits
from .starting import data_start

_RESOLUTIONS = (0.6, 1.2, 2.4, 4.8, 9.6)
_SIGNIFICANT = 1.92  # The loss of log likelihood at the end of a 95% interval.


def fit(
    model: Model,
    rec: Recording | pd.DataFrame,
    free: Sequence[str] | str | None = None,
    outliers: float = 0.02,
    outlier_range: tuple[float, float] | None = None,
    *,
    by: str | None = None,
    limits: Mapping[str, tuple[float, float]] | None = None,
    timeouts_removed: bool = False,
    bootstrap: int = 0,
    seed: int | None = None,
    executor: ExecutorLike = None,
) -> Any:
    """Fit a Model to a recording's choices and RTs by maximum likelihood. `model` stays as it is.

    A trial's likelihood is (1 − outliers)·p + outliers·u. Here p is the model's joint density of choice and
    unrounded RT; or its probability of no response by the task's deadline, for a timeout; or that of the
    choice or the sure target, after an experimenter-set `duration`. u is uniform over choices, and over RTs
    in `outlier_range` (by default from 0 to the longest). Aborted trials are left out. A `prior` column
    replaces the task's prior. With set durations `outliers` is a ceiling, below which the share is fitted.

    free: names from `model.parameters()`. A `By` or a bound object stands for all the numbers in it.
        The other parameters stay fixed. By default they are k, the bound and, with RTs, non_decision;
        also the criterion for a sure target, and each prior mechanism that is not 0.
    by: a trial column, such as "subject". Each of its levels is fitted alone, and the result is `Fits`.
    limits: (low, high) for any free parameter.
    timeouts_removed: the trials that missed the deadline were deleted, so condition each RT on meeting it.
    bootstrap: how many resamplings of the trials to refit, for percentile intervals. `seed` fixes them.
    executor: runs those refits, which otherwise use this machine's cores. Results do not depend on it.

    >>> result = fit(model, rec, free=["evidence.k", "decision.bound", "decision.non_decision"])
    >>> result.model, result.params, result.errors, result.log_likelihood
    """
    if not isinstance(model, Model) or not isinstance(rec, Recording | pd.DataFrame):
        raise ValueError("fit takes a Model and then a Recording, as in fit(model, ls.load('file.h5'))")
    if not isinstance(outliers, numbers.Real) or not 0 <= outliers < 1:
        raise ValueError(f"outliers is a share of trials from 0 to below 1, such as 0.02, not {outliers!r}")
    if not isinstance(bootstrap, numbers.Integral) or not (bootstrap == 0 or 20 <= bootstrap <= 1e6):
        raise ValueError(f"bootstrap is a number of refits: 0, or from 20 to a million, not {bootstrap!r}")
    trials = rec.trials if isinstance(rec, Recording) else Recording(rec).trials
    space, seed = Space(model, expand(model, free), limits or {}), resolve_seed(seed) if bootstrap else None

    def fit_rows(table: pd.DataFrame, rows: np.ndarray, stream: int) -> Fit:
        observations, conditions = observe(model, table, timeouts_removed)
        mixture = _outliers(observations, outliers, outlier_range)
        problem = _Problem(
            model, space, replace(observations, row=rows[observations.row]), conditions, mixture
        )
        problem, summit = problem.search()
        result, summit, resolution = problem.solve(summit, len(table))
        if not bootstrap:
            return result
        refit = partial(replace(problem).refit, summit.point, resolution)  # A copy holds no scores to send.
        samples = run_all(refit, [(seed, stream, index) for index in range(bootstrap)], executor)
        return replace(result, bootstrap=pd.DataFrame(samples, columns=space.names), seed=seed)

    if by is None:
        return fit_rows(trials, np.arange(len(trials)), 0)
    if not isinstance(by, str):
        raise ValueError(f"by is the name of one trial column, not {by!r}; join several into one")
    if by not in trials:
        raise ValueError(f"There is no trial column {by!r} to fit by; {suggest(by, trials.columns)}")
    if trials[by].isna().any() or not len(trials):
        raise ValueError(f"Some trials have no {by}; fill it in, or select those that have one")
    fits = {}
    for stream, (level, rows) in enumerate(trials.groupby(by, observed=True).indices.items()):
        label = level.item() if isinstance(level, np.generic) else level
        try:
            fits[label] = fit_rows(trials.iloc[rows], rows, stream)
        except ValueError as error:
            raise ValueError(f"{by} {label!r}: {error}") from None
    return Fits(by, fits)


def run_all(work: Callable[[Any], Any], jobs: Sequence[Any], executor: ExecutorLike) -> list[Any]:
    """`work(job)` for each job, in order."""
    results = []
    with progress_bar(len(jobs), "Refitting", "fits", None) as bar:
        for result in run_jobs(work, jobs, executor):
            results.append(result)
            bar.update()
    return results


def _outliers(trials: Observations, share: float, span: tuple[float, float] | None) -> Outliers:
    if span is None:
        timed = (trials.kind == RESPONSE) | (trials.kind == TIMEOUT)
        return Outliers(share, 0.0, float(trials.time[timed].max(initial=1e-3)))
    if np.shape(span) != (2,) or not 0 <= span[0] < span[1] < np.inf:
        raise ValueError(f"outlier_range is (shortest, longest) in seconds, such as (0, 2), not {span!r}")
    if span[1] > 100 * trials.time.max():
        raise ValueError(f"An outlier_range up to {span[1]:g} looks like milliseconds; give seconds")
    return Outliers(share, float(span[0]), float(span[1]))


@dataclass(frozen=True)
class _Problem:
    model: Model
    space: Space
    trials: Observations
    conditions: list[dict[str, Any]]
    outliers: Outliers

    def likelihood(self, resolution: float) -> Likelihood:
        return Likelihood(
            self.model, self.space.names, self.trials, self.conditions, self.outliers, resolution
        )

    @cached_property
    def _coarse(self) -> Likelihood:
        return self.likelihood(_RESOLUTIONS[0])

    def search(self) -> tuple["_Problem", Summit]:
        """The summit on the coarsest grid, and this problem with its share of outliers settled.

        After a set duration no RT marks a trial as stray, so a fixed share would act as a lapse and raise
        k and the criterion. There the share falls to what the data favour.
        """
        problem, summit = self, self._search(self._coarse)
        for _ in range(4 if self.outliers.share and np.isin(self.trials.kind, (FORCED, WAGER)).any() else 0):
            scores = problem._coarse
            favoured = problem.outliers.favoured(scores(self.space.values(summit.point)), scores.stray)
            if favoured.share > problem.outliers.share - 3e-4:
                break
            problem = replace(self, outliers=favoured)
            summit = climb(problem._coarse, self.space, summit.point)
        return problem, summit

    def solve(self, summit: Summit, offered: int) -> tuple[Fit, Summit, float]:
        resolution, scores = _RESOLUTIONS[0], self._coarse
        precise = not scores.gridded
        for finer_resolution in () if precise else _RESOLUTIONS[1:]:
            finer = self.likelihood(finer_resolution)
            logs = attempt(finer, self.space.values(summit.point))
            if logs is None:
                break
            scores = finer  # Curvature needs a finer grid than the search does.
            if precise := abs(logs.sum() - summit.height) < 0.01 + 1e-6 * len(logs):
                break
            resolution, summit = finer_resolution, climb(finer, self.space, summit.point)
        pull = self._pull(scores, summit.point, resolution)
        return self._describe(scores, summit, precise, offered, pull), summit, resolution

    def _pull(self, scores: Likelihood, point: np.ndarray, resolution: float) -> np.ndarray:
        """How the estimates move when the share of outliers is the data's own, not the assumed one."""
        if not self.outliers.share:
            return np.zeros(len(point))
        values = self.space.values(point)
        refitted = replace(self, outliers=self.outliers.favoured(scores(values), scores.stray))
        return (
            self.space.values(climb(refitted.likelihood(resolution), self.space, point, enough=0.01).point)
            - values
        )

    def _search(self, scores: Likelihood) -> Summit:
        """Climb from the data's own start, and from the user's too unless the data's is clearly the better."""
        space, parameters = self.space, self.model.parameters()
        given = np.array([parameters[name] for name in space.names])
        mine, theirs = space.point(data_start(scores, given, self.outliers.share > 0)), space.point(given)
        if attempt(scores, space.values(mine)) is None:  # The fixed parameters may rule it out.
            return climb(scores, space, theirs)
        best, logs = climb(scores, space, mine), attempt(scores, space.values(theirs))
        if (self.trials.kind == WAGER).any():  # Wagers have one summit with a low bound, and one with a high.
            high = space.point(data_start(scores, given, self.outliers.share > 0, high_bound=True))
            if attempt(scores, space.values(high)) is not None:
                best = max(best, climb(scores, space, high), key=lambda summit: summit.height)
        # The start from the data is an estimate of the simplest model's parameters, but of no others.
        estimated = all(name.partition("[")[0] in DEFAULT_FREE for name in space.names)
        if logs is None or (
            estimated and best.converged and not best.blocked.any() and logs.sum() < best.height
        ):
            return best
        for _ in range(3):  # Where nearly every trial is an outlier, the likelihood shows no way up.
            nearer = attempt(scores, space.values((theirs + mine) / 2))
            if logs.sum() > best.height - 0.5 * len(logs) or nearer is None:
                break
            theirs, logs = (theirs + mine) / 2, nearer
        other = climb(scores, space, theirs, best if best.converged else None)
        margin = -1e-3 if other.converged and not best.converged else 1e-3
        return other if other.height > best.height + margin else best

    def _describe(
        self, scores: Likelihood, summit: Summit, precise: bool, offered: int, pull: np.ndarray
    ) -> Fit:
        space, point = self.space, summit.point
        values = space.values(point)
        scale = np.where(space.logged, values, np.maximum(np.abs(values), space.unit))
        per_unit = np.where(space.logged, values, np.where(space.squared, 0.5 / np.maximum(values, 1e-9), 1))
        outer = summit.information / np.outer(per_unit, per_unit)
        room = np.minimum(values - space.lowest, space.highest - values)
        limited = summit.blocked | (point <= space.low) | (point >= space.high)
        steps = np.minimum(np.minimum(0.25 / np.sqrt(np.diag(outer) + 1e-30), 0.03 * scale), room) * ~limited
        information = observed_information(scores, values, steps)
        limited |= np.isnan(np.diag(information))
        covariance, unknown = _invert(np.nan_to_num(information), outer, scale, ~limited)
        errors = np.where(unknown, np.inf, np.where(limited, np.nan, np.sqrt(np.abs(np.diag(covariance)))))

        endless = self._endless_bounds(scores, summit)
        logs = scores(values)
        impossible = int((logs == IMPOSSIBLE).sum())
        values = np.where(
            point <= space.low, space.lowest, np.where(point >= space.high, space.highest, values)
        )
        params, names = dict(zip(space.names, values.tolist(), strict=True)), np.array(space.names)
        return Fit(
            model=self.model.replace(params),
            params=params,
            errors=dict(zip(space.names, errors.tolist(), strict=True)),
            covariance=covariance,
            outlier_pull=dict(zip(space.names, pull.tolist(), strict=True)),
            limits=dict(
                zip(space.names, zip(space.lowest.tolist(), space.highest.tolist(), strict=True), strict=True)
            ),
            log_likelihood=-np.inf if impossible else float(logs.sum()),
            trials=np.sort(scores.trials.row),
            left_out=offered - len(logs),
            outliers=np.sort(scores.trials.row[scores.stray > np.exp(logs) / 2]),
            outlier_share=self.outliers.share,
            impossible=impossible,
            converged=bool(summit.converged and precise),
            at_limit=tuple(names[limited].tolist()),
            unidentified=tuple(names[unknown].tolist()),
            weak=tuple(names[endless | (~unknown & (errors > scale / 2))].tolist()),
            lacks_timeouts=any(condition.lacks_timeouts for condition in scores.conditions),
            no_upper_end=tuple(names[endless].tolist()),
        )

    def _endless_bounds(self, scores: Likelihood, summit: Summit) -> np.ndarray:
        """Which bounds could be three times as high without a significant loss of likelihood.

        Without RTs, a bound that is seldom reached leaves the likelihood flat on that side alone, which its
        curvature at the summit does not show.
        """
        endless = np.zeros(len(summit.point), bool)
        for index, name in enumerate(() if (self.trials.kind == RESPONSE).any() else self.space.names):
            if field_of(name) not in ("bound", "height"):
                continue
            pinned, point = copy.copy(self.space), summit.point.copy()
            point[index] += np.log(3)
            pinned.low, pinned.high = pinned.low.copy(), pinned.high.copy()
            pinned.low[index] = pinned.high[index] = point[index]
            logs, top = attempt(scores, pinned.values(point)), scores(pinned.values(summit.point)).sum()
            loss = np.inf if logs is None else top - logs.sum()
            if _SIGNIFICANT < loss < 10 * _SIGNIFICANT:  # The other parameters may make up for it.
                loss = top - climb(scores, pinned, point, enough=0.05).height
            endless[index] = loss <= _SIGNIFICANT
        return endless

    def refit(self, point: np.ndarray, resolution: float, key: tuple[int, int, int]) -> np.ndarray:
        """The estimates from one resampling, which keeps the size of each condition. NaN if it fails."""
        random, condition = np.random.default_rng(key), self.trials.condition
        sizes = np.bincount(condition)
        drawn = (np.cumsum(sizes) - sizes)[condition] + random.integers(sizes[condition])
        resampled = replace(self, trials=self.trials.take(np.argsort(condition, kind="stable")[drawn]))
        summit = climb(resampled.likelihood(resolution), self.space, point)
        return self.space.values(summit.point) if summit.converged else np.full(len(point), np.nan)


def _invert(
    information: np.ndarray, outer: np.ndarray, scale: np.ndarray, varied: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance, and which parameters take part in a direction that the data do not constrain.

    Along such a direction the curvature is not positive, or no single trial's likelihood changes.
    """
    unknown = varied & (np.minimum(np.diag(information), np.diag(outer)) * scale**2 < 1e-4)
    covariance, known = np.full(information.shape, np.nan), np.flatnonzero(varied & ~unknown)
    block = np.ix_(known, known)
    for matrix in (outer, information):
        norms = np.outer(*[np.sqrt(np.diag(matrix)[known])] * 2)
        sizes, directions = np.linalg.eigh(matrix[block] / norms)
        flat = sizes < 1e-6
        unknown[known] |= (directions[:, flat] ** 2).sum(axis=1) > 1e-3
    covariance[block] = (directions[:, ~flat] / sizes[~flat]) @ directions[:, ~flat].T / norms
    covariance[unknown], covariance[:, unknown] = np.nan, np.nan
    return covariance, unknown
