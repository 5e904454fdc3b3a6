"""The filter's passes, with trials side by side so that every inner loop vectorises.

A hidden state is a state of the grid and a level of the noise, and arrays of them are [state, level·trial].
Log emissions are tables [step, node, trial], which are read at `places` [step, state, level].
"""

from collections.abc import Iterable

import numpy as np
from numpy import float32

from lipsim._numerics.float32 import exp32
from lipsim._support.jit import inlined, kernel

from .ends import Ends
from .grid import BAND, Bands

# Smaller chances are dropped and worse emissions raised, since arithmetic near float32's limit is very slow.
_LEAST_CHANCE = float32(1e-20)
_LEAST_LOG = float32(-25)
_ZERO = float32(0)

Four = tuple[float32, float32, float32, float32]


@inlined
def _cubic(place: float32) -> tuple[int, Four, Four]:
    """The first of four nodes, their Catmull-Rom weights, and those weights' derivatives."""
    node = int(place)
    u = place - node
    weights = (
        float32(u * (u * (2 - u) - 1) / 2),
        float32(u * u * (3 * u - 5) / 2 + 1),
        float32(u * (u * (4 - 3 * u) + 1) / 2),
        float32(u * u * (u - 1) / 2),
    )
    slopes = (
        float32((u * (4 - 3 * u) - 1) / 2),
        float32(u * (9 * u - 10) / 2),
        float32((u * (8 - 9 * u) + 1) / 2),
        float32(u * (3 * u - 2) / 2),
    )
    return node - 1, weights, slopes


@inlined
def _spread(bands: Bands, step: int, source: np.ndarray, out: np.ndarray, state: int) -> None:
    """out[state] is one row of the step's matrix, times `source`."""
    for n in range(source.shape[1]):
        out[state, n] = 0
    for offset in range(0, bands.width[step, state], BAND):
        j = np.uint64(bands.first[step, state] + offset)
        w = bands.weights[step, state, offset : offset + BAND]
        a, b, c, d, e, f, g, h = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
        near = source[j : j + np.uint64(BAND)]
        for n in range(source.shape[1]):
            low = a * near[0, n] + b * near[1, n] + c * near[2, n] + d * near[3, n]
            out[state, n] += low + (e * near[4, n] + f * near[5, n] + g * near[6, n] + h * near[7, n])


