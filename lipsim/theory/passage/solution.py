"""From decision times to responses: what every solved decision rule shares."""

import contextlib
import copy
import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lipsim.model.decision import Decision

from .piecewise import Piecewise, lattice
from .time_grid import OutOfReach, Shift

NO_SPREAD = 1e-6  # Seconds. Narrower spreads of non-decision time would only add rounding error.


class Solution:
    """A rule's decision times for several drifts, with its non-decision time and lapses added.

    It reaches to the decision time `horizon`, on a grid whose density is set by `resolution`. In every method
    `which` indexes `drifts`, and the arrays have one length. With more than two targets, side 1 is the true
    direction and side 0 is all others together.
    """

    def __init__(
        self, decision: Decision, drifts: np.ndarray, horizon: float, resolution: float, shift: Shift = None
    ) -> None:
        self.decision = decision
        self.drifts = drifts
        self.horizon = horizon
        self.resolution = resolution
        self.shift = shift
        self._series: dict[bytes, np.ndarray] = {}

    @classmethod
    def within(
        cls, tolerance: float, decision: Decision, drifts: np.ndarray, horizon: float, shift: Shift = None
    ) -> Self:
        """Refine until the densities change by less than `tolerance` in L1, and their mass by a tenth of it."""
        passage = cls(decision, drifts, horizon, 0.8, shift)
        change = math.inf
        curves = np.arange(2 * len(drifts))[:, None]
        coarse = passage.density
        with contextlib.suppress(OutOfReach):
            while change > tolerance:
                finer = cls(decision, drifts, horizon, 1.4 * passage.resolution, shift)
                edges = np.minimum(finer.density.edges, horizon)
                middles = (edges[1:] + edges[:-1]) / 2
                shape = np.abs(finer.density(curves, middles) - coarse(curves, middles)) @ np.diff(edges)
                mass = np.abs(finer.crossed(curves, edges) - passage.crossed(curves, edges))
                both_sides = mass.reshape(-1, 2, len(edges)).sum(axis=1)
                change = max(shape.reshape(-1, 2).sum(axis=1).max(), 10 * both_sides.max())
                passage = finer
                coarse = finer.density
        error = max(change, passage._imbalance())
        if not error <= tolerance:
            reached = f"an error of up to {2 * error:.1g}" if math.isfinite(error) else "an unknown error"
            warnings.warn(
                f"The solver's finest grid leaves {reached}, not {tolerance:g}; "
                f"raise the tolerance, or {passage.remedy()}",
                stacklevel=2,
            )
        return passage

    def reported_by(self, decision: Decision) -> Self:
        """The solution of a rule with the same paths and decision times, which keeps what is solved so far."""
        other = copy.copy(self)
        other.decision = decision
        if decision.non_decision_sd or self.decision.non_decision_sd:
            for name in ("blurred", "_blurred_integral", "_twice_integrated"):
                vars(other).pop(name, None)
        return other

    def _imbalance(self) -> float:
        """Any error in total probability that two grids could share."""
        return 0.0

    def remedy(self) -> str:
        """What would make this model quicker to solve."""
        return "set a shorter deadline"

    @property
    def closed_form(self) -> bool:
        """Whether `rt_density` needs no grid, so that every trial can have a drift of its own."""
        return False

    @property
    def gridded(self) -> bool:
        """Whether anything asked so far needed the grid."""
        return True

    def chosen(self, which: np.ndarray, duration: np.ndarray) -> np.ndarray:
        """The probability of reporting choice 1 when the experimenter ends the stimulus."""
        raise NotImplementedError

    def reported(self, which: np.ndarray, choice: np.ndarray, duration: np.ndarray) -> np.ndarray:
        """The same for either choice."""
        return np.abs(1 - choice - self.chosen(which, duration))

    def surviving(self, x: np.ndarray, time: ArrayLike, above: bool = False) -> np.ndarray:
        """[..., which, x]: the density of paths at x that have reached no bound by `time`, or their mass above x."""
        name = type(self.decision).__name__
        raise ValueError(f"The undecided paths of {name} are not solved; use simulate, or Diffusion")

    def surviving_within(self, reach: np.ndarray, times: np.ndarray) -> np.ndarray:
        """[time, which, term]: the density `surviving` within ±`reach`, as a Chebyshev series in x/reach."""
        key = reach.tobytes() + times.tobytes()
        if key not in self._series:
            sds = reach * np.sqrt(1 / times + 2 * max(self.decision.leak, 0))  # At most, of free paths.
            count = math.ceil((6 + 4.5 * sds.max()) * (0.8 + 0.4 * math.sqrt(self.resolution)))
            angles = np.pi * (np.arange(count) + 0.5) / count
            to_series = np.cos(np.outer(angles, np.arange(count))) * (2 / count)
            to_series[:, 0] /= 2
            self._series[key] = self.surviving(np.outer(reach, np.cos(angles)), times) @ to_series
        return self._series[key]

    def across_durations(
        self, table: Callable[[np.ndarray], np.ndarray], column: np.ndarray, duration: np.ndarray
    ) -> np.ndarray:
        """Probabilities from `table(times)`, which is [time, column]. Many durations are interpolated."""
        points, index, weights = lattice(np.log(duration), math.ceil(28 * self.resolution))
        return np.clip((weights * table(np.exp(points))[index, column]).sum(axis=0), 0, 1)

    @cached_property
    def density(self) -> Piecewise:
        """The density of decision times. Curve 2·which + side."""
        raise NotImplementedError

    @cached_property
    def crossed(self) -> Piecewise:
        """The probability of having reached a bound by each decision time. Curve 2·which + side."""
        return self.density.integral()

    @cached_property
    def blurred(self) -> Piecewise:
        """`density` once the Gaussian part of the non-decision time is added."""
        sd = self.decision.non_decision_sd
        if sd < NO_SPREAD:
            return self.density
        return self.density.blurred(sd, self.decision.shortest_non_decision, self.resolution)

    @cached_property
    def _blurred_integral(self) -> Piecewise:
        return self.crossed if self.blurred is self.density else self.blurred.integral()

    @cached_property
    def _twice_integrated(self) -> Piecewise:
        return self._blurred_integral.integral()

    def rt_density(self, which: np.ndarray, choice: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The joint density of reported choice and RT."""
        if self.decision.non_decision_difference:
            rt = rt - self.decision.choice_delay(choice)
        density = self._delayed_density(which, choice, rt)
        if lapse := self.decision.lapse:
            either = density + self._delayed_density(which, 1 - choice, rt)
            density += lapse * (self._by_chance(choice) * either - density)
        return density

    def _delayed_density(self, which: np.ndarray, side: np.ndarray, rt: np.ndarray) -> np.ndarray:
        if self.decision.non_decision_range > NO_SPREAD:
            return np.maximum(self._mean_slope(self._blurred_integral, 2 * which + side, rt), 0)
        return np.maximum(self.blurred(2 * which + side, rt - self.decision.non_decision), 0)

    def responded(self, which: np.ndarray, choice: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The probability of having reported `choice` by the time `rt`."""
        rt = rt - self.decision.choice_delay(choice)
        share = self._delayed_share(2 * which + choice, rt)
        if lapse := self.decision.lapse:
            either = share + self._delayed_share(2 * which + 1 - choice, rt)
            share += lapse * (self._by_chance(choice) * either - share)
        return share.clip(0, 1)

    def _delayed_share(self, curves: np.ndarray, rt: np.ndarray) -> np.ndarray:
        if self.decision.non_decision_range > 100 * NO_SPREAD:
            return self._mean_slope(self._twice_integrated, curves, rt)
        return self._blurred_integral(curves, rt - self.decision.non_decision)

    def _by_chance(self, choice: np.ndarray) -> np.ndarray | float:
        """The share of random choices that go to each side."""
        targets = self.decision.targets
        return 0.5 if targets == 2 else np.where(choice == 1, 1, targets - 1) / targets

    def unanswered(self, which: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The probability of no response by the time `rt`."""
        lower = np.zeros_like(which)
        return np.maximum(1 - self.responded(which, lower, rt) - self.responded(which, lower + 1, rt), 0)

    def _mean_slope(self, integral: Piecewise, curves: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The integrand's mean over the uniform part of the non-decision time."""
        width = self.decision.non_decision_range
        latest = rt - self.decision.non_decision + width / 2
        return (integral(curves, latest) - integral(curves, latest - width)) / width
