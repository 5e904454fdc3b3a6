"""The likelihood of each trial, as a function of the free parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from lipsim.model import Model, Part
from lipsim.theory.passage import Passage
from lipsim.theory.piecewise import lattice

from .observations import FORCED, RESPONSE, TIMEOUT, Observations, longest_scored

PartT = TypeVar("PartT", bound=Part)

IMPOSSIBLE = -1e6
"""The score of a trial that cannot happen. No other gain outweighs it, yet the search can still move."""

_LOG_TINY = -690
_STRAY_TIMEOUTS = 1e-4  # The least share of outliers that time out, so that no timeout is impossible.
_MOST_COHERENCES = 81  # Beyond this many, log likelihoods are interpolated across coherence.


@dataclass(frozen=True)
class Outliers:
    """A share of trials whose choice is random and whose RT is uniform from `low` to `high`."""

    share: float
    low: float
    high: float

    def density(self, trials: Observations) -> np.ndarray:
        """The outliers' part of each trial's likelihood."""
        width, inside = self.high - self.low, (trials.time >= self.low) & (trials.time <= self.high)
        later = np.clip((self.high - trials.time) / width, _STRAY_TIMEOUTS, 1)
        timed = np.where(trials.kind == TIMEOUT, later, inside / (2 * width))
        return self.share * np.where(trials.kind == FORCED, 0.5, timed)

    def favoured(self, logs: np.ndarray, stray: np.ndarray) -> "Outliers":
        """The share of highest likelihood, given trials' scores and their outlier parts under this one."""
        genuine = np.maximum(np.exp(logs) - stray, math.exp(_LOG_TINY)) / (1 - self.share)
        excess, low, high = stray / self.share - genuine, 0.0, 0.5
        for _ in range(14):
            share = (low + high) / 2
            low, high = (share, high) if (excess / (genuine + share * excess)).sum() > 0 else (low, share)
        return Outliers(high, self.low, self.high)


class Likelihood:
    """Call it with the values of `names` for each trial's log likelihood, in the order of `self.trials`.

    It raises ValueError where the values contradict each other or cannot be solved.
    """

    def __init__(
        self,
        model: Model,
        names: list[str],
        trials: Observations,
        conditions: list[dict[str, Any]],
        outliers: Outliers,
        resolution: float,
    ) -> None:
        self.trials = trials.take(np.argsort(trials.condition * 4 + trials.kind, kind="stable"))
        self.stray = outliers.density(self.trials)
        self.conditions = []
        for index in np.flatnonzero(np.bincount(trials.condition)):
            rows = np.flatnonzero(self.trials.condition == index)
            slots = _slots(model, names, conditions[index])
            mixture = 1 - outliers.share, self.stray[rows] + math.exp(_LOG_TINY)
            variant = model.at(conditions[index])
            self.conditions.append(Condition(variant, slots, self.trials.take(rows), *mixture, resolution))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        numbers = values.tolist()
        return np.concatenate(
            [each.score(*[numbers[i] for i in each.slots.values()]) for each in self.conditions]
        )

    @property
    def gridded(self) -> bool:
        """Whether any score so far was solved on a grid, and so depends on the resolution."""
        return any(each.gridded for each in self.conditions)


def _slots(model: Model, names: list[str], condition: Mapping[str, Any]) -> dict[str, int]:
    """For each free field, which of `names` sets it in this condition."""
    slots = {}
    for index, name in enumerate(names):
        path, _, level = name.partition("[")
        if level:
            by: Any = model
            for step in path.split("."):
                by = getattr(by, step)
            if str(by.levels[by.levels.index(condition[by.column])]) != level[:-1]:
                continue
        slots[path] = index
    return slots


class Condition:
    """The trials that share every parameter. It remembers recent scores, as most moves leave it unchanged."""

    def __init__(
        self,
        model: Model,
        slots: dict[str, int],
        trials: Observations,
        kept: float,
        stray: np.ndarray,
        resolution: float,
    ) -> None:
        self.model, self.slots, self.trials = model, slots, trials
        self._kept, self._stray, self._resolution = kept, stray, resolution
        self._horizon = longest_scored(trials)
        self._coherences, which, self._weights = lattice(trials.coherence, _MOST_COHERENCES)
        self._kinds = []
        for kind in (RESPONSE, TIMEOUT, FORCED):
            if (rows := trials.kind == kind).any():
                choice, time = (np.tile(column[rows], len(which)) for column in (trials.choice, trials.time))
                self._kinds.append((kind, which[:, rows].ravel(), choice, time))
        self.gridded = False
        self._recent: dict[tuple[float, ...], np.ndarray] = {}

    def score(self, *values: float) -> np.ndarray:
        logs = self._recent.pop(values) if values in self._recent else self._score(*values)
        self._recent[values] = logs
        if len(self._recent) > 8:
            del self._recent[next(iter(self._recent))]
        return logs

    def _score(self, *values: float) -> np.ndarray:
        changes = dict(zip(self.slots, values, strict=True))
        k = changes.pop("evidence.k", self.model.evidence.k)
        decision = _changed(self.model.decision, changes, "decision.")
        decision._check()
        drifts = k * self._coherences + decision.drift_bias
        passage = Passage(decision, drifts, self._horizon, self._resolution)
        parts = []
        for kind, which, choice, time in self._kinds:
            if kind == RESPONSE:
                part = passage.rt_density(which, choice, time)
            elif kind == TIMEOUT:
                part = passage.unanswered(which, time)
            else:
                part = np.abs(1 - choice - passage.chosen(which, time))
            parts.append(part.reshape(len(self._weights), -1))
        self.gridded |= passage.gridded
        logs = np.log(self._kept * (parts[0] if len(parts) == 1 else np.hstack(parts)) + self._stray)
        impossible = logs.min(axis=0) < _LOG_TINY + 1
        logs = logs[0] if len(logs) == 1 else (self._weights * logs).sum(axis=0)
        logs[impossible] = IMPOSSIBLE
        if not math.isfinite(logs.sum()):
            raise ValueError("The likelihood cannot be computed at these parameters")
        return logs


def _changed(part: PartT, changes: Mapping[str, float], prefix: str) -> PartT:
    """`part.replace`, without the validation that would cost more than the likelihood."""
    new = object.__new__(type(part))
    for name in (field.name for field in fields(part)):
        value = getattr(part, name)
        if isinstance(value, Part) and any(path.startswith(f"{prefix}{name}.") for path in changes):
            value = _changed(value, changes, f"{prefix}{name}.")
        object.__setattr__(new, name, changes.get(prefix + name, value))
    return new if changes else part
