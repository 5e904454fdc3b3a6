"""Step a Model's diffusion to each trial's decision."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.threads import ordered_map
from lipsim.model import LONGEST_DECISION, MT, Model

from .accumulator import TILE, Walks, accumulate
from .mt import Pools
from .noise import Draws, Purpose
from .pool_counts import count_law

GAUSSIAN_OVERSHOOT = 0.5825971579390107
"""−ζ(½)/√(2π): the mean distance, in step SDs, by which a Gaussian random walk passes a bound."""

_BLOCK = 8192
_NO_POOLS, _NO_PATHS, _NO_BEGIN = np.empty((0, 2, 3)), np.empty(0, np.float32), np.empty(0, np.int64)


class Condition:
    """The trials that share one value of every parameter, ready to be stepped and replayed."""

    def __init__(self, model: Model, rows: np.ndarray, table: pd.DataFrame, draws: Draws, dt: float) -> None:
        self.model, self.rows, self.key, self.dt = model, rows, draws.key, dt
        decision, deadline = model.decision, model.task.deadline
        _check_step(model, dt)
        self.coherence = table["coherence"].to_numpy()[rows if len(rows) < len(table) else slice(None)]
        self.pools = Pools(model.evidence, dt) if isinstance(model.evidence, MT) else None
        # Each of these is one number, or one for each trial.
        self._drift = decision.drift_bias + draws.normal(Purpose.DRIFT, rows, decision.drift_sd)
        self._start = decision.start + draws.centred(Purpose.START, rows, decision.start_range)
        self._variance = self.pools.pooling_variance(self.coherence) if self.pools else 1.0
        self._overshoot = self.pools.overshoot(self.coherence) if self.pools else GAUSSIAN_OVERSHOOT
        self._must_decide = math.ceil(LONGEST_DECISION / dt) + 2  # Beyond any deadline or duration.
        self._last_step: Any = self._must_decide if deadline is None else math.floor(deadline / dt + 1e-9) + 1
        if "duration" in table:
            steps = np.rint(table["duration"].to_numpy()[rows] / dt)
            self._last_step = np.where(np.isnan(steps), self._last_step, steps)
        tiles = int(np.max(self._last_step)) // TILE + 1
        self._heights = decision.heights(dt * np.arange(tiles * TILE + 1)).astype(np.float32)
        self._lowest = np.minimum.reduceat(self._heights[1:], np.arange(tiles) * TILE)

    def run(
        self, part: slice, paths: np.ndarray = _NO_PATHS, path_begin: np.ndarray = _NO_BEGIN
    ) -> tuple[np.ndarray, np.ndarray]:
        """The steps taken and final x of some of these trials. Given `paths`, it also writes every x."""
        coherence, dt = self.coherence[part], self.dt
        drift, start, variance, overshoot, last_step = (
            values[part] if isinstance(values, np.ndarray) else values
            for values in (self._drift, self._start, self._variance, self._overshoot, self._last_step)
        )
        # With `gain` and the decay, the mean of a leaky accumulator is exact at every step.
        leak = self.model.decision.leak * dt
        gain = -math.expm1(-leak) / leak if leak else 1.0
        if self.pools:
            laws, weight = count_law(self.pools.mean_counts(coherence), self.pools.burst), self.pools.weight
        else:
            laws, weight, drift = _NO_POOLS, 0.0, drift + self.model.evidence.k * coherence
        floats = (start, drift * (dt * gain), np.sqrt(variance * dt) * gain, overshoot * math.sqrt(dt))
        walks = Walks(
            self.rows[part].astype(np.int32),
            np.full(len(coherence), last_step, np.int32),
            *(np.full(len(coherence), values, np.float32) for values in floats),
        )
        decay, weight = np.array([math.exp(-leak), weight * gain], np.float32)
        bounds = (self._heights, self._lowest)
        steps, final = accumulate(
            self.key, walks, decay, *bounds, laws, weight, self._must_decide, paths, path_begin
        )
        if not steps.all():
            raise ValueError(
                f"This model leaves trials undecided after {LONGEST_DECISION:g} s; "
                "lower the bound or the leak, or give the task a deadline"
            )
        return steps, final


def _check_step(model: Model, dt: float) -> None:
    height, leak = float(model.decision.heights(0.0)), abs(model.decision.leak)
    longest = min(height**2 / 4, 0.2 / leak if leak else math.inf)
    if dt > longest:
        raise ValueError(
            f"Steps of {dt:g} s are too coarse for a bound of {height:g} and a leak of {leak:g}; "
            f"set dt to at most {longest:.2g}"
        )


def decide(
    conditions: list[Condition], trials: int, threads: int | None, advance: Callable[[int], object]
) -> tuple[np.ndarray, np.ndarray]:
    """Every trial's number of steps and its choice."""
    steps, choice = np.empty(trials, np.int32), np.empty(trials, np.int64)

    def run(job: tuple[Condition, slice]) -> int:
        condition, part = job
        rows = condition.rows[part]
        steps[rows], final = condition.run(part)
        choice[rows] = ~np.signbit(final)
        return len(rows)

    jobs = [(each, slice(i, i + _BLOCK)) for each in conditions for i in range(0, len(each.rows), _BLOCK)]
    for done in ordered_map(run, jobs, threads):
        advance(done)
    return steps, choice
