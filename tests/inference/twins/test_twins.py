import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lipsim.inference.twins.behaviour import DecisionTimes, PathBank, walk
from lipsim.inference.twins.count_moments import Moments
from lipsim.inference.twins.fitting import Study, rival

import lipsim as ls
from lipsim.inference.twins.neurons import Trains, fire
from lipsim.inference.twins.recording import _behave

checks = SimpleNamespace(**runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "validate_compare.py"))
MODEL = ls.preset("plain-dots").replace({"evidence": ls.Gaussian(13.72), "neurons.units": 4})


def z_scores(one, other, **options):
    """The difference between two recordings' PSTHs, where both have many trains."""
    a, b = (ls.analysis.psth(rec, **options) for rec in (one, other))
    return ((a.rate - b.rate) / np.hypot(a.se, b.se))[(a.n > 100) & (b.n > 100)]


@pytest.mark.parametrize("mechanism", ["diffusion", "step", "scaling"])
def test_a_twin_recovers_each_units_parameters(mechanism):
    model = MODEL.replace({"neurons.mechanism": mechanism, "neurons.phi": 0.7, "neurons.latency": 0.16})
    rec = ls.simulate(model, 3000, seed=1)
    units = ls.twin(rec, mechanism, seed=2).units
    # Unit gains of 0.8 and 1.2, or the default φ of 0.5, lie outside these tolerances.
    np.testing.assert_allclose(units["twin_gain"] / units["gain"], 25, rtol=0.15)
    np.testing.assert_allclose(units["twin_baseline"] / units["gain"], 42, rtol=0.08)
    np.testing.assert_allclose(units["twin_offset_sd"] / units["gain"], 8, rtol=0.15)
    np.testing.assert_allclose(units["twin_phi"], 0.7, atol=0.06)


def test_a_twin_has_the_design_and_new_behaviour(tmp_path):
    rec = checks.recorded_singly(MODEL, 600, 5, np.random.default_rng(1))
    rec.trials["note"] = np.arange(600)
    twin = ls.twin(rec, seed=3)
    pd.testing.assert_frame_equal(twin.units[rec.units.columns], rec.units)
    design = ["coherence", "note", "start", "stim_on"]
    pd.testing.assert_frame_equal(twin.trials[design], rec.trials[design])
    assert twin.trials.dtypes.equals(rec.trials.dtypes)
    np.testing.assert_array_equal([twin.spikes.trial, twin.spikes.unit], [rec.spikes.trial, rec.spikes.unit])
    assert (twin.trials["rt"] != rec.trials["rt"]).mean() > 0.99
    np.testing.assert_allclose(twin.trials["stop"] - twin.trials["response"], 0.3, atol=1e-6)
    rewarded = [each.trials.eval("choice == correct") for each in (rec, twin)]
    pd.testing.assert_series_equal(*rewarded)

    twin.save(tmp_path / "twin.h5")
    ls.recording.verify(ls.load(tmp_path / "twin.h5"))
    again = ls.twin(rec, seed=ls.load(tmp_path / "twin.h5").attrs["seed"])
    np.testing.assert_array_equal(again.spikes.values, twin.spikes.values)
    assert not ls.twin(rec).trials["rt"].equals(twin.trials["rt"])


def test_mt_units_keep_their_sustained_rates():
    rec = ls.simulate(ls.preset("dots").replace({"neurons.units": 2, "evidence.units": 2}), 1500, seed=4)
    twin = ls.twin(rec, seed=5)
    z = z_scores(rec, twin, window=(-0.2, 0.6), width=0.1, by=["unit", "coherence"])
    assert len(z) > 200 and np.sqrt(np.mean(z**2)) < 1.25
    assert twin.units["twin_gain"].isna().tolist() == [True, True, False, False]


def test_timeouts_aborts_and_awkward_units(tmp_path):
    rec = ls.simulate(MODEL.replace({"task.deadline": 1.0}), 800, seed=6)
    trials, spikes = rec.trials.assign(subject=np.where(np.arange(800) < 400, "a", "b")), rec.spikes
    trials.loc[:9, ["outcome", "choice", "rt", "response", "correct"]] = "abort", -1, np.nan, np.nan, np.nan
    owner = np.repeat(np.arange(len(spikes)), spikes.count)
    # Unit 3 is silent, unit 4 is never recorded, no target is known, and subject b has no unit.
    recorded = (np.arange(800) < 400)[:, None] & (np.arange(5) < 4)
    kept = (spikes.unit[owner] < 3) & (spikes.trial[owner] < 400)
    rec = ls.Recording.from_spikes(
        trials,
        spikes.values[kept] / 1e6,
        spikes.unit[owner][kept],
        spikes.trial[owner][kept],
        units={"area": ["LIP"] * 5},
        recorded=recorded,
    )
    twin = ls.twin(rec, "variable-slope", seed=7)
    twin.save(tmp_path / "twin.h5")
    ls.recording.verify(ls.load(tmp_path / "twin.h5"))
    pd.testing.assert_frame_equal(twin.trials[:10], rec.trials[:10])
    late = [(each.trials["outcome"] == "timeout").sum() for each in (rec, twin)]
    assert late[0] > 40 and abs(late[0] - late[1]) < 4 * np.sqrt(sum(late))
    assert (twin.units["twin_gain"][:3] > 10).all()
    assert twin.spikes.count[twin.spikes.unit == 3].mean() < 0.3
    assert np.isfinite(list(ls.compare(rec, twins=100, seed=8).log_likelihood.values())).all()


