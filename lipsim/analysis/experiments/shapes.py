"""How choices follow the weights of shapes, in bans."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from lipsim._numerics.bins import signed_bins
from lipsim._numerics.estimates import as_text, estimate_row, proportions
from lipsim._numerics.glm import logistic_regression
from lipsim.recording import Recording

from ..core.conditions import MOST_LEVELS
from ..core.grouping import each_group
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables, by_group
from ..core.stimulus_events import (
    best_cutoff,
    binary_choices,
    check_non_decision,
    running_total,
    trial_times,
    valued_events,
    with_leads,
)

BAN = math.log(10)


@dataclass(frozen=True, repr=False, eq=False)
class ShapeChoices(GroupedTables):
    """`points` has the share of choice 1 at each total `weight`; `params` has `bias` in bans, and `slope`.

    Its `non_decision` is how long before the response a shape had to come to be counted.
    """

    points: pd.DataFrame
    params: pd.DataFrame

    def headline(self) -> str:
        return f"Choices against the total weight, in bans\n{as_text(self.params)}"


@dataclass(frozen=True, repr=False, eq=False)
class SubjectiveWeights(GroupedTables):
    """`table` has each shape's `assigned` weight, and its fitted `weight` and `se` in bans from `n` showings.

    `non_decision` is how long before the response a shape had to come to be counted.
    """

    table: pd.DataFrame

    def headline(self) -> str:
        return "Subjective weights, in bans"


def choice_curve(weight: np.ndarray, bias: float, slope: float) -> np.ndarray:
    return expit(BAN * (bias + slope * weight))


def _levels(weight: pd.Series) -> pd.Series:
    """The weights themselves if they are few, or else the means of five ranges of each sign."""
    if weight.nunique() <= MOST_LEVELS:
        return weight
    finite = weight[np.isfinite(weight)]
    means = finite.groupby(signed_bins(finite.to_numpy(), 5)).transform("mean")
    return means.reindex_like(weight).fillna(weight)


def _shown(
    rec: Recording, name: str, by: Columns, non_decision: float | None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str], pd.Series]:
    """The shapes that count, the trials with a choice and any of them, `by` as a list, and each trial's cutoff."""
    check_non_decision(non_decision)
    events = with_leads(valued_events(rec, name)[1], trial_times(rec.trials))
    trials, groups = binary_choices(rec, by)
    cutoff = pd.Series(non_decision, rec.trials.index, float)
    if non_decision is None:
        for _, rows in each_group(trials, groups):
            cutoff[rows.index] = best_cutoff(events, rows["choice"])
    late = events["lead"] < cutoff.to_numpy()[events["trial"]]
    events = events[events["trial"].isin(trials.index) & ~late]
    if events.empty:
        raise NotApplicable(f"No trial with a choice has any of the events {name!r} in time to affect it")
    return events, trials.loc[events["trial"].unique()], groups, cutoff


def shape_choices(
    rec: Recording, by: Columns = None, *, events: str = "shapes", non_decision: float | None = None
) -> ShapeChoices:
    """Fit P(choice 1) = 1/(1 + 10^−(bias + slope·W)), where W is the sum of a trial's weights in bans.

    events: the table whose `value` is each shape's weight, positive for choice 1.
    non_decision: on trials with an RT, shapes that come within this many seconds of the response are ignored.
        None finds for each group the time, up to 1 s, that makes W go best with the choices.

    A slope of 1 matches the probability of reward. Trials with an infinite W are listed but not fitted. If
    W predicts every choice, the slope is infinite and `identified` is False. Points have Wilson's intervals.

    >>> shapes = ls.simulate(ls.preset("shapes").replace({"neurons": None}), 1000, seed=1)
    >>> round(shape_choices(shapes).params["slope"][0])
    1
    """
    shown, trials, groups, cutoff = _shown(rec, events, by, non_decision)
    total = pd.Series(running_total(shown), shown["trial"]).groupby(level=0).last()

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        weight = total[rows.index]
        finite = weight[np.isfinite(weight)]
        choice = rows["choice"].astype(float)
        design = np.column_stack([np.ones(len(finite)), finite])
        fit = logistic_regression(choice[finite.index].to_numpy(), design)
        row = estimate_row(["bias", "slope"], fit.limits / BAN, fit.errors / BAN)
        row["bias"] = row["bias"] if fit.identified else np.nan
        row |= {"non_decision": cutoff[rows.index[0]], "n": len(finite), "identified": fit.identified}
        level = _levels(weight).rename("weight")
        fitted = pd.Series(choice_curve(finite, row["bias"], row["slope"])).groupby(level).mean()
        return [proportions(choice, level).join(fitted.rename("fit"), "weight"), pd.DataFrame([row])]

    names, tables = by_group(trials, groups, analyse)
    return ShapeChoices(names, *tables)


def subjective_weights(
    rec: Recording, by: Columns = None, *, events: str = "shapes", non_decision: float | None = None
) -> SubjectiveWeights:
    """Fit P(choice 1) = 1/(1 + 10^−Σ wⱼ·nⱼ), where nⱼ is how often shape j appeared on the trial.

    Shapes are told apart by the events' column `shape`, or else by `value`; over 30 distinct values are put in
    five ranges of each sign. A bias is fitted only if the number of shapes varies: otherwise it cannot be
    told from a shift of every weight. A shape that no choice contradicts has an infinite weight and no error.
    The arguments are those of `shape_choices`.

    >>> shapes = ls.simulate(ls.preset("shapes").replace({"neurons": None}), 1000, seed=1)
    >>> len(subjective_weights(shapes).to_frame())
    10
    """
    shown, trials, groups, cutoff = _shown(rec, events, by, non_decision)
    value = shown["value"]
    label = shown["shape"] if "shape" in shown else _levels(value)
    code, shapes = pd.factorize(label, sort=True, use_na_sentinel=False)
    if len(shapes) > 4 * MOST_LEVELS:
        raise NotApplicable(
            f"{len(shapes):,} shapes are over the limit of {4 * MOST_LEVELS}; drop the column `shape`"
        )
    trial = shown["trial"].to_numpy(np.int64)
    # Where the sides swap, a shape counts against choice 1 on the trials that flip the sign of its first value.
    usual = np.sign(value.groupby(code).transform("first"))
    flip = np.where(value * usual < 0, -1, 1) if "shape" in shown else np.ones(len(value))
    value = value * flip
    counts = np.bincount(trial * len(shapes) + code, flip, len(rec.trials) * len(shapes))

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        design = counts.reshape(-1, len(shapes))[rows.index]
        bias = np.ones((len(rows), int(np.ptp(design.sum(axis=1)) > 0)))
        fit = logistic_regression(rows["choice"].to_numpy(float), np.column_stack([design, bias]))
        seen = np.isin(trial, rows.index)
        columns = {
            "shape": shapes if "shape" in shown else np.arange(len(shapes)),
            "assigned": value[seen].groupby(code[seen]).mean().reindex(range(len(shapes))),
            "weight": fit.limits[: len(shapes)] / BAN,
            "se": fit.errors[: len(shapes)] / BAN,
            "n": np.bincount(code[seen], minlength=len(shapes)),
            "non_decision": cutoff[rows.index[0]],
        }
        return [pd.DataFrame(columns)[columns["n"] > 0].sort_values("assigned", kind="stable")]

    names, tables = by_group(trials, groups, analyse)
    return SubjectiveWeights(names, *tables)
