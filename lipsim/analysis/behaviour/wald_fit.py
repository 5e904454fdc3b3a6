"""Wald's flat-bound predictions, fitted to choices and mean RTs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._numerics.estimates import as_text, estimate_row, proportions
from lipsim.recording import Recording
from lipsim.theory.passage.flat_bounds import choice_probability, mean_decision_time

from ..core.curve_fit import Observed, fit_curve
from ..core.decisions import decisions, describe_strays, stray_rts, two_targets
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables, by_group

_NAMES = ["k", "bound", "non_decision"]
_FEWEST_RTS = 5  # Each mean is weighted by its standard error, which fewer RTs give too roughly.


def wald_curves(
    coherence: ArrayLike, k: float, bound: float, non_decision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Accuracy and mean RT at unsigned coherences."""
    drift = k * np.asarray(coherence, float)
    return choice_probability(drift, bound), mean_decision_time(drift, bound) + non_decision


@dataclass(frozen=True, repr=False, eq=False)
class Wald(GroupedTables):
    """`params` is the fit to choices and RTs, and `params_from_rt` the fit to RTs alone, a row for each group.

    `points` has the data, the first fit (`p_fit`, `rt_fit`), and the accuracy that RTs predict (`p_from_rt`).
    `strays` counts the trials left out for an RT over ten times the median.
    """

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

    def headline(self) -> str:
        return "\n".join(["Flat-bound fit", as_text(self.params), *describe_strays(self.strays)])


def wald(rec: Recording, *, by: Columns = None) -> Wald:
    """Fit P(correct) = 1/(1 + exp(−2kCA)) and mean RT = (A/kC)·tanh(kCA) + non_decision, where A is the bound.

    The likelihood is binomial for choices, and Gaussian for the mean RT of correct trials (all trials at 0%)
    with its observed standard error. A second fit uses RTs alone, so its accuracy is a prediction.
    It needs three coherences with at least five such RTs each.

    >>> fit = wald(rec)
    >>> accuracy, rt = wald_curves([0.1], fit.k, fit.bound, fit.non_decision)
    """
    trials, groups = decisions(rec, by, "rt", "coherence")
    if not two_targets(trials):
        raise NotApplicable("Wald's predictions hold for two targets; select those trials")
    names, (points, params, from_rt) = by_group(trials, groups, _tables)
    return Wald(names, points, params, from_rt, int(stray_rts(rec.trials).sum()))


def _tables(trials: pd.DataFrame) -> list[pd.DataFrame]:
    strength = trials["coherence"].abs()
    rts = trials["rt"].where((trials["correct"] == 1) | (strength == 0)).groupby(strength)
    points = proportions(trials["correct"], strength)
    points[["rt", "rt_se"]] = rts.agg(["mean", "sem"]).to_numpy()
    timed = points[(rts.count().to_numpy() >= _FEWEST_RTS) & (points["rt_se"] > 0)]
    if len(timed) < 3:
        raise NotApplicable(f"Wald's fit needs three coherences with {_FEWEST_RTS} correct RTs each")
    joint = _fit(points[(points["n"] > 0) & (points["coherence"] > 0)], timed)
    from_rt = _fit(points[:0], timed)
    points["p_fit"], points["rt_fit"] = wald_curves(points["coherence"], *joint.loc[0, _NAMES])
    points["p_from_rt"] = wald_curves(points["coherence"], *from_rt.loc[0, _NAMES])[0]
    return [points, joint, from_rt]


def _fit(scored: pd.DataFrame, timed: pd.DataFrame) -> pd.DataFrame:
    p, n = scored[["p", "n"]].to_numpy(float).T
    rt, rt_se = timed[["rt", "rt_se"]].to_numpy().T
    coherence = np.append(scored["coherence"], timed["coherence"])
    scale = coherence.max()
    bound = max(np.ptp(rt), 0.01) ** 0.5  # At 0% the mean decision time is the bound squared.
    fit = fit_curve(
        lambda values: np.where(np.arange(len(coherence)) < len(p), *wald_curves(coherence, *values)),
        Observed(np.rint(p * n), n, rt, rt_se),
        starts=[[steepness / (scale * bound), bound, 0.8 * rt.min()] for steepness in (2, 8)],
        limits=[(1e-3 / scale, 1e4 / scale), (0.01, 20), (0, rt.max())],
        may_be_zero=[2],
    )
    quality = {"deviance": fit.deviance, "df": len(coherence) - 3, "identified": fit.identified}
    return pd.DataFrame([estimate_row(_NAMES, fit.values, fit.errors) | quality])
