import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from lipsim._numerics.glm import logistic_regression


@given(seed=st.integers(0, 1000), width=st.integers(1, 4))
def test_the_regression_maximises_the_likelihood(seed, width):
    rng = np.random.default_rng(seed)
    design = np.column_stack([rng.normal(size=(300, width)), np.ones(300)])
    choice = 1.0 * (design @ rng.uniform(-1, 1, width + 1) > rng.logistic(size=300))
    best = minimize(lambda b: np.logaddexp(0, (1 - 2 * choice) * (design @ b)).sum(), np.zeros(width + 1))
    np.testing.assert_allclose(logistic_regression(choice, design).values, best.x, atol=1e-4)


@given(seed=st.integers(0, 1000))
def test_counts_give_the_fit_of_their_trials(seed):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.linspace(-1, 1, 7), np.ones(7)])
    trials = rng.integers(20, 60, 7)
    hits = rng.binomial(trials, expit(design @ [1.5, 0.2]))
    choice = np.concatenate([np.arange(n) < k for k, n in zip(hits, trials, strict=True)])
    counted = logistic_regression(hits, design, trials)
    single = logistic_regression(1.0 * choice, design.repeat(trials, axis=0))
    np.testing.assert_allclose(counted.values, single.values, atol=1e-5)
    np.testing.assert_allclose(counted.covariance, single.covariance, atol=1e-6)


def test_the_regression_marks_empty_redundant_and_separating_columns():
    choice = np.array([1.0] * 30 + [0] * 10 + [1] * 5)
    once = np.repeat([0, 1], [40, 5])
    twin = np.append(np.tile([1, -1], 20), np.zeros(5))
    fit = logistic_regression(choice, np.column_stack([np.zeros(45), twin, 2 * twin, once, np.ones(45)]))
    np.testing.assert_allclose(fit.limits, [np.nan, np.nan, np.nan, np.inf, np.log(3)], 1e-6)
    np.testing.assert_allclose(fit.errors, [*[np.nan] * 4, np.sqrt(1 / 30 + 1 / 10)], 1e-5)
    assert not fit.identified
