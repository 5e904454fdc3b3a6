"""The Recording: trials, units and spikes, simulated or real."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.files import PathLike
from lipsim._support.messages import html_facts, plural

from . import trials as rules
from .building.binned import from_bins
from .building.build import SpikeTimes, cut_spikes
from .queries import selected
from .ragged import Spikes, Trace
from .row_order import Rows
from .storage.reader import read_file
from .storage.writer import write_file
from .trials import Attrs, Table


class Recording:
    """Trials, units and spikes. `Recording(trials)` holds behaviour alone; `from_spikes` adds spikes.

    trials, units: DataFrames, with rows numbered from 0. Add columns freely; use `select` to drop rows.
    spikes: the recorded trains, which are none for behaviour alone.
    events: long tables of whatever varies in number within a trial.
    truth: a simulation's latent signals.
    attrs: the file's attributes, such as a simulation's `model` and `seed`.
    path: the file that this was loaded from, if any.
    """

    _trials: Rows
    _units: Rows
    _events: dict[str, pd.DataFrame]
    _truth: dict[str, Trace]
    attrs: Attrs
    path: Path | None
    _spikes: Spikes | Callable[[], Spikes]

    def __init__(
        self,
        trials: Table,
        units: Table | None = None,
        spikes: Spikes | None = None,
        events: Mapping[str, Table] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> None:
        table = rules.plausible_trials(trials)
        unit_table = rules.standard_units({} if units is None else units)
        rules.check_targets(table, unit_table)
        if spikes is not None:
            shape = len(table), len(unit_table)
            rules.check_trains(spikes.trial, spikes.unit, spikes.count, shape, len(spikes.times))
            arrays = spikes.trial, spikes.unit, spikes.count, spikes.times
            if any(array.dtype != np.int32 for array in arrays):
                raise ValueError("The arrays of Spikes must be int32; or use Recording.from_spikes")
            spans = rules.trial_spans(table, spikes.trial)
            for rows, times in spikes.blocks():
                if problem := spikes.fault_in(rows, times, spans):
                    raise ValueError(f"The spikes are inconsistent: {problem}")
        tables = rules.standard_event_tables(events or {}, len(table))
        vars(self).update(vars(self.assemble(table, unit_table, spikes, tables, attrs=attrs)))

    @classmethod
    def assemble(
        cls,
        trials: pd.DataFrame,
        units: pd.DataFrame | None = None,
        spikes: Spikes | Callable[[], Spikes] | None = None,
        events: Mapping[str, pd.DataFrame] | None = None,
        truth: Mapping[str, Trace] | None = None,
        attrs: Mapping[str, object] | None = None,
        path: Path | None = None,
    ) -> "Recording":
        """Put together parts that already obey the format, without checks or copies."""
        rec = cls.__new__(cls)
        rec._trials = Rows(trials, "trials")
        rec._units = Rows(_NO_UNITS.copy() if units is None else units, "units")
        rec._spikes = Spikes.join([]) if spikes is None else spikes
        rec._events = dict(events or {})
        rec._truth = dict(truth or {})
        rec.attrs = dict(attrs or {})
        rec.path = path
        return rec

    @classmethod
    def from_spikes(
        cls,
        trials: Table,
        times: SpikeTimes,
        unit: ArrayLike | None = None,
        trial: ArrayLike | None = None,
        *,
        units: Table | None = None,
        recorded: str | ArrayLike | None = None,
        events: Mapping[str, Table] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> "Recording":
        """Build a recording from a trial table, with `start` and `stop`, and spike times in seconds.

        times, unit: one value for each spike. Without `unit`, `times` is one unit's spikes, or a list
            with an array for each unit. Units are row numbers of `units`; without that table they are
            any labels, which are kept in the column `unit_id`.
        trial: each spike's row in `trials`, when every trial has its own clock. Without it, all times
            are on one continuous clock, and each trial gets its zero at `stim_on` (or else `start`).
        recorded: which units were recorded on which trials: "all"; "active", from a unit's first trial
            with a spike to its last, less any gaps; "spiking", only trials with a spike; or booleans [trial, unit].
            The default is all trials (of the unit's `session`, if both tables have that column), but
            it refuses to guess when a unit is silent on too many trials for chance.

        Spikes outside every span, or listed twice, are left out and counted in `attrs["spikes_left_out"]`.
        """
        table = rules.plausible_trials(trials)
        rules.spans(table)
        tables = rules.standard_event_tables(events or {}, len(table))
        unit_table, cut = cut_spikes(table, times, unit, trial, units, recorded, tables)
        rules.check_targets(table, unit_table)
        attrs = {**(attrs or {}), "spikes_left_out": cut.outside + cut.unrecorded + cut.repeated}
        return cls.assemble(table, unit_table, cut.spikes, tables, attrs=attrs)

    @classmethod
    def from_counts(
        cls,
        trials: Table,
        counts: Iterable[ArrayLike],
        width: float,
        *,
        start: float = 0.0,
        align: str = "stim_on",
        units: Table | None = None,
        events: Mapping[str, Table] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> "Recording":
        """Build a recording from a trial table and spike counts [trial, unit, bin], in bins of `width` seconds.

        counts: an array, or a list with an array [unit, bin] for each trial. NaN marks a unit that was not
            recorded on a trial, and the bins before or after a trial.
        start, align: the first bin begins `start` seconds after this trial column. A table with no event times
            gets `stim_on` = 0. The bins set each trial's `start` and `stop`.

        >>> binned = ls.Recording.from_counts({"choice": [0, 1]}, [[[2, 0, 1]], [[0, 4, 3]]], 0.1)
        >>> ls.analysis.psth(binned, window=(0, 0.3), width=0.1).rate.tolist()
        [10.0, 20.0, 20.0]
        """
        table, unit_table, spikes = from_bins(trials, counts, width, start, align, units, counts=True)
        tables = rules.standard_event_tables(events or {}, len(table))
        return cls.assemble(table, unit_table, spikes, tables, attrs=attrs)

    @classmethod
    def from_signal(
        cls,
        trials: Table,
        signal: Iterable[ArrayLike],
        width: float,
        *,
        start: float = 0.0,
        align: str = "stim_on",
        units: Table | None = None,
        events: Mapping[str, Table] | None = None,
        attrs: Mapping[str, object] | None = None,
    ) -> "Recording":
        """As `from_counts`, for continuous values such as fluorescence, EEG or rates.

        Whatever an analysis gives in spikes/s is then in the signal's own units.
        """
        table, unit_table, spikes = from_bins(trials, signal, width, start, align, units, counts=False)
        tables = rules.standard_event_tables(events or {}, len(table))
        return cls.assemble(table, unit_table, spikes, tables, attrs=attrs)

    @property
    def trials(self) -> pd.DataFrame:
        if self._refers_to_trials():
            self._trials.in_place()  # Note any edits, so that a later sort can be told from them.
        return self._trials.table

    @trials.setter
    def trials(self, table: pd.DataFrame) -> None:
        if self._refers_to_trials():
            self._trials.replace(table)
        else:
            self._trials.reset(table)

    @property
    def units(self) -> pd.DataFrame:
        self._units.in_place()
        return self._units.table

    @units.setter
    def units(self, table: pd.DataFrame) -> None:
        self._units.replace(table)

    @property
    def events(self) -> dict[str, pd.DataFrame]:
        self._check_trials()
        return self._events

    @events.setter
    def events(self, tables: dict[str, pd.DataFrame]) -> None:
        self._check_trials()
        self._events = tables

    @property
    def truth(self) -> dict[str, Trace]:
        self._check_trials()
        return self._truth

    @truth.setter
    def truth(self, traces: dict[str, Trace]) -> None:
        self._check_trials()
        self._truth = traces

    def _refers_to_trials(self) -> bool:
        return bool(len(self._units.table) or self._events or self._truth)

    def _check_trials(self) -> None:
        if self._refers_to_trials():
            self._trials.check()
        else:  # Behaviour alone may be in any order.
            self._trials.reset(self._trials.table)

    @property
    def spikes(self) -> Spikes:
        self._check_trials()
        self._units.check()
        if callable(self._spikes):
            self._spikes = self._spikes()
        return self._spikes

    def train(self, trial: int, unit: int) -> np.ndarray:
        """One unit's spike times on one trial, in seconds on the trial's clock."""
        rules.check_spike_times(self.trials, "`train`")
        spikes = self.spikes
        first, last = np.searchsorted(spikes.trial, np.array([trial, trial + 1], np.int32))
        rows = first + np.flatnonzero(spikes.unit[first:last] == unit)
        if not len(rows):
            raise ValueError(f"Unit {unit} was not recorded on trial {trial}; rec.spikes lists the trains")
        return spikes[rows[0]] / 1e6

    def select(
        self, trials: str | ArrayLike | None = None, units: str | ArrayLike | None = None
    ) -> "Recording":
        """Keep some trials and units, each given as a query, booleans or row numbers.

        Rows keep their order and are renumbered; `trial_id` and `unit_id` hold their old identities.
        """
        keep_trial = selected(self.trials, trials, "trial")
        keep_unit = selected(self.units, units, "unit")
        number = np.cumsum(keep_trial) - 1
        events = {}
        for name, table in self.events.items():
            kept = table[keep_trial[table["trial"]]].reset_index(drop=True)
            events[name] = kept.assign(trial=number[kept["trial"]])
        trial_table = _keep(self.trials, keep_trial, "trial_id")
        unit_table = _keep(self.units, keep_unit, "unit_id") if len(self.units) else None
        spikes = self.spikes.take(keep_trial, keep_unit)
        truth = {name: trace.take(np.flatnonzero(keep_trial)) for name, trace in self.truth.items()}
        return self.assemble(trial_table, unit_table, spikes, events, truth, self.attrs)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write an HDF5 file, atomically and with checksums."""
        # Users edit the tables, so they are checked again.
        trials = rules.standard_trials(self.trials)
        events = rules.standard_event_tables(self.events, len(trials))
        tables = self.assemble(trials, rules.standard_units(self.units), events=events, attrs=self.attrs)
        write_file(tables, self.spikes, self.truth, path, overwrite)
        if any(ragged.stored_in(Path(path)) for ragged in (self.spikes, *self.truth.values())):
            saved = load(path)  # The file that backed this recording has just been replaced.
            self._spikes = saved.spikes
            self.truth = saved.truth

    def describe(self) -> dict[str, str]:
        """A short account of the contents, without reading any spike."""
        facts = {"trials": f"{len(self.trials):,}"}
        if "outcome" in self.trials:
            facts["trials"] += _breakdown(self.trials["outcome"])
        facts["trial columns"] = ", ".join(self.trials.columns)
        if len(self.units):
            facts["units"] = f"{len(self.units):,}{_breakdown(self.units['area'])}"
            facts["unit columns"] = ", ".join(self.units.columns)
            signal = self.spikes.signal
            kind, held = ("spikes", self.spikes) if signal is None else ("samples", signal)
            facts[kind] = f"{held.total:,} in {plural(len(held), 'train')}"
            facts["bins"] = ", ".join(f"{width / 1e6:g} s" for width in rules.binned_widths(self.trials))
        facts["events"] = ", ".join(f"{name} ({len(table):,})" for name, table in self.events.items())
        facts["truth"] = ", ".join(self.truth)
        for name, value in self.attrs.items():
            facts.setdefault(name, "" if name == "model" else str(value))
        return {name: text for name, text in facts.items() if text}

    def __repr__(self) -> str:
        return "\n".join(["Recording", *(f"  {name}: {text}" for name, text in self.describe().items())])

    def _repr_html_(self) -> str:
        return html_facts("lipsim Recording", self.describe()) + self.trials.head().to_html()


_NO_UNITS = rules.standard_units({})


def as_recording(given: Recording | Table) -> Recording:
    """A recording as it is, or a table of trials as a recording of behaviour alone."""
    return given if isinstance(given, Recording) else Recording(given)


def with_row_labels(given: Recording | Table) -> tuple[Recording, pd.Index]:
    """`as_recording`, and the index that a result needs to line up with the rows that the user gave."""
    rec = as_recording(given)
    return rec, (given if isinstance(given, pd.DataFrame) else rec.trials).index


def load(path: PathLike) -> Recording:
    """Open a recording. Its structure is checked now; spikes are read, and checked, when they are needed."""
    rec = open_unchecked(path)
    _ = rec.spikes  # Reading the list of trains checks it.
    return rec


def open_unchecked(path: PathLike) -> Recording:
    """Like `load`, but even the list of trains stays on disk until it is needed."""
    return Recording.assemble(*read_file(path))


def verify(rec: Recording) -> None:
    """Read every spike and latent path, and raise FormatError if any is corrupt."""
    for ragged in filter(None, (rec.spikes, rec.spikes.signal, *rec.truth.values())):
        for _ in ragged.blocks():
            pass


def _breakdown(labels: pd.Series) -> str:
    parts = [f"{count:,} {label}" for label, count in labels.value_counts().items() if count]
    return f" ({', '.join(parts)})" if parts else ""


def _keep(table: pd.DataFrame, keep: np.ndarray, identity: str) -> pd.DataFrame:
    kept = table[keep].reset_index(drop=True)
    return kept if identity in kept else kept.assign(**{identity: np.flatnonzero(keep)})
