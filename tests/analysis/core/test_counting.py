import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim._numerics import labels
from lipsim.analysis import NotApplicable, count
from lipsim.analysis.core import counting


def one_train_each(times, **columns):
    """A unit with the same spikes on every trial."""
    trials = pd.DataFrame({"start": 0.0, "stop": 1.0, "stim_on": 0.0} | columns)
    trial = np.repeat(trials.index, len(times))
    return ls.Recording.from_spikes(trials, np.tile(times, len(trials)), trial=trial)


def test_a_spike_on_an_edge_falls_in_the_later_bin():
    rec = ls.Recording.from_spikes({"start": [1000.0], "stim_on": [1000.0], "stop": [1001.0]}, [1000.3])
    assert count(rec, "stim_on", (0, 1), 0.1).values[0].tolist() == [0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    rec = one_train_each([1000.3], start=[1000.0], stim_on=1000.0, stop=1001.0)
    assert count(rec, "stim_on", (0, 1), 0.1).values[0].argmax() == 3


@pytest.mark.parametrize(
    ("window", "width", "bins"),
    [((0, 0.3), 0.1, 3), ((0.1, 0.4), 0.1, 3), ((0, 3), 2, 1), ((0, 1), 1 / 60, 60)],
)
def test_only_whole_bins_are_made(window, width, bins):
    counts = count(one_train_each([0.1], stop=[3.0]), "stim_on", window, width)
    np.testing.assert_allclose(counts.edges, window[0] + width * np.arange(bins + 1), atol=1e-6)
    assert counts.values.shape == (1, bins)


def test_a_trial_that_ends_inside_a_bin_is_invalid_there():
    counts = count(one_train_each([0.05, 0.21], stop=[0.25, 0.3]), "stim_on", (0, 0.3), 0.1)
    assert counts.valid.tolist() == [[True, True, False], [True, True, True]]
    assert len(counts.to_frame()) == 5


def test_defaults_censor_only_trials_with_an_rt():
    rec = one_train_each([0.1], rt=[0.5, np.nan], response=0.5)

    def valid(align, window, **limits):
        return count(rec, align, window, 0.1, **limits).valid.sum(1).tolist()

    assert valid("stim_on", (0, 1)) == [4, 10]
    assert valid("stim_on", (0, 1), until=None) == [10, 10]
    assert valid("response", (-0.5, 0)) == [3, 5]
    assert valid("response", (-0.5, 0), since=None) == [5, 5]
    assert valid("start", (0, 1)) == [10, 10]


def test_missing_events():
    rec = one_train_each([0.1], go=[0.4, np.nan])
    assert count(rec, "go", (0, 0.2), 0.1).valid.sum(1).tolist() == [2, 0]
    assert count(rec, "stim_on", (0, 1), 0.1, since=("go", 0)).valid.sum(1).tolist() == [6, 0]
    assert count(rec, "stim_on", (0, 1), 0.1, until=("go", 0)).valid.sum(1).tolist() == [4, 10]


@given(st.integers(0, 10**6), st.integers(-300, 300), st.integers(1, 90), st.integers(1, 12))
def test_counts_match_a_slow_version(seed, start, width, bins):
    rng = np.random.default_rng(seed)  # All in whole milliseconds, so that many spikes are on an edge.
    onset, rt = rng.integers(0, 300, 6), rng.integers(0, 600, 6)
    times, unit, trial = rng.integers(0, 1001, 400), rng.integers(0, 3, 400), rng.integers(0, 6, 400)
    trials = {"start": 0.0, "stop": 1.0, "stim_on": onset / 1000, "rt": rt / 1000}
    rec = ls.Recording.from_spikes(trials, times / 1000, unit, trial)
    counts = count(rec, "stim_on", (start / 1000, (start + bins * width) / 1000), width / 1000)
    for row, (t, u) in enumerate(zip(counts.trial, counts.unit, strict=True)):
        mine = times[(trial == t) & (unit == u)]
        lows = onset[t] + start + width * np.arange(bins)
        assert counts.values[row].tolist() == [((mine >= low) & (mine < low + width)).sum() for low in lows]
        np.testing.assert_equal(counts.valid[row], (lows >= 0) & (lows + width <= onset[t] + rt[t] - 100))


def test_a_long_train_is_counted_whole():
    counts = count(one_train_each(np.arange(10_000) / 1e4, stop=[1.0]), "stim_on", (0.1, 0.9), 0.4)
    assert counts.values.tolist() == [[4000, 4000]]


def test_streaming_a_file_gives_the_same_results(tmp_path, monkeypatch):
    rec = ls.simulate(ls.preset("dots").replace({"neurons.units": 4}), 300, seed=2, out=tmp_path / "a.h5")
    rec = rec.select("rt > 0.4", "area == 'LIP'")

    def results():
        counts = count(rec)
        return [
            ls.analysis.psth(counts, by="side", smooth=0.1).to_frame(),
            ls.analysis.fano(counts).to_frame(),
            ls.analysis.varce(counts, seed=1).to_frame(),
            ls.analysis.choice_probability(rec).to_frame(),
            ls.analysis.unit_table(rec),
            ls.analysis.contact_sheet(rec).spikes,
            ls.analysis.population(rec).to_frame(),
        ]

    whole = results()
    monkeypatch.setattr(counting, "_KEPT", 0)
    monkeypatch.setattr(labels, "_CHUNK", 101)
    monkeypatch.setattr(counting, "BLOCK", 3000)
    assert len(list(count(rec).blocks())) > 10
    for streamed, expected in zip(results(), whole, strict=True):
        pd.testing.assert_frame_equal(streamed, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"align": "stim_onn"}, "did you mean 'stim_on'"),
        ({"window": (0.5, 0.1)}, "start first"),
        ({"window": (0, 1), "width": 60}, "in seconds"),
        ({"window": (0, 1000), "width": 0.001}, "limit"),
        ({"until": "stop"}, "event, seconds"),
    ],
)
def test_bad_arguments_name_the_remedy(arguments, message):
    with pytest.raises(ValueError, match=message):
        count(one_train_each([0.1], stop=[1.0]), **arguments)


def test_behaviour_alone_is_not_applicable():
    with pytest.raises(NotApplicable, match="needs spikes"):
        count(ls.Recording({"stim_on": [0.0]}))
