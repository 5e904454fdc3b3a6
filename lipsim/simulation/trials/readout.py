"""What the subject reports, given where the accumulators ended."""

import numpy as np
import pandas as pd

from lipsim.theory.draws import Draws, Purpose

from ..decisions.rule import Ending, Rule
from ..decisions.trial_group import Decided, TrialGroup


def reported_choices(
    table: pd.DataFrame, conditions: list[TrialGroup], draws: Draws, decisions: Decided
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Each trial's choice, the rows on which the sure target is taken instead, and any further columns."""
    choice = decisions.choice
    opted_out = [np.empty(0, np.int64)]
    columns: dict[str, np.ndarray] = {}
    for condition in conditions:
        task = condition.model.task
        decision = condition.model.decision
        rows = condition.rows
        if type(condition.rule).read_out is not Rule.read_out:  # Most rules are spared the copies.
            ending = Ending(rows, decisions.steps[rows] * condition.dt, choice[rows], decisions.final[rows])
            for name, values in condition.rule.read_out(decision, condition.model, ending, draws).items():
                columns.setdefault(name, np.full(len(table), np.nan))[rows] = values
            choice[rows] = ending.choice
        if decision.lapse:
            draw = draws.uniform(Purpose.LAPSE)[rows] / decision.lapse
            choice[rows] = np.where(draw < 1, draw * task.n_targets, choice[rows])
        if task.confidence or task.sure_target is not None:
            final = decisions.final[rows]
            for_choice = np.copysign(1, final) * condition.belief(slice(None), final, decisions.steps[rows])
            if task.confidence:
                chance = (1 + np.tanh(for_choice / 2)) / 2
                columns.setdefault("confidence", np.empty(len(table)))[rows] = chance
            if task.sure_target is not None:
                offered = table["sure_offered"].to_numpy(bool)[rows]
                opted_out.append(rows[offered & (for_choice < decision.criterion)])
    return choice, np.concatenate(opted_out), columns
