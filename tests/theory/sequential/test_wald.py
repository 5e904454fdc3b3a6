from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lipsim as ls
from lipsim import theory

drifts = st.builds(lambda sign, power: sign * 10.0**power, st.sampled_from([-1, 1]), st.floats(-12, 2))


@given(drift=drifts, bound=st.floats(0.1, 2), share=st.floats(-0.9, 0.9), variance=st.floats(0.8, 2))
def test_flat_bounds_match_the_textbook_forms_in_high_precision(drift, bound, share, variance):
    with localcontext(prec=80):
        mu, a, z, v = map(Decimal, (drift, bound, share * bound, variance))
        theta = -2 * mu / v
        p = (1 - (theta * (a + z)).exp()) / (1 - (2 * theta * a).exp())
        tanh = (1 - (theta * a).exp()) / (1 + (theta * a).exp())
        expected = p, ((2 * p - 1) * a - z) / mu, a * v / mu**3 * (tanh - mu * a / v * (1 - tanh**2))
    found = (
        theory.choice_probability(drift, bound, share * bound, variance),
        theory.mean_decision_time(drift, bound, share * bound, variance),
        theory.decision_time_variance(drift, bound, variance),
    )
    np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-8)


@pytest.mark.filterwarnings("error")
def test_zero_and_huge_drift():
    drift = np.array([-1e200, 0, 1e200])
    assert theory.choice_probability(drift, 2).tolist() == pytest.approx([0, 0.5, 1])
    assert theory.mean_decision_time(drift, 2).tolist() == pytest.approx([2e-200, 4, 2e-200], rel=1e-9, abs=0)
    assert theory.decision_time_variance(drift, 2).tolist() == pytest.approx([0, 32 / 3, 0])


def test_decision_time_variance_matches_simulation():
    rt = ls.simulate(ls.Model(ls.Dots([0.1]), ls.Gaussian(15), ls.Diffusion(0.8)), 200_000, seed=1).trials.rt
    squares = (rt - rt.mean()) ** 2
    assert abs(squares.mean() - theory.decision_time_variance(1.5, 0.8)) < 4 * squares.sem()


@given(
    up=st.floats(1e-9, 1 - 1e-9) | st.sampled_from([0.5, 0.5 + 1e-7, 0.5 - 1e-12]), size=st.floats(1e-3, 1e3)
)
def test_root_of_a_two_valued_step_is_the_gamblers_ruin(up, size):
    steps = theory.DiscreteIncrements([size, -size], [up, 1 - up])
    assert steps.root() * size == pytest.approx(np.log((1 - up) / up), rel=1e-6, abs=1e-15)
    assert steps.choice_probability(3 * size) == pytest.approx(up**3 / (up**3 + (1 - up) ** 3), rel=1e-6)


def test_roots_agree_across_kinds_of_increment():
    values = np.arange(-60, 61)
    poisson = theory.PoissonDifference(5, 3)
    tabulated = theory.DiscreteIncrements(values, stats.skellam.pmf(values, 5, 3))
    assert poisson.root() == pytest.approx(tabulated.root()) == pytest.approx(np.log(3 / 5))
    np.testing.assert_allclose(poisson.mgf([-1, 0.01, 0.5]), tabulated.mgf([-1, 0.01, 0.5]))
    samples = stats.norm(0.2, 2).ppf((np.arange(100_000) + 0.5) / 100_000)
    assert theory.GaussianIncrements(0.2, 4).root() == -0.1
    assert theory.SampledIncrements(samples).root() == pytest.approx(-0.1, rel=1e-3)
    assert theory.SampledIncrements([1, 2]).root() == -np.inf
    assert theory.PoissonDifference(2, 2).mean_steps(4) == 4


@pytest.mark.parametrize("theta", [None, 0.1])
def test_wald_identity_holds_for_stopped_walks_and_fails_for_the_wrong_model(theta):
    rng = np.random.default_rng(2)
    walks = (rng.poisson(1.2, (20_000, 300)) - rng.poisson(1, (20_000, 300))).cumsum(axis=1)
    steps = (np.abs(walks) >= 5).argmax(axis=1) + 1
    sums = walks[np.arange(len(walks)), steps - 1]
    mean, error = theory.wald_identity(sums, steps, theory.PoissonDifference(1.2, 1), theta)
    assert abs(mean - 1) < 4 * error
    mean, error = theory.wald_identity(sums, steps, theory.PoissonDifference(1.4, 1), theta)
    assert abs(mean - 1) > 8 * error


def test_sprt_thresholds_give_the_error_rates_asked_for():
    lower, upper = theory.sprt_thresholds(0.01, 0.1)
    half, start = (upper - lower) / 2, -(upper + lower) / 2
    # A log likelihood ratio diffuses with a drift of ± half its variance.
    assert theory.choice_probability([-0.5, 0.5], half, start).tolist() == pytest.approx([0.01, 0.9])
    with pytest.raises(ValueError, match="fractions"):
        theory.sprt_thresholds(5, 10)
