"""Standard errors from the curvature of a log likelihood at its maximum."""

import itertools
from typing import NamedTuple

import numpy as np

from .optimise import Optimum, Scores, attempt
from .space import Space


class Uncertainty(NamedTuple):
    """An error is NaN for a parameter that is `limited`, and infinite for one that is `unknown`."""

    covariance: np.ndarray
    errors: np.ndarray
    limited: np.ndarray
    unknown: np.ndarray
    scale: np.ndarray  # The size that each error should be judged against.


def uncertainty(scores: Scores, space: Space, optimum: Optimum, step: float = 0.25) -> Uncertainty:
    """The inverse of the observed information, with the parameters on a limit held there.

    step: of the differences, in standard errors. A quarter is far above a numerical solver's rounding error,
        and usually still within the quadratic region.
    """
    point = optimum.point
    values = space.values(point)
    scale = np.where(space.logged, values, np.maximum(np.abs(values), space.unit))
    slopes = space.slopes(values)
    outer = optimum.information / np.outer(slopes, slopes)
    room = np.minimum(values - space.lowest, space.highest - values)
    limited = optimum.blocked | (point <= space.low) | (point >= space.high)
    steps = np.minimum.reduce([step / np.sqrt(np.diag(outer) + 1e-30), 0.03 * scale, room]) * ~limited
    information = _observed_information(scores, values, steps)
    limited |= np.isnan(np.diag(information))
    covariance, unknown = _invert(np.nan_to_num(information), outer, scale, ~limited)
    errors = np.where(unknown, np.inf, np.where(limited, np.nan, np.sqrt(np.abs(np.diag(covariance)))))
    return Uncertainty(covariance, errors, limited, unknown, scale)


def _observed_information(scores: Scores, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Minus the Hessian of the log likelihood, by central differences. A step of 0 leaves a parameter out."""

    def bend(move: np.ndarray) -> float:
        up = attempt(scores, values + move)
        down = attempt(scores, values - move)
        return np.nan if up is None or down is None else twice - up.sum() - down.sum()

    twice = 2 * scores(values).sum()
    moves = np.diag(steps)
    varied = np.flatnonzero(steps)
    bends = np.zeros(moves.shape)
    for i in varied:
        bends[i, i] = bend(moves[i])
    for i, j in itertools.combinations(varied, 2):
        bends[i, j] = bends[j, i] = (bend(moves[i] + moves[j]) - bends[i, i] - bends[j, j]) / 2
    return np.divide(bends, np.outer(steps, steps), out=bends, where=np.outer(steps, steps) > 0)


def _invert(
    information: np.ndarray, outer: np.ndarray, scale: np.ndarray, varied: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance, and which parameters take part in a direction that the data do not constrain.

    Along such a direction the curvature is not positive, or no single trial's likelihood changes.
    """
    unknown = varied & (np.minimum(np.diag(information), np.diag(outer)) * scale**2 < 1e-4)
    covariance = np.full(information.shape, np.nan)
    known = np.flatnonzero(varied & ~unknown)
    block = np.ix_(known, known)
    for matrix in (outer, information):
        norms = np.outer(*[np.sqrt(np.diag(matrix)[known])] * 2)
        sizes, directions = np.linalg.eigh(matrix[block] / norms)
        flat = sizes < 1e-6
        unknown[known] |= (directions[:, flat] ** 2).sum(axis=1) > 1e-3
    covariance[block] = (directions[:, ~flat] / sizes[~flat]) @ directions[:, ~flat].T / norms
    covariance[unknown] = np.nan
    covariance[:, unknown] = np.nan
    return covariance, unknown
