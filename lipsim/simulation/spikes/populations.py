"""How stored units are shared between pools, and how they differ."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lipsim.model import LIP, UnitTable


class Units(NamedTuple):
    """LIP's stored units, with a value for each. Most are as in `UnitTable`."""

    target: np.ndarray
    pool: np.ndarray  # Whose offset it has, and in a race whose accumulator it follows.
    scale: np.ndarray  # A factor on what `LIP` gives in spikes/s, such as the dip and the offset.
    baseline: np.ndarray
    gain: np.ndarray
    phi: np.ndarray
    private_sd: np.ndarray
    shared_sd: np.ndarray
    trial_gain_sd: np.ndarray


def pool_sizes(units: int, pools: int) -> list[int]:
    """The stored units in each pool. Spare ones go to the last, so a single unit prefers choice 1."""
    return [(units + pool) // pools for pool in range(pools)]


def spread(units: int, half_width: float) -> np.ndarray:
    """Factors spread evenly over 1 ± half_width. Their mean is exactly 1, so pools stay balanced."""
    return 1 + half_width * ((2 * np.arange(units) + 1) / max(units, 1) - 1)


def lip_units(lip: LIP, pools: int, signed: bool) -> Units:
    """The model alone decides them, whatever the seed. signed: two pools show one accumulator."""
    if lip.table:
        return _listed(lip, lip.table, pools, signed)
    sizes = pool_sizes(lip.units, pools)
    pool = np.repeat(np.arange(pools), sizes)
    scale, tuning, phi = np.hstack([np.empty((3, 0)), *(_differences(lip, size) for size in sizes if size)])
    gain = lip.gain * scale * tuning * (2 * pool - 1 if signed else 1)
    noise = (lip.private_sd * scale, lip.shared_sd * scale, np.full(lip.units, lip.private_gain_sd))
    return Units(pool, pool, scale, lip.baseline * scale, gain, phi, *noise)


def _listed(lip: LIP, table: UnitTable, pools: int, signed: bool) -> Units:
    def column(values: tuple[float, ...] | None, default: float) -> np.ndarray:
        return np.array(values) if values else np.full(lip.units, default)

    target = column(table.target, -1)
    if target.max() >= pools:
        raise ValueError(f"A unit has the target {target.max()}; number the targets from 0 to {pools - 1}")
    if not signed and target.min() < 0:
        raise ValueError("In a race each unit follows its target's accumulator; give every unit a `target`")
    gain = np.array(table.gain)
    return Units(
        target=target,
        pool=np.where(target < 0, gain >= 0, target),
        scale=np.ones(lip.units),
        baseline=np.array(table.baseline),
        gain=gain,
        phi=column(table.phi, lip.phi),
        private_sd=column(table.private_sd, lip.private_sd),
        shared_sd=column(table.shared_sd, lip.shared_sd),
        trial_gain_sd=column(table.trial_gain_sd, lip.private_gain_sd),
    )


def _differences(lip: LIP, size: int) -> np.ndarray:
    """For one pool's units: the factors on their rates, the factors on their gains, and their phi."""
    scale = spread(size, lip.gain_spread)
    phi = np.full(size, lip.phi)
    if lip.rate_cv:
        scale *= _lognormal(size, lip.rate_cv, prime=2)
        scale /= scale.mean()
    if lip.phi_cv:  # Hundredths, so that a large population needs few tables of intervals.
        phi = np.clip(phi * _lognormal(size, lip.phi_cv, prime=3), 0.01, 10).round(2)
    tuned = _shuffled_quantiles(size, prime=5) > lip.untuned
    tuning = np.zeros(size)
    if tuned.any():
        deviates = ndtri(_shuffled_quantiles(tuned.sum(), prime=7))
        tuning[tuned] = 1 + lip.tuning_sd * (deviates - np.average(deviates, weights=scale[tuned]))
    return np.stack([scale, tuning, phi])


def _shuffled_quantiles(size: int, prime: int) -> np.ndarray:
    """Evenly spaced shares of 1. The orders that different primes give are all but uncorrelated."""
    return (np.argsort(np.arange(1, size + 1) * np.sqrt(prime) % 1).argsort() + 0.5) / size


def _lognormal(size: int, cv: float, prime: int) -> np.ndarray:
    factors = np.exp(np.sqrt(np.log1p(cv**2)) * ndtri(_shuffled_quantiles(size, prime)))
    return factors / factors.mean()
