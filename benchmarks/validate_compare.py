"""How often `compare` is right, on recordings from `simulate` whose parameters are drawn at random.

python benchmarks/validate_compare.py full|small|together|outside [--recordings N] [--seed S]

full: 54 units recorded singly on 6,149 trials. small: 200 trials of one to eight units.
together: 1,000 trials of ten units recorded at once.
outside: full-sized recordings that none of the offered rivals made.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

import lipsim as ls

RIVALS = ["diffusion", "step", "variable-slope", "scaling"]
OUTSIDERS = ["slow noise", "attractor", *(f"{name} not offered" for name in RIVALS)]


def random_model(mechanism, random):
    """Diffusion's VarCE rises by gain²·0.06³ a bin, which is from 0.10 to 0.19 here."""
    height, collapse = random.uniform(0.75, 1.15), random.uniform(0, 0.9)
    bounds = [0.8 * height, ls.ExponentialBound(height, collapse), ls.LinearBound(height, 0.6 * collapse)]
    latency, spread = random.uniform(0.14, 0.22), random.uniform(0, 0.16)
    decision = ls.Diffusion(
        bounds[random.integers(3)],
        non_decision=latency + spread / 2 + random.uniform(0.02, 0.1),
        non_decision_range=spread,
    )
    neurons = ls.LIP(
        baseline=random.uniform(35, 52),
        gain=random.uniform(21.6, 30),
        phi=random.uniform(0.35, 0.9),
        latency=latency,
        urgency=random.uniform(0, 10),
        offset_sd=random.uniform(3, 11),
        state_gap=random.choice([0, 10]),
        mechanism=mechanism,
        noise_time=random.uniform(0.01, 0.05),
    )
    return ls.Model(ls.preset("dots").task, ls.Gaussian(random.uniform(9, 17)), decision, neurons)


def recorded_singly(model, trials, units, random, slow_noise=0.0):
    """Each unit has its own trials and φ, and fires at its own multiple of the rate that `simulate` gives.

    slow_noise: the SD in spikes/s of further rate noise, with a time constant of 0.2 s.
    """
    rec = ls.simulate(
        model.replace({"neurons.units": 0}), trials, seed=seed_from(random), truth=True, threads=1
    )
    truth, dt, sessions = rec.truth["rates"], rec.truth["rates"].dt, []
    for rows in np.array_split(np.arange(trials), units):
        table, target = rec.trials.iloc[rows].reset_index(drop=True), random.integers(2)
        rates = np.zeros((len(rows), truth.count[rows].max()))
        for row, trial in enumerate(rows):
            rates[row, : truth.count[trial]] = truth[trial][:, target]
        if slow_noise:
            rates += slow_noise * ornstein_uhlenbeck(rates.shape, np.exp(-dt / 0.2), random)
        scale = random.uniform(0.6, 1.4) if units > 1 else 1
        phi = model.neurons.phi * random.uniform(0.8, 1.2)
        spikes = ls.sample_spikes(scale * rates.clip(0), dt, 1, phi, seed_from(random), threads=1).spikes
        times, trial = spikes.values / 1e6 + truth.start, np.repeat(spikes.trial, spikes.count)
        kept = (times > truth.start) & (times < table["stop"].to_numpy()[trial])
        sessions.append((times[kept], trial[kept] + rows[0], target, rows))
    times, trial, targets, rows = zip(*sessions, strict=True)
    recorded = np.zeros((trials, units), bool)
    recorded[np.concatenate(rows), np.repeat(np.arange(units), list(map(len, rows)))] = True
    return ls.Recording.from_spikes(
        rec.trials,
        np.concatenate(times),
        np.repeat(np.arange(units), list(map(len, times))),
        np.concatenate(trial),
        units={"area": ["LIP"] * units, "target": list(targets)},
        recorded=recorded,
    )


def ornstein_uhlenbeck(shape, kept, random):
    noise = random.standard_normal(shape[::-1])
    for step in range(1, len(noise)):
        noise[step] = kept * noise[step - 1] + np.sqrt(1 - kept**2) * noise[step]
    return noise.T


def seed_from(random):
    return int(random.integers(2**63))


def case(study, number, random):
    """The name of the truth, a recording of it, and the rivals to offer."""
    truth = RIVALS[number % 4]
    if study == "together":
        model = random_model(truth, random).replace({"neurons.units": 10})
        return truth, ls.simulate(model, 1000, seed=seed_from(random), threads=1), RIVALS
    if study != "outside":
        size = (6149, 54) if study == "full" else (200, random.choice([1, 2, 4, 8]))
        return truth, recorded_singly(random_model(truth, random), *size, random), RIVALS
    truth = OUTSIDERS[number % len(OUTSIDERS)]
    if truth == "slow noise":
        return truth, recorded_singly(random_model("scaling", random), 6149, 54, random, 8), RIVALS
    if truth == "attractor":
        model = ls.preset("attractor").replace({"neurons.phi": random.uniform(0.35, 0.9)})
        return truth, recorded_singly(model, 6149, 54, random), RIVALS
    name = truth.split()[0]
    offered = [each for each in RIVALS if each != name]
    return truth, recorded_singly(random_model(name, random), 6149, 54, random), offered


def outcomes(study, recordings, seed):
    """A row for each recording."""
    with ThreadPoolExecutor(1) as one_core:
        for number in range(recordings):
            random = np.random.default_rng([seed, number])
            truth, rec, offered = case(study, number, random)
            result = ls.compare(rec, offered, seed=seed_from(random), executor=one_core)
            yield {
                "truth": truth,
                "best": result.best,
                "confidence": result.confidence,
                "stated accuracy": result.accuracy,
                "separated": result.separated,
                "truth contends": truth in result.contenders,
                "fits": result.fits,
                "p of truth": result.p_value.get(truth, np.nan),
                "largest p": max(result.p_value.values()),
            }


def summarise(table):
    if table["truth"].isin(OUTSIDERS).all():
        said = table.assign(none_fits=~table["fits"]).groupby("truth")["none_fits"]
        print(
            said.agg(recordings="size", none_fits="sum"), pd.crosstab(table["truth"], table["best"]), sep="\n"
        )
        return
    table = table.assign(right=table["truth"] == table["best"])
    print(pd.crosstab(table["truth"], table["best"]).reindex(index=RIVALS, columns=RIVALS, fill_value=0))
    print(table[["right", "confidence", "stated accuracy", "separated", "truth contends", "fits"]].mean())
    print(
        "True rival rejected:", {level: (table["p of truth"] <= level).mean() for level in (0.01, 0.05, 0.5)}
    )
    bands = table.groupby(pd.cut(table["confidence"], [0, 0.5, 0.65, 0.8, 0.95, 1]), observed=True)
    print(bands.agg(recordings=("right", "size"), stated=("confidence", "mean"), right=("right", "mean")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["full", "small", "together", "outside"])
    parser.add_argument("--recordings", type=int, default=48)
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    seed, rows = np.random.SeedSequence(arguments.seed).entropy, []
    print("seed", seed)
    for row in outcomes(arguments.study, arguments.recordings, seed):
        rows.append(row)
        print(row, flush=True)
    summarise(pd.DataFrame(rows))
