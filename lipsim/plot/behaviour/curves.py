"""Plots of choices and response times."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipsim.analysis.behaviour.choices import Psychometric
from lipsim.analysis.behaviour.response_times import Chronometric, RTDistribution, RTQuantiles
from lipsim.analysis.behaviour.wald_fit import Wald, wald_curves
from lipsim.analysis.core.grouping import each_group

from .. import style

_OPEN: dict[str, Any] = {"linestyle": "--", "markerfacecolor": "white"}
_POINT: dict[str, Any] = {"marker": "o", "markersize": 4.5, "elinewidth": 1}
_FEWEST = 5  # A mean of fewer trials is mostly noise, and is left to the table.


def _groups(table: pd.DataFrame, by: list[str]) -> Iterator[tuple[pd.DataFrame, Any, str]]:
    """Each group's rows, colour and label."""
    groups = list(each_group(table, by))
    for index, (key, rows) in enumerate(groups):
        colour = style.group_colour(index, len(groups)) if by else style.INK
        yield rows, colour, ", ".join(f"{name} {value}" for name, value in key.items())


def coherence_axis(ax: Axes, coherence: Any) -> None:
    """Make x, in percent, logarithmic where coherences span a wide range, with a place for zero."""
    ticks = np.unique(np.round(100 * np.asarray(coherence, float), 1))
    strengths = np.unique(np.abs(ticks[ticks != 0]))
    if len(strengths) > 2 and strengths[-1] > 6 * strengths[0] and len(ticks) <= 9 and ticks[0] >= 0:
        ax.set_xscale("asinh", linear_width=strengths[0])
        # A label too close to the one before it is left out.
        crowded = np.append(False, (ticks[:-1] > 0) & (ticks[1:] < 1.7 * ticks[:-1]))
        ax.set_xticks(ticks, ["" if skip else f"{tick:g}" for tick, skip in zip(ticks, crowded, strict=True)])
        ax.minorticks_off()


def _smooth(coherence: pd.Series) -> np.ndarray:
    """Points for a curve, closer together near zero."""
    roots = np.linspace(np.cbrt(coherence.min()), np.cbrt(coherence.max()), 200)
    return roots**3


def _proportions(ax: Axes, x: pd.Series, rows: pd.DataFrame, colour: Any, label: str) -> None:
    errors = [rows["p"] - rows["low"], rows["high"] - rows["p"]]
    ax.errorbar(x, rows["p"], errors, color=colour, linestyle="", label=label, **_POINT)


def psychometric(result: Psychometric, ax: Axes | None = None) -> Axes:
    """Proportions with 95% intervals, and the fitted curve."""
    signed, against = result.form == "logistic", result.against
    scale, name = (
        (100, "Signed coherence (%)" if signed else "Coherence (%)")
        if against == "coherence"
        else (1, against)
    )
    ax = style.axes(ax, name, "P(choice 1)" if signed else "P(correct)")
    for (rows, colour, label), curve in zip(_groups(result.points, result.by), result.curves, strict=True):
        _proportions(ax, scale * rows[against], rows, colour, label)
        x = _smooth(rows[against])
        ax.plot(scale * x, curve(x), color=colour, linewidth=1.2, linestyle="-" if curve.identified else ":")
    if against == "coherence":
        coherence_axis(ax, result.points[against])
    style.legend(ax)
    return ax


def chronometric(result: Chronometric, ax: Axes | None = None) -> Axes:
    """Mean RT ± SE: filled for correct trials and open for errors."""
    ax = style.axes(ax, "Coherence (%)", "Mean RT (s)")
    for rows, colour, label in _groups(result.table, result.by):
        rows = rows[rows["n"] >= min(_FEWEST, rows["n"].max())]
        for wrong, part in rows.groupby(rows["correct"] == 0):
            look = _OPEN if wrong else {}
            name = ("" if wrong else label) if result.by else ("error" if wrong else "correct")
            ax.errorbar(
                100 * part["coherence"],
                part["rt"],
                part["se"],
                color=colour,
                label=name,
                linewidth=1.2,
                **_POINT,
                **look,
            )
    coherence_axis(ax, result.table["coherence"])
    style.legend(ax)
    return ax


