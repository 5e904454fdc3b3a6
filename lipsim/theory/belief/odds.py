"""What an ideal observer believes, given the decision variable and the time that has passed."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lipsim.model import Model

START_BEYOND_BOUND = "The prior starts some trials on or beyond the bound; lower prior_start or prior_growth"
_SUREST_PRIOR = 0.999
_LARGEST_BIAS = 1e3


def log_odds(
    x: ArrayLike, time: ArrayLike, k: float, coherences: ArrayLike, weights: ArrayLike | None = None
) -> np.ndarray:
    """The log odds, in nats, that choice 1 is correct when diffusion is at x after `time` seconds.

    L = ln Σ wᵢ·exp(μᵢx − μᵢ²t/2) − ln Σ wᵢ·exp(−μᵢx − μᵢ²t/2), where μᵢ = k·coherences[i] are the unsigned
    drifts, equally likely unless `weights` are given. |L| is the log odds of being correct. The map does not
    depend on any bound. It is exact for equal priors and no leak; add `prior_log_odds` for unequal ones.

    >>> print(log_odds(x=0.5, time=0.3, k=8, coherences=[0, 0.128, 0.512]).round(3))
    0.695
    """
    drifts = k * np.abs(np.atleast_1d(np.asarray(coherences, float)))
    shares = np.ones(len(drifts)) if weights is None else np.asarray(weights, float)
    x = np.asarray(x, float)
    time = np.asarray(time, float)
    if shares.shape != drifts.shape or (shares < 0).any() or not shares.any() or (time < 0).any():
        raise ValueError("Give one weight for each coherence, not all zero, and no negative weight or time")
    # The first axis runs over the drifts.
    column = (-1,) + (1,) * max(x.ndim, time.ndim)
    mu = drifts[shares > 0].reshape(column)
    unmoved = np.log(shares[shares > 0]).reshape(column) - mu**2 / 2 * time

    def log_likelihood(toward: np.ndarray) -> np.ndarray:
        logs = mu * toward + unmoved
        largest = logs.max(axis=0)
        logs -= largest
        return largest + np.log(np.exp(logs, out=logs).sum(axis=0))

    return log_likelihood(x) - log_likelihood(-x)


def prior_log_odds(prior: ArrayLike) -> np.ndarray:
    """ln(prior/(1 − prior)), in nats. Certainty counts as 0.999, so that a bias stays finite."""
    clipped = np.clip(prior, 1 - _SUREST_PRIOR, _SUREST_PRIOR)
    return np.log(clipped / (1 - clipped))


def prior_bias(model: Model, times: ArrayLike) -> np.ndarray:
    """The bias b(t) = B(t)/L(B(t), t), in units of x, that is worth one nat of prior log odds at the bound B.

    Slow decisions suggest weak evidence, so it grows with time. With one known drift μ it is 1/(2μ). It
    linearises the log-odds map L, after the idea of Hanks and others (2011), and is not their equation.
    """
    height = np.maximum(model.decision.heights(times), 1e-3)
    worth = log_odds(height, times, model.evidence.k, model.task.coherences)
    return height / np.maximum(worth, height / _LARGEST_BIAS)


def posterior_log_odds(model: Model, x: ArrayLike, times: ArrayLike, prior: ArrayLike) -> np.ndarray:
    """The log odds for choice 1 that a rule holds at x, given the prior's log odds in nats.

    The prior counts once: whatever it pushed x by is taken out, and its log odds are added.
    """
    decision = model.decision
    times = np.asarray(times, float)
    evidence = np.asarray(x, float)
    if np.any(prior):
        leak = decision.leak
        held = -np.expm1(-leak * times) / leak if leak else times
        push = decision.prior_start * np.exp(-leak * times) + decision.prior_drift * held
        if decision.prior_growth:
            push = push + decision.prior_growth * prior_bias(model, times)
        evidence = evidence - np.multiply(prior, push)
    sd = math.sqrt(decision.variance)
    return log_odds(evidence / sd, times, model.evidence.k / sd, model.task.coherences) + prior
