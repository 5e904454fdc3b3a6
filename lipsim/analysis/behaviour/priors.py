"""What unequal priors do to choices and RTs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lipsim._numerics.estimates import as_text, estimate_row, proportions
from lipsim._numerics.glm import logistic_regression
from lipsim.recording import Recording

from ..core.conditions import equal_bins, levels
from ..core.decisions import check_bins, decision_times, decisions, time_column, two_targets
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables, by_group

_MOST_PRIORS = 7  # A plot has no more colours.


@dataclass(frozen=True, repr=False, eq=False)
class PriorEffects(GroupedTables):
    """Tables for each group in `by`. One that does not apply is empty.

    params: the logistic fit. `shift` is the coherence that one nat of prior is worth, and `weight` its effect
        on the log odds of the choice, slope·shift.
    choices: P(choice 1) by prior and signed coherence, with Wilson's 95% intervals and the `fit`.
    against_time: `params` in bins of `time`, which is "rt" or "duration".
    rts: mean RT by unsigned coherence, for correct choices (all at 0%) of the "likelier" or "rarer" target, or
        under an "even" prior.
    """

    time: str | None
    choices: pd.DataFrame
    params: pd.DataFrame
    against_time: pd.DataFrame
    rts: pd.DataFrame

    def headline(self) -> str:
        return f"Effects of the prior\n{as_text(self.params)}"


def prior_effects(rec: Recording, bins: int = 4, *, by: Columns = None) -> PriorEffects:
    """Fit logit P(choice 1) = bias + slope·(C + shift·ln(prior/(1 − prior))), over all and at each time.

    bins: of equal counts, over RT or else over a duration that varies.

    Against RT, `shift` is level for an offset of the drift and falls for one of the start. For a bias that grows
    it depends on the bounds, so test mechanisms with `compare_priors`.

    Priors of 0 and 1 have no log odds, so they are in the tables but not the fit. With only one prior, `bias` is
    held at 0. Over seven priors are pooled into bins for `choices` alone. Where the data do not pin a fit down,
    `identified` is False and its errors are NaN.

    >>> biased = ls.simulate(ls.preset("prior").replace({"neurons": None}), 1000, seed=1)
    >>> bool(prior_effects(biased).params["shift"][0] > 0)
    True
    """
    check_bins(bins)
    trials, groups = decisions(rec, by, "prior", "coherence", "choice")
    if not two_targets(trials) or trials["coherence"].min() >= 0:
        raise NotApplicable("Effects of a prior need two targets and signed coherence, negative for choice 0")
    if not (trials["prior"].between(0, 1, "neither") & (trials["prior"] != 0.5)).any():
        raise NotApplicable("No trial has an uneven prior between 0 and 1")
    times = decision_times(rec.trials)

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        fit = _logistic(rows)
        moments = rows.groupby(equal_bins(times[rows.index].dropna(), bins))
        fits = [{"time": moment} | _logistic(part) for moment, part in moments]
        against_time = pd.DataFrame(fits, columns=["time", *fit])
        return [_choices(rows, fit), pd.DataFrame([fit]), against_time, _rts(rows)]

    names, tables = by_group(trials, groups, analyse)
    return PriorEffects(names, time_column(rec.trials), *tables)


def _logistic(trials: pd.DataFrame) -> dict[str, float]:
    trials = trials[trials["prior"].between(0, 1, "neither")]
    counts = trials.groupby(["coherence", "prior"])["choice"].agg(["sum", "size"]).reset_index()
    coherence, prior, hits, n = counts.to_numpy(float).T
    row = {name + end: np.nan for name in ("slope", "shift", "weight", "bias") for end in ("", "_se")}
    if not coherence.any() or (prior == 0.5).all():
        return row | {"n": len(trials), "identified": False}
    names = ["slope", "weight", "bias"][: 2 + (np.ptp(prior) > 0)]
    design = np.column_stack([coherence, logit(prior), np.ones(len(n))])
    fit = logistic_regression(hits, design[:, : len(names)], n)
    row |= {"bias": 0.0} | estimate_row(names, fit.values, fit.errors * (1 if fit.identified else np.nan))
    row["shift"] = row["weight"] / (row["slope"] or np.nan)
    if fit.identified:
        change = np.array([-row["shift"], 1]) / (row["slope"] or np.nan)  # With the slope and the weight.
        row["shift_se"] = np.sqrt(change @ fit.covariance[:2, :2] @ change)
    return row | {"n": len(trials), "identified": fit.identified}


def _choices(trials: pd.DataFrame, fit: dict[str, float]) -> pd.DataFrame:
    odds = logit(trials["prior"].where(trials["prior"].between(0, 1, "neither")))
    fitted = expit(fit["bias"] + fit["slope"] * trials["coherence"] + fit["weight"] * odds)
    cells = [equal_bins(trials["prior"], _MOST_PRIORS), levels(trials["coherence"])]
    return proportions(trials["choice"], cells).assign(fit=fitted.groupby(cells).mean().to_numpy())


def _rts(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.reindex(columns=["prior", "coherence", "choice", "rt"]).dropna()
    sign = 2 * trials["choice"] - 1
    correct = sign * trials["coherence"] >= 0
    target = np.sign(sign * (trials["prior"] - 0.5)).map({1: "likelier", 0: "even", -1: "rarer"})
    trials = trials.assign(target=target, coherence=levels(trials["coherence"].abs()))[correct]
    return trials.groupby(["target", "coherence"])["rt"].agg(n="size", rt="mean", se="sem").reset_index()
