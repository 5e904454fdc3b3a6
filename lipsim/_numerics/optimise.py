"""Maximise a sum of log likelihoods within limits, and measure its curvature there."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .parameters import Space

Scores = Callable[[np.ndarray], np.ndarray]

_MOST_STEPS = 200
_NUDGE = 1e-6


@dataclass(frozen=True)
class Summit:
    """Where a climb ended. `information` is the sum of the trials' outer products of gradients."""

    point: np.ndarray
    height: float
    converged: bool
    blocked: np.ndarray
    information: np.ndarray


def attempt(scores: Scores, values: np.ndarray) -> np.ndarray | None:
    """The scores, or None where the model does not exist or cannot be solved."""
    try:
        return scores(values)
    except ValueError:
        return None


def climb(
    scores: Scores, space: Space, point: np.ndarray, known: Summit | None = None, enough: float = 1e-6
) -> Summit:
    """Quasi-Newton ascent from a valid point.

    It stops when a step promises less than `enough`, or on nearing the `known` summit.
    The trials' own gradients give the curvature from the first step (Berndt, Hall, Hall & Hausman 1974),
    so this takes several times fewer evaluations than a general optimiser. BFGS refines it near the top.
    """
    logs = scores(space.values(point))
    earlier: tuple[np.ndarray, np.ndarray] | None = None
    walled, gain = False, np.inf
    for _ in range(_MOST_STEPS):
        scale, height = space.scale(point), logs.sum()
        slopes = _gradients(scores, space, point, logs, scale)
        gradient, information = slopes.sum(axis=1), slopes @ slopes.T
        fresh = earlier is None or gain > 0.002 * len(logs) + 1
        if fresh:
            curvature = information
        elif earlier is not None:
            curvature = _bfgs(curvature, point - earlier[0], earlier[1] - gradient)
        blocked = np.where(gradient > 0, point >= space.high, point <= space.low)
        if walled:  # Parameters also limit each other, as a bound does the starting point.
            probes = np.clip(point + np.diag(1e-3 * scale * np.sign(gradient)), space.low, space.high)
            blocked |= [attempt(scores, space.values(probe)) is None for probe in probes]
        step = _newton_step(space, point, scale, gradient, curvature, blocked)
        promised = gradient @ step
        if promised < enough:
            return Summit(point, height, True, blocked, information)
        if (
            known
            and height < known.height
            and (point - known.point) @ information @ (point - known.point) < 3
        ):
            return known

        moved, tried, walled = _line_search(scores, space, point, step, height, promised)
        if tried is not None:
            earlier, point, logs, gain = (point, gradient), moved, tried, tried.sum() - height
        elif fresh or promised < 1e-3:  # Less than that is lost in the likelihood's rounding error.
            return Summit(point, height, promised < 1e-3, blocked, information)
        else:
            earlier = None
    return Summit(point, logs.sum(), False, blocked, information)


def _line_search(
    scores: Scores, space: Space, point: np.ndarray, step: np.ndarray, height: float, promised: float
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """A higher point along `step` and its scores (None if there is none), and whether a try was invalid."""
    longest = 0.7 / np.abs(step / space.scale(point)).max()
    size, best, best_logs, best_gain, walled = min(1, longest), point, None, 0.0, False
    for _ in range(20):
        moved = np.clip(point + size * step, space.low, space.high)
        tried = attempt(scores, space.values(moved))
        walled |= tried is None
        gain = -np.inf if tried is None else tried.sum() - height
        if gain > max(0.05 * size * promised, best_gain):
            best, best_logs, best_gain = moved, tried, gain
            # Far from the top the trials' gradients overstate the curvature, and the step is too short.
            if gain < 0.75 * size * promised or not 1 <= size < longest:
                break
            size = min(2.5 * size, longest)
        elif best_logs is not None:
            break
        else:
            size *= 0.4
    return best, best_logs, walled


def _gradients(
    scores: Scores, space: Space, point: np.ndarray, logs: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """[parameter, trial], by one-sided differences."""
    slopes = np.zeros((len(point), len(logs)))
    for i in range(len(point)):
        for nudge in (_NUDGE * scale[i], -_NUDGE * scale[i]):
            moved = point.copy()
            moved[i] += nudge
            if (
                space.low[i] <= moved[i] <= space.high[i]
                and (tried := attempt(scores, space.values(moved))) is not None
            ):
                slopes[i] = (tried - logs) / nudge
                break
    return slopes


def _bfgs(curvature: np.ndarray, moved: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """Powell's damping keeps the update positive definite."""
    expected = curvature @ moved
    assumed, found = moved @ expected, moved @ fall
    if not assumed > 0:
        return curvature
    if found < 0.2 * assumed:
        fall = expected + 0.8 * assumed / (assumed - found) * (fall - expected)
    return curvature - np.outer(expected, expected) / assumed + np.outer(fall, fall) / (moved @ fall)


def _newton_step(
    space: Space,
    point: np.ndarray,
    scale: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    held: np.ndarray,
) -> np.ndarray:
    """The step of the parameters that are not held, nor pushed past a limit that they sit on."""
    damped = curvature + np.diag(1e-2 / scale**2)  # Directions without information stay put.
    while True:
        step = np.linalg.solve(np.where(held | held[:, None], np.eye(len(point)), damped), gradient * ~held)
        outward = ((step < 0) & (point <= space.low)) | ((step > 0) & (point >= space.high))
        if not outward.any():
            return step
        held = held | outward


def observed_information(scores: Scores, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Minus the Hessian of the log likelihood, by central differences. A step of 0 leaves a parameter out."""

    def bend(move: np.ndarray) -> float:
        up, down = attempt(scores, values + move), attempt(scores, values - move)
        return np.nan if up is None or down is None else twice - up.sum() - down.sum()

    twice, moves, varied = 2 * scores(values).sum(), np.diag(steps), np.flatnonzero(steps)
    bends = np.zeros(moves.shape)
    for i in varied:
        bends[i, i] = bend(moves[i])
    for i, j in itertools.combinations(varied, 2):
        bends[i, j] = bends[j, i] = (bend(moves[i] + moves[j]) - bends[i, i] - bends[j, j]) / 2
    return np.divide(bends, np.outer(steps, steps), out=bends, where=np.outer(steps, steps) > 0)
