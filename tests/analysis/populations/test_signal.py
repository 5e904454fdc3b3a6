"""The population signal, and the analyses of it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import lipsim as ls
from lipsim import analysis

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LEARNED = ["choice", "ramp", "pc1"]
STEP = 0.05


def walks(trials, seed, units=30, noise=1.0):
    """A random walk x [trial, bin] whose sign after 1 s is the choice, and units [trial, unit, bin] that show it.

    Their gains have either sign, a third are untuned, and they share noise that a good read-out must cancel.
    """
    rng = np.random.default_rng(seed)
    fine = rng.normal(0, np.sqrt(STEP / 10), (trials, 20, 10)).reshape(trials, -1).cumsum(1)
    x = fine.reshape(trials, 20, 10).mean(2)
    gain = rng.normal(size=units) * (np.arange(units) % 3 > 0)
    loading = rng.normal(size=units) + gain / 2
    private = rng.normal(size=(trials, units, 20))
    shared = loading[:, None] * rng.normal(size=(trials, 1, 20))
    table = pd.DataFrame({"choice": (fine[:, -1] > 0).astype(int)})
    best = np.linalg.solve(np.eye(units) + np.outer(loading, loading), gain)
    return table, 3 + gain[:, None] * x[:, None] + noise * (private + shared), x, best


def recording(table, values):
    return ls.Recording.from_signal(table, values, STEP)


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


@pytest.mark.parametrize("method", ["choice", "ramp"])
def test_the_signal_is_nearly_the_best_linear_readout(method):
    table, values, x, best = walks(1000, 1)
    ceiling = correlation(best @ values, x)
    assert correlation(analysis.population(recording(table, values), method).values, x) > 0.95 * ceiling
    assert correlation(analysis.population(recording(table, values), "mean").values, x) < 0.95 * ceiling


@pytest.mark.parametrize("method", [*LEARNED, "mean"])
def test_a_trial_has_no_say_in_the_signal_of_its_fold(method):
    table, values, x, _ = walks(100, 2, units=6)
    before = analysis.population(recording(table, values), method)
    values[0] += np.array([3, -3] * 3)[:, None]
    after = analysis.population(recording(table, values), method)
    fold = before.design.fold == before.design.fold[0]
    np.testing.assert_allclose(after.values[fold][1:], before.values[fold][1:], atol=1e-9)
    assert not np.allclose(after.values[~fold], before.values[~fold], atol=1e-4)
    assert correlation(before.values, x) > 0


def test_given_weights_make_a_plain_sum_less_the_course_between_the_choices():
    table, values, _, _ = walks(60, 3, units=3)
    signal = analysis.population(recording(table, values), [1, -2, 0.5])
    plain = np.array([1, -2, 0.5]) @ values
    others = signal.design.fold != signal.design.fold[7]
    course = np.mean([plain[others & (table["choice"] == choice)].mean(0) for choice in (0, 1)], axis=0)
    np.testing.assert_allclose(signal.values[7], plain[7] - course, atol=1e-5)
    sliding = analysis.population(recording(table, values), [1, -2, 0.5], width=0.1, step=0.05)
    np.testing.assert_allclose(sliding.values, (signal.values[:, 1:] + signal.values[:, :-1]) / 2)
    assert sliding.time[:2].tolist() == [0.05, 0.1]


def test_sessions_are_projected_apart_and_a_missing_unit_stands_at_its_mean():
    table, values, x, _ = walks(400, 4, units=8, noise=0.3)
    values[200:] *= -5  # The same channels hold other neurons on the second day.
    values[:30, 1] = np.nan
    days = np.repeat(["monday", "tuesday"], 200)
    named = analysis.population(recording(table.assign(session=days), values))
    joined = ls.concat([recording(table[days == day], values[days == day]) for day in ("monday", "tuesday")])
    joined.trials = joined.trials.drop(columns="session")
    np.testing.assert_allclose(analysis.population(joined).values, named.values, atol=1e-6)
    assert min(correlation(named.values[rows], x[rows]) for rows in np.split(np.arange(400), [30, 200])) > 0.8


@pytest.fixture(scope="module")
def clean():
    table, _, x, _ = walks(3000, 5, units=1)
    return table, x


def signal_of(table, x):
    return analysis.population(recording(table, x[:, None]), [1])


def test_diffusion_is_mediated_and_a_memory_is_not(clean):
    table, x = clean
    row = analysis.leverage(signal_of(table, x)).to_frame().query("time == 0.275").iloc[0]
    assert row["choice"] > 10 * row["choice_se"]
    assert abs(row["choice_mediated"]) < 3 * row["choice_mediated_se"]
    remembered = table.assign(choice=(x[:, 5] + x[:, -1] > 0).astype(int))
    row = analysis.leverage(signal_of(remembered, x)).to_frame().query("time == 0.275").iloc[0]
    assert row["choice_mediated"] > 5 * row["choice_mediated_se"]


def test_leverage_recovers_known_weights_and_holds_the_condition_constant():
    rng = np.random.default_rng(6)
    early, new, rest = rng.normal(size=(3, 3000))
    contrast = rng.uniform(-1, 1, 3000)
    choice = rng.random(3000) < expit(0.6 * early + 2 * contrast)
    values = np.zeros((3000, 1, 2))
    values[:, 0] = np.transpose([early, new]) + 8 * contrast[:, None]
    table = {"choice": choice.astype(int), "contrast": contrast, "rt": 1 + rest / 10}
    found = analysis.leverage(analysis.population(recording(table, values), [1])).to_frame()
    assert abs(found["choice"][0] - 0.6) < 3 * found["choice_se"][0]
    assert abs(found["choice"][1]) < 3 * found["choice_se"][1]
    # With a coin for the choice, RT falls with the signal toward it at a correlation of 0.6.
    side = rng.choice([-1, 1], 3000)
    rt = 1 + (0.8 * rest - 0.6 * side * early) / 10
    rt[::200] = 25  # Trials that were left running.
    values = np.transpose([early, early + new])[:, None]
    signal = analysis.population(recording({"choice": (side > 0).astype(int), "rt": rt}, values), [1])
    row = analysis.leverage(signal).to_frame().iloc[0]
    assert abs(row["rt"] + 0.6) < 3 * row["rt_se"]
    assert row["rt_se"] == pytest.approx((1 - 0.6**2) / np.sqrt(3000), rel=0.15)
    assert abs(row["rt_mediated"] + np.sqrt(0.18 / 0.82)) < 3 * row["rt_mediated_se"]


def test_accuracy_is_that_of_a_walks_sign_and_shuffling_removes_it(clean):
    signal = signal_of(*clean)
    found = analysis.decoding_accuracy(signal).to_frame()
    expected = 0.5 + np.arcsin(signal.time / np.sqrt(signal.time - STEP / 6)) / np.pi
    assert (np.abs(found["accuracy"] - expected) < 4 * found["se"]).all()
    control = analysis.decoding_accuracy(signal.shuffled(1)).to_frame()
    assert (np.abs(control["accuracy"] - 0.5) < 4 * control["se"]).all()


def test_shuffled_weights_point_elsewhere():
    table, values, x, _ = walks(200, 7, units=60)
    rec = recording(table, values)
    found = [
        correlation(analysis.population(rec, shuffle_weights=seed).values, x) for seed in (None, 1, 2, 3)
    ]
    assert np.abs(found[1:]).mean() < found[0] / 2


def test_variance_tells_diffusion_from_noise_and_from_a_variable_slope(clean):
    table, x = clean
    noise = np.random.default_rng(8).normal(0, 0.3, x.shape)
    result = analysis.signal_variance(signal_of(table, x + noise))
    fit = result.params.iloc[0]
    assert abs(fit["diffusion"] - 1) < 3 * fit["diffusion_se"] < 0.2
    assert abs(fit["noise"] - 0.09) < 3 * fit["noise_se"]
    expected = STEP * (np.arange(1, 6) - 1 / 3) + 0.18
    assert (np.abs(result.table["variance"] - expected) < 4 * result.table["se"]).all()
    assert (np.abs(result.pairs["correlation"] - result.pairs["predicted"]) < 4 * result.pairs["se"]).all()
    sloped = analysis.signal_variance(signal_of(table, x[:, -1:] * np.arange(20) / 5 + noise)).table
    assert (np.abs(sloped["variance"] - sloped["predicted"]) > 4 * sloped["se"]).any()


def test_more_units_than_trials_and_no_signal_stay_at_chance():
    scores = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        table = {"choice": (rng.random(60) < 0.7).astype(int)}
        rec = recording(table, rng.normal(size=(60, 150, 1)) + rng.normal(0, 0.3, (60, 150, 4)))
        signal = analysis.population(rec, window=(0.1, 0.2))
        accuracy = analysis.decoding_accuracy(signal).table.iloc[0]
        weight = analysis.leverage(signal).table.iloc[0]
        cp = analysis.choice_probability(analysis.infer_targets(rec), within=[], window=(0.1, 0.2))
        excess = [accuracy["accuracy"] - 0.5, weight["choice"], cp.cp[0] - 0.5]
        scores.append(np.divide(excess, [accuracy["se"], weight["choice_se"], cp.se[0]]))
        assert signal.doubt[0] > 0.6
    assert (np.abs(np.mean(scores, axis=0)) < 3 / np.sqrt(25)).all()
    assert (np.std(scores, axis=0) < 1 + 3 / np.sqrt(2 * 25)).all()


def test_rates_and_a_bias_that_drift_together_are_no_signal():
    rng = np.random.default_rng(9)
    slow = np.linspace(-1, 1, 1000)
    table = {"choice": (rng.random(1000) < ndtr(slow)).astype(int)}
    signal = analysis.population(
        recording(table, rng.normal(size=(1000, 5, 4)) + slow[:, None, None]), [1] * 5
    )
    found = analysis.leverage(signal).to_frame()
    assert "drift" in signal.notes[0]
    assert (np.abs(found["choice"]) < 3.5 * found["choice_se"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "rmap"}, "did you mean 'ramp'"),
        ({"method": [1, 2]}, "each of the 3 units"),
        ({"step": 0.03}, "whole number of times"),
        ({"window": (5, 6)}, "No trial lasts"),
    ],
)
def test_mistakes_are_named(options, message):
    table, values, _, _ = walks(40, 1, units=3)
    with pytest.raises(ValueError, match=message):
        analysis.population(recording(table, values), **options)
    with pytest.raises(analysis.NotApplicable, match="5 trials of each choice"):
        analysis.population(recording(table[:8], values[:8]))


def test_premotor_cortex_gives_the_published_data_sets_figures(converted):
    rec = ls.load(converted("genkin2025"))
    late = analysis.population(rec, align="response", window=(-0.1, -0.05))
    accuracy = analysis.decoding_accuracy(late).table.iloc[0]
    assert abs(accuracy["accuracy"] - 0.97) < 2 * accuracy["se"]
    row = analysis.leverage(analysis.population(rec), 0.375).to_frame().query("time == 0.325").iloc[0]
    assert abs(row["choice"] - 0.69) < 2 * row["choice_se"]
    assert abs(row["choice_mediated"] - 0.31) < 2 * row["choice_mediated_se"]
    assert analysis.unit_table(rec)["shares_with"][[8, 10, 0]].tolist() == ["7", "3, 9", ""]
