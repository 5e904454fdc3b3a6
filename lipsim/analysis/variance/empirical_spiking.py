"""The covariance that spiking adds, measured from the counts' covariance at short lags.

Spiking forgets its past within about 60 ms, whatever its intervals, while the rate changes slowly. So the
covariance at longer lags is the rate's, and a line through it gives the rate's part at the short lags too.
What is left there is spiking's.
"""

from typing import NamedTuple

import numpy as np

from lipsim.theory.variance import renewal_autocovariance, renewal_visibility, run_means, visible_line

from ..core.grouping import group_rows, ratio
from ..core.moments import Autocovariance, autocovariances
from ..core.resampling import Bootstrap
from ..core.windows import finest_width
from .covariance import CountCovariance, restored, too_sparse
from .spiking_noise import slope

_FINE = 0.02  # Lags are measured in bins of about this many seconds.
_MEMORY = 0.06  # Spiking is free to have any covariance at shorter lags,
_REACH = 0.2  # and the line is fitted from there to this lag.
_SLOWEST = 5  # A slow unit remembers for longer, so both grow by up to this factor, to span a mean interval.
_MOST_LAGS = 200
_BURST = 0.04  # A burst is over by this lag.
_PHIS = np.geomspace(0.1, 4, 40)
_LEAST_CHANGE = 0.05  # A mean whose SD over time is a smaller share of it is steady.
_LEAST_SLOPE = 0.1  # A rate whose variance bends in time can feign this much spiking variance for each spike.


class _Spiking(NamedTuple):
    """A pool's spiking covariance [sample, lag] at its mean count, its `slope` against that, and its `phi`."""

    covariance: np.ndarray
    slope: np.ndarray
    phi: float


