"""Tables with an array of times in each cell."""

import numpy as np
import pandas as pd
import pytest

import lipsim as ls


def arrays(spikes, *keys):
    return spikes.groupby(list(keys))["time"].agg(lambda times: list(times))


def same_spikes(rec, expected):
    for name in ("trial", "unit", "count", "times"):
        np.testing.assert_array_equal(getattr(rec.spikes, name), getattr(expected.spikes, name))


@pytest.fixture
def wide(task):
    return arrays(task[1], "trial", "unit").unstack().add_prefix("neuron_").reset_index(drop=True)


def test_a_column_of_arrays_for_each_unit(task, wide, tmp_path):
    trials, spikes = task
    expected = ls.io.read(trials, spikes)
    rec = ls.io.read(trials.join(wide))
    same_spikes(rec, expected)
    assert rec.units.unit_id.tolist() == ["neuron_1", "neuron_2"]
    trials.join(wide).to_parquet(tmp_path / "day.parquet")
    same_spikes(ls.io.read(tmp_path / "day.parquet"), expected)
    same_spikes(ls.io.read(trials, wide), expected)
    same_spikes(ls.io.read(trials, wide.assign(trial=trials.trial)[::-1]), expected)
    same_spikes(
        ls.io.read(trials.join(wide.set_axis(["a1", "a2"], axis=1)), columns={"spikes": "A*"}), expected
    )


def test_a_missing_array_is_unrecorded_and_an_empty_one_is_silent(task, wide):
    wide.at[0, "neuron_1"] = None
    wide.at[1, "neuron_1"] = []
    rec = ls.io.read(task[0].join(wide))
    assert (rec.spikes.unit[:2].tolist(), rec.spikes.count[1]) == ([1, 0], 0)


def test_rows_of_arrays_must_match_the_trials(task, wide):
    trials, _ = task
    with pytest.raises(ValueError, match="give it a column `trial`"):
        ls.io.read(trials, wide[1:])
    assert len(ls.io.read(trials, wide.assign(trial=trials.trial)[1:]).spikes) == 2 * 119
    with pytest.raises(ValueError, match="give each trial one row"):
        ls.io.read(trials, pd.concat([wide.assign(trial=trials.trial)] * 2))


def test_a_row_with_an_array_for_each_unit_or_train(task):
    trials, spikes = task
    same_spikes(ls.io.read(trials, arrays(spikes, "trial", "unit").reset_index()), ls.io.read(trials, spikes))
    units = pd.DataFrame({"spike_times": [*arrays(spikes, "unit"), []], "depth": [5, 7, 9]})
    rec = ls.io.read(trials, units)
    same_spikes(rec.select(units=[0, 1]), ls.io.read(trials, spikes.drop(columns="trial")))
    assert rec.units.depth.tolist() == [5, 7, 9]


def test_columns_of_clicks_are_events_and_never_units(task, wide, tmp_path, follow):
    trials = task[0].join(wide.set_axis(["left", "right"], axis=1))
    rec = ls.io.read(trials)
    assert not len(rec.units) and "not read: left, right" in rec.attrs["import_notes"]
    clicks = ls.io.read(trials, events={"clicks": "left,right"}).events["clicks"]
    assert clicks.groupby("value").size().to_dict() == {
        -1: sum(map(len, trials.left)),
        1: sum(map(len, trials.right)),
    }
    trials.assign(left=trials.left.map(lambda times: np.multiply(times, 1000))).to_parquet(
        tmp_path / "ms.parquet"
    )
    rec = follow([tmp_path / "ms.parquet", "--events", "licks=left"], ("licks typically lies", 0))
    np.testing.assert_allclose(rec.events["licks"].time, np.concatenate(trials.left))


@pytest.mark.parametrize(
    ("wrong", "message", "right"),
    [
        (
            {"columns": {"spikes": "neurons_1"}},
            "did you mean 'neuron_1'",
            {"columns": {"spikes": "neuron_1"}},
        ),
        ({"events": {"a": "neurons_1"}}, "did you mean 'neuron_1'", {"events": {"a": "neuron_1"}}),
        ({"events": {"a": "rt,neuron_1,neuron_2"}}, "or from two", {"events": {"a": "neuron_1,neuron_2"}}),
    ],
)
def test_advice_on_naming_columns_of_arrays(task, wide, wrong, message, right):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        ls.io.read(task[0].join(wide), **wrong)
    rec = ls.io.read(task[0].join(wide), **right)
    assert rec.train(0, 0).tolist() == wide.neuron_1[0]
