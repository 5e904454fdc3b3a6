"""Logistic regression of choices on many columns, which says when the data do not pin a coefficient down."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

_STEPS = 25
_GAIN_SD = 3.0  # A loose prior, which matters only when there is no effect for the gain to scale.


class Coefficients(NamedTuple):
    """In nats. A value is NaN if its column is empty or redundant, and infinite if no choice contradicts it."""

    values: np.ndarray
    covariance: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return np.where(np.isfinite(self.values), np.sqrt(np.abs(self.covariance.diagonal())), np.nan)


def fit_log_odds(
    choice: np.ndarray, columns: np.ndarray, others: np.ndarray, gain: np.ndarray | None = None
) -> Coefficients:
    """Maximum likelihood for log odds = exp(gain·γ)·(columns·w) + others·β. Returns w, then β."""
    # Each column is contiguous, which makes the products with a long design several times faster.
    design, n = np.asfortranarray(np.column_stack([columns, others]), float), columns.shape[1]
    scale = np.sqrt((design**2).sum(axis=0) / max(len(design), 1))
    scale[scale == 0] = 1
    design, size = design / scale, design.shape[1]
    gain = np.empty((len(design), 0)) if gain is None else gain
    prior = np.append(np.zeros(size), np.full(gain.shape[1], _GAIN_SD**-2))
    spread, axes = np.linalg.eigh(design.T @ design)
    empty = axes[:, spread <= 1e-10 * max(len(design), 1)]
    held = np.diag(prior + 1e-12)
    held[:size, :size] += empty @ empty.T  # Directions that the data say nothing about stay at zero.

    def predict(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        factor = np.exp((gain @ values[size:]).clip(-30, 30))
        scaled = factor * (design[:, :n] @ values[:n])
        odds = scaled + design[:, n:] @ values[n:size]
        surprise = np.log1p(np.exp(-np.abs(odds))) + np.maximum((1 - 2 * choice) * odds, 0)
        return factor, scaled, odds, surprise.sum() + prior @ values**2 / 2

    values = np.zeros(len(prior))
    factor, scaled, odds, cost = predict(values)
    for _ in range(_STEPS):
        slopes, p = design.T, expit(odds)
        if gain.shape[1]:
            slopes = np.vstack([slopes[:n] * factor, slopes[n:], gain.T * scaled])
        weighted = slopes * np.sqrt(p * expit(-odds))
        information = weighted @ weighted.T + held
        step = np.linalg.solve(information, slopes @ (choice - p) - prior * values)
        if np.abs(step).max() < 1e-6:
            break
        for share in 0.5 ** np.arange(20):
            if (tried := predict(values + share * step))[3] <= cost + 1e-9:
                values, (factor, scaled, odds, cost) = values + share * step, tried
                break
    covariance = np.linalg.inv(information)[:size, :size]
    # A coefficient that separates the choices grows without end, and its variance with it.
    values = np.where(covariance.diagonal() > 1e4, np.copysign(np.inf, values[:size]), values[:size])
    values[np.abs(empty).sum(axis=1) > 1e-6] = np.nan
    return Coefficients(values / scale, covariance / np.outer(scale, scale))
