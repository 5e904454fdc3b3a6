"""Means, bands and decision times, from a filter's distributions [step, state, trial]."""

import numpy as np

from lipsim._numerics.estimates import Z95
from lipsim.theory.filter.passes import Filter

_TAILS = (0.025, 0.975)


def summarise(
    run: Filter, posterior: np.ndarray, step: np.ndarray, trial: np.ndarray
) -> dict[str, np.ndarray]:
    """The mean, the 95% band and the chance of being positive, at these steps of these trials."""
    chances = posterior[step, :, trial].astype(float).clip(min=0) + 1e-30
    chances /= chances.sum(axis=1, keepdims=True)
    x = run.x[step].astype(float)
    half = (x[:, 2] - x[:, 1]) / 2
    lower = x - half[:, None]
    upper = x + half[:, None]
    # A finished decision stays where it met the bound, which may have been higher then.
    arrivals = np.maximum(np.diff(posterior[:, [0, -1]].astype(float), axis=0, prepend=0), 0) + 1e-30
    heights = run.grid.midway[: len(posterior), None, None]
    total, first, second = ((arrivals * heights**power).cumsum(axis=0)[step, :, trial] for power in range(3))
    centre = first / total
    reach = np.maximum(2 * np.sqrt(np.maximum(second / total - centre**2, 0)), half[:, None])
    x[:, [0, -1]] = centre * [-1, 1]
    lower[:, [0, -1]] = x[:, [0, -1]] - reach
    upper[:, [0, -1]] = x[:, [0, -1]] + reach
    below = chances.cumsum(axis=1)
    rows = np.arange(len(step))
    mean = (chances * x).sum(axis=1)
    band = []
    for tail in _TAILS:
        state = (below < tail).sum(axis=1)
        share = 1 - (below[rows, state] - tail) / chances[rows, state]
        band.append(lower[rows, state] + share * (upper - lower)[rows, state])
    return {
        "mean": mean,
        "low": np.minimum(band[0], mean),
        "high": np.maximum(band[1], mean),
        "positive": (chances * (x > 0)).sum(axis=1),
    }


def decision_times(run: Filter, posterior: np.ndarray, error: float) -> dict[str, np.ndarray]:
    """Each trial's median and interval. Where a bound may not have been reached, they end with the trial.

    error: the standard error of the non-decision time, which moves all decision times together.
    """
    middle, low, high = time_quantiles(run, posterior, np.array([0.5, *_TAILS]))
    return {
        "decision_time": middle,
        "low": np.maximum(middle - np.hypot(middle - low, Z95 * error), 0),
        "high": middle + np.hypot(high - middle, Z95 * error),
        "reached": posterior[:, [0, -1]].sum(axis=1)[run.steps - 1, np.arange(len(middle))].clip(0, 1),
    }


def time_quantiles(run: Filter, posterior: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """[level, trial], of the decision time."""
    reached = np.maximum.accumulate(posterior[:, 0] + posterior[:, -1], axis=0).astype(float)
    trials = np.arange(len(run.steps))
    step = np.minimum((reached < levels[:, None, None]).sum(axis=1), run.steps - 1)
    before = reached[step - 1, trials]
    within = np.clip((levels[:, None] - before) / np.maximum(reached[step, trials] - before, 1e-12), 0, 1)
    return run.grid.times[step - 1] + within * run.grid.durations[step]


def path_values(run: Filter, states: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The decision variable along sampled states [draw, trial, step], spread evenly over each state's cell."""
    steps = np.arange(len(run.x))
    x = run.x[steps, states] + (run.x[:, 2] - run.x[:, 1]) * (random.random(states.shape) - 0.5)
    ended = (states == 0) | (states == run.x.shape[1] - 1)
    height = run.grid.midway[ended.argmax(axis=2)][..., None]
    return np.where(ended, np.where(states == 0, -height, height), x)
