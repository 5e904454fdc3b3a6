import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls


@given(st.integers(0, 2**32))
def test_cutting_matches_a_slow_version_when_trials_overlap_and_nest(seed):
    rng = np.random.default_rng(seed)
    start = 2.0 * rng.permutation(12)
    stop = start + rng.choice([0.5, 3, 9], 12)
    trains = [np.sort(rng.integers(first, 60, 40)) / 2 for first in (0, 10, 30)]  # Many lie on an edge.
    mask = rng.random((12, 3)) < 0.7
    rec = ls.Recording.from_spikes({"start": start, "stop": stop}, trains, recorded=mask)
    np.testing.assert_array_equal([rec.spikes.trial, rec.spikes.unit], np.nonzero(mask))
    for trial, unit in np.argwhere(mask):
        inside = trains[unit][(trains[unit] >= start[trial]) & (trains[unit] <= stop[trial])]
        np.testing.assert_array_equal(rec.train(trial, unit), inside - start[trial])


@pytest.mark.parametrize("recorded", ["active", "spiking"])
def test_more_pairs_of_trial_and_unit_than_32_bits_can_number(recorded):
    trial = np.arange(150_000)
    table = {"start": np.full(len(trial), -1.0), "stop": 1.0}
    rec = ls.Recording.from_spikes(table, np.full(len(trial), -0.5), trial // 5, trial, recorded=recorded)
    np.testing.assert_array_equal([rec.spikes.trial, rec.spikes.unit], [trial, trial // 5])
    assert (rec.spikes.times == -500_000).all()
