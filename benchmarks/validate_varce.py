"""VarCE against ground truth: its recovery and coverage, under other intervals, drift and shared spikes.

Run `python benchmarks/validate_varce.py [REPEATS]`. Spikes are made here in NumPy, not by lipsim.
"""

import sys

import numpy as np

import lipsim as ls

WIDTH, STEPS = 0.06, 6  # Steps of the rate in each bin.
SIGMA = 12.0  # Diffusion of the rate, in spikes/s per √s.
WARM_UP = 15  # Intervals before a train starts, for it to reach equilibrium.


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


def in_real_time(expected, rescaled):
    """The trains and times of spikes [train, spike] that are given in expected counts from the start."""
    trains, bins = expected.shape
    edges = np.pad(expected.cumsum(1), [(0, 0), (1, 0)])
    train, spike = np.nonzero((rescaled >= 0) & (rescaled < edges[:, -1:]))
    # Lay the trains end to end, so that one interpolation undoes the rescaling for all of them.
    gap = (edges.max() + 1) * np.arange(trains)
    clock = np.tile(np.arange(bins + 1) * WIDTH, trains)
    return train, np.interp(rescaled[train, spike] + gap[train], (edges + gap[:, None]).ravel(), clock)


def enough(expected, phi=1.0):
    """The shape [train, interval] that outlasts every train."""
    most = expected.sum(1).max()
    return len(expected), int(most + 6 * np.sqrt(phi * most) + 5)


def gamma(rng, expected, phi):
    phi = np.broadcast_to(phi, len(expected))[:, None]
    intervals = rng.gamma(1 / phi, phi, enough(expected, phi.max()))
    intervals[:, :1] = rng.random(phi.shape) * rng.gamma(1 / phi + 1, phi)  # Start in equilibrium.
    return in_real_time(expected, intervals.cumsum(1))


def bursts(rng, expected):
    """Poisson spikes, of which 40% get another 4 ms later, and half of those a third at 9 ms."""
    train, time = gamma(rng, np.column_stack([expected[:, 0], expected]) / 1.6, 1.0)
    chance = rng.random(len(time))
    spike, place = np.nonzero(chance[:, None] < [1, 0.4, 0.2])
    return train[spike], time[spike] - WIDTH + np.array([0, 0.004, 0.009])[place]


def dead_time(rng, expected, dead=0.008):
    """No spike for 8 ms after each, at any rate, and then an exponential wait."""
    rate = np.column_stack([expected[:, 0], expected[:, 0], expected]).T / WIDTH
    hazard = rate / (1 - np.minimum(rate * dead, 0.95))
    due = np.zeros(len(expected))  # When each train can next fire.
    trains = []
    times = []
    for number, in_bin in enumerate(hazard):
        waiting = np.arange(len(due))
        while len(waiting):
            time = np.maximum(due[waiting], number * WIDTH) + rng.exponential(1 / in_bin[waiting])
            fired = time < (number + 1) * WIDTH
            waiting = waiting[fired]
            due[waiting] = time[fired] + dead
            trains.append(waiting)
            times.append(time[fired] - 2 * WIDTH)
    return np.concatenate(trains), np.concatenate(times)


def adaptation(rng, expected):
    """Order-2 gamma intervals, each shortened by 0.35 of the excess of the one before."""
    drawn = rng.gamma(2, 0.5, enough(expected + WARM_UP / expected.shape[1]))
    intervals = drawn[:, 1:] - 0.35 * (drawn[:, :-1] - 1)
    return in_real_time(expected, intervals.cumsum(1) - WARM_UP)


def lognormal(rng, expected, sigma=0.8):
    intervals = rng.lognormal(-(sigma**2) / 2, sigma, enough(expected + WARM_UP / expected.shape[1]))
    return in_real_time(expected, intervals.cumsum(1) - WARM_UP)


SPIKING = {"bursts": bursts, "dead time": dead_time, "adaptation": adaptation, "lognormal": lognormal}


