"""The `dots` presets beside the monkeys of Roitman & Shadlen (2002), each measured by the same code.

python datasets/roitman2002.py -o roitman.h5
python benchmarks/validate_neurons.py roitman.h5
"""

import sys
import time

import numpy as np
import pandas as pd

import lipsim as ls

LAGS = np.array([0, 20, 40, 60, 100, 160, 240, 320]) / 1000
_BIN = 0.02


def weak_counts(rec, width):
    return ls.analysis.count(
        rec.select("abs(coherence) < 0.07 and rt >= 0.75"), "stim_on", (0.2, 0.66), width, until=None
    )


def rate_covariance(rec):
    """In (spikes/s)² at LAGS, within unit and coherence."""
    counts = weak_counts(rec, _BIN)
    rates = pd.DataFrame(counts.values / _BIN)
    cells = rates.groupby([counts.unit, counts.trials["coherence"].to_numpy()[counts.trial]])
    residuals = (rates - cells.transform("mean")).to_numpy()
    matrix = residuals.T @ residuals / (len(rates) - cells.ngroups)
    return np.array([matrix.diagonal(round(lag / _BIN)).mean() for lag in LAGS])


def early_varce(rec):
    return ls.analysis.early_motion(rec, seed=1, bootstrap=39).varce


def intervals(rec):
    """From 0.2 s to the saccade: units' mean CV2, its 10th and 90th percentiles, and the share up to 5 ms."""
    train = np.repeat(np.arange(len(rec.spikes)), rec.spikes.count)
    trial = rec.spikes.trial[train]
    times = rec.spikes.times / 1e6 - rec.trials["stim_on"].to_numpy()[trial]
    inside = (times >= 0.2) & (times < rec.trials["rt"].to_numpy()[trial])
    train = train[inside]
    gaps = pd.Series(np.diff(np.rint(1000 * times[inside])))  # The monkeys' spikes are in whole milliseconds.
    gaps = gaps.where(np.diff(train) == 0)
    cv2 = (2 * gaps.diff().abs() / (gaps + gaps.shift())).groupby(rec.spikes.unit[train[1:]]).mean()
    return np.array([cv2.mean(), *cv2.quantile([0.1, 0.9]), (gaps.dropna() <= 5).mean()])


def measures(rec):
    analysis = ls.analysis
    counts = weak_counts(rec, None)
    rates = pd.Series(counts.values[:, 0] / counts.width).groupby(counts.unit).mean()
    buildup = analysis.buildup(rec.select("correct == 1 or coherence == 0"), by=["side", "strength"]).slope
    end = analysis.psth(
        rec, align="response", window=(-0.1, 0), width=0.1, since=None, by=["side", "strength"]
    )
    strengths = rec.trials.groupby(rec.trials["coherence"].abs())
    return {
        "Accuracy": strengths["correct"].mean(),
        "Mean RT (ms)": 1000 * strengths["rt"].mean(),
        "SD of RT (ms)": 1000 * strengths["rt"].std(),
        "Rate before Tin, then Tout, saccades": end.rate.ravel(),
        "Buildup before Tin, then Tout, choices": buildup,
        "Rate before the motion": analysis.psth(rec, window=(-0.1, 0), width=0.1).rate,
        "Least and greatest rate": [rates.min(), rates.max()],
        "Covariance at 0 to 320 ms": rate_covariance(rec),
        "Early VarCE": early_varce(rec),
        "VarCE before Tin saccades": analysis.termination(rec, bootstrap=39).where(side="Tin").varce,
        "CV2, its percentiles, and short intervals": intervals(rec),
        "Fano factor from −0.1 to 0.38 s": analysis.fano(analysis.count(rec, window=(-0.1, 0.38))).fano,
    }


def main(path):
    found = {"monkeys": measures(ls.load(path))}
    for name in ("dots", "plain-dots"):
        model = ls.preset(name).replace({"evidence.units": 0})
        ls.simulate(model, 10)  # Compiles.
        began = time.process_time()
        rec = ls.simulate(model, 30_000, seed=0, threads=1)
        print(f"{name}: {1e9 * (time.process_time() - began) / len(rec.spikes.times):.0f} ns for each spike")
        found[name] = measures(rec)
    for measure in found["monkeys"]:
        print(measure)
        for name, values in found.items():
            print(f"  {name:<11}", *(f"{value:7.4g}" for value in np.round(np.ravel(values[measure]), 2)))


if __name__ == "__main__":
    main(sys.argv[1])
