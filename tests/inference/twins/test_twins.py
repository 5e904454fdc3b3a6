import runpy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.inference.twins.layout import Layout
from lipsim.inference.twins.measures import Measures
from lipsim.inference.twins.neurons import COURSE_EDGES, INTERVAL_EDGES, Events
from lipsim.inference.twins.recording import Original
from lipsim.inference.twins.rivals import NAMES, rival

checks = SimpleNamespace(**runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "validate_twins.py"))
# Gamma intervals, bursts, an offset and a dip are none of them in the form that a twin gives them.
NOISY = ls.LIP(4, phi=0.6, offset_sd=7, private_sd=11, refractory=0.002, burst=2, adaptation=0.25)
MODEL = ls.preset("plain-dots").replace({"evidence": ls.Gaussian(13.72), "neurons": NOISY})


@dataclass(frozen=True)
class Wobble:
    """A user's mechanism, which is far from diffusion at a glance."""

    def __call__(self, paths):
        return paths.mean + 2 * paths.normal()


@cache
def twins_of(original, mechanism):
    return original.under(mechanism, 0.02, np.random.default_rng(0))


def twin_of(original, mechanism="diffusion", trials=None, units=None):
    return twins_of(original, mechanism).make(trials, units, np.random.default_rng(1))


def psth_z(one, other, **options):
    """The RMS difference between two recordings' PSTHs in standard errors, where both have many trains."""
    a, b = (ls.analysis.psth(rec, width=0.05, **options) for rec in (one, other))
    z = ((a.rate - b.rate) / np.hypot(a.se, b.se))[(a.n > 60) & (b.n > 60)]
    assert len(z) > 20
    return np.sqrt(np.mean(z**2))


def assert_valid(rec, path):
    rec.save(path / "twin.h5", overwrite=True)
    ls.recording.verify(ls.load(path / "twin.h5"))


@pytest.fixture(scope="module")
def real():
    rec = ls.simulate(MODEL, 700, seed=1)
    rec.trials["note"] = np.arange(700)
    return rec


@pytest.fixture(scope="module")
def original(real):
    return Original(real, None)


@pytest.mark.parametrize("mechanism", ["diffusion", "latimer"])
def test_a_twin_has_the_rates_covariance_and_intervals(real, original, mechanism):
    twin = twin_of(original, mechanism)
    assert psth_z(real, twin, window=(-0.2, 0.8), by="unit") < 1.3
    assert psth_z(real, twin, align="response", window=(-0.1, 0.3), by=["unit", "choice"]) < 1.3
    for measure in (checks.covariance, checks.intervals):
        assert checks.differences(measure, real, twin)["z"].abs().max() < 3.5


def test_the_checks_tell_plain_units_from_noisy_ones(real):
    plain = ls.simulate(MODEL.replace({"neurons": ls.LIP(4)}), 700, seed=2)
    for measure in (checks.covariance, checks.intervals):
        assert checks.differences(measure, real, plain)["z"].abs().max() > 5


def test_a_twin_has_the_design_new_behaviour_and_the_true_gains(real, original, tmp_path):
    twin = twin_of(original)
    pd.testing.assert_frame_equal(twin.units[real.units.columns], real.units)
    design = ["coherence", "note", "start", "stim_on"]
    pd.testing.assert_frame_equal(twin.trials[design], real.trials[design])
    assert twin.trials.dtypes.equals(real.trials.dtypes)
    np.testing.assert_array_equal(
        [twin.spikes.trial, twin.spikes.unit], [real.spikes.trial, real.spikes.unit]
    )
    assert (twin.trials["rt"] != real.trials["rt"]).mean() > 0.99
    np.testing.assert_allclose(twin.trials["stop"] - twin.trials["response"], 0.3, atol=1e-6)
    pd.testing.assert_series_equal(*(each.trials.eval("choice == correct") for each in (real, twin)))
    # The scale of all gains depends on the fitted diffusion. The units' own factors are 0.8 and 1.2.
    ratios = twin.units["twin_gain"] / real.units["true_gain"]
    assert 0.7 < ratios.mean() < 1.3
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.18)
    np.testing.assert_allclose(twin.units["twin_baseline"], real.units["true_baseline"], rtol=0.18)
    assert_valid(twin, tmp_path)


