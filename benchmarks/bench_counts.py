"""Counts, PSTH and Fano factor, beside pynapple's `count`."""

from collections.abc import Iterator

import numpy as np
import pynapple as nap
from harness import Row, best_time

import lipsim as ls

UNITS, TRIALS, BINS, RATE = 200, 2000, 16, 40


def rows() -> Iterator[Row]:
    # Trials last 1 s and start every 2 s. Times lie between microseconds, so that none is on a bin's edge.
    rng, starts = np.random.default_rng(2024), 2.0 * np.arange(TRIALS)
    trains = []
    for _ in range(UNITS):
        offsets = np.repeat(starts, rng.poisson(RATE, TRIALS))
        trains.append(np.sort(offsets + (rng.integers(0, 10**6, len(offsets)) + 0.25) / 1e6))
    table = {
        "start": starts,
        "stim_on": starts,
        "stop": starts + 1,
        "coherence": rng.choice([-0.1, 0.1], TRIALS),
    }
    rec = ls.Recording.from_spikes(table, trains)
    epochs = nap.IntervalSet(starts, starts + 1)
    group = nap.TsGroup({unit: nap.Ts(train) for unit, train in enumerate(trains)}, time_support=epochs)

    def ours() -> np.ndarray:
        counts = ls.analysis.count(rec, "stim_on", (0, 1), 1 / BINS)
        ls.analysis.psth(counts)
        ls.analysis.fano(counts)
        return counts.values

    def theirs() -> np.ndarray:
        return group.count(1 / BINS, epochs).values

    same = np.array_equal(
        ours().reshape(TRIALS, UNITS, BINS), theirs().reshape(TRIALS, BINS, UNITS).swapaxes(1, 2)
    )
    yield Row(
        f"Counts, PSTH and Fano with errors: {UNITS} units × {TRIALS:,} trials × {BINS} bins",
        best_time(ours),
        "pynapple count alone",
        best_time(theirs),
        target=3,
        accuracy="identical counts" if same else "counts differ",
        accurate=same,
    )
