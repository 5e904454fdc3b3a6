"""Densities between grid points, and their exact integrals, as piecewise polynomials."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from lipsim._support.jit import inlined, kernel

from .kernels import quick_exp

_STENCIL = 8
_BUCKETS = 512
_REACH = 7.0  # Standard deviations, beyond which a Gaussian counts as zero.


@cache
def gauss_legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights for a mean over (0, 1)."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


_POINTS = gauss_legendre(5)[0]
_TO_POWERS = np.linalg.inv(np.vander(_POINTS, increasing=True))
_BLUR_POINTS, _BLUR_WEIGHTS = gauss_legendre(4)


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
        cells = len(times) - 1
        first = np.arange(1 - _STENCIL // 2, len(times) - _STENCIL // 2)
        stencils = np.minimum(np.maximum(first, 0), len(times) - _STENCIL) + np.arange(_STENCIL)[:, None]
        widths = times[1:] - times[:-1]
        weights = np.ones((len(_POINTS), _STENCIL, cells))
        _lagrange(times[stencils], times[:-1] + _POINTS[:, None] * widths, weights)
        terms = np.zeros((len(values), len(times), len(_POINTS)))
        _fill(widths, values, logs.take(stencils, axis=1), weights, np.empty((len(_POINTS), cells)), terms)
        return cls(times, terms)

    def integral(self) -> "Piecewise":
        terms = np.empty((*self.terms.shape[:2], self.terms.shape[2] + 1))
        _integrate(self.edges, self.terms, terms)
        return Piecewise(self.edges, terms)

    def blurred(self, sd: float, cut: float, resolution: float) -> "Piecewise":
        """The curves convolved with a Gaussian of this SD, which is cut off at −`cut`."""
        edges = self.edges
        ahead = np.linspace(edges[0] - min(_REACH * sd, cut), edges[0], 12)[:-1]
        probes = np.concatenate([ahead, edges, np.linspace(edges[-1], edges[-1] + _REACH * sd, 12)[1:]])
        middles = (edges[1:] + edges[:-1]) / 2
        own = 1 / np.diff(edges)
        # Detail finer than the Gaussian is smoothed away, apart from the copy that its cut edge leaves.
        pace = 1 / (1 / np.interp(probes, middles, own) + sd / (3 * resolution))
        pace[: len(ahead)] = np.maximum(pace[: len(ahead)], 2 * resolution / sd)
        if (edge_weight := math.exp(-((cut / sd) ** 2) / 16)) > 0.05:
            copied = edges - cut
            merged = np.union1d(probes, copied)
            pace = np.interp(merged, probes, pace)
            pace += (edge_weight - 0.05) * np.interp(merged, middles - cut, own, right=0)
            probes = merged
        clock = np.append(0, np.cumsum((pace[1:] + pace[:-1]) / 2 * np.diff(probes)))
        ticks = np.arange(math.ceil(clock[-1])) if clock[-1] > 12 else np.linspace(0, clock[-1], 12)
        times = np.interp(ticks, clock, probes)
        values = np.zeros((len(times), len(self.terms)))
        terms = np.ascontiguousarray(self.terms.transpose(1, 2, 0))
        _blur(edges, terms, times, sd, min(_REACH * sd, cut), values)
        kept = (1 + math.erf(cut / sd / math.sqrt(2))) / 2
        return Piecewise.through(times, np.ascontiguousarray(values.T) / kept)

    def __call__(self, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each curve at its time. The two broadcast."""
        shape = np.broadcast(curves, times).shape
        rows = np.empty(shape, np.uint32)
        rows[...] = curves
        at = np.empty(shape[len(shape) - np.ndim(times) :])  # The other axes share each time's cell.
        at[...] = times
        out = np.empty(shape)
        if out.size:
            guesses = np.zeros(_BUCKETS + 2, np.uint32)
            flat = (-1, at.size)
            _evaluate(self.edges, self.terms, guesses, rows.reshape(flat), at.ravel(), out.reshape(flat))
        return out


@kernel
def _lagrange(near: np.ndarray, at: np.ndarray, weights: np.ndarray) -> None:
    """weights[row, j, i], which come in as ones: that of near[j, i] in the polynomial's value at at[row, i]."""
    for row in range(len(at)):
        for j in range(len(near)):
            for k in range(len(near)):
                for i in range(near.shape[1] if k != j else 0):
                    weights[row, j, i] *= (at[row, i] - near[k, i]) / (near[j, i] - near[k, i])


