"""Report sections on the variance of the rate: the three epochs, the sweep over φ, and pairs of units."""

from contextlib import suppress

import numpy as np

from lipsim import analysis, plot
from lipsim.analysis.core.needs import NotApplicable
from lipsim.analysis.variance.epochs import Epoch, early_counts
from lipsim.plot.core.lines import describe
from lipsim.recording import Recording

from ..page import Section
from ..panels import PANEL, conditions, grid, onset_event, shown_groups

_MOST_SHUFFLED_TRAINS = 500_000


def _require_stimulus(rec: Recording) -> None:
    if onset_event(rec) != "stim_on":
        raise NotApplicable("VarCE around the stimulus needs the trial column 'stim_on'")


def _epoch_section(key: str, title: str, caption: str, result: Epoch, by: list[str], *shows: str) -> Section:
    if result.to_frame()["varce"].isna().all():
        raise NotApplicable(" ".join(["VarCE cannot be estimated in any bin.", *result.notes]))
    tables = {key: result.to_frame().query("n > 0"), f"{key}_summary": result.summary()}
    values = {"varce": tables[key], "summary": tables[f"{key}_summary"]}
    section = Section(
        key, title, f"{caption} {result.selection}".strip(), None, tables, values, list(result.notes)
    )
    panels = shown_groups(section, result.groups, ["area", *by])
    section.figure, axes = grid(panels, len(shows))
    for row, labels in zip(axes, panels, strict=True):
        for ax, show in zip(row, shows, strict=True):
            plot.early_motion(result.where(**labels), ax, show)
    return section


def pre_motion(rec: Recording, by: list[str], seed: int) -> Section:
    _require_stimulus(rec)
    result = analysis.pre_motion(rec, by=by, seed=seed)
    caption = (
        "VarCE is the variance of counts in 60 ms bins that spiking noise does not explain; bands are 95% "
        "intervals. Before the stimulus it shows how much the starting state differs between trials."
    )
    summary = result.summary()
    for _, row in summary.dropna(subset="excess").iterrows() if "excess" in summary and not by else ():
        caption += (
            f" In {row.area}, VarCE with {row.n_targets:g} targets less that with the fewest is {row.excess:.2g} "
            f"({row.excess_low:.2g} to {row.excess_high:.2g})."
        )
    shows = ["rate", "varce"] if "excess" in summary else ["varce"]
    return _epoch_section("pre_motion", "VarCE before the stimulus", caption, result, by, *shows)


def early_motion(rec: Recording, by: list[str], seed: int) -> Section:
    _require_stimulus(rec)
    shuffles = 99 if len(rec.spikes) <= _MOST_SHUFFLED_TRAINS else 0
    result = analysis.early_motion(rec, within=conditions(rec, by), by=by, permutations=shuffles, seed=seed)
    caption = (
        "VarCE early in the stimulus, and CorCE, the matching correlation between bins; bands are 95% intervals. "
        "If the rate accumulates noisy evidence, VarCE rises and CorCE falls with the lag. Noise that is not "
        "accumulated gives a flat VarCE and a CorCE near zero. The dotted line is the nearest diffusion, with "
        "bounds and a variance at the start."
    )
    section = _epoch_section("varce", "VarCE and CorCE", caption, result, by, "varce", "corce")
    units = rec.units[["area"]].assign(
        phi=result.phi, phi_se=result.phi_se, unsure=result.unsure, drifting=result.drifting
    )
    section.tables |= {"corce": result.corce_frame(), "phi": units.reset_index(names="unit")}
    section.values |= {"corce": section.tables["corce"], "phi": result.phi, "method": result.method}
    return section


def termination(rec: Recording, by: list[str], seed: int) -> Section:
    result = analysis.termination(rec, within=conditions(rec, by), by=by, seed=seed)
    caption = (
        "VarCE with its 95% interval. If a decision ends when the chosen target's units reach a fixed rate, "
        "their VarCE falls toward the response (Tin), and the others' need not (Tout)."
    )
    return _epoch_section("termination", "VarCE before the response", caption, result, by, "varce")


def phi_sweep(rec: Recording, by: list[str], seed: int) -> Section:
    _require_stimulus(rec)
    result = analysis.phi_sweep(rec, within=conditions(rec, by), by=by, seed=seed)
    if np.isfinite(result.varce).reshape(-1, len(result.time)).any(axis=0).sum() < 3:
        raise NotApplicable("The stimulus is too brief for VarCE to have a time course")
    table = result.to_frame()
    caption = (
        "φ is the spiking variance for each spike, and is never known exactly. Here the early VarCE and CorCE "
        "are estimated again for gamma intervals with each φ, and four conclusions are tested by their 95% "
        "intervals. The data rule out a φ that makes VarCE negative or CorCE more than 1."
    )
    tables = {"phi_conclusions": table, "phi_sweep": result.sweep_frame()}
    section = Section("phi_sweep", "What depends on φ", caption, None, tables, {"conclusions": table})
    for row in table[table["depends_on_phi"]].head(8).to_dict("records"):
        section.notes.append(
            f"{describe({name: row[name] for name in result.groups})}: “{row['conclusion']}” depends on φ. "
            f"It holds for {row['holds']}, out of {row['judged']}."
        )
    panels = shown_groups(section, result.groups, list(result.groups))
    section.figure, axes = grid(panels, 2)
    for (left, right), labels in zip(axes, panels, strict=True):
        plot.phi_sweep(result.where(**labels), left, "varce")
        plot.phi_sweep(result.where(**labels), right)
    return section


def pairs(rec: Recording, by: list[str], seed: int) -> Section:
    _require_stimulus(rec)
    within = conditions(rec, by)
    correlation = analysis.noise_correlation(rec, within=within, by=by)
    caption = (
        "Noise correlations are between two units' counts from 0.1 to 0.4 s after stimulus onset, given the "
        "condition, averaged within and between pools."
    )
    tables = {"noise_correlation": correlation.to_frame()}
    section = Section(
        "pairs", "Units recorded together", caption, None, tables, notes=list(correlation.notes)
    )
    if len(copies := analysis.shared_spikes(rec)):
        tables["shared_spikes"] = copies
    shared = None
    with suppress(NotApplicable):
        shared = analysis.shared_varce(early_counts(rec)[0], by=by, within=within, seed=seed)
        tables |= {"shared_varce": shared.to_frame(), "shared_corce": shared.corce_frame()}
        section.caption += (
            " Shared VarCE and its CorCE come from the covariance between different units of one pool, on the "
            "trials of the early VarCE. They need no φ, and leave out what no two units share."
        )
    section.values = dict(tables)
    section.figure, axes = plot.figure(1, 3 if shared else 1, size=(3.4, PANEL[1]), squeeze=False)
    plot.noise_correlation(correlation, axes[0, 0])
    if shared:
        plot.shared_varce(shared, axes[0, 1])
        plot.corce(shared, axes[0, 2])
    return section
