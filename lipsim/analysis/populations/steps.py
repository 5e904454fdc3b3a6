"""Whether the rate that units share moves in rare large steps, or in many small ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import Z95
from lipsim.recording import Recording

from ..core.counting import CountBlock, Counts
from ..core.grouping import Groups, condition_columns, group_trains, output_columns, ratio, trial_clusters
from ..core.moments import bin_sums
from ..core.needs import Columns, NotApplicable
from ..core.results import Grouped
from ..core.windows import WIDTH, WINDOW, Window
from ..variance.between_units import require_pairs
from ..variance.duplicates import known_shared_spikes
from ..variance.epochs import early_counts
from .targets import infer_targets

_FEWEST_TRIALS = 10  # In a cell. Removing the mean of fewer would hide a quarter of the third moment.
_CLEAR = 5  # The shared variance divides the result, so it must lie this many standard errors above zero.


@dataclass(frozen=True, repr=False, eq=False)
class Jumps(Grouped):
    """For each row of `groups`, the `skewness` with its `se` and 95% interval `low` to `high`, from `n` trials."""

    width: float
    skewness: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray

    _columns = ("skewness", "se", "low", "high", "n")

    def headline(self) -> str:
        return f"Skewness, toward the choice, of the shared rate's change in {self.width:g} s"


def jumps(
    rec: Recording,
    window: Window = WINDOW,
    width: float = WIDTH,
    *,
    by: Columns = None,
    within: Columns = None,
) -> Jumps:
    """The skewness of the rate's change from one bin to the next, counted as positive toward the choice made.

    Diffusion and a single step give the same VarCE and CorCE, but differ here. Diffusion's changes are nearly
    Gaussian, with a skewness near 0. A step is a rare large change toward the choice, which gives about 2.

    Each change has the mean of its unit, condition and choice removed. The third moment is the mean product of
    three different units' changes on one trial, and the variance that of two, so spiking noise is in neither.
    It needs three units recorded together, and is NaN unless they clearly share changes. Units that share spikes
    count once. Shared noise of another kind draws the skewness toward 0, so a low value does not prove diffusion.

    The trials and the arguments are those of `early_motion`.

    >>> list(jumps(rec).to_frame())
    ['area', 'skewness', 'se', 'low', 'high', 'n']
    """
    rec = infer_targets(rec)
    require_pairs(rec)
    counts = early_counts(rec, window, width)[0]
    if counts.bins < 2:
        raise NotApplicable("A change of rate needs two bins; use a longer window")
    columns = output_columns(rec, by)
    cells = group_trains(rec, [*columns, "unit", *condition_columns(rec, within), "side"])
    groups = cells.merged(columns)
    sign = cells.table["side"].map({"Tin": 1, "Tout": -1}).fillna(0).to_numpy(float)
    sign = np.where(cells.table["unit"].isin(known_shared_spikes(rec)["unit"]), 0, sign)
    group, weight, second, third = _trial_moments(counts, cells, groups, sign)
    if not len(group):
        raise NotApplicable("No trial has three units of known target, in a condition with ten such trials")

    def mean(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean, and each trial's part in its error."""
        total = np.bincount(group, weight, len(groups))
        found = ratio(np.bincount(group, values, len(groups)), total)
        return found, (values - found[group] * weight) / total[group]

    variance, variance_error = mean(second)
    moment, moment_error = mean(third)
    clear = variance > _CLEAR * np.sqrt(np.bincount(group, variance_error**2, len(groups)))
    variance = np.where(clear, variance, np.nan)
    skewness = moment / variance**1.5
    error = (moment_error - 1.5 * (moment / variance)[group] * variance_error) / variance[group] ** 1.5
    se = np.where(clear, np.sqrt(np.bincount(group, error**2, len(groups))), np.nan)
    n = np.bincount(group, minlength=len(groups))
    return Jumps(groups.table, counts.width, skewness, se, skewness - Z95 * se, skewness + Z95 * se, n)


def _trial_moments(counts: Counts, cells: Groups, groups: Groups, sign: np.ndarray) -> list[np.ndarray]:
    """For each trial of each group with three units: its group, its changes, and their summed mean products."""
    n, total, _ = bin_sums(counts, cells)
    usual = np.diff(ratio(total, n, 0), axis=1)
    sign = sign * (n.max(1) >= _FEWEST_TRIALS)

    def moments(block: CountBlock) -> list[np.ndarray]:
        cell = cells.index[block.rows]
        used = np.flatnonzero((block.last - block.first > 1) & (sign[cell] != 0))
        cell = cell[used]
        cluster, trial, group = trial_clusters(
            counts.trial[block.rows][used], groups.index[cell], len(groups)
        )
        change = (np.diff(block.values[used], axis=1) - usual[cell]) * sign[cell, None]
        clusters = Groups(cluster, pd.DataFrame(index=range(len(trial))))
        p1, p2, p3 = (clusters.total(power) for power in (change, change**2, change**2 * change))
        units = np.bincount(cluster, minlength=len(trial)).astype(float)
        valid = counts.valid_on(trial)
        valid = valid[:, 1:] & valid[:, :-1]
        # Newton's identities give the sums over different units, without visiting the pairs or triples.
        second = ratio(((p1**2 - p2) * valid).sum(1), units * (units - 1))
        third = ratio(((p1**3 - 3 * p1 * p2 + 2 * p3) * valid).sum(1), units * (units - 1) * (units - 2))
        return [each[units >= 3] for each in (group, valid.sum(1), second, third)]

    return [np.concatenate(each) for each in zip(*counts.mapped(moments), strict=True)]
