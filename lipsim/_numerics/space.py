"""The coordinates in which parameters are searched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Scale = Literal["linear", "log", "square", "root"]
_LEAST_SQUARED = 1e-3  # Nearer zero, a step in the square is too large a step in the value.


@dataclass(frozen=True)
class Parameter:
    """A number to estimate.

    unit: the size of a substantial change.
    scale: what is searched. "square" suits a spread, which has no slope at zero, and "root" a small share.
    """

    name: str
    low: float = -math.inf
    high: float = math.inf
    unit: float = 1.0
    scale: Scale = "linear"


class Space:
    """Converts between parameter values and the point that is searched. `low` and `high` limit the point."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = tuple(parameters)
        self.names = [each.name for each in parameters]
        self.lowest = np.array([each.low for each in parameters], float)
        self.highest = np.array([each.high for each in parameters], float)
        self.unit = np.array([each.unit for each in parameters], float)
        self.logged = np.array([each.scale == "log" for each in parameters])
        self._power = np.array([{"square": 2, "root": 0.5}.get(each.scale, 1) for each in parameters], float)
        self._root = 1 / self._power
        self._least_move = self.unit**self._power
        least = np.where(self._power == 2, _LEAST_SQUARED, -math.inf)
        self.low = self._coordinates(np.clip(self.lowest, least, self.highest))
        self.high = self._coordinates(self.highest)

    def _coordinates(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=values**self._power, where=self.logged)

    def point(self, values: np.ndarray) -> np.ndarray:
        """The nearest searched point to these parameter values."""
        return self.within(self._coordinates(np.minimum(np.maximum(values, self.lowest), self.highest)))

    def within(self, points: np.ndarray) -> np.ndarray:
        """The nearest points inside the limits."""
        return np.minimum(np.maximum(points, self.low), self.high)

    def values(self, point: np.ndarray) -> np.ndarray:
        return np.exp(point, out=point**self._root, where=self.logged)

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """How fast each value changes with its coordinate."""
        sizes = np.maximum(np.abs(values), 1e-9)
        return np.where(self.logged, values, sizes ** (1 - self._power) / self._power)

    def scale(self, point: np.ndarray) -> np.ndarray:
        """The size of a substantial move from `point`."""
        return np.where(self.logged, 1, np.maximum(np.abs(point), self._least_move))
