"""Densities between grid points, and their exact integrals, as piecewise polynomials."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from lipsim._support.jit import kernel

_STENCIL = 8


@cache
def gauss_legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights for a mean over (0, 1)."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


_POINTS = gauss_legendre(5)[0]
_TO_POWERS = np.linalg.inv(np.vander(_POINTS, increasing=True))


@dataclass(frozen=True)
class Piecewise:
    """Curves that are zero before edges[0]. `terms` is [curve, cell, power of the time into the cell].

    The last cell has no end.
    """

    edges: np.ndarray
    terms: np.ndarray

    @classmethod
    def through(cls, times: np.ndarray, densities: np.ndarray) -> "Piecewise":
        """Curves through densities [curve, time], and zero after the last time."""
        values = np.maximum(densities, 0)
        logs = np.log(np.where(values > 0, values, np.nan))
        terms = np.zeros((len(values), len(times), len(_POINTS)))
        _fill(times, values, logs, _POINTS, _TO_POWERS, np.empty((len(_POINTS), _STENCIL)), terms)
        return cls(times, terms)

    def integral(self) -> "Piecewise":
        powers = np.arange(1, self.terms.shape[2] + 1)
        terms = np.zeros((*self.terms.shape[:2], len(powers) + 1))
        terms[..., 1:] = self.terms / powers
        areas = np.einsum("ijk,jk->ij", terms[:, :-1, 1:], np.diff(self.edges)[:, None] ** powers)
        terms[:, 1:, 0] = areas.cumsum(axis=1)
        return Piecewise(self.edges, terms)

    def __call__(self, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each curve at its time. The two broadcast."""
        shape = np.broadcast_shapes(np.shape(curves), np.shape(times))
        rows, at, out = np.empty(shape, np.int64), np.empty(shape), np.empty(shape)
        rows[...], at[...] = curves, times
        _evaluate(self.edges, self.terms, rows.ravel(), at.ravel(), out.reshape(-1))
        return out


@kernel
def _fill(
    times: np.ndarray,
    values: np.ndarray,
    logs: np.ndarray,
    points: np.ndarray,
    to_powers: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Interpolate logarithms, which are far smoother than the densities and keep the tails' precision."""
    for cell in range(len(times) - 1):
        first = min(max(cell + 1 - _STENCIL // 2, 0), len(times) - _STENCIL)
        width = times[cell + 1] - times[cell]
        for point in range(len(points)):
            at = times[cell] + points[point] * width
            for j in range(_STENCIL):
                above, below = 1.0, 1.0
                for k in range(_STENCIL):
                    if k != j:
                        above *= at - times[first + k]
                        below *= times[first + j] - times[first + k]
                weights[point, j] = above / below
        for curve in range(len(values)):
            left, right = values[curve, cell], values[curve, cell + 1]
            for point in range(len(points)):
                total = 0.0
                for j in range(_STENCIL):
                    total += weights[point, j] * logs[curve, first + j]
                value = math.exp(total)
                if not value <= 2 * max(left, right):  # Amid zeros and rounding noise, a line will do.
                    value = left + points[point] * (right - left)
                for power in range(len(points)):
                    terms[curve, cell, power] += to_powers[power, point] * value
            scale = 1.0
            for power in range(len(points)):
                terms[curve, cell, power] *= scale
                scale /= width


@kernel
def _evaluate(
    edges: np.ndarray, terms: np.ndarray, curves: np.ndarray, times: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(times)):
        cell, span = 0, len(edges)
        while span > 1:
            half = span // 2
            cell += half * (edges[cell + half] <= times[i])
            span -= half
        into, total = times[i] - edges[cell], 0.0
        for power in range(terms.shape[2] - 1, -1, -1):
            total = total * into + terms[curves[i], cell, power]
        out[i] = 0.0 if into < 0 else total


def lattice(values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At most `size` points that stand for `values`: f(values) ≈ (weights·f(points)[index]).sum(axis=0).

    The points are the values themselves if there are few. Otherwise they are evenly spaced, and the
    weights interpolate a quintic.
    """
    points, index = np.unique(values, return_inverse=True)
    if len(points) <= size:
        return points, index[None], np.ones((1, len(values)))
    place = (values - points[0]) / (points[-1] - points[0]) * (size - 1)
    index = np.clip(place.astype(int) - 2, 0, size - 6) + np.arange(6)[:, None]
    weights = np.ones(index.shape)
    for j in range(6):
        for k in set(range(6)) - {j}:
            weights[j] *= (place - index[k]) / (j - k)
    return np.linspace(points[0], points[-1], size), index, weights
