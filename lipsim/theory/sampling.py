"""Trials drawn from a solved model."""

import math
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lipsim import __version__
from lipsim._support.jit import kernel
from lipsim._support.resources import check_memory
from lipsim._support.seeds import resolve_seed
from lipsim.model import LONGEST_DECISION, Distribution
from lipsim.recording import OUTCOMES, Recording
from lipsim.recording.trials import RESULT_COLUMNS

from .belief.observer import uses_prior
from .belief.odds import prior_log_odds
from .passage.diffusion import Passage

if TYPE_CHECKING:
    from .prediction import Prediction

_PIECES = np.arange(8) / 8  # Within each piece of a solver's cell, times are drawn evenly.


def sample(prediction: "Prediction", trials: int | pd.DataFrame, seed: int | None) -> Recording:
    """See `Prediction.sample`."""
    if isinstance(trials, pd.DataFrame):
        given = Recording(trials.drop(columns=list(RESULT_COLUMNS), errors="ignore")).trials
    elif isinstance(trials, numbers.Integral) and int(trials) > 0:
        check_memory(60 * int(trials), f"A table of {trials:,} trials", "ask for fewer")
        given = pd.DataFrame(index=pd.RangeIndex(int(trials)))
    else:
        raise ValueError(f"trials must be a whole number of at least 1, or a DataFrame, not {trials!r}")
    if not len(given):
        raise ValueError("The table of trials is empty; give a row for each trial")
    seed = resolve_seed(seed)
    random, levels = np.random.default_rng(seed), prediction.model.levels()
    for column, values in levels.items():
        if column not in given:
            given[column] = pd.Series(values).to_numpy()[random.integers(len(values), size=len(given))]
    for name in given.columns.intersection(["prior", "sure_offered"]):
        if given[name].isna().any():
            raise ValueError(f"Some trials have no {name}; fill them in, or drop the column")
    conditions = given[list(levels)]
    if "prior" in given and "prior" not in levels and uses_prior(prediction.model):
        odds = _snapped(prior_log_odds(given["prior"].to_numpy()), 0.1, random)
        conditions = conditions.assign(prior=1 / (1 + np.exp(-odds)))
    if len(conditions.columns):
        if conditions.isna().any(axis=None):
            raise ValueError(f"The model depends on {', '.join(levels)}; give that on every trial")
        groups = conditions.groupby(list(conditions), observed=True)
        parts = [
            _draw(prediction.at(dict(zip(conditions, key, strict=True))), given.loc[rows.index], random)
            for key, rows in groups
        ]
        table = pd.concat(parts).sort_index()
        if "prior" in table:  # A condition whose prior is even does not write it.
            table["prior"] = table["prior"].fillna(0.5)
    else:
        table = _draw(prediction, given, random)
    return Recording.assemble(table, attrs={"seed": str(seed), "lipsim_version": __version__})


def _snapped(values: np.ndarray, step: float, random: np.random.Generator) -> np.ndarray:
    """Many distinct values, each moved to a neighbouring point of a grid at random so that its mean stays."""
    low, span = values.min(), np.ptp(values)
    cells = math.ceil(span / step)
    if len(np.unique(values)) <= max(cells + 1, 16):
        return values
    return low + np.floor((values - low) / span * cells + random.random(len(values))) * (span / cells)


