"""Spikes that depend on the unit's own earlier spikes, at a mean rate that does not.

After each spike a unit integrates drive × history[time since the spike] until that reaches a threshold, which is
gamma distributed with mean 1 and variance φ. With φ = 1 the product is the unit's intensity, and with a flat
history the unit is the gamma process of `renewal.py`. The drive is whatever gives the unit's rate as its mean.

Each threshold is the gamma quantile of a normal deviate. Adaptation correlates successive deviates negatively
(Farkhooi, Strube-Bloss & Nawrot 2009), which leaves the distribution of intervals as it is.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64
from scipy.special import gammainc, gammaincc, gammainccinv, ndtr

from lipsim._numerics.float32 import log32
from lipsim._support.jit import inlined, kernel
from lipsim.model import LIP
from lipsim.model.neurons import HISTORY_EDGES
from lipsim.theory.draws import Purpose
from lipsim.theory.hazard import LOG_RATES, log_drives, scaled

from ..noise import Key, fill_normals, normal_pair, random_bits, uniform

_REACH = 7.0  # Thresholds are tabulated for deviates within ± this,
_PER_SD = 32.0  # at so many points in each SD.
_DEVIATES = np.linspace(-_REACH, _REACH, int(2 * _REACH * _PER_SD) + 1)
_RARE = 4.0  # In choosing a train's first interval, the few larger deviates count as this one.
_LOG_RATES = np.linspace(LOG_RATES[0], LOG_RATES[-1], 4 * len(LOG_RATES))  # Regular units need a fine grid.
_LEAST_DRIVE = 1e-6  # So that a train which starts silent still has a last spike.
_BATCH = 64  # Of deviates drawn at a time.
_LANES = 16  # Trains that take turns to fire.
_AHEAD = 16  # Frames searched at once for a spike, so that the processor need not guess at each.


class SpikingLaw(NamedTuple):
    """How each unit turns its rate into spikes. Units of one kind share a row of each table."""

    kind: np.ndarray  # [unit]
    edges: np.ndarray  # Where the windows of time since the last spike begin.
    history: np.ndarray  # [kind, window]
    thresholds: np.ndarray  # [kind, deviate]
    boost: np.ndarray  # [kind, rate]: the drive over the rate, at _LOG_RATES.
    adaptation: float


def history_law(history: np.ndarray, edges: np.ndarray = HISTORY_EDGES) -> SpikingLaw:
    """That of units which are Poisson, apart from their factors [unit, window]."""
    history = scaled(history)
    exponential = np.repeat(_gamma_quantiles(np.ones(1)), len(history), axis=0)
    drives = (np.interp(_LOG_RATES, LOG_RATES, log_drives(row[None], edges)[0]) for row in history)
    boost = np.array([np.exp(drive - _LOG_RATES) for drive in drives])
    return SpikingLaw(np.arange(len(history)), edges, history, exponential, boost, 0.0)


def spiking_law(lip: LIP, phi: np.ndarray) -> SpikingLaw:
    if lip.table and lip.table.history:
        return history_law(np.array(lip.table.history))
    distinct, kind = np.unique(phi, return_inverse=True)
    thresholds = _gamma_quantiles(distinct)
    widths = np.array([lip.refractory, lip.burst_time if lip.burst else 0, np.inf])
    factors = scaled(np.array([[0, 1 + lip.burst, 1]]))[0, widths > 0]
    edges = np.append(0, widths[widths > 0][:-1].cumsum())
    boost = np.array([_boost(value, edges, factors) for value in distinct])
    return SpikingLaw(kind, edges, np.tile(factors, (len(distinct), 1)), thresholds, boost, lip.adaptation)


def _gamma_quantiles(phi: np.ndarray) -> np.ndarray:
    return phi[:, None] * gammainccinv(1 / phi[:, None], ndtr(-_DEVIATES))


def _boost(phi: float, edges: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The drive over the rate at _LOG_RATES, from the mean interval that each of many drives gives."""
    tried = np.arange(_LOG_RATES[0], _LOG_RATES[-1] + 8, _LOG_RATES[1] - _LOG_RATES[0])
    intensities = np.exp(tried)[:, None] * factors
    offered = np.cumsum(intensities[:, :-1] * np.diff(edges), axis=1)
    # The mean of min(threshold, offered): how much of its threshold a unit has used by each edge.
    used = gammainc(1 / phi + 1, offered / phi) + offered * gammaincc(1 / phi, offered / phi)
    interval = (np.diff(used, prepend=0, append=1) / intensities).sum(axis=1)
    return np.exp(np.interp(_LOG_RATES, -np.log(interval), tried) - _LOG_RATES)


