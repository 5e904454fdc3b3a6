"""What the experimenter does."""

from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from .parts import Fraction, Part, Range, Seconds

LONGEST_DECISION = 100.0
"""Seconds. A model that leaves trials undecided for longer needs a deadline."""

Duration = Annotated[Any, Range(0, LONGEST_DECISION, open_low=True, seconds=True)]


@dataclass(frozen=True)
class Distribution(Part):
    """Stimulus durations between `low` and `high` seconds."""

    low: Duration
    high: Duration

    def _check(self) -> None:
        if self.low >= self.high:
            raise ValueError(f"{type(self).__name__}: low ({self.low}) must be below high ({self.high})")

    def quantile(self, probability: ArrayLike) -> np.ndarray:
        """The durations below which these shares of trials fall."""
        raise NotImplementedError(f"{type(self).__name__} must define quantile(probability)")


@dataclass(frozen=True)
class Uniform(Distribution):
    """Durations spread evenly from `low` to `high`."""

    kind = "uniform"

    def quantile(self, probability: ArrayLike) -> np.ndarray:
        return self.low + (self.high - self.low) * np.asarray(probability)


@dataclass(frozen=True)
class TruncatedExponential(Distribution):
    """Durations from `low` to `high` whose density falls with time constant `tau`."""

    kind = "truncated-exponential"
    tau: Duration

    def quantile(self, probability: ArrayLike) -> np.ndarray:
        kept = -np.expm1((self.low - self.high) / self.tau)
        return self.low - self.tau * np.log1p(-kept * np.asarray(probability))


@dataclass(frozen=True)
class Dots(Part):
    """Random-dot motion discrimination.

    coherences: unsigned fractions, equally frequent. Each trial draws a direction.
    duration: None lets the subject end the stimulus (the reaction-time task). Otherwise the
        experimenter does, after this many seconds or a draw from a distribution.
    deadline: the longest RT; later trials time out.
    prior: the probability that choice 1 is correct.
    targets: the number of directions to choose from.
    sure_target: must be None.
    delay: from the end of an experimenter-set stimulus to the go signal.
    before, after: how long recording runs before the stimulus and after the response.
    """

    kind = "dots"
    coherences: tuple[pydantic.FiniteFloat, ...]
    duration: Annotated[Any, Range(0, LONGEST_DECISION, True, (NoneType, Distribution), seconds=True)] = None
    deadline: Annotated[Any, Range(0, LONGEST_DECISION, True, (NoneType,), seconds=True)] = None
    prior: Fraction = 0.5
    targets: Annotated[int, pydantic.Field(ge=2)] = 2
    sure_target: None = None
    delay: Seconds = 0.5
    before: Seconds = 0.2
    after: Seconds = 0.3

    def _check(self) -> None:
        if not self.coherences:
            raise ValueError("Dots: coherences is empty; give at least one, such as [0.128]")
        if min(self.coherences) < 0:
            raise ValueError("Dots: coherences are unsigned, as each trial draws a direction; drop the signs")
        if max(self.coherences) > 1:
            raise ValueError(
                f"Dots: coherences are fractions, and {max(self.coherences):g} looks like a percentage; "
                "divide them by 100"
            )
        if self.duration is not None and self.deadline is not None:
            raise ValueError("Dots: a deadline caps RT, which a task with a duration lacks; drop one of them")
