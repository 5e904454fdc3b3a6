"""Diffusion under each trial's own evidence."""

import math
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Self

import numpy as np

from lipsim.model import Decision

from .drive import DrivenSolution
from .propagation import Course, Propagation
from .superposed import Superposed

_FRAME = 0.05  # Steps are this times a power of 2, so that they divide the usual frames and intervals.
# Steps in a typical trial at a resolution of 1. A choice alone needs fewer, and an RT after impulses more.
_STEPS_FOR_CHOICES = 24
_STEPS_FOR_RTS = 64
_STEPS_FOR_IMPULSES = 110


class DrivenDiffusion(DrivenSolution):
    """RTs and set durations each take their own passes over the trials."""

    def _step(self, steps: int) -> float:
        return _FRAME * 2.0 ** math.floor(math.log2(self.drive.typical / (steps * self.resolution * _FRAME)))

    def _passes(
        self, trials: np.ndarray, counts: np.ndarray, ends: np.ndarray, step: float
    ) -> Iterator[tuple[float, Propagation]]:
        """The passes whose weighted sum is the solution, each with its share."""
        points, shares = np.zeros(1), np.ones(1)
        if self.decision.drift_sd > 1e-6:
            points, shares = np.polynomial.hermite_e.hermegauss(math.ceil(11 * math.sqrt(self.resolution)))
        for extra, share in zip(self.decision.drift_sd * points, shares / shares.sum(), strict=True):
            course = Course(self, trials, counts, ends, step, extra)
            for states, weight in course.sizes():
                yield share * weight, Propagation(course, states)

    def _timed_steps(self) -> tuple[float, np.ndarray]:
        """The step for RTs, and how many slots each trial needs."""
        step = self._step(_STEPS_FOR_IMPULSES if self.drive.discrete else _STEPS_FOR_RTS)
        return step, np.ceil(self.latest / step).astype(np.int64) + 5

    def reported_by(self, decision: Decision) -> Self:
        """The non-decision time also sets how far each trial is followed."""
        fresh = type(self)(decision, self.drifts, self.drive, self.resolution, self.shift)
        as_far = np.array_equal(fresh._timed_steps()[1], self._timed_steps()[1])
        return super().reported_by(decision) if as_far else fresh

    @cached_property
    def density(self) -> Superposed:
        """The density of decision times. Curve 2·which + side."""
        step, counts = self._timed_steps()
        order = np.argsort(-counts, kind="stable")
        passes = self._passes(order, counts[order], (counts[order] - 1) * step, step)
        weights = reduce(np.add, (share * each.sharpened() for share, each in passes))
        first = np.empty_like(counts)
        first[order] = counts[order].cumsum() - counts[order]
        # Slot j holds the step that ends at j·step.
        return Superposed.splines(2, step, -step / 2, first, counts, weights)

    def chosen(self, which: np.ndarray, duration: np.ndarray) -> np.ndarray:
        """The probability of reporting choice 1 when the experimenter ends the stimulus."""
        step = self._step(_STEPS_FOR_CHOICES)
        order = np.argsort(-duration, kind="stable")
        counts = np.maximum(np.rint(duration[order] / step + 1e-6), 1).astype(np.int64) + 1
        upper = np.zeros(len(which))
        for share, each in self._passes(which[order], counts, duration[order], step):
            upper[order] += share * each.above_zero()
        return upper.clip(0, 1) + self.decision.lapse * (0.5 - upper.clip(0, 1))
