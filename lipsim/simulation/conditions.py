"""What the experimenter sets on each trial."""

import itertools

import numpy as np
import pandas as pd

from lipsim._support.resources import check_memory
from lipsim.model import LONGEST_DECISION, Distribution, Model
from lipsim.recording import TIME_COLUMNS
from lipsim.recording.trials import as_table, standard_trials

from .noise import Draws, Purpose

MOST_TRIALS = 2**31 - 1
_RESULTS = (*TIME_COLUMNS, "rt", "choice", "correct", "outcome", "confidence", "clock_zero")


def draw_conditions(model: Model, table: pd.DataFrame, draws: Draws, dt: float) -> np.ndarray:
    """Fill in the conditions that `table` lacks and sign its coherence. Returns the rewarded choices."""
    n = len(table)
    factors = {name: levels for name, levels in model.levels().items() if name not in table}
    if "coherence" not in table:
        factors["coherence"] = model.task.coherences
    if factors:
        # Shuffled blocks keep every combination equally frequent.
        cells = pd.DataFrame(itertools.product(*factors.values()), columns=list(factors))
        order = np.tile(np.arange(len(cells), dtype=np.min_scalar_type(len(cells))), (-(-n // len(cells)), 1))
        if len(cells) > 1:
            draws.generator(Purpose.CONDITION).permuted(order, axis=1, out=order)
        for name in cells:
            table[name] = cells[name].array.take(order.ravel()[:n]) if len(cells) > 1 else cells[name][0]
    toward = _directions(table, "coherence" not in factors, _priors(model, table), draws)
    signed = np.copysign(table["coherence"].to_numpy(), 2 * toward - 1)
    signed += 0.0  # Never −0.
    table["coherence"] = signed
    _durations(model, table, draws, dt)
    return toward


def given_conditions(trials: int | pd.DataFrame) -> pd.DataFrame:
    """A private table with a row for each trial, and whatever conditions the user set."""
    if not isinstance(trials, pd.DataFrame):
        if (
            not isinstance(trials, int | float | np.number)
            or not 1 <= trials <= MOST_TRIALS
            or float(trials) % 1
        ):
            raise ValueError(
                f"trials must be a whole number from 1 to {MOST_TRIALS:,}, or a DataFrame of conditions, "
                f"not {trials!r}"
            )
        check_memory(200 * int(trials), f"A table of {int(trials):,} trials", "ask for fewer")
        return pd.DataFrame(index=pd.RangeIndex(int(trials)))
    if not len(trials):
        raise ValueError("The table of conditions is empty; give it a row for each trial")
    # Results in the table, as in a real recording's, are simulated anew.
    table = standard_trials(as_table(trials, "conditions").drop(columns=list(_RESULTS), errors="ignore"))
    for name in table.columns.intersection(["coherence", "prior"]):
        if table[name].isna().any():
            raise ValueError(f"Some conditions have no {name}; fill them in, or drop the column")
    return table


def _priors(model: Model, table: pd.DataFrame) -> np.ndarray | float:
    if "prior" not in table:
        if model.task.prior == 0.5:
            return 0.5
        prior = np.empty(len(table))
        for task, rows in model.task.split(table):
            prior[rows] = task.prior
        table["prior"] = prior
    return table["prior"].to_numpy()


def _directions(table: pd.DataFrame, signed: bool, prior: np.ndarray | float, draws: Draws) -> np.ndarray:
    coherence = table["coherence"].to_numpy()
    if "direction" in table:
        if not table["direction"].isin([0, 1]).all() or (table["direction"][coherence < 0] == 1).any():
            raise ValueError(
                "`direction` must be 0 or 1 and agree with any sign of coherence; fix or drop it"
            )
        return table["direction"].to_numpy(np.int8)
    drawn = draws.uniform(Purpose.DIRECTION) < prior
    return (np.where(coherence == 0, drawn, coherence > 0) if signed else drawn).astype(np.int8)


def _durations(model: Model, table: pd.DataFrame, draws: Draws, dt: float) -> None:
    """Fill in the durations that the task sets, as whole steps."""
    if model.task.duration is None and "duration" not in table:
        return
    duration = table["duration"].to_numpy(copy=True) if "duration" in table else np.full(len(table), np.nan)
    if ((duration <= 0) | (duration > LONGEST_DECISION)).any():
        raise ValueError(f"Durations must be above 0 and at most {LONGEST_DECISION:g}; give them in seconds")
    if model.task.duration is not None:
        shares = draws.uniform(Purpose.DURATION)
        for task, rows in model.task.split(table):
            rows = rows[np.isnan(duration[rows])]
            varies = isinstance(task.duration, Distribution)
            duration[rows] = task.duration.quantile(shares[rows]) if varies else task.duration
    table["duration"] = (np.maximum(np.rint(duration / dt), 1) * dt).round(6)