def recording(rng, expected, spiking, trial, unit, **columns) -> ls.Recording:
    """Spikes with these expected counts [train, bin].

    spiking: a name in SPIKING, or the φ of gamma intervals, which is a number or one for each train.
    """
    bins = expected.shape[1]
    train, times = (
        SPIKING[spiking](rng, expected) if isinstance(spiking, str) else gamma(rng, expected, spiking)
    )
    inside = (times >= 0) & (times < bins * WIDTH)
    train = train[inside]
    times = times[inside]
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
    return alone(rng, expected, phi), true_covce(bins, 0)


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


def unequal_units(rng, power, trials=1000, units=20, bins=6):
    """Units at 15 to 135 spikes/s, whose parts in one shared signal go with this power of their rates."""
    trial, unit = np.divmod(np.arange(trials * units), units)
    gain = np.geomspace(1 / 3, 3, units)
    signal = diffusing_counts(rng, np.full(trials, 45.0), bins, offset_sd=3, sigma=6) - 45 * WIDTH
    expected = 45 * WIDTH * gain[unit, None] + gain[unit, None] ** power * signal[trial]
    truth = true_covce(bins, 3, 6) * np.mean(gain ** (2 * power))
    return recording(rng, expected.clip(1e-9), 0.5, trial, unit), truth


DESIGNS = {
    "one unit, 2,000 trials": lambda rng, phi: one_unit(rng, phi, 2000, bins=6),
    "54 units recorded singly": recorded_singly,
    "10 units recorded together": recorded_together,
}


def estimate(rec, truth, rng, **options):
    counts = ls.analysis.count(rec, "stim_on", (0, len(truth) * WIDTH), WIDTH)
    return ls.analysis.varce(counts, seed=int(rng.integers(1 << 62)), **options)


def alone(rng, expected, spiking):
    """One unit, with a row of `expected` for each trial."""
    return recording(rng, expected, spiking, np.arange(len(expected)), np.zeros(len(expected), int))


def level(result):
    """The mean VarCE over bins, and its standard error."""
    return result.varce.mean(), result.samples.mean(-1).std()


def rise(result):
    """VarCE in the last bin less that in the first, and its standard error."""
    return result.varce[-1] - result.varce[0], np.std(result.samples[:, -1] - result.samples[:, 0])


def false_rises(rng, spiking, trials, repeats):
    """The `rise` [repeat, 2] of a unit whose rate goes from 30 to 60 spikes/s on every trial, so the truth is 0."""
    rates = np.linspace(30, 60, 6)
    recordings = (alone(rng, np.tile(rates * WIDTH, (trials, 1)), spiking) for _ in range(repeats))
    return np.array([rise(estimate(rec, rates, rng, bootstrap=200)) for rec in recordings])


def drifting(rng, course, trials, units, conditions, together=True, spread=0.2):
    """Units at 45 spikes/s with no true VarCE, whose rates follow `course` over the session with this CV."""
    gain = COURSES[course](rng, np.linspace(0, 1, trials))
    gain = 1 + spread * (gain - gain.mean()) / gain.std()
    trial, unit = np.divmod(np.arange(trials * units), units)
    if not together:
        unit, trial = np.divmod(np.arange(trials * units), trials)
    expected = np.outer(45 * WIDTH * gain[trial].clip(0.1), np.ones(6))
    trial = trial if together else np.arange(len(unit))
    coherence = rng.integers(conditions, size=trial.max() + 1) / 100
    return recording(rng, expected, 0.5, trial, unit, coherence=coherence)


COURSES = {
    "ramp": lambda rng, time: time,
    "step": lambda rng, time: 1.0 * (time > 0.37),
    "five waves": lambda rng, time: np.sin(10 * np.pi * time),
    "random walk": lambda rng, time: rng.normal(size=len(time)).cumsum(),
}