@pytest.fixture(scope="module")
def set_durations():
    model = MODEL.replace({"task.duration": ls.Uniform(0.3, 0.8), "task.delay": 0.2, "neurons.units": 2})
    rec = ls.simulate(model, 400, seed=3)
    rec.attrs.clear()
    return rec, Original(rec, None)


def opposed_covariance(rec):
    """Between the counts of two units of opposite pools, which the signal alone links."""
    counts = ls.analysis.count(rec, "stim_on", (0.25, 0.45), None, until=None).values.reshape(
        len(rec.trials), -1
    )
    residuals = (
        pd.DataFrame(counts)
        .groupby([rec.trials["coherence"], rec.trials["choice"]])
        .transform(lambda each: each - each.mean())
    )
    products = residuals.iloc[:, 0] * residuals.iloc[:, -1]
    return products.mean(), products.sem()


@pytest.mark.parametrize("mechanism", [*NAMES, Wobble()], ids=str)
def test_every_rival_suits_rts_and_set_durations(real, original, set_durations, mechanism):
    random = np.random.default_rng(4)
    for rec, fitted in ((real, original), set_durations):
        rows = np.arange(len(rec.trials))
        trials, shown = fitted.decider.decide(rows, rival(mechanism), random)
        side = 2 * trials["choice"] - 1
        assert (np.sign(shown.signal.end) == side).mean() > 0.9  # A race that is cut short may be tied.
        late = side * shown.signal.values[:, -8:].mean(axis=1)
        assert late.mean() > (2 if mechanism == Wobble() else 5) * late.sem()
        assert (shown.common is not None) == (mechanism in ("race", "attractor"))
        assert abs(trials["correct"].mean() - rec.trials["correct"].mean()) < 4 * 0.55 / np.sqrt(len(rows))


@pytest.mark.parametrize("mechanism", ["race"])
def test_set_durations_keep_their_timing_and_rates(set_durations, mechanism):
    rec, fitted = set_durations
    twin = twin_of(fitted, mechanism)
    timing = ["duration", "stim_off", "go", "response", "rt", "stop"]
    pd.testing.assert_frame_equal(twin.trials[timing], rec.trials[timing])
    assert 0.05 < (twin.trials["choice"] != rec.trials["choice"]).mean() < 0.4
    assert psth_z(rec, twin, window=(0, 0.9), by=["unit", "choice"], until=None) < 1.5


def test_the_spikes_show_the_mechanism(original):
    (usual, error), (wobbling, other) = (
        opposed_covariance(twin_of(original, each)) for each in ("diffusion", Wobble())
    )
    assert wobbling < usual - 5 * np.hypot(error, other)


def test_other_numbers_of_trials_and_units(real, original, tmp_path):
    twin = twin_of(original, trials=1000, units=6)
    assert (len(twin.trials), len(twin.units), len(twin.spikes)) == (1000, 6, 6000)
    assert set(twin.trials["note"].value_counts()) == {1, 2} == set(twin.units["twin_of"].value_counts())
    rates = [pd.Series(each.spikes.count).groupby(each.spikes.unit).mean() for each in (real, twin)]
    np.testing.assert_allclose(rates[1], rates[0][twin.units["twin_of"]], rtol=0.05)
    assert ls.analysis.shared_spikes(twin).empty  # Copies fire independently.
    assert_valid(twin, tmp_path)


