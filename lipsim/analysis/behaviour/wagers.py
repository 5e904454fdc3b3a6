"""Accuracy against viewing time, and opting out for a sure reward."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.tables import Result
from lipsim.recording import Recording

from ..core.decisions import decisions, each_group, levels, proportion, stack, stray_rts
from ..core.labels import any_labels
from ..core.needs import NotApplicable, require

_STRATA = 10  # Bins of duration within which waived and forced trials are compared.


@dataclass(frozen=True, repr=False, eq=False)
class Wagering(Result):
    """Proportions `p` of `n` trials, with Wilson's 95% intervals, for each `measure` and group in `by`.

    The measures are "sure", P(sure) among trials that offer it; "forced", accuracy when it is not offered; and
    "waived", accuracy when it is turned down.

    cells: by unsigned coherence and duration.
    by_coherence: over all durations.
    benefit: waived less forced accuracy, with its standard error and two-sided p-value. Empty with no offers.
    """

    by: list[str]
    cells: pd.DataFrame
    by_coherence: pd.DataFrame
    benefit: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.cells

    def headline(self) -> str:
        if self.benefit.empty:
            return "Choices by coherence and duration"
        benefit = self.benefit.to_string(index=False, float_format="{:.3g}".format)
        return f"Wagering. Accuracy gained by waiving the sure target:\n{benefit}"


@any_labels
def wagering(rec: Recording, bins: int = 5, by: str | Sequence[str] | None = None) -> Wagering:
    """P(sure) and accuracy against unsigned coherence and the experimenter-set duration.

    bins: more distinct durations than this are pooled into bins of equal counts, shown at their mean.

    Without a sure target every trial is "forced", which gives accuracy against duration.

    Easy trials are waived more often, so pooled accuracies would differ even if a subject saw only the
    stimulus and not its own certainty. `benefit` therefore compares trials of the same coherence above zero
    and the same tenth of durations, with Mantel and Haenszel's weights n₁n₂/(n₁ + n₂) and their test.

    >>> wagering(rec).benefit
    """
    check_bins(bins)
    chosen, groups = decisions(rec, by, "coherence")
    trials = rec.trials.assign(correct=chosen["correct"], duration=stimulus_durations(rec.trials))
    sure, offered = opted_out(trials)
    keep = (sure | trials.index.isin(chosen.index)) & trials[["coherence", "duration"]].notna().all(axis=1)
    if not keep.any():
        raise NotApplicable("No trial has a coherence, a duration and a choice")
    trials = trials.assign(sure=sure, offered=offered)[keep]
    cells, by_coherence, benefit = [], [], []
    for key, rows in each_group(trials, groups):
        rows = rows.assign(coherence=levels(rows["coherence"].abs()))
        binned = rows.assign(duration=equal_bins(rows["duration"], bins))
        cells.append((key, _proportions(binned, ["coherence", "duration"])))
        by_coherence.append((key, _proportions(rows, ["coherence"])))
        benefit.append((key, _benefit(rows)))
    return Wagering(groups, stack(cells), stack(by_coherence), stack(benefit))


def stimulus_durations(trials: pd.DataFrame) -> pd.Series:
    """`duration`, or else the time from stim_on to stim_off on trials with no RT."""
    if "duration" not in trials and {"stim_on", "stim_off"} <= set(trials):
        untimed = "rt" not in trials or trials["rt"].isna().all()
        trials = trials.assign(
            duration=(trials["stim_off"] - trials["stim_on"]).round(6) if untimed else np.nan
        )
    require(trials, "duration")
    return trials["duration"]


def opted_out(trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Which trials ended on the sure target, and which offered it."""
    columns = trials.reindex(columns=["outcome", "sure_offered", "sure_on"])
    sure = columns["outcome"] == "sure"
    offered = (
        columns["sure_offered"].astype(float) > 0 if "sure_offered" in trials else columns["sure_on"].notna()
    )
    if (sure & ~offered).any():
        raise NotApplicable(
            "Some trials have the outcome 'sure' but no offer; set `sure_offered` wherever it was shown"
        )
    return sure, offered


def time_column(trials: pd.DataFrame) -> str | None:
    """The column that tells how long each decision had: the RT, or else a duration that varies."""
    return next((name for name in ("rt", "duration") if name in trials and trials[name].nunique() > 1), None)


def decision_times(trials: pd.DataFrame) -> pd.Series:
    """The values of `time_column`, without stray RTs; NaN if there is no such column."""
    name = time_column(trials)
    if name is None:
        return pd.Series(np.nan, trials.index)
    return trials[name].mask(stray_rts(trials)) if name == "rt" else trials[name]


def check_bins(bins: int) -> None:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 100:
        raise ValueError(f"bins is a whole number from 1 to 100, not {bins!r}")


def equal_bins(values: pd.Series, bins: int) -> pd.Series:
    """The values themselves, or if there are more than `bins`, the mean of each one's bin of equal counts."""
    if values.nunique() <= bins:
        return values
    edges = values.quantile(np.arange(1, bins) / bins).to_numpy()
    return values.groupby(np.searchsorted(edges, values.to_numpy())).transform("mean").where(values.notna())


def _proportions(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    offered, scored = trials["offered"], trials["correct"].notna()
    measures = {
        "sure": trials["sure"][offered].astype(float),
        "forced": trials["correct"][scored & ~offered],
        "waived": trials["correct"][scored & offered],
    }
    parts = []
    for name, hits in measures.items():
        counts = hits.groupby([trials.loc[hits.index, column] for column in columns]).agg(["sum", "size"])
        parts.append(
            ({"measure": name}, pd.DataFrame(proportion(counts["sum"], counts["size"])).reset_index())
        )
    return stack(parts)


def _benefit(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials[(trials["coherence"] > 0) & trials["correct"].notna()]
    strata = (
        trials.groupby(
            [*trials.columns.intersection(["subject"]), "coherence", equal_bins(trials["duration"], _STRATA)],
            observed=True,
            dropna=False,
        )
        .ngroup()
        .to_numpy(int)
    )
    slot, size = 2 * strata + trials["offered"].to_numpy(), 2 * strata.max(initial=0) + 2
    n, hits = (np.bincount(slot, w, size).reshape(-1, 2) for w in (None, trials["correct"].to_numpy()))
    n, hits = n[n.all(axis=1)], hits[n.all(axis=1)]
    if not len(n):
        return pd.DataFrame(columns=["n", "forced", "waived", "difference", "se", "p_value"], dtype=float)
    p, total, weight = hits / n, n.sum(axis=1), n.prod(axis=1) / n.sum(axis=1)
    forced, waived = weight @ p / weight.sum()
    se = math.sqrt(weight**2 @ (p * (1 - p) / np.maximum(n - 1, 1)).sum(axis=1)) / weight.sum()
    pooled = hits.sum(axis=1) / total
    null = math.sqrt(weight @ (pooled * (1 - pooled) * total / (total - 1))) / weight.sum()
    p_value = math.erfc(abs(waived - forced) / null / math.sqrt(2)) if null else 1.0
    row = {"n": total.sum(), "forced": forced, "waived": waived, "difference": waived - forced}
    return pd.DataFrame([row | {"se": se, "p_value": p_value}])
