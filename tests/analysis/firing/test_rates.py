"""PSTHs, buildup rates, Fano factors and rasters."""

import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim.analysis import buildup, count, fano, psth, raster

STEADY = (np.arange(10) + 0.5) / 10


def recording(trains, targets=(1,), recorded="all", **columns):
    """From {(trial, unit): spike times}."""
    trials = pd.DataFrame({"start": 0.0, "stop": 1.0, "stim_on": 0.0} | columns)
    trial, unit = np.repeat(list(trains), [len(times) for times in trains.values()], axis=0).T
    times = np.concatenate(list(trains.values()))
    return ls.Recording.from_spikes(trials, times, unit, trial, units={"target": targets}, recorded=recorded)


def test_a_silent_unit_is_kept_with_rate_zero_and_no_fano():
    rec = recording({(0, 0): STEADY, (1, 0): STEADY[:5]}, targets=(1, 1), coherence=[0, 0])
    rates = psth(rec, window=(0, 1), width=1, by="unit")
    assert rates.rate.tolist() == [[7.5], [0]]
    assert rates.n.tolist() == [[2], [2]]
    np.testing.assert_allclose(fano(rec, window=(0, 1), width=1, by="unit").fano, [[12.5 / 7.5], [np.nan]])


def test_a_trial_without_the_event_is_not_averaged():
    rec = recording({(0, 0): 1 + STEADY, (1, 0): STEADY}, stim_on=[1, np.nan], stop=2.0)
    result = psth(rec, window=(0, 1), width=1)
    assert (result.rate.tolist(), result.n.tolist()) == ([10], [1])
    assert np.isnan(result.se).all()


def test_an_unrecorded_trial_is_not_silence():
    rec = recording({(0, 0): STEADY}, recorded=np.array([[True], [False]]), stop=[1.0, 1.0])
    assert psth(rec, window=(0, 1), width=1).rate.tolist() == [10]


@pytest.mark.parametrize("kernel", ["boxcar", "gaussian", "causal"])
def test_a_smoothed_constant_rate_is_flat_to_both_ends(kernel):
    times = (np.arange(100) + 0.5) / 100
    rec = recording({(0, 0): times, (1, 0): times[:50]}, stop=[1.0, 0.5])
    result = psth(rec, window=(-0.2, 1.2), width=0.01, smooth=0.1, kernel=kernel)
    np.testing.assert_allclose(result.rate[20:120], 100)
    assert np.isnan(result.rate[result.n == 0]).sum() == 40


def test_kernels_have_their_stated_widths_and_a_causal_one_is_zero_before_the_spike():
    rec = recording({(0, 0): [0.5007]}, stop=[1.0])
    box, bell, causal = (
        psth(rec, window=(0, 1), width=0.001, smooth=0.03, kernel=kernel)
        for kernel in ("boxcar", "gaussian", "causal")
    )
    assert box.rate.max() == pytest.approx(1 / 0.03)
    assert np.sqrt(np.average((bell.time - 0.5005) ** 2, weights=bell.rate)) == pytest.approx(0.03, rel=0.01)
    assert not causal.rate[causal.time <= 0.5007].any()
    assert causal.rate[530] / causal.rate[500] == pytest.approx(np.exp(-1))


def test_tin_and_evidence_are_relative_to_each_units_target():
    trains = {(0, 0): STEADY, (1, 1): STEADY, (2, 2): STEADY}
    rec = recording(trains, targets=(0, 1, -1), choice=[0, 1, -1], coherence=[-0.1, 0.1, 0])

    def rates(by):
        table = psth(rec, window=(0, 1), width=1, by=by).to_frame()
        return dict(zip(table[by], table["rate"], strict=True))

    assert rates("side") == pytest.approx({"Tin": 10, "Tout": 0, "unknown": 0, "none": 10 / 3})
    assert [rates("evidence")[value] for value in (-0.1, 0, 0.1)] == [0, 0, 10]
    assert list(psth(rec, by="choice").groups) == ["area", "choice", "target"]


def test_areas_are_never_pooled():
    rec = recording({(0, 0): STEADY}, targets=(1, 1), stop=[1.0])
    rec.units["area"] = ["MT", "LIP"]
    result = psth(rec, window=(0, 1), width=1)
    assert [result.where(area=area).rate.tolist() for area in ("MT", "LIP")] == [[10], [0]]
    with pytest.raises(ValueError, match="No group"):
        result.where(area="V1")


def test_estimates_and_errors_are_right_for_units_that_share_trials():
    rng, repeats, trials = np.random.default_rng(3), 300, 80
    time = (np.arange(50) + 0.5) / 100
    rates = 40 + rng.normal(0, 8, (repeats * trials, 1)) + rng.normal(30, 15, (repeats * trials, 1)) * time
    rec = ls.sample_spikes(rates, 0.01, units=8, seed=4)
    rec.trials["repeat"] = np.arange(len(rates)) // trials
    counts = count(rec, "stim_on", (0, 0.5), 0.1)
    mean, ramp, ratio = (
        psth(counts, by="repeat"),
        buildup(counts, by="repeat"),
        fano(counts, within=[], by="repeat"),
    )
    true_fano = 1 + 0.1 * (8**2 + (15 * 0.25) ** 2) / 47.5
    for value, se, truth in [
        (mean.rate[:, 2], mean.se[:, 2], 47.5),
        (ramp.slope, ramp.se, 30),
        (ratio.fano[:, 2], ratio.se[:, 2], true_fano),
    ]:
        assert abs(value.mean() - truth) < 4 * value.std() / np.sqrt(repeats)
        assert abs(value.std() / np.sqrt(np.mean(se**2)) - 1) < 4 / np.sqrt(2 * repeats)


def test_a_raster_keeps_silent_trials_and_sorts_by_group_and_rt():
    rec = recording({(0, 0): [0.3, 0.9], (2, 0): [0.4]}, choice=[1, 0, 1], rt=[0.7, 0.1, 0.5], stim_on=0.1)
    result = raster(rec, 0, window=(0, 0.8), by="side")
    assert result.rows["trial"].tolist() == [2, 0, 1]
    np.testing.assert_allclose(result.rows["response"], [0.5, 0.7, 0.1])
    assert result.to_frame()[["trial", "row", "time"]].values.tolist() == [[0, 1, 0.2], [2, 0, 0.3]]


def test_roitman_rates_agree_with_the_paper(roitman):
    correct = roitman.select("choice == 1 and (correct == 1 or coherence == 0)")
    slopes = buildup(correct, by="strength").slope
    assert 16.5 < slopes[0] < 26.6  # Their intervals at 0% and 51.2%.
    assert 49.2 < slopes[-1] < 128.3
    last = psth(roitman, align="response", window=(-0.1, 0), width=0.1, since=None, by="side")
    np.testing.assert_allclose(last.rate[:, 0], [66.0, 32.5], atol=0.1)
