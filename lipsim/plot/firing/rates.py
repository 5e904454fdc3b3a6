"""Plots of spikes and mean rates."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.core.conditions import is_number
from lipsim.analysis.core.grouping import group_rows
from lipsim.analysis.firing.rasters import Raster
from lipsim.analysis.firing.rates import PSTH, Buildup

from .. import style
from ..core.lines import describe, is_stimulus_label, line_styles, time_courses, time_label
from ..core.points import coherence_axis


def raster(result: Raster, ax: Axes | None = None) -> Axes:
    """A tick for each spike, coloured by group, and a black dot for the trial's onset or response."""
    ax = style.axes(ax, time_label(result.align), "Trial")
    groups = group_rows(result.rows, result.by)
    for group, (colour, _) in enumerate(line_styles(ax, groups.table)):
        member = groups.index[result.row] == group
        # One broken line draws far faster than a line for each spike.
        x, y = np.repeat(result.time[member], 3), (result.row[member, None] + [0.55, 1.45, np.nan]).ravel()
        ax.plot(x, y, color=colour, linewidth=0.6, solid_capstyle="butt")
    for event in {"stim_on", "response"}.intersection(result.rows) - {result.align}:
        ax.plot(result.rows[event], result.rows.index + 1, ".", color=style.INK, markersize=3)
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlim=result.window, ylim=(len(result.rows) + 0.5, 0.5))
    return style.legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)


def psth(result: PSTH, ax: Axes | None = None) -> Axes:
    """Mean rates ± one standard error, for as long as half of each group's trials remain."""
    ax = style.axes(ax, time_label(result.align), "Rate (spikes/s)")
    return time_courses(
        ax, result, result.rate, result.rate - result.se, result.rate + result.se, linewidth=1.3
    )


def buildup(result: Buildup, ax: Axes | None = None) -> Axes:
    """Buildup rates ± one standard error, against coherence if it splits them."""
    ax = style.axes(ax, "", "Buildup (spikes/s²)", level=0)
    groups = result.groups
    along = next((name for name in ("strength", "evidence", "coherence") if name in groups), None)
    scale = 100 if along else 1
    along = along or next(
        (name for name in groups if is_stimulus_label(name) and is_number(groups[name])), None
    )
    if along is None:
        ax.errorbar(range(len(groups)), result.slope, result.se, fmt="o", color=style.BLUE)
        labels = [describe(row) for _, row in groups.astype(object).iterrows()]
        ax.set_xticks(range(len(groups)), labels, rotation=30, ha="right", parse_math=False)
        ax.margins(x=0.3)
        return ax
    percent = "Coherence toward the target (%)" if along == "evidence" else "Coherence (%)"
    ax.set_xlabel(along if scale == 1 else percent, parse_math=False)
    lines = group_rows(groups, groups.columns.drop(along))
    for line, (colour, dash) in enumerate(line_styles(ax, lines.table)):
        rows = lines.index == line
        x = scale * groups[along][rows]
        ax.errorbar(x, result.slope[rows], result.se[rows], marker="o", markersize=4, color=colour, ls=dash)
    return style.legend(ax)


def by_coherence(table: pd.DataFrame, column: str, ax: Axes | None = None) -> Axes:
    """A `column` ± `se` from the frame of an analysis by `strength` and `side`: filled for Tin, open for Tout.

    >>> slopes = ls.analysis.buildup(rec, by=["strength", "side"]).where(area="LIP")
    >>> ax = by_coherence(slopes.to_frame(), "slope", ls.plot.figure()[1])
    """
    ax = style.axes(ax, "Coherence (%)", column.capitalize())
    for side, rows in table.groupby("side"):
        ax.plot(100 * rows["strength"], rows[column], "-" if side == "Tin" else "--", color=style.GREY, lw=1)
        ax.annotate(side, (0, rows[column].iloc[0]), (0, 10), textcoords="offset points", fontsize="small")
        for strength, value, se in rows[["strength", column, "se"]].to_numpy():
            colour = style.coherence_colour(strength)
            ax.errorbar(
                100 * strength, value, se, fmt="o", color=colour, mfc=colour if side == "Tin" else "white"
            )
    coherence_axis(ax, table["strength"])
    return ax
