"""The rules that trial, unit and event tables obey."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import plural

from .clock import CLOCK_LIMIT, to_microseconds
from .errors import LooksWrong

Table: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike]
Attrs: TypeAlias = dict[str, Any]

TIME_COLUMNS = ("start", "stop", "targets_on", "stim_on", "stim_off", "sure_on", "go", "response")
"""The trial columns that are times on the trial's clock."""

BINNED = "binned_width"
"""The trial column that marks a recording without spike times. It holds the width of the bins, from `start` on."""

_REPORTS = ("confidence", "shapes_used", "decision_bans")
RESULT_COLUMNS = (*TIME_COLUMNS, "clock_zero", "rt", "choice", "correct", "outcome", *_REPORTS)
"""The trial columns that say what happened, and so are no conditions for a simulation."""

LONG_DECISION = 30.0
"""Seconds. A typical RT or duration beyond this is more likely to be in milliseconds."""

OUTCOMES = pd.CategoricalDtype(["choice", "sure", "timeout", "abort", "none"])
"""The values of the trial column `outcome`."""
_FLOAT_COLUMNS = (*TIME_COLUMNS, "rt", "duration", "clock_zero", "coherence", "correct", "prior")
_CHOICE_REMEDY = "recode choices as 0 and 1, where positive coherence favours 1, and −1 for no choice"


def as_table(table: Table, what: str) -> pd.DataFrame:
    """A private copy with rows numbered from 0. A named index becomes a column."""
    if isinstance(table, Mapping):
        arrays = {name: native(values) for name, values in table.items() if isinstance(values, np.ndarray)}
        table = pd.DataFrame({**table, **arrays})
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"The {what} must be a DataFrame or a dict of columns, not {type(table).__name__}")
    for name in table.columns:
        if not isinstance(name, str) or not name:
            raise ValueError(f"The {what} have a column named {name!r}; give every column a text name")
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"The {what} have two columns named {twice!r}; rename one")
    named = all(isinstance(name, str) and name not in table for name in table.index.names)
    plain = {name: dtype for name, dtype in table.dtypes.items() if isinstance(dtype, np.dtype)}
    swapped = {name: dtype.newbyteorder() for name, dtype in plain.items() if not dtype.isnative}
    return (table.astype(swapped) if swapped else table).reset_index(drop=not named)


def native(values: np.ndarray) -> np.ndarray:
    """The values in this machine's byte order, the only one that pandas and Numba take."""
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder())


def plain_text(text: str) -> str:
    """One spelling for texts that look the same, whatever their kind of space or Unicode normal form."""
    spaced = re.sub(r"[^\S\t\n\r]", " ", re.sub("[\u200b\ufeff]", "", text))
    return unicodedata.normalize("NFC", spaced).strip()


def plain_labels(column: pd.Series) -> pd.Series:
    """A column with any text as `plain_text`."""
    if column.dtype.kind != "O" or pd.api.types.infer_dtype(column) not in ("string", "categorical"):
        return column
    plain = {label: plain_text(label) for label in column.unique() if isinstance(label, str)}
    if all(label == text for label, text in plain.items()):
        return column
    return column.astype(object).map(lambda label: plain.get(label, label))


def as_floats(column: pd.Series) -> np.ndarray:
    """A column as float64, with NaN for what is missing. One that is so already is not copied."""
    return column.to_numpy() if column.dtype == np.float64 else column.to_numpy(np.float64, na_value=np.nan)


def _floats(table: pd.DataFrame, name: str) -> np.ndarray:
    column = table[name]
    try:
        if column.dtype.kind in "mM":
            raise TypeError("it holds dates or time spans")
        if column.dtype.kind == "b" and name in TIME_COLUMNS:
            raise TypeError("it is a time, but holds true and false")
        values = as_floats(column)
    except (TypeError, ValueError) as error:
        if name == "choice":
            raise LooksWrong("choice", "Column 'choice' holds text", _CHOICE_REMEDY) from None
        raise ValueError(f"Column {name!r} must hold numbers ({error}); convert or rename it") from None
    _refuse(np.isinf(values), f"an infinite {name}", "use NaN for a missing value")
    return values


def _refuse(bad: np.ndarray, problem: str, remedy: str) -> None:
    """One message with a count, however many rows are at fault."""
    if bad.any():
        rows = plural(int(bad.sum()), "row")
        raise ValueError(f"Found {problem} in {rows}, first row {bad.argmax()}; {remedy}")


def _indices(table: pd.DataFrame, name: str) -> np.ndarray:
    values = table[name].to_numpy() if table[name].dtype == np.int64 else _floats(table, name)
    bad = values < -1
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
        bad |= values != np.floor(values)
    _refuse(bad, f"a {name} that is no target index", "use 0, 1, … or −1 for none")
    return values.astype(np.int64, copy=False)


