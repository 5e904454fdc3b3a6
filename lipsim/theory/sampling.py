"""Trials drawn from a solved model."""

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

if TYPE_CHECKING:
    from .prediction import Prediction

_PIECES = np.arange(8) / 8  # Within each piece of a solver's cell, times are drawn evenly.


def sample(prediction: "Prediction", trials: int | pd.DataFrame, seed: int | None) -> Recording:
    """See `Prediction.sample`."""
    if isinstance(trials, pd.DataFrame):
        given = Recording(
            trials.drop(columns=["choice", "correct", "rt", "outcome", "response"], errors="ignore")
        ).trials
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
    if levels:
        parts = []
        for _, rows in prediction.model.split(given):
            condition = {column: given[column].iloc[rows[0]] for column in levels}
            parts.append(_draw(prediction.at(condition), given.iloc[rows], random))
        table = pd.concat(parts).sort_index()
    else:
        table = _draw(prediction, given, random)
    return Recording.assemble(table, attrs={"seed": str(seed), "lipsim_version": __version__})


def _draw(prediction: "Prediction", given: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    task, count = prediction.model.task, len(given)
    columns: dict[str, Any] = {name: given[name] for name in given}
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
    if task.duration is None and "duration" not in given:
        choice, rt = _respond(prediction, coherences, group.astype(np.int32, copy=False), random)
    else:
        if "duration" not in given:
            spread = isinstance(task.duration, Distribution)
            drawn = task.duration.quantile(random.random(count)) if spread else np.full(count, task.duration)
            columns["duration"] = drawn.round(6)
        upper = prediction.probability(columns["coherence"], 1, columns["duration"])
        choice, rt = (random.random(count) < upper).astype(np.int64), np.full(count, np.nan)
    correct, late = (choice == rewarded).astype(float), choice < 0
    correct[late] = np.nan
    codes = late * np.int8(OUTCOMES.categories.get_loc("timeout"))
    outcome = pd.Categorical.from_codes(codes, dtype=OUTCOMES, validate=False)
    columns |= {"choice": choice, "correct": correct, "rt": rt, "outcome": outcome}
    return pd.DataFrame(columns, index=given.index, copy=False)


def _respond(
    prediction: "Prediction", coherences: np.ndarray, group: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choices (−1 for a timeout) and RTs."""
    decision, deadline = prediction.model.decision, prediction.model.task.deadline
    times, masses = [], []
    for passage, which in prediction.passages(coherences):
        edges = passage.density.edges
        fine = np.append((edges[:-1, None] + np.diff(edges)[:, None] * _PIECES).ravel(), edges[-1])
        lower, upper = passage.crossed(2 * which + np.array([[0], [1]]), fine)
        mass = np.maximum.accumulate(np.concatenate([lower, lower[-1] + upper]))
        if deadline is None and mass[-1] < 1 - prediction.tolerance:
            raise ValueError(
                f"This model leaves {1 - mass[-1]:.2%} of trials undecided after {LONGEST_DECISION:g} s; "
                "set a deadline, or lower the bound or the leak"
            )
        times.append(np.tile(fine, 2))
        masses.append(mass / mass[-1] if deadline is None else mass)
    offsets = np.cumsum([0, *map(len, masses)])
    guide = np.array([np.searchsorted(mass, np.arange(2048) / 2048, "right") for mass in masses], np.int32)
    choice, rt = np.empty(len(group), np.int64), random.random(len(group))
    _invert(np.concatenate(times), np.concatenate(masses), offsets, guide, group, choice, rt)
    rt += decision.shortest_non_decision
    if decision.non_decision_range:
        rt += decision.non_decision_range * random.random(len(rt))
    rt.round(6, out=rt)
    if decision.lapse:
        choice ^= random.random(len(rt)) < decision.lapse / 2
    if deadline is not None:
        late = rt > deadline
        choice[late], rt[late] = -1, np.nan
    return choice, rt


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
