"""Write NWB with pynwb, a whole column at a time."""

import json
import re
import uuid
import warnings
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
import pandas as pd

from lipsim._support.files import PathLike
from lipsim.recording import TIME_COLUMNS, Recording, to_microseconds
from lipsim.recording.storage.hdf5 import chunk_shape
from lipsim.recording.storage.outputs import check_own_output, hdf5_output

from ..options import library, option
from ..session import Session, on_one_clock

if TYPE_CHECKING:
    from hdmf.build import BuildManager, TypeMap

NOTE = "lipsim"
"""The scratch entry, in JSON, with what NWB has no place for: true column names, order and attributes."""
ZERO = "lipsim_zero_time"
_EVENT_TIMES = "event_times"  # pynapple takes a column of times by this ending.
_MANY = 10_000  # Values in a column, from which on we write it ourselves.
_CHUNK_BYTES = 1 << 22

_DESCRIPTIONS = {
    **{name: f"Time of {name}, in seconds on this file's clock." for name in TIME_COLUMNS},
    "rt": "Reaction time in seconds.",
    "duration": "Duration of the stimulus in seconds.",
    "coherence": "Motion coherence as a fraction. With two targets, positive favours choice 1.",
    "choice": "Index of the chosen target, or -1 for none.",
    "target": "The choice in the unit's response field, or -1 if unknown.",
    "trial": "Row of the trial table, from 0.",
    _EVENT_TIMES: "Time of the event, in seconds on this file's clock.",
    ZERO: "Zero of the trial's own clock, in seconds on this file's clock.",
}


@cache
def _type_map() -> "TypeMap":
    import pynwb

    return pynwb.get_type_map()


def build_manager() -> "BuildManager":
    """pynwb's manager for one file. Its map of NWB's types is shared, as making one takes a quarter of a call."""
    from hdmf.build import BuildManager

    return BuildManager(_type_map())


class _Later:
    """Long columns, which pynwb leaves empty for us to fill, by their paths in the file.

    It would look at each text in turn, and need all the spikes in memory as floats.
    """

    def __init__(self) -> None:
        self.texts: dict[str, np.ndarray] = {}
        self.numbers: dict[str, Iterable[np.ndarray]] = {}

    def column(self, path: str, values: np.ndarray) -> object:
        """What to give pynwb as this column's data."""
        if len(values) < _MANY:
            return values
        if values.dtype != object:
            return self.blocks(path, [values], values, len(values))
        self.texts[path] = values
        return self._empty(np.empty(0, h5py.string_dtype()), len(values))

    def blocks(self, path: str, blocks: Iterable[np.ndarray], like: np.ndarray, rows: int) -> object:
        """The same for numbers that come in blocks."""
        if rows < _MANY:
            return np.concatenate([like[:0], *blocks])
        self.numbers[path] = blocks
        return self._empty(like, rows)

    @staticmethod
    def _empty(like: np.ndarray, rows: int) -> object:
        from pynwb import H5DataIO

        row = like.shape[1:]
        chunks = chunk_shape(like, rows, _CHUNK_BYTES)
        return H5DataIO(shape=(rows, *row), dtype=like.dtype, maxshape=(None, *row), chunks=chunks)


def write_nwb(
    rec: Recording,
    path: PathLike,
    overwrite: bool = False,
    *,
    session_start: datetime | None = None,
    subject: Mapping[str, object] | None = None,
) -> None:
    """Write trials, units, spikes and events as NWB, from which `read_nwb` gives the recording back.

    NWB has one continuous clock. Trials lie at their `clock_zero` if they have one, and otherwise end to
    end. Each unit's `obs_intervals` are its recorded trials. A simulation's latent paths are not written.

    session_start: when the recording began.
    subject: fields of pynwb's Subject, such as {"species": "Macaca mulatta", "age": "P6Y", "sex": "F"}.

    NWB needs a start and an age. Any that is not given gets a placeholder, and the file says so.
    """
    pynwb = library("pynwb", "lipsim[nwb]")
    check_own_output(path, overwrite, (".nwb",), lambda file: f"scratch/{NOTE}" in file)
    if not len(rec.trials):
        raise ValueError("The recording has no trials to export")
    if rec.truth:
        warnings.warn("NWB has no place for latent paths, so they are left out", stacklevel=2)
    session = on_one_clock(rec)
    start = session_start or datetime(1970, 1, 1, tzinfo=UTC)
    description = ["Trials exported by lipsim."]
    if not session.kept_clock:
        description.append("They are laid end to end, so the gaps between them are not real.")
    placeholders = _placeholders(session_start, subject or {})
    description += [f"{what}." for what in placeholders]
    file = pynwb.NWBFile(
        session_description=" ".join(description),
        identifier=str(uuid.uuid4()),
        session_start_time=start if start.tzinfo else start.astimezone(),
        subject=_subject(pynwb, rec, subject or {}),
    )
    note: dict[str, Any] = {"attrs": rec.attrs, "events": {}}
    fixed = {"start": "start_time", "stop": "stop_time"}
    trials = session.trials.assign(**{ZERO: session.zero})
    later = _Later()
    file.trials, note["trials"] = _table(pynwb, "intervals/trials", trials, fixed, later)
    note["columns"] = list(rec.trials)
    note["missing"] = {name: np.flatnonzero(rec.trials[name].isna()) for name in fixed if name in rec.trials}
    if len(rec.units):
        file.units, note["units"] = _table(pynwb, "units", rec.units, {}, later, session)
    for number, (name, events) in enumerate(rec.events.items()):
        time = (to_microseconds(events["time"]) + to_microseconds(session.zero)[events["trial"]]) / 1e6
        stored = f"{_safe(name)}_events_{number}"
        in_order = events.assign(time=time).sort_values("time", kind="stable")
        table, names = _table(pynwb, f"processing/behavior/{stored}", in_order, {"time": _EVENT_TIMES}, later)
        if not number:
            file.create_processing_module("behavior", "The events of the trials.")
        file.processing["behavior"].add(table)
        note["events"][name] = stored, names
    text = json.dumps(note, default=lambda value: np.asarray(value).tolist())
    file.add_scratch(text, name=NOTE, description="What lipsim needs to restore the recording, as JSON.")
    with (
        hdf5_output(path, overwrite, bulk=later.numbers) as image,
        pynwb.NWBHDF5IO(file=image, mode="w", manager=build_manager()) as writer,
    ):
        writer.write(file)
        for name, texts in later.texts.items():
            image[name][:] = texts
    for what, remedy in placeholders.items():
        warnings.warn(f"{what}; before you share the file, set {remedy}", stacklevel=2)


