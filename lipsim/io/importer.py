"""What every import shares: from a trial table and spikes, as read, to a checked Recording with a summary."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from lipsim._support.messages import plural, suggest
from lipsim.recording import LooksWrong, Recording
from lipsim.recording import trials as rules
from lipsim.recording.building import build

from . import cutting
from .coding import recode
from .coding.choices import targets
from .coding.columns import check_mapping, find_column, numbers, rename
from .coding.copies import check_events_once, check_trials_once
from .coding.times import check_event_times
from .cutting import RawSpikes
from .options import GROUPS, SPIKE_NAMES, TIME_ALIASES, TRIAL_NAMES, UNIT_NAMES, Options, Source, option
from .tables import cells
from .tables.sheets import read_sheet, split_sheet

_OF_UNITS = ("area", "target")
_SITE = re.compile(r"chan|tetrode|electrode|shank|probe|^(ch|tt)$", re.IGNORECASE)


class Import:
    """One import: its options, and the account of what it read, changed and left out."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.notes: list[str] = []
        self.left_out: Counter[str] = Counter()
        self.offered: list[str] = []  # Every column seen, against which `columns` is checked.
        self.events: dict[str, pd.DataFrame] = {}  # In seconds, with any trials as row numbers.
        self.cells: dict[str, np.ndarray] = {}  # Columns with an array for each trial.
        self.cells_read: set[str] = set()

    def name_trials(self, table: pd.DataFrame) -> pd.DataFrame:
        """The trial table under our names, with its constants."""
        self.offered += list(table)
        ragged = cells.ragged_columns(table)
        self.cells |= {name: table[name].to_numpy() for name in ragged}
        table = table.drop(columns=ragged)
        spikes_own = ("time", "unit", "area", "spike_trial")
        mapping = {ours: name for ours, name in self.options.columns.items() if ours not in spikes_own}
        trials = rename(table, TRIAL_NAMES, mapping)
        constants = self.options.constants.items()
        trials = trials.assign(**{name: value for name, value in constants if name not in _OF_UNITS})
        if not len(trials):
            raise ValueError("The trial table has no rows")
        check_trials_once(trials)
        return trials

    def wants_spikes(self, trials: pd.DataFrame, name: str) -> bool:
        """Whether to read the spikes that lie beside the trials, as `name`. Without a span they have no use."""
        options = self.options
        about_spikes = (options.recorded, options.units, options.cells, options.spikes_from)
        asked = "time" in options.columns or any(options.pad)
        asked |= any(some is not None for some in about_spikes)
        if asked or "start" in trials or "stop" in trials:
            return True
        self.notes.append(f"the spikes in {name} are not read, as {cutting.NEEDS_SPAN}")
        return False

    def spike_columns(self, trials: pd.DataFrame) -> RawSpikes | None:
        """Spikes from the trial table itself, if it has a column of arrays for each unit."""
        pattern = self.options.columns.get("time")
        names = cells.unit_columns(list(self.cells), pattern)
        self.cells_read.update(names)
        if not names or not self.wants_spikes(trials, ", ".join(names)):
            return None
        self.offered += [pattern] if pattern else []
        grid = np.column_stack([self.cells[name] for name in names])
        return self.spike_grid(names[0], grid, pd.DataFrame({"unit_id": names}))

    def spike_grid(self, name: str, grid: np.ndarray, units: pd.DataFrame) -> RawSpikes:
        """Spikes from an array for each [trial, unit]. None or NaN in place of one was not recorded."""
        times, count = cells.joined(name, grid.ravel())
        trial, unit = np.divmod(np.repeat(np.arange(grid.size), count), grid.shape[1])
        kept = self.leave_out(~np.isfinite(times), "with no time")
        absent = pd.isna(grid)
        return RawSpikes(units, None, times[kept], unit[kept], trial[kept], ~absent if absent.any() else None)

    def table(self, source: Source, names: Sequence[str]) -> pd.DataFrame:
        """A table other than the trials, under our names."""
        table = read_sheet(source, (*names, *TIME_ALIASES), self.options)
        self.offered += list(table)
        mapping = {ours: theirs for ours, theirs in self.options.columns.items() if ours in names}
        if find_column(self.options.columns.get("spike_trial", ""), list(table)):
            mapping["trial"] = self.options.columns["spike_trial"]
        for name, aliases in (("time", TIME_ALIASES), ("unit", ["unit_id"]), ("trial", ["trial_id"])):
            found = [one for one in (name, *aliases) if find_column(one, list(table))]
            if name in names and name not in mapping and found:
                mapping[name] = found[0]
        return rename(table, names, mapping)

    def spike_table(self, source: Source, trials: pd.DataFrame) -> RawSpikes:
        """Spikes from a table with a row for each."""
        table = self.table(source, SPIKE_NAMES)
        if ragged := cells.ragged_columns(table):
            return self._spike_arrays(table, ragged, trials)
        if "unit" not in table and table.columns.isin(SPIKE_NAMES).all():
            table["unit"] = 0  # No other column could tell units apart.
        _need(table, "spike", "time", "unit")
        if table["unit"].isna().any():
            row = table["unit"].isna().idxmax()
            raise ValueError(f"The spike in row {row} has no unit; label or delete it")
        keys = [*table.columns.intersection(GROUPS), "unit"]
        keys += self._unit_prefix(table, keys)
        groups = table.groupby(keys, dropna=False, observed=True)
        described = table.columns.intersection(["area", "target"])
        for name in described[(groups[described].nunique() > 1).any()] if len(described) else ():
            raise ValueError(
                f"A unit has more than one {name} in the spike table; spell it one way, "
                "or if they are different units, give each its own label"
            )
        units = groups.size().to_frame("n").join(groups[described].first()).drop(columns="n").reset_index()
        units = units.rename(columns={"unit": "unit_id"})
        unit = groups.ngroup().to_numpy()
        times = numbers(table, "time").to_numpy()
        kept = self.leave_out(~np.isfinite(times), "with no time")
        if not kept.any():
            raise ValueError("The spike table holds no spike times; leave it out to import behaviour alone")
        if "trial" not in table:
            return RawSpikes(units, build.split_by_unit(times[kept], unit[kept], len(units)))
        trial = self.trial_rows(table, trials)
        kept &= self.leave_out(kept & (trial < 0), "of trials that are not in the trial table")
        return RawSpikes(units, None, times[kept], unit[kept], trial[kept])

    def _spike_arrays(self, table: pd.DataFrame, ragged: list[str], trials: pd.DataFrame) -> RawSpikes:
        """Spikes from a table with an array for each unit, or for each train."""
        if "time" not in ragged:  # A column for each unit.
            pattern = self.options.columns.get("time")
            names = cells.unit_columns(ragged, pattern or "*")
            self.offered += [pattern] if pattern else []
            if "trial" not in table and len(table) != len(trials):
                sizes = f"{len(table):,} rows for {len(trials):,} trials"
                raise ValueError(f"The spike table has {sizes}; give it a column `trial`")
            rows = self.trial_rows(table, trials) if "trial" in table else np.arange(len(trials))
            if pd.Index(rows[rows >= 0]).has_duplicates:
                raise ValueError("The spike table lists a trial twice; give each trial one row")
            grid = np.full((len(trials), len(names)), None)
            grid[rows[rows >= 0]] = table[names].to_numpy()[rows >= 0]
            return self.spike_grid(names[0], grid, pd.DataFrame({"unit_id": names}))
        times, count = cells.joined("The column of spike times", table["time"].to_numpy())
        table = table.drop(columns=ragged)
        if "trial" in table or ("unit" in table and table.filter([*GROUPS, "unit"]).duplicated().any()):
            each_spike = table.take(np.repeat(np.arange(len(table)), count))
            return self.spike_table(each_spike.assign(time=times), trials)
        units = table.rename(columns={"unit": "unit_id"})
        units["unit_id"] = units.get("unit_id", units.get("id", units.index))
        kept = self.leave_out(~np.isfinite(times), "with no time")
        unit = np.repeat(np.arange(len(units)), count)
        return RawSpikes(units, build.split_by_unit(times[kept], unit[kept], len(units)))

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
        if column := find_column(str(declared), list(table)):
            return [column]
        raise ValueError(f"The spike table has no column {declared!r}; {suggest(declared, table.columns)}")

    def leave_out(self, which: np.ndarray, reason: str) -> np.ndarray:
        """Count the spikes marked, and mark the others."""
        self.left_out[reason] += int(np.count_nonzero(which))
        return ~which

    def timed(self, train: np.ndarray) -> np.ndarray:
        """A unit's spikes without those that have no time. A train that has none of those is not copied."""
        finite = np.isfinite(train)
        return train if finite.all() else train[self.leave_out(~finite, "with no time")]

    def trial_rows(self, table: pd.DataFrame, trials: pd.DataFrame) -> np.ndarray:
        """The trial table's row for each row of `table`, or −1."""
        if key := next((name for name in ("trial", "trial_id") if name in trials), None):
            _check_numbering(table["trial"], trials[key])
            return _rows(table, trials.assign(trial=trials[key]), "trial")
        number = numbers(table, "trial")
        first = self.options.first_trial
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
        self,
        trials: pd.DataFrame,
        raw: RawSpikes | None,
        source: str,
        zero: np.ndarray | None = None,
        coded: bool = False,
    ) -> Recording:
        """The recording. `zero` gives each trial clock's zero, and `coded` marks a table in our coding already."""
        options = self.options
        for name, events in options.events.items():
            self.events[name] = self._events(name, events, trials)
        if raw is not None:
            self._add_units(raw)
        check_mapping(options, list(dict.fromkeys(self.offered)))
        if not coded:
            trials = recode(trials, replace(options, events=self.events), raw is not None, self.notes)
        if unread := [name for name in self.cells if name not in self.cells_read]:
            remedy = option("events", {"clicks": "NAME"})
            self.notes.append(f"not read: {', '.join(unread)}; read times of events with {remedy}")
        spikes = None
        try:
            table = rules.standard_trials(trials)
            placed = {name: _in_trials(rows, table) for name, rows in self.events.items()}
            events = rules.standard_event_tables(placed, len(table))
            for name in options.events:
                check_event_times(name, events[name], table)
            if raw is not None:
                recorded = self._recorded(table, raw)
                cut = cutting.cut(table, raw, events, recorded, zero, options, self.notes)
                spikes = cut.spikes
                if not (raw.silence_is_true or (isinstance(recorded, str) and recorded == "all")):
                    cutting.check_padding(table, spikes, options.pad)
                self.left_out["outside the trials"] += cut.outside
                self.left_out["in trains that were not wholly recorded"] += cut.unrecorded
                self.left_out["listed twice"] += cut.repeated
                rules.check_targets(table, raw.units)
        except LooksWrong as wrong:
            remedy = cutting.REMEDIES.get(wrong.subject, wrong.remedy)
            raise LooksWrong(wrong.subject, wrong.problem, remedy) from None
        if "trial" in table and "trial_id" not in table:
            table = table.rename(columns={"trial": "trial_id"})
        summary: dict[str, object] = {"source": source, "left_out": "no trials"}
        if raw is not None:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items() if count)
            total = self.left_out.total()
            spikes_text = f"{plural(total, 'spike')} ({reasons})" if total else "no spikes"
            summary["left_out"] = f"no trials and {spikes_text}"
        if self.notes:
            summary["import_notes"] = "; ".join(self.notes)
        if raw is not None:
            summary["spikes_left_out"] = total
        return Recording.assemble(table, raw and raw.units, spikes, events, attrs=summary)

    def _events(self, name: str, source: Source, trials: pd.DataFrame) -> pd.DataFrame:
        # A column that never has two times on a trial is a plain one.
        held = {column: trials[column].to_numpy() for column in trials} | self.cells
        if isinstance(source, str) and not Path(split_sheet(source)[0]).expanduser().is_file():
            names = [cells.named(part.strip(), held) for part in source.split(",")]
            self.cells_read.update(names)
            table = cells.events([(column, held[column]) for column in names])
            return table.assign(time=table["time"] / self.options.per_second(name))
        table = self.table(source, (*GROUPS, "trial", "time"))
        _need(table, name, "trial", "time")
        check_events_once(name, table)
        rows = self.trial_rows(table, trials)
        seconds = numbers(table, "time") / self.options.per_second(name)
        if unknown := int((rows < 0).sum()):
            self.notes.append(f"left out {unknown:,} of the events {name!r}, whose trials are not listed")
        return table.assign(trial=rows, time=seconds)[rows >= 0].drop(columns=list(GROUPS), errors="ignore")

    def _add_units(self, raw: RawSpikes) -> None:
        """Join the user's table of units, in its order, which may list some that never fired."""
        units = raw.units
        self.offered += list(units)
        mapping = {ours: name for ours, name in self.options.columns.items() if ours in _OF_UNITS}
        units = rename(units, _OF_UNITS, mapping)
        if self.options.units is not None:
            listed = self.table(self.options.units, UNIT_NAMES)
            _need(listed, "unit", "unit")
            rows = _rows(units.assign(unit=units["unit_id"]), listed, "unit")
            if (rows < 0).any():
                unlisted = units["unit_id"][rows < 0].iloc[0]
                raise ValueError(f"Unit {unlisted} is not in the table of units; add it")
            if len(set(rows)) < len(rows):
                raise ValueError("Several sessions share unit labels; give the table of units a `session`")
            listed = listed.reset_index(drop=True)
            if "unit_id" not in listed:
                listed = listed.rename(columns={"unit": "unit_id"})
            listed = listed.drop(columns="unit", errors="ignore")
            units = listed.join(units.set_axis(rows)[units.columns.difference(listed.columns, sort=False)])
            if raw.per_second is None and raw.observed is None:
                raw.unit = rows[raw.unit]
                if raw.trains is not None:
                    trains = dict(zip(rows, raw.trains, strict=True))
                    raw.trains = [trains.get(row, np.empty(0)) for row in range(len(units))]
            else:  # The file itself lists its units, so the table only describes them.
                units = units.take(rows)
        constants = self.options.constants
        units = units.assign(**{name: value for name, value in constants.items() if name in _OF_UNITS})
        if "target" in units:
            units = units.assign(target=targets(units["target"], self.options, self.notes))
        raw.units = rules.standard_units(units)

    def _recorded(self, trials: pd.DataFrame, raw: RawSpikes) -> str | np.ndarray | None:
        recorded = self.options.recorded
        if recorded is None:
            return None
        if isinstance(recorded, np.ndarray | list):
            return np.asarray(recorded)
        if isinstance(recorded, str) and "." not in recorded:
            return recorded
        pairs = self.table(recorded, (*GROUPS, "trial", "unit"))
        _need(pairs, "recorded", "trial", "unit")
        labels = raw.units["unit_id"]
        if self.options.units is not None:
            labels = self.table(self.options.units, UNIT_NAMES)["unit"]
        trial = self.trial_rows(pairs, trials)
        unit = _rows(pairs, raw.units.assign(unit=labels.to_numpy()), "unit")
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


