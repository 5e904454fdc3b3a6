import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim import normative as nm

GRID = np.linspace(-40, 40, 8001)
places, sds = st.floats(-4, 4), st.floats(0.5, 4)


def normal(x, mean, sd):
    return np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))


@given(places, sds, places, sds)
def test_the_grid_agrees_with_the_closed_forms(seen, sd, mean, prior_sd):
    grid = nm.grid_posterior(normal(GRID, mean, prior_sd), normal(seen, GRID, sd))
    belief = nm.gaussian_posterior(seen, sd, mean, prior_sd)
    assert belief.weight == pytest.approx(prior_sd**2 / (prior_sd**2 + sd**2))
    assert [belief.mean, belief.sd**2] == pytest.approx(
        [grid @ GRID, grid @ (GRID - belief.mean) ** 2], abs=1e-7
    )
    assert nm.combine_cues([seen, mean, 99], [sd, prior_sd, np.inf])[:2] == pytest.approx(belief[:2])


def test_the_loss_picks_the_mean_or_the_median():
    states = np.linspace(0, 15, 1501)
    belief, miss = np.exp(-states), states[:, None] - states
    assert states[nm.best_action(belief, -(miss**2)).action] == pytest.approx(1, abs=0.011)
    assert states[nm.best_action(belief, -np.abs(miss)).action] == pytest.approx(np.log(2), abs=0.011)


def test_credit_goes_to_the_less_certain_cause():
    credit = nm.assign_credit(8, [1, 1], [1, 2], [1, 3], 1)
    assert credit.mean == pytest.approx([2, 5])
    assert credit.cov == pytest.approx(np.linalg.inv(np.diag([1, 1 / 3]) + 1))


def test_estimates_recover_their_weights(recovers):
    rng = np.random.default_rng(1)
    trials = nm.simulate_estimates(rng.normal(1, 0.5, 2000), np.tile([0.25, 1], 1000), (1, 0.5), 0.1, seed=2)
    recovers(
        nm.fit_estimates(trials, by="sensory_sd"), prior_mean=1, **{"weight[0.25]": 0.8, "weight[1.0]": 0.2}
    )


def system(seed, size, channels):
    rng = np.random.default_rng(seed)
    square, other = rng.normal(size=(2, size, size)), rng.normal(size=(channels, channels))
    return rng, {
        "dynamics": square[0] / size,
        "sensor": rng.normal(size=(channels, size)),
        "process_cov": square[1] @ square[1].T,
        "sensor_cov": other @ other.T + np.eye(channels),
        "start": rng.normal(size=size),
        "start_cov": np.eye(size),
        "control": rng.normal(size=(size, 2)),
    }


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 3))
def test_kalman_matches_filterpy(seed, size, channels):
    peer = pytest.importorskip("filterpy.kalman").KalmanFilter(size, channels, 2)
    rng, model = system(seed, size, channels)
    peer.F, peer.H, peer.Q, peer.R, peer.x, peer.P, peer.B = (value.copy() for value in model.values())
    seen, commands = rng.normal(size=(20, channels)), rng.normal(size=(20, 2))
    seen[5] = np.nan
    ours, total = nm.kalman_filter(seen, **model, commands=commands), 0
    for step in range(20):
        peer.predict(commands[step])
        assert ours.predicted[step] == pytest.approx(peer.x, abs=1e-8)
        if step != 5:
            peer.update(seen[step])
            total += peer.log_likelihood
        assert ours.mean[step] == pytest.approx(peer.x, abs=1e-8)
        assert ours.cov[step] == pytest.approx(peer.P, abs=1e-8)
    assert ours.log_likelihood == pytest.approx(total)


def test_a_missing_channel_is_as_good_as_absent():
    rng, model = system(1, 3, 2)
    seen, commands = rng.normal(size=(9, 2)) * [np.nan, 1], rng.normal(size=(9, 2))
    alone = model | {"sensor": model["sensor"][1], "sensor_cov": model["sensor_cov"][1, 1]}
    expected = nm.kalman_filter(seen[:, 1], **alone, commands=commands).to_frame()
    pd.testing.assert_frame_equal(nm.kalman_filter(seen, **model, commands=commands).to_frame(), expected)


