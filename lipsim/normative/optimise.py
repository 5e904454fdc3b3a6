"""The two searches that the models share: for the best action, and for the likeliest parameters."""

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from lipsim._support.messages import plural
from lipsim._support.tables import Result


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(Result):
    """The `best` action and its `value`. `curve` has the options in its first column, and what each gives."""

    best: float
    value: float
    curve: pd.DataFrame

    def headline(self) -> str:
        return (
            f"Best {self.curve.columns[0]}: {self.best:.4g}, with {self.curve.columns[-1]} {self.value:.4g}"
        )

    def to_frame(self) -> pd.DataFrame:
        return self.curve


def why_undefined(ideal: float, reward: float, error: float = 0.0) -> str | None:
    """Why a gain means nothing as a share of the `ideal` one, which has this standard error; or None if it does."""
    if ideal < 0.01 * reward:
        reason = f"under 1% of the reward of {reward:g}"
    elif ideal < 2 * error:
        reason = f"within two standard errors ({error:.2g} each) of zero"
    else:
        return None
    return f"Efficiency is undefined, as the ideal gain of {ideal:.3g} is {reason}; compare `earned` with it"


def peak(function: Callable[[Any], Any], grid: np.ndarray) -> tuple[float, float]:
    """Where a vectorised function is highest, and its height: the best of `grid`, refined between neighbours."""
    top = int(np.argmax(function(grid)))
    low, high = grid[max(top - 1, 0)], grid[min(top + 1, len(grid) - 1)]
    found = optimize.minimize_scalar(
        lambda x: -function(x), bounds=(low, high), method="bounded", options={"xatol": 1e-9 * (high - low)}
    )
    return float(found.x), float(-found.fun)


@dataclass(frozen=True, repr=False, eq=False)
class Estimates(Result):
    """A maximum-likelihood fit to `n` trials.

    errors: standard errors from the observed information. One is NaN for a parameter on a limit of the
        search, and infinite for one that the data do not constrain.
    """

    params: dict[str, float]
    errors: dict[str, float]
    log_likelihood: float
    n: int
    converged: bool

    @property
    def aic(self) -> float:
        return 2 * len(self.params) - 2 * self.log_likelihood

    def headline(self) -> str:
        note = "" if self.converged else " (not converged)"
        return f"Fit to {plural(self.n, 'trial')}: log likelihood {self.log_likelihood:.2f}{note}"

    def to_frame(self) -> pd.DataFrame:
        columns = {"parameter": self.params, "estimate": self.params.values(), "se": self.errors.values()}
        return pd.DataFrame({name: list(values) for name, values in columns.items()})


def maximum_likelihood(
    log_likelihood: Callable[..., float],
    ranges: Mapping[str, tuple[float, float, float]],
    n: int,
    restarts: Sequence[Mapping[str, float]] = (),
) -> Estimates:
    """Maximise `log_likelihood(*parameters)` over `ranges` of (start, low, high), and from each restart.

    Positive parameters are searched by their logarithm and others by their range, so units do not matter.
    """
    start, low, high = np.array(list(ranges.values()), float).T
    if not (low < high).all():
        raise ValueError(f"The data do not vary enough to fit {list(ranges)[np.argmin(low < high)]}")
    if n <= len(ranges):
        raise ValueError(f"{plural(n, 'trial')} cannot pin down {len(ranges)} parameters; give more trials")
    logged, unit = low > 0, (high - low) / 10

    def inward(values: np.ndarray) -> np.ndarray:
        return np.where(logged, np.log(np.where(logged, values, 1)), (values - low) / unit)

    def outward(point: np.ndarray) -> np.ndarray:
        return np.where(logged, np.exp(point), low + point * unit)

    def cost(point: np.ndarray) -> float:
        return -log_likelihood(*outward(point)) / n

    floor, ceiling = inward(low), inward(high)
    starts = [
        [other.get(name, x) for name, x in zip(ranges, start, strict=True)] for other in ({}, *restarts)
    ]
    search = {"method": "L-BFGS-B", "bounds": np.c_[floor, ceiling], "options": {"ftol": 1e-12, "gtol": 1e-6}}
    runs = [optimize.minimize(cost, inward(np.clip(one, low, high)), **search) for one in starts]
    best = min(runs, key=lambda run: run.fun)
    free = (best.x > floor + 2 * _STEP) & (best.x < ceiling - 2 * _STEP)
    spread = np.full(len(start), np.nan)
    spread[free] = _standard_errors(cost, best.x, free) / np.sqrt(n)
    # A line search may stall on rounding error at the maximum, where the slope is nonetheless nil.
    converged = bool(best.success or np.abs(best.jac[free]).max(initial=0) < 1e-3)
    if not converged:
        warnings.warn("The fit did not converge; check the table's columns and units", stacklevel=3)
    values = outward(best.x)
    params, errors = (
        dict(zip(ranges, array.tolist(), strict=True))
        for array in (values, spread * np.where(logged, values, unit))
    )
    return Estimates(params, errors, float(-best.fun * n), n, converged)


_STEP = 1e-3


def _standard_errors(cost: Callable[[np.ndarray], float], point: np.ndarray, free: np.ndarray) -> np.ndarray:
    steps = _STEP * np.eye(len(point))[free]
    curvature = np.zeros((len(steps), len(steps)))
    for i, j in itertools.combinations_with_replacement(range(len(steps)), 2):
        corners = (a * b * cost(point + a * steps[i] + b * steps[j]) for a in (1, -1) for b in (1, -1))
        curvature[i, j] = curvature[j, i] = sum(corners) / (4 * _STEP**2)
    scale = np.sqrt(np.maximum(np.diag(curvature), 1e-6))
    sizes, directions = np.linalg.eigh(curvature / np.outer(scale, scale))
    flat = sizes < 1e-5
    errors = np.sqrt(directions[:, ~flat] ** 2 @ (1 / sizes[~flat])) / scale
    return np.where((directions[:, flat] ** 2).sum(1) > 1e-3, np.inf, errors)


def gaussian_fit(residuals: Any, sd: Any) -> float:
    """The log likelihood of Gaussian residuals."""
    return float(-np.sum((residuals / sd) ** 2 / 2 + np.log(sd * np.sqrt(2 * np.pi))))


def logistic_fit(choices: np.ndarray, log_odds: np.ndarray) -> float:
    """The log likelihood of choices coded 0 and 1."""
    return float(special.log_expit((2 * choices - 1) * log_odds).sum())


def around(size: float) -> tuple[float, float, float]:
    """A search range for a positive parameter of about this size."""
    return size, size / 1e4, size * 1e3


def across(values: Any) -> tuple[float, float, float]:
    """A search range for a location among these values."""
    low, high = np.nanmin(values), np.nanmax(values)
    return np.nanmean(values), 2 * low - high, 2 * high - low
