import numpy as np
import pytest
from scipy import stats

import lipsim as ls
from lipsim.theory.belief.odds import log_odds

PLAIN = {"evidence": ls.Gaussian(13.7), "neurons": ls.LIP(0, dip=0, baseline=100, gain=1)}
MODEL = ls.preset("plain-dots").replace(PLAIN)
RIVALS = ["step", "variable-slope", "scaling"]


@pytest.fixture(scope="module")
def runs():
    """For each mechanism, with its own seed: the trials, and pool 1's rates early on and before the saccade."""
    found = {}
    for seed, mechanism in enumerate(["diffusion", *RIVALS, "plain-step"]):
        rec = ls.simulate(
            MODEL.replace({"neurons.mechanism": mechanism}), 20_000, seed=seed, dt=0.002, truth=True
        )
        rates, slow = rec.truth["rates"], (rec.trials.rt > 0.75).to_numpy()
        early = rates.offsets[:-1, None] + np.arange(215, 380, 30)
        late = (
            rates.offsets[:-1, None]
            + 100
            + (rec.trials.rt.to_numpy()[:, None] / 0.002).astype(int)
            - [200, 150, 100, 60]
        )
        found[mechanism] = rec.trials[slow], rates.values[np.hstack([early, late])[slow], 1].astype(float)
    return found


def largest_z(runs, mechanism, statistic):
    z = []
    for choice in (0, 1):
        a, b = (
            statistic(rates[trials.choice == choice])
            for trials, rates in (runs["diffusion"], runs[mechanism])
        )
        z.append(np.abs(stats.ttest_ind(a, b, equal_var=False).statistic))
    return np.max(z)


@pytest.mark.parametrize("mechanism", RIVALS)
def test_rivals_share_diffusions_mean_by_choice(runs, mechanism):
    assert largest_z(runs, mechanism, lambda rates: rates) < 4.5


def test_the_plain_step_does_not(runs):
    assert largest_z(runs, "plain-step", lambda rates: rates) > 10


@pytest.mark.parametrize("mechanism", ["variable-slope", "scaling"])
def test_gaussian_rivals_share_its_variance_too(runs, mechanism):
    assert largest_z(runs, mechanism, lambda rates: (rates - rates.mean(axis=0)) ** 2) < 4.5


def test_rivals_differ_in_correlation_or_in_variance_near_the_end(runs):
    tin = {name: rates[trials.choice == 1] for name, (trials, rates) in runs.items()}
    correlation = {name: np.corrcoef(rates[:, 0], rates[:, 3])[0, 1] for name, rates in tin.items()}
    assert correlation["scaling"] < 0.1 < correlation["diffusion"] < 0.6 < correlation["variable-slope"]
    step, diffusion = ((tin[name][:, -2] - tin[name][:, -2].mean()) ** 2 for name in ("step", "diffusion"))
    assert stats.ttest_ind(step, diffusion, equal_var=False).statistic > 4


def test_a_rival_changes_neither_behaviour_nor_the_stored_decision_variable():
    model = MODEL.replace({"task.deadline": 0.8})
    true, rival = (
        ls.simulate(model.replace({"neurons.mechanism": name}), 50, seed=1, truth=True)
        for name in ("diffusion", "step")
    )
    assert true.trials.equals(rival.trials)
    np.testing.assert_array_equal(true.truth["x"].values, rival.truth["x"].values)


def test_offsets_and_states_add_their_variance_after_the_targets_appear():
    lip = ls.LIP(0, offset_sd=3, state_gap=20, state_probability=0.2, rest=10)
    model = MODEL.replace({"neurons": lip, "task.foreperiod": 0.9, "task.before": 1})
    rates = ls.simulate(model, 5000, seed=2, dt=0.01, truth=True).truth["rates"]
    resting, transient, waiting = rates.values[rates.offsets[:-1] + np.array([[5], [21], [99]]), 0]
    assert (resting == 10).all()
    assert transient.mean() > waiting.mean() + 20
    assert abs(waiting.mean() - 42) < 4 * stats.sem(waiting)
    assert abs(waiting.var() - (9 + 400 * 0.2 * 0.8)) < 4 * stats.sem((waiting - 42) ** 2)


@pytest.mark.parametrize(("encodes", "shift"), [("posterior", np.log(4)), ("utility", np.log(4 * 3))])
def test_lip_can_encode_belief_or_utility(encodes, shift):
    model = MODEL.replace({"neurons.encodes": encodes, "task.prior": 0.8, "task.reward_ratio": 3})
    rec = ls.simulate(model, 5, seed=3, truth=True)
    x = rec.truth["x"][4]
    belief = log_odds(x, rec.truth["x"].times(4), 13.7, model.task.coherences) + shift
    np.testing.assert_allclose(
        rec.truth["rates"][4][400 : 400 + len(x)], 100 + belief[:, None] * [-1, 1], atol=1e-3
    )
