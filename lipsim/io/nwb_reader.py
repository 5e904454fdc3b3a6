"""Read the trials and units of an NWB file with pynwb."""

import dataclasses
import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lipsim.recording import TIME_COLUMNS, Recording, to_microseconds
from lipsim.recording import trials as rules

from .importer import Import, RawSpikes
from .nwb_writer import NOTE, ZERO
from .options import library


@contextmanager
def open_nwb(path: Path) -> Iterator[Any]:
    pynwb = library("pynwb", "lipsim[nwb]")
    reader = None
    try:
        try:
            reader = pynwb.NWBHDF5IO(path, "r")
            file = reader.read()
        except PermissionError:
            raise
        except Exception as error:  # pynwb raises many kinds.
            if getattr(error, "errno", None) == errno.EAGAIN or "lock file" in str(error):
                raise OSError(
                    f"{path} is open for writing in another process; close it there and retry"
                ) from None
            raise ValueError(f"{path} is damaged, or is not an NWB 2 file ({str(error)[-200:]})") from None
        yield file
    finally:
        if reader is not None:
            reader.close()


def _columns(table: Any, skip: tuple[str, ...] = ()) -> tuple[pd.DataFrame, dict[str, Any], list[str]]:
    """A table's plain columns, its ragged ones as (values, count for each row), and the names of the rest."""
    from hdmf.common import DynamicTableRegion, VectorIndex

    plain, ragged, others = {}, {}, []
    for name in (name for name in table.colnames if name not in skip):
        column = table[name]
        target = column.target if isinstance(column, VectorIndex) else column
        usable = not isinstance(target, VectorIndex | DynamicTableRegion) and len(target.data.shape) == 1
        values = np.asarray(target.data[:]) if usable else None
        if values is not None and values.dtype.kind in "OSU":
            text = [value.decode() if isinstance(value, bytes) else value for value in values]
            is_text = all(isinstance(value, str) for value in text)
            values = np.array([value or np.nan for value in text], object) if is_text else None
        if values is None or values.dtype.kind not in "biufO":
            others.append(name)
        elif target is column:
            plain[name] = values
        else:
            ragged[name] = values, np.diff(_ends(column), prepend=0)
    return rules.as_table(plain, "NWB table").reindex(range(len(table))), ragged, others


def _ends(index: Any) -> np.ndarray:
    ends = np.asarray(index.data[:], np.int64)  # Stored in the smallest unsigned type that fits.
    if (np.diff(ends, prepend=0) < 0).any() or ends.max(initial=0) != len(index.target.data):
        raise ValueError(f"{index.name} does not match the values that it indexes, so the file is damaged")
    return ends


def _split(index: Any) -> list[np.ndarray]:
    return np.split(np.asarray(index.target.data[:], float), _ends(index))[:-1]


def read_trials(file: Any, job: Import) -> pd.DataFrame:
    """The trial table under our names. Ragged columns become events, unless no trial has two values."""
    if file.trials is None:
        raise ValueError(
            "The NWB file has no trials table; give one of your own, as in `lipsim import trials.csv "
            "--spikes FILE.nwb` or read_nwb(path, trials=...)"
        )
    table, ragged, others = _columns(file.trials)
    for name, (values, count) in list(ragged.items()):
        if count.max(initial=0) <= 1:
            table[name] = pd.Series(values, np.flatnonzero(count))
            del ragged[name]
    table["trial_id"] = table.get("trial_id", np.asarray(file.trials.id.data[:]))
    mapping = {"start": "start_time", "stop": "stop_time", **job.options.columns}
    # NWB fixes the unit of these two, and by custom names other times like them.
    seconds = {ours: "s" for ours in ("start", "stop") if mapping[ours] == f"{ours}_time"}
    mapping = {
        ours: f"{ours}_time" for ours in TIME_COLUMNS if f"{ours}_time" in table and ours != "response"
    } | mapping
    job.options = dataclasses.replace(
        job.options, columns=mapping, time_unit=seconds | dict(job.options.time_units)
    )
    for name, (values, count) in ragged.items():
        trial = np.repeat(np.arange(len(table)), count)
        timed = name.endswith(("time", "times")) and values.dtype.kind != "O"
        start, stop = (table[limit].to_numpy()[trial] for limit in ("start_time", "stop_time"))
        if timed and np.mean((values > start - 10) & (values < stop + 10)) > 0.5:
            job.events[name] = pd.DataFrame({"trial": trial, "time": values}).dropna()
        else:
            job.events[name] = pd.DataFrame({"trial": trial, "time": start, "value": values}).dropna(
                subset="time"
            )
            job.notes.append(f"the values of {name} are events placed at their trial's start")
    if others:
        job.notes.append(f"trial columns not read: {', '.join(others)}")
    trials = job.name_trials(table)
    if "subject" not in trials and file.subject is not None and file.subject.subject_id:
        trials["subject"] = file.subject.subject_id
    return trials


