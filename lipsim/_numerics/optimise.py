"""Maximise a sum of log likelihoods within limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .space import Space

Scores = Callable[[np.ndarray], np.ndarray]
"""Each trial's log likelihood at these parameter values. It raises ValueError where there is no model."""

_MOST_STEPS = 200
_NUDGE = 1e-6


@dataclass(frozen=True)
class Optimum:
    """Where a search ended.

    blocked: the parameters that a limit holds back.
    information: the sum of the trials' outer products of gradients.
    """

    point: np.ndarray
    log_likelihood: float
    converged: bool
    blocked: np.ndarray
    information: np.ndarray


def attempt(scores: Scores, values: np.ndarray) -> np.ndarray | None:
    """The scores, or None where the model does not exist or cannot be solved."""
    try:
        return scores(values)
    except ValueError:
        return None


def maximise(
    scores: Scores,
    space: Space,
    point: np.ndarray,
    *,
    known: Sequence[Optimum] = (),
    tolerance: float = 1e-6,
    needed: float = -math.inf,
) -> Optimum:
    """Quasi-Newton ascent from a valid point, until a step promises less than `tolerance`.

    The trials' own gradients give the curvature from the first step (Berndt, Hall, Hall & Hausman 1974),
    so this takes several times fewer evaluations than a general optimiser. BFGS refines it near the top.

    known: optima found before. The search returns one as soon as it is, or would step, within a standard error.
    needed: it gives up once this log likelihood is clearly out of reach.
    """
    logs = scores(space.values(point))
    earlier: tuple[np.ndarray, np.ndarray] | None = None
    met_invalid = False
    gain = np.inf
    for _ in range(_MOST_STEPS):
        scale = space.scale(point)
        total = logs.sum()
        slopes = _gradients(scores, space, point, logs, scale)
        gradient = slopes.sum(axis=1)
        information = slopes @ slopes.T
        fresh = earlier is None or gain > 0.002 * len(logs) + 1
        if fresh:
            curvature = information
        elif earlier is not None:
            curvature = _bfgs(curvature, point - earlier[0], earlier[1] - gradient)
        blocked = np.where(gradient > 0, point >= space.high, point <= space.low)
        if met_invalid:  # Parameters also limit each other, as a bound does the starting point.
            probes = space.within(point + np.diag(1e-3 * scale * np.sign(gradient)))
            blocked |= [attempt(scores, space.values(probe)) is None for probe in probes]
        damping = np.diag(1e-2 / scale**2)  # Directions without information stay put.
        step = _newton_step(space, point, gradient, curvature + damping, blocked)
        promised = gradient @ step  # Twice what a quadratic would gain.
        hopeless = promised < 2 and total + 3 * promised + 0.5 < needed
        if promised < tolerance or hopeless:
            return Optimum(point, total, promised < tolerance, blocked, information)
        for other in known:
            apart = point - other.point
            nearest = min(apart @ information @ apart, (apart + step) @ information @ (apart + step))
            if total < other.log_likelihood and nearest < 1:
                return other

        moved, tried, met_invalid = _line_search(scores, space, point, step, total, promised)
        if tried is not None:
            earlier = (point, gradient)
            gain = tried.sum() - total
            point = moved
            logs = tried
        elif fresh or promised < 1e-3:  # Less than that is lost in the likelihood's rounding error.
            return Optimum(point, total, promised < 1e-3, blocked, information)
        else:
            earlier = None
    return Optimum(point, logs.sum(), False, blocked, information)


def _line_search(
    scores: Scores, space: Space, point: np.ndarray, step: np.ndarray, total: float, promised: float
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """A higher point along `step` and its scores (None if there is none), and whether a try was invalid."""
    longest = 0.7 / np.abs(step / space.scale(point)).max()
    size = min(1, longest)
    best = point
    best_logs = None
    best_gain = 0.0
    met_invalid = False
    for _ in range(20):
        moved = space.within(point + size * step)
        tried = attempt(scores, space.values(moved))
        met_invalid |= tried is None
        gain = -np.inf if tried is None else tried.sum() - total
        if gain > max(0.05 * size * promised, best_gain):
            best = moved
            best_logs = tried
            best_gain = gain
            # Far from the top the trials' gradients overstate the curvature, and the step is too short.
            if gain < 0.75 * size * promised or not 1 <= size < longest:
                break
            size = min(2.5 * size, longest)
        elif best_logs is not None:
            break
        else:
            size *= 0.4
    return best, best_logs, met_invalid


def _gradients(
    scores: Scores, space: Space, point: np.ndarray, logs: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """[parameter, trial], by one-sided differences."""
    slopes = np.zeros((len(point), len(logs)))
    for i in range(len(point)):
        for nudge in (_NUDGE * scale[i], -_NUDGE * scale[i]):
            moved = point.copy()
            moved[i] += nudge
            allowed = space.low[i] <= moved[i] <= space.high[i]
            if allowed and (tried := attempt(scores, space.values(moved))) is not None:
                slopes[i] = (tried - logs) / nudge
                break
    return slopes


def _bfgs(curvature: np.ndarray, moved: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """Powell's damping keeps the update positive definite."""
    expected = curvature @ moved
    assumed = moved @ expected
    found = moved @ fall
    if not assumed > 0:
        return curvature
    if found < 0.2 * assumed:
        fall = expected + 0.8 * assumed / (assumed - found) * (fall - expected)
    return curvature - expected[:, None] * expected / assumed + fall[:, None] * fall / (moved @ fall)


def _newton_step(
    space: Space, point: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """The step of the parameters that are not held, nor pushed past a limit that they sit on."""
    while True:
        step = np.linalg.solve(
            np.where(held | held[:, None], np.eye(len(point)), curvature), gradient * ~held
        )
        outward = ((step < 0) & (point <= space.low)) | ((step > 0) & (point >= space.high))
        if not outward.any():
            return step
        held = held | outward
