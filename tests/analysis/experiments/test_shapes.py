import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.analysis import NotApplicable, log_lr_rates, shape_choices, subjective_weights
from lipsim.analysis.core.stimulus_events import running_total


def behaviour(name="shapes", trials=20_000, **decision):
    changes = {"neurons": None} | {f"decision.{key}": value for key, value in decision.items()}
    return ls.simulate(ls.preset(name).replace(changes), trials, seed=1, dt=0.01)


def as_recorded(rec):
    """Without what only a simulation would store."""
    shapes = rec.events["shapes"].drop(columns=["log_lr_bans", "shape"])
    return ls.Recording(rec.trials, rec.units, rec.spikes, {"shapes": shapes})


@given(
    st.lists(st.lists(st.sampled_from(ls.Shapes().weights), min_size=1, max_size=6), min_size=1, max_size=5)
)
def test_running_totals_cancel_opposite_infinities(trials):
    events = pd.DataFrame([(i, w) for i, row in enumerate(trials) for w in row], columns=["trial", "value"])
    expected = [ls.theory.total_weight(row[: n + 1]) for row in trials for n in range(len(row))]
    np.testing.assert_allclose(running_total(events), expected, atol=1e-9)


def test_choice_slope_and_subjective_weights_are_one_over_the_temperature():
    rec = behaviour(temperature=ls.By("monkey", {"sharp": 1, "dull": 2.5}))
    fit = shape_choices(rec, "monkey").params
    assert (abs(fit.slope - [0.4, 1]) < 4 * fit.slope_se).all() and (fit.slope_se < 0.04).all()
    assert (abs(fit.bias) < 4 * fit.bias_se).all()
    table = subjective_weights(as_recorded(rec.select("monkey == 'sharp'"))).table[1:-1]
    assert (abs(table.weight - table.assigned) < 4 * table.se).all() and table.se.max() < 0.05
    lapsing = subjective_weights(rec.select("monkey == 'dull'")).table
    assert np.isfinite(lapsing.weight).all() and lapsing.weight.is_monotonic_increasing


def test_an_ideal_observer_has_no_finite_slope():
    rec = behaviour("shapes-rt", 2000)
    result = shape_choices(rec, non_decision=0.3)
    assert not result.params.identified[0] and result.params.slope[0] == np.inf
    assert (
        result.points.weight.abs().min()
        >= 0.95
        > shape_choices(rec, non_decision=0).points.weight.abs().min()
    )
    pd.testing.assert_frame_equal(shape_choices(rec).points, result.points)


def test_shapes_that_come_too_late_for_the_choice_do_not_dilute_its_weights():
    rng = np.random.default_rng(5)
    used = rng.integers(2, 7, 8000)
    slow = np.arange(8000) % 2 == 1
    rt = 0.25 * (used - 1) + np.where(slow, 0.85, 0.55) + rng.uniform(-0.08, 0.08, 8000)
    trial, order = np.nonzero(0.25 * np.arange(12) < rt[:, None])
    value = rng.choice([-0.9, -0.5, 0.5, 0.9], len(trial))
    total = np.bincount(trial, value * (order < used[trial]))
    choice = total > rng.logistic(size=8000) / np.log(10)
    rec = ls.Recording(
        {"stim_on": 0.0, "rt": rt, "choice": choice.astype(int), "slow": slow},
        events={"shapes": {"trial": trial, "time": 0.25 * order, "value": value}},
    )
    table = subjective_weights(rec, "slow").table
    assert (abs(table.weight - table.assigned) < 4 * table.se).all() and table.se.max() < 0.05
    fit = shape_choices(rec, "slow").params
    assert (abs(fit.slope - 1) < 4 * fit.slope_se).all()
    diluted = shape_choices(rec, "slow", non_decision=0).params
    assert (diluted.slope < 1 - 4 * diluted.slope_se).all()


@pytest.mark.parametrize(("name", "gain"), [("shapes", 6), ("shapes", -3), ("shapes-rt", 20)])
def test_the_slope_put_in_is_recovered_from_spikes_in_every_epoch(name, gain):
    rec = ls.simulate(
        ls.preset(name).replace({"neurons.units": 10, "neurons.gain": gain}), 2000, seed=2, dt=0.01
    )
    result = log_lr_rates(as_recorded(rec), epochs=4)
    assert result.slopes.epoch.tolist() == [1, 2, 3, 4]
    assert (abs(result.slopes.slope - gain) < 4 * result.slopes.se).all() and result.slopes.se.max() < 0.35
    pd.testing.assert_frame_equal(result.slopes, log_lr_rates(rec, epochs=4).slopes)
    line = result.points.merge(result.slopes, on="epoch", suffixes=("", "_line"))
    assert (abs(line.rate - line.intercept - gain * line.log_lr) < 4.5 * line.se).all()
    if name == "shapes":
        summed = log_lr_rates(rec, log_lr="sum").slopes
        assert abs(summed.slope[0]) < abs(gain) - 4 * summed.se[0]  # The running sum is the wrong regressor.


def test_slope_errors_allow_for_units_that_share_their_noise():
    model = ls.preset("shapes").replace({"neurons.units": 16, "neurons.offset_sd": 6})
    rec = ls.simulate(model, 4000, seed=3, dt=0.02)
    rec.trials["part"] = np.arange(4000) % 50
    slopes = log_lr_rates(rec, by="part", epochs=2).slopes
    assert abs(((slopes.slope - 6) / slopes.se).std() - 1) < 4 / np.sqrt(2 * len(slopes))


def test_refusals_name_what_is_missing():
    rec = behaviour(trials=50)
    with pytest.raises(NotApplicable, match=r"no events 'shape'.*shapes"):
        shape_choices(rec, events="shape")
    with pytest.raises(NotApplicable, match="need spikes"):
        log_lr_rates(rec)
    with pytest.raises(ValueError, match="in seconds"):
        subjective_weights(rec, non_decision=300)


def test_waskom_and_kianis_observers_weigh_pulses_by_their_log_lr(converted):
    rec = ls.load(converted("waskom2018"))
    fit = shape_choices(rec, "subject", events="pulses").params
    assert len(fit) == 5 and fit.slope.between(0.8, 1.4).all()
    table = subjective_weights(rec, events="pulses").table
    assert table.weight.is_monotonic_increasing and np.corrcoef(table.weight, table.assigned)[0, 1] > 0.95
