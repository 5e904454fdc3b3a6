"""Write a recording as plain tables."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike
from lipsim._support.folders import ResultsFolder, untouched_since
from lipsim._support.messages import suggest
from lipsim._support.tables import write_csv
from lipsim.recording import Recording, Spikes
from lipsim.recording.trials import check_spike_times

from ..options import library

_FORMATS = ("csv", "parquet")


def write_tables(
    rec: Recording, folder: PathLike, overwrite: bool = False, *, format: str = "csv"
) -> list[Path]:
    """Write tables to a folder, as "csv" or "parquet", and list the files.

    `trials` and `units` number their rows from 0 in the columns `trial` and `unit`. `spikes` has trial, unit
    and time, in seconds on the trial's clock. `trains` has a row, with its count, for each pair that was
    recorded, and so tells silence from absence. Each table of events is `events_NAME`.
    With `overwrite`, they replace everything that an earlier run wrote in the folder.
    """
    if format not in _FORMATS:
        raise ValueError(f"Tables cannot be written as {format!r}; {suggest(format, _FORMATS)}")
    if format == "parquet":
        library("pyarrow.parquet", "lipsim[tables]")
    check_spike_times(rec.trials, "An export")
    spikes = rec.spikes
    tables = {"trials": _numbered(rec.trials, "trial")}
    tables |= {f"events_{quote(name, safe='')}": table for name, table in rec.events.items()}
    if len(rec.units):
        tables["units"] = _numbered(rec.units, "unit")
        tables["trains"] = pd.DataFrame({"trial": spikes.trial, "unit": spikes.unit, "count": spikes.count})
    names = [f"{name}.{format}" for name in ([*tables, "spikes"] if len(rec.units) else tables)]
    target = ResultsFolder(folder, overwrite, _earlier_export, names)
    with target.replacing() as new:
        for name, table in tables.items():
            if format == "parquet":
                table.to_parquet(new / f"{name}.parquet", index=False)
            else:
                write_csv(table, new / f"{name}.csv")
        if len(rec.units):
            _write_spikes(spikes, new / f"spikes.{format}")
    return [target.path / name for name in names]


def _earlier_export(folder: Path) -> dict[str, bool]:
    """Only lipsim writes `trains` beside `spikes` with just these columns. Trials alone could be anyone's."""
    found = {}
    for format in _FORMATS:
        trains = folder / f"trains.{format}"
        spikes = folder / f"spikes.{format}"
        if _columns(trains) == ["trial", "unit", "count"] and _columns(spikes) == ["trial", "unit", "time"]:
            for name in ("trains", "spikes", "trials", "units"):
                file = folder / f"{name}.{format}"
                first = "unit" if name == "units" else "trial"
                found[file.name] = _columns(file)[:1] == [first] and untouched_since(file, trains)
            # Nothing says whose these are, and left here they would pass for the new export's.
            found |= {file.name: False for file in folder.glob(f"events_*.{format}")}
    return found


def _columns(file: Path) -> list[str]:
    try:
        if file.suffix == ".parquet":
            from pyarrow import parquet

            return parquet.read_schema(file).names
        return list(pd.read_csv(file, nrows=0))
    except (OSError, ValueError, ImportError):
        return []


def _write_spikes(spikes: Spikes, file: Path) -> None:
    if file.suffix == ".csv":
        with file.open("wb") as text:
            text.writelines(_spike_lines(spikes))
        return
    import pyarrow
    from pyarrow import parquet

    schema = pyarrow.schema({"trial": "int32", "unit": "int32", "time": "float64"})
    with parquet.ParquetWriter(file, schema) as writer:
        for rows, times in spikes.blocks():
            trial, unit = (np.repeat(some[rows], spikes.count[rows]) for some in (spikes.trial, spikes.unit))
            writer.write_table(pyarrow.table([trial, unit, times / 1e6], schema=schema))


def _numbered(table: pd.DataFrame, noun: str) -> pd.DataFrame:
    numbered = table.rename(columns={noun: f"source_{noun}"})
    numbered.insert(0, noun, np.arange(len(table)))
    return numbered


def _spike_lines(spikes: Spikes) -> Iterator[bytes]:
    """A line for each spike. Looking its parts up in tables is ten times as fast as formatting each time."""
    yield b"trial,unit,time\n"
    digits = np.array([b"%03d" % number for number in range(1000)])
    last_digits = np.strings.rstrip(digits, b"0")
    # The second half serves a time without microseconds, whose zeros then trail.
    milliseconds = np.concatenate([digits, [b"0"], last_digits[1:]]).astype("S4")
    microseconds = np.strings.add(last_digits, b"\n")
    for rows, times in spikes.blocks(1 << 16):
        filled = np.flatnonzero(spikes.count[rows]) + rows.start
        trains = zip(spikes.trial[filled].tolist(), spikes.unit[filled].tolist(), strict=True)
        labels = np.array([b"%d,%d," % train for train in trains], bytes)
        whole, fraction = np.divmod(np.abs(times), 1_000_000)
        milli, micro = np.divmod(fraction, 1000)
        n_whole = whole.max(initial=0) + 1
        seconds = np.array([b"%s%d." % (sign, number) for sign in (b"", b"-") for number in range(n_whole)])
        parts = [
            labels.repeat(spikes.count[filled]),
            seconds.take(whole + n_whole * (times < 0)),
            milliseconds.take(milli + 1000 * (micro == 0)),
            microseconds.take(micro),
        ]
        yield np.rec.fromarrays(parts).tobytes().translate(None, b"\0")  # Short parts are padded with zeros.
