"""Turn a lab's names, units and codes into lipsim's, as declared, and refuse what looks undeclared."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.messages import plural, suggest
from lipsim.recording import TIME_COLUMNS
from lipsim.recording.build import LONG_TRIAL

from .options import COHERENCE_UNITS, NUMERIC, SPIKE_NAMES, TIMED, TRIAL_NAMES, Options, option
from .sheets import MISSING, plain_name

_TRUTH = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


def find_column(name: str, columns: Collection[str]) -> str | None:
    """The column of this name, exactly or else in another letter case."""
    matches = [name] if name in columns else [one for one in columns if plain_name(one) == plain_name(name)]
    if len(matches) > 1:
        remedy = option("columns", {name: matches[0]})
        raise ValueError(
            f"The columns {' and '.join(matches)} could both be {name!r}; pick one with {remedy}"
        )
    return matches[0] if matches else None


def rename(table: pd.DataFrame, names: Collection[str], mapping: Mapping[str, str]) -> pd.DataFrame:
    """Give columns our names: those that `mapping` finds here, and then those that match one of `names`."""
    found = {ours: column for ours, theirs in mapping.items() if (column := find_column(theirs, list(table)))}
    free = [column for column in table if column not in found.values()]
    found |= {name: column for name in names if name not in found and (column := find_column(name, free))}
    renamed = {}
    for column in table:
        kept = f"source_{column}" if column in found else column
        for name in [ours for ours, theirs in found.items() if theirs == column] or [kept]:
            renamed[name] = table[column]
    return pd.DataFrame(renamed, copy=False)


def check_mapping(options: Options, offered: Collection[str]) -> None:
    """Refuse a `columns` entry that matches nothing, or that misspells one of our names."""
    for ours, theirs in options.columns.items():
        if not any(plain_name(theirs) == plain_name(column) for column in offered):
            raise ValueError(f"There is no column {theirs!r} to read as {ours}; {suggest(theirs, offered)}")
    for ours in [*options.columns, *options.constants]:
        close = difflib.get_close_matches(ours.lower(), (*TRIAL_NAMES, *SPIKE_NAMES), 1, 0.85)
        if close and close[0] != ours:
            raise ValueError(f"lipsim has no column {ours!r}; did you mean {close[0]!r}?")


def numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as float64, which holds unsigned and 64-bit sample numbers exactly."""
    column = table[name]
    if column.dtype.kind == "m":
        raise ValueError(f"Column {name!r} holds time spans; convert them with .dt.total_seconds()")
    if column.dtype.kind in "biuf":
        return column.astype(float)
    values = pd.to_numeric(column.astype(object), errors="coerce")
    bad = column[values.isna() & column.notna() & ~column.astype(str).str.lower().isin(MISSING)]
    if len(bad):
        remedy = (
            f"correct it, or if the column means something else, rename it with --column my_{name}={name}"
        )
        if "," in str(bad.iloc[0]):
            remedy = f"declare the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}"
        raise ValueError(
            f"Column {name!r} must hold numbers, but has text in {plural(len(bad), 'row')}, "
            f"first {str(bad.iloc[0])!r} in row {bad.index[0]}; {remedy}"
        )
    if column.astype(str).str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}|-?\d{1,3}").where(column.notna(), True).all():
        # Only a file with decimal commas leaves such numbers as text.
        raise ValueError(f"Column {name!r} has dots that may mark thousands; set {option('decimal', ',')}")
    return values.astype(float)


def code_of(value: Any) -> str:
    """One spelling for codes that mean the same: 1, 1.0 and '1', or 'L' and 'l'."""
    try:
        return f"{float(value) + 0.0:.15g}"
    except (TypeError, ValueError):
        return str(value).strip().casefold()


def _codes(column: pd.Series) -> pd.Series:
    rows, distinct = pd.factorize(column)
    return pd.Series(np.array([*map(code_of, distinct), ""], object)[rows], column.index)


