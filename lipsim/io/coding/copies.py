"""Refuse rows that were copied, as when a file is joined to itself. Honest rows can be alike too."""

import numpy as np
import pandas as pd

from lipsim._support.messages import plural

from ..options import GROUPS

_MEASURED = ("rt", "response", "stop", "stim_on", "start", "duration")
_MANY = 20  # Chance does not make this many repeats, and a design does not set this many times.
_DESIGN = (*GROUPS, "coherence", "direction", "prior")
_CONDITIONS = (*_DESIGN, "choice", "correct")


def check_trials_once(trials: pd.DataFrame) -> None:
    """Identical rows are copies if they share a trial number, or if chance cannot make so many agree."""
    row = _row_kinds(trials)
    later = row.duplicated()
    if not later.any():
        return
    identity = trials[~later].filter([*GROUPS, "trial", "trial_id"])
    numbered = not identity.columns.isin(GROUPS).all() and not identity.duplicated().any()
    if (numbered and len(identity) > 1) or _beyond_chance(trials, row):
        raise _listed_twice("trial", later)


def _beyond_chance(trials: pd.DataFrame, row: pd.Series) -> bool:
    variety = trials.filter(_MEASURED).select_dtypes("number").nunique()
    if not (variety >= _MANY).any():  # Without a measured time, only a long stretch is beyond chance.
        return "choice" in trials and _repeats_responses(row, _row_kinds(trials.filter(_DESIGN)))
    if _repeated_stretches(row, 10) >= _MANY or (row.value_counts() % 2 == 0).all():
        return True
    # Trials that share a time by chance are no more alike than trials with neighbouring times.
    time = trials[variety.idxmax()]
    sharing = row.groupby(time).agg(["size", "nunique"]).query("2 <= size <= 3")
    identical = (sharing["nunique"] == 1).to_numpy()
    conditions = _row_kinds(trials.filter(_CONDITIONS)).groupby(time).first().to_numpy()
    alike = conditions[1:] == conditions[:-1]
    if len(identical) < 10:
        return False
    variance = np.append(identical, alike).var() * (1 / len(identical) + 1 / len(alike))
    return identical.mean() - alike.mean() > 5 * np.sqrt(variance)  # Five standard errors.


def _repeated_stretches(row: pd.Series, length: int) -> int:
    """How many different stretches of rows occur again. A short cycle of conditions has only a few."""
    # A rolling hash.
    stretches = pd.Series(np.convolve(row, np.uint64(3) ** np.arange(length, dtype=np.uint64), "valid"))
    return stretches[stretches.duplicated()].nunique() if len(row) > length else 0


def _repeats_responses(row: pd.Series, stimulus: pd.Series) -> bool:
    """A fixed order of stimuli repeats stretches too, but still does once each one's responses are shuffled."""
    found = _repeated_stretches(row, 50)
    cells = row.groupby(stimulus.to_numpy())
    shuffles = (cells.transform(np.random.default_rng(seed).permutation) for seed in range(20))
    doubled = np.array_equal(row.iloc[: len(row) // 2], row.iloc[len(row) // 2 :])
    return found >= _MANY and (doubled or all(found > 2 * _repeated_stretches(one, 50) for one in shuffles))


def check_events_once(name: str, events: pd.DataFrame) -> None:
    """Identical rows are copies if there are many, and if events that differ seldom share a time."""
    later = _row_kinds(events).duplicated()
    instants = events[~later].filter([*GROUPS, "trial", "time"])
    if later.sum() >= max(_MANY, len(events) / 10) and instants.duplicated().sum() < later.sum() / 2:
        raise _listed_twice(f"{name} event", later)


def _row_kinds(table: pd.DataFrame) -> pd.Series:
    """A number for each row, which identical rows share."""
    if not len(table.columns):
        return pd.Series(0, table.index)
    as_text = dict.fromkeys(table.columns[table.dtypes == np.dtype(object)], str)
    return pd.util.hash_pandas_object(table.astype(as_text), index=False)


def _listed_twice(noun: str, later: pd.Series) -> ValueError:
    return ValueError(
        f"Found {plural(int(later.sum()), noun)} listed twice, first in row {later.idxmax()}; delete the "
        "copies, or if they are not copies, add a column that numbers the rows"
    )
