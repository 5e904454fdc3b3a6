"""Number labels from 0 in sorted order, with less time and memory than hashing takes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

_CHUNK = 1 << 16
_USUAL_LABELS = 64  # A hash table for every row would not fit in the cache.


def chunks(rows: int) -> list[slice]:
    """Slices that keep the temporaries of a large recording small."""
    return [slice(begin, begin + _CHUNK) for begin in range(0, rows, _CHUNK)]


def number_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`pd.factorize` with sorting. It takes 16 bytes a label, so small whole numbers go through a table."""
    if labels.dtype.kind not in "iu" or labels.min(initial=0) < 0 or labels.max(initial=0) >= len(labels):
        return pd.factorize(labels, sort=True)
    numbers = labels.astype(np.int32)
    return numbers, renumber(numbers, int(labels.max()) + 1).astype(labels.dtype)


def number_rows(columns: Iterable[Any], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the combinations of these columns' values, and a row that has each combination.

    A missing value is a label like any other.
    """
    index = np.zeros(rows, np.int64)
    found = min(rows, 1)
    for column in columns:
        codes, labels = pd.factorize(column, sort=True, use_na_sentinel=False, size_hint=_USUAL_LABELS)
        index = index * len(labels) + codes
        found = len(renumber(index, found * len(labels))) if found > 1 else len(labels)
    member = np.empty(found, np.int64)
    member[index] = np.arange(rows)
    return index, member


def renumber(keys: np.ndarray, limit: int) -> np.ndarray:
    """Return the different keys in order, and replace each key by its place among them. All are under `limit`."""
    if limit > 4 * len(keys):
        keys[:], different = pd.factorize(keys, sort=True)
        return different
    present = np.zeros(limit, bool)
    for rows in chunks(len(keys)):
        present[keys[rows].astype(np.int64, copy=False)] = True
    if not present.all():
        translate(keys, present.cumsum(dtype=keys.dtype) - 1)
    return np.flatnonzero(present)


def translate(keys: np.ndarray, table: np.ndarray) -> None:
    """Replace each key by its entry in the table."""
    for rows in chunks(len(keys)):
        keys[rows] = table.take(keys[rows])
