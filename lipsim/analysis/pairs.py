"""What units recorded together share: noise correlations, and VarCE and CorCE with no φ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.jit import kernel
from lipsim._support.seeds import resolve_seed
from lipsim._support.tables import Result
from lipsim.recording import Recording

from .counting import Counts, single_bin
from .covariance import CountCovariance
from .drift import DriftTest
from .grouping import Columns, condition_columns, group_rows, group_trains, known_columns, ratio
from .needs import NotApplicable
from .rate_variance import VarCE, prepare, summarise
from .variability import PooledFano

BETWEEN_UNITS = "between-unit"
_MOST_KINDS = 2000
_DENSE = 1 << 20  # Trials × kinds that are held at once.


def recorded_together(rec: Recording) -> bool:
    """Whether any trial has more than one train."""
    return bool((rec.spikes.trial[1:] == rec.spikes.trial[:-1]).any())


def _require_pairs(rec: Recording) -> None:
    if not recorded_together(rec):
        raise NotApplicable("This analysis needs units recorded together, and no trial has more than one")


@dataclass(frozen=True, repr=False, eq=False)
class NoiseCorrelation(Result):
    """The mean correlation `r` of pairs of units, its standard error `se`, and the pairs of trains `n`.

    Each is [group, group], with `groups` labelling both axes. The diagonal is for different units of one
    group, and is NaN if it has only one.
    """

    groups: pd.DataFrame
    r: np.ndarray
    se: np.ndarray
    n: np.ndarray

    def headline(self) -> str:
        return "Noise correlations"

    def to_frame(self) -> pd.DataFrame:
        """A row for each two groups that were recorded together."""
        i, j = np.nonzero(np.triu(self.n))
        values = pd.DataFrame({"r": self.r[i, j], "se": self.se[i, j], "n": self.n[i, j]})
        first = self.groups.iloc[i].rename(columns={name: f"by_{name}" for name in values})
        parts = [first, self.groups.iloc[j].add_prefix("other_"), values]
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def noise_correlation(
    data: Recording | Counts, *, within: Columns = None, by: Columns = None, **binning: Any
) -> NoiseCorrelation:
    """The correlation of two units' counts across trials, averaged within and between pools.

    A pool is an area's units with one target. Each count, by default from 0.1 to 0.4 s after `stim_on`,
    has its mean in that condition of `within` removed (as in `varce`), and is divided by its unit's
    residual SD. `r` is the mean product, over the pairs of trains that share a trial. The time taken is
    linear in the number of units. `by` splits the pools further, and `by="unit"` gives every pair.
    Standard errors treat the SDs as known, so for strong correlations they are too large.

    >>> noise_correlation(rec, window=(0.1, 0.4)).to_frame()
    """
    counts = single_bin(data, binning)
    rec = counts.rec
    _require_pairs(rec)
    columns = list(dict.fromkeys(["area", *known_columns(rec, by), "target"]))
    cells = group_trains(rec, [*columns, "unit", *condition_columns(rec, within)])
    kinds, units = cells.merged(columns), cells.merged([*columns, "unit"])
    if len(kinds) > _MOST_KINDS:
        raise NotApplicable(
            f"That makes {len(kinds):,} groups, and the limit is {_MOST_KINDS:,}; select fewer"
        )
    moments = CountCovariance(counts, cells, units)
    size, mean = moments.cell_n.ravel(), moments.cell_mean.ravel()
    scale = np.sqrt(ratio(size, (size - 1) * moments.covariance.ravel()[units.index], 0))
    # Σ over trials of: the products p, the pairs n, and p², p·n and n² for the standard error.
    sums, step = np.zeros((5, len(kinds), len(kinds))), max(_DENSE // len(kinds), 1)
    for block in counts.blocks():
        used = np.flatnonzero((block.last > block.first) & (scale[cells.index[block.rows]] > 0))
        cell, trial = cells.index[block.rows][used], pd.factorize(counts.trial[block.rows][used])[0]
        z, slot = (
            (block.values[used, 0] - mean[cell]) * scale[cell],
            trial % step * len(kinds) + kinds.index[cell],
        )
        cuts = np.flatnonzero(np.diff(trial // step)) + 1
        for part, slots in zip(np.split(z, cuts), np.split(slot, cuts), strict=True):
            length = (slots.max(initial=0) // len(kinds) + 1) * len(kinds)
            n, total, squares = (
                np.bincount(slots, part**k, length).reshape(-1, len(kinds)) for k in range(3)
            )
            between, own = _with_squares(total, n), _with_squares(total**2 - squares, n * (n - 1))
            for into, across, alone in zip(sums, between, own, strict=True):
                product = across.T @ across
                np.fill_diagonal(product, alone.sum(0))
                into += product
    if not sums[1].any():
        raise NotApplicable("No two units vary on the same trials of one condition; check the window")
    r = ratio(sums[0], sums[1])
    se = ratio(np.sqrt(np.maximum(sums[2] - 2 * r * sums[3] + r**2 * sums[4], 0)), sums[1])
    return NoiseCorrelation(kinds.table, r, se, (sums[1] / (1 + np.eye(len(kinds)))).astype(np.int64))


def _with_squares(p: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, ...]:
    return p, n, p * p, p * n, n * n


def shared_varce(
    counts: Counts,
    within: Columns = None,
    by: Columns = None,
    *,
    detrend: bool | int = False,
    bootstrap: int = 1000,
    seed: int | None = None,
) -> VarCE:
    """VarCE and CorCE from the covariance between different units of one pool, which needs no φ.

    If unit u fires at gᵤ times its pool's rate, with spiking noise of its own, Cov(Nᵤᵢ, Nᵥⱼ) = gᵤgᵥCᵢⱼ,
    however fast that rate varies. So on each trial Σᵤ≠ᵥ rᵤᵢrᵥⱼ · Σgᵤ²/Σᵤ≠ᵥ gᵤgᵥ, for residuals r, estimates
    the pool's summed CovCE. The result is its mean for a train, as in `varce`, with g each unit's mean
    count. Rate variance that a unit shares with no other is not seen.

    A pool is an area's units with one `target`, as opposed pools would cancel. Units of unknown target are
    pooled by the choice that they fire most for. `n` counts the trains that have a partner, and the time
    taken is linear in it. The arguments are those of `varce`.

    >>> shared_varce(count(rec, "stim_on", (0.19, 0.55), 0.06)).varce
    """
    seed = resolve_seed(seed)
    pairs, boot, _ = prepare(counts, within, by, detrend, seed, bootstrap)
    _require_pairs(counts.rec)
    groups, cells = pairs.groups, pairs.cells
    pools = group_rows(
        pd.DataFrame({"group": groups.index, "target": _targets(counts)[pairs.unit]}), ["group", "target"]
    )
    units, bin_n = cells.merged([*groups.table, "unit"]), pairs.cell_n.diagonal(0, 1, 2)
    spikes = (bin_n * pairs.cell_mean.diagonal(0, 1, 2)).sum(1)
    gain = ratio(units.total(spikes), units.total(bin_n.sum(1)), 0)[units.index]
    terms = np.array([pairs.cell_mean, np.sqrt(ratio(pairs.cell_n, pairs.cell_n - 1, 0))])
    sums, drift = np.zeros((2, boot.bundles * len(groups), counts.bins, counts.bins)), DriftTest(counts)
    for block in counts.blocks():
        cell, trial = cells.index[block.rows], counts.trial[block.rows]
        cluster = trial.astype(np.int64) * len(pools) + pools.index[cell]
        slot, residuals = boot.bundle[trial] * len(groups) + groups.index[cell], np.zeros(len(cell))
        rows = np.flatnonzero(block.last > block.first)
        rows = rows[np.argsort(cluster[rows], kind="stable")]
        _add_shared(
            block.values, rows, cluster, cell, block.first, block.last, terms, gain, slot, sums, residuals
        )
        drift.add(block.rows, residuals)
    sums += np.triu(sums, 1).swapaxes(2, 3)
    products, trains = sums.reshape(2, boot.bundles, *pairs.n.shape)
    if not trains.any():
        raise NotApplicable("No two units of one area and target fire on the same trials of one condition")
    covce = ratio(products.sum(0), trains.sum(0))
    changes = ratio(boot.totals(products), boot.totals(trains)) - covce
    samples = covce + changes * np.sqrt(ratio(pairs.n, pairs.freedom))
    return summarise(pairs, BETWEEN_UNITS, seed, covce, samples, samples[:0], trains.sum(0), {}, drift)


def _targets(counts: Counts) -> np.ndarray:
    """Each unit's target, or if that is unknown, the choice before which it fires most."""
    target = counts.units["target"].to_numpy()
    if (target >= 0).all() or "choice" not in counts.trials:
        return target
    cells = group_trains(counts.rec, ["unit", "choice"])
    moments = PooledFano(counts, cells, cells.merged(["unit", "choice"]))
    rates = cells.table.assign(rate=ratio(moments.spikes.sum(1), moments.freedom.sum(1), -1))
    best = rates[rates["choice"] >= 0].sort_values("rate").groupby("unit")["choice"].last()
    return np.where(target >= 0, target, best.reindex(range(len(target)), fill_value=-1))


