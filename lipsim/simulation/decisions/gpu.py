"""The loop over trials on a CUDA GPU. The noise and the steps are the CPU's own functions."""

import functools
import warnings
from typing import Any

import numpy as np
from numba import cuda
from numpy import float32

from ..noise import Key, Purpose, normals, random_bits
from ..spikes.pool_counts import next_count, pool_stream, threshold
from .engine import Bounds, Inputs, Walks
from .rules import Diffusing, Racing, Rule, crossed, diffuse, race, reverberate

_THREADS, _TRIALS_PER_THREAD = 128, 16
_DIFFUSION, _POOL_COUNT = Purpose.DIFFUSION.value, Purpose.POOL_COUNT.value


def check_device() -> None:
    if not cuda.is_available():
        raise ValueError(
            'device="cuda" found no usable NVIDIA GPU; check the driver with nvidia-smi and install the '
            'extra "cuda" (pip install ".[cuda]"), or use the CPU'
        )


def accumulate(key: Key, rule: Rule, walks: Walks, inputs: Inputs, bounds: Bounds) -> tuple[np.ndarray, ...]:
    """As `accumulator.accumulate`, without paths."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # A small run cannot fill a GPU, and need not.
        launch, results = stage(key, rule, walks, inputs, bounds)
        launch()
    stuck, steps, *others = (array.copy_to_host() for array in results)
    return (np.zeros_like(steps) if stuck[0] else steps), *others


def stage(key: Key, rule: Rule, walks: Walks, inputs: Inputs, bounds: Bounds) -> tuple[Any, list[Any]]:
    """Copy a job to the GPU. Returns the call that runs it, and the arrays there that it fills."""
    n, width = walks.drift.shape
    kernel = build_kernel(
        isinstance(rule, Diffusing), isinstance(rule, Racing), width, bool(len(inputs.first))
    )
    results = [cuda.device_array(n, dtype) for dtype in (np.int32, np.int32, float32, np.bool_)]
    # A device array cannot be empty, and the kernel reads none of those that are.
    arrays = [
        cuda.to_device(array if array.size else np.zeros((1,) * array.ndim, array.dtype))
        for array in (*walks, *inputs, bounds.heights)
    ]
    stuck = cuda.to_device(np.zeros(1, np.int32))
    sizes = (inputs.weights.shape[1], len(inputs.bias), bounds.must_decide)
    configured = kernel[-(-n // (_THREADS * _TRIALS_PER_THREAD)), _THREADS]
    return functools.partial(configured, key, rule, *arrays, *sizes, stuck, *results), [stuck, *results]


@functools.cache
def build_kernel(diffusing: bool, racing: bool, width: int, driven: bool) -> Any:
    """A kernel for one rule. Constants let the compiler drop the others and keep accumulators in registers."""

    def run(
        key: Key,
        rule: Any,
        trials: Any,
        last_steps: Any,
        drifts: Any,
        starts: Any,
        sds: Any,
        shared_sds: Any,
        overshoots: Any,
        first: Any,
        begin: Any,
        push: Any,
        laws: Any,
        weights: Any,
        bias: Any,
        bias_weight: Any,
        heights: Any,
        pools: int,
        biased: int,
        must_decide: int,
        stuck: Any,
        steps: Any,
        leaders: Any,
        final: Any,
        hits: Any,
    ) -> None:
        x, hidden = cuda.local.array(width, float32), cuda.local.array(width, float32)
        drift, extra = cuda.local.array(width, float32), cuda.local.array(width, float32)
        deviates = cuda.local.array((width, 4), float32)
        # A thread takes its next trial inside this one loop, so that it never waits for its warp's slowest.
        row: int = cuda.grid(1)  # type: ignore[call-arg]
        done = stretch = trial = last_step = 0
        sd = shared_sd = overshoot = float32(0)
        while row < len(trials):
            if done == 0:
                if stuck[0]:
                    return
                trial, last_step, stretch = trials[row], last_steps[row], first[row] if driven else 0
                sd, shared_sd, overshoot = sds[row], shared_sds[row], overshoots[row]
                for i in range(width):
                    x[i], hidden[i], drift[i], extra[i] = starts[row], 0, drifts[row, i], 0
            for i in range(width):
                deviates[i, 0], deviates[i, 1], deviates[i, 2], deviates[i, 3] = normals(
                    key, trial, _DIFFUSION, i, done >> 2
                )
            for n in range(4):
                if driven:
                    while stretch + 1 < first[row + 1] and begin[stretch + 1] <= done:
                        stretch += 1
                    for i in range(width):
                        extra[i] = push[stretch, i]
                    for pool in range(pools):
                        word = random_bits(key, trial, _POOL_COUNT, pool_stream(pool, 0), done >> 2)[done & 3]
                        law = laws[stretch, pool]
                        count, probability, below = 0, law[0], law[0]
                        while threshold(below) <= word:
                            count, probability, below = next_count(count, probability, below, law[1], law[2])
                        for i in range(width):
                            extra[i] += weights[i, pool] * float32(count)
                    if biased:
                        extra[0] += bias_weight[row] * bias[done]
                total = shared = best = float32(0)
                for i in range(width):
                    total += x[i]
                    shared += shared_sd * deviates[i, n]
                leader = 0
                for i in range(width):
                    drive, noise = drift[i] + extra[i] if driven else drift[i], sd * deviates[i, n]
                    if diffusing:
                        value = x[i] = diffuse(rule, x[i], drive, noise)
                    elif racing:
                        value = x[i] = race(rule, x[i], total, drive, noise + shared)
                    else:
                        value, x[i], hidden[i] = reverberate(rule, x[i], total, hidden[i], drive, noise)
                    if i == 0 or value > best:
                        leader, best = i, float32(value)
                done += 1
                hit = crossed(abs(best) if diffusing else best, overshoot, heights[done])
                if hit or done == last_step:
                    if done == must_decide:
                        stuck[0] = 1
                    steps[row], leaders[row], final[row], hits[row] = done, leader, best, hit
                    row, done = row + cuda.gridsize(1), 0
                    break

    return cuda.jit(run)
