"""Report sections on the variance of the rate: the three epochs, the sweep over φ, and pairs of units."""

from contextlib import suppress

import numpy as np
import pandas as pd

from lipsim import analysis, plot
from lipsim.analysis.core.needs import NotApplicable
from lipsim.analysis.variance.duplicates import known_shared_spikes
from lipsim.analysis.variance.epochs import Epoch, early_counts
from lipsim.plot.core.lines import describe
from lipsim.recording import Recording

from ..panels import PANEL, conditions, panels_by_group, require_onset, spike_section
from ..registry import Section

_MOST_SHUFFLED_TRAINS = 500_000


def _add_epoch(out: Section, result: Epoch, by: list[str], *shows: str) -> None:
    if np.isnan(result.varce).all():
        raise NotApplicable(" ".join(["VarCE cannot be estimated in any bin.", *result.notes]))
    out.values["varce"] = out.tables[out.key] = result.to_frame().query("n > 0")
    out.values["summary"] = out.tables[f"{out.key}_summary"] = result.summary()
    out.caption = f"{out.caption} {result.selection}".strip()
    out.notes += result.notes
    for labels, row in panels_by_group(out, result.groups, ["area", *by], len(shows)):
        for ax, show in zip(row, shows, strict=True):
            plot.early_motion(result.where(**labels), ax, show)


@spike_section("pre_motion", "VarCE before the stimulus")
def pre_motion(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    by = [name for name in by if name != "n_targets"]  # They share a panel, to be compared.
    result = analysis.pre_motion(rec, by=by, seed=seed)
    out.caption = (
        "VarCE is the variance of counts in 60 ms bins that spiking noise does not explain; bands are 95% "
        "intervals. Before the stimulus it shows how much the starting state differs between trials."
    )
    summary = result.summary()
    for _, row in summary.dropna(subset="excess").iterrows() if "excess" in summary and not by else ():
        out.caption += (
            f" In {row.area}, VarCE with {row.n_targets:g} targets less that with the fewest is {row.excess:.2g} "
            f"({row.excess_low:.2g} to {row.excess_high:.2g})."
        )
    shows = ["rate", "varce"] if "excess" in summary else ["varce"]
    _add_epoch(out, result, by, *shows)


@spike_section("varce", "VarCE and CorCE", steady=True)
def early_motion(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    shuffles = 99 if len(rec.spikes) <= _MOST_SHUFFLED_TRAINS else 0
    result = analysis.early_motion(rec, within=conditions(rec, by), by=by, permutations=shuffles, seed=seed)
    out.caption = (
        "VarCE early in the stimulus, and CorCE, the matching correlation between bins; bands are 95% intervals. "
        "If the rate accumulates noisy evidence, VarCE rises and CorCE falls with the lag. Noise that is not "
        "accumulated gives a flat VarCE and a CorCE near zero. The dotted line is the nearest diffusion, with "
        "bounds and a variance at the start."
    )
    _add_epoch(out, result, by, "varce", "corce")
    units = pd.DataFrame({name: getattr(result, name) for name in ("phi", "phi_se", "unsure", "drifting")})
    out.tables |= {
        "corce": result.corce_frame(),
        "phi": rec.units[["area"]].join(units).reset_index(names="unit"),
    }
    out.values |= {"corce": out.tables["corce"], "phi": result.phi, "method": result.method}


@spike_section("termination", "VarCE before the response", steady=True, sided=True)
def termination(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    result = analysis.termination(rec, within=conditions(rec, by), by=by, seed=seed)
    out.caption = (
        "VarCE with its 95% interval. If a decision ends when the chosen target's units reach a fixed rate, "
        "their VarCE falls toward the response (Tin), and the others' need not (Tout)."
    )
    _add_epoch(out, result, by, "varce")


@spike_section("phi_sweep", "What depends on φ")
def phi_sweep(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    result = analysis.phi_sweep(rec, within=conditions(rec, by), by=by, seed=seed)
    if np.isfinite(result.varce).reshape(-1, len(result.time)).any(axis=0).sum() < 3:
        raise NotApplicable("The stimulus is too brief for VarCE to have a time course")
    table = result.to_frame()
    out.caption = (
        "φ is the spiking variance for each spike, and is never known exactly. Here the early VarCE and CorCE "
        "are estimated again for gamma intervals with each φ, and four conclusions are tested by their 95% "
        "intervals. The data rule out a φ that makes VarCE negative or CorCE more than 1."
    )
    out.add_tables(phi_conclusions=table, phi_sweep=result.sweep_frame())
    out.values["conclusions"] = table
    for row in table[table["depends_on_phi"]].head(8).to_dict("records"):
        out.notes.append(
            f"{describe({name: row[name] for name in result.groups})}: “{row['conclusion']}” depends on φ. "
            f"It holds for {row['holds']}, out of {row['judged']}."
        )
    for labels, (left, right) in panels_by_group(out, result.groups, list(result.groups), 2):
        plot.phi_sweep(result.where(**labels), left, "varce")
        plot.phi_sweep(result.where(**labels), right)


@spike_section("pairs", "Units recorded together", steady=True)
def pairs(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    within = conditions(rec, by)
    correlation = analysis.noise_correlation(rec, within=within, by=by)
    out.caption = (
        "Noise correlations are between two units' counts from 0.1 to 0.4 s after stimulus onset, given the "
        "condition, averaged within and between pools."
    )
    out.add_tables(noise_correlation=correlation.to_frame(), shared_spikes=known_shared_spikes(rec))
    out.notes += correlation.notes
    shared = None
    with suppress(NotApplicable):
        shared = analysis.shared_varce(early_counts(rec)[0], by=by, within=within, seed=seed)
        out.add_tables(shared_varce=shared.to_frame(), shared_corce=shared.corce_frame())
        out.caption += (
            " Shared VarCE and its CorCE come from the covariance between different units of one pool, on the "
            "trials of the early VarCE. They need no φ, and leave out what no two units share."
        )
    out.values = dict(out.tables)
    axes = out.panels(3 if shared else 1, (3.4, PANEL[1]))
    plot.noise_correlation(correlation, axes[0])
    if shared:
        plot.shared_varce(shared, axes[1])
        plot.corce(shared, axes[2])
