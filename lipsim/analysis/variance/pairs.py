"""What units recorded together share: noise correlations, and VarCE and CorCE with no φ."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.tables import Result
from lipsim.recording import Recording

from ..core.censoring import Limit
from ..core.counting import Counts, as_counts, single_bin
from ..core.drift import Detrend, detrended
from ..core.grouping import Groups, condition_columns, group_trains, known_columns, ratio
from ..core.needs import Columns, NotApplicable
from ..core.results import beside
from ..core.windows import WIDTH, Window
from .between_units import require_pairs
from .covariance import CountCovariance
from .duplicates import describe_shared, known_shared_spikes
from .rate_variance import BETWEEN_UNITS, VarCE, estimate_varce

_MOST_POOLS = 2000  # The sums for each two groups then take 200 MB.
_DENSE = 1 << 20  # Trials × pools that are held at once.


@dataclass(frozen=True, repr=False, eq=False)
class NoiseCorrelation(Result):
    """The mean correlation `r` of pairs of units, its standard error `se`, and the pairs of trains `n`.

    Each is [group, group], with `groups` labelling both axes. The diagonal is for different units of one
    group, and is NaN if it has only one. `notes` reports any drift, and units that share spikes.
    """

    groups: pd.DataFrame
    r: np.ndarray
    se: np.ndarray
    n: np.ndarray
    notes: list[str]

    def headline(self) -> str:
        return "\n".join(["Noise correlations", *self.notes])

    def to_frame(self) -> pd.DataFrame:
        """A row for each two groups that were recorded together."""
        i, j = np.nonzero(np.triu(self.n))
        values = pd.DataFrame({"r": self.r[i, j], "se": self.se[i, j], "n": self.n[i, j]})
        return beside(self.groups.iloc[i], beside(self.groups.iloc[j].add_prefix("other_"), values))


def noise_correlation(
    data: Recording | Counts,
    *,
    by: Columns = None,
    within: Columns = None,
    detrend: Detrend = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = None,
    since: Limit = "default",
    until: Limit = "default",
) -> NoiseCorrelation:
    """The correlation of two units' counts across trials, averaged within and between pools.

    A pool is an area's units with one target. Each count, by default from 0.1 to 0.4 s after `stim_on`,
    has its mean in that condition of `within` removed (as in `varce`), and is divided by its unit's
    residual SD. `r` is the mean product, over the pairs of trains that share a trial. The time taken is
    linear in the number of units. `by` splits the pools further, and `by="unit"` gives every pair.
    Standard errors treat the SDs as known, so for strong correlations they are too large.

    Drift is removed as in `varce`. Of two units that share spikes the sparser is left out, or with
    `by="unit"` their pair is NaN.

    >>> list(noise_correlation(rec, window=(0.1, 0.4)).to_frame())
    ['area', 'target', 'other_area', 'other_target', 'r', 'se', 'n']
    """
    counts = single_bin(data, align, window, width, since, until)
    rec = counts.rec
    require_pairs(rec)
    columns = list(dict.fromkeys(["area", *known_columns(rec, by), "target"]))
    cells = group_trains(rec, [*columns, "unit", *condition_columns(rec, within)])
    cells, drift = detrended(counts, cells, detrend, 1)
    pools = cells.merged(columns)
    units = cells.merged([*columns, "unit"])
    if len(pools) > _MOST_POOLS:
        raise NotApplicable(
            f"That makes {len(pools):,} groups, and the limit is {_MOST_POOLS:,}; select fewer"
        )
    moments = CountCovariance(counts, cells, units, drift.remainder)
    size = moments.cell_n.ravel()
    scale = np.sqrt(ratio(size, (size - 1) * moments.covariance.ravel()[units.index], 0))
    shared = known_shared_spikes(rec)
    if "unit" not in columns:
        scale[np.isin(moments.unit, shared["unit"])] = 0
    sums = _pair_sums(moments, scale, pools)
    if "unit" in columns:
        unit = pools.table["unit"].to_numpy()
        copied = np.zeros(sums.shape[1:], bool)
        for one, other in shared[["unit", "other"]].to_numpy():
            copied[np.ix_(unit == one, unit == other)] = True
        sums[:, copied | copied.T] = 0
    notes = describe_shared(shared)
    if not sums[1].any():
        problem = "No two units vary on the same trials of one condition in this window."
        raise NotApplicable(" ".join([problem, *notes]))
    r = ratio(sums[0], sums[1])
    se = ratio(np.sqrt(np.maximum(sums[2] - 2 * r * sums[3] + r**2 * sums[4], 0)), sums[1])
    r -= ratio(sums[5] + sums[5].T, 2 * sums[1])
    n = (sums[1] / (1 + np.eye(len(pools)))).astype(np.int64)
    return NoiseCorrelation(pools.table, r, se, n, drift.notes + notes)


def _pair_sums(moments: CountCovariance, scale: np.ndarray, pools: Groups) -> np.ndarray:
    """Sums over trials [6, pool, pool], for residuals that are multiplied by their cell's `scale`.

    They are the products p; the pairs n; p², p·n and n², for the standard error; and drift's part in p.
    """
    counts = moments.counts
    mean = moments.cell_mean.ravel()
    sums = np.zeros((6, len(pools), len(pools)))
    step = max(_DENSE // len(pools), 1)
    for block in counts.blocks():
        cell = moments.cells.index[block.rows]
        used = np.flatnonzero((block.last > block.first) & (scale[cell] > 0))
        cell = cell[used]
        trial = pd.factorize(counts.trial[block.rows][used])[0]
        z = (block.values[used, 0] - mean[cell]) * scale[cell]
        terms = [np.ones(len(z)), z, z * z]
        if moments.drift:
            slow = moments.drift.gain[block.rows][used] * mean[cell] * scale[cell]
            terms += [slow, z * slow]
        slot = trial % step * len(pools) + pools.index[cell]
        for rows in np.split(np.arange(len(z)), np.flatnonzero(np.diff(trial // step)) + 1):
            length = (slot[rows].max(initial=0) // len(pools) + 1) * len(pools)
            totals = [np.bincount(slot[rows], term[rows], length).reshape(-1, len(pools)) for term in terms]
            n, total, squares = totals[:3]
            between = _with_squares(total, n)
            within = _with_squares(total**2 - squares, n * (n - 1))
            for into, across, alone in zip(sums[:5], between, within, strict=True):
                into += _products(across, across, alone)
            if moments.drift:
                sums[5] += _products(total, totals[3], total * totals[3] - totals[4])
    return sums


def _products(left: np.ndarray, right: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """Σ left·right over trials, from [trial, pool]. Within a pool it is Σ `alone`, as no unit pairs with itself."""
    products = left.T @ right
    np.fill_diagonal(products, alone.sum(0))
    return products


def _with_squares(p: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, ...]:
    return p, n, p * p, p * n, n * n


def shared_varce(
    data: Recording | Counts,
    *,
    by: Columns = None,
    within: Columns = None,
    detrend: Detrend = None,
    bootstrap: int = 1000,
    seed: int | None = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = WIDTH,
    since: Limit = "default",
    until: Limit = "default",
) -> VarCE:
    """VarCE and CorCE from the covariance between different units of one pool, which needs no φ.

    If unit u fires at gᵤ times its pool's rate, with spiking noise of its own, Cov(Nᵤᵢ, Nᵥⱼ) = gᵤgᵥCᵢⱼ,
    however fast that rate varies. So on each trial Σᵤ≠ᵥ rᵤᵢrᵥⱼ · Σgᵤ²/Σᵤ≠ᵥ gᵤgᵥ, for residuals r, estimates
    the pool's summed CovCE. The result is its mean for a train, as in `varce`, with g each unit's mean
    count. Rate variance that a unit shares with no other is not seen.

    A pool is an area's units with one `target`, as opposed pools would cancel. Units of unknown target are
    pooled by the choice that they fire most for. Of two units that share spikes, the sparser is in no pair.
    `n` counts the trains on trials with a pair, and the time taken is linear in it. The arguments are those
    of `varce`.

    >>> shared_varce(rec, seed=1).where(area="LIP").varce.shape
    (6,)
    """
    counts = as_counts(data, align, window, width, since, until)
    return estimate_varce(counts, BETWEEN_UNITS, None, by, within, detrend, bootstrap, 0, seed)