def _in_trials(events: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Events that lack a trial get the last one to start before them, if they lie inside it."""
    if "trial" in events:
        return events
    spans = trials.reindex(columns=["start", "stop"]).dropna().sort_values("start")
    if not len(spans):
        return events[:0].assign(trial=0)
    last = np.searchsorted(spans["start"], events["time"], "right") - 1
    inside = (last >= 0) & (events["time"] <= spans["stop"].to_numpy()[last])
    return events.assign(trial=spans.index[last])[inside]


def _rows(table: pd.DataFrame, listing: pd.DataFrame, noun: str) -> np.ndarray:
    """Look up each row of `table` in `listing`, by `noun` and any subject and session that both have."""
    keys = [*(name for name in GROUPS if name in table and name in listing), noun]
    mixed = {k: str for k in keys if (table[k].dtype.kind in "iuf") != (listing[k].dtype.kind in "iuf")}
    known, asked = (pd.MultiIndex.from_frame(some[keys].astype(mixed)) for some in (listing, table))
    if known.has_duplicates:
        raise ValueError(
            f"The {noun} table lists {noun} {known[known.duplicated()][0][-1]} twice; number each once, "
            f"or give every table a `session` column, as with {option('columns', {'session': 'NAME'})}"
        )
    rows = known.get_indexer(asked)
    if len(rows) and (rows < 0).all():
        example = asked[0][-1]
        raise ValueError(f"No {noun} of one table, like {example}, is in the {noun} table; label them alike")
    return rows


def _check_numbering(theirs: pd.Series, listed: pd.Series) -> None:
    """Refuse two tables of which one counts trials from 0 and the other from 1."""
    if all(some.count() and some.dtype.kind in "fiu" for some in (theirs, listed)):
        shift = int(theirs.min()) - int(listed.min())  # Unsigned numbers would wrap.
        if abs(shift) == 1 and int(theirs.max()) - int(listed.max()) == shift:
            raise ValueError(
                f"Trials are numbered {theirs.min():g} to {theirs.max():g} in one table, but {listed.min():g} to "
                f"{listed.max():g} in the trial table; number them alike"
            )