def standard_trials(table: Table) -> pd.DataFrame:
    """The trial table with its known columns typed and checked, and `outcome` and `response` filled in."""
    trials = as_table(table, "trials")
    floats = {name: _floats(trials, name) for name in _FLOAT_COLUMNS if name in trials}
    for name, dtype in trials.dtypes.items():
        if name in floats and dtype != np.float64:
            trials[name] = floats[name]
    _check_times(trials, floats)
    if "coherence" in floats and (np.abs(floats["coherence"]) > 1).any():
        problem = f"Coherence reaches {trials['coherence'].abs().max():g}, which looks like a percentage"
        raise LooksWrong("coherence", problem, "divide it by 100")
    if (correct := floats.get("correct")) is not None:
        bad = (correct != 0) & (correct != 1) & ~np.isnan(correct)
        _refuse(bad, "a `correct` other than 1, 0 or NaN", "recode it")
    if (prior := floats.get("prior")) is not None:
        remedy = "give the probability that choice 1 is correct"
        _refuse((prior < 0) | (prior > 1), "a prior outside 0 to 1", remedy)
    if "choice" in trials:
        trials["choice"] = _indices(trials, "choice")
    if "choice" in trials or "outcome" in trials:
        trials["outcome"] = _outcomes(trials)
    return trials


def _check_times(trials: pd.DataFrame, floats: Mapping[str, np.ndarray]) -> None:
    """Also round `rt` and fill in `response`. `floats` holds the table's columns of times."""
    if "start" in floats and "stop" in floats:
        _refuse(floats["stop"] < floats["start"], "a stop before its start", "swap or fix them")
    if "rt" not in floats:
        return
    rt = floats["rt"].round(6)
    _refuse(rt < 0, "a negative rt", "use NaN where there is none")
    trials["rt"] = rt
    if "stim_on" not in floats:
        return
    implied = (floats["stim_on"] + rt).round(6)
    response = floats.get("response", implied)
    # Allow for times that were each rounded to a millisecond.
    differs = np.abs(response - implied) > 0.002
    _refuse(differs, "an rt that is not response − stim_on", "fix it, or drop `response`")
    trials["response"] = np.where(np.isnan(response), implied, response)


def _outcomes(trials: pd.DataFrame) -> pd.Categorical:
    names = OUTCOMES.categories
    chose = trials["choice"].to_numpy() >= 0 if "choice" in trials else None
    if "outcome" not in trials:
        codes = np.where(np.asarray(chose), names.get_loc("choice"), names.get_loc("none"))
        return pd.Categorical.from_codes(codes, dtype=OUTCOMES)
    given = trials["outcome"].astype("category").array
    known = names.get_indexer(given.categories.astype(object))
    # A missing value has the code −1, and keeps it.
    codes = np.append(known, -1).astype(np.int8).take(given.codes)
    _refuse(codes < 0, "an unknown outcome", f"use {', '.join(names)}, or rename the column")
    if chose is not None:
        no_choice = ~chose & (codes == names.get_loc("choice"))
        _refuse(no_choice, "the outcome 'choice' with a choice of −1", _CHOICE_REMEDY)
    return pd.Categorical.from_codes(codes, dtype=OUTCOMES)


def looks_unsigned(trials: pd.DataFrame) -> bool:
    """Whether a two-target table has positive coherences that evidently favour choice 0."""
    coherence = trials["coherence"].to_numpy()
    if (coherence < 0).any() or not (moving := coherence > 0).any():
        return False
    toward_zero = np.zeros(len(trials), bool)
    if "choice" in trials and "correct" in trials:
        toward_zero |= ((trials["choice"] == 0) & (trials["correct"] == 1)).to_numpy()
    if "direction" in trials:
        toward_zero |= (trials["direction"] != trials["direction"][moving].mode().max()).to_numpy(bool)
    return bool(toward_zero[moving].mean() > 0.1)  # A few such trials may be slips in the table.


def check_targets(trials: pd.DataFrame, units: pd.DataFrame) -> None:
    """Refuse response fields that name a target which the task does not have."""
    two = "choice" in trials and "n_targets" not in trials and set(trials["choice"].unique()) >= {0, 1}
    if two and trials["choice"].max() == 1 and (units["target"] > 1).any():
        problem = f"Choices are 0 and 1, but a unit has the target {units['target'].max()}"
        raise LooksWrong("target", problem, "code targets as the choices are, or give the trials `n_targets`")


def plausible_trials(table: Table) -> pd.DataFrame:
    """`standard_trials` of a table that the user has just built."""
    trials = standard_trials(table)
    check_plausible(trials, "outcome" in table)
    return trials


def check_plausible(trials: pd.DataFrame, outcome_given: bool) -> None:
    """Refuse a newly built table whose values are legal but look like another unit or coding."""
    for name in ("rt", "duration"):
        if name in trials and trials[name].count() and (typical := trials[name].median()) > LONG_DECISION:
            problem = f"The median {name} is {typical:g}, which looks like milliseconds"
            raise LooksWrong("time", problem, "give times in seconds")
    if "choice" not in trials or "n_targets" in trials:
        return
    choices = set(trials["choice"].unique())
    if choices - {-1} == {1, 2}:
        raise LooksWrong("choice", "Choices are coded 1 and 2", _CHOICE_REMEDY)
    if choices == {-1, 1} and not outcome_given:
        remedy = f"{_CHOICE_REMEDY} (if −1 does mean that, add an `outcome` column)"
        raise LooksWrong("choice", "Choices are coded −1 and 1", remedy)


