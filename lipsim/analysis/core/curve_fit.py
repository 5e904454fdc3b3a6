"""Maximum likelihood for a curve through binomial counts and Gaussian means."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import rel_entr

_NONE = np.empty(0)
_MOST_STEPS = 200


class Observed(NamedTuple):
    hits: np.ndarray = _NONE
    trials: np.ndarray = _NONE
    means: np.ndarray = _NONE
    errors: np.ndarray = _NONE


class Estimate(NamedTuple):
    values: np.ndarray
    errors: np.ndarray
    deviance: float
    identified: bool


def fit_curve(
    curve: Callable[[np.ndarray], np.ndarray],
    observed: Observed,
    starts: Sequence[Sequence[float]],
    limits: Sequence[tuple[float, float]],
    may_be_zero: Sequence[int] = (),
) -> Estimate:
    """Fit `curve(parameters)`, which gives the probabilities and then the means.

    Errors come from the expected Fisher information. A fit that is singular, or that ends on a limit (other
    than the lower one of the parameters in `may_be_zero`), is not identified, and its errors are NaN.
    """
    hits, trials, means, errors = observed
    low, high = np.transpose(limits)

    def residuals(parameters: np.ndarray) -> np.ndarray:
        """Their sum of squares is the deviance."""
        p, mean = np.split(curve(parameters), [len(hits)])
        deviance = _deviance(hits, trials, p := _inside(p))
        return np.append(np.sign(hits - trials * p) * np.sqrt(np.abs(deviance)), (means - mean) / errors)

    fits = [
        least_squares(
            residuals, np.clip(start, low, high), bounds=(low, high), x_scale="jac", ftol=1e-12, xtol=1e-10
        )
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.cost)
    spread, identified = _errors(curve, observed, best.x, 2 * best.cost, low, high, may_be_zero)
    return Estimate(best.x, spread, 2 * best.cost, bool(identified))


def fit_curves(
    curve: Callable[[np.ndarray], np.ndarray], observed: Observed, starts: np.ndarray, limits: np.ndarray
) -> list[Estimate]:
    """`fit_curve` for many sets of counts [fit, point] at once, with parameters above zero.

    `curve` takes [..., fit, parameter], `starts` is [start, fit, parameter] and `limits` [2, fit, parameter].
    Points with no trials are padding. The search is Fisher scoring on the parameters' logs, damped as needed.
    """
    hits, trials, values = observed.hits, observed.trials, starts.clip(*limits)
    deviance = _deviance(hits, trials, p := _inside(curve(values))).sum(-1)
    damping = np.ones(deviance.shape)
    for _ in range(_MOST_STEPS):
        slopes, weight = _slopes(curve, values) * values[..., None], 1 / (p * (1 - p))
        score = (slopes * (weight * (hits - trials * p))[..., None, :]).sum(-1)
        free = np.where(score > 0, values < limits[1], values > limits[0])
        slopes *= free[..., None]
        information = (slopes * (weight * trials)[..., None, :]) @ slopes.swapaxes(-1, -2)
        information += np.eye(values.shape[-1]) * (damping[..., None, None] * information + 1e-12)
        step = np.linalg.solve(information, (score * free)[..., None])[..., 0]
        if np.abs(step).max() < 1e-8:
            break
        tried = (values * np.exp(step.clip(-1, 1))).clip(*limits)
        fall = deviance - _deviance(hits, trials, _inside(curve(tried))).sum(-1)
        as_promised = fall > (np.log(tried / values) * score).sum(-1) / 2
        values = np.where(fall[..., None] > 0, tried, values)
        damping = np.where(as_promised & (fall > 0), damping / 3, damping * 4).clip(1e-9, 1e12)
        deviance = _deviance(hits, trials, p := _inside(curve(values))).sum(-1)
    values, deviance = values[deviance.argmin(0), np.arange(len(hits))], deviance.min(0)
    spread, identified = _errors(curve, observed, values, deviance, limits[0], limits[1])
    return list(map(Estimate, values, spread, deviance.tolist(), identified.tolist()))


def _inside(p: np.ndarray) -> np.ndarray:
    return p.clip(1e-12, 1 - 1e-12)


def _deviance(hits: np.ndarray, trials: np.ndarray, p: np.ndarray) -> np.ndarray:
    return 2 * (rel_entr(hits, trials * p) + rel_entr(trials - hits, trials * (1 - p)))


def _slopes(curve: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """The curve's derivatives, as [..., parameter, point]."""
    moved = [curve(values + 1e-7 * step) for step in np.eye(values.shape[-1])]
    return (np.stack(moved, -2) - curve(values)[..., None, :]) / 1e-7


def _errors(
    curve: Callable[[np.ndarray], np.ndarray],
    observed: Observed,
    values: np.ndarray,
    deviance: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    may_be_zero: Sequence[int] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """The standard errors of `values` [..., parameter], and whether each fit is identified."""
    hits, trials, means, errors = observed
    size, p = values.shape[-1], _inside(curve(values)[..., : hits.shape[-1]])
    precision = np.sqrt(trials / (p * (1 - p)))
    slopes = (
        _slopes(curve, values) * (np.append(precision, 1 / errors) if len(means) else precision)[..., None, :]
    )
    on_limit = np.isclose(values, low, 1e-3, 1e-9) & ~np.isin(np.arange(size), may_be_zero)
    on_limit |= np.isclose(values, high, 1e-3, 1e-9)
    norm = np.linalg.norm(slopes, axis=-1).clip(1e-300)
    slopes /= norm[..., None]
    # A perfect fit to all-or-none counts means that the curve would steepen without end.
    separated = (not len(means)) & (((hits > 0) & (hits < trials)).sum(-1) < 2) & (deviance < 2e-4)
    identified = ~separated & ~on_limit.any(-1) & (np.linalg.matrix_rank(slopes, 1e-5) == size)
    information = np.where(identified[..., None, None], slopes @ slopes.swapaxes(-1, -2), np.eye(size))
    spread = np.sqrt(np.linalg.inv(information).diagonal(0, -2, -1)) / norm
    return np.where(identified[..., None], spread, np.nan), identified
