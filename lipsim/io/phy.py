"""Read the spikes of a phy or Kilosort folder. Nothing in it is run or unpickled."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from lipsim._support.messages import suggest
from lipsim.recording.build import split_by_unit

from .importer import Import, RawSpikes
from .options import Options, option
from .sheets import read_sheet


def read_spikes(folder: Path, job: Import) -> RawSpikes:
    """A unit for each cluster that has spikes, with phy's label, or else Kilosort's, as `label`."""
    samples = _whole_numbers(folder / "spike_times.npy")
    # Until phy has saved its changes, the clusters are the templates.
    unsaved = not (folder / "spike_clusters.npy").exists() and (folder / "spike_templates.npy").exists()
    clusters = _whole_numbers(folder / ("spike_templates.npy" if unsaved else "spike_clusters.npy"))
    if len(clusters) != len(samples):
        raise ValueError(f"{folder} has {len(samples):,} spike times but {len(clusters):,} cluster numbers")
    unit, ids = pd.factorize(clusters, sort=True)
    units, trains = (
        _describe(folder, ids.astype(np.int64), job.options),
        split_by_unit(samples, unit, len(ids)),
    )
    wanted = job.options.labels
    keep = units["label"] != "noise" if wanted is None else units["label"].isin(wanted)
    if len(units) and not keep.any():
        labels = sorted(set(units["label"]))
        raise ValueError(f"No cluster has a label to keep; with --labels, {suggest('', labels)}")
    for label, rows in units[~keep].groupby("label").groups.items():
        job.left_out[f"in clusters labelled {label}"] += sum(len(trains[row]) for row in rows)
    # Sample numbers share one clock, but sorters do not always write them in order.
    kept = [np.sort(trains[row], kind="stable") for row in np.flatnonzero(keep)]
    return RawSpikes(units[keep].reset_index(drop=True), kept, per_second=_sample_rate(folder, job.options))


def _whole_numbers(path: Path) -> np.ndarray:
    if not path.exists():
        raise FileNotFoundError(f"{path.parent} has no {path.name}; give the folder that phy opens")
    try:
        values = np.load(path, allow_pickle=False)
    except (ValueError, EOFError):
        raise ValueError(f"{path} is damaged, or holds pickled objects, which lipsim never loads") from None
    whole = values.dtype.kind in "iu" or (values.dtype == np.float64 and not (values % 1).any())
    if not whole or values.size != len(np.atleast_1d(values.squeeze())):
        raise ValueError(f"{path} must be a vector of whole numbers, not {values.dtype} {values.shape}")
    return values.ravel().astype(values.dtype.newbyteorder("="), copy=False)


def _sample_rate(folder: Path, options: Options) -> float:
    if "spikes" in options.time_units:
        return options.per_second("spikes")
    params = folder / "params.py"
    pattern = rb"^sample_rate\s*=\s*(\d+\.?\d*(?:[eE]\+?\d+)?)\s*(?:#.*)?$"
    rates = re.findall(pattern, params.read_bytes(), re.MULTILINE) if params.exists() else []
    if not rates or not float(rates[-1]):
        remedy = option("time_unit", {"spikes": "30000Hz"})
        raise ValueError(f"{params} gives no number as sample_rate; give the rate, as in {remedy}")
    return float(rates[-1])


def _describe(folder: Path, ids: np.ndarray, options: Options) -> pd.DataFrame:
    units = pd.DataFrame(index=pd.Index(ids, name="unit_id"))
    # cluster_info repeats the other tables, and may be older.
    files = sorted(folder.glob("cluster_*.[ct]sv"), key=lambda file: (file.stem == "cluster_info", file.name))
    for file in files:
        table = read_sheet(file, ("cluster_id", "id"), Options(encoding=options.encoding, decimal="."))
        if key := next((name for name in ("cluster_id", "id") if name in table), None):
            table = table.drop_duplicates(key, keep="last").set_index(key).reindex(ids)
            for name in table.columns.difference(units.columns, sort=False):
                units[name] = table[name].to_numpy()
    group, automatic = (
        units.get(name, pd.Series(np.nan, units.index)).astype(object) for name in ("group", "KSLabel")
    )
    label = group.where(group.notna(), automatic)
    units["label"] = label.where(label.notna(), "unlabelled").astype(str)
    return units.drop(columns="group", errors="ignore").reset_index()
