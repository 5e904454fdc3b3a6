"""CovCE from the covariance between different units, whose spiking noise is independent."""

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


def recorded_together(rec: Recording) -> bool:
    """Whether any trial has more than one train."""
    return bool((rec.spikes.trial[1:] == rec.spikes.trial[:-1]).any())


def require_pairs(rec: Recording) -> None:
    if not recorded_together(rec):
        raise NotApplicable("This analysis needs units recorded together, and no trial has more than one")


def between_unit_covce(
    pairs: CountCovariance, boot: Bootstrap, copies: pd.Series
) -> tuple[np.ndarray, np.ndarray]:
    """CovCE [1 + resample, group, bin, bin], with the data's first, and its trains [group, bin, bin].

    `shared_varce` gives the equation. The units in `copies` hold others' spikes, and are in no pair.
    """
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
        running = np.zeros((counts.bins, counts.bins, 7))
        _add_shared(block.trains(cells.index), rows, cluster, terms, gain, paired, slot, running, sums)

    sums = counts.summed((2, boot.bundles * len(groups), counts.bins, counts.bins), add)
    products, trains = map(boot.symmetric_totals, sums.reshape(2, boot.bundles, *pairs.n.shape))
    covce = ratio(products[0], trains[0])
    changes = ratio(products[1:], trains[1:]) - covce
    if pairs.drift:
        covce -= pairs.from_gain(pairs.drift.shared)
    samples = covce + changes * np.sqrt(ratio(pairs.n, pairs.freedom))
    return np.concatenate([covce[None], samples]), trains[0]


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
    """Add each cluster's estimate and its trains to the upper triangles. `rows` lists clusters in turn.

    Each train is paired with the `running` sums of those before it, so no pair is visited. One that is
    not `paired` only counts toward the pool's size.
    """
    values, cell, first, last = trains
    for place in range(len(rows)):
        row = rows[place]
        c, end = np.uint64(cell[row]), np.uint64(last[row])
        done = place + 1 == len(rows) or cluster[rows[place + 1]] != cluster[row]
        for i in range(np.uint64(first[row]), end):
            for j in range(i, end):
                if terms[1, c, i, j] > 0 and paired[c]:
                    early = (values[row, i] - terms[0, c, i, j]) * terms[1, c, i, j]
                    late = (values[row, j] - terms[0, c, j, i]) * terms[1, c, i, j]
                    running[i, j, 0] += early * running[i, j, 2] + late * running[i, j, 1]
                    running[i, j, 1] += early
                    running[i, j, 2] += late
                    running[i, j, 3] += 2 * gain[c] * running[i, j, 4]
                    running[i, j, 4] += gain[c]
                if terms[1, c, i, j] > 0:
                    running[i, j, 5] += gain[c] * gain[c]
                    running[i, j, 6] += 1
                if done:
                    if running[i, j, 3] > 0:
                        sums[0, slot[row], i, j] += running[i, j, 0] * running[i, j, 5] / running[i, j, 3]
                        sums[1, slot[row], i, j] += running[i, j, 6]
                    for k in range(7):
                        running[i, j, k] = 0.0
