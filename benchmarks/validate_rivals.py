"""What spikes reveal of the mechanism: closed forms, the descriptive rivals, and VarCE between units.

Run `python benchmarks/validate_rivals.py [SCALE]`, where SCALE multiplies the numbers of trials.
"""

import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import lipsim as ls
from lipsim.theory import processes

PROCESSES = {
    "constant": processes.Constant(),
    "offset": processes.Offset(12),
    "mixture": processes.Mixture(30, 0.3),
    "steady noise": processes.Scaling(16, 0.05, power=0),
    "variable slope": processes.VariableSlope(45),
    "scaling": processes.Scaling(30, 0.05),
    "diffusion": processes.Diffusion(28),
    "step": processes.Step(25, latest=0.3, earliest=0.02),
    "offset and diffusion": processes.Offset(8) + processes.Diffusion(21.8),
}
RIVALS = ("diffusion", "step", "variable-slope", "scaling")
accuracy = runpy.run_path(str(Path(__file__).with_name("validate_varce.py")))["accuracy"]


def seed(rng):
    return int(rng.integers(1 << 62))


def from_spikes(rng, process, trials, phi=0.5):
    """The estimate with φ given, and its bins' edges."""
    rates = process.rates(trials, 0.36, dt=0.01, baseline=60, slope=40, seed=seed(rng))
    counts = ls.analysis.count(ls.sample_spikes(rates, 0.01, 4, phi, seed(rng)), "stim_on", (0, 0.36), 0.06)
    return ls.analysis.varce(counts, phi=phi, within=[], bootstrap=400, seed=seed(rng)), counts.edges


def misfit(v, process, edges):
    """The largest errors of VarCE and CorCE in standard errors. CorCE needs a VarCE well above its error."""
    clear = v.varce > 8 * v.se
    pairs = np.triu(np.outer(clear, clear), 1)
    errors = (v.corce - process.corce(edges))[pairs] / (v.corce_high[pairs] - v.corce_low[pairs]) * 3.92
    return np.abs((v.varce - process.varce(edges)) / v.se).max(), np.abs(errors).max(initial=0)


def rival(rng, mechanism, trials, truth=False, **lip):
    """The plain-dots preset at weak coherences, with 16 LIP units and no offset."""
    neurons = ls.LIP(**{"units": 16, "mechanism": mechanism} | lip)
    model = ls.preset("plain-dots", coherences=[0, 0.032, 0.064]).replace(
        {"evidence": ls.Gaussian(13.72), "neurons": neurons}
    )
    return ls.simulate(model, trials, seed=seed(rng), dt=0.002, truth=truth)


def signatures(rng, rec):
    """Each measure's value and standard error, from spikes alone."""
    windows = {"stim_on": (0.2, 0.68), "response": (-0.48, 0)}
    rates = [
        ls.analysis.psth(rec, align=event, window=window, width=0.06, by="side")
        for event, window in windows.items()
    ]
    early = ls.analysis.early_motion(rec, method="between-unit", seed=seed(rng))
    late = ls.analysis.termination(rec, method="between-unit", seed=seed(rng)).where(side="Tin")
    return {
        "PSTH": (np.ravel([each.rate for each in rates]), np.ravel([each.se for each in rates])),
        "CorCE": (early.corce[2, 5], (early.corce_high[2, 5] - early.corce_low[2, 5]) / 3.92),
        "termination VarCE": (late.varce[0, -2], late.se[0, -2]),
    }


def differences(measured):
    """For each two mechanisms, the largest difference in each measure, in standard errors."""
    return pd.DataFrame(
        {
            (a, b): {
                name: np.max(np.abs(value - measured[b][name][0]) / np.hypot(se, measured[b][name][1]))
                for name, (value, se) in measured[a].items()
            }
            for a, b in itertools.combinations(measured, 2)
        }
    ).T


