"""Step a Model's accumulators to each trial's decision."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import float32

from lipsim._support.threads import ordered_map
from lipsim.model import LONGEST_DECISION, MT, SPRT, Diffusion, Model, Race
from lipsim.theory.belief.odds import posterior_log_odds, prior_bias, prior_log_odds

from ..conditions import draw_conditions
from ..noise import Draws, Purpose
from ..spikes.mt import Pools
from ..trials.stimulus import Stimulus, Stretches
from .dynamics import dynamics
from .engine import Bounds, Inputs, Walks, accumulate
from .lanes import LANES, TILE

_BLOCK, _BLOCK_WORK, _GPU_BLOCK = 8192, 5e7, 1 << 22
_NO_ROWS, _NO_VALUES = np.empty(0, np.int64), np.empty(0, float32)
_NO_TABLE = np.empty((0, 0), float32)
_NO_INPUTS = Inputs(_NO_ROWS, _NO_ROWS, _NO_TABLE, np.empty((0, 0, 3)), _NO_TABLE, _NO_VALUES, _NO_VALUES)


class Decisions(NamedTuple):
    steps: np.ndarray
    choice: np.ndarray
    final: np.ndarray  # The leading accumulator's last value, which is the bound's height if it got there.


def _part(values: Any, part: slice | np.ndarray) -> Any:
    """Many values here are either one number or an array over the condition's trials."""
    return values[part] if isinstance(values, np.ndarray) else values


