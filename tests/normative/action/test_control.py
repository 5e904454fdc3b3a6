import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from lipsim import normative as nm

SYSTEM = {"dynamics": [[1, 0.1], [0, 0.9]], "sensor": [1, 0], "process_cov": [0.01, 0.1], "sensor_cov": 0.2}


def random_world(seed, states=4, actions=3):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(states) / 2, (states, actions)), rng.normal(size=(states, actions))


@given(st.integers(0, 999), st.floats(0, 0.98))
def test_both_iterations_find_the_best_of_all_policies(seed, discount):
    (moves, pays), each = random_world(seed), np.arange(4)
    values = [
        np.linalg.solve(np.eye(4) - discount * moves[each, plan], pays[each, plan])
        for plan in itertools.product(range(3), repeat=4)
    ]
    by_value, by_policy = (
        nm.value_iteration(moves, pays, discount),
        nm.policy_iteration(moves, pays, discount),
    )
    assert by_policy.value == pytest.approx(np.max(values, axis=0))
    assert by_value.q == pytest.approx(by_policy.q, abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_q_learning_and_inference_reach_the_optimum(seed):
    world = random_world(seed)
    best = nm.policy_iteration(*world, 0.8)
    learned = nm.q_learning(*world, 500_000, 0.8, temperature=np.inf, seed=1)
    rarest = learned.trials.value_counts(["state", "action"]).min()
    # The last step size sets the scatter of a running mean of next values.
    assert np.abs(learned.policy.q - best.q).max() < 5 * np.ptp(best.value) * np.sqrt(rarest**-0.7 / 2)
    values = np.array([nm.control_as_inference(*world, 0.8, count).value for count in (1, 3, 10, 100, 3000)])
    assert (np.diff(values, axis=0) > -1e-12).all()
    assert values[-1] == pytest.approx(best.value, abs=1e-3) and (values[0] < best.value - 0.1).all()


def test_q_learning_is_recovered(recovers):
    trials = nm.q_learning(*random_world(1), 3000, 0.8, rate=0.05, temperature=1.5, seed=1).trials
    named = trials.assign(action=np.take(["up", "left", "down"], trials["action"]))
    recovers(nm.fit_q_learning(named, 0.8), rate=0.05, temperature=1.5)


def test_lqg_costs_what_it_says_and_its_filter_is_kalmans():
    regulator = nm.lqg(control=[0, 0.1], state_cost=[1, 0], command_cost=0.01, **SYSTEM)
    batches = regulator.simulate([0, 0], 30_000, seed=1)["cost"].to_numpy().reshape(60, -1).mean(1)
    assert abs(batches.mean() - regulator.average_cost) < 4 * batches.std() / np.sqrt(60)
    settled = nm.kalman_filter(np.zeros(300), start=[0, 0], start_cov=1, **SYSTEM).cov[-1]
    assert regulator.estimate_cov == pytest.approx(settled)
    with pytest.raises(ValueError, match="No stable controller"):
        nm.lqg(2, 0, 1, 1, 1, 1, 1)


def test_control_is_the_dual_of_estimation():
    dynamics = np.array(SYSTEM["dynamics"])
    original = nm.lqg(control=[0, 1], state_cost=1, command_cost=1, **SYSTEM)
    dual = nm.lqg(dynamics.T, [1, 0], [0, 1], [0.01, 0.1], 0.2, 1, 1)
    assert pytest.approx(dynamics @ original.kalman_gain) == dual.feedback.T


def test_lqg_agrees_with_policy_iteration_on_a_grid():
    x, u = np.linspace(-4, 4, 81), np.linspace(-3, 3, 121)
    moves = special.softmax(-((x - (0.9 * x[:, None] + u)[..., None]) ** 2) / (2 * 0.09), axis=2)
    policy = nm.policy_iteration(moves, -(x[:, None] ** 2) - 2 * u**2, 0.9999)
    regulator = nm.lqg(0.9, 1, 1, 1, 2, 0.09, 1e-12)
    assert u[policy.action][20:61] == pytest.approx(-regulator.feedback[0, 0] * x[20:61], abs=0.026)
    assert -policy.value[40] * 1e-4 == pytest.approx(regulator.average_cost, rel=0.01)


def test_a_movers_effort_and_blur_are_recovered_from_states(recovers):
    def regulator(effort, blur):
        return nm.lqg(control=[0, 1], state_cost=[1, 0], command_cost=effort, **SYSTEM | {"sensor_cov": blur})

    runs = pd.concat(regulator(6, 0.1).simulate([4, 0], 60, seed=run).assign(run=run) for run in range(30))
    recovers(regulator(2, 0.2).fit(runs, run="run"), command_cost_factor=3, sensor_cov_factor=0.5)
