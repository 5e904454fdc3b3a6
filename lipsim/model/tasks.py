"""What the experimenter does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import NoneType
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from .dependence import By, regressor_values
from .parameters import (
    LONGEST_DECISION,
    AsTuple,
    Duration,
    Fraction,
    OptionalDuration,
    Positive,
    Range,
    Seconds,
)
from .parts import Part, one_of
from .stimuli import Distribution, Fluctuations, Pulses

if TYPE_CHECKING:
    import pandas as pd

_FINITE_WEIGHTS = (-0.9, -0.7, -0.5, -0.3, 0.3, 0.5, 0.7, 0.9)  # Yang and Shadlen's, in bans.
Coherences = Annotated[Sequence[pydantic.FiniteFloat], AsTuple]
Lasting = Annotated[
    float | Distribution | None, Range(0, LONGEST_DECISION, True, (NoneType, Distribution), True)
]


class Task(Part):
    """What every task has. These values stand for the fields that a task leaves out.

    before, after: how long recording runs before the stimulus and after the response.
    delay: from the end of an experimenter-set stimulus to the go signal.
    """

    coherences: Sequence[float] = ()
    duration: float | Distribution | None = None
    deadline: float | None = None
    prior: float = 0.5
    targets: int | Sequence[int] = 2
    sure_target: float | None = None
    sure_share: float = 0.5
    delay: float = 0.0
    foreperiod: float | None = None
    variation: Pulses | Fluctuations | None = None
    confidence: bool = False
    reward_ratio: float = 1.0
    before: float
    after: float

    @property
    def n_targets(self) -> int:
        """The most targets that a trial has."""
        if isinstance(self.targets, int):  # A search asks at every step, and NumPy is slow to say.
            return self.targets
        return int(np.max(self.targets.values if isinstance(self.targets, By) else self.targets))

    @property
    def pattern(self) -> np.ndarray:
        """[true direction, target]: the evidence for each target, at a coherence of 1."""
        return (self.n_targets * np.eye(self.n_targets) - 1) / (self.n_targets - 1)

    @property
    def angles(self) -> np.ndarray:
        """Each target's direction in degrees. An even number come in opposite pairs, 0 with 1 and so on."""
        index = np.arange(self.n_targets)
        if self.n_targets % 2:
            return 360 * index / self.n_targets
        return 360 * (index // 2) / self.n_targets + 180 * (1 - index % 2)

    def durations(self, probability: ArrayLike) -> np.ndarray:
        """The quantiles of the duration that the experimenter sets; NaN if there is none."""
        if isinstance(self.duration, Distribution):
            return self.duration.quantile(probability)
        return np.full(np.shape(probability), self.duration, float)

    def strengths(self, trials: "pd.DataFrame") -> np.ndarray:
        """What k multiplies to give each trial's drift."""
        return (
            trials["coherence"].to_numpy(float)
            if "coherence" in trials
            else np.broadcast_to(1.0, len(trials))
        )

    def _check_timing(self) -> None:
        if self.duration is not None and self.deadline is not None:
            name = type(self).__name__
            raise ValueError(
                f"{name}: a deadline caps RT, which a task with a duration lacks; drop one of them"
            )

    def _check_coherences(self) -> None:
        name = type(self).__name__
        if not self.coherences:
            raise ValueError(f"{name}: coherences is empty; give at least one, such as [0.128]")
        if min(self.coherences) < 0:
            raise ValueError(f"{name}: coherences are unsigned, as each trial draws a side; drop the signs")
        if max(self.coherences) > 1:
            raise ValueError(
                f"{name}: coherences are fractions, and {max(self.coherences):g} looks like a percentage; "
                "divide them by 100"
            )


@dataclass(frozen=True)
class Dots(Task):
    """Random-dot motion discrimination.

    coherences: unsigned fractions, equally frequent. Each trial draws a direction.
    duration: None lets the subject end the stimulus (the reaction-time task). Otherwise the
        experimenter does, after this many seconds or a draw from a distribution.
    deadline: the longest RT; later trials time out.
    prior: the probability that choice 1 is correct.
    targets: the number of directions to choose from. A list, such as [2, 4], mixes them.
    sure_target: the reward for opting out, as a share of a correct choice's. It is offered on `sure_share`
        of the trials, half way through the delay.
    delay: from the end of an experimenter-set stimulus to the go signal.
    before, after: how long recording runs before the stimulus and after the response.
    foreperiod: how long before the stimulus the targets appear. None has them on throughout.
    variation: `Pulses` or `Fluctuations` of the coherence within a trial.
    confidence: whether the subject also reports the probability of being correct.
    reward_ratio: the reward for a correct choice 1 over that for a correct choice 0.
    """

    kind = "dots"
    coherences: Coherences
    duration: Lasting = None
    deadline: OptionalDuration = None
    prior: Fraction = 0.5
    targets: Annotated[int | Sequence[int], Range(2, 64, whole=True)] = 2
    sure_target: Annotated[float | None, Range(0, 1, also=(NoneType,))] = None
    delay: Seconds = 0.5
    before: Seconds = 0.2
    after: Seconds = 0.3
    foreperiod: OptionalDuration = None
    variation: Annotated[Pulses | Fluctuations | None, one_of(Pulses, Fluctuations, None)] = None
    sure_share: Fraction = 0.5
    confidence: bool = False
    reward_ratio: Positive = 1.0

    def __post_init__(self) -> None:
        if isinstance(self.targets, list | tuple):
            object.__setattr__(self, "targets", By("n_targets", {n: n for n in self.targets}))
        super().__post_init__()

    def _check(self) -> None:
        self._check_coherences()
        self._check_timing()
        if self.sure_target is not None and self.duration is None:
            raise ValueError("Dots: a sure target appears after the stimulus ends; give the task a duration")
        if self.n_targets > 2 and (self.prior != 0.5 or self.reward_ratio != 1):
            raise ValueError("Dots: prior and reward_ratio compare two targets; drop them, or set targets=2")


@dataclass(frozen=True)
class TwoChoice(Task):
    """Any task with two choices and no coherence, such as lexical decision or a choice between goods.

    stimulus: what k multiplies to give the drift.
        The name of a trial column: a signed number in any unit, positive toward choice 1.
        "correct": 1 toward the correct choice. If a table has `correct` and no `choice`, choice 1 is the correct one.
        None: nothing, so `drift_bias` is the whole drift. Choice 1 then counts as correct.

    The other fields are those of `Dots`.

    >>> goods = ls.Model(ls.TwoChoice("value_difference"), ls.Gaussian(k=0.5), ls.Diffusion(bound=1))
    """

    kind = "two-choice"
    stimulus: str | None = "correct"
    duration: Lasting = None
    deadline: OptionalDuration = None
    delay: Seconds = 0.5
    before: Seconds = 0.2
    after: Seconds = 0.3

    def _check(self) -> None:
        self._check_timing()

    @property
    def coherences(self) -> tuple[float]:  # type: ignore[override]
        """The one strength for which predictions are tabulated, unless others are asked for."""
        return (float(self.stimulus is not None),)

    def strengths(self, trials: "pd.DataFrame") -> np.ndarray:
        if self.stimulus is None:
            return np.zeros(len(trials))
        if self.stimulus != "correct":
            return regressor_values(trials, [self.stimulus])[:, 0]
        known = trials.reindex(columns=["choice", "correct", "direction"])
        direction = known["direction"].where(known["direction"].isin([0, 1])).astype(float)
        # Without a choice, `correct` says nothing of the side. If nothing does, it is choice 1.
        chose = known["choice"] >= 0
        direction = direction.where(chose, direction.fillna(1))
        direction = direction.mask(
            chose & known["correct"].notna(), 1.0 * (known["choice"] == known["correct"])
        )
        return 2 * direction.to_numpy() - 1


@dataclass(frozen=True)
class Clicks(Task):
    """Poisson clicks from two sides, `rate` per second in all. The side with more clicks is rewarded.

    A trial's coherence is the difference of the sides' rates over their sum. Each click is an impulse of
    evidence, k/rate in size, so the mean drift is k·C as in `Dots`.
    """

    kind = "clicks"
    coherences: Coherences
    duration: Lasting = 0.5
    rate: Annotated[float, Range(0, 1000, open_low=True)] = 40.0
    delay: Seconds = 0.0
    before: Seconds = 0.2
    after: Seconds = 0.3

    def _check(self) -> None:
        self._check_coherences()
        if self.duration is None:
            raise ValueError("Clicks: the experimenter ends the clicks; give a duration")


@dataclass(frozen=True)
class MemorySaccade(Task):
    """A target flashes for `duration` at one of `targets` places round a circle, and is looked at after `delay`.

    It drives each place's accumulator by k times a bell-shaped tuning, `width` degrees wide at half height.
    """

    kind = "memory-saccade"
    targets: Annotated[int, pydantic.Field(ge=3, le=64)] = 8
    duration: Duration = 0.2
    delay: Seconds = 1.0
    width: Annotated[float, Range(1, 360)] = 90.0
    before: Seconds = 0.4
    after: Seconds = 0.4

    @property
    def angles(self) -> np.ndarray:
        return 360 * np.arange(self.n_targets) / self.n_targets

    @property
    def pattern(self) -> np.ndarray:
        apart = np.radians(self.angles[:, None] - self.angles)
        return 0.5 ** ((1 - np.cos(apart)) / (1 - math.cos(math.radians(self.width / 2))))


class Symbols(Task):
    """A task whose evidence is a series of shapes."""

    weights: Sequence[float]
    count: int
    interval: float

    def _check(self) -> None:
        if not self.weights or any(map(math.isnan, self.weights)):
            raise ValueError(f"{type(self).__name__}: give each shape a weight, in bans")
        if self.count * self.interval > LONGEST_DECISION:
            raise ValueError(f"{type(self).__name__}: shapes last over {LONGEST_DECISION:g} s; show fewer")


@dataclass(frozen=True)
class Shapes(Symbols):
    """Yang and Shadlen's (2007) task: `count` equally likely shapes appear, one every `interval`.

    The sum of their `weights` is the log odds, in bans, that choice 1 is rewarded. Opposite infinite weights
    cancel, and an unmatched one decides the trial.
    """

    kind = "shapes"
    weights: Annotated[Sequence[float], AsTuple] = (-math.inf, *_FINITE_WEIGHTS, math.inf)
    count: Annotated[int, pydantic.Field(ge=1, le=12)] = 4
    interval: Duration = 0.5
    delay: Seconds = 0.5
    before: Seconds = 0.2
    after: Seconds = 0.3

    @property
    def duration(self) -> float:  # type: ignore[override]
        return self.count * self.interval


@dataclass(frozen=True)
class ShapeStream(Symbols):
    """Kira, Yang and Shadlen's (2015) task: a shape appears every `interval` until the subject responds.

    The rewarded target is drawn first. Shapes then come with `probabilities` if it is choice 1, and with the
    same list reversed if not, so each shape's weight is the log ratio of the two. After `count` shapes the
    trial times out.
    """

    kind = "shape-stream"
    probabilities: Annotated[Sequence[Annotated[float, pydantic.Field(gt=0, le=1)]], AsTuple]
    count: Annotated[int, pydantic.Field(ge=1, le=1000)] = 64
    interval: Duration = 0.25
    before: Seconds = 0.2
    after: Seconds = 0.3

    def _check(self) -> None:
        if abs(sum(self.probabilities) - 1) > 1e-3:
            raise ValueError(f"ShapeStream: probabilities must add up to 1, not {sum(self.probabilities):g}")
        super()._check()

    @property
    def weights(self) -> tuple[float, ...]:  # type: ignore[override]
        """Each shape's log likelihood ratio, in bans."""
        return tuple(np.log10(np.divide(self.probabilities, self.probabilities[::-1])).tolist())

    @property
    def deadline(self) -> float:  # type: ignore[override]
        return self.count * self.interval
