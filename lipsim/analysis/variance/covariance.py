"""The covariance of counts within cells, and the part of it that spiking explains."""

import numpy as np

from lipsim._support.jit import kernel
from lipsim.theory.variance import (
    PHI_RANGE,
    from_runs,
    renewal_covariance,
    renewal_variance,
    renewal_visibility,
    run_means,
    run_variances,
)

from ..core.counting import CellCounts, CountBlock, Counts
from ..core.drift import Remainder
from ..core.grouping import Groups, group_rows, ratio, sum_by
from ..core.needs import NotApplicable
from ..core.resampling import Bootstrap, shuffled_products
from .spiking_noise import slope

MOST_PAIRS = 10_000_000  # Cells × bins²; about ten arrays of that size are held at once.
_LEAST_VISIBLE = 0.1  # Restoring a smaller share of VarCE would multiply its noise over tenfold.
_MOST_SHUFFLED = 50_000_000


class CountCovariance:
    """Residual covariance, pooled over the cells (a unit in a condition) of each group.

    Each pair of bins uses the trains that are valid in both, in cells with at least two of them.
    `n`, `freedom` (n − cells) and `covariance` are [group, bin, bin], and `mean` is [group, bin].
    `cell_n` and `cell_mean` are [cell, bin, bin]. Any `drift` is removed from the covariance.
    """

    def __init__(self, counts: Counts, cells: Groups, groups: Groups, drift: Remainder | None = None) -> None:
        cells.check_size(counts.bins**2, MOST_PAIRS)
        self.counts = counts
        self.cells = cells
        self.groups = groups
        self.unit = cells.table["unit"].to_numpy()
        shape = (3, len(cells), counts.bins, counts.bins)
        sums = counts.summed(shape, lambda block, sums: _add_pairs(block.trains(cells.index), sums))
        sums *= sums[0] > 1
        self.cell_n, total, products = sums
        if not self.cell_n.any():
            raise NotApplicable("No unit has two valid trials of one condition in any bin of this window")
        self.cell_mean = ratio(total, self.cell_n, 0)  # Of bin i, over the trains also valid in bin j.
        self._bin_mean = _diagonal(self.cell_mean)
        bin_n = _diagonal(self.cell_n)
        self.n = groups.total(self.cell_n)
        self.freedom = groups.total(np.maximum(self.cell_n - 1, 0))
        self.covariance = ratio(groups.total(products - total * self.cell_mean.swapaxes(1, 2)), self.freedom)
        self.drift = drift
        if drift:
            self.covariance -= self.from_gain(drift.own)
        self.mean = _diagonal(ratio(groups.total(total), self.n))
        # A mean of a few trials is too noisy to put through a curve, so for the renewal terms each cell
        # takes its unit's time course, scaled to the cell's own number of spikes.
        units = cells.merged([*groups.table, "unit"])
        course = ratio(units.total(_diagonal(total)), units.total(bin_n), 0)[units.index]
        self._steady_mean = course * ratio(_diagonal(total).sum(1), (course * bin_n).sum(1), 0)[:, None]

    def from_gain(self, variance: np.ndarray) -> np.ndarray:
        """The covariance [group, bin, bin] that comes from scaling each cell's rate by a gain of this variance."""
        squared = self.cell_mean * self.cell_mean.swapaxes(1, 2)
        return ratio(self.groups.total(variance[:, None, None] * (self.cell_n - 1) * squared), self.freedom)

    def typical_rates(self, pooled: bool) -> np.ndarray:
        """Each unit's rate in spikes/s or, if `pooled`, that of its area's units averaged over their spikes."""
        units = len(self.counts.units)
        area = group_rows(self.counts.units, ["area"])
        bins = _diagonal(self.cell_n)
        spikes, bins = (sum_by(self.unit, values.sum(1), units) for values in (bins * self._bin_mean, bins))
        mean = ratio(spikes, bins, 0)
        if pooled:
            mean = ratio(area.total(spikes * mean), area.total(spikes), 0)[area.index]
        return mean / self.counts.width

    def spike_share(self, chosen: np.ndarray) -> np.ndarray:
        """The share of each group's spikes that come from the units marked True."""
        spikes = (_diagonal(self.cell_n) * self._bin_mean).sum(1)
        return ratio(self.groups.total(spikes * chosen[self.unit]), self.groups.total(spikes), 1)

    def spiking(self, phi: np.ndarray, renewal: bool) -> np.ndarray:
        """The point-process covariance [cell, bin, bin], given each unit's φ."""
        phi = phi[self.unit]
        eye = np.eye(self.counts.bins)
        if not renewal:
            return (phi[:, None] * self._bin_mean)[..., None] * eye
        exact = renewal_covariance(self._steady_mean, phi.clip(0.95 * PHI_RANGE[0], 1.05 * PHI_RANGE[1]))
        return exact + (phi[:, None] * (self._bin_mean - self._steady_mean))[..., None] * eye

    def excess(self, phi: np.ndarray, renewal: bool) -> np.ndarray:
        """The covariance [group, bin, bin] beyond that of spiking at each cell's mean rate."""
        return self.covariance - self.pooled(self.spiking(phi, renewal))

    def visibility(self, phi: np.ndarray, renewal: bool) -> np.ndarray:
        """The share of each run of bins' VarCE that shows in `excess`, as [group, edge, edge]."""
        runs = run_means(self._steady_mean)
        if not renewal:
            return np.ones((len(self.groups), *runs.shape[1:]))
        # A cell's VarCE, and so its part in the group's, goes with the square of its mean.
        weight = self.cell_n.max((1, 2), keepdims=True) * runs**2
        shown = renewal_visibility(runs, phi[self.unit, None, None].clip(*PHI_RANGE))
        return ratio(self.groups.total(weight * shown), self.groups.total(weight), 1)

    def pooled(self, of_cells: np.ndarray) -> np.ndarray:
        """Average [cell, bin, bin] over each group's trains."""
        return ratio(self.groups.total(self.cell_n * of_cells), self.n)

    def per_phi(self, phi: np.ndarray, renewal: bool) -> np.ndarray:
        """The derivative of `spiking` by φ."""
        step = 0.02 * phi + 1e-6
        rise = self.spiking(phi + step, renewal) - self.spiking(phi - step, renewal)
        return rise / (2 * step[self.unit, None, None])

    def changes(self, boot: Bootstrap, phi: np.ndarray, phi_changes: np.ndarray, renewal: bool) -> np.ndarray:
        """How `excess` changes in each resample, as [resample, group, bin, bin], given how each φ does."""
        groups = self.groups
        per_mean = phi[self.unit, None] * np.ones(self.counts.bins)
        if renewal:
            cell_phi = per_mean.clip(*PHI_RANGE)
            per_mean = slope(lambda mean: renewal_variance(mean, cell_phi), self._steady_mean)
        changes = self.resampled(boot, self.spiking(phi, renewal), per_mean)
        if phi_changes.any():
            units = self.cells.merged([*groups.table, "unit"])
            per_phi = units.total(self.cell_n * self.per_phi(phi, renewal))
            unit = units.table["unit"].to_numpy()
            group = units.merged(list(groups.table)).index
            for g in range(len(groups)):
                moved = np.tensordot(phi_changes[:, unit[group == g]], per_phi[group == g], 1)
                changes[:, g] -= ratio(moved, np.sqrt(self.n[g] * self.freedom[g]))
        return changes

    def resampled(self, boot: Bootstrap, spiking: np.ndarray, per_mean: np.ndarray) -> np.ndarray:
        """How covariance − `spiking` [cell, bin, bin] changes in each resample.

        Residuals are not centred again. The spiking variance follows a resample's mean by `per_mean` [cell, bin].
        """
        counts = self.counts
        groups = self.groups
        share = ratio(self.cell_n - 1, self.cell_n, 0)
        terms = np.array([self.cell_mean, share, share * spiking])
        gain = np.ascontiguousarray(per_mean * np.sqrt(_diagonal(share)))

        def add(block: CountBlock, sums: np.ndarray) -> None:
            slot = boot.slots(counts, block, groups.index.take(self.cells.index[block.rows]), len(groups))
            _add_errors(block.trains(self.cells.index), terms, gain, slot, sums)

        sums = counts.summed((2, boot.bundles * len(groups), counts.bins, counts.bins), add)
        products, freedom = sums.reshape(2, boot.bundles, *self.n.shape)
        samples = ratio(boot.symmetric_totals(products), boot.symmetric_totals(freedom))
        changes = samples[1:] - samples[0]
        # Resampling treats n residuals as independent, though they have only n − cells degrees of freedom.
        return changes * np.sqrt(ratio(self.n, self.freedom))

    def shuffled(self, shuffles: int, rng: np.random.Generator) -> np.ndarray:
        """The covariance with trials permuted independently in each bin, as [shuffle, group, bin, bin]."""
        counts = self.counts
        products = np.zeros((shuffles, *self.n.shape))
        if not shuffles:
            return products
        if len(counts.trial) * counts.bins > _MOST_SHUFFLED:
            raise ValueError(
                f"Permutations hold every count in memory, and the limit is {_MOST_SHUFFLED:,}; "
                "select fewer trials or units"
            )
        group = self.groups.index[self.cells.index]
        counted = (counts.valid_range[1] > counts.valid_range[0])[counts.trial]
        for g in np.flatnonzero(self.n.any((1, 2))):
            rows = np.flatnonzero(counted & (group == g))
            cell = self.cells.index[rows]
            used = counts.valid[rows] & (_diagonal(self.cell_n) > 0)[cell]
            residuals = (counts.values[rows] - self._bin_mean[cell]) * used
            products[:, g] = shuffled_products(counts, rows, cell, residuals, shuffles, rng)
        return ratio(products, self.freedom)