def spans(trials: pd.DataFrame, needed: np.ndarray | bool = True) -> np.ndarray:
    """Every trial's [start, stop] in microseconds, as [2, trial], on any clock; zeros where not `needed`."""
    if "start" not in trials or "stop" not in trials:
        raise ValueError("Spikes need the trial columns `start` and `stop`, the span that was recorded")
    seconds = np.array([trials["start"].to_numpy(), trials["stop"].to_numpy()], float)
    if not np.all(needed):
        seconds = np.where(needed, seconds, 0)
    _refuse(np.isnan(seconds).any(axis=0), "no start or stop", "give the recorded span, or drop those trials")
    return to_microseconds(seconds)


def trial_spans(trials: pd.DataFrame, recorded: np.ndarray) -> np.ndarray:
    """`spans` on trial clocks. Only `recorded` trials, as booleans or rows, have trains and so need one."""
    needed = np.zeros(len(trials), bool)
    needed[recorded] = True
    limits = spans(trials, needed)
    if (reach := max(limits.max(initial=0), -limits.min(initial=0)) / 1e6) > CLOCK_LIMIT:
        problem = f"Trials reach {reach:g} s from their clock's zero, past {CLOCK_LIMIT:g} s"
        raise LooksWrong("time", problem, "give seconds, measured from an event of each trial")
    return limits


def binned_widths(trials: pd.DataFrame) -> np.ndarray:
    """The widths of the bins that the data came in, in microseconds. There are none with spike times."""
    return to_microseconds(trials[BINNED].dropna().unique()) if BINNED in trials else np.empty(0, np.int64)


def check_spike_times(trials: pd.DataFrame, what: str, error: type[ValueError] = ValueError) -> None:
    """Refuse a recording that was made from counts or a continuous signal."""
    if len(widths := binned_widths(trials)):
        raise error(f"{what} needs spike times, and this recording has only bins of {widths.max() / 1e6:g} s")


def standard_units(table: Table) -> pd.DataFrame:
    """The unit table, with `area` ("unknown") and `target` (−1) filled in where they are missing."""
    units = as_table(table, "units")
    units["area"] = units["area"].astype(object).fillna("unknown") if "area" in units else "unknown"
    units["area"] = units["area"].astype(str)
    units["target"] = _indices(units, "target") if "target" in units else -1
    return units


def standard_events(name: str, table: Table, n_trials: int) -> pd.DataFrame:
    """A long table of events, sorted by trial and time."""
    if not isinstance(name, str) or not name or "/" in name or name == ".":
        raise ValueError(f"{name!r} cannot name a table of events; use text without a slash")
    events = as_table(table, f"events {name!r}")
    if "trial" not in events or "time" not in events:
        raise ValueError(f"The events {name!r} need the columns `trial` and `time`")
    trial = _floats(events, "trial")
    time = _floats(events, "time")
    known = (trial >= 0) & (trial < n_trials) & (trial % 1 == 0)
    _refuse(~known, f"events {name!r} of no known trial", f"number trials from 0 to {n_trials - 1}")
    _refuse(np.isnan(time), f"events {name!r} with no time", "drop those rows")
    events["trial"] = trial.astype(np.int64)
    events["time"] = time
    return events.take(np.lexsort((time, trial))).reset_index(drop=True)


def standard_event_tables(tables: Mapping[str, Table], n_trials: int) -> dict[str, pd.DataFrame]:
    return {name: standard_events(name, table, n_trials) for name, table in tables.items()}


def check_trains(
    trial: np.ndarray, unit: np.ndarray, count: np.ndarray, shape: tuple[int, int], total: int
) -> None:
    """Refuse a list of trains that does not fit `shape` (trials, units) and `total` spikes."""
    if not len(trial) == len(unit) == len(count):
        raise ValueError("The spikes' trial, unit and count differ in length; each needs one row per train")
    for name, rows, size in (("trial", trial, shape[0]), ("unit", unit, shape[1])):
        if rows.min(initial=0) < 0 or rows.max(initial=-1) >= size:
            unknown = (rows < 0) | (rows >= size)
            _refuse(unknown, f"trains of no known {name}", f"number {name}s from 0 to {size - 1}")
    _refuse(count < 0, "a negative spike count", "leave out trains that were not recorded")
    unsorted = (trial[1:] < trial[:-1]) | ((trial[1:] == trial[:-1]) & (unit[1:] <= unit[:-1]))
    _refuse(unsorted, "trains repeated or out of order", "sort them by trial and then unit")
    if (counted := count.sum(dtype=np.int64)) != total:
        raise ValueError(f"The trains' counts add up to {counted:,}, but there are {total:,} spike times")
