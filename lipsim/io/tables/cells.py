"""Columns with an array in each cell: MATLAB's cell arrays, and the lists of a DataFrame or Parquet file."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from lipsim._support.messages import suggest

_UNIT = re.compile(r"neuron|unit|cell|cluster|spike|spk|^[nu]_?\d+$", re.IGNORECASE)


def ragged_columns(table: pd.DataFrame) -> list[str]:
    """The columns that hold arrays."""
    return [
        name
        for name, column in table.items()
        if column.dtype == object
        and pd.api.types.infer_dtype(column).startswith("mixed")
        and any(isinstance(cell, np.ndarray | list | tuple) for cell in column)
    ]


def unit_columns(names: Sequence[str], pattern: str | None) -> list[str]:
    """The columns that match a pattern like "neuron_*", or without one, those that are named like units."""
    if pattern is None:
        return [name for name in names if _UNIT.search(name)]
    if found := [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]:
        return found
    raise ValueError(f"No column of arrays matches {pattern!r}; {suggest(pattern, names)}")


def named(name: str, known: Collection[str]) -> str:
    """The column with this name, or with it as the last part of a struct's dotted name."""
    found = [name] if name in known else [one for one in known if one.endswith(f".{name}")]
    if len(found) == 1:
        return found[0]
    raise FileNotFoundError(f"There is no file or column {name!r}; check the name, or {suggest(name, known)}")


def joined(name: str, cells: Sequence[object] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of all cells end to end, and the number in each. None or NaN in place of an array is empty."""
    vectors = [_times(name, cell) for cell in cells]
    times = np.concatenate([np.empty(0), *vectors])
    count = np.array([len(vector) for vector in vectors], np.int64)
    # A train has the time 0 once at most, and ascends. A raster is full of zeros, or of small counts.
    zeros = np.count_nonzero(times == 0) > max(10, 2 * len(count), len(times) / 10)
    small = len(times) > 20 * len(count) and times.max() < 50 and times.min() >= 0  # No bin holds more.
    if zeros or (small and not (times % 1).any() and np.mean(times[1:] < times[:-1]) > 0.2):
        raise ValueError(
            f"{name} looks like a raster, or is padded with zeros, but must hold times alone; turn each "
            "raster r into times, in MATLAB with (repelem(1:numel(r), r) - 0.5) * bin_width"
        )
    return times, count


def _times(name: str, cell: object) -> np.ndarray:
    if cell is None or (isinstance(cell, float) and np.isnan(cell)):
        return np.empty(0)
    values = np.asarray(cell)
    if values.size and (values.dtype.kind not in "biuf" or values.size != max(values.shape, default=1)):
        raise ValueError(f"{name} must hold a vector of times in each cell, and no matrix or text")
    return values.ravel().astype(float, copy=False)  # Unsigned times would wrap when an onset is subtracted.


def events(columns: Sequence[tuple[str, np.ndarray]]) -> pd.DataFrame:
    """The events in one named column of times, or in two, which get the values −1 and 1."""
    if len(columns) > 2:
        raise ValueError("Events come from one column of times, or from two: for choice 0 and for choice 1")
    tables = []
    for (name, cells), value in zip(columns, (-1.0, 1.0), strict=False):
        times, count = joined(name, cells)
        table = pd.DataFrame({"trial": np.repeat(np.arange(len(cells)), count), "time": times})
        tables.append(table.assign(value=value) if len(columns) == 2 else table)
    return pd.concat(tables).dropna()
