"""Write and read 16 M spikes, beside pynwb given ready-made columns."""

import itertools
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pynwb
from harness import Row, best_time
from hdmf.common import VectorData, VectorIndex

import lipsim as ls


def write_nwb(path: Path, start: np.ndarray, stop: np.ndarray, times: np.ndarray, ends: np.ndarray) -> None:
    file = pynwb.NWBFile("benchmark", "benchmark", datetime.now(UTC))
    column = VectorData(name="spike_times", description="s", data=times)
    index = VectorIndex(name="spike_times_index", data=ends, target=column)
    file.units = pynwb.misc.Units(name="units", id=np.arange(len(ends)), columns=[column, index])
    spans = [
        VectorData(name=name, description="s", data=data)
        for name, data in (("start_time", start), ("stop_time", stop))
    ]
    file.trials = pynwb.epoch.TimeIntervals(name="trials", id=np.arange(len(start)), columns=spans)
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(file)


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
            write_nwb(path, start, start + 1, times, ends)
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
