"""CovCE from the covariance between different units, whose spiking noise is independent."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lipsim._support.jit import kernel
from lipsim.recording import Recording

from ..core.counting import CellCounts, CountBlock
from ..core.grouping import group_rows, ratio, trial_clusters
from ..core.moments import preferred_choices
from ..core.needs import NotApplicable
from ..core.resampling import Bootstrap
from .covariance import CountCovariance

# A cluster's running sums, of residuals r and gains g. Over pairs of trains: rr and gg. Over paired trains:
# r in each of two bins, and g. Over all trains: g² and 1.
_PRODUCTS, _GAIN_PRODUCTS, _EARLY, _LATE, _GAINS, _ALL_SQUARES, _ALL_TRAINS = range(7)
# For the lower bound, within one bin. Over pairs: gr·gr. Over paired trains: gr, g² and 1.
_WEIGHTED_PRODUCTS, _WEIGHTED, _SQUARES, _TRAINS, _SUMS = range(7, 12)


class BetweenUnits(NamedTuple):
    """`covce` [1 + resample, group, bin, bin], with the data's first, from `trains` [group, bin, bin].

    `covce` supposes that a unit's part in the shared signal goes with its mean count, and can be too high if
    it does not. `least` [1 + resample, group, bin] is a lower bound on VarCE that supposes no such thing.
    """

    covce: np.ndarray
    trains: np.ndarray
    least: np.ndarray


def recorded_together(rec: Recording) -> bool:
    """Whether any trial has more than one train."""
    return bool((rec.spikes.trial[1:] == rec.spikes.trial[:-1]).any())


def require_pairs(rec: Recording) -> None:
    if not recorded_together(rec):
        raise NotApplicable("This analysis needs units recorded together, and no trial has more than one")


def between_unit_covce(pairs: CountCovariance, boot: Bootstrap, copies: pd.Series) -> BetweenUnits:
    """`shared_varce` gives the equation. The units in `copies` hold others' spikes, and are in no pair."""
    counts = pairs.counts
    groups = pairs.groups
    cells = pairs.cells
    target = counts.units["target"].to_numpy()
    if (target < 0).any() and "choice" in counts.trials:
        target = np.where(target < 0, preferred_choices(counts), target)
    labels = pd.DataFrame({"group": groups.index, "target": target[pairs.unit]})
    pools = group_rows(labels, list(labels))
    units = cells.merged([*groups.table, "unit"])
    bin_n = pairs.cell_n.diagonal(0, 1, 2)
    spikes = (bin_n * pairs.cell_mean.diagonal(0, 1, 2)).sum(1)
    gain = ratio(units.total(spikes), units.total(bin_n.sum(1)), 0)[units.index]
    paired = ~np.isin(pairs.unit, copies)
    terms = np.array([pairs.cell_mean, np.sqrt(ratio(pairs.cell_n, pairs.cell_n - 1, 0))])

    def add(block: CountBlock, sums: np.ndarray) -> None:
        cell = cells.index[block.rows]
        cluster = trial_clusters(counts.trial[block.rows], pools.index.take(cell), len(pools))[0]
        slot = boot.slots(counts, block, groups.index.take(cell), len(groups))
        rows = np.flatnonzero(block.last > block.first)
        rows = rows[np.argsort(cluster[rows], kind="stable")]
        running = np.zeros((counts.bins, counts.bins, _SUMS))
        _add_shared(block.trains(cells.index), rows, cluster, terms, gain, paired, slot, running, sums)

    sums = counts.summed((3, boot.bundles * len(groups), counts.bins, counts.bins), add)
    products, trains, least = map(boot.symmetric_totals, sums.reshape(3, boot.bundles, *pairs.n.shape))
    drift = pairs.from_gain(pairs.drift.shared) if pairs.drift else 0
    widening = np.sqrt(ratio(pairs.n, pairs.freedom))

    def per_train(totals: np.ndarray) -> np.ndarray:
        means = ratio(totals, trains)
        changes = (means[1:] - means[0]) * widening
        return np.concatenate([means[:1] - drift, means[0] - drift + changes])

    return BetweenUnits(per_train(products), trains[0], per_train(least).diagonal(0, 2, 3))


@kernel
def _add_shared(
    trains: CellCounts,
    rows: np.ndarray,
    cluster: np.ndarray,
    terms: np.ndarray,
    gain: np.ndarray,
    paired: np.ndarray,
    slot: np.ndarray,
    running: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each cluster's estimate and trains to the upper triangles, and its lower bound to the diagonal.

    `rows` lists clusters in turn. Each train is paired with the `running` sums of those before it, so no pair
    is visited. One that is not `paired` only counts toward the pool's size.
    """
    values, cell, first, last = trains
    for place in range(len(rows)):
        row = rows[place]
        c, end = np.uint64(cell[row]), np.uint64(last[row])
        g = gain[c]
        done = place + 1 == len(rows) or cluster[rows[place + 1]] != cluster[row]
        for i in range(np.uint64(first[row]), end):
            for j in range(i, end):
                so_far = running[i, j]
                if terms[1, c, i, j] > 0 and paired[c]:
                    early = (values[row, i] - terms[0, c, i, j]) * terms[1, c, i, j]
                    late = (values[row, j] - terms[0, c, j, i]) * terms[1, c, i, j]
                    so_far[_PRODUCTS] += early * so_far[_LATE] + late * so_far[_EARLY]
                    so_far[_EARLY] += early
                    so_far[_LATE] += late
                    so_far[_GAIN_PRODUCTS] += 2 * g * so_far[_GAINS]
                    so_far[_GAINS] += g
                    if i == j and g > 0:
                        so_far[_WEIGHTED_PRODUCTS] += 2 * g * early * so_far[_WEIGHTED]
                        so_far[_WEIGHTED] += g * early
                        so_far[_SQUARES] += g * g
                        so_far[_TRAINS] += 1
                if terms[1, c, i, j] > 0:
                    so_far[_ALL_SQUARES] += g * g
                    so_far[_ALL_TRAINS] += 1
                if done:
                    if so_far[_GAIN_PRODUCTS] > 0:
                        estimate = so_far[_PRODUCTS] * so_far[_ALL_SQUARES] / so_far[_GAIN_PRODUCTS]
                        sums[0, slot[row], i, j] += estimate
                        sums[1, slot[row], i, j] += so_far[_ALL_TRAINS]
                    if so_far[_TRAINS] > 1:
                        # By Cauchy–Schwarz, Σᵤ≠ᵥ gᵤgᵥ·Cov(u, v) is at most (1 − 1/n)·Σg²·ΣVarCE, for any g.
                        least = so_far[_WEIGHTED_PRODUCTS] / ((1 - 1 / so_far[_TRAINS]) * so_far[_SQUARES])
                        sums[2, slot[row], i, j] += least * so_far[_ALL_SQUARES] / so_far[_SQUARES]
                    for k in range(_SUMS):
                        so_far[k] = 0.0
