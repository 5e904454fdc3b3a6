"""Which real trials and units a twin copies, when it has other numbers of them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from lipsim._support.checks import whole
from lipsim.analysis.core.drift import session_order
from lipsim.model.parameters import MOST_UNITS
from lipsim.recording import Recording

_MOST_TRIALS = 1_000_000


class Layout(NamedTuple):
    """A twin's trials and units as rows of the real tables, and its trains, sorted by trial and then unit.

    trial, unit: each train's, in the twin. `source` is the real train that it copies.
    """

    rows: np.ndarray
    units: np.ndarray
    trial: np.ndarray
    unit: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, rec: Recording) -> Self:
        """The recording's own."""
        spikes = rec.spikes
        rows = np.arange(len(rec.trials))
        return cls(rows, np.arange(len(rec.units)), spikes.trial, spikes.unit, np.arange(len(spikes)))

    def in_order(self, rec: Recording) -> Self:
        """With the trials in order of time, so that a longer session drifts as the real one did."""
        return self._take_trials(session_order(rec.trials))

    def among(self, trains: np.ndarray) -> Self:
        """With only these trains."""
        return self._replace(trial=self.trial[trains], unit=self.unit[trains], source=self.source[trains])

    def only(self, units: np.ndarray) -> Self:
        """With these units, and the trials on which any was recorded."""
        trains = self._matrix()[:, units]
        kept = np.flatnonzero(np.diff(trains.indptr))
        return self._from_matrix(trains[kept], self.rows[kept], self.units[units])

    def singly(self, units: np.ndarray) -> bool:
        """Whether no two of these units share a trial."""
        return bool(np.bincount(self.trial[np.isin(self.unit, units)]).max() == 1)

    def with_trials(self, number: int, random: Generator) -> Self:
        return self._take_trials(draw_evenly(len(self.rows), number, random))

    def with_units(self, number: int, among: np.ndarray, random: Generator) -> Self:
        """A copy joins its unit's trials. If units were recorded singly, it gets a copy of those instead."""
        units = among[draw_evenly(len(among), number, random)]
        if not self.singly(among):
            return self.only(units)
        by_unit = self._matrix()[:, units].tocsc().tocoo()
        rows = self.rows[by_unit.row]
        return type(self)(rows, self.units[units], np.arange(len(rows)), by_unit.col, by_unit.data - 1)

    def _take_trials(self, trials: np.ndarray) -> Self:
        return self._from_matrix(self._matrix()[trials], self.rows[trials], self.units)

    def _matrix(self) -> csr_array:
        """[trial, unit]: one more than the source of each train."""
        return csr_array((self.source + 1, (self.trial, self.unit)), (len(self.rows), len(self.units)))

    @classmethod
    def _from_matrix(cls, matrix: csr_array, rows: np.ndarray, units: np.ndarray) -> Self:
        trains = matrix.sorted_indices().tocoo()
        return cls(rows, units, trains.row, trains.col, trains.data - 1)


def draw_evenly(size: int, number: int, random: Generator) -> np.ndarray:
    """So many of range(size), in order. None is drawn again until all have been."""
    return np.sort(np.resize(random.permutation(size), number))


def check_size(trials: int | None, units: int | None) -> None:
    for name, value, most in (("trials", trials, _MOST_TRIALS), ("units", units, MOST_UNITS)):
        if value is not None:
            whole(name, value, most)
