import numpy as np
import pytest

from lipsim.theory.variance import diffusion_corce, renewal_covariance, renewal_variance


def test_diffusion_corce_is_that_of_a_binned_random_walk():
    steps = np.arange(8 * 200) + 0.5
    covariance = np.minimum.outer(steps, steps).reshape(8, 200, 8, 200).sum((1, 3))
    wanted = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    np.testing.assert_allclose(diffusion_corce(8), wanted, atol=1e-4)
    np.testing.assert_allclose(diffusion_corce(6, elapsed=2), wanted[2:, 2:], atol=1e-4)
    assert diffusion_corce(4, integrated=False)[0, 3] == pytest.approx(0.5)


def test_renewal_variance_matches_closed_forms():
    mean = np.array([0, 0.003, 0.05, 0.4, 1.2, 4.2, 500])
    np.testing.assert_allclose(renewal_variance(mean, 1), mean)
    order_two = mean / 2 + (1 - np.exp(-4 * mean)) / 8
    np.testing.assert_allclose(renewal_variance(mean, 0.5), order_two, rtol=1e-3)


@pytest.mark.parametrize("phi", [0.05, 0.3, 2.5])
def test_renewal_covariance_matches_simulated_trains(phi):
    rng, trains = np.random.default_rng(5), 40_000
    means = np.array([0.3, 1.5, 0.1, 2.0])
    times = rng.gamma(1 / phi, phi, (trains, 90)).cumsum(1) - rng.uniform(20, 30, (trains, 1))
    counts = np.diff([(times < edge).sum(1) for edge in np.append(0, means.cumsum())], axis=0)
    residuals = counts - means[:, None]
    products = residuals[:, None] * residuals
    error = products.mean(2) - renewal_covariance(means, phi)
    assert np.all(np.abs(error) < 4.5 * products.std(2) / np.sqrt(trains))


def test_impossible_arguments_are_refused():
    with pytest.raises(ValueError, match="phi"):
        renewal_variance(1, 0)
    with pytest.raises(ValueError, match="one bin"):
        diffusion_corce(0)
