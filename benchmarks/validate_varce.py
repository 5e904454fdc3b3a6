"""VarCE against ground truth: recovery of φ and VarCE, and the coverage of 95% intervals.

Run `python benchmarks/validate_varce.py [REPEATS]`. Spikes are made here in NumPy, not by lipsim.
"""

import sys
import warnings

import numpy as np

import lipsim as ls

WIDTH, STEPS = 0.06, 6  # Steps of the rate in each bin.
SIGMA = 12.0  # Diffusion of the rate, in spikes/s per √s.


def true_covce(bins: int, offset_sd: float, sigma: float = SIGMA) -> np.ndarray:
    """The covariance of expected counts that `diffusing_counts` draws from."""
    step = np.arange(bins * STEPS) + 0.5
    rates = offset_sd**2 + sigma**2 * WIDTH / STEPS * np.minimum.outer(step, step)
    return rates.reshape(bins, STEPS, bins, STEPS).sum((1, 3)) * (WIDTH / STEPS) ** 2


def diffusing_counts(rng, baseline, bins, offset_sd, sigma=SIGMA) -> np.ndarray:
    """Expected counts [trial, bin] of a rate that starts at each trial's baseline and diffuses."""
    covariance = true_covce(bins, offset_sd, sigma)
    noise = rng.multivariate_normal(np.zeros(bins), covariance, len(baseline), method="eigh")
    return np.maximum(np.asarray(baseline)[:, None] * WIDTH + noise, 1e-9)


def recording(rng, expected, phi, trial, unit, **columns) -> ls.Recording:
    """Gamma renewal spikes with these expected counts [train, bin]. `phi` is a number, or one a train."""
    trains, bins = expected.shape
    phi = np.broadcast_to(phi, trains)[:, None]
    edges = np.concatenate([np.zeros((trains, 1)), expected.cumsum(1)], axis=1)
    most = int(edges.max() + 6 * np.sqrt(phi.max() * edges.max()) + 5)
    intervals = rng.gamma(1 / phi, phi, (trains, most))
    intervals[:, :1] = rng.random((trains, 1)) * rng.gamma(1 / phi + 1, phi)  # Start in equilibrium.
    rescaled = intervals.cumsum(1)
    train, spike = np.nonzero(rescaled < edges[:, -1:])
    # Lay the trains end to end, so that one interpolation undoes the rescaling for all of them.
    gap = (edges.max() + 1) * np.arange(trains)
    clock = np.tile(np.arange(bins + 1) * WIDTH, trains)
    times = np.interp(rescaled[train, spike] + gap[train], (edges + gap[:, None]).ravel(), clock)
    recorded = np.zeros((trial.max() + 1, unit.max() + 1), bool)
    recorded[trial, unit] = True
    trials = {
        "start": 0.0,
        "stim_on": 0.0,
        "stop": bins * WIDTH,
        "coherence": np.zeros(len(recorded)),
    } | columns
    units = {"target": np.ones(recorded.shape[1], int)}
    return ls.Recording.from_spikes(trials, times, unit[train], trial[train], units=units, recorded=recorded)


def one_unit(rng, phi, trials, bins=12, rate=40.0):
    expected = diffusing_counts(rng, np.full(trials, rate), bins, offset_sd=0)
    return recording(rng, expected, phi, np.arange(trials), np.zeros(trials, int)), true_covce(bins, 0)


def recorded_singly(rng, phi, bins=6):
    """Roitman and Shadlen's design: 54 units, five coherences, and about nine trials in each group."""
    unit = np.repeat(np.arange(54), rng.integers(20, 70, 54))
    coherence = rng.choice([-0.064, -0.032, 0, 0.032, 0.064], len(unit))
    expected = diffusing_counts(rng, rng.uniform(30, 70, 54)[unit] + 60 * coherence, bins, offset_sd=7)
    return recording(rng, expected, phi, np.arange(len(unit)), unit, coherence=coherence), true_covce(bins, 7)


def recorded_together(rng, phi, trials=300, units=10, bins=6):
    """Units that share one rate, so that their trains are far from independent."""
    trial, unit = np.divmod(np.arange(trials * units), units)
    expected = diffusing_counts(rng, np.full(trials, 45.0), bins, offset_sd=10)[trial]
    return recording(rng, expected, phi, trial, unit), true_covce(bins, 10)


