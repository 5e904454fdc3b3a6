"""Estimates of φ, the irregularity of spiking. Each gives one value a unit, and its change in each resample."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lipsim._support.jit import kernel
from lipsim.theory.variance import PHI_RANGE, renewal_variance

from ..core.counting import CellCounts, CountBlock, Counts
from ..core.grouping import Groups, group_rows, half_remain, ratio, sum_by
from ..core.needs import NotApplicable
from ..core.resampling import Bootstrap
from ..core.windows import possible_width
from .variability import PooledFano

_WIDTH = 0.06  # Bins for φ are 60 ms, or up to five times that for slow units.
_WIDEST = 5
# With fewer spikes a bin than this, regular spiking looks the same at any φ below about a half.
_FEWEST_SPIKES = 0.7
_LEAST_SPARSE_PHI = 0.5
_CV_PRIOR = 100  # A unit's squared CV is shrunk toward its area's, from which it may differ by about 0.1.
_NEWTON_STEPS = 8
_SETTLED = 1e-7  # After a step this small, φ is good to about nine places.
_LAG_WEIGHTS = np.array([5 / 3, -2 / 3])  # This mix of lags 1 and 2 cancels a diffusing rate.


class Phi(NamedTuple):
    """Each unit's φ, its `changes` [resample, unit], and whether it had too few spikes to be sure of it."""

    value: np.ndarray
    changes: np.ndarray
    unsure: np.ndarray

    def known(self) -> "Phi":
        """With NaN where sparse spikes hold φ at its least value, as the true one may be anywhere below."""
        return self._replace(
            value=np.where(self.unsure & (self.value <= _LEAST_SPARSE_PHI), np.nan, self.value)
        )


def slope(function: Callable[[np.ndarray], np.ndarray], at: np.ndarray) -> np.ndarray:
    """The derivative of an elementwise function of a positive number."""
    return (function(1.02 * at + 1e-6) - function(0.98 * at)) / (0.04 * at + 1e-6)


def renewal_phi(
    counts: Counts, cells: Groups, boot: Bootstrap, rate: np.ndarray, pooled: bool = False
) -> Phi:
    """The φ of the gamma intervals that explain the differences between each unit's counts.

    A unit's bins are widened until its `rate` puts a spike in each, as
    long as half of the trials still hold three of them.
    """
    choices = [_in_bins_of(counts, _WIDTH * times) for times in range(1, _WIDEST + 1)]
    trials = np.array([(np.diff(choice.valid_range, axis=0) >= 3).sum() for choice in choices])
    widest = np.cumprod(2 * trials >= trials[0]).sum()
    times = np.clip(np.ceil(ratio(np.ones(1), rate * _WIDTH, 1)), 1, widest).astype(int)
    unsure = rate * _WIDTH * times < _FEWEST_SPIKES
    least = np.where(unsure, _LEAST_SPARSE_PHI, PHI_RANGE[0])
    phi = np.empty(len(rate))
    changes = np.empty((boot.resamples, len(rate)))
    for each in np.unique(times):
        solved = _solve_for_phi(choices[each - 1], cells, boot, least, pooled)
        phi[times == each], changes[:, times == each] = (values[..., times == each] for values in solved)
    return Phi(phi, changes, unsure)


