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

LANES, TILE = 64, 32


class Walks(NamedTuple):
    """One value for each trial. All but the first two are float32."""

    trial: np.ndarray  # Its number, which keys its noise.
    last_step: np.ndarray
    start: np.ndarray
    drift: np.ndarray  # Per step.
    noise: np.ndarray  # The SD of a step's Gaussian part.
    overshoot: np.ndarray  # How far to move the bounds in.

    def take(self, rows: np.ndarray | slice) -> "Walks":
        return Walks(*(values[rows] for values in self))


@inlined
def step(x: float32, decay: float32, drift: float32, noise: float32, deviate: float32) -> float32:
    return decay * x + (drift + noise * deviate)


@inlined
def crossed(x: float32, overshoot: float32, height: float32) -> bool:
    return abs(x) + overshoot >= height


@kernel
def _draw_tile(key: Key, trial: np.ndarray, done: np.ndarray, tile: np.ndarray) -> None:
    for quad in range(TILE // 4):
        row = 4 * quad * LANES
        for lane in range(LANES):
            a, b, c, d = normals(key, trial[lane], Purpose.DIFFUSION.value, 0, (done[lane] >> 2) + quad)
            tile[row + lane], tile[row + LANES + lane] = a, b
            tile[row + 2 * LANES + lane], tile[row + 3 * LANES + lane] = c, d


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
    tile, words = np.empty(TILE * LANES, float32), np.empty(2 * TILE, np.uint32)
    spikes = np.zeros(TILE * LANES, float32)
    row, trial, done = np.zeros(LANES, np.int32), np.zeros(LANES, np.int32), np.zeros(LANES, np.int32)
    x, drift, noise = np.zeros(LANES, float32), np.zeros(LANES, float32), np.zeros(LANES, float32)
    farthest = np.zeros(LANES, float32)
    started = finished = 0
    first_pass = True
    while finished < n_trials:
        for lane in range(LANES):
            i, before = row[lane], done[lane]
            ended = first_pass
            if not ended and i >= 0:
                overshoot, left = walks.overshoot[i], walks.last_step[i] - before
                done[lane] += TILE
                if len(paths) or left <= TILE or crossed(farthest[lane], overshoot, lowest[before // TILE]):
                    for n in range(min(left, TILE)):
                        value, height = tile[n * LANES + lane], heights[before + n + 1]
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
                row[lane], done[lane] = -1, 0
                if started < n_trials:
                    i, started = started, started + 1
                    row[lane], trial[lane], x[lane] = i, walks.trial[i], walks.start[i]
                    drift[lane], noise[lane] = walks.drift[i], walks.noise[i]
                    if len(paths):
                        paths[path_begin[i]] = x[lane]
            if len(pools) and row[lane] >= 0:
                fill_bits(key, trial[lane], Purpose.POOL_COUNT.value, 0, 2 * np.int64(done[lane]), words)
                for n in range(TILE):
                    difference = pool_count(pools, row[lane], 1, words[2 * n + 1])
                    difference -= pool_count(pools, row[lane], 0, words[2 * n])
                    spikes[n * LANES + lane] = weight * float32(difference)
            farthest[lane] = 0
        first_pass = False
        _draw_tile(key, trial, done, tile)
        for n in range(TILE):
            for lane in range(LANES):
                at = n * LANES + lane
                value = step(x[lane], decay, drift[lane] + spikes[at], noise[lane], tile[at])
                x[lane] = tile[at] = value
                farthest[lane] = abs(value) if abs(value) > farthest[lane] else farthest[lane]
    return steps, final
