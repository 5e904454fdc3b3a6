import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import lipsim as ls
from lipsim import normative as nm

EVIDENCE, ROITMAN = ls.Gaussian(13.4), [0, 0.032, 0.064, 0.128, 0.256, 0.512]
COSTS = {"inter_trial": 1.5, "reward": 2, "penalty": 1, "error_delay": 2, "time_cost": 0.1}


def rate(task, decision, **payoffs):
    return nm.reward_rate(ls.Model(task, EVIDENCE, decision), **payoffs)


def gain_over_flat(task, decision, **payoffs):
    def flat(height):
        return -rate(task, ls.Diffusion(height, non_decision=decision.non_decision), **payoffs)

    return rate(task, decision, **payoffs) / -optimize.minimize_scalar(flat, bounds=(0.1, 2)).fun - 1


def test_one_known_coherence_gives_a_flat_bound():
    assert nm.optimal_bound(ls.Dots([0.128]), EVIDENCE)([0, 0.1, 1, 3, 50]) == pytest.approx(0.806, abs=0.002)


def test_a_mixture_gives_a_bound_that_rises_in_x_and_falls_in_belief():
    bound, times = nm.optimal_bound(ls.Dots(ROITMAN), EVIDENCE), np.array([0.01, 0.1, 0.5, 1, 2])
    assert bound(times) == pytest.approx([0.55, 0.60, 0.54, 0.46, 0.37], abs=0.012)
    assert (np.diff(ls.theory.log_odds(bound(times), times, 13.4, ROITMAN)) < 0).all()
    best = rate(ls.Dots(ROITMAN), ls.Diffusion(bound))
    for shift in (-0.01, 0.01):
        moved = ls.TabulatedBound(bound.times, np.add(bound.heights, shift))
        assert rate(ls.Dots(ROITMAN), ls.Diffusion(moved)) < best


@pytest.mark.parametrize(
    ("task", "payoffs", "low", "high"),
    [
        (ls.Dots([0.128]), {}, -1e-5, 1e-5),
        (ls.Dots(ROITMAN), {}, 0, 0.001),
        (ls.Dots([0, 0.256]), {}, 0.0034, 0.0036),
        (ls.Dots(ROITMAN), COSTS, 0, 0.01),
        (ls.Dots([0, 0.256], prior=0.6, reward_ratio=3), COSTS, 0.001, 0.05),
        (ls.Dots(ROITMAN, deadline=0.6), {}, 0.01, 0.2),
    ],
)
def test_no_flat_bound_earns_more(task, payoffs, low, high):
    assert (
        low
        < gain_over_flat(task, ls.Diffusion(nm.optimal_bound(task, EVIDENCE, **payoffs)), **payoffs)
        < high
    )


@pytest.mark.parametrize(
    "task", [ls.Dots(ROITMAN, prior=0.7), ls.Dots(ROITMAN, reward_ratio=2, deadline=1.5)]
)
def test_the_biased_rule_earns_what_it_says_in_theory_and_in_simulation(task):
    rule = nm.optimal_stopping(task, EVIDENCE, non_decision=0.3, **COSTS)
    assert rule.decision.start > 0 and rule.decision.drift_bias > 0
    assert rate(task, rule.decision, **COSTS) == pytest.approx(rule.reward_rate, rel=0.002)
    assert gain_over_flat(task, rule.decision, **COSTS) > 0.02
    trials = ls.simulate(ls.Model(task, EVIDENCE, rule.decision), 200_000, seed=1).trials.dropna(subset="rt")
    won = np.where(trials["correct"] == 1, 2 * task.reward_ratio ** trials["choice"].astype(float), -1)
    time = trials["rt"] + 1.5 + 2 * (1 - trials["correct"])
    surplus = won - 0.1 * (trials["rt"] - 0.3) - rate(task, rule.decision, **COSTS) * time
    assert abs(surplus.mean()) < 4 * surplus.sem()


def test_with_one_coherence_the_prior_only_moves_the_start():
    rule = nm.optimal_stopping(ls.Dots([0.128], prior=0.8), EVIDENCE)
    assert [rule.decision.start, rule.decision.drift_bias] == pytest.approx(
        [np.log(4) / (2 * 13.4 * 0.128), 0], abs=1e-3
    )


