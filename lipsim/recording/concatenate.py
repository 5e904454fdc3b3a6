"""Join recordings end to end."""

import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike

from . import trials as rules
from .ragged import Ragged, Spikes, Trace
from .recording import Recording, load
from .trials import Attrs


def concat(recordings: Iterable[Recording | PathLike] | Mapping[str, Recording | PathLike]) -> Recording:
    """Join recordings, or their files, from many days or animals. Spikes on disk stay there until needed.

    Every recording keeps its own units, which have no train on the others' trials. Trials and units gain
    the column `recording`: the key in a dict, or else the file's name, or else the position from 0. It
    also stands in for a missing `session`. Other columns that a recording lacks are NaN on its rows.
    Events follow their trials. Attributes and latent paths are kept if all recordings share them.

    >>> rec.save("tuesday.h5")
    >>> both = ls.concat({"monday": rec, "tuesday": "tuesday.h5"})
    >>> both.trials["recording"].unique().tolist()
    ['monday', 'tuesday']
    """
    if isinstance(recordings, Recording | str) or not isinstance(recordings, Iterable):
        raise ValueError("concat takes a list of recordings or files, as in concat([first, second])")
    given = recordings.values() if isinstance(recordings, Mapping) else recordings
    parts = [part if isinstance(part, Recording) else load(part) for part in given]
    if not parts:
        raise ValueError("There are no recordings to join; give at least one")
    files = pd.Index([part.path.resolve() for part in set(parts) if part.path])
    if files.has_duplicates:
        raise ValueError(f"{files[files.duplicated()][0]} is listed twice; list each file once")
    if len(set(parts)) < len(parts):
        warnings.warn("A recording is listed twice, so its trials count twice", stacklevel=2)
    names = [str(name) for name in recordings] if isinstance(recordings, Mapping) else _names(parts)
    first_trial = np.cumsum([0, *(len(part.trials) for part in parts)]).tolist()
    trials = _stack([_labelled(part.trials, name) for part, name in zip(parts, names, strict=True)])
    for column, default in (("outcome", "none"), ("n_targets", 2)):
        if column in trials and not all(column in part.trials for part in parts):
            trials[column] = trials[column].fillna(default)
    units = []
    events: dict[str, list[pd.DataFrame]] = {}
    for part, name, first in zip(parts, names, first_trial, strict=False):
        if len(part.units):
            units.append(_labelled(_with_session(part), name))
        for kind, table in part.events.items():
            events.setdefault(kind, []).append(table.assign(trial=table["trial"] + first))
    return Recording.assemble(
        rules.standard_trials(trials),
        rules.standard_units(_stack(units)) if units else None,
        _join_spikes(parts, first_trial),
        {kind: _stack(tables) for kind, tables in events.items()},
        _join_truth(parts),
        _join_attrs([part.attrs for part in parts]),
    )


def _names(parts: Sequence[Recording]) -> list[str]:
    stems = [part.path.stem if part.path else str(number) for number, part in enumerate(parts)]
    return stems if len(set(stems)) == len(stems) else [f"{i}:{stem}" for i, stem in enumerate(stems)]


def _with_session(part: Recording) -> pd.DataFrame:
    """The units, with their trials' session if there is just one."""
    if "session" in part.units or "session" not in part.trials or part.trials["session"].nunique() != 1:
        return part.units
    return part.units.assign(session=part.trials["session"].dropna().iloc[0])


def _labelled(table: pd.DataFrame, name: str) -> pd.DataFrame:
    label = name + "/" + table["recording"].astype(str) if "recording" in table else name
    return table.assign(recording=label, session=table.get("session", name))


def _stack(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    stacked = pd.concat(tables, ignore_index=True)
    for name in stacked.columns[stacked.dtypes == np.dtype(object)]:
        # A column of mixed types could not be sorted or grouped.
        numeric = all(pd.api.types.is_numeric_dtype(table[name]) for table in tables if name in table)
        column = stacked[name]
        stacked[name] = column.astype(float) if numeric else column.astype(str).where(column.notna())
    return stacked


class _Chain:
    """The values of several Raggeds end to end, read when sliced."""

    def __init__(self, parts: Sequence[Ragged]) -> None:
        self._parts = parts
        self._begin = np.cumsum([0, *(part.total for part in parts)])

    def __getitem__(self, wanted: slice) -> np.ndarray:
        pieces = []
        for part, begin, end in zip(self._parts, self._begin, self._begin[1:], strict=False):
            low, high = max(wanted.start, begin) - begin, min(wanted.stop, end) - begin
            if low < high:
                first = int(np.searchsorted(part.offsets, low, "right")) - 1
                values = part.read(slice(first, int(np.searchsorted(part.offsets, high))))
                pieces.append(values[low - part.offsets[first] : high - part.offsets[first]])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [self._parts[0].read(slice(0))])


def _join_spikes(parts: Sequence[Recording], first_trial: list[int]) -> Spikes:
    spikes = [part.spikes for part in parts]
    first_unit = np.cumsum([0, *(len(part.units) for part in parts)]).tolist()
    trial = np.concatenate([some.trial + first for some, first in zip(spikes, first_trial, strict=False)])
    unit = np.concatenate([some.unit + first for some, first in zip(spikes, first_unit, strict=False)])
    signals = [some.signal for some in spikes if some.signal is not None]
    if signals and sum(map(len, signals)) < len(trial):
        raise ValueError("A continuous signal cannot be joined to spikes or counts; analyse them apart")
    signal = Ragged(np.concatenate([each.count for each in signals]), _Chain(signals)) if signals else None
    return Spikes(trial, unit, np.concatenate([some.count for some in spikes]), _Chain(spikes), signal=signal)


def _join_truth(parts: Sequence[Recording]) -> dict[str, Trace]:
    joined = {}
    for name, first in parts[0].truth.items():
        traces = [part.truth[name] for part in parts if name in part.truth]
        layouts = {(trace.dt, trace.start, trace.read(slice(0)).shape) for trace in traces}
        if len(traces) == len(parts) and len(layouts) == 1:
            count = np.concatenate([trace.count for trace in traces])
            joined[name] = Trace(count, _Chain(traces), first.dt, first.start)
    return joined


def _join_attrs(all_attrs: Sequence[Attrs]) -> Attrs:
    joined = {
        name: value
        for name, value in all_attrs[0].items()
        if all(name in attrs and np.array_equal(attrs[name], value) for attrs in all_attrs)
    }
    if credits := dict.fromkeys(attrs["credit"] for attrs in all_attrs if "credit" in attrs):
        joined["credit"] = "; ".join(credits)
    if left_out := [attrs["spikes_left_out"] for attrs in all_attrs if "spikes_left_out" in attrs]:
        joined["spikes_left_out"] = sum(left_out)
    return joined