def empirical_covce(pairs: CountCovariance, boot: Bootstrap) -> tuple[np.ndarray, np.ndarray]:
    """CovCE [1 + resample, group, bin, bin], with the data's first, and the bins [group, bin] too sparse for it.

    Each group's units are pooled by how slowly they fire. A pool's spiking covariance is taken to be linear
    in the mean count, which carries it to each cell and bin.
    """
    counts = pairs.counts
    groups = pairs.groups
    parts = max(round(counts.width / _FINE), 1)
    if finest := finest_width(counts.rec):  # Data that came in bins can be cut only at their edges.
        parts = max(each for each in range(1, parts + 1) if round(counts.width / finest) % each == 0)
    width = counts.width / parts
    slowness = np.ceil(ratio(np.ones(1), _MEMORY * pairs.typical_rates(False), 1)).clip(1, _SLOWEST)
    labels = {"group": groups.index, "slowness": slowness[pairs.unit]}
    pools = group_rows(pairs.cells.table[[]].assign(**labels), list(labels))
    lags = np.rint(pools.table["slowness"].to_numpy() * _REACH / width).clip(max=_MOST_LAGS).astype(int)
    # A short window borrows time, so that the longest lag has a few pairs of bins.
    borrowed = np.maximum(lags * 7 // 5 - parts * counts.bins, 0)
    margin = borrowed.max()
    fine = counts.rebinned(counts.start - margin * width, width, parts * counts.bins + 2 * margin)
    spans = np.column_stack([margin - borrowed, fine.bins - margin + borrowed])
    # Censoring often leaves little of the borrowed time, and the rest need not be counted.
    first, last = fine.valid_range[:, fine.valid_range[1] > fine.valid_range[0]]
    unused = int(first.min(initial=margin))
    fine = counts.rebinned(
        fine.start + unused * width, width, int(last.max(initial=fine.bins - margin)) - unused
    )
    spans -= unused
    measured = autocovariances(fine, pairs.cells, pools, lags, spans, boot)

    freedom = np.maximum(pairs.cell_n - 1, 0)
    cell_mean = (pairs.cell_mean + pairs.cell_mean.swapaxes(1, 2)) / 2
    pool_mean = ratio(pools.total(freedom * cell_mean), pools.total(freedom), 0)
    group = pools.table["group"].to_numpy()
    weight = ratio(pools.total(freedom), pairs.freedom[group], 0)
    intercepts = np.zeros(pool_mean.shape)
    slopes = np.zeros(pool_mean.shape)
    phi = np.ones(len(pools))
    spiking = np.zeros((1 + boot.resamples, *pairs.n.shape))
    for p, pool in enumerate(measured):
        fit = _separate(pool, width)
        if fit is None:
            spiking[:, group[p]] += np.where(weight[p] * pool_mean[p] > 0, np.nan, 0)
            continue
        covariance = _in_wider_bins(fit.covariance, parts, counts.bins)
        per_spike = _in_wider_bins(fit.slope, parts, counts.bins) / parts
        # A resample's means reach the diagonal through `pairs.resampled`, and the rest here.
        moved = np.multiply.outer(parts * (pool.mean - pool.mean[0]), np.eye(counts.bins))
        away = pool_mean[p] - parts * pool.mean[0]
        spiking[:, group[p]] += weight[p] * (covariance + per_spike * away - per_spike[0] * moved)
        intercepts[p] = covariance[0] - per_spike[0] * parts * pool.mean[0]
        slopes[p] = per_spike[0]
        phi[p] = fit.phi

    excess = pairs.covariance - spiking
    of_cells = intercepts[pools.index] + slopes[pools.index] * cell_mean
    excess[1:] += pairs.resampled(boot, of_cells, slopes.diagonal(0, 1, 2)[pools.index])
    runs = run_means(pool_mean.diagonal(0, 1, 2))
    share = weight.max((1, 2), keepdims=True) * runs**2  # A pool's VarCE goes with the square of its mean.
    shown = renewal_visibility(runs, phi[:, None, None])
    by_group = pools.merged(["group"])
    visibility = ratio(by_group.total(share * shown), by_group.total(share), 1)
    return restored(excess, visibility), too_sparse(visibility)


def _separate(pool: Autocovariance, width: float) -> _Spiking | None:
    """Split a pool's covariance into spiking's and the rate's; None if the trials are too short.

    Beyond its memory, spiking is given the faint covariance of the gamma intervals that fit best. That
    matters for slow units, whose memory is cut short by the trial.
    """
    shortest = round(_MEMORY / width)
    # The last lag of ten bins has just a tenth of the pairs, and rounding must not decide whether it counts.
    reached = int(np.sum(pool.freedom > 0.100001 * pool.freedom[0]))
    lags = min(max(reached, 3 * shortest), int(np.sum(pool.freedom > 0)))
    memory = max(shortest, round((lags - 1) * _MEMORY / _REACH))
    mean = pool.mean[0]
    if lags < memory + 3 or not mean > 0:
        return None
    weight = pool.freedom[:lags] / np.where(np.arange(lags), 1, 2)  # A square is twice as noisy as a product.
    phi, fitted = _best_gamma(pool.covariance[0, :lags], weight, mean, round(_BURST / width))
    gamma = renewal_autocovariance(mean, phi, lags)
    per_spike = slope(lambda m: renewal_autocovariance(m, phi, lags), np.array(mean))
    line = visible_line(mean, phi, lags)

    # `to_spiking` [lag, lag] takes whatever gamma intervals leave unexplained, and keeps spiking's part.
    far = np.arange(lags) >= memory
    to_tail = np.zeros((lags, lags))
    if fitted:
        per_phi = slope(lambda value: renewal_autocovariance(mean, value, lags), np.array(phi))
        to_tail = np.outer(per_phi, _least_squares(np.column_stack([per_phi, line]), weight)[0])
    to_rate = line @ _least_squares(line, weight * far) @ (np.eye(lags) - to_tail)
    to_spiking = np.where(far[:, None], to_tail, np.eye(lags) - to_rate)

    expected = gamma + np.outer(pool.mean - mean, per_spike)
    departure = (pool.covariance[:, :lags] - expected) @ to_spiking.T
    # Bursts add the same for each spike, but a dead time does not. So the slope against the mean is measured too.
    usual = per_spike + departure / mean
    surprise = per_spike + (pool.trend[:, :lags] - per_spike) @ to_spiking.T - usual
    return _Spiking(expected + departure, usual + _trust(pool, surprise, to_spiking) * surprise, phi)


def _trust(pool: Autocovariance, surprise: np.ndarray, to_spiking: np.ndarray) -> np.ndarray:
    """From 0 to 1, how clearly each sample's slope differs from the usual one, by `surprise` [sample, lag].

    Each resample decides for itself, as a close decision adds several times the slope's own error.
    """
    spread = pool.spread[: surprise.shape[1]]
    if spread[0] < pool.freedom[0] * (_LEAST_CHANGE * pool.mean[0]) ** 2:
        return np.zeros(1)
    both_sides = np.where(np.arange(surprise.shape[1]), 2, 1)
    variance = pool.covariance[0, 0] ** 2 * np.sum((both_sides @ to_spiking) ** 2 / np.maximum(spread, 1e-12))
    doubt = 3 * variance + _LEAST_SLOPE**2
    return 1 - (doubt / np.maximum((surprise @ both_sides)[:, None] ** 2, doubt)) ** 2


def _best_gamma(covariance: np.ndarray, weight: np.ndarray, mean: float, burst: int) -> tuple[float, bool]:
    """The φ of the gamma intervals that fit best beside a line, and whether it was free to vary.

    Bursts raise φ without the long covariance that goes with it. If Poisson spiking fits the lags after a
    burst better, φ is held at 1.
    """
    phis = np.append(_PHIS, 1)
    left = covariance - renewal_autocovariance(mean, phis, len(weight))
    lines = visible_line(mean, phis, len(weight))

    def misfit(weight: np.ndarray) -> np.ndarray:
        fitted = lines @ _least_squares(lines, weight) @ left[..., None]
        return (left - fitted[..., 0]) ** 2 @ weight

    best = int(misfit(weight)[:-1].argmin())
    after_bursts = misfit(weight * (np.arange(len(weight)) >= burst))
    if phis[best] > 1 and after_bursts[-1] < after_bursts[best]:
        return 1.0, False
    return phis[best], 0 < best < len(_PHIS) - 1


def _least_squares(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The matrix [..., column, row] that takes values to their weighted least-squares coefficients."""
    root = np.sqrt(weight)
    return np.linalg.pinv(design * root[:, None]) * root


def _in_wider_bins(covariance: np.ndarray, parts: int, bins: int) -> np.ndarray:
    """From [sample, lag] to [sample, bin, bin], for bins that each hold `parts` of the narrow ones."""
    lags = np.arange(1 - covariance.shape[1], covariance.shape[1])
    overlap = np.maximum(parts - np.abs(lags[:, None] - parts * np.arange(bins)), 0)
    apart = np.abs(np.subtract.outer(np.arange(bins), np.arange(bins)))
    return (covariance[:, np.abs(lags)] @ overlap)[:, apart]
