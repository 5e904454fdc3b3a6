"""The Fano factor."""

from dataclasses import dataclass

import numpy as np

from lipsim._support.jit import kernel
from lipsim.recording import Recording

from ..core.censoring import Limit
from ..core.counting import CellCounts, CountBlock, Counts, as_counts, require_counts
from ..core.drift import Detrend, Drift, detrended
from ..core.grouping import (
    Groups,
    condition_columns,
    group_trains,
    output_columns,
    ratio,
    sum_by,
    trial_clusters,
)
from ..core.moments import bin_sums
from ..core.needs import Columns
from ..core.results import Grouped, shaped
from ..core.windows import WIDTH, Window


@dataclass(frozen=True, repr=False, eq=False)
class Fano(Grouped):
    """`fano`, its standard error `se`, the counts' `mean` and `variance`, and the trains `n`: [group, bin].

    `groups` labels the first axis, which is dropped for one area without `by`. `notes` reports any drift.
    """

    align: str
    time: np.ndarray
    notes: list[str]
    fano: np.ndarray
    se: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    n: np.ndarray

    _columns = ("time", "fano", "se", "mean", "variance", "n")

    def headline(self) -> str:
        return "\n".join([f"Fano factor, aligned to {self.align}", *self.notes])


class PooledFano:
    """The Fano factor of each pool of cells, where a cell is one unit in one condition, less any drift `found`."""

    def __init__(self, counts: Counts, cells: Groups, pools: Groups, found: Drift | None = None) -> None:
        sums = bin_sums(counts, cells) if found is None or found.sums is None else found.sums
        n, total, squares = sums * (sums[0] > 1)
        mean = ratio(total, n, 0)
        freedom = np.maximum(n - 1, 0)
        self.n = pools.total(n)
        self.freedom = pools.total(freedom)
        self.spikes = pools.total(freedom * mean)
        self.scatter = pools.total(squares - total * mean)
        if drift := found and found.remainder:
            self.scatter -= pools.total(drift.own[:, None] * freedom * mean**2)
        self.fano = ratio(self.scatter, self.spikes)
        fano = np.nan_to_num(self.fano)[pools.index]
        share = ratio(freedom, n, 0)
        self._cell = cells.index
        self._terms = np.array([mean, n > 0, fano * np.sqrt(share), fano * share * mean])

    def add_errors(self, block: CountBlock, slot: np.ndarray, out: np.ndarray) -> None:
        """Add to out[slot, bin] each train's part in the error of `scatter` − fano·`spikes`."""
        _add_errors(block.trains(self._cell), self._terms, slot, out)


def fano(
    data: Recording | Counts,
    *,
    by: Columns = None,
    within: Columns = None,
    detrend: Detrend = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = WIDTH,
    since: Limit = "default",
    until: Limit = "default",
) -> Fano:
    """The variance of counts over their mean, in each bin.

    Both are taken for each unit in each condition of `within` (as in `varce`), and pooled with weights
    n − 1. It is NaN where there is no spike, or no condition with two valid trials. `by="unit"` gives
    each unit's own. `data`, `by` and the standard error are as in `psth`, and `detrend` as in `varce`.

    >>> fano(rec, window=(0, 0.6), width=0.1).where(area="MT").fano.shape
    (6,)
    """
    counts = as_counts(data, align, window, width, since, until)
    require_counts(counts)
    columns = output_columns(counts.rec, by)
    cells = group_trains(counts.rec, [*columns, "unit", *condition_columns(counts.rec, within)])
    cells, drift = detrended(counts, cells, detrend, counts.bins)
    pools = cells.merged(columns)
    pooled = PooledFano(counts, cells, pools, drift)

    def add(block: CountBlock, scatter: np.ndarray) -> None:
        pool = pools.index.take(cells.index[block.rows])
        cluster, _, group = trial_clusters(counts.trial[block.rows], pool, len(pools))
        errors = np.zeros((len(group), counts.bins))
        pooled.add_errors(block, cluster, errors)
        scatter += sum_by(group, errors**2, len(pools))

    scatter = counts.summed(pooled.fano.shape, add)
    se = ratio(np.sqrt(scatter * ratio(pooled.n, pooled.freedom)), pooled.spikes)
    arrays = shaped(
        pools.table,
        fano=pooled.fano,
        se=np.where(pooled.freedom > 1, se, np.nan),
        mean=ratio(pooled.spikes, pooled.freedom),
        variance=ratio(pooled.scatter, pooled.freedom),
        n=pooled.n.astype(np.int64),
    )
    return Fano(pools.table, counts.align, counts.time, drift.notes, **arrays)


@kernel
def _add_errors(trains: CellCounts, terms: np.ndarray, slot: np.ndarray, out: np.ndarray) -> None:
    values, cell, first, last = trains
    for row in range(len(values)):
        c, s = np.uint64(cell[row]), np.uint64(slot[row])
        for i in range(np.uint64(first[row]), np.uint64(last[row])):
            residual = values[row, i] - terms[0, c, i]
            out[s, i] += residual * (residual * terms[1, c, i] - terms[2, c, i]) - terms[3, c, i]
