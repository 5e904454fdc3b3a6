"""Read the trials and units of an NWB file with pynwb."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
import pandas as pd

from lipsim.recording import TIME_COLUMNS, Recording
from lipsim.recording import trials as rules
from lipsim.recording.building.build import move_to_trial_clocks
from lipsim.recording.storage import hdf5

from ..coding.columns import find_column
from ..coding.times import FAR_OUTSIDE
from ..cutting import RawSpikes
from ..importer import Import
from ..options import TIMED, library
from .nwb_writer import NOTE, ZERO, build_manager

if TYPE_CHECKING:
    from hdmf.build import BuildManager
    from hdmf.common import DynamicTable, VectorIndex
    from pynwb import NWBFile


@contextmanager
def open_nwb(path: Path) -> Iterator["NWBFile"]:
    pynwb = library("pynwb", "lipsim[nwb]")
    with ExitStack() as opened:
        try:
            file = opened.enter_context(pynwb.NWBHDF5IO(path, "r", manager=_manager(path))).read()
        except PermissionError:
            raise
        except Exception as error:  # pynwb raises many kinds.
            hdf5.explain_lock(path, error)
            raise ValueError(f"{path} is damaged, or is not an NWB 2 file ({str(error)[-200:]})") from None
        yield file


def _manager(path: Path) -> "BuildManager | None":
    """The shared manager if it knows the file's types. With None, pynwb loads them from the file."""
    from pynwb import NWBHDF5IO

    manager = build_manager()
    catalog = manager.namespace_catalog
    known = {name: catalog.get_namespace(name).version for name in catalog.namespaces}
    needed = NWBHDF5IO.get_namespaces(path)
    return manager if needed and needed.items() <= known.items() else None


def _tables(file: "NWBFile", *columns: str) -> dict[str, "DynamicTable"]:
    """The tables that have these columns, anywhere in the file, by their paths."""
    found = {}
    for table in file.objects.values():
        if set(columns) <= set(getattr(table, "colnames", None) or ()):
            found[table.id.data.parent.name.lstrip("/")] = table
    return dict(sorted(found.items()))


def _pick(file: "NWBFile", tables: dict[str, "DynamicTable"], name: str | None, noun: str) -> "DynamicTable":
    """The table whose path is `name`, or ends in it."""
    wanted = (name or "").strip("/")
    found = [wanted] if wanted in tables else [path for path in tables if path.endswith(f"/{wanted}")]
    if len(found) == 1:
        return tables[found[0]]
    source = Path(file.container_source).name
    listed = " or ".join(f"{source}:{path}" for path in tables)
    remedies = [f"name one of its tables, as in {'--spikes ' * (noun == 'units')}{listed}"] if tables else []
    if noun == "trials":
        remedies.append(f"give a table of your own first, and --spikes {source}")
    missing = f"no {noun} table {name!r}" if name else f"no {noun} table"
    problem = missing if name or noun == "trials" else "several tables of units"
    raise ValueError("; ".join(filter(None, [f"{source} has {problem}", ", or ".join(remedies)])))


def _columns(
    table: "DynamicTable", skip: tuple[str, ...] = ()
) -> tuple[pd.DataFrame, dict[str, tuple[np.ndarray, np.ndarray]], list[str]]:
    """A table's plain columns, its ragged ones as (values, count for each row), and the names of the rest."""
    from hdmf.common import DynamicTableRegion, VectorIndex

    plain = {}
    ragged = {}
    others = []
    skip += tuple(column.elements.name for column in table.columns if hasattr(column, "elements"))
    for name in (name for name in table.colnames if name not in skip):
        column = table[name]
        target = column.target if isinstance(column, VectorIndex) else column
        usable = not isinstance(target, VectorIndex | DynamicTableRegion) and len(target.data.shape) == 1
        values: Any = _stored(target.data) if usable else None
        if values is not None and hasattr(target, "elements"):  # EnumData holds row numbers of its labels.
            values = np.asarray(target.elements.data[:])[values]
        if values is not None and values.dtype.kind in "iu" and isinstance(target.data, h5py.Dataset):
            values = hdf5.decoded(values, target.data)
        elif values is not None and values.dtype.kind in "OSU":
            values = _texts(values)
        if values is None or values.dtype.kind not in "biufO":
            others.append(name)
        elif target is column:
            plain[name] = rules.native(values) if isinstance(values, np.ndarray) else values
        else:
            ragged[name] = np.asarray(values), np.diff(_ends(column), prepend=0)
    return pd.DataFrame(plain, range(len(table)), copy=False), ragged, others