def test_a_fixed_state_is_cue_combination():
    found = nm.kalman_filter([1, 4, 2], 1, 1, 0, np.reshape([1, 4, 9], (3, 1, 1)), 0, 25)
    belief = nm.combine_cues([0, 1, 4, 2], [5, 1, 2, 3])
    assert [found.mean[-1, 0], found.cov[-1, 0, 0]] == pytest.approx([belief.mean, belief.sd**2])


def test_the_hand_in_the_dark_overshoots_most_after_about_a_second(recovers):
    times = np.linspace(0.1, 2.5, 25)
    curves = nm.hand_in_the_dark(times)
    assert curves["distance"].to_numpy() == pytest.approx(
        1.5 / 3.9 * (times + np.expm1(-times * 0.975) / 0.975)
    )
    assert curves["bias"].min() > 0 and 0.7 < times[curves["bias"].argmax()] < 1.3
    assert nm.hand_in_the_dark(times, force_gain=1)["bias"].abs().max() < 1e-12
    trials = nm.simulate_hand_in_the_dark(times.repeat(40), seed=1)
    recovers(nm.fit_hand_in_the_dark(trials), force_gain=1.4, force_sd=0.4, sensory_noise=0.02)


def test_adaptation_has_the_steady_kalman_gain(recovers):
    hand = nm.simulate_adaptation(np.repeat([0, 1], 200), uncertainty=5, retention=1)["hand"]
    variance = (1 + np.sqrt(1 + 4 * 25)) / 2
    assert -hand[201] == pytest.approx(variance / (variance + 25))
    rotation = np.r_[np.random.default_rng(1).normal(np.repeat([12, -5, 12], 150), 4), np.full(60, np.nan)]
    trials = nm.simulate_adaptation(rotation, np.tile([3, 8], 255), 0.97, 1.0, seed=1)
    truth = {"uncertainty[3.0]": 3, "uncertainty[8.0]": 8, "retention": 0.97, "motor_sd": 1}
    recovers(nm.fit_adaptation(trials, by="uncertainty"), **truth)


def test_hewitson_reaches_weigh_feedback_by_its_clarity(converted):
    trials = ls.load(converted("hewitson_reaching")).trials.eval("needed = -rotation")
    within, across = [], []
    for _, rows in trials.query("group == 19").groupby("subject"):
        adapting = rows[rows["phase"] == "Adaptation"]
        within.append(nm.fit_estimates(adapting, "needed", "hand_end", "midpoint_blur", "hand_start").params)
        fit = nm.fit_adaptation(rows, "seen_rotation", "hand_start", by="midpoint_blur")
        assert fit.converged and fit.params["motor_sd"] ** 2 < 0.5 * rows["hand_start"].var()
        across.append(fit.params)
    weights, doubts = pd.DataFrame(within).filter(like="weight"), pd.DataFrame(across)
    steps = weights.diff(axis=1).iloc[:, 1:]
    assert (steps.mean() < -3 * steps.sem()).all()
    assert weights.mean().tolist() == pytest.approx(
        [0.88, 0.65, 0.54, 0], abs=0.1
    )  # Plain regression slopes.
    slower = np.log(doubts["uncertainty[3]"] / doubts["uncertainty[1]"])
    assert slower.mean() > 3 * slower.sem()


@given(places, places, sds, sds, sds)
def test_causal_inference_matches_integration(a, b, sd_a, sd_b, prior_sd):
    prior, one, two = normal(GRID, 0, prior_sd) / 100, normal(a, GRID, sd_a), normal(b, GRID, sd_b)
    together, apart = 0.3 * prior * one * two, 0.7 * prior * one * (prior @ two)
    found = nm.causal_inference(a, b, sd_a, sd_b, prior_sd, 0.3)
    assert found.common == pytest.approx(together.sum() / (together + apart).sum(), abs=1e-7)
    assert found.first == pytest.approx(GRID @ (together + apart) / (together + apart).sum(), abs=1e-7)
    assert found.second == pytest.approx(nm.causal_inference(b, a, sd_b, sd_a, prior_sd, 0.3).first, abs=1e-9)


