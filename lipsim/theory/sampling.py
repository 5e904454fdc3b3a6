"""Trials drawn from a solved model."""

import math

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim import __version__
from lipsim._support.jit import kernel
from lipsim._support.seeds import resolve_seed
from lipsim.model import LONGEST_DECISION
from lipsim.recording import OUTCOMES, Recording

from .belief.observer import uses_prior
from .belief.odds import prior_log_odds
from .belief.ratings import reported
from .conditions import draw_conditions, given_conditions
from .distributions import Distributions
from .draws import Draws, Purpose
from .passage.solution import Solution
from .race.solution import RaceSolution
from .regressions import alike, snapped

_PIECES = np.arange(8) / 8  # Within each piece of a solver's cell, times are drawn evenly.


def sample(prediction: Distributions, trials: int | pd.DataFrame, seed: int | None) -> Recording:
    """See `Prediction.sample`."""
    given = given_conditions(trials)
    draws = Draws(resolve_seed(seed), len(given))
    rewarded = draw_conditions(prediction.model, given, draws, 1e-6)
    random = draws.generator(Purpose.DIFFUSION)
    parts = []
    for model, rows, _ in alike(prediction.model, given, draws):
        own = given.iloc[rows] if len(rows) < len(given) else given
        if "prior" not in given or not uses_prior(model):
            parts.append(_draw(prediction.of(model), own, rewarded[rows], random))
            continue
        odds = snapped(prior_log_odds(own["prior"].to_numpy()), 0.1, random)
        for prior, among in own.groupby(1 / (1 + np.exp(-odds))):
            there = prediction.of(model).at({"prior": prior})
            parts.append(_draw(there, among, rewarded[among.index], random))
    table = pd.concat(parts).sort_index() if len(parts) > 1 else parts[0]
    return Recording.assemble(table, attrs={"seed": str(draws.seed), "lipsim_version": __version__})


def _draw(
    prediction: Distributions, given: pd.DataFrame, rewarded: np.ndarray, random: Generator
) -> pd.DataFrame:
    task = prediction.model.task
    decision = prediction.model.decision
    count = len(given)
    columns = {name: given[name] for name in given}
    coherences, group = _distinct(task.strengths(given))
    lapse = decision.lapse
    reports = prediction.model.reports_confidence
    if "duration" not in columns:
        choice, rt = _crossings(prediction, coherences, group, random, must_end=task.deadline is None)
        if reports:
            time = np.minimum(rt, task.deadline or LONGEST_DECISION)
            distance = _distances(prediction, coherences, group, choice, time, random)
            certainty = prediction.observer.certainty(2.0 * choice - 1, distance, time)
        rt += decision.non_decision - decision.non_decision_range / 2
        if decision.non_decision_range:
            rt += decision.non_decision_range * random.random(count)
        if decision.non_decision_sd:
            rt += decision.gaussian_delay(random.random(count))
    elif reports or task.sure_target is not None:
        choice, certainty = _judge(prediction, coherences[group], np.asarray(columns["duration"]), random)
        rt = np.full(count, np.nan)
    else:
        upper = prediction.probability(coherences[group], 1, columns["duration"])
        choice = (random.random(count) < upper).astype(np.int64)
        rt = np.full(count, np.nan)
        lapse = 0  # That probability includes it.
    if task.n_targets > 2:  # Side 1 is the true direction, and the others are alike.
        choice = (rewarded + (1 - choice) * random.integers(1, task.n_targets, count)) % task.n_targets
        choice = np.where(random.random(count) < lapse, random.integers(task.n_targets, size=count), choice)
    elif lapse:
        choice ^= random.random(count) < lapse / 2
    if decision.non_decision_difference:
        rt += decision.choice_delay(choice)
    rt.round(6, out=rt)

    codes = np.zeros(count, np.int8)
    if reports:
        late = rt > (task.deadline or np.inf)
        columns["confidence"] = np.where(late, np.nan, reported(prediction.model, certainty, random))
    if task.deadline is not None:
        late = rt > task.deadline
        choice[late] = -1
        rt[late] = np.nan
        codes[late] = OUTCOMES.categories.get_loc("timeout")
    if task.sure_target is not None:
        sure = given["sure_offered"].to_numpy(bool) & (certainty < decision.criterion)
        choice[sure] = -1
        codes[sure] = OUTCOMES.categories.get_loc("sure")
    correct = np.equal(choice, rewarded, out=np.empty(count))
    correct[choice < 0] = np.nan
    outcome = pd.Categorical.from_codes(codes, dtype=OUTCOMES, validate=False)
    columns |= {"choice": choice, "correct": correct, "rt": rt, "outcome": outcome}
    return pd.DataFrame(columns, index=given.index, copy=False)


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and each value's place among them."""
    distinct = np.unique(values)
    if len(distinct) > 32:
        return distinct, np.searchsorted(distinct, values).astype(np.int32)
    # Among a task's few coherences, counting those below is several times quicker than any search.
    place = np.zeros(len(values), np.uint8)
    for each in distinct[:-1]:
        place += values > each
    return distinct, place.astype(np.int32)


