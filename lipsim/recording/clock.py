"""Integer microseconds, in which bin edges are exact."""

import numpy as np
from numpy.typing import ArrayLike

CLOCK_LIMIT = 2000.0
"""Seconds from a trial clock's zero within which its spikes must lie, so that they fit in 32 bits."""


def to_microseconds(seconds: ArrayLike) -> np.ndarray:
    """Finite times, rounded to int64 microseconds. Any dtype and byte order is widened first."""
    return np.rint(np.asarray(seconds, np.float64) * 1e6).astype(np.int64)
