"""The readers: one for each format, and `read`, which picks by the file's name."""

from pathlib import Path

import pandas as pd

from lipsim._support.files import PathLike
from lipsim.recording import Recording

from .cutting import RawSpikes
from .formats import nwb_reader, phy
from .formats.matlab import MatFile
from .formats.nwb_writer import ZERO
from .importer import Import
from .options import TIMED, TRIAL_NAMES, Options, Source
from .tables.sheets import existing, read_sheet, split_sheet


def read(source: Source, spikes: Source | None = None, **options: object) -> Recording:
    """Import trials from a table, MATLAB or NWB file, with its own spikes or those of `spikes`.

    `spikes` is a table, a MATLAB or NWB file, a phy folder, or "none" for behaviour alone. `Options`
    lists the keywords. The source is never changed, and values that look like an undeclared unit or coding
    are refused. Printing the result shows what was read and what was left out.

    >>> pd.DataFrame({"RT_ms": [520, 610], "choice": ["R", "L"]}).to_csv("trials.csv", index=False)
    >>> mine = ls.io.read("trials.csv", columns={"rt": "RT_ms"}, time_unit="ms", choices=["L", "R"])
    >>> mine.trials["rt"].tolist(), mine.trials["choice"].tolist()
    ([0.52, 0.61], [1, 0])
    """
    return _read(source, _format(source), spikes, _format(spikes), options)


def read_table(trials: Source, spikes: Source | None = None, **options: object) -> Recording:
    """Import a table of trials, and perhaps one of spikes with `unit`, `time` and perhaps `trial`.

    Each is a DataFrame or a CSV, TSV, xlsx ("book.xlsx:Sheet") or Parquet file. Without `trial`, spikes
    and trials share one continuous clock.
    """
    return _read(trials, "table", spikes, "table", options)


def read_nwb(path: PathLike, trials: Source | None = None, **options: object) -> Recording:
    """Import an NWB file's units, with its own trials or with the table `trials`.

    A train is recorded only if its whole trial, with any `pad`, lies inside the unit's `obs_intervals`
    and outside `invalid_times`.
    """
    return _read_either(path, "nwb", trials, options)


def read_matlab(path: PathLike, trials: Source | None = None, **options: object) -> Recording:
    """Import a MATLAB file, v5 or v7.3, with its own trials or with the table `trials`.

    >>> from scipy.io import savemat
    >>> savemat("day.mat", {"data": {"RT": [0.52, 0.61]}, "x": [[7, 1], [8, 0]]})
    >>> mine = ls.io.read_matlab("day.mat", columns={"rt": "data.RT", "choice": "x(:,2)"})
    """
    return _read_either(path, "matlab", trials, options)


def read_phy(folder: PathLike, trials: Source, **options: object) -> Recording:
    """Import a phy or Kilosort folder, with trials timed from its first sample. Noise is left out."""
    return _read_either(folder, "phy", trials, options)


def _read_either(path: PathLike, kind: str, trials: Source | None, options: dict[str, object]) -> Recording:
    if trials is None:
        return _read(path, kind, None, "table", options)
    return _read(trials, _format(trials), path, kind, options)


def _format(source: Source | None) -> str:
    if source is None or isinstance(source, pd.DataFrame | dict):
        return "table"
    path = Path(split_sheet(source)[0]).expanduser()
    if path.is_dir() and path.suffix != ".zarr":
        return "phy"
    return {".nwb": "nwb", ".mat": "matlab"}.get(path.suffix.lower(), "table")


def _name(source: Source) -> str:
    if isinstance(source, pd.DataFrame | dict):
        return "a DataFrame"
    return Path(split_sheet(source)[0]).resolve().name


def _read(
    source: Source, kind: str, spikes: Source | None, spike_kind: str, options: dict[str, object]
) -> Recording:
    job = Import(Options.of(options))
    own_spikes = spikes is None
    if isinstance(spikes, str) and spikes == "none":
        spikes = None
    name = " and ".join(_name(some) for some in (source, spikes) if some is not None)
    raw: RawSpikes | None = None
    if kind == "nwb":
        path, table = split_sheet(source)
        with nwb_reader.open_nwb(existing(path)) as file:
            if table is not None or not nwb_reader.is_export(file):
                trials = nwb_reader.read_trials(file, job, table)
                raw = nwb_reader.read_spikes(file, job) if own_spikes else None
            elif spikes is None:
                return nwb_reader.restore(file, job, name, own_spikes)
            else:
                job.events = nwb_reader.exported_events(file)
                job.options = job.options.in_seconds(TIMED)
                trials = job.name_trials(nwb_reader.exported_trials(file).drop(columns=ZERO))
    elif kind == "matlab":
        mat = MatFile(existing(source), job)
        trials = job.name_trials(mat.trials())
        raw = mat.spikes(trials, required=False) if own_spikes else None
    else:
        trials = job.name_trials(read_sheet(source, TRIAL_NAMES, job.options))
        raw = job.spike_columns(trials) if own_spikes else None
    if spikes is not None:
        raw = _read_spikes(spikes, spike_kind, job, trials)
    return job.finish(trials, raw, name)


def _read_spikes(source: Source, kind: str, job: Import, trials: pd.DataFrame) -> RawSpikes | None:
    if kind == "phy":
        return phy.read_spikes(existing(source), job)
    if kind == "matlab":
        return MatFile(existing(source), job).spikes(trials, required=True)
    if kind == "table":
        return job.spike_table(source, trials)
    path, table = split_sheet(source)
    with nwb_reader.open_nwb(existing(path)) as file:
        if nwb_reader.is_export(file):  # Its events are placed in the new trials by their times.
            exported = nwb_reader.exported_events(file)
            job.events = {name: rows.drop(columns="trial") for name, rows in exported.items()} | job.events
        if raw := nwb_reader.read_spikes(file, job, table):
            return raw
    raise ValueError(f"{source} has no units with spike times")
