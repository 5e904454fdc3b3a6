"""Run trials of any decision rule to their bounds.

Trials advance a tile at a time in lanes. A lane is searched for a crossing only when it came near the bound,
and takes the next trial once it finishes.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import float32

from lipsim._support.jit import inlined, kernel
from lipsim.theory.draws import Purpose

from ..noise import Key, fill_bits
from ..spikes.pool_counts import invert, pool_stream
from . import lanes
from .lanes import DONE, INPUT, LANES, LEAD, PATH, TILE, TRIAL, Constants, advance, crossed, draw_noise


class Walks(NamedTuple):
    """One value for each trial: int32 for the first two, and float32 for the rest."""

    trial: np.ndarray  # Its number, which keys its noise.
    last_step: np.ndarray
    drift: np.ndarray  # [trial, accumulator], per step.
    start: np.ndarray
    noise: np.ndarray  # An accumulator's Gaussian step is this times its own deviate,
    shared_noise: np.ndarray  # plus this times the sum of every accumulator's.
    overshoot: np.ndarray  # How far to move the bounds in.


class Inputs(NamedTuple):
    """What is added to the drift and changes from step to step. Parts that a model lacks are empty."""

    first: np.ndarray  # Trial i has the stretches of steady stimulus first[i]:first[i + 1],
    begin: np.ndarray  # which begin at these steps
    push: np.ndarray  # and add this [stretch, accumulator].
    laws: np.ndarray  # Pools fire by these laws [stretch, pool, 3],
    weights: np.ndarray  # and each spike adds this [accumulator, pool].
    bias: np.ndarray  # Step n adds bias[n] to the one accumulator,
    bias_weight: np.ndarray  # times this [trial].


class Bounds(NamedTuple):
    heights: np.ndarray  # After each number of steps.
    lowest: np.ndarray  # Their minimum over each tile.
    must_decide: int  # A trial that takes this many steps ends the whole run.


@kernel
def _fill_inputs(
    key: Key,
    inputs: Inputs,
    row: int,
    counters: np.ndarray,
    lane: int,
    scratch: tuple[np.ndarray, ...],
    state: np.ndarray,
) -> None:
    """Write one lane's INPUT for the tile that follows `done` steps."""
    words, counts, sums = scratch
    trial = counters[TRIAL + lane]
    done = counters[DONE + lane]
    first = inputs.first[row]
    last = inputs.first[row + 1]
    stretch = first + np.searchsorted(inputs.begin[first:last], done, side="right") - 1
    n = 0
    while n < TILE:
        until = min(inputs.begin[stretch + 1] - done, TILE) if stretch + 1 < last else TILE
        for i in range(len(state)):
            for step in range(TILE):
                sums[i, step] = inputs.push[stretch, i]
        for pool in range(inputs.weights.shape[1]):
            fill_bits(key, trial, Purpose.POOL_COUNT.value, pool_stream(pool, 0), np.int64(done), words)
            invert(inputs.laws[stretch, pool], words, counts)
            for i in range(len(state)):
                for step in range(TILE):
                    sums[i, step] += inputs.weights[i, pool] * float32(counts[step])
        for i in range(len(state)):
            for step in range(n, until):
                state[i, INPUT + step * LANES + lane] = sums[i, step]
        stretch = stretch + 1
        n = until
    if len(inputs.bias):
        for step in range(TILE):
            state[0, INPUT + step * LANES + lane] += inputs.bias_weight[row] * inputs.bias[done + step]


@kernel
def accumulate(
    key: Key,
    constants: Constants,
    walks: Walks,
    inputs: Inputs,
    bounds: Bounds,
    paths: np.ndarray,
    path_begin: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each trial's number of steps, its leading accumulator, that one's value, and whether it hit the bound.

    If `paths` [step, accumulator] is not empty, trial i writes its values after n ≥ 1 steps to
    paths[path_begin[i] + n]. If the run ends early, the unfinished trials have 0 steps.
    """
    n_trials, width = walks.drift.shape
    steps = np.zeros(n_trials, np.int32)
    leaders = np.zeros(n_trials, np.int32)
    final = np.zeros(n_trials, float32)
    hits = np.zeros(n_trials, np.bool_)
    counters = np.zeros(2 * LANES, np.int32)
    state = np.zeros((width, lanes.SIZE), float32)
    row = np.zeros(LANES, np.int32)
    scratch = np.empty(TILE, np.uint32), np.empty(TILE, np.int32), np.empty((width, TILE), float32)
    started = finished = 0
    while finished < n_trials:
        first_pass = started == 0
        for lane in range(LANES):
            trial = row[lane]
            done = counters[DONE + lane]
            ended = first_pass
            if not ended and trial >= 0:
                overshoot = walks.overshoot[trial]
                left = walks.last_step[trial] - done
                counters[DONE + lane] += TILE
                near = crossed(state[0, LEAD + lane], overshoot, bounds.lowest[done // TILE])
                for n in range(min(left, TILE) if near or left <= TILE or len(paths) else 0):
                    at = PATH + n * LANES + lane
                    leader = 0
                    for i in range(1, width):
                        leader = i if state[i, at] > state[leader, at] else leader
                    if len(paths):
                        for i in range(width):
                            paths[path_begin[trial] + done + n + 1, i] = state[i, at]
                    value = state[leader, at]
                    hit = crossed(value if width > 1 else abs(value), overshoot, bounds.heights[done + n + 1])
                    if hit or n + 1 == left:
                        if done + n + 1 == bounds.must_decide:
                            return steps, leaders, final, hits
                        steps[trial] = done + n + 1
                        leaders[trial] = leader
                        final[trial] = value
                        hits[trial] = hit
                        finished = finished + 1
                        ended = True
                        break
            if ended:
                row[lane] = -1
                counters[DONE + lane] = 0
                if started < n_trials:
                    row[lane] = started
                    counters[TRIAL + lane] = walks.trial[started]
                    for i in range(width):
                        state[i, lanes.X + lane] = walks.start[started]
                        state[i, lanes.HIDDEN + lane] = 0
                        state[i, lanes.DRIFT + lane] = walks.drift[started, i]
                        state[i, lanes.SD + lane] = walks.noise[started]
                        state[i, lanes.SHARED_SD + lane] = walks.shared_noise[started]
                    started += 1
            state[0, LEAD + lane] = 0
        for lane in range(LANES if len(inputs.first) else 0):
            if row[lane] >= 0:
                _fill_inputs(key, inputs, row[lane], counters, lane, scratch, state)
        for i in range(width):
            draw_noise(key, i, counters, state[i])
        advance(constants, state)
    return steps, leaders, final, hits


@cache
def engine_for(constants: type) -> Callable[..., tuple[np.ndarray, ...]]:
    """`accumulate`. A rule from outside lipsim is kept out of the cache, which could not notice edits to it."""
    return accumulate if constants.__module__.startswith("lipsim.") else inlined(accumulate.py_func)