@given(st.integers(2, 5), st.booleans(), st.integers(1, 90), st.integers(1, 12), st.integers(0, 99))
def test_a_resized_layout_keeps_the_design(size, singly, trials, units, seed):
    random = np.random.default_rng(seed)
    recorded = np.arange(30)[:, None] % size == np.arange(size) if singly else random.random((30, size)) < 0.8
    recorded[0] |= not singly
    real = Layout(np.arange(30), np.arange(size), *np.nonzero(recorded), np.arange(recorded.sum()))
    new = real.with_units(units, np.arange(size), random).with_trials(trials, random)
    assert (len(new.rows), len(new.units)) == (trials, units)
    np.testing.assert_array_equal(new.rows[new.trial], real.trial[new.source])
    np.testing.assert_array_equal(new.units[new.unit], real.unit[new.source])
    assert (np.diff(new.trial * units + new.unit) > 0).all()
    expected = np.ones(trials) if singly else recorded[new.rows][:, new.units].sum(axis=1)
    np.testing.assert_array_equal(np.bincount(new.trial, minlength=trials), expected)


def test_measures_of_poisson_spikes_are_the_closed_forms():
    random = np.random.default_rng(5)
    rt = random.uniform(0.4, 1, 6000).round(3)
    condition = np.arange(6000) // 3  # Small conditions with unequal means would show any bias.
    rates = 40 + 8 * random.choice([-1, 1], 6000) + 10 * (-1) ** condition
    table = pd.DataFrame({"choice": 1, "rt": rt, "response": rt})
    paths = [np.full(round(1000 * time), rate) for time, rate in zip(rt, rates, strict=True)]
    rec = ls.sample_spikes(paths, 0.001, trials=table, seed=6)
    found = Measures.of(rec.spikes, 1, Events.of(rec.trials), condition, 0.1)
    np.testing.assert_allclose(found.covariance.value[0], [40 / 0.02 + 64, *[64] * 6], atol=25, rtol=0.01)
    np.testing.assert_allclose(found.course.size.sum(), (rt - 0.1).sum())
    assert not found.course.size[0, COURSE_EDGES[1:] <= 0].any()
    # Spikes come mostly from fast trials, so short intervals have the rate E[r²]/E[r].
    short = INTERVAL_EDGES[1:] < 0.005
    hazard = found.hazard.total[0, short].sum() / found.hazard.size[0, short].sum()
    assert hazard == pytest.approx(np.mean(rates**2) / 40, rel=0.03)
    assert found.cv2.value[0] == pytest.approx(1, abs=0.02)


def test_timeouts_aborts_drift_and_awkward_units(tmp_path):
    model = MODEL.replace({"task.deadline": 1.0, "evidence": ls.MT(13.72, units=1)})
    rec = ls.simulate(model, 700, seed=6)
    trials, spikes = rec.trials.assign(subject=np.where(np.arange(700) < 500, "a", "b")), rec.spikes
    trials.loc[:9, ["outcome", "choice", "rt", "response", "correct"]] = "abort", -1, np.nan, np.nan, np.nan
    unit, trial = (np.repeat(each, spikes.count) for each in (spikes.unit, spikes.trial))
    # Unit 1 fades over the session, 4 is silent, 5 is never recorded, no target is known, and subject b has no unit.
    fades = (unit == 1) & (np.random.default_rng(7).random(len(unit)) < trial / 800)
    kept = (unit < 4) & (trial < 500) & ~fades
    rec = ls.Recording.from_spikes(
        trials,
        spikes.values[kept] / 1e6,
        unit[kept],
        trial[kept],
        units={"area": ["MT", "LIP", "LIP", "FEF", "LIP", "LIP"]},
        recorded=(np.arange(700) < 500)[:, None] & (np.arange(6) < 5),
    )
    twin = ls.twin(rec, "variable-slope", seed=7)
    assert_valid(twin, tmp_path)
    pd.testing.assert_frame_equal(twin.trials[:10], rec.trials[:10])
    late = [(each.trials["outcome"] == "timeout").sum() for each in (rec, twin)]
    assert late[0] > 40 and abs(late[0] - late[1]) < 4 * np.sqrt(sum(late))
    assert np.sign(twin.units["twin_gain"]).fillna(9).tolist() == [9, -1, -1, 1, 0, 9]
    assert twin.spikes.count[twin.spikes.unit == 4].mean() < 0.1
    fading = [each.spikes.count[each.spikes.unit == 1].reshape(4, -1).mean(axis=1) for each in (rec, twin)]
    assert fading[0][0] > 1.7 * fading[0][-1]
    np.testing.assert_allclose(*fading, rtol=0.15)
    in_mt = [each.select(units=[0]) for each in (rec, twin)]
    for each in in_mt:
        each.trials["toward"] = pd.cut(each.trials["coherence"], [-1, -0.1, 0.1, 1], labels=False)
    assert psth_z(*in_mt, window=(0.1, 0.6), by="toward") < 1.5


