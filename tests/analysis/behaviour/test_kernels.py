import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.analysis import NotApplicable, kernel
from lipsim.analysis.behaviour.kernels import _per_time
from lipsim.analysis.core.stimulus_events import best_cutoff, trial_times

VARIED = ls.TruncatedExponential(0.15, 1, tau=0.5)


def observer(decision, duration=0.8, coherences=(0, 0.05, 0.2), trials=30_000):
    task = ls.Dots(coherences, duration=duration, variation=ls.Fluctuations(0.3, until=1.5))
    return ls.simulate(ls.Model(task, ls.Gaussian(10), decision), trials, seed=1, dt=0.005)


def growth(result):
    return result.params.growth[0], result.params.growth_se[0]


@given(
    rows=st.lists(
        st.tuples(st.integers(-20, 120), st.integers(0, 60), st.sampled_from([-1.0, 0.5, 2])), min_size=1
    ),
    align=st.sampled_from(["stim_on", "stim_off"]),
)
def test_binned_evidence_equals_a_sum_over_fine_steps(rows, align):
    fine = np.zeros(101)
    for begin, length, value in rows:
        fine[max(begin, 0) : max(min(begin + length, 100), 0)] += value / 100
        if not length and 0 <= begin <= 100:
            fine[begin] += value
    events = pd.DataFrame(rows, columns=["time", "duration", "value"]).assign(trial=0)
    events = events.assign(time=7 + events.time / 100, duration=events.duration / 100)
    times, shift = trial_times(pd.DataFrame({"stim_on": [7.0], "duration": 1.0})), align == "stim_off"
    found = _per_time("pulses", events, times, align, (0.1 - shift, 0.85 - shift), 0.15, 0)[1][0]
    inside = fine[10:85].reshape(5, 15).sum(axis=1)
    np.testing.assert_allclose(found, [*inside, fine.sum() - inside.sum()], atol=1e-6)


def test_known_weights_are_recovered_from_a_users_own_trace_with_honest_errors():
    rng, weights = np.random.default_rng(1), np.array([12, 4, 0, -6, 9])
    coherence = rng.choice([-1, 0, 1], 40_000) * 0.5
    trace = rng.normal(size=(40_000, 5)) + coherence[:, None]  # Strength enters twice, to tempt a bias.
    choice = 1 * (0.1 * trace @ weights + 2 * coherence + 0.3 > rng.logistic(size=40_000))
    trials = {"stim_on": 0.0, "duration": 0.5, "coherence": coherence, "choice": choice}
    samples = {"trial": np.arange(40_000).repeat(5), "time": np.tile(np.arange(5) / 10, 40_000)}
    trials = pd.DataFrame(trials).assign(part=np.arange(40_000) % 40)
    rec = ls.Recording(trials, events={"evidence": samples | {"value": trace.ravel()}})
    whole, parts = kernel(rec).table, kernel(rec, by="part").table
    assert (abs(whole.weight - weights) < 4 * whole.se).all() and whole.se.max() < 0.3
    assert abs(((parts.weight - np.tile(weights, 40)) / parts.se).std() - 1) < 4 / np.sqrt(2 * len(parts))


@pytest.mark.parametrize("duration", [0.8, VARIED])
@pytest.mark.parametrize("leak", [0, 2, -2])
def test_the_kernel_grows_at_the_rate_of_the_leak(leak, duration):
    rec = observer(ls.Diffusion(99, leak=leak), duration)
    for align in ("stim_on", "stim_off"):
        rate, error = growth(kernel(rec, align=align))
        assert abs(rate - leak) < 4 * error < 0.6


def test_a_bound_gives_primacy():
    rate, error = growth(kernel(observer(ls.Diffusion(0.7))))
    assert rate < -10 * error


