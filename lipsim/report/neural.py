"""Report sections on spikes."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lipsim import analysis, plot
from lipsim.analysis.counting import stimulus_limit
from lipsim.analysis.discrimination import single_counts
from lipsim.analysis.grouping import CONDITIONS, chunks, group_rows
from lipsim.analysis.needs import NotApplicable
from lipsim.plot.lines import describe
from lipsim.plot.style import legend
from lipsim.recording import Recording

from .page import Section

_MOST_PANELS = 6
_MOST_STRENGTHS = 10
_MOST_SHUFFLED_TRAINS = 500_000
_WEAK = 0.07
_PANEL = (4.2, 2.9)


def _has(rec: Recording, column: str) -> bool:
    return column in rec.trials and bool(rec.trials[column].notna().any())


def _onset(rec: Recording) -> str:
    """The event that early activity is aligned to."""
    if not len(rec.spikes):
        raise NotApplicable("The recording has no spikes")
    return next(event for event in ("stim_on", "targets_on", "start") if _has(rec, event))


def _reach(rec: Recording, event: str) -> tuple[float, float]:
    """The span around an event, up to 2 s long, that a typical trial covers, in whole bins of 20 ms."""
    before, after = ((rec.trials[end] - rec.trials[event]).median() for end in ("start", "stop"))
    start, stop = (round(0.02 * round(time / 0.02), 2) for time in (max(before, -0.2), min(after, 1.8)))
    return start, max(stop, start + 0.02)


def _by_choice(rec: Recording) -> list[str]:
    if not _has(rec, "choice") or (rec.trials["choice"] < 0).all():
        return []
    return ["side"] if (rec.units["target"] >= 0).any() else ["choice"]


def _by_strength(rec: Recording) -> list[str]:
    few = _has(rec, "coherence") and rec.trials["coherence"].abs().nunique() <= _MOST_STRENGTHS
    return ["strength"] if few else []


def _within(rec: Recording, by: list[str]) -> list[str]:
    names = [name for name in CONDITIONS if name in rec.trials]
    if not names + by:
        raise NotApplicable(
            f"The trials have none of {', '.join(CONDITIONS)}, so differences between conditions would count "
            "as variance; name the conditions with --by"
        )
    return names


def _subset(rec: Recording, keep: Any) -> Recording:
    """The recording with the other trials' events blanked, which censors them without copying the trains."""
    events = rec.trials.filter(["start", "stim_on", "targets_on", "response"]).where(keep, axis=0)
    return Recording.assemble(rec.trials.assign(**events), rec.units, rec.spikes)


def _averaged(rec: Recording) -> tuple[Recording, list[str], str]:
    """The trials and columns that mean rates use, and a sentence that says so."""
    trials, choice, strength = rec.trials, _by_choice(rec), _by_strength(rec)
    text = {
        "side": " Tin is a choice of the unit's own target, and Tout any other.",
        "choice": " The units' targets are unknown, so opposite preferences may cancel.",
    }.get("".join(choice), "")
    if strength and not choice and (rec.units["target"] >= 0).any():
        return rec, ["evidence"], " Coherence is positive toward the unit's target."
    if strength and choice and _has(rec, "correct"):
        keep = (trials["choice"] >= 0) & ((trials["correct"] == 1) | (trials["coherence"] == 0))
        if keep.any():
            return (
                _subset(rec, keep),
                strength + choice,
                f"{text} Errors are left out, except at 0% coherence.",
            )
    return rec, strength + choice, text


def _panels(section: Section, groups: pd.DataFrame, columns: list[str]) -> list[dict[str, Any]]:
    """The labels of the groups to draw separately."""
    table = group_rows(groups, columns).table
    if len(table) > _MOST_PANELS:
        section.notes.append(f"The figure shows {_MOST_PANELS} of {len(table)} groups; the tables hold all.")
    return table.head(_MOST_PANELS).to_dict("records")


