"""LIP pool rates from the decision variable."""

import math
from typing import NamedTuple

import numpy as np

from lipsim._support.jit import inlined, kernel
from lipsim.model import Model
from lipsim.model.neurons import unit_rate

compiled_rate = inlined(unit_rate)

# The response to the targets begins and rises as LIP's does, in seconds.
_VISUAL_LATENCY = 0.05
_VISUAL_RISE = 0.03


class Course(NamedTuple):
    """What the rate does on every trial, whatever the evidence."""

    present: (
        np.ndarray
    )  # At each step before the decision shows: how far the targets have taken it from rest.
    early: np.ndarray  # And what rest, the transient and the dip add there.
    collapse: np.ndarray  # At each step of the decision: how far the bound has fallen.
    urgency: np.ndarray
    rest: float
    kept: float  # The share of its distance from rest that it keeps in a step after the saccade.


def time_course(model: Model, dt: float, longest: int) -> Course:
    """For decisions of up to `longest` steps."""
    lip = model.neurons
    assert lip is not None
    times = dt * np.arange(longest + 1)
    heights = model.decision.heights(times)
    collapse = (heights[0] - heights) * float(lip.encodes == "evidence")
    latency = math.floor(lip.latency / dt + 1e-9)
    onset = round(model.task.before / dt)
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
    return Course(present, early, collapse, lip.urgency * times, lip.rest, kept)


def fill_rates(
    model: Model, dt: float, marks: np.ndarray, signal: np.ndarray, offsets: np.ndarray, rates: np.ndarray
) -> None:
    """Write some trials' rates [pool, step], from `signal` [step, accumulator]. `marks` is as `_fill` takes it."""
    lip = model.neurons
    assert lip is not None
    present, early, collapse, urgency, rest, kept = time_course(model, dt, marks[1].max())
    rise = lip.gain * collapse + urgency
    _fill(marks, signal, lip.gain, lip.baseline + offsets, rise, present, early, rest, kept, rates)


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
