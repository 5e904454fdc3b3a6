import numpy as np
import pytest

from lipsim.analysis.behaviour.choices import _fit, fit_weibulls


def test_weibulls_fitted_together_match_those_fitted_alone():
    rng, strength = np.random.default_rng(1), np.tile([0.032, 0.064, 0.128, 0.256, 0.512], (30, 1))
    trials = np.full(strength.shape, 300.0)
    trials[::3, -1] = 0  # Padding.
    accuracy = 1 - np.exp(-((strength / rng.uniform(0.08, 0.3, (30, 1))) ** 1.3)) / 2
    hits = rng.binomial(trials.astype(int), accuracy).astype(float)
    for together, *row in zip(fit_weibulls(strength, hits, trials), strength, hits, trials, strict=True):
        alone = _fit("weibull", *np.array(row)[:, row[2] > 0], False, 0.5)
        assert together.params == pytest.approx(alone.params, rel=1e-4)
        assert together.errors == pytest.approx(alone.errors, rel=1e-3, nan_ok=True)


def test_perfect_counts_and_single_points_identify_nothing():
    trials = np.array([[20.0, 20, 20], [0, 20, 0], [0, 0, 0]])
    curves = fit_weibulls(np.tile([0.1, 0.2, 0.4], (3, 1)), trials * [[1], [0.8], [1]], trials)
    assert not any(curve.identified for curve in curves)
