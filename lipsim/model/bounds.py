"""Bounds that change with time. Calling one with times gives its heights."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from .parts import NonNegative, Part, Positive, Search

HEIGHTS = (0.01, 30.0)
"""The heights among which a fit searches."""

FirstHeight = Annotated[Positive, Search(lambda rough: 1.2 * rough.bound, limits=HEIGHTS)]


@dataclass(frozen=True)
class Bound(Part):
    """The height of both bounds over decision time. A new shape needs only `__call__`."""

    smooth: ClassVar[bool] = False
    """True spares the solver its search for jumps and corners."""

    def __call__(self, times: ArrayLike) -> np.ndarray:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(times)")

    def derivative(self, times: ArrayLike) -> np.ndarray:
        """The height's rate of change, per second."""
        later = np.asarray(times, float) + 1e-6
        earlier = np.maximum(later - 2e-6, 0)
        return (self(later) - self(earlier)) / (later - earlier)

    @property
    def closes_at(self) -> float:
        """The time at which the two bounds meet."""
        return math.inf

    @property
    def knots(self) -> tuple[float, ...]:
        """Times at which the shape is known to change."""
        return ()


@dataclass(frozen=True)
class LinearBound(Bound):
    """height − slope·t, until the bounds meet."""

    kind = "linear"
    smooth = True
    height: FirstHeight
    slope: Annotated[NonNegative, Search(lambda rough: 0.3 * rough.bound)]

    def __call__(self, times: ArrayLike) -> np.ndarray:
        return np.maximum(self.height - self.slope * np.asarray(times, float), 0)

    def derivative(self, times: ArrayLike) -> np.ndarray:
        return np.where(np.asarray(times) < self.closes_at, -self.slope, 0.0)

    @property
    def closes_at(self) -> float:
        return self.height / self.slope if self.slope else math.inf


@dataclass(frozen=True)
class ExponentialBound(Bound):
    """height·exp(−rate·t)."""

    kind = "exponential"
    smooth = True
    height: FirstHeight
    rate: Annotated[NonNegative, Search(lambda _: 0.5)]

    def __call__(self, times: ArrayLike) -> np.ndarray:
        return self.height * np.exp(-self.rate * np.asarray(times, float))

    def derivative(self, times: ArrayLike) -> np.ndarray:
        return -self.rate * self(times)


@dataclass(frozen=True)
class TabulatedBound(Bound):
    """Any shape: a smooth curve (PCHIP) through the given heights, flat after the last."""

    kind = "tabulated"
    times: tuple[pydantic.FiniteFloat, ...]
    heights: tuple[pydantic.FiniteFloat, ...]

    def _check(self) -> None:
        if len(self.times) != len(self.heights) or len(self.times) < 2:
            raise ValueError("TabulatedBound: give one height for each time, and at least two of each")
        if self.times[0] != 0 or (np.diff(self.times) <= 0).any():
            raise ValueError("TabulatedBound: times must start at 0 and increase")
        if self.heights[0] <= 0 or min(self.heights) < 0:
            raise ValueError("TabulatedBound: heights must start above 0 and never be negative")

    @cached_property
    def _curve(self) -> Any:
        from scipy.interpolate import PchipInterpolator  # Slow to import, and seldom needed.

        # A flat last segment makes the curve join its flat tail without a corner.
        return PchipInterpolator([*self.times, 2 * self.times[-1]], [*self.heights, self.heights[-1]])

    def __call__(self, times: ArrayLike) -> np.ndarray:
        return np.maximum(self._curve(np.clip(np.asarray(times, float), 0, self.times[-1])), 0)

    def derivative(self, times: ArrayLike) -> np.ndarray:
        return self._curve(np.clip(np.asarray(times, float), 0, self.times[-1]), 1)

    @property
    def closes_at(self) -> float:
        return self.times[self.heights.index(0)] if 0 in self.heights else math.inf

    @property
    def knots(self) -> tuple[float, ...]:
        return self.times
