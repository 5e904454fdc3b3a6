"""A Race, solved for a set of drifts."""

import math
from functools import cached_property

import numpy as np

from lipsim.model import Bound, Race

from ..passage.piecewise import Piecewise, gauss_legendre
from ..passage.solution import Solution
from ..passage.time_grid import OutOfReach, paced, when
from .independent import winning_densities
from .pair import Pair

_UNIT = np.linspace(0, 1, 400)


class RaceSolution(Solution):
    """Each of `drifts` is the evidence for side 1's accumulator, and the others share its opposite."""

    decision: Race

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Decision times and their weights, paced as `time_grid` paces a diffusion's."""
        race = self.decision
        height = race.first_height
        room = height - race.start
        nearest = room - abs(race.choice_start)
        speed = np.abs(self.drifts).max() + abs(race.leak) * max(height, abs(race.start))
        if (strength := (speed + abs(race.drift_bias)) * room) > 600:
            raise OutOfReach(
                f"A drift of up to {speed:.3g} is too strong for a bound of {height:.3g} to be solved; "
                "check that coherence is a fraction, and that k and leak are per second"
            )
        first = min(self.horizon, nearest**2, nearest * room / (strength + 1e-9)) * 1e-3
        times = first * (2 * self.horizon / first) ** _UNIT
        corner = race.bound.closes_at if isinstance(race.bound, Bound) else math.inf
        if first < corner < self.horizon:  # A bound that stops falling at 0 leaves a cusp in the densities.
            times = np.union1d(times, corner * (1 + np.outer([-0.2, 0.2], 1e-4 ** _UNIT[::10])))
        gap = race.heights(times) - race.start - race.drift_bias * times
        clearance = (gap - abs(race.choice_start) - speed * times) / np.sqrt(times)
        first = min(when(times, -clearance, -7), self.horizon / 4)
        # The more opposed the accumulators are, the more they decay like a diffusion between two bounds.
        half = np.sqrt(np.maximum(gap, 0) ** 2 + (1 + race.correlation) * times + (room / 100) ** 2)
        hazard = (1 - race.correlation) * 0.6 / half**2
        steps = times - np.append(0, times[:-1])
        alive = np.exp(-np.cumsum(hazard * steps) / 10)
        motion = np.abs(gap - np.append(room, gap[:-1])) / steps
        per_log_time = 12 + 1.5 * math.sqrt(strength) + (0.5 * strength if race.leak else 0)
        pace = per_log_time / times + 3 * abs(race.leak)
        pace += alive * (4 * hazard + motion * (1 / np.sqrt(times) + 2 / half))
        pace += 3 * alive / (np.abs(times - corner) + 3e-4 * times)
        return paced(times, self.resolution * pace, first, self.horizon, times[-1], self.remedy)

    @cached_property
    def pair(self) -> Pair:
        return Pair(self.decision, self.drifts, self._grid[0][-1], self.resolution)

    @cached_property
    def density(self) -> Piecewise:
        times, steps = self._grid
        if self.decision.targets > 2 or self.decision.leak:
            if self.decision.correlation:
                raise ValueError("Correlated accumulators are solved only two at a time, and without leak")
            solved = winning_densities(self.decision, self.drifts, times, steps)
            return Piecewise.through(times, solved.reshape(-1, len(times)))
        curves, place = self.pair.distinct()
        densities = self.pair.endings(curves, times)[1].sum(axis=-1)
        return Piecewise(times, Piecewise.through(times, densities).terms[place])

    def remedy(self) -> str:
        race = self.decision
        steps = ["set a shorter deadline", *["bring the leak nearer 0"] * bool(race.leak)]
        steps.append("lower the correlation" if race.correlation > 0.8 else "make the bound smoother")
        return ", or ".join(steps)

    def chosen(self, which: np.ndarray, duration: np.ndarray) -> np.ndarray:
        """It is the share of free paths that lead at the end, corrected for those that had crossed before."""
        from scipy.special import ndtr

        if self.decision.targets > 2 or self.decision.leak:
            raise ValueError(
                "With set durations, a race is solved only for two targets and no leak; use simulate"
            )
        curves = np.arange(2 * len(self.drifts))[:, None]
        toward = ((2 * (curves % 2) - 1) * self.drifts[curves // 2])[..., None]
        variance = self.decision.variance
        first = self.density.edges[0]
        points, weights = gauss_legendre(math.ceil(16 + 24 * self.resolution))

        def upper(end: float) -> np.ndarray:
            free = ndtr((self.decision.choice_start + self.drifts * end) / math.sqrt(variance * end))
            span = math.log(max(end / first, 1))
            times = end * np.exp(-span * points**1.5)
            x, density = self.pair.endings(curves, times)
            left = (end - times)[:, None] + 1e-30
            overtaken = (density * ndtr(-(x + toward * left) / np.sqrt(variance * left))).sum(axis=-1)
            lost = overtaken @ (weights * span * 1.5 * np.sqrt(points) * times)
            return free + lost[1::2] - lost[::2]

        probability = self.across_durations(lambda ends: np.array([*map(upper, ends)]), which, duration)
        return probability + self.decision.lapse * (0.5 - probability)