def _stored(data: Any) -> np.ndarray:
    """A column's values, with any text still as bytes, since few of its rows differ."""
    if not isinstance(data, h5py.Dataset) or not h5py.check_string_dtype(data.dtype):
        return np.asarray(data[:])
    text = h5py.Dataset(data.id)  # Without hdmf's wrapper, which decodes every row.
    if len(text) and all(len(label) < 8 for label in text[:100]):
        short = text.astype("S8")[:]  # Labels like "choice" then need no Python object each.
        if np.strings.str_len(short).max() < 8:
            return short
    return text[:]


def _texts(values: np.ndarray) -> pd.api.extensions.ExtensionArray | None:
    """Text, with NaN where it is empty; or None if these objects are something else."""
    if len(values) and pd.api.types.infer_dtype(values, skipna=False) not in ("string", "bytes"):
        return None
    codes, distinct = hdf5.factorize_text(values)
    labels = [label.decode() if isinstance(label, bytes) else label for label in distinct]
    return pd.Series(np.array([label or np.nan for label in labels], object)).array.take(codes)


def _ends(index: "VectorIndex") -> np.ndarray:
    ends = np.asarray(index.data[:], np.int64)  # Stored in the smallest unsigned type that fits.
    if (np.diff(ends, prepend=0) < 0).any() or ends.max(initial=0) != len(index.target.data):
        raise ValueError(f"{index.name} does not match the values that it indexes, so the file is damaged")
    return ends


def _split(index: "VectorIndex") -> list[np.ndarray]:
    return np.split(np.asarray(index.target.data[:], float), _ends(index))[:-1]


def read_trials(file: "NWBFile", job: Import, path: str | None) -> pd.DataFrame:
    """The trials, or the intervals at `path`, under our names. Ragged columns become events."""
    stored = file.trials
    if path is not None or stored is None:
        stored = _pick(file, _tables(file, "start_time", "stop_time"), path, "trials")
    table, ragged, others = _columns(stored)
    for name, (values, count) in list(ragged.items()):
        if count.max(initial=0) <= 1:
            table[name] = pd.Series(values, np.flatnonzero(count))
            del ragged[name]
    table["trial_id"] = table.get("trial_id", np.asarray(stored.id.data[:]))
    times = [name for name in TIME_COLUMNS if f"{name}_time" in table and name != "response"]
    mapping = {name: f"{name}_time" for name in times}
    mapping |= job.options.columns
    # NWB's times are seconds, and their names end in _time. Labs give such names to RTs in ms too.
    seconds = []
    for ours in mapping.keys() & TIMED:
        theirs = find_column(mapping[ours], list(table)) or ""
        if theirs.lower().endswith("_time") and (
            ours in TIME_COLUMNS
            or pd.to_numeric(table[theirs], errors="coerce").median() <= rules.LONG_DECISION
        ):
            seconds.append(ours)
    job.options = dataclasses.replace(job.options, columns=mapping).in_seconds(seconds)
    for name, (values, count) in ragged.items():
        trial = np.repeat(np.arange(len(table)), count)
        timed = name.endswith(("time", "times")) and values.dtype.kind != "O"
        start, stop = (table[limit].to_numpy()[trial] for limit in ("start_time", "stop_time"))
        if timed and np.mean((values > start - FAR_OUTSIDE) & (values < stop + FAR_OUTSIDE)) > 0.5:
            job.events[name] = pd.DataFrame({"trial": trial, "time": values}).dropna()
        else:
            events = pd.DataFrame({"trial": trial, "time": start, "value": values})
            job.events[name] = events.dropna(subset="time")
            job.notes.append(f"the values of {name} are events placed at their trial's start")
    if others:
        job.notes.append(f"trial columns not read: {', '.join(others)}")
    trials = job.name_trials(table)
    if "subject" not in trials and file.subject is not None and file.subject.subject_id:
        trials["subject"] = file.subject.subject_id
    return trials


