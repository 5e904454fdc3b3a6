import multiprocessing
import pickle
import runpy
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2

import lipsim as ls
from lipsim._numerics import optimise
from lipsim.inference import default_model, model_against_data
from lipsim.model.parameters import Positive

checks = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "validate_fit.py")))
FLAT = checks.FLAT
MODEL = ls.Model(ls.Dots(checks.COHERENCES), ls.Gaussian(12), ls.Diffusion(0.75, non_decision=0.3))
WRONG = {"evidence.k": 3, "decision.non_decision": 0.1}


@pytest.fixture(scope="module")
def rec():
    return ls.simulate(MODEL, 2000, seed=1)


def assert_recovers(result, truth):
    assert not result.problems
    miss = np.array([value - truth.parameters()[name] for name, value in result.params.items()])
    assert miss @ np.linalg.solve(result.covariance, miss) < chi2.ppf(0.999, len(miss))


@pytest.mark.parametrize(
    ("collapsing", "loss", "expected", "tolerance"),
    [
        (False, 205.49, [10.308, 0.746, 0.308], 0.001),
        (True, -321.88, [10.08, 1.513, 1.874, 0.215, 2.07], 0.025),
    ],
)
def test_reference_fits_from_scattered_starts(data_folder, collapsing, loss, expected, tolerance):
    fits = checks.scattered_fits(checks.monkey_one(data_folder), collapsing, 6, seed=1)
    assert all(each.params == fits[0].params and each.converged and not each.cuts for each in fits)
    assert -fits[0].log_likelihood == pytest.approx(loss, abs=0.01)
    np.testing.assert_allclose(list(fits[0].params.values()), expected, rtol=tolerance)


def test_palmers_observers_fit_by_default(converted):
    palmer = ls.load(converted("palmer2005"))
    fits = ls.fit(palmer)
    assert len(fits) == 6 and sum(each.n for each in fits.values()) == len(palmer.trials)
    # Wald's curves through each observer's mean RTs and choices give these k.
    for (subject, each), k in zip(fits.items(), (26.9, 8.9, 29.9, 23.4, 27.5, 12.2), strict=True):
        assert each.params["evidence.k"] == pytest.approx(k, rel=0.35)
        assert not each.problems
        assert (palmer.trials["subject"][each.outliers] == subject).all()
        rts = model_against_data(each, palmer).mean_rts.query("correct")
        assert np.abs(rts["model"] / rts["data"] - 1).mean() < 0.1
    alone = palmer.select(palmer.trials["subject"] == subject)
    assert each.params == ls.fit(default_model(palmer), alone).params


def test_the_five_millisecond_rt_barely_moves_the_fit(roitman):
    stray = int(roitman.trials["rt"].idxmin())
    assert roitman.trials["rt"][stray] == 0.005
    result, without = (ls.fit(MODEL, each, pool=True) for each in (roitman, roitman.select("rt > 0.005")))
    assert stray in result.outliers
    assert all(abs(result.params[name] - without.params[name]) < 0.05 * without.errors[name] for name in FLAT)
    assert ls.fit(MODEL, roitman, FLAT, outliers=0, pool=True).params["decision.non_decision"] < 0.005


def test_stray_trials_are_listed_and_do_no_harm(rec):
    trials = rec.trials[["coherence", "choice", "rt"]].copy()
    trials.loc[[3, 700], "rt"] = [0.004, 45.0]
    result = ls.fit(MODEL, trials)
    assert {3, 700} <= set(result.outliers) and len(result.outliers) < 10
    assert_recovers(result, MODEL)


def test_intervals_allow_for_a_wrong_share_of_outliers():
    clean = ls.predict(MODEL).sample(40_000, seed=1)
    result, plain = ls.fit(MODEL, clean, outliers=0.02), ls.fit(MODEL, clean, outliers=0)
    name = "decision.bound"
    assert result.params[name] < plain.params[name] - 2 * plain.errors[name]
    assert result.intervals()[name][1] == pytest.approx(
        plain.intervals()[name][1], abs=plain.errors[name] / 2
    )


def test_log_likelihood_is_the_stated_mixture(rec):
    start = MODEL.replace(WRONG)
    result, trials = ls.fit(start, rec, outliers=0.05, outlier_range=(0.1, 2)), rec.trials
    density = ls.predict(result.model).density(trials["coherence"], trials["choice"], trials["rt"])
    expected = np.log(0.95 * density + 0.05 * trials["rt"].between(0.1, 2) / 3.8).sum()
    assert result.log_likelihood == pytest.approx(expected, abs=1e-6)
    assert (result.aic, result.bic) == pytest.approx((6 - 2 * expected, 3 * np.log(2000) - 2 * expected))
    assert start == MODEL.replace(WRONG) and result.model == start.replace(result.params)