def _solve_for_phi(
    counts: Counts, cells: Groups, boot: Bootstrap, least: np.ndarray, pooled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Solve (5·D₁ − 2·D₂)/3 = its value for renewal spiking, where D_l = Var(N_i − N_(i+l)).

    Each unit's solution is shrunk toward its area's, by as much as its sampling error explains the spread
    between units. The area's equation still holds afterwards, so shrinking does not bias VarCE.
    """
    cells.check_size(10 * counts.bins)
    unit = cells.table["unit"].to_numpy()
    units = len(counts.units)
    area = group_rows(counts.units, ["area"])
    sums = counts.summed(
        (5, len(cells), 2, counts.bins), lambda block, sums: _add_differences(block.trains(cells.index), sums)
    )
    n, total, squares, level, products = sums * (sums[0] > 1)
    freedom = np.maximum(n - 1, 0)
    difference = ratio(total, n, 0)
    level = ratio(level, n, 0)
    mean = ratio((freedom * level).sum(2), freedom.sum(2), 0)  # From here on, arrays are [cell, lag].
    scatter = (squares - total * difference).sum(2)
    cell_freedom = freedom.sum(2)
    unit_freedom = sum_by(unit, cell_freedom, units)
    # Spiking variance is curved in the rate, so it depends on the rate's CV, which the covariance at lag 2 gives.
    far = (products - n * (level**2 - difference**2 / 4))[:, 1].sum(1)
    covariance, level_squared = sum_by(unit, np.column_stack([far, (cell_freedom * mean**2)[:, 1]]), units).T
    typical = ratio(area.total(covariance), area.total(level_squared), 0)[area.index]
    own = typical if pooled else (covariance + _CV_PRIOR * typical) / (level_squared + _CV_PRIOR)
    cv = np.sqrt(own.clip(0, 0.8))[unit, None]  # The rate mean·(1 − cv) must stay above zero.
    if not unit_freedom[:, 1].any():
        raise NotApplicable(
            "Measuring the spiking noise needs two trials of one condition with 0.18 s of valid time; "
            "give a phi instead (--phi in a report)"
        )
    # Both lags are averaged over their own pairs, and then count as much as the unit's pairs at lag 2.
    weight = (_LAG_WEIGHTS * ratio(unit_freedom[:, 1:], unit_freedom, 0))[unit]

    def mixed(values: np.ndarray) -> np.ndarray:
        return sum_by(unit, (weight * values).sum(1), units)

    def expected(phi: np.ndarray) -> np.ndarray:
        return mixed(cell_freedom * _difference_variance(mean, cv, phi[unit, None]))

    def shared(values: np.ndarray, information: np.ndarray) -> np.ndarray:
        """For each unit, its area's Σ values / Σ information."""
        return ratio(area.total(values.T).T, area.total(information), 0)[..., area.index]

    def shrunk(weighted: np.ndarray, information: np.ndarray, trust: np.ndarray) -> np.ndarray:
        own = trust * (ratio(weighted, information, 0) - shared(weighted, information))
        return own + shared(weighted - own * information, information)

    observed = mixed(scatter)
    phi = np.ones(units)
    trust = np.zeros(units)
    for alone in (False, True):  # Newton's method: first with one φ an area, and then with one a unit.
        for step in range(_NEWTON_STEPS):
            predicted = expected(phi)
            information = np.maximum(slope(expected, phi), 0)
            if alone and not step and not pooled:
                # The sampling variance of `observed`, from the fourth moments of nearly independent counts.
                noise = 5.2 * ratio(predicted**2, unit_freedom[:, 1], 0) + 2 * predicted * phi**2
                precision = ratio(information**2, noise, 0)
                misfit = ratio((observed - predicted) ** 2, noise, 0)
                spread = np.maximum(shared(misfit - (precision > 0), precision), 0)
                trust = spread * precision / (1 + spread * precision)
            solution = shrunk(phi * information + observed - predicted, information, trust)
            before = phi
            phi = np.clip(np.clip(solution, phi / 2, phi * 2), least, PHI_RANGE[1])
            if np.abs(phi - before).max() < _SETTLED:
                break
    errors = np.zeros((boot.bundles, units))
    if boot.resamples:
        share = ratio(freedom, n, 0)
        centre = _difference_variance(mean, cv, phi[unit, None])[..., None]
        gain = slope(lambda m: _difference_variance(m, cv, phi[unit, None]), mean)[..., None]
        offset = share * (centre + gain * (level - mean[..., None]))
        terms = np.array([difference, level, gain * np.sqrt(share), offset, weight[..., None] * (n > 0)])

        def add(block: CountBlock, sums: np.ndarray) -> None:
            slot = boot.slots(counts, block, counts.unit[block.rows], units)
            _add_errors(block.trains(cells.index), terms, slot, sums.ravel())

        errors = counts.summed(errors.shape, add)
    # In nearly empty bins very regular spiking solves the equation near φ = 1 too, but then varies too little.
    variance = (squares / 2 + products - n * (level**2 + difference**2 / 4))[:, 0].sum(1)
    spiking = cell_freedom[:, 0] * renewal_variance(mean[:, 0], phi[unit])
    # Spiking alone cannot explain more than all of the variance; a tenth allows for sampling noise.
    too_regular = sum_by(unit, variance, units) < 0.9 * sum_by(unit, spiking, units)
    outvoted = shared(information * (phi > least), information) < 0.5
    phi = np.where((least > PHI_RANGE[0]) & (too_regular | outvoted), least, phi)
    known = shared(information, information) > 0
    return np.where(known, phi, np.nan), shrunk(boot.changes(errors), information, trust)


def _in_bins_of(counts: Counts, width: float) -> Counts:
    width = possible_width(counts.rec, width)
    if abs(counts.width - width) < 1e-9 and counts.bins >= 3:
        return counts
    bins = int(counts.bins * counts.width / width + 1e-6)
    margin = max(3 - bins, 0)  # A short window borrows time from both sides, as far as censoring allows.
    return counts.rebinned(counts.start - margin * width, width, bins + 2 * margin)


def _difference_variance(mean: np.ndarray, cv: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """D₁ and D₂ [cell, lag] of renewal spiking at mean·(1 ± cv), from the variances of one to three bins."""
    means = mean * np.array([1 - cv, 1 + cv])
    one, two, three = renewal_variance(np.multiply.outer([1, 2, 3], means), phi).mean(1)
    return np.where([True, False], 4 * one - two, one + 2 * two - three)


def smallest_fano(counts: Counts, cells: Groups, boot: Bootstrap) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's least Fano factor, over the bins that at least half of its trials reach."""
    units = Groups(cells.table["unit"].to_numpy(), counts.units)
    units.check_size(max(boot.bundles, boot.resamples) * counts.bins)
    pooled = PooledFano(counts, cells, units)

    def add(block: CountBlock, sums: np.ndarray) -> None:
        slot = boot.slots(counts, block, counts.unit[block.rows], len(units))
        pooled.add_errors(block, slot, sums.reshape(-1, counts.bins))

    errors = counts.summed((boot.bundles, len(units), counts.bins), add)
    fano = np.where(half_remain(pooled.n), pooled.fano, np.nan)
    phi = np.fmin.reduce(fano, axis=-1)
    resampled = np.fmin.reduce(fano + ratio(boot.changes(errors), pooled.spikes), axis=-1)
    return phi, np.nan_to_num(resampled - phi)


def shift_toward(corce: np.ndarray, covce: np.ndarray, per_phi: np.ndarray, phi: float) -> np.ndarray:
    """The change in φ that brings each sample's CorCE nearest to `corce`, in Fisher's z.

    covce [sample, group, bin, bin] falls by per_phi [group, bin, bin] for each unit of φ. The change is
    NaN if no φ makes every VarCE positive and every CorCE less than 1.
    """
    i, j = np.triu_indices(len(corce), 1)
    wanted = np.arctanh(corce[i, j])
    measured = ~np.isnan(covce[..., i, j])

    def distance(shift: np.ndarray) -> np.ndarray:
        moved = covce - shift[:, None, None, None] * per_phi
        with np.errstate(invalid="ignore", divide="ignore"):
            spread = np.sqrt(moved.diagonal(0, -2, -1))
            squares = (np.arctanh(moved[..., i, j] / (spread[..., i] * spread[..., j])) - wanted) ** 2
        return np.where(np.isnan(squares), np.inf, squares).sum((1, 2), where=measured)

    room = np.fmin.reduce(ratio(covce, per_phi).diagonal(0, -2, -1), axis=(1, 2))
    low, high = np.full(len(covce), PHI_RANGE[0] - phi), np.minimum(room, PHI_RANGE[1] - phi)
    for _ in range(5):
        grid = np.linspace(low, high, 13)
        distances = np.array([distance(shift) for shift in grid])
        best = grid[distances.argmin(0), np.arange(len(covce))]
        low, high = np.maximum(best - (grid[1] - grid[0]), low), np.minimum(best + (grid[1] - grid[0]), high)
    return np.where(np.isfinite(distances.min(0)) & measured.any((1, 2)), best, np.nan)


@kernel
def _add_differences(trains: CellCounts, sums: np.ndarray) -> None:
    values, cell, first, last = trains
    for row in range(len(values)):
        c = cell[row]
        for lag in range(2):
            for i in range(first[row], last[row] - lag - 1):
                early, late = np.float64(values[row, i]), values[row, i + lag + 1]
                sums[0, c, lag, i] += 1
                sums[1, c, lag, i] += early - late
                sums[2, c, lag, i] += (early - late) * (early - late)
                sums[3, c, lag, i] += (early + late) / 2
                sums[4, c, lag, i] += early * late


@kernel
def _add_errors(trains: CellCounts, terms: np.ndarray, slot: np.ndarray, out: np.ndarray) -> None:
    """Add each train's part in (observed − expected) to out[slot]."""
    values, cell, first, last = trains
    for row in range(len(values)):
        c = cell[row]
        total = 0.0
        for lag in range(2):
            for i in range(first[row], last[row] - lag - 1):
                early, late = np.float64(values[row, i]), values[row, i + lag + 1]
                difference = early - late - terms[0, c, lag, i]
                level = (early + late) / 2 - terms[1, c, lag, i]
                error = difference * difference - terms[2, c, lag, i] * level - terms[3, c, lag, i]
                total += terms[4, c, lag, i] * error
        out[slot[row]] += total
