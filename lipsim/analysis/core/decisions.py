"""The trials that behavioural analyses use, and how they are grouped."""

import numpy as np
import pandas as pd

from lipsim._support.messages import plural
from lipsim.recording import Recording
from lipsim.recording.trials import RESULT_COLUMNS

from .conditions import (
    CONDITIONS,
    is_signed,
    label_names,
    levels,
    stimulus_column,
    with_labels,
    without_jitter,
)
from .needs import Columns, NotApplicable, column_list, require, require_recording

_STRAY = 10  # An RT over this many times the median is a code, or a trial that was left running.
_FEWEST_FOR_MEDIAN = 10  # The median of fewer RTs may be a stray itself.
# These mean the same in a recording and in a result.
_STANDARD = (*RESULT_COLUMNS, *CONDITIONS, "duration", "subject", "session")


def decisions(rec: Recording, by: Columns, *needs: str) -> tuple[pd.DataFrame, list[str]]:
    """The trials that ended in a choice and have every column in `needs`, and the labels that `by` names.

    Where `correct` is not given it follows from the choice and the sign of a non-zero coherence.
    Stray RTs count as missing. Different numbers of targets are different tasks, and are never pooled.
    """
    trials, groups = labelled_trials(rec, by)
    require(trials, *needs)
    if "rt" in trials:
        trials = trials.assign(rt=trials["rt"].mask(stray_rts(trials)))
    keep = trials[list(needs)].notna().all(axis=1)
    if "outcome" in trials:
        keep &= trials["outcome"] == "choice"
    stimulus = stimulus_column(trials)
    wanted = dict.fromkeys([stimulus, "choice", "correct", "rt", "n_targets", *needs, *groups])
    trials = trials.loc[keep, [name for name in wanted if name in trials]]
    if trials.empty:
        raise NotApplicable(f"No trial ends in a choice and has {' and '.join(needs)}")
    if "n_targets" in trials and trials["n_targets"].nunique() > 1 and "n_targets" not in groups:
        groups.append("n_targets")
    if "correct" not in trials:
        trials = trials.assign(correct=np.nan)
    if {stimulus, "choice"} <= set(trials) and two_targets(trials) and is_signed(trials[stimulus]):
        implied = (trials["choice"] == (trials[stimulus] > 0)).where(trials[stimulus].abs() > 0)
        trials = trials.assign(correct=trials["correct"].fillna(implied.astype(float)))
    return trials, groups


def labelled_trials(rec: Recording, by: Columns) -> tuple[pd.DataFrame, list[str]]:
    """The trials and `by`. A user's own column is copied as by_<name>, where no analysis will overwrite it."""
    require_recording(rec)
    names = column_list(by, label_names(rec.trials))
    trials = with_labels(rec.trials, names)
    copies = {name if name in _STANDARD else f"by_{name}": trials[name] for name in names}
    return trials.assign(**copies), list(copies)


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
    sentence = f"Summaries of RTs leave out {plural(strays, 'RT')} over {_STRAY} times the median."
    return [sentence] if strays else []


def two_targets(trials: pd.DataFrame) -> bool:
    many = "n_targets" in trials and (trials["n_targets"] > 2).any()
    return not many and not ("choice" in trials and (trials["choice"] > 1).any())


def time_column(trials: pd.DataFrame) -> str | None:
    """The column that tells how long each decision had: the RT, or else a duration that varies."""
    if "rt" in trials and trials["rt"].nunique() > 1:
        return "rt"
    return "duration" if "duration" in trials and without_jitter(trials["duration"]).nunique() > 1 else None


def decision_times(trials: pd.DataFrame) -> pd.Series:
    """The values of `time_column`, without stray RTs; NaN if there is no such column."""
    name = time_column(trials)
    if name is None:
        return pd.Series(np.nan, trials.index)
    return trials[name].mask(stray_rts(trials)) if name == "rt" else without_jitter(trials[name])


def check_bins(bins: int) -> None:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 100:
        raise ValueError(f"bins is a whole number from 1 to 100, not {bins!r}")
