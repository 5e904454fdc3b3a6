"""Trains from values that are already in bins: spike counts, or a continuous signal."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.resources import check_memory

from .. import trials as rules
from ..clock import to_microseconds
from ..ragged import Ragged, Spikes
from ..trials import BINNED, Table

_WIDEST = 5.0  # Seconds. A wider bin is more likely to be in milliseconds.


class _Trial(NamedTuple):
    """The `units` that were recorded on a trial, and their `values` [unit, bin] from the bin `first` on."""

    units: np.ndarray
    first: int
    values: np.ndarray


def from_bins(
    trials: Table,
    values: Iterable[ArrayLike],
    width: float,
    start: float,
    align: str,
    units: Table | None,
    counts: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, Spikes]:
    """The tables and trains, from the arguments of `Recording.from_counts` or `from_signal`."""
    if not 1e-5 <= width < _WIDEST or not np.isfinite(start):
        raise ValueError(
            f"Give width and start in seconds, such as 0.01 and −0.2, not {width!r} and {start!r}"
        )
    table = rules.as_table(trials, "trials")
    if align not in table and align not in ("stim_on", "response"):
        raise ValueError(
            f"The trials have no column {align!r} to align the bins to; add it, or change `align`"
        )
    if align not in table and "rt" in table and align == "response" and "stim_on" not in table:
        table = table.assign(stim_on=0.0)
    elif align not in table and table.columns.intersection(["stim_on", "response"]).empty:
        table = table.assign(**{align: 0.0})
    table = rules.plausible_trials(table.drop(columns=["start", "stop"], errors="ignore"))
    if align not in table:
        raise ValueError(
            f"The bins are aligned to {align!r}; add that column, on the clock of the other events"
        )
    arrays = [np.asanyarray(each) for each in values]
    shapes = {each.shape[:-1] for each in arrays}
    if len(arrays) != len(table) or len(shapes) != 1 or arrays[0].ndim != 2:
        raise ValueError(
            f"The values must be [trial, unit, bin], with the same units on each of the {len(table):,} trials, "
            f"but there are {len(arrays):,} of shape {arrays[0].shape if arrays else ()}; reorder or add axes"
        )
    unit_table = rules.standard_units({"target": np.full(len(arrays[0]), -1)} if units is None else units)
    if len(unit_table) != len(arrays[0]):
        raise ValueError(
            f"The values have {len(arrays[0]):,} units and the table has {len(unit_table):,}; "
            "give them as [trial, unit, bin]"
        )
    rules.check_targets(table, unit_table)
    parts = [_recorded(each, row, counts) for row, each in enumerate(arrays)]
    recorded = np.array([len(part.units) for part in parts])
    bins = np.array([part.values.shape[1] for part in parts])
    zero = table[align].to_numpy(float)
    if (unknown := np.isnan(zero) & (recorded > 0)).any():
        raise ValueError(f"Trial {unknown.argmax()} has bins but no time for {align!r}; drop it, or give one")
    step = int(to_microseconds(width))
    begin = to_microseconds(np.nan_to_num(zero) + start) + step * np.array([part.first for part in parts])
    table = table.assign(start=begin / 1e6, stop=(begin + step * bins) / 1e6, **{BINNED: step / 1e6})
    trial = np.repeat(np.arange(len(parts), dtype=np.int32), recorded)
    unit = np.concatenate([part.units for part in parts]).astype(np.int32)
    rules.trial_spans(table, trial)
    if not counts:
        signal = Ragged(
            bins[trial], np.concatenate([part.values.ravel() for part in parts], dtype=np.float32)
        )
        silent = np.zeros(len(trial), np.int32)
        return table, unit_table, Spikes(trial, unit, silent, silent[:0], signal=signal)
    totals = np.concatenate([part.values.sum(1, dtype=float) for part in parts])
    check_memory(8 * totals.sum(), "Holding these counts", "if they are no spike counts, use from_signal")
    times = [_at_centres(part.values, first, step) for part, first in zip(parts, begin, strict=True)]
    return table, unit_table, Spikes(trial, unit, totals.astype(np.int32), np.concatenate(times))


def _recorded(values: np.ndarray, trial: int, counts: bool) -> _Trial:
    """One trial's values without the NaN that stands for a unit or a bin that was not recorded."""
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"The values of trial {trial} are not numbers; give an array [unit, bin] for each trial"
        )
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    known = ~np.isnan(values)
    units = np.flatnonzero(known.any(1))
    bins = np.flatnonzero(known.any(0))
    first = bins[0] if len(bins) else 0
    kept = values[:, first : bins.max(initial=-1) + 1]
    kept = kept if len(units) == len(values) else kept[units]
    if not np.isfinite(kept).all():
        raise ValueError(
            f"Trial {trial} has a gap or an infinite value; use NaN only for a whole unit on a trial, or for "
            "the bins before and after the trial"
        )
    if counts and ((kept < 0).any() or (kept.dtype.kind == "f" and (kept % 1).any())):
        raise ValueError(
            f"Trial {trial} has a count that is negative or not whole; pad with NaN, and for rates or any "
            "other continuous values use from_signal"
        )
    return _Trial(units, first, kept)


def _at_centres(counts: np.ndarray, begin: int, step: int) -> np.ndarray:
    """Each spike stands at the centre of its bin, so that counting them again gives the same counts."""
    centres = (begin + step // 2 + step * np.arange(counts.shape[1])).astype(np.int32)
    return np.repeat(np.tile(centres, len(counts)), counts.ravel().astype(np.int64))
