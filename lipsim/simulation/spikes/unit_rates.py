"""The rate of each LIP unit, with its own tuning, fluctuations and gain on the trial.

These rates are held in frames of about 5 ms, each with the mean of the signal over its steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from lipsim._support.jit import inlined, kernel
from lipsim.model import UnitTable
from lipsim.theory.draws import Purpose

from ..decisions.trial_group import TrialGroup
from ..noise import Key, fill_normals, normals
from .lip import Course, compiled_rate, time_course
from .populations import Units

_FRAME = 0.005
NOISE_BATCH = 64  # Deviates are drawn in multiples of this, which fill the vector registers.
_ZERO = np.int64(0)  # Given a plain 0, Numba would compile the callee again for that value.


class _Frames(NamedTuple):
    """What one trial's units have in common in each frame. All but `held` stand still after the saccade."""

    signal: np.ndarray  # [accumulator, frame]
    present: np.ndarray
    common: np.ndarray  # In spikes/s.
    collapse: np.ndarray
    held: np.ndarray  # The share of the rate that has not decayed to rest.


def frame_steps(dt: float) -> int:
    return max(int(_FRAME / dt + 1e-9), 1)


def unit_rates(
    group: TrialGroup,
    units: Units,
    trials: np.ndarray,
    marks: np.ndarray,
    signal: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Rates [trial, unit, frame], end to end, and each trial's number of frames.

    marks, signal and offsets are as in `lip.fill_rates`.
    """
    lip = group.model.neurons
    assert lip is not None
    steps = frame_steps(group.dt)
    frames = -(-marks[3] // steps)
    course = time_course(group.model, group.dt, marks[1].max())
    own = np.empty((lip.units, 0), float32)
    if lip.table and lip.table.course:
        onset = round(group.model.task.before / group.dt)
        own = _course_at(lip.table, group.dt * (steps * (np.arange(frames.max()) + 0.5) - onset))
        still = np.zeros_like(course.urgency)
        none = np.zeros_like(course.early)
        course = course._replace(present=none + 1, early=none, collapse=still, urgency=still)
    lasting = math.exp(-steps * group.dt / lip.fluctuation_time)
    rates = np.empty(lip.units * frames.sum(), float32)
    _fill(
        group.key,
        trials,
        marks,
        steps,
        signal,
        course,
        own,
        units,
        offsets,
        lasting,
        lip.trial_gain_sd,
        rates,
    )
    return rates, frames


def _course_at(table: UnitTable, times: np.ndarray) -> np.ndarray:
    assert table.times and table.course
    return np.array([np.interp(times, table.times, row) for row in table.course], float32)


@kernel
def _average(marks: np.ndarray, steps: int, signal: np.ndarray, course: Course) -> _Frames:
    """One trial's frames, of `steps` steps each."""
    path, decided, _, length, saccade = marks
    count = (length + steps - 1) // steps
    shown = np.zeros((signal.shape[1], count), float32)
    present = np.zeros(count, float32)
    common = np.zeros(count, float32)
    collapse = np.zeros(count, float32)
    held = np.zeros(count, float32)
    lead = len(course.early)
    remaining = 1.0
    for frame in range(count):
        for step in range(frame * steps, (frame + 1) * steps):
            n = min(step, saccade - 1)
            t = max(min(n - lead, decided), 0)
            weight = (course.present[n] if n < lead else 1.0) / steps
            for column in range(signal.shape[1]):
                shown[column, frame] += weight * signal[path + t, column]
            present[frame] += weight
            common[frame] += (course.early[n] if n < lead else course.urgency[t]) / steps
            collapse[frame] += course.collapse[t] / steps
            if step >= saccade:
                remaining = remaining * course.kept if remaining > 1e-9 else 0.0
            held[frame] += remaining / steps
    return _Frames(shown, present, common, collapse, held)


@kernel
def fluctuate(key: Key, trial: int, stream: int, lasting: float, out: np.ndarray) -> None:
    """A stationary Ornstein–Uhlenbeck process of SD 1, of which each frame keeps the share `lasting`.

    The length of `out` is a positive multiple of four.
    """
    fill_normals(key, trial, Purpose.FLUCTUATION.value, stream, _ZERO, out)
    kept = float32(lasting)
    fresh = float32(math.sqrt(1 - lasting * lasting))
    value = out[0]
    out[1] = value = kept * value + fresh * out[1]
    # Taking two frames at a time halves the chain of sums that wait for each other.
    for pair in range(1, len(out) // 2):
        first = fresh * out[2 * pair]
        second = fresh * out[2 * pair + 1] + kept * first
        out[2 * pair] = first + kept * value
        out[2 * pair + 1] = value = second + kept * kept * value


@inlined
def trial_gain(key: Key, trial: int, stream: int, sd: float) -> float:
    """Lognormal, with a mean of 1."""
    if sd == 0:
        return 1.0
    variance = math.log1p(sd * sd)
    deviate = normals(key, trial, Purpose.TRIAL_GAIN.value, stream, _ZERO)[0]
    return math.exp(math.sqrt(variance) * deviate - variance / 2)


@kernel
def _fill(
    key: Key,
    trials: np.ndarray,
    marks: np.ndarray,
    steps: int,
    signal: np.ndarray,
    course: Course,
    own_course: np.ndarray,
    units: Units,
    offsets: np.ndarray,
    lasting: float,
    shared_gain_sd: float,
    out: np.ndarray,
) -> None:
    """Stream 0 of each kind of noise is shared, and unit i has stream i + 1."""
    at = 0
    signed = signal.shape[1] == 1
    for row, trial in enumerate(trials):
        shown, present, common, collapse, held = _average(marks[:, row], steps, signal, course)
        count = len(held)
        last = (marks[4, row] - 1) // steps  # The frame that the saccade ends.
        shared = np.empty((count + NOISE_BATCH - 1) // NOISE_BATCH * NOISE_BATCH, float32)
        private = np.zeros_like(shared)
        own = np.zeros_like(held)
        fluctuate(key, trial, _ZERO, lasting, shared)
        shared_gain = trial_gain(key, trial, _ZERO, shared_gain_sd)
        for unit, pool in enumerate(units.pool):
            if units.private_sd[unit]:
                fluctuate(key, trial, unit + 1, lasting, private)
            for frame in range(count if own_course.size else 0):
                own[frame] = own_course[unit, min(frame, last)]
            x = shown[0 if signed else pool]
            scale = float32(units.scale[unit])
            level = float32(units.baseline[unit] + scale * offsets[row, pool])
            gain = float32(units.gain[unit])
            toward_own = -gain if signed and pool == 0 else gain
            private_sd = float32(units.private_sd[unit])
            shared_sd = float32(units.shared_sd[unit])
            factor = float32(shared_gain * trial_gain(key, trial, unit + 1, units.trial_gain_sd[unit]))
            rest = float32(scale * course.rest)
            rates = out[at : at + count]
            for frame in range(count):
                mean = scale * common[frame] + toward_own * collapse[frame] + own[frame]
                noise = private_sd * private[frame] + shared_sd * shared[frame]
                rate = compiled_rate(level * present[frame], gain, x[frame], mean) + noise
                rate = factor * max(rate, float32(0))
                rates[frame] = max(rest + held[frame] * (rate - rest), float32(0))
            at += count
