"""Read the spikes of a phy or Kilosort folder. Nothing in it is run or unpickled."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from lipsim._numerics.labels import number_labels
from lipsim._support.messages import suggest
from lipsim.recording.building.build import split_by_unit
from lipsim.recording.building.clock_checks import WRAPPED_REMEDY
from lipsim.recording.trials import native

from ..cutting import RawSpikes
from ..importer import Import
from ..options import Options, option
from ..tables.sheets import read_sheet


def read_spikes(folder: Path, job: Import) -> RawSpikes:
    """A unit for each cluster that has spikes, with phy's label, or else Kilosort's, as `label`."""
    samples = _samples(folder / "spike_times.npy")
    # Until phy has saved its changes, the clusters are the templates.
    unsaved = not (folder / "spike_clusters.npy").exists() and (folder / "spike_templates.npy").exists()
    clusters = _whole_numbers(folder / ("spike_templates.npy" if unsaved else "spike_clusters.npy"))
    if len(clusters) != len(samples):
        raise ValueError(f"{folder} has {len(samples):,} spike times but {len(clusters):,} cluster numbers")
    unit, ids = number_labels(clusters)
    trains = split_by_unit(samples, unit, len(ids))
    units = _describe(folder, pd.Series([len(train) for train in trains], ids.astype(np.int64)), job.options)
    wanted = job.options.labels
    keep = units["label"] != "noise" if wanted is None else units["label"].isin(wanted)
    if len(units) and not keep.any():
        labels = sorted(set(units["label"]))
        raise ValueError(f"No cluster has a label to keep; with --labels, {suggest('', labels)}")
    for label, rows in units[~keep].groupby("label").groups.items():
        job.left_out[f"in clusters labelled {label}"] += sum(len(trains[row]) for row in rows)
    # Sample numbers share one clock, but sorters do not always write them in order.
    kept = [trains[row] for row in np.flatnonzero(keep)]
    for train in kept:
        train.sort(kind="stable")
    return RawSpikes(units[keep].reset_index(drop=True), kept, per_second=_sample_rate(folder, job.options))


def _samples(path: Path) -> np.ndarray:
    """Sample numbers, with a sign. A sorter can shift a spike to just before the first sample."""
    samples = _whole_numbers(path)
    if samples.dtype == np.uint64:
        return samples.view(np.int64)
    if samples.dtype == np.uint32 and samples.max(initial=0) >= 2**31:
        samples = samples.astype(np.int64)
        samples[samples >= 2**32 - 1000] -= 2**32  # Up to 1,000 samples before the first.
        if (np.diff(samples[samples >= 0]) < 2**24 - 2**32).any():  # A fall through nearly the whole range.
            raise ValueError(f"The sample numbers in {path} wrap around past 2³² to 0; {WRAPPED_REMEDY}")
    return samples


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
    return native(values.ravel())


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


def _describe(folder: Path, n_spikes: pd.Series, options: Options) -> pd.DataFrame:
    """The clusters' columns. As in phy, a later file replaces a whole column, and TSV comes after CSV."""
    columns: dict[str, pd.Series] = {}
    summary: dict[str, pd.Series] = {}
    for file in sorted(folder.glob("cluster_*.[ct]sv"), key=lambda file: (file.suffix, file.name)):
        table = read_sheet(file, ("cluster_id", "id"), Options(encoding=options.encoding, decimal="."))
        if file.stem == "cluster_info":
            table = table.rename(columns={"id": "cluster_id"})
        if "cluster_id" not in table:
            continue
        table = table.drop_duplicates("cluster_id", keep="last").set_index("cluster_id")
        filled = dict(table.dropna(axis=1, how="all").reindex(n_spikes.index).items())
        if file.stem != "cluster_info":
            columns |= filled
        # phy writes this summary but never reads it, so it outlives a new sorting. Its counts tell.
        elif np.array_equal(filled.get("n_spikes", []), n_spikes):
            summary = filled
    if columns.keys() & {"group", "KSLabel"}:
        summary.pop("group", None)
    units = pd.DataFrame(summary | columns, n_spikes.index)
    labels = units.reindex(columns=["group", "KSLabel"]).astype(object)
    label = labels["group"].mask(labels["group"].isna() | labels["group"].eq("unsorted"), labels["KSLabel"])
    units["label"] = label.where(label.notna(), "unlabelled").astype(str)
    return units.drop(columns="group", errors="ignore").rename_axis("unit_id").reset_index()
