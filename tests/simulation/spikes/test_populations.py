"""Fluctuations, spike history, and units that differ."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lipsim as ls
from lipsim.analysis import count
from lipsim.simulation.noise import make_key
from lipsim.simulation.spikes.spike_history import history_spikes, spiking_law

STEADY = {"baseline": 50, "gain": 0, "dip": 0, "gain_spread": 0}


def steady(trials, duration, units=2, **lip):
    task = ls.Dots([0], duration=duration)
    decision = ls.Diffusion(0.1, non_decision=0.3)
    return ls.simulate(
        ls.Model(task, ls.Gaussian(1), decision, ls.LIP(units, **STEADY | lip)), trials, seed=1
    )


def agrees(samples, expected):
    """Whether the mean along the first axis is within 4.5 standard errors."""
    return (np.abs(np.mean(samples, axis=0) - expected) < 4.5 * stats.sem(samples)).all()


def first_intervals(rec, unit, n):
    return np.array([np.diff(rec.train(trial, unit)[: n + 1]) for trial in range(len(rec.trials))])


@pytest.mark.parametrize("field", ["private_sd", "shared_sd", "private_gain_sd", "trial_gain_sd"])
def test_noise_has_its_size_and_time_constant_and_is_shared_or_not(field):
    lasts = "gain" in field
    rec = steady(3000, 0.3, phi=1, baseline=200, fluctuation_time=0.08, **{field: 0.25 if lasts else 50})
    excess = count(rec, "stim_on", (0, 0.3), 0.05).values.reshape(3000, 2, 6) - 10
    assert agrees(excess, 0)
    in_bins = np.sinh(0.05 / 0.16) / (0.05 / 0.16)
    covariance = 2.5**2 * (1 if lasts else in_bins**2 * np.exp(-0.05 * np.arange(1, 6) / 0.08))
    assert agrees(excess[:, 0, :1] * excess[:, 0, 1:], covariance)
    assert agrees(excess[:, 0, :1] * excess[:, 1, 1:], 0 if "private" in field else covariance)


@pytest.mark.parametrize("phi", [0.1, 1, 3])
@pytest.mark.parametrize("rate", [8, 120])
def test_history_leaves_the_mean_rate_from_the_first_moment(phi, rate):
    rec = steady(200, 1, 100, baseline=rate, phi=phi, refractory=0.003, burst=6, adaptation=0.5)
    for window in ((-0.2, -0.195), (-0.195, -0.15), (-0.2, 1)):
        assert agrees(count(rec, "stim_on", window, None).values, rate * np.ptp(window))


def test_refractoriness_and_bursts_scale_a_poisson_units_hazard():
    rec = steady(40, 20, phi=1, refractory=0.002, burst=4, burst_time=0.006)
    intervals = first_intervals(rec, 0, 600).ravel()
    edges = np.array([0, 0.002, 0.008, 10])
    spikes = np.histogram(intervals, edges)[0]
    hazard = spikes / (intervals[:, None] - edges[:-1]).clip(0, np.diff(edges)).sum(axis=0)
    assert hazard[0] < 0.01 * hazard[2]
    assert abs(np.log(hazard[1] / hazard[2] / 5)) < 4 * np.sqrt((1 / spikes[1:]).sum())


@pytest.mark.parametrize("phi", [0.3, 2])
def test_adaptation_correlates_intervals_which_stay_gamma(phi):
    intervals = first_intervals(steady(40, 20, phi=phi, adaptation=0.4), 0, 700)
    assert stats.kstest(intervals[:, 5::5].ravel(), stats.gamma(1 / phi, scale=phi / 50).cdf).pvalue > 1e-4
    ranks = stats.spearmanr(intervals[:, 1:].ravel(), intervals[:, :-1].ravel()).statistic
    assert abs(ranks - 6 / np.pi * np.arcsin(-0.4 / 2)) < 4 / np.sqrt(intervals.size)


def test_units_of_their_own_rates_fire_as_plain_ones_do_when_the_noise_is_slight():
    """The two ways of firing share no kernel. This task has every part of the time course."""
    model = ls.preset("plain-dots", foreperiod=0.15).replace(
        {"evidence.units": 0, "neurons.units": 20, "neurons.urgency": 30, "neurons.state_gap": 10}
    )
    plain, own = (
        count(ls.simulate(model.replace({"neurons.private_sd": sd}), 600, seed=2), "start", (0, 0.8), 0.04)
        for sd in (0, 1e-6)
    )
    difference = (plain.values - own.values).reshape(600, 20, -1)
    sign = np.where(plain.trials.choice == 1, 1, -1)[:, None]
    for weight in (1, sign):
        assert agrees(weight * difference[:, :10].mean(axis=1), 0)
        assert agrees(weight * difference[:, 10:].mean(axis=1), 0)


def test_the_unit_table_gives_each_units_true_baseline_and_gain():
    lip = ls.LIP(20, dip=0, baseline=80, gain=12, rate_cv=0.5, tuning_sd=1.5, untuned=0.3, burst=2)
    model = ls.Model(ls.Dots([0]), ls.Gaussian(1), ls.Diffusion(1, non_decision=0.4), lip)
    rec = ls.simulate(model, 1500, seed=3)
    units = rec.units
    rates = count(rec, "response", (-0.2, 0), None, since=None).values.reshape(1500, 20) / 0.2
    x = 2 * rec.trials[["choice"]].to_numpy() - 1
    residual = rates - units.true_baseline.to_numpy() - x * units.true_gain.to_numpy()
    assert agrees(residual, 0)
    assert agrees(residual * x, 0)
    toward_target = units.true_gain * (2 * units.target - 1)
    assert (toward_target == 0).sum() == 6
    assert (toward_target < 0).any()


def test_units_differ_by_the_amounts_asked_for_and_independently():
    rec = steady(1, 0.1, 4000, gain=10, rate_cv=0.5, tuning_sd=0.7)
    tuning = rec.units.true_gain / (2 * rec.units.target - 1) / rec.units.gain / 10
    assert stats.variation(rec.units.true_baseline) == pytest.approx(0.5, rel=0.02)
    assert tuning.std() == pytest.approx(0.7, rel=0.02)
    assert abs(tuning.corr(rec.units.gain)) < 0.05
    rec = steady(1, 20, 200, baseline=200, phi_cv=0.4)
    phi = [stats.variation(first_intervals(rec, unit, 3000)[0]) ** 2 for unit in range(200)]
    assert (np.mean(phi), stats.variation(phi)) == pytest.approx((0.5, 0.4), rel=0.03)


@given(units=st.integers(2, 30), rate_cv=st.floats(0, 10), tuning_sd=st.floats(0, 3), spread=st.floats(0, 1))
def test_each_pool_keeps_its_mean_baseline_and_gain(units, rate_cv, tuning_sd, spread):
    rec = steady(1, 0.01, units, gain=10, rate_cv=rate_cv, tuning_sd=tuning_sd, gain_spread=spread)
    means = rec.units.groupby("target")[["true_baseline", "true_gain"]].mean()
    np.testing.assert_allclose(means, [[50, -10], [50, 10]])


def test_noise_may_depend_on_a_trial_column():
    rec = steady(2000, 0.5, phi=0.01, trial_gain_sd=ls.By("cue", {"steady": 0, "wavering": 0.3}))
    counts = pd.Series(count(rec, "stim_on", (0, 0.5), None).values[::2, 0])
    np.testing.assert_allclose(counts.groupby(rec.trials.cue).std(), [0.65, 7.5], rtol=0.12)


def test_noise_that_would_fire_without_end_is_refused():
    with pytest.raises(ValueError, match=r"private_sd is 1e\+06.*check its unit"):
        steady(2, 0.1, private_sd=1e6)
    with pytest.raises(ValueError, match="LIP's rate reaches"):
        steady(2, 0.1, private_sd=1e5)


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_trains_fired_side_by_side_are_those_fired_alone(seed, trials):
    random = np.random.default_rng(seed)
    law = spiking_law(ls.LIP(phi=0.5, refractory=0.001, burst=2, adaptation=0.2), np.array([0.5]))
    frames = random.integers(1, 2000, trials)
    # One train can hold most of the spikes, and another can be silent for long.
    rates = [np.full(n, random.choice([0, 0.5, 20, 400]), np.float32) for n in frames]

    def fire(rows):
        spans = (0 * rows, 5000 * frames[rows])
        own = np.concatenate([rates[row] for row in rows])
        return history_spikes(make_key(seed), law, own, 0.005, rows, frames[rows], *spans)

    counts, times = fire(np.arange(trials))
    alone = [fire(np.array([row]))[1] for row in range(trials)]
    assert counts.ravel().tolist() == list(map(len, alone))
    np.testing.assert_array_equal(times, np.concatenate(alone))
