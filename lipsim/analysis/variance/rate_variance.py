"""VarCE and CorCE: the variance and correlation of the rate that underlies the spikes."""

import numbers
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from lipsim._support.messages import plural, suggest
from lipsim._support.seeds import derive_seed, resolve_seed
from lipsim.recording import Recording
from lipsim.theory.processes import correlation

from ..core.censoring import Limit
from ..core.counting import Counts, as_counts, require_counts
from ..core.drift import Detrend, Drift, detrended
from ..core.grouping import condition_columns, group_trains, half_remain, output_columns
from ..core.needs import Columns, NotApplicable
from ..core.resampling import Bootstrap, interval, spread
from ..core.results import Grouped, shaped, tidy
from ..core.windows import WIDTH, Window
from .between_units import BetweenUnits, between_unit_covce, recorded_together, require_pairs
from .covariance import MOST_PAIRS, CountCovariance
from .diffusion_fit import nearest_diffusion
from .duplicates import describe_shared, known_shared_spikes
from .empirical_spiking import empirical_covce
from .gamma_spiking import check_phi, gamma_covce
from .spiking_noise import Phi, renewal_phi

BETWEEN_UNITS = "between-unit"
METHODS = ("empirical", "renewal", "classic", BETWEEN_UNITS)
_CLEARLY = 2  # A VarCE that is this many standard errors under its lower bound is replaced.
_CHECK_RESAMPLES = 200  # These give that error, whatever the seed and the size of the bootstrap.
_TOO_FEW = "spikes are too few to measure their own noise"
_TOO_FAST = (
    "units share more variance than each one shows, as their rate changes too fast to tell from spiking"
)
_FLAGS = {
    "negative": "VarCE is not positive in {}: all the variance there looks like spiking, and CorCE is undefined",
    "thinned": "Fewer than half of the trials reach {}, which describe a selected subset",
    "unsure-phi": "Spikes are too few, or trials too short, to pin down the spiking noise in {}",
    "sparse": "Two spikes so seldom share a bin that VarCE cannot be measured in {}",
}


@dataclass(frozen=True, repr=False, eq=False)
class VarCE(Grouped):
    """The variance and correlation of the conditional expectation, in spikes² per bin.

    `groups` labels the first axis of these arrays, which is dropped for one area without `by`:
      [group, bin]: `varce` with its `se` and 95% interval `low` to `high`; the counts' `mean` and
        `variance`; the trains `n`; and `flags`, any of "negative", "thinned", "unsure-phi" and "sparse".
      [group, bin, bin]: the counts' `covariance`; `covce`; `corce` with `corce_low` and `corce_high`; the
        CorCE `predicted` by the nearest diffusion, with a starting variance and bounds; and after
        permutations, the null's 95% range `null_low` to `null_high`, and the two-sided `p`.
      [group, resample, bin]: VarCE's bootstrap `samples`, for intervals on any function of it.
    [group]: the `estimator`, which is the `method` unless the default changed to "between-unit".
    [unit]: `phi` and `phi_se`; `unsure`, where spikes are too few to rely on those; and `drifting`. The
    empirical method gives the renewal estimate of φ, but does not use it. `notes` puts the flags into words.
    """

    align: str
    method: str
    seed: int
    time: np.ndarray
    phi: np.ndarray
    phi_se: np.ndarray
    unsure: np.ndarray
    drifting: np.ndarray
    notes: list[str]
    estimator: np.ndarray
    varce: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray
    samples: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    n: np.ndarray
    flags: np.ndarray
    covariance: np.ndarray
    covce: np.ndarray
    corce: np.ndarray
    corce_low: np.ndarray
    corce_high: np.ndarray
    predicted: np.ndarray
    null_low: np.ndarray
    null_high: np.ndarray
    p: np.ndarray
    _shared = ("time", "phi", "phi_se", "unsure", "drifting")

    _columns: ClassVar[tuple[str, ...]] = (
        "time",
        "varce",
        "se",
        "low",
        "high",
        "mean",
        "variance",
        "n",
        "flags",
        "estimator",
    )

    def headline(self) -> str:
        title = f"VarCE by the {self.method} method, aligned to {self.align}"
        phi = "" if np.isnan(self.phi).all() else f"; median φ {np.nanmedian(self.phi):.3g}"
        return "\n".join([title + phi, *self.notes])

    def corce_frame(self) -> pd.DataFrame:
        """A row for each pair of bins."""
        i, j = np.triu_indices(len(self.time), 1)
        names = ("corce", "corce_low", "corce_high", "predicted", "null_low", "null_high", "p", "covce")
        pairs = {name: getattr(self, name)[..., i, j] for name in names}
        beyond = np.abs(pairs["corce"]) > 1
        return tidy(self.groups, time=self.time[i], later_time=self.time[j], **pairs, beyond_one=beyond)


