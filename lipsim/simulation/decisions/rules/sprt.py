"""The sum of the shapes' log likelihood ratios, with no noise of its own."""

import math
from typing import cast

import numpy as np

from lipsim.model import SPRT, Model
from lipsim.model.tasks import Symbols
from lipsim.theory.draws import Draws, Purpose

from ..rule import Dynamics, Ending, Rule
from .diffusion import Decay

_SLACK = 1e-5  # It lets a sum that equals the bound reach it, despite rounding.


class SPRTRule(Rule[SPRT], part=SPRT):
    jumps = True

    def dynamics(self, decision: SPRT, model: Model, dt: float) -> Dynamics:
        return Dynamics(Decay(np.float32(1)), np.ones((2, 1)), scale=dt, step_sd=0, overshoot=_SLACK)

    def read_out(self, decision: SPRT, model: Model, ending: Ending, draws: Draws) -> dict[str, np.ndarray]:
        x = ending.final.astype(float).round(5)
        draw = draws.uniform(Purpose.CHOICE)[ending.rows]
        # A tiny temperature still breaks ties at random.
        noise = max(decision.temperature, 1e-9) * np.log(draw / (1 - draw)) / math.log(10)
        stopped = np.abs(x) + 2 * _SLACK >= decision.heights(ending.time)
        ending.choice[:] = np.where(stopped, x > 0, x > noise)
        used = np.ceil(ending.time / cast(Symbols, model.task).interval - 1e-9)
        return {} if decision.bound is None else {"shapes_used": used, "decision_bans": x}
