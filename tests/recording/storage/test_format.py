import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.recording import verify

PLAIN = {
    "trials/start": [0.0, -1.0],
    "trials/stop": [1.0, 1.0],
    "trials/choice": np.array([1, -1], ">i2"),
    "units/area": ["LIP", "MT"],
    "units/target": [1, -1],
    "spikes/trial": [0, 0, 1],
    "spikes/unit": [0, 1, 1],
    "spikes/count": [2, 0, 1],
    "spikes/times": [0, 1_000_000, -5],
}


def write_plain(path, changes=None, **attrs):
    with h5py.File(path, "w") as file:
        file.attrs.update({"format": "lipsim", "version": 1} | attrs)
        for name, values in (PLAIN | (changes or {})).items():
            if values is not None:
                file[name] = values
    return path


@pytest.fixture
def saved(tmp_path):
    model = ls.preset("dots").replace({"evidence.units": 2, "neurons.units": 2})
    rec = ls.simulate(model, 12, seed=1, truth=True, dt=0.01)
    rec.events["clicks"] = pd.DataFrame(
        {"trial": [0, 3, 3], "time": [0.1, 0.2, 0.3], "side": ["L", "R", "L"]}
    )
    rec.save(tmp_path / "a.h5")
    return rec, tmp_path / "a.h5"


def contents(rec):
    tables = [table.to_csv() for table in (rec.trials, rec.units, *rec.events.values())]
    spikes = [getattr(rec.spikes, name).tolist() for name in ("trial", "unit", "count", "times")]
    truth = {
        name: (trace.dt, trace.start, trace.count.tolist(), trace.values.tolist())
        for name, trace in rec.truth.items()
    }
    return tables, spikes, truth, rec.attrs


def test_round_trip_and_layout(saved):
    rec, path = saved
    assert contents(ls.load(path)) == contents(rec)
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        datasets = [file[name] for name in names if isinstance(file[name], h5py.Dataset)]
        assert all(dataset.fletcher32 and dataset.dtype.kind != "O" for dataset in datasets)
        assert {dataset.dtype for dataset in file["spikes"].values()} == {np.dtype("int32")}
        assert (file.attrs["format"], file.attrs["version"]) == (b"lipsim", 1)


def test_a_file_written_with_plain_h5py(tmp_path):
    rec = ls.load(write_plain(tmp_path / "a.h5"))
    assert rec.trials.outcome.tolist() == ["choice", "none"]
    assert rec.units.area.tolist() == ["LIP", "MT"]
    assert [rec.train(0, 0).tolist(), rec.train(0, 1).tolist(), rec.train(1, 1).tolist()] == [
        [0, 1],
        [],
        [-5e-6],
    ]
    with pytest.raises(ValueError, match="not recorded"):
        rec.train(1, 0)


@pytest.mark.parametrize(
    ("name", "values", "message"), [("choice", [-1, 1], "coded"), ("rt", [700, 800], "millisec")]
)
def test_a_plain_file_in_another_coding_is_refused(tmp_path, name, values, message):
    changes = dict.fromkeys(PLAIN) | {f"trials/{name}": values * 20}
    with pytest.raises(ls.FormatError, match=message):
        ls.load(write_plain(tmp_path / "a.h5", changes))


def test_behaviour_alone_has_no_units_or_spikes(tmp_path):
    ls.Recording({"rt": [0.5]}).save(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        assert list(file) == ["trials"]
    assert ls.load(tmp_path / "a.h5").spikes.total == 0


text = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)


@given(
    name=text.map("x{}".format) | st.sampled_from(["a/b", ".", "..", "/", "50%"]),
    labels=st.lists(text | st.none(), min_size=1),
)
def test_any_text_stays_text(tmp_path_factory, name, labels):
    path = tmp_path_factory.mktemp("text") / "a.h5"
    labels = [*labels, "Zürich 猴", "<script>", "=1+1", "007"]
    ls.Recording({"zz_first": range(len(labels)), name: labels}).save(path)
    trials = ls.load(path).trials
    assert list(trials) == ["zz_first", name]
    assert [None if pd.isna(label) else label for label in trials[name]] == labels


