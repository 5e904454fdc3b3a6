"""Step a one-dimensional accumulator to its bounds.

`LANES` trials run side by side, `TILE` steps at a time, so that the noise and the sums vectorise. A lane
is searched for a crossing only when it came near the bound, and takes the next trial once it finishes.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from lipsim._support.jit import inlined, kernel

from .noise import Key, Purpose, fill_bits, normals
from .pool_counts import pool_count

LANES, TILE = 64, 64
_TRIAL, _DONE = 0, LANES
_X, _DRIFT, _SD, _FARTHEST, _PATH = range(0, 5 * LANES, LANES)
_SPIKES = _PATH + TILE * LANES


class Walks(NamedTuple):
    """One value for each trial. All but the first two are float32."""

    trial: np.ndarray  # Its number, which keys its noise.
    last_step: np.ndarray
    start: np.ndarray
    drift: np.ndarray  # Per step.
    noise: np.ndarray  # The SD of a step's Gaussian part.
    overshoot: np.ndarray  # How far to move the bounds in.


@inlined
def step(x: float32, decay: float32, drift: float32, noise: float32, deviate: float32) -> float32:
    return decay * x + (drift + noise * deviate)


@inlined
def crossed(x: float32, overshoot: float32, height: float32) -> np.bool:
    return abs(x) + overshoot >= height


@kernel
def _advance(key: Key, decay: float32, counters: np.ndarray, state: np.ndarray) -> None:
    """Take every lane one tile on. Rows of one flat array, at fixed offsets, need no checks for overlap."""
    for quad in range(TILE // 4):
        for lane in range(LANES):
            index = (counters[_DONE + lane] >> 2) + quad
            deviates = normals(key, counters[_TRIAL + lane], Purpose.DIFFUSION.value, 0, index)
            at = 4 * quad * LANES + lane
            state[_PATH + at], state[_PATH + at + LANES] = deviates[0], deviates[1]
            state[_PATH + at + 2 * LANES], state[_PATH + at + 3 * LANES] = deviates[2], deviates[3]
    for n in range(TILE):
        for lane in range(LANES):
            at = n * LANES + lane
            drift, farthest = state[_DRIFT + lane] + state[_SPIKES + at], state[_FARTHEST + lane]
            x = step(state[_X + lane], decay, drift, state[_SD + lane], state[_PATH + at])
            state[_X + lane] = state[_PATH + at] = x
            state[_FARTHEST + lane] = abs(x) if abs(x) > farthest else farthest


@kernel
def accumulate(
    key: Key,
    walks: Walks,
    decay: float32,
    heights: np.ndarray,
    lowest: np.ndarray,
    pools: np.ndarray,
    weight: float32,
    must_decide: int,
    paths: np.ndarray,
    path_begin: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's number of steps and final x, which is ±height if it reached a bound.

    heights[n] is the bound after n steps, and lowest[i] its minimum over tile i. If `pools` [trial, pool, 3]
    is not empty, each step adds `weight` times the pools' spike difference. If `paths` is not empty, trial i
    writes x after n steps to paths[path_begin[i] + n]. The run ends early, leaving step counts of 0, once a
    trial has taken `must_decide` steps.
    """
    n_trials = len(walks.trial)
    steps, final = np.zeros(n_trials, np.int32), np.zeros(n_trials, float32)
    counters, state = np.zeros(2 * LANES, np.int32), np.zeros(_SPIKES + TILE * LANES, float32)
    row, words = np.zeros(LANES, np.int32), np.empty(2 * TILE, np.uint32)
    started = finished = 0
    first_pass = True
    while finished < n_trials:
        for lane in range(LANES):
            i, before = row[lane], counters[_DONE + lane]
            ended = first_pass
            if not ended and i >= 0:
                overshoot, left = walks.overshoot[i], walks.last_step[i] - before
                counters[_DONE + lane] += TILE
                if (
                    len(paths)
                    or left <= TILE
                    or crossed(state[_FARTHEST + lane], overshoot, lowest[before // TILE])
                ):
                    for n in range(min(left, TILE)):
                        value, height = state[_PATH + n * LANES + lane], heights[before + n + 1]
                        hit = crossed(value, overshoot, height)
                        if hit:  # Bounds that have met still leave the choice in the sign.
                            value = float32(np.copysign(height, value))
                        if len(paths):
                            paths[path_begin[i] + before + n + 1] = value
                        if hit or n + 1 == left:
                            if before + n + 1 == must_decide:
                                return steps, final
                            steps[i], final[i], ended = before + n + 1, value, True
                            finished += 1
                            break
            if ended:
                row[lane], counters[_DONE + lane] = -1, 0
                if started < n_trials:
                    i, started = started, started + 1
                    row[lane], counters[_TRIAL + lane], state[_X + lane] = i, walks.trial[i], walks.start[i]
                    state[_DRIFT + lane], state[_SD + lane] = walks.drift[i], walks.noise[i]
                    if len(paths):
                        paths[path_begin[i]] = state[_X + lane]
            if len(pools) and row[lane] >= 0:
                fill_bits(
                    key,
                    counters[_TRIAL + lane],
                    Purpose.POOL_COUNT.value,
                    0,
                    2 * np.int64(counters[_DONE + lane]),
                    words,
                )
                for n in range(TILE):
                    difference = pool_count(pools, row[lane], 1, words[2 * n + 1])
                    difference -= pool_count(pools, row[lane], 0, words[2 * n])
                    state[_SPIKES + n * LANES + lane] = weight * float32(difference)
            state[_FARTHEST + lane] = 0
        first_pass = False
        _advance(key, decay, counters, state)
    return steps, final
