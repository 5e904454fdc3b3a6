"""What the report's sections share: the columns they can use, their notes, and their grids of panels."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lipsim._support.messages import plural
from lipsim.analysis.core.conditions import CONDITIONS, condition_names
from lipsim.analysis.core.grouping import group_rows, known_columns, set_aside
from lipsim.analysis.core.needs import NotApplicable
from lipsim.analysis.populations.targets import infer_targets
from lipsim.plot.core.lines import describe
from lipsim.recording import Recording

from .registry import Fill, Section, section

_MOST_PANELS = 6
PANEL = (4.2, 2.9)


def has(rec: Recording, column: str) -> bool:
    return column in rec.trials and bool(rec.trials[column].notna().any())


def onset_event(rec: Recording) -> str:
    """The event that early activity is aligned to."""
    if not len(rec.spikes):
        raise NotApplicable("The recording has no spikes")
    return next(event for event in ("stim_on", "targets_on", "start") if has(rec, event))


def require_onset(rec: Recording) -> None:
    if onset_event(rec) != "stim_on":
        raise NotApplicable("This analysis needs the trial column 'stim_on'")


def spike_section(key: str, title: str, steady: bool = False, sided: bool = False) -> Callable[[Fill], None]:
    """As `section`, for spikes. Numbers of targets are not pooled, and `side` and the like mean our labels.

    steady: the analysis takes the stimulus to be the same on every trial of a condition.
    sided: it needs the units' targets, so any that are unknown are inferred.
    """

    def register(fill: Fill) -> None:
        @section(key, title)
        def labelled(out: Section, rec: Recording, by: list[str], seed: int) -> None:
            by = [f"by_{name}" if name in ("area", "unit") else name for name in known_columns(rec, by)]
            if has(rec, "n_targets") and rec.trials["n_targets"].nunique() > 1 and "n_targets" not in by:
                by.append("n_targets")
            if sided and (rec.units["target"] < 0).any():
                with suppress(NotApplicable):
                    rec = infer_targets(rec)
                    out.notes.append(
                        f"The targets of {plural(rec.units['target_inferred'].sum(), 'unit')} are inferred from "
                        "their rates, for each trial from other trials."
                    )
            fill(out, set_aside(rec), by, seed)
            for name in sorted({"clicks", "pulses", "evidence"}.intersection(rec.events if steady else ())):
                out.notes.append(
                    f"The stimulus ({name}) differs between trials of one condition, and its effect is included."
                )

    return register


def conditions(rec: Recording, by: list[str]) -> list[str]:
    names = condition_names(rec.trials)
    if not names + by and "shapes" in rec.events:
        raise NotApplicable("Each trial has shapes of its own, whose differences would count as variance")
    if not names + by:
        raise NotApplicable(
            f"The trials have none of {', '.join(CONDITIONS)}, so differences between conditions would count "
            "as variance; name the conditions with --condition or --by, or condition= or by= in Python"
        )
    return names


def panels_by_group(
    out: Section, groups: pd.DataFrame, columns: list[str], across: int = 1, share: bool | str = False
) -> list[tuple[dict[str, Any], list[Axes]]]:
    """The labels of each group that is drawn, and its row of titled Axes. Single plots stand side by side."""
    table = group_rows(groups, columns).table
    if len(table) > _MOST_PANELS:
        out.notes.append(f"The figure shows {_MOST_PANELS} of {len(table)} groups; the tables hold all.")
    shown = table.head(_MOST_PANELS).to_dict("records")
    rows = len(shown) if across > 1 else math.ceil(len(shown) / 3)
    axes = out.panels(len(shown) * across, PANEL, rows, share)
    for ax, labels in zip(axes[::across], shown, strict=True):
        ax.set_title(describe(labels), loc="left", fontsize="medium", parse_math=False)
    return [(labels, axes[row * across : (row + 1) * across]) for row, labels in enumerate(shown)]


def unidentified(params: pd.DataFrame, name: str) -> list[str]:
    failed = int((~params["identified"]).sum())
    note = f"The data do not pin down {plural(failed, name)}, so do not use those parameters."
    return [note] if failed else []


def pooled_subjects(rec: Recording, by: list[str]) -> list[str]:
    subjects = rec.trials["subject"].nunique() if "subject" in rec.trials and "subject" not in by else 1
    note = f"This pools {subjects} subjects. Split it by subject (--by, or by= in Python) to see each alone."
    return [note] if subjects > 1 else []
