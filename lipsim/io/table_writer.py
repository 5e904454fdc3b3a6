"""Write a recording as plain tables."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike, atomic_output, check_output
from lipsim._support.messages import suggest
from lipsim._support.tables import write_csv
from lipsim.recording import Recording, Spikes

from .options import library


def write_tables(
    rec: Recording, folder: PathLike, overwrite: bool = False, *, format: str = "csv"
) -> list[Path]:
    """Write tables to a folder, as "csv" or "parquet", and list the files.

    `trials` and `units` number their rows from 0 in the columns `trial` and `unit`. `spikes` has trial, unit
    and time, in seconds on the trial's clock. `trains` has a row, with its count, for each pair that was
    recorded, and so tells silence from absence. Each table of events is `events_NAME`.
    """
    if format not in (formats := ("csv", "parquet")):
        raise ValueError(f"Tables cannot be written as {format!r}; {suggest(format, formats)}")
    parquet = library("pyarrow.parquet", "lipsim[tables]") if format == "parquet" else None
    spikes, tables = rec.spikes, {"trials": _numbered(rec.trials, "trial")}
    tables |= {f"events_{quote(name, safe='')}": table for name, table in rec.events.items()}
    if len(rec.units):
        tables["units"] = _numbered(rec.units, "unit")
        tables["trains"] = pd.DataFrame({"trial": spikes.trial, "unit": spikes.unit, "count": spikes.count})
    names = [*tables, "spikes"] if len(rec.units) else list(tables)
    paths = {name: check_output(Path(folder) / f"{name}.{format}", overwrite) for name in names}
    if "spikes" in paths:
        with atomic_output(paths["spikes"], overwrite) as scratch:
            if parquet:
                import pyarrow

                schema = pyarrow.schema({"trial": "int32", "unit": "int32", "time": "float64"})
                with parquet.ParquetWriter(scratch, schema) as writer:
                    for block in _spike_rows(spikes):
                        writer.write_table(pyarrow.Table.from_pandas(block, schema))
            else:
                with scratch.open("w") as file:
                    file.writelines(_spike_lines(spikes))
    for name, table in tables.items():
        if parquet:
            with atomic_output(paths[name], overwrite) as scratch:
                table.to_parquet(scratch, index=False)
        else:
            write_csv(table, paths[name], overwrite)
    return list(paths.values())


def _numbered(table: pd.DataFrame, noun: str) -> pd.DataFrame:
    numbered = table.rename(columns={noun: f"source_{noun}"})
    numbered.insert(0, noun, np.arange(len(table)))
    return numbered


def _spike_rows(spikes: Spikes) -> Iterator[pd.DataFrame]:
    for rows, times in spikes.blocks():
        trial, unit = (np.repeat(some[rows], spikes.count[rows]) for some in (spikes.trial, spikes.unit))
        yield pd.DataFrame({"trial": trial, "unit": unit, "time": times / 1e6})


def _spike_lines(spikes: Spikes) -> Iterator[str]:
    """The text of `_spike_rows`. Formatting a train's labels only once is several times faster than pandas."""
    yield "trial,unit,time\n"
    for rows, times in spikes.blocks(1 << 16):
        texts = map(repr, (times / 1e6).tolist())
        for trial, unit, count in np.transpose(
            [spikes.trial[rows], spikes.unit[rows], spikes.count[rows]]
        ).tolist():
            if count:
                labels = f"{trial},{unit},"
                yield labels + f"\n{labels}".join(islice(texts, count)) + "\n"
