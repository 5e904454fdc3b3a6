"""Points with error bars, in a colour for each group of a table."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from lipsim.analysis.core.grouping import each_group, group_rows

from .. import style
from .lines import describe, line_styles

FEWEST = 5  # A mean of fewer trials is mostly noise, and is left to the table.
TIME_LABELS = {"rt": "RT (s)", "duration": "Duration (s)"}


def check_show(show: str, possible: Collection[str], name: str = "show") -> str:
    if show not in possible:
        raise ValueError(f"For this result {name} must be {' or '.join(map(repr, possible))}, not {show!r}")
    return show


def enough(table: pd.DataFrame, fewest: int = FEWEST) -> pd.DataFrame:
    """The rows that rest on this many trials, or on as many as any does."""
    return table[table["n"] >= min(fewest, table["n"].max())]


def points(
    ax: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    colour: ColorType,
    label: str = "",
    linestyle: str = "-",
    se: str = "se",
) -> None:
    """Column `y` against `x`, with the interval `low` to `high` or else ± `se`. Dashed lines get open symbols."""
    interval = se in ("se", "p_se") and "low" in rows
    bars = np.abs([rows[y] - rows["low"], rows["high"] - rows[y]]) if interval else rows[se]
    face = "white" if linestyle == "--" else colour
    draw = partial(ax.errorbar, fmt="o", markersize=4.5, linewidth=1.2, elinewidth=1, label=label)
    draw(rows[x] * (100 if x == "coherence" else 1), rows[y], bars, color=colour, mfc=face, ls=linestyle)


def each_line(ax: Axes, table: pd.DataFrame, by: list[str]) -> Iterator[tuple[pd.DataFrame, ColorType, str]]:
    """Each group's rows, colour and line style, as `line_styles` gives them."""
    groups = group_rows(table, by)
    for rows, (colour, dash) in zip(groups.split(table), line_styles(ax, groups.table), strict=True):
        yield rows, colour, dash


def each_colour(table: pd.DataFrame, by: list[str]) -> Iterator[tuple[pd.DataFrame, ColorType, str]]:
    """Each group's rows, colour and label. A table without groups is drawn in ink."""
    groups = each_group(table, by)
    for index, (key, rows) in enumerate(groups):
        yield rows, style.group_colour(index, len(groups)) if by else style.INK, describe(key)


def each_curve(
    table: pd.DataFrame, by: list[str], by_coherence: bool
) -> Iterator[tuple[pd.DataFrame, ColorType, str]]:
    """Each line's rows, colour and label. Colour shows the groups if there are any, and else the coherence."""
    for rows, colour, label in each_colour(table, by):
        if not by_coherence or rows["coherence"].isna().all():
            yield rows, colour, label
            continue
        for index, (key, line) in enumerate(each_group(rows.dropna(subset="coherence"), ["coherence"])):
            own = style.coherence_colour(key["coherence"]), describe(key)
            yield line, *((colour, "" if index else label) if by else own)


def by_accuracy(table: pd.DataFrame, by: list[str]) -> Iterator[tuple[pd.DataFrame, ColorType, str, str]]:
    """As `each_colour`, with a line style that sets errors apart from the other trials."""
    for rows, colour, label in each_colour(table, by):
        for wrong, part in rows.groupby(rows["correct"] == 0):
            name = ("" if wrong else label) if by else ("error" if wrong else "correct")
            yield part, colour, name, "--" if wrong else "-"


def coherence_axis(ax: Axes, coherence: ArrayLike) -> None:
    """Make x, in percent, logarithmic where coherences span a wide range, with a place for zero."""
    ticks = np.unique(np.round(100 * np.asarray(coherence, float), 1))
    if ticks.min(initial=0) >= 0:
        spread_weak_stimuli(ax, ticks)


def spread_weak_stimuli(ax: Axes, values: np.ndarray) -> None:
    """Make x logarithmic beyond the weakest of these distinct stimuli, if the strongest would crowd that out."""
    strengths = np.unique(np.abs(values[values != 0]))
    if not (2 < len(strengths) <= 9 and strengths[-1] > 6 * strengths[0]):
        return
    # A label too close to a stronger one is left out. Signed labels have half the room.
    room = 2.9 if values.min() < 0 else 1.7
    labelled = [strengths[-1]]
    for strength in strengths[::-1]:
        if labelled[-1] >= room * strength:
            labelled.append(strength)
    labels = [f"{value:.3g}".replace("-", "−") for value in values]
    ax.set_xscale("asinh", linear_width=strengths[0])
    ax.set_xticks(values, np.where(np.isin(np.abs(values), [0, *labelled]), labels, ""))
    ax.minorticks_off()