DESIGNS = {
    "one unit, 2,000 trials": lambda rng, phi: one_unit(rng, phi, 2000, bins=6),
    "54 units recorded singly": recorded_singly,
    "10 units recorded together": recorded_together,
}


def estimate(rec, truth, rng, **options):
    counts = ls.analysis.count(rec, "stim_on", (0, len(truth) * WIDTH), WIDTH)
    with warnings.catch_warnings(action="ignore", category=ls.analysis.DriftWarning):
        return ls.analysis.varce(counts, seed=int(rng.integers(1 << 62)), **options)


def recovery(rng, phi, rate, trials=20_000):
    """The error in φ, and the mean over bins of |error in VarCE| as a share of the mean VarCE."""
    bins, sigma = 12, 21.8
    expected = diffusing_counts(rng, np.full(trials, rate), bins, 0, sigma)
    rec = recording(rng, expected, phi, np.arange(trials), np.zeros(trials, int))
    truth = np.cov(expected.T)  # The rate's floor at zero bends the closed form.
    result = estimate(rec, truth, rng, bootstrap=0)
    return result.phi[0] - phi, np.abs(result.varce - truth.diagonal()).mean() / truth.diagonal().mean()


def sparse_bins(rng, phi, mean, trials, given=True, spread=0.35, bins=12):
    """The estimate and the true VarCE, for bins that average `mean` spikes and a rate with this CV."""
    expected = mean * (1 + spread * np.sqrt(3) * rng.uniform(-1, 1, (trials, 1))) * np.ones(bins)
    rec = recording(rng, expected, phi, np.arange(trials), np.zeros(trials, int))
    return estimate(rec, np.eye(bins), rng, phi=phi if given else None, bootstrap=100), (spread * mean) ** 2


def coverage(rng, design, repeats, phi=0.5, given=True):
    """For each repeat: the shares of VarCE and first-row CorCE intervals that hold the truth, and any drift."""
    found = []
    for _ in range(repeats):
        rec, truth = design(rng, phi)
        result = estimate(rec, truth, rng, phi=phi if given else None)
        varce, corce = truth.diagonal(), truth[0, 1:] / np.sqrt(truth[0, 0] * truth.diagonal()[1:])
        inside = (result.corce_low[0, 1:] <= corce) & (corce <= result.corce_high[0, 1:])
        defined = ~np.isnan(result.corce[0, 1:])
        held = np.mean((result.low <= varce) & (varce <= result.high))
        found.append([held, inside[defined].mean() if defined.any() else np.nan, result.drifting.any()])
    return np.array(found)


def main(repeats: int) -> None:
    rng = np.random.default_rng()
    print("Recovery with one unit and 20,000 trials, as the mean (and worst) of five runs")
    for rate in (30.0, 50.0):
        for phi in (0.3, 0.5, 0.7, 1.0):
            phis, errors = np.abs([recovery(rng, phi, rate) for _ in range(5)]).T
            print(
                f"  {rate:g} spikes/s, φ {phi}: φ off by {phis.mean():.3f} ({phis.max():.3f}), "
                f"VarCE by {errors.mean():.1%} ({errors.max():.1%})"
            )
    print("Sparse bins, 400,000 trials: VarCE over the truth, uncorrected; with φ given; with φ estimated")
    for phi in (0.3, 0.5, 2.0):
        for mean in (0.15, 0.3, 0.5):
            (v, truth), (free, _) = (sparse_bins(rng, phi, mean, 400_000, given) for given in (True, False))
            plain = np.mean(v.variance - ls.theory.renewal_variance(v.mean, phi)) / truth
            shares = [
                f"{x.varce.mean() / truth:.2f} ± {x.samples.mean(1).std() / truth:.2f}" for x in (v, free)
            ]
            print(f"  φ {phi}, {mean} spikes: {plain:.2f}; {shares[0]}; {shares[1]}")
    print(f"Coverage of 95% intervals over {repeats} recordings")
    for name, design in DESIGNS.items():
        for given in (True, False):
            varce, corce, drift = np.nanmean(coverage(rng, design, repeats, given=given), axis=0)
            print(
                f"  {name}, φ {'given' if given else 'estimated'}: VarCE {varce:.1%}, CorCE {corce:.1%}; "
                f"false drift in {drift:.1%}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
