import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One recording, in memory and on disk."""
    rec = ls.simulate(
        ls.preset("dots").replace({"evidence.units": 2, "neurons.units": 2}), 8, seed=1, truth=True
    )
    rec.events["pulses"] = pd.DataFrame({"trial": np.arange(8), "time": 0.1, "size": np.arange(8)})
    path = tmp_path_factory.mktemp("pair") / "a.h5"
    rec.save(path)
    return rec, ls.load(path)


def masks(size):
    return st.lists(st.booleans(), min_size=size, max_size=size).map(np.array)


@given(trials=masks(8), units=masks(4).filter(np.any), lazy=st.booleans(), block=st.integers(1, 500))
def test_select_keeps_each_train_event_and_path_with_its_trial(pair, trials, units, lazy, block):
    chosen = pickle.loads(pickle.dumps(pair[lazy].select(trials).select(units=units)))
    assert (
        chosen.trials.trial_id.tolist()
        == chosen.events["pulses"]["size"].tolist()
        == np.flatnonzero(trials).tolist()
    )
    assert chosen.events["pulses"].trial.tolist() == list(range(trials.sum()))
    expected = [
        pair[0].train(trial, unit) for trial in chosen.trials.trial_id for unit in chosen.units.unit_id
    ]
    streamed = [times / 1e6 for _, times in chosen.spikes.blocks(block)]
    np.testing.assert_array_equal(np.concatenate([[], *streamed]), np.concatenate([[], *expected]))
    assert chosen.spikes.count.tolist() == [len(train) for train in expected]
    for row, trial in enumerate(chosen.trials.trial_id):
        np.testing.assert_array_equal(chosen.truth["rates"][row], pair[0].truth["rates"][trial])


def test_queries(pair):
    chosen = pair[1].select(trials="abs(coherence) < 0.07 and rt >= 0.4", units="area == 'LIP'")
    trials = pair[0].trials
    assert (
        chosen.trials.trial_id.tolist()
        == trials.index[(trials.coherence.abs() < 0.07) & (trials.rt >= 0.4)].tolist()
    )
    assert chosen.units.unit_id.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("which", "message"),
    [
        ("coherance > 0", "did you mean 'coherence'"),
        ("rt >", "write it like"),
        ("rt", "true or false"),
        ([1, 1], "twice"),
        ([8], "0 to 7"),
    ],
)
def test_bad_selections(pair, which, message):
    with pytest.raises(ValueError, match=message):
        pair[0].select(which)


def test_tables_cannot_be_reordered_against_their_spikes(pair):
    rec = pair[0].select()
    for table in (
        rec.trials.sort_values("rt"),
        rec.trials.sort_values("rt", ignore_index=True),
        rec.trials[:3],
    ):
        with pytest.raises(ValueError, match="reordered"):
            rec.trials = table
    with pytest.raises(ValueError, match="reordered"):
        rec.units = rec.units.sort_values("area", ignore_index=True)
    rec.trials = rec.trials.assign(
        rt=rec.trials.rt.to_numpy()[::-1], extra=1
    )  # A shuffle control is allowed.
    rec.trials.loc[99] = rec.trials.loc[0]
    with pytest.raises(ValueError, match="reordered"):
        ls.analysis.psth(rec)


@pytest.mark.parametrize(("name", "column"), [("trials", "rt"), ("units", "target")])
@pytest.mark.parametrize("edited", [False, True])
def test_a_table_sorted_in_place_and_renumbered_is_refused(pair, tmp_path, name, column, edited):
    rec = pair[0].select()
    table = getattr(rec, name)
    if edited:
        table[column] *= -1 if name == "units" else 1.0001
    table.sort_values(column, inplace=True, ignore_index=True)
    for use in (
        lambda: rec.save(tmp_path / "a.h5"),
        lambda: rec.train(0, 0),
        lambda: pickle.loads(pickle.dumps(rec)).select(),
        lambda: setattr(rec, name, table),
    ):
        with pytest.raises(ValueError, match="reordered"):
            use()


def test_a_sort_is_seen_by_events_alone_and_among_units_that_look_alike():
    rec = ls.Recording({"rt": [0.6, 0.5]}, events={"clicks": {"trial": [0], "time": [0.1]}})
    rec.trials.sort_values("rt", inplace=True, ignore_index=True)
    with pytest.raises(ValueError, match="reordered"):
        _ = rec.events
    rec = ls.sample_spikes([[40.0]], 0.1, units=3, seed=1)
    units = rec.units
    units["depth"] = [3, 1, 2]
    units.sort_values("depth", inplace=True, ignore_index=True)
    with pytest.raises(ValueError, match="reordered"):
        rec.select()


def test_edits_that_leave_rows_in_place_are_allowed():
    rec = ls.sample_spikes(np.full((4, 1), 40.0), 0.1, units=2, seed=1)
    rec.units["target"] = [0, 1]
    rec.units["target"] = [1, 0]
    rec.trials["block"] = [1, 1, 0, 0]
    rec.trials.sort_values("block", inplace=True)
    rec.trials.sort_index(inplace=True)
    rec.trials.reset_index(drop=True, inplace=True)
    rec.trials.rename(columns={"block": "half"}, inplace=True)
    rec.trials.loc[0, "half"] = 0
    for same in (copy.deepcopy(rec), pickle.loads(pickle.dumps(rec)), rec):
        assert same.select("half == 1").trials["trial_id"].tolist() == [1]
    alone = ls.Recording({"rt": [0.6, 0.5]})
    alone.trials.sort_values("rt", inplace=True, ignore_index=True)
    assert alone.select([0]).trials["rt"].tolist() == [0.5]


def test_a_mask_is_matched_by_its_index(pair):
    rt = pair[0].trials.rt
    assert pair[0].select(rt.sort_values() > rt.median()).trials.rt.min() > rt.median()


def test_derived_times_are_whole_microseconds():
    rec = ls.Recording({"stim_on": [1000.0], "rt": [1000.65 - 1000.0]})
    assert (rec.trials.rt[0], rec.trials.response[0]) == (0.65, 1000.65)


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ({"rt": [800, 650]}, "milliseconds"),
        ({"coherence": [51.2]}, "percentage"),
        ({"choice": [1, 2]}, "coded 1 and 2"),
        ({"choice": [-1, 1]}, "coded −1 and 1"),
        ({"choice": ["L", "R"]}, "text"),
        ({"rt": [-1.0] * 1000}, "negative rt in 1,000 rows"),
        ({"stim_on": [0], "response": [1], "rt": [0.5]}, "not response − stim_on"),
    ],
)
def test_suspect_tables_are_refused(trials, message):
    with pytest.raises(ValueError, match=message):
        ls.Recording(trials)


def test_reprs_keep_text_as_text():
    rec = ls.Recording({"<script>": ["<b>"]}, attrs={"note": "<i>"})
    assert "<script>" in repr(rec)
    assert not any(tag in rec._repr_html_() for tag in ("<script>", "<b>", "<i>"))
    assert "ExponentialBound" in ls.preset("dots")._repr_html_()
