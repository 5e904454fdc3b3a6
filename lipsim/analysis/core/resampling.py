"""Resample whole trials, and shuffle them."""

import numpy as np
import pandas as pd

from .counting import CountBlock, Counts


class Bootstrap:
    """A bootstrap of whole trials, in memory that does not grow with their number.

    The usable trials are dealt at random into at most `most` bundles. Estimators sum their terms for
    each bundle, and a resample is a weighted sum of bundles.

    `fixed` more resamples come first. They are the same for any `rng`, so that an estimate may depend on them.
    """

    def __init__(
        self, counts: Counts, resamples: int, most: int, rng: np.random.Generator, fixed: int = 0
    ) -> None:
        dealer = np.random.default_rng(0) if fixed else rng
        usable = (np.diff(counts.begin) > 0) & (counts.allowed[0] < counts.allowed[1])
        # Trials that are valid in no bin come last, so that each bundle gets its share of the others.
        counted = usable & (counts.valid_range[1] > counts.valid_range[0])
        order = np.argsort(dealer.random(len(usable)) - counted - usable)
        self.resamples = fixed + resamples
        self.bundles = int(np.clip(usable.sum(), 1, most if self.resamples else 1))
        self.bundle = np.empty(len(order), np.int64)
        self.bundle[order] = np.arange(len(order)) % self.bundles
        first = dealer.integers(self.bundles, size=(fixed, self.bundles))
        draws = np.concatenate([first, rng.integers(self.bundles, size=(resamples, self.bundles))])
        draws += np.arange(self.resamples)[:, None] * self.bundles
        self._weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)

    def slots(self, counts: Counts, block: CountBlock, group: np.ndarray, groups: int) -> np.ndarray:
        """Where each of a block's trains, which are in these groups, belongs in sums [bundle × group]."""
        return self.bundle.take(counts.trial[block.rows]) * groups + group

    def totals(self, sums: np.ndarray) -> np.ndarray:
        """From [bundle, …] to each resample's total, [resample, …]."""
        return np.tensordot(self._weights, sums, 1)

    def symmetric_totals(self, upper: np.ndarray) -> np.ndarray:
        """The data's total and then each resample's, from the upper triangles of [bundle, …, bin, bin]."""
        i, j = np.triu_indices(upper.shape[-1])
        place = np.empty(upper.shape[-2:], np.int64)
        place[i, j] = place[j, i] = np.arange(len(i))
        sums = upper.reshape(*upper.shape[:-2], -1).take(i * len(place) + j, axis=-1)
        return np.concatenate([sums.sum(0)[None], self.totals(sums)]).take(place, axis=-1)

    def changes(self, sums: np.ndarray) -> np.ndarray:
        """How far each resample's total lies from the data's."""
        return self.totals(sums) - sums.sum(0)


def deal_folds(strata: np.ndarray, folds: int) -> np.ndarray:
    """Each trial's fold. Trials are dealt in turn, so every fold has its share of each stratum, early and late."""
    return np.argsort(np.argsort(strata, kind="stable")) % folds


def interval(samples: np.ndarray) -> np.ndarray:
    """The central 95% of [sample, …], as [low, high]; NaN without samples."""
    if not len(samples):
        return np.full((2, *samples.shape[1:]), np.nan)
    ordered = np.sort(samples, axis=0)
    tail = int(0.025 * (len(samples) + 1))
    return np.where(np.isnan(ordered[-1]), np.nan, ordered[[max(tail - 1, 0), -max(tail, 1)]])


def spread(samples: np.ndarray) -> np.ndarray:
    """The standard deviation of [sample, …]; NaN without samples."""
    return samples.std(0, ddof=1) if len(samples) else np.full(samples.shape[1:], np.nan)


def shuffled_products(
    counts: Counts,
    rows: np.ndarray,
    cell: np.ndarray,
    residuals: np.ndarray,
    shuffles: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Σ residual_i·residual_j over these trains, as [shuffle, bin, bin], with trials permuted in each bin.

    A trial trades places with those that have the same cells, and takes all its units along. That keeps
    the correlations between units, which widen the null.
    """
    trials, begin, size = np.unique(counts.trial[rows], return_index=True, return_counts=True)
    signature = np.add.reduceat(rng.integers(1 << 63, size=cell.max() + 1, dtype=np.uint64)[cell], begin)
    stratum = pd.factorize(signature)[0]
    order = np.argsort(stratum, kind="stable")
    members = [order[valid[order]] for valid in counts.valid_on(trials).T]
    # Trials trade places only with others of their size, so each size is a table [bin, trial, train].
    tables = []
    place = np.empty(len(trials), np.int64)
    for each in np.unique(size):
        alike = np.flatnonzero(size == each)
        place[alike] = np.arange(len(alike))
        table = residuals.T[:, begin[alike, None] + np.arange(each)]
        tables.append((alike, np.ascontiguousarray(table, np.float32).reshape(-1, each)))
    strata = [stratum[member] for member in members]
    source = np.tile(place, (counts.bins, 1))
    products = np.zeros((shuffles, counts.bins, counts.bins))
    for product in products:
        for i, member in enumerate(members):
            source[i, member] = place[member[np.argsort(strata[i] + rng.random(len(member)))]]
        for alike, table in tables:
            moved = source[:, alike] + len(alike) * np.arange(counts.bins)[:, None]
            shuffled = table.take(moved, axis=0).reshape(counts.bins, -1)
            product += shuffled @ shuffled.T
    return products
