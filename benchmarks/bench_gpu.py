"""Flat-bound decisions on a GPU, beside one CPU thread. Without a GPU there are no rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, best_time
from numba import cuda

import lipsim as ls

TRIALS = 8_000_000


def rows() -> Iterator[Row]:
    if not cuda.is_available():
        return
    from lipsim.simulation.decisions import gpu
    from lipsim.simulation.decisions.trial_group import prepare
    from lipsim.theory.conditions import given_conditions
    from lipsim.theory.draws import Draws

    model = ls.Model(ls.Dots([0.1]), ls.Gaussian(10), ls.Diffusion(1))
    on_gpu, on_cpu = (
        partial(ls.simulate, model, TRIALS, seed=1, threads=1, device=name) for name in ("cuda", "cpu")
    )
    same = np.mean(on_gpu().trials.rt == on_cpu().trials.rt)
    yield Row(
        "8 M trials on a GPU",
        best_time(on_gpu),
        "one CPU thread",
        best_time(on_cpu, 1),
        10,
        f"{same:.4%} agree",
        same >= 0.999,
    )
    (condition,), _, _ = prepare(model, given_conditions(TRIALS), None, Draws(1, TRIALS), 0.001)
    launch, _ = gpu.stage(
        condition.key, condition.dynamics.constants, *condition.walks(slice(None)), condition.bounds
    )
    yield Row(
        "The kernel alone",
        best_time(lambda: (launch(), cuda.synchronize())),
        "250 M trials/s",
        TRIALS / 250e6,
        1,
    )