def _draw(prediction: "Prediction", given: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    task, decision, count = prediction.model.task, prediction.model.decision, len(given)
    columns: dict[str, Any] = {name: given[name] for name in given}
    if task.prior != 0.5:
        columns.setdefault("prior", task.prior)
    rewarded = random.random(count, np.float32) < np.asarray(given.get("prior", task.prior))
    if "direction" in given:
        raise ValueError("sample takes a signed coherence; give it the sign of `direction`, and drop that")
    group: np.ndarray
    if "coherence" in given:
        coherences, group = np.unique(given["coherence"].to_numpy(), return_inverse=True)
        rewarded = np.where(coherences[group] == 0, rewarded, coherences[group] > 0)
    else:
        coherences = np.outer(task.coherences, [-1, 1]).ravel() + 0.0
        group = 2 * random.integers(len(task.coherences), size=count, dtype=np.int32) + rewarded
        columns["coherence"] = coherences[group]
    if task.duration is not None and "duration" not in given:
        spread = isinstance(task.duration, Distribution)
        drawn = task.duration.quantile(random.random(count)) if spread else np.full(count, task.duration)
        columns["duration"] = drawn.round(6)

    lapse = decision.lapse
    if "duration" not in columns:
        choice, rt = _crossings(prediction, coherences, group, random, must_end=task.deadline is None)
        if task.confidence:
            time = np.minimum(rt, LONGEST_DECISION)
            certainty = prediction.observer.certainty(2.0 * choice - 1, decision.heights(time), time)
        rt += decision.shortest_non_decision
        if decision.non_decision_range:
            rt += decision.non_decision_range * random.random(count)
        if decision.non_decision_sd:
            rt += decision.gaussian_delay(random.random(count))
        rt.round(6, out=rt)
    elif task.confidence or task.sure_target is not None:
        choice, certainty = _judge(prediction, coherences[group], np.asarray(columns["duration"]), random)
        rt = np.full(count, np.nan)
    else:
        upper = prediction.probability(columns["coherence"], 1, columns["duration"])
        choice, rt = (random.random(count) < upper).astype(np.int64), np.full(count, np.nan)
        lapse = 0  # That probability includes it.
    if lapse:
        choice ^= random.random(count) < lapse / 2

    codes = np.zeros(count, np.int8)
    if task.confidence:
        columns["confidence"] = np.where(
            rt > (task.deadline or np.inf), np.nan, (1 + np.tanh(certainty / 2)) / 2
        )
    if task.deadline is not None:
        late = rt > task.deadline
        choice[late], rt[late], codes[late] = -1, np.nan, OUTCOMES.categories.get_loc("timeout")
    if task.sure_target is not None:
        offered = columns.setdefault("sure_offered", random.random(count) < task.sure_share)
        sure = np.asarray(offered, bool) & (certainty < decision.criterion)
        choice[sure], codes[sure] = -1, OUTCOMES.categories.get_loc("sure")
    correct = (choice == rewarded).astype(float)
    correct[choice < 0] = np.nan
    outcome = pd.Categorical.from_codes(codes, dtype=OUTCOMES, validate=False)
    columns |= {"choice": choice, "correct": correct, "rt": rt, "outcome": outcome}
    return pd.DataFrame(columns, index=given.index, copy=False)


def _judge(
    prediction: "Prediction", coherence: np.ndarray, duration: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's side, and its log odds of being correct, when the experimenter ends the stimulus."""
    if not ((duration > 0) & (duration <= LONGEST_DECISION)).all():
        raise ValueError(f"Durations must be above 0 and at most {LONGEST_DECISION:g}; give them in seconds")
    observer, duration = prediction.observer, np.exp(_snapped(np.log(duration), 0.06, random))
    coherences, group = np.unique(_snapped(coherence, 0.004, random), return_inverse=True)
    solved = prediction.passages(coherences, duration.max())
    side, time = _crossings(prediction, coherences, group, random, must_end=False)
    inside, time = np.flatnonzero(time > duration), np.minimum(time, duration)
    distance, tables = observer.decision.heights(time), {}
    cells = pd.DataFrame({"time": time[inside], "group": group[inside]}).groupby(["time", "group"])
    for (moment, index), rows in cells.indices.items():
        (passage, which), rows = solved[index], inside[rows]
        if (passage, moment) not in tables:
            tables[passage, moment] = _survivors(passage, moment)
        levels, above = tables[passage, moment]
        x = np.interp(above[which, -1] * random.random(len(rows)), above[which], levels)
        side[rows], distance[rows] = x > 0, np.abs(x)
    return side, observer.certainty(2.0 * side - 1, distance, time)


def _survivors(passage: Passage, time: float) -> tuple[np.ndarray, np.ndarray]:
    """Falling levels of x, and the mass [drift, level] that is above each and has reached no bound."""
    levels = np.linspace(0.999, -0.999, 17) * passage.decision.heights(time)
    above = passage.surviving(levels, time, above=True)
    held = np.flatnonzero(np.diff(above).max(axis=0) >= min(1e-6, np.diff(above).max()))
    high, low = levels[held[0]], levels[held[-1] + 1]
    levels = np.linspace(high, low, int(np.clip(12 * (high - low) / math.sqrt(time), 48, 800)))
    return levels, np.maximum.accumulate(passage.surviving(levels, time, above=True), axis=1)


def _crossings(
    prediction: "Prediction",
    coherences: np.ndarray,
    group: np.ndarray,
    random: np.random.Generator,
    must_end: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The bound that each trial reaches, and when. The time is infinite if it lies beyond the solution."""
    times, masses = [], []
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
    offsets = np.cumsum([0, *map(len, masses)])
    guide = np.array([np.searchsorted(mass, np.arange(2048) / 2048, "right") for mass in masses], np.int32)
    side, time = np.empty(len(group), np.int64), random.random(len(group))
    group = group.astype(np.int32, copy=False)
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
    for i in range(len(draws)):
        first, end = offsets[group[i]], offsets[group[i] + 1]
        row = first + guide[group[i], int(draws[i] * guide.shape[1])]
        while row < end and masses[row] <= draws[i]:
            row += 1
        side[i] = 2 * (row - first) >= end - first
        if row == end:
            draws[i] = np.inf
        else:
            share = (draws[i] - masses[row - 1]) / (masses[row] - masses[row - 1])
            draws[i] = times[row - 1] + share * (times[row] - times[row - 1])