@kernel
def _add_shared(
    values: np.ndarray,
    rows: np.ndarray,
    cluster: np.ndarray,
    cell: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    terms: np.ndarray,
    gain: np.ndarray,
    slot: np.ndarray,
    sums: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Add each cluster's estimate and its trains to the upper triangles. `rows` lists clusters in turn.

    Each train is paired with the running sums of those before it, so no pair is visited.
    """
    bins = values.shape[1]
    running = np.zeros((bins, bins, 7))
    for place in range(len(rows)):
        row = rows[place]
        c, end = np.uint64(cell[row]), np.uint64(last[row])
        done = place + 1 == len(rows) or cluster[rows[place + 1]] != cluster[row]
        for i in range(np.uint64(first[row]), end):
            for j in range(i, end):
                if terms[1, c, i, j] > 0:
                    early = (values[row, i] - terms[0, c, i, j]) * terms[1, c, i, j]
                    late = (values[row, j] - terms[0, c, j, i]) * terms[1, c, i, j]
                    running[i, j, 0] += early * running[i, j, 2] + late * running[i, j, 1]
                    running[i, j, 1] += early
                    running[i, j, 2] += late
                    running[i, j, 3] += 2 * gain[c] * running[i, j, 4]
                    running[i, j, 4] += gain[c]
                    running[i, j, 5] += gain[c] * gain[c]
                    running[i, j, 6] += 1
                    if i == j:
                        residuals[row] += early
                if done:
                    if running[i, j, 3] > 0:
                        sums[0, slot[row], i, j] += running[i, j, 0] * running[i, j, 5] / running[i, j, 3]
                        sums[1, slot[row], i, j] += running[i, j, 6]
                    for k in range(7):
                        running[i, j, k] = 0.0
