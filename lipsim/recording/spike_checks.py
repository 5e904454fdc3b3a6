"""The checks that touch every spike."""

import numpy as np

from lipsim._support.jit import kernel


@kernel
def count_faults(
    trial: np.ndarray, count: np.ndarray, times: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> tuple[int, int]:
    """How often times fall within a train, and how many trains leave their trial's span."""
    falls = outside = first = 0
    for row in range(len(count)):
        if count[row]:
            last = first + count[row] - 1
            outside += (times[first] < start[trial[row]]) | (times[last] > stop[trial[row]])
            falls -= first > 0 and times[first] < times[first - 1]  # A new train may start earlier.
            first = last + 1
    for i in range(len(times) - 1):
        falls += times[i + 1] < times[i]
    return falls, outside
