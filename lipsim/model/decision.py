"""How evidence becomes a choice."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .bounds import Bound
from .parts import Fraction, NonNegative, Part, Range, Real, Seconds


@dataclass(frozen=True)
class Diffusion(Part):
    """dx = (k·C + drift_bias − leak·x)dt + dW, from `start` until x reaches ±bound.

    The upper bound is choice 1. If the experimenter ends the stimulus first, the sign of x decides.

    bound: a number or a `Bound`.
    leak: per second. A negative leak makes the accumulator unstable.
    non_decision: the mean of RT − decision time, which includes every latency.
    lapse: the probability that the reported choice is replaced with a random one.
    start: the mean starting point, in the units of `bound`.
    start_range: the full width of the starting point's uniform spread across trials.
    drift_bias: added to every drift.
    drift_sd: the standard deviation of the drift's Gaussian spread across trials.
    non_decision_range: the full width of the non-decision time's uniform spread.
    """

    kind = "diffusion"
    bound: Annotated[Any, Range(0, open_low=True, also=(Bound,))]
    leak: Real = 0.0
    non_decision: Seconds = 0.0
    lapse: Fraction = 0.0
    start: Real = 0.0
    start_range: NonNegative = 0.0
    drift_bias: Real = 0.0
    drift_sd: NonNegative = 0.0
    non_decision_range: Seconds = 0.0

    def _check(self) -> None:
        farthest, height = abs(self.start) + self.start_range / 2, float(self.heights(0.0))
        if farthest >= height:
            raise ValueError(
                f"Diffusion: trials start as far out as {farthest:g}, on or beyond the bound of {height:g}; "
                "reduce start or start_range, or raise the bound"
            )
        if self.shortest_non_decision < 0:
            raise ValueError(
                f"Diffusion: a non_decision_range of {self.non_decision_range:g} s reaches below zero; "
                f"keep it within twice non_decision ({2 * self.non_decision:g} s)"
            )

    @property
    def shortest_non_decision(self) -> float:
        return self.non_decision - self.non_decision_range / 2

    def heights(self, times: ArrayLike) -> np.ndarray:
        """The bound's height at each decision time, whether it is a number or a `Bound`."""
        return self.bound(times) if isinstance(self.bound, Bound) else np.full(np.shape(times), self.bound)
