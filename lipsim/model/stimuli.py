"""How long a stimulus lasts, and how it varies within a trial."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from .parameters import Duration, Fraction, Seconds
from .parts import Part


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
class Pulses(Part):
    """`count` pulses of motion, each adding ±`strength` to the coherence for `width` seconds.

    Their signs are random, and their onsets uniform from `earliest` to `latest`.
    """

    kind = "pulses"
    strength: Fraction
    width: Duration = 0.1
    earliest: Seconds = 0.1
    latest: Seconds = 0.4
    count: Annotated[int, pydantic.Field(ge=1, le=1000)] = 1

    def _check(self) -> None:
        if self.earliest > self.latest:
            raise ValueError(f"Pulses: earliest ({self.earliest}) must not be after latest ({self.latest})")


@dataclass(frozen=True)
class Fluctuations(Part):
    """Gaussian noise of SD `sd`, added to the coherence anew every `frame` seconds up to the time `until`."""

    kind = "fluctuations"
    sd: Fraction
    frame: Duration = 0.05
    until: Duration = 2.0
