import re
import subprocess
import sys
from datetime import UTC, datetime

import h5py
import numpy as np
import pandas as pd
import pytest

import lipsim as ls

pynwb = pytest.importorskip("pynwb")
EnumData = pytest.importorskip("hdmf.common").EnumData
VectorData = pytest.importorskip("hdmf.common").VectorData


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


@pytest.mark.filterwarnings("ignore:.*is a placeholder")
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
@pytest.mark.filterwarnings("ignore:.*is a placeholder")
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


def blank():
    return pynwb.NWBFile("test", "test", datetime(2020, 1, 1, tzinfo=UTC))


def intervals(name, start, stop, *others, **columns):
    columns = {"start_time": start, "stop_time": stop} | columns
    vectors = [
        VectorData(name=key, description=key, data=np.array(values)) for key, values in columns.items()
    ]
    return pynwb.epoch.TimeIntervals(name=name, description=name, columns=[*vectors, *others])


def saved(file, path):
    with pynwb.NWBHDF5IO(path, "w") as writer:
        writer.write(file)
    return path


@pytest.mark.parametrize("link", ["electrodes", "peak_channel_id"])
def test_areas_come_from_a_single_electrode(tmp_path, link):
    file = blank()
    file.trials = intervals("trials", [0.0], [1.0])
    group = file.create_electrode_group("probe", "probe", "brain", file.create_device("probe"))
    for number, area in ((850, "LIP"), (0, "MT")):
        file.add_electrode(id=number, location=area, group=group)
    file.add_unit_column("peak_channel_id", "An electrode's id.")
    for row, number in ((1, 0), (0, 850)):
        file.add_unit(spike_times=[0.5], peak_channel_id=number, electrodes=[row])
    with h5py.File(saved(file, tmp_path / "a.nwb"), "a") as stored:
        units = stored["units"]
        del units["electrodes_index"], units[({"electrodes", "peak_channel_id"} - {link}).pop()]
        units.attrs["colnames"] = ["spike_times", link]
    assert ls.io.read(tmp_path / "a.nwb").units.area.tolist() == ["MT", "LIP"]


def test_units_and_trials_are_found_outside_their_usual_places(tmp_path):
    file = blank()
    file.add_time_intervals(intervals("dots", [0.0, 2.0], [1.0, 3.0]))
    file.add_time_intervals(intervals("sleep", [5.0], [9.0]))
    module = file.create_processing_module("ecephys", "sorted")
    module.add(pynwb.misc.Units(name="units")).add_unit(spike_times=[0.5, 2.5, 2.6])
    path = saved(file, tmp_path / "a.nwb")
    with pytest.raises(ValueError, match=r"as in a.nwb:intervals/dots or a.nwb:intervals/sleep"):
        ls.io.read(path)
    assert ls.io.read(f"{path}:intervals/dots").spikes.count.tolist() == [1, 2]
    with pynwb.NWBHDF5IO(path, "a") as writer:
        file = writer.read()
        file.processing["ecephys"].add(pynwb.misc.Units(name="curated")).add_unit(spike_times=[0.5])
        writer.write(file)
    with pytest.raises(ValueError, match=r"--spikes a.nwb:processing/ecephys/curated or"):
        ls.io.read(f"{path}:dots")
    assert ls.io.read(f"{path}:dots", f"{path}:processing/ecephys/curated").spikes.count.tolist() == [1, 0]


@pytest.mark.parametrize("rounded", ["trials", "intervals"])
def test_times_in_float32_still_meet_their_observed_intervals(tmp_path, rounded):
    spans = 3000.1234567 + 3.3 * np.arange(40)[:, None] + [0, 1.7]
    file = blank()
    file.trials = intervals("trials", *(spans.astype(np.float32) if rounded == "trials" else spans).T)
    observed = spans.copy()
    observed[-1, 1] -= 0.002
    observed = observed.astype(np.float32).astype(float) if rounded == "intervals" else observed
    file.add_unit(spike_times=spans[:, 0] + 1, obs_intervals=observed)
    assert ls.io.read(saved(file, tmp_path / "a.nwb")).spikes.trial.tolist() == list(range(39))


def test_advice_on_observed_intervals(tmp_path):
    file = blank()
    file.trials = intervals("trials", [0.0], [2.0], dots_off_time=[1.0])
    file.add_unit(spike_times=[0.5], obs_intervals=[[0.0, 1.5]])
    path = saved(file, tmp_path / "a.nwb")
    with pytest.raises(ValueError, match="map a shorter span"):
        ls.io.read(path)
    with pytest.raises(ValueError, match="use less --pad"):
        ls.io.read(path, columns={"stop": "dots_off_time"}, pad=(0, 1))
    assert ls.io.read(path, columns={"stop": "dots_off_time"}, pad=(0, 0.5)).spikes.total == 1


@pytest.mark.filterwarnings("ignore:EnumData is experimental")
def test_columns_keep_their_meanings(tmp_path, follow):
    side = EnumData(name="side", description="side", data=np.uint8([1, 0]), elements=["left", "right"])
    columns = {"stim_on_time": [10.5, 20.5], "end_time": [11.5, 21.5], "rt": [450, 900], "go": [True, False]}
    file = blank()
    file.trials = intervals("trials", [10.0, 20.0], [12.0, 22.0], side, side.elements, **columns)
    path = saved(file, tmp_path / "a.nwb")
    rec = ls.io.read(path, time_unit="ms", columns={"stim_off": "end_time"})
    expected = {
        "stim_on": [10.5, 20.5],
        "stim_off": [11.5, 21.5],
        "rt": [0.45, 0.9],
        "source_go": [True, False],
        "side": ["right", "left"],
    }
    assert rec.trials[list(expected)].to_dict("list") == expected
    assert follow([path], ("milliseconds", 0)).trials.rt.tolist() == [0.45, 0.9]