def test_clicks_of_varied_duration_give_a_flat_kernel():
    model = ls.preset("clicks").replace({"neurons": None, "decision.bound": 99})
    rate, error = growth(kernel(ls.simulate(model, 60_000, seed=2, dt=0.005)))
    assert abs(rate) < 4 * error < 0.2


def test_with_rts_a_perfect_integrator_is_flat_once_late_evidence_is_left_out():
    rec = observer(ls.Diffusion(1, non_decision=0.3), None, trials=60_000)
    rate, error = growth(kernel(rec, width=0.05, window=(0, 1)))
    assert abs(rate) < 4 * error < 0.3
    assert growth(kernel(rec, width=0.05, window=(0, 1), non_decision=0))[0] < -4 * error
    with pytest.raises(ValueError, match="shows the bound"):
        kernel(rec, align="stim_off")


def test_each_subjects_non_decision_time_is_found():
    times = {"quick": 0.15, "slow": 0.6}
    rec = observer(ls.Diffusion(1, non_decision=ls.By("subject", times)), None, trials=50_000)
    found = kernel(rec, by="subject", width=0.05, window=(0, 1)).params
    assert found.non_decision.tolist() == pytest.approx(list(times.values()), abs=0.02)
    assert (found.growth.abs() < 4 * found.growth_se).all()
    fixed = kernel(rec, by="subject", width=0.05, window=(0, 1), non_decision=0.3).params
    assert (fixed.growth < -4 * fixed.growth_se).all()


def test_a_trace_that_includes_the_coherence_gives_the_same_non_decision_time():
    rec = observer(ls.Diffusion(1, non_decision=0.45), None, trials=4000)
    pulses = rec.events["pulses"].drop(columns="duration")
    trace = pulses.assign(value=pulses.value + rec.trials.coherence.to_numpy()[pulses.trial])
    found = kernel(ls.Recording(rec.trials, events={"evidence": trace})).params
    assert found.non_decision[0] == pytest.approx(0.45, abs=0.02)


@given(seed=st.integers(0, 1000))
def test_the_best_cutoff_is_that_of_trying_each(seed):
    rng = np.random.default_rng(seed)
    trial = np.sort(rng.integers(30, size=150))
    events = pd.DataFrame({"trial": trial, "lead": rng.uniform(0, 1.5, 150), "value": rng.normal(size=150)})
    events = events.sort_values(["trial", "lead"], ascending=[True, False])
    choice = pd.Series(np.arange(30) % 2)

    def score(cutoff):
        return abs(np.corrcoef(np.bincount(trial, events.value * (events.lead >= cutoff), 30), choice)[0, 1])

    assert score(best_cutoff(events, choice)) == pytest.approx(max(map(score, np.arange(101) / 100)))


def test_moments_without_pulses_have_no_weight():
    task = ls.Dots([0, 0.1], duration=0.8, variation=ls.Pulses(0.4))
    table = kernel(ls.simulate(ls.Model(task, ls.Gaussian(10), ls.Diffusion(99)), 3000, seed=3)).table
    assert table.weight.notna().tolist() == [False, *[True] * 4, *[False] * 3]


def test_refusals():
    rec = observer(ls.Diffusion(9), trials=20)
    with pytest.raises(ValueError, match="give it in seconds"):
        kernel(rec, width=50)
    with pytest.raises(ValueError, match="limit is 200"):
        kernel(rec, width=0.001)
    with pytest.raises(NotApplicable, match="table of events"):
        kernel(ls.Recording(rec.trials))


def test_people_and_a_rat_use_early_and_late_evidence(converted):
    people = kernel(ls.load(converted("waskom2018"))).table
    assert people.event.tolist() == [1, 2, 3, 4, 5]
    assert (people.weight > 5 * people.se).all() and people.weight.max() < 1.5 * people.weight.min()
    rat = kernel(ls.load(converted("brody_clicks")), window=(0, 0.8), width=0.4).table
    assert rat.weight[0] > 3 * rat.se[0] and rat.weight[1] > 0
