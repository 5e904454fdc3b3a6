import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import lipsim as ls


def cell(items, *shape):
    return np.fromiter((np.array(item, ">u2", ndmin=2) for item in items), object).reshape(shape)


def save_v73(path, variables):
    """MATLAB's HDF5 layout: transposed arrays, cells as references, and an empty array as its dimensions."""

    def put(name, value):
        data = value = np.atleast_2d(value)
        if value.dtype == object:
            refs = [put(f"#refs#/{id(item)}", item).ref for item in value.ravel()]
            data = np.array(refs, h5py.ref_dtype).reshape(value.shape)
        node = file.create_dataset(name, data=data.T if value.size else np.zeros(2, np.uint64))
        node.attrs["MATLAB_class"] = np.bytes_("cell" if value.dtype == object else "double")
        if not value.size:
            node.attrs["MATLAB_empty"] = 1
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(name, value)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
@pytest.mark.parametrize(
    ("trains", "shape"),
    [
        ([[]], (1, 1)),
        ([[5]], (1, 1)),
        ([[5], []], (1, 2)),
        ([[5], []], (2, 1)),
        ([[5], [], [7, 800], [], [], [9]], (3, 2)),
    ],
)
def test_cells_keep_their_shape(tmp_path, save, trains, shape):
    save(tmp_path / "a.mat", {"x": np.tile([0.0, 1000], (shape[0], 1)), "Spikes": cell(trains, *shape)})
    rec = ls.io.read_matlab(tmp_path / "a.mat", columns={"start": "x(:,1)", "stop": "x:2"}, time_unit="ms")
    assert (len(rec.trials), len(rec.units)) == shape
    assert [(rec.spikes[row] / 1000).tolist() for row in range(len(trains))] == trains


def test_struct_arrays_and_the_list_of_contents(tmp_path):
    rows = np.array([(0.5, "L"), (np.empty(0), ""), (0.7, "R")], [("RT", object), ("side", object)])
    scipy.io.savemat(tmp_path / "a.mat", {"data": rows})
    trials = ls.io.read(tmp_path / "a.mat", columns={"choice": "side"}, choices="L,R").trials
    np.testing.assert_array_equal(trials[["rt", "choice"]], [[0.5, 0], [np.nan, -1], [0.7, 1]])
    with pytest.raises(ValueError, match=r"holds data.RT \(1×3 cell\), data.side"):
        ls.io.read(tmp_path / "a.mat", columns={"choice": "answer"})


def test_roitman_imports_with_options_alone(data_folder, roitman):
    names = {
        "unit": 1,
        "coherence": 3,
        "direction": 4,
        "choice": 5,
        "correct": 6,
        "stim_on": 7,
        "start": 7,
        "stop": 8,
    }
    columns = {name: f"x:{number}" for name, number in names.items()} | {"spikes": "s"}
    options = {"time_unit": "ms", "coherence_unit": "permille", "choices": [2, 1], "pad": (0.1, 0.3)}
    rec = ls.io.read(data_folder / "roitman2002_lip/T1RT.mat", columns=columns, **options)
    for name in ("trial", "unit", "count", "times"):
        np.testing.assert_array_equal(getattr(rec.spikes, name), getattr(roitman.spikes, name))
    pd.testing.assert_frame_equal(*(some.trials[["coherence", "choice"]] for some in (rec, roitman)))


def test_phy(tmp_path):
    np.save(
        tmp_path / "spike_times.npy",
        np.array([[2_160_000_003], [2_160_000_000], [2_160_000_030], [9]], np.uint64),
    )
    np.save(tmp_path / "spike_clusters.npy", np.array([7, 7, 0, 9], np.int32))
    (tmp_path / "params.py").write_text("raise SystemExit\r\nsample_rate = 30000.\r\n")
    (tmp_path / "cluster_group.tsv").write_text("cluster_id\tgroup\n7\tgood\n9\tnoise\n")
    trials = pd.DataFrame({"start": [72_000.0], "stop": [72_001.0]})
    rec = ls.io.read_phy(tmp_path, trials)
    assert rec.units[["unit_id", "label"]].to_numpy().tolist() == [[0, "unlabelled"], [7, "good"]]
    assert rec.spikes.times.tolist() == [1000, 0, 100]
    assert "1 in clusters labelled noise" in rec.attrs["left_out"]
    assert len(ls.io.read_phy(tmp_path, trials, labels="good").units) == 1
    np.save(tmp_path / "spike_clusters.npy", np.array([{}] * 4))
    with pytest.raises(ValueError, match="pickled"):
        ls.io.read_phy(tmp_path, trials)