class Condition:
    """The trials that share one value of every parameter, ready to be stepped and replayed."""

    def __init__(
        self,
        model: Model,
        rows: np.ndarray,
        table: pd.DataFrame,
        stretches: Stretches | None,
        draws: Draws,
        dt: float,
    ) -> None:
        self.model, self.rows, self.key, self.dt, self._stretches = model, rows, draws.key, dt, stretches

        def column(name: str, default: Any) -> Any:
            return (
                table[name].to_numpy()[rows if len(rows) < len(table) else slice(None)]
                if name in table
                else default
            )

        decision, deadline = model.decision, model.task.deadline
        self.dynamics = dynamics(model, dt)
        self.width = self.dynamics.pattern.shape[1]
        self.coherence = column("coherence", np.broadcast_to(1.0, len(rows)))
        # With two targets the sign of the coherence carries the direction.
        self.heading = column("direction", None) if model.task.targets > 2 else np.broadcast_to(1, len(rows))
        self.prior, self.reward_ratio = prior_log_odds(column("prior", 0.5)), column("reward_ratio", 1.0)
        self.pools = Pools(model, dt) if isinstance(model.evidence, MT) else None
        self._variances: Any = self.dynamics.variances
        self._overshoot: Any = self.dynamics.overshoot
        if self.pools:
            self._variances = self.pools.pooling_variances(self.coherence, self._variances)
            self._overshoot = self.pools.overshoot(self.coherence, self.dynamics.variances) * math.sqrt(dt)
        must_decide = math.ceil(LONGEST_DECISION / dt) + 2  # Beyond any deadline or duration.
        self._last_step: Any = must_decide if deadline is None else math.floor(deadline / dt + 1e-9) + 1
        if "duration" in table:
            steps = np.rint(column("duration", None) / dt)
            self._last_step = np.where(np.isnan(steps), self._last_step, steps)
        tiles = int(np.max(self._last_step)) // TILE + 1
        times = dt * np.arange(tiles * TILE + 1)
        heights = decision.heights(times).astype(float32)
        self.bounds = Bounds(heights, np.minimum.reduceat(heights[1:], np.arange(tiles) * TILE), must_decide)
        self._start: Any = self.dynamics.start
        self._drift: Any = self.dynamics.common_drift
        self._growth = _NO_VALUES
        if isinstance(decision, Diffusion):
            self._add_biases(decision, draws, times)

    def _add_biases(self, decision: Diffusion, draws: Draws, times: np.ndarray) -> None:
        self._start += draws.centred(Purpose.START, self.rows, decision.start_range)
        self._drift += (
            draws.normal(Purpose.DRIFT, self.rows, decision.drift_sd) + decision.prior_drift * self.prior
        )
        if decision.prior_growth and np.any(self.prior):
            self._growth = decision.prior_growth * prior_bias(self.model, times)
        self._start += self.prior * (decision.prior_start + self._growth[:1].sum())
        if np.max(np.abs(self._start)) >= self.bounds.heights[0]:
            raise ValueError(
                "The prior starts some trials on or beyond the bound; lower prior_start or prior_growth"
            )

    def belief(self, trials: np.ndarray | slice, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The log posterior odds for choice 1, when these of the condition's trials are at x after these steps."""
        return posterior_log_odds(self.model, x, steps * self.dt, _part(self.prior, trials))

    def stretches(self, part: slice) -> Stretches:
        if self._stretches is None:
            return Stretches.steady(self.coherence[part])
        return self._stretches.take(self.rows[part])

    def _inputs(self, part: slice) -> tuple[Inputs, np.ndarray | float]:
        """What varies from step to step, and the drift from a stimulus that does not."""
        pattern, heading, scale = self.dynamics.pattern, self.heading[part], self.dynamics.scale
        if self.pools is None and self._stretches is None and not len(self._growth):
            return _NO_INPUTS, self.coherence[part, None] * (
                pattern[heading] if len(pattern) > 2 else pattern[1]
            )
        stretches = self.stretches(part)
        heading = heading[stretches.owner]
        inputs = _NO_INPUTS._replace(first=stretches.first, begin=stretches.begin)
        if self.pools is None:
            inputs = inputs._replace(
                push=(scale * stretches.level[:, None] * pattern[heading]).astype(float32)
            )
        else:
            inputs = inputs._replace(
                push=np.zeros((len(heading), self.width), float32),
                laws=self.pools.laws(stretches.level, heading),
                weights=(self.pools.weights * (scale / self.dt)).astype(float32),
            )
        if len(self._growth):
            # The accumulator holds x plus the bias, and the bias does not leak.
            bias = self._growth[1:] - math.exp(-self.model.decision.leak * self.dt) * self._growth[:-1]
            weight = np.full(len(stretches.first) - 1, _part(self.prior, part), float32)
            inputs = inputs._replace(bias=bias.astype(float32), bias_weight=weight)
        return inputs, 0.0

    def walks(self, part: slice) -> tuple[Walks, Inputs]:
        """Some of these trials, as the accumulator takes them."""
        n, (inputs, drift) = len(self.rows[part]), self._inputs(part)
        drift = drift + np.reshape(_part(self._drift, part), (-1, 1))
        apart, together = (
            self.dynamics.step_sd * np.sqrt(_part(variance, part)) for variance in self._variances
        )
        noise = (together, 0) if self.width == 1 else (apart, (together - apart) / self.width)
        walks = Walks(
            self.rows[part].astype(np.int32),
            np.full(n, _part(self._last_step, part), np.int32),
            np.full((n, self.width), drift * self.dynamics.scale, float32),
            *(
                np.full(n, values, float32)
                for values in (_part(self._start, part), *noise, _part(self._overshoot, part))
            ),
        )
        return walks, inputs

    def run(
        self,
        part: slice,
        paths: np.ndarray = _NO_TABLE,
        path_begin: np.ndarray = _NO_ROWS,
        device: str = "cpu",
    ) -> Decisions:
        """Decide some of these trials. Given `paths` [step, accumulator], also write every value there."""
        walks, inputs = self.walks(part)
        job = (self.key, self.dynamics.rule, walks, inputs, self.bounds)
        if device == "cuda":
            from . import gpu

            steps, leader, final, hit = gpu.accumulate(*job)
        else:
            steps, leader, final, hit = accumulate(*job, paths, path_begin)
        if not steps.all():
            raise ValueError(
                f"This model leaves trials undecided after {LONGEST_DECISION:g} s; "
                "give the task a deadline, or lower the bound"
            )
        height = self.bounds.heights[steps]
        # Bounds that have met still leave the choice in the sign.
        ending = np.where(hit, np.copysign(height, final) if self.width == 1 else height, final)
        if len(paths):
            paths[path_begin, : self.width] = (walks.start + (self.dynamics.resting - self.dynamics.start))[
                :, None
            ]
            paths[path_begin + steps, leader] = ending
        choice = ~np.signbit(final) if self.width == 1 else leader
        # A shape carries the sum past the bound for real, whereas diffusion does so only in discrete steps.
        return Decisions(steps, choice, final if isinstance(self.model.decision, SPRT) else ending)

    @property
    def block_size(self) -> int:
        """Trials for one call of the kernel: few enough that Ctrl-C gets through soon, even if they are slow."""
        diffuses = isinstance(self.model.decision, Diffusion | Race)
        seconds = float(self.bounds.heights[0]) ** 2 if diffuses else 1
        work = min(seconds / self.dt, np.max(self._last_step)) * (
            self.width + (4 * len(self.pools.angles) if self.pools else 0)
        )
        return min(max(int(_BLOCK_WORK / max(work, 1)), 4 * LANES), _BLOCK)

    def parts(self, size: int) -> list[slice]:
        return [slice(first, first + size) for first in range(0, len(self.rows), size)]


def prepare(
    model: Model, table: pd.DataFrame, evidence: pd.DataFrame | None, draws: Draws, dt: float
) -> tuple[list[Condition], Stimulus, np.ndarray]:
    """Fill in `table`, and return its conditions, its stimulus and the choice that each trial rewards."""
    rewarded = draw_conditions(model, table, draws, dt)
    stimulus = Stimulus(model, table, rewarded, evidence, draws, dt)
    conditions = [
        Condition(each, rows, table, stimulus.stretches, draws, dt) for each, rows in model.split(table)
    ]
    return conditions, stimulus, rewarded


def decide(
    conditions: list[Condition],
    trials: int,
    threads: int | None,
    device: str,
    advance: Callable[[int], object],
) -> Decisions:
    """Every trial's decision."""
    decisions = Decisions(np.empty(trials, np.int32), np.empty(trials, np.int64), np.empty(trials, float32))

    def run(job: tuple[Condition, slice]) -> int:
        condition, part = job
        rows = condition.rows[part] if len(conditions) > 1 else part
        for whole, piece in zip(decisions, condition.run(part, device=device), strict=True):
            whole[rows] = piece
        return len(piece)

    jobs = [
        (each, part)
        for each in conditions
        for part in each.parts(_GPU_BLOCK if device == "cuda" else each.block_size)
    ]
    for done in ordered_map(run, jobs, 1 if device == "cuda" or len(jobs) == 1 else threads):
        advance(done)
    return decisions
