"""What the experimenter varied, whatever its column is called, and the labels that follow from the trials."""

import numpy as np
import pandas as pd

from lipsim._numerics.bins import quantile_bins

CONDITIONS = ("coherence", "direction", "prior", "n_targets", "angle")
STIMULI = ("coherence", "condition", "contrast", "click_difference", "difficulty")
RT_GROUPS = {"rt_half": 2, "rt_tertile": 3, "rt_quartile": 4, "rt_quintile": 5}
MOST_LEVELS = 30  # A variable with more values than this is taken to be continuous.
_FRAME = (
    0.005  # No screen draws a frame in less time, so durations that are closer were meant to be the same.
)


def stimulus_column(trials: pd.DataFrame) -> str:
    """The column that says how strong the evidence was: `coherence`, unless another of `STIMULI` stands in."""
    return next(
        (name for name in STIMULI if name in trials and not trials[name].array.isna().all()), "coherence"
    )


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def is_signed(column: pd.Series) -> bool:
    return is_number(column) and bool((column < 0).any())


def with_direction(trials: pd.DataFrame) -> pd.DataFrame:
    """Easy and hard do not say which choice was correct, so `direction` is taken from `choice` and `correct`."""
    name = stimulus_column(trials)
    if name == "coherence" or is_signed(trials[name]) or "direction" in trials:
        return trials
    if not {"choice", "correct"} <= set(trials) or (trials["choice"] > 1).any():
        return trials
    scored = (trials["choice"] >= 0) & trials["correct"].notna()
    return trials.assign(direction=(trials["choice"] == trials["correct"]).astype(float).where(scored))


def condition_names(trials: pd.DataFrame) -> list[str]:
    """The columns that together say what the subject was shown."""
    present = with_direction(trials)
    return [name for name in dict.fromkeys([stimulus_column(trials), *CONDITIONS]) if name in present]


def signed_evidence(trials: pd.DataFrame) -> pd.Series:
    """The evidence for choice 1: the signed stimulus, or ±1 where only its side is known. Otherwise NaN."""
    trials = with_direction(trials)
    stimulus = trials.get(stimulus_column(trials), pd.Series(1.0, trials.index))
    if is_signed(stimulus):
        return stimulus.astype(float)
    if "direction" not in trials or not trials["direction"].dropna().isin([0, 1]).all():
        return pd.Series(np.nan, trials.index)
    return (2.0 * trials["direction"].astype(float) - 1) * (
        stimulus.astype(float) if is_number(stimulus) else 1
    )


def equal_bins(values: pd.Series, bins: int) -> pd.Series:
    """The values themselves, or if there are more than `bins`, the mean of each one's bin of equal counts."""
    if values.nunique() <= bins:
        return values
    known = values.dropna()
    return known.groupby(quantile_bins(known.to_numpy(float), bins)).transform("mean").reindex_like(values)


def levels(coherence: pd.Series) -> pd.Series:
    """Coherence itself, or the mean of each tenth of the trials where it takes too many values to list."""
    few = coherence.nunique() <= MOST_LEVELS or not is_number(coherence)
    return coherence if few else equal_bins(coherence, 10)


def without_jitter(durations: pd.Series) -> pd.Series:
    """Durations that form tight clusters, each as its cluster's median. Any others stay as they are."""
    ordered = durations.dropna().sort_values()
    clusters = ordered.groupby((ordered.diff() > _FRAME).cumsum())
    if ordered.empty or (clusters.max() - clusters.min()).max() > 2 * _FRAME:
        return durations
    return clusters.transform("median").reindex_like(durations)


def with_labels(trials: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """The trials with the `wanted` labels ready to group by: any of `RT_GROUPS`, `direction` and `duration`.

    RT groups count from 1, the fastest, among trials of one subject, session and condition. So each group
    has the same mix of conditions.
    """
    if "direction" in wanted:
        trials = with_direction(trials)
    if "duration" in wanted and "duration" in trials:
        trials = trials.assign(duration=without_jitter(trials["duration"]))
    for name in RT_GROUPS.keys() & set(wanted) - set(trials):
        alike = with_direction(trials).filter(["subject", "session", *condition_names(trials)])
        strata = [np.zeros(len(trials)), *(levels(alike[column]) for column in alike)]
        rts = trials["rt"].groupby(strata, observed=True, dropna=False)
        share = (rts.rank() - 0.5) / rts.transform("count")
        group = np.floor(share * RT_GROUPS[name]) + 1
        trials = trials.assign(**{name: group if group.hasnans else group.astype(np.int64)})
    return trials


def label_names(trials: pd.DataFrame) -> list[str]:
    """The trials' columns, and those that `with_labels` can add."""
    return list(dict.fromkeys([*trials, *condition_names(trials), *(RT_GROUPS if "rt" in trials else ())]))
