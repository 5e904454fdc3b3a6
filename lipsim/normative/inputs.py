"""Check what the user passes in, and label what is simulated."""

import numbers
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import suggest
from lipsim._support.seeds import resolve_seed
from lipsim.recording import Recording

Table: TypeAlias = pd.DataFrame | Recording | Mapping[str, Any]


def _floats(name: str, value: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length") from None


def single(**values: Any) -> None:
    """Refuse an array where one number is meant, as it might broadcast against the wrong axis."""
    for name, value in values.items():
        if value is None or _floats(name, value).ndim:
            raise ValueError(f"{name} must be one number; call once for each value")


def sequence(name: str, value: ArrayLike) -> np.ndarray:
    """One value for each trial. Flattening a matrix would join runs, or mix columns."""
    array = _floats(name, value)
    if array.squeeze().ndim > 1 or not array.size:
        raise ValueError(f"{name} must have one value for each trial, not the shape {array.shape}")
    return array.ravel()


def within(name: str, value: ArrayLike, low: float = -np.inf, high: float = np.inf) -> Any:
    """`value` as finite floats from `low` to `high`."""
    array = _floats(name, value)
    bad = ~(np.isfinite(array) & (array >= low) & (array <= high))
    if bad.any():
        span = f" from {low:g} to {high:g}" if high < np.inf else f" and at least {low:g}" * (low > -np.inf)
        raise ValueError(f"{name} must be finite{span}, not {array[bad][0]:g}")
    return array[()]


def positive(name: str, value: ArrayLike, infinite: bool = False) -> Any:
    """`value` as floats above zero."""
    array = _floats(name, value)
    bad = ~((array > 0) & (infinite | np.isfinite(array)))
    if bad.any():
        raise ValueError(f"{name} must be {'' if infinite else 'finite and '}above 0, not {array[bad][0]:g}")
    return array[()]


def whole(name: str, value: Any, most: int = 10**7) -> int:
    """A count of trials, steps or samples."""
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def distribution(name: str, value: ArrayLike) -> np.ndarray:
    """Probabilities that add up to 1 along the last axis."""
    array = np.atleast_1d(_floats(name, value))
    within(name, array.round(9), 0, 1)
    if not np.allclose(array.sum(-1), 1, rtol=0, atol=1e-6):
        raise ValueError(f"{name} must add up to 1 along the last axis; divide by the sum")
    return np.maximum(array, 0) / np.maximum(array, 0).sum(-1, keepdims=True)


def normalised(name: str, weights: ArrayLike) -> np.ndarray:
    """Weights of any scale as probabilities along the last axis."""
    array = np.atleast_1d(within(name, weights, 0))
    if not (array.sum(-1) > 0).all():
        raise ValueError(f"{name} is zero everywhere; check that the grid covers the possible values")
    return array / array.sum(-1, keepdims=True)


def covariance(name: str, value: ArrayLike, size: int) -> np.ndarray:
    """A covariance matrix from one variance, a variance for each axis, or the matrix (or a stack of them)."""
    array = np.asarray(within(name, value))
    if array.shape in ((), (size,)):
        array = np.eye(size) * array
    if array.shape[-2:] != (size, size):
        raise ValueError(f"{name} must be a variance, {size} variances or a {size} × {size} matrix")
    slack = 1e-9 * np.abs(array).max(initial=0)
    lowest = array if size == 1 else np.linalg.eigvalsh(array)
    if (np.abs(array - array.swapaxes(-1, -2)) > slack).any() or (lowest < -slack).any():
        raise ValueError(f"{name} must be symmetric, with no negative variance in any direction")
    return array


def matrix(name: str, value: ArrayLike, rows: int | None = None, columns: int | None = None) -> np.ndarray:
    """A finite matrix. A flat list is a column if only `rows` is known, and otherwise a row."""
    array = np.atleast_1d(within(name, value))
    if array.ndim == 1:
        array = array[:, None] if columns is None and rows not in (None, 1) else array[None]
    if array.shape != (rows or len(array), columns or array.shape[-1]) or not array.size:
        raise ValueError(f"{name} must have shape ({rows or 'any'}, {columns or 'any'}), not {array.shape}")
    return array


def read(
    table: Table,
    needed: list[str],
    gaps: tuple[str, ...] = (),
    labels: tuple[str, ...] = (),
) -> pd.DataFrame:
    """The named columns, without the rows that lack one of `needed` or `labels`. `gaps` may hold NaN.

    Every model here is of one subject, and a mixture of subjects would pass for a noisier one.
    """
    if not isinstance(table, pd.DataFrame | Recording | Mapping):
        raise ValueError(f"Give a DataFrame, a Recording or a dict of columns, not a {type(table).__name__}")
    frame = table.trials if isinstance(table, Recording) else pd.DataFrame(table)
    if "subject" in frame and frame["subject"].nunique() > 1:
        raise ValueError(
            "The table has several subjects; fit each alone, or to pool them, drop the column `subject`"
        )
    if isinstance(table, Recording) and "choice" in frame:
        frame = frame.assign(choice=frame["choice"].where(frame["choice"] >= 0))  # There, −1 means no choice.
    for name in (*needed, *gaps, *labels):
        if isinstance(name, list):
            raise ValueError(f"Name one column, not the list {name}")
        if name not in frame:
            raise ValueError(f"The table has no column {name!r}; {suggest(name, frame.columns)}")
    kept = (
        frame[list(dict.fromkeys([*needed, *gaps, *labels]))]
        .dropna(subset=[*needed, *labels])
        .infer_objects()
    )
    if len(kept) < 3:
        raise ValueError(
            f"The table has {len(kept)} complete rows of {', '.join(kept)}; at least 3 are needed"
        )
    for name in (*needed, *gaps):
        if not pd.api.types.is_numeric_dtype(kept[name]) or np.isinf(kept[name]).any():
            raise ValueError(f"The column {name!r} must hold finite numbers; recode it")
    return kept.astype(dict.fromkeys([*needed, *gaps], float)).reset_index(drop=True)


def binary(name: str, value: ArrayLike) -> np.ndarray:
    """Answers coded 0 and 1, with NaN for none."""
    array = _floats(name, value)
    if not ((array == 0) | (array == 1) | np.isnan(array)).all():
        raise ValueError(f"{name} must be 0 or 1; recode −1/1 or 1/2, and make missing answers NaN")
    return array


def indices(name: str, value: ArrayLike, count: int) -> np.ndarray:
    """On each trial, one of `count` states, actions or observations."""
    array = within(name, sequence(name, value), 0, count - 1)
    if (array % 1).any():
        raise ValueError(f"{name} must be whole numbers, counted from 0")
    return array.astype(np.int64)


def levels(rows: pd.DataFrame, column: str | None, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's level of `column`, and the name of the parameter for each level."""
    if column is None:
        return np.zeros(len(rows), int), [name]
    index, found = pd.factorize(rows[column], sort=True)
    if len(found) > 12:
        raise ValueError(f"The column {column!r} has {len(found)} levels; group them into at most 12")
    return index, [f"{name}[{level}]" for level in found]


def random(seed: int | None) -> tuple[np.random.Generator, int]:
    """A generator of its own, and the seed that reproduces it."""
    chosen = resolve_seed(seed)
    return np.random.default_rng(chosen), chosen


def simulated(seed: int, **columns: Any) -> pd.DataFrame:
    """A table of trials that remembers its seed in `.attrs["seed"]`."""
    table = pd.DataFrame({name: v if np.ndim(v) == 0 else np.asarray(v) for name, v in columns.items()})
    table.attrs["seed"] = str(seed)
    return table
