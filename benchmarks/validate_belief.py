"""Check wagers, confidence and priors against simulation and known truths. Prints the figures in the manual."""

import numpy as np
import pandas as pd

import lipsim as ls
from lipsim.inference import compare_priors

WAGER = ls.preset("wager").replace({"neurons": None})
PRIOR = ls.preset("prior").replace({"neurons": None, "decision.prior_growth": 0})
MECHANISMS = {"none": 0.0, "start": 0.2, "drift": 0.8, "growth": 0.5}


def with_mechanism(name: str) -> ls.Model:
    return PRIOR.replace({} if name == "none" else {f"decision.prior_{name}": MECHANISMS[name]})


def wager_spikes(mixed: bool, trials: int, units: int, seed: int, offset_sd: float = 4) -> ls.Recording:
    """Poisson units that share their trials. On sure trials they fire at one middling rate, or at a mixture.

    Tin and Tout rates are further apart at high coherence, where sure choices are rare.
    """
    random = np.random.default_rng(seed)
    table = ls.simulate(WAGER.replace({"task.sure_share": 1}), trials, seed=seed).trials
    side = np.where(table["choice"] < 0, mixed * random.choice([-1, 1], trials), 2 * table["choice"] - 1)
    rate = 35 + side * (8 + 30 * table["coherence"].abs().to_numpy()) + offset_sd * random.normal(size=trials)
    rec = ls.sample_spikes(np.maximum(rate, 0)[:, None], 0.2, units, 1.0, seed)
    columns = table[["coherence", "duration", "choice", "outcome", "sure_offered"]]
    return ls.Recording.assemble(
        rec.trials.assign(**columns, sure_on=0.2), rec.units.assign(target=1), rec.spikes
    )


def rejections(mixed: bool, trials: int, units: int, repeats: int) -> float:
    results = (ls.analysis.sure_rates(wager_spikes(mixed, trials, units, seed)) for seed in range(repeats))
    return float(np.mean([result.test["p_value"].item() < 0.05 for result in results]))


def wager_recovery(outliers: float, repeats: int) -> pd.DataFrame:
    estimates = ls.recover(WAGER, 20_000, repeats=repeats, seed=1, outliers=outliers).estimates
    miss = estimates["estimate"] / estimates["true"] - 1
    covered = estimates["true"].between(estimates["low"], estimates["high"])
    table = pd.DataFrame({"mean_error": miss, "within_5%": miss.abs() < 0.05, "coverage": covered})
    return (
        table.groupby(estimates["parameter"])
        .mean()
        .assign(worst=miss.abs().groupby(estimates["parameter"]).max())
    )


def weak_share(bound: float, repeats: int) -> float:
    model = WAGER.replace({"decision.bound": bound})
    fits = (ls.fit(WAGER, ls.simulate(model, 20_000, seed=seed), outliers=0) for seed in range(repeats))
    return float(np.mean(["decision.bound" in each.weak for each in fits]))


def winners(truth: str, trials: int, repeats: int) -> dict[str, int]:
    recs = (ls.simulate(with_mechanism(truth), trials, seed=seed) for seed in range(repeats))
    return pd.Series([compare_priors(PRIOR, rec).best for rec in recs]).value_counts().to_dict()


if __name__ == "__main__":
    for outliers in (0, 0.02):
        print(f"Wagers, 40 × 20,000 trials, outliers={outliers}\n{wager_recovery(outliers, 40).round(3)}")
    for bound in (1.246, 2.5):
        print(f"A bound of {bound} is called weak in {weak_share(bound, 20):.0%} of 20 fits")
    for truth in MECHANISMS:
        print(f"Prior as {truth}, 10 × 3,000 trials: BIC picks {winners(truth, 3000, 10)}")
    for trials, units in ((100, 1), (400, 10)):
        shares = [rejections(mixed, trials, units, 300) for mixed in (True, False)]
        print(
            f"{trials} trials, {units} units: p < 0.05 for {shares[0]:.1%} of mixtures, {shares[1]:.1%} of single rates"
        )
