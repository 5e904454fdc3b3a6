"""Advance `LANES` trials side by side, `TILE` steps at a time, so that the noise and the sums vectorise.

`state[accumulator]` is a flat float32 array of the rows named below. Rows at fixed offsets need no checks
for overlap. LEAD belongs to the whole trial, and is kept with accumulator 0.
"""

from collections.abc import Callable

import numpy as np
from numba.extending import overload
from numpy import float32

from lipsim._support.jit import inlined, kernel
from lipsim.theory.draws import Purpose

from ..noise import Key, normals
from .rule import STEPS, Step

Constants = tuple[float32, ...]
LANES = 64
TILE = 64
TRIAL = 0
DONE = LANES  # The rows of `counters`.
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


def advance(constants: Constants, states: np.ndarray) -> None:
    """Take every lane one tile on, and raise its LEAD to the farthest that it got. Only kernels can call it."""
    raise NotImplementedError


@overload(advance)
def _choose_advance(constants, states):  # type: ignore[no-untyped-def]
    """The constants' type picks the step as a kernel compiles, so only the rules in use are ever compiled."""
    step, signed, correlated = STEPS[constants.instance_class]
    loop = inlined(_one_accumulator(step) if signed else _several_accumulators(step, correlated))
    return lambda constants, states: loop(constants, states)


def _one_accumulator(step: Step) -> Callable[[Constants, np.ndarray], None]:
    def loop(constants: Constants, states: np.ndarray) -> None:
        state = states[0]
        for n in range(TILE):
            for lane in range(LANES):
                at = n * LANES + lane
                lead = state[LEAD + lane]
                drive = state[DRIFT + lane] + state[INPUT + at]
                noise = state[SD + lane] * state[PATH + at]
                x = state[X + lane]
                hidden = state[HIDDEN + lane], x
                hidden = state[HIDDEN + lane]
                shown, state[X + lane], state[HIDDEN + lane] = step(constants, x, hidden, x, drive, noise)
                state[PATH + at] = shown
                state[LEAD + lane] = abs(shown) if abs(shown) > lead else lead

    return loop


def _several_accumulators(step: Step, correlated: bool) -> Callable[[Constants, np.ndarray], None]:
    def loop(constants: Constants, state: np.ndarray) -> None:
        total = np.empty(LANES, float32)
        shared = np.empty(LANES, float32)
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
                    drive = state[i, DRIFT + lane] + state[i, INPUT + at]
                    noise = state[i, SD + lane] * state[i, PATH + at]
                    if correlated:
                        noise += shared[lane]
                    shown, state[i, X + lane], state[i, HIDDEN + lane] = step(
                        constants, state[i, X + lane], state[i, HIDDEN + lane], total[lane], drive, noise
                    )
                    state[i, PATH + at] = shown
                    lead[lane] = shown if shown > lead[lane] else lead[lane]
        for lane in range(LANES):
            state[0, LEAD + lane] = lead[lane]

    return loop


@inlined
def crossed(lead: float32, overshoot: float32, height: float32) -> np.bool:
    """`lead` is |x| for one accumulator, and the highest of several."""
    return lead + overshoot >= height