@pytest.mark.parametrize(
    ("task", "payoffs", "message"),
    [
        (ls.Dots([0]), {}, "answer at once"),
        (ls.Dots([0.01], prior=0.99), {}, "answer at once"),
        (ls.Dots([0.1], duration=1), {}, "duration=None"),
        (ls.Dots([0.1]), {"inter_trial": 3000}, "inter_trial"),
        (ls.Dots([0, 0, 0.1]), {"penalty": 50}, "never to answer"),
        (ls.Dots([0.1], prior=ls.By("block", {"a": 0.2, "b": 0.8})), {}, "one condition"),
    ],
)
def test_problems_without_a_bound_are_refused(task, payoffs, message):
    with pytest.raises(ValueError, match=message):
        nm.optimal_stopping(task, EVIDENCE, **payoffs)


def wagerer(criterion, bound=1.246, **task):
    setting = {"duration": ls.TruncatedExponential(0.1, 0.9, 0.3), "sure_target": 0.8, "sure_share": 1} | task
    return ls.Model(ls.Dots(ROITMAN, **setting), ls.Gaussian(8.06), ls.Diffusion(bound, criterion=criterion))


def test_the_payoffs_give_the_best_criterion():
    assert [nm.optimal_criterion(0.8), nm.optimal_criterion(0.3)] == pytest.approx([np.log(4), 0])
    best = nm.optimal_criterion(0.8, penalty=0.5)
    lower, at, higher = (
        nm.wagering_efficiency(wagerer(best + step, 6, prior=0.6), 0.5) for step in (-0.2, 0, 0.2)
    )
    assert max(lower.efficiency, higher.efficiency) < at.efficiency == pytest.approx(1, abs=1e-4)


def test_wagering_efficiency_is_undefined_where_the_ideal_wins_next_to_nothing():
    found = nm.wagering_efficiency(wagerer(0.1, sure_target=0, duration=0.02), penalty=50)
    assert np.isnan(found.efficiency)
    assert "under 1%" in repr(found)


def test_a_fitted_subjects_efficiency_matches_what_it_earned():
    rec = ls.simulate(wagerer(0.591), 20_000, seed=1)
    fit = ls.fit(wagerer(1.0), rec, free=["decision.criterion"], outliers=0)
    found, won = (
        nm.wagering_efficiency(fit.model),
        rec.trials["correct"].where(rec.trials["outcome"] != "sure", 0.8),
    )
    assert abs(found.earned - won.mean()) < 4 * won.sem()
    assert found.earned + 0.01 < found.retuned < found.ideal and 0.9 < found.efficiency < 0.99


def test_a_learned_prior_biases_the_dots_model():
    rewarded = np.random.default_rng(1).random(20_000) < np.repeat(np.tile([0.8, 0.2], 20), 500)
    conditions = pd.DataFrame({"coherence": np.where(rewarded, 0.032, -0.032)})
    conditions["prior"] = nm.learn_base_rate(rewarded, memory=50)
    accuracy = []
    for weight in (0, 0.8):
        model = ls.Model(ls.Dots([0.032]), EVIDENCE, ls.Diffusion(0.7, prior_drift=weight))
        accuracy.append(ls.simulate(model, conditions, seed=1).trials["correct"])
    assert accuracy[1].mean() - accuracy[0].mean() > 10 * np.hypot(*(each.sem() for each in accuracy))


@pytest.mark.parametrize(("deadline", "non_decision"), [(0.3, 0), (0.9, 0.3), (0.7, 0.35)])
def test_the_bounds_meet_at_the_deadline_so_no_trial_is_late(deadline, non_decision):
    task = ls.Dots([0, 0.128], deadline=deadline)
    rule = nm.optimal_stopping(task, EVIDENCE, non_decision=non_decision, error_delay=4)
    assert rule.bound.closes_at == pytest.approx(deadline - non_decision)
    assert rate(task, rule.decision, error_delay=4) > rule.reward_rate * (1 - 1e-4)
    assert ls.simulate(ls.Model(task, EVIDENCE, rule.decision), 20_000, seed=1).trials["rt"].notna().all()
