import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import simpson
from scipy.stats import norm

import lipsim as ls

checks = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "validate_fit.py")))
BOTH = np.array([[0], [1]])
MODELS = [checks.random_model(np.random.default_rng(index), index) for index in range(20)]


def model(bound=1.0, k=1.0, task=None, **decision):
    return ls.Model(task or ls.Dots([1]), ls.Gaussian(k), ls.Diffusion(bound, **decision))


def images(t, drift, bound, start):
    """The upper bound's density, from far more images than it needs."""
    gaps = bound - start + 4 * bound * np.arange(-60, 61)[:, None]
    driftless = (gaps * np.exp(-(gaps**2) / (2 * t))).sum(axis=0) / np.sqrt(2 * np.pi * t**3)
    return driftless * np.exp(drift * (bound - start) - drift**2 * t / 2)


@given(st.floats(0.1, 3), st.floats(-0.9, 0.9), st.floats(-1, 1))
def test_series_and_integral_equation_match_the_method_of_images(bound, bias, coherence):
    t, start = bound**2 * np.geomspace(1e-3, 8, 200), bound * bias
    expected = np.array([images(t, -8 * coherence, bound, -start), images(t, 8 * coherence, bound, start)])
    series = ls.predict(model(bound, 8, start=start)).density(coherence, BOTH, t)
    np.testing.assert_allclose(series, expected, rtol=1e-8, atol=1e-250)
    for leak in (0, 1e-9):
        solved = ls.predict(model(ls.LinearBound(bound, 0), 8, start=start, leak=leak, task=ls.Dots([0])))
        assert np.trapezoid(np.abs(solved.density(coherence, BOTH, t) - expected), t).sum() < 1e-5


@pytest.mark.parametrize(
    ("bound", "mean", "correct"),
    [(1, np.tanh(1), 1 / (1 + np.exp(-2))), (ls.LinearBound(1, 0.5), 0.488534, 0.816060)],
)
def test_curves_match_known_values(bound, mean, correct):
    curves = ls.predict(model(bound, non_decision=0.3, non_decision_range=0.2)).curves()
    np.testing.assert_allclose(curves[["mean_rt", "p_correct"]], [[mean + 0.3, correct]] * 2, atol=2e-6)


@pytest.mark.parametrize("leak", [-3, 2])
def test_leak_matches_the_scale_function(leak):
    x = np.linspace(-1, 1, 2001)
    scale = np.exp(leak * x**2 - 2 * 0.7 * x)
    expected = simpson(scale[:1201], x=x[:1201]) / simpson(scale, x=x)
    assert ls.predict(model(leak=leak, start=0.2)).probability(0.7) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("drift_sd", [0.1, 1.2])
def test_variability_is_a_mixture_of_plain_models(drift_sd):
    t = np.linspace(0.35, 2, 40)
    (u, du), (z, dz) = np.polynomial.legendre.leggauss(24), np.polynomial.hermite_e.hermegauss(30)
    spread = sum(
        a / 2 * b / dz.sum() * images(t - 0.3, 1.5 + drift_sd * drift, 1, 0.1 + 0.3 * start)
        for start, a in zip(u, du, strict=True)
        for drift, b in zip(z, dz, strict=True)
    )
    full = model(k=1, drift_bias=0.5, drift_sd=drift_sd, start=0.1, start_range=0.6, non_decision=0.3)
    np.testing.assert_allclose(ls.predict(full).density(1, 1, t), spread, atol=1e-5)
    series = ls.predict(full.replace({"decision.start_range": 0})).density(1, 1, t)
    narrow = ls.predict(full.replace({"decision.start_range": 1e-5})).density(1, 1, t)
    np.testing.assert_allclose(series, narrow, atol=1e-5)


@pytest.mark.parametrize(
    "extreme",
    [
        model(k=10, non_decision=0.3, non_decision_range=0.2),
        model(k=80),
        model(k=40, leak=1),
        model(0.05),
        model(ls.LinearBound(1, 10)),
        model(ls.ExponentialBound(2, 20), leak=-3),
        model(ls.TabulatedBound((0, 0.3, 0.6), (1, 1.2, 0))),
        model(start=0.5, start_range=0.98),
        model(5, task=ls.Dots([1], deadline=0.1)),
        model(k=10, non_decision=0.3, non_decision_range=0.2, lapse=0.1, task=ls.Dots([1], deadline=0.4)),
    ],
)
def test_hard_cases_have_non_negative_densities_that_sum_to_one(extreme):
    prediction = ls.predict(extreme)
    t = extreme.decision.shortest_non_decision + np.geomspace(1e-8, 1, 40_001) * (
        (extreme.task.deadline or 40) - extreme.decision.shortest_non_decision - 1e-12
    )
    density = prediction.density(1, BOTH, t)
    assert density.min() >= 0
    assert simpson(density, x=t).sum() + prediction.undecided(1) == pytest.approx(1, abs=1e-6)
    if extreme.task.deadline:
        assert prediction.density(1, 1, extreme.task.deadline + 0.01) == 0
    else:
        assert prediction.undecided(1) < 1e-6


@pytest.mark.parametrize("index", range(len(MODELS)))
def test_simulation_and_samples_agree_with_the_solution(index):
    one, limit = MODELS[index], checks.critical_distance(2 * len(MODELS))
    simulated = ls.simulate(one, 100_000, seed=index).trials
    assert checks.distance(one, simulated, checks.STEP_LAG) < limit
    assert checks.distance(one, ls.predict(one).sample(100_000, seed=index).trials) < limit
    opposed = (1 - 2 * one.task.prior) * (one.evidence.k * one.task.coherences[0] + 1)
    assert checks.distance(one.replace({"decision.drift_bias": opposed}), simulated) > limit
    assert checks.mass_error(one) < ls.predict(one).tolerance / 3


