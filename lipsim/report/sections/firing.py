"""Report sections on spikes."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from lipsim import analysis, plot
from lipsim._numerics.labels import chunks
from lipsim._support.tables import Result
from lipsim.analysis.core.across import across_results
from lipsim.analysis.core.censoring import Limit, censored
from lipsim.analysis.core.conditions import is_number, stimulus_column
from lipsim.analysis.core.counting import bin_ahead, single_bin
from lipsim.analysis.core.grouping import strength_label
from lipsim.analysis.core.needs import NotApplicable
from lipsim.plot import style
from lipsim.recording import Recording

from ..findings import neurons as findings
from ..findings.claims import state
from ..panels import PANEL, conditions, has, onset_event, panels_by_group, require_onset, spike_section
from ..registry import Section

_MOST_STRENGTHS = 10


def _reach(rec: Recording, event: str) -> tuple[float, float]:
    """The span around an event, up to 3 s long, that a typical trial covers, in whole bins of 20 ms."""
    before, after = ((rec.trials[end] - rec.trials[event]).median() for end in ("start", "stop"))
    start, stop = (round(0.02 * round(time / 0.02), 2) for time in (max(before, -0.2), min(after, 2.8)))
    return start, max(stop, start + 0.02)


def _before_response(rec: Recording) -> Limit:
    """Activity aligned to the stimulus ends before the saccade, also where the experimenter timed that."""
    return ("response", -0.1) if has(rec, "response") else None


def _by_choice(rec: Recording) -> list[str]:
    if not has(rec, "choice") or (rec.trials["choice"] < 0).all():
        return []
    return ["side"] if (rec.units["target"] >= 0).any() else ["choice"]


def _by_strength(rec: Recording) -> list[str]:
    name = stimulus_column(rec.trials)
    if not has(rec, name):
        return []
    stimulus = rec.trials[name]
    strengths = (stimulus.abs() if is_number(stimulus) else stimulus).nunique()
    binned = name != "coherence" and is_number(stimulus)
    return ["strength"] if binned or strengths <= _MOST_STRENGTHS else []


def _averaged(rec: Recording) -> tuple[Recording, list[str], str]:
    """The trials and columns that mean rates use, and a sentence that says so."""
    trials = rec.trials
    choice = _by_choice(rec)
    strength = _by_strength(rec)
    text = {
        "side": " Tin is a choice of the unit's own target, and Tout any other.",
        "choice": " The units' targets are unknown, so opposite preferences may cancel.",
    }.get("".join(choice), "")
    name = stimulus_column(trials)
    if strength and not choice and (rec.units["target"] >= 0).any():
        return rec, ["evidence"], f" {name.capitalize()} is positive toward the unit's target."
    if strength and choice and has(rec, "correct"):
        keep = (trials["choice"] >= 0) & ((trials["correct"] == 1) | (trials[name] == 0))
        if keep.any():
            text += " Errors are left out" + (", except at 0% coherence." if name == "coherence" else ".")
            return censored(rec, keep), strength + choice, text
    return rec, strength + choice, text


@spike_section("raster", "Spikes")
def rasters(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    onset = onset_event(rec)
    timed = rec.trials[onset].notna().to_numpy()
    trains = np.zeros(len(rec.units))
    for rows in chunks(len(rec.spikes)):
        trains += np.bincount(rec.spikes.unit[rows], timed[rec.spikes.trial[rows]], len(rec.units))
    if not trains.any():
        raise NotApplicable(f"No unit was recorded on a trial with a time for {onset}")
    examples = pd.Series(trains)[trains > 0].groupby(rec.units["area"]).idxmax().reset_index(name="unit")
    for labels, (ax,) in panels_by_group(out, examples, ["area", "unit"]):
        choice = (
            ["choice"] if _by_choice(rec) and rec.units["target"][labels["unit"]] < 0 else _by_choice(rec)
        )
        plot.raster(analysis.raster(rec, labels["unit"], onset, _reach(rec, onset), by=choice, most=60), ax)
    out.caption = (
        "The spikes of each area's most often recorded unit, on up to 60 trials from across its session."
    )
    out.caption += " Black dots mark responses." * has(rec, "response")


@spike_section("psth", "Firing rates", sided=True)
def rates(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    onset = onset_event(rec)
    averaged, split, rules = _averaged(rec)
    psth = partial(analysis.psth, averaged, by=[*by, *split], smooth=0.06)
    results = [psth(align=onset, window=_reach(rec, onset), until=_before_response(rec))]
    if has(averaged, "response"):
        results.append(psth(align="response", window=(-0.7, 0.2), until=None))
    out.caption = (
        "Mean rate ± standard error, as a 60 ms running mean, while half of the trials remain." + rules
    )
    if has(rec, "rt") and onset == "stim_on":
        out.caption += (
            " The left side omits the last 100 ms before the response,"
            " and the right side the first 200 ms of the stimulus."
        )
    out.methods = "Mean rates were in 20 ms bins, smoothed over 60 ms, with standard errors across trials."
    if len(results) > 1 and "side" in split and not by:
        out.caption = _last_rates(results[1].to_frame()) + out.caption
    out.tables = {f"psth_{result.align}": result.to_frame().query("n > 0") for result in results}
    share = "row" if len(results) > 1 else False
    panels = panels_by_group(out, results[0].groups, ["area", *by], len(results), share)
    for labels, row in panels:
        for ax, result in zip(row, results, strict=True):
            if legend := plot.psth(result.where(**labels), ax).get_legend():
                legend.remove()
    style.legend(panels[0][1][-1], beside=True)


def _last_rates(table: pd.DataFrame) -> str:
    """A sentence for each area on the rates 50 ms before the response."""
    rows = table[np.isclose(table["time"], -0.05) & (table["n"] > 0)]
    totals = rows.assign(sum=rows["rate"] * rows["n"]).groupby(["area", "side"])[["sum", "n"]].sum()
    rates = (totals["sum"] / totals["n"]).unstack().reindex(columns=["Tin", "Tout"]).dropna()
    return "".join(
        f"{'The' if area == 'unknown' else f'In {area}, the'} rate 50 ms before the response is "
        f"{tin:.3g} spikes/s for Tin and {tout:.3g} for Tout. "
        for area, (tin, tout) in rates.head(3).iterrows()
    )


@spike_section("buildup", "Buildup", sided=True)
def buildup(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    if "shapes" in rec.events or (has(rec, "angle") and not has(rec, "coherence")):
        raise NotApplicable("Buildup rates describe a steady stimulus, not shapes or a flashed target")
    averaged, split, rules = _averaged(rec)
    result = analysis.buildup(averaged, by=[*by, *split], until="stimulus")
    if np.isnan(result.slope).all():
        raise NotApplicable("No trial has 40 ms of valid time between 0.2 and 0.5 s after the stimulus")
    out.caption = (
        "The slope of the mean rate ± standard error, from 0.2 s after stimulus onset to 0.5 s "
        "or until half of the trials have ended." + rules
    )
    out.values["slopes"] = out.tables["buildup"] = result.to_frame().query("n > 0")
    out.methods = (
        "Buildup was the least-squares slope of the mean rate from 0.2 to 0.5 s after stimulus onset (after "
        "Roitman & Shadlen, 2002)."
    )
    if {"side", "strength"} <= set(split):
        state(out, 3, out.tables["buildup"], by, partial(findings.buildup, strength=strength_label(rec)))
    for labels, (ax,) in panels_by_group(out, result.groups[result.n > 0], ["area", *by]):
        plot.buildup(result.where(**labels), ax)


@spike_section("roc", "Neurometric curves and choice probability", steady=True, sided=True)
def discrimination(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    bin_ahead(rec, "stim_on", (0.0, 0.6), 0.1)
    counts = single_bin(rec, "stim_on", None, None, "default", "default")
    out.caption = "ROC areas for counts from 0.1 to 0.4 s after stimulus onset."
    results: dict[str, Result] = {}
    if _by_strength(rec):
        with suppress(NotApplicable):
            results["neurometric"] = curves = analysis.neurometric(counts, by=by)
            out.values["neurometric"] = out.tables["neurometric_fit"] = curves.params
            out.caption += (
                " The neurometric curve is how often a typical single unit fires more for motion toward its "
                "target than away from it, ± standard error, with a Weibull fit."
            )
            out.methods = (
                "Neurometric curves were areas under the ROC between counts for the two directions (Britten et "
                "al., 1992). "
            )
    with suppress(*([NotApplicable] if results else [])):
        within = conditions(rec, by)
        probability = partial(analysis.choice_probability, within=within, detrend=out.options.detrend)
        results["choice_probability"] = probability(counts, by=["unit", *by])
        pooled = probability(counts, by=by)
        out.methods += (
            "Choice probability (Britten et al., 1996) compared counts from 0.1 to 0.4 s after stimulus onset "
            "within each unit and condition, pooling all such pairs of trials."
        )
        out.values["choice_probability"] = out.tables["choice_probability_by_area"] = pooled.to_frame()
        out.notes += pooled.notes
        out.caption += (
            " Choice probability is how often a unit fires more before a choice of its own target, given the "
            "same condition; bars are 95% intervals."
        )
        _add_errors_across(out, results["choice_probability"], pooled, by)
        with suppress(NotApplicable):
            results["sliding"] = analysis.sliding(probability, rec, by=by, step=0.1)
            out.caption += " On the right it is measured in windows of 0.1 s, ± standard error across trials."
    for ax, (name, result) in zip(out.panels(len(results), (3.8, PANEL[1])), results.items(), strict=True):
        getattr(plot, name)(result, ax=ax)
        out.tables["choice_probability_in_time" if name == "sliding" else name] = result.to_frame()


def _add_errors_across(out: Section, each: Result, pooled: Result, by: list[str]) -> None:
    """Choice probability's error across trials, and across units where there are several."""
    table = pooled.to_frame()
    with suppress(NotApplicable):
        across = across_results(each, pooled, "unit").table
        out.values["choice_probability_across_units"] = out.tables["choice_probability_across_units"] = across
        several = across["n"].to_numpy() > 1
        state(out, 4, across[several], by, findings.choice_probability)
        table = table[~several]
    state(out, 4, table, by, findings.choice_probability)


@spike_section("fano", "Fano factor", steady=True)
def fano(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    onset = onset_event(rec)
    start, stop = _reach(rec, onset)
    width = out.options.width
    result = analysis.fano(
        rec,
        by=by,
        within=conditions(rec, by),
        detrend=out.options.detrend,
        align=onset,
        window=(start, max(min(stop, 1.2), start + width)),
        width=width,
        until=_before_response(rec),
    )
    if np.isnan(result.fano).all():
        raise NotApplicable("No unit has spikes on two trials of one condition")
    plot.fano(result, *out.panels(1, (5.4, 3.1)))
    out.caption = (
        f"The variance of counts in {1000 * width:g} ms bins over their mean, for each unit within each condition, "
        "± standard error. Poisson spiking at a fixed rate gives 1."
    )
    out.tables["fano"] = result.to_frame().query("n > 0")
    out.notes += result.notes
    out.methods = f"Fano factors were computed in {1000 * width:g} ms bins, within each unit and condition."
    state(out, 8, out.tables["fano"], by, findings.fano)
