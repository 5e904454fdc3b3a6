"""What the subject reports, given where the accumulators ended."""

import math

import numpy as np
import pandas as pd

from lipsim.model import SPRT

from ..decisions.trial_group import Condition, Decisions
from ..noise import Draws, Purpose


def reported_choices(
    table: pd.DataFrame, conditions: list[Condition], draws: Draws, decisions: Decisions
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Each trial's choice, the rows on which the sure target is taken instead, and any further columns."""
    choice, opted_out = decisions.choice, [np.empty(0, np.int64)]
    columns: dict[str, np.ndarray] = {}
    for condition in conditions:
        task, decision, rows = condition.model.task, condition.model.decision, condition.rows
        if isinstance(decision, SPRT):
            x, draw = decisions.final[rows].astype(float).round(5), draws.uniform(Purpose.CHOICE)[rows]
            # A tiny temperature still breaks ties at random.
            noise = max(decision.temperature, 1e-9) * np.log(draw / (1 - draw)) / math.log(10)
            stopped = np.abs(x) + 2e-5 >= condition.bounds.heights[decisions.steps[rows]]
            choice[rows] = np.where(stopped, x > 0, x > noise)
            if decision.bound is not None:
                used = np.ceil(decisions.steps[rows] * condition.dt / task.interval - 1e-9)
                columns.setdefault("shapes_used", np.empty(len(table)))[rows] = used
                columns.setdefault("decision_bans", np.empty(len(table)))[rows] = x
        if decision.lapse:
            draw = draws.uniform(Purpose.LAPSE)[rows] / decision.lapse
            choice[rows] = np.where(draw < 1, draw * task.targets, choice[rows])
        if task.confidence or task.sure_target is not None:
            final = decisions.final[rows]
            for_choice = np.copysign(1, final) * condition.belief(slice(None), final, decisions.steps[rows])
            if task.confidence:
                columns.setdefault("confidence", np.empty(len(table)))[rows] = (
                    1 + np.tanh(for_choice / 2)
                ) / 2
            if task.sure_target is not None:
                offered = table["sure_offered"].to_numpy(bool)[rows]
                opted_out.append(rows[offered & (for_choice < decision.criterion)])
    return choice, np.concatenate(opted_out), columns
