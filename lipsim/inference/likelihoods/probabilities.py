"""A model's probability of each observation, as a function of its free parameters."""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from lipsim.model import LONGEST_DECISION, Model
from lipsim.model.parts import setter
from lipsim.theory.belief.observer import PRIOR_MECHANISMS, Observer, uses_prior
from lipsim.theory.belief.odds import prior_log_odds
from lipsim.theory.passage.diffusion import Passage
from lipsim.theory.passage.piecewise import lattice

from .observations import Levels, Observations
from .term import TERMS, Asked, Solved, Term

# At a resolution of 1, probabilities are interpolated between this many coherences and priors.
_COHERENCES = 70
_PRIORS = 14
_RESOLVED = 1e-10  # Smaller probabilities may be mostly rounding error, and so have no smooth logarithm.


class Probabilities:
    """Call it with the values of `names`. It raises ValueError where they cannot be solved."""

    def __init__(self, model: Model, names: Sequence[str], trials: Observations, resolution: float) -> None:
        self._size = len(trials)
        self._conditions = []
        for levels, rows in trials.split():
            own = slots(model, names, levels)
            self._conditions.append((rows, _Alike(model.at(levels), own, trials.take(rows), resolution)))

    def __call__(self, values: Sequence[float]) -> np.ndarray:
        if len(self._conditions) == 1:
            return self._conditions[0][1](values)
        out = np.empty(self._size)
        for rows, condition in self._conditions:
            out[rows] = condition(values)
        return out

    @property
    def exact(self) -> bool:
        """Whether every result so far came from a closed form, and so does not depend on the resolution."""
        return all(condition.exact for _, condition in self._conditions)


def slots(model: Model, names: Sequence[str], levels: Levels) -> dict[str, int]:
    """For each free field, which of `names` sets it in this condition."""
    found = {}
    for index, name in enumerate(names):
        path, _, level = name.partition("[")
        if level:
            by = attrgetter(path)(model)
            if str(by.levels[by.levels.index(levels[by.column])]) != level[:-1]:
                continue
        found[path] = index
    return found


class _Batch(NamedTuple):
    """Observations of one kind and one prior. `places` says where their results go, unless they are all."""

    term: Term
    places: np.ndarray | None
    asked: Asked


class _Alike:
    """The trials that share every parameter. It remembers recent results, as most moves leave it unchanged."""

    def __init__(self, model: Model, slots: dict[str, int], trials: Observations, resolution: float) -> None:
        self._build = setter(model, {path: place for place, path in enumerate(slots)})
        self._slots = slots
        self._resolution = resolution
        self._horizon = float(np.clip(trials.time.max(), 0.01, LONGEST_DECISION))
        typical = 2 * np.median(np.abs(trials.coherence)) or np.inf
        size = math.ceil(_COHERENCES * resolution)
        self._coherences, which, self._weights = lattice(trials.coherence, size, typical)
        odds = _prior_odds(model, slots, trials)
        self._priors, prior, prior_weights = lattice(odds, math.ceil(_PRIORS * resolution))
        if len(prior) > 1:  # A trial stands on every pair of a coherence and a prior near its own.
            self._weights = (prior_weights[:, None] * self._weights).reshape(-1, len(trials))
            nearby = len(which)
            which = np.tile(which, (len(prior), 1))
            prior = prior.repeat(nearby, axis=0)
        columns = which.ravel(), np.tile(trials.choice, len(which)), np.tile(trials.time, len(which))
        self._batches: list[list[_Batch]] = [[] for _ in self._priors]
        for index, batches in enumerate(self._batches):
            for kind in np.flatnonzero(np.bincount(trials.kind)):
                member = np.broadcast_to((prior == index) & (trials.kind == kind), which.shape).ravel()
                if member.any():
                    places = None if member.all() else np.flatnonzero(member)
                    batches.append(_Batch(TERMS[kind], places, Asked(*(each[member] for each in columns))))
        self.exact = len(self._weights) == 1
        self._recent = lru_cache(8)(self._solve)

    def __call__(self, values: Sequence[float]) -> np.ndarray:
        return self._recent(*[values[index] for index in self._slots.values()])

    def _solve(self, *values: float) -> np.ndarray:
        model = self._build(values)
        model.decision._check()
        parts: np.ndarray = np.empty(self._weights.size)
        for prior, batches in zip(self._priors.tolist(), self._batches, strict=True):
            observer = Observer(model, prior)
            drifts = observer.drifts(self._coherences)
            passage = Passage(observer.decision, drifts, self._horizon, self._resolution, observer.shift)
            for term, places, asked in batches:
                part = term.probability(Solved(observer, passage), asked)
                if places is None:
                    parts = part
                else:
                    parts[places] = part
            self.exact &= not passage.gridded
        if len(self._weights) == 1:
            return parts
        # The logarithm is nearly quadratic in the drift, so it is the better one to interpolate.
        parts = parts.reshape(self._weights.shape)
        logs = (self._weights * np.log(np.maximum(parts, _RESOLVED))).sum(axis=0)
        plain = np.maximum((self._weights * parts).sum(axis=0), 0)
        return np.where(parts.min(axis=0) > _RESOLVED, np.exp(logs), np.maximum(plain, parts.min(axis=0)))


def _prior_odds(model: Model, slots: dict[str, int], trials: Observations) -> np.ndarray:
    """Each trial's prior log odds, or one zero for all where they make no difference."""
    freed = any(f"decision.{name}" in slots for name in PRIOR_MECHANISMS)
    if not freed and not uses_prior(model, reports=False):
        return np.zeros(1)
    if np.isnan(trials.prior).any():
        raise ValueError("Some trials have no prior; fill it in (0.5 is even), or select those that have one")
    return prior_log_odds(trials.prior)
