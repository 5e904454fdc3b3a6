"""The number of spikes that a correlated pool fires in one step.

A pool's units are Poisson given a shared gamma-distributed drive, so their total is negative binomial.
The accumulator and the stored units both draw it from the same counter, and so see the same spikes.
"""

import numpy as np

from lipsim._support.jit import inlined

from .noise import uniform


def count_law(mean: np.ndarray, burst: float) -> np.ndarray:
    """[…, (P(0), a, q)] with P(n + 1) = P(n)·(a + q·n)/(n + 1), for counts of variance mean·(1 + burst)."""
    log_empty = -mean * (np.log1p(burst) / burst if burst else 1)
    return np.stack([np.exp(log_empty), mean / (1 + burst), np.full_like(mean, burst / (1 + burst))], axis=-1)


@inlined
def pool_count(empty: float, a: float, q: float, word: np.uint32) -> int:
    """Invert the distribution function of one law from `count_law`."""
    rest, probability, count = uniform(word), empty, 0
    while rest > probability:
        rest -= probability
        probability *= (a + q * count) / (count + 1)
        count += 1
    return count