def recode(table: pd.DataFrame, options: Options, has_spikes: bool, notes: list[str]) -> pd.DataFrame:
    """A renamed trial table in seconds, target indices and signed fractions. `notes` gains what was done."""
    trials = table.copy()
    for name, declared in (("choice", options.choices), ("coherence", options.coherence_unit != "fraction")):
        if declared and name not in trials and "direction" not in trials:
            raise ValueError(f"There is no column {name!r}; name it with {option('columns', {name: 'NAME'})}")
    if "response" in trials and "choice" not in trials and "response" not in options.columns:
        answers = set(_codes(trials["response"])) - MISSING
        if len(trials) > 4 and 0 < len(answers) <= 4 and not any("." in answer for answer in answers):
            raise ValueError(
                "Column 'response' looks like choices, but in lipsim it is the time of the response; "
                f"set {option('columns', {'choice': 'response'})}"
            )
    for name in trials.columns.intersection(NUMERIC):
        if name != "confidence" or trials[name].dtype.kind in "biuf":  # Ratings may be words.
            trials[name] = numbers(trials, name) if trials[name].dtype.kind != "i" else trials[name]
    for name in trials.columns.intersection(TIMED):
        trials[name] = trials[name] / options.per_second(name)
    for name in options.own_events:
        if name not in trials:
            raise ValueError(
                f"There is no column {name!r} to take a time unit; {suggest(name, ['spikes', *trials])}"
            )
        trials[name] = numbers(trials, name) / options.per_second(name)
    if options.reaction_time:
        if "response" not in trials or "stim_on" not in trials:
            raise ValueError("Reaction times need the columns response and stim_on; map them with --column")
        trials["rt"] = trials["response"] - trials["stim_on"]
    _check_times(trials, options, has_spikes)
    for name in trials.columns.intersection(["correct", "sure_offered"]):
        if trials[name].dtype.kind not in "biuf":
            trials[name] = _decode(trials[name], _TRUTH, name, "recode it as 1, 0 or blank")
    if "choice" in trials:
        trials["choice"] = _choices(trials, options)
    if options.choices is not None and len(options.choices) > 2 and "n_targets" not in trials:
        trials["n_targets"] = len(options.choices)
    if "coherence" in trials:
        trials["coherence"] = _fraction(trials["coherence"], options.coherence_unit)
    if "direction" in trials:
        trials["direction"] = _directions(trials, options)
    if "coherence" in trials and options.sign_from != "none":
        _sign(trials, options, notes)
    return trials


def _check_times(trials: pd.DataFrame, options: Options, has_spikes: bool) -> None:
    lengths = {name: (trials[name], 30.0) for name in ("rt", "duration") if name in trials}
    for first, last, longest in (("start", "stop", LONG_TRIAL), ("stim_on", "response", 30.0)):
        # Declared units settle whether trials are long.
        if first in trials and last in trials:
            lengths[last] = trials[last] - trials[first], np.inf if options.unit_of(last) else longest
    for name, (length, longest) in lengths.items():
        what = {"stop": "stop − start", "response": "response − stim_on"}.get(name, name)
        typical = length[length > 0].median()
        if typical > longest:
            remedy = f"set {option('time_unit', 'ms')}, or for one column {option('time_unit', {name: 'ms'})}"
            if name in ("stop", "response"):
                remedy += ", or --time-unit s if trials are that long"
            raise ValueError(f"The median {what} is {typical:g}, which looks like milliseconds; {remedy}")
        if typical < 0.01 and options.per_second(name) > 1:
            raise ValueError(
                f"The median {what} would be {typical:g} s, so it looks like seconds already; "
                f"set {option('time_unit', {name: 's'})}"
            )
    if has_spikes and "start" in trials and "stop" in trials:
        for name in trials.columns.intersection(TIME_COLUMNS):
            beyond = np.maximum(trials["start"] - trials[name], trials[name] - trials["stop"]).dropna()
            if len(beyond) and beyond.median() > 10:
                raise ValueError(
                    f"{name} typically lies {beyond.median():g} s outside its trial's start and stop; put all "
                    f"times on one clock, or give its unit with {option('time_unit', {name: 'ms'})}"
                )


def _decode(column: pd.Series, meanings: Mapping[str, float], name: str, remedy: str) -> pd.Series:
    codes = _codes(column)
    unknown = column[~codes.isin([*meanings, *MISSING])]
    if len(unknown):
        raise ValueError(
            f"Column {name!r} has an undeclared code in {plural(len(unknown), 'row')}, "
            f"first {str(unknown.iloc[0])!r} in row {unknown.index[0]}; {remedy}"
        )
    return codes.map(meanings).astype(float)


def _meanings(codes: Sequence[Any], blank: Sequence[Any]) -> dict[str, float]:
    meanings = {code_of(code): float(target) for target, code in enumerate(codes)}
    meanings |= dict.fromkeys(map(code_of, blank), np.nan)
    if len(meanings) < len(codes) + len(blank) or len(codes) < 2:
        raise ValueError(f"List each target's code once, and at least two, not {[*codes, *blank]}")
    return meanings


def _own_codes(trials: pd.DataFrame) -> range:
    return range(int(np.fmax(trials["n_targets"].max(), 2)) if "n_targets" in trials else 2)


def _declare(name: str, column: pd.Series) -> str:
    shown = sorted(
        {
            code: value for code, value in zip(_codes(column), column, strict=True) if code not in MISSING
        }.items()
    )
    codes = [value if isinstance(value, str) else code for code, value in shown][:8]
    return (
        f"list the codes with {option(name, codes)} or in another order, where positive coherence favours "
        "the second, and any code for no choice with --no-choice"
    )


