"""A fitted model beside the data that it was fitted to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import cast

import numpy as np
import pandas as pd

from lipsim._numerics.bins import quantile_bins
from lipsim._support.tables import Result
from lipsim.model import Ratings, TwoChoice
from lipsim.recording import Recording
from lipsim.recording.recording import as_recording
from lipsim.theory.belief.observer import SURE, uses_prior

from ..likelihoods.forced import Forced
from ..likelihoods.observations import Observations, observe
from ..likelihoods.ratings import UNRATED
from ..likelihoods.response import Response
from ..likelihoods.timeout import Timeout
from ..likelihoods.wager import Wager
from .expectations import Expectations, typical
from .results import Fit
from .several import Fits

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_STANDING_IN = 32  # Trials whose RT distributions stand for those of their bin.
_CURVE = 25  # Points on a curve, for each sign of the stimulus.
_Row = dict[str, object]
_Rows = Iterator[tuple[str, _Row]]  # Each with the name of its table.


@dataclass(frozen=True, repr=False, eq=False)
class ModelAgainstData(Result):
    """Tables with the columns `data` and `model`, for each `condition` of the `By` parameters and prior.

    choices: P(choice 1) by signed coherence, among trials with a choice.
    durations: P(correct) by coherence and experimenter-set duration. Both leave out trials with a sure target.
    sure, waived: on those trials, P(sure) and the P(correct) of the others, by coherence and duration.
    mean_rts, quantiles, histograms: RTs by unsigned coherence and `correct`. The densities of correct
        and error RTs together integrate to 1.
    ratings, rating_times: the mean rating by unsigned coherence and `correct`, and also by `time`, which is the
        RT or the duration. The model's is given each trial's own choice and time.
    regressors: P(choice 1) and mean RT (the `measure`), in bins of each column that a `Linear` depends on.
    curves: the model alone on a fine grid, for the `table` that each row names.
    stimulus: what the column `coherence` holds, which in `TwoChoice` is its stimulus. Where events are all the
        evidence, it is their mean per second.
    upper: what choice 1 stands for. With more than two targets it is the true direction.
    `se` is the standard error of `data`. A table that does not apply is empty.
    """

    choices: pd.DataFrame
    durations: pd.DataFrame
    sure: pd.DataFrame
    waived: pd.DataFrame
    mean_rts: pd.DataFrame
    quantiles: pd.DataFrame
    histograms: pd.DataFrame
    ratings: pd.DataFrame
    rating_times: pd.DataFrame
    regressors: pd.DataFrame
    curves: pd.DataFrame
    stimulus: str = "coherence"
    upper: str = "choice 1"

    def to_frame(self) -> pd.DataFrame:
        return self.choices

    def only(self, condition: str) -> "ModelAgainstData":
        """The tables of one `condition`."""
        tables = {
            name: table for name, table in vars(self).items() if "condition" in getattr(table, "columns", ())
        }
        return replace(
            self, **{name: table[table["condition"] == condition] for name, table in tables.items()}
        )


def model_against_data(result: Fit | Fits, rec: Recording | pd.DataFrame) -> ModelAgainstData:
    """Set a fit's predictions beside the trials of any recording, less those that it takes for outliers.

    A fit to one subject is set beside that subject's trials, if the recording has any; with `Fits`, each
    subject is a condition. Predictions are conditioned on the fit's cuts. A choice is correct if it agrees with
    the sign of coherence; at 0% all count as correct. Many distinct coherences, durations or priors are pooled
    into bins of equal counts.
    """
    if not isinstance(result, Fit | Fits):
        raise ValueError("Pass a Fit or Fits, and then a recording")
    rec = as_recording(rec)
    named = {"": result} if isinstance(result, Fit) else {result.label(key): result[key] for key in result}
    rows = defaultdict(list)
    for prefix, fit in named.items():
        for label, expected, trials in _conditions(fit, rec):
            for name, row in _rows(expected, trials):
                rows[name].append({"condition": ", ".join(filter(None, [prefix, label]))} | row)
    task = fit.model.task
    stimulus = "coherence"
    if isinstance(task, TwoChoice):
        stimulus = "stimulus" if task.stimulus in (None, "correct") else str(task.stimulus)
    if fit.peak.problem.trials.summed:
        stimulus = "mean evidence"
    tables = {field.name: pd.DataFrame(rows[field.name]) for field in fields(ModelAgainstData)[:-2]}
    many = fit.peak.problem.trials.targets > 2
    upper = "correct" if many.all() else "choice 1, or correct among more" if many.any() else "choice 1"
    return ModelAgainstData(**tables, stimulus=stimulus, upper=upper)


def _conditions(result: Fit, rec: Recording) -> Iterator[tuple[str, Expectations, Observations]]:
    """Each condition's label and its trials that ended in a response."""
    table = rec.trials
    for column, level in result.group.items():
        if column in table and (table[column] == level).any():
            table = table[table[column] == level]
    trials = observe(result.model, table, apart=result.columns, events=rec.events)
    result.check_coding(trials)
    genuine, stray, _ = replace(result.peak.problem, trials=trials).scores.parts(result.peak.values)
    trials = trials.take(genuine >= stray)
    rts = trials.time[trials.of(Response)]
    slow = 1.05 * np.quantile(rts, 0.998) if len(rts) else 1
    expected = Expectations(result.model, slow, result.cuts_in(trials))
    trials = trials.take(~trials.of(Timeout))
    for condition, rows in trials.split():
        own = trials.take(rows)
        parts = (
            list(_bins(own, own.prior, 7)) if uses_prior(result.model.at(condition), reports=False) else []
        )
        for prior, part in parts or [(0.5, own)]:
            shown = condition | {"prior": prior} if len(parts) > 1 else condition
            yield ", ".join(f"{column} {level}" for column, level in shown.items()), expected, part


