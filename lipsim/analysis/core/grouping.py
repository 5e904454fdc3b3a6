"""Sort trials and trains into groups, by columns of the trials, of the units, or of both together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lipsim._numerics.labels import chunks, number_rows, renumber, translate
from lipsim._support.jit import kernel
from lipsim.recording import Recording

from .conditions import (
    CONDITIONS,
    MOST_LEVELS,
    condition_names,
    equal_bins,
    is_number,
    is_signed,
    label_names,
    signed_evidence,
    stimulus_column,
    with_labels,
)
from .needs import Columns, NotApplicable, column_list, require

_DERIVED = {
    "strength": ["coherence"],
    "evidence": ["coherence", "direction", "n_targets"],
    "side": ["choice", "outcome"],
}
OWN_LABELS = (*_DERIVED, "target")  # A trial column of such a name is labelled by_<name>.
TARGET_FOLD = "target_fold"  # On a trial of fold k, a unit's inferred target is in its column target_fold_k.
_SIGNED = "signed stimulus"
_MOST_STRENGTHS = 6  # A stimulus with more is put into this many bins, which a plot can still tell apart.
_MOST_CELLS = 50_000_000  # 400 MB of sums.
_OBJECTS = pd.array([], object).dtype


@dataclass(frozen=True)
class Groups:
    """`table` has a row for each group, in sorted order, and `index` gives each member's row."""

    index: np.ndarray
    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def numbered(cls, index: np.ndarray, groups: int) -> "Groups":
        """Groups that have no labels, and may be empty."""
        return cls(index.astype(np.int32, copy=False), pd.DataFrame(index=range(groups)))

    def merged(self, columns: Sequence[str]) -> "Groups":
        """These groups as the members of coarser ones."""
        return group_rows(self.table, columns)

    def pooled(self, columns: Sequence[str]) -> "Groups":
        """The same members in coarser groups."""
        coarser = self.merged(columns)
        index = self.index.astype(np.int32)
        translate(index, coarser.index)
        return Groups(index, coarser.table)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum [member, …] to [group, …]."""
        return sum_by(self.index, values, len(self))

    def split(self, members: pd.DataFrame) -> list[pd.DataFrame]:
        """Each group's rows of a table that has one for each member."""
        return [members] if len(self) == 1 else [rows for _, rows in members.groupby(self.index)]

    def check_size(self, each: int, limit: int = _MOST_CELLS) -> None:
        if len(self) * each > limit:
            raise NotApplicable(
                f"{len(self):,} groups with {each:,} values each are more than the limit of {limit:,}; "
                "use fewer units or groups, wider bins (--width) or a shorter window (--window)"
            )


def sum_by(index: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """Sum [member, …] to [group, …]."""
    each = int(np.prod(values.shape[1:]))
    slots = index.astype(np.int64)[:, None] * each + np.arange(each)
    return np.bincount(slots.ravel(), values.ravel(), groups * each).reshape(groups, *values.shape[1:])


def tally(index: np.ndarray, groups: int, weights: np.ndarray | None = None) -> np.ndarray:
    """`np.bincount` for every train of a large recording, without its two 64-bit copies."""
    total = np.zeros(groups, np.int64 if weights is None else float)
    for rows in chunks(len(index)):
        total += np.bincount(index[rows], None if weights is None else weights[rows], groups)
    return total


def ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    """top / bottom, and `empty` where bottom is not positive."""
    out = np.full(np.broadcast(top, bottom).shape, float(empty))
    return np.divide(top, bottom, out=out, where=bottom > 0)


def half_remain(n: np.ndarray) -> np.ndarray:
    """The bins that at least half of a group's trials reach, from their number [..., bin]. None is empty."""
    return (2 * n >= n.max(-1, keepdims=True)) & (n > 0)


def group_rows(table: pd.DataFrame, columns: Iterable[str]) -> Groups:
    """Group a table's rows. A missing value is a label like any other."""
    columns = list(dict.fromkeys(columns))
    index, member = number_rows((table[name].values for name in columns), len(table))
    return Groups(index.astype(np.int32), _table(_taken(table, columns, member), len(member)))


def _taken(table: pd.DataFrame, columns: Iterable[str], rows: np.ndarray) -> dict[str, Any]:
    """Some rows of these columns. Indexing the table takes several times as long."""
    arrays = {name: table[name].array.take(rows) for name in columns}
    return {
        name: pd.Series(each, dtype=object) if each.dtype == _OBJECTS else each
        for name, each in arrays.items()
    }


def _table(columns: dict[str, Any], rows: int) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.RangeIndex(rows), copy=False)


def each_group(table: pd.DataFrame, columns: Iterable[str]) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    """({column: value}, rows) for each group; the whole table if there are no columns."""
    groups = group_rows(table, columns)
    return list(zip(groups.table.to_dict("index").values(), groups.split(table), strict=True))