def history_spikes(
    key: Key,
    law: SpikingLaw,
    rates: np.ndarray,
    frame: float,
    trials: np.ndarray,
    frames: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Counts [trial, unit], and all spikes in microseconds, from rates [trial, unit, frame] laid end to end.

    Each rate holds for `frame` seconds. The last four have a value for each trial.
    """
    capacity = int(1.1 * frame * rates.sum()) + 10_000
    counts = np.empty(len(trials) * len(law.kind), np.int32)
    while True:
        times = np.empty(capacity, np.int32)
        total = _fire(key, law, rates, frame, trials, frames, frames.max(), start, stop, counts, times)
        if total >= 0:
            return counts.reshape(len(trials), len(law.kind)), times[:total]
        capacity *= 2


@inlined
def _lookup(table: np.ndarray, row: int, place: float) -> float:
    """Linear interpolation at a fractional index that is not negative."""
    below = min(int(place), table.shape[1] - 2)
    low = table[uint64(row), uint64(below)]
    return low + (place - below) * (table[uint64(row), uint64(below + 1)] - low)


@inlined
def _threshold(quantiles: np.ndarray, kind: int, deviate: float) -> float:
    return _lookup(quantiles, kind, max((deviate + _REACH) * _PER_SD, 0.0))


@kernel
def _integrate(
    rates: np.ndarray, frame: float, boost: np.ndarray, kind: int, places: np.ndarray, out: np.ndarray
) -> None:
    """The drive's integral up to each edge of a frame, and then more than any. `places` is room to work in."""
    lowest = float32(_LOG_RATES[0])
    per_log = float32(1 / (_LOG_RATES[1] - _LOG_RATES[0]))
    highest = float32(len(_LOG_RATES) - 1)
    for j in range(len(rates)):
        places[j] = min(max((log32(rates[j]) - lowest) * per_log, float32(0)), highest)
    total = 0.0
    out[0] = total
    for j in range(len(rates)):
        total += rates[j] * frame * _lookup(boost, kind, places[j])
        out[j + 1] = total
    for j in range(len(rates), len(rates) + _AHEAD):
        out[j + 1] = 1e300


@inlined
def _steady_interval(needed: float, edges: np.ndarray, history: np.ndarray) -> float:
    """How long the history's integral takes to reach `needed`."""
    window = 0
    while window + 1 < len(edges) and needed > history[window] * (edges[window + 1] - edges[window]):
        needed -= history[window] * (edges[window + 1] - edges[window])
        window += 1
    return edges[window] + needed / history[window]


@inlined
def _opening(
    key: Key,
    trial: int,
    unit: int,
    drive: float,
    edges: np.ndarray,
    history: np.ndarray,
    quantiles: np.ndarray,
    kind: int,
) -> tuple[float, float]:
    """In equilibrium, time starts at a uniform point of a length-biased interval. Its deviate, and that point."""
    longest = _steady_interval(_threshold(quantiles, kind, _RARE) / drive, edges, history)
    tries = np.int64(0)
    while True:
        a, b, c, d = random_bits(key, trial, Purpose.FIRST_THRESHOLD.value, unit, tries)
        deviate = np.float64(normal_pair(a, b)[0])
        interval = _steady_interval(_threshold(quantiles, kind, deviate) / drive, edges, history)
        if uniform(c) * longest < interval:
            return deviate, uniform(d) * interval
        tries += 1


@inlined
def _time_of(paths: np.ndarray, lane: np.uint64, j: np.uint64, level: float) -> float:
    """When a lane's integral reaches this level, which is in frame j or later."""
    passed = uint64(_AHEAD)
    while passed == _AHEAD:
        passed = uint64(0)
        for ahead in range(1, _AHEAD + 1):
            passed += uint64(paths[lane, j + uint64(ahead)] <= level)
        j += passed
    return np.int64(j) + (level - paths[lane, j]) / (paths[lane, j + uint64(1)] - paths[lane, j])


@kernel
def _fire(
    key: Key,
    law: SpikingLaw,
    rates: np.ndarray,
    frame: float,
    trials: np.ndarray,
    frames: np.ndarray,
    longest: int,
    start: np.ndarray,
    stop: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write every train and return the number of spikes, or −1 if `out` is too short. Time is in frames.

    A spike must wait for the arithmetic of the one before it. So trains take turns, and the processor overlaps them.
    """
    kinds, _, history, quantiles, boost, adaptation = law
    width = min(_LANES, max(len(counts), 1))
    rows = np.empty(width, np.int64)  # Each lane has its train's row of `trials`,
    units = np.empty(width, np.int64)  # its unit,
    end = np.empty(width)  # the time at which it ends,
    paths = np.empty((width, longest + 1 + _AHEAD))  # the integral of its drive,
    whole = np.empty(width)  # that integral at the end,
    earlier = np.empty(width)  # the drive before the trial,
    last = np.empty(width)  # the time of its last spike,
    integral = np.empty(width)  # the integral then,
    deviate = np.empty(width)  # and the deviate of its present threshold.
    deviates = np.empty((width, _BATCH), float32)
    times = np.empty((width, len(out) // width))
    firing = np.empty(width, np.int64)  # The lanes whose trains go on.
    places = np.empty(longest, float32)
    edges = law.edges / frame
    fresh = math.sqrt(1 - adaptation**2)
    at = 0
    total = 0
    for first in range(0, len(counts), width):
        lanes = left = min(width, len(counts) - first)
        for i in range(lanes):
            row = rows[i] = (first + i) // len(kinds)
            unit = units[i] = (first + i) % len(kinds)
            kind = kinds[unit]
            _integrate(rates[at : at + frames[row]], frame, boost, kind, places, paths[i])
            at += frames[row]
            end[i] = min((stop[row] - start[row]) / (frame * 1e6), frames[row])
            whole[i] = _lookup(paths, i, end[i])
            earlier[i] = max(paths[i, 1], _LEAST_DRIVE)
            deviate[i], age = _opening(
                key, trials[row], unit, earlier[i], edges, history[kind], quantiles, kind
            )
            last[i] = -age
            integral[i] = -age * earlier[i]
            firing[i] = i
        fired = np.int64(0)
        while left:
            if fired == times.shape[1]:
                return -1
            for turn in range(left if fired % _BATCH == 0 else 0):
                i = firing[turn]
                fill_normals(key, trials[rows[i]], Purpose.THRESHOLD.value, units[i], fired, deviates[i])
            turns = left
            left = 0
            for turn in range(turns):
                i = firing[turn]
                lane = uint64(i)  # Unsigned, it needs no check for a negative index.
                kind = kinds[uint64(units[lane])]
                needed = _threshold(quantiles, kind, deviate[lane])
                reached = integral[lane]
                window = 0
                while window + 1 < len(edges):
                    edge = min(last[lane] + edges[window + 1], end[lane])
                    further = _lookup(paths, i, edge) if edge >= 0 else edge * earlier[lane]
                    available = history[uint64(kind), window] * (further - reached)
                    if needed < available:
                        break
                    needed -= available
                    reached = further
                    window += 1
                j = uint64(np.int64(max(last[lane], 0.0)))
                integral[lane] = max(reached + needed / history[uint64(kind), window], paths[lane, j])
                if integral[lane] < whole[lane]:
                    times[lane, fired] = last[lane] = _time_of(paths, lane, j, integral[lane])
                    deviate[lane] = fresh * deviates[lane, fired % _BATCH] - adaptation * deviate[lane]
                    firing[uint64(left)] = i
                    left += 1
                else:
                    counts[first + i] = fired
            fired += 1
        for i in range(lanes):
            if total + counts[first + i] > len(out):
                return -1
            for spike in range(counts[first + i]):
                out[uint64(total + spike)] = start[rows[i]] + np.int64(times[i, spike] * frame * 1e6)
            total += counts[first + i]
    return total
