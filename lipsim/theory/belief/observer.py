"""A decision rule on trials of one prior: how the prior biases it, what it believes, and when it opts out."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from lipsim.model import Model

from ..passage.diffusion import Passage
from .odds import START_BEYOND_BOUND, posterior_log_odds, prior_bias

PRIOR_MECHANISMS = ("prior_start", "prior_drift", "prior_growth")
SURE = 2
"""Stands beside choices 0 and 1 for the sure target."""

SIGNS = np.array([[-1.0], [1.0]])
"""The sign of x on each side."""


def uses_prior(model: Model, reports: bool = True) -> bool:
    """Whether a trial's prior changes what the model does, or with `reports` the probability that it reports."""
    biased = any(getattr(model.decision, name) for name in PRIOR_MECHANISMS)
    judges = model.task.sure_target is not None or model.decision.ratings is not None
    return biased or judges or (reports and model.task.confidence)


class Observer:
    """`model` has no `By`, and `prior` is in nats. Here x includes the prior's bias, as a simulated path does.

    `decision` has the bias at time 0 in its start and drift. `shift` is what it gains later, or None.
    """

    def __init__(self, model: Model, prior: float) -> None:
        self.model = model
        self.prior = prior
        self.decision = model.decision.among(model.task.n_targets)
        self._growth = prior * model.decision.prior_growth
        self._first = self._growth * float(prior_bias(model, 0.0)) if self._growth else 0.0
        offset = prior * self.decision.prior_start + self._first
        # The growing bias does not leak, so the drift makes up for what its first value would lose.
        push = prior * self.decision.prior_drift + self.decision.leak * self._first
        if offset or push:
            start = self.decision.start + offset
            if abs(start) + self.decision.start_range / 2 >= self.decision.first_height:
                raise ValueError(START_BEYOND_BOUND)
            bias = self.decision.drift_bias + push
            self.decision = self.decision.replace({"start": start, "drift_bias": bias})

    @property
    def shift(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return self._grown if self._growth else None

    def _grown(self, times: np.ndarray) -> np.ndarray:
        return self._growth * prior_bias(self.model, times) - self._first

    def drifts(self, coherences: np.ndarray) -> np.ndarray:
        return self.model.evidence.k * coherences + self.decision.choice_bias

    def certainty(self, sign: np.ndarray, distance: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The log odds that the choice is correct, at x = sign·distance."""
        return sign * posterior_log_odds(self.model, sign * distance, times, self.prior)

    def limits(self, times: np.ndarray) -> np.ndarray:
        """[side, time]: the sure target is taken when x ends between these. They stop at the bounds."""
        return (
            SIGNS
            * self.distances([self.decision.criterion or 0], times, self.decision.heights(times))[..., 0]
        )

    def distances(self, criteria: Sequence[float], times: np.ndarray, farthest: np.ndarray) -> np.ndarray:
        """[side, time, criterion]: how far from 0 the log odds reach each criterion, but at most `farthest`."""
        ends = np.tile(farthest[:, None], (2, 1, len(criteria)))
        return _root(
            lambda far: self.certainty(SIGNS[:, None], far, times[:, None]) - criteria, 0 * ends, ends
        )

    def wagered(
        self, passage: Passage, which: np.ndarray, outcome: np.ndarray, duration: np.ndarray
    ) -> np.ndarray:
        """The probability of each outcome (0, 1 or SURE) on a trial that offers the sure target."""

        def outcomes(times: np.ndarray) -> np.ndarray:
            curves = 2 * np.arange(len(passage.drifts))[:, None]
            crossed = np.array([passage.crossed(curves + side, times) for side in (0, 1)])
            unsure = np.array([self._unsure_crossings(passage, curves, side, times) for side in (0, 1)])
            low, high = passage.surviving(self.limits(times).T, times, above=True).T
            lower = 1 - crossed[1] - low - unsure[0]
            upper = crossed[1] - unsure[1] + high
            swapped = self.decision.lapse / 2 * (upper - lower)
            table = np.array([lower + swapped, upper - swapped, low - high + unsure.sum(axis=0)])
            return table.reshape(-1, len(times)).T

        return passage.across_durations(outcomes, outcome * len(passage.drifts) + which, duration)

    def _unsure_crossings(
        self, passage: Passage, curves: np.ndarray, side: int, times: np.ndarray
    ) -> np.ndarray:
        """[drift, time]: the probability of having reached this bound at a moment when it was not sure enough."""

        def margin(at: np.ndarray) -> np.ndarray:
            return self.certainty(SIGNS[side], self.decision.heights(at), at) - self.decision.criterion

        edges = passage.density.edges
        unsure = margin(edges) < 0
        if not unsure.any():
            return np.zeros((len(curves), len(times)))
        cells = np.flatnonzero(unsure[1:] != unsure[:-1])
        rising = np.where(unsure[cells], 1, -1)
        changes = _root(lambda at: rising * margin(at), edges[cells], edges[cells + 1])
        cuts = np.minimum(np.concatenate([[0], changes, [math.inf]])[:, None, None], times)
        return np.diff(passage.crossed(curves + side, cuts), axis=0)[int(not unsure[0]) :: 2].sum(axis=0)


def _root(rising: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Where each of several rising functions passes zero between `low` and `high`, or else the nearer end."""
    for _ in range(4):
        points = np.linspace(low, high, 17)
        values = rising(points)
        pair = np.clip((values < 0).sum(axis=0), 1, 16) + np.reshape([-1, 0], (2,) + (1,) * low.ndim)
        low, high = np.take_along_axis(points, pair, 0)
        below, above = np.take_along_axis(values, pair, 0)
    inside = (below < 0) & (above >= 0)
    return low + (high - low) * np.divide(below, below - above, out=1.0 * (above < 0), where=inside)
