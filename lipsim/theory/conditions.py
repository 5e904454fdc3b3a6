"""What the experimenter sets on each trial."""

import numpy as np
import pandas as pd

from lipsim._support.resources import check_memory
from lipsim.model import LONGEST_DECISION, By, Model, TwoChoice
from lipsim.model.parts import require_levels
from lipsim.recording.trials import RESULT_COLUMNS, as_table, standard_trials

from .draws import Draws, Purpose

MOST_TRIALS = 2**31 - 1


def draw_conditions(model: Model, table: pd.DataFrame, draws: Draws, dt: float) -> np.ndarray:
    """Fill in the conditions that `table` lacks and sign its coherence. Returns the rewarded choices."""
    n = len(table)
    task = model.task
    if not isinstance(task.targets, By) and (task.n_targets > 2 or "n_targets" in (*table, *model.levels())):
        if "n_targets" in table and (table["n_targets"] != task.targets).any():
            raise ValueError(f"The task has {task.targets} targets, unlike `n_targets`; list all in targets=")
        table["n_targets"] = task.targets
    draws_coherence = bool(task.coherences) and "coherence" not in table and not isinstance(task, TwoChoice)
    factors = [
        name
        for name in model.levels()
        if name not in table and (name, draws_coherence) != ("coherence", True)
    ]
    if not task.coherences and "coherence" in table:
        raise ValueError(f"{type(task).__name__} has no coherence; drop that column")
    if factors or draws_coherence:
        # Shuffled blocks keep every combination equally frequent.
        cells = pd.DataFrame(model.conditions())[factors].drop_duplicates(ignore_index=True)
        if draws_coherence:
            coherences = pd.DataFrame({"coherence": task.coherences})
            cells = cells.merge(coherences, how="cross") if factors else coherences
        order = np.tile(np.arange(len(cells), dtype=np.min_scalar_type(len(cells))), (-(-n // len(cells)), 1))
        if len(cells) > 1:
            draws.generator(Purpose.CONDITION).permuted(order, axis=1, out=order)
        for name in cells:
            _put(table, name, cells[name].array.take(order.ravel()[:n]) if len(cells) > 1 else cells[name][0])
    for name, usual in {"prior": 0.5, "reward_ratio": 1, "targets": 2}.items():
        column = "n_targets" if name == "targets" else name
        if column not in table and getattr(task, name) != usual:
            table[column] = _from_task(model, table, name)
    if "angle" in table and "n_targets" in table and "direction" not in table:
        table["direction"] = _targets_at_angles(model, table)
    if isinstance(task, TwoChoice):
        toward = _toward_stimulus(task, table, draws)
    else:
        toward = _directions(table, not draws_coherence, draws)
    if "angle" not in table and "n_targets" in table:
        angle = np.empty(n)
        for variant, rows in task.split(table):
            angle[rows] = variant.angles[toward[rows]]
        table["angle"] = angle
    if task.sure_target is not None and "sure_offered" not in table:
        table["sure_offered"] = draws.uniform(Purpose.SURE_OFFER) < _from_task(model, table, "sure_share")
    _durations(model, table, draws, dt)
    return toward


def check_columns(model: Model) -> None:
    """Refuse parameters that depend on what the subject did, or on levels that are not known."""
    require_levels(model)
    stimulus = getattr(model.task, "stimulus", None)
    for name in {*model.levels(), *model.regressors(), stimulus != "correct" and stimulus} & {
        *RESULT_COLUMNS
    }:
        by_choice = "; non_decision_difference makes that time differ by choice" * (name == "choice")
        raise ValueError(
            f"{name!r} is a result of the trial, so no parameter can depend on it; drop that By or Linear{by_choice}"
        )


def given_conditions(trials: int | pd.DataFrame) -> pd.DataFrame:
    """A private table with a row for each trial, and whatever conditions the user set."""
    if not isinstance(trials, pd.DataFrame):
        in_range = isinstance(trials, int | float | np.number) and 1 <= trials <= MOST_TRIALS
        if not in_range or float(trials) % 1:
            raise ValueError(
                f"trials must be a whole number from 1 to {MOST_TRIALS:,}, or a DataFrame of conditions, "
                f"not {trials!r}"
            )
        check_memory(200 * int(trials), f"A table of {int(trials):,} trials", "ask for fewer")
        return pd.DataFrame(index=pd.RangeIndex(int(trials)))
    if not len(trials):
        raise ValueError("The table of conditions is empty; give it a row for each trial")
    # Results in the table, as in a real recording's, are simulated anew.
    given = as_table(trials, "conditions")
    table = standard_trials(given.drop(columns=list(RESULT_COLUMNS), errors="ignore"))
    for name in table.columns.intersection(["coherence", "prior", "sure_offered"]):
        if table[name].isna().any():
            raise ValueError(f"Some conditions have no {name}; fill them in, or drop the column")
    return table


def _put(table: pd.DataFrame, name: str, values: object) -> None:
    """Set a column without copying it, which on a long table costs more than drawing it."""
    table[name] = pd.Series(values, table.index, copy=False)


def _from_task(model: Model, table: pd.DataFrame, field: str) -> np.ndarray:
    """A field of the task, on each trial."""
    value = getattr(model.task, field)
    if isinstance(value, By):
        return table[value.column].map(value.__getitem__).to_numpy()
    return np.full(len(table), value)


def _targets_at_angles(model: Model, table: pd.DataFrame) -> np.ndarray:
    direction = np.empty(len(table), int)
    for task, rows in model.task.split(table):
        apart = np.abs((table["angle"].to_numpy(float)[rows, None] - task.angles + 180) % 360 - 180)
        if not (apart.min(axis=1) < 0.5).all():
            raise ValueError(f"Each `angle` must be a target's: {task.angles.round(1).tolist()} degrees")
        direction[rows] = apart.argmin(axis=1)
    return direction


def _directions(table: pd.DataFrame, signed: bool, draws: Draws) -> np.ndarray:
    """Each trial's true direction. With two targets it also goes into the sign of the coherence."""
    coherence = table["coherence"].to_numpy() if "coherence" in table else np.zeros(len(table))
    targets = table["n_targets"].to_numpy() if "n_targets" in table else 2
    if "direction" in table:
        toward = table["direction"].to_numpy()
        numeric = toward.dtype.kind in "fiub"
        if not numeric or not ((toward >= 0) & (toward < targets) & (toward % 1 == 0)).all():
            raise ValueError("`direction` must be a target's index, from 0; fix or drop it")
    else:
        draw = draws.uniform(Purpose.DIRECTION)
        toward = draw < (table["prior"].to_numpy() if "prior" in table else 0.5)
        if signed:
            toward = np.where(coherence == 0, toward, coherence > 0)
        if np.any(targets > 2):
            table["direction"] = toward = np.where(targets > 2, (draw * targets).astype(int), toward)
    if signed and ((coherence < 0) & ((toward > 0) | (targets > 2))).any():
        raise ValueError("A negative coherence means direction 0 of two targets; fix it or the direction")
    toward = toward.astype(np.int8)
    if "coherence" in table:
        signs = toward + (targets - 2.5)  # It is negative only for direction 0 of two targets.
        coherence = np.copysign(coherence, signs, out=signs)
        coherence += 0.0  # Never −0.
        _put(table, "coherence", coherence)
    return toward


def _toward_stimulus(task: TwoChoice, table: pd.DataFrame, draws: Draws) -> np.ndarray:
    """The choice that each trial's stimulus favours."""
    if task.stimulus is None:
        return np.ones(len(table), np.int8)
    if task.stimulus == "correct":
        toward = _directions(table.filter(["direction"]), False, draws)
        table["direction"] = toward
        return toward
    strength = task.strengths(table)
    if np.isnan(strength).any():
        raise ValueError(f"Some conditions have no {task.stimulus}; fill them in, or drop those trials")
    return np.where(strength == 0, draws.uniform(Purpose.DIRECTION) < 0.5, strength > 0).astype(np.int8)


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
            duration[rows] = task.durations(shares[rows])
    table["duration"] = (np.maximum(np.rint(duration / dt), 1) * dt).round(6)
