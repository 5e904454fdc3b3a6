import numpy as np
import pytest

import lipsim as ls


@pytest.fixture
def rec():
    trials = {"start": [0.0, 1, 5], "stop": [2.0, 3, 6], "choice": [0, 1, 1]}
    mask = np.array([[1, 1], [1, 0], [1, 1]], bool)
    return ls.Recording.from_spikes(
        trials, [[0, 1.5, 6], [0.25]], units={"area": ["LIP", "MT"]}, recorded=mask
    )


@pytest.mark.parametrize("library", ["pynapple", "neo"])
def test_there_and_back(rec, library):
    pytest.importorskip(library)
    back = (
        ls.io.from_neo(ls.io.to_neo(rec))
        if library == "neo"
        else ls.io.from_pynapple(*ls.io.to_pynapple(rec))
    )
    for name in ("trial", "unit", "count", "times"):
        np.testing.assert_array_equal(getattr(back.spikes, name), getattr(rec.spikes, name))
    assert (back.trials["choice"].tolist(), back.units["area"].tolist()) == ([0, 1, 1], ["LIP", "MT"])


def test_continuous_neo_trains_keep_their_units():
    train = pytest.importorskip("neo").SpikeTrain([1200.0], units="ms", t_stop=3000)
    rec = ls.io.from_neo([train], {"start": [1.0, 4], "stop": [2.0, 5]})
    assert (rec.spikes.trial.tolist(), rec.spikes.times.tolist()) == ([0], [200_000])


def test_counts_as_xarray(rec):
    pytest.importorskip("xarray")
    array = ls.io.to_xarray(ls.analysis.count(rec, align="start", window=(0, 2), width=1))
    np.testing.assert_array_equal(array.isel(unit=1), [[1, 0], [np.nan, np.nan], [0, np.nan]])
    assert array.area.values.tolist() == ["LIP", "MT"]


def neo_block(order, annotate, offset=0):
    """Three Segments, with units in the given orders. Unit u fires u + 1 times in each."""
    neo = pytest.importorskip("neo")
    block = neo.Block()
    for row, units in enumerate(order):
        segment = neo.Segment()
        start = offset * row
        for unit in units:
            times = start + np.arange(1, unit + 2) / 10
            train = neo.SpikeTrain(times, units="s", t_start=start, t_stop=start + 1, **annotate(unit))
            segment.spiketrains.append(train)
        block.segments.append(segment)
    return block


def test_neo_groups_of_signals_or_of_a_whole_area_are_not_units():
    neo = pytest.importorskip("neo")
    block = neo_block([[0, 1, 2]] * 3, lambda unit: {})
    for unit in range(3):
        block.groups.append(
            neo.Group([neo.AnalogSignal([0.0], "mV", sampling_rate=1 / block.segments[0].t_stop)])
        )
        block.groups.append(neo.Group([segment.spiketrains[unit] for segment in block.segments], depth=unit))
    block.groups.append(neo.Group([train for segment in block.segments for train in segment.spiketrains]))
    rec = ls.io.from_neo(block)
    assert (rec.units.depth.tolist(), rec.spikes.count.tolist()) == ([0, 1, 2], [1, 2, 3] * 3)


@pytest.mark.parametrize(
    "annotate",
    [
        lambda unit: {"unit_id": unit},
        lambda unit: {"name": "ab"[unit]},
        lambda unit: {"id": 0, "channel": unit},
    ],
    ids=["unit_id", "name", "within channels"],
)
@pytest.mark.parametrize(("offset", "with_table"), [(0, False), (0, True), (5, True)])
def test_neo_trains_are_matched_across_segments(annotate, offset, with_table):
    start = offset * np.arange(3)
    trials = {"start": start, "stop": start + 1} if with_table else None
    rec = ls.io.from_neo(neo_block([[0, 1], [1, 0], [1]], annotate, offset), trials)
    assert (rec.spikes.unit.tolist(), rec.spikes.count.tolist()) == ([0, 1, 0, 1, 1], [1, 2, 1, 2, 2])


def test_neo_trains_with_no_labels():
    neo = pytest.importorskip("neo")
    rec = ls.io.from_neo(neo_block([[0, 1]] * 3, lambda unit: {}, 5), {"start": [0, 10], "stop": [1, 11]})
    assert rec.spikes.count.tolist() == [1, 2, 1, 2]
    block = neo_block([[0, 1], [1]], lambda unit: {})
    with pytest.raises(ValueError, match="put each unit's trains in a Group"):
        ls.io.from_neo(block)
    first, second = (segment.spiketrains for segment in block.segments)
    block.groups.extend([neo.Group([first[0]]), neo.Group([first[1], second[0]])])
    with pytest.raises(ValueError, match="give the table 2 rows"):
        ls.io.from_neo(block, {"choice": [0]})
    assert ls.io.from_neo(block, {"choice": [0, 1]}).spikes.count.tolist() == [1, 2, 2]


def test_a_time_support_does_not_vouch_for_each_unit(task):
    nap = pytest.importorskip("pynapple")
    trials, spikes = task
    kept = spikes[~spikes.trial.between(41, 60)]
    group = nap.TsGroup({0: nap.Ts(kept.time.to_numpy())}, time_support=nap.IntervalSet(0, 500))
    with pytest.raises(ValueError, match="as if unrecorded"):
        ls.io.from_pynapple(group, trials)
    assert len(ls.io.from_pynapple(group, trials, recorded="active").spikes) == 100


def test_neo_events_keep_their_trials_on_either_kind_of_clock():
    neo = pytest.importorskip("neo")
    block = neo_block([[0], [0]], lambda unit: {}, 5)
    block.segments[1].events.append(neo.Event([5250.0], units="ms", name="clicks"))
    assert ls.io.from_neo(block).events["clicks"].to_dict("list") == {"trial": [1], "time": [5.25]}
    rec = ls.io.from_neo(block, {"start": [5], "stop": [6]})
    assert rec.events["clicks"].to_dict("list") == {"trial": [0], "time": [0.25]}