def test_a_real_struct_array_of_cells(data_folder):
    columns, constants = {"choice": "pokedR", "stop": "T"}, {"start": -0.5}
    rec = ls.io.read(
        data_folder / "brody_clicks/T103_303075.mat", columns=columns, constants=constants, pad=(0, 1.5)
    )
    assert (len(rec.trials), len(rec.units), rec.spikes.total) == (461, 7, 113_459)


def cells(arrays):
    return np.fromiter((np.array(array, ndmin=2) for array in arrays), object)


def test_whole_doubles_that_matlab_narrowed_are_doubles(tmp_path):
    narrow = {"choice": [0, 1], "left": [3, 3], "right": [9, 1], "subject": [4, 4]}
    scipy.io.savemat(tmp_path / "a.mat", {name: np.uint8(values) for name, values in narrow.items()})
    trials = ls.io.read(tmp_path / "a.mat").trials
    assert (trials.left.dtype, (trials.left - trials.right).tolist()) == (float, [-6, 2])
    assert trials.subject.astype(str).tolist() == ["4", "4"]


@pytest.mark.parametrize(("width", "as_matrix"), [(0.001, False), (0.1, False), (0.001, True)])
def test_rasters_are_refused_until_they_are_times(tmp_path, width, as_matrix):
    counts = np.random.default_rng(0).poisson(40 * width, (20, round(3 / width)))
    counts = np.minimum(counts, 1).astype(bool) if width < 0.01 else counts
    variables = {"start": np.zeros(20), "stop": np.full(20, 3)}
    scipy.io.savemat(tmp_path / "a.mat", variables | {"spikes": counts if as_matrix else cells(counts)})
    with pytest.raises(ValueError, match="raster"):
        ls.io.read(tmp_path / "a.mat")
    times = [(np.repeat(np.arange(1, row.size + 1), row) - 0.5) * width for row in counts]
    scipy.io.savemat(tmp_path / "a.mat", variables | {"spikes": cells(times)})
    assert ls.io.read(tmp_path / "a.mat").spikes.count.tolist() == counts.sum(axis=1).tolist()


def test_behaviour_alone_from_a_file_with_spikes(tmp_path):
    variables = {"choice": [0, 1], "spikes": cells([[0.1, 0.2], [0.3]])}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    rec = ls.io.read(tmp_path / "a.mat")
    assert (rec.trials.choice.tolist(), len(rec.units)) == ([0, 1], 0)
    assert "the spikes in spikes are not read" in rec.attrs["import_notes"]
    span = {"start": 0, "stop": 1}
    assert ls.io.read(tmp_path / "a.mat", constants=span).spikes.total == 3
    assert not len(ls.io.read(tmp_path / "a.mat", "none", constants=span).units)


def test_cells_of_click_times_are_events(tmp_path):
    clicks = {"L": cells([[0, 0.2], []]), "R": cells([[0], [0.1]])}
    scipy.io.savemat(tmp_path / "a.mat", {"choice": [0, 1], "clicks": clicks})
    events = ls.io.read(tmp_path / "a.mat", events={"clicks": "clicks.L,R"}).events["clicks"]
    assert events.to_numpy().tolist() == [[0, 0, -1], [0, 0, 1], [0, 0.2, -1], [1, 0.1, 1]]


def test_real_clicks_import_with_options_alone(data_folder):
    path = data_folder / "brody_clicks/T103_303075.mat"
    rec = ls.io.read(path, columns={"choice": "pokedR"}, events={"clicks": "leftbups,rightbups"})
    raw = scipy.io.loadmat(path, simplify_cells=True)["rawdata"]
    difference = [np.size(row["rightbups"]) - np.size(row["leftbups"]) for row in raw]
    assert rec.events["clicks"].groupby("trial")["value"].sum().tolist() == difference


