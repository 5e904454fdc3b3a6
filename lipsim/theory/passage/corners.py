"""Bounds that jump or bend sharply, and the small time steps that they need."""

import numpy as np

from lipsim.model import Bound

RAMP = 5e-8
"""Seconds. A jump is solved as a ramp from this long before it to this long after."""

_CLEAR = 2e-6
_PROBES = 4096
_HALVINGS = 0.5 ** np.arange(0, 24, 0.25)
_STRAIGHT = 0.04  # How far a bound may stray from a line between probes, relative to how far paths move.
_GROWTH = 0.16  # The most by which a step may exceed its neighbour, at a resolution of 1.


class Corners:
    """Where a bound of unknown shape changes abruptly, up to the time `last`.

    times: probes that are dense wherever it does. `steps` is the time step needed at each.
    """

    def __init__(self, bound: Bound, last: float) -> None:
        self._bound = bound
        self.closes_at = bound.closes_at
        self._jumps = np.empty(0)
        knots = [time for time in bound.knots if time < last]
        probes = np.union1d(last * np.linspace(0, 1, _PROBES) ** 2, knots)
        times = self._refined(probes, RAMP / 4)
        self._jumps = self._find_jumps(times)
        ends = np.add.outer(self._jumps, [-RAMP, RAMP]).ravel()
        times = self._refined(np.union1d(times, ends[ends > 0]), 1e-12)
        if len(closed := np.flatnonzero(self.heights(times) <= 0)):
            before = times[closed[0] - 1 : closed[0]]
            reach = self.heights(before) / np.maximum(-self.slopes(before), 1e-12)
            self.closes_at = min(self.closes_at, times[closed[0]], (before + reach)[0])
        steps = self._steps(times)
        # A straight stretch beside a corner has few probes, yet the steps change all along it.
        sparse = np.diff(times) > 2 * np.minimum(steps[1:], steps[:-1])
        shares = np.concatenate([0.5 * _HALVINGS, 1 - 0.5 * _HALVINGS])
        self.times = np.union1d(times, times[:-1][sparse, None] + np.diff(times)[sparse, None] * shares)
        self.steps = np.interp(self.times, times, steps)

    def _find_jumps(self, times: np.ndarray) -> np.ndarray:
        """The moments at which nearly all of the change nearby happens within one ramp."""
        finest = times[1:][np.diff(times) < RAMP / 2]
        around = np.maximum(finest + RAMP * np.array([[-10], [-0.5], [0.5], [10]]), 0)
        early, before, after, late = self._bound(around.ravel()).reshape(4, -1)
        sudden = finest[np.abs(after - before) > 0.9 * np.abs(late - early) + 1e-6]
        return sudden[np.diff(sudden, prepend=-1) > 2 * RAMP]

    def heights(self, times: np.ndarray) -> np.ndarray:
        heights = np.maximum(self._bound(times), 0.0)
        for inside, share, before, rise in self._ramps(times):
            heights[inside] = before + rise * share**2 * (3 - 2 * share)
        return heights

    def slopes(self, times: np.ndarray) -> np.ndarray:
        slopes = self._bound.derivative(times) * (times < self.closes_at)
        for jump in self._jumps:  # A numerical derivative must not straddle the jump.
            near = np.abs(times - jump) < _CLEAR
            slopes[near] = self._bound.derivative(jump + np.copysign(_CLEAR, times[near] - jump))
        for inside, share, _, rise in self._ramps(times):
            slopes[inside] = rise * 3 * share * (1 - share) / RAMP
        return slopes

    def _ramps(self, times: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, float, float]]:
        """For each jump: the times on its ramp, how far along they are, the height before, and the rise."""
        ramps = []
        for jump in self._jumps:
            inside = np.abs(times - jump) < RAMP
            before, after = self._bound(np.array([max(jump - RAMP, 0), jump + RAMP]))
            ramps.append((inside, (times[inside] - jump + RAMP) / (2 * RAMP), before, after - before))
        return ramps

    def _bends(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the bound strays from a line over each interval, and how far it moves."""
        # The midpoint would not do, as an S-shaped bend passes through it.
        times = np.concatenate([left, 0.6 * left + 0.4 * right, right])
        first, inner, last = self.heights(times).reshape(3, -1)
        return np.abs(inner - 0.6 * first - 0.4 * last), np.abs(last - first)

    def _refined(self, times: np.ndarray, finest: float) -> np.ndarray:
        """`times`, with intervals halved until the bound is nearly straight over each."""
        found = [times]
        left = times[:-1]
        right = times[1:]
        while len(left) and sum(map(len, found)) < 100 * _PROBES:
            bend, rise = self._bends(left, right)
            split = (bend > 0.05 * _STRAIGHT * (np.sqrt(right - left) + rise)) & (right - left > finest)
            middle = (left[split] + right[split]) / 2
            found.append(middle)
            left = np.concatenate([left[split], middle])
            right = np.concatenate([middle, right[split]])
        return np.unique(np.concatenate(found))

    def _steps(self, times: np.ndarray) -> np.ndarray:
        """The step over which the bound stays nearly straight, made to change gradually."""
        widths = np.diff(times)
        bend, rise = self._bends(times[:-1], times[1:])
        # What is subtracted is the rounding error of the heights and the times.
        curvature = np.maximum(bend - 1e-14 * (1 + times[1:] * rise / widths), 0) / widths**2 + 1e-12
        steps = (_STRAIGHT / 8 / curvature) ** (2 / 3) + _STRAIGHT * rise / widths / curvature
        steps = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
        slack = _GROWTH * times
        forward = np.minimum.accumulate(steps - slack) + slack
        backward = np.minimum.accumulate((steps + slack)[::-1])[::-1] - slack
        return np.minimum(forward, backward)
