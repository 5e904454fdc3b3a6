"""Plots of confidence ratings."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lipsim.analysis.behaviour.ratings import Confidence
from lipsim.analysis.core.grouping import each_group

from .. import style
from ..core.lines import describe
from .curves import _FEWEST, _OPEN, _POINT, _groups, coherence_axis

BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
TIME_LABELS = {"rt": "RT (s)", "duration": "Duration (s)"}


def check_show(show: str, possible: Sequence[str], name: str = "show") -> str:
    if show not in possible:
        raise ValueError(f"For this result {name} must be {' or '.join(map(repr, possible))}, not {show!r}")
    return show


def curves(table: pd.DataFrame, by: list[str], by_coherence: bool) -> Iterator[tuple[pd.DataFrame, Any, str]]:
    """Each line's rows, colour and label. Colour shows the groups if there are any, and else the coherence."""
    for rows, colour, label in _groups(table, by):
        if not by_coherence or rows["coherence"].isna().all():
            yield rows, colour, label
            continue
        for index, (key, line) in enumerate(each_group(rows.dropna(subset="coherence"), ["coherence"])):
            own = style.coherence_colour(key["coherence"]), describe(key)
            yield line, *((colour, "" if index else label) if by else own)


def points(
    ax: Axes,
    x: pd.Series,
    rows: pd.DataFrame,
    y: str,
    colour: Any,
    label: str,
    hollow: bool = False,
    **line: Any,
) -> None:
    """Proportions `p` with their intervals, or another column ± SE. Cells of a few trials are left out."""
    shown = rows["n"] >= min(_FEWEST, rows["n"].max())
    x, rows = x[shown], rows[shown]
    errors = [rows["p"] - rows["low"], rows["high"] - rows["p"]] if y == "p" else rows["se"]
    look = _POINT | (_OPEN if hollow else {}) | line
    ax.errorbar(x, rows[y], errors, color=colour, label=label, linewidth=1.2, **look)


def views(result: Confidence) -> list[str]:
    """What `confidence` can show of this result."""
    possible = {
        "folded-x": len(result.folded_x),
        "accuracy": True,
        "roc": True,
        "time": len(result.against_time),
    }
    return [name for name, present in possible.items() if present]


def confidence(result: Confidence, ax: Axes | None = None, show: str | None = None) -> Axes:
    """One view of confidence, by default the first that the data allow.

    show: "folded-x", mean confidence ± SE against coherence, open for errors; "accuracy" against confidence,
        with the line of perfect calibration for probabilities; the type-2 "roc"; or confidence against "time".
    """
    show = check_show(show or views(result)[0], views(result))
    if show == "folded-x":
        ax = style.axes(ax, "Coherence (%)", "Mean confidence")
        for rows, colour, label in _groups(result.folded_x, result.by):
            for correct, line in rows.groupby("correct"):
                name = label * int(correct) if result.by else ("correct" if correct else "error")
                points(ax, 100 * line["coherence"], line, "confidence", colour, name, not correct)
        coherence_axis(ax, result.folded_x["coherence"])
    elif show == "accuracy":
        ax = style.axes(ax, "Confidence", "P(correct)")
        if result.probability:
            ax.plot(*[[min(result.accuracy["confidence"].min(), 0.5), 1]] * 2, ":", color=style.GREY)
        for rows, colour, label in _groups(result.accuracy, result.by):
            points(ax, rows["confidence"], rows, "p", colour, label)
    elif show == "roc":
        ax = style.axes(ax, "P(confident | error)", "P(confident | correct)")
        ax.plot([0, 1], [0, 1], ":", color=style.GREY)
        for rows, colour, label in _groups(result.roc, result.by):
            ax.plot(rows["false_alarms"], rows["hits"], color=colour, label=label, linewidth=1.2)
    else:
        ax = style.axes(ax, TIME_LABELS[str(result.time)], "Mean confidence")
        for rows, colour, label in curves(result.against_time, result.by, True):
            points(ax, rows["time"], rows, "confidence", colour, label)
    style.legend(ax, **(BESIDE if show == "time" else {}))
    return ax