def _distances(
    prediction: Distributions,
    coherences: np.ndarray,
    group: np.ndarray,
    side: np.ndarray,
    time: np.ndarray,
    random: Generator,
) -> np.ndarray:
    """How far x is from 0 when each trial reaches its bound. In a race that depends on the loser."""
    distance = prediction.model.decision.heights(time)
    for index, (passage, which) in enumerate(prediction.passages(coherences)):
        if isinstance(passage, RaceSolution):
            rows = np.flatnonzero(group == index)
            distance[rows] = passage.pair.draw(2 * which + side[rows], time[rows], random.random(len(rows)))
    return distance


def _judge(
    prediction: Distributions, coherence: np.ndarray, duration: np.ndarray, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's side, and its log odds of being correct, when the experimenter ends the stimulus."""
    observer = prediction.observer
    duration = np.exp(snapped(np.log(duration), 0.06, random))
    coherences, group = _distinct(snapped(coherence, 0.004, random))
    solved = prediction.passages(coherences, duration.max())
    side, time = _crossings(prediction, coherences, group, random, must_end=False)
    inside = np.flatnonzero(time > duration)
    time = np.minimum(time, duration)
    distance = observer.decision.heights(time)
    tables = {}
    cells = pd.DataFrame({"time": time[inside], "group": group[inside]}).groupby(["time", "group"])
    for (moment, index), rows in cells.indices.items():
        passage, which = solved[index]
        rows = inside[rows]
        if (passage, moment) not in tables:
            tables[passage, moment] = _survivors(passage, moment)
        levels, above = tables[passage, moment]
        x = np.interp(above[which, -1] * random.random(len(rows)), above[which], levels)
        side[rows] = x > 0
        distance[rows] = np.abs(x)
    return side, observer.certainty(2.0 * side - 1, distance, time)


def _survivors(passage: Solution, time: float) -> tuple[np.ndarray, np.ndarray]:
    """Falling levels of x, and the mass [drift, level] that is above each and has reached no bound."""
    levels = np.linspace(0.999, -0.999, 17) * passage.decision.heights(time)
    above = passage.surviving(levels, time, above=True)
    held = np.flatnonzero(np.diff(above).max(axis=0) >= min(1e-6, np.diff(above).max()))
    high = levels[held[0]]
    low = levels[held[-1] + 1]
    levels = np.linspace(high, low, int(np.clip(12 * (high - low) / math.sqrt(time), 48, 800)))
    return levels, np.maximum.accumulate(passage.surviving(levels, time, above=True), axis=1)


def _crossings(
    prediction: Distributions, coherences: np.ndarray, group: np.ndarray, random: Generator, must_end: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The bound that each trial reaches, and when. The time is infinite if it lies beyond the solution."""
    times = []
    masses = []
    for passage, which in prediction.passages(coherences):
        edges = passage.density.edges
        fine = np.append((edges[:-1, None] + np.diff(edges)[:, None] * _PIECES).ravel(), edges[-1])
        lower, upper = passage.crossed(2 * which + np.array([[0], [1]]), fine)
        mass = np.maximum.accumulate(np.concatenate([lower, lower[-1] + upper]))
        if must_end and mass[-1] < 1 - prediction.tolerance:
            raise ValueError(
                f"This model leaves {1 - mass[-1]:.2%} of trials undecided after {LONGEST_DECISION:g} s; "
                "set a deadline, or lower the bound"
            )
        times.append(np.tile(fine, 2))
        masses.append(mass / mass[-1] if must_end else mass)
    offsets = np.cumsum([0, *map(len, masses)], dtype=np.uint64)
    # The guide finds most draws' rows outright, which spares the kernel an unpredictable search.
    shares = np.linspace(0, 1, int(np.clip(len(group) // (8 * len(masses)), 256, 32_768)), endpoint=False)
    guide = np.array([np.searchsorted(mass, shares, "right") for mass in masses], np.uint32)
    side = np.empty(len(group), np.int64)
    time = random.random(len(group))
    _invert(np.concatenate(times), np.concatenate(masses), offsets, guide, group, side, time)
    return side, time


@kernel
def _invert(
    times: np.ndarray,
    masses: np.ndarray,
    offsets: np.ndarray,
    guide: np.ndarray,
    group: np.ndarray,
    side: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Turn uniform `draws` into decision times, in place. A group's table runs through side 0, then 1."""
    one = np.uint64(1)  # Unsigned indices need no test for counting from the end.
    for i in range(len(draws)):
        own = np.uint64(group[i])
        draw = draws[i]
        first = offsets[own]
        end = offsets[own + one]
        row = first + guide[own, np.uint32(draw * guide.shape[1])]
        while row < end and masses[row] <= draw:
            row += one
        side[i] = row - first >= end - row
        if row == end:
            draws[i] = np.inf
        else:
            share = (draw - masses[row - one]) / (masses[row] - masses[row - one])
            draws[i] = times[row - one] + share * (times[row] - times[row - one])
