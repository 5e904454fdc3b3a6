"""Compiled loops that carry spikes between one clock, in seconds, and their trials' clocks, in microseconds."""

import numpy as np

from lipsim._support.jit import kernel


@kernel
def find_runs(
    train: np.ndarray,
    trial: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    allowed: np.ndarray,
    totals: np.ndarray,
) -> tuple[np.ndarray, int, int]:
    """One unit's runs of spikes in the `allowed` trials, as rows of (trial, first spike, count).

    Each trial has a span of microseconds, ends included. `train` and `start` ascend. Each run adds 1 and its
    count to totals[trial]. The numbers returned are the distinct spikes in any span, and in the runs.
    """
    runs = np.empty((allowed.sum(), 3), np.int64)
    n_runs = in_spans = in_runs = 0
    begin = end = spans_end = runs_end = 0
    for span in range(len(trial)):
        if span and start[span] > stop[span - 1]:
            begin = end
        while begin < len(train) and np.rint(train[np.uint64(begin)] * 1e6) < start[span]:
            begin += 1
        # Overlapping trials share spikes, so search on from the last one's end, unless this trial ends sooner.
        end = max(end, begin) if span and stop[span] >= stop[span - 1] else begin
        while end < len(train) and np.rint(train[np.uint64(end)] * 1e6) <= stop[span]:
            end += 1
        in_spans += max(end - max(begin, spans_end), 0)
        spans_end = max(end, spans_end)
        if end > begin and allowed[span]:
            in_runs += max(end - max(begin, runs_end), 0)
            runs_end = max(end, runs_end)
            runs[n_runs, 0] = trial[span]
            runs[n_runs, 1] = begin
            runs[n_runs, 2] = end - begin
            n_runs += 1
            totals[trial[span], 0] += 1
            totals[trial[span], 1] += end - begin
    return runs[:n_runs], in_spans, in_runs


@kernel
def copy_runs(
    train: np.ndarray,
    runs: np.ndarray,
    unit: int,
    n_units: int,
    zero: np.ndarray,
    free: np.ndarray,
    pairs: np.ndarray,
    sizes: np.ndarray,
    times: np.ndarray,
) -> None:
    """Add one unit's `runs` to their trials, in microseconds from each trial's `zero`.

    free[trial] holds the trial's next place in `pairs` and `sizes`, and in `times`, and is moved on.
    """
    for run in range(len(runs)):
        trial = runs[run, 0]
        source = np.uint64(runs[run, 1])
        count = runs[run, 2]
        pairs[free[trial, 0]] = trial * n_units + unit
        sizes[free[trial, 0]] = count
        target = np.uint64(free[trial, 1])
        origin = np.float64(zero[trial])
        for spike in range(np.uint64(count)):
            times[target + spike] = np.int32(np.rint(train[source + spike] * 1e6) - origin)
        free[trial, 0] += 1
        free[trial, 1] += count


@kernel
def join_runs(times: np.ndarray, first: np.ndarray, count: np.ndarray, zero: np.ndarray) -> np.ndarray:
    """The reverse of `copy_runs`: the runs end to end, in seconds on the clock on which their zeros lie."""
    seconds = np.empty(count.sum())
    target = np.uint64(0)
    for run in range(len(first)):
        source = np.uint64(first[run])
        origin = np.float64(zero[run])
        for spike in range(np.uint64(count[run])):
            seconds[target + spike] = (times[source + spike] + origin) / 1e6
        target += np.uint64(count[run])
    return seconds


@kernel
def deal(times: np.ndarray, unit: np.ndarray, out: np.ndarray, ends: np.ndarray) -> None:
    """Sort `times` into `out` by unit alone. `ends` begins as zeros, and is left with where each unit ends."""
    for own in unit:
        ends[own] += 1
    total = 0
    for own in range(len(ends)):
        size = ends[own]
        ends[own] = total
        total += size
    for spike in range(len(times)):
        out[ends[unit[spike]]] = times[spike]
        ends[unit[spike]] += 1


@kernel
def in_spans(seconds: np.ndarray, trial: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Whether each spike lies in its trial's span of microseconds."""
    inside = np.empty(len(seconds), np.bool_)
    for spike in range(len(seconds)):
        time = np.rint(seconds[spike] * 1e6)
        inside[spike] = (time >= start[trial[spike]]) & (time <= stop[trial[spike]])
    return inside


@kernel
def pack(
    seconds: np.ndarray,
    trial: np.ndarray,
    unit: np.ndarray,
    n_units: int,
    zero: np.ndarray,
    inside: np.ndarray,
    packed: np.ndarray,
) -> bool:
    """Fill `packed` with pair·2³² + microseconds from the trial's `zero`, for spikes `inside`. Do they ascend?"""
    filled = falls = 0
    previous = -(1 << 32)
    for spike in range(len(seconds)):
        if inside[spike]:
            time = np.int64(np.rint(seconds[spike] * 1e6)) - zero[trial[spike]]
            both = ((trial[spike] * n_units + unit[spike]) << 32) + time
            falls += both < previous
            packed[filled] = previous = both
            filled += 1
    return falls == 0


@kernel
def unpack(packed: np.ndarray, times: np.ndarray, ends: np.ndarray) -> int:
    """Split sorted `packed` into `times` and runs, and count the runs.

    Their pairs overwrite the start of `packed`, and where each one ends goes into `ends`.
    """
    run = previous = -1
    for spike in range(len(packed)):
        time = np.int32(packed[spike])
        pair = (packed[spike] - time) >> 32
        times[spike] = time
        run += pair != previous
        packed[np.uint64(run)] = previous = pair
        ends[np.uint64(run)] = spike + 1
    return run + 1
