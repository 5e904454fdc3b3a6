import subprocess
import sys
from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
import pytest

import lipsim as ls

pynwb = pytest.importorskip("pynwb")


def foreign(path, intervals=None, invalid=None):
    file = pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))
    file.add_trial_column("lick_times", "", index=True)
    for start, licks in ((3.0, [3.1, 3.2]), (1.0, []), (5.0, [5.5])):
        file.add_trial(start_time=start, stop_time=start + 1, lick_times=licks)
    for unit, times in enumerate([[1.5, 2.5], [], [5.25]]):
        file.add_unit(spike_times=times, **({"obs_intervals": intervals[unit]} if intervals else {}))
    if invalid:
        file.add_invalid_time_interval(*invalid)
    with pynwb.NWBHDF5IO(path, "w") as writer:
        writer.write(file)
    return path


def test_small_indices_ragged_columns_and_overlapping_padding(tmp_path):
    path = foreign(tmp_path / "a.nwb")
    with h5py.File(path) as file:
        assert file["units/spike_times_index"].dtype == np.uint8
    rec = ls.io.read_nwb(path, pad=(0.75, 0.75))
    assert rec.trials["clock_zero"].tolist() == [2.25, 0.25, 4.25]
    assert rec.spikes.count.tolist() == [1, 0, 0, 2, 0, 0, 0, 0, 1]
    assert rec.events["lick_times"].to_numpy().tolist() == [[0, 0.85], [0, 0.95], [2, 1.25]]
    ls.io.write_nwb(rec, tmp_path / "b.nwb")
    with h5py.File(tmp_path / "b.nwb") as file:
        assert file["units/spike_times"][:].tolist() == [1.5, 2.5, 5.25]


def test_partly_observed_trials_are_unrecorded_and_not_silent(tmp_path):
    intervals = [[[0.0, 3.5], [3.5, 9.0]], [[0.0, 3.9]], [[1.0, 6.0]]]
    rec = ls.io.read_nwb(foreign(tmp_path / "a.nwb", intervals, (5.9, 7.0)))
    assert list(zip(rec.spikes.trial, rec.spikes.unit, strict=True)) == [
        (0, 0),
        (0, 2),
        (1, 0),
        (1, 1),
        (1, 2),
    ]
    assert "1 outside the trials, 1 in trains" in rec.attrs["left_out"]


def recordings():
    rng, start = np.random.default_rng(3), np.array([4.0, 1, 2, 9])
    trials = {
        "start": start,
        "stop": start + 1.5,
        "a/b": ["é", None, "=1+1", "<script>"],
        "name": [True, False] * 2,
    }
    trains = [np.sort(rng.uniform(0, 11, 200)), []]
    events = {"clicks": {"trial": [1], "time": [1.25], "value": [-1.0]}}
    overlapping = ls.Recording.from_spikes(trials, trains, events=events, attrs={"credit": "us"})
    behaviour = ls.Recording({"rt": [0.5, np.nan], "choice": [0, -1], "stim_on": 0.25}, events=events)
    yield from (overlapping, behaviour, ls.concat([overlapping, behaviour, overlapping.select([0, 3])]))
    yield ls.Recording.from_spikes(trials, trains, recorded=np.eye(4, 2, dtype=bool))
    yield ls.Recording.from_spikes({"start": [0, 0], "stop": 1, "clock_zero": 0}, [0.2, 0.3], trial=[0, 1])


@pytest.mark.parametrize("rec", list(recordings()))
def test_exports_are_valid_and_come_back(rec, tmp_path):
    ls.io.write_nwb(rec, path := tmp_path / "a.nwb")
    back = ls.io.read_nwb(path)
    for ours, theirs in zip(
        *([some.trials, some.units, *some.events.values()] for some in (rec, back)), strict=True
    ):
        pd.testing.assert_frame_equal(ours, theirs)
    for name in ("trial", "unit", "count", "times"):
        np.testing.assert_array_equal(getattr(back.spikes, name), getattr(rec.spikes, name))
    assert not pynwb.validate(path=path)
    inspector = pytest.importorskip("nwbinspector")
    assert not list(inspector.inspect_nwbfile(path, skip_validate=True, importance_threshold="CRITICAL"))


def test_a_real_file_without_trials(data_folder):
    path = data_folder / "nwb_sample/A8604-211122.nwb"
    with pytest.raises(ValueError, match="no trials table"):
        ls.io.read_nwb(path)
    rec = ls.io.read_nwb(path, pd.DataFrame({"start": [0.0], "stop": [1087.5]}), time_unit="s")
    assert rec.spikes.total + rec.attrs["spikes_left_out"] == 11_020 + 4_690 + 5_644
    assert rec.spikes.total > 21_300


def test_a_file_that_is_open_for_writing(tmp_path):
    path = foreign(tmp_path / "a.nwb")
    hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'a'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(OSError, match="open for writing"):
            ls.io.read_nwb(path)
