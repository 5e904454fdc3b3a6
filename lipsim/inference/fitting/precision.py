"""How exactly a peak is known: the grid that it needs, and bounds that have no upper end."""

import copy

import numpy as np

from lipsim._numerics.optimise import attempt, maximise
from lipsim.theory.solvers import usual_tolerance

from ..likelihoods.likelihood import Likelihood
from ..likelihoods.response import Response
from .parameters import plain_fields
from .problem import RESOLUTIONS, Peak

_SIGNIFICANT = 1.92  # The loss of log likelihood at the end of a 95% interval.
_SETTLED = 0.125  # The gain from moving half a standard error.


def refine(peak: Peak) -> tuple[Peak, Likelihood, float, bool]:
    """The peak on a grid that a finer one agrees with.

    Also that finer likelihood, which curvature needs; the peak's own resolution; and whether they did agree.
    """
    problem = peak.problem
    resolution = RESOLUTIONS[0]
    scores = problem.scores
    if scores.exact:
        return peak, scores, resolution, True
    fitted = problem.model.replace({name: peak.estimates[name] for name in problem.free})
    per_trial = usual_tolerance(fitted.decision) / 10
    for finer_resolution in RESOLUTIONS[1:]:
        finer = problem.likelihood(finer_resolution)
        logs = attempt(finer, peak.values)
        if logs is None:
            break
        scores = finer
        if abs(logs.sum() - peak.log_likelihood) < 0.01 + per_trial * len(logs):
            return peak, scores, resolution, True
        resolution = finer_resolution
        peak = Peak(problem, maximise(finer, problem.space, peak.optimum.point))
        # Each change of the evidence leaves a corner in the density, so its value settles long after its peak does.
        if problem.trials.stimuli is not None and peak.log_likelihood - logs.sum() < _SETTLED:
            return peak, scores, resolution, True
    return peak, scores, resolution, False


def endless_bounds(peak: Peak, resolution: float) -> np.ndarray:
    """Which bounds could be three times as high without a significant loss of likelihood.

    Without RTs, a bound that is seldom reached leaves the likelihood flat on that side alone, which its
    curvature at the peak does not show.
    """
    problem = peak.problem
    endless = np.zeros(len(problem.free), bool)
    fields = [] if problem.trials.of(Response).any() else plain_fields(problem.model, problem.free)
    for index, field in enumerate(fields):
        if field not in ("bound", "height"):
            continue
        scores = problem.likelihood(resolution)
        pinned = copy.deepcopy(problem.space)
        point = peak.optimum.point.copy()
        point[index] += np.log(3) if pinned.logged[index] else 2 * point[index]
        pinned.low[index] = pinned.high[index] = point[index]
        logs = attempt(scores, pinned.values(point))
        top = peak.log_likelihood
        loss = np.inf if logs is None else top - logs.sum()
        if _SIGNIFICANT < loss < 10 * _SIGNIFICANT:  # The other parameters may make up for it.
            loss = top - maximise(scores, pinned, point, tolerance=0.05).log_likelihood
        endless[index] = loss <= _SIGNIFICANT
    return endless
