"""Mean firing rates: time courses and buildup rates."""

from dataclasses import dataclass

import numpy as np

from lipsim._support import jit
from lipsim._support.messages import suggest
from lipsim.recording import Recording

from ..core.censoring import Limit
from ..core.counting import CountBlock, Counts, as_counts
from ..core.grouping import Groups, group_trains, half_remain, output_columns, ratio, trial_clusters
from ..core.moments import summed_residuals
from ..core.needs import Columns
from ..core.results import Grouped, shaped
from ..core.windows import Window

_WIDTH = 0.02
KERNELS = ("boxcar", "gaussian", "causal")


@dataclass(frozen=True, repr=False, eq=False)
class PSTH(Grouped):
    """`rate` and its standard error `se` in spikes/s, and the valid trains `n`, each [group, bin].

    `groups` labels the first axis, which is dropped for one area without `by`.
    """

    align: str
    time: np.ndarray
    rate: np.ndarray
    se: np.ndarray
    n: np.ndarray

    _columns = ("time", "rate", "se", "n")

    def headline(self) -> str:
        return f"Mean rate in spikes/s, aligned to {self.align}"


@dataclass(frozen=True, repr=False, eq=False)
class Buildup(Grouped):
    """For each row of `groups`, the `slope` and its `se` in spikes/s², from `n` trains."""

    window: tuple[float, float]
    slope: np.ndarray
    se: np.ndarray
    n: np.ndarray

    _columns = ("slope", "se", "n")

    def headline(self) -> str:
        return f"Buildup rate in spikes/s², from {self.window[0]:g} to {self.window[1]:g} s"


def psth(
    data: Recording | Counts,
    *,
    by: Columns = None,
    smooth: float | None = None,
    kernel: str = "boxcar",
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = _WIDTH,
    since: Limit = "default",
    until: Limit = "default",
) -> PSTH:
    """The mean rate in each bin: spikes / (valid trains × width). A bin with no valid train is NaN.

    data: Counts, or a Recording to `count` with align, window, width, since and until. The window is by default
        −0.1 to 1 s; aligned to the response, every analysis takes the 0.6 s before it.
    by: columns of the trials or units, or "unit", "strength" (unsigned coherence), "evidence" (coherence
        toward the unit's target) or "side" (Tin or Tout). Areas are always split.
    smooth, kernel: in seconds, the length of a "boxcar", the SD of a "gaussian", or the time constant of
        a "causal" exponential, whose values are dated at each bin's end. Each trial is smoothed over its
        own valid bins alone, so a constant rate stays flat to both ends.

    The standard error is over whole trials, which units recorded together share.

    >>> rates = psth(rec, align="response", window=(-0.6, 0.1), by=["strength", "side"], smooth=0.06)
    """
    counts = as_counts(data, align, window, width, since, until, ((-0.1, 1.0), _WIDTH), once=True)
    weights = _smoothing_weights(kernel, smooth, counts)
    groups = group_trains(counts.rec, output_columns(counts.rec, by))
    spikes, n, yy, yw, ww, trials = _mean_sums(counts, groups, weights).swapaxes(0, 1)
    mean = ratio(spikes, n)
    scatter = np.maximum(yy - 2 * mean * yw + mean**2 * ww, 0)  # Σ (y − mean·w)²
    se = ratio(np.sqrt(ratio(scatter * trials, trials - 1)), n)
    time = counts.edges[1:] if smooth and kernel == "causal" else counts.time
    arrays = shaped(groups.table, rate=mean / counts.width, se=se / counts.width, n=n.astype(np.int64))
    return PSTH(groups.table, counts.align, time, **arrays)


