"""Write NWB with pynwb, a whole column at a time."""

import json
import re
import uuid
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike
from lipsim.recording import TIME_COLUMNS, Recording, to_microseconds
from lipsim.recording.storage.outputs import check_own_output, hdf5_output

from ..options import library, option
from ..session import Session, on_one_clock

NOTE = "lipsim"
"""The scratch entry, in JSON, with what NWB has no place for: true column names, order and attributes."""
ZERO = "lipsim_zero_time"
_EVENT_TIMES = "event_times"  # pynapple takes a column of times by this ending.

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
    file.trials, note["trials"] = _table(pynwb, "trials", trials, fixed)
    note["columns"] = list(rec.trials)
    note["missing"] = {name: np.flatnonzero(rec.trials[name].isna()) for name in fixed if name in rec.trials}
    if len(rec.units):
        file.units, note["units"] = _table(pynwb, "units", rec.units, {}, session)
    for number, (name, events) in enumerate(rec.events.items()):
        time = (to_microseconds(events["time"]) + to_microseconds(session.zero)[events["trial"]]) / 1e6
        stored = f"{_safe(name)}_events_{number}"
        in_order = events.assign(time=time).sort_values("time", kind="stable")
        table, names = _table(pynwb, stored, in_order, {"time": _EVENT_TIMES})
        if not number:
            file.create_processing_module("behavior", "The events of the trials.")
        file.processing["behavior"].add(table)
        note["events"][name] = stored, names
    text = json.dumps(note, default=lambda value: np.asarray(value).tolist())
    file.add_scratch(text, name=NOTE, description="What lipsim needs to restore the recording, as JSON.")
    with hdf5_output(path, overwrite) as image, pynwb.NWBHDF5IO(file=image, mode="w") as writer:
        writer.write(file)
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
    if pd.api.types.infer_dtype(np.asarray(column.dropna(), object)) in ("integer", "floating", "boolean"):
        return np.array([np.nan if pd.isna(value) else value for value in column])
    return column.astype(object).where(column.notna(), "").astype(str).to_numpy(object)


def _table(
    pynwb: ModuleType, name: str, table: pd.DataFrame, fixed: Mapping[str, str], spikes: Session | None = None
) -> tuple[object, dict[str, str]]:
    """An NWB table of units, trials or events, and {stored name: true name} for its columns."""
    from hdmf.common import DynamicTable, ElementIdentifiers, VectorData, VectorIndex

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
        data[stored] = _values(column)
    data = {stored: data[stored] for stored in fixed.values()} | data
    columns = [
        VectorData(name=stored, description=_DESCRIPTIONS.get(stored, names.get(stored, stored)), data=values)
        for stored, values in data.items()
    ]
    extra = {}
    if spikes is not None:
        extra["resolution"] = 1e-6
        intervals = np.concatenate(spikes.intervals), np.cumsum([len(some) for some in spikes.intervals])
        ragged = {"spike_times": (spikes.times, spikes.ends), "obs_intervals": intervals}
        for stored, (values, ends) in ragged.items():
            target = VectorData(name=stored, description=f"Each unit's {stored}, in seconds.", data=values)
            index = VectorIndex(name=f"{stored}_index", data=ends.astype(np.uint64), target=target)
            columns += [target, index]
    ids = ElementIdentifiers(name="id", data=np.arange(len(table)))
    description = f"The {name} of a lipsim recording."
    return kind(name=name, description=description, id=ids, columns=columns, **extra), names
