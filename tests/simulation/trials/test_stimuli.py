import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lipsim as ls
from lipsim.theory.belief.odds import log_odds, prior_bias
from lipsim.theory.sequential.shapes import partial_log_lr, total_weight

QUIET = {"neurons": None}


def unbounded(decision=None, evidence=None, **task):
    task = ls.Dots(**{"coherences": [0], "duration": 0.5, "delay": 0} | task)
    return ls.Model(task, evidence or ls.Gaussian(10), decision or ls.Diffusion(99, non_decision=0.2))


def ends(rec):
    return rec.truth["x"].values[rec.truth["x"].offsets[1:] - 1]


def calibrated(happened, probability):
    """Whether events happen as often as their stated probabilities say, within each fifth of those."""
    groups = (happened - probability).groupby(pd.qcut(probability, 5, duplicates="drop"), observed=True)
    return (groups.mean().abs() <= 4 * groups.sem() + 1e-4).all()


@pytest.mark.parametrize("decision", [ls.Diffusion(99), ls.Race(99)])
@pytest.mark.parametrize(
    ("rows", "integral"),
    [
        ({"time": [0.1, 0.3], "value": [0.5, -0.2]}, 0.5 * 0.2 - 0.2 * 0.2),
        (
            {"time": [0.1, 0.15, 0.45], "value": [0.5, 0.2, 1], "duration": [0.1, 0.0002, 0.1]},
            0.05 + 0.00004 + 0.05,
        ),
        ({"time": [0, 0.2, 0.2], "value": [0.03, 0.01, 0.02], "duration": 0}, 0.06),
    ],
)
def test_own_evidence_adds_its_integral_to_its_own_trial(decision, rows, integral):
    plain = ls.simulate(unbounded(decision), 3, seed=1, truth=True)
    driven = ls.simulate(
        unbounded(decision), 3, seed=1, truth=True, evidence=pd.DataFrame({"trial": 1, **rows})
    )
    np.testing.assert_allclose(
        (ends(driven) - ends(plain)).reshape(3, -1)[:, -1], [0, 10 * integral, 0], atol=1e-4
    )
    assert driven.events["evidence"].value.tolist() == rows["value"]


def test_own_evidence_drives_the_attractor():
    push = pd.DataFrame({"trial": np.arange(200), "time": 0.0, "value": [-0.5, 0.5] * 100})
    rec = ls.simulate(ls.Model(ls.Dots([0]), ls.Gaussian(1), ls.Attractor()), 200, seed=2, evidence=push)
    assert rec.trials.choice.tolist() == [0, 1] * 100


@pytest.mark.parametrize("evidence", [ls.Gaussian(10), ls.MT(10, units=0)])
@pytest.mark.parametrize("variation", [ls.Pulses(0.3, count=2), ls.Fluctuations(0.2, frame=0.04)])
def test_stored_pulses_are_the_ones_that_drove_x(evidence, variation):
    rec = ls.simulate(unbounded(evidence=evidence, variation=variation), 5000, seed=3, truth=True)
    pulses = rec.events["pulses"]
    integral = (pulses.value * np.minimum(pulses.duration, 0.5 - pulses.time)).groupby(pulses.trial).sum()
    line = stats.linregress(integral, ends(rec))
    assert abs(line.slope - 10) < 4 * line.stderr < 5


def test_stored_mt_units_see_the_pulses_that_the_accumulator_sees():
    small = {"pool_size": 2, "units": 4, "correlation": 0, "preferred_gain": 20, "sensitivity_spread": 0}
    model = unbounded(
        evidence=ls.MT(np.sqrt(80) * (1 - 1e-12), **small), variation=ls.Fluctuations(0.5, frame=0.033)
    )
    rec = ls.simulate(model, 100, seed=4, truth=True)
    difference = ls.analysis.count(rec, "stim_on", (0.1, 0.6), 0.5).values.reshape(100, 4) @ [-1, -1, 1, 1]
    np.testing.assert_allclose(ends(rec), difference / np.sqrt(80), atol=1e-4)


def test_clicks_are_poisson_impulses_and_the_majority_is_rewarded():
    rec = ls.simulate(
        ls.Model(ls.Clicks([0.3], 0.5), ls.Gaussian(20), ls.Diffusion(99)), 5000, seed=5, truth=True
    )
    clicks = rec.events["clicks"].groupby("trial").value.agg(["sum", "size"])
    assert abs(clicks["size"].mean() - 20) < 4 * clicks["size"].sem()
    assert stats.kstest(ends(rec) - clicks["sum"] / 2, stats.norm(0, np.sqrt(0.5)).cdf).pvalue > 1e-4
    assert ((rec.trials.choice == rec.trials.correct) == (clicks["sum"] > 0))[clicks["sum"] != 0].all()


def test_partial_log_lr_is_the_marginal_over_unseen_shapes():
    weights = np.array(ls.Shapes().weights)
    first = partial_log_lr(weights[5:, None], weights, 4).ravel()
    np.testing.assert_allclose(first, [0.085, 0.141, 0.196, 0.248, 0.855], atol=5e-4)
    every = np.array(list(itertools.product(weights, repeat=4)))
    reward = 1 / (1 + 10 ** -np.clip(np.clip(every, -99, 99).sum(axis=1), -50, 50))
    found = 1 / (1 + 10 ** -partial_log_lr(every, weights, 4))
    for epoch in range(4):
        expected = reward.reshape(10 ** (epoch + 1), -1).mean(axis=1).repeat(10 ** (3 - epoch))
        np.testing.assert_allclose(found[:, epoch], expected, atol=1e-9)
    assert (np.isinf(total_weight(every)).mean(), (total_weight(every) == 0).mean()) == pytest.approx(
        (0.513, 0.0374), abs=5e-4
    )