def counts_and_truth(rec, start):
    """Counts in six 60 ms bins from `start`, and the VarCE of the true rates, which are in steps of 2 ms."""
    counts = ls.analysis.count(rec, "stim_on", (start, start + 0.36), 0.06)
    rates = rec.truth["rates"]
    steps = rates.offsets[:-1, None] + round((start - rates.start) / rates.dt) + np.arange(180)
    expected = rates.values[steps].reshape(-1, 6, 30, 2).sum(2, dtype=float) * rates.dt
    table = pd.DataFrame(expected.reshape(-1, 12))
    residuals = table - table.groupby(rec.trials["coherence"]).transform("mean")
    return counts, residuals.var().to_numpy().reshape(6, 2).mean(1) * np.mean(rec.units["gain"] ** 2)


def near_bounds(rng, trials, units):
    """The README's example, of which only the weak coherences are simulated, with its true VarCE."""
    task = ls.Dots([0, 0.032, 0.064])
    evidence = ls.MT(k=13.4, pool_size=100, units=0)
    model = ls.Model(task, evidence, ls.Diffusion(0.71, non_decision=0.33), ls.LIP(units, phi=0.5))
    rec = ls.simulate(model, trials, seed=seed(rng), dt=0.002, truth=True)
    return counts_and_truth(rec.select("rt >= 0.65"), 0.19)


def show_near_bounds(rng, repeats):
    print(
        f"Near bounds, over {repeats} recordings: VarCE over the truth, coverage, and the share between units"
    )
    for trials, units in ((3000, 50), (3000, 16), (3000, 6), (1000, 50), (1000, 10)):
        counts, truths = zip(*(near_bounds(rng, trials, units) for _ in range(repeats)), strict=True)
        for method in (None, "empirical"):
            results = [ls.analysis.varce(each, method, seed=seed(rng)) for each in counts]
            print(
                f"  {trials:,} trials, {units} units, {method or 'default'}:",
                accuracy(results, np.mean(truths, 0)),
            )


def recovered(rng, trials, mechanism="scaling", **lip):
    """The between-unit and empirical VarCE in each bin from 0.25 s, as shares of that of the true rates."""
    rec = rival(rng, mechanism, trials, truth=True, **lip).select("rt >= 0.75")
    counts, truth = counts_and_truth(rec, 0.25)
    estimates = (
        ls.analysis.shared_varce(counts, bootstrap=0),
        ls.analysis.varce(counts, "empirical", bootstrap=0),
    )
    return [estimate.varce / truth for estimate in estimates]


def demo(rng, trials, **lip):
    """The LIP units of `lipsim demo`, without MT's spikes."""
    changes = {"evidence.units": 0} | {f"neurons.{name}": value for name, value in lip.items()}
    return ls.simulate(ls.preset("dots").replace(changes), trials, seed=seed(rng))


def steady_noise(rng, trials, time_constant=0.04, slope=0, units=10):
    """Counts from a rate with an offset, and noise that forgets in `time_constant` and does not accumulate."""
    times = np.arange(72) * 0.005
    covariance = 8**2 + 12**2 * np.exp(-np.abs(times[:, None] - times) / time_constant)
    rates = rng.multivariate_normal(50 + slope * times, covariance, trials).clip(0)
    rec = ls.sample_spikes(rates, 0.005, units, 0.5, seed(rng))
    rec.trials["coherence"] = 0.0
    return ls.analysis.count(rec, "stim_on", (0, 0.36), 0.06)


def noise_recovered(rng, trials, time_constant):
    counts = steady_noise(rng, trials, time_constant, units=4)
    times = np.arange(12) * 0.005
    truth = np.mean(np.exp(-np.abs(times[:, None] - times) / time_constant)) * (12 * 0.06) ** 2
    found = [
        ls.analysis.varce(counts, method, bootstrap=0).varce.mean() for method in ("empirical", "renewal")
    ]
    return (np.array(found) - (8 * 0.06) ** 2) / truth


