"""A choice after a duration that the experimenter sets."""

import numpy as np

from .term import Columns, Solved, Term


class Forced(Term):
    """The probability of the choice: by a bound, or else by the sign of the decision variable."""

    def times(self, columns: Columns) -> np.ndarray:
        return np.where(columns.chose & ~columns.sure_offered, columns.duration, np.nan)

    def probability(
        self, solved: Solved, which: np.ndarray, choice: np.ndarray, time: np.ndarray
    ) -> np.ndarray:
        return np.abs(1 - choice - solved.passage.chosen(which, time))
