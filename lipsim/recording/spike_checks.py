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


@kernel
def count_repeats(unit: np.ndarray, count: np.ndarray, times: np.ndarray, n_units: int) -> np.ndarray:
    """Five rows, with a column for each unit.

    They hold its shortest interval above zero; its intervals of zero; those about as long as the shortest;
    the short ones that are no multiple of it; and its trains in which some time has no twin.
    """
    found = np.zeros((5, n_units), np.int64)
    shortest, repeats, neighbours, off_grid, unpaired = found
    shortest[:] = 1 << 32
    ends = np.cumsum(count.astype(np.int64))
    closest = np.empty(len(count), np.uint32)  # Each train's shortest interval, which may be zero.
    for row in range(len(count)):
        train = times[ends[row] - count[row] : ends[row]]
        least = below = np.uint32(0xFFFFFFFF)
        for i in range(len(train) - 1):
            interval = np.uint32(train[i + 1] - train[i])
            least = min(least, interval)
            below = min(below, np.uint32(interval - np.uint32(1)))  # Zero wraps around, and so never wins.
        closest[row] = least
        shortest[unit[row]] = min(shortest[unit[row]], np.int64(below) + 1)
    for row in range(len(count)):
        train = times[ends[row] - count[row] : ends[row]]
        own = unit[row]
        paired = 0
        for i in range(len(train) - 1 if closest[row] < 4 * shortest[own] else 0):
            interval = np.int64(train[i + 1]) - train[i]
            if interval == 0:
                repeats[own] += 1
                paired += i % 2 == 0
            elif interval < 4 * shortest[own]:
                ticks = interval / shortest[own]
                near = abs(ticks - np.rint(ticks)) < 0.05 * ticks  # A tick need not be whole microseconds.
                neighbours[own] += near and ticks < 1.5
                off_grid[own] += not near
        unpaired[own] += 2 * paired < len(train)
    return found
