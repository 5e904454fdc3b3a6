import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls

TRIALS = {"start": np.zeros(200), "stop": 1.0}


def poisson(rng, rate, tick):
    """[trial, time] for each spike, with times rounded down to the tick."""
    trial = np.repeat(np.arange(200), rng.poisson(rate, 200))
    return np.column_stack([trial, rng.random(len(trial)) // tick * tick])


def build(spikes, unit=None):
    return ls.Recording.from_spikes(TRIALS, spikes[:, 1], unit, spikes[:, 0], recorded="all")


@given(
    st.integers(0, 2**32), st.sampled_from([2, 40, 400]), st.sampled_from([1e-6, 1 / 30_000, 1e-3, 1e-2, 2])
)
def test_spikes_that_share_a_tick_by_chance_are_kept(seed, rate, tick):
    spikes = poisson(np.random.default_rng(seed), rate, tick)
    assert build(spikes).spikes.total == len(spikes)


@pytest.mark.parametrize(("shape", "tick"), [(0.5, 1e-3), (0.5, 1e-6), (0.2, 1e-6)])
def test_simulated_intervals_that_pile_up_at_zero_are_kept(shape, tick):
    times = np.random.default_rng(0).gamma(shape, 0.01 / shape, (200, 100)).cumsum(axis=1) // tick * tick
    spikes = np.column_stack([np.nonzero(times < 1)[0], times[times < 1]])
    assert build(spikes).spikes.total == len(spikes)


@pytest.mark.parametrize("share", [1, 0.2, 0.01])
@pytest.mark.parametrize("intervals", ["regular", "dead time", "bursts"])
def test_copies_count_once_and_other_units_keep_theirs(intervals, share):
    rng = np.random.default_rng(1)
    gaps = {
        "regular": rng.normal(0.025, 0.001, (200, 25)),
        "dead time": 0.008 + rng.uniform(0, 0.03, (200, 25)),
        "bursts": rng.choice([0.002, 0.003, 0.039], (200, 25)),
    }[intervals]
    single = np.column_stack([np.repeat(np.arange(200), 25), gaps.cumsum(axis=1).round(4).ravel()])
    copies = single[rng.random(len(single)) < share]
    multiunit = poisson(rng, 200, 0.001)
    unit = np.repeat([0, 1], [len(single) + len(copies), len(multiunit)])
    with pytest.warns(UserWarning, match=f"Counted once {len(copies):,} spikes"):
        rec = build(np.concatenate([single, copies, multiunit]), unit)
    assert np.bincount(rec.spikes.unit, rec.spikes.count).tolist() == [len(single), len(multiunit)]
