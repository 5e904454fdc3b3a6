import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.analysis import NotApplicable, count, noise_correlation, shared_varce

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def recording(rng, trials, gains, target, present=1.0, conditions=2, sd=0.8):
    """Poisson units in three bins. Opposed pools share a signal of this SD, times each unit's gain."""
    signal, coherence = rng.normal(0, sd, trials), rng.integers(conditions, size=trials) / 10
    sign = 2 * np.array(target) - 1
    recorded = rng.random((trials, len(gains))) < present
    expected = np.maximum(4 + np.outer(signal + 5 * coherence, sign), 0) * gains * recorded
    values = rng.poisson(expected[..., None], (*expected.shape, 3))
    trial, unit, at = np.indices(values.shape).reshape(3, -1).repeat(values.ravel(), axis=1)
    table = {
        "start": 0.0,
        "stim_on": 0.0,
        "stop": 0.3,
        "coherence": coherence,
        "choice": (signal > 0).astype(int),
    }
    return ls.Recording.from_spikes(
        table, 0.1 * at + 0.05, unit, trial, units={"target": target}, recorded=recorded
    )


def binned(rec, **limits):
    return count(rec, "stim_on", (0, 0.3), 0.1, **limits)


@given(seed=st.integers(0, 1000), units=st.integers(2, 5))
def test_equals_the_covariance_of_every_pair_under_censoring(seed, units):
    rng = np.random.default_rng(seed)
    rec = recording(rng, 40, rng.uniform(0.5, 2, units), [1] * units, conditions=1)
    rec.trials["end"] = rng.uniform(0.1, 0.6, 40)
    counts = binned(rec, until=("end", 0))
    values = np.where(counts.valid, counts.values, np.nan).reshape(40, units, 3)
    gain, covariance = np.nanmean(values, (0, 2)), pd.DataFrame(values.reshape(40, -1)).cov().to_numpy()
    pairs = list(itertools.permutations(range(units), 2))
    total = sum(covariance.reshape(units, 3, units, 3)[u, :, v] for u, v in pairs)
    wanted = total / sum(gain[u] * gain[v] for u, v in pairs) * np.mean(gain**2)
    np.testing.assert_allclose(shared_varce(counts, bootstrap=0).covce, wanted, atol=1e-10)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("present", [1, 0.7])
def test_unequal_gains_opposed_pools_and_missing_units(known, present):
    gains = np.array([0.3, 2.5, 1, 0.5, 2, 0.8])
    rec = recording(np.random.default_rng(1), 8000, gains, [0, 0, 0, 1, 1, 1], present)
    if not known:
        rec.units["target"] = -1
    v = shared_varce(binned(rec), seed=1)
    assert np.all(np.abs(v.varce - 0.64 * np.mean(gains**2)) < 4 * v.se)
    assert v.se.max() < 0.1 * v.varce.min()
    assert np.all(np.abs(v.corce - 1) <= v.corce_high - v.corce_low + 1e-9)


def test_intervals_cover_the_truth_with_few_trials_a_condition():
    rng, gains, repeats = np.random.default_rng(2), np.linspace(0.6, 1.4, 6), 120
    runs = [
        shared_varce(
            binned(recording(rng, 300, gains, [1] * 6, conditions=1)), detrend=40, bootstrap=200, seed=i
        )
        for i in range(repeats)
    ]
    held = np.mean([(v.low < 0.64 * np.mean(gains**2)) & (0.64 * np.mean(gains**2) < v.high) for v in runs])
    assert abs(held - 0.95) < 3 * np.sqrt(0.95 * 0.05 / repeats)


def test_noise_correlations_are_pearsons_and_pools_average_them():
    rec = recording(np.random.default_rng(3), 500, np.linspace(0.5, 2, 5), [0, 0, 0, 1, 1], conditions=1)
    counts = count(rec, "stim_on", (0, 0.3), None)
    wanted = np.corrcoef(counts.values.reshape(500, 5).T)
    np.fill_diagonal(wanted, np.nan)
    np.testing.assert_allclose(noise_correlation(counts, by="unit").r, wanted)
    pools = noise_correlation(counts).to_frame()
    np.testing.assert_allclose(pools["r"], [np.nanmean(wanted[:3, :3]), wanted[:3, 3:].mean(), wanted[3, 4]])
    assert pools["n"].tolist() == [1500, 3000, 500]


def test_conditions_are_not_noise_and_the_errors_are_as_wide_as_chance():
    rec = recording(np.random.default_rng(4), 400, np.ones(30), [1] * 30, present=0.8, sd=0)
    table = noise_correlation(rec, window=(0, 0.3), by="unit").to_frame()
    assert abs((table["r"] / table["se"]).std() - 1) < 4 / np.sqrt(2 * len(table))
    removed, kept = (noise_correlation(rec, window=(0, 0.3), within=within) for within in (None, []))
    assert abs(removed.r.item()) < 4 * removed.se.item() < kept.r.item()


def test_mt_pools_have_the_correlation_that_they_were_given():
    rec = ls.simulate(ls.preset("dots", coherences=[0]).replace({"neurons": None}), 3000, seed=5)
    found = noise_correlation(rec, window=(0.1, 0.16))
    assert np.all(np.abs(found.r - 0.12 * np.eye(2)) < 4 * found.se)


def test_units_without_partners_are_refused():
    rng = np.random.default_rng(6)
    for analysis in (lambda rec: shared_varce(binned(rec)), noise_correlation):
        with pytest.raises(NotApplicable, match="recorded together"):
            analysis(recording(rng, 20, [1], [1]))
    with pytest.raises(NotApplicable, match="one area and target"):
        shared_varce(binned(recording(rng, 20, [1, 1], [0, 1])))
