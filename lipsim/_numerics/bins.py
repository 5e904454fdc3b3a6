"""Bins of equal counts."""

import numpy as np


def quantile_bins(values: np.ndarray, most: int) -> np.ndarray:
    """Each value's bin, numbered upward from 0 with none empty. Equal values share a bin.

    If there are no more than `most` distinct values, each has its own.
    """
    distinct, index = np.unique(values, return_inverse=True)
    if len(distinct) <= most:
        return index
    edges = np.quantile(values, np.arange(1, most) / most)
    return np.unique(np.searchsorted(edges, distinct), return_inverse=True)[1][index]
