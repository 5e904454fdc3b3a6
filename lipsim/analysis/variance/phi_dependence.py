"""Which conclusions from VarCE and CorCE depend on φ."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.seeds import resolve_seed
from lipsim.recording import Recording
from lipsim.theory.processes import correlation
from lipsim.theory.variance import PHI_RANGE

from ..core.counting import Counts
from ..core.drift import Detrend
from ..core.grouping import half_remain, ratio
from ..core.needs import Columns, NotApplicable
from ..core.resampling import Bootstrap, interval
from ..core.results import Grouped, shaped, tidy
from .between_units import between_unit_covce, recorded_together
from .covariance import CountCovariance, restored
from .diffusion_fit import nearest_diffusion
from .duplicates import shared_spikes
from .epochs import early_counts, trend
from .gamma_spiking import check_phi
from .rate_variance import prepare

CONCLUSIONS = (
    "VarCE rises",
    "CorCE falls with the lag",
    "CorCE rises with time",
    "CorCE is that of diffusion",
)
_MOST_PHIS = 200
_NEARBY = np.linspace(-0.025, 0.025, 5)  # Precise data may fit diffusion only between two steps of φ.
_TOLERATED_MISFIT = 0.06  # Bounds act only approximately as a pull to the middle.


@dataclass(frozen=True, repr=False, eq=False)
class PhiSweep(Grouped):
    """VarCE and CorCE for each value of `phi`. `groups` labels the first axis, as in `VarCE`.

    [group, phi, bin]: `varce`; and [group, phi, bin, bin]: `corce`.
    [group, phi]: `possible`, false from where a VarCE is clearly negative or CorCE clearly above 1.
    [group, phi, conclusion]: for each of `CONCLUSIONS`, its `statistic` with a 95% interval `low` to
        `high`, and the `verdict`: "yes", "no", "undefined" or "impossible".
    """

    align: str
    method: str
    seed: int
    time: np.ndarray
    phi: np.ndarray
    varce: np.ndarray
    corce: np.ndarray
    possible: np.ndarray
    statistic: np.ndarray
    low: np.ndarray
    high: np.ndarray
    verdict: np.ndarray
    _shared = ("time", "phi")

    def headline(self) -> str:
        return f"Conclusions for φ from {self.phi[0]:g} to {self.phi[-1]:g}, by the {self.method} method"

    def to_frame(self) -> pd.DataFrame:
        """A row for each conclusion: whether it `depends_on_phi`, where it `holds`, and where it was `judged`."""
        verdict = self.verdict.reshape(-1, len(self.phi), len(CONCLUSIONS)).swapaxes(1, 2)
        yes, no = verdict == "yes", verdict == "no"
        return tidy(
            self.groups,
            conclusion=np.array(CONCLUSIONS),
            depends_on_phi=yes.any(2) & no.any(2),
            holds=np.array([[self._ranges(row) for row in rows] for rows in yes]),
            judged=np.array([[self._ranges(row) for row in rows] for rows in yes | no]),
        )

    def sweep_frame(self) -> pd.DataFrame:
        """A row for each φ and conclusion."""
        names = ("statistic", "low", "high", "verdict")
        return tidy(
            self.groups,
            phi=np.repeat(self.phi, len(CONCLUSIONS)),
            conclusion=np.tile(CONCLUSIONS, len(self.phi)),
            **{name: getattr(self, name).reshape(len(self.groups), -1) for name in names},
        )

    def _ranges(self, marked: np.ndarray) -> str:
        runs = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        ends = [dict.fromkeys(f"{self.phi[i]:g}" for i in (first, last - 1)) for first, last in runs]
        return ", ".join(" to ".join(each) for each in ends) or "none"


def phi_sweep(
    data: Recording | Counts,
    phi: ArrayLike | None = None,
    method: str = "renewal",
    *,
    by: Columns = None,
    within: Columns = None,
    detrend: Detrend = None,
    bootstrap: int = 400,
    seed: int | None = None,
) -> PhiSweep:
    """Test four conclusions at each φ, and say which of them depend on it.

    By default φ is 0.1, 0.15, … 1.5, and goes on to the Fano factor if that is more. A recording is counted
    as in `early_motion`, and the other arguments are those of `varce`. Each conclusion has a statistic, over
    the bins that at least half of the trials reach:

    - VarCE rises: its slope against time is above zero.
    - CorCE falls with the lag: minus the slope of its first row is above zero.
    - CorCE rises with time: the slope of that between adjacent bins is above zero.
    - CorCE is that of diffusion: at a φ within 0.025, the root mean square difference from the nearest
      diffusion's CovCE may be under 6% of the variance that this diffusion accumulates. Noisy data are near
      anything, so VarCE and the covariance between distant bins must also rise with time.
      Where units recorded together clearly share variance, this is judged on their covariance, which has
      neither φ nor a unit's private fluctuations in it.

    The verdict follows the 95% interval, so "no" means "not shown". A φ that the data rule out is not
    judged, nor is CorCE unless every VarCE is clearly positive. A conclusion depends on φ if it gets both
    verdicts.

    >>> sweep = phi_sweep(rec, [0.4, 0.6], seed=1).where(area="LIP")
    >>> sweep.to_frame()["conclusion"][0]
    'VarCE rises'
    """
    if not bootstrap:
        raise ValueError("The verdicts need intervals; give bootstrap at least 39")
    counts = data if isinstance(data, Counts) else early_counts(data)[0]
    renewal = method == "renewal"
    seed = resolve_seed(seed)
    pairs, _, boot, _ = prepare(counts, within, by, detrend, seed, bootstrap)
    if phi is None:
        fano = ratio(pairs.covariance.diagonal(0, 1, 2), pairs.mean)
        highest = np.fmax.reduce(np.fmin.reduce(fano, axis=1), initial=0)
        # Twentieths from 0.1 to 1.5, or to a tenth above the Fano factor.
        phi = np.arange(2, np.clip(np.ceil(22 * highest), 30, 20 * PHI_RANGE[1]) + 1) / 20
    phis = np.unique(phi)
    if not 2 <= len(phis) <= _MOST_PHIS:
        raise ValueError(f"phi must list from 2 to {_MOST_PHIS} different values, not {len(phis)}")
    for value in phis:
        check_phi(method, float(value))
    if counts.bins < 3:
        raise NotApplicable("A sweep over phi needs at least three bins; use a longer window")
    ones = np.ones(len(counts.units))
    used = half_remain(pairs.n.diagonal(0, 1, 2))
    # Sampling errors are close to linear in φ, so two passes through the counts serve the whole sweep.
    fixed = np.zeros((bootstrap, len(ones)))
    least, most = (pairs.changes(boot, end * ones, fixed, renewal) for end in phis[[0, -1]])
    excesses = np.array([pairs.excess(value * ones, renewal) for value in phis])
    found = []
    for value, excess, per_phi in zip(phis, excesses, np.gradient(excesses, phis, axis=0), strict=True):
        changes = least + (most - least) * (value - phis[0]) / np.ptp(phis)
        visibility = pairs.visibility(value * ones, renewal)
        covce = restored(np.concatenate([excess[None], excess + changes]), visibility)
        nearby = restored(excess + np.multiply.outer(_NEARBY, per_phi), visibility)
        found.append(_judge(covce, nearby, counts.time, used))
    arrays = {name: np.stack([each[name] for each in found], axis=1) for name in found[0]}
    if recorded_together(counts.rec):
        _judge_diffusion_between_units(arrays, pairs, boot, used)
    # A larger φ only makes matters worse, even where the noise in CorCE then hides it.
    arrays["possible"] = np.logical_and.accumulate(arrays["possible"], axis=1)
    arrays["verdict"] = np.where(arrays["possible"][..., None], arrays["verdict"], "impossible")
    groups = pairs.groups.table
    return PhiSweep(groups, counts.align, method, seed, counts.time, phis, **shaped(groups, **arrays))


def _judge_diffusion_between_units(
    arrays: dict[str, np.ndarray], pairs: CountCovariance, boot: Bootstrap, used: np.ndarray
) -> None:
    """Replace the last conclusion at every φ, in the groups where the covariance between units can decide it.

    Private fluctuations add to a unit's own covariance, and can hide diffusion there or pass for it.
    """
    covce, trains, _ = between_unit_covce(pairs, boot, shared_spikes(pairs.counts.rec)["unit"])
    shared = _judge(covce, covce[:1], pairs.counts.time, used)
    mostly_paired = trains.sum((1, 2)) >= 0.9 * pairs.n.sum((1, 2))
    decided = mostly_paired & (shared["verdict"][:, -1] != "undefined")
    for name in ("statistic", "low", "high", "verdict"):
        arrays[name][decided, :, -1] = shared[name][decided, -1:]


def _judge(
    covce: np.ndarray, nearby: np.ndarray, time: np.ndarray, used: np.ndarray
) -> dict[str, np.ndarray]:
    """One φ's results, from CovCE [1 + resample, group, bin, bin], with the data's first.

    `nearby` is the data's CovCE at slightly different φ.
    """
    varce = covce.diagonal(0, 2, 3)
    corce = correlation(covce)
    low, high = interval(varce[1:])
    positive = ((low > 0) | ~used).all(1) & used[:, 0]
    # The few resamples with no CorCE count as its most extreme, through a tiny VarCE.
    bounded = correlation(covce, np.maximum(varce, 1e-6 * np.abs(varce[0])))
    later = used[:, 1:]
    adjacent = used[:, 1:] & used[:, :-1]
    fall = trend(time[1:], bounded[..., 0, 1:], later)[1]
    level, rise = trend(time[1:], bounded.diagonal(1, 2, 3), adjacent)
    possible = ~((high < 0) & used).any(1) & ~(positive & (interval(level[1:])[0] > 1))
    statistics = np.stack([trend(time, varce, used)[1], -fall, rise], axis=-1)
    statistics[:, ~positive, 1:] = np.nan
    misfit = _misfit(covce, nearby, used & positive[:, None])
    statistic = np.column_stack([statistics[0], misfit[0]])
    low, high = np.concatenate([interval(statistics[1:]), misfit[1:, :, None]], axis=-1)
    holds = low > 0
    # Bins this far apart share no spiking noise, and no brief noise in the rate.
    lag = len(time) // 3
    growth = trend(time[lag:], covce.diagonal(lag, 2, 3), used[:, lag:] & used[:, :-lag])[1]
    holds[:, -1] = (low[:, -1] <= _TOLERATED_MISFIT) & holds[:, 0] & (interval(growth[1:])[0] > 0)
    verdict = np.select([np.isnan(low), holds], ["undefined", "yes"], "no")
    return {
        "varce": varce[0].copy(),
        "corce": corce[0].copy(),
        "possible": possible,
        "statistic": statistic,
        "low": low,
        "high": high,
        "verdict": verdict,
    }


def _misfit(covce: np.ndarray, nearby: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The distance from the nearest diffusion and its 95% interval, as [3, group].

    The unit is the mean VarCE that this diffusion adds to its starting variance.
    """
    counted = np.triu(used[..., None] & used[:, None]) & ~np.isnan(covce[0])
    fit = nearest_diffusion(covce[:1], used)[0]
    level = ratio(np.sum(fit.diagonal(0, 1, 2), axis=1, where=used), used.sum(1))
    scale = np.maximum(level - fit.min((1, 2)), 0.01 * level)

    def distance(samples: np.ndarray, fits: np.ndarray) -> np.ndarray:
        return np.sqrt(ratio(np.sum((samples - fits) ** 2, axis=(2, 3), where=counted), counted.sum((1, 2))))

    found = distance(nearby, nearest_diffusion(nearby, used)).min(0)
    # Sampling noise alone gives a distance, which is that of the fit plus each resample's error.
    noisy = fit + covce[1:] - covce[0]
    noise = interval(distance(noisy, nearest_diffusion(noisy, used)))[1]
    return np.array([found, np.sqrt(np.maximum(found**2 - noise**2, 0)), np.hypot(found, noise)]) / scale
