"""`fit_neurons` and `decode` on spikes that their own model did not make. The tests run smaller versions.

python benchmarks/validate_decoding.py [noise] [errors]
"""

import sys
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

import lipsim as ls
from lipsim.recording import Spikes

DIFFUSION = ls.Diffusion(ls.ExponentialBound(0.97, 0.6), non_decision=0.32, non_decision_range=0.14)
MODEL = ls.Model(ls.Dots((0, 0.032, 0.064, 0.128, 0.256, 0.512)), ls.Gaussian(13.7), DIFFUSION)
BEFORE = 300  # Milliseconds recorded before the stimulus.


class Truth(NamedTuple):
    rec: ls.Recording
    x: np.ndarray  # [trial, ms from the stimulus], as the neurons show it.
    decision_time: np.ndarray
    baseline: np.ndarray
    gain: np.ndarray
    latency: float


@numba.njit
def fire(x, lengths, baseline, gain, offsets, trial_gains, private, random):
    """Gamma events of shape 2 in rescaled time, of which 15% bring a second spike 2 to 5 ms later."""
    counts = np.zeros((len(x), len(gain)), np.int32)
    times = np.empty(int(2.5e-3 * lengths.sum() * baseline.sum()) + 1000, np.int32)
    kept = np.exp(-5 / 100)
    at = 0
    for trial in range(len(x)):
        for unit in range(len(gain)):
            first = at
            noise = random.standard_normal()
            wait = random.random() * random.gamma(3.0, 0.5)
            for ms in range(lengths[trial]):
                if ms % 5 == 0:
                    noise = kept * noise + np.sqrt(1 - kept**2) * random.standard_normal()
                urgency = 0.2 * baseline[unit] * max(ms - BEFORE - 200, 0) / 1000
                rate = (
                    baseline[unit] + gain[unit] * (x[trial, max(ms - BEFORE, 0)] + offsets[trial]) + urgency
                )
                rate = max(rate, 0) * max(1 + private * noise, 0) * trial_gains[trial, unit] / 1.15
                wait -= rate / 1000
                while wait < 0:
                    times[at] = 1000 * (ms - BEFORE + 1 + wait / (rate / 1000)) - 1
                    at += 1
                    if random.random() < 0.15 and ms + 6 < lengths[trial]:
                        times[at] = times[at - 1] + 2000 + int(3000 * random.random())
                        at += 1
                    wait += random.gamma(2.0, 0.5)
            times[first:at] = np.maximum(np.sort(times[first:at]), -1000 * BEFORE)
            counts[trial, unit] = at - first
    return counts, times[:at]


def make(
    units, trials, seed, shared=True, opposed=True, offset_sd=0.0, model=MODEL, latency=0.18, tuning=0.6
):
    """Bursty gamma spikes, with private noise of 25% that lasts 100 ms, and a gain of SD 15% on each trial.

    shared: whether all units have the same gain on a trial. opposed: whether half prefer each choice.
    offset_sd: that of an offset on each trial, which all units take for evidence.
    """
    random = np.random.default_rng(seed)
    behaviour = ls.simulate(model, trials, seed=seed, truth=True)
    table = behaviour.trials.drop(columns="start")
    lengths = (1000 * table["stop"].to_numpy()).astype(int)
    steps = np.arange(lengths.max()) - round(1000 * latency)
    x = np.array([behaviour.truth["x"][trial].take(steps, mode="clip") for trial in range(trials)])
    baseline = 40 * random.lognormal(-0.08, 0.4, units)
    signs = (-1.0) ** (opposed * np.arange(units))
    gain = signs * tuning * baseline * random.uniform(0.6, 1.4, units)
    gains = random.lognormal(-0.011, 0.15, (trials, 1 if shared else units)) * np.ones(units)
    offsets = offset_sd * random.standard_normal(trials)
    counts, times = fire(x, lengths + BEFORE, baseline, gain, offsets, gains, 0.25, random)
    trial, unit = np.indices(counts.shape, np.int32).reshape(2, -1)
    spikes = Spikes(trial, unit, counts.ravel(), times)
    rec = ls.Recording(table.assign(start=-BEFORE / 1000), {"area": ["LIP"] * units}, spikes)
    decided = behaviour.truth["x"].dt * (behaviour.truth["x"].count - 1)
    return Truth(rec, x, decided, baseline, gain, latency)


