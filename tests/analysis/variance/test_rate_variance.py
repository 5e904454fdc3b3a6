import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipsim.analysis import NotApplicable, count, pre_motion, varce
from lipsim.theory import renewal_variance

truth = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "validate_varce.py")))
pytestmark = pytest.mark.filterwarnings("ignore::lipsim.analysis.DriftWarning", "error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def weak(roitman):
    return count(roitman.select("abs(coherence) < 0.07 and rt >= 0.65"), "stim_on", (0.19, 0.55), 0.06)


def steady(rng, rate, phi, trials, units=1, bins=6):
    """`rate` and `phi` are numbers, or one for each train."""
    trial, unit = np.divmod(np.arange(trials * units), units)
    expected = np.broadcast_to(rate, len(trial))[:, None] * np.full(bins, 0.06)
    return truth.recording(rng, expected, phi, trial, unit)


def test_roitman_classic(weak):
    v = varce(weak, "classic", 0.47, detrend=False)
    assert v.n.tolist() == [2307] * 6
    np.testing.assert_allclose(v.mean, [2.694, 2.636, 2.527, 2.581, 2.661, 2.664], atol=6e-4)
    np.testing.assert_allclose(v.variance, [1.982, 2.067, 1.945, 2.253, 2.525, 2.608], atol=6e-4)
    np.testing.assert_allclose(v.varce, [0.716, 0.829, 0.758, 1.040, 1.275, 1.356], atol=6e-4)
    np.testing.assert_allclose(v.corce[0, 1:], [0.75, 0.76, 0.52, 0.42, 0.42], atol=6e-3)
    np.testing.assert_allclose(v.corce.diagonal(1), [0.75, 0.89, 0.83, 0.85, 0.85], atol=6e-3)
    assert np.all((v.low < v.varce) & (v.varce < v.high))
    np.testing.assert_allclose(varce(weak, "classic", "diffusion", detrend=False).phi, 0.47, atol=5e-3)


def test_roitman_renewal(weak):
    adjacent = [0.83, 0.97, 0.90, 0.90, 0.89]
    pooled = varce(weak, phi="pooled", detrend=False)
    each = varce(weak, "renewal", detrend=False)
    np.testing.assert_allclose(pooled.phi, 0.416, atol=1e-3)
    np.testing.assert_allclose(pooled.corce.diagonal(1), adjacent, atol=6e-3)
    np.testing.assert_allclose(each.corce.diagonal(1), adjacent, atol=0.02)
    assert each.phi.shape == (54,)
    default = varce(weak, detrend=False, seed=1)
    assert np.all(np.abs(default.varce - each.varce) < default.se)


def test_roitman_before_the_saccade(roitman):
    counts = count(roitman.select("choice == 1"), "response", (-0.33, -0.03), 0.06)
    np.testing.assert_allclose(
        varce(counts, "classic", 0.47, detrend=False).varce, [1.07, 1.21, 1.21, 1.12, 1.03], atol=6e-3
    )


def test_censored_covariance_matches_a_slow_version(rng):
    rec, _ = truth.recorded_singly(rng, 0.7)
    rec.trials["from"], rec.trials["to"] = rng.uniform([[-0.2], [0.1]], [[0.2], [0.6]], (2, len(rec.trials)))
    counts = count(rec.select(units=range(8)), "stim_on", (0, 0.36), 0.06, ("from", 0), ("to", 0))
    v = varce(counts, "classic", 0.7)
    table = pd.DataFrame(np.where(counts.valid, counts.values, np.nan))
    cells = [cell for _, cell in table.groupby([counts.unit, rec.trials["coherence"].values[counts.trial]])]
    for i, j in zip(*np.triu_indices(6), strict=True):
        pairs = [both for cell in cells if len(both := cell[[i, j]].dropna().to_numpy()) > 1]
        covariance = np.average([np.cov(p.T)[0, 1] for p in pairs], weights=[len(p) - 1 for p in pairs])
        assert v.covce[i, j] == pytest.approx(covariance - (i == j) * 0.7 * np.concatenate(pairs).mean())


@pytest.mark.parametrize("phi", [0.3, 0.6, 1.0])
def test_the_default_recovers_phi_and_varce(rng, phi):
    phi_error, varce_error = truth.recovery(rng, phi, rate=40.0)
    assert abs(phi_error) < 0.02
    assert varce_error < 0.06


@pytest.mark.parametrize("design", ["54 units recorded singly", "10 units recorded together"])
@pytest.mark.parametrize("given", [True, False])
def test_intervals_cover_the_truth(rng, design, given):
    held = truth.coverage(rng, truth.DESIGNS[design], 60, given=given)[:, :2]
    assert np.all(np.abs(held.mean(0) - 0.95) < 3.5 * held.std(0) / np.sqrt(len(held)) + 0.01)
    assert np.all(held.mean(0) > 0.85)


@pytest.mark.parametrize(("rate", "width"), [(40, 0.01), (6, 0.06), (40, 0.18)])
def test_a_steady_rate_has_no_varce_in_any_bins(rng, rate, width):
    counts = count(steady(rng, rate, 0.4, 20_000), "stim_on", (0, 0.36), width)
    v = varce(counts, bootstrap=200, seed=1)
    assert abs(v.phi[0] - 0.4) < 4 * v.phi_se[0]
    assert np.all(np.abs(v.varce) < 4.5 * v.se)
    classic = varce(counts, "classic", 0.4, bootstrap=200, seed=1)
    assert np.mean(classic.varce / classic.se) > 4


@pytest.mark.parametrize(("phi", "mean"), [(0.3, 0.3), (0.5, 0.2), (2.0, 0.2)])
def test_sparse_bins_recover_varce_and_corce(rng, phi, mean):
    v, wanted = truth.sparse_bins(rng, phi, mean, 60_000)
    levels = v.samples.mean(1)
    assert abs(v.varce.mean() - wanted) < 4 * levels.std()
    assert abs(v.covce.diagonal(1).mean() - wanted) < 4 * levels.std()
    uncorrected = np.mean(v.variance - renewal_variance(v.mean, phi))
    assert abs(uncorrected - wanted) > 4 * levels.std()


@pytest.mark.parametrize("phi", [0.5, 2.0])
def test_a_varying_rate_does_not_bias_phi_in_sparse_bins(rng, phi):
    v, wanted = truth.sparse_bins(rng, phi, 0.5, 150_000, given=False)
    assert abs(v.phi[0] - phi) < 4 * v.phi_se[0]
    assert abs(v.varce.mean() - wanted) < 4 * v.samples.mean(1).std()


def test_no_varce_is_given_where_phi_cannot_be_found(rng):
    v, _ = truth.sparse_bins(rng, 0.2, 0.15, 20_000, given=False, method="renewal")
    assert np.isnan([*v.phi, *v.varce]).all()
    assert set(v.flags) == {"unsure-phi"}


def test_bins_too_sparse_to_show_varce_give_none(rng):
    v = varce(count(steady(rng, 40, 0.2, 500), "stim_on", (0, 0.012), 0.002), phi=0.2)
    assert np.isnan(v.varce).all()
    assert set(v.flags) == {"sparse"}


def test_slow_units_get_wider_bins_for_phi_or_else_a_flag(rng):
    rec = steady(rng, np.tile([5, 40], 6000), 0.4, trials=6000, units=2, bins=12)
    rec.units["area"] = ["slow", "fast"]
    v = varce(count(rec, "stim_on", (0, 0.72), 0.06), "renewal", bootstrap=100, seed=1)
    assert np.all(np.abs(v.phi - 0.4) < 4 * v.phi_se)
    assert v.phi_se.max() < 0.03
    brief = varce(count(rec, "stim_on", (0, 0.18), 0.06, until=("stim_on", 0.18)), "renewal", bootstrap=0)
    assert ["unsure-phi" in flags[0] for flags in brief.flags] == [False, True]
    assert not any("unsure-phi" in flags for flags in v.flags.flat)


@pytest.mark.parametrize("bins", [5, 6])
def test_a_phi_that_sparse_spikes_cannot_show_is_nan_for_that_unit_alone(rng, bins):
    rec = steady(rng, np.tile([5, 40, 40, 40], 4000), np.tile([0.2, 0.7, 0.7, 0.7], 4000), 4000, 4, bins)
    v = varce(count(rec, "stim_on", (0, 0.06 * bins), 0.06), bootstrap=100, seed=1)
    assert np.isnan([v.phi[0], v.phi_se[0]]).all()
    assert v.unsure.tolist() == [True, False, False, False]
    assert np.all(np.abs(v.phi[1:] - 0.7) < 4 * v.phi_se[1:])
    assert np.all(np.abs(v.varce) < 4 * v.se)


@pytest.mark.parametrize(("method", "bins_before"), [(None, 5), (None, 10), ("renewal", 15)])
def test_variance_after_the_stimulus_does_not_reach_back_before_it(rng, method, bins_before):
    after = rng.gamma(2, 1.2, (20_000, 1)) * np.ones(10)
    rec = truth.alone(rng, np.column_stack([np.full((20_000, bins_before), 6 * 0.06), after]), 0.5)
    rec.trials["stim_on"] = 0.06 * bins_before
    level, se = truth.level(pre_motion(rec, method=method, bootstrap=200, seed=1))
    assert abs(level) < 4 * se < 0.02


def test_shrinking_beats_each_unit_alone_and_one_value_for_all(rng):
    phi = rng.uniform(0.45, 0.65, 150)
    rec = steady(rng, 40, np.tile(phi, 100), trials=100, units=150)
    counts = count(rec, "stim_on", (0, 0.36), 0.06)
    shrunk, pooled = varce(counts, bootstrap=0).phi, varce(counts, phi="pooled", bootstrap=0).phi
    rec.units["area"] = rec.units.index.astype(str)
    alone = varce(counts, bootstrap=0).phi
    errors = [np.mean((estimate - phi) ** 2) for estimate in (shrunk, pooled, alone)]
    assert errors[0] < 0.8 * min(errors[1:])


def test_areas_keep_their_own_phi_and_results(rng):
    rec = steady(rng, 40, np.tile([0.3, 1.0], 3000), trials=3000, units=2)
    rec.units["area"] = ["LIP", "MT"]
    v = varce(count(rec, "stim_on", (0, 0.12), 0.12), seed=1)  # Too short a window for φ, which borrows time.
    assert np.all(np.abs(v.phi - [0.3, 1.0]) < 4 * v.phi_se)
    alone = varce(count(rec.select(units=[1]), "stim_on", (0, 0.12), 0.12))
    np.testing.assert_allclose(v.where(area="MT").varce, alone.varce)


@pytest.mark.parametrize(
    ("spiking", "within"), [("bursts", 0.05), ("dead time", 0.05), ("adaptation", 0.08), ("lognormal", 0.13)]
)
def test_a_steady_rate_has_no_varce_whatever_its_intervals(rng, spiking, within):
    rec = steady(rng, 40, spiking, 150_000 if spiking == "bursts" else 100_000)
    level, se = truth.level(truth.estimate(rec, range(6), rng, bootstrap=50))
    assert abs(level) < within
    assert 4 * se < within


@pytest.mark.parametrize(("rate", "width"), [(40, 0.01), (40, 0.05), (40, 0.12), (12, 0.06)])
def test_bursts_leave_the_true_varce_in_any_bins_and_at_low_rates(rng, rate, width):
    gain = 1 + 0.4 * rng.choice([-1, 1], (30_000, 1))
    counts = count(truth.alone(rng, rate * 0.06 * gain * np.ones(6), "bursts"), "stim_on", (0, 0.36), width)
    v = varce(counts, bootstrap=100, seed=1)
    level, se = truth.level(v)
    wanted = (0.4 * rate * width) ** 2
    assert abs(level - wanted) < 4 * se < 0.5 * wanted
    assert abs(v.covce.diagonal(1).mean() - wanted) < 4 * se


def test_a_dead_time_does_not_make_varce_fall_as_the_rate_rises_to_a_response(rng):
    rec = truth.alone(rng, np.tile(np.linspace(30, 60, 6) * 0.06, (20_000, 1)), "dead time")
    rec.trials["response"] = 0.36
    rec.trials["begins"] = rng.uniform(-0.3, 0.2, 20_000)
    counts = count(rec, "response", (-0.36, 0), 0.06, since=("begins", 0))
    rise, se = truth.rise(varce(counts, bootstrap=100, seed=1))
    assert abs(rise) < 4 * se < 0.2


def test_errors_include_the_doubt_about_how_spiking_variance_follows_the_rate(rng):
    """With this few trials, a dead time is noticed in only some recordings."""
    rise, se = truth.false_rises(rng, "dead time", 500, 80).T
    assert 0.7 < rise.std() / np.sqrt(np.mean(se**2)) < 1.5


def test_a_window_of_one_bin_borrows_time_to_measure_bursts(rng):
    v = varce(count(steady(rng, 40, "bursts", 60_000), "stim_on", (0.12, 0.18), 0.06), bootstrap=100, seed=1)
    assert abs(v.varce[0]) < 4 * v.se[0] < 0.16


def test_each_group_has_its_own_spiking_noise(rng):
    rec = steady(rng, 40, np.tile([0.3, 1.5], 4000), trials=4000, units=2)
    v = varce(count(rec, "stim_on", (0, 0.36), 0.06), by="unit", bootstrap=100, seed=1)
    assert np.all(np.abs(v.varce) < 4 * v.se)
    assert np.ptp(v.variance.mean(1)) > 10 * v.se.max()


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 60), st.floats(0.2, 80), st.sampled_from([0.007, 0.06, 0.13]))
def test_any_small_recording_gives_a_symmetric_estimate_or_says_why_not(seed, trials, rate, width):
    rng = np.random.default_rng(seed)
    rec = steady(rng, np.tile([rate, 0.01, 30], trials), "bursts", trials, units=3)
    rec.trials["ends"] = np.append([1, 1], rng.uniform(0, 0.5, trials - 2))
    v = varce(count(rec, "stim_on", (0, 0.36), width, until=("ends", 0)), bootstrap=39, seed=1)
    np.testing.assert_allclose(v.covce, v.covce.T, atol=1e-9)
    assert all(np.isfinite(value) or flags for value, flags in zip(v.varce, v.flags, strict=True))


