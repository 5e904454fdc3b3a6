"""Report sections on viewing time, wagers, confidence and priors."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lipsim import analysis, plot
from lipsim.analysis.core.needs import NotApplicable
from lipsim.plot.behaviour import priors, ratings
from lipsim.recording import Recording

from ..page import Section
from .behaviour import _unidentified


def _panels(draw: Callable[..., Any], result: Any, views: list[dict[str, str]]) -> Figure:
    rows = 2 if len(views) == 4 else 1
    figure, axes = plot.figure(
        rows, len(views) // rows, (3.9, 3.3) if len(views) == 3 else (5, 3.4), squeeze=False
    )
    for ax, view in zip(axes.flat, views, strict=True):
        draw(result, ax=ax, **view)
    return figure


def _filled(**tables: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {name: table for name, table in tables.items() if len(table)}


def _pooling(rec: Recording, by: list[str]) -> list[str]:
    pooled = "subject" in rec.trials and "subject" not in by and rec.trials["subject"].nunique() > 1
    return [
        "This pools several subjects; split it by subject (--by, or by= in Python) to see each alone."
    ] * pooled


def wagering(rec: Recording, by: list[str], seed: int) -> Section:
    result = analysis.wagering(rec, by=by)
    offered, varied = (result.cells["measure"] == "sure").any(), result.cells["duration"].nunique() > 1
    if result.cells.empty or not (offered or varied):
        raise NotApplicable("No trial offers a sure target, and scored trials do not vary in duration")
    shows = ["sure"] * int(offered) + ["accuracy"]
    axes = ["duration"] * int(varied) + ["coherence"] * int(offered)
    figure = _panels(plot.wagering, result, [{"show": show, "against": x} for x in axes for show in shows])
    caption = "Bars are 95% intervals."
    if len(result.benefit) == 1 and not by:
        benefit = result.benefit.iloc[0]
        caption += (
            " At the same coherence and duration, waiving the sure target changes accuracy by "
            f"{benefit['difference']:+.3f} ± {benefit['se']:.2g} (p = {benefit['p_value']:.2g})."
        )
    tables = _filled(wagering=result.cells, wagering_by_coherence=result.by_coherence, waiving=result.benefit)
    title = "Wagering" if offered else "Accuracy against duration"
    return Section("wagering", title, caption, figure, tables, {"benefit": result.benefit}, _pooling(rec, by))


def sure_rates(rec: Recording, by: list[str], seed: int) -> Section:
    result = analysis.sure_rates(rec, by=by)
    shows = ["early"] * (result.early is not None) + ["late", "variance"]
    caption = (
        "Mean rates ± SE on trials that offer the sure target. If the sure trials' rate in the shaded window were "
        "a mixture of Tin and Tout rates, its variance would be the mixture's; a small p_value rejects that."
    )
    figure = _panels(plot.sure_rates, result, [{"show": show} for show in shows])
    tables = {"sure_rates": result.test, "sure_psth": result.late.to_frame()}
    return Section("sure_rates", "Rates before a sure choice", caption, figure, tables, {"test": result.test})


def confidence(rec: Recording, by: list[str], seed: int) -> Section:
    result = analysis.confidence(rec, by=by)
    figure = _panels(plot.confidence, result, [{"show": show} for show in ratings.views(result)])
    caption = (
        "Means ± SE, with open symbols for errors, and proportions with 95% intervals. `auc` is the area under "
        "the type-2 ROC, and `auc_within` the same among trials of one subject and coherence. Confidence is "
        "taken as ordinal; in Python, ls.analysis.confidence(rec, probability=True) gives its calibration."
    )
    tables = _filled(
        confidence=result.summary,
        confidence_accuracy=result.accuracy,
        folded_x=result.folded_x,
        type2_roc=result.roc,
        confidence_against_time=result.against_time,
    )
    values = {"summary": result.summary}
    return Section("confidence", "Confidence", caption, figure, tables, values, _pooling(rec, by))


def prior_effects(rec: Recording, by: list[str], seed: int) -> Section:
    result = analysis.prior_effects(rec, by=by)
    figure = _panels(plot.prior_effects, result, [{"show": show} for show in priors.views(result)])
    caption = (
        "Choices with 95% intervals and a logistic fit, in which one nat of prior log odds is worth `shift` in "
        "coherence. Other bars are standard errors. `lipsim fit --compare-priors` tests how the prior acts."
    )
    tables = _filled(
        prior_fit=result.params,
        prior_choices=result.choices,
        prior_against_time=result.against_time,
        prior_rts=result.rts,
    )
    notes = _unidentified(result.params, "logistic fit") + _pooling(rec, by)
    return Section("prior_effects", "Priors", caption, figure, tables, {"params": result.params}, notes)


SECTIONS = {
    "Wagering and duration": wagering,
    "Confidence": confidence,
    "Priors": prior_effects,
    "Rates before a sure choice": sure_rates,
}
