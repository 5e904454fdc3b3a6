"""The Recording: trials, units and spikes, simulated or real."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.files import PathLike
from lipsim._support.messages import html_facts, plural

from . import trials as rules
from .queries import matches
from .ragged import Spikes, Trace
from .row_order import Rows

Table: TypeAlias = pd.DataFrame | Mapping[str, Any]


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
    attrs: dict[str, Any]
    path: Path | None
    _spikes: Spikes | Callable[[], Spikes]

    def __init__(
        self,
        trials: Table,
        units: Table | None = None,
        spikes: Spikes | None = None,
        events: Mapping[str, Table] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        table = rules.standard_trials(trials)
        rules.check_plausible(table, "outcome" in trials)
        unit_table = rules.standard_units({} if units is None else units)
        rules.check_targets(table, unit_table)
        if spikes is not None:
            rules.check_trains(
                spikes.trial, spikes.unit, spikes.count, (len(table), len(unit_table)), len(spikes.times)
            )
            if any(
                array.dtype != np.int32 for array in (spikes.trial, spikes.unit, spikes.count, spikes.times)
            ):
                raise ValueError("The arrays of Spikes must be int32; or use Recording.from_spikes")
            spans = rules.trial_spans(table, spikes.trial)
            for rows, times in spikes.blocks():
                if problem := spikes.fault_in(rows, times, spans):
                    raise ValueError(f"The spikes are inconsistent: {problem}")
        tables = {
            name: rules.standard_events(name, rows, len(table)) for name, rows in (events or {}).items()
        }
        vars(self).update(vars(self.assemble(table, unit_table, spikes, tables, attrs=attrs)))

    @classmethod
    def assemble(
        cls,
        trials: pd.DataFrame,
        units: pd.DataFrame | None = None,
        spikes: Spikes | Callable[[], Spikes] | None = None,
        events: Mapping[str, pd.DataFrame] | None = None,
        truth: Mapping[str, Trace] | None = None,
        attrs: Mapping[str, Any] | None = None,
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
        times: Any,
        unit: ArrayLike | None = None,
        trial: ArrayLike | None = None,
        *,
        units: Table | None = None,
        recorded: str | ArrayLike | None = None,
        events: Mapping[str, Table] | None = None,
        attrs: Mapping[str, Any] | None = None,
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
        from .build import from_spikes  # That module, like the writer, builds on this one.

        return from_spikes(trials, times, unit, trial, units, recorded, events or {}, attrs or {})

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
        keep_trial, keep_unit = _mask(self.trials, trials, "trial"), _mask(self.units, units, "unit")
        number = np.cumsum(keep_trial) - 1
        events = {}
        for name, table in self.events.items():
            kept = table[keep_trial[table["trial"]]].reset_index(drop=True)
            events[name] = kept.assign(trial=number[kept["trial"]])
        return self.assemble(
            _keep(self.trials, keep_trial, "trial_id"),
            _keep(self.units, keep_unit, "unit_id") if len(self.units) else None,
            self.spikes.take(keep_trial, keep_unit),
            events,
            {name: trace.take(np.flatnonzero(keep_trial)) for name, trace in self.truth.items()},
            self.attrs,
        )

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write an HDF5 file, atomically and with checksums."""
        from .writer import save

        save(self, path, overwrite)

    def describe(self) -> dict[str, str]:
        """A short account of the contents, without reading any spike."""
        facts = {"trials": f"{len(self.trials):,}"}
        if "outcome" in self.trials:
            facts["trials"] += _breakdown(self.trials["outcome"])
        facts["trial columns"] = ", ".join(self.trials.columns)
        if len(self.units):
            facts["units"] = f"{len(self.units):,}{_breakdown(self.units['area'])}"
            facts["unit columns"] = ", ".join(self.units.columns)
            facts["spikes"] = f"{self.spikes.total:,} in {plural(len(self.spikes), 'train')}"
        facts["events"] = ", ".join(f"{name} ({len(table):,})" for name, table in self.events.items())
        facts["truth"] = ", ".join(self.truth)
        facts |= {
            name: str(value) for name, value in self.attrs.items() if name != "model" and name not in facts
        }
        return {name: text for name, text in facts.items() if text}

    def __repr__(self) -> str:
        return "\n".join(["Recording", *(f"  {name}: {text}" for name, text in self.describe().items())])

    def _repr_html_(self) -> str:
        return html_facts("lipsim Recording", self.describe()) + self.trials.head().to_html()


_NO_UNITS = rules.standard_units({})


def _breakdown(labels: pd.Series) -> str:
    parts = [f"{count:,} {label}" for label, count in labels.value_counts().items() if count]
    return f" ({', '.join(parts)})" if parts else ""


def _keep(table: pd.DataFrame, keep: np.ndarray, identity: str) -> pd.DataFrame:
    kept = table[keep].reset_index(drop=True)
    return kept if identity in kept else kept.assign(**{identity: np.flatnonzero(keep)})


def _mask(table: pd.DataFrame, which: str | ArrayLike | None, noun: str) -> np.ndarray:
    if which is None:
        return np.ones(len(table), bool)
    if isinstance(which, str):
        return matches(table, which, noun)
    if isinstance(which, pd.Series) and which.dtype == bool and which.index.sort_values().equals(table.index):
        which = which.sort_index()
    rows = np.atleast_1d(np.arange(len(table))[which] if isinstance(which, slice) else which)
    if rows.dtype == bool and rows.shape == (len(table),):
        return rows
    if rows.ndim > 1 or (
        rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(table))
    ):
        raise ValueError(
            f"Select {noun}s with a query, {len(table)} booleans, or rows from 0 to {len(table) - 1}"
        )
    mask = np.zeros(len(table), bool)
    mask[rows.astype(np.int64)] = True
    if mask.sum() < len(rows):
        raise ValueError(f"A {noun} is selected twice; list each row once")
    return mask
