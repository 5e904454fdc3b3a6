"""How often `compare` is right, on recordings whose parameters are drawn at random.

python benchmarks/validate_compare.py together|singly|one|durations|others [--recordings N] [--seed S]

together: 30 units recorded at once on 900 trials. singly: 54 units, each with its own 114 trials.
one: a unit with 110 trials. durations: as `together`, with set durations and diffusion as the truth.
others: as `together`, from a real race, the attractor network and Latimer's step, with all seven rivals offered.

The spikes are made here, with no code of the twins': lognormal noise on the rate, drift over the session, and gamma
intervals with bursts. The paths are `simulate`'s, whose mechanisms are also written apart from the twins'.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lipsim as ls
from lipsim.recording import Spikes, Trace

RIVALS = ["diffusion", "step", "variable-slope", "scaling"]
OTHERS = ["race", "attractor", "latimer"]
TASK = ls.Dots((0, 0.032, 0.064, 0.128, 0.256, 0.512), before=0.2, after=0.05)
DT = 0.002


def random_model(truth, random):
    height, collapse = random.uniform(0.75, 1.15), random.uniform(0, 0.9)
    bounds = [0.8 * height, ls.ExponentialBound(height, collapse), ls.LinearBound(height, 0.6 * collapse)]
    latency, spread = random.uniform(0.14, 0.22), random.uniform(0, 0.16)
    delay = {"non_decision": latency + spread / 2 + random.uniform(0.04, 0.1), "non_decision_range": spread}
    neurons = ls.LIP(
        0,
        baseline=random.uniform(35, 52),
        gain=random.uniform(21.6, 30),
        latency=latency,
        urgency=random.uniform(0, 10),
        mechanism=truth
        if truth in RIVALS
        else Latimer(random.uniform(0.15, 0.4))
        if truth == "latimer"
        else "diffusion",
        noise_time=random.uniform(0.01, 0.05),
    )
    bound = bounds[random.integers(3)]
    evidence = ls.Gaussian(random.uniform(9, 17))
    if truth == "attractor":
        return ls.Model(
            TASK, ls.Gaussian(1), ls.Attractor(**delay), neurons.replace({"gain": 2.4, "baseline": 30})
        )
    return ls.Model(
        TASK,
        evidence,
        ls.Race(bound, -0.7, **delay) if truth == "race" else ls.Diffusion(bound, **delay),
        neurons,
    )


@dataclass(frozen=True)
class Latimer:
    """A jump at a gamma-distributed time, or at the decision's end if that comes first."""

    mean: float

    def __call__(self, paths):
        jump = -self.mean / 2 * np.log(paths.uniform() * paths.uniform())
        return np.where(paths.time > jump, paths.end, paths.start)


@numba.njit
def fire(rates, first, lengths, trial, pool, scale, tuning, shared, noise, random):
    """Trains at a multiple of their pool's rate, times lognormal noise. `noise` is (SD, kept, φ, share of bursts)."""
    sd, kept, phi, bursts = noise
    counts = np.zeros(len(trial), np.int32)
    times = np.empty(int(DT * 150 * (lengths[trial] * scale).sum()) + 1000, np.int32)
    at = 0
    for train, row in enumerate(trial):
        begun = at
        value = random.standard_normal()
        wait = random.random() * random.gamma(1 / phi + 1, phi)
        for step in range(lengths[row] - 4):
            if step % 4 == 0:
                value = kept * value + np.sqrt(1 - kept**2) * random.standard_normal()
                factor = scale[train] * np.exp(sd * value - sd**2 / 2) / (1 + bursts)
            both = rates[first[row] + step]
            mean = (both[0] + both[1]) / 2
            rate = (
                DT
                * max(mean + tuning[train] * (both[pool[train]] - mean), 0)
                * factor
                * shared[first[row] + step]
            )
            wait -= rate
            while wait < 0:
                times[at] = 1e6 * (DT * (step + 1 + wait / rate) - 0.2) + 1
                at += 1
                if random.random() < bursts:
                    times[at] = times[at - 1] + 2000 + 3000 * random.random()
                    at += 1
                wait += random.gamma(1 / phi, phi)
        times[begun:at] = np.sort(times[begun:at])
        counts[train] = at - begun
    return counts, times[:at]


