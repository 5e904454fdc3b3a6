"""`fit_neurons` and `decode`, mostly on spikes from the separate generator in benchmarks/validate_decoding.py."""

import json
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim.inference.neurons.behaviour import Behaviour
from lipsim.inference.neurons.likelihood import Likelihood
from lipsim.inference.neurons.sessions import Clock
from lipsim.inference.neurons.start import Start
from lipsim.model.neurons import HISTORY_EDGES
from lipsim.recording import Spikes
from lipsim.theory.hazard import LOG_RATES, log_drives

ROOT = Path(__file__).parents[3]
checks = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "validate_decoding.py"))
MODEL = checks.MODEL


@pytest.fixture(scope="module")
def truth():
    return checks.make(10, 600, 1)


@pytest.fixture(scope="module")
def fit(truth):
    return ls.fit_neurons(truth.rec)


def keeping(rec, kept):
    """The recording with only the trains marked True."""
    spikes = rec.spikes
    times = spikes.times[np.repeat(kept, spikes.count)]
    return ls.Recording(
        rec.trials, rec.units, Spikes(spikes.trial[kept], spikes.unit[kept], spikes.count[kept], times)
    )


def assert_recovered(found, units=True):
    assert 0.9 < found["covered"] < 0.98
    assert abs(found["latency miss"]) < 0.02
    assert abs(found["gain ratio"] - 1) < 0.1 or not units


def test_paths_gains_and_latency_are_recovered_under_other_noise(truth, fit):
    found = checks.measure(truth, fit)
    assert_recovered(found)
    assert found["gain miss"] < 0.1
    assert found["error"] < found["linear"]
    assert found["times covered"] > 0.88
    assert found["baseline ratio"] == pytest.approx(1, abs=0.05)
    assert (fit.units["private_sd"] / truth.baseline).mean() == pytest.approx(0.25, abs=0.05)
    assert fit.model.neurons.trial_gain_sd == pytest.approx(0.15, abs=0.04)
    assert (fit.units["held_out"] > fit.units["held_out_null"]).all()
    assert not fit.problems


def test_noise_that_mimics_evidence_widens_the_bands():
    truth = checks.make(30, 300, 2, offset_sd=0.3)
    assert_recovered(checks.measure(truth, ls.fit_neurons(truth.rec, MODEL, []), linear=False))


def test_the_fitted_model_makes_spikes_like_the_recordings(truth, fit, tmp_path):
    fit.save(tmp_path / "model.toml")
    assert pickle.loads(pickle.dumps(fit)).model == ls.Model.load(tmp_path / "model.toml") == fit.model
    made = ls.simulate(fit.model, 600, seed=3)

    def describe(rec):
        counts = ls.analysis.count(rec, "response", (-0.2, -0.05), None).values.reshape(600, 10)
        chose = rec.trials["choice"].to_numpy() == 1
        intervals = np.diff(rec.spikes.times)
        return counts[chose].mean(0), counts[~chose].mean(0), ((intervals > 0) & (intervals < 5000)).mean()

    for real, twin in zip(describe(truth.rec), describe(made), strict=True):
        np.testing.assert_allclose(twin, real, rtol=0.15)


def test_the_likelihood_is_that_of_the_spike_times_and_has_its_gradient(truth, fit):
    rec = truth.rec.select(trials=np.arange(600) < 60)
    behaviour = Behaviour.of(rec, MODEL, [], None)
    start = Start.of(rec, behaviour)
    encoding = fit.encodings[0]
    clock = Clock(behaviour, start.design, 0.18)
    likelihood = Likelihood(start.sessions[0], clock, encoding, 1)
    found = likelihood.gradient(encoding)
    for name in ("course", "slope"):
        value = getattr(encoding, name)
        step = 0.2 * np.random.default_rng(0).normal(size=value.shape)
        up, down = (likelihood.gradient(replace(encoding, **{name: value + h})).value for h in (step, -step))
        assert np.vdot(getattr(found, name), step) == pytest.approx((up - down) / 2, rel=0.02, abs=0.003)

    # With no gain, it is `predict`'s density times that of a renewal process, summed here every 50 µs.
    factors = np.tile([0.2, 0.2, 1, 1] + [0.5] * 9, (10, 1))
    flat = replace(
        encoding, slope=np.zeros(10), course=0 * encoding.course + 50, history=factors, common=None
    )
    flat = replace(flat, level=np.full(10, 50.0))
    batch = start.sessions[0].batches[0]
    trial = rec.trials.iloc[batch.design.row[0]]
    drive = np.exp(np.interp(np.log(50), LOG_RATES, log_drives(factors)[0]))
    end = -0.2 + 0.01 * batch.trains.last[0]
    times = np.arange(-0.2 + 2.5e-5, end, 5e-5)
    expected = np.log(ls.predict(MODEL).density(trial["coherence"], trial["choice"], trial["rt"]))
    for unit in range(10):
        train = rec.train(batch.design.row[0], unit)
        train = train if train[0] < -0.2 else np.append(-0.21, train)

        def intensity(at, train=train):
            since = at - train[np.searchsorted(train, at) - 1]
            return drive * factors[0, np.searchsorted(HISTORY_EDGES, since, "right") - 1]

        expected += (
            np.log(intensity(train[(train >= -0.2) & (train < end)])).sum() - 5e-5 * intensity(times).sum()
        )
    assert Likelihood(start.sessions[0], clock, flat, 1).by_trial(flat)[0] == pytest.approx(expected, abs=0.1)


