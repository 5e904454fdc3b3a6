"""Where diffusion stops: Wald's martingale along simulated paths, and the mean end point of each wager."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.resources import check_memory
from lipsim._support.tables import Result
from lipsim.model import LONGEST_DECISION, Model
from lipsim.recording import Recording

from ..prediction import predict
from .increments import GaussianIncrements, martingale

_DURATIONS = 40
_LEVELS = 100


@dataclass(frozen=True, repr=False, eq=False)
class StoppedMartingale(Result):
    """`paths` [trial, time] of Z, each held from its decision on, with their `mean` and its `se`."""

    coherence: float
    time: np.ndarray
    paths: np.ndarray
    mean: np.ndarray
    se: np.ndarray

    def headline(self) -> str:
        return f"Wald's martingale at a coherence of {self.coherence:g}"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"time": self.time, "mean": self.mean, "se": self.se})


def stopped_martingale(rec: Recording, drift: float, until: float = 1.5) -> StoppedMartingale:
    """Z(t) = exp(θ₁·x(min(t, T))), with θ₁ = −2·drift, for diffusion that stops at the decision time T.

    Its mean stays at 1 if `drift` is the true one, k·C. `rec` is a simulation with `truth=True`, of one
    signed coherence.

    >>> model = ls.Model(ls.Dots([0.064]), ls.Gaussian(13.4), ls.Diffusion(0.7))
    >>> rightward = ls.simulate(model, 400, seed=1, truth=True).select("coherence > 0")
    >>> z = stopped_martingale(rightward, drift=13.4 * 0.064)
    """
    if "x" not in rec.truth or rec.trials["coherence"].nunique() != 1 or rec.truth["x"][0].ndim > 1:
        raise ValueError("The martingale needs diffusion at one signed coherence, simulated with truth=True")
    x = rec.truth["x"]
    if not 0 < until <= LONGEST_DECISION:
        raise ValueError(f"until is a time from 0 to {LONGEST_DECISION:g} s, not {until!r}")
    check_memory(8 * len(x) * until / x.dt, "These paths", "select fewer trials, or lower until")
    steps = np.arange(round(until / x.dt) + 1)
    increments = GaussianIncrements(drift)
    paths = np.empty((len(x), len(steps)))
    for trial, path in enumerate(paths):
        held = martingale(x[trial][: len(steps)], 0, increments)  # M(θ₁) = 1, so the steps' number drops out.
        path[: len(held)] = held
        path[len(held) :] = held[-1]
    mean = paths.mean(axis=0)
    # A block at a time, so that no second copy of the paths is made.
    squares = sum(((block - mean) ** 2).sum(axis=0) for block in np.array_split(paths, 1 + len(paths) // 50))
    se = np.sqrt(squares / (len(paths) - 1) / len(paths))
    return StoppedMartingale(rec.trials["coherence"].iloc[0], steps * x.dt, paths, mean, se)


def wager_end_points(model: Model) -> pd.Series:
    """The mean of the final decision variable on trials with a sure target, for choice 0, "sure" and choice 1.

    It averages over the task's coherences and durations. The bound must be flat and beyond the limits of
    opting out, and the two directions equally likely. Lapses are left out.

    >>> print(wager_end_points(ls.preset("wager"))[1].round(3))
    0.899
    """
    prediction = predict(model)
    task = model.task
    if task.sure_target is None or task.prior != 0.5:
        raise ValueError("End points need a task with a sure target and an even prior")
    shares = (np.arange(_DURATIONS) + 0.5) / _DURATIONS
    time = np.unique(task.durations(shares))
    bound = model.decision.heights(time)
    low, high = prediction.observer.limits(time)
    if np.ptp(model.decision.heights([0, *time])) or (high >= bound).any():
        raise ValueError("End points need a flat bound at which the sure target is never taken")
    coherence = np.outer([-1, 1], task.coherences).reshape(-1, 1)
    means = {}
    for name, side, bottom, top in ((0, -1, -bound, low), ("sure", 0, low, high), (1, 1, high, bound)):
        x = bottom + (top - bottom) * (np.arange(_LEVELS)[:, None, None] + 0.5) / _LEVELS
        mass = prediction.surviving(coherence, x, time) * (top - bottom) / _LEVELS
        absorbed = abs(side) * prediction.crossed(coherence, int(side > 0), time)
        means[name] = ((mass * x).sum() + (side * bound * absorbed).sum()) / (mass.sum() + absorbed.sum())
    return pd.Series(means)
