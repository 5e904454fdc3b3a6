import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.recording import LooksWrong

from_spikes = ls.Recording.from_spikes


@given(st.integers(0, 10_000), st.sampled_from([0, 5000]))
def test_a_session_is_cut_as_a_slow_loop_cuts_it(seed, offset):
    rng = np.random.default_rng(seed)
    start = rng.permutation([0, 400, *rng.integers(0, 400, 4)])  # Milliseconds: unordered, and overlapping.
    stop = start + rng.integers(20, 150, 6)
    trains = [np.sort(rng.integers(0, 600, size)) for size in (200, 0, 30)]
    mask = rng.uniform(size=(6, 3)) < 0.8
    trials = pd.DataFrame({"start": start, "stop": stop, "stim_on": start + 10}) / 1000 + offset
    rec = from_spikes(trials, [train / 1000 + offset for train in trains], recorded=mask)
    used = set()
    for row, (trial, unit) in enumerate(np.argwhere(mask)):
        inside = [(i, time) for i, time in enumerate(trains[unit]) if start[trial] <= time <= stop[trial]]
        assert rec.spikes[row].tolist() == [(time - start[trial] - 10) * 1000 for _, time in inside]
        used |= {(unit, i) for i, _ in inside}
    assert len(rec.spikes) == mask.sum()
    assert rec.attrs["spikes_left_out"] == 230 - len(used)


@given(st.lists(st.tuples(st.integers(-500, 500), st.sampled_from("ab"), st.integers(0, 2)), min_size=1))
def test_spikes_on_trial_clocks_are_sorted_into_trains(spikes):
    times, unit, trial = zip(*spikes, strict=True)
    rec = from_spikes({"start": [-0.5] * 3, "stop": 0.5}, np.divide(times, 1000), unit, trial)
    for row, (i, j) in enumerate(zip(rec.spikes.trial, rec.spikes.unit, strict=True)):
        expected = sorted(1000 * t for t, u, k in spikes if (u, k) == (rec.units["unit_id"][j], i))
        assert rec.spikes[row].tolist() == expected
    assert rec.spikes.total == len(spikes)


def test_labelled_trials_late_in_a_session_get_their_own_clocks():
    rec = from_spikes({"start": [1.0, 7000.0], "stop": [2.0, 7001.0]}, [1.5, 7000.3], trial=[0, 1])
    assert rec.spikes.times.tolist() == [500_000, 300_000]


@pytest.mark.parametrize("per_trial", [4, 30])
def test_a_unit_that_was_lost_is_not_read_as_silent(per_trial):
    trials = {"start": np.arange(100.0), "stop": np.arange(100) + 0.9}
    times = pd.Series(np.arange(50 * per_trial) / per_trial + 0.01, index=np.arange(50 * per_trial) + 7)
    with pytest.raises(LooksWrong, match="as if unrecorded"):
        from_spikes(trials, times)
    assert [len(from_spikes(trials, times, recorded=how).spikes) for how in ("active", "all")] == [50, 100]


def test_sessions_with_their_own_clocks_are_not_mixed():
    trials = {"start": [0.0, 2, 0, 2], "stop": [1.0, 3, 1, 3], "session": [1, 1, 2, 2]}
    with pytest.raises(ValueError, match="sessions overlap"):
        from_spikes(trials, [[0.5], [2.5]])
    rec = from_spikes(trials, [[0.5], [2.5]], units={"session": [1, 2]})
    assert (rec.spikes.unit.tolist(), rec.spikes.count.tolist()) == ([0, 0, 1, 1], [1, 0, 0, 1])


@pytest.mark.parametrize("time_unit", [None, "s"])
def test_a_long_pause_before_one_trial_is_not_taken_for_milliseconds(time_unit):
    rng = np.random.default_rng(0)
    inside = pd.DataFrame({"trial": np.repeat(np.arange(17), 40), "time": rng.random(17 * 40)})
    pause = pd.DataFrame({"trial": 0, "time": rng.uniform(-1000, 0, 40_000)})
    trials = {"trial": range(17), "start": 0, "stop": 1}
    rec = ls.io.read(trials, pd.concat([pause, inside]), time_unit=time_unit)
    assert rec.spikes.count.tolist() == [40] * 17
    one_clock = ls.io.read(
        {"start": [1000], "stop": [1001]}, {"time": np.arange(40_040) / 40 + 0.01}, time_unit=time_unit
    )
    assert one_clock.spikes.total == 40


@pytest.mark.parametrize("layout", ["sorted", "as written", "by trial"])
def test_sample_numbers_that_wrapped_are_refused(layout):
    start = 2**31 / 30_000 - 20 + np.arange(40)
    samples = ((start + 0.25) * 30_000).astype(np.int64)
    trials = {"start": start, "stop": start + 0.5}
    trial = np.arange(40) if layout == "by trial" else None
    wrapped = samples.astype(np.int32).astype(np.int64)
    with pytest.raises(ValueError, match="add 2³² to the sample numbers"):
        from_spikes(trials, (np.sort(wrapped) if layout == "sorted" else wrapped) / 30_000, trial=trial)
    mended = np.where(wrapped < 0, wrapped + 2**32, wrapped)
    assert from_spikes(trials, mended / 30_000, trial=trial).spikes.count.tolist() == [1] * 40


def test_a_flag_is_not_a_time():
    trials = pd.DataFrame({"rt": [0.5, 0.6], "go": [True, False]})
    with pytest.raises(ValueError, match=r"true and false.*rename it"):
        ls.Recording(trials)
    assert ls.Recording(trials.rename(columns={"go": "is_go"})).trials.is_go.tolist() == [True, False]


@given(st.lists(st.integers(0, 6), min_size=1), st.sampled_from([0, -3, 100]), st.sampled_from(["i1", ">i8"]))
def test_units_keep_their_numbers_as_labels(units, first, dtype):
    labels = (np.array(units) + first).astype(dtype)
    times = np.linspace(0, 1, len(labels))
    rec = ls.Recording.from_spikes({"start": [0], "stop": [1]}, times, labels, recorded="all")
    assert rec.units["unit_id"].tolist() == sorted(set(labels.tolist()))
    for unit, label in enumerate(rec.units["unit_id"]):
        np.testing.assert_allclose(rec.train(0, unit), times[labels == label], atol=1e-6)
