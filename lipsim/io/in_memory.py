"""To and from the objects of pynapple, Neo and xarray."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lipsim._support.resources import check_memory
from lipsim.recording import Recording
from lipsim.recording import trials as rules

from .importer import Import, RawSpikes
from .options import TRIAL_NAMES, Options, Source, library
from .session import on_one_clock
from .sheets import read_sheet


class PynappleSession(NamedTuple):
    """A recording in pynapple's terms. `from_pynapple(*session)` gives it back."""

    spikes: Any  # A TsGroup, with the unit table as metadata.
    trials: Any  # An IntervalSet, with the trial table as metadata.
    observed: dict[int, Any]  # Each unit's recorded IntervalSet.


def to_pynapple(rec: Recording) -> PynappleSession:
    """Spikes and trials on one continuous clock. Overlapping trials, which pynapple merges, lie end to end.

    A TsGroup has one time support for all its units. Where they were not all recorded together, restrict
    unit i to `observed[i]` before taking a rate. Events are not included.
    """
    nap = library("pynapple", "pynapple")
    session = on_one_clock(rec, may_overlap=False)
    table = session.trials.sort_values("start").reset_index(drop=True)
    start, stop = table.pop("start").to_numpy(), table.pop("stop").to_numpy()
    trials = nap.IntervalSet(start, stop, metadata=_metadata(table, ("end", "index")))
    support = nap.IntervalSet(start, stop)
    trains = np.split(session.times, session.ends)[:-1]
    spikes = nap.TsGroup(
        {unit: nap.Ts(train, time_support=support) for unit, train in enumerate(trains)},
        time_support=support,
        metadata=_metadata(rec.units, ("rate", "index")) if trains else None,
    )
    observed = {unit: nap.IntervalSet(*some.T) for unit, some in enumerate(session.intervals)}
    return PynappleSession(spikes, trials, observed)


def _metadata(table: pd.DataFrame, reserved: tuple[str, ...]) -> pd.DataFrame:
    return table.rename(columns={name: f"{name}_" for name in reserved})


def from_pynapple(
    spikes: Any, trials: Any, observed: Mapping[Any, Any] | None = None, **options: Any
) -> Recording:
    """A recording from a TsGroup, and an IntervalSet with metadata or a trial table on the same clock.

    A train is recorded if its trial lies inside the group's time support, or in `observed[key]` if given.
    """
    job = Import(Options.of(options))
    if hasattr(trials, "as_dataframe"):
        trials = trials.as_dataframe().rename(columns={"end": "stop"})
    table, raw = job.name_trials(read_sheet(trials, TRIAL_NAMES, job.options)), None
    if keys := list(spikes.keys()):
        units = spikes.metadata.drop(columns="rate").reset_index(drop=True)
        supports = [(spikes.time_support if observed is None else observed[key]).values for key in keys]
        units["unit_id"] = units.get("unit_id", keys)
        raw = RawSpikes(units, [np.asarray(spikes[key].t) for key in keys], intervals=supports, per_second=1)
    return job.finish(table, raw, "pynapple")


def to_neo(rec: Recording) -> Any:
    """A Block with a Segment for each trial and a Group for each unit, annotated with their table rows.

    Each recorded train is a SpikeTrain on its trial's clock, and each table of events gives an Event.
    """
    neo = library("neo", "neo")
    block = neo.Block()
    block.segments.extend([neo.Segment(index=trial) for trial in range(len(rec.trials))])
    block.groups.extend([neo.Group(name=f"unit {unit}") for unit in range(len(rec.units))])
    segments, groups = list(block.segments), list(block.groups)
    for items, table in ((segments, rec.trials), (groups, rec.units)):
        for item, row in zip(items, table.to_dict("records"), strict=True):
            item.annotations.update(row)
    if len(rec.units):
        start, stop = rules.trial_spans(rec.trials, rec.spikes.trial) / 1e6
        trains = np.split(rec.spikes.times / 1e6, rec.spikes.offsets[1:])
        for trial, unit, times in zip(rec.spikes.trial, rec.spikes.unit, trains, strict=False):
            train = neo.SpikeTrain(times, units="s", t_start=start[trial], t_stop=stop[trial], unit=int(unit))
            segments[trial].spiketrains.append(train)
            groups[unit].spiketrains.append(train)
    for name, table in rec.events.items():
        for trial, rows in table.groupby("trial"):
            others = {column: rows[column].tolist() for column in rows.columns.drop(["trial", "time"])}
            event = neo.Event(rows["time"].to_numpy(), units="s", name=name, array_annotations=others)
            segments[trial].events.append(event)
    return block


