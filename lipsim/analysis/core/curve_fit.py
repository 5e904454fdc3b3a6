"""Maximum likelihood for a curve through binomial counts and Gaussian means."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import least_squares

from lipsim._numerics.estimates import Coefficients
from lipsim._numerics.glm import binomial_deviance

_NONE = np.empty(0)
_MOST_STEPS = 200  # Only a curve that steepens without end takes this many.
_Curve: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Observed(NamedTuple):
    hits: np.ndarray = _NONE
    trials: np.ndarray = _NONE
    means: np.ndarray = _NONE
    errors: np.ndarray = _NONE


def fit_curve(
    curve: _Curve,
    observed: Observed,
    starts: Sequence[Sequence[float]],
    limits: Sequence[tuple[float, float]],
    may_be_zero: Sequence[int] = (),
) -> Coefficients:
    """Fit `curve(parameters)`, which gives the probabilities and then the means.

    Errors come from the expected Fisher information. A fit that is singular, or that ends on a limit (other
    than the lower one of the parameters in `may_be_zero`), is not identified, and its errors are NaN.
    """
    hits, trials, means, errors = observed
    low, high = np.transpose(limits)

    def residuals(parameters: np.ndarray) -> np.ndarray:
        """Their sum of squares is the deviance."""
        p, mean = np.split(curve(parameters), [len(hits)])
        deviance = binomial_deviance(hits, trials, p := _inside(p))
        return np.append(np.sign(hits - trials * p) * np.sqrt(np.abs(deviance)), (means - mean) / errors)

    search = partial(least_squares, residuals, bounds=(low, high), x_scale="jac", ftol=1e-12, xtol=1e-10)
    best = min((search(np.clip(start, low, high)) for start in starts), key=lambda fit: fit.cost)
    covariance = _covariance(curve, observed, best.x, 2 * best.cost, low, high, may_be_zero)
    return Coefficients(best.x, covariance, 2 * best.cost)


def fit_curves(
    curve: _Curve, observed: Observed, starts: np.ndarray, limits: np.ndarray
) -> list[Coefficients]:
    """`fit_curve` for many sets of counts [fit, point] at once, with parameters above zero.

    `curve` takes [..., fit, parameter], `starts` is [start, fit, parameter] and `limits` [2, fit, parameter].
    Points with no trials are padding. The search is Fisher scoring on the parameters' logs, damped as needed.
    SciPy takes one fit at a time, which for 200 units is some 60 times slower.
    """
    hits = observed.hits
    trials = observed.trials
    values = starts.clip(*limits)
    deviance = binomial_deviance(hits, trials, p := _inside(curve(values))).sum(-1)
    damping = np.ones(deviance.shape)
    for _ in range(_MOST_STEPS):
        slopes = _slopes(curve, values) * values[..., None]
        weight = 1 / (p * (1 - p))
        score = (slopes * (weight * (hits - trials * p))[..., None, :]).sum(-1)
        free = np.where(score > 0, values < limits[1], values > limits[0])
        slopes *= free[..., None]
        information = (slopes * (weight * trials)[..., None, :]) @ slopes.swapaxes(-1, -2)
        information += np.eye(values.shape[-1]) * (damping[..., None, None] * information + 1e-12)
        step = np.linalg.solve(information, (score * free)[..., None])[..., 0]
        if np.abs(step).max() < 1e-8:
            break
        tried = (values * np.exp(step.clip(-1, 1))).clip(*limits)
        fall = deviance - binomial_deviance(hits, trials, _inside(curve(tried))).sum(-1)
        as_promised = fall > (np.log(tried / values) * score).sum(-1) / 2
        values = np.where(fall[..., None] > 0, tried, values)
        # Levenberg and Marquardt's rule: trust the quadratic more after a good step, and less after a bad one.
        damping = np.where(as_promised & (fall > 0), damping / 3, damping * 4).clip(1e-9, 1e12)
        deviance = binomial_deviance(hits, trials, p := _inside(curve(values))).sum(-1)
    values = values[deviance.argmin(0), np.arange(len(hits))]
    deviance = deviance.min(0)
    covariance = _covariance(curve, observed, values, deviance, limits[0], limits[1])
    return list(map(Coefficients, values, covariance, deviance.tolist()))


def _inside(p: np.ndarray) -> np.ndarray:
    return p.clip(1e-12, 1 - 1e-12)


def _slopes(curve: _Curve, values: np.ndarray) -> np.ndarray:
    """The curve's derivatives, as [..., parameter, point]."""
    moved = [curve(values + 1e-7 * step) for step in np.eye(values.shape[-1])]
    return (np.stack(moved, -2) - curve(values)[..., None, :]) / 1e-7


def _covariance(
    curve: _Curve,
    observed: Observed,
    values: np.ndarray,
    deviance: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    may_be_zero: Sequence[int] = (),
) -> np.ndarray:
    """The covariance of `values` [..., parameter], or NaN for a fit that is not identified."""
    hits, trials, means, errors = observed
    size = values.shape[-1]
    p = _inside(curve(values)[..., : hits.shape[-1]])
    precision = np.sqrt(trials / (p * (1 - p)))
    if len(means):
        precision = np.append(precision, 1 / errors)
    slopes = _slopes(curve, values) * precision[..., None, :]
    on_limit = np.isclose(values, low, 1e-3, 1e-9) & ~np.isin(np.arange(size), may_be_zero)
    on_limit |= np.isclose(values, high, 1e-3, 1e-9)
    norm = np.linalg.norm(slopes, axis=-1).clip(1e-300)
    slopes /= norm[..., None]
    # A perfect fit to all-or-none counts means that the curve would steepen without end.
    separated = (not len(means)) & (((hits > 0) & (hits < trials)).sum(-1) < 2) & (deviance < 2e-4)
    identified = ~separated & ~on_limit.any(-1) & (np.linalg.matrix_rank(slopes, 1e-5) == size)
    norm[~identified] = np.nan
    information = np.where(identified[..., None, None], slopes @ slopes.swapaxes(-1, -2), np.eye(size))
    return np.linalg.inv(information) / norm[..., None] / norm[..., None, :]
