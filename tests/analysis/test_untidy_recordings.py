"""Recordings as labs have them: mixed units, several subjects, aborts, and only some of the columns."""

import numpy as np
import pandas as pd
import pytest
import scipy.io

import lipsim as ls
from lipsim import analysis


def gamma_units(trials, rates, phis, rng):
    """Stationary gamma trains at rates [trial, unit], for one second."""
    times = (rng.gamma(1 / phis[:, None], phis[:, None], (*rates.shape, 250)).cumsum(-1) - 30) / rates[
        ..., None
    ]
    trial, unit, _ = np.nonzero(kept := (times > 0) & (times < 1))
    table = {"start": np.zeros(len(rates)), "stop": 1.0, "stim_on": 0.0} | trials
    return ls.Recording.from_spikes(table, times[kept], unit, trial, recorded="all")


def test_slow_units_beside_fast_ones_keep_their_own_phi():
    rng, phis = np.random.default_rng(1), np.array([0.6, 0.6, 1.5, 0.3])
    rates = [5, 6, 20, 60] * rng.gamma([4, 4, 11, 25], [1 / 4, 1 / 4, 1 / 11, 1 / 25], (5000, 4))
    found = analysis.varce(
        analysis.count(gamma_units({"coherence": 0.0}, rates, phis, rng)), seed=1, bootstrap=200
    )
    assert (np.abs(found.phi - phis) < 4 * found.phi_se + 0.02).all()


def test_angle_is_a_condition():
    rng, angle = np.random.default_rng(2), np.tile([0, 180], 1000)
    rec = gamma_units(
        {"coherence": 1.0, "angle": angle}, np.where(angle, 10.0, 60.0)[:, None], np.ones(1), rng
    )
    table = analysis.fano(rec, window=(0, 0.5), width=0.5).to_frame()
    assert abs(table.fano[0] - 1) < 4 * table.se[0]


def test_a_duration_censors_its_own_trial_whatever_the_others_have():
    trials = {
        "start": 0.0,
        "stop": 1.0,
        "stim_on": 0.0,
        "duration": [0.2, 0.5, np.nan],
        "rt": [np.nan, np.nan, 0.9],
    }
    rec = ls.Recording.from_spikes(trials, [0.1], [0], [0])
    assert analysis.count(rec, window=(0, 1), width=0.1, until="stimulus").valid.sum(axis=1).tolist() == [
        3,
        6,
        8,
    ]


def test_pooling_subjects_invents_no_benefit_of_waiving():
    rng, good = np.random.default_rng(3), np.arange(20_000) % 2 == 0
    offered = rng.random(20_000) < 0.5
    sure = offered & (rng.random(20_000) < np.where(good, 0.1, 0.6))
    choice = np.where(sure, -1, rng.random(20_000) < np.where(good, 0.9, 0.65))
    trials = {"subject": good, "coherence": 0.1, "duration": 0.5, "sure_offered": offered, "choice": choice}
    trials |= {"correct": np.where(sure, np.nan, choice), "outcome": np.where(sure, "sure", "choice")}
    benefit = analysis.wagering(ls.Recording(trials)).benefit.iloc[0]
    assert abs(benefit.difference) < 4 * benefit.se


@pytest.fixture(scope="module")
def shapes():
    return ls.simulate(ls.preset("shapes").replace({"neurons.units": 2}), 3000, seed=4, dt=0.01)


def test_an_aborted_trial_does_not_change_the_log_lr(shapes):
    rec = shapes.select()
    rec.events["shapes"] = rec.events["shapes"].drop(columns="log_lr_bans", index=[2, 3])
    with pytest.raises(analysis.NotApplicable, match="aborts"):
        analysis.log_lr_rates(rec)
    rec.trials.loc[0, "outcome"] = "abort"
    slopes = analysis.log_lr_rates(rec).slopes
    assert (abs(slopes.slope - 6) < 4 * slopes.se).all()


def test_subjective_weights_survive_swapping_sides(shapes):
    swapped = np.arange(3000) >= 1500
    events = shapes.events["shapes"]
    events = events.assign(value=events.value * np.where(swapped[events.trial], -1, 1))
    rec = ls.Recording({"choice": shapes.trials.choice ^ swapped}, events={"shapes": events})
    found, expected = (analysis.subjective_weights(each).to_frame().iloc[1:-1] for each in (rec, shapes))
    assert (abs(found.weight - expected.weight) < 2 * expected.se).all()


def test_trials_after_the_recording_stopped_are_not_silence():
    start = 4.0 * np.arange(60)
    with pytest.raises(ValueError, match="as if unrecorded"):
        ls.Recording.from_spikes({"start": start, "stop": start + 1}, np.arange(0, 215, 0.05))


def test_matlab_units_keep_their_areas_and_an_empty_trial_is_unrecorded(tmp_path):
    spikes, pair = np.empty(6, object), np.array([np.array([0.1, 0.2]), np.array([0.3])], object)
    for trial in range(6):
        spikes[trial] = np.empty(0) if trial == 2 else pair
    variables = {"start": np.zeros(6), "stop": np.ones(6), "choice": "LRRLLR", "spikes": spikes}
    scipy.io.savemat(
        tmp_path / "a.mat", variables | {"area": np.array(["MT", "LIP"], object), "target": [0, 1]}
    )
    rec = ls.io.read(tmp_path / "a.mat", choices=["L", "R"])
    pd.testing.assert_frame_equal(
        rec.units[["area", "target"]], pd.DataFrame({"area": ["MT", "LIP"], "target": [0, 1]})
    )
    assert rec.trials.choice.tolist() == [0, 1, 1, 0, 0, 1]
    assert rec.spikes.trial.tolist() == [0, 0, 1, 1, 3, 3, 4, 4, 5, 5]
