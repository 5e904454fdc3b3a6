"""What unequal priors do to choices and RTs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lipsim._support.tables import Result
from lipsim.recording import Recording

from ..core.curve_fit import Observed, fit_curve
from ..core.decisions import decisions, each_group, levels, proportion, stack, two_targets
from ..core.labels import any_labels
from ..core.needs import NotApplicable
from .wagers import check_bins, decision_times, equal_bins, time_column

_MOST_PRIORS = 7


@dataclass(frozen=True, repr=False, eq=False)
class PriorEffects(Result):
    """Tables for each group in `by`. One that does not apply is empty.

    params: the logistic fit. `shift` is the coherence that one nat of prior is worth, and `weight` its effect
        on the log odds of the choice, slope·shift.
    choices: P(choice 1) by prior and signed coherence, with Wilson's 95% intervals and the `fit`.
    against_time: `params` in bins of `time`, which is "rt" or "duration".
    rts: mean RT by unsigned coherence, for correct choices (all at 0%) of the "likelier" or "rarer" target, or
        under an "even" prior.
    """

    by: list[str]
    time: str | None
    params: pd.DataFrame
    choices: pd.DataFrame
    against_time: pd.DataFrame
    rts: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.choices

    def headline(self) -> str:
        return f"Effects of the prior\n{self.params.to_string(index=False, float_format='{:.4g}'.format)}"


@any_labels
def prior_effects(rec: Recording, bins: int = 4, by: str | Sequence[str] | None = None) -> PriorEffects:
    """Fit logit P(choice 1) = bias + slope·(C + shift·ln(prior/(1 − prior))), over all and at each time.

    bins: of equal counts, over RT or else over a duration that varies.

    Against RT, `shift` is level for an offset of the drift and falls for one of the start. For a bias that grows
    it depends on the bounds, so test mechanisms with `compare_priors`.

    Priors of 0 and 1 have no log odds, so they are in the tables but not the fit. With only one prior, `bias` is
    held at 0. Over seven priors are pooled into bins for `choices` alone. Where the data do not pin a fit down,
    `identified` is False and its errors are NaN.

    >>> prior_effects(rec, by="subject").params
    """
    check_bins(bins)
    trials, groups = decisions(rec, by, "prior", "coherence", "choice")
    if not two_targets(trials) or trials["coherence"].min() >= 0:
        raise NotApplicable("Effects of a prior need two targets and signed coherence, negative for choice 0")
    if not (trials["prior"].between(0, 1, "neither") & (trials["prior"] != 0.5)).any():
        raise NotApplicable("No trial has an uneven prior between 0 and 1")
    time = time_column(rec.trials)
    times = decision_times(rec.trials)
    params, choices, against_time, rts = [], [], [], []
    for key, rows in each_group(trials, groups):
        fit = _logistic(rows)
        params.append((key, pd.DataFrame([fit])))
        choices.append((key, _choices(rows, fit)))
        moments = rows.groupby(equal_bins(times[rows.index].dropna(), bins))
        fits = [{"time": moment} | _logistic(part) for moment, part in moments]
        against_time.append((key, pd.DataFrame(fits, columns=["time", *fit])))
        rts.append((key, _rts(rows)))
    return PriorEffects(groups, time, stack(params), stack(choices), stack(against_time), stack(rts))


def _logistic(trials: pd.DataFrame) -> dict[str, Any]:
    trials = trials[trials["prior"].between(0, 1, "neither")]
    counts = trials.groupby(["coherence", "prior"])["choice"].agg(["sum", "size"]).reset_index()
    coherence, prior, hits, n = counts.to_numpy(float).T
    found = dict.fromkeys(
        [name + end for name in ("slope", "shift", "weight", "bias") for end in ("", "_se")], np.nan
    )
    if not coherence.any() or (prior == 0.5).all():
        return found | {"n": len(trials), "identified": False}
    odds, scale, free = logit(prior), np.abs(coherence).max(), 2 + (np.ptp(prior) > 0)
    observed, limits = Observed(hits, n), [(-1e4 / scale, 1e4 / scale), (-50.0, 50.0), (-50.0, 50.0)][:free]
    # One curve written two ways gives the errors of both the weight and the shift.
    added = fit_curve(
        lambda p: expit(p[0] * coherence + p[1] * odds + p[2:].sum()),
        observed,
        [[2 / scale, 0, 0][:free]],
        limits,
    )
    slope, weight, *bias = added.values
    shifted = fit_curve(
        lambda p: expit(p[0] * (coherence + p[1] * odds) + p[2:].sum()),
        observed,
        [[slope, weight / slope if slope else 0, *bias]],
        limits,
    )
    found |= {"bias": 0.0, "shift": shifted.values[1], "shift_se": shifted.errors[1]}
    for name, value, error in zip(("slope", "weight", "bias"), added.values, added.errors, strict=False):
        found |= {name: value, f"{name}_se": error}
    return found | {"n": len(trials), "identified": added.identified and shifted.identified}


def _choices(trials: pd.DataFrame, fit: dict[str, Any]) -> pd.DataFrame:
    odds = logit(trials["prior"].where(trials["prior"].between(0, 1, "neither")))
    fitted = expit(fit["bias"] + fit["slope"] * trials["coherence"] + fit["weight"] * odds)
    cells = [equal_bins(trials["prior"], _MOST_PRIORS), levels(trials["coherence"])]
    counts = trials["choice"].groupby(cells).agg(["sum", "size"])
    shares = proportion(counts["sum"], counts["size"])
    return pd.DataFrame(shares | {"fit": fitted.groupby(cells).mean()}).reset_index()


def _rts(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.reindex(columns=["prior", "coherence", "choice", "rt"]).dropna()
    sign = 2 * trials["choice"] - 1
    target = np.sign(sign * (trials["prior"] - 0.5)).map({1: "likelier", 0: "even", -1: "rarer"})
    trials = trials.assign(target=target, coherence=levels(trials["coherence"].abs()))[
        sign * trials["coherence"] >= 0
    ]
    return trials.groupby(["target", "coherence"])["rt"].agg(n="size", rt="mean", se="sem").reset_index()
