"""What the report's sections on spikes share: the columns they can use, and their grids of panels."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lipsim import plot
from lipsim.analysis.core.grouping import CONDITIONS, group_rows
from lipsim.analysis.core.needs import NotApplicable
from lipsim.plot.core.lines import describe
from lipsim.recording import Recording

from .page import Section

MOST_PANELS = 6
PANEL = (4.2, 2.9)


def has(rec: Recording, column: str) -> bool:
    return column in rec.trials and bool(rec.trials[column].notna().any())


def onset_event(rec: Recording) -> str:
    """The event that early activity is aligned to."""
    if not len(rec.spikes):
        raise NotApplicable("The recording has no spikes")
    return next(event for event in ("stim_on", "targets_on", "start") if has(rec, event))


def conditions(rec: Recording, by: list[str]) -> list[str]:
    names = [name for name in CONDITIONS if name in rec.trials]
    if not names + by and "shapes" in rec.events:
        raise NotApplicable("Each trial has shapes of its own, whose differences would count as variance")
    if not names + by:
        raise NotApplicable(
            f"The trials have none of {', '.join(CONDITIONS)}, so differences between conditions would count "
            "as variance; name the conditions with --by, or by= in Python"
        )
    return names


def shown_groups(section: Section, groups: pd.DataFrame, columns: list[str]) -> list[dict[str, Any]]:
    """The labels of the groups to draw separately."""
    table = group_rows(groups, columns).table
    if len(table) > MOST_PANELS:
        section.notes.append(f"The figure shows {MOST_PANELS} of {len(table)} groups; the tables hold all.")
    return table.head(MOST_PANELS).to_dict("records")


def grid(panels: list[dict[str, Any]], across: int = 1, **options: Any) -> tuple[Figure, np.ndarray]:
    """Axes [panel, across] with titles. Single plots stand side by side."""
    shape = (len(panels), across) if across > 1 else (-(-len(panels) // 3), min(len(panels), 3))
    figure, axes = plot.figure(*shape, size=PANEL, squeeze=False, **options)
    for spare in axes.ravel()[len(panels) * across :]:
        spare.remove()
    axes = axes.reshape(-1, across)[: len(panels)]
    for ax, labels in zip(axes[:, 0], panels, strict=True):
        ax.set_title(describe(labels), loc="left", fontsize="medium", parse_math=False)
    return figure, axes
