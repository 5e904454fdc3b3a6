"""The best of a range of actions, and when a gain can be compared with it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize

from lipsim._support.tables import Result


@dataclass(frozen=True, repr=False, eq=False)
class BestOption(Result):
    """The `best` action and its `value`. `curve` has the options in its first column, and what each gives."""

    best: float
    value: float
    curve: pd.DataFrame

    def headline(self) -> str:
        action, *_, outcome = self.curve.columns
        return f"Best {action}: {self.best:.4g}, with {outcome} {self.value:.4g}"

    def to_frame(self) -> pd.DataFrame:
        return self.curve


def why_undefined(ideal: float, reward: float, error: float = 0.0) -> str | None:
    """Why a gain means nothing as a share of the `ideal` one, which has this standard error; or None if it does."""
    if ideal < 0.01 * reward:  # A ratio to next to nothing can take any value.
        reason = f"under 1% of the reward of {reward:g}"
    elif ideal < 2 * error:
        reason = f"within two standard errors ({error:.2g} each) of zero"
    else:
        return None
    return f"Efficiency is undefined, as the ideal gain of {ideal:.3g} is {reason}; compare `earned` with it"


def peak(function: Callable[[np.ndarray], np.ndarray], grid: np.ndarray) -> tuple[float, float]:
    """Where a vectorised function is highest, and its height: the best of `grid`, refined between neighbours."""
    top = int(np.argmax(function(grid)))
    low, high = grid[np.clip([top - 1, top + 1], 0, len(grid) - 1)]
    options = {"xatol": 1e-9 * (high - low)}
    found = optimize.minimize_scalar(lambda x: -function(x), bounds=(low, high), options=options)
    return float(found.x), float(-found.fun)
