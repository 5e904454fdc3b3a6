"""Wald's flat-bound predictions, fitted to choices and mean RTs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.tables import Result
from lipsim.recording import Recording
from lipsim.theory.passage.flat_bounds import choice_probability, mean_decision_time

from ..core.curve_fit import Observed, fit_curve
from ..core.decisions import decisions, describe_strays, each_group, proportion, stack, stray_rts, two_targets
from ..core.labels import any_labels
from ..core.needs import NotApplicable

_NAMES = ("k", "bound", "non_decision")
_FEWEST_RTS = 5


def wald_curves(
    coherence: ArrayLike, k: float, bound: float, non_decision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Accuracy and mean RT at unsigned coherences."""
    drift = k * np.asarray(coherence, float)
    return choice_probability(drift, bound), mean_decision_time(drift, bound) + non_decision


@dataclass(frozen=True, repr=False, eq=False)
class Wald(Result):
    """`params` is the fit to choices and RTs, and `params_from_rt` the fit to RTs alone, a row for each group.

    `points` has the data, the first fit (`p_fit`, `rt_fit`), and the accuracy that RTs predict (`p_from_rt`).
    `strays` counts the trials left out for an RT over ten times the median.
    """

    by: list[str]
    points: pd.DataFrame
    params: pd.DataFrame
    params_from_rt: pd.DataFrame
    strays: int

    def _only(self, name: str) -> float:
        if len(self.params) > 1:
            raise ValueError(f"There is one {name} for each group; read .params")
        return float(self.params[name].iloc[0])

    k = property(lambda self: self._only("k"))
    bound = property(lambda self: self._only("bound"))
    non_decision = property(lambda self: self._only("non_decision"))

    def to_frame(self) -> pd.DataFrame:
        return self.points

    def headline(self) -> str:
        params = self.params.to_string(index=False, float_format="{:.4g}".format)
        return "\n".join(["Flat-bound fit", params, *describe_strays(self.strays)])


@any_labels
def wald(rec: Recording, by: str | Sequence[str] | None = None) -> Wald:
    """Fit P(correct) = 1/(1 + exp(−2kCA)) and mean RT = (A/kC)·tanh(kCA) + non_decision, where A is the bound.

    The likelihood is binomial for choices, and Gaussian for the mean RT of correct trials (all trials at 0%)
    with its observed standard error. A second fit uses RTs alone, so its accuracy is a prediction.
    It needs three coherences with at least five such RTs each.

    >>> fit = wald(rec); fit.k, fit.bound, fit.non_decision
    """
    trials, groups = decisions(rec, by, "rt", "coherence")
    if not two_targets(trials):
        raise NotApplicable("Wald's predictions hold for two targets; select those trials")
    points, joint, from_rt = [], [], []
    for key, rows in each_group(trials, groups):
        strength = rows["coherence"].abs()
        scores = rows["correct"].groupby(strength).agg(["sum", "count"])
        rts = (
            rows["rt"]
            .where((rows["correct"] == 1) | (strength == 0))
            .groupby(strength)
            .agg(["mean", "sem", "count"])
        )
        timed = rts[(rts["count"] >= _FEWEST_RTS) & (rts["sem"] > 0)]
        if len(timed) < 3:
            where = f" in the group {key}" if key else ""
            raise NotApplicable(
                f"Wald's fit needs three coherences with {_FEWEST_RTS} correct RTs each{where}"
            )
        joint.append((key, _fit(scores[(scores["count"] > 0) & (scores.index > 0)], timed)))
        from_rt.append((key, _fit(scores.iloc[:0], timed)))
        table = pd.DataFrame(proportion(scores["sum"], scores["count"]))
        table = table.assign(rt=rts["mean"], rt_se=rts["sem"])
        table["p_fit"], table["rt_fit"] = wald_curves(table.index, *joint[-1][1].loc[0, list(_NAMES)])
        table["p_from_rt"] = wald_curves(table.index, *from_rt[-1][1].loc[0, list(_NAMES)])[0]
        points.append((key, table.reset_index()))
    return Wald(groups, stack(points), stack(joint), stack(from_rt), int(stray_rts(rec.trials).sum()))


def _fit(scores: pd.DataFrame, rts: pd.DataFrame) -> pd.DataFrame:
    columns = (scores["sum"], scores["count"], rts["mean"], rts["sem"])
    observed = Observed(*(column.to_numpy(float) for column in columns))
    coherence, scored = np.append(scores.index, rts.index), np.arange(len(scores) + len(rts)) < len(scores)
    fastest, scale = observed.means.min(), coherence.max()
    bound = max(np.ptp(observed.means), 0.01) ** 0.5
    fit = fit_curve(
        lambda values: np.where(scored, *wald_curves(coherence, *values)),
        observed,
        starts=[[steepness / (scale * bound), bound, 0.8 * fastest] for steepness in (2, 8)],
        limits=[(1e-3 / scale, 1e4 / scale), (0.01, 20), (0, observed.means.max())],
        may_be_zero=[2],
    )
    row = dict(zip(_NAMES, fit.values, strict=True)) | {
        f"{name}_se": se for name, se in zip(_NAMES, fit.errors, strict=True)
    }
    quality = {"deviance": fit.deviance, "df": len(coherence) - 3, "identified": fit.identified}
    return pd.DataFrame([row | quality])
