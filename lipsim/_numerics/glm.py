"""Logistic regression, which says when the data do not pin a coefficient down."""

import numpy as np
from scipy.special import expit, rel_entr

from .estimates import Coefficients

_STEPS = 25  # A coefficient that separates the choices gains about 1 in each, and the rest need under ten.
_ENDLESS = 1e4  # By then its variance is past this, in units of its column's root mean square.
_GAIN_SD = 3.0  # A loose prior, which matters only when there is no effect for the gain to scale.


def logistic_regression(
    hits: np.ndarray,
    design: np.ndarray,
    trials: np.ndarray | float = 1.0,
    gain: np.ndarray | None = None,
    gained: int = 0,
) -> Coefficients:
    """Maximum likelihood, by Fisher scoring, for `hits` out of `trials` with log odds = design·β in nats.

    gain: more columns, by which the effect of the design's first `gained` is scaled as exp(gain·γ).
    An empty or redundant column's variance is NaN, and that of one which no choice contradicts is infinite.
    """
    # Each column is contiguous, which makes the products with a long design several times faster.
    design = np.asfortranarray(design, float)
    rows, size = design.shape
    scale = np.sqrt((design**2).sum(axis=0) / max(rows, 1))
    scale[scale == 0] = 1
    design = design / scale
    gain = np.empty((rows, 0)) if gain is None else gain
    prior = np.append(np.zeros(size), np.full(gain.shape[1], _GAIN_SD**-2))
    spread, axes = np.linalg.eigh(design.T @ design)
    empty = axes[:, spread <= 1e-10 * max(rows, 1)]
    held = np.diag(prior + 1e-12)
    held[:size, :size] += empty @ empty.T  # Directions that the data say nothing about stay at zero.

    def predict(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        factor = np.exp((gain @ values[size:]).clip(-30, 30))  # The limits only prevent overflow.
        scaled = factor * (design[:, :gained] @ values[:gained])
        odds = scaled + design[:, gained:] @ values[gained:size]
        surprise = trials * (np.log1p(np.exp(-np.abs(odds))) + np.maximum(odds, 0)) - hits * odds
        return factor, scaled, odds, surprise.sum() + prior @ values**2 / 2

    values = np.zeros(len(prior))
    factor, scaled, odds, cost = predict(values)
    for _ in range(_STEPS):
        slopes = design.T
        if gain.shape[1]:
            slopes = np.vstack([slopes[:gained] * factor, slopes[gained:], gain.T * scaled])
        expected = trials * expit(odds)
        weighted = slopes * np.sqrt(expected * expit(-odds))
        information = weighted @ weighted.T + held
        step = np.linalg.solve(information, slopes @ (hits - expected) - prior * values)
        if np.abs(step).max() < 1e-6:
            break
        for share in 0.5 ** np.arange(20):
            if (tried := predict(values + share * step))[3] <= cost + 1e-9:
                values = values + share * step
                factor, scaled, odds, cost = tried
                break
    covariance = np.linalg.inv(information)[:size, :size]
    variance = np.where(covariance.diagonal() > _ENDLESS, np.inf, covariance.diagonal())
    np.fill_diagonal(covariance, np.where(np.abs(empty).sum(axis=1) > 1e-6, np.nan, variance))
    return Coefficients(values[:size] / scale, covariance / np.outer(scale, scale))


def binomial_deviance(hits: np.ndarray, trials: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Twice the log likelihood that each count loses at the probability `p`, beside its own proportion."""
    return 2 * (rel_entr(hits, trials * p) + rel_entr(trials - hits, trials * (1 - p)))