def test_a_causal_decoding_never_uses_gains_that_saw_the_trial(truth, fit):
    with pytest.raises(ValueError, match="seen the choices of 150 "):
        ls.decode(truth.rec.select(np.arange(150)), fit, causal=True)
    with pytest.raises(ValueError, match=r"one half was refused.* has 40"):
        ls.decode(
            truth.rec.select(np.arange(80)), ls.fit_neurons(truth.rec.select(np.arange(60))), causal=True
        )


def test_a_causal_decoding_sees_neither_the_future_nor_the_behaviour(fit):
    truth = checks.make(10, 150, 1)  # The fitted units, with other spikes.
    rec = truth.rec
    paths = ls.decode(rec, fit, causal=True).to_frame()
    spikes = rec.spikes
    later = np.where(spikes.times >= 400_000, 400_000 + (spikes.times - 400_000) // 2, spikes.times)
    mirrored = rec.trials.assign(choice=1 - rec.trials["choice"], coherence=-rec.trials["coherence"])
    other = ls.Recording(mirrored, rec.units, Spikes(spikes.trial, spikes.unit, spikes.count, later))
    changed = ls.decode(other, fit, causal=True).to_frame()
    early = paths["time"] <= 0.4
    pd.testing.assert_frame_equal(paths[early], changed[early], atol=1e-5)
    assert (paths["mean"] - changed["mean"])[~early].abs().mean() > 0.05
    last = paths.groupby("trial").last()
    assert ((last["positive"] > 0.5) == rec.trials["choice"]).mean() > 0.9
    paths = paths[paths["time"] - truth.latency < truth.decision_time[paths["trial"]]]
    x = truth.x[paths["trial"], (1000 * paths["time"]).round().astype(int) - 5]
    assert 0.9 < ((paths["low"] <= x) & (x <= paths["high"])).mean() < 0.99


def test_units_with_no_signal_are_said_to_have_none_and_predict_no_choice():
    rec = checks.make(60, 120, 3, tuning=0).rec
    fit = ls.fit_neurons(rec, MODEL, [])
    assert "no better than noise" in fit.problems[-1]
    decoded = ls.decode(rec, fit, causal=True)
    assert decoded.fit is not fit
    last = decoded.to_frame().groupby("trial")["mean"].last()
    assert abs(np.corrcoef(last, rec.trials["choice"])[0, 1]) < 3 / np.sqrt(120)


def test_any_selection_of_trials_is_decoded_as_it_is_among_all(truth, fit):
    rec = truth.rec.select("correct == 0")
    among_all = ls.decode(truth.rec, fit).trials.loc[rec.trials["trial_id"]]
    np.testing.assert_allclose(ls.decode(rec, fit).trials["low"], among_all["low"], atol=1e-3)
    # The fit saw no timeout, and so knows no deadline by which to decode one.
    rec.trials.loc[0, ["outcome", "choice", "rt", "response"]] = "timeout", -1, np.nan, np.nan
    assert list(ls.decode(rec, fit).trials.index) == list(range(1, len(rec.trials)))


def test_samples_have_the_posteriors_mean_and_diffusions_roughness(truth, fit):
    decoded = ls.decode(truth.rec.select(trials=np.arange(600) < 40), fit)
    slow = decoded.trials["decision_time"].nlargest(3).index
    drawn = decoded.sample(400, slow, seed=1)
    means = drawn.groupby(["trial", "time"])["x"].mean().to_numpy()
    assert np.abs(means - decoded.paths.query("trial in @slow")["mean"]).max() < 0.05
    steps = drawn.query("time < 0.5").groupby(["trial", "draw"])["x"].diff()
    assert steps.var() == pytest.approx(0.01, rel=0.15)
    assert drawn.equals(decoded.sample(400, slow, seed=1))
    with pytest.raises(ValueError, match="were not decoded"):
        decoded.sample(trials=[40])


def test_units_recorded_singly_are_drawn_toward_their_population_on_any_executor():
    truth = checks.make(16, 640, 4, opposed=False, shared=False, tuning=0.4)
    rec = keeping(truth.rec, truth.rec.spikes.trial // 40 == truth.rec.spikes.unit)
    fit = ls.fit_neurons(rec, MODEL, [])
    assert_recovered(checks.measure(truth._replace(rec=rec), fit, linear=False), units=False)
    start = Start.of(rec, fit.timing.behaviour)
    alone = np.array([job.first.coefficients[0, -1] for job in start.jobs(rec, held_out=True)])
    assert np.linalg.norm(fit.units["gain"] - truth.gain) < 0.85 * np.linalg.norm(alone - truth.gain)
    with ThreadPoolExecutor(1) as executor:
        assert ls.fit_neurons(rec, MODEL, [], executor=executor).units.equals(fit.units)
    with pytest.raises(ValueError, match="saw only apart"):
        ls.decode(truth.rec, fit)


def test_set_durations_and_a_leak():
    task = ls.Dots([0, 0.064, 0.256], duration=ls.Uniform(0.2, 0.7), delay=0.3)
    model = ls.Model(task, ls.Gaussian(10), ls.Diffusion(1.1, leak=1.5, non_decision=0.25))
    truth = checks.make(10, 400, 5, model=model)
    assert_recovered(checks.measure(truth, ls.fit_neurons(truth.rec, model, []), linear=False))
    # Choices alone hardly tell the bound, so this needs no more than to be near.
    assert ls.fit_neurons(truth.rec).latency == pytest.approx(0.18, abs=0.03)


def test_labels_subjects_stray_trials_and_awkward_units():
    truth = checks.make(4, 500, 6, model=MODEL.replace({"task.coherences": (0.05, 0.3)}))
    trials = truth.rec.trials
    table = trials.drop(columns=["coherence", "stim_off"]).assign(
        level=np.where(trials["coherence"].abs() > 0.1, "easy", "hard"),
        hand=np.arange(500) % 2,
        subject=np.repeat(["a", "b"], 250),
    )
    table.loc[7, ["rt", "response"]] = 0.01
    spikes = truth.rec.spikes
    trial, unit = (np.repeat(each, spikes.count) for each in (spikes.trial, spikes.unit))
    copied = (unit == 0) & (np.arange(len(unit)) % 3 > 0)
    rec = ls.Recording.from_spikes(
        table,
        np.concatenate([spikes.times / 1e6, spikes.times[copied] / 1e6, [0.1]]),
        np.concatenate([unit, np.full(copied.sum(), 4), [5]]),
        np.concatenate([trial, trial[copied], [0]]),
        recorded="all",
    )
    fit = ls.fit_neurons(rec)
    assert list(fit.units["left_out"]) == [""] * 4 + ["shares spikes with unit 0", "has under 30 spikes"]
    assert fit.units["gain"][4] == pytest.approx(2 / 3 * truth.gain[0], rel=0.25)
    assert set(fit.model.levels()) == {"level", "subject"}
    assert fit.model.evidence.k["easy"] == pytest.approx(13.7 * 0.3, rel=0.2)
    assert_recovered(
        checks.measure(truth._replace(rec=rec, gain=np.append(truth.gain, [0, 0]), baseline=1), fit, False),
        False,
    )
    assert list(np.flatnonzero(~ls.decode(rec, fit).trials["behaviour"])) == [7]
    assert len(ls.simulate(fit.model, 20, seed=1).units) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rec: ls.Recording(rec.trials), "no spikes"),
        (lambda rec: rec.select(trials=np.arange(600) < 40), "needs 50 trials"),
        (lambda rec: ls.Recording(rec.trials, rec.units.assign(area="MT"), rec.spikes), "shows the stimulus"),
        (lambda rec: ls.Recording(rec.trials.drop(columns="stim_on"), rec.units, rec.spikes), "stim_on"),
        (
            lambda rec: ls.Recording(
                rec.trials.drop(columns=["coherence", "correct"]), rec.units, rec.spikes
            ),
            "stimulus",
        ),
        (lambda rec: ls.simulate(ls.preset("clicks"), 60, seed=1), "vary within trials"),
        (lambda rec: ls.Recording.from_counts(rec.trials, np.ones((600, 2, 50), int), 0.01), "spike times"),
        (lambda rec: rec.trials, "takes a Recording"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_reason(truth, change, message):
    with pytest.raises(ValueError, match=message):
        ls.fit_neurons(change(truth.rec), MODEL, [])


def test_the_command_decodes_premotor_cortex(converted, cli, tmp_path):
    path = converted("genkin2025")
    status, printed, _ = cli("decode", path, "-o", tmp_path / "out", "--trials", "rt < 0.7")
    assert status == 0
    assert "'difficulty' has its own drift" in printed
    results = json.loads((tmp_path / "out/results.json").read_text(encoding="utf-8"))["results"]["units"]
    assert results["held_out_advantage"] > 5 * results["held_out_advantage_se"]
    units = pd.read_csv(tmp_path / "out/units.csv")
    assert {8, 10} <= set(units.index[units["left_out"].notna()])
    assert {"trial", "trial_id", "time", "mean", "low", "high"} <= set(
        pd.read_csv(tmp_path / "out/paths.csv")
    )
    assert "earlier results" in cli("decode", path, "-o", tmp_path / "out")[2]
