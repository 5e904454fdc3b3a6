"""The trials that behavioural analyses use, and how they are grouped."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.messages import plural
from lipsim.recording import Recording

from .needs import NotApplicable, column_list, require, require_recording

MOST_LEVELS = 30
_STRAY = 10  # An RT over this many times the median is a code, or a trial that was left running.
_FEWEST_FOR_MEDIAN = 10
Z95 = 1.959964


def decisions(rec: Recording, by: str | Sequence[str] | None, *needs: str) -> tuple[pd.DataFrame, list[str]]:
    """The trials that ended in a choice and have every column in `needs`, and `by` as a list.

    Where `correct` is not given it follows from the choice and the sign of a non-zero coherence.
    Stray RTs count as missing. Different numbers of targets are different tasks, and are never pooled.
    """
    require_recording(rec)
    groups, trials = column_list(by, list(rec.trials)), rec.trials
    require(trials, *needs)
    if "rt" in trials:
        trials = trials.assign(rt=trials["rt"].mask(stray_rts(trials)))
    keep = trials[list(needs)].notna().all(axis=1)
    if "outcome" in trials:
        keep &= trials["outcome"] == "choice"
    wanted = dict.fromkeys(["coherence", "choice", "correct", "rt", "n_targets", *needs, *groups])
    trials = trials.loc[keep, [name for name in wanted if name in trials]]
    if trials.empty:
        raise NotApplicable(f"No trial ends in a choice and has {' and '.join(needs)}")
    if "n_targets" in trials and trials["n_targets"].nunique() > 1 and "n_targets" not in groups:
        groups.append("n_targets")
    if "correct" not in trials:
        trials = trials.assign(correct=np.nan)
    if {"coherence", "choice"} <= set(trials) and two_targets(trials) and trials["coherence"].min() < 0:
        implied = (trials["choice"] == (trials["coherence"] > 0)).where(trials["coherence"].abs() > 0)
        trials = trials.assign(correct=trials["correct"].fillna(implied.astype(float)))
    return trials, groups


def stray_rts(trials: pd.DataFrame) -> pd.Series:
    """Which trials have an RT over ten times the median, both of their subject and of their subject's coherence."""
    if "rt" not in trials:
        return pd.Series(False, trials.index)
    rt = trials["rt"]
    stray = rt > _STRAY * rt.min()
    subject = [trials["subject"] if "subject" in trials else np.zeros(len(rt))]
    if stray.any():
        stray &= rt > _STRAY * rt.groupby(subject, observed=True, dropna=False).transform("median")
    if stray.any() and "coherence" in trials:
        alike = rt.groupby([*subject, levels(trials["coherence"].abs())], observed=True, dropna=False)
        stray &= (rt > _STRAY * alike.transform("median")) | (alike.transform("count") < _FEWEST_FOR_MEDIAN)
    return stray


def describe_strays(strays: int) -> list[str]:
    """A sentence on the stray RTs that were left out, or none."""
    if not strays:
        return []
    return [f"Summaries of RTs leave out {plural(strays, 'RT')} over {_STRAY} times the median."]


def two_targets(trials: pd.DataFrame) -> bool:
    many = "n_targets" in trials and (trials["n_targets"] > 2).any()
    return not many and not ("choice" in trials and (trials["choice"] > 1).any())


def each_group(table: pd.DataFrame, columns: list[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """({column: value}, rows) for each group; the whole table if there are no columns."""
    if not columns:
        yield {}, table
        return
    for key, rows in table.groupby(columns, observed=True, dropna=False):
        yield dict(zip(columns, key, strict=True)), rows


def stack(parts: list[tuple[dict[str, Any], pd.DataFrame]]) -> pd.DataFrame:
    """One table from each group's, with the groups' columns first."""
    tables = [table.assign(**key)[list(dict.fromkeys([*key, *table]))] for key, table in parts]
    return pd.concat(tables, ignore_index=True)


def levels(coherence: pd.Series) -> pd.Series:
    """Coherence itself, or the mean of each tenth of the trials where it takes too many values to list."""
    if coherence.nunique() <= MOST_LEVELS:
        return coherence
    return coherence.groupby(pd.qcut(coherence, 10, labels=False, duplicates="drop")).transform("mean")


def proportion(hits: Any, n: Any) -> dict[str, Any]:
    """The share of hits, its standard error, and Wilson's 95% interval."""
    p = hits / n
    centre = (hits + Z95**2 / 2) / (n + Z95**2)
    half = Z95 * np.sqrt(n * p * (1 - p) + Z95**2 / 4) / (n + Z95**2)
    interval = {"low": np.clip(centre - half, 0, p), "high": np.clip(centre + half, p, 1)}
    return {"n": n, "p": p, "se": np.sqrt(p * (1 - p) / n), **interval}
