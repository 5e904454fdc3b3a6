"""The likelihood of each trial, as a function of the free parameters."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, TypeVar

import numpy as np

from lipsim.model import Model, Part
from lipsim.theory.belief import prior_log_odds
from lipsim.theory.observer import PRIOR_MECHANISMS, Observer, uses_prior
from lipsim.theory.passage import Passage
from lipsim.theory.piecewise import lattice

from .observations import FORCED, RESPONSE, TIMEOUT, WAGER, Observations, longest_scored

PartT = TypeVar("PartT", bound=Part)

IMPOSSIBLE = -1e6
"""The score of a trial that cannot happen. No other gain outweighs it, yet the search can still move."""

_LOG_TINY = -690
_STRAY_TIMEOUTS = 1e-4  # The least share of outliers that time out, so that no timeout is impossible.
_MOST_COHERENCES = 81  # Beyond this many, log likelihoods are interpolated across coherence.
_MOST_PRIORS = 17  # The same across prior log odds, each of which needs its own solution.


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
        return self.share * np.where(trials.kind == FORCED, 0.5, np.where(trials.kind == WAGER, 1 / 3, timed))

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
        self._horizon, deadline = longest_scored(trials), model.task.deadline
        self._truncated = deadline is not None and trials.only_responses.any()
        if self._truncated:
            self._horizon = max(self._horizon, deadline)
        self._coherences, which, self._weights = lattice(trials.coherence, _MOST_COHERENCES)
        self._priors, prior, prior_weights = lattice(_prior_odds(model, slots, trials), _MOST_PRIORS)
        if len(prior) > 1:  # A trial stands on every pair of a coherence and a prior near its own.
            self._weights = (prior_weights[:, None] * self._weights).reshape(-1, len(trials))
            which, prior = np.tile(which, (len(prior), 1)), prior.repeat(len(which), axis=0)
        columns = which.ravel(), np.tile(trials.choice, len(which)), np.tile(trials.time, len(which))
        self._batches: list[list[tuple[Any, ...]]] = [[] for _ in self._priors]
        for index, batches in enumerate(self._batches):
            for kind in np.flatnonzero(np.bincount(trials.kind)):
                member = np.broadcast_to((prior == index) & (trials.kind == kind), which.shape).ravel()
                if member.any():
                    places = None if member.all() else np.flatnonzero(member)
                    batches.append((kind, places, *(column[member] for column in columns)))
        self.gridded = False
        self._recent: dict[tuple[float, ...], np.ndarray] = {}

    @property
    def lacks_timeouts(self) -> bool:
        """Whether RTs run right up to the deadline, and yet no trial passes it."""
        deadline = self.model.task.deadline
        if deadline is None or self._truncated or TIMEOUT in self.trials.kind:
            return False
        return bool((self.trials.time > 0.95 * deadline).sum() >= 10)

    def score(self, *values: float) -> np.ndarray:
        logs = self._recent.pop(values) if values in self._recent else self._score(*values)
        self._recent[values] = logs
        if len(self._recent) > 8:
            del self._recent[next(iter(self._recent))]
        return logs

    def _score(self, *values: float) -> np.ndarray:
        changes = dict(zip(self.slots, values, strict=True))
        model = _changed(self.model, changes)
        model.decision._check()
        parts = np.empty(self._weights.size)
        for prior, batches in zip(self._priors.tolist(), self._batches, strict=True):
            observer = Observer(model, prior)
            drifts = observer.drifts(self._coherences)
            passage = Passage(observer.decision, drifts, self._horizon, self._resolution, observer.shift)
            for kind, places, which, choice, time in batches:
                if kind == RESPONSE:
                    part = passage.rt_density(which, choice, time)
                    if self._truncated:
                        late = passage.unanswered(
                            np.arange(len(drifts)), np.full(len(drifts), model.task.deadline)
                        )
                        part = part / np.maximum(1 - late, 1e-9)[which]
                elif kind == TIMEOUT:
                    part = passage.unanswered(which, time)
                elif kind == FORCED:
                    part = np.abs(1 - choice - passage.chosen(which, time))
                else:
                    part = observer.wagered(passage, which, choice, time)
                if places is None:
                    parts = part
                else:
                    parts[places] = part
            self.gridded |= passage.gridded
        logs = np.log(self._kept * parts.reshape(self._weights.shape) + self._stray)
        impossible = logs.min(axis=0) < _LOG_TINY + 1
        logs = logs[0] if len(logs) == 1 else (self._weights * logs).sum(axis=0)
        logs[impossible] = IMPOSSIBLE
        if not math.isfinite(logs.sum()):
            raise ValueError("The likelihood cannot be computed at these parameters")
        return logs


def _prior_odds(model: Model, slots: dict[str, int], trials: Observations) -> np.ndarray:
    """Each trial's prior log odds, or one zero for all where they make no difference."""
    if not uses_prior(model, reports=False) and not any(
        f"decision.{name}" in slots for name in PRIOR_MECHANISMS
    ):
        return np.zeros(1)
    if np.isnan(trials.prior).any():
        raise ValueError("Some trials have no prior; fill it in (0.5 is even), or select those that have one")
    return prior_log_odds(trials.prior)


@cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def _changed(part: PartT, changes: Mapping[str, float]) -> PartT:
    """`part.replace`, without the validation that would cost more than the likelihood."""
    new = object.__new__(type(part))
    values, nested = vars(new), defaultdict[str, dict[str, float]](dict)
    values.update({name: getattr(part, name) for name in _field_names(part._type)})
    for path, value in changes.items():
        name, _, rest = path.partition(".")
        if rest:
            nested[name][rest] = value
        else:
            values[name] = value
    values.update({name: _changed(values[name], inner) for name, inner in nested.items()})
    return new
