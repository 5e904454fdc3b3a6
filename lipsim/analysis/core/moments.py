"""Sums of counts within cells, where a cell is one unit in one condition: in each bin, and at each lag."""

import math
from typing import NamedTuple

import numpy as np

from lipsim._support.jit import kernel

from .counting import CellCounts, CountBlock, Counts
from .grouping import Groups, ratio
from .resampling import Bootstrap


def bin_sums(counts: Counts, cells: Groups) -> np.ndarray:
    """The valid trains, their counts and their squared counts, summed to [3, cell, bin]."""
    cells.check_size(3 * counts.bins)
    return counts.summed(
        (3, len(cells), counts.bins), lambda block, sums: _add_powers(block.trains(cells.index), sums)
    )


def summed_residuals(block: CountBlock, cell: np.ndarray, mean: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each train's Σ weight·(count − mean) over its valid bins. Both are [cell, bin], and `cell` is every train's."""
    out = np.empty(len(block.values))
    _sum_residuals(block.trains(cell), np.ascontiguousarray(mean), np.ascontiguousarray(weight), out)
    return out


def choice_sums(counts: Counts, fold: np.ndarray, member: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The valid trains and their counts, summed to [2, fold, choice, member, bin].

    fold, member: of each trial, and of each train. `shape` is how many there are of each.
    """
    place = counts.trials["choice"].to_numpy() + 1  # No choice takes the first place, which is dropped.
    sizes = (shape[0], max(int(place.max()), 2) + 1, shape[1])
    kind = (fold * sizes[1] + place).astype(np.int32)
    cells = Groups.numbered(counts.each_train(kind * sizes[2]), math.prod(sizes))
    cells.index[:] += member
    return bin_sums(counts, cells)[:2].reshape(2, *sizes, counts.bins)[:, :, 1:]


def preferred_choices(
    counts: Counts, fold: np.ndarray | None = None, uses: np.ndarray | None = None
) -> np.ndarray:
    """For each unit, the choice before which it fires most in these bins, or −1 if no trial tells.

    With each trial's `fold`, the result is [set, unit], for each set of folds marked 1 in `uses` [set, fold].
    """
    sets = np.ones((1, 1)) if uses is None else uses
    fold = np.zeros(len(counts.trials), int) if fold is None else fold
    sums = choice_sums(counts, fold, counts.unit, (sets.shape[1], len(counts.units))).sum(-1)
    n, spikes = (np.tensordot(sets, each, 1) for each in sums)
    best = np.where(n.any(1), ratio(spikes, n, -np.inf).argmax(1), -1)
    return best[0] if uses is None else best


class Autocovariance(NamedTuple):
    """The covariance of counts at lags 0, 1, … bins, averaged over time and over the cells of a pool.

    [sample], where the data come first and then each resample: the `mean` count.
    [sample, lag]: the `covariance`, and its `trend`, which is its slope against the mean as both change in time.
        For this the mean is taken to follow a straight line.
    [lag]: the degrees of `freedom` of the one, and the sum of squares of the mean, `spread`, behind the other.
    """

    mean: np.ndarray
    covariance: np.ndarray
    trend: np.ndarray
    freedom: np.ndarray
    spread: np.ndarray


def autocovariances(
    counts: Counts, cells: Groups, pools: Groups, lags: np.ndarray, spans: np.ndarray, boot: Bootstrap
) -> list[Autocovariance]:
    """Each pool's covariance up to its lag in `lags`, over the bins first … last − 1 in its row of `spans`."""
    n, total, _ = bin_sums(counts, cells)
    first, last = spans[pools.index].T[..., None]
    n *= (first <= np.arange(counts.bins)) & (np.arange(counts.bins) < last) & (n > 1)
    freedom = np.maximum(n - 1, 0)
    mean = ratio(total, n, 0)
    weight = pools.total(freedom)
    time = np.arange(counts.bins) - ratio(weight @ np.arange(counts.bins), weight.sum(1), 0)[:, None]
    rise = ratio((pools.total(freedom * mean) * time).sum(1), (weight * time**2).sum(1), 0)
    course = rise[:, None] * time
    terms = np.array([mean, ratio(freedom, n, 0), course[pools.index]])
    pools.check_size(4 * boot.bundles * (lags.max() + 1))

    def add(block: CountBlock, sums: np.ndarray) -> None:
        cell = cells.index[block.rows]
        pool = pools.index[cell]
        bundle = boot.bundle[counts.trial[block.rows]]
        begin = np.maximum(block.first, spans[pool, 0])
        end = np.minimum(block.last, spans[pool, 1])
        _add_lags((block.values, cell, begin, end), terms, lags, pool, bundle, sums)

    # The whole is summed apart from the bundles, so that not even its rounding depends on the seed.
    sums = counts.summed((1 + boot.bundles, len(pools), 4, lags.max() + 1), add)
    trains = pools.total(n)
    return [
        _resampled(sums[:, p, :, : lags[p] + 1], trains[p], weight[p], course[p], boot)
        for p in range(len(pools))
    ]


def _resampled(
    sums: np.ndarray, n: np.ndarray, freedom: np.ndarray, course: np.ndarray, boot: Bootstrap
) -> Autocovariance:
    """One pool's result, from its sums [1 + bundle, 4, lag], and its trains, freedom and centred mean [bin]."""
    totals = np.concatenate([sums[:1], boot.totals(sums[1:])])
    products, with_course, pairs, spikes = totals.swapaxes(0, 1)
    centre = np.zeros(sums.shape[-1])
    spread = np.zeros(sums.shape[-1])
    for lag in range(min(len(spread), len(course))):
        weight = np.minimum(freedom[lag:], freedom[: len(course) - lag])
        level = (course[lag:] + course[: len(course) - lag]) / 2
        centre[lag] = weight @ level / max(weight.sum(), 1)
        spread[lag] = weight @ (level - centre[lag]) ** 2
    # Resampling treats n residuals as independent, though they have fewer degrees of freedom.
    widening = np.sqrt(n.sum() / max(freedom.sum(), 1))

    def widened(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        samples = ratio(top, bottom)
        return np.nan_to_num(samples[0]) + widening * np.nan_to_num(samples - samples[0])

    mean = widened(spikes[:, 0], pairs[:, 0])
    trend = widened(with_course - centre * products, spread)
    return Autocovariance(mean, widened(products, pairs), trend, pairs[0], spread)


@kernel
def _add_powers(trains: CellCounts, sums: np.ndarray) -> None:
    values, cell, first, last = trains
    for row in range(len(values)):
        c = np.uint64(cell[row])
        for i in range(np.uint64(first[row]), np.uint64(last[row])):
            value = np.float64(values[row, i])
            sums[0, c, i] += 1
            sums[1, c, i] += value
            sums[2, c, i] += value * value


@kernel
def _sum_residuals(trains: CellCounts, mean: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    values, cell, first, last = trains
    for row in range(len(values)):
        c = np.uint64(cell[row])
        total = 0.0
        for i in range(np.uint64(first[row]), np.uint64(last[row])):
            total += weight[c, i] * (values[row, i] - mean[c, i])
        out[row] = total


@kernel
def _add_lags(
    trains: CellCounts,
    terms: np.ndarray,
    lags: np.ndarray,
    pool: np.ndarray,
    bundle: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to sums[0] and sums[1 + bundle] each train's residual products, those times the mean, and its freedom.

    Its spikes go in the fourth row, at lag 0. `terms` [3, cell, bin] are the cell's mean, a train's share of
    a degree of freedom, and the pool's centred mean.
    """
    values, cell, first, last = trains
    residual = np.empty(values.shape[1])
    for row in range(len(values)):
        if last[row] <= first[row]:
            continue
        c = np.uint64(cell[row])
        p = np.uint64(pool[row])
        slots = (0, 1 + np.int64(bundle[row]))
        begin = np.uint64(first[row])
        end = np.uint64(last[row])
        spikes = 0.0
        for i in range(begin, end):
            share = terms[1, c, i]
            residual[i] = values[row, i] - terms[0, c, i] if share > 0 else 0.0
            spikes += share * terms[0, c, i] + np.sqrt(share) * residual[i]
        for s in slots:
            sums[s, p, 3, 0] += spikes
        for lag in range(np.uint64(min(lags[p] + 1, last[row] - first[row]))):
            products = 0.0
            with_course = 0.0
            freedom = 0.0
            for i in range(begin, end - lag):
                product = residual[i] * residual[i + lag]
                products += product
                with_course += product * (terms[2, c, i] + terms[2, c, i + lag])
                freedom += min(terms[1, c, i], terms[1, c, i + lag])
            for s in slots:
                sums[s, p, 0, lag] += products
                sums[s, p, 1, lag] += with_course / 2
                sums[s, p, 2, lag] += freedom