def buildup(
    data: Recording | Counts,
    *,
    by: Columns = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = _WIDTH,
    since: Limit = "default",
    until: Limit = "default",
) -> Buildup:
    """How fast the rate rises, in spikes/s²: by default from 0.2 to 0.5 s after stim_on.

    It is the least-squares slope of the PSTH, over the bins that at least half of the group's trials reach,
    and NaN with fewer than two of them. The arguments and the standard error are those of `psth`.

    >>> bool(buildup(rec, by="side").where(area="LIP", side="Tin").slope[0] > 0)
    True
    """
    counts = as_counts(data, align, window, width, since, until, ((0.2, 0.5), _WIDTH))
    groups = group_trains(counts.rec, output_columns(counts.rec, by))
    sums = _mean_sums(counts, groups, np.ones(1))
    n = sums[:, 1]
    mean = ratio(sums[:, 0], sums[:, 1], 0)
    used = half_remain(n)
    centred = (counts.time - ratio(used @ counts.time, used.sum(1), 0)[:, None]) * used
    weights = ratio(centred, (centred**2).sum(1, keepdims=True) * (used.sum(1, keepdims=True) > 1))
    weights /= counts.width
    per_train = ratio(weights, n, 0)

    def squared_errors(block: CountBlock) -> np.ndarray:
        cluster, _, group = trial_clusters(counts.trial[block.rows], groups.index[block.rows], len(groups))
        errors = np.bincount(cluster, summed_residuals(block, groups.index, mean, per_train))
        return np.bincount(group, errors**2, len(groups))

    scatter = np.sum(list(counts.mapped(squared_errors)), axis=0)
    slope = (weights * mean).sum(1)
    trials = sums[:, 5].max(1)
    se = np.where(np.isnan(slope), np.nan, np.sqrt(ratio(scatter * trials, trials - 1)))
    return Buildup(
        groups.table, (counts.start, float(counts.edges[-1])), slope, se, n.max(1).astype(np.int64)
    )


def _mean_sums(counts: Counts, groups: Groups, smoothing: np.ndarray) -> np.ndarray:
    """Sums over trials of y, w, y², y·w, w² and 1 as [group, 6, bin], for w valid trains with y spikes."""
    groups.check_size(6 * counts.bins)

    def add(block: CountBlock, sums: np.ndarray) -> None:
        cluster, trial, group = trial_clusters(
            counts.trial[block.rows], groups.index[block.rows], len(groups)
        )
        spikes = np.zeros((len(trial), counts.bins))
        _add_rows(block.values, cluster, spikes)
        first, last = counts.valid_range.take(trial, axis=1)
        if len(smoothing) > 1:
            spikes = _smoothed(spikes, first, last, smoothing)
        _add_ratio_sums(spikes, np.bincount(cluster).astype(float), group, first, last, sums)

    return counts.summed((len(groups), counts.bins, 6), add).swapaxes(1, 2)


def _smoothing_weights(kernel: str, smooth: float | None, counts: Counts) -> np.ndarray:
    """The weight of the bin at each offset from −reach to +reach."""
    if kernel not in KERNELS:
        raise ValueError(f"There is no kernel {kernel!r}; {suggest(kernel, KERNELS)}")
    if not smooth:
        return np.ones(1)
    if not 0 < smooth <= 10 * counts.bins * counts.width:
        raise ValueError(f"smooth must be positive seconds, on the scale of the window, not {smooth!r}")
    scale = smooth / counts.width
    reach = min(int(np.ceil(scale * {"boxcar": 0.5, "gaussian": 4, "causal": 8}[kernel])), counts.bins - 1)
    offset = np.arange(-reach, reach + 1.0)
    if kernel == "boxcar":
        return np.clip((scale + 1) / 2 - np.abs(offset), 0, 1)
    if kernel == "gaussian":
        return np.exp(-((offset / scale) ** 2) / 2)
    return np.exp(-np.abs(offset) / scale) * (offset <= 0)


@jit.kernel
def _add_rows(values: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(values)):
        slot = np.uint64(index[row])
        for i in range(values.shape[1]):
            out[slot, i] += values[row, i]


@jit.kernel
def _smoothed(values: np.ndarray, first: np.ndarray, last: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty(values.shape)
    reach = len(weights) // 2
    for row in range(len(values)):
        for i in range(first[row], last[row]):
            total, weight = 0.0, 0.0
            for j in range(max(first[row], i - reach), min(last[row], i + reach + 1)):
                share = weights[np.uint64(j - i + reach)]
                total += share * values[row, np.uint64(j)]
                weight += share
            out[row, i] = total / weight
    return out


@jit.kernel
def _add_ratio_sums(
    y: np.ndarray, w: np.ndarray, group: np.ndarray, first: np.ndarray, last: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(y)):
        g = np.uint64(group[row])
        weight = w[row]
        for i in range(np.uint64(first[row]), np.uint64(last[row])):
            value = y[row, i]
            sums[g, i, 0] += value
            sums[g, i, 1] += weight
            sums[g, i, 2] += value * value
            sums[g, i, 3] += value * weight
            sums[g, i, 4] += weight * weight
            sums[g, i, 5] += 1
