"""Read format version 1."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd

from lipsim._support.files import PathLike

from .. import trials as rules
from ..errors import FormatError
from ..ragged import Ragged, Spikes, Trace
from . import hdf5


class Stored(NamedTuple):
    """What a file holds. Even the list of trains stays on disk until `spikes` is called."""

    trials: pd.DataFrame
    units: pd.DataFrame | None
    spikes: Callable[[], Spikes] | None
    events: dict[str, pd.DataFrame]
    truth: dict[str, Trace]
    attrs: dict[str, object]
    path: Path


def read_file(path: PathLike) -> Stored:
    path = Path(path).expanduser().absolute()
    with hdf5.open_file(path) as file:
        attrs = {name: hdf5.as_text(value) for name, value in file.attrs.items()}
        _check_version(path, attrs.pop("format", None), attrs.pop("version", None))
        if "trials" not in file:
            raise ValueError("/trials is missing")
        if ("units" in file) != ("spikes" in file):
            raise ValueError("it must have both /units and /spikes, or neither")
        stored = hdf5.read_table(_group(file, "trials"), categorical=["outcome"])
        trials = rules.standard_trials(stored)
        # Another program's table may be in another unit or coding, if it is long enough to tell.
        if "columns" not in file["trials"].attrs and len(trials) >= 20:
            rules.check_plausible(trials, "outcome" in stored)
        units = spikes = None
        if "units" in file:
            units = rules.standard_units(hdf5.read_table(_group(file, "units")))
            source = hdf5.StoredArray(path, "spikes/times", _read_int32)
            spikes = partial(_read_spikes, source, trials.filter(["start", "stop"]), len(units))
        tables = {name: hdf5.read_table(group) for name, group in _subgroups(file, "events").items()}
        events = rules.standard_event_tables(tables, len(trials))
        traces = _subgroups(file, "truth")
        truth = {name: _read_trace(path, group, len(trials)) for name, group in traces.items()}
    return Stored(trials, units, spikes, events, truth, attrs, path)


def _check_version(path: Path, name: object, version: object) -> None:
    if name != hdf5.FORMAT:
        raise FormatError(
            f'{path} is not a lipsim recording, as it lacks the attribute format = "lipsim"; '
            f"{hdf5.IMPORT_REMEDY}"
        )
    if isinstance(version, int | float) and version > hdf5.VERSION:
        raise FormatError(f"{path} has format version {version:g}, newer than this lipsim; upgrade lipsim")
    if version != hdf5.VERSION:
        raise ValueError(f"its version attribute is {version!r}; set it to the number {hdf5.VERSION}")


def _group(parent: h5py.Group, name: str) -> h5py.Group:
    group = parent[name]
    if not isinstance(group, h5py.Group):
        raise ValueError(f"{group.name} must be a group of datasets")
    return group


def _subgroups(file: h5py.File, name: str) -> dict[str, h5py.Group]:
    return {child: _group(file[name], child) for child in _group(file, name)} if name in file else {}


def _integers(group: h5py.Group, name: str) -> h5py.Dataset:
    dataset = hdf5.vector(group, name)
    if dataset.dtype.kind not in "iu" and len(dataset):
        unit = " of microseconds" if name == "times" else ""
        raise ValueError(f"{dataset.name} is {dataset.dtype}, but must be int32{unit}")
    return dataset


def _read_int32(dataset: h5py.Dataset, rows: slice = slice(None)) -> np.ndarray:
    """HDF5 clips wider integers as it converts them, so the checks still see what is out of range."""
    return dataset.astype(np.int32)[rows]


def _read_spikes(source: hdf5.StoredArray, trials: pd.DataFrame, n_units: int) -> Spikes:
    with source.open() as file:
        group = _group(file, "spikes")
        trial, unit, count = (_read_int32(_integers(group, name)) for name in ("trial", "unit", "count"))
        rules.check_trains(trial, unit, count, (len(trials), n_units), len(_integers(group, "times")))
        signal = _read_signal(source.path, _group(file, "signal"), len(trial)) if "signal" in file else None
        return Spikes(trial, unit, count, source, spans=rules.trial_spans(trials, trial), signal=signal)


def _read_signal(path: Path, group: h5py.Group, trains: int) -> Ragged:
    count = _integers(group, "count")[:].astype(np.int64)
    if len(count) != trains or (count < 0).any() or count.sum() != len(hdf5.vector(group, "values")):
        raise ValueError("/signal/count must give each train's number of samples in /signal/values")
    return Ragged(count, hdf5.StoredArray(path, "signal/values"))


def _read_trace(path: Path, group: h5py.Group, n_trials: int) -> Trace:
    count = _integers(group, "count")[:].astype(np.int64)
    if "values" not in group or "dt" not in group.attrs or "start" not in group.attrs:
        raise ValueError(f"{group.name} needs `values` and the attributes `dt` and `start`")
    if len(count) != n_trials or (count < 0).any() or count.sum() != len(group["values"]):
        raise ValueError(f"{group.name}/count must give each trial's number of rows in `values`")
    dt, start = (float(hdf5.as_text(group.attrs[name])) for name in ("dt", "start"))
    return Trace(count, hdf5.StoredArray(path, f"{group.name}/values"), dt, start)
