"""How stored units are shared between pools, and how they differ."""

import numpy as np


def pool_sizes(units: int, pools: int) -> list[int]:
    """The stored units in each pool. Spare ones go to the last, so a single unit prefers choice 1."""
    return [(units + pool) // pools for pool in range(pools)]


def spread(units: int, half_width: float) -> np.ndarray:
    """Factors spread evenly over 1 ± half_width. Their mean is exactly 1, so pools stay balanced."""
    return 1 + half_width * ((2 * np.arange(units) + 1) / max(units, 1) - 1)
