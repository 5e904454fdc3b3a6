"""The free parameters of a fit, and the coordinates in which they are searched."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lipsim._support.messages import suggest
from lipsim.model import Model
from lipsim.theory.observer import PRIOR_MECHANISMS
from lipsim.theory.prediction import check_solvable

DEFAULT_FREE = ("evidence.k", "decision.bound", "decision.non_decision")

# The likelihood depends on a spread through its square, so only there does it have a slope at zero.
_SPREADS = ("drift_sd", "start_range", "non_decision_range")
_LEAST_SPREAD = 1e-3
# The size of a substantial change, where that is not 1.
_SCALES = {"non_decision": 0.1, "non_decision_range": 0.1, "lapse": 0.1, "start": 0.3, "start_range": 0.3}
_SCALES |= {"prior_start": 0.1, "prior_drift": 0.3, "prior_growth": 0.3, "criterion": 0.3}
# Where the search gives up, since no experiment tells larger values apart.
_SEARCHED = {"k": (0, 500), "bound": (0.01, 30), "height": (0.01, 30), "leak": (-50, 50), "drift_sd": (0, 20)}


def field_of(name: str) -> str:
    """'decision.bound.height[speed]' gives 'height'."""
    return name.partition("[")[0].rpartition(".")[2]


def expand(model: Model, free: Sequence[str] | str | None) -> list[str]:
    """`free` with each `By` or bound object replaced by the numbers in it. None is the default set."""
    check_solvable(model.task, model.decision)
    if free is None:  # Without RTs nothing tells the non-decision time.
        free = list(DEFAULT_FREE if model.task.duration is None else DEFAULT_FREE[:2])
        free += ["decision.criterion"] * (model.task.sure_target is not None)
        free += [f"decision.{name}" for name in PRIOR_MECHANISMS if getattr(model.decision, name)]
    known = [name for name in model.parameters() if name.startswith(("decision.", "evidence.k"))]
    names: list[str] = []
    for wanted in [free] if isinstance(free, str) else free:
        found = [name for name in known if name == wanted or name.startswith((f"{wanted}.", f"{wanted}["))]
        if not found and wanted in model.parameters():
            raise ValueError(f"{wanted} does not enter the likelihood of choices and RTs; drop it from free")
        if not found:
            raise ValueError(
                f"The model has no numeric parameter {wanted!r} to fit; {suggest(wanted, known)}"
            )
        names += found
    if not names:
        raise ValueError(f"No parameter is free; name some, such as {list(DEFAULT_FREE)}")
    return list(dict.fromkeys(names))


class Space:
    """Search coordinates: logarithms of heights, squares of spreads, and other values as they are."""

    def __init__(self, model: Model, names: list[str], limits: Mapping[str, tuple[float, float]]) -> None:
        allowed = model.limits()
        asked: dict[str, tuple[float, float]] = {}
        for key, pair in limits.items():
            covered = set(expand(model, key)) & set(names)
            if not covered or np.shape(pair) != (2,):
                raise ValueError(f"limits must map a free parameter to (low, high), not {key!r} to {pair!r}")
            asked |= dict.fromkeys(covered, pair)
        self.names = names
        self.logged = np.array([allowed[name].open_low for name in names])
        self.squared = np.array([field_of(name) in _SPREADS for name in names])
        self.unit = np.array([_SCALES.get(field_of(name), 1.0) for name in names])
        ends = np.array(
            [asked.get(name, _SEARCHED.get(field_of(name), (-math.inf, math.inf))) for name in names]
        )
        self.lowest = np.maximum(
            ends[:, 0], [allowed[name].low + 1e-6 * allowed[name].open_low for name in names]
        )
        self.highest = np.minimum(ends[:, 1], [allowed[name].high for name in names])
        for name in np.array(names)[~(self.lowest < self.highest)]:
            raise ValueError(f"The limits of {name} leave it no room; give (low, high), or drop it from free")
        self.low = self._coordinates(
            np.maximum(self.lowest, np.where(self.squared, _LEAST_SPREAD, -math.inf))
        )
        self.high = self._coordinates(self.highest)

    def _coordinates(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=np.where(self.squared, values**2, values), where=self.logged)

    def point(self, values: np.ndarray) -> np.ndarray:
        """The nearest searched point to these parameter values."""
        return np.clip(self._coordinates(np.clip(values, self.lowest, self.highest)), self.low, self.high)

    def values(self, point: np.ndarray) -> np.ndarray:
        values = np.exp(point, out=point.copy(), where=self.logged)
        return np.sqrt(point, out=values, where=self.squared)

    def scale(self, point: np.ndarray) -> np.ndarray:
        """The size of a substantial move from `point`."""
        return np.where(self.logged, 1, np.maximum(np.abs(point), self.unit ** (1 + self.squared)))
