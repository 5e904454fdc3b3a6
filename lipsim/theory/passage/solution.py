"""From decision times to responses: what every solved decision rule shares."""

from functools import cached_property

import numpy as np

from lipsim.model.decision import Decision

from .piecewise import Piecewise

NO_SPREAD = 1e-6  # Seconds. Narrower spreads of non-decision time would only add rounding error.


class Solution:
    """A rule's decision times for several drifts, with its non-decision time and lapses added.

    In every method `which` indexes the drifts, and the arrays have one length.
    """

    decision: Decision
    resolution: float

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

    def rt_density(self, which: np.ndarray, choice: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The joint density of reported choice and RT."""
        density = self._delayed_density(which, choice, rt)
        if lapse := self.decision.lapse:
            density += lapse / 2 * (self._delayed_density(which, 1 - choice, rt) - density)
        return density

    def _delayed_density(self, which: np.ndarray, side: np.ndarray, rt: np.ndarray) -> np.ndarray:
        if self.decision.non_decision_range > NO_SPREAD:
            return np.maximum(self._mean_slope(self._blurred_integral, 2 * which + side, rt), 0)
        return np.maximum(self.blurred(2 * which + side, rt - self.decision.non_decision), 0)

    def responded(self, which: np.ndarray, choice: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The probability of having reported `choice` by the time `rt`."""
        curves = 2 * which + np.stack([choice, 1 - choice])
        if self.decision.non_decision_range > 100 * NO_SPREAD:
            same, other = self._mean_slope(self._blurred_integral.integral(), curves, rt)
        else:
            same, other = self._blurred_integral(curves, rt - self.decision.non_decision)
        return np.clip(same + self.decision.lapse / 2 * (other - same), 0, 1)

    def unanswered(self, which: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The probability of no response by the time `rt`."""
        lower = np.zeros_like(which)
        return np.maximum(1 - self.responded(which, lower, rt) - self.responded(which, lower + 1, rt), 0)

    def _mean_slope(self, integral: Piecewise, curves: np.ndarray, rt: np.ndarray) -> np.ndarray:
        """The integrand's mean over the uniform part of the non-decision time."""
        latest = rt - self.decision.shortest_non_decision
        width = self.decision.non_decision_range
        return (integral(curves, latest) - integral(curves, latest - width)) / width