def _bins(trials: Observations, values: np.ndarray, most: int) -> Iterator[tuple[float, Observations]]:
    """The trials at each value, or in each of `most` bins, with their mean value."""
    group = quantile_bins(values, most)
    for number in np.unique(group):
        yield float(f"{values[group == number].mean():.6g}"), trials.take(group == number)


def _rows(expected: Expectations, trials: Observations) -> _Rows:
    for term in (Forced, Wager):
        own = trials.take(trials.of(term))
        for strength, cell in _bins(own, np.abs(own.coherence), 3 if trials.summed else 9):
            yield from _placed({"coherence": strength}, _duration_rows(expected, cell))
    trials = trials.take(~trials.of(Wager))
    for coherence, cell in _bins(trials, trials.coherence, 17):
        yield "choices", {"coherence": coherence} | _proportion(cell.choice, expected.outcomes(cell)[:, 1])
    timed = trials.take(trials.of(Response))
    for strength, cell in _bins(timed, np.abs(timed.coherence), 9):
        yield from _placed({"coherence": strength}, _rt_rows(expected, cell))
    if (rated := trials.rating != UNRATED).any():
        yield from _rating_rows(expected, trials.take(rated))
    for name in trials.regressors.dtype.names or ():
        for value, cell in _bins(trials, trials.regressors[name], 6):
            yield from _placed({"regressor": name, "value": value}, _regressor_rows(expected, cell))
    # A cut that differs between coherences says nothing of those between them, and nor do a trial's events.
    everywhere = trials.stimuli is None and all(cut.strength is None for cut in expected.cuts)
    if len(np.unique(trials.coherence)) > 1 and everywhere:
        yield from _curves(expected, trials)


def _placed(place: _Row, rows: _Rows) -> _Rows:
    return ((name, place | row) for name, row in rows)


def _proportion(events: np.ndarray, expected: np.ndarray) -> _Row:
    share = events.mean()
    error = np.sqrt(share * (1 - share) / len(events))
    return {"n": len(events), "data": share, "se": error, "model": expected.mean()}


def _mean(seen: np.ndarray, expected: float) -> _Row:
    return {
        "n": len(seen),
        "data": seen.mean(),
        "se": seen.std(ddof=1) / np.sqrt(len(seen)),
        "model": expected,
    }


