"""Twins beside real recordings: the covariance of counts and the distribution of intervals.

python datasets/roitman2002.py -o roitman.h5
python benchmarks/validate_twins.py roitman.h5 [MECHANISM …]

Each difference is that of one twin, and its standard error comes from the scatter of whole trials. The tables
are of the first twin, and the largest differences of all five.
"""

import sys

import numpy as np
import pandas as pd

import lipsim as ls
from lipsim.inference.twins.recording import Original

BIN = 0.02
LAGS = np.arange(1, 17)
INTERVALS = np.array([0, 2.5, 5.5, 10.5, 15.5, 25.5, 40.5, 60.5, 100.5, 200.5, np.inf])  # Milliseconds.


def by_trial(trial, totals, sizes):
    """Σ totals / Σ sizes for each column, and its standard error."""
    totals, sizes = (pd.DataFrame(each).groupby(trial).sum().to_numpy() for each in (totals, sizes))
    value = totals.sum(axis=0) / sizes.sum(axis=0)
    return value, np.linalg.norm(totals - value * sizes, axis=0) / sizes.sum(axis=0)


def covariance(rec):
    """In (spikes/s)² at LAGS, within unit and stimulus, on slow trials with any coherence under 7%.

    Without a coherence, the stimulus is the `difficulty` and the correct side, and the window ends sooner.
    """
    if "coherence" in rec.trials:
        slow = rec.select("abs(coherence) < 0.07 and rt >= 0.75")
        stimulus = [slow.trials["coherence"]]
        end = 0.66
    else:
        slow = rec.select("rt >= 0.63")
        stimulus = [slow.trials["difficulty"], slow.trials.eval("choice == correct")]
        end = 0.54
    counts = ls.analysis.count(slow, "stim_on", (0.2, end), BIN, until=None)
    rates = pd.DataFrame(counts.values / BIN)
    cells = rates.groupby([counts.unit, *(each.to_numpy()[counts.trial] for each in stimulus)])
    residuals = (rates - cells.transform("mean")).to_numpy()
    products = np.column_stack([(residuals[:, lag:] * residuals[:, :-lag]).mean(axis=1) for lag in LAGS])
    return by_trial(counts.trial, products, 1 - 1 / cells[0].transform("size").to_numpy())


def intervals(rec):
    """From 0.2 s to the response: the share of intervals between each two of INTERVALS, and then CV2."""
    train = np.repeat(np.arange(len(rec.spikes)), rec.spikes.count)
    trial = rec.spikes.trial[train]
    times = rec.spikes.times / 1e6 - rec.trials["stim_on"].to_numpy()[trial]
    inside = (times >= 0.2) & (times < rec.trials["rt"].to_numpy()[trial])
    gaps = pd.Series(1000 * np.diff(times[inside])).where(np.diff(train[inside]) == 0)
    cv2 = 2 * gaps.diff().abs() / (gaps + gaps.shift())
    within = pd.get_dummies(pd.cut(gaps, INTERVALS, right=False)).to_numpy(float)
    sizes = np.column_stack([*[gaps.notna()] * within.shape[1], cv2.notna()]).astype(float)
    return by_trial(trial[inside][1:], np.column_stack([within, cv2.fillna(0)]), sizes)


def differences(measure, real, twin):
    (ours, error), (made, made_error) = measure(real), measure(twin)
    return pd.DataFrame({"real": ours, "twin": made, "z": (made - ours) / np.hypot(error, made_error)})


def main(path, *mechanisms):
    real = ls.load(path)
    original = Original(real, None)
    random = np.random.default_rng(1)
    labels = {covariance: 1000 * BIN * LAGS, intervals: [*(f"<{edge:g}" for edge in INTERVALS[1:]), "CV2"]}
    for mechanism in mechanisms or ["diffusion"]:
        maker = original.under(mechanism, 0.02, random)
        twins = [maker.make(None, None, random) for _ in range(5)]
        for measure, index in labels.items():
            tables = [differences(measure, real, twin).set_axis(index) for twin in twins]
            worst = (f"{each['z'].abs().max():.1f} ({each['z'].abs().idxmax()})" for each in tables)
            print(f"{mechanism}, {measure.__name__}: the largest differences in SE are", *worst)
            print(tables[0].T.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
