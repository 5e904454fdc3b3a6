"""One likelihood to maximise, and the search for its highest peak."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lipsim._numerics.optimise import Optimum, attempt, maximise
from lipsim._numerics.space import Parameter, Space
from lipsim.model import Model

from ..likelihoods.cuts import Cut
from ..likelihoods.likelihood import Likelihood
from ..likelihoods.observations import Observations
from ..likelihoods.outliers import LEAST_SHARE, Outliers
from ..likelihoods.response import Response
from .parameters import DEFAULT_FREE, Limits, plain_fields, searched
from .starting import Guesses

RESOLUTIONS = (0.6, 1.2, 2.4, 4.8, 9.6)
"""The solver's grids, from the one that is searched to the finest."""

_ABSORBING = 0.05  # A larger share of outliers may stand in for a missing term, and hide its gain.
_NEAR = 6.0  # A start this close to the best log likelihood may still pass it.


@dataclass(frozen=True)
class Problem:
    model: Model
    free: tuple[str, ...]
    limits: Limits
    trials: Observations
    outliers: tuple[Outliers, ...]
    cuts: tuple[Cut, ...] = ()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Solutions that it has cached are not sent to other processes."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def space(self) -> Space:
        """The model's free parameters, and then the fitted shares of outliers."""
        fitted = [each.name for each in self.outliers if each.fitted]
        shares = [Parameter(name, LEAST_SHARE, 0.5, 0.05, "root") for name in fitted]
        return Space([*searched(self.model, self.free, self.limits, self.trials), *shares])

    def likelihood(self, resolution: float) -> Likelihood:
        return Likelihood(self.model, self.free, self.trials, self.outliers, self.cuts, resolution)

    @cached_property
    def scores(self) -> Likelihood:
        return self.likelihood(RESOLUTIONS[0])

    @cached_property
    def _guesses(self) -> Guesses:
        return Guesses(self.model, self.free, self.trials, any(each.share for each in self.outliers))

    def _point(self, values: np.ndarray, share: float | None = None) -> np.ndarray:
        shares = [each.share for each in self.outliers if each.fitted]
        return self.space.point(np.append(values, [share, *shares[1:]] if share else shares))

    def _total(self, point: np.ndarray) -> float:
        logs = attempt(self.scores, self.space.values(point))
        return -math.inf if logs is None else logs.sum()

    def improve(self, estimates: Mapping[str, float], needed: float = -math.inf) -> "Peak | None":
        """The peak above a related problem's estimates, or None if they are not valid here."""
        guessed = self._point(self._guesses.values())
        fresh = dict(zip(self.space.names, self.space.values(guessed), strict=True))
        points = [self.space.point(np.array([estimates.get(name, fresh[name]) for name in fresh]))]
        if estimates.get("outliers", 0) > _ABSORBING:
            points.append(guessed)
        valid = [point for point in points if self._total(point) > -math.inf]
        found = [maximise(self.scores, self.space, point, tolerance=0.02, needed=needed) for point in valid]
        return Peak(self, max(found, key=lambda optimum: optimum.log_likelihood)) if found else None

    def search(self, found: Optimum | None = None) -> "Peak":
        """The highest peak, from starts that the data suggest, the model's own values, and any `found` before."""
        peaks: list[Optimum] = []

        def best() -> Optimum:
            return max(peaks, key=lambda peak: peak.log_likelihood + 1e-3 * peak.converged)

        def ascend(point: np.ndarray) -> None:
            known = [peak for peak in peaks if peak.converged]
            needed = best().log_likelihood if peaks else -math.inf
            peaks.append(maximise(self.scores, self.space, point, known=known, needed=needed))

        fitted = self.outliers[0].fitted
        guessed = self._point(self._guesses.values())
        for point in [found.point, guessed] if found else [guessed]:
            if self._total(point) > -math.inf:  # The fixed parameters may rule it out.
                ascend(point)
        for values, share in self._guesses.others():
            point = self._point(values, share if fitted else None)
            # With a small, fixed share of outliers, a start that leans on them is seldom near a peak.
            reach = self._reach(best()) if peaks and share and not fitted else -math.inf
            if self._total(point) > reach:
                ascend(point)
        given = self._point(self._guesses.given)
        if not peaks:
            ascend(given)
        elif self._worth_trying(given, best()):
            ascend(self._approach(given, guessed, best()))
        for point in self._other_delays(best()):
            ascend(point)
        return Peak(self, best())

    def _reach(self, best: Optimum) -> float:
        """The log likelihood below which a start is not worth following."""
        return best.log_likelihood - 0.05 * len(self.trials) - 40

    def _worth_trying(self, given: np.ndarray, best: Optimum) -> bool:
        """The start from the data is an estimate of the simplest model's parameters, but of no others."""
        estimated = all(name.partition("[")[0] in DEFAULT_FREE for name in self.free)
        sound = estimated and best.converged and not best.blocked[: len(self.free)].any()
        return self._total(given) > (best.log_likelihood if sound else -math.inf)

    def _approach(self, given: np.ndarray, guessed: np.ndarray, best: Optimum) -> np.ndarray:
        """Where nearly every trial is an outlier the likelihood shows no way up, so move toward the data."""
        for _ in range(3):
            nearer = (given + guessed) / 2
            if self._total(given) > best.log_likelihood - 0.5 * len(self.trials):
                break
            if self._total(nearer) > -math.inf:
                given = nearer
        return given

    def _other_delays(self, best: Optimum) -> Iterator[np.ndarray]:
        """Starts with other non-decision times, where they may lead higher.

        Each fast RT is either a decision or an outlier, which makes a peak for each gap among them.
        """
        named = plain_fields(self.model, self.free)
        delays = [index for index, field in enumerate(named) if field == "non_decision"]
        if not delays or not any(each.share for each in self.outliers) or not self.trials.of(Response).any():
            return
        values = self.space.values(best.point)
        own = values[delays].mean()
        origin = self._point(self._guesses.values(own))
        tried = np.union1d(self._guesses.delays(own), own)
        points = np.array([best.point + self._point(self._guesses.values(delay)) - origin for delay in tried])
        if (usual := self.outliers[0]).fitted:  # The share must account for the RTs that come too early.
            early = np.searchsorted(np.sort(self.trials.time), 1.03 * tried) / len(self.trials)
            shares = np.where(tried > own, early * usual.high / tried.clip(0.01), 0)
            points[:, len(self.free)] = np.maximum(points[:, len(self.free)], np.sqrt(shares / 2))
        points = self.space.within(points)
        totals = np.array([self._total(point) for point in points])
        padded = np.concatenate([[-math.inf], totals, [-math.inf]])
        rising = np.where(tried > own, totals > padded[:-2], totals > padded[2:])
        hopeful = (tried != own) & (rising | (totals > best.log_likelihood - _NEAR))
        for index in np.flatnonzero(hopeful & (totals > self._reach(best))):
            yield points[index]


class Peak(NamedTuple):
    problem: Problem
    optimum: Optimum

    @property
    def values(self) -> np.ndarray:
        return self.problem.space.values(self.optimum.point)

    @property
    def estimates(self) -> dict[str, float]:
        return dict(zip(self.problem.space.names, self.values.tolist(), strict=True))

    @property
    def log_likelihood(self) -> float:
        return self.optimum.log_likelihood
