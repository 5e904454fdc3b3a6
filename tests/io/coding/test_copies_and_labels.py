"""Rows listed twice, and values that differ only in how they were stored."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lipsim as ls


def behaviour(rng, size, tick):
    """Trials with no numbers, whose RTs depend on coherence and are rounded, so that many are alike."""
    coherence = rng.choice([-0.5, -0.1, 0, 0.1, 0.5], size)
    rt = 0.3 + rng.gamma(3, 0.2 - 0.3 * abs(coherence))
    choice = (rng.random(size) < 0.5 + 0.98 * coherence).astype(int)
    rt = np.minimum((rt / tick).round() * tick, 1.5)
    return pd.DataFrame({"coherence": coherence, "choice": choice, "rt": rt, "log_rt": np.log(rt)})


@pytest.mark.parametrize("share", [1, 0.2])
def test_spike_rows_listed_twice_count_once_and_are_reported(task, share):
    trials, spikes = task
    copies = spikes.sample(frac=share, random_state=0)
    rec = ls.io.read(trials, pd.concat([spikes, copies]))
    np.testing.assert_array_equal(rec.spikes.times, ls.io.read(trials, spikes).spikes.times)
    assert f"{len(copies):,} listed twice" in rec.attrs["left_out"]


@pytest.mark.parametrize(
    ("copied", "tick"),
    [(np.s_[::-1], 1 / 60), (np.s_[200:400], 1 / 60), (np.s_[200:400], 0.25), (np.s_[::50], 1e-6)],
)
def test_unnumbered_trials_listed_twice_are_refused(copied, tick):
    trials = behaviour(np.random.default_rng(0), 1000, tick)
    twice = pd.concat([trials, trials[copied]])
    with pytest.raises(ValueError, match=r"listed twice.*add a column that numbers the rows"):
        ls.io.read(twice)
    assert len(ls.io.read(twice.assign(row=range(len(twice)))).trials) == len(twice)


@given(
    st.integers(0, 2**32), st.sampled_from([50, 500, 5000]), st.sampled_from([0.001, 1 / 60]), st.booleans()
)
@settings(max_examples=20)
def test_trials_that_are_alike_by_chance_are_kept(seed, size, tick, numbered_in_blocks):
    trials = behaviour(np.random.default_rng(seed), size, tick)
    if numbered_in_blocks:
        trials["trial"] = np.arange(size) % 10
    assert len(ls.io.read(trials).trials) == size


@pytest.mark.parametrize("order", ["blocked", "interleaved"])
@pytest.mark.parametrize("seed", range(5))
def test_a_fixed_order_of_easy_stimuli_is_not_taken_for_copies(order, seed):
    rng = np.random.default_rng(seed)
    cycle = np.repeat([-0.512, -0.256, -0.128, 0.128, 0.256, 0.512], 10)
    coherence = np.tile(cycle if order == "blocked" else rng.permutation(cycle), 20)
    choice = (rng.random(1200) < 1 / (1 + np.exp(-18 * coherence))).astype(int)
    trials = pd.DataFrame({"coherence": coherence, "choice": choice})
    assert len(ls.io.read(trials).trials) == 1200


def test_choices_without_times_that_are_listed_twice_are_refused():
    trials = behaviour(np.random.default_rng(0), 300, 0.01)[["coherence", "choice"]]
    with pytest.raises(ValueError, match="listed twice"):
        ls.io.read(pd.concat([trials, trials[:100]]))


def test_event_rows_listed_twice_are_refused(task):
    trials, spikes = task
    clicks = spikes.rename(columns={"unit": "value"})
    with pytest.raises(ValueError, match="clicks events listed twice"):
        ls.io.read(trials, events={"clicks": pd.concat([clicks, clicks[::5]])})
    assert len(ls.io.read(trials, events={"clicks": clicks}).events["clicks"]) == len(clicks)


def test_one_file_cannot_be_joined_to_itself(task, tmp_path):
    ls.io.read(task[0]).save(tmp_path / "day.h5")
    with pytest.raises(ValueError, match="list each file once"):
        ls.concat([tmp_path / "day.h5", tmp_path / "." / "day.h5"])


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("twin", ["Zoë\u00a01", unicodedata.normalize("NFD", "Zoë 1"), "Zoë 1\u200b"])
def test_labels_that_look_the_same_are_the_same(tmp_path, twin, as_file):
    trials = pd.DataFrame({"start": [0, 2], "stop": [1, 3], "subject": ["Zoë 1", twin]})
    spikes = pd.DataFrame({"unit": ["Zoë 1", twin], "time": [0.5, 2.5]})
    spikes.to_csv(tmp_path / "spikes.csv", index=False)
    units = pd.DataFrame({"unit": [twin], "area": "LIP"})
    rec = ls.io.read(trials, tmp_path / "spikes.csv" if as_file else spikes, units=units)
    assert rec.units[["unit_id", "area"]].to_numpy().tolist() == [["Zoë 1", "LIP"]]
    assert (rec.spikes.count.tolist(), rec.trials.subject.nunique()) == ([1, 1], 1)
    assert len(ls.Recording.from_spikes(trials, spikes.time, spikes.unit).units) == 1


def test_narrow_integers_do_not_wrap(task):
    trials, spikes = task
    trials = trials.assign(left=3, right=9).astype(dict.fromkeys(["left", "right", "trial"], np.uint8))
    assert (ls.io.read(trials).trials.eval("left - right") == -6).all()
    with pytest.raises(ValueError, match="number them alike"):
        ls.io.read(trials, spikes.assign(trial=(spikes.trial - 1).astype(np.uint8)))


@pytest.mark.parametrize("name", ["go", "stim_on", "response"])
@pytest.mark.parametrize("kind", [bool, int])
def test_a_flag_with_the_name_of_a_time_stays_a_flag(task, name, kind):
    flag = (np.arange(120) % 2).astype(kind)
    trials = ls.io.read(task[0][["rt", "choice"]].assign(**{name: flag})).trials
    assert name not in trials
    np.testing.assert_array_equal(trials[f"source_{name}"], flag)


@given(st.integers(0, 2**32))
@settings(max_examples=10)
def test_a_cue_that_predicts_nothing_is_not_taken_for_a_reversed_prior(seed):
    rng = np.random.default_rng(seed)
    trials = behaviour(rng, 300, 0.001).assign(prior=rng.choice([0.1, 0.9], 300))
    np.testing.assert_array_equal(ls.io.read(trials).trials.prior, trials.prior)
