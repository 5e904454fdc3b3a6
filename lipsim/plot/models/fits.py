"""Plots of a fitted model (lines) against its data (points and bars), and of parameter recovery."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from lipsim.inference import ModelAgainstData, Recovery

from .. import style
from ..core.points import FEWEST, check_show, coherence_axis, enough

_BY_DURATION = {
    "forced": ("durations", "P(correct)"),
    "waived": ("waived", "P(correct), sure target waived"),
    "sure": ("sure", "P(sure)"),
}


def _draw(
    ax: Axes, x: pd.Series, rows: pd.DataFrame, colour: ColorType, label: str, error: bool = False
) -> None:
    face = "white" if error else colour
    ax.plot(x, rows["model"], "--" if error else "-", color=colour, linewidth=1.2, marker="_" * (len(x) == 1))
    ax.errorbar(x, rows["data"], rows.get("se"), fmt="o", ms=4.5, lw=1, color=colour, mfc=face, label=label)


def _table(result: ModelAgainstData, name: str) -> pd.DataFrame:
    table = getattr(result, name)
    if table.empty:
        raise ValueError(f"These trials give no table of {name.replace('_', ' ')}; plot fit_choices instead")
    return table


def _conditions(table: pd.DataFrame, column: str = "condition") -> list[tuple[str, pd.DataFrame, ColorType]]:
    groups = list(table.groupby(column, sort=False))
    return [(label, rows, style.group_colour(i, len(groups))) for i, (label, rows) in enumerate(groups)]


def fit_choices(result: ModelAgainstData, ax: Axes | None = None) -> Axes:
    """The share of choice 1 ± SE against signed coherence."""
    ax = style.axes(ax, "Signed coherence (%)", "P(choice 1)")
    for label, rows, colour in _conditions(result.choices):
        _draw(ax, 100 * rows["coherence"], rows, colour, label)
    coherence_axis(ax, result.choices["coherence"])
    return style.legend(ax)


def fit_durations(result: ModelAgainstData, ax: Axes | None = None, show: str = "forced") -> Axes:
    """A proportion ± SE against the experimenter-set duration, for each coherence.

    show: accuracy without a sure target ("forced") or with one turned down ("waived"), or P(sure) ("sure").
    """
    table, ylabel = _BY_DURATION[check_show(show, _BY_DURATION)]
    ax = style.axes(ax, "Duration (s)", ylabel)
    for (label, coherence), rows in _table(result, table).groupby(["condition", "coherence"]):
        name = f"{label} {style.coherence_label(coherence)}".strip()
        _draw(ax, rows["duration"], rows, style.coherence_colour(coherence), name)
    return style.legend(ax, beside=True)


def _against_coherence(ax: Axes, table: pd.DataFrame, lines: list[str]) -> Axes:
    for condition, rows, colour in _conditions(table):
        for (correct, *quantile), line in rows.groupby(["correct", *lines]):
            label = f"{condition} {'correct' if correct else 'error'}".strip() * (quantile in ([], [0.5]))
            tint = colour if correct or condition else style.ORANGE
            _draw(ax, 100 * line["coherence"], line, tint, label, error=not correct)
    coherence_axis(ax, table["coherence"])
    return style.legend(ax)


def fit_mean_rts(result: ModelAgainstData, ax: Axes | None = None) -> Axes:
    """Mean RT ± SE against coherence: filled and solid for correct trials, open and dashed for errors."""
    ax = style.axes(ax, "Coherence (%)", "Mean RT (s)")
    return _against_coherence(ax, enough(_table(result, "mean_rts")), [])


def fit_quantiles(result: ModelAgainstData, ax: Axes | None = None) -> Axes:
    """The 10, 30, 50, 70 and 90% RT quantiles against coherence, for correct and error trials."""
    ax = style.axes(ax, "Coherence (%)", "RT quantile (s)")
    return _against_coherence(ax, enough(_table(result, "quantiles"), 3 * FEWEST), ["quantile"])


def fit_histogram(result: ModelAgainstData, coherence: float, ax: Axes | None = None) -> Axes:
    """RT histograms under the model's densities, with errors drawn downward, at the nearest coherence."""
    ax = style.axes(ax, "RT (s)", "Density (1/s); errors below")
    table = _table(result, "histograms")
    for label, rows, colour in _conditions(table):
        nearest = rows["coherence"].iloc[np.argmin(np.abs(rows["coherence"] - abs(coherence)))]
        for correct, part in rows[rows["coherence"] == nearest].groupby("correct"):
            sign = 1 if correct else -1
            tint = colour if correct or label else style.ORANGE
            edges = np.append(part["left"], part["right"].iloc[-1])
            ax.stairs(sign * part["data"], edges, fill=True, color=tint, alpha=0.3)
            ax.plot((edges[1:] + edges[:-1]) / 2, sign * part["model"], color=tint, label=label * correct)
    ax.set_title(f"{style.coherence_label(nearest)} coherence", fontsize="medium")
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    return style.legend(ax)


def recovery(result: Recovery, ax: Axes | None = None) -> Axes:
    """Each parameter's RMS error, as a percentage of its true value, against the number of trials."""
    ax = style.axes(ax, "Trials", "RMS error (% of true value)")
    for name, rows, colour in _conditions(result.to_frame().query("true != 0"), "parameter"):
        ax.loglog(rows["trials"], 100 * rows["rmse"] / rows["true"].abs(), "o-", color=colour, label=name)
    return style.legend(ax)
