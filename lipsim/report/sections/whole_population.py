"""Report sections on many units: a row and a picture for each, and one signal from all."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lipsim import analysis, plot
from lipsim._support.messages import plural
from lipsim.analysis.core.memory import memory_of
from lipsim.analysis.core.needs import NotApplicable
from lipsim.analysis.core.results import beside
from lipsim.analysis.populations.projection import Population
from lipsim.analysis.populations.targets import given_targets
from lipsim.analysis.populations.units import MOST_SHOWN
from lipsim.plot.populations.units import sheet_shape
from lipsim.recording import Recording

from ..findings import neurons as findings
from ..findings.claims import state
from ..panels import onset_event, require_onset, spike_section
from ..registry import Section, section

_MOST_AREAS = 4  # In the figure.
_LATEST = 0.55  # The time of the finding on decoding, which is leverage's too.
_LATENCY = 0.2  # Until then the signal shows a trial's starting level, and not its evidence.
_DESCRIPTIONS = {
    "mean": "the mean rate of the units with target 1, less that of those with target 0",
    "choice": "a decoder of the choice, whose weights come from other trials",
}


@spike_section("units", "Each unit")
def units(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    onset = onset_event(rec)
    table = analysis.unit_table(rec)
    out.tables["unit_table"] = beside(table.index.to_frame(), table)
    sheet = analysis.contact_sheet(rec, range(min(len(table), MOST_SHOWN)), onset)
    rows, columns = sheet_shape(len(sheet.units))
    plot.contact_sheet(sheet, *out.panels(1, (max(min(1.6 * columns, 9), 4), 0.5 + min(1.3 * rows, 9))))
    out.caption = (
        "Each unit's mean rate before each choice, under its spikes on up to 30 trials if their times are known. "
        "A label gives the unit's row, its area and its highest rate."
    )
    if len(table) > MOST_SHOWN:
        out.notes.append(f"The figure shows {MOST_SHOWN} of {len(table):,} units; the table holds all.")
    found = {
        "drift": table["drifting"].eq(True),
        "share spikes": table["shares_with"].notna() & (table["shares_with"] != ""),
    }
    out.values = {name.replace(" ", "_"): table.index[rows].tolist() for name, rows in found.items()}
    if drifting := found["drift"].sum():
        remedy = "Each trial is compared with those near it in time" if out.options.detrend is None else ""
        out.problems.append(
            f"The rate drifts over the session in {plural(drifting, 'unit')} of {len(table):,}. "
            f"{remedy or 'What remains of that counts as variance'}."
        )
    if silent := (table["rate"] == 0).sum():
        out.problems.append(f"No spike at all was recorded from {plural(silent, 'unit')} of {len(table):,}.")
    selective = table["cp"] - 0.5 > 2 * table["cp_se"]
    if table["cp_se"].notna().any():
        out.caption = (
            f"Of {plural(table['cp_se'].count(), 'unit')}, {selective.sum():,} fire clearly more (by two standard "
            f"errors) at the end of a decision for their own target. {out.caption}"
        )


@section("population", "The population on single trials")
def population(out: Section, rec: Recording, by: list[str], seed: int) -> None:
    require_onset(rec)
    signals = _each_area(out, rec)
    shown = min(len(signals), _MOST_AREAS)
    axes = np.reshape(np.array(out.panels(4 * shown, (2.9, 2.6), shown)), (shown, 4))
    out.caption = (
        "Each area's units are summed into one signal. From the left: single trials and each choice's mean; how "
        "often the signal's sign is the choice, with its 95% interval; its weight on the choice within a condition, "
        "± standard error; and the variance across trials of its change. Shuffling among trials of one condition "
        "leaves what the stimulus explains. Under diffusion the variance rises steadily, and a later signal takes "
        f"over the weight of an earlier one. The dashed weight is given the later signal and the mean before "
        f"{_LATENCY:g} s, which removes each trial's starting level."
    )
    out.methods = (
        "Each area's units were summed into one signal in 50 ms windows, with any learned weights taken from other "
        "trials. Its leverage on the choice, and the mediation of that by a later sample, follow Steinemann et "
        "al., 2024."
    )
    tables: dict[str, list[pd.DataFrame]] = {}
    for row, (area, signal) in enumerate(signals.items()):
        drawn = axes[row] if row < shown else plot.figure(1, 4)[1]
        drawn[0].set_title(area, loc="left", fontsize="medium", parse_math=False)
        where = "The" if area == "unknown" else f"In {area} the"
        out.caption += f" {where} signal is {_DESCRIPTIONS[signal.method]}."
        out.notes += [f"{area}: {note}" for note in signal.notes]
        found = _analyse_signal(out, area, signal, drawn, by, seed)
        rows = np.flatnonzero(rec.units["area"] == area)
        found["population_weights"] = signal.weights.assign(unit=rows[signal.weights["unit"]])
        for name, table in found.items():
            tables.setdefault(name, []).append(beside(table, pd.DataFrame({"area": [area] * len(table)})))
    for ax in axes.flat:
        ax.set_visible(ax.has_data())
    out.tables = {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
    out.values = {name: table for name, table in out.tables.items() if name != "population_weights"}
    if len(signals) > shown:
        out.notes.append(f"The figure shows {shown} of {len(signals)} areas; the tables hold all.")


def _each_area(out: Section, rec: Recording) -> dict[str, Population]:
    """The signal of each area that has one. Where the targets are known, no weight needs to be learned."""
    memory_of(rec).binned.clear()  # Each area has counts of its own, which need the room.
    signals = {}
    reason = None
    for area, rows in rec.units.groupby("area"):
        try:
            signals[area] = _signal(rec, rows.index)
        except NotApplicable as error:
            reason = error
            out.notes.append(f"{area} is left out. {reason}.")
    if not signals:
        raise NotApplicable(str(reason))
    return signals


def _signal(rec: Recording, units: pd.Index) -> Population:
    own = rec if len(units) == len(rec.units) else rec.select(units=units)
    signal = analysis.population(own, "mean" if (given_targets(own) >= 0).all() else "choice")
    return replace(
        signal, rec=rec
    )  # Only the trials matter from here, and the area's list of trains is large.


def _analyse_signal(
    out: Section, area: str, signal: Population, axes: np.ndarray, by: list[str], seed: int
) -> dict[str, pd.DataFrame]:
    """Draw on four Axes whichever analyses apply, and return their tables."""
    tables = {}
    plot.population(signal, axes[0])
    with suppress(NotApplicable):
        accuracy = analysis.decoding_accuracy(signal, by=by)
        control = analysis.decoding_accuracy(signal.shuffled(seed), by=by)
        plot.decoding_accuracy(accuracy, axes[1], control)
        tables["decoding_accuracy"] = table = accuracy.table.assign(shuffled=control.table["accuracy"])
        state(out, 4, table.assign(area=area), accuracy.by, partial(findings.decoding, latest=_LATEST))
    with suppress(NotApplicable):
        leverage = analysis.leverage(signal, by=by, baseline=_LATENCY)
        plot.leverage(leverage, axes[2])
        tables["leverage"] = leverage.table
        mediation = partial(findings.mediation, later=leverage.later)
        state(out, 6, leverage.table.assign(area=area), leverage.by, mediation)
    with suppress(NotApplicable):
        spread = analysis.signal_variance(signal, by=by)
        plot.signal_variance(spread, axes[3])
        tables |= {"signal_variance": spread.table, "signal_correlation": spread.pairs}
    return tables
