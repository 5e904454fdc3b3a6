"""What every import shares: from a trial table and spikes, as read, to a checked Recording with a summary."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.messages import plural, suggest
from lipsim.recording import LooksWrong, Recording, build
from lipsim.recording import trials as rules

from . import coding
from .options import GROUPS, SPIKE_NAMES, TIME_ALIASES, TRIAL_NAMES, UNIT_NAMES, Options, Source, option
from .session import coverage, touched
from .sheets import read_sheet

_SITE = re.compile(r"chan|tetrode|electrode|shank|probe|^(ch|tt)$", re.IGNORECASE)
_REMEDIES = {
    "time": f"set {option('time_unit', 'ms')}",
    "spike_time": f"set {option('time_unit', {'spikes': 'ms'})}, or a sampling rate like spikes=30000Hz",
    "spike_clock": f"check {option('time_unit', {'spikes': 'ms'})}, or if spikes are measured from an event "
    f"of their trial, set {option('spikes_from', 'stim_on')}",
    "clock": f"name the spikes' trial column with {option('columns', {'trial': 'NAME'})}",
    "order": f"name the spikes' trial column with {option('columns', {'trial': 'NAME'})}, or if they do share "
    f"one continuous clock, set {option('sort_spikes', True)}",
    "recorded": f"set {option('recorded', 'all')} if that is true silence, or {option('recorded', 'active')} "
    "to keep each unit from its first trial with a spike to its last",
}


@dataclass
class RawSpikes:
    """Spikes in the file's own unit: `trains` on one continuous clock, or `times` with `unit` and `trial`.

    `unit` and `trial` are row numbers. `observed` is booleans [trial, unit], and `intervals` each unit's
    observed [start, stop] pairs in seconds. `per_second` is given where the format fixes the unit.
    """

    units: pd.DataFrame
    trains: Sequence[np.ndarray] | None = None
    times: np.ndarray = field(default_factory=lambda: np.empty(0))
    unit: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    trial: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    observed: np.ndarray | None = None
    intervals: Sequence[np.ndarray] | None = None
    invalid: np.ndarray | None = None
    per_second: float | None = None
    if_outside: str | None = None  # The likely mistake, should many spikes lie outside their trials.


class Import:
    """One import: its options, and the account of what it read, changed and left out."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.notes: list[str] = []
        self.left_out: Counter[str] = Counter()
        self.offered: list[str] = []  # Every column seen, against which `columns` is checked.
        self.events: dict[str, pd.DataFrame] = {}  # In seconds, with trials as row numbers.

    def name_trials(self, table: pd.DataFrame) -> pd.DataFrame:
        """The trial table under our names, with its constants."""
        self.offered += list(table)
        spikes_own = ("time", "unit", "area", "spike_trial")
        mapping = {ours: name for ours, name in self.options.columns.items() if ours not in spikes_own}
        trials = coding.rename(table, TRIAL_NAMES, mapping)
        trials = _with_constants(trials, self.options, lambda name: name not in ("area", "target"))
        if not len(trials):
            raise ValueError("The trial table has no rows")
        return trials

    def table(self, source: Source, names: Sequence[str]) -> pd.DataFrame:
        """A table other than the trials, under our names."""
        table = read_sheet(source, (*names, *TIME_ALIASES), self.options)
        self.offered += list(table)
        mapping = {ours: theirs for ours, theirs in self.options.columns.items() if ours in names}
        if coding.find_column(self.options.columns.get("spike_trial", ""), list(table)):
            mapping["trial"] = self.options.columns["spike_trial"]
        for name, aliases in (("time", TIME_ALIASES), ("unit", ["unit_id"]), ("trial", ["trial_id"])):
            found = [one for one in (name, *aliases) if coding.find_column(one, list(table))]
            if name in names and name not in mapping and found:
                mapping[name] = found[0]
        return coding.rename(table, names, mapping)

    def spike_table(self, source: Source, trials: pd.DataFrame) -> RawSpikes:
        """Spikes from a table with a row for each."""
        table = self.table(source, SPIKE_NAMES)
        if "unit" not in table and table.columns.isin(SPIKE_NAMES).all():
            table["unit"] = 0  # No other column could tell units apart.
        _need(table, "spike", "time", "unit")
        if table["unit"].isna().any():
            raise ValueError(
                f"The spike in row {table['unit'].isna().idxmax()} has no unit; label or delete it"
            )
        keys = [*table.columns.intersection(GROUPS), "unit"]
        keys += self._unit_prefix(table, keys)
        groups = table.groupby(keys, dropna=False, observed=True)
        described = table.columns.intersection(["area", "target"])
        for name in described[(groups[described].nunique() > 1).any()] if len(described) else ():
            raise ValueError(f"A unit has more than one {name} in the spike table; give each its own label")
        units = groups.size().to_frame("n").join(groups[described].first()).drop(columns="n").reset_index()
        units, unit = units.rename(columns={"unit": "unit_id"}), groups.ngroup().to_numpy()
        times = coding.numbers(table, "time").to_numpy()
        kept = self.leave_out(~np.isfinite(times), "with no time")
        if not kept.any():
            raise ValueError("The spike table holds no spike times; leave it out to import behaviour alone")
        if "trial" not in table:
            return RawSpikes(units, build.split_by_unit(times[kept], unit[kept], len(units)))
        trial = self.trial_rows(table, trials)
        kept &= self.leave_out(kept & (trial < 0), "of trials that are not in the trial table")
        return RawSpikes(units, None, times[kept], unit[kept], trial[kept])

    def _unit_prefix(self, table: pd.DataFrame, keys: list[str]) -> list[str]:
        """The column within which units are numbered, as they are by channel in many sorters' tables."""
        declared = self.options.unit_with
        if declared is None:
            for name in table.columns[[bool(_SITE.search(name)) for name in table]]:
                if (table.groupby(keys, dropna=False, observed=True)[name].nunique() > 1).any():
                    raise ValueError(
                        f"One unit label occurs with several values of {name!r}; if those are different units, set "
                        f"{option('unit_with', name)}, and if not, {option('unit_with', 'none')}"
                    )
        if declared in (None, "none"):
            return []
        if column := coding.find_column(str(declared), list(table)):
            return [column]
        raise ValueError(f"The spike table has no column {declared!r}; {suggest(declared, table.columns)}")

    def leave_out(self, which: np.ndarray, reason: str) -> np.ndarray:
        """Count the spikes marked, and mark the others."""
        self.left_out[reason] += int(which.sum())
        return ~which

    def trial_rows(self, table: pd.DataFrame, trials: pd.DataFrame) -> np.ndarray:
        """The trial table's row for each row of `table`, or −1."""
        if key := next((name for name in ("trial", "trial_id") if name in trials), None):
            _check_numbering(table["trial"], trials[key])
            return _rows(table, trials.assign(trial=trials[key]), "trial")
        number, first = coding.numbers(table, "trial"), self.options.first_trial
        if first is None and len(table):
            fits = [base for base in (0, 1) if base <= number.min() and number.max() < len(trials) + base]
            if len(fits) != 1:
                raise ValueError(
                    f"Trials are numbered {number.min():g} to {number.max():g}, but the {len(trials):,} rows of "
                    f"the trial table have no numbers; name its column with {option('columns', {'trial': 'NAME'})}"
                    f", or number its rows with {option('first_trial', 1)} or 0"
                )
            first = fits[0]
        return pd.Index(np.arange(len(trials)) + (first or 0)).get_indexer(number)

    def finish(
        self, trials: pd.DataFrame, raw: RawSpikes | None, source: str, zero: np.ndarray | None = None
    ) -> Recording:
        """The recording. `zero`, each trial clock's zero, marks a table that is in our coding already."""
        options, attrs = self.options, {}
        for name, events in options.events.items():
            self.events[name] = self._events(name, events, trials)
        if raw is not None:
            self._add_units(raw)
        coding.check_mapping(options, list(dict.fromkeys(self.offered)))
        if zero is None:
            if not trials.columns.difference(["trial", "trial_id", *GROUPS]).isin(TRIAL_NAMES).any():
                raise ValueError(
                    f"None of the columns {', '.join(trials.columns[:40])} is one that lipsim analyses; "
                    f"map them, as in {option('columns', {'rt': trials.columns[-1]})}"
                )
            trials = coding.recode(trials, options, raw is not None, self.notes)
        try:
            table = rules.standard_trials(trials)
            events = {
                name: rules.standard_events(name, rows, len(table)) for name, rows in self.events.items()
            }
            spikes = None if raw is None else self._cut(table, raw, events, zero)
            if raw is not None:
                rules.check_targets(table, raw.units)
        except LooksWrong as wrong:
            raise LooksWrong(
                wrong.subject, wrong.problem, _REMEDIES.get(wrong.subject, wrong.remedy)
            ) from None
        if "trial" in table and "trial_id" not in table:
            table = table.rename(columns={"trial": "trial_id"})
        summary: dict[str, Any] = {"source": source, "left_out": "no trials"}
        if raw is not None:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items() if count)
            attrs["spikes_left_out"] = total = self.left_out.total()
            summary["left_out"] += f" and {plural(total, 'spike')} ({reasons})" if total else " and no spikes"
        if self.notes:
            summary["import_notes"] = "; ".join(self.notes)
        return Recording.assemble(table, raw and raw.units, spikes, events, attrs=summary | attrs)

    def _events(self, name: str, source: Source, trials: pd.DataFrame) -> pd.DataFrame:
        table = self.table(source, (*GROUPS, "trial", "time"))
        _need(table, name, "trial", "time")
        rows, seconds = (
            self.trial_rows(table, trials),
            coding.numbers(table, "time") / self.options.per_second("all"),
        )
        if unknown := int((rows < 0).sum()):
            self.notes.append(
                f"left out {unknown:,} of the events {name!r}, whose trials are not in the table"
            )
        return table.assign(trial=rows, time=seconds)[rows >= 0].drop(columns=list(GROUPS), errors="ignore")

    def _add_units(self, raw: RawSpikes) -> None:
        """Join the user's table of units, in its order, which may list some that never fired."""
        units = raw.units
        self.offered += list(units)
        mapping = {ours: name for ours, name in self.options.columns.items() if ours in ("area", "target")}
        units = coding.rename(units, ("area", "target"), mapping)
        if self.options.units is not None:
            listed = self.table(self.options.units, UNIT_NAMES)
            _need(listed, "unit", "unit")
            rows = _rows(units.assign(unit=units["unit_id"]), listed, "unit")
            if (rows < 0).any():
                raise ValueError(
                    f"Unit {units['unit_id'][rows < 0].iloc[0]} is not in the table of units; add it"
                )
            if len(set(rows)) < len(rows):
                raise ValueError(
                    "Units in different sessions share labels; give the table of units a `session`"
                )
            listed = listed.reset_index(drop=True)
            listed = (
                listed.drop(columns="unit")
                if "unit_id" in listed
                else listed.rename(columns={"unit": "unit_id"})
            )
            units = listed.join(units.set_axis(rows)[units.columns.difference(listed.columns, sort=False)])
            if raw.per_second is None and raw.observed is None:
                raw.unit = rows[raw.unit]
                if raw.trains is not None:
                    trains = dict(zip(rows, raw.trains, strict=True))
                    raw.trains = [trains.get(row, np.empty(0)) for row in range(len(units))]
            else:  # The file itself lists its units, so the table only describes them.
                units = units.take(rows)
        units = _with_constants(units, self.options, ("area", "target").__contains__)
        if "target" in units:
            units = units.assign(target=coding.targets(units["target"], self.options, self.notes))
        raw.units = rules.standard_units(units)

    def _cut(
        self, trials: pd.DataFrame, raw: RawSpikes, events: dict[str, pd.DataFrame], zero: np.ndarray | None
    ) -> Any:
        options = self.options
        if "start" not in trials or "stop" not in trials:
            raise ValueError(
                "Spikes need each trial's `start` and `stop`, the span that was recorded; map them with "
                f"{option('columns', {'start': 'NAME', 'stop': 'NAME'})} and --pad, or set them with --constant"
            )
        per_second = raw.per_second or options.per_second("spikes")
        origin = self._spike_origin(trials, raw)
        first = trials["start"]
        # A continuous clock has no recording before its zero.
        floor = -np.inf if raw.trains is None or first.min() < 0 else 0
        trials["start"] = np.maximum(first - options.pad[0], floor)
        trials["stop"] += options.pad[1]
        observed, recorded = self._observed(trials, raw), self._recorded(trials, raw)
        if raw.trains is None:
            seconds = raw.times / per_second
            _check_not_too_small([seconds], (trials["stop"] - trials["start"]).median(), per_second)
            seconds += origin[raw.trial]
            cut = build.cut_trials(
                trials, raw.units, seconds, raw.unit, raw.trial, recorded, events, observed
            )
            if raw.if_outside and cut.outside > len(seconds) / 3 and (first.diff() > 0)[1:].all():
                raise ValueError(raw.if_outside)
        else:
            trains = raw.trains if per_second == 1 else [train / per_second for train in raw.trains]
            trains = [np.sort(train) for train in trains] if options.sort_spikes else trains
            if raw.per_second is None:
                _check_not_too_small(trains, trials["stop"].max() - first.min(), per_second)
            cut = build.cut_session(trials, raw.units, trains, recorded, events, observed, zero)
            for name in options.own_events if zero is None else ():
                trials[name] = (trials[name] - trials["clock_zero"]).round(6)
        self.left_out["outside the trials"] += cut.outside
        self.left_out["in trains that were not wholly recorded"] += cut.unrecorded
        return cut.spikes

    def _spike_origin(self, trials: pd.DataFrame, raw: RawSpikes) -> np.ndarray:
        name = self.options.spikes_from
        if name is None:
            return np.zeros(len(trials))
        if name not in (timed := trials.columns.intersection(rules.TIME_COLUMNS)):
            raise ValueError(f"Spikes cannot be measured from {name!r}; {suggest(name, timed)}")
        if raw.trains is not None:
            raise ValueError(f"Spikes that are measured from {name} need a trial each; {_REMEDIES['clock']}")
        unplaced = trials[name].isna().to_numpy()
        raw.observed = (True if raw.observed is None else raw.observed) & ~unplaced[:, None]
        return trials[name].fillna(trials["start"]).fillna(0).to_numpy()

    def _observed(self, trials: pd.DataFrame, raw: RawSpikes) -> np.ndarray | None:
        """Booleans [trial, unit], or None if the file rules out no pair."""
        spans, shape = build.spans_or_empty(trials), (len(trials), len(raw.units))
        observed = raw.observed
        if no_span := int((spans[0] > spans[1]).sum()):
            self.notes.append(f"no start or stop, and so no trains, on {plural(no_span, 'trial')}")
        if raw.intervals is not None:
            observed = coverage(raw.intervals, spans)
            if observed.size and not observed.any():
                raise ValueError("No trial lies wholly inside a unit's observed intervals; use less --pad")
            if missed := observed.size - np.count_nonzero(observed):
                self.notes.append(
                    f"{plural(int(missed), 'train')} outside the observed intervals count as unrecorded"
                )
        if raw.invalid is not None and (invalid := touched(raw.invalid, spans)).any():
            observed = (True if observed is None else observed) & ~invalid[:, None]
            self.notes.append(f"invalid times, and so no trains, on {plural(int(invalid.sum()), 'trial')}")
        return None if observed is None else np.broadcast_to(observed, shape)

    def _recorded(self, trials: pd.DataFrame, raw: RawSpikes) -> Any:
        recorded = self.options.recorded
        if recorded is None:
            stated = raw.intervals is not None or (raw.observed is not None and raw.observed.shape[1] > 1)
            return np.broadcast_to(True, (len(trials), len(raw.units))) if stated else None
        if isinstance(recorded, np.ndarray | list) or (isinstance(recorded, str) and "." not in recorded):
            return recorded
        pairs = self.table(recorded, (*GROUPS, "trial", "unit"))
        _need(pairs, "recorded", "trial", "unit")
        labels = (
            raw.units["unit_id"]
            if self.options.units is None
            else self.table(self.options.units, UNIT_NAMES)["unit"]
        )
        trial, unit = (
            self.trial_rows(pairs, trials),
            _rows(pairs, raw.units.assign(unit=labels.to_numpy()), "unit"),
        )
        mask = np.zeros((len(trials) + 1, len(raw.units) + 1), bool)  # The extra ones take the unknown, −1.
        mask[trial, unit] = True
        return mask[:-1, :-1]