def _choices(trials: pd.DataFrame, options: Options) -> pd.Series:
    column = trials["choice"]
    # −1 is no choice here, but left in many labs. Our own tables say which through `outcome`.
    blank = options.no_choice or ([-1] if options.choices is None and "outcome" in trials else [])
    meanings = _meanings(options.choices or _own_codes(trials), blank)
    return _decode(column, meanings, "choice", _declare("choices", column)).fillna(-1).astype(np.int64)


def targets(column: pd.Series, options: Options, notes: list[str]) -> pd.Series:
    """The units' response fields as target indices. They are coded like the choices, unless they cannot be."""
    if options.choices is None:
        return column
    meanings = {"-1": np.nan} | _meanings(options.choices, options.no_choice)
    codes = _codes(column)
    if (
        not codes.isin([*meanings, *MISSING]).all()
        and codes.isin([*map(str, range(-1, len(options.choices))), *MISSING]).all()
    ):
        return column
    notes.append("the units' targets are read with the choices' codes")
    return _decode(column, meanings, "target", "code targets as the choices are")


def _directions(trials: pd.DataFrame, options: Options) -> pd.Series:
    column = trials["direction"]
    meanings = _meanings(options.directions or options.choices or _own_codes(trials), [])
    if "coherence" in trials:  # Labs give 0% coherence a code of its own.
        column = column.mask((trials["coherence"] == 0) & ~_codes(column).isin(meanings))
    toward = _decode(column, meanings, "direction", _declare("directions", column))
    return toward.astype(np.int64) if toward.notna().all() else toward


def _fraction(coherence: pd.Series, unit: str) -> pd.Series:
    largest = coherence.abs().max()
    if COHERENCE_UNITS[unit] < largest < np.inf:
        likely = "percent" if largest <= 100 else "permille"
        raise ValueError(
            f"Coherence reaches {largest:g}, which looks like {likely}; set {option('coherence_unit', likely)}"
        )
    if unit == "fraction":
        return coherence + 0.0  # This turns −0 into 0.
    if 0 < largest <= 1 and (coherence.dropna() % 1).any():
        raise ValueError(
            f"Coherence reaches only {largest:g}, so it looks like a fraction; "
            f"set {option('coherence_unit', 'fraction')}"
        )
    return (coherence / COHERENCE_UNITS[unit]).round(12) + 0.0


def _sign(trials: pd.DataFrame, options: Options, notes: list[str]) -> None:
    """Sign the coherence of two-target trials in place, and check that it agrees with the choices."""
    two = trials.get("n_targets", pd.Series(2, trials.index)).fillna(2) <= 2
    coherence = trials["coherence"][two]
    chose = trials["choice"].where(trials["choice"] >= 0)[two] if "choice" in trials else None
    if (coherence > 0).any() and not (coherence < 0).any():
        favoured = {"direction": trials["direction"][two]} if "direction" in trials else {}
        if chose is not None and "correct" in trials:
            correct = trials["correct"][two]
            favoured["correct"] = (chose == correct).astype(float).where(chose.notna() & correct.notna())
        source = options.sign_from or next(iter(favoured), "")
        if source not in favoured:
            raise ValueError(
                "Coherence is never negative, so it looks unsigned; map `direction`, or both `choice` and "
                f"`correct`, with --column, or keep it as it is with {option('sign_from', 'none')}"
            )
        coherence = (coherence * (2 * favoured[source] - 1)).mask(coherence == 0, 0.0)
        notes.append(f"coherence signed from {'choice and correct' if source == 'correct' else source}")
        if lost := int(coherence.isna().sum() - trials["coherence"][two].isna().sum()):
            notes.append(f"coherence is NaN on {plural(lost, 'trial')} whose direction is unknown")
        trials.loc[two, "coherence"] = coherence
    if chose is not None:
        expected = trials["correct"][two] if "correct" in trials else pd.Series(1.0, chose.index)
        known = chose.notna() & expected.notna() & (coherence.abs() > 0)
        against = int((((chose == 1) == (coherence > 0)) != (expected == 1))[known].sum())
        if against > known.sum() / 2 + 2 * np.sqrt(known.sum()):  # Four standard errors past chance.
            swapped = option("choices", list(options.choices or [0, 1])[::-1])
            raise ValueError(
                f"The choices look reversed on {against:,} of {known.sum():,} trials, as positive coherence must "
                f"favour choice 1; set {swapped}, check --directions, or accept it with --sign-from none"
            )
        # With clicks, the side that had more is correct, whatever the coherence that they were drawn with.
        if "correct" in trials and against > 0.05 * known.sum() and "clicks" not in options.events:
            raise ValueError(
                f"Choice, coherence and correct contradict each other on {against:,} of {known.sum():,} trials; "
                "recode any subject or session whose codes differ, or accept it with --sign-from none"
            )
