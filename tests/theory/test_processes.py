import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipsim.theory.processes import Constant, Diffusion, Mixture, Offset, Scaling, Step, VariableSlope

EDGES, WIDTH = np.arange(7) * 0.06, 0.06
T = (np.arange(1800) + 0.5) * 0.0002
EARLIER = np.minimum.outer(T, T)


@pytest.mark.parametrize(
    ("process", "covariance"),
    [
        (Offset(3) + Mixture(10, 0.2), lambda: 9 + 16 + 0 * EARLIER),
        (VariableSlope(7), lambda: 49 * np.outer(T, T)),
        (Diffusion(5), lambda: 25 * EARLIER),
        (Step(4, 0.25, 0.05), lambda: 16 * np.clip((EARLIER - 0.05) / 0.2, 0, 1)),
        (Scaling(6, 0.05), lambda: 36 * np.sqrt(np.outer(T, T)) * np.equal.outer(T // 0.05, T // 0.05)),
    ],
)
def test_closed_forms_integrate_the_rates_covariance(process, covariance):
    wanted = covariance().reshape(6, 300, 6, 300).sum((1, 3)) * 0.0002**2
    np.testing.assert_allclose(process.covce(EDGES), wanted, rtol=2e-3, atol=1e-12)


def test_the_familiar_formulae():
    np.testing.assert_allclose(np.diff(Diffusion(21.8).varce(EDGES)), 0.103, atol=5e-4)
    np.testing.assert_allclose(
        Diffusion(1).corce(EDGES)[0, 1:], [0.750, 0.567, 0.474, 0.416, 0.375], atol=5e-4
    )
    np.testing.assert_allclose(Step(2, latest=4).covce(EDGES), Diffusion(1).covce(EDGES))
    np.testing.assert_allclose(Scaling(5, 0.02, power=0).varce(EDGES), 25 * 0.02 * WIDTH)
    np.testing.assert_allclose(VariableSlope(3).corce(EDGES), 1)
    assert np.isnan(Constant().corce(EDGES)).all()


@given(
    process=st.sampled_from(
        [Diffusion(9), Step(5, 0.3, 0.1), Scaling(9, 0.035), Mixture(8, 0.1) + VariableSlope(20)]
    ),
    dt=st.sampled_from([0.06, 0.02]),
)
def test_drawn_rates_have_that_covariance_at_any_step(process, dt):
    expected = (
        process.rates(20_000, 0.36, dt, baseline=50, slope=10, seed=3).reshape(20_000, 6, -1).sum(2) * dt
    )
    residuals = expected - WIDTH * (50 + 10 * (EDGES[1:] - WIDTH / 2))
    products = residuals[:, None] * residuals[..., None]
    assert np.all(
        np.abs(products.mean(0) - process.covce(EDGES)) < 4.5 * products.std(0) / 20_000**0.5 + 1e-9
    )


def test_bad_arguments_are_refused():
    for call in (
        lambda: Offset(-1),
        lambda: Diffusion(np.nan),
        lambda: Mixture(1, 2),
        lambda: Step(1, 0.1, 0.2),
        lambda: Scaling(1, 0),
        lambda: Offset(1).varce([-0.1, 0.1]),
        lambda: Offset(1).varce([0, 0.2, 0.1]),
        lambda: Offset(1).rates(10**9, 1),
        lambda: Offset(1).rates(10, 1, dt=0),
        lambda: Offset(1).covce(np.linspace(0, 1, 10**6)),
        lambda: Scaling(1, 0.001).rates(10**6, 1000, dt=100),
    ):
        with pytest.raises(ValueError, match=r"must|limit"):
            call()


def test_a_baseline_that_would_lower_varce_is_refused_and_the_advised_one_does_not():
    process = Diffusion(30)  # Under 1% of all its rates would stop at zero, but 4% of the last.
    with pytest.raises(ValueError, match="raise the baseline") as refusal:
        process.rates(20_000, 0.6, 0.06, seed=1)
    advised = float(str(refusal.value).split()[-1])
    counts = 0.06 * process.rates(20_000, 0.6, 0.06, advised, seed=1)
    np.testing.assert_allclose(
        counts.var(axis=0), process.varce(0.06 * np.arange(11)), rtol=4 * np.sqrt(2 / 20_000)
    )