@inlined
def _switch(chances: np.ndarray, padded: np.ndarray, out: np.ndarray, state: int) -> None:
    """Move between neighbouring levels of noise. `padded` has an empty level at each end."""
    trials = np.uint64((len(padded) - out.shape[1]) // 2)
    for n in range(np.uint64(out.shape[1])):
        stayed = chances[1, n] * padded[n + trials]
        out[state, n] = chances[0, n] * padded[n] + stayed + chances[2, n] * padded[n + trials + trials]


@kernel
def forward(
    bands: Bands,
    x: np.ndarray,
    used: np.ndarray,
    ends: Ends,
    prior: np.ndarray,
    switching: np.ndarray,
    tables: np.ndarray,
    places: np.ndarray,
    filtered: np.ndarray,
    emitted: np.ndarray,
    totals: np.ndarray,
) -> np.ndarray:
    """Fill `filtered`, `emitted` and `totals` [step, trial], and return each trial's final weight.

    The first two outputs may hold a single step.
    """
    steps, _, trials = tables.shape
    states, levels = places.shape[1:]
    size = np.uint64(levels * trials)
    pad = np.uint64(trials)
    moved = np.zeros((states, levels * trials), float32)
    raw = np.zeros_like(moved)
    padded = np.zeros((levels + 2) * trials, float32)
    scale = np.empty(levels * trials, float32)
    weight = np.zeros(trials)
    for state in range(states):
        for n in range(levels * trials):
            moved[state, n] = ends.initial[state, n % trials] * prior[n // trials]
    for step in range(steps):
        active: Iterable[int] = np.flatnonzero(used[step])
        chance = filtered[step % len(filtered)]
        emission = emitted[step % len(emitted)]
        total = totals[step]
        total[:] = 1e-35
        pull = ends.pull[step]
        toll = ends.toll[step]
        for state in active:
            _spread(bands, step, moved, raw, state)
            inside = float32(0 < state < states - 1)
            here = inside * x[step, state]
            for level in range(levels):
                at = np.uint64(level * trials)
                if not inside:
                    enter = ends.enter[step, min(state, 1)]
                    for n in range(pad):
                        raw[state, at + n] = raw[state, at + n] * enter[n] + moved[state, at + n]
                node, (a, b, c, d), _ = _cubic(places[step, state, level])
                near = tables[step, node : node + 4]
                for n in range(pad):
                    log = a * near[0, n] + b * near[1, n] + c * near[2, n] + d * near[3, n]
                    emission[state, at + n] = exp32(max(log, _LEAST_LOG) + here * pull[n] + inside * toll[n])
                for n in range(pad):
                    raw[state, at + n] *= emission[state, at + n]
                    total[n] += raw[state, at + n]
        for level in range(levels):
            for n in range(pad):
                scale[np.uint64(level * trials) + n] = float32(1) / total[n]
        for state in active:
            for n in range(size):
                value = raw[state, n] * scale[n]
                chance[state, n] = padded[pad + n] = value if value > _LEAST_CHANCE else _ZERO
            _switch(switching, padded, moved, state)
        for trial in range(trials):
            if ends.last[trial] == step:
                for state in active:
                    for level in range(levels):
                        weight[trial] += chance[state, level * trials + trial] * ends.final[state, trial]
    return weight


@kernel
def backward(
    bands: Bands,
    used: np.ndarray,
    ends: Ends,
    switching: np.ndarray,
    tables: np.ndarray,
    places: np.ndarray,
    nudges: np.ndarray,
    filtered: np.ndarray,
    emitted: np.ndarray,
    totals: np.ndarray,
    weight: np.ndarray,
    posterior: np.ndarray,
    by_node: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add the posterior to `posterior` [step, state, trial] and to `by_node`, which is shaped as `tables`.

    Returns each trial's derivatives of the log likelihood: as `places` move by `nudges`, and with the log of
    the chance that the noise switches.
    """
    steps, _, trials = tables.shape
    states, levels = places.shape[1:]
    size = np.uint64(levels * trials)
    pad = np.uint64(trials)
    ratio = np.zeros((states, levels * trials), float32)  # The posterior over the prediction.
    back = np.zeros_like(ratio)
    later = np.zeros_like(ratio)
    padded = np.zeros((levels + 2) * trials, float32)
    scale = np.empty(levels * trials, float32)
    joint = np.empty(levels * trials, float32)
    switched = np.zeros(levels * trials, float32)
    nudged = np.zeros(trials, float32)
    for step in range(steps - 1, -1, -1):
        active: Iterable[int] = np.flatnonzero(used[step])
        chance = filtered[step]
        emission = emitted[step]
        for level in range(levels):
            for n in range(pad):
                scale[np.uint64(level * trials) + n] = float32(1) / totals[step, n]
        for state in active:
            for n in range(size):
                padded[pad + n] = back[state, n]
            _switch(switching, padded, later, state)
            for n in range(size):
                switched[n] += chance[state, n] * (later[state, n] - back[state, n])
        for trial in range(trials):
            if ends.last[trial] == step and weight[trial] > 1e-30:
                for state in active:
                    for level in range(levels):
                        later[state, level * trials + trial] = ends.final[state, trial] / weight[trial]
        for state in active:
            for n in range(size):
                value = chance[state, n] * later[state, n]
                kept = value > _LEAST_CHANCE
                joint[n] = value if kept else _ZERO
                ratio[state, n] = emission[state, n] * scale[n] * later[state, n] if kept else _ZERO
            for level in range(levels):
                at = np.uint64(level * trials)
                node, (a, b, c, d), (e, f, g, h) = _cubic(places[step, state, level])
                near = tables[step, node : node + 4]
                nudge = nudges[step, state, level]
                for n in range(pad):
                    slope = e * near[0, n] + f * near[1, n] + g * near[2, n] + h * near[3, n]
                    nudged[n] += joint[at + n] * nudge * slope
                    posterior[step, state, n] += joint[at + n]
                shares = by_node[step, node : node + 4]
                for n in range(pad):
                    value = joint[at + n]
                    shares[0, n] += a * value
                    shares[1, n] += b * value
                    shares[2, n] += c * value
                    shares[3, n] += d * value
        for state in (0, states - 1):
            for level in range(levels):
                at = np.uint64(level * trials)
                for n in range(pad):
                    back[state, at + n] = ratio[state, at + n]
                    ratio[state, at + n] *= ends.enter[step, min(state, 1), n]
        for state in range(1, states - 1):
            if step and used[step - 1, state]:
                _spread(bands, step, ratio, back, state)
    by_trial = np.zeros(trials)
    for n in range(levels * trials):
        by_trial[n % trials] += switched[n]
    return nudged, by_trial


@kernel
def sample(
    bands: Bands,
    used: np.ndarray,
    ends: Ends,
    switching: np.ndarray,
    filtered: np.ndarray,
    trials: np.ndarray,
    uniforms: np.ndarray,
) -> np.ndarray:
    """[draw, step]: the states of a path for each of `trials`, drawn backward. `uniforms` has the same shape."""
    states = filtered.shape[1]
    lanes = len(ends.last)
    levels = filtered.shape[2] // lanes
    out = np.zeros(uniforms.shape, np.int32)
    sums = np.empty(states * levels)
    options = np.empty((states * levels, 2), np.int64)
    for draw, trial in enumerate(trials):
        state = 0
        level = 0
        for step in range(ends.last[trial], -1, -1):
            final = step == ends.last[trial]
            count = 0
            total = 0.0
            for earlier in range(states):
                if not used[step, earlier]:
                    continue
                move = (
                    ends.final[earlier, trial]
                    if final
                    else _move(bands, ends, step + 1, earlier, state, trial)
                )
                low, high = (0, levels) if final else (max(level - 1, 0), min(level + 2, levels))
                for origin in range(low, high if move > 0 else low):
                    switch = 1.0 if final else switching[origin - level + 1, level * lanes]
                    total += move * switch * filtered[step, earlier, origin * lanes + trial]
                    sums[count] = total
                    options[count, 0] = earlier
                    options[count, 1] = origin
                    count += 1
            chosen = 0
            while chosen < count - 1 and sums[chosen] <= uniforms[draw, step] * total:
                chosen += 1
            if count:
                state = options[chosen, 0]
                level = options[chosen, 1]
            out[draw, step] = state
    return out


@inlined
def _move(bands: Bands, ends: Ends, step: int, earlier: int, state: int, trial: int) -> float:
    """The weight of going from one state to another in this step."""
    top = bands.first.shape[1] - 1
    if earlier == 0 or earlier == top:
        return 1.0 if earlier == state else 0.0
    offset = earlier - bands.first[step, state]
    if not 0 <= offset < bands.width[step, state]:
        return 0.0
    weight = bands.weights[step, state, offset]
    return weight if 0 < state < top else weight * ends.enter[step, min(state, 1), trial]
