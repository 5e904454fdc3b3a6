"""Ratings of confidence: drawn for single trials, and solved together with choices and RTs."""

import math
from functools import cached_property
from typing import cast

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.random import Generator

from lipsim.model import Model, Ratings

from ..passage.piecewise import Piecewise, gauss_legendre
from ..passage.solution import Solution
from ..race.solution import RaceSolution
from .observer import SIGNS, Observer

_PROBES = 6  # In each of the solver's cells, to find where ratings change.
_PEDESTAL = 0.3  # Densities are interpolated in the logarithm, which a share near 0 would make rough.


def reported(model: Model, certainty: np.ndarray, random: Generator) -> np.ndarray:
    """The column `confidence` for these log odds of being correct: a rating, or else the probability itself."""
    ratings = model.decision.ratings
    if ratings is None:
        return (1 + np.tanh(certainty / 2)) / 2
    steps = np.searchsorted(ratings.criteria, random.normal(certainty, ratings.noise))
    lapses = random.random(len(steps)) < ratings.lapse
    steps[lapses] = random.integers(ratings.count, size=lapses.sum())
    return np.array(ratings.values)[steps]


def at_least(ratings: Ratings, certainty: np.ndarray) -> np.ndarray:
    """[criterion, ...]: the probability that these log odds pass each criterion once the noise is added."""
    from scipy.special import ndtr  # Slow to import, and most models have no ratings.

    return ndtr(np.add.outer(np.negative(ratings.criteria), certainty) / ratings.noise)


class Rated(Solution):
    """A solution whose every drift is split by rating. Its `which` is rating·len(passage.drifts) + which."""

    def __init__(self, passage: Solution, observer: Observer) -> None:
        self.ratings = cast(Ratings, passage.decision.ratings)
        drifts = np.tile(passage.drifts, self.ratings.count)
        super().__init__(passage.decision, drifts, passage.horizon, passage.resolution, passage.shift)
        self._passage = passage
        self._observer = observer
        self._curves = np.arange(2 * len(passage.drifts))[:, None]

    def place(self, which: np.ndarray, rating: np.ndarray) -> np.ndarray:
        """The `which` here of a drift and a rating, which counts from 0."""
        return rating * len(self._passage.drifts) + which

    @cached_property
    def density(self) -> Piecewise:
        times = self._times()
        density = self._passage.density(self._curves, times)
        shares = self._shares(times)
        raised = Piecewise.through(times, (density * (shares + _PEDESTAL)).reshape(-1, len(times))).terms
        pedestal = _PEDESTAL * Piecewise.through(times, density).terms
        return Piecewise(times, raised - np.tile(pedestal, (len(shares), 1, 1)))

    def _times(self) -> np.ndarray:
        """The solver's times, and more wherever the log odds are near a criterion for their speed and noise."""
        edges = self._passage.density.edges
        decision = self.decision
        index = np.linspace(0, len(edges) - 1, _PROBES * (len(edges) - 1) + 1)
        probes = np.exp(np.interp(index, np.arange(len(edges)), np.log(edges)))
        typical = decision.heights(probes)
        if not decision.signed:
            typical = np.maximum(typical - decision.start - decision.drift_bias * probes, 0)
        # In a race, the loser's spread blurs the log odds further.
        spread = math.sqrt(self.ratings.noise**2 + (1 / decision.variance - 1) / 4)
        margins = np.subtract.outer(self.ratings.criteria, self._observer.certainty(SIGNS, typical, probes))
        moves = np.abs(np.diff(np.arcsinh(margins / spread))).max(axis=(0, 1))
        clock = index + np.append(0, 4 * self.resolution * moves.cumsum())
        return np.interp(np.arange(math.floor(clock[-1]) + 1), clock, probes)

    def _shares(self, times: np.ndarray) -> np.ndarray:
        """[rating, curve, time]: the probability of each rating, given the side and the decision time."""
        observer = self._observer
        if not isinstance(self._passage, RaceSolution):
            certainty = observer.certainty(SIGNS, self.decision.heights(times), times)
            return self._between(at_least(self.ratings, certainty))[:, self._curves[:, 0] % 2]
        race = self._passage.decision
        farthest = race.first_height - race.start + abs(race.drift_bias) * times + 6 * np.sqrt(times)
        cuts = observer.distances(self.ratings.criteria, times, farthest)
        curves, place = self._passage.pair.distinct(mirrored=not observer.prior)
        sides = curves[:, 0] % 2
        x, weights = self._passage.pair.endings(curves, times, cuts[sides])
        passing = at_least(self.ratings, observer.certainty(SIGNS[sides, None], x, times[:, None]))
        weights += 1e-300
        return self._between(np.einsum("ijkl,jkl->ijk", passing, weights) / weights.sum(axis=-1))[:, place]

    def _between(self, passing: np.ndarray) -> np.ndarray:
        """From the probability of passing each criterion to that of each rating, lapses included."""
        lapse = self.ratings.lapse
        return lapse / self.ratings.count - (1 - lapse) * np.diff(passing, axis=0, prepend=1, append=0)

    def reported(self, which: np.ndarray, choice: np.ndarray, duration: np.ndarray) -> np.ndarray:
        curves = np.arange(2 * len(self.drifts))

        def table(times: np.ndarray) -> np.ndarray:
            ends = self.crossed(curves, times[:, None]) + self._unfinished(times).reshape(len(times), -1)
            return ends + self.decision.lapse / 2 * (ends[:, curves ^ 1] - ends)

        return self.across_durations(table, 2 * which + choice, duration)

    def _unfinished(self, times: np.ndarray) -> np.ndarray:
        """[time, rating, drift, side]: the probability of reaching no bound by then, and of this report."""
        passage = self._passage
        decision = self.decision
        farthest = decision.heights(times)
        if decision.leak >= 0 and not self.shift:
            speed = np.abs(self.drifts).max() + 5 * decision.drift_sd
            reach = abs(decision.start) + decision.start_range / 2 + speed * times + 5 * np.sqrt(times)
            farthest = np.minimum(farthest, reach)
        series = passage.surviving_within(farthest, times)
        cuts = self._observer.distances(self.ratings.criteria, times, farthest)
        # Each stretch between criteria has its own points, so even sharp criteria are integrated well.
        ends = np.tile(farthest[:, None], (2, 1, 1))
        edges = np.concatenate([0 * ends, cuts, ends], axis=-1)
        count = (5 + (farthest / np.sqrt(times)).max()) * (0.5 + 0.7 * math.sqrt(self.resolution))
        points, weights = gauss_legendre(math.ceil(count))
        widths = np.diff(edges)[..., None]
        x = (edges[..., :-1, None] + widths * points).reshape(2, len(times), -1)  # [side, time, point]
        shares = self._between(
            at_least(self.ratings, self._observer.certainty(SIGNS[:, None], x, times[:, None]))
        )
        shares *= (widths * weights).reshape(x.shape)
        places = SIGNS[:, None] * x / np.maximum(ends, 1e-30)
        density = chebvander(places, series.shape[-1] - 1) @ series.transpose(0, 2, 1)
        return (shares.transpose(1, 2, 0, 3) @ np.maximum(density, 0)).transpose(1, 2, 3, 0)
