"""Seeds, without any global random state."""

import hashlib
import numbers
import secrets

import numpy as np


def resolve_seed(seed: int | str | None) -> int:
    """The seed as an integer: a fresh 128-bit one for None. Text, as stored in a file, is accepted."""
    if seed is None:
        return secrets.randbits(128)
    if (isinstance(seed, str) and seed.isdecimal()) or (isinstance(seed, numbers.Integral) and seed >= 0):
        return int(seed)
    raise ValueError(f"seed must be a whole number of at least 0, or None for a fresh one, not {seed!r}")


def new_seed(random: np.random.Generator) -> int:
    return int(random.integers(2**63))


def derive_seed(seed: int, *labels: object) -> int:
    """The seed of one job among many. It depends on the labels alone, so not on how the work is split."""
    return int.from_bytes(hashlib.sha256(" ".join(map(str, (seed, *labels))).encode()).digest()[:16])