def linear_error(truth, trial, ms):
    """The RMS error of the best smoothed weighted sum of rates, trained on the true paths of the other half."""
    rec = truth.rec
    rates = np.zeros((len(rec.trials), len(rec.units), truth.x.shape[1] // 10 + 1), np.float32)
    spikes = rec.spikes
    after = spikes.times >= 0
    places = (
        np.repeat(spikes.trial, spikes.count),
        np.repeat(spikes.unit, spikes.count),
        spikes.times // 10_000,
    )
    np.add.at(rates, tuple(each[after] for each in places), 1)
    wanted = truth.x[trial, ms]
    errors = []
    for width in (1.5, 2.2, 3.3, 5, 7.5, 11, 16):
        smoothed = gaussian_filter1d(rates, width, axis=2)[trial, :, ms // 10]
        design = np.column_stack([smoothed, np.ones(len(ms)), ms / 1000, (ms / 1000) ** 2])
        misses = []
        for half in (trial % 2 == 0, trial % 2 == 1):
            weights = np.linalg.solve(design[half].T @ design[half], design[half].T @ wanted[half])
            misses.append(design[~half] @ weights - wanted[~half])
        errors.append(np.sqrt(np.mean(np.concatenate(misses) ** 2)))
    return min(errors)


def measure(truth, fit=None, linear=True):
    """Paths are judged until each trial's true decision shows."""
    fit = fit or ls.fit_neurons(truth.rec)
    decoded = ls.decode(truth.rec, fit)
    paths = decoded.to_frame()
    shown = paths["time"] - truth.latency
    paths = paths[(shown > 0) & (shown < truth.decision_time[paths["trial"]])]
    trial = paths["trial"].to_numpy()
    ms = np.rint(1000 * paths["time"].to_numpy()).astype(int)
    x = truth.x[trial, ms]
    ends = decoded.trials
    times = truth.decision_time[ends.index]
    gain = fit.units["gain"]
    return {
        "covered": ((paths["low"] <= x) & (x <= paths["high"])).mean(),
        "error": np.sqrt(((paths["mean"] - x) ** 2).mean()),
        "linear": linear_error(truth, trial, ms) if linear else np.nan,
        "latency miss": fit.latency - truth.latency,
        "latency se": fit.latency_se,
        "gain ratio": gain @ truth.gain / (truth.gain @ truth.gain) if truth.gain.any() else np.nan,
        "gain miss": (np.abs(gain - truth.gain) / np.abs(truth.gain)).mean(),
        "gains covered": (np.abs(gain - truth.gain) < 1.96 * fit.units["gain_se"]).mean(),
        "baseline ratio": (fit.units["baseline"] / truth.baseline).mean(),
        "time error": np.sqrt(((ends["decision_time"] - times) ** 2).mean()),
        "times covered": ((ends["low"] <= times) & (times <= ends["high"])).mean(),
    }


def noise() -> None:
    kinds = {
        "opposed, shared gain": {},
        "one pool, shared gain": {"opposed": False},
        "opposed, private gain": {"shared": False},
    }
    rows = {
        (units, name): measure(make(units, 2000 if units < 200 else 1000, 100 * units + seed, **options))
        for units in (1, 10, 40, 200)
        for seed, (name, options) in enumerate(kinds.items())
    }
    print(pd.DataFrame(rows).T.round(3).to_string())


def errors() -> None:
    """Whether standard errors are as large as the misses, over fresh recordings."""
    for units in (1, 10):
        runs = pd.DataFrame(
            [measure(make(units, 1000, 7000 + 100 * units + seed), linear=False) for seed in range(12)]
        )
        covered = (runs["latency miss"].abs() < 1.96 * runs["latency se"]).mean()
        print(f"{units} units, 1,000 trials, 12 times; latencies covered: {covered:.2f}")
        print(runs.describe().loc[["mean", "std", "min", "max"]].round(3).to_string())


if __name__ == "__main__":
    for check in (noise, errors):
        if check.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            check()
