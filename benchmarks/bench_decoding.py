"""The filter beside dynamax, and whole fits and comparisons beside their limits."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, best_time
from scipy.linalg import expm

import lipsim as ls
from lipsim.theory.belief.observer import Observer
from lipsim.theory.filter.ends import Ending, Outcomes
from lipsim.theory.filter.grid import Grid
from lipsim.theory.filter.passes import NODES, Filter, Signal

TRIALS, BINS, BATCH = 1000, 80, 128
BOUND, DRIFT, UNITS = 0.9, 1.0, 10
MODEL = ls.Model(ls.Dots([0.1]), ls.Gaussian(10 * DRIFT), ls.Diffusion(BOUND))
WHOLE = """
import resource, sys, time, lipsim as ls
work = getattr(ls, sys.argv[2])
work(ls.simulate(ls.preset("dots").replace({"neurons.units": 6}), 100, seed=1))
rec = ls.load(sys.argv[1])
began = time.perf_counter()
work(rec)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def emissions(counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    """[trial, bin, state], for ten units that each fire at 40 + 25·x."""
    means = UNITS * 0.01 * (40 + 25 * x)
    return (counts[..., None] * np.log(means) - means).astype(np.float32)


def chain(states: int) -> tuple[np.ndarray, np.ndarray]:
    """A grid, and the exact 10 ms step of the random walk on it that tends to the diffusion."""
    x = np.linspace(-BOUND, BOUND, states)
    gap = x[1] - x[0]
    generator = sum(np.eye(states, k=side) * (1 / gap + side * DRIFT) / (2 * gap) for side in (-1, 1))
    generator[[0, -1]] = 0
    return x, np.maximum(expm(0.01 * (generator - np.diag(generator.sum(axis=1)))), 0)


def filter_rows() -> Iterator[Row]:
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # JAX has no sure setting for one thread.
    import jax
    from dynamax.hidden_markov_model import hmm_filter

    truth = ls.simulate(
        MODEL, ls.predict(MODEL).sample(TRIALS, seed=1).trials[["coherence"]].abs(), seed=1, truth=True
    )
    paths = np.array(
        [truth.truth["x"][i].take(10 * np.arange(1, BINS + 1), mode="clip") for i in range(TRIALS)]
    )
    counts = np.random.default_rng(1).poisson(UNITS * 0.01 * (40 + 25 * paths))

    def peer(states: int):
        x, step = chain(states)
        logs = jax.numpy.asarray(emissions(counts, x))
        each = jax.vmap(lambda own: hmm_filter(step[states // 2], step, own).marginal_loglik)
        value = jax.jit(each)
        gradient = jax.jit(jax.grad(lambda logs: each(logs).sum()))
        return lambda: np.asarray(value(logs)), lambda: gradient(logs).block_until_ready()

    grid = Grid(Observer(MODEL, 0.0), 0.01 * np.arange(BINS + 1), reach=BOUND)
    signal = Signal(BOUND / np.sqrt(2))
    tables = np.pad(emissions(counts, BOUND * NODES), ((0, 0), (1, 0), (0, 0))).transpose(1, 2, 0)
    batches = []
    for begin in range(0, TRIALS, BATCH):
        own = tables[..., begin : begin + BATCH].copy()
        ones = np.ones(own.shape[2], int)
        outcomes = Outcomes(Ending.UNKNOWN * ones, ones, ones, (BINS + 1) * ones)
        batches.append((Filter(grid, DRIFT * ones[None], np.ones(1), outcomes, 0.01), own))

    def ours() -> np.ndarray:
        return np.concatenate([run.log_likelihood(own, signal) for run, own in batches])

    exact = peer(385)[0]()
    error = np.abs(ours() - exact).mean()
    states = next(
        n for n in (17, 25, 33, 49, 65, 97, 129, 193) if np.abs(peer(n)[0]() - exact).mean() <= error
    )
    value, gradient = peer(states)
    check = f"{error:.4f} a trial from dynamax with 385 states"
    name = f"dynamax, {states} states"
    work = f"The filter on {TRIALS:,} trials of {BINS} bins"
    yield Row(work, best_time(ours), name, best_time(value), 3, check, error < 0.02)
    smooth = best_time(lambda: [run.smooth(own, signal) for run, own in batches])
    yield Row(f"{work}, with its gradient", smooth, name, best_time(gradient), 5)
    rough = peer(65)[0]
    check = f"the peer is {np.abs(rough() - exact).mean():.4f} off, so this is not at equal accuracy"
    yield Row(work, best_time(ours), "dynamax, 65 states", best_time(rough), 1, check)
    os.sched_setaffinity(0, cores)


def whole_rows() -> Iterator[Row]:
    from validate_decoding import make

    with tempfile.TemporaryDirectory() as folder:
        real, made = (Path(folder, name) for name in ("real.h5", "made.h5"))
        script = Path(__file__).parents[1] / "datasets" / "roitman2002.py"
        subprocess.run([sys.executable, script, "-o", real], check=True, capture_output=True)
        make(200, 2000, seed=1).rec.save(made)
        recordings = {"Roitman's 54 units": real, "200 units on 2,000 trials": made}
        for work, limits in {"decode": (30, 60), "compare": (60, 180)}.items():
            for (name, path), limit in zip(recordings.items(), limits, strict=True):
                printed = subprocess.check_output([sys.executable, "-c", WHOLE, path, work])
                seconds, memory = map(float, printed.split())
                title = f"`{work}` of {name}, with its fit, on two threads"
                yield Row(
                    title, seconds, "a limit", limit, 1, f"peak memory {memory:.2f} GB of 2", memory < 2
                )


def rows() -> Iterator[Row]:
    yield from whole_rows()
    yield from filter_rows()
