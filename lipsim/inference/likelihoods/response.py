"""A choice with its RT."""

import numpy as np

from .term import Asked, Columns, Solved, Term


class Response(Term):
    """The joint density of the choice and the unrounded RT."""

    timed = True

    def times(self, columns: Columns) -> np.ndarray:
        return np.where(columns.chose & ~columns.sure_offered, columns.rt, np.nan)

    def probability(self, solved: Solved, asked: Asked) -> np.ndarray:
        return solved.passage.rt_density(*asked)

    def stray(self, time: np.ndarray, low: float, high: float) -> np.ndarray:
        return ((time >= low) & (time <= high)) / (2 * (high - low))


class RespondedBy(Term):
    """The probability of the choice with an RT of at most some time, from which bins of RT are predicted."""

    timed = True

    def times(self, columns: Columns) -> np.ndarray:
        return np.full(len(columns.rt), np.nan)

    def probability(self, solved: Solved, asked: Asked) -> np.ndarray:
        return solved.passage.responded(*asked)

    def stray(self, time: np.ndarray, low: float, high: float) -> np.ndarray:
        return np.clip((time - low) / (high - low), 0, 1) / 2