def known_columns(rec: Recording, columns: Columns) -> list[str]:
    """A user's `by` or `within` as labels. Their own column comes before a derived one of the same name."""
    if columns is None:
        return []
    trials, units = _aliased(rec)
    stand_ins = _stand_ins(trials)
    known = [*rec.trials, *label_names(trials), *rec.units, *units, "unit", *_DERIVED, *stand_ins.values()]
    names = column_list(columns, list(dict.fromkeys(known)))
    own = set(OWN_LABELS).intersection(rec.trials) | set(_DERIVED).intersection(rec.units)
    return list(dict.fromkeys(f"by_{name}" if name in own else stand_ins.get(name, name) for name in names))


def _stand_ins(trials: pd.DataFrame) -> dict[str, str]:
    """What `strength` and `evidence` are called for a stimulus that is no coherence, and so no percentage."""
    name = stimulus_column(trials)
    if name == "coherence":
        return {}
    if not is_number(trials[name]):
        return {"strength": name, "evidence": "toward_target"}
    return {"strength": f"abs_{name}", "evidence": f"{name}_toward_target"}


def evidence_label(rec: Recording) -> str:
    """The label for the evidence toward a unit's target, whatever the user's own columns are called."""
    return _stand_ins(rec.trials).get("evidence", "evidence")


def strength_label(rec: Recording) -> str:
    """Likewise for the unsigned stimulus."""
    return _stand_ins(rec.trials).get("strength", "strength")


def set_aside(rec: Recording) -> Recording:
    """The recording with the prefix by_ on any column that is named like a label of ours, such as `side`."""
    trials, units = _aliased(rec)
    return Recording.assemble(trials, units, rec.spikes, rec.events)


def _aliased(rec: Recording) -> tuple[pd.DataFrame, pd.DataFrame]:
    return prefixed(rec.trials, [*OWN_LABELS, "area", "unit"]), prefixed(rec.units, _DERIVED)


def prefixed(table: pd.DataFrame, taken: Iterable[str]) -> pd.DataFrame:
    """The table with the prefix by_ on any column whose name is taken, and again if that name is in use too."""
    for name in sorted(set(taken).intersection(table)):
        table = prefixed(table, [f"by_{name}"]).rename(columns={name: f"by_{name}"})
    return table


def output_columns(rec: Recording, by: Columns) -> list[str]:
    """The columns that split a result: area, `by`, and the target where opposed pools would cancel."""
    names = known_columns(rec, by)
    stimulus = stimulus_column(rec.trials)
    sided = {"choice", "coherence", "direction"}
    if stimulus in rec.trials and is_signed(rec.trials[stimulus]):
        sided.add(stimulus)
    opposed = sided & set(names) and rec.units["target"].nunique() > 1
    return list(dict.fromkeys(["area", *names, *(["target"] if opposed else [])]))


def condition_columns(rec: Recording, within: Columns) -> list[str]:
    """The conditions whose means are removed, for each unit."""
    if within is not None:
        return known_columns(rec, within)
    if names := condition_names(rec.trials):
        return names
    raise NotApplicable(
        f"The trials have none of {', '.join(CONDITIONS)}, so differences between conditions would count "
        "as variance; name the conditions with within=, or pass within=[] if there is only one"
    )


def group_trains(rec: Recording, columns: Sequence[str]) -> Groups:
    """Group the trains by trial columns, unit columns, `unit`, `strength`, `evidence` and `side`."""
    trials, units = _aliased(rec)
    trials = _with_stand_ins(with_labels(trials, list(columns)), columns)
    units = units.assign(unit=np.arange(len(units)))
    folds = list(units.filter(regex=rf"^{TARGET_FOLD}_\d+$")) if TARGET_FOLD in trials else []
    of_units = [name for name in columns if name in units and name not in trials]
    of_units = [name for name in of_units if name != "target" or not folds]
    of_trials = [name for name in columns if name in trials]
    derived = [name for name in columns if name not in of_units + of_trials]
    for name in derived:
        sources = _DERIVED.get(name, [TARGET_FOLD if name == "target" else _SIGNED])
        require(trials, sources[0])
        of_trials += [source for source in (*sources, TARGET_FOLD) if source in trials]
    by_trial = group_rows(trials, of_trials)
    by_target = group_rows(units, [*of_units, "target", *folds] if derived else of_units)
    # Only the pairs of a kind of trial and a kind of unit need labels, and they are few.
    spikes = rec.spikes
    pairs = len(by_trial) * len(by_target)
    pair = np.empty(len(spikes), np.int32 if pairs < 1 << 31 else np.int64)
    first = by_trial.index.astype(pair.dtype) * len(by_target)
    for rows in chunks(len(pair)):
        np.add(first.take(spikes.trial[rows]), by_target.index.take(spikes.unit[rows]), out=pair[rows])
    of_trial, of_unit = np.divmod(renumber(pair, pairs), len(by_target))
    trial_rows = _taken(by_trial.table, by_trial.table, of_trial)
    unit_rows = _taken(by_target.table, by_target.table, of_unit)
    labels = {name: trial_rows[name] for name in of_trials} | {name: unit_rows[name] for name in of_units}
    if derived:
        shown = _table(trial_rows, len(of_trial))
        target = _targets(shown, _table(unit_rows, len(of_unit)), folds)
        labels |= {name: _derive(name, shown, target) for name in derived}
    groups = group_rows(_table(labels, len(of_trial)), columns)
    translate(pair, groups.index)
    return Groups(pair.astype(np.int32, copy=False), groups.table)