def test_pandas_own_types_are_stored_as_plain_ones(tmp_path):
    table = {
        "nullable": pd.array([1, None], "Int64"),
        "category": pd.Categorical(["b", "a"]),
        "flag": [True, False],
        "big": np.array([2**63 + 1, 0], np.uint64),
        "day": pd.to_datetime(["2020-01-02", None]),
    }
    ls.Recording(table).save(tmp_path / "a.h5")
    expected = (
        "nullable,category,flag,big,day\n1.0,b,True,9223372036854775809,2020-01-02 00:00:00\n,a,False,0,\n"
    )
    assert ls.load(tmp_path / "a.h5").trials.to_csv(index=False, lineterminator="\n") == expected
    with pytest.raises(ValueError, match="events"):
        ls.Recording({"clicks": [[1, 2], [3]]}).save(tmp_path / "b.h5")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trials/choice": [1]}, "differ in length"),
        ({"trials/stop": None}, "`start` and `stop`"),
        ({"trials/stop": [1.0, -2.0]}, "stop before its start"),
        ({"trials/rt": [[1.0], [1.0]]}, "1-D"),
        ({"trials/outcome": ["choice", "oops"]}, "unknown outcome"),
        ({"spikes/count": None}, "count is missing"),
        ({"spikes/count": [2, 0, 2]}, "add up to 4"),
        ({"spikes/count": [2, -1, 2]}, "negative"),
        ({"spikes/unit": [0, 1, 2**32]}, "no known unit"),
        ({"spikes/unit": [1, 0, 1]}, "out of order"),
        ({"spikes/times": [0.0, 1.0, 0.5]}, "microseconds"),
        ({"units/area": None, "units/target": None}, "both /units and /spikes"),
        ({"events/clicks/trial": [2], "events/clicks/time": [0.1]}, "no known trial"),
    ],
)
def test_inconsistent_files_are_refused_at_load(tmp_path, changes, message):
    with pytest.raises(ls.FormatError, match=f"is inconsistent.*{message}"):
        ls.load(write_plain(tmp_path / "a.h5", changes))


@pytest.mark.parametrize(
    ("times", "message"), [([5, 4, 0], "fall within a train"), ([0, 1_000_001, 0], "outside")]
)
def test_bad_spikes_raise_only_when_read(tmp_path, times, message):
    rec = ls.load(write_plain(tmp_path / "a.h5", {"spikes/times": times}))
    assert rec.select(trials=[1]).spikes.times.tolist() == [0]
    with pytest.raises(ls.FormatError, match=message):
        verify(rec)


def test_other_files_are_named_for_what_they_are(tmp_path, saved):
    path = tmp_path / "b.h5"
    with pytest.raises(FileNotFoundError):
        ls.load(path)
    for attrs, message in (({"version": 2}, "newer.*upgrade"), ({"format": "nwb"}, "not a lipsim recording")):
        with pytest.raises(ls.FormatError, match=message):
            ls.load(write_plain(path, **attrs))
    whole = saved[1].read_bytes()
    for data, message in (
        (b"rt,choice\n", "not an HDF5"),
        (b"", "truncated"),
        (whole[:30], "truncated"),
        (whole[:-9], "truncated"),
    ):
        path.write_bytes(data)
        with pytest.raises(ls.FormatError, match=message):
            ls.load(path)


def test_no_flipped_byte_changes_the_data_unnoticed(tmp_path, saved):
    rec, path = saved
    whole, expected, caught = path.read_bytes(), contents(rec), 0
    for position in np.random.default_rng(1).choice(len(whole), 150, replace=False):
        damaged = bytearray(whole)
        damaged[position] ^= 0x10
        path.write_bytes(damaged)
        try:
            assert contents(ls.load(path)) == expected  # The byte was padding.
        except ls.FormatError as error:
            caught += "corrupt" in str(error)
    assert caught > 75