def test_min_fano_leaves_no_varce_in_its_bin(rng):
    counts = count(truth.one_unit(rng, 0.5, 500)[0], "stim_on", (0, 0.72), 0.06)
    v = varce(counts, "classic", "min-fano")
    assert v.phi[0] == pytest.approx(np.min(counts.values.var(0, ddof=1) / counts.values.mean(0)))
    assert v.varce.min() == pytest.approx(0, abs=1e-12)
    assert v.phi_se[0] > 0


def test_fitting_to_diffusion_finds_phi_when_the_rate_diffuses(rng):
    v = truth.estimate(*truth.one_unit(rng, 0.4, 30_000, bins=8), rng, phi="diffusion", bootstrap=100)
    assert abs(v.phi[0] - 0.4) < 4 * v.phi_se[0] < 0.05


def test_the_permutation_null_is_as_wide_as_chance_for_units_recorded_together(rng):
    trial, unit = np.divmod(np.arange(400 * 10), 10)
    expected = rng.gamma(4, 1, (400, 16))[trial]  # Shared by the units, but independent between bins.
    rec = truth.recording(rng, expected, 1.0, trial, unit)
    table = truth.estimate(rec, np.eye(16), rng, phi=1, permutations=399).corce_frame()
    width = (table["null_high"] - table["null_low"]).mean() / 3.92
    assert abs(table["corce"].std() / width - 1) < 4 / np.sqrt(2 * len(table))
    assert abs(table["p"].mean() - 0.5) < 4 / np.sqrt(12 * len(table))
    correlated = truth.estimate(*truth.recorded_together(rng, 1.0), rng, phi=1, permutations=99)
    assert correlated.corce_frame()["p"].max() == 0.01