class _Estimate(NamedTuple):
    """`covce` [1 + resample, group, bin, bin], with the data's first, from `trains` [group, bin, bin].

    The flags `unsure` and `sparse` are [group, bin], and `estimator` is [group].
    """

    covce: np.ndarray
    trains: np.ndarray
    unsure: np.ndarray
    sparse: np.ndarray
    estimator: np.ndarray
    notes: list[str]


def varce(
    data: Recording | Counts,
    method: str | None = None,
    phi: float | str | None = None,
    *,
    by: Columns = None,
    within: Columns = None,
    detrend: Detrend = None,
    bootstrap: int = 1000,
    permutations: int = 0,
    seed: int | None = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = WIDTH,
    since: Limit = "default",
    until: Limit = "default",
) -> VarCE:
    """VarCE = the variance of counts − the variance that spiking adds, and the matching correlation CorCE.

    Residuals are taken for each unit in each condition, and pooled with the divisor n − conditions, for
    each pair of bins. A condition needs two valid trials, and a bin with none is NaN.

    method: how the part that spiking adds is found.
        "empirical" measures it, as the covariance at lags under 60 ms beyond a line through the longer lags.
        "between-unit" avoids it, as in `shared_varce`.
        "renewal" takes that of gamma intervals: about φ·mean + (1 − φ²)/6 within a bin, and −(1 − φ²)/12
        between neighbours.
        "classic" takes φ·mean, on the diagonal alone.
        None is "empirical", but "between-unit" in an area whose units share clearly more variance than that
        finds. With a `phi` it is "renewal".
    phi: for "renewal" and "classic". None estimates each unit's from differences between 60 ms bins (wider
        below 17 spikes/s), shrunk toward its area's, and "pooled" gives each area one. Otherwise a number;
        "min-fano", each unit's least Fano factor; or "diffusion", the φ for each area that brings CorCE
        nearest to that of unbounded diffusion from the first bin (classic: to √(i/j)).
    within: the conditions; by default those present of coherence, direction, prior, n_targets and angle.
    data, by: as in `psth`. A Recording is by default counted from 0.19 to 0.55 s. Areas are always split.
    detrend: None looks for slow drift, and removes any by giving stretches of the session their own means.
        False leaves it in, and True or a number always makes 20 stretches, or that many.
    bootstrap: resamples of whole trials, each with the spiking noise estimated again.
    permutations: shuffles of the trials in each bin, for CorCE's null.
    seed: for those two alone; the estimates do not depend on it.

    >>> lip = varce(rec, seed=1).where(area="LIP")
    >>> lip.varce.shape, lip.corce.shape
    ((6,), (6, 6))
    """
    counts = as_counts(data, align, window, width, since, until)
    return estimate_varce(counts, method, phi, by, within, detrend, bootstrap, permutations, seed)


