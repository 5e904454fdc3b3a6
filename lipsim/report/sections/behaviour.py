"""Report sections on choices and response times."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from lipsim import analysis, plot
from lipsim.analysis.core.conditions import is_number, stimulus_column
from lipsim.analysis.core.decisions import describe_strays, stray_rts, two_targets
from lipsim.analysis.core.needs import NotApplicable, require
from lipsim.analysis.core.results import beside
from lipsim.recording import TIME_COLUMNS, Recording

from ..panels import pooled_subjects, unidentified
from ..registry import Section, section

_NOT_EVIDENCE = (*TIME_COLUMNS, "rt", "choice", "correct", "confidence", "direction", "decision_bans")


def _tally(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    if "rt" in trials:
        trials = trials.assign(rt=trials["rt"].mask(stray_rts(trials)))
    grouped = trials.groupby(list(dict.fromkeys(columns)), observed=True, dropna=False)
    table = grouped.size().to_frame("n")
    for name, label in (("correct", "accuracy"), ("rt", "mean_rt")):
        if name in trials and trials[name].notna().any():
            table[label], table[f"{label}_se"] = grouped[name].mean(), grouped[name].sem()
    return beside(table.index.to_frame(), table)


@section("outcomes", "Outcomes")
def outcomes(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require(rec.trials, "outcome")
    out.caption = "How trials ended. The behavioural curves use only those that ended in a choice."
    out.tables["outcomes"] = _tally(
        rec.trials, [*by, "outcome", *rec.trials.columns.intersection(["choice"])]
    )
    out.notes = describe_strays(stray_rts(rec.trials).sum()) + pooled_subjects(rec, by)
    if pooled_subjects(rec, by):
        out.tables["subjects"] = _tally(rec.trials, ["subject"])


def _likely_evidence(trials: pd.DataFrame) -> str:
    """A numeric stimulus, or else whichever of the user's own columns goes with the choice most, if any does."""
    name = stimulus_column(trials)
    if name in trials and trials[name].notna().any() and is_number(trials[name]):
        return name
    if "choice" not in trials:
        return "coherence"
    chose = trials[trials["choice"] >= 0]
    own = chose.select_dtypes("number").drop(columns=list(_NOT_EVIDENCE), errors="ignore")
    own = own.loc[:, (own.nunique() > 2) & ~np.isinf(own.astype(float)).any()]
    if own.empty or chose["choice"].nunique() != 2:
        return "coherence"
    strength = own.corrwith(chose["choice"]).abs() * np.sqrt(own.count())
    return strength.idxmax() if strength.max() > 5 else "coherence"  # Five standard errors from none.


@section("psychometric", "Choices")
def choices(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    fits = {}
    against = _likely_evidence(rec.trials)
    if two_targets(rec.trials):
        with suppress(NotApplicable):  # If the Weibull cannot be fitted either, it gives the reason.
            fits["psychometric"] = analysis.psychometric(rec, "logistic", by=by, against=against)
    # Where the clicks decide what is correct, accuracy is above chance even at no coherence, unlike a Weibull.
    if not fits or "clicks" not in rec.events:
        with suppress(*([NotApplicable] if fits else [])):
            fits["accuracy"] = analysis.psychometric(rec, "weibull", by=by)
    out.caption = "Bars are 95% intervals."
    if against not in ("coherence", stimulus_column(rec.trials)):
        out.notes.append(
            f"There is no coherence, so this uses {against!r}, the column that best predicts choices."
        )
    for ax, (name, fit) in zip(out.panels(len(fits)), fits.items(), strict=True):
        plot.psychometric(fit, ax=ax)
        if not fit.curves:
            out.caption += f" Accuracy is shown at each {fit.against}."
            out.values[name] = out.tables[name] = fit.to_frame()
            continue
        out.tables |= {name: fit.to_frame(), f"{name}_fit": fit.params}
        out.values[fit.form] = fit.params
        out.notes += unidentified(fit.params, f"{fit.form} curve")
        if pooled_subjects(rec, by):
            with suppress(NotApplicable):
                each = partial(
                    analysis.psychometric, form=fit.form, against=against if name == "psychometric" else None
                )
                out.tables[f"{name}_across_subjects"] = analysis.across(each, rec, "subject", by=by).table
        first = fit.params.iloc[0]
        if fit.form == "logistic":
            out.caption += " The share of choice 1 is fitted by a logistic curve"
            numbers = f" with slope {first['slope']:.3g} ± {first['slope_se']:.2g} per unit of {against}"
        else:
            out.caption += " Accuracy is fitted by a Weibull curve"
            scale, unit = (100, "% coherence") if fit.against == "coherence" else (1, f" in {fit.against}")
            numbers = f" with threshold {scale * first['alpha']:.3g} ± {scale * first['alpha_se']:.2g}{unit}"
        out.caption += (numbers if len(fit.params) == 1 and first["identified"] else "") + "."


@section("response_times", "Response times")
def response_times(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    distribution = analysis.rt_distribution(rec, by=by)
    results = {"rt_distribution": distribution, "rt_quantiles": analysis.rt_quantiles(rec, by=by)}
    with suppress(NotApplicable):
        results = {"chronometric": analysis.chronometric(rec, by=by), **results}
        out.caption = "Mean RT ± standard error. "
    out.caption += "RT distributions, and their 10, 30, 50, 70 and 90% quantiles with 95% intervals. "
    out.caption += "Open symbols are errors."
    for ax, (name, result) in zip(out.panels(len(results), (3.7, 3.3)), results.items(), strict=True):
        getattr(plot, name)(result, ax=ax)
        out.tables[name] = result.to_frame()
    if pooled_subjects(rec, by) and "chronometric" in results:
        with suppress(NotApplicable):
            out.tables["chronometric_across_subjects"] = analysis.across(
                analysis.chronometric, rec, "subject", by=by
            ).table
    out.values["strays"] = distribution.strays
    out.notes = describe_strays(distribution.strays)


@section("wald", "Wald's predictions")
def wald(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    fit = analysis.wald(rec, by=by)
    for ax, show in zip(out.panels(2), ("accuracy", "rt"), strict=True):
        plot.wald(fit, ax, show)
    out.caption = "Diffusion to flat bounds, fitted to accuracy and mean correct RT"
    if len(fit.params) == 1:
        out.caption += (
            f": k = {fit.k:.2f}, bound = {fit.bound:.3f}, non-decision time = {fit.non_decision:.3f} s"
        )
    out.caption += ". The dashed curve is the accuracy predicted from RTs alone, without using any choice."
    out.add_tables(wald=fit.points, wald_fit=fit.params, wald_fit_from_rt=fit.params_from_rt)
    out.values = {"params": fit.params, "params_from_rt": fit.params_from_rt}
    out.notes = unidentified(fit.params, "flat-bound fit") + unidentified(fit.params_from_rt, "RT-only fit")
    out.notes += describe_strays(fit.strays)
    if (fit.params["non_decision"] < 0.05).any():  # Sensing and moving alone take longer than this.
        out.notes.append(
            "A non-decision time near zero is not credible: flat bounds do not describe these RTs."
        )
