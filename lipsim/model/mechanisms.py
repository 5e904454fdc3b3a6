"""What a population shows on a single trial, given that trial's choice and decision time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .parameters import Duration
from .parts import Part


class DecisionPaths(Protocol):
    """Diffusion's paths on some trials that reached a bound. Each array has a value for every step of each.

    time, share: the time since the decision began, and that time as a share of the decision time.
    x, start, end: the decision variable now, at the start, and on the bound.
    mean, sd: those of x now, among all paths with this trial's choice and decision time.
    """

    share: np.ndarray
    x: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @property
    def time(self) -> np.ndarray: ...
    @property
    def mean(self) -> np.ndarray: ...
    @property
    def sd(self) -> np.ndarray: ...

    def uniform(self) -> np.ndarray:
        """A new uniform number for each trial."""

    def normal(self, correlation_time: float = np.inf) -> np.ndarray:
        """New standard Gaussian noise with this time constant. By default it is one number for each trial."""


Mechanism = Callable[[DecisionPaths], np.ndarray]
"""A frozen dataclass that is called with `DecisionPaths`, and returns what the neurons show in place of x."""


@dataclass(frozen=True)
class StepMechanism(Part):
    """One jump at a uniform time, with its mean corrected to diffusion's."""

    kind = "step"

    def __call__(self, paths: DecisionPaths) -> np.ndarray:
        return paths.mean + (paths.end - paths.start) * ((paths.share > paths.uniform()) - paths.share)


@dataclass(frozen=True)
class PlainStepMechanism(Part):
    """One jump from the start to the bound, at a uniform time."""

    kind = "plain-step"

    def __call__(self, paths: DecisionPaths) -> np.ndarray:
        return np.where(paths.share > paths.uniform(), paths.end, paths.start)


@dataclass(frozen=True)
class VariableSlopeMechanism(Part):
    """Diffusion's mean, plus its SD times one draw for each trial."""

    kind = "variable-slope"

    def __call__(self, paths: DecisionPaths) -> np.ndarray:
        return paths.mean + paths.sd * paths.normal()


@dataclass(frozen=True)
class ScalingMechanism(Part):
    """Diffusion's mean, plus its SD times noise that does not accumulate."""

    kind = "scaling"
    noise_time: Duration = 0.02

    def __call__(self, paths: DecisionPaths) -> np.ndarray:
        return paths.mean + paths.sd * paths.normal(self.noise_time)


def built_in() -> dict[str, type[Part]]:
    """The mechanisms that a string can name, besides "diffusion"."""
    return {name: kind for name, kind in Part.kinds.items() if kind.__module__ == __name__}