def estimate_varce(
    counts: Counts,
    method: str | None,
    phi: float | str | None,
    by: Columns,
    within: Columns,
    detrend: Detrend,
    bootstrap: int,
    permutations: int,
    seed: int | None,
) -> VarCE:
    alone = "unit" in output_columns(counts.rec, by) or not recorded_together(counts.rec)
    checked = method is None and phi is None and not alone
    if method is None:
        method = "empirical" if phi is None else "renewal"
    if method not in METHODS:
        raise ValueError(f"There is no method {method!r}; {suggest(method, METHODS)}")
    if method in ("renewal", "classic"):
        check_phi(method, phi)
    elif phi is not None:
        raise ValueError(f"The {method} method has no phi; leave one of the two out")
    seed = resolve_seed(seed)
    fixed = _CHECK_RESAMPLES if checked else 0
    pairs, drift, boot, rng = prepare(counts, within, by, detrend, seed, bootstrap, permutations, fixed=fixed)
    estimator = np.full(len(pairs.groups), method, object)
    units = len(counts.units)
    phis = Phi(np.full(units, np.nan), np.zeros((0, units)), np.zeros(units, bool))
    if method == BETWEEN_UNITS:
        require_pairs(counts.rec)
        copies = known_shared_spikes(counts.rec)
        covce, trains, _ = between_unit_covce(pairs, boot, copies["unit"])
        unflagged = np.zeros(pairs.mean.shape, bool)
        estimate = _Estimate(covce, trains, unflagged, unflagged, estimator, describe_shared(copies))
        if not estimate.trains.any():
            problem = "No two units of one area and target fire on the same trials of one condition."
            raise NotApplicable(" ".join([problem, *estimate.notes]))
    elif method == "empirical":
        phis = renewal_phi(counts, pairs.cells, boot, pairs.typical_rates(False)).known()
        covce, sparse = empirical_covce(pairs, boot)
        lost = np.isnan(covce[0].diagonal(0, 1, 2)) & ~np.isnan(pairs.mean) & ~sparse
        estimate = _Estimate(covce, pairs.n, lost, sparse, estimator, [])
    else:
        covce, sparse, phis = gamma_covce(pairs, boot, phi, method == "renewal")
        doubtful = (pairs.spike_share(phis.unsure) > 0.1)[:, None] & ~np.isnan(pairs.mean)
        estimate = _Estimate(covce, pairs.n, doubtful, sparse, estimator, [])
    if checked:
        estimate = _checked(estimate, pairs, boot)
        phis = phis._replace(changes=phis.changes[fixed:])
    null = pairs.shuffled(0 if method == BETWEEN_UNITS else permutations, rng)
    return _summarise(pairs, method, seed, estimate, null, drift, phis)


