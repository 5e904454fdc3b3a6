"""The log likelihood ratio of a partial sequence of shapes."""

import itertools
import math
from collections import Counter

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit


def _split(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The finite part of each weight, and its sign if it is infinite."""
    decisive = np.isinf(weights)
    return np.where(decisive, 0, weights), np.where(decisive, np.sign(weights), 0)


def _total(finite: np.ndarray, decisive: np.ndarray) -> np.ndarray:
    return np.where(decisive == 0, finite, np.copysign(np.inf, decisive))


def total_weight(shown: ArrayLike) -> np.ndarray:
    """The sum of weights along the last axis. Opposite infinities cancel, and an unmatched one decides."""
    finite, decisive = _split(np.asarray(shown, float))
    return _total(finite.sum(axis=-1).round(9) + 0.0, decisive.sum(axis=-1))


def partial_log_lr(shown: ArrayLike, weights: ArrayLike, count: int) -> np.ndarray:
    """The log odds for choice 1, in bans, after each of the shapes whose weights are `shown` [..., epoch].

    The trial has `count` shapes in all, drawn evenly from `weights`. The probability of reward is averaged
    over every way in which it could go on, so only the last value is the sum of the weights.

    >>> partial_log_lr([0.9, 0.9], ls.Shapes().weights, count=4).round(3)
    array([0.248, 0.568])
    """
    seen = np.atleast_1d(np.asarray(shown, float))
    pool = np.asarray(weights, float)
    if seen.shape[-1] > count or np.isnan(seen).any():
        raise ValueError(f"Give at most {count} weights for each trial, and none that is NaN")
    if math.comb(len(pool) + count - 2, count - 1) > 200_000:
        raise ValueError(f"{len(pool)} shapes, {count} a trial, have too many completions; use fewer")
    finite, decisive = (part.cumsum(axis=-1) for part in _split(seen))
    result = _total(finite.round(9) + 0.0, decisive)
    for epoch in range(min(seen.shape[-1], count - 1)):
        so_far = (finite[..., epoch].round(9) + 1j * decisive[..., epoch]).ravel()
        states, index = np.unique(so_far, return_inverse=True)
        rest, ways = _completions(pool, count - 1 - epoch)
        log_lr = np.empty(len(states))
        for i, state in enumerate(states):
            nats = math.log(10) * _total(state.real + rest.real, state.imag + rest.imag)
            with np.errstate(divide="ignore"):
                log_lr[i] = np.log10(expit(nats) @ ways) - np.log10(expit(-nats) @ ways)
        result[..., epoch] = log_lr[index].reshape(result.shape[:-1])
    return result


def _completions(weights: np.ndarray, unseen: int) -> tuple[np.ndarray, np.ndarray]:
    """Every sum of `unseen` shapes, as finite part + i·net infinities, and the number of ways to reach it."""
    finite, decisive = _split(weights)
    sums: Counter[complex] = Counter({0j: 1})
    for _ in range(unseen):
        longer: Counter[complex] = Counter()
        steps = zip(finite, decisive, strict=True)
        for (total, ways), (step, sign) in itertools.product(sums.items(), steps):
            longer[complex(round(total.real + step, 9), total.imag + sign)] += ways
        sums = longer
    return np.array(list(sums)), np.array(list(sums.values()), float)
