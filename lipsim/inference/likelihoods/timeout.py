"""No response by the deadline."""

import numpy as np

from .term import Asked, Columns, Solved, Term

_STRAY_TIMEOUTS = 1e-4  # The least share of outliers that time out, so that no timeout is impossible.


class Timeout(Term):
    """The probability that the RT exceeds the deadline."""

    timed = True

    def times(self, columns: Columns) -> np.ndarray:
        return np.where(columns.timed_out, columns.deadline, np.nan)

    def probability(self, solved: Solved, asked: Asked) -> np.ndarray:
        return solved.passage.unanswered(asked.which, asked.time)

    def stray(self, time: np.ndarray, low: float, high: float) -> np.ndarray:
        return np.clip((high - time) / (high - low), _STRAY_TIMEOUTS, 1)
