import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lipsim as ls


def fano(counts):
    """The Fano factor, and its standard error for counts that are about Gaussian."""
    value = counts.var(ddof=1) / counts.mean()
    return value, value * np.sqrt(2 / counts.size)


def test_poisson_at_a_high_rate_keeps_a_fano_factor_of_one():
    value, error = fano(ls.sample_spikes(np.full((500, 1000), 100), 0.001, 100, seed=1).spikes.count)
    assert abs(value - 1) < 4 * error  # One draw a step would give 0.9.


@pytest.mark.parametrize("phi", [0.1, 0.5, 1, 2.5])
def test_rescaled_intervals_are_gamma(phi):
    dt, rates = 0.05, 30 + 25 * np.sin(np.arange(20_000) / 3)
    times = ls.sample_spikes(rates[None], dt, phi=phi, seed=2).spikes.times / 1e6
    rescaled = np.interp(times, dt * np.arange(len(rates) + 1), np.append(0, np.cumsum(rates * dt)))
    intervals = np.diff(rescaled)
    law = stats.gamma(1 / phi, scale=phi)
    edges = law.ppf(np.linspace(0.1, 0.9, 17))  # Wide enough that rounding to microseconds does not show.
    observed = np.bincount(np.searchsorted(edges, intervals))
    assert stats.chisquare(observed, np.diff([0, *law.cdf(edges), 1]) * len(intervals)).pvalue > 1e-4
    assert abs(stats.spearmanr(intervals[1:], intervals[:-1]).statistic) < 4 / np.sqrt(len(intervals))


@pytest.mark.parametrize("phi", [0.2, 0.5, 2])
def test_trains_start_in_equilibrium(phi):
    rec = ls.sample_spikes(np.full((1000, 100), 40), 0.001, 100, phi, seed=3)
    observed = np.histogram(rec.spikes.times, np.linspace(0, 100_000, 21))[0]
    expected = 100_000 * 40 * 0.005
    assert np.abs(observed - expected).max() < 4.5 * np.sqrt(expected * max(phi, 1))


def test_gamma_count_variance_matches_renewal_theory():
    value, error = fano(ls.sample_spikes(np.full((2000, 10), 40), 0.1, 100, 0.5, seed=4).spikes.count)
    assert abs(value - (0.5 + 0.75 / 6 / 40)) < 4 * error


@given(
    rates=st.lists(st.sampled_from([0, 0, 1e-9, 5, 3000]), min_size=1, max_size=30),
    dt=st.sampled_from([0.001, 0.0125, 1 / 30]),
    phi=st.sampled_from([0.05, 0.7, 1, 6]),
    units=st.integers(1, 5),
)
def test_spikes_are_valid_and_fall_only_where_the_rate_is_positive(rates, dt, phi, units):
    rec = ls.sample_spikes([rates] * 7, dt, units, phi, seed=5)
    ls.Recording(rec.trials, rec.units, rec.spikes)  # Checks order, spans and counts.
    early, late = (
        np.minimum((rec.spikes.times + edge) / 1e6 // dt, len(rates) - 1).astype(int) for edge in (0, 1)
    )
    assert (np.array(rates)[early] + np.array(rates)[late] > 0).all()


def test_units_are_independent_given_the_rate():
    counts = ls.sample_spikes(np.full((20_000, 5), 40), 0.1, 3, 0.5, seed=6).spikes.count.reshape(-1, 3)
    assert np.abs(np.corrcoef(counts.T)[np.triu_indices(3, 1)]).max() < 4 / np.sqrt(len(counts))


def test_trials_of_unequal_length_keep_their_table_and_their_clock(tmp_path):
    steps = np.random.default_rng(7).integers(30, 120, 200)
    rates = [np.append(np.zeros(n - 10), np.full(10, 80)) for n in steps]  # Only the last 0.1 s fires.
    table = pd.DataFrame({"start": -0.2, "rt": steps / 100 - 0.2, "choice": steps % 2, "block": "a"})
    rec = ls.sample_spikes(rates, 0.01, 5, seed=7, trials=table, out=tmp_path / "ramps.h5")
    pd.testing.assert_frame_equal(rec.trials[table.columns], table, check_dtype=False)
    late = ls.analysis.count(rec, "response", (-0.1, 0), 0.1, since=None).values
    assert late.sum() == rec.spikes.count.sum()
    assert abs(late.mean() - 8) < 4 * np.sqrt(8 / late.size)
    assert list(table) == ["start", "rt", "choice", "block"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rates": [1, 2]}, r"\[trial, step\]"),
        ({"rates": [[-1.0]]}, "negative"),
        ({"rates": [[5.0, -1.0]]}, "negative"),
        ({"rates": [[np.nan]]}, "NaN"),
        ({"dt": 0}, "seconds"),
        ({"phi": 0}, "phi"),
        ({"units": 0}, "at least 1"),
        ({"rates": [[1.0], []]}, "an array for each trial"),
        ({"trials": pd.DataFrame({"choice": [0, 1]})}, "rates for 1 trials, but 2 rows"),
        ({"trials": pd.DataFrame({"stop": [0.5]})}, "end at 0.001 s, but its stop is 0.5 s"),
        ({"trials": pd.DataFrame({"rt": [650]})}, "milliseconds"),
        ({"trials": pd.DataFrame({"start": [np.nan]})}, "no start or stop"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        ls.sample_spikes(**{"rates": [[1.0]], "dt": 0.001} | arguments)
