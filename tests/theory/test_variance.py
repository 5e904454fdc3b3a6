import numpy as np
import pytest

from lipsim.theory.variance import (
    bounded_diffusion_covce,
    diffusion_corce,
    renewal_covariance,
    renewal_variance,
)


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


def test_paths_that_reach_no_bound_covary_as_if_pulled_to_the_middle():
    rng = np.random.default_rng(3)
    paths = rng.normal(0, np.sqrt(1 / 240), (30_000, 360)).cumsum(1)
    inside = np.logical_and.accumulate(np.abs(paths) < 1, axis=1)
    ending = np.log(inside[:, 239].mean() / inside[:, -1].mean()) / 0.5
    counts = paths[inside[:, -1], :240].reshape(-1, 4, 60).sum(2) / 240
    found = np.cov(counts.T)
    # The pull is only close to linear, which adds a tenth to the sampling error.
    allowed = (4 * np.sqrt(2 / len(counts)) + 0.1) * found.max()
    edges = np.linspace(0, 1, 5)
    assert np.abs(bounded_diffusion_covce(edges, 3 * ending) - found).max() < allowed
    assert np.abs(bounded_diffusion_covce(edges, 0.01) - found).max() > 5 * allowed