def _grid(panels: list[dict[str, Any]], across: int = 1, **options: Any) -> tuple[Figure, np.ndarray]:
    """Axes [panel, across] with titles. Single plots stand side by side."""
    shape = (len(panels), across) if across > 1 else (-(-len(panels) // 3), min(len(panels), 3))
    figure, axes = plot.figure(*shape, size=_PANEL, squeeze=False, **options)
    for spare in axes.ravel()[len(panels) * across :]:
        spare.remove()
    axes = axes.reshape(-1, across)[: len(panels)]
    for ax, labels in zip(axes[:, 0], panels, strict=True):
        ax.set_title(describe(labels), loc="left", fontsize="medium", parse_math=False)
    return figure, axes


def rasters(rec: Recording, by: list[str], seed: int) -> Section:
    onset = _onset(rec)
    spikes, timed = rec.spikes, rec.trials[onset].notna().to_numpy()
    trains = sum(
        np.bincount(spikes.unit[rows], timed[spikes.trial[rows]], len(rec.units))
        for rows in chunks(len(spikes))
    )
    examples = (
        rec.units[["area"]].assign(trains=trains).query("trains > 0").groupby("area")["trains"].idxmax()
    )
    if examples.empty:
        raise NotApplicable(f"No unit was recorded on a trial with a time for {onset}")
    panels = [{"area": area, "unit": unit} for area, unit in examples.head(_MOST_PANELS).items()]
    figure, axes = _grid(panels)
    for ax, panel in zip(axes[:, 0], panels, strict=True):
        choice = ["choice"] if _by_choice(rec) and rec.units["target"][panel["unit"]] < 0 else _by_choice(rec)
        plot.raster(analysis.raster(rec, panel["unit"], onset, _reach(rec, onset), choice, most=60), ax=ax)
    caption = (
        "The spikes of each area's most often recorded unit, on up to 60 trials from across its session."
    )
    return Section(
        "raster", "Spikes", caption + " Black dots mark responses." * _has(rec, "response"), figure
    )


def rates(rec: Recording, by: list[str], seed: int) -> Section:
    onset = _onset(rec)
    averaged, split, rules = _averaged(rec)
    windows = {onset: _reach(rec, onset)} | ({"response": (-0.7, 0.2)} if _has(averaged, "response") else {})
    results = {
        event: analysis.psth(averaged, align=event, window=window, by=[*by, *split], smooth=0.06)
        for event, window in windows.items()
    }
    caption = "Mean rate ± standard error, as a 60 ms running mean, while half of the trials remain." + rules
    if _has(rec, "rt") and onset == "stim_on":
        caption += (
            " The left side omits the last 100 ms before the response,"
            " and the right side the first 200 ms of the stimulus."
        )
    tables = {f"psth_{event}": result.to_frame().query("n > 0") for event, result in results.items()}
    section = Section("psth", "Firing rates", caption, tables=tables)
    panels = _panels(section, results[onset].groups, ["area", *by])
    section.figure, axes = _grid(panels, len(results), sharey="row" if len(results) > 1 else False)
    for row, labels in zip(axes, panels, strict=True):
        for ax, result in zip(row, results.values(), strict=True):
            plot.psth(result.where(**labels), ax=ax)
            if ax.get_legend():
                ax.get_legend().remove()
    legend(axes[0, -1], loc="upper left", bbox_to_anchor=(1, 1))
    return section


def buildup(rec: Recording, by: list[str], seed: int) -> Section:
    if _onset(rec) != "stim_on":
        raise NotApplicable("Buildup rates need the trial column 'stim_on'")
    averaged, split, rules = _averaged(rec)
    result = analysis.buildup(averaged, by=[*by, *split], until=stimulus_limit(rec.trials))
    if np.isnan(result.slope).all():
        raise NotApplicable("No trial has 40 ms of valid time between 0.2 and 0.5 s after the stimulus")
    caption = (
        "The slope of the mean rate ± standard error, from 0.2 s after stimulus onset to 0.5 s "
        "or until half of the trials have ended." + rules
    )
    table = result.to_frame().query("n > 0")
    section = Section("buildup", "Buildup", caption, tables={"buildup": table}, values={"slopes": table})
    panels = _panels(section, table, ["area", *by])
    section.figure, axes = _grid(panels)
    for ax, labels in zip(axes[:, 0], panels, strict=True):
        plot.buildup(result.where(**labels), ax=ax)
    return section


def fano(rec: Recording, by: list[str], seed: int) -> Section:
    onset = _onset(rec)
    start, stop = _reach(rec, onset)
    window = (start, max(min(stop, 1.0), start + 0.06))
    until = stimulus_limit(rec.trials)
    result = analysis.fano(rec, align=onset, window=window, until=until, within=_within(rec, by), by=by)
    if np.isnan(result.fano).all():
        raise NotApplicable("No unit has spikes on two trials of one condition")
    figure, ax = plot.figure(size=(5.4, 3.1))
    plot.fano(result, ax=ax)
    caption = (
        "The variance of counts in 60 ms bins over their mean, for each unit within each condition, "
        "± standard error. Poisson spiking at a fixed rate gives 1."
    )
    return Section("fano", "Fano factor", caption, figure, {"fano": result.to_frame().query("n > 0")})


def _early_motion(rec: Recording) -> tuple[Recording, str]:
    """Weak motion that lasts through the window, if a fair share of the trials is like that."""
    trials, keep, text = rec.trials, rec.trials["stim_on"].notna(), ""
    rules = {}
    if _has(rec, "coherence"):
        rules[f" Coherence is under {_WEAK:.0%}."] = trials["coherence"].abs() < _WEAK
    if _has(rec, "rt"):
        rules[" Trials that end within 0.65 s are left out."] = ~(trials["rt"] < 0.65)
    for sentence, rule in rules.items():
        if (keep & rule).sum() >= max(keep.sum() / 4, 100):
            keep, text = keep & rule, text + sentence
    return _subset(rec, keep), text


def rate_variance(rec: Recording, by: list[str], seed: int) -> Section:
    if _onset(rec) != "stim_on":
        raise NotApplicable("VarCE during the stimulus needs the trial column 'stim_on'")
    within, (early, rules) = _within(rec, by), _early_motion(rec)
    shuffles = 99 if len(rec.spikes) <= _MOST_SHUFFLED_TRAINS else 0
    with warnings.catch_warnings(action="ignore", category=analysis.DriftWarning):  # The notes say it.
        counts = analysis.count(early, "stim_on", (0.19, 0.55), 0.06, until=stimulus_limit(rec.trials))
        result = analysis.varce(counts, within=within, by=by, permutations=shuffles, seed=seed)
    units = rec.units[["area"]].assign(phi=result.phi, phi_se=result.phi_se, drifting=result.drifting)
    tables = {
        "varce": result.to_frame(),
        "corce": result.corce_frame(),
        "phi": units.reset_index(names="unit"),
    }
    caption = (
        "VarCE is the variance of counts in 60 ms bins that spiking noise does not explain, and CorCE the "
        "matching correlation between bins; bands are 95% intervals. If the rate accumulates noisy evidence, "
        "VarCE rises and CorCE falls with the lag. The dotted line is diffusion with no bound and no "
        "variance at the start." + rules
    )
    values = {"varce": tables["varce"], "corce": tables["corce"], "phi": result.phi, "method": result.method}
    section = Section("varce", "VarCE and CorCE", caption, None, tables, values, list(result.notes))
    panels = _panels(section, result.groups, list(result.groups))
    section.figure, axes = _grid(panels, 2)
    for (left, right), labels in zip(axes, panels, strict=True):
        plot.varce(result.where(**labels), ax=left)
        plot.corce(result.where(**labels), ax=right)
    return section


def discrimination(rec: Recording, by: list[str], seed: int) -> Section:
    if _onset(rec) != "stim_on":
        raise NotApplicable("ROC areas need the trial column 'stim_on'")
    counts = single_counts(rec, {})
    caption = "ROC areas for counts from 0.1 to 0.4 s after stimulus onset."
    section = Section("roc", "Neurometric curves and choice probability", caption)
    results: dict[str, Any] = {}
    if _by_strength(rec):
        with suppress(NotApplicable):
            results["neurometric"] = analysis.neurometric(counts, by=by)
            section.caption += (
                " The neurometric curve is how often a typical single unit fires more for motion toward its "
                "target than away from it, ± standard error, with a Weibull fit."
            )
    with suppress(*([NotApplicable] if results else [])):
        within = _within(rec, by)
        results["choice_probability"] = analysis.choice_probability(counts, within=within, by=["unit", *by])
        pooled = analysis.choice_probability(counts, within=within, by=by).to_frame()
        section.values["choice_probability"] = section.tables["choice_probability_by_area"] = pooled
        section.caption += (
            " Choice probability is how often a unit fires more before a choice of its own target, given the "
            "same stimulus; bars are 95% intervals."
        )
        for row in [] if by else pooled.dropna().itertuples():
            section.caption += f" In {row.area} it is {row.cp:.3f} ± {row.se:.3f}."
    section.figure, axes = plot.figure(1, len(results), size=_PANEL, squeeze=False)
    for ax, (name, result) in zip(axes.flat, results.items(), strict=True):
        getattr(plot, name)(result, ax=ax)
        section.tables[name] = result.to_frame()
    if "neurometric" in results:
        section.values["neurometric"] = section.tables["neurometric_fit"] = results["neurometric"].params
    return section


SECTIONS: dict[str, Callable[[Recording, list[str], int], Section]] = {
    "Spikes": rasters,
    "Firing rates": rates,
    "Buildup": buildup,
    "Fano factor": fano,
    "VarCE and CorCE": rate_variance,
    "Neurometric curves and choice probability": discrimination,
}
