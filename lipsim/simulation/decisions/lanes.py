"""Advance `LANES` trials side by side, `TILE` steps at a time, so that the noise and the sums vectorise.

`state[accumulator]` is a flat float32 array of the rows named below. Rows at fixed offsets need no checks
for overlap. LEAD belongs to the whole trial, and is kept with accumulator 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numpy import float32

from lipsim._support.jit import kernel

from ..noise import Key, Purpose, normals
from .rules import Diffusing, Racing, Reverberating, Rule, diffuse, race, reverberate

LANES, TILE = 64, 64
TRIAL, DONE = 0, LANES  # The rows of `counters`.
X, HIDDEN, DRIFT, SD, SHARED_SD, LEAD, PATH = range(0, 7 * LANES, LANES)
INPUT = PATH + TILE * LANES
SIZE = INPUT + TILE * LANES


@kernel
def draw_noise(key: Key, stream: int, counters: np.ndarray, state: np.ndarray) -> None:
    """Fill one accumulator's PATH with standard normal deviates, which `advance` replaces with its values."""
    for quad in range(TILE // 4):
        for lane in range(LANES):
            index = (counters[DONE + lane] >> 2) + quad
            deviates = normals(key, counters[TRIAL + lane], Purpose.DIFFUSION.value, stream, index)
            at = PATH + 4 * quad * LANES + lane
            state[at], state[at + LANES], state[at + 2 * LANES], state[at + 3 * LANES] = deviates


def advance(rule: Rule, state: np.ndarray) -> None:
    """Take every lane one tile on, and raise its LEAD to the farthest that it got. Only kernels can call it."""
    raise NotImplementedError


@overload(advance)
def _choose_advance(rule: Any, state: Any) -> Callable[..., None]:
    """The rule's type picks the loop as a kernel compiles, so only the rules in use are ever compiled."""
    loops = {Diffusing: _advance_diffusion, Racing: _advance_race, Reverberating: _advance_attractor}
    loop = loops[rule.instance_class]

    def chosen(rule: Any, state: Any) -> None:
        loop(rule, state)

    return chosen


@kernel
def _advance_diffusion(rule: Diffusing, states: np.ndarray) -> None:
    state = states[0]
    for n in range(TILE):
        for lane in range(LANES):
            at, lead = n * LANES + lane, state[LEAD + lane]
            drift, noise = state[DRIFT + lane] + state[INPUT + at], state[SD + lane] * state[PATH + at]
            x = state[X + lane] = state[PATH + at] = diffuse(rule, state[X + lane], drift, noise)
            state[LEAD + lane] = abs(x) if abs(x) > lead else lead


@kernel
def _advance_race(rule: Racing, state: np.ndarray) -> None:
    total, shared = np.empty(LANES, float32), np.empty(LANES, float32)
    lead = np.full(LANES, -np.inf, float32)
    for n in range(TILE):
        for lane in range(LANES):
            total[lane] = shared[lane] = 0
        for i in range(len(state)):
            for lane in range(LANES):
                total[lane] += state[i, X + lane]
                shared[lane] += state[i, SHARED_SD + lane] * state[i, PATH + n * LANES + lane]
        for i in range(len(state)):
            for lane in range(LANES):
                at = n * LANES + lane
                drift = state[i, DRIFT + lane] + state[i, INPUT + at]
                noise = state[i, SD + lane] * state[i, PATH + at] + shared[lane]
                x = race(rule, state[i, X + lane], total[lane], drift, noise)
                state[i, X + lane] = state[i, PATH + at] = x
                lead[lane] = x if x > lead[lane] else lead[lane]
    for lane in range(LANES):
        state[0, LEAD + lane] = lead[lane]


@kernel
def _advance_attractor(rule: Reverberating, state: np.ndarray) -> None:
    total, lead = np.empty(LANES, float32), np.zeros(LANES, float32)
    for n in range(TILE):
        for lane in range(LANES):
            total[lane] = state[0, X + lane] + state[1, X + lane]
        for i in range(len(state)):
            for lane in range(LANES):
                at = n * LANES + lane
                drive, noise = (
                    state[i, DRIFT + lane] + state[i, INPUT + at],
                    state[i, SD + lane] * state[i, PATH + at],
                )
                rate, gating, background = reverberate(
                    rule, state[i, X + lane], total[lane], state[i, HIDDEN + lane], drive, noise
                )
                state[i, PATH + at], state[i, X + lane], state[i, HIDDEN + lane] = rate, gating, background
                lead[lane] = rate if rate > lead[lane] else lead[lane]
    for lane in range(LANES):
        state[0, LEAD + lane] = lead[lane]
