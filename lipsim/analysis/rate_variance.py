"""VarCE and CorCE: the variance and correlation of the rate that underlies the spikes."""

import numbers
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lipsim._support.messages import plural, suggest
from lipsim._support.seeds import derive_seed, resolve_seed
from lipsim.theory.processes import correlation
from lipsim.theory.variance import PHI_RANGE, diffusion_corce

from .counting import Counts
from .covariance import MOST_PAIRS, CountCovariance, restored, too_sparse
from .drift import DriftTest, split_into_stretches
from .grouping import Columns, Grouped, condition_columns, group_trains, output_columns, shaped, tidy
from .needs import NotApplicable
from .resampling import Bootstrap, interval
from .spiking_noise import renewal_phi, shift_toward, smallest_fano

METHODS = ("renewal", "classic")
PHI_RULES = ("pooled", "min-fano", "diffusion")
_FLAGS = {
    "negative": "VarCE is not positive in {}: all the variance there looks like spiking, and CorCE is undefined",
    "thinned": "Fewer than half of the trials reach {}, which describe a selected subset",
    "unsure-phi": "Spikes are too few to pin down φ for {}, so do not rely on them; give phi a number",
    "sparse": "Two spikes so seldom share a bin that VarCE cannot be measured in {}; use wider bins",
}


class DriftWarning(UserWarning):
    """Some units' rates change slowly over the session."""


@dataclass(frozen=True, repr=False, eq=False)
class VarCE(Grouped):
    """The variance and correlation of the conditional expectation, in spikes² per bin.

    `groups` labels the first axis of these arrays, which is dropped for one area without `by`:
      [group, bin]: `varce` with its `se` and 95% interval `low` to `high`; the counts' `mean` and
        `variance`; the trains `n`; and `flags`, any of "negative", "thinned", "unsure-phi" and "sparse".
      [group, bin, bin]: the counts' `covariance`; `covce`; `corce` with `corce_low` and `corce_high`;
        and after permutations, the null's 95% range `null_low` to `null_high`, and the two-sided `p`.
      [group, resample, bin]: VarCE's bootstrap `samples`, for intervals on any function of it.
    [unit]: `phi`, `phi_se` and `drifting`. `predicted` [bin, bin] is the CorCE of unbounded diffusion
    that starts with the first bin. `notes` puts the flags into words.
    """

    align: str
    method: str
    seed: int
    time: np.ndarray
    phi: np.ndarray
    phi_se: np.ndarray
    drifting: np.ndarray
    predicted: np.ndarray
    notes: list[str]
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
    null_low: np.ndarray
    null_high: np.ndarray
    p: np.ndarray
    _shared = ("time", "phi", "phi_se", "drifting", "predicted")

    def headline(self) -> str:
        title = f"VarCE by the {self.method} method, aligned to {self.align}"
        phi = "" if np.isnan(self.phi).all() else f"; median φ {np.nanmedian(self.phi):.3g}"
        return "\n".join([title + phi, *self.notes])

    def to_frame(self) -> pd.DataFrame:
        """A row for each bin."""
        names = ("time", "varce", "se", "low", "high", "mean", "variance", "n", "flags")
        return tidy(self.groups, **{name: getattr(self, name) for name in names})

    def corce_frame(self) -> pd.DataFrame:
        """A row for each pair of bins."""
        i, j = np.triu_indices(len(self.time), 1)
        names = ("corce", "corce_low", "corce_high", "predicted", "null_low", "null_high", "p", "covce")
        pairs = {name: getattr(self, name)[..., i, j] for name in names}
        beyond = np.abs(pairs["corce"]) > 1
        return tidy(self.groups, time=self.time[i], later_time=self.time[j], **pairs, beyond_one=beyond)


