"""LIP pool rates from the decision variable."""

import math

import numpy as np

from lipsim._support.jit import kernel
from lipsim.model import LIP, Diffusion

from .noise import Key, Purpose, normals
from .populations import pool_sizes, spread


def unit_gains(lip: LIP) -> np.ndarray:
    """Each stored unit's rate as a multiple of its pool's: pool 0's units, then pool 1's."""
    return np.concatenate([spread(size, lip.gain_spread) for size in pool_sizes(lip.units)])


def fill_rates(
    key: Key,
    lip: LIP,
    decision: Diffusion,
    dt: float,
    trial: np.ndarray,
    marks: np.ndarray,
    paths: np.ndarray,
    rates: np.ndarray,
) -> None:
    """Write these trials' rates [pool, step]. `marks` is as `_fill` takes it."""
    times = dt * np.arange(marks[1].max() + 1)
    heights = decision.heights(times)
    urgency = lip.gain * (heights[0] - heights) + lip.urgency * times
    dip_steps = round(lip.dip_duration / dt)
    dip = lip.dip * np.sin(np.pi * (np.arange(dip_steps) + 0.5) / max(dip_steps, 1)) ** 2
    latency, kept = math.floor(lip.latency / dt + 1e-9), math.exp(-dt / lip.fall) if lip.fall else 0.0
    _fill(
        key,
        trial,
        marks,
        paths,
        urgency,
        dip,
        latency,
        lip.baseline,
        lip.gain,
        lip.offset_sd,
        lip.rest,
        kept,
        rates,
    )


@kernel
def _fill(
    key: Key,
    trials: np.ndarray,
    marks: np.ndarray,
    paths: np.ndarray,
    urgency: np.ndarray,
    dip: np.ndarray,
    latency: int,
    baseline: float,
    gain: float,
    offset_sd: float,
    rest: float,
    kept: float,
    rates: np.ndarray,
) -> None:
    """marks[:, trial] are: where its x begins in `paths`, and its decision steps; where it begins in `rates`,
    and its number of steps there; and the steps among those at which the stimulus and the saccade come."""
    for row in range(len(trials)):
        path, decided = marks[0, row], marks[1, row]
        begin, steps = marks[2, row], marks[3, row]
        shown, saccade = marks[4, row] + latency, min(marks[5, row], steps)
        offsets = normals(key, trials[row], Purpose.RATE_OFFSET.value, 0, 0)
        for pool in range(2):
            level, slope = baseline + offset_sd * offsets[pool], gain * (2 * pool - 1)
            rate = level
            for n in range(saccade):
                t = max(min(n - shown, decided), 0)
                rate = level + slope * paths[path + t] + urgency[t]
                if 0 < shown - n <= len(dip):
                    rate -= dip[shown - n - 1]
                rate = rates[pool, begin + n] = max(rate, 0.0)
            for n in range(saccade, steps):
                rate = rates[pool, begin + n] = max(rest + kept * (rate - rest), 0.0)
