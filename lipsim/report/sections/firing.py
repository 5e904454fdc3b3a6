"""Report sections on spikes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from lipsim import analysis, plot
from lipsim.analysis.core.counting import Limit, censored
from lipsim.analysis.core.grouping import chunks, known_columns, set_aside
from lipsim.analysis.core.needs import NotApplicable
from lipsim.plot.style import legend
from lipsim.recording import Recording

from ..page import Section
from ..panels import MOST_PANELS, PANEL, conditions, grid, has, onset_event, shown_groups
from . import variance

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
    few = has(rec, "coherence") and rec.trials["coherence"].abs().nunique() <= _MOST_STRENGTHS
    return ["strength"] if few else []


def _averaged(rec: Recording) -> tuple[Recording, list[str], str]:
    """The trials and columns that mean rates use, and a sentence that says so."""
    trials, choice, strength = rec.trials, _by_choice(rec), _by_strength(rec)
    text = {
        "side": " Tin is a choice of the unit's own target, and Tout any other.",
        "choice": " The units' targets are unknown, so opposite preferences may cancel.",
    }.get("".join(choice), "")
    if strength and not choice and (rec.units["target"] >= 0).any():
        return rec, ["evidence"], " Coherence is positive toward the unit's target."
    if strength and choice and has(rec, "correct"):
        keep = (trials["choice"] >= 0) & ((trials["correct"] == 1) | (trials["coherence"] == 0))
        if keep.any():
            return (
                censored(rec, keep),
                strength + choice,
                f"{text} Errors are left out, except at 0% coherence.",
            )
    return rec, strength + choice, text


def rasters(rec: Recording, by: list[str], seed: int) -> Section:
    onset = onset_event(rec)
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
    panels = [{"area": area, "unit": unit} for area, unit in examples.head(MOST_PANELS).items()]
    figure, axes = grid(panels)
    for ax, panel in zip(axes[:, 0], panels, strict=True):
        choice = ["choice"] if _by_choice(rec) and rec.units["target"][panel["unit"]] < 0 else _by_choice(rec)
        plot.raster(analysis.raster(rec, panel["unit"], onset, _reach(rec, onset), by=choice, most=60), ax=ax)
    caption = (
        "The spikes of each area's most often recorded unit, on up to 60 trials from across its session."
    )
    return Section("raster", "Spikes", caption + " Black dots mark responses." * has(rec, "response"), figure)


def rates(rec: Recording, by: list[str], seed: int) -> Section:
    onset = onset_event(rec)
    averaged, split, rules = _averaged(rec)
    windows = {onset: _reach(rec, onset)} | ({"response": (-0.7, 0.2)} if has(averaged, "response") else {})
    results = {
        event: analysis.psth(
            averaged,
            align=event,
            window=window,
            by=[*by, *split],
            smooth=0.06,
            until=None if event == "response" else _before_response(rec),
        )
        for event, window in windows.items()
    }
    caption = "Mean rate ± standard error, as a 60 ms running mean, while half of the trials remain." + rules
    if has(rec, "rt") and onset == "stim_on":
        caption += (
            " The left side omits the last 100 ms before the response,"
            " and the right side the first 200 ms of the stimulus."
        )
    tables = {f"psth_{event}": result.to_frame().query("n > 0") for event, result in results.items()}
    section = Section("psth", "Firing rates", caption, tables=tables)
    panels = shown_groups(section, results[onset].groups, ["area", *by])
    section.figure, axes = grid(panels, len(results), sharey="row" if len(results) > 1 else False)
    for row, labels in zip(axes, panels, strict=True):
        for ax, result in zip(row, results.values(), strict=True):
            plot.psth(result.where(**labels), ax=ax)
            if ax.get_legend():
                ax.get_legend().remove()
    legend(axes[0, -1], loc="upper left", bbox_to_anchor=(1, 1))
    return section


def buildup(rec: Recording, by: list[str], seed: int) -> Section:
    if onset_event(rec) != "stim_on":
        raise NotApplicable("Buildup rates need the trial column 'stim_on'")
    if "shapes" in rec.events or (has(rec, "angle") and not has(rec, "coherence")):
        raise NotApplicable("Buildup rates describe a steady stimulus, not shapes or a flashed target")
    averaged, split, rules = _averaged(rec)
    result = analysis.buildup(averaged, by=[*by, *split], until="stimulus")
    if np.isnan(result.slope).all():
        raise NotApplicable("No trial has 40 ms of valid time between 0.2 and 0.5 s after the stimulus")
    caption = (
        "The slope of the mean rate ± standard error, from 0.2 s after stimulus onset to 0.5 s "
        "or until half of the trials have ended." + rules
    )
    table = result.to_frame().query("n > 0")
    section = Section("buildup", "Buildup", caption, tables={"buildup": table}, values={"slopes": table})
    panels = shown_groups(section, result.groups[result.n > 0], ["area", *by])
    section.figure, axes = grid(panels)
    for ax, labels in zip(axes[:, 0], panels, strict=True):
        plot.buildup(result.where(**labels), ax=ax)
    return section


def fano(rec: Recording, by: list[str], seed: int) -> Section:
    onset = onset_event(rec)
    start, stop = _reach(rec, onset)
    window = (start, max(min(stop, 1.2), start + 0.06))
    until = _before_response(rec)
    result = analysis.fano(rec, align=onset, window=window, until=until, within=conditions(rec, by), by=by)
    if np.isnan(result.fano).all():
        raise NotApplicable("No unit has spikes on two trials of one condition")
    figure, ax = plot.figure(size=(5.4, 3.1))
    plot.fano(result, ax=ax)
    caption = (
        "The variance of counts in 60 ms bins over their mean, for each unit within each condition, "
        "± standard error. Poisson spiking at a fixed rate gives 1."
    )
    tables = {"fano": result.to_frame().query("n > 0")}
    return Section("fano", "Fano factor", caption, figure, tables, notes=list(result.notes))


def discrimination(rec: Recording, by: list[str], seed: int) -> Section:
    if onset_event(rec) != "stim_on":
        raise NotApplicable("ROC areas need the trial column 'stim_on'")
    counts = analysis.count(rec, "stim_on", (0.1, 0.4), None, until="stimulus")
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
        within = conditions(rec, by)
        results["choice_probability"] = analysis.choice_probability(counts, within=within, by=["unit", *by])
        pooled = analysis.choice_probability(counts, within=within, by=by).to_frame()
        section.values["choice_probability"] = section.tables["choice_probability_by_area"] = pooled
        section.caption += (
            " Choice probability is how often a unit fires more before a choice of its own target, given the "
            "same condition; bars are 95% intervals."
        )
        for row in [] if by else pooled.dropna().itertuples():
            section.caption += f" In {row.area} it is {row.cp:.3f} ± {row.se:.3f}."
    section.figure, axes = plot.figure(1, len(results), size=PANEL, squeeze=False)
    for ax, (name, result) in zip(axes.flat, results.items(), strict=True):
        getattr(plot, name)(result, ax=ax)
        section.tables[name] = result.to_frame()
    if "neurometric" in results:
        section.values["neurometric"] = section.tables["neurometric_fit"] = results["neurometric"].params
    return section


Builder = Callable[[Recording, list[str], int], Section]


def _by_task(build: Builder) -> Builder:
    """Different numbers of targets are different tasks, and are not pooled."""

    def split(rec: Recording, by: list[str], seed: int) -> Section:
        mixed = has(rec, "n_targets") and rec.trials["n_targets"].nunique() > 1 and "n_targets" not in by
        return build(rec, [*by, "n_targets"] if mixed else by, seed)

    return split


def _given_the_condition(build: Builder) -> Builder:
    """For analyses that take the stimulus to be the same on every trial of a condition."""

    def noted(rec: Recording, by: list[str], seed: int) -> Section:
        section = _by_task(build)(rec, by, seed)
        for name in sorted({"clicks", "pulses", "evidence"}.intersection(rec.events)):
            section.notes.append(
                f"The stimulus ({name}) differs between trials of one condition, and its effect is included."
            )
        return section

    return noted


def _own_labels(build: Builder) -> Builder:
    """The sections split by `side` and the like, which must not mean a trial column of that name."""

    def apart(rec: Recording, by: list[str], seed: int) -> Section:
        by = [f"by_{name}" if name in ("area", "unit") else name for name in known_columns(rec, by)]
        return build(set_aside(rec), by, seed)

    return apart


_BUILDERS: dict[str, Builder] = {
    "Spikes": rasters,
    "Firing rates": _by_task(rates),
    "Buildup": _by_task(buildup),
    "Fano factor": _given_the_condition(fano),
    "VarCE before the stimulus": variance.pre_motion,
    "VarCE and CorCE": _given_the_condition(variance.early_motion),
    "VarCE before the response": _given_the_condition(variance.termination),
    "What depends on φ": _by_task(variance.phi_sweep),
    "Units recorded together": _given_the_condition(variance.pairs),
    "Neurometric curves and choice probability": _given_the_condition(discrimination),
}
SECTIONS = {title: _own_labels(build) for title, build in _BUILDERS.items()}
