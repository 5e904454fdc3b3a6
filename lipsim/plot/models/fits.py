"""Plots of a fitted model (lines) against its data (points and bars), and of parameter recovery."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from lipsim._support.messages import suggest
from lipsim.inference import ModelAgainstData, Recovery

from .. import style
from ..core.points import FEWEST, check_show, enough, spread_weak_stimuli

_BY_DURATION = {
    "forced": ("durations", "P(correct)"),
    "waived": ("waived", "P(correct), sure target waived"),
    "sure": ("sure", "P(sure)"),
}
_MEASURES = {"choice": "P(choice 1)", "rt": "Mean RT (s)"}
MOST_TOGETHER = 6
"""More conditions than this are drawn faintly and unnamed. `fit_panels` gives each a panel."""

MOST_PANELS = 60


def _draw(
    ax: Axes, result: ModelAgainstData, table: str, x: str, rows: pd.DataFrame, colour: ColorType, label: str
) -> None:
    """One line's points, under the model's curve if it has one and else under its values at those points."""
    curve = result.curves
    keys = rows.filter(["condition", "coherence", "correct", "quantile"]).drop(columns=x, errors="ignore")
    if len(curve) and x in curve:
        same = curve.reindex(columns=keys.columns).eq(keys.iloc[0]).all(axis=1)
        curve = curve[same & (curve["table"] == table) & (curve[x] <= rows[x].max() * 1.3)]
    curve = curve if len(curve) and x in curve else rows
    scale = 100 if x == "coherence" == result.stimulus else 1
    error = "correct" in rows and not rows["correct"].iloc[0]
    crowded = result.choices.get("condition", rows["condition"]).nunique() > MOST_TOGETHER
    look: dict[str, Any] = {
        "color": colour,
        "linewidth": 0.7 if crowded else 1.2,
        "alpha": 0.45 if crowded else 1,
    }
    ax.plot(
        scale * curve[x],
        curve["model"],
        "--" if error else "-",
        marker="_" * (len(curve) == 1),
        ms=14,
        **look,
    )
    bars = None if crowded else rows.get("se")
    face = "white" if error else colour
    ax.errorbar(
        scale * rows[x],
        rows["data"],
        bars,
        fmt="o",
        ms=2.5 if crowded else 4.5,
        mfc=face,
        label=label,
        **look,
    )


def _table(result: ModelAgainstData, name: str) -> pd.DataFrame:
    table = getattr(result, name)
    if table.empty:
        raise ValueError(f"These trials give no table of {name.replace('_', ' ')}; plot fit_choices instead")
    return table


def _conditions(
    table: pd.DataFrame, column: str = "condition"
) -> Iterator[tuple[str, pd.DataFrame, ColorType]]:
    groups = table.groupby(column, sort=False)
    for index, (label, rows) in enumerate(groups):
        if column == "condition" and not 1 < len(groups) <= MOST_TOGETHER:
            yield "", rows, style.BLUE
        else:
            yield str(label), rows, style.group_colour(index, len(groups))


def _stimulus_axis(ax: Axes, result: ModelAgainstData, table: pd.DataFrame, signed: bool) -> Axes:
    """Name and scale x."""
    percent = result.stimulus == "coherence"
    name = "coherence (%)" if percent else result.stimulus
    ax.set_xlabel(f"Signed {name}" if signed else f"Unsigned {name}", parse_math=False)
    values = np.unique(table["coherence"] * (100 if percent else 1))
    spread_weak_stimuli(ax, values)
    if len(values) <= 3 and ax.get_xscale() == "linear":
        ax.set_xticks(values)
    return style.legend(ax)


def fit_choices(result: ModelAgainstData, ax: Axes | None = None) -> Axes:
    """The share of choice 1 ± SE against signed coherence."""
    ax = style.axes(ax, "", f"P({result.upper})")
    for label, rows, colour in _conditions(result.choices):
        _draw(ax, result, "choices", "coherence", rows, colour, label)
    return _stimulus_axis(ax, result, result.choices, signed=True)


def fit_durations(result: ModelAgainstData, ax: Axes | None = None, show: str = "forced") -> Axes:
    """A proportion ± SE against the experimenter-set duration, for each coherence.

    show: accuracy without a sure target ("forced") or with one turned down ("waived"), or P(sure) ("sure").
    """
    table, ylabel = _BY_DURATION[check_show(show, _BY_DURATION)]
    ax = style.axes(ax, "Duration (s)", ylabel)
    for label, own, _ in _conditions(_table(result, table)):
        for coherence, rows in own.groupby("coherence"):
            name = f"{label} {_strength(result, coherence)}".strip()
            colour = style.coherence_colour(coherence / max(own["coherence"].max(), 1))
            _draw(ax, result, table, "duration", rows, colour, name)
    return style.legend(ax, beside=True)


def _strength(result: ModelAgainstData, value: float) -> str:
    return style.coherence_label(value) if result.stimulus == "coherence" else f"{value:.3g}"


def _against_coherence(ax: Axes, result: ModelAgainstData, name: str, fewest: int) -> Axes:
    table = enough(_table(result, name), fewest)
    if "quantile" in table and table["condition"].nunique() > MOST_TOGETHER:
        table = table[table["quantile"] == 0.5]
        ax.set_ylabel("Median RT (s)")
    for condition, rows, colour in _conditions(table):
        for (correct, *quantile), line in rows.groupby(list(rows.filter(["correct", "quantile"]))):
            label = condition * correct if condition else "correct" if correct else "error"
            new = label not in ax.get_legend_handles_labels()[1] and quantile in ([], [0.5])
            _draw(
                ax,
                result,
                name,
                "coherence",
                line,
                colour if correct or condition else style.ORANGE,
                label * new,
            )
    return _stimulus_axis(ax, result, table, signed=False)


def fit_mean_rts(result: ModelAgainstData, ax: Axes | None = None) -> Axes:
    """Mean RT ± SE against coherence: filled and solid for correct trials, open and dashed for errors."""
    return _against_coherence(style.axes(ax, "", "Mean RT (s)"), result, "mean_rts", FEWEST)


def fit_quantiles(result: ModelAgainstData, ax: Axes | None = None) -> Axes:
    """The 10, 30, 50, 70 and 90% RT quantiles against coherence, for correct and error trials.

    Many conditions leave room for the median alone.
    """
    return _against_coherence(style.axes(ax, "", "RT quantile (s)"), result, "quantiles", 3 * FEWEST)


def fit_ratings(result: ModelAgainstData, ax: Axes | None = None, against: str = "coherence") -> Axes:
    """The mean rating ± SE: filled and solid for correct trials, open and dashed for errors.

    against: "coherence", or "time" for the RT or the duration at each coherence.
    """
    if check_show(against, ("coherence", "time"), "against") == "coherence":
        return _against_coherence(style.axes(ax, "", "Mean rating"), result, "ratings", FEWEST)
    table = enough(_table(result, "rating_times"), FEWEST)
    ax = style.axes(ax, "RT (s)" if len(result.mean_rts) else "Duration (s)", "Mean rating")
    for (_, coherence, correct), rows in table.groupby(["condition", "coherence", "correct"]):
        label = _strength(result, coherence)
        new = correct and label not in ax.get_legend_handles_labels()[1]
        _draw(ax, result, "rating_times", "time", rows, style.coherence_colour(coherence), label * bool(new))
    return style.legend(ax, beside=True)


def fit_regressor(result: ModelAgainstData, column: str, ax: Axes | None = None, show: str = "rt") -> Axes:
    """Mean RT ("rt") or the share of choice 1 ("choice") ± SE, against a column that a `Linear` depends on."""
    table = _table(result, "regressors")
    if column not in set(table["regressor"]):
        raise ValueError(f"No Linear depends on {column!r}; {suggest(column, table['regressor'].unique())}")
    ax = style.axes(ax, column, _MEASURES[check_show(show, table["measure"].unique())])
    for label, rows, colour in _conditions(
        table[(table["regressor"] == column) & (table["measure"] == show)]
    ):
        _draw(ax, result, "regressors", "value", rows, colour, label)
    return style.legend(ax)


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
    if table["coherence"].nunique() > 1:
        ax.set_title(f"{_strength(result, nearest)} {result.stimulus}", fontsize="medium", parse_math=False)
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    return style.legend(ax)


PLOTS: dict[str, Callable[..., Axes]] = {
    "choices": fit_choices,
    "durations": fit_durations,
    "sure": partial(fit_durations, show="sure"),
    "waived": partial(fit_durations, show="waived"),
    "mean_rts": fit_mean_rts,
    "quantiles": fit_quantiles,
    "ratings": fit_ratings,
    "rating_times": partial(fit_ratings, against="time"),
}
"""The plot of each table."""


def fit_panels(result: ModelAgainstData, show: str = "choices") -> Figure:
    """A small panel for each subject or condition, up to 60, all on the same axes.

    show: a table of the result, such as "choices" or "mean_rts", or "histograms" of RTs at the weakest stimulus.
    """
    plots = PLOTS | {"histograms": lambda own, ax: fit_histogram(own, 0, ax)}
    names = _table(result, check_show(show, plots))["condition"].unique()[:MOST_PANELS]
    columns = min(len(names), 4 if len(names) <= 16 else 6)
    figure, axes = style.figure(
        math.ceil(len(names) / columns), columns, (2.5, 2.1), squeeze=False, sharey=True
    )
    for ax, name in zip(axes.flat, names, strict=False):
        plots[show](result.only(name), ax)
        if ax is not axes[0, 0] and (legend := ax.get_legend()):
            legend.remove()
        figure.supxlabel(ax.get_xlabel(), parse_math=False)
        figure.supylabel(ax.get_ylabel())
        ax.set(xlabel="", ylabel="")
        ax.set_title(name, fontsize="medium", parse_math=False)
        ax.tick_params(labelsize="small")
    for spare in axes.flat[len(names) :]:
        spare.remove()
    return figure


def recovery(result: Recovery, ax: Axes | None = None) -> Axes:
    """Each parameter's RMS error, as a percentage of its true value, against the number of trials."""
    ax = style.axes(ax, "Trials", "RMS error (% of true value)")
    for name, rows, colour in _conditions(result.to_frame().query("true != 0"), "parameter"):
        ax.loglog(rows["trials"], 100 * rows["rmse"] / rows["true"].abs(), "o-", color=colour, label=name)
    return style.legend(ax)