def read_spikes(file: "NWBFile", job: Import, path: str | None = None) -> RawSpikes | None:
    """The units at `path`, or else those in /units, or else the only others."""
    tables = _tables(file, "spike_times")
    if path is None and not tables:
        return None
    if path is None and ("units" in tables or len(tables) == 1):
        path = "units" if "units" in tables else next(iter(tables))
    units = _pick(file, tables, path, "units")
    table, ragged, others = _columns(units, skip=("spike_times", "obs_intervals"))
    if "unit_id" not in table:
        table.insert(0, "unit_id", np.asarray(units.id.data[:]))
    if "area" not in map(str.lower, table) and "area" not in job.options.columns:
        table["area"] = _locations(file, units, table)
    if unread := [*ragged, *others]:
        job.notes.append(f"unit columns not read: {', '.join(unread)}")
    raw = RawSpikes(table, [job.timed(train) for train in _split(units["spike_times"])])
    raw.per_second = job.options.per_second("spikes") if "spikes" in job.options.time_units else 1
    if "obs_intervals" in units.colnames:
        raw.intervals = _split(units["obs_intervals"])
        raw.silence_is_true = True
    if (invalid := file.invalid_times) is not None:
        raw.invalid = np.column_stack([invalid.start_time.data[:], invalid.stop_time.data[:]])
    return raw


def _locations(file: "NWBFile", units: "DynamicTable", table: pd.DataFrame) -> Sequence[str | None] | None:
    """Each unit's brain area: its own `location`, or that of its electrode or electrode group."""
    if "location" in table:
        return table["location"].tolist()
    if "peak_channel_id" in table and file.electrodes is not None:  # An electrode's id, and not its row.
        places = _places(file.electrodes).set_axis(file.electrodes.id.data[:])
        if places.index.is_unique and table["peak_channel_id"].isin(places.index).any():
            return table["peak_channel_id"].map(places).tolist()
    if "electrodes" in units.colnames:
        column = units["electrodes"]
        region = getattr(column, "target", column)  # With one electrode each, units need no index.
        rows = np.asarray(region.data[:])[:, None] if region is column else _split(column)
        places = _places(region.table)
        return [places[int(some[0])] if len(some) else None for some in rows]
    if "electrode_group" in units.colnames:
        return [group.location for group in units["electrode_group"].data[:]]
    return None


def _places(electrodes: "DynamicTable") -> pd.Series:
    others = tuple(name for name in electrodes.colnames if name != "location")
    return _columns(electrodes, skip=others)[0]["location"]


def _note(file: "NWBFile") -> dict[str, Any]:
    stored = file.scratch[NOTE].data
    return json.loads(stored if isinstance(stored, str | bytes) else stored[()])


def is_export(file: "NWBFile") -> bool:
    """Whether lipsim wrote this file."""
    return NOTE in file.scratch


def exported_events(file: "NWBFile") -> dict[str, pd.DataFrame]:
    """The events of one of lipsim's exports, on the file's clock."""
    tables = {table.name: table for table in _tables(file, "trial").values()}
    return {
        name: _columns(tables[stored])[0][list(names)].rename(columns=names)
        for name, (stored, names) in _note(file)["events"].items()
    }


def exported_trials(file: "NWBFile") -> pd.DataFrame:
    """The trials of one of lipsim's exports, on the file's clock, with the zeros of their own as ZERO."""
    note = _note(file)
    trials = _columns(file.trials)[0].rename(columns=note["trials"])
    for name in ("start", "stop"):
        trials.loc[note["missing"].get(name, slice(None)), name] = np.nan
    return trials


def restore(file: "NWBFile", job: Import, source: str, with_spikes: bool) -> Recording:
    """The recording that lipsim exported to this file, changed only as the options say."""
    note = _note(file)
    stored = exported_trials(file)
    zero = stored.pop(ZERO).to_numpy()
    job.events = exported_events(file)
    raw = read_spikes(file, job) if with_spikes else None
    if raw is not None:
        units = _columns(file.units, skip=("spike_times", "obs_intervals"))[0]
        raw.units = units.rename(columns=note["units"])
    # The table is in our coding, and passed its checks, unless an option says that it means something else.
    coded = not job.options.recodes_trials
    job.options = job.options.in_seconds(TIMED)
    trials = job.name_trials(stored) if job.options.columns or job.options.constants else stored
    rec = job.finish(trials, raw, source, zero, coded)
    if raw is None:
        move_to_trial_clocks(rec.trials, rec.events, zero)
    # An import adds or renames these four, which the export may have lacked.
    table = rec.trials.assign(**trials.filter(["clock_zero", "trial"]))
    had = {*note["columns"], *job.options.columns, *job.options.constants, *trials.filter(["trial_id"])}
    table = table.drop(columns=list({"start", "stop", "clock_zero", "trial_id"} - had), errors="ignore")
    order = [name for name in dict.fromkeys([*note["columns"], *table]) if name in table]
    attrs = note["attrs"] | rec.attrs
    return Recording.assemble(table[order], rec.units, rec.spikes, rec.events, attrs=attrs)