@kernel
def _fill(
    widths: np.ndarray,
    values: np.ndarray,
    logs: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Interpolate logarithms, which are far smoother than the densities and keep the tails' precision.

    `logs` is [curve, neighbour, cell]. `inside` is scratch for a curve's values [point, cell].
    """
    for curve in range(len(values)):
        for point in range(len(_POINTS)):
            for cell in range(len(widths)):
                total = 0.0
                for j in range(_STENCIL):
                    total += weights[point, j, cell] * logs[curve, j, cell]
                value = quick_exp(total)
                left = values[curve, cell]
                right = values[curve, cell + 1]
                # Amid zeros and rounding noise, a line will do.
                sound = (value <= 2 * max(left, right)) & (not math.isnan(total))
                inside[point, cell] = value if sound else left + _POINTS[point] * (right - left)
        for cell in range(len(widths)):
            scale = 1.0
            for power in range(len(_POINTS)):
                total = 0.0
                for point in range(len(_POINTS)):
                    total += _TO_POWERS[power, point] * inside[point, cell]
                terms[curve, cell, power] = total * scale
                scale *= 1 / widths[cell]


@kernel
def _integrate(edges: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    for curve in range(len(terms)):
        total = 0.0
        for cell in range(len(edges)):
            out[curve, cell, 0] = total
            width = edges[min(cell + 1, len(edges) - 1)] - edges[cell]
            area = 0.0
            for power in range(terms.shape[2], 0, -1):
                out[curve, cell, power] = terms[curve, cell, power - 1] / power
                area = (area + out[curve, cell, power]) * width
            total += area


@inlined
def _bucket(since: float, scale: float) -> np.uint32:
    """Buckets are narrowest early on, as cells are."""
    return np.uint32(min(math.sqrt(since * scale), _BUCKETS) if since > 0 else 0.0)


@kernel
def _evaluate(
    edges: np.ndarray,
    terms: np.ndarray,
    guesses: np.ndarray,
    curves: np.ndarray,
    times: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[row, i]: the value of curves[row, i] at times[i]. `guesses` comes in as zeros.

    It gets the last cell that begins before each bucket of time, which is several times quicker than a search.
    Indices are unsigned, so that they need no test for counting from the end.
    """
    last = np.uint32(len(edges) - 1)
    one = np.uint32(1)
    scale = _BUCKETS**2 / (edges[-1] - edges[0])
    for edge in range(len(edges)):
        guesses[_bucket(edges[edge] - edges[0], scale) + 1] = edge
    for bucket in range(_BUCKETS):
        guesses[bucket + 1] = max(guesses[bucket + 1], guesses[bucket])
    for i in range(len(times)):
        cell = np.uint64(guesses[_bucket(times[i] - edges[0], scale)])
        while cell < last and edges[cell + one] <= times[i]:
            cell += one
        into = times[i] - edges[cell]
        for row in range(len(curves)):
            total = 0.0
            for power in range(terms.shape[2] - 1, -1, -1):
                total = total * into + terms[curves[row, i], cell, np.uint64(power)]
            out[row, i] = 0.0 if into < 0 else total


@kernel
def _blur(
    edges: np.ndarray,
    terms: np.ndarray,
    times: np.ndarray,
    sd: float,
    lead: float,
    out: np.ndarray,
) -> None:
    """out[time, curve] from quartic terms[cell, power, curve], in pieces no wider than a cell or `sd`."""
    peak = 1 / (sd * math.sqrt(2 * math.pi))
    falloff = -0.5 / sd**2
    for i in range(len(times)):
        begin = max(times[i] - _REACH * sd, edges[0])
        stop = min(times[i] + lead, edges[-1])
        cell = np.searchsorted(edges, begin, "right") - 1
        while begin < stop:
            end = min(edges[cell + 1], begin + sd, stop)
            m0 = m1 = m2 = m3 = m4 = 0.0  # The Gaussian's moments over this piece.
            for point in range(len(_BLUR_POINTS)):
                at = begin + _BLUR_POINTS[point] * (end - begin)
                into = at - edges[cell]
                mass = _BLUR_WEIGHTS[point] * (end - begin) * peak * quick_exp(falloff * (at - times[i]) ** 2)
                m0 += mass
                m1 += mass * into
                m2 += mass * into**2
                m3 += mass * into**3
                m4 += mass * into**4
            own = terms[cell]
            for curve in range(out.shape[1]):
                low = m0 * own[0, curve] + m1 * own[1, curve] + m2 * own[2, curve]
                out[i, curve] += low + m3 * own[3, curve] + m4 * own[4, curve]
            cell += end == edges[cell + 1]
            begin = end


def lattice(
    values: np.ndarray, size: int, scale: float = math.inf
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At most `size` points that stand for `values`: f(values) ≈ (weights·f(points)[index]).sum(axis=0).

    The points are the values themselves if there are few, and otherwise the weights interpolate a quintic.
    Points are evenly spaced within ±`scale`, and further apart beyond, so that extreme values cost few.
    """
    points, index = np.unique(values, return_inverse=True)
    if len(points) <= size:
        return points, index[None], np.ones((1, len(values)))
    return interpolating(values, size, scale)


def interpolating(
    values: np.ndarray, size: int, scale: float = math.inf
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `lattice`, with `size` points however few the values are."""
    ends = np.array([values.min(), max(values.max(), values.min() + 1e-7)])
    scale = min(scale, 1e3 * np.abs(ends).max())
    low, high = np.arcsinh(ends / scale)
    points = scale * np.sinh(np.linspace(low, high, size))
    index = np.clip(np.searchsorted(points, values) - 3, 0, size - 6) + np.arange(6)[:, None]
    weights = np.ones(index.shape)
    _lagrange(points[index], np.array([values]), weights[None])
    used = np.bincount(index.ravel(), minlength=size) > 0
    return points[used], (used.cumsum() - 1)[index], weights
