"""What a user declares about their files."""

import dataclasses
import importlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.files import PathLike
from lipsim._support.messages import suggest
from lipsim.recording import TIME_COLUMNS

Source: TypeAlias = PathLike | pd.DataFrame
Code: TypeAlias = str | float

TIMED = (*TIME_COLUMNS, "rt", "duration", "clock_zero")
NUMERIC = (*TIMED, "coherence", "prior", "confidence", "n_targets")
GROUPS = ("subject", "session")
_CODED = ("choice", "direction", "correct", "outcome", "sure_offered")
TRIAL_NAMES = (*NUMERIC, *GROUPS, *_CODED, "trial", "trial_id")
UNIT_NAMES = (*GROUPS, "unit", "unit_id", "area", "target")
SPIKE_NAMES = (*GROUPS, "unit", "area", "target", "trial", "time")
LABELS = (*GROUPS, "unit", "unit_id", "trial", "trial_id", "spike_trial")
TIME_ALIASES = ("spikes", "spike_time", "spike_times")
COHERENCE_UNITS = {"fraction": 1, "percent": 100, "permille": 1000}


@dataclass(frozen=True)
class Options:
    """The keywords that every reader takes. `lipsim import` has an option for each.

    columns: {our name: theirs}. Columns with our names need no entry, in any letter case. Where the trial
        table has a column of spike arrays for each unit, "spikes" takes a pattern like "neuron_*".
    constants: {name: value} for a column that the file lacks, such as {"stim_on": 0, "area": "LIP"}.
    time_unit: "s", "ms", "us" or a sampling rate like "30000Hz"; or a dict of those by column, in which
        "spikes" stands for the spike times and "all" for the rest. Naming a column of your own, such as a
        reward time, declares it an event, which is converted and moved to the trial's clock like ours.
    coherence_unit: "fraction", "percent" or "permille".
    choices: the file's codes for targets 0, 1, …, where positive coherence favours target 1.
    no_choice: its codes for no choice, besides a blank.
    directions: its codes for the direction of the stimulus, if they differ from `choices`.
    correct: its two codes for an error and for a correct trial, if they are not 0 and 1.
    missing: {column: its codes for a missing value}, such as {"rt": -1}.
    prior_of: 0 or 1, the choice whose probability the column `prior` gives.
    sign_from: where unsigned coherence gets its sign: "direction", "correct" (with the choice), or
        "none" to keep it as it is. By default the first of those that the file has.
    reaction_time: the subject ended the stimulus, so compute rt as response − stim_on.
    pad: seconds to add (before, after) each trial's start and stop.
    spikes_from: the trial column from which each trial's spike times are measured, if not its clock's zero.
    unit_with: a column of the spike table, such as "channel", that tells apart units with one label; or "none".
    sort_spikes: spike times do share one continuous clock, though they are out of order.
    first_trial: 0 or 1, the number that other tables give the first row of a trial table without `trial`.
    recorded: "all", "active", "spiking" or booleans, as in `Recording.from_spikes`; or a table of the
        `trial` and `unit` pairs that were recorded.
    units: a table with a row for each `unit`, and columns such as `area` and `target`.
    events: {name: table with `trial` and `time`}. In place of a table, name a column or MATLAB cell with
        each trial's times; or two, like "left,right", whose events get the `value` −1 and 1.
    cells: what the axes of a MATLAB cell array run over: "trial", "unit", "trial,unit" or "unit,trial".
    labels: the phy labels to keep. By default, all but "noise".
    encoding, decimal: a text file's encoding, and its decimal mark if that is ambiguous.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, object] = field(default_factory=dict)
    time_unit: str | Mapping[str, str] = field(default_factory=dict)
    coherence_unit: str = "fraction"
    choices: Sequence[Code] | None = None
    no_choice: Sequence[Code] = ()
    directions: Sequence[Code] | None = None
    correct: Sequence[Code] | None = None
    missing: Mapping[str, Sequence[Code]] = field(default_factory=dict)
    prior_of: int | None = None
    sign_from: str | None = None
    reaction_time: bool = False
    pad: tuple[float, float] = (0.0, 0.0)
    spikes_from: str | None = None
    unit_with: str | None = None
    sort_spikes: bool = False
    first_trial: int | None = None
    recorded: Source | ArrayLike | None = None
    units: Source | None = None
    events: Mapping[str, Source] = field(default_factory=dict)
    cells: str | None = None
    labels: Sequence[str] | None = None
    encoding: str = "utf-8"
    decimal: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """Checked options, from a reader's keywords."""
        names = [item.name for item in dataclasses.fields(cls)]
        for name in keywords.keys() - names:
            raise ValueError(f"There is no import option {name!r}; {suggest(name, names)}")
        given = {name: value for name, value in keywords.items() if value is not None}
        for name in given.keys() & {"choices", "no_choice", "directions", "correct", "labels"}:
            given[name] = _listed(given[name])
        if not isinstance(missing := given.get("missing", {}), Mapping):
            raise ValueError(f"Missing values need their column, as in {option('missing', {'rt': missing})}")
        given["missing"] = {name: _listed(codes) for name, codes in missing.items()}
        columns = given.get("columns", {})
        given["columns"] = {"time" if ours in TIME_ALIASES else ours: columns[ours] for ours in columns}
        options = cls(**given)
        for name, allowed in _ALLOWED.items():
            if name in given and given[name] not in allowed:
                raise ValueError(f"{name} cannot be {given[name]!r}; {suggest(given[name], allowed)}")
        if np.shape(options.pad) != (2,) or not all(x >= 0 for x in options.pad):
            raise ValueError("pad must be two numbers of seconds, before and after, that are not negative")
        return options

    @property
    def time_units(self) -> Mapping[str, str]:
        return {"all": self.time_unit} if isinstance(self.time_unit, str) else self.time_unit

    @property
    def own_events(self) -> list[str]:
        """The user's own trial columns that are declared to be times."""
        return [name for name in self.time_units if name not in ("all", "spikes", *TIMED, *self.events)]

    @property
    def recodes_trials(self) -> bool:
        """Whether any option bears on the values in the trial columns that lipsim analyses."""
        named = {*self.columns, *self.constants}.intersection(TRIAL_NAMES).difference(GROUPS)
        codes = (self.choices, self.directions, self.correct, self.prior_of, self.sign_from)
        flags = (named, self.own_events, self.no_choice, self.missing, self.reaction_time)
        return any(flags) or self.coherence_unit != "fraction" or any(some is not None for some in codes)

    def in_seconds(self, names: Iterable[str]) -> "Options":
        """These options for a format that holds the named columns in seconds, whatever the unit of the rest."""
        return dataclasses.replace(self, time_unit=dict.fromkeys(names, "s") | dict(self.time_units))

    def unit_of(self, name: str) -> str | None:
        """The declared unit of a time column, or of "spikes"."""
        return self.time_units.get(name, self.time_units.get("all"))

    def per_second(self, name: str) -> float:
        """The number that turns this column into seconds by division."""
        unit = str(self.unit_of(name) or "s").lower().replace(" ", "")
        if (rate := re.fullmatch(r"(\d+\.?\d*)(k?)hz", unit)) and float(rate[1]):
            return float(rate[1]) * (1000 if rate[2] else 1)
        if unit not in (units := {"s": 1, "ms": 1e3, "us": 1e6}):
            raise ValueError(f"{unit!r} is not a time unit; use s, ms, us or a sampling rate like 30000Hz")
        return units[unit]


def _listed(codes: Code | Sequence[Code]) -> list[Code]:
    if isinstance(codes, Iterable) and not isinstance(codes, str):
        return list(codes)
    return [code.strip() for code in str(codes).split(",")]


_ALLOWED: dict[str, Sequence[str | int]] = {
    "coherence_unit": tuple(COHERENCE_UNITS),
    "sign_from": ("direction", "correct", "none"),
    "first_trial": (0, 1),
    "prior_of": (0, 1),
    "cells": ("trial", "unit", "trial,unit", "unit,trial"),
    "decimal": (".", ","),
}


def option(name: str, value: object) -> str:
    """An option as typed on the command line and in Python, for a message."""
    flag = "--" + {"columns": "column", "constants": "constant"}.get(name, name).replace("_", "-")
    if isinstance(value, dict):
        typed = " ".join(f"{flag} {key}={item}" for key, item in value.items())
    elif isinstance(value, list):
        typed = f"{flag} {','.join(map(str, value))}"
    else:
        typed = flag if value is True else f"{flag} {value}"
    return f"{typed} ({name}={value!r})"


def library(name: str, install: str) -> ModuleType:
    """An optional library, or else a message that says how to get it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise ImportError(f'This format needs {name}: pip install "{install}"') from None
