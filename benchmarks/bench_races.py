"""Four racing accumulators, with and without leak and inhibition."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from harness import Row, best_time
from ssms.basic_simulators.simulator import simulator

import lipsim as ls

TRIALS = 40_000
# The true direction's accumulator drifts at 1 + 0.6 and the others at 1 − 0.2. Both packages floor them at 0.
DRIFTS, BOUND = [1.6, 0.8, 0.8, 0.8], 1.5
MODELS = {"race": ("race_no_z_4", {}), "leaky competition": ("lca_no_z_4", {"leak": 0.5, "inhibition": 0.4})}


def ours(more: dict[str, float], trials: int) -> ls.Recording:
    race = ls.Race(BOUND, floor=0, drift_bias=1, **more)
    return ls.simulate(ls.Model(ls.Dots([0.1], targets=4), ls.Gaussian(6), race), trials, seed=1, threads=1)


def theirs(name: str, more: dict[str, float], trials: int, dt: float = 0.001) -> dict:
    theta = [*DRIFTS, BOUND, *more.values(), 0]
    return simulator(theta, name, trials, dt, random_state=round(1 / dt), smooth_unif=False)


def convergence(name: str, more: dict[str, float]) -> tuple[str, bool]:
    """The peer's steps overshoot the bound and the floor by a multiple of √dt, so extrapolate that to zero."""
    coarse, fine = (
        pd.DataFrame({"rt": run["rts"].ravel().astype(float), "correct": run["choices"].ravel() == 0})
        for run in (theirs(name, more, 2 * TRIALS, 0.004), theirs(name, more, TRIALS, 0.00025))
    )
    mine = ours(more, 10 * TRIALS).trials[["rt", "correct"]]
    gap = (4 * fine.mean() - coarse.mean()) / 3 - mine.mean()
    error = np.sqrt((16 * fine.sem() ** 2 + coarse.sem() ** 2) / 9 + mine.sem() ** 2)
    late = [f"{1000 * (run['rt'].mean() - mine['rt'].mean()):+.0f}" for run in (coarse, fine)]
    text = (
        f"the peer is {' and '.join(late)} ms from our mean time at steps of 4 and 0.25 ms, and in the limit "
        f"{1000 * gap['rt']:+.1f} ± {1000 * error['rt']:.1f} ms, "
        f"with accuracy {gap['correct']:+.4f} ± {error['correct']:.4f}"
    )
    return text, bool((gap.abs() < 4 * error).all())


def rows() -> Iterator[Row]:
    for label, (name, more) in MODELS.items():
        yield Row(
            f"{TRIALS:,} trials of a four-way {label}",
            best_time(partial(ours, more, TRIALS)),
            "ssm-simulators",
            best_time(partial(theirs, name, more, TRIALS), 2),
            4,
            *convergence(name, more),
        )
