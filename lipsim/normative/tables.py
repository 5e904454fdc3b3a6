"""Read a table of trials, and make a simulated one."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import suggest
from lipsim._support.seeds import resolve_seed
from lipsim.recording import Recording

Table: TypeAlias = pd.DataFrame | Recording | Mapping[str, ArrayLike]


def read(
    table: Table, needed: list[str], gaps: tuple[str, ...] = (), labels: tuple[str | None, ...] = ()
) -> pd.DataFrame:
    """The named columns, without the rows that lack one of `needed` or `labels`. `gaps` may hold NaN.

    A label that is None was not asked for.
    Every model here is of one subject, and a mixture of subjects would pass for a noisier one.
    """
    if not isinstance(table, pd.DataFrame | Recording | Mapping):
        raise ValueError(f"Give a DataFrame, a Recording or a dict of columns, not a {type(table).__name__}")
    labels = tuple(name for name in labels if name is not None)
    frame = table.trials if isinstance(table, Recording) else pd.DataFrame(table)
    if "subject" in frame and frame["subject"].nunique() > 1:
        raise ValueError("The table has several subjects; fit each alone, or drop `subject` to pool them")
    if isinstance(table, Recording) and "choice" in frame:
        frame = frame.assign(choice=frame["choice"].where(frame["choice"] >= 0))  # There, −1 means no choice.
    for name in (*needed, *gaps, *labels):
        if isinstance(name, list):
            raise ValueError(f"Name one column, not the list {name}")
        if name not in frame:
            raise ValueError(f"The table has no column {name!r}; {suggest(name, frame.columns)}")
    named = list(dict.fromkeys([*needed, *gaps, *labels]))
    kept = frame[named].dropna(subset=[*needed, *labels]).infer_objects()
    if len(kept) < 3:
        raise ValueError(f"The table has {len(kept)} complete rows of {', '.join(kept)}; give at least 3")
    for name in (*needed, *gaps):
        if not pd.api.types.is_numeric_dtype(kept[name]) or np.isinf(kept[name]).any():
            raise ValueError(f"The column {name!r} must hold finite numbers; recode it")
    return kept.astype(dict.fromkeys([*needed, *gaps], float)).reset_index(drop=True)


def levels(rows: pd.DataFrame, column: str | None, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's level of `column`, and the name of the parameter for each level."""
    if column is None:
        return np.zeros(len(rows), int), [name]
    index, found = pd.factorize(rows[column], sort=True)
    if len(found) > 12:  # More is probably a measurement, and each level costs a parameter.
        raise ValueError(f"The column {column!r} has {len(found)} levels; group them into at most 12")
    return index, [f"{name}[{level}]" for level in found]


def random(seed: int | None) -> tuple[np.random.Generator, int]:
    """A generator of its own, and the seed that reproduces it."""
    chosen = resolve_seed(seed)
    return np.random.default_rng(chosen), chosen


def simulated(seed: int, **columns: ArrayLike) -> pd.DataFrame:
    """A table of trials that remembers its seed in `.attrs["seed"]`."""
    table = pd.DataFrame({name: v if np.ndim(v) == 0 else np.asarray(v) for name, v in columns.items()})
    table.attrs["seed"] = str(seed)
    return table
