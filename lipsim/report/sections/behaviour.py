"""Report sections on choices and response times."""

from contextlib import suppress

import numpy as np
import pandas as pd

from lipsim import analysis, plot
from lipsim._support.messages import plural
from lipsim.analysis.core.decisions import describe_strays, stray_rts, two_targets
from lipsim.analysis.core.needs import NotApplicable, require
from lipsim.recording import TIME_COLUMNS, Recording

from ..page import Section

_NOT_EVIDENCE = (*TIME_COLUMNS, "rt", "choice", "correct", "confidence", "direction", "decision_bans")


def _unidentified(params: pd.DataFrame, name: str) -> list[str]:
    failed = int((~params["identified"]).sum())
    return (
        [f"The data do not pin down {plural(failed, name)}, so do not use those parameters."]
        if failed
        else []
    )


def _tally(trials: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    if "rt" in trials:
        trials = trials.assign(rt=trials["rt"].mask(stray_rts(trials)))
    grouped = trials.groupby(list(dict.fromkeys(columns)), observed=True, dropna=False)
    table = grouped.size().to_frame("n")
    for name, label in (("correct", "accuracy"), ("rt", "mean_rt")):
        if name in trials and trials[name].notna().any():
            table[label], table[f"{label}_se"] = grouped[name].mean(), grouped[name].sem()
    return table.reset_index(names=[f"by_{name}" if name in table else name for name in table.index.names])


def outcomes(rec: Recording, by: list[str], seed: int) -> Section:
    require(rec.trials, "outcome")
    tables = {"outcomes": _tally(rec.trials, [*by, "outcome", *rec.trials.columns.intersection(["choice"])])}
    caption = "How trials ended. The behavioural curves use only those that ended in a choice."
    section = Section("outcomes", "Outcomes", caption, tables=tables)
    section.notes += describe_strays(stray_rts(rec.trials).sum())
    if "subject" in rec.trials and "subject" not in by and (subjects := rec.trials["subject"].nunique()) > 1:
        tables["subjects"] = _tally(rec.trials, ["subject"])
        section.notes.append(
            f"This report pools {subjects} subjects. Split it by subject (--by, or by= in Python) to see each alone."
        )
    return section


def _likely_evidence(trials: pd.DataFrame) -> str:
    """Coherence, or else whichever of the user's own numeric columns goes with the choice most, if any does."""
    if ("coherence" in trials and trials["coherence"].notna().any()) or "choice" not in trials:
        return "coherence"
    chose = trials[trials["choice"] >= 0]
    own = chose.select_dtypes("number").drop(columns=list(_NOT_EVIDENCE), errors="ignore")
    own = own.loc[:, (own.nunique() > 2) & ~np.isinf(own.astype(float)).any()]
    if own.empty or chose["choice"].nunique() != 2:
        return "coherence"
    strength = own.corrwith(chose["choice"]).abs() * np.sqrt(own.count())
    return strength.idxmax() if strength.max() > 5 else "coherence"


def choices(rec: Recording, by: list[str], seed: int) -> Section:
    fits, against = {}, _likely_evidence(rec.trials)
    if two_targets(rec.trials):
        with suppress(NotApplicable):  # If the Weibull cannot be fitted either, it gives the reason.
            fits["psychometric"] = analysis.psychometric(rec, "logistic", by=by, against=against)
    # Where the clicks decide what is correct, accuracy is above chance even at no coherence, unlike a Weibull.
    if not fits or "clicks" not in rec.events:
        with suppress(*([NotApplicable] if fits else [])):
            fits["accuracy"] = analysis.psychometric(rec, "weibull", by=by)
    figure, axes = plot.figure(1, len(fits), squeeze=False)
    section = Section("psychometric", "Choices", "Bars are 95% intervals.", figure)
    if against != "coherence":
        section.notes.append(
            f"There is no coherence, so this uses {against!r}, the column that best predicts choices."
        )
    for ax, (name, fit) in zip(axes.flat, fits.items(), strict=True):
        plot.psychometric(fit, ax=ax)
        section.tables |= {name: fit.to_frame(), f"{name}_fit": fit.params}
        section.values[fit.form] = fit.params
        section.notes += _unidentified(fit.params, f"{fit.form} curve")
        first = fit.params.iloc[0]
        if fit.form == "logistic":
            section.caption += " The share of choice 1 is fitted by a logistic curve"
            numbers = f" with slope {first['slope']:.3g} ± {first['slope_se']:.2g} per unit of {against}"
        else:
            section.caption += " Accuracy is fitted by a Weibull curve"
            numbers = f" with threshold {100 * first['alpha']:.3g} ± {100 * first['alpha_se']:.2g}% coherence"
        section.caption += (numbers if len(fit.params) == 1 and first["identified"] else "") + "."
    return section


def response_times(rec: Recording, by: list[str], seed: int) -> Section:
    results = {
        "rt_distribution": analysis.rt_distribution(rec, by=by),
        "rt_quantiles": analysis.rt_quantiles(rec, by=by),
    }
    caption = (
        "RT distributions, and their 10, 30, 50, 70 and 90% quantiles with 95% intervals. "
        "Open symbols are errors."
    )
    with suppress(NotApplicable):
        results = {"chronometric": analysis.chronometric(rec, by=by), **results}
        caption = f"Mean RT ± standard error. {caption}"
    figure, axes = plot.figure(1, len(results), size=(3.7, 3.3))
    for ax, (name, result) in zip(axes, results.items(), strict=True):
        getattr(plot, name)(result, ax=ax)
    tables = {name: result.to_frame() for name, result in results.items()}
    strays = int(stray_rts(rec.trials).sum())
    values = {"strays": strays}
    return Section(
        "response_times", "Response times", caption, figure, tables, values, describe_strays(strays)
    )


def wald(rec: Recording, by: list[str], seed: int) -> Section:
    fit = analysis.wald(rec, by=by)
    figure, axes = plot.figure(1, 2)
    plot.wald(fit, ax=axes[0])
    plot.wald(fit, ax=axes[1], show="rt")
    caption = "Diffusion to flat bounds, fitted to accuracy and mean correct RT"
    if len(fit.params) == 1:
        caption += f": k = {fit.k:.2f}, bound = {fit.bound:.3f}, non-decision time = {fit.non_decision:.3f} s"
    caption += ". The dashed curve is the accuracy predicted from RTs alone, without using any choice."
    tables = {"wald": fit.to_frame(), "wald_fit": fit.params, "wald_fit_from_rt": fit.params_from_rt}
    values = {"params": fit.params, "params_from_rt": fit.params_from_rt}
    notes = _unidentified(fit.params, "flat-bound fit") + _unidentified(fit.params_from_rt, "RT-only fit")
    notes += describe_strays(fit.strays)
    if (fit.params["non_decision"] < 0.05).any():
        notes.append("A non-decision time near zero is not credible: flat bounds do not describe these RTs.")
    return Section("wald", "Wald's predictions", caption, figure, tables, values, notes)


SECTIONS = {
    "Outcomes": outcomes,
    "Choices": choices,
    "Response times": response_times,
    "Wald's predictions": wald,
}