def _need(table: pd.DataFrame, noun: str, *names: str) -> None:
    for name in names:
        if name not in table:
            raise ValueError(
                f"The {noun} table has no column {name!r}, only {', '.join(table.columns[:40])}; "
                f"name it with {option('columns', {name: 'NAME'})}"
            )


def _with_constants(table: pd.DataFrame, options: Options, wanted: Callable[[str], bool]) -> pd.DataFrame:
    return table.assign(**{name: value for name, value in options.constants.items() if wanted(name)})


def _rows(table: pd.DataFrame, listing: pd.DataFrame, noun: str) -> np.ndarray:
    """Look up each row of `table` in `listing`, by `noun` and any subject and session that both have."""
    keys = [*(name for name in GROUPS if name in table and name in listing), noun]
    mixed = {
        name: str for name in keys if (table[name].dtype.kind in "iuf") != (listing[name].dtype.kind in "iuf")
    }
    known, asked = (pd.MultiIndex.from_frame(some[keys].astype(mixed)) for some in (listing, table))
    if known.has_duplicates:
        raise ValueError(
            f"The {noun} table lists {noun} {known[known.duplicated()][0][-1]} twice; number each once, "
            "or give every table a `session` column"
        )
    rows = known.get_indexer(asked)
    if len(rows) and (rows < 0).all():
        raise ValueError(
            f"No {noun} of one table, such as {asked[0][-1]}, is in the {noun} table; label them alike"
        )
    return rows


def _check_not_too_small(trains: Sequence[np.ndarray], extent: float, per_second: float) -> None:
    if per_second > 1 and (filled := [train for train in trains if len(train) > 1]):
        spread = max(train.max() for train in filled) - min(train.min() for train in filled)
        if spread < extent / 200 and sum(map(len, filled)) >= 5:
            raise ValueError(
                f"The spikes would all lie within {spread:g} s, so they look like seconds already; "
                f"set {option('time_unit', {'spikes': 's'})}"
            )


def _check_numbering(theirs: pd.Series, listed: pd.Series) -> None:
    """Refuse two tables of which one counts trials from 0 and the other from 1."""
    if len(theirs) and theirs.dtype.kind in "fiu" and listed.dtype.kind in "fiu":
        shift = theirs.min() - listed.min()
        if abs(shift) == 1 and theirs.max() - listed.max() == shift:
            raise ValueError(
                f"Trials are numbered {theirs.min():g} to {theirs.max():g} in one table, but {listed.min():g} to "
                f"{listed.max():g} in the trial table; number them alike"
            )
