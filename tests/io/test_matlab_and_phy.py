import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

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
