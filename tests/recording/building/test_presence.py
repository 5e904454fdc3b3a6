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


def from_counts(counts, stop=1.0, **options):
    """A recording with these counts [trial, unit]."""
    trial, unit = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    trials = {"start": np.zeros(len(counts)), "stop": np.broadcast_to(stop, len(counts))}
    times = np.random.default_rng(0).random(len(trial)) * trials["stop"][trial]
    units = {"unit_id": range(counts.shape[1])}
    return ls.Recording.from_spikes(trials, times, unit, trial, units=units, **options)


@pytest.mark.parametrize(
    ("rates", "lost_trials", "lost_units"),
    [
        ([40, 40], np.s_[200:290], [0]),
        ([40, 40], np.s_[200:206], [0]),
        ([40, 40], np.s_[7::20], [0]),
        ([4, 40], np.s_[200:290], [0]),
        ([4, 40], np.s_[440:], [0]),
        ([1] * 30, np.s_[7::20], range(30)),
    ],
    ids=["a gap", "a short gap", "scattered", "a slow unit", "a slow unit's end", "sparse units together"],
)
def test_silence_beyond_chance_is_refused_and_active_leaves_it_out(rates, lost_trials, lost_units):
    counts = np.random.default_rng(2).poisson(rates, (500, len(rates)))
    lost = np.zeros(counts.shape, bool)
    lost[lost_trials, list(lost_units)] = True
    counts[lost] = 0
    with pytest.raises(ValueError, match='as if unrecorded; set recorded="active"'):
        from_counts(counts)
    spikes = from_counts(counts, recorded="active").spikes
    assert not lost[spikes.trial, spikes.unit].any()
    assert spikes.total == counts.sum()
    assert len(spikes) > 0.99 * np.count_nonzero(~lost)  # Silent trials beside a gap go with it.


@given(st.integers(0, 2**32))
def test_honest_silence_is_kept(seed):
    rng = np.random.default_rng(seed)
    stop = np.where(rng.random(400) < 0.1, 0.01, 1)  # Aborted trials.
    day = np.linspace(0, 1, 400)
    rates = [
        np.full(400, 0.02),
        np.full(400, 1),
        np.full(400, 40),
        rng.gamma(0.5, 30, 400),
        np.maximum(rng.normal(20, 20, 400), 0),
        2.1 + 2 * np.cos(2 * np.pi * day),
    ]
    counts = rng.poisson(np.transpose(rates) * stop[:, None])
    assert len(from_counts(counts, stop).spikes) == counts.size
