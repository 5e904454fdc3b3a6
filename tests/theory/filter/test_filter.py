"""The filter against `predict`, a Monte Carlo average over simulated paths, and finite differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.theory.belief.observer import Observer
from lipsim.theory.filter.ends import Ending, Outcomes, latest_decision
from lipsim.theory.filter.grid import Grid
from lipsim.theory.filter.passes import NODES, Filter, Signal
from lipsim.theory.hazard import LOG_RATES, log_drives, mean_interval, scaled

LEAD = 3
DECISIONS = {
    "flat": ls.Diffusion(0.8, non_decision=0.3),
    "collapsing": ls.Diffusion(ls.ExponentialBound(0.97, 0.6), non_decision=0.3, non_decision_range=0.14),
    "leaky": ls.Diffusion(ls.LinearBound(1.2, 0.9), 2, 0.3, 0.02, 0.1, 0.3, 0.4, non_decision_sd=0.04),
    "variable drift": ls.Diffusion(0.8, -1, 0.3, drift_sd=0.8, non_decision_range=0.1),
    "growing prior": ls.Diffusion(0.9, 1, 0.3, non_decision_range=0.1, prior_growth=0.7),
}


def build(model, coherence, ending, choice, time, step=0.01):
    observer = Observer(model, float(ls.theory.prior_log_odds(model.task.prior)))
    grid = Grid(observer, np.append(np.zeros(LEAD), step * np.arange(1, 2.5 / step)), reach=10)
    ending = np.full(len(time), ending)
    steps = np.rint(latest_decision(observer.decision, ending, time) / step).astype(int)
    outcomes = Outcomes(ending, choice, time, LEAD + steps + 2 * (ending != Ending.FORCED))
    return Filter(grid, observer.drifts(coherence)[None], np.ones(1), outcomes, step)


def behaviour_alone(run):
    return run.log_likelihood(run.silence(), Signal(1.3))


@pytest.mark.parametrize("name", DECISIONS)
def test_without_spikes_it_converges_to_the_predicted_density(name):
    model = ls.Model(ls.Dots([0, 0.1, 0.4], prior=0.7), ls.Gaussian(13), DECISIONS[name])
    prediction = ls.predict(model)
    trials = prediction.sample(200, seed=1).trials.query("rt < 2.3")
    coherence, choice, rt = (trials[column].to_numpy() for column in ("coherence", "choice", "rt"))
    exact = np.log(prediction.density(coherence, choice, rt))
    coarse, usual, fine = (
        np.abs(behaviour_alone(build(model, coherence, Ending.RESPONSE, choice, rt, step)) - exact).mean()
        for step in (0.02, 0.01, 0.005)
    )
    assert fine < 0.6 * usual < 0.36 * coarse
    assert usual < 0.007


@pytest.mark.parametrize("name", DECISIONS)
def test_set_durations_and_timeouts_have_their_predicted_probabilities(name):
    coherence = np.array([-0.2, 0, 0.05, 0.2])
    times = np.array([0.1, 0.6, 0.35, 0.2])
    choice = np.array([1, 0, 1, 1])
    model = ls.Model(ls.Dots([0, 0.1, 0.4], duration=0.6, prior=0.7), ls.Gaussian(13), DECISIONS[name])
    found = np.exp(behaviour_alone(build(model, coherence, Ending.FORCED, choice, times)))
    np.testing.assert_allclose(found, ls.predict(model).probability(coherence, choice, times), atol=0.006)
    model = model.replace({"task.duration": None, "task.deadline": 0.8})
    found = np.exp(behaviour_alone(build(model, coherence, Ending.TIMEOUT, choice, np.full(4, 0.8))))
    answered = sum(ls.predict(model).cdf(coherence, side, 0.8) for side in (0, 1))
    np.testing.assert_allclose(found, 1 - answered, atol=0.006)


def poisson_tables(counts):
    """Of a unit that fires at 40 + 30·signal in bins of 10 ms, for one trial."""
    means = 0.01 * (40 + 30 * NODES)
    return (counts[:, None] * np.log(means) - means)[..., None].astype(np.float32)


def test_it_equals_a_monte_carlo_average_over_simulated_paths():
    decision = ls.Diffusion(ls.ExponentialBound(0.8, 0.8), leak=1, non_decision=0.3, non_decision_range=0.2)
    model = ls.Model(ls.Dots([0.1]), ls.Gaussian(12), decision)
    signal = Signal(0.8, angle=0.5, kept=0.9, levels=5)
    random = np.random.default_rng(1)
    run = build(model, np.array([0.1]), Ending.RESPONSE, np.array([1]), np.array([0.62]))
    steps = len(run.x)
    counts = random.poisson(np.where(np.arange(steps) < 25, 0.05, 1.0))

    n = 60_000
    rec = ls.simulate(model, pd.DataFrame({"coherence": np.full(n, 0.1)}), seed=2, dt=0.0005, truth=True)
    trace = rec.truth["x"]
    ends = trace.dt * (trace.count - 1)
    times = run.grid.times[:steps]
    x = trace.values[
        trace.offsets[:-1, None] + np.minimum(np.rint(times / trace.dt), trace.count[:, None] - 1).astype(int)
    ]
    chose = rec.trials["choice"].to_numpy()[:, None] == 1
    x = np.where(times >= ends[:, None], (2 * chose - 1) * decision.heights(times), x)
    # The noise is the number of heads among four coins, one of which may flip at each step.
    heads = random.binomial(4, 0.5, n)
    logs = np.zeros(n)
    for step in range(steps):
        noise = heads - 2.0
        mean = 0.01 * (40 + 30 * (np.cos(0.5) * x[:, step] / 0.8 + np.sin(0.5) * noise / 2) / np.sqrt(2))
        logs += counts[step] * np.log(mean) - mean
        draw = random.random(n)
        heads = heads - (draw < 0.05 * heads) + (draw > 1 - 0.05 * (4 - heads))
    weights = np.exp(logs) * chose[:, 0] * (np.abs(0.62 - ends - 0.3) < 0.1) / 0.2
    error = weights.std() / weights.mean() / np.sqrt(n)

    found = run.smooth(poisson_tables(counts), signal)
    assert abs(found.log_likelihood[0] - np.log(weights.mean())) < 3 * error < 0.06
    expected = np.average(x, 0, weights)
    mean = np.einsum("bs,bs->b", run.x, found.posterior[..., 0])
    assert np.abs(mean - expected).max() < 0.02
    silent = np.einsum("bs,bs->b", run.x, run.smooth(run.silence(), signal).posterior[..., 0])
    assert np.abs(silent - expected).max() > 0.06  # So the spikes matter.
    drawn = run.x[np.arange(steps), run.sample(poisson_tables(counts), signal, 4000, random)[:, 0]]
    assert np.abs(drawn.mean(axis=0) - mean).max() < 0.02


@given(
    name=st.sampled_from(list(DECISIONS)),
    angle=st.floats(-1, 2),
    kept=st.floats(0.8, 0.99),
    seed=st.integers(0, 100),
)
def test_the_gradient_is_that_of_finite_differences(name, angle, kept, seed):
    model = ls.Model(ls.Dots([0.1], prior=0.6), ls.Gaussian(12), DECISIONS[name])
    run = build(model, np.array([0.1]), Ending.RESPONSE, np.array([seed % 2]), np.array([0.7]))
    random = np.random.default_rng(seed)
    tables = 3 * poisson_tables(random.poisson(0.4, 40))
    signal = Signal(1.3, angle, kept, 5)
    found = run.smooth(tables, signal)
    direction = np.sin(NODES[:, None] + random.normal(size=(40, 1, 1))).astype(np.float32)
    moves = [
        (found.by_angle, lambda h: (tables, replace(signal, angle=angle + h))),
        (found.by_switching, lambda h: (tables, replace(signal, kept=1 - (1 - kept) * np.exp(h)))),
        (np.vdot(found.by_table[:40], direction), lambda h: (tables + h * direction, signal)),
    ]
    for exact, moved in moves:
        slope = (run.log_likelihood(*moved(0.01)) - run.log_likelihood(*moved(-0.01))) / 0.02
        assert exact == pytest.approx(slope, rel=0.01, abs=0.005)


def test_the_drive_gives_the_rate_whatever_the_history():
    assert mean_interval(np.full(13, 25.0)) == pytest.approx(0.04)
    # A dead time of 4.5 ms needs a drive of rate / (1 − 0.0045·rate).
    drives = np.exp(log_drives(scaled(np.array([[0.0] * 3 + [1.0] * 10]))))[0]
    rates = np.exp(LOG_RATES)
    np.testing.assert_allclose(drives[rates < 100], (rates / (1 - 0.0045 * rates))[rates < 100], rtol=0.005)