def test_behaviour_alone_has_a_twin():
    rec = ls.Recording(ls.simulate(MODEL, 2000, seed=9).trials[["coherence", "choice", "rt"]])
    twin = ls.twin(rec, seed=10)
    assert list(twin.trials) == list(rec.trials) and not len(twin.spikes)
    assert abs(twin.trials["rt"].mean() - rec.trials["rt"].mean()) < 4 * rec.trials["rt"].std() / np.sqrt(
        1000
    )


@pytest.mark.parametrize(
    ("bias", "priors"),
    [("prior_drift", [0.8]), ("prior_growth", [0.8]), ("prior_start", [0.8, 0.5] * 500 + [0.9])],
    ids=["drift", "growth", "start, with one prior too rare to fit alone"],
)
def test_a_twin_has_the_bias_of_an_uneven_prior(bias, priors):
    model = ls.Model(
        ls.Dots([0, 0.128]), ls.Gaussian(10), ls.Diffusion(0.9, non_decision=0.33, **{bias: 0.25})
    )
    prior = np.resize(priors, 16_000)
    rec = ls.simulate(model, pd.DataFrame({"prior": prior}), seed=16)
    guesses = (rec.trials["coherence"] == 0) & (prior > 0.6)
    real = rec.trials[guesses]
    made = ls.twin(rec, seed=17).trials[guesses]
    for measure in ("choice", "rt * (2 * choice - 1)"):
        gap = made.eval(measure) - real.eval(measure)
        assert abs(gap.mean()) < 3.5 * gap.sem()


def test_refusals():
    rec = ls.simulate(MODEL, 100, seed=11)
    for call, message in [
        (lambda: ls.twin(rec, "steps"), "did you mean 'step'"),
        (lambda: ls.twin(rec.trials), "Recording"),
        (lambda: ls.twin(rec.select(np.arange(30))), "needs 50 choices"),
        (lambda: ls.twin(rec, by="coherence"), "pool them.*--pool"),
        (lambda: ls.twin(ls.simulate(ls.preset("variable-duration"), 60, seed=1)), "reaction-time"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("bias", [{}, {"decision.start": 0.2, "decision.prior_growth": 0.3}])
def test_lent_paths_are_those_of_the_trials_own_choices_and_rts(bias):
    random, neurons = np.random.default_rng(12), rival("diffusion")
    model = MODEL.replace({"decision.non_decision_range": 0.3} | bias)
    table, own, time = walk(model, neurons, random.choice([-0.512, -0.1, 0, 0.1, 0.512], 8000), 13, prior=0.8)
    known = SimpleNamespace(model=model, errors={"decision.non_decision": 0}, n=8000)
    decisions = DecisionTimes(table, np.zeros(8000, int), [known])
    # Strong motion makes short decisions likelier, whatever the RT.
    missed = (decisions.times(random) - time)[table["coherence"].abs() > 0.5]
    assert abs(missed.mean()) < 4 * missed.std() / np.sqrt(len(missed)) + 0.001
    lent = PathBank(decisions, neurons, random).draw(random)
    for step in (10, 30, 1000):
        a, b = (
            paths.values[paths.begin + np.minimum(step, paths.length - 1), 0]
            * paths.sign
            * (2 * decisions.choice - 1)
            for paths in (own, lent)
        )
        for gap in (a - b, a**2 - b**2):
            assert abs(gap.mean()) < 6 * gap.std() / np.sqrt(8000) + 0.002


@pytest.mark.parametrize("mechanism", ["diffusion", "step"])
def test_twins_that_keep_the_behaviour_have_the_statistics_of_whole_twins(mechanism):
    random, neurons = np.random.default_rng(14), rival(mechanism)
    rec = checks.recorded_singly(MODEL.replace({"neurons.gain": 35}), 3000, 4, random)
    study = Study(rec, None, random)
    population, gaps = study.fit_units(PathBank(study.decisions, neurons, random), random).population, []
    for _ in range(4):
        trials, paths = _behave(rec.trials, study.group, study.fits, neurons, random)
        trains = Trains.of(ls.Recording.assemble(trials, rec.units, rec.spikes), study.pool, study.group)
        whole = ls.Recording.assemble(trials, rec.units, fire(population, trains, paths, random))
        bank = PathBank(DecisionTimes(trials, study.group, study.fits), neurons, random)
        moments = Moments(whole, trains, study.latency, lambda times, at=bank: at.expected(times, random))
        study.trains, study.moments = trains, moments
        cheap = np.array(
            [moments.statistics(study.twin_counts(population, bank.draw(random), random)) for _ in range(40)]
        )
        z = (moments.statistics(moments.observed) - cheap.mean(axis=0)) / cheap.std(axis=0, ddof=1)
        gaps.append(pd.Series(z, moments.names))
    z = 2 * pd.concat(gaps, axis=1).dropna().mean(axis=1)  # Standard normal, if the two kinds agree.
    assert len(z) > 50 and np.sqrt(np.mean(z**2)) < 1.45


def test_roitmans_twin_has_its_behaviour_and_mean_rates(roitman):
    twin = ls.twin(roitman, seed=15)
    real, made = (
        each.trials.groupby(each.trials["coherence"].abs())[["correct", "rt"]].mean()
        for each in (roitman, twin)
    )
    assert (real - made).abs().max().le([0.07, 0.045]).all()
    for options in (
        {"window": (-0.1, 0.7), "by": "coherence"},
        {"align": "response", "window": (-0.4, 0.3), "by": "choice"},
    ):
        a, b = (ls.analysis.psth(each, width=0.05, **options) for each in (roitman, twin))
        used = (a.n > 250) & (b.n > 250)
        assert np.std((a.rate - b.rate)[used]) < 0.35 * np.std(a.rate[used])
