import numpy as np
import pandas as pd
import pytest

from lipsim import normative as nm

GRID = np.linspace(-5, 5, 201)


@pytest.mark.parametrize("modes", [[0.5], [-1.3, 1.3]])
def test_a_prior_is_recovered_from_estimates(modes):
    prior = pd.Series(sum(np.exp(-((GRID - mode) ** 2) / (2 * 0.6**2)) for mode in modes), GRID)
    stimuli = np.random.default_rng(1).uniform(
        -3, 3, 40_000
    )  # They do not follow the prior, so cannot give it away.
    found = nm.infer_prior(nm.simulate_estimates(stimuli, np.tile([0.5, 0.8], 20_000), prior, 0.1, seed=1))
    truth = np.interp(found.index, GRID, prior)
    assert np.abs(found / found.sum() - truth / truth.sum()).sum() / 2 < 0.05
    assert np.trapezoid(found, found.index) == pytest.approx(1, abs=1e-3)


def test_power_losses_centre_the_mean_and_the_median():
    errors = nm.skewed_errors(0.3)
    assert nm.aim_under_loss(errors, 2) == pytest.approx(0, abs=1e-6)
    assert nm.aim_under_loss(errors, 1) == pytest.approx(-(errors.cumsum() > 0.5).idxmax(), abs=1e-6)
    assert nm.aim_under_loss(errors, 0.02, "gaussian") == pytest.approx(-errors.idxmax(), abs=0.008)


@pytest.mark.parametrize(("loss", "shape", "rival"), [("power", 1.7, "gaussian"), ("gaussian", 0.5, "power")])
def test_a_loss_is_recovered_from_aims(recovers, loss, shape, rival):
    errors = {share: nm.skewed_errors(share) for share in (0.1, 0.2, 0.3, 0.5, 0.8)}
    trials = nm.simulate_aims(errors, 300, shape, 0.03, loss, seed=1)
    fit = nm.fit_loss(trials, errors, loss)
    recovers(fit, shape=shape, motor_sd=0.03)
    assert fit.aic < nm.fit_loss(trials, errors, rival).aic - 10


def test_indifference_curves_are_recovered_from_choices():
    first, second = np.random.default_rng(1).uniform([1, 0.5], [5, 3], (2, 8000, 2))
    trials = nm.simulate_preferences(first, second, lambda force, time: -force * time, seed=1)
    fit, forces = nm.fit_preferences(trials), np.array([1, 2, 3, 4, 5])
    assert abs(fit.params["x^1 y^1"] + 2 * 1.25) < 4 * fit.errors["x^1 y^1"] < 0.6
    assert fit.indifference((3, 1.5), forces) == pytest.approx(
        [np.nan, *4.5 / forces[1:]], abs=0.1, nan_ok=True
    )
    with pytest.raises(ValueError, match="0 or 1"):
        nm.fit_preferences(trials.assign(choice=trials["choice"] + 1))


def test_a_priors_errors_cover_the_truth_without_being_vacuous():
    prior = pd.Series(np.exp(-((np.abs(GRID) - 1.3) ** 2) / 0.72), GRID)
    runs = (nm.simulate_estimates(np.linspace(-3, 3, 1000), 0.6, prior, 0.1, seed) for seed in range(20))
    found = [nm.infer_prior(trials, se=True).loc[-2:2] for trials in runs]
    density, se = np.transpose(found, (2, 0, 1))
    truth = np.interp(found[0].index, GRID, prior / np.trapezoid(prior, GRID))
    assert (np.abs(density - truth) < 2 * se).mean() > 0.9
    assert 0.8 < np.median(se.mean(0) / density.std(0, ddof=1)) < 2