def varce(
    counts: Counts,
    method: str = "renewal",
    phi: float | str | None = None,
    within: Columns = None,
    by: Columns = None,
    *,
    detrend: bool | int = False,
    bootstrap: int = 1000,
    permutations: int = 0,
    seed: int | None = None,
) -> VarCE:
    """VarCE = the variance of counts − the variance that spiking adds, and the matching correlation CorCE.

    Residuals are taken for each unit in each condition, and pooled with the divisor n − conditions, for
    each pair of bins. A condition needs two valid trials, and a bin with none is NaN.

    method: "renewal" subtracts the covariance of gamma renewal spiking, about φ·mean + (1 − φ²)/6 within
        a bin and −(1 − φ²)/12 between neighbours, and restores the VarCE that regular spiking hides in
        nearly empty bins. "classic" subtracts φ·mean, from the diagonal alone.
    phi: None estimates each unit's from differences between 60 ms bins (wider below 17 spikes/s),
        shrunk toward its area's, and "pooled" gives each area one. Both take rate changes faster than
        those bins for spiking noise. Otherwise a number; "min-fano", each unit's least Fano factor; or
        "diffusion", the φ for each area that brings CorCE nearest to diffusion's (classic: to √(i/j)).
    within: the conditions; by default those present of coherence, direction, prior and n_targets.
    by: splits the result, as in `psth`. Areas are always split.
    detrend: removes slow drift, by giving up to 20 (or this many) stretches of the session their own means.
    bootstrap: resamples of whole trials, each with φ estimated again.
    permutations: shuffles of the trials in each bin, for CorCE's null.
    seed: for those two alone; the estimates do not depend on it.

    >>> v = varce(count(rec, "stim_on", (0.19, 0.55), 0.06))
    >>> v.varce, v.corce[0]
    """
    check_phi(method, phi)
    renewal, seed = method == "renewal", resolve_seed(seed)
    pairs, boot, rng = prepare(counts, within, by, detrend, seed, bootstrap, permutations)
    units, groups = len(counts.units), pairs.groups

    phi_changes, unsure = np.zeros((bootstrap, units)), np.zeros(units, bool)
    if phi is None or phi == "pooled":
        phis, phi_changes, unsure = renewal_phi(
            counts, pairs.cells, boot, pairs.typical_rates(phi == "pooled"), phi == "pooled"
        )
    elif phi == "min-fano":
        phis, phi_changes = smallest_fano(counts, pairs.cells, boot)
    elif phi == "diffusion":
        phis = _fit_to_diffusion(pairs, renewal)
    else:
        phis = np.full(units, float(phi))
    usable = np.nan_to_num(phis, nan=1.0)  # A unit with no φ has no spikes to explain, or is blanked below.
    excess = pairs.excess(usable, renewal)
    no_phi = np.isnan(phis[pairs.unit])
    excess[(groups.total(~no_phi) == 0) & np.any(pairs.mean > 0, axis=1)] = np.nan
    drift = DriftTest(counts)
    samples = excess + pairs.changes(boot, usable, phi_changes, renewal, drift.add)
    if phi == "diffusion" and bootstrap:
        shifts, per_phi = _shifts_to_diffusion(pairs, samples, usable, renewal)
        # A resample that no φ can make a correlation matrix keeps the data's φ.
        samples -= np.nan_to_num(shifts)[..., None, None] * per_phi
        phi_changes[:, pairs.unit] = np.nan_to_num(shifts)[:, groups.index]

    visibility = pairs.visibility(usable, renewal)
    covce, samples = restored(excess, visibility), restored(samples, visibility)
    marks = {
        "unsure-phi": (pairs.spike_share(unsure) > 0.1)[:, None] & ~np.isnan(pairs.mean),
        "sparse": too_sparse(visibility),
    }
    phi_se = np.where(np.isnan(phis), np.nan, _spread(phi_changes))
    null = pairs.shuffled(permutations, rng)
    result = summarise(pairs, method, seed, covce, samples, null, pairs.n, marks, drift)
    return replace(result, phi=phis, phi_se=phi_se)


