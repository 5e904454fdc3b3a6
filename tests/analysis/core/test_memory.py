"""Counts that come from a recording's memory are those that its spikes give."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim.analysis import count
from lipsim.analysis.core import counting, memory
from lipsim.analysis.core.censoring import censored
from lipsim.analysis.core.memory import memory_of, remembering
from lipsim.recording import Spikes


@pytest.fixture(scope="module")
def rec():
    """Random spikes, with units missing on some trials, and one trial with no unit."""
    rng = np.random.default_rng(5)
    recorded = rng.random((60, 5)) < 0.8
    recorded[7] = False
    trial, unit = np.repeat(np.nonzero(recorded), rng.poisson(30, recorded.sum()), axis=1)
    onset = rng.uniform(0.2, 0.3, 60).round(3)
    trials = {
        "start": 0.0,
        "stop": 1.5,
        "stim_on": onset,
        "targets_on": 0.1,
        "coherence": np.arange(60) % 2 / 10,
    }
    times = rng.integers(1_500_000, size=len(trial)) / 1e6
    return ls.Recording.from_spikes(trials, times, unit, trial, units={"target": [0] * 5}, recorded=recorded)


@pytest.fixture
def reads(monkeypatch):
    """The first train of every read of spikes."""
    found = []
    read = Spikes.read
    monkeypatch.setattr(Spikes, "read", lambda self, rows: found.append(rows.start) or read(self, rows))
    return found


@pytest.mark.parametrize("budget", [500_000_000, 3000])
def test_any_sequence_of_counts_equals_fresh_ones(rec, monkeypatch, budget):
    monkeypatch.setattr(memory, "_MOST_SHARED_BYTES", budget)
    monkeypatch.setattr(counting, "BLOCK", 500)
    rng = np.random.default_rng(0)
    kept = remembering(rec)
    for _ in range(150):
        keep = pd.Series(rec.trials.index % rng.choice([1, 2, 4]) == 0)
        width = rng.choice([0.02, 0.04, 0.05, 0.06, 0.1])
        start = rng.integers(-5, 10) * 0.02
        bins = (
            str(rng.choice(["stim_on", "targets_on"])),
            (start, start + rng.integers(1, 20) * width),
            width,
        )
        assert np.array_equal(
            count(censored(kept, keep), *bins).values, count(censored(rec, keep), *bins).values
        )
        assert sum(each.values.size for each in memory_of(kept).binned) <= budget


def test_sums_of_remembered_bins_read_no_spike(rec, reads):
    kept = remembering(rec)
    count(kept, "stim_on", (0, 0.6), 0.02)
    count(kept, "stim_on", (0.1, 0.4), 0.06)
    count(censored(kept, rec.trials["coherence"] > 0), "stim_on", (0.2, 0.6), None)
    assert reads == [0]
    count(kept, "stim_on", (0.11, 0.41), 0.06)
    assert reads == [0, 0]


def test_sliding_windows_read_the_spikes_once(rec, reads):
    ls.analysis.sliding(ls.analysis.fano, rec)
    assert reads == [0]


def test_a_users_recording_remembers_nothing(rec, reads):
    for _ in range(2):
        ls.analysis.sliding(ls.analysis.fano, rec)
    assert reads == [0, 0]


def test_a_memory_ends_with_its_recording(rec):
    kept = remembering(rec)
    ls.analysis.shared_spikes(kept)
    count(kept)
    alive = weakref.ref(memory_of(kept))
    del kept
    gc.collect()
    assert alive() is None


def test_counts_too_large_for_a_byte_stay_exact():
    counts = np.array([[[3, 256, 255, 700]], [[0, 1, 2, 3]]])
    kept = remembering(ls.Recording.from_counts({"choice": [0, 1]}, counts, 0.1))
    assert np.array_equal(count(kept, "stim_on", (0, 0.4), 0.1).values, counts[:, 0])
    assert count(kept, "stim_on", (0, 0.4), 0.2).values.tolist() == [[259, 955], [1, 5]]


def test_streamed_sums_do_not_depend_on_the_cores(rec, monkeypatch):
    monkeypatch.setattr(counting, "_KEPT", 0)
    monkeypatch.setattr(counting, "BLOCK", 100)
    found = []
    for cores in (1, 4):
        monkeypatch.setattr(counting, "thread_count", lambda _, cores=cores: cores)
        found.append(ls.analysis.varce(rec, seed=1).to_frame())
    pd.testing.assert_frame_equal(*found, check_exact=True)