def _with_stand_ins(trials: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The trials with what `strength` and `evidence` are made from, where the stimulus is no coherence."""
    labels = _stand_ins(trials)
    if not labels:
        return trials
    stimulus = trials[stimulus_column(trials)]
    if stimulus.name in columns and stimulus.dtype.kind == "f" and (stimulus % 1 > 0).any():
        trials = trials.assign(
            **{stimulus.name: equal_bins(stimulus, MOST_LEVELS)}
        )  # No two trials may be alike.
    if not set(labels.values()).intersection(columns):
        return trials
    evidence = signed_evidence(trials)
    if labels["evidence"] in columns and evidence.isna().all():
        raise NotApplicable(f"{stimulus.name!r} has no sign, so this analysis needs `direction` or `correct`")
    if not is_number(stimulus):
        return trials.assign(**{_SIGNED: evidence})
    strength = equal_bins(stimulus.abs().astype(float), _MOST_STRENGTHS).round(6)
    return trials.assign(**{labels["strength"]: strength, _SIGNED: np.sign(evidence) * strength})


def _targets(trials: pd.DataFrame, units: pd.DataFrame, folds: list[str]) -> np.ndarray:
    """The target in each pair of rows. One that was inferred depends on the trial's fold."""
    target = units["target"].to_numpy()
    for name in folds:
        held_out = (trials[TARGET_FOLD] == int(name.rpartition("_")[2])) & units[name].notna()
        target = np.where(held_out, units[name].fillna(-1), target)
    return target.astype(np.int64)


def _derive(name: str, trials: pd.DataFrame, target: np.ndarray) -> np.ndarray:
    if name == "target":
        return target
    if name not in _DERIVED:
        return np.where(target < 0, np.nan, (2 * target - 1) * trials[_SIGNED].to_numpy(float)) + 0.0
    if name == "side":
        choice = trials["choice"].to_numpy()
        chosen = np.select([target < 0, choice == target], ["unknown", "Tin"], "Tout")
        return np.where(choice < 0, np.asarray(trials.get("outcome", "none"), str), chosen)
    coherence = trials["coherence"].to_numpy()
    if name == "strength":
        return np.abs(coherence)
    favoured = (coherence > 0).astype(float)
    if "direction" in trials and trials["direction"].dtype.kind in "fiu":
        # Trials with more targets have no sign, even beside others that do.
        unsigned = trials["n_targets"] > 2 if "n_targets" in trials else False
        favoured = np.where(unsigned | (not (coherence < 0).any()), trials["direction"], favoured)
    return np.select([target < 0, favoured == target], [np.nan, np.abs(coherence)], -np.abs(coherence)) + 0.0


def trial_clusters(trial: np.ndarray, group: np.ndarray, groups: int) -> tuple[np.ndarray, ...]:
    """Units recorded together share their trials, so errors come from whole trials within each group.

    Returns each train's cluster, and each cluster's trial and group. The trains are in order of trial.
    """
    cluster = np.empty(len(trial), np.int64)
    first = np.empty(len(trial), np.int64)
    trial, group = (np.ascontiguousarray(each, np.int32) for each in (trial, group))
    first = first[: _number_clusters(trial, group, np.full((groups, 2), -1), cluster, first)]
    return cluster, trial.take(first), group.take(first)


@kernel
def _number_clusters(
    trial: np.ndarray, group: np.ndarray, latest: np.ndarray, cluster: np.ndarray, first: np.ndarray
) -> int:
    """Fill in each train's cluster and each cluster's first train. `latest` is each group's last trial and cluster."""
    clusters = 0
    for row in range(len(trial)):
        g = np.uint64(group[row])
        if latest[g, 0] != trial[row]:
            latest[g, 0] = trial[row]
            latest[g, 1] = clusters
            first[clusters] = row
            clusters += 1
        cluster[row] = latest[g, 1]
    return clusters