def test_causal_inference_is_recovered(recovers):
    first, second = np.random.default_rng(1).integers(-6, 7, (2, 40_000)) * 4
    truth = {"first_sd": 6, "second_sd": 3, "prior_sd": 12, "p_common": 0.6, "lapse": 0.04}
    trials = nm.simulate_causal_inference(first, second, **truth, seed=2)
    with pytest.raises(ValueError, match="one answer"):
        nm.fit_causal_inference(trials)
    odd = trials.index % 2 == 1
    halves = trials.assign(same=trials["same"].where(odd), choice=trials["choice"].where(~odd))
    recovers(nm.fit_causal_inference(halves), **truth)


@pytest.mark.parametrize("subject", [1, 3])
def test_acerbi_subjects_discount_noisy_vision(converted, subject):
    rec = ls.load(converted("acerbi2018")).select(f"subject == {subject}")
    fit = nm.fit_causal_inference(rec, "vestibular", "visual", by="visual_noise")
    visual = [fit.params[f"second_sd[{level}]"] for level in (1, 2, 3)]
    assert fit.converged and visual == sorted(visual) and 3 < fit.params["first_sd"] < 15
    assert fit.n == len(rec.trials) and fit.log_likelihood > 0.5 * fit.n * np.log(0.5)
    # Simulating the fit gives back the share of "same" answers at small and large conflicts.
    unity = rec.trials.query("task == 'unity'")
    shared = {name: fit.params[name] for name in ("first_sd", "prior_sd", "p_common", "lapse")}
    noise = np.take(visual, unity["visual_noise"] - 1)
    model = nm.simulate_causal_inference(
        unity["vestibular"], unity["visual"], second_sd=noise, **shared, seed=1
    )
    near = ((unity["vestibular"] - unity["visual"]).abs() <= 10).to_numpy()
    for rows in (near, ~near):
        assert abs(model["same"][rows].mean() - unity["same"][rows].mean()) < 4 * np.sqrt(0.5 / rows.sum())


def test_causal_inference_finds_the_higher_of_two_peaks(converted):
    # SciPy's L-BFGS-B reaches −921.75 with a wide prior. A search from a narrow one can stop near −936.
    rec = ls.load(converted("acerbi2018")).select("subject == 8")
    fit = nm.fit_causal_inference(rec, "vestibular", "visual", by="visual_noise")
    assert fit.converged and fit.log_likelihood == pytest.approx(-921.75, abs=0.01)


def test_large_errors_are_discounted(recovers):
    errors = np.tile(np.linspace(-8, 8, 33), 60)
    own, other = 0.8 * normal(errors, 0, 2), 0.2 * normal(errors, 0, 10)
    assert nm.error_relevance(errors, 2, 10, 0.8) == pytest.approx(own / (own + other))
    small, large = -nm.simulate_corrections([3, 8], 0.3, 2, 10)["correction"]
    assert small > 10 * large > 0
    trials = nm.simulate_corrections(errors, 0.3, 2, 10, 0.8, 0.2, seed=1)
    recovers(nm.fit_corrections(trials, outside_sd=10), rate=0.3, sd=2, p_relevant=0.8)


def test_the_learned_prior_is_the_conjugate_posterior():
    targets, mean, variance = (
        np.array([1.0, 2.5, 0.2, 1.7, 0.9]),
        GRID[3000:5000:4, None],
        np.geomspace(0.02, 400, 600),
    )
    # Inverse gamma with shape 1 + 4/2 and scale 4·1.5²/2, on a logarithmic grid.
    joint = normal(mean, 0.5, np.sqrt(variance / 2)) * variance**-3 * np.exp(-4.5 / variance)
    for target in targets[:-1]:
        joint = joint * normal(target, mean, np.sqrt(variance))
    last = nm.learn_prior(targets, 1, 0.5, 1.5, mean_weight=2, sd_weight=4).iloc[-1]
    expected = [(joint * mean).sum() / joint.sum(), (joint * variance).sum() / joint.sum()]
    assert [last["prior_mean"], last["prior_sd"] ** 2] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("before", "after", "goal"), [(0.2, 0.05, 0.2), (0.05, 0.2, 0.8)])