def test_negative_varce_is_kept_and_flagged(rng):
    v = varce(count(steady(rng, 40, 0.3, 500), "stim_on", (0, 0.36), 0.06), "classic", 1.0)
    assert np.all(v.varce < 0)
    assert np.isnan(v.corce).all()
    assert set(v.flags) == {"negative"}
    assert "6 bins" in repr(v)


def test_a_seed_fixes_the_intervals_and_never_the_estimates(rng):
    counts = count(truth.one_unit(rng, 0.5, 300)[0], "stim_on", (0, 0.36), 0.06)
    first, second = varce(counts), varce(counts)
    assert np.array_equal(first.varce, second.varce)
    assert not np.array_equal(first.low, second.low)
    assert np.array_equal(first.low, varce(counts, seed=first.seed).low)


def test_conditions_must_be_named_when_none_is_standard(rng):
    rec = steady(rng, np.tile([20, 60], 500), 1.0, 1000)
    rec.trials = rec.trials.drop(columns="coherence").assign(cue=["a", "b"] * 500)
    counts = count(rec, "stim_on", (0, 0.36), 0.06)
    with pytest.raises(NotApplicable, match="within="):
        varce(counts)
    assert (
        varce(counts, phi=1, within=[]).varce.mean() > 1 > 4 * varce(counts, phi=1, within="cue").varce.mean()
    )
    assert varce(counts, within=[], by="cue").varce.shape == (2, 6)
    with pytest.raises(ValueError, match="no phi"):
        varce(counts, "empirical", 0.5, within=[])
    for bad in ({"method": "clasic"}, {"phi": "minfano"}, {"phi": -1}, {"bootstrap": 5}, {"detrend": "yes"}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            varce(counts, within=[], **bad)