def restored(excess: np.ndarray, visibility: np.ndarray) -> np.ndarray:
    """CovCE [..., group, bin, bin]: the excess covariance, plus what regular spiking hides of it."""
    hidden = 1 / np.maximum(visibility, _LEAST_VISIBLE) - 1
    covce = excess + from_runs(hidden * run_variances(np.nan_to_num(excess)))
    lost = too_sparse(visibility)
    return np.where(lost[..., None] | lost[:, None], np.nan, covce)


def too_sparse(visibility: np.ndarray) -> np.ndarray:
    """The bins [group, bin] in which too little of VarCE shows to restore it."""
    return visibility.diagonal(1, 1, 2) < _LEAST_VISIBLE


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(0, -2, -1)


@kernel
def _add_pairs(trains: CellCounts, sums: np.ndarray) -> None:
    values, cell, first, last = trains
    for row in range(len(values)):
        c, begin, end = np.uint64(cell[row]), np.uint64(first[row]), np.uint64(last[row])
        for i in range(begin, end):
            value = np.float64(values[row, i])
            for j in range(begin, end):
                sums[0, c, i, j] += 1
                sums[1, c, i, j] += value
                sums[2, c, i, j] += value * values[row, j]


@kernel
def _add_errors(
    trains: CellCounts, terms: np.ndarray, gain: np.ndarray, slot: np.ndarray, sums: np.ndarray
) -> None:
    """Add each train's residual products, less spiking, and its degrees of freedom to the upper triangles."""
    values, cell, first, last = trains
    for row in range(len(values)):
        c, s, end = np.uint64(cell[row]), np.uint64(slot[row]), np.uint64(last[row])
        for i in range(np.uint64(first[row]), end):
            for j in range(i, end):
                if terms[1, c, i, j] > 0:
                    product = (values[row, i] - terms[0, c, i, j]) * (values[row, j] - terms[0, c, j, i])
                    sums[0, s, i, j] += product - terms[2, c, i, j]
                    sums[1, s, i, j] += terms[1, c, i, j]
            if terms[1, c, i, i] > 0:
                sums[0, s, i, i] -= gain[c, i] * (values[row, i] - terms[0, c, i, i])