def test_timeouts_enter_as_survival_and_aborts_do_not():
    model = MODEL.replace({"task.deadline": 0.7})
    trials = ls.simulate(model, 3000, seed=2).trials
    late = trials["outcome"] == "timeout"
    result = ls.fit(model.replace(WRONG), trials, outliers=0)
    assert_recovers(result, model)
    prediction, done = ls.predict(result.model), trials[~late]
    expected = np.log(prediction.density(done["coherence"], done["choice"], done["rt"])).sum()
    expected += np.log(prediction.undecided(trials["coherence"][late])).sum()
    assert result.log_likelihood == pytest.approx(expected, abs=0.01)

    assert default_model(ls.Recording(trials)).task.deadline == pytest.approx(0.7, abs=0.002)

    aborted = ls.fit(model, trials.assign(outcome=np.where(late, "abort", "choice")), outliers=0)
    assert aborted.left_out == late.sum() and aborted.params == ls.fit(model, done, outliers=0).params
    assert_recovers(aborted, model)


def test_nothing_but_timeouts_is_not_identifiable():
    model = MODEL.replace({"decision.bound": 5, "decision.non_decision": 0, "task.deadline": 0.1})
    result = ls.fit(model, ls.simulate(model, 100, seed=1), "decision.bound", outliers=0)
    assert result.n == 100 and result.log_likelihood == pytest.approx(0, abs=1e-3)
    assert result.unidentified == ("decision.bound",)


@pytest.mark.parametrize(
    ("changes", "free"),
    [
        ({"bound": ls.LinearBound(1, 0.5), "non_decision_range": 0.1}, ["non_decision_range"]),
        ({"bound": ls.TabulatedBound((0, 0.5, 1), (1, 0.8, 0.4))}, []),
        (
            {"drift_sd": 1.2, "start": 0.1, "drift_bias": -0.3, "lapse": 0.06},
            ["drift_sd", "start", "drift_bias", "lapse"],
        ),
        ({"start_range": 0.8, "leak": -1.0}, ["start_range"]),
    ],
)
def test_each_option_is_recovered(changes, free):
    truth = MODEL.replace({f"decision.{name}": value for name, value in changes.items()})
    names = [name for name in FLAT if truth.parameters().keys() & {name, f"{name}.height"}]
    drawn = ls.predict(truth).sample(6000, seed=3)
    assert_recovers(
        ls.fit(truth.replace(WRONG), drawn, names + [f"decision.{name}" for name in free], 0), truth
    )


@dataclass(frozen=True)
class Hyperbolic(ls.Bound):
    height: Positive
    half_time: Positive

    def __call__(self, times):
        return self.height / (1 + np.asarray(times) / self.half_time)


def test_a_users_own_bound_is_fitted():
    truth = MODEL.replace({"decision.bound": Hyperbolic(1.1, 0.8)})
    start = MODEL.replace({"decision.bound": Hyperbolic(2, 3)})
    assert_recovers(ls.fit(start, ls.predict(truth).sample(4000, seed=7), outliers=0), truth)


def test_by_splits_some_parameters_and_shares_the_rest():
    truth = MODEL.replace({"decision.bound": ls.By("instruction", {"speed": 0.5, "accuracy": 0.9})})
    start = MODEL.replace({"decision.bound": ls.By("instruction", {"speed": 1, "accuracy": 1})})
    rec = ls.simulate(truth, 3000, seed=4)
    result = ls.fit(start, rec, outliers=0)
    assert list(result.params)[1:3] == ["decision.bound[speed]", "decision.bound[accuracy]"]
    assert_recovers(result, truth)
    assert ls.fit(start, rec, ["decision.bound[speed]"]).model.decision.bound["accuracy"] == 1
    assert ls.fit(start, rec.select("instruction == 'speed'")).unidentified == ("decision.bound[accuracy]",)


def test_experimenter_set_durations():
    truth = MODEL.replace({"task.duration": ls.Uniform(0.05, 1.2), "decision.bound": 0.5})
    rec = ls.simulate(truth, 30_000, seed=5)
    result = ls.fit(default_model(ls.Recording(rec.trials)), rec, outliers=0)
    assert list(result.params) == FLAT[:2]
    assert_recovers(result, truth)


def test_continuous_coherence_matches_the_exact_likelihood():
    design = pd.DataFrame({"coherence": np.random.default_rng(1).uniform(-0.5, 0.5, 1000)})
    trials = ls.simulate(MODEL, design, seed=6).trials
    result = ls.fit(MODEL, trials, outliers=0)
    density = ls.predict(result.model).density(trials["coherence"], trials["choice"], trials["rt"])
    assert result.log_likelihood == pytest.approx(np.log(density).sum(), abs=1e-3)


def test_a_limit_is_reported(rec):
    result = ls.fit(MODEL, rec, limits={"evidence.k": (0, 8)})
    assert result.params["evidence.k"] == 8 and np.isnan(result.errors["evidence.k"])
    assert result.at_limit == ("evidence.k",) and "On a limit" in repr(result)


