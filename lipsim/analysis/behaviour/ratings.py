"""Confidence ratings and graded wagers."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import proportions
from lipsim.recording import Recording

from ..core.conditions import equal_bins, levels
from ..core.decisions import check_bins, decision_times, decisions, time_column
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables, by_group

_MOST_ROC_POINTS = 200  # Enough to draw a smooth curve.


@dataclass(frozen=True, repr=False, eq=False)
class Confidence(GroupedTables):
    """Tables for each group in `by`. One that does not apply is empty.

    summary: `auc`, the area under the type-2 ROC, and `auc_within`, the same among trials of one subject and
        coherence; `time_correlation`, Spearman's correlation of confidence with `time` among such trials; and
        for probabilities `overconfidence` (mean confidence − accuracy) and the `brier` score.
    accuracy: P(correct) in each bin of confidence. For probabilities this is the calibration curve.
    folded_x: mean confidence by unsigned coherence, for correct trials and errors.
    roc: the shares of errors and of correct trials with at least each confidence.
    against_time: mean confidence in bins of `time`, for each unsigned coherence.
    """

    probability: bool
    time: str | None
    summary: pd.DataFrame
    accuracy: pd.DataFrame
    folded_x: pd.DataFrame
    roc: pd.DataFrame
    against_time: pd.DataFrame

    @property
    def calibration(self) -> pd.DataFrame:
        if not self.probability:
            raise ValueError("Ratings are only ordinal; if they are probabilities, pass probability=True")
        return self.accuracy

    def headline(self) -> str:
        return f"Confidence as {'a probability' if self.probability else 'an ordinal rating'}"


def confidence(rec: Recording, probability: bool = False, bins: int = 6, *, by: Columns = None) -> Confidence:
    """How the column `confidence` follows accuracy, coherence and time, on trials with a scored choice.

    probability: declares that it is the probability of being correct, which calibration needs.
    bins: more distinct ratings or times than this are pooled into bins of equal counts. The ROC is not.

    The type-2 area is P(a correct trial's rating > an error's), with ties as a half, and DeLong's standard
    error. It is NaN without both kinds of trial. Easy stimuli raise both accuracy and confidence, and subjects
    use a scale differently, so `auc_within` compares only trials that share both. Time is `rt`, or without RTs
    a `duration` that varies.

    >>> rated = ls.Recording(rec.trials.assign(confidence=1 / rec.trials["rt"]))
    >>> bool(confidence(rated).summary["auc"][0] > 0.5)
    True
    """
    check_bins(bins)
    trials, groups = decisions(rec, by, "confidence")
    if trials["confidence"].dtype.kind not in "fiub" or np.isinf(trials["confidence"]).any():
        raise NotApplicable("`confidence` must hold finite numbers; code the ratings in rising order")
    if probability and not trials["confidence"].between(0, 1).all():
        low, high = trials["confidence"].agg(["min", "max"])
        raise ValueError(
            f"Confidence runs from {low:g} to {high:g}; rescale it to 0–1, or drop probability=True"
        )
    trials = trials.assign(
        confidence=trials["confidence"].astype(float),
        strength=levels(trials["coherence"].abs()) if "coherence" in trials else np.nan,
        time=decision_times(rec.trials),
        subject=rec.trials.get("subject", 0),
    ).dropna(subset="correct")
    if trials.empty:
        raise NotApplicable("No trial with a confidence is scored; add the column `correct`")
    names, tables = by_group(trials, groups, lambda rows: _tables(rows, probability, bins))
    return Confidence(names, bool(probability), time_column(rec.trials), *tables)


def _tables(trials: pd.DataFrame, probability: bool, bins: int) -> list[pd.DataFrame]:
    trials = trials.assign(coherence=trials["strength"])
    rating = trials["confidence"]
    correct = trials["correct"]
    strata = trials.groupby(["subject", "coherence"], observed=True, dropna=False).ngroup()
    summary = {"n": len(trials), "accuracy": correct.mean(), "mean_confidence": rating.mean()}
    summary["auc"], summary["auc_se"] = _area(rating, correct, 0 * strata)
    summary["auc_within"], summary["auc_within_se"] = _area(rating, correct, strata)
    timed = trials.dropna(subset="time")
    if len(timed):
        correlation = _rank_correlation(timed[["confidence", "time"]], strata[timed.index])
        summary["time_correlation"], summary["time_correlation_se"] = correlation
    if probability:
        miss = rating - correct
        summary |= {"overconfidence": miss.mean(), "overconfidence_se": miss.sem(), "brier": (miss**2).mean()}
    times = timed.groupby("coherence", dropna=False)["time"].transform(equal_bins, bins)
    accuracy = proportions(correct, equal_bins(rating, bins))
    folded_x = _means(trials.dropna(subset="coherence"), ["coherence", "correct"])
    against_time = _means(timed.assign(time=times), ["coherence", "time"])
    return [pd.DataFrame([summary]), accuracy, folded_x, _roc(rating, correct), against_time]


def _means(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    grouped = trials.groupby(columns, dropna=False)["confidence"]
    return grouped.agg(n="size", confidence="mean", se="sem").reset_index()


def _roc(rating: pd.Series, correct: pd.Series) -> pd.DataFrame:
    counts = pd.DataFrame({"false_alarms": 1 - correct, "hits": correct}).groupby(rating).sum()[::-1]
    counts = counts.reindex([math.inf, *counts.index], fill_value=0)
    shown = np.unique(np.linspace(0, len(counts) - 1, _MOST_ROC_POINTS).round().astype(int))
    return (counts.cumsum() / counts.sum()).iloc[shown].rename_axis("confidence").reset_index()


def _area(rating: pd.Series, correct: pd.Series, strata: pd.Series) -> tuple[float, float]:
    """The mean of the strata's areas, with van Elteren's weights n₁n₀/(n₁ + n₀), and its standard error."""
    alike = rating.groupby([strata, correct])
    together = rating.groupby(strata)
    size, total = alike.transform("size"), together.transform("size")
    used = total > size
    if not used.any():
        return math.nan, math.nan
    below = (together.rank() - alike.rank()) / (total - size)  # The share of the other kind's ratings.
    placed = below.where(correct == 1, 1 - below)[used]
    weight = ((total - size) / total)[used]  # Either kind's trials add up to their stratum's weight.
    weight /= weight.sum() / 2
    deviation = placed - placed.groupby(strata[used]).transform("mean")
    # A trial that is alone of its kind shows no spread, and gets that of ratings unrelated to accuracy.
    spread = (deviation**2 * size[used] / (size[used] - 1)).where(size[used] > 1, 1 / 12)
    return weight @ placed / 2, math.sqrt(weight**2 @ spread)


def _rank_correlation(pair: pd.DataFrame, strata: pd.Series) -> tuple[float, float]:
    ranks = pair.groupby(strata).rank(pct=True)
    centred = (ranks - ranks.groupby(strata).transform("mean")).to_numpy()
    if centred.std(axis=0).min() < 1e-9:
        return math.nan, math.nan
    a, b = (centred / centred.std(axis=0)).T
    r = float(np.mean(a * b))
    return r, float(np.std(a * b - r * (a * a + b * b) / 2) / math.sqrt(len(a) - strata.nunique()))
