"""Choices and response times from a Model's diffusion."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import exprel, zeta

from lipsim._support.threads import ordered_map
from lipsim.model import LONGEST_DECISION, MT, Model
from lipsim.recording import OUTCOMES

from .accumulator import TILE, Walks, accumulate
from .mt import Pools
from .noise import Purpose, generator, make_key
from .pool_counts import count_law

GAUSSIAN_OVERSHOOT = float(-zeta(0.5) / math.sqrt(2 * math.pi))
"""0.5826: the mean distance, in step SDs, by which a Gaussian random walk passes a bound."""

_BLOCK = 8192
_NO_POOLS, _NO_PATHS, _NO_BEGIN = np.empty((0, 2, 3)), np.empty(0, np.float32), np.empty(0, np.int64)


class Condition:
    """The trials that share one value of every parameter, ready to be stepped and replayed."""

    def __init__(
        self, model: Model, rows: np.ndarray, table: pd.DataFrame, draws: "Draws", seed: int, dt: float
    ) -> None:
        self.model, self.rows, self.key = model, rows, make_key(seed)
        decision = model.decision
        _check_step(model, dt)
        self.coherence = table["coherence"].to_numpy()[rows]
        self.pools = Pools(model.evidence, dt) if isinstance(model.evidence, MT) else None
        # With these two factors a step of the leaky accumulator is exact in its mean.
        self.decay, self.gain = math.exp(-decision.leak * dt), float(exprel(-decision.leak * dt))
        drift = decision.drift_bias + draws.normal(Purpose.DRIFT, rows, decision.drift_sd)
        if self.pools is None:
            drift, variance, overshoot = drift + model.evidence.k * self.coherence, 1.0, GAUSSIAN_OVERSHOOT
        else:
            variance = self.pools.pooling_variance(self.coherence)  # type: ignore[assignment]
            overshoot = self.pools.overshoot(self.coherence)  # type: ignore[assignment]
        self.limit = math.ceil(LONGEST_DECISION / dt) + 1
        last_step = (
            self.limit if model.task.deadline is None else math.floor(model.task.deadline / dt + 1e-9) + 1
        )
        if "duration" in table:
            steps = np.rint(table["duration"].to_numpy()[rows] / dt)
            last_step = np.where(np.isnan(steps), last_step, steps)  # type: ignore[assignment]
        self.limit += model.task.deadline is not None  # So that no trial with a deadline reaches it.
        start = decision.start + draws.centred(Purpose.START, rows, decision.start_range)
        floats = (
            start,
            drift * (dt * self.gain),
            np.sqrt(variance * dt) * self.gain,
            overshoot * math.sqrt(dt),
        )
        self.walks = Walks(
            rows.astype(np.int32),
            np.full(len(rows), last_step, np.int32),
            *(np.full(len(rows), values, np.float32) for values in floats),
        )
        tiles = int(np.max(last_step)) // TILE + 1
        self.heights = decision.heights(dt * np.arange(tiles * TILE + 1)).astype(np.float32)
        self.lowest = self.heights[1:].reshape(tiles, TILE).min(axis=1)

    def run(
        self, part: slice, paths: np.ndarray = _NO_PATHS, path_begin: np.ndarray = _NO_BEGIN
    ) -> tuple[np.ndarray, np.ndarray]:
        """The steps taken and final x of some of these trials. Given `paths`, it also writes x at every step."""
        laws, weight = _NO_POOLS, 0.0
        if self.pools is not None:
            laws = count_law(self.pools.mean_counts(self.coherence[part]), self.pools.burst)
            weight = self.pools.weight * self.gain
        steps, final = accumulate(
            self.key,
            self.walks.take(part),
            np.float32(self.decay),
            self.heights,
            self.lowest,
            laws,
            np.float32(weight),
            self.limit,
            paths,
            path_begin,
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


class Draws:
    """Values that each trial draws once. A stream is generated only if the model uses it."""

    def __init__(self, seed: int, trials: int) -> None:
        self._seed, self._trials = seed, trials
        self._streams: dict[Purpose, np.ndarray] = {}

    def _stream(self, purpose: Purpose, method: str) -> np.ndarray:
        if purpose not in self._streams:
            self._streams[purpose] = getattr(generator(self._seed, purpose), method)(self._trials)
        return self._streams[purpose]

    def normal(self, purpose: Purpose, rows: np.ndarray, sd: float) -> np.ndarray | float:
        return sd * self._stream(purpose, "standard_normal")[rows] if sd else 0.0

    def uniform(self, purpose: Purpose, rows: np.ndarray) -> np.ndarray:
        return self._stream(purpose, "random")[rows]

    def centred(self, purpose: Purpose, rows: np.ndarray, width: float) -> np.ndarray | float:
        return width * (self.uniform(purpose, rows) - 0.5) if width else 0.0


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


def trial_table(
    table: pd.DataFrame,
    conditions: list[Condition],
    draws: Draws,
    steps: np.ndarray,
    choice: np.ndarray,
    rewarded: np.ndarray,
    dt: float,
) -> pd.DataFrame:
    """The conditions, with what the subject did and when. The stimulus comes on at 0."""
    n = len(table)
    start, non_decision, deadline, delay, after = np.empty((5, n))
    for condition in conditions:
        task, decision, rows = condition.model.task, condition.model.decision, condition.rows
        where = rows if len(conditions) > 1 else slice(None)
        start[where] = round(-round(task.before / dt) * dt, 6)
        deadline[where], delay[where], after[where] = task.deadline or np.inf, task.delay, task.after
        non_decision[where] = decision.non_decision + draws.centred(
            Purpose.NON_DECISION, rows, decision.non_decision_range
        )
        if decision.lapse:
            draw = draws.uniform(Purpose.LAPSE, rows)
            choice[rows] = np.where(draw < decision.lapse, draw < decision.lapse / 2, choice[rows])
    rt = (steps * dt + non_decision).round(6)
    late = rt > deadline
    stim_off, response, extra = np.minimum(rt, deadline), rt.copy(), {}
    if "duration" in table:
        duration = table["duration"].to_numpy()
        fixed = ~np.isnan(duration)
        extra["go"] = (duration + delay).round(6)
        stim_off[fixed], response[fixed], rt[fixed] = (
            duration[fixed],
            (extra["go"] + non_decision).round(6)[fixed],
            np.nan,
        )
        late &= ~fixed
    stop, correct = (response + after).round(6), (choice == rewarded).astype(float)
    stop[late], choice[late] = deadline[late].round(6), -1
    rt[late] = response[late] = correct[late] = np.nan
    names = OUTCOMES.categories
    outcome = np.where(late, np.int8(names.get_loc("timeout")), np.int8(names.get_loc("choice")))
    times = {"start": start, "stop": stop, "stim_on": np.zeros(n), "stim_off": stim_off, **extra}
    results = {
        "choice": choice,
        "correct": correct,
        "outcome": pd.Categorical.from_codes(outcome, dtype=OUTCOMES),
    }
    return pd.DataFrame({**table, **times, "response": response, "rt": rt, **results}, copy=False)
