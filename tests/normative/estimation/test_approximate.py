import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from lipsim import normative as nm

GRID = np.linspace(-12, 12, 4801)


def skewed(x):
    return -(x**2) / 8 + 3 * special.log_expit(2 * x)


EXACT, EVIDENCE = special.softmax(skewed(GRID)), special.logsumexp(skewed(GRID)) + np.log(0.005)
MEAN = EXACT @ GRID
SD = np.sqrt(EXACT @ (GRID - MEAN) ** 2)


@pytest.mark.parametrize("samples", [1000, 200_000])
def test_importance_sampling_converges(samples):
    found = nm.importance_sampling(skewed, 0, 3, samples, seed=1)
    error = 4 / np.sqrt(found.effective)
    assert samples / 4 < found.effective < samples
    assert [found.mean, found.sd, found.log_evidence] == pytest.approx([MEAN, SD, EVIDENCE], abs=SD * error)
    assert found.expect(lambda x: x > 1) == pytest.approx(EXACT[GRID > 1].sum(), abs=error / 2)


def test_metropolis_converges_and_knows_when_it_has_not():
    found = nm.metropolis(skewed, -3, 2.5, 3000, chains=64, seed=1)
    assert found.effective > 10_000
    assert [found.mean, found.sd] == pytest.approx([MEAN, SD], abs=4 * SD / np.sqrt(found.effective))
    assert nm.metropolis(skewed, 1, 0.01, 3000, seed=1).effective < 100


def test_free_energy_bounds_the_evidence_and_is_exact_for_a_gaussian():
    found = nm.variational(skewed, 0, 1)
    q = special.softmax(-(((GRID - found.mean) / found.sd) ** 2) / 2)
    assert found.free_energy + EVIDENCE == pytest.approx(special.rel_entr(q, EXACT).sum(), abs=1e-5)
    assert found.free_energy > -EVIDENCE and found.mean == pytest.approx(MEAN, abs=0.05)
    exact = nm.variational(lambda x: -(((x - 300) / 20) ** 2) / 2, 0, 100)
    assert exact == pytest.approx((300, 20, -np.log(20 * np.sqrt(2 * np.pi))), rel=1e-5)


def test_in_two_dimensions_only_the_factorised_approximation_is_too_narrow():
    precision = np.linalg.inv([[1, 0.8], [0.8, 1]])

    def log_joint(x):
        return -(x @ precision * x).sum(1) / 2

    assert nm.variational(log_joint, [1, -1], 1).sd == pytest.approx([0.6, 0.6], abs=1e-5)
    for found in (
        nm.importance_sampling(log_joint, [0, 0], 2, 50_000, 1),
        nm.metropolis(log_joint, [0, 0], 1, 2000, seed=1),
    ):
        assert found.sd == pytest.approx([1, 1], abs=4 / np.sqrt(found.effective))


def test_one_sample_gives_probability_matching():
    beliefs = np.linspace(0, 1, 11)
    assert nm.sample_choice(beliefs, 1) == pytest.approx(beliefs)
    assert nm.sample_choice(0.7, [2, 3, 999]) == pytest.approx([0.7, 0.7**3 + 3 * 0.7**2 * 0.3, 1])
    for samples in (1, 4):
        choices = nm.simulate_sample_choices(np.full(20_000, 0.7), samples, seed=1)["choice"]
        assert abs(choices.mean() - nm.sample_choice(0.7, samples)) < 4 * choices.sem()
    trials = nm.simulate_sample_choices(np.linspace(0.05, 0.95, 8000), 5, seed=1)
    assert nm.fit_sample_count(trials).params["samples"] == 5


def test_costly_samples_are_few():
    odd = np.arange(1, 30, 2)
    assert nm.best_sample_count(10).curve["accuracy"][odd].to_numpy() == pytest.approx(
        (3 * odd + 5) / (4 * odd + 8), abs=1e-5
    )
    best = [nm.best_sample_count(time).best for time in (1, 10, 100, 1000)]
    assert best[:2] == [0, 1] and 1 < best[2] < best[3] < 50


@given(st.integers(0, 999), st.floats(0, 3))
def test_the_utility_weighted_belief_maximises_its_objective(seed, cost):
    posterior, utility, rival = np.random.default_rng(seed).dirichlet(np.ones(6), 3)
    found = nm.utility_weighted(posterior, utility, cost)

    def objective(q):
        return q @ np.log(utility * posterior / q) - cost * q @ np.log(6 * q)

    assert objective(found.belief) >= objective(0.99 * found.belief + 0.01 * rival)
    assert found.bound <= np.log(posterior @ utility) + 1e-12
    assert nm.utility_weighted(posterior, utility).bound == pytest.approx(np.log(posterior @ utility))


def test_free_energy_finds_a_corner():
    assert nm.variational(lambda x: -np.abs(x - 5), 0, 100)[:2] == pytest.approx(
        (5, np.sqrt(np.pi / 2)), abs=0.005
    )
