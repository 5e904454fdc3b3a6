"""When and where a Diffusion's decision variable stops, for a set of mean drifts."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .kernels import flat_series, free_paths, integral_equation
from .piecewise import Piecewise, gauss_legendre
from .solution import NO_SPREAD, Solution
from .time_grid import OutOfReach, Walls, time_grid

_AT_ONCE = 5000  # Cells of the grid, times drifts and moments. More would not stay in the processor's cache.


class Passage(Solution):
    """A side or choice is 1 for the upper bound and 0 for the lower. Nothing is solved until it is needed."""

    @property
    def flat(self) -> bool:
        return not self.decision.moving_bound and not self.decision.leak and not self.shift

    @property
    def closed_form(self) -> bool:
        decision = self.decision
        spread = max(decision.non_decision_range, decision.non_decision_sd)
        return self.flat and not decision.start_range and spread <= NO_SPREAD

    def remedy(self) -> str:
        return self._walls.remedy()

    def _imbalance(self) -> float:
        """How far crossed and surviving mass are from adding up to 1, which tests a bound of unknown shape.

        Two grids can agree with each other and both miss a feature. Probability is then not conserved.
        """
        if self._walls.corners is None:
            return 0.0
        which = np.arange(len(self.drifts))
        edges = self.density.edges
        worst = 0.0
        # Odd shares of the span are unlikely to fall on a jump.
        for time in min(edges[-1], self.horizon) * np.array([0.137, 0.419, 0.997]):
            inside = self.surviving(np.array([-np.inf]), time, above=True)[:, 0]
            inside -= self.surviving(self.decision.heights([time]) - 1e-9, time, above=True)[:, 0]
            crossed = self.crossed(2 * which, time) + self.crossed(2 * which + 1, time)
            worst = max(worst, np.abs(crossed + inside - 1).max())
        return worst

    @property
    def gridded(self) -> bool:
        """Whether anything asked so far needed the grid."""
        return "_solution" in vars(self)

    @cached_property
    def _drift_mixture(self) -> tuple[np.ndarray, np.ndarray]:
        """Fixed drifts, and each one's share [mean drift, fixed drift] of the Gaussian spread."""
        spread = self.decision.drift_sd
        if spread < 1e-6:
            return self.drifts, np.eye(len(self.drifts))
        # The trapezoid rule converges geometrically here, and lets neighbouring means share their points.
        longest = min(self.horizon, 4 * self.decision.first_height**2)
        step = 1 / math.sqrt(self.resolution * (spread**-2 + longest))
        around = np.arange(-math.ceil(6 * spread / step), math.ceil(6 * spread / step) + 1)
        nodes = step * np.unique(np.rint(self.drifts / step)[:, None] + around)
        count = math.ceil((8 + 8 * self.resolution) / math.log1p(2 / (spread**2 * longest))) + 1
        if count * len(self.drifts) < len(nodes):  # A narrow spread needs fewer points by Gauss–Hermite.
            points, weights = np.polynomial.hermite_e.hermegauss(count)
            shares = np.kron(np.eye(len(self.drifts)), weights / weights.sum())
            return np.add.outer(self.drifts, spread * points).ravel(), shares
        if len(nodes) > 4000:
            raise OutOfReach(f"A drift_sd of {spread:.3g} is too wide to be solved with this bound; lower it")
        shares = np.exp(-0.5 * ((nodes - self.drifts[:, None]) / spread) ** 2)
        return nodes, shares / shares.sum(axis=1, keepdims=True)

    @cached_property
    def _start_mixture(self) -> tuple[np.ndarray, np.ndarray]:
        """Starting points and their shares. More are needed near a bound, and with strong drift."""
        start = self.decision.start
        width = self.decision.start_range
        if not width:
            return np.array([start]), np.ones(1)
        gap = self.decision.first_height - abs(start) - width / 2
        speed = np.abs(self.drifts).max() + 2 * self.decision.drift_sd
        needed = 3 + 4 * math.sqrt(width / gap) + 1.5 * width * math.sqrt(speed / (gap + width / 2))
        count = self.resolution * needed
        points, shares = gauss_legendre(min(math.ceil(count), 400))
        return start + width * (points - 0.5), shares

    @cached_property
    def _walls(self) -> Walls:
        return Walls(self.decision, self.horizon, self.shift)

    @cached_property
    def _solution(self) -> tuple[np.ndarray, np.ndarray]:
        """Grid times, and the densities [fixed drift, side, time] there."""
        decision = self.decision
        drifts = self._drift_mixture[0]
        starts, shares = self._start_mixture
        speed = np.abs(self.drifts).max() + 3 * decision.drift_sd
        times, steps = time_grid(self._walls, speed, self.horizon, self.resolution)
        position, velocity = self._walls(times)

        def solve(drifts: np.ndarray, starts: np.ndarray, shares: np.ndarray) -> np.ndarray:
            if len(drifts) * len(times) ** 2 > 1e10:
                raise OutOfReach(f"This model takes too long to solve; {self._walls.remedy()}")
            out = np.zeros((len(drifts), 2, len(times)))
            scratch = np.empty((4, len(times))), np.zeros(len(drifts))
            integral_equation(
                times, steps, position, velocity, decision.leak, drifts, starts, shares, *scratch, out
            )
            return out

        # Bounds that shift may leave no driftless path to reweight while a drift still keeps up with them.
        if decision.leak or self.shift:
            mirrored = not decision.start and np.array_equal(position[0], -position[1])
            distinct, index = np.unique(np.abs(drifts) if mirrored else drifts, return_inverse=True)
            solved = solve(distinct, np.tile(starts, (len(distinct), 1)), shares)[index]
            return times, np.where(mirrored & (drifts < 0)[:, None, None], solved[:, ::-1], solved)

        # Without leak, a drift only reweights the paths of zero drift by where and when they end.
        if self.flat:
            driftless = np.empty((len(starts), 2 * len(times)))
            both = np.tile(times, 2)
            sides = np.repeat([0, 1], len(times))
            for start, out in zip(starts, driftless, strict=True):
                flat_series(both, sides, np.zeros(len(both)), decision.bound, start, 0.0, out)
        else:
            each_start = solve(np.zeros(len(starts)), starts[:, None].copy(), np.ones(1))
            driftless = each_start.reshape(len(starts), -1)
        mixed = (shares * np.exp(-np.outer(drifts, starts))) @ driftless
        column = drifts[:, None, None]
        tilt = np.exp(np.minimum(column * position - column**2 * times / 2, 700))
        return times, mixed.reshape(len(drifts), 2, -1) * tilt

    @cached_property
    def density(self) -> Piecewise:
        """The density of decision times. Curve 2·which + side."""
        times, solved = self._solution
        mixed = self._drift_mixture[1] @ solved.reshape(len(solved), -1)
        return Piecewise.through(times, mixed.reshape(-1, len(times)))

    def _delayed_density(self, which: np.ndarray, side: np.ndarray, rt: np.ndarray) -> np.ndarray:
        if not self.closed_form:
            return super()._delayed_density(which, side, rt)
        decision = self.decision
        times = rt - decision.non_decision
        out = np.empty(len(rt))
        drifts = self.drifts.take(which)
        flat_series(times, side, drifts, decision.bound, decision.start, decision.drift_sd, out)
        return out

    def chosen(self, which: np.ndarray, duration: np.ndarray) -> np.ndarray:
        """The probability of reporting choice 1 when the experimenter ends the stimulus."""
        upper = 2 * np.arange(len(self.drifts)) + 1

        def table(times: np.ndarray) -> np.ndarray:
            above = self.surviving(np.zeros((len(times), 1)), times, above=True)[..., 0]
            return self.crossed(upper, times[:, None]) + above

        probability = self.across_durations(table, which, duration)
        return probability + self.decision.lapse * (0.5 - probability)

    @cached_property
    def _fixed_drift_density(self) -> Piecewise:
        if self.decision.drift_sd < 1e-6:
            return self.density
        times, solved = self._solution
        return Piecewise.through(times, solved.reshape(-1, len(times)))

    def surviving(self, x: np.ndarray, time: ArrayLike, above: bool = False) -> np.ndarray:
        """[..., which, x]: the density of paths at x that have reached no bound by `time`, or their mass above x.

        With several times, x is [time, x].
        """
        times = np.reshape(time, -1)
        levels = x.reshape(len(times), -1)
        out = np.zeros((len(times), len(self.drifts), levels.shape[1]))
        edges = self._fixed_drift_density.edges
        solved = np.flatnonzero(times <= edges[-1])
        # The quadrature is of a far higher order than the solver, so a piece can span several fine cells.
        edges = edges[:: 1 if self._walls.corners else max(int(1.7 * self.resolution), 1)]
        count = math.ceil(_AT_ONCE / (len(edges) * len(self._drift_mixture[0])))
        for first in range(0, len(solved), count):
            rows = solved[first : first + count]
            out[rows] = self._surviving(levels[rows], times[rows], edges, above)
        return out.reshape(*np.shape(time), *out.shape[1:])

    def _surviving(self, x: np.ndarray, times: np.ndarray, edges: np.ndarray, above: bool) -> np.ndarray:
        """They are all free paths, less those that went on freely from a bound after crossing it."""
        drifts, mixing = self._drift_mixture
        leak = self.decision.leak
        low, high = self._walls(times)[0][..., None]
        x = x + (low + high) / 2
        inside = np.minimum(np.maximum(x, low), high)
        closest = np.minimum(inside - low, high - inside).min(axis=1)
        # A mass stays finite however near the bound, which a density does not.
        closest = np.maximum(closest, 0.01 * np.sqrt(times) if above else 1e-7)
        moment, crossings, spans = _crossing_points(edges, times, closest)
        curves = np.arange(2 * len(drifts)).reshape(-1, 1, 2, 1)
        crossed = self._fixed_drift_density(curves, crossings[:, None]) * -spans[:, None]

        starts, shares = self._start_mixture
        if self.decision.start_range:  # Early on, free paths are too narrow for the solver's few starts.
            count = min(len(shares) + math.ceil(2 * self.decision.start_range / math.sqrt(times.min())), 400)
            starts, shares = gauss_legendre(count)
            starts = self.decision.start + self.decision.start_range * (starts - 0.5)
        # The sources of free paths: each time's starts, and then each time's crossings [piece, side, point].
        amounts = np.hstack([np.tile(shares, (len(drifts), len(times))), crossed.reshape(len(drifts), -1)])
        walls = self._walls(crossings.ravel())[0].reshape(2, *crossings.shape)
        sources = np.append(np.tile(starts, len(times)), walls.transpose(1, 0, 2))
        since = (times[moment, None] - crossings).repeat(2, axis=0)
        elapsed = np.maximum(np.append(times.repeat(len(starts)), since), 1e-30)
        sizes = np.append(np.full(len(times), len(starts)), 2 * crossings.shape[1] * np.bincount(moment))
        kept = np.exp(-leak * elapsed)
        gain = -np.expm1(-leak * elapsed) / leak if leak else elapsed
        spread = np.sqrt(gain * (1 + kept) / 2)
        free = np.empty(amounts.shape)
        out = np.empty((x.shape[1], len(drifts), 2 * len(times)))
        for level, sums in zip(np.tile(inside.T, 2), out, strict=True):
            free_paths(sources * kept - level.repeat(sizes), gain, spread, drifts, above, free)
            free *= amounts
            np.add.reduceat(free, sizes.cumsum() - sizes, axis=1, out=sums)
        left = mixing @ (out[..., : len(times)] + out[..., len(times) :])
        return np.maximum(left.T, 0) * ((x < high) & (above | (x > low)))[:, None]


def _crossing_points(
    edges: np.ndarray, times: np.ndarray, closest: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A quadrature over the crossings before each time: each piece's time, and its points and weights [piece, point].

    Within `closest` of a bound the integrand changes ever faster as the crossing nears that time, so pieces halve.
    """
    shortest = closest**2 / 50
    halvings = math.ceil(math.log2((times / shortest).max()))
    rests = np.append(0, 2.0 ** np.arange(halvings)) * shortest[:, None]
    nearing = np.maximum(times[:, None] - rests, times[:, None] / 2)
    cuts = np.sort(np.hstack([np.minimum(edges, times[:, None]), nearing, times[:, None] / 2]))
    widths = np.diff(cuts)
    moment, piece = np.nonzero(widths)
    width = widths[moment, piece, None]
    points, weights = gauss_legendre(4)
    return moment, cuts[moment, piece, None] + width * points, width * weights
