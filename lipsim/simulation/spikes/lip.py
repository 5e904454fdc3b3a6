"""LIP pool rates from the decision variable."""

import math

import numpy as np

from lipsim._support.jit import inlined, kernel
from lipsim.model import LIP, Model
from lipsim.model.neurons import unit_rate

from .populations import pool_sizes, spread

compiled_rate = inlined(unit_rate)

# The response to the targets begins and rises as LIP's does, in seconds.
_VISUAL_LATENCY = 0.05
_VISUAL_RISE = 0.03


def unit_gains(lip: LIP, pools: int) -> np.ndarray:
    """Each stored unit's rate as a multiple of its pool's, pool by pool."""
    return np.concatenate([spread(size, lip.gain_spread) for size in pool_sizes(lip.units, pools)])


def fill_rates(
    model: Model, dt: float, marks: np.ndarray, signal: np.ndarray, offsets: np.ndarray, rates: np.ndarray
) -> None:
    """Write some trials' rates [pool, step], from `signal` [step, accumulator]. `marks` is as `_fill` takes it."""
    lip = model.neurons
    assert lip is not None
    times = dt * np.arange(marks[1].max() + 1)
    heights = model.decision.heights(times)
    collapse = lip.gain * (heights[0] - heights) if lip.encodes == "evidence" else 0
    latency = math.floor(lip.latency / dt + 1e-9)
    onset = round(model.task.before / dt)
    # Before the decision shows: `present` is how far the targets have taken the rate from rest.
    clock = dt * (np.arange(onset + latency) - onset)
    since = (
        np.full(len(clock), 1e3)
        if model.task.foreperiod is None
        else clock + model.task.foreperiod - _VISUAL_LATENCY
    )
    since = np.maximum(since, 0) / _VISUAL_RISE
    present = -np.expm1(-since)
    early = (1 - present) * lip.rest + lip.transient * since / 2 * np.exp(1 - since / 2)
    dip_steps = round(lip.dip_duration / dt)
    dip = lip.dip * np.sin(np.pi * (np.arange(dip_steps) + 0.5) / max(dip_steps, 1)) ** 2
    early[::-1][:dip_steps] -= dip[: len(early)]
    kept = math.exp(-dt / lip.fall) if lip.fall else 0.0
    _fill(
        marks,
        signal,
        lip.gain,
        lip.baseline + offsets,
        collapse + lip.urgency * times,
        present,
        early,
        lip.rest,
        kept,
        rates,
    )


@kernel
def _fill(
    marks: np.ndarray,
    signal: np.ndarray,
    gain: float,
    levels: np.ndarray,
    urgency: np.ndarray,
    present: np.ndarray,
    early: np.ndarray,
    rest: float,
    kept: float,
    rates: np.ndarray,
) -> None:
    """marks[:, trial] are: where it begins in `signal`, and its decision steps; where it begins in `rates`, and
    its number of steps there; and the step among those at which the saccade comes."""
    for row in range(marks.shape[1]):
        path = marks[0, row]
        decided = marks[1, row]
        begin = marks[2, row]
        steps = marks[3, row]
        saccade = min(marks[4, row], steps)
        for pool in range(len(rates)):
            # Two pools show one accumulator with opposite signs.
            column, slope = (0, gain * (2 * pool - 1)) if signal.shape[1] == 1 else (pool, gain)
            rate = level = levels[row, pool]
            for n in range(saccade):
                t = max(min(n - len(early), decided), 0)
                rate = compiled_rate(level, slope, signal[path + t, column], urgency[t])
                if n < len(early):
                    rate = present[n] * rate + early[n]
                rate = rates[pool, begin + n] = max(rate, 0.0)
            for n in range(saccade, steps):
                rate = rates[pool, begin + n] = max(rest + kept * (rate - rest), 0.0)
