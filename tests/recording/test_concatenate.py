import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.recording import Trace


def day(seed, n_trials=4, n_units=2, **columns):
    rng = np.random.default_rng(seed)
    trials = pd.DataFrame({"start": np.zeros(n_trials), "stop": 1.0, **columns})
    n = 3 * n_trials * n_units
    return ls.Recording.from_spikes(
        trials,
        rng.uniform(size=n),
        rng.integers(n_units, size=n),
        rng.integers(n_trials, size=n),
        units={"area": ["LIP"] * n_units},
        events={"clicks": {"trial": [n_trials - 1], "time": [0.5], "value": [seed]}},
    )


def trains(rec, first_trial=0, first_unit=0):
    spikes = rec.spikes
    return {
        (spikes.trial[row] + first_trial, spikes.unit[row] + first_unit): spikes[row].tolist()
        for row in range(len(spikes))
    }


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 3)), min_size=1, max_size=4), st.integers(1, 40))
def test_every_train_is_kept_and_none_is_invented(shapes, block):
    parts = [day(seed, *shape) for seed, shape in enumerate(shapes)]
    joined, expected, trial, unit = ls.concat(parts), {}, 0, 0
    for part in parts:
        expected |= trains(part, trial, unit)
        trial, unit = trial + len(part.trials), unit + len(part.units)
    assert trains(joined) == expected
    streamed = np.concatenate([times for _, times in joined.spikes.blocks(block)])
    assert streamed.tolist() == [time for train in expected.values() for time in train]
    assert joined.events["clicks"]["trial"].tolist() == (np.cumsum([n for n, _ in shapes]) - 1).tolist()


def test_files_stay_on_disk_and_can_be_selected_and_saved(tmp_path):
    first, second = day(1), day(2, 3, 1)
    first.save(tmp_path / "monday.h5")
    second.save(tmp_path / "tuesday.h5")
    joined = ls.concat([tmp_path / "monday.h5", ls.load(tmp_path / "tuesday.h5").select(trials=[0, 2])])
    assert joined.units["session"].tolist() == ["monday", "monday", "1"]
    joined.select(trials=[1, 5], units=[1, 2]).save(tmp_path / "both.h5")
    back = ls.load(tmp_path / "both.h5")
    assert trains(back) == {(0, 0): trains(first)[1, 1], (1, 1): trains(second)[2, 0]}
    (tmp_path / "monday.h5").unlink()
    with pytest.raises(ls.FormatError, match="changed or moved"):
        joined.train(0, 0)


def test_missing_columns_and_behaviour_alone(tmp_path):
    behaviour = ls.Recording({"choice": [0, 1], "session": [7, 7], "cued": [True, False]})
    ls.concat({"a": behaviour, "b": day(1, 2)}).save(tmp_path / "both.h5")
    joined = ls.load(tmp_path / "both.h5")
    assert joined.trials["choice"].tolist() == [0, 1, -1, -1]
    assert joined.trials["outcome"].tolist() == ["choice", "choice", "none", "none"]
    assert joined.trials["session"].tolist() == ["7", "7", "b", "b"]
    np.testing.assert_array_equal(joined.trials["cued"], [1, 0, np.nan, np.nan])
    assert set(joined.spikes.trial) == {2, 3}


def test_only_shared_attributes_and_paths_are_kept():
    parts = [day(1, 2), day(2, 1)]
    for number, part in enumerate(parts):
        part.attrs |= {"model": "same", "seed": str(number), "credit": f"lab {number}"}
        steps = np.full(len(part.trials), 2)
        part.truth = {"x": Trace(steps, np.arange(steps.sum()) + 10.0 * number, 0.1, 0)}
    parts[0].truth["rate"] = parts[0].truth["x"]
    joined = ls.concat(parts)
    assert joined.attrs == {"model": "same", "credit": "lab 0; lab 1", "spikes_left_out": 0}
    assert {name: trace[2].tolist() for name, trace in joined.truth.items()} == {"x": [10, 11]}


def test_mistakes_are_named():
    rec = day(1)
    with pytest.warns(UserWarning, match="listed twice"):
        ls.concat([rec, rec])
    for wrong in (rec, []):
        with pytest.raises(ValueError, match="recordings"):
            ls.concat(wrong)
