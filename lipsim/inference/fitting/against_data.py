"""A fitted model beside the data that it was fitted to."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from lipsim._numerics.bins import quantile_bins
from lipsim._support.tables import Result
from lipsim.recording import Recording
from lipsim.theory import Prediction, predict
from lipsim.theory.belief.observer import SURE, uses_prior

from ..likelihoods.cuts import Cut, windows
from ..likelihoods.forced import Forced
from ..likelihoods.observations import Observations, observe
from ..likelihoods.response import Response
from ..likelihoods.timeout import Timeout
from ..likelihoods.wager import Wager
from .results import Fit

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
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
    `se` is the standard error of `data`. A table that does not apply is empty.
    """

    choices: pd.DataFrame
    durations: pd.DataFrame
    sure: pd.DataFrame
    waived: pd.DataFrame
    mean_rts: pd.DataFrame
    quantiles: pd.DataFrame
    histograms: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.choices


def model_against_data(result: Fit, rec: Recording | pd.DataFrame) -> ModelAgainstData:
    """Set a fit's predictions beside the trials of any recording, less those that it takes for outliers.

    A fit to one subject is set beside that subject's trials, if the recording has any. Predictions are
    conditioned on the fit's cuts. A choice is correct if it agrees with the sign of coherence; at 0% all count
    as correct. Many distinct coherences, durations or priors are pooled into bins of equal counts.
    """
    if not isinstance(result, Fit):
        raise ValueError("Pass one Fit, such as fits['AH'], and then a recording")
    table = (rec if isinstance(rec, Recording) else Recording(rec)).trials
    for column, level in result.group.items():
        if column in table and (table[column] == level).any():
            table = table[table[column] == level]
    trials = observe(result.model, table)
    genuine, stray, _ = replace(result.peak.problem, trials=trials).scores.parts(result.peak.values)
    trials = trials.take(genuine >= stray)
    # Trials well beyond a cut show that this recording was not cut there.
    cuts = [cut for cut in result.cuts if cut.beyond(trials) <= 2]
    prediction = predict(result.model, tolerance=1e-3)
    rts = trials.time[trials.of(Response)]
    edges = np.linspace(0, 1.05 * np.quantile(rts, 0.998) if len(rts) else 1, 41)
    tables: dict[str, list[_Row]] = {field.name: [] for field in fields(ModelAgainstData)}
    for index, condition in enumerate(trials.conditions):
        chose = trials.take((trials.condition == index) & ~trials.of(Timeout))
        parts = [(condition, chose)]
        if uses_prior(result.model.at(condition), reports=False):
            parts = [(condition | {"prior": prior}, part) for prior, part in _bins(chose, chose.prior, 7)]
        for levels, part in parts:
            shown = levels if len(parts) > 1 else condition
            label = ", ".join(f"{column} {level}" for column, level in shown.items())
            for name, row in _rows(prediction.at(levels), part, edges, cuts):
                tables[name].append({"condition": label} | row)
    return ModelAgainstData(**{name: pd.DataFrame(rows) for name, rows in tables.items()})


def _bins(trials: Observations, values: np.ndarray, most: int) -> Iterator[tuple[float, Observations]]:
    """The trials at each value, or in each of `most` bins, with their mean value."""
    group = quantile_bins(values, most)
    for number in np.unique(group):
        yield float(np.round(values[group == number].mean(), 6)), trials.take(group == number)


def _rows(prediction: Prediction, trials: Observations, edges: np.ndarray, cuts: list[Cut]) -> _Rows:
    yield from _wager_rows(prediction, trials.take(trials.of(Wager)))
    trials = trials.take(~trials.of(Wager))
    for coherence, cell in _bins(trials, trials.coherence, 17):
        yield "choices", {"coherence": coherence} | _proportion(cell.choice, _upper(prediction, cell, cuts))
    for strength, cell in _bins(trials, np.abs(trials.coherence), 9):
        forced = cell.take(cell.of(Forced) & (cell.coherence != 0))
        for duration, part in _bins(forced, forced.time, 6):
            right = part.coherence > 0
            shares = _proportion(part.choice == right, np.abs(1 - right - _upper(prediction, part, cuts)))
            yield "durations", {"coherence": strength, "duration": duration} | shares
        if cell.of(Response).any():
            for name, row in _rt_rows(prediction, cell.take(cell.of(Response)), edges, cuts):
                yield name, {"coherence": strength} | row