def test_behaviour_alone_with_labels_has_a_twin_that_its_seed_repeats():
    simulated = ls.simulate(
        MODEL.replace({"task.coherences": [0.03, 0.25], "neurons": None}), 800, seed=9
    ).trials
    level = np.where(simulated["coherence"].abs() > 0.1, "easy", "hard")
    rec = ls.Recording(simulated[["choice", "correct", "rt"]].assign(level=level))
    twin = ls.twin(rec, seed=10)
    pd.testing.assert_frame_equal(ls.twin(rec, seed=twin.attrs["seed"]).trials, twin.trials)
    assert list(twin.trials) == list(rec.trials) and not len(twin.spikes)
    pd.testing.assert_series_equal(*(each.trials.eval("choice == correct") for each in (rec, twin)))
    gaps = (twin.trials[["rt", "correct"]] - rec.trials[["rt", "correct"]]).groupby(level)
    assert (gaps.mean().abs() < 4 * gaps.sem()).all(axis=None) and (gaps.std()["rt"] > 0.05).all()


def test_a_twin_has_the_bias_of_an_uneven_prior():
    decision = ls.Diffusion(0.9, non_decision=0.33, prior_drift=0.25)
    prior = np.full(3000, 0.8)
    rec = ls.simulate(
        ls.Model(ls.Dots([0, 0.128]), ls.Gaussian(10), decision), pd.DataFrame({"prior": prior}), seed=16
    )
    guesses = rec.trials["coherence"] == 0
    real = rec.trials[guesses]
    made = ls.twin(rec, seed=17).trials[guesses]
    for measure in ("choice", "rt * (2 * choice - 1)"):
        gap = made.eval(measure) - real.eval(measure)
        assert abs(gap.mean()) < 3.5 * gap.sem()


def test_refusals(real, original):
    for call, message in [
        (lambda: ls.twin(real, "steps"), "did you mean 'step'"),
        (lambda: ls.twin(real.trials), "Recording"),
        (lambda: ls.twin(real.select(np.arange(30))), "needs 50 choices"),
        (lambda: ls.twin(real, by="note"), "pool them.*--pool"),
        (lambda: ls.twin(real, trials=10**9), "trials must be a whole number"),
        (lambda: ls.twin(real, units=0), "units must be a whole number"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(MemoryError, match="fewer trials or units"):
        original.resized(10**6, 10_000, np.random.default_rng(0))


def test_a_twin_of_real_neurons_has_their_rates_covariance_and_intervals(roitman):
    some = roitman.select(units=np.arange(44, 52))
    some = some.select(np.unique(some.spikes.trial))
    twin = ls.twin(some, seed=15)
    assert psth_z(some, twin, window=(-0.1, 0.7), by="coherence") < 1.5
    assert psth_z(some, twin, align="response", window=(-0.4, 0.3), by="choice") < 1.5
    for measure in (checks.covariance, checks.intervals):
        assert checks.differences(measure, some, twin)["z"].abs().max() < 3.5
