"""Compiled loops over the runs of one unit's spikes that fall in trials. Trains are sorted, in seconds."""

import numpy as np

from lipsim._support.jit import kernel


@kernel
def find_runs(train: np.ndarray, start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first spike and the count in each span of microseconds, ends included. `start` ascends."""
    first, count = np.empty(len(start), np.int64), np.empty(len(start), np.int64)
    begin = end = 0
    for span in range(len(start)):
        while begin < len(train) and np.rint(train[begin] * 1e6) < start[span]:
            begin += 1
        while end < len(train) and np.rint(train[end] * 1e6) <= stop[span]:
            end += 1
        while end > 0 and np.rint(train[end - 1] * 1e6) > stop[span]:  # This trial lies inside the last.
            end -= 1
        first[span], count[span] = begin, end - begin
    return first, count


@kernel
def copy_runs(
    train: np.ndarray, first: np.ndarray, count: np.ndarray, zero: np.ndarray, to: np.ndarray, out: np.ndarray
) -> None:
    """Write each run at out[to], in microseconds from its `zero`."""
    for run in range(len(first)):
        source = np.uint64(first[run])
        target = np.uint64(to[run])
        origin = np.float64(zero[run])
        for spike in range(np.uint64(count[run])):
            out[target + spike] = np.int32(np.rint(train[source + spike] * 1e6) - origin)