TRAINS = [[0.1, 0.2], [2.5]]
ONE_CLOCK = {"start": [0, 2], "stop": [1, 3]}
OWN_CLOCKS = {"start": [0, 0], "stop": [1, 1]}


@pytest.mark.parametrize(
    ("variables", "step", "name", "counts"),
    [
        (ONE_CLOCK | {"a": {"spikes": [0.1]}, "b": {"spikes": [2.5]}}, ("could both be", 0), "", [1, 0]),
        (ONE_CLOCK | {"spikes": [[0.1, 7], [2.5, 7], [2.6, 7]]}, ("pick its column", 0), "", [1, 2]),
        (ONE_CLOCK | {"spikes": cells(TRAINS[::-1])}, ("trials or units", 0), "", [0, 2, 1, 0]),
        (OWN_CLOCKS | {"spikes": cells([[0.1], [], [], []]).reshape(2, 2)}, ("square", 0), "", [1, 0, 0, 0]),
    ],
)
def test_advice_on_matlab_spikes(tmp_path, follow, variables, step, name, counts):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    assert follow([tmp_path / "a.mat"], step, name=name).spikes.count.tolist() == counts


def test_advice_on_matlab_names(tmp_path, follow):
    scipy.io.savemat(tmp_path / "a.mat", {"s": cells([[0.1, 0.2, 2.5]]), "x": [[0.5, 0], [0.7, 1]]})
    with pytest.raises(ValueError, match=r"map them with.*x \(2×2"):
        ls.io.read(tmp_path / "a.mat")
    assert ls.io.read(tmp_path / "a.mat", columns={"rt": "x:1", "choice": "x(:,2)"}).trials.rt[1] == 0.7
    pd.DataFrame(ONE_CLOCK).to_csv(tmp_path / "t.csv", index=False)
    rec = follow([tmp_path / "t.csv", "--spikes", tmp_path / "a.mat"], ("no spike times", 0), name="s")
    assert rec.spikes.count.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("wrong", "message", "right"),
    [
        ({"rt": [0.5] * 3}, "differ in length", {"rt": [0.5] * 2}),
        ({"spikes": [0.1, 0.2, 2.5], "unit": [1, 1]}, "units number 2", {"unit": [1, 1, 1]}),
        ({"area": cells(["MT"] * 3)}, "give one each", {"area": "MT"}),
        ({"spikes": cells([[0.1]] * 12).reshape(3, 4)}, "are 2 trials", {"spikes": cells(TRAINS)}),
        ({"spikes": cells([np.eye(2) / 9, [2.5]])}, "a vector of times", {"spikes": cells(TRAINS)}),
        (
            {"spikes": np.fromiter([scipy.sparse.csc_array([TRAINS[0]]), np.array([2.5])], object)},
            "or full",
            {"spikes": cells(TRAINS)},
        ),
        (
            {"spikes": np.fromiter([cells([TRAINS[0], []]), cells([TRAINS[1]])], object)},
            "as many units on every trial",
            {"spikes": np.fromiter([cells([TRAINS[0]]), cells([TRAINS[1]])], object)},
        ),
    ],
)
def test_edits_that_a_matlab_file_is_asked_for(tmp_path, wrong, message, right):
    variables = ONE_CLOCK | {"spikes": cells(TRAINS)} | wrong
    scipy.io.savemat(tmp_path / "a.mat", variables)
    with pytest.raises(ValueError, match=message):
        ls.io.read(tmp_path / "a.mat")
    scipy.io.savemat(tmp_path / "a.mat", variables | right)
    assert ls.io.read(tmp_path / "a.mat").spikes.count.tolist() == [2, 1]


def sorting(folder, samples, clusters=0, **files):
    np.save(folder / "spike_times.npy", samples)
    np.save(folder / "spike_clusters.npy", np.zeros(len(samples), np.int32) + clusters)
    (folder / "params.py").write_text("sample_rate = 30000.\n")
    for name, text in files.items():
        (folder / f"cluster_{name.replace('_', '.')}").write_text(text)
    return folder


