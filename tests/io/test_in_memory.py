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