def _placeholders(session_start: datetime | None, subject: Mapping[str, object]) -> dict[str, str]:
    """What NWB needs and was not given, and the option for each."""
    missing = {}
    if session_start is None:
        remedy = "--session-start 2024-05-17T09:30Z (session_start=datetime(…))"
        missing["The session's start, 1970-01-01, is a placeholder"] = remedy
    if not subject.keys() & {"age", "date_of_birth"}:
        missing["The subject's age, P0D/, is a placeholder"] = option("subject", {"age": "P6Y"})
    return missing


def _subject(pynwb: ModuleType, rec: Recording, given: Mapping[str, object]) -> object:
    names = rec.trials["subject"].dropna().unique() if "subject" in rec.trials else []
    unknown = {"subject_id": _safe("+".join(map(str, names)), "+") or "unknown", "sex": "U", "age": "P0D/"}
    if "date_of_birth" in given:
        del unknown["age"]
    try:
        return pynwb.file.Subject(**unknown | dict(given))
    except TypeError as error:
        raise ValueError(f"The subject is not valid in NWB: {error}") from None


def _safe(name: str, also: str = "") -> str:
    return re.sub(rf"[^\w{also}]", "_", name)


def _values(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype) and pd.api.types.is_string_dtype(column.cat.categories):
        return np.array([*map(str, column.cat.categories), ""], object)[column.cat.codes]
    if pd.api.types.infer_dtype(np.asarray(column.dropna(), object)) in ("integer", "floating", "boolean"):
        return np.array([np.nan if pd.isna(value) else value for value in column])
    return column.astype(object).where(column.notna(), "").astype(str).to_numpy(object)


def _table(
    pynwb: ModuleType,
    path: str,
    table: pd.DataFrame,
    fixed: Mapping[str, str],
    later: _Later,
    spikes: Session | None = None,
) -> tuple[object, dict[str, str]]:
    """An NWB table of units, trials or events, and {stored name: true name} for its columns."""
    from hdmf.common import DynamicTable, ElementIdentifiers, VectorData, VectorIndex

    name = path.rpartition("/")[2]
    kind = {"trials": pynwb.epoch.TimeIntervals, "units": pynwb.misc.Units}.get(name, DynamicTable)
    taken = {*dir(kind), *(column["name"] for column in kind.__columns__), "namespace", "neurodata_type"}
    taken.update(fixed.values())
    names = {}
    data = {}
    for true, column in table.items():
        stored = fixed.get(true, _safe(true))
        while true not in fixed and (stored in taken or stored in names or stored.endswith("_index")):
            stored += "_"
        names[stored] = true
        data[stored] = later.column(f"{path}/{stored}", _values(column))
    data = {stored: data[stored] for stored in fixed.values()} | data
    columns = [
        VectorData(name=stored, description=_DESCRIPTIONS.get(stored, names.get(stored, stored)), data=values)
        for stored, values in data.items()
    ]
    extra = {}
    if spikes is not None:
        extra["resolution"] = 1e-6
        times = later.blocks(f"{path}/spike_times", spikes.spikes.blocks(), np.empty(0), int(spikes.ends[-1]))
        intervals = later.column(f"{path}/obs_intervals", spikes.intervals)
        ragged = {"spike_times": (times, spikes.ends), "obs_intervals": (intervals, spikes.interval_ends)}
        for stored, (values, ends) in ragged.items():
            target = VectorData(name=stored, description=f"Each unit's {stored}, in seconds.", data=values)
            index = VectorIndex(name=f"{stored}_index", data=ends.astype(np.uint64), target=target)
            columns += [target, index]
    ids = ElementIdentifiers(name="id", data=np.arange(len(table)))
    description = f"The {name} of a lipsim recording."
    return kind(name=name, description=description, id=ids, columns=columns, **extra), names