def prepare(
    counts: Counts, within: Columns, by: Columns, detrend: Detrend, seed: int, *repeats: int, fixed: int = 0
) -> tuple[CountCovariance, Drift, Bootstrap, np.random.Generator]:
    """What every estimate of VarCE starts from. `repeats` are the resamples, and then any permutations.

    The bootstrap begins with `fixed` more, which do not depend on the seed.
    """
    if not all(isinstance(number, numbers.Integral) and (number == 0 or number >= 39) for number in repeats):
        raise ValueError(
            "bootstrap and permutations must each be 0, or at least the 39 that a 95% range needs"
        )
    require_counts(counts)
    rec = counts.rec
    rng = np.random.default_rng(derive_seed(seed, "resample"))
    columns = output_columns(rec, by)
    cells = group_trains(rec, [*columns, "unit", *condition_columns(rec, within)])
    cells.check_size(counts.bins**2, MOST_PAIRS)
    cells, drift = detrended(counts, cells, detrend, counts.bins**2)
    groups = cells.merged(columns)
    groups.check_size(max(fixed, *repeats) * counts.bins**2, 2 * MOST_PAIRS)
    pairs = CountCovariance(counts, cells, groups, drift.remainder)
    most_bundles = np.clip(MOST_PAIRS // 4 // max(pairs.n.size, len(rec.units)), 200, 1000)
    return pairs, drift, Bootstrap(counts, repeats[0], most_bundles, rng, fixed), rng


def _checked(own: _Estimate, pairs: CountCovariance, boot: Bootstrap) -> _Estimate:
    """Each unit's `own` estimate, except where it is missing, or less than the part that units share."""
    merged = _merged(own, between_unit_covce(pairs, boot, pd.Series([])), pairs)
    # Shared spikes can only raise what units share, so they need to be sought only if that is used.
    if BETWEEN_UNITS in merged.estimator and len(copies := known_shared_spikes(pairs.counts.rec)):
        merged = _merged(own, between_unit_covce(pairs, boot, copies["unit"]), pairs)
        merged.notes.extend(describe_shared(copies))
    return merged._replace(covce=np.delete(merged.covce, slice(1, 1 + _CHECK_RESAMPLES), 0))


def _merged(own: _Estimate, shared: BetweenUnits, pairs: CountCovariance) -> _Estimate:
    areas = pairs.groups.merged(["area"])
    own_n = own.trains.diagonal(0, 1, 2)
    shared_n = shared.trains.diagonal(0, 1, 2)
    gap = (shared.least - own.covce.diagonal(0, 2, 3))[: 1 + _CHECK_RESAMPLES]
    # The two must describe much the same trains.
    weight = np.where(np.isnan(gap[0]) | (shared_n < 0.9 * own_n), 0, own_n)
    total = areas.total((weight * np.nan_to_num(gap)).sum(2).T).T
    too_fast = (total[0] > _CLEARLY * spread(total[1:]))[areas.index] & weight.any(1)
    too_few = np.isnan(own.covce[0]).all((1, 2)) & shared_n.any(1)
    swap = too_fast | too_few
    names = pairs.groups.table["area"]
    notes = [
        f"In {area}, {reason}. The estimate there is from the covariance between units."
        for reason, where in ((_TOO_FAST, too_fast), (_TOO_FEW, too_few))
        for area in names[where].unique()
    ]
    return _Estimate(
        np.where(swap[:, None, None], shared.covce, own.covce),
        np.where(swap[:, None, None], shared.trains, own.trains),
        own.unsure & ~swap[:, None],
        own.sparse & ~swap[:, None],
        np.where(swap, BETWEEN_UNITS, own.estimator),
        notes,
    )


def _summarise(
    pairs: CountCovariance,
    method: str,
    seed: int,
    estimate: _Estimate,
    null: np.ndarray,
    drift: Drift,
    phi: Phi,
) -> VarCE:
    """The result. `null` is the covariance after each shuffle."""
    counts = pairs.counts
    groups = pairs.groups.table
    covce = estimate.covce[0].copy()
    samples = estimate.covce[1:]
    rate_variance = covce.diagonal(0, 1, 2).copy()
    variances = samples.diagonal(0, 2, 3)
    n = estimate.trains.diagonal(0, 1, 2).astype(np.int64)
    corce = correlation(covce)
    corce_range = interval(_sampled_corce(samples))
    corce_range[:, np.isnan(corce)] = np.nan
    tested = ~np.eye(counts.bins, dtype=bool) & ~np.isnan(covce) & (len(null) > 0)
    tested[estimate.estimator == BETWEEN_UNITS] = False
    null_range = np.where(tested, correlation(interval(null), rate_variance), np.nan)
    p = np.where(tested, (1 + (np.abs(null) >= np.abs(covce)).sum(0)) / (1 + len(null)), np.nan)

    reached = half_remain(n)
    marks = {
        "negative": rate_variance <= 0,
        "thinned": (n > 0) & ~reached,
        "unsure-phi": estimate.unsure,
        "sparse": estimate.sparse,
    }
    flags = np.reshape(
        [" ".join(name for name in marks if marks[name][at]) for at in np.ndindex(n.shape)], n.shape
    )
    low, high = interval(variances)
    arrays = shaped(
        groups,
        estimator=estimate.estimator.astype(str),
        varce=rate_variance,
        se=spread(variances),
        low=low,
        high=high,
        samples=variances.swapaxes(0, 1).copy(),
        mean=pairs.mean.copy(),
        variance=pairs.covariance.diagonal(0, 1, 2).copy(),
        n=n,
        flags=flags,
        covariance=pairs.covariance,
        covce=covce,
        corce=corce,
        corce_low=corce_range[0],
        corce_high=corce_range[1],
        predicted=correlation(nearest_diffusion(covce[None], reached & ~np.isnan(rate_variance))[0]),
        null_low=null_range[0],
        null_high=null_range[1],
        p=p,
    )
    notes = estimate.notes + drift.notes + _describe_flags(marks, corce)
    phi_se = np.where(np.isnan(phi.value), np.nan, spread(phi.changes))
    of_units = (phi.value, phi_se, phi.unsure, drift.units)
    return VarCE(groups, counts.align, method, seed, counts.time, *of_units, notes, **arrays)


def _sampled_corce(samples: np.ndarray) -> np.ndarray:
    """As a resample's VarCE falls to zero its CorCE runs to infinity, which an interval must show."""
    corce = correlation(samples)
    return np.where(np.isnan(corce) & ~np.isnan(samples), np.copysign(np.inf, samples), corce)


def _describe_flags(marks: dict[str, np.ndarray], corce: np.ndarray) -> list[str]:
    notes = [_FLAGS[name].format(plural(bins.sum(), "bin")) for name, bins in marks.items() if bins.any()]
    if beyond := int((np.abs(np.triu(corce, 1)) > 1).sum()):
        notes.append(
            f"CorCE is beyond ±1 for {plural(beyond, 'pair')} of bins: sampling noise, or too large a φ if one was used"
        )
    return [f"{note}." for note in notes]
