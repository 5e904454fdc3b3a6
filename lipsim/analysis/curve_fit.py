"""Maximum likelihood for a curve through binomial counts and Gaussian means."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import approx_fprime, least_squares
from scipy.special import rel_entr

_NONE = np.empty(0)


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

    def predicted(parameters: np.ndarray) -> list[np.ndarray]:
        p, mean = np.split(curve(parameters), [len(hits)])
        return [p.clip(1e-12, 1 - 1e-12), mean]

    def residuals(parameters: np.ndarray) -> np.ndarray:
        """Their sum of squares is the deviance."""
        p, mean = predicted(parameters)
        deviance = 2 * (rel_entr(hits, trials * p) + rel_entr(trials - hits, trials * (1 - p)))
        return np.append(np.sign(hits - trials * p) * np.sqrt(np.abs(deviance)), (means - mean) / errors)

    fits = [
        least_squares(
            residuals, np.clip(start, low, high), bounds=(low, high), x_scale="jac", ftol=1e-12, xtol=1e-10
        )
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.cost)
    p = predicted(best.x)[0]
    sd = np.append(np.sqrt(p * (1 - p) / trials), errors)
    jacobian = approx_fprime(best.x, curve, 1e-7).reshape(len(sd), -1) / sd[:, None]
    on_limit = np.isclose(best.x, low, 1e-3, 1e-9) & ~np.isin(np.arange(len(low)), may_be_zero)
    on_limit |= np.isclose(best.x, high, 1e-3, 1e-9)
    norm = np.linalg.norm(jacobian, axis=0)
    # A perfect fit to all-or-none counts means that the curve would steepen without end.
    separated = not len(means) and ((hits > 0) & (hits < trials)).sum() < 2 and best.cost < 1e-4
    if (
        separated
        or on_limit.any()
        or not norm.all()
        or np.linalg.matrix_rank(jacobian / norm, 1e-5) < len(low)
    ):
        return Estimate(best.x, np.full(len(low), np.nan), 2 * best.cost, False)
    covariance = np.linalg.inv((jacobian / norm).T @ (jacobian / norm))
    return Estimate(best.x, np.sqrt(np.diag(covariance)) / norm, 2 * best.cost, True)