def test_parameters_that_only_act_together_are_not_identifiable(rec):
    result = ls.fit(MODEL, rec.select("coherence == 0.128"), [*FLAT, "decision.drift_bias"])
    assert result.unidentified == ("evidence.k", "decision.drift_bias") and "Not identifiable" in repr(result)
    assert np.isinf(result.errors["evidence.k"]) and result.errors["decision.bound"] < 0.1


def test_an_unfinished_search_is_reported(rec, monkeypatch):
    monkeypatch.setattr(optimise, "_MOST_STEPS", 1)
    assert "Did not converge" in repr(ls.fit(MODEL.replace(WRONG), rec))


def test_bootstrap_agrees_with_standard_errors_on_any_executor(rec):
    result = ls.fit(MODEL, rec, outliers=0, bootstrap=200, seed=1)
    np.testing.assert_allclose(result.bootstrap.std(), list(result.errors.values()), rtol=0.25)
    assert result.intervals()["evidence.k"] == pytest.approx(
        result.bootstrap["evidence.k"].quantile([0.025, 0.975])
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        again = ls.fit(MODEL, rec, outliers=0, bootstrap=200, seed=1, executor=pool)
    assert pickle.loads(pickle.dumps(again)).bootstrap.equals(result.bootstrap)


def test_recovery_covers_the_truth_and_says_how_many_trials():
    result = ls.recover(MODEL, [250, 1000], repeats=30, seed=1)
    table = result.to_frame().set_index(["trials", "parameter"])
    assert (table["coverage"] >= binom.ppf(0.001, 30, 0.95) / 30).all()
    np.testing.assert_allclose(table["se"], table["sd"], rtol=3.5 / np.sqrt(2 * 30))
    expected = 1000 * (1.96 * table["se"][1000, "evidence.k"] / (0.05 * 12)) ** 2
    assert result.trials_needed(0.05)["evidence.k"] == pytest.approx(expected, rel=3.5 * np.sqrt(2 / 30))
    with ThreadPoolExecutor(3) as pool:
        part = ls.recover(MODEL, 1000, repeats=3, seed=1, executor=pool).estimates
    assert part.equals(result.estimates.query("trials == 1000 and repeat < 3").reset_index(drop=True))


def test_a_saved_fit_can_be_simulated_even_if_its_neurons_are_too_slow(tmp_path):
    quick = ls.simulate(MODEL.replace({"decision.non_decision": 0.05}), 500, seed=1)
    result = ls.fit(ls.preset("dots").replace({"decision.non_decision_range": 0}), quick)
    with pytest.warns(UserWarning, match="without its neurons"):
        result.save(tmp_path / "fit.toml")
    saved = ls.Model.load(tmp_path / "fit.toml")
    assert saved.decision == result.model.decision and len(ls.simulate(saved, 10).trials) == 10


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda t: t.assign(rt=1000 * t["rt"]), {}, "milliseconds"),
        (lambda t: t.assign(choice=t["choice"] + 1), {}, "recode 1/2"),
        (lambda t: t.assign(choice=2 * t["choice"] - 1), {}, "recode"),
        (lambda t: t.assign(coherence=100 * t["coherence"]), {}, "percentage"),
        (lambda t: t.assign(coherence=t["coherence"].abs()), {}, "unsigned"),
        (lambda t: t[["choice", "rt", "outcome"]].assign(coherence=t["coherence"].abs()), {}, "unsigned"),
        (lambda t: t.assign(coherence=-t["coherence"]), {}, "reversed"),
        (lambda t: t[["coherence", "choice", "outcome"]].assign(rt=t["rt"].clip(upper=1)), {}, "timed out"),
        (lambda t: t, {"rt_range": (0.5, 9)}, "outside it"),
        (lambda t: t, {"timeouts_removed": True}, "task.deadline=2"),
        (lambda t: t.drop(columns="coherence"), {}, "'coherence'"),
        (lambda t: t.assign(outcome="timeout"), {}, "no deadline"),
        (lambda t: t.assign(outcome="abort"), {}, "No trial"),
        (lambda t: t, {"free": ["decision.bond"]}, "did you mean 'decision.bound'"),
        (lambda t: t, {"free": ["task.prior"]}, "does not enter"),
        (lambda t: t, {"free": []}, "No parameter is free"),
        (lambda t: t, {"outliers": 2}, "share"),
        (lambda t: t, {"outlier_range": (0, 2000)}, "milliseconds"),
        (lambda t: t, {"by": "subject"}, "no trial column"),
        (lambda t: t, {"limits": {"evidence.k": (5, 1)}}, "no room"),
    ],
)
def test_mistakes_are_explained(rec, edit, options, message):
    with pytest.raises(ValueError, match=message):
        ls.fit(MODEL, ls.Recording.assemble(edit(rec.trials)), **options)