def read_spikes(file: Any, job: Import) -> RawSpikes | None:
    units = file.units
    if units is None or "spike_times" not in units.colnames:
        return None
    table, ragged, others = _columns(units, skip=("spike_times", "obs_intervals"))
    if "unit_id" not in table:
        table.insert(0, "unit_id", np.asarray(units.id.data[:]))
    if "area" not in map(str.lower, table) and "area" not in job.options.columns:
        table["area"] = _locations(units, table)
    if unread := [*ragged, *others]:
        job.notes.append(f"unit columns not read: {', '.join(unread)}")
    trains = _split(units["spike_times"])
    for unit, train in enumerate(trains):
        if not np.isfinite(train.sum()):
            trains[unit] = train[job.leave_out(~np.isfinite(train), "with no time")]
    invalid = file.invalid_times
    return RawSpikes(
        table,
        trains,
        intervals=_split(units["obs_intervals"]) if "obs_intervals" in units.colnames else None,
        invalid=None
        if invalid is None
        else np.column_stack([invalid.start_time.data[:], invalid.stop_time.data[:]]),
        per_second=job.options.per_second("spikes") if "spikes" in job.options.time_units else 1,
    )


def _locations(units: Any, table: pd.DataFrame) -> Any:
    """Each unit's brain area: its own `location`, or that of its first electrode or electrode group."""
    if "location" in table:
        return table["location"]
    if "electrodes" in units.colnames and hasattr(index := units["electrodes"], "target"):
        places = np.asarray(index.target.table["location"].data[:], object)
        return [places[int(rows[0])] if len(rows) else None for rows in _split(index)]
    if "electrode_group" in units.colnames:
        return [group.location for group in units["electrode_group"].data[:]]
    return None


def restore(file: Any, job: Import, source: str) -> Recording | None:
    """The recording that lipsim exported to this file, if it did."""
    if NOTE not in file.scratch:
        return None
    stored = file.scratch[NOTE].data
    note = json.loads(stored if isinstance(stored, str | bytes) else stored[()])
    trials = _columns(file.trials)[0].rename(columns=note["trials"])
    zero = trials.pop(ZERO).to_numpy()
    for name in ("start", "stop"):
        trials.loc[note["missing"].get(name, slice(None)), name] = np.nan
    for name, (table, names) in note["events"].items():
        job.events[name] = _columns(file.intervals[table])[0][list(names)].rename(columns=names)
    raw = read_spikes(file, job)
    if raw is not None:
        raw.units = _columns(file.units, skip=("spike_times", "obs_intervals"))[0].rename(
            columns=note["units"]
        )
    rec = job.finish(trials, raw, source, zero)
    if raw is None:
        origin = to_microseconds(zero)
        for name in rec.trials.columns.intersection(TIME_COLUMNS):
            rec.trials[name] = (np.rint(rec.trials[name] * 1e6) - origin) / 1e6
        for events in rec.events.values():
            events["time"] = (to_microseconds(events["time"]) - origin[events["trial"]]) / 1e6
    added = [name for name in trials if name not in (*note["columns"], "start", "stop")]
    untimed = trials.drop(columns=[*TIME_COLUMNS, "outcome"], errors="ignore")
    trials = rec.trials.assign(**untimed)[[*note["columns"], *added]]
    return Recording.assemble(trials, rec.units, rec.spikes, rec.events, attrs=note["attrs"] | rec.attrs)