def from_neo(data: Any, trials: Source | None = None, **options: Any) -> Recording:
    """A recording from a Block whose Segments are trials, or from continuous SpikeTrains and `trials`.

    In a Block, annotations become columns. Units are its Groups, or else the trains' places in each Segment.
    """
    job = Import(Options.of(options))
    if trials is not None:
        trains = [
            train
            for part in getattr(data, "segments", [data])
            for train in getattr(part, "spiketrains", part)
        ]
        units = _annotations(trains)
        spans = [np.array([_seconds(train.t_start), _seconds(train.t_stop)]) for train in trains]
        raw = RawSpikes(units, [_seconds(train) for train in trains], intervals=spans, per_second=1)
        return job.finish(job.name_trials(read_sheet(trials, TRIAL_NAMES, job.options)), raw, "Neo")
    if not hasattr(data, "segments"):
        raise ValueError("Give a Block with a Segment for each trial, or spike trains and a table of trials")
    table = job.name_trials(_annotations(data.segments, "trial_id"))
    events: dict[str, list[pd.DataFrame]] = {}
    for trial, segment in enumerate(data.segments):
        for event in segment.events:
            labels = {"label": event.labels} if len(event.labels) else {}
            rows = pd.DataFrame(
                {"trial": trial, "time": _seconds(event), **labels, **event.array_annotations}
            )
            events.setdefault(event.name or "events", []).append(rows)
    job.events = {name: pd.concat(tables) for name, tables in events.items()}
    return job.finish(table, _neo_trains(data, table, job), "Neo")


def _neo_trains(block: Any, trials: pd.DataFrame, job: Import) -> RawSpikes | None:
    """The spikes of a Block. `trials` gains any missing start and stop, from the span that its trains share."""
    found = [
        (row, place, train)
        for row, part in enumerate(block.segments)
        for place, train in enumerate(part.spiketrains)
    ]
    if not found:
        return None
    trial, unit, trains = (list(items) for items in zip(*found, strict=True))
    group_of = {id(train): row for row, group in enumerate(block.groups) for train in group.spiketrains}
    if len(group_of) >= len(trains) and len(
        {(row, group_of.get(id(train))) for row, _, train in found}
    ) == len(found):
        unit, units = [group_of[id(train)] for train in trains], _annotations(block.groups)
    elif len({len(segment.spiketrains) for segment in block.segments}) == 1:
        units = _annotations(block.segments[0].spiketrains)
    else:
        raise ValueError("The Segments differ in their number of trains; put each unit's trains in a Group")
    for name, ends, shared in (("start", "t_start", "max"), ("stop", "t_stop", "min")):
        if name not in trials:
            limit = (
                pd.Series([float(_seconds(getattr(train, ends))) for train in trains])
                .groupby(trial)
                .agg(shared)
            )
            trials[name] = limit * job.options.per_second(name)
    observed = np.zeros((len(trials), len(units)), bool)
    observed[trial, unit] = True
    count, times = [len(train) for train in trains], np.concatenate([_seconds(train) for train in trains])
    return RawSpikes(
        units, None, times, np.repeat(unit, count), np.repeat(trial, count), observed, per_second=1
    )


def _seconds(quantity: Any) -> np.ndarray:
    return np.asarray(quantity.magnitude, float) * float(quantity.units.rescale("s"))


def _annotations(items: Any, identity: str = "unit_id") -> pd.DataFrame:
    rows = []
    for number, item in enumerate(items):
        values = {name: value for name, value in item.annotations.items() if np.ndim(value) == 0}
        for name, value in values.items():
            if hasattr(value, "rescale"):
                is_time = value.simplified.dimensionality.string == "s"
                values[name] = float(_seconds(value) if is_time else value)
        rows.append({identity: number} | values)
    return pd.DataFrame(rows)


def to_xarray(counts: Any) -> Any:
    """The result of `analysis.count` as a DataArray [trial, unit, time], with the tables as coordinates.

    Bins that are invalid or were not recorded are NaN, which xarray's means skip. `time` is a bin's centre.
    """
    xarray = library("xarray", "xarray")
    edges = np.asarray(counts.edges)
    shape = len(counts.trials), len(counts.units), len(edges) - 1
    check_memory(4 * math.prod(shape), "An array of every trial by every unit", "use counts.to_frame()")
    values = np.full(shape, np.nan, np.float32)
    values[counts.trial, counts.unit] = np.where(counts.valid, counts.values, np.nan)
    coords = {"time": ("time", (edges[:-1] + edges[1:]) / 2, {"units": "s"})}
    tables = {"trial": counts.trials, "unit": counts.units}
    named: dict[str, Any] = coords | {axis: np.arange(len(table)) for axis, table in tables.items()}
    for axis, table in tables.items():
        for name, column in table.items():
            named[f"{axis}_{name}" if name in named else name] = axis, np.asarray(column)
    return xarray.DataArray(values, named, ("trial", "unit", "time"), name="count")
