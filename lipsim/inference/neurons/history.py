"""Each unit's own spike history, as factors on its intensity in windows of time since its last spike."""

from typing import NamedTuple

import numpy as np

from lipsim._support.jit import kernel
from lipsim.model.neurons import HISTORY_EDGES

from .sessions import STEP, Trains

_ENDS = np.append(np.rint(HISTORY_EDGES[1:] * 1e6), 2**40).astype(np.int64)
_BIN = round(STEP * 1e6)
_NONE = np.zeros((0, 0, 0), np.float32)


class Exposure(NamedTuple):
    """A bin adds count·log(drive) − drive·seconds to the log likelihood, and each train adds its `constant`."""

    seconds: np.ndarray  # [bin, trial, unit]: time, weighted by the history's factor.
    constant: np.ndarray  # [trial, unit]: the sum of the factor's logarithm over the spikes.


def exposure(trains: Trains, factors: np.ndarray, level: np.ndarray) -> Exposure:
    """That of units with these factors [unit, window] and mean rates."""
    seconds = np.zeros((trains.last.max(), *trains.sizes.shape), np.float32)
    spikes = np.zeros((*trains.sizes.shape, len(_ENDS)))
    _walk(trains, 0.5e6 / level, 1e-6 * factors, seconds, _NONE, spikes, np.zeros_like(factors))
    return Exposure(seconds, np.einsum("tuw,uw->tu", spikes, np.log(factors)))


def by_window(trains: Trains, drive: np.ndarray, level: np.ndarray) -> np.ndarray:
    """[2, unit, window]: the spikes, and how many a drive [bin, trial, unit] would give with factors of 1."""
    spikes = np.zeros((*trains.sizes.shape, len(_ENDS)))
    expected = np.zeros(spikes.shape[1:])
    _walk(trains, 0.5e6 / level, expected, _NONE, np.ascontiguousarray(drive, np.float32), spikes, expected)
    return np.array([spikes.sum(axis=0), 1e-6 * expected])


def best_factors(sums: np.ndarray) -> np.ndarray:
    """Those that maximise the likelihood. One imagined spike in each window keeps rare ones near Poisson."""
    spikes, expected = sums
    overall = spikes.sum(axis=1, keepdims=True) / np.maximum(expected.sum(axis=1, keepdims=True), 1e-9)
    return (spikes + 1) / (expected + 1 / np.maximum(overall, 1e-9))


@kernel
def _walk(
    trains: Trains,
    waits: np.ndarray,
    factors: np.ndarray,
    seconds: np.ndarray,
    drive: np.ndarray,
    spikes: np.ndarray,
    expected: np.ndarray,
) -> None:
    """Cut each train at its spikes, bins and windows. Fill `seconds`, or else add `drive` to `expected`.

    A train with no earlier spike is taken to have had one waits[unit] before it begins.
    """
    stop = 0
    for trial in range(trains.sizes.shape[0]):
        for unit in range(trains.sizes.shape[1]):
            at = stop
            stop += trains.sizes[trial, unit]
            if not trains.held[trial, unit]:
                continue
            now = trains.first[trial] * _BIN
            latest = now - np.int64(waits[unit])
            while at < stop and trains.times[at] < now:
                latest = np.int64(trains.times[at])
                at += 1
            window = 0
            while latest + _ENDS[window] <= now:
                window += 1
            for step in range(trains.first[trial], trains.last[trial]):
                end = (step + 1) * _BIN
                total = 0.0
                while now < end:
                    spike = np.int64(trains.times[at]) if at < stop else end
                    until = min(end, latest + _ENDS[window], spike)
                    if len(drive):
                        expected[unit, window] += (until - now) * drive[step, trial, unit]
                    else:
                        total += (until - now) * factors[unit, window]
                    now = until
                    if spike == now and now < end:
                        spikes[trial, unit, window] += 1
                        latest = now
                        window = 0
                        at += 1
                    else:
                        window += latest + _ENDS[window] == now
                if not len(drive):
                    seconds[step, trial, unit] = total
