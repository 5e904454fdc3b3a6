"""Accuracy against viewing time, and opting out for a sure reward."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import as_text, proportions
from lipsim.recording import Recording

from ..core.conditions import equal_bins, levels, without_jitter
from ..core.decisions import check_bins, decisions, labelled_trials
from ..core.grouping import group_rows
from ..core.needs import Columns, NotApplicable, require
from ..core.results import GroupedTables, by_group
from ..core.stimulus_events import trial_times

_STRATA = 10  # Bins of duration within which waived and forced trials are compared.


@dataclass(frozen=True, repr=False, eq=False)
class Wagering(GroupedTables):
    """Proportions `p` of `n` trials, with Wilson's 95% intervals, for each `measure` and group in `by`.

    The measures are "sure", P(sure) among trials that offer it; "forced", accuracy when it is not offered; and
    "waived", accuracy when it is turned down.

    cells: by unsigned coherence and duration.
    by_coherence: over all durations.
    benefit: waived less forced accuracy, with its standard error and two-sided p-value. Empty with no offers.
    """

    cells: pd.DataFrame
    by_coherence: pd.DataFrame
    benefit: pd.DataFrame

    def headline(self) -> str:
        if self.benefit.empty:
            return "Choices by coherence and duration"
        return f"Wagering. Accuracy gained by waiving the sure target:\n{as_text(self.benefit)}"


def wagering(rec: Recording, bins: int = 5, *, by: Columns = None) -> Wagering:
    """P(sure) and accuracy against unsigned coherence and the experimenter-set duration.

    bins: more distinct durations than this are pooled into bins of equal counts, shown at their mean.

    Without a sure target every trial is "forced", which gives accuracy against duration.

    Easy trials are waived more often, so pooled accuracies would differ even if a subject saw only the
    stimulus and not its own certainty. `benefit` therefore compares trials of the same coherence above zero
    and the same tenth of durations, with Mantel and Haenszel's weights n₁n₂/(n₁ + n₂) and their test.

    >>> wagers = wagering(ls.simulate(ls.preset("wager").replace({"neurons": None}), 1000, seed=1))
    >>> wagers.cells["measure"].unique().tolist()
    ['sure', 'forced', 'waived']
    """
    check_bins(bins)
    chosen, groups = decisions(rec, by, "coherence")
    trials, _ = labelled_trials(rec, by)
    trials = trials.assign(correct=chosen["correct"], duration=stimulus_durations(trials))
    sure, offered = opted_out(trials)
    keep = (sure | trials.index.isin(chosen.index)) & trials[["coherence", "duration"]].notna().all(axis=1)
    if not keep.any():
        raise NotApplicable("No trial has a coherence, a duration and a choice")

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        rows = rows.assign(coherence=levels(rows["coherence"].abs()))
        cells = [rows["coherence"], equal_bins(rows["duration"], bins)]
        return [_measures(rows, cells), _measures(rows, cells[:1]), _benefit(rows)]

    names, tables = by_group(trials.assign(sure=sure, offered=offered)[keep], groups, analyse)
    return Wagering(names, *tables)


def stimulus_durations(trials: pd.DataFrame) -> pd.Series:
    """`duration`, or else the time from stim_on to stim_off on trials with no RT."""
    times = trial_times(trials)
    if "duration" not in trials and times["rt"].isna().all():
        times["duration"] = (times["stim_off"] - times["stim_on"]).round(6)
    require(times, "duration")
    return without_jitter(times["duration"])


def opted_out(trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Which trials ended on the sure target, and which offered it."""
    columns = trials.reindex(columns=["outcome", "sure_on"])
    sure = columns["outcome"] == "sure"
    offered = columns["sure_on"].notna()
    if "sure_offered" in trials:
        offered = trials["sure_offered"].astype(float) > 0
    if (sure & ~offered).any():
        raise NotApplicable(
            "Some trials have the outcome 'sure' but no offer; set `sure_offered` wherever it was shown"
        )
    return sure, offered


def _measures(trials: pd.DataFrame, cells: list[pd.Series]) -> pd.DataFrame:
    measures = {
        "sure": trials["sure"][trials["offered"]].astype(float),
        "forced": trials["correct"][~trials["offered"]].dropna(),
        "waived": trials["correct"][trials["offered"]].dropna(),
    }
    tables = {name: proportions(hits, cells) for name, hits in measures.items()}
    return pd.concat(tables, names=["measure"]).reset_index("measure")


def _benefit(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials[(trials["coherence"] > 0) & trials["correct"].notna()]
    binned = trials.assign(duration=equal_bins(trials["duration"], _STRATA))
    strata = group_rows(binned, binned.columns.intersection(["subject", "coherence", "duration"])).index
    slot = 2 * strata + trials["offered"].to_numpy()
    size = 2 * strata.max(initial=0) + 2
    n, hits = (np.bincount(slot, w, size).reshape(-1, 2) for w in (None, trials["correct"].to_numpy()))
    n, hits = n[n.all(axis=1)], hits[n.all(axis=1)]
    if not len(n):
        return pd.DataFrame(columns=["n", "forced", "waived", "difference", "se", "p_value"], dtype=float)
    p = hits / n
    total = n.sum(axis=1)
    weight = n.prod(axis=1) / n.sum(axis=1)
    forced, waived = weight @ p / weight.sum()
    se = math.sqrt(weight**2 @ (p * (1 - p) / np.maximum(n - 1, 1)).sum(axis=1)) / weight.sum()
    pooled = hits.sum(axis=1) / total
    null = math.sqrt(weight @ (pooled * (1 - pooled) * total / (total - 1))) / weight.sum()
    p_value = math.erfc(abs(waived - forced) / null / math.sqrt(2)) if null else 1.0
    row = {"n": total.sum(), "forced": forced, "waived": waived, "difference": waived - forced}
    return pd.DataFrame([row | {"se": se, "p_value": p_value}])