SORTED = "cluster_id\tKSLabel\n0\tgood\n1\tgood\n2\tmua\n"


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ({"info_tsv": "cluster_id\tgroup\tn_spikes\n0\tnoise\t50\n1\tmua\t9\n"}, ["good", "good", "mua"]),
        ({"info_tsv": "cluster_id\tgroup\n0\tnoise\n1\tnoise\n2\tgood\n"}, ["good", "good", "mua"]),
        ({"group_tsv": "cluster_id\tgroup\n0\tunsorted\n1\tmua\n"}, ["good", "mua", "mua"]),
        (
            {
                "group_csv": "cluster_id\tgroup\n0\tnoise\n1\tnoise\n",
                "group_tsv": "cluster_id\tgroup\n0\tmua\n",
            },
            ["mua", "good", "mua"],
        ),
    ],
    ids=["an old summary", "an old summary without counts", "unsorted", "an old CSV"],
)
def test_labels_are_those_that_phy_shows(tmp_path, files, labels):
    sorting(tmp_path, np.arange(3), np.arange(3), KSLabel_tsv=SORTED, **files)
    assert ls.io.read_phy(tmp_path, {"start": [0], "stop": [1]}).units.label.tolist() == labels


def test_a_summary_of_this_sorting_describes_its_clusters(tmp_path):
    sorting(tmp_path, np.arange(3), np.array([0, 0, 1]), info_tsv="id\tdepth\tn_spikes\n0\t40\t2\n1\t80\t1\n")
    assert ls.io.read_phy(tmp_path, {"start": [0], "stop": [1]}).units.depth.tolist() == [40, 80]


@pytest.mark.parametrize("kind", [np.uint64, np.uint32])
def test_an_unsigned_sample_before_the_first_is_left_out(tmp_path, kind):
    sorting(tmp_path, np.array([-12, 300, 63_000]).astype(kind))
    rec = ls.io.read_phy(tmp_path, ONE_CLOCK)
    assert (rec.spikes.times.tolist(), rec.attrs["spikes_left_out"]) == ([10_000, 100_000], 1)


def test_an_unsigned_sample_in_a_matlab_file_is_left_out(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"time": np.array([-12, 300, 63_000]).astype(np.uint64)})
    assert ls.io.read(
        ONE_CLOCK, tmp_path / "a.mat", time_unit={"spikes": "30000Hz"}
    ).spikes.count.tolist() == [1, 1]


@pytest.mark.parametrize(("kind", "limit"), [(np.int32, 2**31), (np.uint32, 2**32)])
def test_samples_that_wrapped_around_are_refused(tmp_path, kind, limit):
    samples = limit + 30_000 * np.arange(-10, 10) + 3000
    trials = {"start": samples / 30_000 - 0.1, "stop": samples / 30_000 + 0.1}
    stored = samples.astype(kind)
    with pytest.raises(ValueError, match=r"wrap around.*add 2³²"):
        ls.io.read_phy(sorting(tmp_path, stored), trials)
    mended = stored.astype(np.int64) + 2**32 * (np.arange(20) >= 10)
    assert ls.io.read_phy(sorting(tmp_path, mended), trials).spikes.count.tolist() == [1] * 20


def test_advice_on_phy_folders(tmp_path, follow):
    (folder := tmp_path / "sorted").mkdir()
    (sorting(folder, np.array([300, 63_000])) / "params.py").unlink()
    pd.DataFrame(ONE_CLOCK).to_csv(trials := tmp_path / "t.csv", index=False)
    for sources, message in (([folder], "phy folder as --spikes"), ([trials, tmp_path], "that phy opens")):
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            ls.io.read(*sources)
    with pytest.raises(ValueError, match="choose from unlabelled"):
        ls.io.read(trials, folder, labels="good")
    rec = follow([trials, "--spikes", folder, "--labels", "unlabelled"], ("sample_rate", 0))
    assert rec.spikes.times.tolist() == [10_000, 100_000]
