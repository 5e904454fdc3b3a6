"""Fit any of the models by maximum likelihood."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from lipsim._numerics.curvature import uncertainty
from lipsim._numerics.estimates import estimate_table
from lipsim._numerics.optimise import maximise
from lipsim._numerics.space import Parameter, Space
from lipsim._support.messages import plural
from lipsim._support.tables import Result

Range: TypeAlias = tuple[float, float, float]
"""Where a parameter's search starts, and its lowest and highest values."""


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
        return estimate_table(self.params, self.errors)


def maximum_likelihood(
    log_likelihood: Callable[..., np.ndarray],
    ranges: Mapping[str, Range],
    restarts: Sequence[Mapping[str, float]] = (),
) -> Estimates:
    """Maximise the sum of `log_likelihood(*parameters)`, which has a value for each trial, from each start.

    Positive parameters are searched by their logarithm and others by their range, so units do not matter.
    """
    parameters = []
    for name, (_, low, high) in ranges.items():
        if not low < high:
            raise ValueError(f"The data do not vary enough to fit {name}")
        parameters.append(Parameter(name, low, high, (high - low) / 10, "log" if low > 0 else "linear"))
    space = Space(parameters)
    usual = {name: start for name, (start, _, _) in ranges.items()}
    starts = [space.point(np.array([*(usual | dict(other)).values()], float)) for other in ({}, *restarts)]

    def scores(values: np.ndarray) -> np.ndarray:
        return log_likelihood(*values)

    n = len(scores(space.values(starts[0])))
    if n <= len(ranges):
        raise ValueError(f"{plural(n, 'trial')} cannot pin down {len(ranges)} parameters; give more trials")
    best = max((maximise(scores, space, start) for start in starts), key=lambda run: run.log_likelihood)
    if not best.converged:
        warnings.warn("The fit did not converge; check the table's columns and units", stacklevel=3)
    params = dict(zip(ranges, space.values(best.point).tolist(), strict=True))
    # These likelihoods have little rounding error, and some bend within a fraction of a standard error.
    errors = dict(zip(ranges, uncertainty(scores, space, best, step=0.01).errors.tolist(), strict=True))
    return Estimates(params, errors, float(best.log_likelihood), n, bool(best.converged))


def log_gaussian(residuals: np.ndarray, sd: np.ndarray | float) -> np.ndarray:
    """The log density of each Gaussian residual."""
    return -((residuals / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def log_choice(choices: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """The log probability of each choice, coded 0 and 1."""
    return special.log_expit((2 * choices - 1) * log_odds)


def around(size: float) -> Range:
    """For a positive parameter of about this size. The limits are far enough off to matter only without data."""
    return size, size / 1e4, size * 1e3


def across(values: np.ndarray, start: float | None = None) -> Range:
    """For a location among these values, or as far again beyond them. By default it starts at their mean."""
    low, high = np.nanmin(values), np.nanmax(values)
    return float(np.nanmean(values)) if start is None else start, 2 * low - high, 2 * high - low
