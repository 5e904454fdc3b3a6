"""Bins of equal counts."""

import numpy as np


def quantile_bins(values: np.ndarray, most: int) -> np.ndarray:
    """Each value's bin, numbered upward from 0 with none empty. Equal values share a bin.

    If there are no more than `most` distinct values, each has its own.
    """
    distinct = np.unique(values)
    edges = distinct if len(distinct) <= most else _edges(values, most)
    filled = np.unique(np.searchsorted(edges, distinct))
    return np.searchsorted(edges[filled[:-1]], values)


def signed_bins(values: np.ndarray, each_side: int) -> np.ndarray:
    """Number bins of finite values from −each_side to each_side: mirror images, about equally full."""
    sizes = np.abs(values[values != 0])
    edges = np.unique(_edges(sizes, each_side)) if len(sizes) else sizes
    # Sums that differ only by rounding stay on one side of an edge.
    return (np.sign(values) * (1 + np.searchsorted(edges + 1e-9, np.abs(values)))).astype(np.int64)


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    return np.quantile(values, np.arange(1, bins) / bins)