def record(model, trials, units, random, singly=False):
    """Slow noise adds up to 25–35% of the rate, as in the monkeys, of which a part is shared."""
    rec = ls.simulate(model, trials, seed=seed_from(random), truth=True, dt=DT, threads=1)
    trace = rec.truth["rates"]
    if (skip := round(DT / trace.dt)) > 1:  # The attractor takes shorter steps.
        rates = [trace[row][::skip] for row in range(trials)]
        trace = Trace(np.array(list(map(len, rates))), np.concatenate(rates), DT, trace.start)
    trial, unit = np.indices((trials, units), np.int32).reshape(2, -1)
    if singly:
        trial, unit = (each[unit == trial * units // trials] for each in (trial, unit))
    pool = np.ones(units, int) if singly else random.integers(2, size=units)
    drift = 1 + random.normal(0, 0.08, units)[unit] * np.sin(
        2 * np.pi * (trial * (units if singly else 1) / trials + random.random(units)[unit])
    )
    scale = random.lognormal(-0.08, 0.4, units)[unit] * drift * random.lognormal(0, 0.1, len(unit))
    kept = np.exp(-DT / random.uniform(0.07, 0.2))
    common = lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.standard_normal(trace.total))
    shared = np.exp(random.uniform(0, 0.1) * common) * np.repeat(
        random.lognormal(0, random.uniform(0, 0.12), trials), trace.count
    )
    noise = (random.uniform(0.2, 0.3), kept**4, random.uniform(0.35, 0.7), random.uniform(0.05, 0.2))
    tuning = random.uniform(0.5, 1.5, units)[unit]
    spikes = fire(
        trace.values, trace.offsets, trace.count, trial, pool[unit], scale, tuning, shared, noise, random
    )
    return ls.Recording(rec.trials, {"area": ["LIP"] * units, "target": pool}, Spikes(trial, unit, *spikes))


def seed_from(random):
    return int(random.integers(2**63))


def case(study, number, random):
    """The name of the truth, a recording of it, and the rivals to offer."""
    truth = {"others": OTHERS[number % 3], "durations": "diffusion"}.get(study, RIVALS[number % 4])
    model = random_model(truth, random)
    if study == "durations":
        model = model.replace({"task.duration": ls.Uniform(0.3, 0.9), "task.delay": 0.2})
    size = {"singly": (6149, 54), "one": (110, 1)}.get(study, (900, 30))
    return truth, record(model, *size, random, singly=size[1] != 30), RIVALS + OTHERS * (study == "others")


def outcomes(study, recordings, seed):
    """A row for each recording."""
    with ThreadPoolExecutor(1) as one_core:
        for number in range(recordings):
            random = np.random.default_rng([seed, number])
            truth, rec, offered = case(study, number, random)
            result = ls.compare(rec, offered, seed=seed_from(random), executor=one_core)
            # A mechanism's p-value does not depend on which of the usual four are offered.
            others = [p for name, p in result.p_value.items() if name != truth and name in RIVALS]
            yield {
                "truth": truth,
                "best": result.best,
                "confidence": round(result.confidence, 3),
                "stated accuracy": round(result.accuracy, 3),
                "separated": result.separated,
                "truth contends": truth in result.contenders,
                "p of truth": round(result.p_value[truth], 3),
                "none fits without it": max(others) <= 0.05,
            }


def summarise(table):
    table = table.assign(
        right=table["truth"] == table["best"],
        truth_fits=table["p of truth"] > 0.05,
        confidently_wrong=(table["truth"] != table["best"]) & (table["confidence"] > 0.95),
    )
    print(pd.crosstab(table["truth"], table["best"]), table.mean(numeric_only=True).round(3), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["together", "singly", "one", "durations", "others"])
    parser.add_argument("--recordings", type=int, default=40)
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    seed, rows = np.random.SeedSequence(arguments.seed).entropy, []
    print("seed", seed)
    for row in outcomes(arguments.study, arguments.recordings, seed):
        rows.append(row)
        print(*row.values(), flush=True)
    summarise(pd.DataFrame(rows))
