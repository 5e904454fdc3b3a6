"""When to take a sure reward in place of a guess (Kiani & Shadlen 2009)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from lipsim._support.tables import Result
from lipsim.model import Model
from lipsim.model.parts import one_condition
from lipsim.theory import log_odds, predict

from ..best import why_undefined
from ..checks import within
from .stopping import stakes


def optimal_criterion(sure: float, penalty: float = 0.0) -> float:
    """The log odds of being correct, in nats, below which the sure target pays more: ln((sure + penalty)/(1 − sure)).

    `sure` and an error's `penalty` are shares of a correct choice's reward. It is 0 if even a guess pays more.

    >>> round(nm.optimal_criterion(0.8), 2)
    1.39
    """
    if not 0 <= sure < 1:
        raise ValueError(f"sure is a share of a correct choice's reward, from 0 to below 1, not {sure!r}")
    return float(np.log(max((sure + within("penalty", penalty, 0)) / (1 - sure), 1)))


@dataclass(frozen=True, repr=False, eq=False)
class WageringEfficiency(Result):
    """Mean rewards on trials that offer the sure target, as shares of a correct choice's.

    earned, p_sure: what the subject wins with its `criterion`, and how often it opts out.
    retuned: what the same subject would win with the `optimal_criterion`.
    ideal: what an observer with the same evidence wins with that criterion, and no bound, leak, bias or lapse.
    efficiency: earned / ideal. It is NaN when even the ideal wins next to nothing, which `undefined` then says.
    """

    criterion: float
    optimal_criterion: float
    p_sure: float
    earned: float
    retuned: float
    ideal: float
    efficiency: float
    undefined: str | None = None

    def headline(self) -> str:
        return self.undefined or super().headline()

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{name: value for name, value in vars(self).items() if value is not None}])


def wagering_efficiency(model: Model, penalty: float = 0.0) -> WageringEfficiency:
    """Compare a subject's wagers with the ideal, over the task's coherences and durations, without simulation.

    >>> print(0.9 < nm.wagering_efficiency(ls.preset("wager")).efficiency <= 1)
    True
    """
    predict(model)  # Refuses what is not a Model that it can solve.
    one_condition(model)
    task = model.task
    k = model.evidence.k
    if task.sure_target is None or task.reward_ratio != 1:
        raise ValueError("One criterion is ideal only with a sure_target and a reward_ratio of 1; set both")
    best = optimal_criterion(task.sure_target, penalty)
    priors = stakes(task)
    strengths = np.array(task.coherences)
    signed = np.outer([-1, 1], strengths)
    right = np.array([[0], [1]])

    def outcome(subject: Model) -> tuple[float, float]:
        solved = predict(subject)
        correct = priors @ solved.probability(signed, right, sure_offered=True).mean(1)
        sure = priors @ solved.sure(signed).mean(1)
        return float(correct + task.sure_target * sure - penalty * (1 - correct - sure)), float(sure)

    # The ideal observer's reward is the mean, over the evidence x, of the better of its options.
    z = np.linspace(-7, 7, 1401)
    shares = (np.arange(100) + 0.5) / 100
    times = np.unique(task.durations(shares))
    ideal = 0.0
    for time in times:
        x = k * signed[..., None] * time + np.sqrt(time) * z
        chance = special.expit(np.abs(log_odds(x, time, k, strengths) + special.logit(task.prior)))
        value = np.maximum(chance - penalty * (1 - chance), task.sure_target)
        ideal += priors @ (value @ special.softmax(-(z**2) / 2)).mean(1) / len(times)
    earned, p_sure = outcome(model)
    retuned, _ = outcome(model.replace({"decision.criterion": best}))
    undefined = why_undefined(ideal, reward=1)
    share = np.nan if undefined else earned / ideal
    criterion = model.decision.criterion or 0.0
    return WageringEfficiency(criterion, best, p_sure, earned, retuned, ideal, share, undefined)