def with_shared_spikes(rng, rec, share, jitter=0.0002):
    """Unit 1 trades this share of its spikes for copies of unit 0's."""
    trial = np.repeat(rec.spikes.trial, rec.spikes.count)
    unit = np.repeat(rec.spikes.unit, rec.spikes.count)
    chosen = rng.random(len(unit)) < share
    rows = np.append(np.flatnonzero(~chosen | (unit != 1)), np.flatnonzero(chosen & (unit == 0)))
    copy = np.arange(len(rows)) >= np.sum(~chosen | (unit != 1))
    times = rec.spikes.times[rows] / 1e6 + copy * rng.uniform(-jitter, jitter, len(rows))
    times = times.clip(0, rec.trials["stop"].min())
    return ls.Recording.from_spikes(
        rec.trials, times, np.where(copy, 1, unit[rows]), trial[rows], units=rec.units, recorded="all"
    )


def recovery(rng, phi, rate, trials=20_000, **options):
    """The error in φ, and the mean over bins of |error in VarCE| as a share of the mean VarCE."""
    bins, sigma = 12, 21.8
    expected = diffusing_counts(rng, np.full(trials, rate), bins, 0, sigma)
    rec = alone(rng, expected, phi)
    truth = np.cov(expected.T)  # The rate's floor at zero bends the closed form.
    result = estimate(rec, truth, rng, bootstrap=0, **options)
    return result.phi[0] - phi, np.abs(result.varce - truth.diagonal()).mean() / truth.diagonal().mean()


def sparse_bins(rng, phi, mean, trials, given=True, spread=0.35, bins=12, method=None):
    """The estimate and the true VarCE, for bins that average `mean` spikes and a rate with this CV."""
    expected = mean * (1 + spread * np.sqrt(3) * rng.uniform(-1, 1, (trials, 1))) * np.ones(bins)
    rec = alone(rng, expected, phi)
    return estimate(rec, np.eye(bins), rng, method=method, phi=phi if given else None, bootstrap=100), (
        spread * mean
    ) ** 2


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
        drifts = any("drifts" in note for note in result.notes)
        found.append([held, inside[defined].mean() if defined.any() else np.nan, drifts])
    return np.array(found)


def show_gamma(rng, repeats):
    print(
        "Recovery with one unit and 20,000 trials, over 20 runs: error in φ; in VarCE by default; by renewal"
    )
    for rate in (30.0, 50.0):
        for phi in (0.3, 0.5, 0.7, 1.0):
            default = np.abs([recovery(rng, phi, rate) for _ in range(20)]).mean(0)
            renewal = np.abs([recovery(rng, phi, rate, method="renewal") for _ in range(20)]).mean(0)
            print(f"  {rate:g} spikes/s, φ {phi}: {default[0]:.3f}; {default[1]:.1%}; {renewal[1]:.1%}")
    print("Sparse bins, 400,000 trials: VarCE over the truth, by default; with φ given")
    for phi in (0.3, 0.5, 2.0):
        for mean in (0.15, 0.3, 0.5):
            runs = [sparse_bins(rng, phi, mean, 400_000, given) for given in (False, True)]
            shares = ["{:.2f} ± {:.2f}".format(*np.divide(level(v), truth)) for v, truth in runs]
            print(f"  φ {phi}, {mean} spikes: {'; '.join(shares)}")
    print(f"Coverage of 95% intervals over {repeats} recordings")
    for name, design in DESIGNS.items():
        for spiking, given in ((0.5, False), (0.5, True), ("bursts", False), ("dead time", False)):
            varce, corce, drift = np.nanmean(coverage(rng, design, repeats, spiking, given), axis=0)
            print(
                f"  {name}, {spiking}{', φ given' * given}: VarCE {varce:.1%}, CorCE {corce:.1%}; "
                f"false drift in {drift:.1%}"
            )


