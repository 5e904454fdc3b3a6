"""The default VarCE turns to the between-unit estimate when it is too low, and not when that one is too high."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsim.analysis import count, varce
from lipsim.analysis.variance.between_units import between_unit_covce
from lipsim.analysis.variance.rate_variance import prepare

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
truth = SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "validate_varce.py")))
rivals = SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "validate_rivals.py")))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def error_in_ses(result, wanted):
    level, se = truth.level(result)
    return (level - wanted.mean()) / se


def test_a_rate_between_near_bounds_is_not_underestimated(rng):
    counts, wanted = rivals.near_bounds(rng, 8000, 50)
    assert error_in_ses(varce(counts, "empirical", seed=1), wanted) < -4
    assert abs(error_in_ses(varce(counts, seed=1), wanted)) < 4


def test_a_signal_that_is_added_to_unequal_rates_is_not_overestimated(rng):
    rec, covce = truth.unequal_units(rng, power=0, trials=20_000)
    assert error_in_ses(truth.estimate(rec, covce, rng, method="between-unit"), covce.diagonal()) > 4
    assert abs(error_in_ses(truth.estimate(rec, covce, rng), covce.diagonal())) < 4


def test_close_decisions_depend_on_neither_the_seed_nor_the_bootstrap(rng):
    chosen = set()
    for _ in range(16):
        counts = rivals.near_bounds(rng, 1200, 30)[0]
        plain = varce(counts, bootstrap=0)
        chosen.add(plain.estimator.item())
        for seed in range(3):
            result = varce(counts, bootstrap=39, seed=seed)
            np.testing.assert_allclose(result.varce, plain.varce)
            assert len(result.samples) == 39
    assert chosen == {"empirical", "between-unit"}


@given(seed=st.integers(0, 1000), units=st.integers(2, 6))
def test_the_lower_bound_equals_its_sum_over_pairs_and_never_passes_the_variance(seed, units):
    rng = np.random.default_rng(seed)
    trial, unit = np.divmod(np.arange(60 * units), units)
    rates, loadings = rng.uniform(1, 30, (2, units))
    expected = rates[unit, None] + loadings[unit, None] * rng.gamma(1, 1, (60, 3))[trial]
    counts = count(truth.recording(rng, expected, 0.1, trial, unit), "stim_on", (0, 0.18), 0.06)
    pairs, _, boot, _ = prepare(counts, None, None, False, 0, 0)
    least = between_unit_covce(pairs, boot, pd.Series([])).least[0, 0]

    values = counts.values.reshape(60, units, 3)
    gain = values.mean((0, 2))
    covariance = np.array([np.cov(each) for each in values.T])
    total = sum(gain[u] * gain[v] * covariance[:, u, v] for u, v in itertools.permutations(range(units), 2))
    np.testing.assert_allclose(least, total / (units - 1) / np.sum(gain**2))
    assert np.all(least <= values.var(0, ddof=1).mean(0))