def rt_distribution(result: RTDistribution, ax: Axes | None = None) -> Axes:
    """RT densities, with errors drawn downward. With `by`, each group's coherences are pooled."""
    table = result.table
    ax = style.axes(
        ax, "RT (s)", "Density (1/s); errors below" if (table["correct"] == 0).any() else "Density (1/s)"
    )
    curves = list(_groups(table, result.by))
    if not result.by and "coherence" in table:
        curves = [
            (rows, style.coherence_colour(c), style.coherence_label(c))
            for c, rows in table.groupby("coherence")
        ]
    edges = np.append(table["left"].unique(), table["right"].max())
    for rows, colour, label in curves:
        for wrong, part in rows.groupby(rows["correct"] == 0):
            density = part.groupby("left")["count"].sum() / rows["count"].sum() / np.diff(edges)
            ax.stairs(
                -density if wrong else density,
                edges,
                color=colour,
                linewidth=1.2,
                label="" if wrong else label,
            )
    cumulative = table.groupby("right")["count"].sum().cumsum()
    ax.set_xlim(0, 1.05 * cumulative.index[np.searchsorted(cumulative, 0.998 * cumulative.iloc[-1])])
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    style.legend(ax, title=None if result.by else "Coherence")
    return ax


def rt_quantiles(result: RTQuantiles, ax: Axes | None = None) -> Axes:
    """Each quantile against coherence, with 95% intervals: filled for correct trials and open for errors."""
    table = result.table[result.table["n"] >= min(4 * _FEWEST, result.table["n"].max())]
    against = "coherence" if "coherence" in table else "quantile"
    ax = style.axes(ax, f"{against.capitalize()} (%)", "RT quantile (s)")
    for rows, colour, label in _groups(table, result.by):
        for wrong, part in rows.groupby(rows["correct"] == 0):
            name = ("" if wrong else label) if result.by else ("error" if wrong else "correct")
            tint = style.ORANGE if wrong and not result.by else colour
            look = _OPEN if wrong else {}
            for _, line in each_group(part, ["quantile"] if against == "coherence" else []):
                errors = np.abs([line["rt"] - line["low"], line["high"] - line["rt"]])
                ax.errorbar(
                    100 * line[against],
                    line["rt"],
                    errors,
                    color=tint,
                    label=name,
                    linewidth=1,
                    **_POINT,
                    **look,
                )
                name = ""
    if against == "coherence":
        coherence_axis(ax, table["coherence"])
    style.legend(ax)
    return ax


def wald(result: Wald, ax: Axes | None = None, show: str = "accuracy") -> Axes:
    """The flat-bound fit over the data. `show` is "accuracy", with the prediction from RTs dashed, or "rt"."""
    if show not in ("accuracy", "rt"):
        raise ValueError(f'show must be "accuracy" or "rt", not {show!r}')
    ax = style.axes(ax, "Coherence (%)", "P(correct)" if show == "accuracy" else "Mean correct RT (s)")
    names = ["k", "bound", "non_decision"]
    for index, (rows, colour, label) in enumerate(_groups(result.points, result.by)):
        x, line = _smooth(rows["coherence"]), colour if result.by else style.BLUE
        accuracy, rt = wald_curves(x, *result.params.loc[index, names])
        ax.plot(
            100 * x, rt if show == "rt" else accuracy, color=line, label=label or "fit to choices and RTs"
        )
        if show == "rt":
            ax.errorbar(
                100 * rows["coherence"], rows["rt"], rows["rt_se"], color=colour, linestyle="", **_POINT
            )
            continue
        _proportions(ax, 100 * rows["coherence"], rows, colour, "")
        predicted = wald_curves(x, *result.params_from_rt.loc[index, names])[0]
        look = (
            {"color": colour} if result.by else {"color": style.ORANGE, "label": "predicted from RTs alone"}
        )
        ax.plot(100 * x, predicted, linestyle="--", **look)
    coherence_axis(ax, result.points["coherence"])
    style.legend(ax)
    return ax