def looks_like_diffusion(rng, data):
    """Whether the sweep finds that CorCE is that of diffusion at any φ."""
    return bool(np.any(ls.analysis.phi_sweep(data, seed=seed(rng)).verdict[:, -1] == "yes"))


VERDICTS = {
    "the demo": lambda rng: demo(rng, 6000),
    "the demo, 2,000 trials of 10 units": lambda rng: demo(rng, 2000, units=10),
    "the demo without an offset": lambda rng: demo(rng, 6000, offset_sd=0),
    "40 ms noise": lambda rng: steady_noise(rng, 2000),
    "40 ms noise, 300 trials": lambda rng: steady_noise(rng, 300),
    "40 ms noise, rising mean": lambda rng: steady_noise(rng, 2000, slope=60),
    "100 ms noise": lambda rng: steady_noise(rng, 2000, 0.1),
    "the demo with scaling": lambda rng: demo(rng, 6000, mechanism="scaling"),
    "the demo with a variable slope": lambda rng: demo(rng, 6000, mechanism="variable-slope"),
    "scaling, 2,000 trials of 10 units": lambda rng: demo(rng, 2000, units=10, mechanism="scaling"),
    "the demo with a step": lambda rng: demo(rng, 6000, mechanism="step"),
}


def show_verdicts(rng, repeats):
    print(f"“CorCE is that of diffusion” holds, out of {repeats} recordings")
    for name, make in VERDICTS.items():
        print(f"  {name}: {sum(looks_like_diffusion(rng, make(rng)) for _ in range(repeats))}")


def main(scale: float) -> None:
    rng = np.random.default_rng(0)
    print(f"Closed forms, {int(100_000 * scale):,} trials of four units: largest error, in standard errors")
    for name, process in PROCESSES.items():
        v, edges = from_spikes(rng, process, int(100_000 * scale))
        error = np.abs(v.varce - process.varce(edges)).max()
        print(
            "  {}: VarCE {:.1f} ({:.4f} spikes²), CorCE {:.1f}".format(
                name, *np.insert(misfit(v, process, edges), 1, error)
            )
        )
    trials = int(40_000 * scale)
    print(f"Rivals, {trials:,} trials each")
    measured = {name: signatures(rng, rival(rng, name, trials)) for name in (*RIVALS, "plain-step")}
    for name, each in measured.items():
        print(f"  {name}:", "; ".join("{} {:.3f} ± {:.3f}".format(key, *each[key]) for key in list(each)[1:]))
    print(differences(measured).round(1).to_string())
    print("Scaling: the estimate over the true VarCE, as the least and most of six bins")
    for noise_time in (0.01, 0.02, 0.05):
        shared, own = recovered(rng, trials, noise_time=noise_time)
        print(
            f"  noise time {noise_time} s: between units {shared.min():.3f} to {shared.max():.3f}, "
            f"empirical {own.min():.2f} to {own.max():.2f}"
        )
    print(
        "Steady noise in units taken alone: the estimate over the true VarCE, by the empirical and renewal methods"
    )
    for time_constant in (0.04, 0.1):
        shares = noise_recovered(rng, trials, time_constant)
        print("  time constant {} s: {:.2f}; {:.2f}".format(time_constant, *shares))
    show_verdicts(rng, max(int(25 * scale), 1))
    print("Mechanistic rivals beside diffusion, as presets")
    for name in ("plain-dots", "attractor", "population-code"):
        rec = ls.simulate(ls.preset(name).replace({"neurons.offset_sd": 0}), trials // 2, seed=seed(rng))
        early = ls.analysis.early_motion(rec, method="between-unit").where(area="LIP")
        late = ls.analysis.termination(rec, method="between-unit").where(area="LIP", side="Tin")
        print(
            f"  {name}: VarCE {early.varce.round(3)}, CorCE {early.corce[..., 2, 3:].round(2)}, "
            f"Tin {late.varce.round(3)}"
        )
    show_near_bounds(rng, max(int(100 * scale), 2))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