def test_mt_evidence_enters_through_k():
    accuracy, rt = checks.mt_gaps(ls.Diffusion(ls.ExponentialBound(0.9, 0.6), non_decision=0.3), 150_000, 1)
    assert accuracy < 0.01 and rt < 0.01


def test_far_bounds_leave_the_free_gaussian():
    prediction, x = ls.predict(model(8, leak=2, task=ls.Dots([1], duration=0.5))), np.linspace(-2, 2, 9)
    free = norm((1 - np.exp(-1)) / 2, np.sqrt((1 - np.exp(-2)) / 4))
    np.testing.assert_allclose(prediction.surviving(1, x, 0.5), free.pdf(x), atol=1e-9)
    np.testing.assert_allclose(prediction.surviving(1, x, 0.5, above=True), free.sf(x), atol=1e-9)
    assert prediction.probability(1) == pytest.approx(free.sf(0))


def test_surviving_density_matches_its_sine_series():
    x, n = np.array([-1.5, -1, -0.999, -0.5, 0, 0.9, 0.9999, 1]), np.arange(1, 60)[:, None]
    waves = np.sin(n * np.pi / 2) * np.sin(n * np.pi * (x + 1) / 2) * np.exp(-((n * np.pi) ** 2) * 0.4 / 8)
    expected = waves.sum(axis=0) * np.exp(2 * x - 2 * 0.4) * (np.abs(x) < 1)
    np.testing.assert_allclose(ls.predict(model(k=2)).surviving(1, x, 0.4), expected, atol=1e-6)


def test_many_durations_are_interpolated_accurately():
    prediction = ls.predict(model(0.8, 10, ls.Dots([0.1], duration=ls.Uniform(0.05, 2))))
    durations = np.linspace(0.05, 2, 300)
    singly = [prediction.probability(0.1, 1, duration) for duration in durations[::30]]
    np.testing.assert_allclose(prediction.probability(0.1, 1, durations)[::30], singly, atol=1e-5)


def test_conditions_have_their_own_curves_and_samples():
    split = ls.predict(model(ls.By("instruction", {"speed": 0.5, "accuracy": 1.0}), task=ls.Dots([0])))
    np.testing.assert_allclose(split.curves().set_index("instruction")["mean_rt"], [0.25, 1], atol=1e-6)
    rts = split.sample(20_000, seed=1).trials.groupby("instruction")["rt"]
    assert (np.abs(rts.mean() - [1, 0.25]) < 4 * rts.sem()).all()
    design = pd.DataFrame({"instruction": ["accuracy", "speed"] * 3, "coherence": np.linspace(-1, 1, 6)})
    pd.testing.assert_frame_equal(split.sample(design, seed=1).trials[list(design)], design)
    with pytest.raises(ValueError, match=r"\.at\("):
        split.density(0, 1, 0.5)


def test_samples_follow_their_seed():
    prediction = ls.predict(model())
    first, second = prediction.sample(50), prediction.sample(50)
    assert not first.trials.equals(second.trials)
    assert prediction.sample(50, first.attrs["seed"]).trials.equals(first.trials)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.density(51.2, 1, 0.5), "percentages"),
        (lambda p: p.density(0.5, -1, 0.5), "recode"),
        (lambda p: p.density(0.5, 1, [650, 800]), "milliseconds"),
        (lambda p: p.sample(0), "whole number"),
        (lambda p: p.at({"block": 1}), "No parameter depends"),
        (lambda _: ls.predict(model(20, 0)).sample(10), "set a deadline"),
        (lambda _: ls.predict(model(k=5000)).curves(), "too strong"),
        (lambda _: ls.predict(model(task=ls.Dots([1], duration=1))).density(1, 1, 0.5), "no RT"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(ls.predict(model()))


def test_a_bound_that_closes_abruptly():
    bound = ls.TabulatedBound([0, 1, 1.02], [1, 0.9, 0])
    model = ls.Model(ls.Dots([0]), ls.Gaussian(10), ls.Diffusion(bound))
    rt = ls.simulate(model, 50_000, seed=1, dt=0.0005).trials.rt
    assert abs(ls.predict(model, 1e-3).curves().mean_rt[0] - rt.mean()) < 4 * rt.sem()


@pytest.mark.parametrize(("mean", "sd"), [(0.3, 0.002), (0.3, 0.05), (0.1, 0.2)])
def test_a_gaussian_non_decision_time_is_cut_at_zero(mean, sd):
    rt = np.linspace(0.01, 3, 60)
    delay = np.linspace(max(mean - 8 * sd, 0), mean + 8 * sd, 4001)
    weights = norm.pdf(delay, mean, sd) / norm.sf(0, mean, sd)
    expected = [simpson(weights * images(np.maximum(t - delay, 1e-6), 3, 1, 0), x=delay) for t in rt]
    spread = model(k=3, non_decision=mean, non_decision_sd=sd)
    np.testing.assert_allclose(ls.predict(spread).density(1, 1, rt), expected, atol=2e-5)
    assert ls.predict(spread).curves()["mean_rt"][0] == pytest.approx(
        np.tanh(3) / 3 + simpson(weights * delay, x=delay), abs=1e-5
    )