def test_a_damaged_chunk_of_spikes_is_refused_and_the_others_are_read(tmp_path):
    rec = ls.sample_spikes(np.full((300, 1), 40), 1, 10, seed=1)
    rec.save(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        chunks = file["spikes/times"].id
        last = chunks.get_chunk_info(chunks.get_num_chunks() - 1).byte_offset
    damaged = bytearray((tmp_path / "a.h5").read_bytes())
    damaged[last] ^= 1  # One microsecond, which no other check could notice.
    (tmp_path / "a.h5").write_bytes(damaged)
    loaded = ls.load(tmp_path / "a.h5")
    np.testing.assert_array_equal(loaded.train(0, 0), rec.train(0, 0))
    with pytest.raises(ls.FormatError, match="corrupt"):
        verify(loaded)


def test_threads_can_write_and_read_files_at_once(tmp_path):
    rec = ls.sample_spikes(np.full((300, 1), 40), 1, 10, seed=1)
    rec.save(tmp_path / "shared.h5")

    def round_trip(number):
        ls.load(tmp_path / "shared.h5").save(tmp_path / f"{number}.h5")
        return np.array_equal(ls.load(tmp_path / f"{number}.h5").spikes.times, rec.spikes.times)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(60)))


def test_an_existing_file_is_replaced_only_on_request_even_by_itself(saved):
    rec, path = saved
    loaded, stale = ls.load(path).select("coherence > 0"), ls.load(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        loaded.save(path)
    loaded.save(path, overwrite=True)
    assert contents(loaded) == contents(ls.load(path)) == contents(rec.select("coherence > 0"))
    with pytest.raises(ls.FormatError, match="changed"):
        verify(stale)


OVERWRITE = """
import os, resource, signal, sys, numpy as np, lipsim as ls
from lipsim.recording.storage.writer import Writer
rec = ls.Recording.from_spikes({"start": [0], "stop": [1]}, np.linspace(0, 1, 1_000_000))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("mishap", "code", "message"),
    [
        ("Writer.add_spikes = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))", 1, "disk is full"),
    ],
)
def test_a_kill_or_full_disk_leaves_the_old_file(saved, mishap, code, message):
    path = saved[1]
    before = path.read_bytes()
    script = f"{OVERWRITE}{mishap}\nrec.save(sys.argv[1], overwrite=True)"
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr
    assert path.read_bytes() == before
    assert [file.name for file in path.parent.glob("[!.]*")] == ["a.h5"]


def test_a_file_system_without_locks_gets_its_own_remedy(saved, monkeypatch):
    real = h5py.File

    def without_locks(*args, locking=None, **options):
        if locking is not False and os.environ.get("HDF5_USE_FILE_LOCKING") != "FALSE":
            raise OSError(
                errno.ENOLCK, "Unable to open file (unable to lock file, errno = 37, No locks available)"
            )
        return real(*args, **options)

    monkeypatch.setattr(h5py, "File", without_locks)
    rec, path = saved
    rec.save(path.with_name("b.h5"))
    with pytest.raises(OSError, match="HDF5_USE_FILE_LOCKING=FALSE"):
        ls.load(path)
    monkeypatch.setenv("HDF5_USE_FILE_LOCKING", "FALSE")
    assert contents(ls.load(path.with_name("b.h5"))) == contents(rec)


def test_a_file_open_for_writing_elsewhere(saved):
    hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input(); file.close()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, saved[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        with pytest.raises(OSError, match="open for writing in another process"):
            ls.load(saved[1])
        writer.communicate(b"\n")


def test_the_factors_and_missing_values_that_r_writes(tmp_path):
    """These are hdf5r's types and codes, and rhdf5's for `rewarded`."""
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file.attrs.update(format="lipsim", version=1)
        logical = h5py.enum_dtype({"FALSE": 0, "TRUE": 1, "NA": 2})
        file["trials/correct"] = np.array([1, 0, 2], logical)
        file["trials/cued"] = np.array([1, 0, 1], logical)
        file["trials/cue"] = np.array([2, 1, 3], h5py.enum_dtype({"high": 1, "low": 2}))
        file["trials/choice"] = np.array([0, 1, -(2**31)], np.int32)
        file["trials/block"] = np.array([1, -(2**31), 3], np.int32)
        file["trials/rewarded"] = np.array([1, 0, -128], np.int8)
        file["trials/rewarded"].attrs["storage.mode"] = "logical"
    expected = {
        "correct": [1, 0, np.nan],
        "cued": [True, False, True],
        "cue": ["low", "high", np.nan],
        "choice": [0, 1, -1],
        "block": [1, np.nan, 3],
        "rewarded": [1, 0, np.nan],
    }
    pd.testing.assert_frame_equal(ls.load(tmp_path / "r.h5").trials[list(expected)], pd.DataFrame(expected))
