"""Wald's sequential test on a stream of shapes, with the overshoot that his formulae neglect."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.tables import Result
from lipsim.model import ShapeStream

_CELLS = 20_000  # Sums closer than the bound over this are merged at their mean, which limits the work.
_BOUND_STEP = 0.001


@dataclass(frozen=True, repr=False, eq=False)
class SPRTPerformance(Result):
    """The test's results, among the trials that decide before the shapes run out.

    accuracy, mean_shapes: the share of correct choices, and the mean number of shapes used.
    overshoot: how far past the bound the sum stops on average, in bans.
    undecided: the share of all trials that never reach the bound.
    wald_accuracy, wald_shapes: Wald's approximations, 1/(1 + 10^−bound) and bound·(2·that − 1)/mean weight.
    table: the probability of a `correct` choice and of an `error` after each number of `shapes`.
    """

    accuracy: float
    mean_shapes: float
    overshoot: float
    undecided: float
    wald_accuracy: float
    wald_shapes: float
    table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def headline(self) -> str:
        return (
            f"Accuracy {self.accuracy:.4f} after {self.mean_shapes:.3f} shapes "
            f"(without overshoot, {self.wald_accuracy:.4f} after {self.wald_shapes:.3f})"
        )


def sprt_performance(task: ShapeStream, bound: float) -> SPRTPerformance:
    """How the test does if it stops once the sum of weights reaches ±`bound` bans.

    The distribution of the sum is carried forward shape by shape, so nothing is sampled. It is exact but for
    merging sums that differ by under bound/20,000. Values are NaN if no trial can decide.

    >>> print(round(sprt_performance(ls.preset("shapes-rt").task, 0.95).accuracy, 3))
    0.936
    """
    if not isinstance(task, ShapeStream):
        raise ValueError(f"Give a ShapeStream, such as a model's .task, not {type(task).__name__}")
    if not isinstance(bound, int | float) or not 0 < bound <= 100:
        raise ValueError(f"bound must be a positive number of bans, at most 100, not {bound!r}")
    weights = np.array(task.weights)
    chances = np.divide(task.probabilities, sum(task.probabilities))
    if not weights.any():
        raise ValueError("Every shape has a weight of zero; give probabilities that differ when reversed")
    mass: np.ndarray = np.ones(1)
    sums = np.zeros(1)
    stopped = np.zeros((task.count, 3))
    for row in stopped:  # Choice 1 is correct; the other case is its mirror image.
        sums = np.add.outer(sums, weights).ravel()
        mass = np.outer(mass, chances).ravel()
        beyond = np.abs(sums) - bound
        ended = beyond > -1e-9
        row[:] = mass @ (ended & (sums > 0)), mass @ (ended & (sums < 0)), mass @ beyond.clip(0)
        sums = sums[~ended]
        mass = mass[~ended]
        if mass.sum() < 1e-14:
            break
        cell = np.rint((sums / bound + 1) * _CELLS).astype(int)
        moment = np.bincount(cell, mass * sums)
        mass = np.bincount(cell, mass)
        sums = moment[mass > 0] / mass[mass > 0]
        mass = mass[mass > 0]
    correct, error, beyond = stopped.T
    shapes = np.arange(1, task.count + 1)
    decided = float(correct.sum() + error.sum()) or math.nan
    wald = 1 / (1 + 10**-bound)
    return SPRTPerformance(
        float(correct.sum()) / decided,
        float(shapes @ (correct + error)) / decided,
        float(beyond.sum()) / decided,
        float(mass.sum()),
        wald,
        bound * (2 * wald - 1) / float(chances @ weights),
        pd.DataFrame({"shapes": shapes, "correct": correct, "error": error}),
    )


def sprt_bound(task: ShapeStream, accuracy: float) -> float:
    """The lowest bound, in steps of 0.001 ban, at which the test is at least this accurate.

    Overshoot puts it below Wald's log₁₀(accuracy/(1 − accuracy)). Accuracy rises in jumps, as the bound passes
    the sums that shapes can make, so the test may do better than asked.

    >>> print(sprt_bound(ls.preset("shapes-rt").task, 0.9))
    0.702
    """
    if not 0.5 < accuracy < 1:
        raise ValueError(f"accuracy is a fraction between 0.5 and 1, not {accuracy!r}")
    steps = math.ceil(math.log10(accuracy / (1 - accuracy)) / _BOUND_STEP)
    bounds = [round(step * _BOUND_STEP, 3) for step in range(1, steps + 1)]
    first = bisect.bisect_left(bounds, True, key=lambda b: not sprt_performance(task, b).accuracy < accuracy)
    bound = bounds[min(first, steps - 1)]
    if math.isnan(sprt_performance(task, bound).accuracy):
        raise ValueError(f"{task.count} shapes cannot give accuracy {accuracy:g}; raise the task's count")
    return bound
