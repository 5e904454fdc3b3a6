import itertools

import numpy as np
import pytest

from lipsim import normative as nm

CHAIN = np.array([[0.8, 0.2, 0], [0, 0.7, 0.3], [0.5, 0, 0.5]])
SIGNS = np.array([[0.8, 0.15, 0.05], [0.2, 0.7, 0.1], [0.1, 0.1, 0.8]])


def test_beliefs_match_a_sum_over_all_paths():
    seen, total = [0, 1, 1, 2], np.zeros(3)
    for path in itertools.product(range(3), repeat=4):
        total[path[-1]] += SIGNS[path, seen].prod() * CHAIN[path[:-1], path[1:]].prod()
    assert nm.belief_states(seen, CHAIN, SIGNS)[-1] == pytest.approx(total / total.sum())


def test_td_over_beliefs_finds_the_hidden_values_and_over_observations_does_not():
    pays, runs = np.array([0.0, -1, 2]), []
    truth = nm.value_iteration(CHAIN[:, None], pays[:, None], 0.6).value
    for seed in range(8):
        steps = nm.simulate_hidden_states(CHAIN, SIGNS, 10_000, seed=seed)
        features = nm.belief_states(steps["observation"], CHAIN, SIGNS), np.eye(3)[steps["observation"]]
        rate = 20 / (100 + np.arange(len(steps)))
        runs.append([nm.td_learning(each, pays[steps["state"]], 0.6, rate).weights for each in features])
    scores = np.abs(np.mean(runs, axis=0) - truth) / (np.std(runs, axis=0, ddof=1) / np.sqrt(8))
    assert scores[0].max() < 5 and scores[1].max() > 20


def test_only_the_model_based_learner_stops_pressing_for_devalued_food():
    # Pressing (action 1) in state 0 costs a little and leads to food in state 1, and then back.
    moves, before, after = np.eye(2)[[[0, 1], [0, 0]]], [[0, -0.2], [2, 2]], [[0, -0.2], [-1, -1]]
    table = nm.devaluation(moves, before, after, steps=20_000, temperature=0.4, seed=1)
    press = table.query("state == 0 and action == 1").set_index(["learner", "phase"])
    assert press.loc["model-free", "q"].tolist() == pytest.approx(
        [press.loc["model-based", "q"]["before"]] * 2, abs=0.01
    )
    assert (
        press.loc["model-free", "probability"].min()
        > 0.8
        > 0.1
        > press.loc["model-based", "probability"]["after"]
    )


@pytest.mark.parametrize("model_based", [0, 0.4, 1])
def test_the_share_of_planning_is_recovered(recovers, model_based):
    lever = np.eye(2)[[[0, 1], [0, 0]]], [[0, -0.2], [2, 2]], [[0, -0.2], [-1, -1]]
    trials = nm.simulate_devaluation(*lever, 1000, model_based, 0.5, seed=1)
    fit = nm.fit_devaluation(trials, *lever)
    recovers(fit, model_based=model_based, temperature=0.5)
    assert fit.errors["model_based"] < 0.1


@pytest.mark.parametrize(("signal", "rival"), [("error", "value"), ("value", "error")])
def test_td_learning_is_recovered(recovers, signal, rival):
    steps, columns = (
        nm.simulate_hidden_states(CHAIN, SIGNS, 2000, seed=1),
        ["belief_0", "belief_1", "belief_2"],
    )
    beliefs = nm.belief_states(steps["observation"], CHAIN, SIGNS)
    trials = nm.simulate_td_learning(beliefs, steps["state"] == 2, 0.2, 0.8, 0.1, signal, seed=2)
    trials["response"] = 5 + 10 * trials["response"]
    fit = nm.fit_td_learning(trials, columns, signal)
    recovers(fit, discount=0.8, rate=0.1, gain=10, baseline=5, sd=2)
    assert fit.aic < nm.fit_td_learning(trials, columns, rival).aic - 100