def show_intervals(rng, trials=200_000):
    print(f"No true VarCE, {trials:,} trials: by default; by renewal")
    cases = {
        "level at 40 spikes/s": (np.full(6, 40), level),
        "level at 6 spikes/s": (np.full(6, 6), level),
        "rise from 30 to 60 spikes/s": (np.linspace(30, 60, 6), rise),
    }
    for name, (rates, measure) in cases.items():
        for spiking in (0.5, *SPIKING):
            rec = alone(rng, np.tile(rates * WIDTH, (trials, 1)), spiking)
            runs = [estimate(rec, rates, rng, method=method, bootstrap=200) for method in (None, "renewal")]
            print(f"  {name}, {spiking}:", "; ".join("{:+.3f} ± {:.3f}".format(*measure(v)) for v in runs))


def show_rises(rng, repeats):
    print(f"No true rise, over {repeats} recordings: mean; SD; standard error; coverage")
    for spiking in (0.5, *SPIKING):
        for trials in (500, 5000):
            found, se = false_rises(rng, spiking, trials, repeats).T
            figures = f"{found.mean():+.2f}; {found.std():.2f}; {np.sqrt(np.mean(se**2)):.2f}"
            print(f"  {spiking}, {trials:,} trials: {figures}; {np.mean(np.abs(found) < 1.96 * se):.0%}")


def show_drift(rng, repeats):
    print(
        f"Drift that would add {(0.2 * 45 * WIDTH) ** 2:.2f} to VarCE: what is left, over {repeats} recordings"
    )
    designs = {
        "one unit, 2,000 trials": (2000, 1, 1),
        "10 units together, 500 trials of 11 conditions": (500, 10, 11),
        "54 units singly, 45 trials of 5 conditions": (45, 54, 5, False),
    }
    for name, design in designs.items():
        for course in COURSES:
            runs = [drifting(rng, course, *design) for _ in range(repeats)]
            left = [estimate(rec, range(6), rng, bootstrap=100).varce.mean() for rec in runs]
            print(f"  {name}, {course}: {np.mean(left):+.3f} ± {np.std(left) / np.sqrt(repeats):.3f}")


def show_shared_spikes(rng, repeats):
    print(f"Two of six steady units share spikes, over {repeats} recordings of 500 trials")
    trial, unit = np.divmod(np.arange(500 * 6), 6)
    for share in (0, 0.05, 0.1, 0.6):
        found = []
        for _ in range(repeats):
            rec = with_shared_spikes(rng, recording(rng, np.full((3000, 6), 2.4), 0.5, trial, unit), share)
            shared = estimate(rec, range(6), rng, method="between-unit", bootstrap=0).varce.mean()
            r = ls.analysis.noise_correlation(rec, window=(0, 0.3)).r.item()
            found.append([len(ls.analysis.shared_spikes(rec)), shared, r])
        print(
            "  {:.0%}: {:.2f} pairs found, shared VarCE {:+.4f}, r {:+.4f}".format(share, *np.mean(found, 0))
        )


def show_unequal_units(rng, repeats):
    print(
        f"Unequal units, over {repeats} recordings: VarCE over the truth, coverage, and the share between units"
    )
    for power in (1, 0.5, 0):
        runs = [unequal_units(rng, power) for _ in range(repeats)]
        for method in (None, "between-unit"):
            results = [estimate(rec, truth, rng, method=method) for rec, truth in runs]
            print(f"  power {power}, {method or 'default'}: {accuracy(results, runs[0][1].diagonal())}")


def accuracy(results, truth):
    share = np.mean([v.varce for v in results]) / truth.mean()
    held = np.mean([(v.low <= truth) & (truth <= v.high) for v in results])
    return f"{share:.2f}; {held:.0%}; {np.mean([v.estimator == 'between-unit' for v in results]):.0%}"


def main(repeats: int) -> None:
    rng = np.random.default_rng(0)
    show_gamma(rng, repeats)
    show_intervals(rng)
    show_rises(rng, repeats)
    show_drift(rng, max(repeats // 10, 2))
    show_shared_spikes(rng, max(repeats // 4, 2))
    show_unequal_units(rng, max(repeats // 4, 2))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
