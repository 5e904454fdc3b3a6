"""CovCE by the renewal and classic methods, which describe each unit's spiking by one number, φ."""

import numbers

import numpy as np

from lipsim._support.messages import suggest
from lipsim.theory.variance import PHI_RANGE, diffusion_corce

from ..core.needs import NotApplicable
from ..core.resampling import Bootstrap
from .covariance import CountCovariance, restored, too_sparse
from .spiking_noise import Phi, renewal_phi, shift_toward, smallest_fano

PHI_RULES = ("pooled", "min-fano", "diffusion")


def gamma_covce(
    pairs: CountCovariance, boot: Bootstrap, rule: float | str | None, renewal: bool
) -> tuple[np.ndarray, np.ndarray, Phi]:
    """CovCE [1 + resample, group, bin, bin], with the data's first; the bins too sparse for it; and φ."""
    phi = _find_phi(pairs, boot, rule, renewal)
    # A unit with no φ has no spikes to explain, or is blanked below.
    usable = np.nan_to_num(phi.value, nan=1.0)
    excess = pairs.excess(usable, renewal)
    no_phi = np.isnan(phi.known().value)
    excess[(pairs.spike_share(no_phi) > 0.5) & np.any(pairs.mean > 0, axis=1)] = np.nan
    samples = excess + pairs.changes(boot, usable, phi.changes, renewal)
    if rule == "diffusion" and boot.resamples:
        shifts, per_phi = _shifts_to_diffusion(pairs, samples, usable, renewal)
        # A resample that no φ can make a correlation matrix keeps the data's φ.
        samples -= np.nan_to_num(shifts)[..., None, None] * per_phi
        phi.changes[:, pairs.unit] = np.nan_to_num(shifts)[:, pairs.groups.index]
    visibility = pairs.visibility(usable, renewal)
    covce = restored(np.concatenate([excess[None], samples]), visibility)
    return covce, too_sparse(visibility), phi.known()


def _find_phi(pairs: CountCovariance, boot: Bootstrap, rule: float | str | None, renewal: bool) -> Phi:
    counts = pairs.counts
    if rule is None or rule == "pooled":
        pooled = rule == "pooled"
        return renewal_phi(counts, pairs.cells, boot, pairs.typical_rates(pooled), pooled)
    sure = np.zeros(len(counts.units), bool)
    if rule == "min-fano":
        return Phi(*smallest_fano(counts, pairs.cells, boot), sure)
    value = _fit_to_diffusion(pairs, renewal) if rule == "diffusion" else np.full(len(sure), float(rule))
    return Phi(value, np.zeros((boot.resamples, len(sure))), sure)


def check_phi(method: str, phi: object) -> None:
    if method not in ("renewal", "classic"):
        raise ValueError(f'Only the methods "renewal" and "classic" have a phi, not {method!r}')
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
    per_phi = pairs.pooled(pairs.per_phi(phi, renewal))
    areas = pairs.groups.merged(["area"])
    visibility = pairs.visibility(phi, renewal)
    covce = restored(excess, visibility)
    fall = restored(per_phi, visibility)
    wanted = diffusion_corce(pairs.counts.bins, integrated=renewal)
    shifts = np.empty(covce.shape[:2])
    for area in range(len(areas)):
        member = areas.index == area
        current = phi[pairs.unit[member[pairs.groups.index]][0]]
        shifts[:, member] = shift_toward(wanted, covce[:, member], fall[member], current)[:, None]
    return shifts, per_phi