def test_shapes_set_reward_choice_and_x_by_their_log_odds():
    rec = ls.simulate(ls.preset("shapes").replace(QUIET), 20_000, seed=6, dt=0.01, truth=True)
    log_lr = rec.events["shapes"].log_lr_bans.to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(
        rec.truth["x"].values.reshape(20_000, -1)[:, 25::50], log_lr.clip(-4, 4), atol=1e-5
    )
    probability = pd.Series(1 / (1 + 10 ** -log_lr[:, -1]))
    assert calibrated(rec.trials.choice, probability)
    assert calibrated(rec.trials.choice == rec.trials.correct, probability)
    ideal = ls.simulate(
        ls.preset("shapes").replace(QUIET | {"decision.temperature": 0}), 100_000, seed=6, dt=0.01
    ).trials
    assert abs(ideal.correct.mean() - 0.9155) < 4 * ideal.correct.sem()


def test_the_sequential_test_stops_at_the_first_sum_past_the_bound_and_keeps_its_overshoot():
    rec = ls.simulate(ls.preset("shapes-rt").replace(QUIET), 20_000, seed=7, dt=0.01)
    shapes, trials = rec.events["shapes"], rec.trials
    first = shapes[shapes.log_lr_bans.abs() >= 0.95].groupby("trial").first()
    np.testing.assert_allclose(trials.decision_bans, first.log_lr_bans, atol=1e-4)
    np.testing.assert_allclose(trials.shapes_used, first.time / 0.25 + 1)
    assert (shapes.time < trials.response[shapes.trial].to_numpy()).all()
    assert calibrated(trials.correct, 1 / (1 + 10 ** -trials.decision_bans.abs()))
    assert trials.correct.mean() > 1 / (1 + 10**-0.95) + 4 * trials.correct.sem()


def test_the_log_odds_map():
    assert log_odds(0.3, 5, 10, [0.2]) == pytest.approx(2 * 2 * 0.3)  # One known drift: 2μx at any time.
    mixed = log_odds([[0.5], [-0.5], [1e4]], [0.1, 1, 1e3], 8, [0, 0.1, 0.5])
    assert (np.diff(mixed[0]) < 0).all() and np.isfinite(mixed).all()
    np.testing.assert_allclose(mixed[1], -mixed[0])
    one_drift = ls.Model(ls.Dots([0.2]), ls.Gaussian(10), ls.Diffusion(ls.LinearBound(1, 0.5)))
    np.testing.assert_allclose(prior_bias(one_drift, [0, 1, 3]), 1 / 4)
    assert (np.diff(prior_bias(ls.preset("dots"), [0, 0.5, 1, 2])) > 0).all()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"task.duration": ls.Uniform(0.1, 0.9)},
        {
            "task.prior": 0.8,
            "decision.prior_start": 0.1,
            "decision.prior_drift": 0.2,
            "decision.prior_growth": 0.3,
        },
    ],
)
def test_reported_confidence_is_calibrated(changes):
    model = ls.preset("dots", confidence=True).replace(QUIET | {"evidence": ls.Gaussian(13)} | changes)
    trials = ls.simulate(model, 60_000, seed=8).trials
    assert calibrated(trials.correct, trials.confidence)
    assert trials.confidence.std() > 0.05


@pytest.mark.parametrize(
    ("duration", "sure", "forced", "waived"),
    [
        (0.1, [0.699, 0.674, 0.384], 0.628, 0.734),
        (0.3, [0.614, 0.543, 0.081], 0.714, 0.834),
        (0.9, [0.498, 0.335, 0.001], 0.834, 0.918),
    ],
)
def test_wagering_matches_the_reference_table(duration, sure, forced, waived):
    design = pd.DataFrame({"coherence": np.repeat([0, 0.128, 0.512], 250_000)})
    trials = ls.simulate(ls.preset("wager", duration=duration).replace(QUIET), design, seed=9).trials
    offered = trials[trials.sure_offered]
    np.testing.assert_allclose((offered.outcome == "sure").groupby(offered.coherence).mean(), sure, atol=0.01)
    accuracy = trials[trials.coherence == 0.128].groupby("sure_offered").correct.mean()
    np.testing.assert_allclose(accuracy, [forced, waived], atol=0.01)
    assert (trials.sure_on.notna() == trials.sure_offered).all()
    assert (trials.choice[trials.outcome == "sure"] == -1).all()


@pytest.mark.parametrize("leak", [0, 2])
def test_each_kind_of_prior_bias_adds_what_it_should_to_x(leak):
    model = unbounded(ls.Diffusion(9, leak=leak), coherences=[0, 0.1, 0.5], prior=0.8)
    t, nats = np.arange(501) / 1000, np.log(4)
    plain = ls.simulate(model, 2, seed=10, truth=True).truth["x"][1]
    for name, expected in (
        ("start", np.exp(-leak * t)),
        ("drift", -np.expm1(-leak * t) / leak if leak else t),
        ("growth", prior_bias(model, t)),
    ):
        biased = ls.simulate(model.replace({f"decision.prior_{name}": 0.5}), 2, seed=10, truth=True).truth[
            "x"
        ][1]
        np.testing.assert_allclose(biased - plain, 0.5 * nats * expected, atol=1e-4)
