"""Wong and Wang's attractor, beside the same equations vectorised over trials in NumPy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import Row, best_time

import lipsim as ls

TRIALS, DT = 60_000, 0.0005
COHERENCES = (0, 0.032, 0.064, 0.128, 0.256, 0.512)
MODEL = ls.Model(ls.Dots(COHERENCES), ls.Gaussian(1), ls.Attractor())


def with_numpy(trials: int, seed: int) -> pd.DataFrame:
    """In single precision, in batches that fit the cache, and dropping the trials that have ended."""
    rng, coherence = np.random.Generator(np.random.SFC64(seed)), np.resize(COHERENCES, trials)
    rt, correct = np.empty(trials), np.empty(trials)
    for rows in np.array_split(np.arange(trials), -(-trials // 20_000)):
        drive = (0.3255 + 0.00052 * 30 * (1 + np.outer([1, -1], coherence[rows]))).astype(np.float32)
        s, noise, running, step = np.full_like(drive, 0.1), np.zeros_like(drive), np.ones(len(rows), bool), 0
        while len(rows):
            step += 1
            y = 270 * (0.2609 * s - 0.0497 * s[::-1] + drive + noise) - 108
            y[y == 0] = 1e-6
            rate = y / -np.expm1(-0.154 * y)
            s += DT * (0.641 * (1 - s) * rate - 10 * s)
            noise = 0.75 * noise + 0.01 * rng.standard_normal(s.shape, np.float32)
            ended = np.flatnonzero(running & (np.maximum(rate[0], rate[1]) >= 15))
            rt[rows[ended]], correct[rows[ended]] = step * DT, rate[0, ended] > rate[1, ended]
            running[ended] = False
            if step % 32 == 0:
                s, noise, drive = (values.compress(running, axis=1) for values in (s, noise, drive))
                rows, running = rows[running], running[running]
    return pd.DataFrame({"coherence": coherence, "correct": correct, "rt": rt})


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """Accuracy and the mean times of correct and wrong choices, with their standard errors."""
    times = {
        name: trials["rt"].where(trials["correct"] == score) for name, score in (("right", 1), ("wrong", 0))
    }
    table = (
        trials[["correct"]].assign(**times).groupby(trials["coherence"].abs()).agg(["mean", "sem", "count"])
    )
    return table.stack(0).query("count >= 100")


def rows() -> Iterator[Row]:
    ours = best_time(lambda: ls.simulate(MODEL, TRIALS, seed=1, threads=1))
    theirs = best_time(lambda: with_numpy(TRIALS, 2), 3)
    a, b = summary(ls.simulate(MODEL, 5 * TRIALS, seed=1).trials), summary(with_numpy(5 * TRIALS, 2))
    z = ((a["mean"] - b["mean"]).abs() / np.hypot(a["sem"], b["sem"].reindex(a.index))).max()
    times = a["mean"].unstack()
    slower = (times["wrong"] - times["right"]).dropna().iloc[1:]
    accuracy = (
        f"accuracies and decision times within {z:.1f} standard errors; "
        f"errors {1000 * slower.min():.0f} to {1000 * slower.max():.0f} ms slower"
    )
    workload = f"Attractor, {TRIALS:,} trials in steps of 0.5 ms"
    yield Row(workload, ours, "vectorised NumPy", theirs, 4, accuracy, bool(z < 4 and slower.min() > 0))
