"""The chance that Gaussian scatter lands in a region, as an integral along the region's edge.

In units of the scatter, and with z measured from the aim, Green's theorem gives
P = (1/2π) ∮ (1 − exp(−|z|²/2))/|z|² · (z × dz). The integrand is smooth everywhere, so a few nodes per
standard deviation give eight digits, for any covariance and any shape.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage, optimize

from lipsim._support.tables import Result

from ..checks import covariance, within

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_CELLS_AT_ONCE = 1 << 15  # Aims × nodes that fit in the processor's cache.
_LARGEST_RATIO = 2000  # Of a length to the scatter's SD. The nodes grow with it.


class Edge(NamedTuple):
    """Quadrature nodes along an edge, and the step along it that each stands for, as x + iy.

    The region lies on the left. Scaling the steps by the gain's jump across the edge gives expected gain.
    """

    points: np.ndarray
    steps: np.ndarray

    def times(self, jump: ArrayLike) -> "Edge":
        return Edge(self.points, self.steps * jump)


def joined(edges: list[Edge]) -> Edge:
    return Edge(*map(np.concatenate, zip(*edges, strict=True)))


def plane(name: str, points: ArrayLike) -> np.ndarray:
    """Points [..., 2] as x + iy."""
    array = np.asarray(within(name, points))
    if array.shape[-1:] != (2,):
        raise ValueError(f"{name} must be (x, y), or have x and y on its last axis, not {array.shape}")
    return array[..., 0] + 1j * array[..., 1]


@dataclass(frozen=True, repr=False, eq=False)
class Aim(Result):
    """The best `aim`, as (x, y), and the expected `gain` there."""

    aim: np.ndarray
    gain: float

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([[*self.aim, self.gain]], columns=["x", "y", "gain"])


class Scatter:
    """Gaussian scatter of end points in the plane."""

    def __init__(self, cov: ArrayLike) -> None:
        self.cov = covariance("cov", cov, 2)
        if self.cov.ndim > 2 or (sizes := np.linalg.eigvalsh(self.cov))[0] <= 0:
            raise ValueError("cov must be one covariance, with a variance above 0 in every direction")
        self.narrowest, self.widest = np.sqrt(sizes)
        self.root = np.linalg.cholesky(self.cov)
        self._whiten = np.linalg.inv(self.root)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.standard_normal((count, 2)) @ self.root.T

    def circle(self, centre: complex, radius: float) -> Edge:
        """On a closed curve, evenly spaced nodes converge fastest."""
        count = int(6.5 * self._in_sds(radius)) + 12  # About one node for each SD of the circumference.
        spokes = radius * np.exp(2j * np.pi * np.arange(count) / count)
        return Edge(centre + spokes, 2j * np.pi / count * spokes)

    def arc(self, centre: complex, radius: float, first: float, last: float) -> Edge:
        along, weights = self._panels((last - first) * max(self._in_sds(radius), 3))
        spokes = radius * np.exp(1j * (first + (last - first) * along))
        return Edge(centre + spokes, 1j * (last - first) * weights * spokes)

    def line(self, first: complex, last: complex) -> Edge:
        along, weights = self._panels(self._in_sds(abs(last - first)))
        return Edge(first + (last - first) * along, (last - first) * weights)

    def integral(self, edge: Edge, aims: np.ndarray) -> np.ndarray:
        """The edge's share of the probability, for each aim."""
        origin = edge.points[0]  # Keeps the expanded squares small, wherever the user's zero is.
        points, steps = self._white(edge.points - origin), self._white(edge.steps)
        # |z|²/2 and z × dz are both linear in a few terms of the aim, so each is one matrix product.
        near = np.column_stack([*points, -(points**2).sum(0) / 2, np.full(points.shape[1], -0.5)])
        cross = np.array([-steps[1], steps[0], points[0] * steps[1] - points[1] * steps[0]])
        places = np.ravel(aims)
        total = np.empty(len(places))
        count = max(_CELLS_AT_ONCE // len(near), 1)
        for first in range(0, len(places), count):
            x, y = self._white(places[first : first + count] - origin)
            terms = np.array([x, y, np.ones(len(x)), x * x + y * y])
            exponent = near @ terms
            # exp is quicker than expm1. What it loses near z = 0 is multiplied by z.
            np.minimum(exponent, -1e-14, out=exponent)
            weights = np.exp(exponent)
            weights -= 1
            weights /= exponent
            total[first : first + count] = (cross @ weights * terms[:3]).sum(axis=0)
        return total.reshape(np.shape(aims))[()] / (4 * np.pi)

    def best(self, gain: Callable[[np.ndarray], np.ndarray], discs: list[tuple[complex, float]]) -> Aim:
        """Refine the four highest local peaks of a grid over each (centre, radius)."""
        peaks = []
        for centre, radius in discs:
            # 1.5 points to the SD, within limits.
            side = np.linspace(-radius, radius, int(np.clip(3 * radius / self.narrowest, 21, 121)))
            grid = centre + side + 1j * side[:, None]
            values = gain(grid)
            local = values == ndimage.maximum_filter(values, 3)
            peaks += [(v, z, side[1] - side[0]) for v, z in zip(values[local], grid[local], strict=True)]

        def refine(start: complex, step: float) -> Aim:
            options = {"initial_simplex": [[0, 0], [0.5, 0], [0, 0.5]], "xatol": 1e-4, "fatol": np.inf}
            found = optimize.minimize(
                lambda v: -gain(start + step * (v @ [1, 1j])), [0, 0], method="Nelder-Mead", options=options
            )
            return Aim(np.array([start.real, start.imag]) + step * found.x, float(-found.fun))

        highest = sorted(peaks, key=lambda found: -found[0])[:4]
        return max((refine(start, step) for _, start, step in highest), key=lambda found: found.gain)

    def _white(self, points: np.ndarray) -> np.ndarray:
        return self._whiten @ np.array([np.ravel(points).real, np.ravel(points).imag])

    def _in_sds(self, length: float) -> float:
        if length > _LARGEST_RATIO * self.narrowest:
            raise ValueError(
                f"A size of {length:g} is over {_LARGEST_RATIO} times the scatter's SD of {self.narrowest:g}; "
                "give cov in the square of the same unit"
            )
        return length / self.narrowest

    @staticmethod
    def _panels(sds: float) -> tuple[np.ndarray, np.ndarray]:
        count = int(sds / 4) + 1  # Ten nodes to four SDs.
        along = (np.arange(count)[:, None] + (_NODES + 1) / 2) / count
        return along.ravel(), np.tile(_WEIGHTS, count) / (2 * count)
