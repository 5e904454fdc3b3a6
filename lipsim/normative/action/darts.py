"""A regulation dartboard, in millimetres from its centre, with the 20 at the top."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .scatter import Aim, Scatter, joined, plane

# The outer radii of the bull, outer bull, single, treble, single and double.
_RINGS = np.array([6.35, 15.9, 99, 107, 162, 170])
_NUMBERS = np.array([6, 13, 4, 18, 1, 20, 5, 12, 9, 14, 11, 8, 16, 7, 19, 3, 17, 2, 15, 10])  # Anticlockwise.
_SCORES = np.vstack([np.full(20, 50), np.full(20, 25), np.outer([1, 3, 1, 2, 0], _NUMBERS)])
_SECTOR = np.pi / 10


def dart_score(points: ArrayLike) -> np.ndarray:
    """The score of darts that land at points [..., 2]."""
    at = plane("points", points)
    return _SCORES[np.searchsorted(_RINGS, np.abs(at)), np.rint(np.angle(at) / _SECTOR).astype(int) % 20]


def expected_dart_score(aims: ArrayLike, cov: ArrayLike) -> np.ndarray:
    """The mean score for aims [..., 2], with scatter `cov` in mm²: a variance, two of them, or a matrix."""
    return _landscape(Scatter(cov))(plane("aims", aims))


def best_dart_aim(cov: ArrayLike) -> Aim:
    """The `.aim` with the highest mean score, and that `.gain`.

    >>> print(nm.dart_score(nm.best_dart_aim(19**2).aim))  # The treble 19.
    57
    """
    scatter = Scatter(cov)
    if scatter.narrowest < 1:
        raise ValueError(f"A dart's SD must be at least 1 mm, not {scatter.narrowest:g}; give cov in mm²")
    return scatter.best(_landscape(scatter), [(0j, _RINGS[-1])])


def _landscape(scatter: Scatter) -> Callable[[np.ndarray], np.ndarray]:
    wires = []
    for sector in range(20):
        first = (sector - 0.5) * _SECTOR
        for ring, radius in enumerate(_RINGS):
            here = _SCORES[ring, sector]
            arc = scatter.arc(0j, radius, first, first + _SECTOR)
            wires.append(arc.times(here - _SCORES[ring + 1, sector]))
            if jump := here - _SCORES[ring, sector - 1]:
                wires.append(scatter.line(*_RINGS[ring - 1 : ring + 1] * np.exp(1j * first)).times(jump))
    edge = joined(wires)
    return lambda aims: scatter.integral(edge, aims)
