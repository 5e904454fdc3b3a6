"""Compiled loops that put spike times, or a signal's samples, into bins."""

import numpy as np
import pandas as pd

from lipsim._support.jit import kernel
from lipsim.recording import Spikes
from lipsim.recording.trials import BINNED

from .censoring import event_times

_RUN = 1 << 12  # Spikes whose bins are found together.


def bin_trains(
    spikes: Spikes, trials: pd.DataFrame, rows: slice, origin: np.ndarray, width: float, out: np.ndarray
) -> None:
    """Fill out[train, bin] for the trains `rows`, with bins of `width` seconds from each one's `origin` in µs."""
    if spikes.signal is None:
        sizes = spikes.count[rows]
        slots = np.empty(_RUN + int(sizes.max()), np.uint32)
        tally = np.empty(out.shape[1] + 8, np.uint32)
        _bin_spikes(spikes.read(rows), sizes, origin, width * 1e6, (slots, tally), out)
        return
    start, step = (event_times(trials, name, check=False)[spikes.trial[rows]] for name in ("start", BINNED))
    first = start + step // 2 - origin
    _bin_samples(spikes.signal.read(rows), spikes.signal.count[rows], first, step, width * 1e6, out)


@kernel
def _bin_spikes(
    times: np.ndarray,
    sizes: np.ndarray,
    origin: np.ndarray,
    width: float,
    work: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Count trains into out[train, bin], where bins start at origin[train].

    Spikes outside the window go to eight spare slots of the tally in turn, so that no addition waits for another.
    """
    slots, tally = work
    bins = out.shape[1]
    scale = 1 / width
    begin = 0
    train = 0
    while train < len(sizes):
        # The trains that share an origin find their slots in one long loop, which vectorises well.
        stop = train
        size = 0
        while stop < len(sizes) and origin[stop] == origin[train] and size < _RUN:
            size += sizes[stop]
            stop += 1
        shift = 0.5 - origin[train]  # Half a microsecond keeps every whole time clear of an edge.
        counted = shift > -np.inf  # A trial without the event has nothing to count.
        for spike in range(size * counted):
            position = (times[np.uint64(begin + spike)] + shift) * scale
            inside = (position >= 0.0) & (position < bins)
            slots[spike] = np.int32(position) if inside else np.int32(bins + (spike & 7))
        first = np.uint64(0)
        for row in range(np.uint64(train), np.uint64(stop)):
            for slot in range(bins):
                tally[slot] = 0
            last = first + np.uint64(sizes[row] * counted)
            for each in range(first, last):
                tally[slots[each]] += 1
            first = last
            for slot in range(bins):
                out[row, slot] = tally[slot]
        begin += size
        train = stop


@kernel
def _bin_samples(
    samples: np.ndarray, sizes: np.ndarray, first: np.ndarray, step: np.ndarray, width: float, out: np.ndarray
) -> None:
    """Integrate each train's samples into out[train, bin]. The first lies first[train] after the bins' start."""
    out[:] = 0.0
    begin = 0
    for train in range(len(sizes)):
        for sample in range(sizes[train]):
            position = (first[train] + sample * step[train] + 0.5) / width
            if 0 <= position < out.shape[1]:
                out[train, int(position)] += samples[begin + sample] * (step[train] / 1e6)
        begin += sizes[train]