def test_coin_gains_are_learned_and_more_slowly_after_a_switch(before, after, goal):
    rng = np.random.default_rng(1)

    def gains(sds):
        return np.mean(
            [nm.learn_prior(rng.normal(0, sds), 0.1, 0, before)["gain"] for _ in range(30)], axis=0
        )

    fresh, switched = gains(np.full(4000, after)), gains(np.repeat([before, after], 250))
    assert fresh[-1] == pytest.approx(goal, abs=0.01)
    assert switched[249] == pytest.approx(1 - goal, abs=0.02)  # So both learners start from the same gain.
    assert abs(fresh[249] - goal) < 0.05 < 0.1 < abs(switched[-1] - goal)


def test_coin_catching_is_recovered(recovers):
    targets = np.random.default_rng(1).normal(0.2, 0.05, 500)
    learner = {"mean": 0.1, "sd": 0.25, "mean_weight": 2, "sd_weight": 8}
    trials = nm.simulate_coin_catching(targets, 0.1, 0.002, seed=1, **learner)
    recovers(nm.fit_coin_catching(trials, 0.1), sd=0.25, sd_weight=8, motor_sd=0.002)


def test_the_base_rate_uses_only_earlier_trials():
    assert nm.learn_base_rate([1, 1, np.nan, 0, 1]) == pytest.approx([1 / 2, 2 / 3, 3 / 4, 3 / 4, 3 / 5])
    outcomes = np.repeat([1, 0], 200)
    assert nm.learn_base_rate(outcomes, memory=20)[-1] < 0.1 < 0.5 < nm.learn_base_rate(outcomes)[-1]
    with pytest.raises(ValueError, match="0 or 1"):
        nm.learn_base_rate([1, -1])


def test_standard_errors_match_the_closed_form_and_flag_what_is_unknown():
    rng = np.random.default_rng(1)
    stimulus, prior = rng.normal(0, 1000, (2, 400))
    table = pd.DataFrame(
        {"stimulus": stimulus, "prior": prior, "estimate": rng.normal((stimulus + prior) / 2, 300)}
    )
    fit = nm.fit_estimates(table, prior_mean="prior")
    sd = fit.params["sd"]
    assert list(fit.errors.values()) == pytest.approx(
        [sd / np.linalg.norm(stimulus - prior), sd / 800**0.5], rel=1e-3
    )
    assert nm.fit_estimates(table.assign(stimulus=3)).errors["weight"] == np.inf


def test_credit_is_recovered(recovers):
    trials = nm.simulate_credit(
        np.linspace(5, 25, 500), [5, 10], [1, 3], sensory_sd=1.5, motor_sd=0.4, seed=1
    )
    recovers(
        nm.fit_credit(trials, [5, 10]), sensory_sd=1.5, motor_sd=0.4, **{"prior_sd[0]": 1, "prior_sd[1]": 3}
    )


def test_credit_does_not_depend_on_units():
    assert nm.assign_credit([1e3, 1e-6], np.eye(2), [0, 0], [1e6, 1e-12], 0).mean / [
        1e3,
        1e-6,
    ] == pytest.approx(1)


@pytest.mark.parametrize("sd", [0.6, 1, 3])
def test_corrections_are_fitted_when_most_errors_are_discounted(recovers, sd):
    trials = nm.simulate_corrections(np.linspace(-15, 15, 3000), 0.5, sd, 10, 0.8, 0.1, seed=1)
    recovers(nm.fit_corrections(trials, 10), rate=0.5, sd=sd, motor_sd=0.1)