def _after_durations(
    expected: Expectations, trials: Observations
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each table, whether its event happened on each trial (NaN if it could not), and its probability."""
    shares = expected.outcomes(trials)
    right = 1 * (trials.coherence > 0)
    accuracy = shares[np.arange(len(trials)), right] / np.maximum(1 - shares[:, SURE], 1e-12)
    correct = np.where((trials.choice == SURE) | (trials.coherence == 0), np.nan, trials.choice == right)
    if not trials.of(Wager).any():
        return {"durations": (correct, accuracy)}
    return {"sure": (1.0 * (trials.choice == SURE), shares[:, SURE]), "waived": (correct, accuracy)}


def _duration_rows(expected: Expectations, trials: Observations) -> _Rows:
    for duration, part in _bins(trials, trials.time, 6):
        for name, (events, chance) in _after_durations(expected, part).items():
            if (known := ~np.isnan(events)).any():
                yield name, {"duration": duration} | _proportion(events[known], chance[known])
    grid = np.geomspace(trials.time.min(), trials.time.max(), _CURVE)
    if grid[-1] > grid[0] and trials.stimuli is None:
        for name, (_, chance) in _after_durations(expected, _along(trials, 8, time=grid)).items():
            for duration, value in zip(grid, chance.reshape(_CURVE, -1).mean(axis=1), strict=True):
                yield "curves", {"table": name, "duration": duration, "model": value}


def _along(trials: Observations, count: int, **grid: np.ndarray) -> Observations:
    """So many typical trials at each point of a grid in one of their fields."""
    ((name, points),) = grid.items()
    repeated = typical(trials, count).take(np.tile(np.arange(count), len(points)))
    return replace(repeated, **{name: points.repeat(count)})  # type: ignore[arg-type]


def _regressor_rows(expected: Expectations, trials: Observations) -> _Rows:
    yield "regressors", {"measure": "choice"} | _proportion(trials.choice, expected.outcomes(trials)[:, 1])
    timed = trials.take(trials.of(Response))
    if len(timed) > 1:
        mean = expected.mean_rts(typical(timed, 2 * _STANDING_IN)).mean()
        yield "regressors", {"measure": "rt"} | _mean(timed.time, mean)


def _rating_rows(expected: Expectations, trials: Observations) -> _Rows:
    values = np.array(cast(Ratings, expected.model.decision.ratings).values)
    predicted = expected.ratings(trials) @ values
    trials = replace(trials, row=np.arange(len(trials)))
    for strength, cell in _bins(trials, np.abs(trials.coherence), 9):
        agrees = cell.coherence * (2 * cell.choice - 1) >= 0
        for correct in (True, False):
            own = cell.take(agrees == correct)
            if len(own) < 2:
                continue
            place: _Row = {"coherence": strength, "correct": correct}
            yield "ratings", place | _mean(values[own.rating], predicted[own.row].mean())
            for time, part in (
                _bins(own, own.time, min(len(own) // 40, 5) or 1) if np.ptp(trials.time) else ()
            ):
                if len(part) > 1:
                    means = _mean(values[part.rating], predicted[part.row].mean())
                    yield "rating_times", place | {"time": time} | means


def _by_accuracy(coherence: np.ndarray, responded: np.ndarray) -> dict[bool, np.ndarray]:
    """The probability of a correct response by each time, and of an error, averaged over trials."""
    wrong = (coherence > 0) @ responded[:, 0] + (coherence < 0) @ responded[:, 1]
    right = (responded.sum(axis=(0, 1)) - wrong) / len(coherence)
    return {True: right, False: wrong / len(coherence)} if coherence.any() else {True: right}


def _summaries(times: np.ndarray, cdf: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean and the quantiles."""
    share = cdf / cdf[-1]
    return float(np.trapezoid(1 - share, times)), np.interp(QUANTILES, share, times)


def _rt_rows(expected: Expectations, trials: Observations) -> _Rows:
    some = typical(trials, _STANDING_IN * (1 if trials.stimuli is None else 4))
    edges = np.linspace(0, expected.slow, 41)
    agrees = trials.coherence * (2 * trials.choice - 1) >= 0
    for correct, cdf in _by_accuracy(some.coherence, expected.responded(some)).items():
        rts = trials.time[agrees == correct]
        heights = np.histogram(rts, edges)[0] / len(trials), np.diff(np.interp(edges, expected.times, cdf))
        for left, right, seen, model in zip(edges, edges[1:], *heights / np.diff(edges), strict=False):
            yield (
                "histograms",
                {"correct": correct, "left": left, "right": right, "data": seen, "model": model},
            )
        if len(rts) < 2 or cdf[-1] < 1e-6:
            continue
        mean, quantiles = _summaries(expected.times, cdf)
        yield "mean_rts", {"correct": correct} | _mean(rts, mean)
        for level, seen, model in zip(QUANTILES, np.quantile(rts, QUANTILES), quantiles, strict=True):
            yield (
                "quantiles",
                {"correct": correct, "n": len(rts), "quantile": level, "data": seen, "model": model},
            )


def _curves(expected: Expectations, trials: Observations) -> _Rows:
    # The points crowd toward zero, where the plots stretch the axis.
    strengths = np.abs(trials.coherence).max() * np.linspace(0.01, 1, _CURVE) ** 2
    grid = np.append(-strengths[::-1], strengths) if (trials.coherence < 0).any() else strengths
    upper = expected.outcomes(_along(trials, 16, coherence=grid))[:, 1].reshape(len(grid), -1)
    for coherence, value in zip(grid, upper.mean(axis=1), strict=True):
        yield "curves", {"table": "choices", "coherence": coherence, "model": value}
    timed = trials.take(trials.of(Response))
    if len(np.unique(np.abs(timed.coherence))) < 2:
        return
    asked = _along(timed, 6 if timed.regressors.dtype.names else 1, coherence=grid)
    responded = expected.responded(asked)
    for strength in strengths:
        own = np.abs(asked.coherence) == strength
        for correct, cdf in _by_accuracy(asked.coherence[own], responded[own]).items():
            if cdf[-1] > 1e-6:
                mean, quantiles = _summaries(expected.times, cdf)
                place: _Row = {"coherence": strength, "correct": correct}
                yield "curves", {"table": "mean_rts", "model": mean} | place
                for level, value in zip(QUANTILES, quantiles, strict=True):
                    yield "curves", {"table": "quantiles", "quantile": level, "model": value} | place
