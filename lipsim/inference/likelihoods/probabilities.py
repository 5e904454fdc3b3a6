"""A model's probability of each observation, as a function of its free parameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

import numpy as np

from lipsim.model import By, Diffusion, Model, Race
from lipsim.model.parts import at_levels, setter
from lipsim.theory.belief.observer import Observer
from lipsim.theory.belief.ratings import Rated
from lipsim.theory.passage.solution import Solution

from .observations import Levels, Observations
from .placement import Placement, share_solutions
from .shown import OwnEvidence
from .term import Solved

# These act after the decision. Many steps of a search move only them, and need no new solution.
_AFTERWARD = ("decision.non_decision", "decision.lapse", "decision.ratings", "decision.criterion")


class Probabilities:
    """Call it with the values of `names`. It raises ValueError where they cannot be solved."""

    def __init__(self, model: Model, names: Sequence[str], trials: Observations, resolution: float) -> None:
        self._doubted = np.flatnonzero(trials.doubt)
        self._doubt = trials.doubt[self._doubted]
        if len(self._doubted):  # These are also solved with the stimulus on the other side.
            mirrored = trials.take(self._doubted)
            trials = trials.joined(replace(mirrored, coherence=-mirrored.coherence))
        self._size = len(trials)
        self._conditions = []
        model, trials = share_solutions(model, names, trials)
        for levels, rows in trials.split(list(model.levels())):
            own = slots(model, names, levels)
            self._conditions.append(
                (rows, _Alike(at_levels(model, levels), own, trials.take(rows), resolution))
            )

    def __call__(self, values: Sequence[float]) -> np.ndarray:
        found = self._solved(values)
        if not len(self._doubted):
            return found
        own, mirrored = np.split(found.copy(), [-len(self._doubted)])
        own[self._doubted] += self._doubt * (mirrored - own[self._doubted])
        return own

    def _solved(self, values: Sequence[float]) -> np.ndarray:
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
    """Which of `names` sets each free number in this condition. A `By` is one number there, and loses its label."""
    found = {}
    for index, name in enumerate(names):
        path, _, label = name.partition("[")
        if not label or not isinstance(by := attrgetter(path)(model), By):
            found[name] = index
        elif by.label(levels) == label[:-1]:
            found[path] = index
    return found


def _place(*key: object) -> list[Solution]:
    """A place for the solution that this key describes."""
    return []


# All fits share these few, which bounds their memory. A solution for each trial's own evidence is far larger.
_recall_steady = lru_cache(64)(_place)
_recall_driven = lru_cache(4)(_place)


class _Alike:
    """The trials of one condition. It remembers recent results, as most moves leave them unchanged."""

    def __init__(self, model: Model, slots: dict[str, int], trials: Observations, resolution: float) -> None:
        self._slots = slots
        self._placement = (Placement if trials.stimuli is None else OwnEvidence)(
            model, slots, trials, resolution
        )
        self._paths = [*(name for name in slots if "[" not in name), *self._placement.paths]
        self._build = setter(model, {path: place for place, path in enumerate(self._paths)})
        self._nodes = lru_cache(2)(self._placement.nodes)
        self._recent = lru_cache(8)(self._solve)
        self._key = object()
        # The paths of other rules, such as a user's own, may depend on any of their fields.
        recall = _recall_steady if trials.stimuli is None else _recall_driven
        self._recall = recall if type(model.decision) in (Diffusion, Race) else _place
        self._shaping = [place for place, path in enumerate(self._paths) if not path.startswith(_AFTERWARD)]
        self.exact = True

    def __call__(self, values: Sequence[float]) -> np.ndarray:
        return self._recent(*[values[index] for index in self._slots.values()])

    def _solve(self, *values: float) -> np.ndarray:
        placement = self._placement
        numbers = placement.terms | dict(zip(self._slots, values, strict=True))
        terms = [numbers[name] for name in placement.terms]
        nodes = self._nodes(*terms)
        numbers |= placement.intercepts(numbers)
        answers: np.ndarray = np.empty(nodes.size)
        for node, batches in nodes.each:
            own = [node.get(path, numbers[path]) for path in self._paths]
            model = self._build(own)
            model.decision._check()
            observer = Observer(model, node["prior"])
            known = self._recall(self._key, node["prior"], *terms, *(own[place] for place in self._shaping))
            if known:
                passage = known.pop().reported_by(observer.decision)
            else:
                passage = placement.solution(nodes, batches, observer)
            for term, places, asked, rating in batches:
                if rating is None:
                    part = term.probability(Solved(observer, passage), asked)
                else:
                    rated = Rated(passage, observer)
                    asked = asked._replace(which=rated.place(asked.which, rating))
                    part = term.probability(Solved(observer, rated), asked)
                if places is None:
                    answers = part
                else:
                    answers[places] = part
            if passage.gridded:
                known.append(passage)
            self.exact &= nodes.exact and not passage.gridded
        return nodes.combine(answers)