def _wager_rows(prediction: Prediction, trials: Observations) -> _Rows:
    for strength, cell in _bins(trials, np.abs(trials.coherence), 9):
        for duration, part in _bins(cell, cell.time, 6):
            place = {"coherence": strength, "duration": duration}
            right = part.coherence > 0
            waived = part.choice != SURE
            coherence = _coherences(part)
            hit, miss = prediction.probability(coherence, [right, ~right], part.time, sure_offered=True)
            yield "sure", place | _proportion(~waived, 1 - hit - miss)
            if strength and waived.any():
                accuracy = hit / np.maximum(hit + miss, 1e-12)
                yield "waived", place | _proportion((part.choice == right)[waived], accuracy[waived])


def _proportion(events: np.ndarray, expected: np.ndarray) -> dict[str, object]:
    share = events.mean()
    error = np.sqrt(share * (1 - share) / len(events))
    return {"n": len(events), "data": share, "se": error, "model": expected.mean()}


def _coherences(trials: Observations) -> np.ndarray:
    """Each trial's coherence, or where there are many, the mean of its neighbours'."""
    out = np.empty(len(trials))
    for mean, cell in _bins(replace(trials, row=np.arange(len(trials))), trials.coherence, 8):
        out[cell.row] = mean
    return out


def _upper(prediction: Prediction, trials: Observations, cuts: list[Cut]) -> np.ndarray:
    """Each trial's probability of choice 1, given that there was a choice."""
    coherence = _coherences(trials)
    forced = trials.of(Forced)
    out = np.empty(len(trials))
    if forced.any():
        out[forced] = prediction.probability(coherence[forced], 1, trials.time[forced])
    if not forced.all():
        ends = np.array(windows(cuts, trials.take(~forced)))
        lower, upper = np.diff(prediction.cdf(coherence[~forced], [[[0]], [[1]]], ends), axis=1)[:, 0]
        out[~forced] = upper / (lower + upper)
    return out


def _rt_rows(prediction: Prediction, trials: Observations, edges: np.ndarray, cuts: list[Cut]) -> _Rows:
    coherence, counts = np.unique(_coherences(trials), return_counts=True)
    grid = np.linspace(0, min(4 * edges[-1], 100), 3000)
    low, high = np.median(windows(cuts, trials), axis=1)
    reached = prediction.cdf(coherence[:, None], [[[0]], [[1]]], np.clip(grid, low, high))
    lower, upper = reached - reached[..., :1]
    weights = counts / (lower + upper)[:, -1] / counts.sum()
    wrong = weights @ ((coherence > 0)[:, None] * lower + (coherence < 0)[:, None] * upper)
    agrees = trials.coherence * (2 * trials.choice - 1) >= 0
    for correct, cdf in ((True, weights @ (lower + upper) - wrong), (False, wrong)):
        rts = trials.time[agrees == correct]
        if not correct and not coherence.any():
            continue
        heights = np.histogram(rts, edges)[0] / len(trials), np.diff(np.interp(edges, grid, cdf))
        for left, right, seen, expected in zip(edges, edges[1:], *heights / np.diff(edges), strict=False):
            cell = {"correct": correct, "left": left, "right": right}
            yield "histograms", cell | {"data": seen, "model": expected}
        if len(rts) < 2 or cdf[-1] < 1e-6:
            continue
        cell = {"correct": correct, "n": len(rts)}
        share = cdf / cdf[-1]
        error = rts.std(ddof=1) / np.sqrt(len(rts))
        mean = np.trapezoid(1 - share, grid)
        yield "mean_rts", cell | {"data": rts.mean(), "se": error, "model": mean}
        for level in QUANTILES:
            expected = np.interp(level, share, grid)
            yield "quantiles", cell | {"quantile": level, "data": np.quantile(rts, level), "model": expected}
