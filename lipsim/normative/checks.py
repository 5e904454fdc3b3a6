"""Check the numbers and arrays that the user passes in."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Floats: TypeAlias = np.ndarray | float
_ROUNDING = 1e-9  # Rounding may leave a covariance lopsided or negative by this share of its size.


def _floats(name: str, value: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length") from None


def single(**values: ArrayLike | None) -> None:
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


def distribution(name: str, value: ArrayLike) -> np.ndarray:
    """Probabilities that add up to 1 along the last axis."""
    array = np.atleast_1d(_floats(name, value))
    within(name, array.round(9), 0, 1)
    if not np.allclose(array.sum(-1), 1, rtol=0, atol=1e-6):  # Six digits, as in single precision.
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
    slack = _ROUNDING * np.abs(array).max(initial=0)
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
