"""Slow changes of a unit's rate over the session, which would read as VarCE."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from .counting import Counts
from .grouping import Groups, chunks, ratio

_TESTED_STRETCHES = 6
_FALSE_ALARMS = 0.01  # The chance that any unit of a steady recording is called drifting.
_DEFAULT_STRETCHES, _SHORTEST_STRETCH = 20, 3


def session_order(trials: pd.DataFrame) -> np.ndarray:
    """Each trial's rank in time: by `clock_zero` within a session if that is known, or else by row."""
    if "clock_zero" not in trials:
        return np.arange(len(trials))
    session = pd.factorize(trials["session"])[0] if "session" in trials else np.zeros(len(trials))
    return np.argsort(np.lexsort((trials["clock_zero"], session)))


def split_into_stretches(counts: Counts, cells: Groups, detrend: bool | int) -> Groups:
    """Cut each cell into stretches of consecutive trials, so that each has its own mean removed."""
    if not isinstance(detrend, int | np.integer) or detrend < 0:
        raise ValueError(f"detrend must be True, False or a number of stretches, not {detrend!r}")
    if not detrend:
        return cells
    size = np.bincount(cells.index)
    stretches = np.clip(size // _SHORTEST_STRETCH, 1, _DEFAULT_STRETCHES if detrend is True else detrend)
    order = np.lexsort((session_order(counts.trials)[counts.trial], cells.index))
    cell = cells.index[order]
    rank = np.arange(len(order)) - (size.cumsum() - size)[cell]
    index = np.empty_like(cells.index)
    index[order] = (stretches.cumsum() - stretches)[cell] + rank * stretches[cell] // size[cell]
    return Groups(index, cells.table.iloc[np.repeat(np.arange(len(cells)), stretches)].reset_index(drop=True))


class DriftTest:
    """Whether a unit's residuals differ between six equal parts of its session.

    Without drift, each part's (Σ residual)²/Σ residual² is about χ² with one degree of freedom.
    """

    def __init__(self, counts: Counts) -> None:
        self._counts, self._rank = counts, session_order(counts.trials)
        self._first, self._last = np.full(len(counts.units), len(self._rank)), np.full(len(counts.units), -1)
        for rows in chunks(len(counts.trial)):
            np.minimum.at(self._first, counts.unit[rows], self._rank[counts.trial[rows]])
            np.maximum.at(self._last, counts.unit[rows], self._rank[counts.trial[rows]])
        self._sums = np.zeros((2, len(counts.units) * _TESTED_STRETCHES))

    def add(self, rows: slice, residual: np.ndarray) -> None:
        """Take in each train's residual, summed over bins."""
        unit = self._counts.unit[rows].astype(np.int64)
        elapsed = self._rank[self._counts.trial[rows]] - self._first[unit]
        slot = unit * _TESTED_STRETCHES + elapsed * _TESTED_STRETCHES // (self._last - self._first + 1)[unit]
        self._sums += [np.bincount(slot, residual**power, self._sums.shape[1]) for power in (1, 2)]

    def drifting(self) -> np.ndarray:
        total, squares = self._sums.reshape(2, -1, _TESTED_STRETCHES)
        chance = chdtrc(_TESTED_STRETCHES - 1, ratio(total**2, squares, 0).sum(1))
        return chance < _FALSE_ALARMS / len(chance)