def prepare(
    counts: Counts, within: Columns, by: Columns, detrend: bool | int, seed: int, *repeats: int
) -> tuple[CountCovariance, Bootstrap, np.random.Generator]:
    """What every estimate of VarCE starts from. `repeats` are the resamples, and then any permutations."""
    if not isinstance(counts, Counts):
        raise ValueError("This analysis takes counts; call count(rec, align, window, width) first")
    if not all(isinstance(number, numbers.Integral) and (number == 0 or number >= 39) for number in repeats):
        raise ValueError(
            "bootstrap and permutations must each be 0, or at least the 39 that a 95% range needs"
        )
    rec, rng = counts.rec, np.random.default_rng(derive_seed(seed, "resample"))
    columns = output_columns(rec, by)
    cells = group_trains(rec, [*columns, "unit", *condition_columns(rec, within)])
    cells = split_into_stretches(counts, cells, detrend)
    groups = cells.merged(columns)
    groups.check_size(max(repeats) * counts.bins**2, 2 * MOST_PAIRS)
    pairs = CountCovariance(counts, cells, groups)
    most_bundles = np.clip(MOST_PAIRS // 4 // max(pairs.n.size, len(rec.units)), 200, 1000)
    return pairs, Bootstrap(counts, repeats[0], most_bundles, rng), rng


def summarise(
    pairs: CountCovariance,
    method: str,
    seed: int,
    covce: np.ndarray,
    samples: np.ndarray,
    null: np.ndarray,
    trains: np.ndarray,
    marks: dict[str, np.ndarray],
    drift: DriftTest,
) -> VarCE:
    """The result, still without φ, from CovCE [group, bin, bin] and its resamples and shuffles."""
    counts, groups = pairs.counts, pairs.groups.table
    rate_variance, n = covce.diagonal(0, 1, 2).copy(), trains.diagonal(0, 1, 2).astype(np.int64)
    corce, variances = correlation(covce), samples.diagonal(0, 2, 3)
    corce_range = interval(sampled_corce(samples))
    corce_range[:, np.isnan(corce)] = np.nan
    tested = ~np.eye(counts.bins, dtype=bool) & ~np.isnan(covce) & (len(null) > 0)
    null_range = np.where(tested, correlation(interval(null), rate_variance), np.nan)
    p = np.where(tested, (1 + (np.abs(null) >= np.abs(covce)).sum(0)) / (1 + len(null)), np.nan)

    marks = {"negative": rate_variance <= 0, "thinned": (n > 0) & (2 * n < n.max(1, keepdims=True))} | marks
    flags = np.reshape(
        [" ".join(name for name in marks if marks[name][at]) for at in np.ndindex(n.shape)], n.shape
    )
    drifting = drift.drifting()
    low, high = interval(variances)
    arrays = shaped(
        groups,
        varce=rate_variance,
        se=_spread(variances),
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
        null_low=null_range[0],
        null_high=null_range[1],
        p=p,
    )
    notes, predicted = describe_flags(flags, corce, drifting), diffusion_corce(counts.bins)
    if drifting.any():
        warnings.warn(notes[-1], DriftWarning, stacklevel=3)
    phi = np.full(len(counts.units), np.nan)
    return VarCE(
        groups, counts.align, method, seed, counts.time, phi, phi, drifting, predicted, notes, **arrays
    )


def sampled_corce(samples: np.ndarray) -> np.ndarray:
    """As a resample's VarCE falls to zero its CorCE runs to infinity, which an interval must show."""
    corce = correlation(samples)
    return np.where(np.isnan(corce) & ~np.isnan(samples), np.copysign(np.inf, samples), corce)


def check_phi(method: str, phi: object) -> None:
    if method not in METHODS:
        raise ValueError(f"There is no method {method!r}; {suggest(method, METHODS)}")
    least = PHI_RANGE[0] if method == "renewal" else 0
    if isinstance(phi, str):
        if phi not in PHI_RULES:
            raise ValueError(f"There is no rule {phi!r} for phi; {suggest(phi, PHI_RULES)}")
    elif phi is not None and not (isinstance(phi, numbers.Real) and least <= float(phi) <= PHI_RANGE[1]):
        raise ValueError(
            f"phi must be None, a rule or a number from {least} to {PHI_RANGE[1]:g}, not {phi!r}"
        )


def _fit_to_diffusion(pairs: CountCovariance, renewal: bool) -> np.ndarray:
    phi = np.full(len(pairs.counts.units), 0.5)
    for _ in range(3):  # The renewal terms are not quite linear in φ.
        shifts = _shifts_to_diffusion(pairs, pairs.excess(phi, renewal)[None], phi, renewal)[0][0]
        phi[pairs.unit] += np.nan_to_num(shifts)[pairs.groups.index]
    if np.isnan(shifts).all():
        raise NotApplicable("No phi gives a CorCE to compare with diffusion's; use more bins, or another phi")
    fitted = np.full(len(phi), np.nan)
    fitted[pairs.unit] = np.where(np.isnan(shifts)[pairs.groups.index], np.nan, phi[pairs.unit])
    return fitted


def _shifts_to_diffusion(
    pairs: CountCovariance, excess: np.ndarray, phi: np.ndarray, renewal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The best change of each area's φ, as [sample, group], and the fall in `excess` for each unit of it."""
    per_phi, areas = pairs.pooled(pairs.per_phi(phi, renewal)), pairs.groups.merged(["area"])
    visibility = pairs.visibility(phi, renewal)
    covce, fall = restored(excess, visibility), restored(per_phi, visibility)
    wanted, shifts = diffusion_corce(pairs.counts.bins, integrated=renewal), np.empty(covce.shape[:2])
    for area in range(len(areas)):
        member = areas.index == area
        current = phi[pairs.unit[member[pairs.groups.index]][0]]
        shifts[:, member] = shift_toward(wanted, covce[:, member], fall[member], current)[:, None]
    return shifts, per_phi


def _spread(samples: np.ndarray) -> np.ndarray:
    return samples.std(0, ddof=1) if len(samples) else np.full(samples.shape[1:], np.nan)


def describe_flags(flags: np.ndarray, corce: np.ndarray, drifting: np.ndarray) -> list[str]:
    marked = {name: sum(name in each for each in flags.flat) for name in _FLAGS}
    notes = [_FLAGS[name].format(plural(bins, "bin")) for name, bins in marked.items() if bins]
    if beyond := int((np.abs(np.triu(corce, 1)) > 1).sum()):
        notes.append(
            f"CorCE is beyond ±1 for {plural(beyond, 'pair')} of bins: sampling noise, or too large a φ if one was used"
        )
    if drifting.any():
        notes.append(
            f"The rate drifts over the session in {plural(drifting.sum(), 'unit')} of {len(drifting):,}, "
            "which adds to VarCE and CorCE; detrend=True removes it"
        )
    return [f"{note}." for note in notes]
