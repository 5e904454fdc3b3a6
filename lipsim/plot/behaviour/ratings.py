"""Plots of confidence ratings."""

from matplotlib.axes import Axes

from lipsim.analysis.behaviour.ratings import Confidence

from .. import style
from ..core.points import (
    TIME_LABELS,
    by_accuracy,
    check_show,
    coherence_axis,
    each_colour,
    each_curve,
    enough,
    points,
)


def views(result: Confidence) -> list[str]:
    """What `confidence` can show of this result."""
    tables = {
        "folded-x": result.folded_x,
        "accuracy": result.accuracy,
        "roc": result.roc,
        "time": result.against_time,
    }
    return [name for name, table in tables.items() if len(table)]


def confidence(result: Confidence, ax: Axes | None = None, show: str | None = None) -> Axes:
    """One view of confidence, by default the first that the data allow.

    show: "folded-x", mean confidence ± SE against coherence, open for errors; "accuracy" against confidence,
        with the line of perfect calibration for probabilities; the type-2 "roc"; or confidence against "time".
    """
    show = check_show(show or views(result)[0], views(result))
    if show == "folded-x":
        ax = style.axes(ax, "Coherence (%)", "Mean confidence")
        for rows, colour, label, dash in by_accuracy(result.folded_x, result.by):
            points(ax, enough(rows), "coherence", "confidence", colour, label, dash)
        coherence_axis(ax, result.folded_x["coherence"])
    elif show == "accuracy":
        ax = style.axes(ax, "Confidence", "P(correct)")
        if result.probability:
            ax.plot(*[[min(result.accuracy["confidence"].min(), 0.5), 1]] * 2, ":", color=style.GREY)
        for rows, colour, label in each_colour(result.accuracy, result.by):
            points(ax, enough(rows), "confidence", "p", colour, label)
    elif show == "roc":
        ax = style.axes(ax, "P(confident | error)", "P(confident | correct)")
        ax.plot([0, 1], [0, 1], ":", color=style.GREY)
        for rows, colour, label in each_colour(result.roc, result.by):
            ax.plot(rows["false_alarms"], rows["hits"], color=colour, label=label, linewidth=1.2)
    else:
        ax = style.axes(ax, TIME_LABELS[str(result.time)], "Mean confidence")
        for rows, colour, label in each_curve(result.against_time, result.by, True):
            points(ax, enough(rows), "time", "confidence", colour, label)
    return style.legend(ax, beside=show == "time")
