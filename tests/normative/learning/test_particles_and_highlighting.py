import numpy as np
import pytest

from lipsim import normative as nm

SWITCH, SIGNS = [[0.98, 0.02], [0.02, 0.98]], [[0.7, 0.3], [0.3, 0.7]]


def test_the_particle_filter_converges_as_one_over_root_n():
    seen = nm.simulate_hidden_states(SWITCH, SIGNS, 200, seed=1)["observation"]
    exact = nm.belief_states(seen, SWITCH, SIGNS)
    few, many = (
        np.std(nm.particle_filter(seen, SWITCH, SIGNS, n, runs=50, seed=1) - exact) for n in (10**3, 10**5)
    )
    assert few / many == pytest.approx(10, rel=0.15) and many < 0.005


def test_few_particles_learn_abruptly_though_their_mean_is_gradual():
    few, many = (
        nm.particle_filter([1] * 120, SWITCH, SIGNS, n, [1, 0], 400, seed=1)[..., 1] for n in (1, 1000)
    )
    assert np.diff(few).max(1).mean() > 0.95 and np.diff(many).max(1).mean() < 0.3
    assert np.diff(few.mean(0)).max() < 0.15 and few[:, -1].mean() > 0.7


@pytest.mark.parametrize("blocks", [2, 5, 10])
def test_highlighting_shows_both_primacy_and_recency(blocks):
    last = nm.highlighting(blocks).iloc[-1]
    assert last["AB"] > 0.9 and last["AC"] < 0.1
    assert last["A"] > 0.6 and last["BC"] < 0.45


def test_highlighting_follows_the_order_of_trials():
    cues = ["AC", "AC", "AC", "AB"] * 5 + ["AB", "AB", "AB", "AC"] * 5
    mirrored = nm.locally_bayesian(cues, [int(cue == "AB") for cue in cues], ["A", "BC"]).iloc[-1]
    assert mirrored.to_numpy() == pytest.approx(1 - nm.highlighting(5).iloc[-1][["A", "BC"]].to_numpy())


@pytest.mark.parametrize("particles", [1, 2])
def test_few_particles_are_recovered(recovers, particles):
    seen = nm.simulate_hidden_states(SWITCH, SIGNS, 8000, seed=1)["observation"]
    trials = nm.simulate_particle_learning(seen, SWITCH, SIGNS, particles, lapse=0.1, seed=2)
    fit = nm.fit_particle_learning(
        trials.assign(choice=trials["choice"].where(trials.index % 9 > 0)), SWITCH, SIGNS
    )
    recovers(fit, lapse=0.1)
    assert fit.params["particles"] == particles


def test_many_particles_fit_like_the_exact_posterior():
    seen = nm.simulate_hidden_states(SWITCH, SIGNS, 3000, seed=1)["observation"]
    trials = nm.simulate_particle_learning(seen, SWITCH, SIGNS, 10**6, seed=2)
    assert nm.fit_particle_learning(trials, SWITCH, SIGNS).params["particles"] >= 24


def test_highlighting_is_recovered_and_probes_teach_nothing(recovers):
    cues, probes = ["AB", "AB", "AB", "AC"] * 5 + ["AC", "AC", "AC", "AB"] * 5, ["A", "BC", "B", "C"] * 500
    outcomes = [float(cue == "AB") for cue in cues] + [np.nan] * len(probes)
    trials = nm.simulate_highlighting(cues + probes, outcomes, strength=4, inhibition=2.5, seed=1)
    recovers(nm.fit_highlighting(trials), strength=4, inhibition=2.5)
    chosen = trials.query("cues == 'A'")["choice"]
    assert (
        abs(chosen.mean() - nm.highlighting(5, strength=4, inhibition=2.5)["A"].iloc[-1]) < 4 * chosen.sem()
    )