@pytest.fixture
def exported(tmp_path):
    rec = next(recordings())
    clicks = {"trial": [1, 1, 1, 3], "time": [0.25, 0.25, 0.75, 0.5], "value": [-1.0, 1, 1, 2]}
    rec.events["clicks"] = pd.DataFrame(clicks)
    ls.io.write_nwb(rec, tmp_path / "a.nwb", session_start=datetime(2020, 1, 1), subject={"age": "P6Y"})
    return rec, tmp_path / "a.nwb"


@pytest.mark.parametrize(
    "options",
    [
        {"constants": {"area": "LIP"}},
        {"constants": {"subject": "N"}},
        {"time_unit": "ms"},
        {"recorded": "all"},
        {"spikes": "none"},
    ],
)
def test_an_export_keeps_its_events_and_names_under_any_option(exported, options):
    rec, path = exported
    back = ls.io.read(path, **options)
    pd.testing.assert_frame_equal(back.events["clicks"], rec.events["clicks"])
    pd.testing.assert_frame_equal(back.trials[list(rec.trials)], rec.trials)
    assert back.attrs["credit"] == "us"


def test_an_exports_events_follow_other_trials_or_spikes(exported):
    rec, path = exported
    clicks = ls.io.read_nwb(path, {"start": [1.0], "stop": [2.0]}).events["clicks"]
    assert clicks.time.tolist() == [0.25, 0.25, 0.75]
    clicks = ls.io.read(path, {"time": [1.5]}).events["clicks"]
    pd.testing.assert_frame_equal(clicks, rec.events["clicks"])


def test_other_programs_accept_exported_events(exported):
    _, path = exported
    inspector = pytest.importorskip("nwbinspector")
    assert not [found for found in inspector.inspect_nwbfile(path) if "clicks" in (found.object_name or "")]
    file = pytest.importorskip("pynapple").load_file(path)
    assert file["clicks_events_0"].t.tolist() == [1.25, 1.25, 1.75, 9.5]
    file.close()


def test_events_stored_as_intervals_come_back(exported):
    """lipsim 0.1.0 wrote them so."""
    rec, path = exported
    with pynwb.NWBHDF5IO(path, "r") as reader:
        file = reader.read()
        events = file.processing.pop("behavior")["clicks_events_0"].to_dataframe()
        times = events.pop("event_times")
        file.add_time_intervals(intervals("clicks_events_0", times, times, **events))
        with pynwb.NWBHDF5IO(old := path.with_name("old.nwb"), "w") as writer:
            writer.export(reader, file)
    with h5py.File(old, "a") as file:
        file["scratch/lipsim"][()] = file["scratch/lipsim"][()].replace(b"event_times", b"start_time")
    pd.testing.assert_frame_equal(ls.io.read(old).events["clicks"], rec.events["clicks"])


def test_an_export_says_which_facts_are_placeholders(tmp_path, cli):
    ls.Recording({"rt": [0.5]}).save(tmp_path / "a.h5")
    command = ["export", tmp_path / "a.h5", "-o", tmp_path / "a.nwb", "--force"]
    said = cli(*command)[2]
    with h5py.File(tmp_path / "a.nwb") as file:
        assert said.count("is a placeholder") == file["session_description"][()].count(b"placeholder") == 2
    advice = [word for pair in re.findall(r"set (--\S+) (\S+)", said) for word in pair]
    assert cli(*command, *advice)[::2] == (0, "")
    with h5py.File(tmp_path / "a.nwb") as file:
        assert b"placeholder" not in file["session_description"][()]
        assert file["general/subject/age"][()] == b"P6Y"


EXTENDED = """
import datetime, pynwb
from pynwb.spec import NWBGroupSpec, NWBNamespaceBuilder
space = NWBNamespaceBuilder("A lab's types", "ndx-lab", version="0.1.0")
space.include_namespace("core")
space.add_spec("lab.yaml", NWBGroupSpec("Trials", neurodata_type_def="Lab", neurodata_type_inc="TimeIntervals"))
space.export("space.yaml")
pynwb.load_namespaces("space.yaml")
file = pynwb.NWBFile("test", "test", datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC))
file.trials = pynwb.get_class("Lab", "ndx-lab")(name="trials", description="Trials")
file.add_trial(start_time=1.0, stop_time=2.0)
file.add_unit(spike_times=[1.5])
with pynwb.NWBHDF5IO("lab.nwb", "w") as writer:
    writer.write(file)
"""


@pytest.mark.filterwarnings("ignore:.*is a placeholder")
def test_a_labs_own_types_are_read_and_stay_out_of_later_exports(tmp_path):
    subprocess.run([sys.executable, "-c", EXTENDED], cwd=tmp_path, check=True)
    rec = ls.io.read_nwb(tmp_path / "lab.nwb")
    assert rec.train(0, 0).tolist() == [0.5]
    ls.io.write_nwb(rec, tmp_path / "ours.nwb")
    assert "ndx-lab" not in pynwb.NWBHDF5IO.get_namespaces(tmp_path / "ours.nwb")
