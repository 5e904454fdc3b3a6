"""Decision variables as values at equal shares of each trial's decision time, so that any can be stretched."""

from typing import NamedTuple, Self

import numpy as np

from lipsim._support.jit import kernel
from lipsim.recording import Trace

KNOTS = 64
SHARES = ((np.arange(KNOTS) + 0.5) / KNOTS).astype(np.float32)


class Paths(NamedTuple):
    """What some trials show. Before the decision they stand at `start`, and after it at `end`.

    values: [trial, knot], the mean over each equal part of the decision.
    time: each trial's decision time.
    """

    values: np.ndarray
    start: np.ndarray
    end: np.ndarray
    time: np.ndarray

    @classmethod
    def of(cls, trace: Trace, column: int | None = None) -> Self:
        """From a simulation's `truth["x"]`, or one accumulator of it."""
        x = (trace.values if column is None else trace.values[:, column]).astype(float)
        first = trace.offsets[:-1]
        steps = trace.count - 1
        integral = np.append(0, np.cumsum((x[1:] + x[:-1]) / 2))
        edges = first[:, None] + steps[:, None] * np.linspace(0, 1, KNOTS + 1)
        areas = np.diff(np.interp(edges, np.arange(len(x)), integral))
        values = (KNOTS * areas / np.maximum(steps, 1)[:, None]).astype(np.float32)
        return cls(values, x[first], x[first + steps], trace.dt * np.maximum(steps, 1))

    def take(self, trials: np.ndarray) -> "Paths":
        return Paths(*(each[trials] for each in self))

    def times(self, factor: np.ndarray | float) -> "Paths":
        """With every value multiplied by a factor, which may be one for each trial."""
        factor = np.asarray(factor, np.float32)
        return Paths(self.values * factor[..., None], self.start * factor, self.end * factor, self.time)

    def means(self, trial: np.ndarray, begin: np.ndarray, width: float) -> np.ndarray:
        """The mean over windows of the decision's clock. Each has a trial and a beginning, and trials come in runs."""
        return _means(self, trial, begin, width)


@kernel
def _means(paths: Paths, trial: np.ndarray, begin: np.ndarray, width: float) -> np.ndarray:
    out = np.empty(len(trial), np.float32)
    integral = np.zeros(KNOTS + 2)
    for window, row in enumerate(trial):
        time = paths.time[row]
        if window == 0 or row != trial[window - 1]:
            for knot in range(KNOTS):
                integral[knot + 1] = integral[knot] + paths.values[row, knot] * time / KNOTS
        area = 0.0
        for sign in (-1, 1):
            edge = begin[window] + width * (sign > 0)
            place = min(max(edge / time, 0.0), 1.0) * KNOTS
            knot = int(place)
            inside = integral[knot] + (place - knot) * (integral[knot + 1] - integral[knot])
            area += sign * (
                inside + paths.start[row] * min(edge, 0.0) + paths.end[row] * max(edge - time, 0.0)
            )
        out[window] = area / width
    return out
