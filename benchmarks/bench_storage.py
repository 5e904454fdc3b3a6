"""Write and read 16 M spikes beside pynwb given ready-made columns, and load 500,000 trials beside plain h5py."""

import itertools
import tempfile
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pynwb
from harness import Row, best_time
from hdmf.common import VectorData, VectorIndex

import lipsim as ls

Columns = Mapping[str, np.ndarray]


def write_nwb(path: Path, trials: Columns, units: Columns) -> None:
    """Columns go by their names in the file. One that ends in _index follows the one that it indexes."""

    def columns(table: Columns) -> list[VectorData]:
        made = []
        for name, data in table.items():
            if name.endswith("_index"):
                made.append(VectorIndex(name=name, data=data, target=made[-1]))
            else:
                made.append(VectorData(name=name, description="s", data=data))
        return made

    file = pynwb.NWBFile("benchmark", "benchmark", datetime.now(UTC))
    ids = np.arange(len(units["spike_times_index"]))
    file.units = pynwb.misc.Units(name="units", id=ids, columns=columns(units))
    ids = np.arange(len(trials["start_time"]))
    file.trials = pynwb.epoch.TimeIntervals(name="trials", id=ids, columns=columns(trials))
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(file)


def plain_columns(group: h5py.Group) -> dict[str, np.ndarray]:
    """A group's datasets in order of name, with text decoded."""
    text = {name for name in group if h5py.check_string_dtype(group[name].dtype)}
    return {
        name: (group[name].asstr() if name in text else group[name])[:]
        for name in sorted(group)
        if name != "id"
    }


def ready_made(path: Path) -> tuple[Columns, Columns]:
    """The trials' and units' columns in an NWB file, with which `write_nwb` writes the same data."""
    with h5py.File(path) as file:
        return plain_columns(file["intervals/trials"]), plain_columns(file["units"])


def plain_load(path: Path) -> tuple[pd.DataFrame, Columns]:
    """A recording's trial table and spikes, with no check but HDF5's checksums."""
    with h5py.File(path) as file:
        return pd.DataFrame(plain_columns(file["trials"]), copy=False), plain_columns(file["spikes"])


def bare_load(path: Path) -> list[np.ndarray]:
    """The same datasets as arrays, with text left as bytes."""
    with h5py.File(path) as file:
        return [dataset[:] for group in ("trials", "spikes") for dataset in file[group].values()]


def many_trials() -> ls.Recording:
    """500,000 trials of the dots task with two slow units."""
    rates = {
        f"neurons.{name}": getattr(ls.preset("plain-dots").neurons, name) / 4 for name in ("baseline", "gain")
    }
    model = ls.preset("plain-dots").replace(
        rates | {"evidence.units": 0, "neurons.units": 2, "neurons.dip": 0}
    )
    return ls.simulate(model, 500_000, seed=1, progress=False)


def load_rows(folder: Path) -> Iterator[Row]:
    many_trials().save(path := folder / "many.h5")
    rec = ls.load(path)
    trials, spikes = plain_load(path)
    same = np.array_equal(rec.spikes.times, spikes["times"]) and rec.trials["rt"].equals(trials["rt"])
    ours = best_time(lambda: ls.load(path).spikes.times)
    theirs = best_time(lambda: plain_load(path))
    checks = "the same table and spikes, which the peer does not check"
    name = "`load` of 500,000 trials, with every spike"
    yield Row(name, ours, "h5py and pandas", theirs, 1, checks, same)
    checks = "the peer makes the same reads, but checks no value and builds no table"
    yield Row(name, ours, "plain h5py", best_time(lambda: bare_load(path)), 1, checks, same)


def rows() -> Iterator[Row]:
    rec = ls.sample_spikes(np.full((2000, 1), 40), 1, 200, seed=1)
    unit, trial = (np.repeat(column, rec.spikes.count) for column in (rec.spikes.unit, rec.spikes.trial))
    times = (rec.spikes.times / 1e6 + 2 * trial)[np.argsort(unit.astype(np.uint8), kind="stable")]
    start, ends = 2.0 * np.arange(2000), np.cumsum(np.bincount(unit))
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder) / f"{number}.nwb" for number in itertools.count())

        def ours() -> np.ndarray:
            path = next(paths)
            rec.save(path)
            return ls.load(path).spikes.times

        def theirs() -> None:
            path = next(paths)
            spans = {"start_time": start, "stop_time": start + 1}
            write_nwb(path, spans, {"spike_times": times, "spike_times_index": ends})
            with pynwb.NWBHDF5IO(path) as io:
                file = io.read()
                (
                    file.units.spike_times.data[:],
                    file.units.spike_times_index.data[:],
                    file.trials.to_dataframe(),
                )

        exact = np.array_equal(ours(), rec.spikes.times)
        size = (Path(folder) / "0.nwb").stat().st_size / rec.spikes.total
        checks = f"{'exact' if exact else 'NOT exact'}, with checksums, {size:.2f} bytes a spike"
        yield Row(
            "Write and read 16 M spikes",
            best_time(ours),
            "pynwb",
            best_time(theirs),
            1.5,
            checks,
            exact and size <= 4.5,
        )
        yield from load_rows(Path(folder))
