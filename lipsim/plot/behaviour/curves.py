"""Plots of choices and response times."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lipsim.analysis.behaviour.choices import Psychometric
from lipsim.analysis.behaviour.response_times import Chronometric, RTDistribution, RTQuantiles
from lipsim.analysis.behaviour.wald_fit import Wald, wald_curves
from lipsim.analysis.core.conditions import is_number
from lipsim.analysis.core.grouping import each_group

from .. import style
from ..core.points import (
    FEWEST,
    by_accuracy,
    check_show,
    coherence_axis,
    each_colour,
    each_curve,
    enough,
    points,
)


def _smooth(coherence: pd.Series) -> np.ndarray:
    """Points for a curve, closer together near zero."""
    roots = np.linspace(np.cbrt(coherence.min()), np.cbrt(coherence.max()), 200)
    return roots**3


def _stimulus_axis(ax: Axes, table: pd.DataFrame, against: str) -> pd.DataFrame:
    """Label x for the stimulus, and return the table with any text in that column as positions."""
    ax.set_xlabel("Coherence (%)" if against == "coherence" else against, parse_math=False)
    if against == "coherence":
        coherence_axis(ax, table[against])
    if is_number(table[against]):
        return table
    places, labels = pd.factorize(table[against], sort=True)
    ax.set_xticks(range(len(labels)), map(str, labels), parse_math=False)
    ax.set_xlim(-0.5, len(labels) - 0.5)
    return table.assign(**{against: places})[places >= 0]


def psychometric(result: Psychometric, ax: Axes | None = None) -> Axes:
    """Proportions with 95% intervals, and the fitted curve."""
    signed = result.form == "logistic"
    against = result.against
    percent = against == "coherence"
    name = ("Signed coherence (%)" if signed else "Coherence (%)") if percent else against
    ax = style.axes(ax, name, "P(choice 1)" if signed else "P(correct)")
    if not result.curves:
        for rows, colour, label in each_colour(_stimulus_axis(ax, result.points, against), result.by):
            points(ax, rows, against, "p", colour, label)
        return style.legend(ax)
    for (rows, colour, label), curve in zip(
        each_colour(result.points, result.by), result.curves, strict=True
    ):
        points(ax, rows, against, "p", colour, label, "")
        x = _smooth(rows[against])
        ax.plot(
            100 * x if percent else x, curve(x), color=colour, lw=1.2, ls="-" if curve.identified else ":"
        )
    if percent:
        coherence_axis(ax, result.points[against])
    return style.legend(ax)


def chronometric(result: Chronometric, ax: Axes | None = None) -> Axes:
    """Mean RT ± SE: filled for correct trials and open for errors."""
    ax = style.axes(ax, "", "Mean RT (s)")
    table = _stimulus_axis(ax, result.table, result.against)
    shown = pd.concat(enough(rows) for _, rows in each_group(table, result.by))
    for rows, colour, label, dash in by_accuracy(shown, result.by):
        points(ax, rows, result.against, "rt", colour, label, dash)
    return style.legend(ax)


def rt_distribution(result: RTDistribution, ax: Axes | None = None) -> Axes:
    """RT densities, with errors drawn downward. With `by`, each group's coherences are pooled."""
    table = result.table
    ax = style.axes(ax, "RT (s)", "Density (1/s)" + "; errors below" * bool((table["correct"] == 0).any()))
    edges = np.append(table["left"].unique(), table["right"].max())
    coherent = result.against == "coherence" and "coherence" in table
    by = result.by or ([result.against] if result.against in table and not coherent else [])
    for rows, colour, label in each_curve(table, by, not by and coherent):
        for wrong, part in rows.groupby(rows["correct"] == 0):
            density = part.groupby("left")["count"].sum() / rows["count"].sum() / np.diff(edges)
            ax.stairs(
                -density if wrong else density, edges, color=colour, lw=1.2, label="" if wrong else label
            )
    cumulative = table.groupby("right")["count"].sum().cumsum()
    ax.set_xlim(0, 1.05 * cumulative.index[np.searchsorted(cumulative, 0.998 * cumulative.iloc[-1])])
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    return style.legend(ax, title=None if by else "Coherence")


def rt_quantiles(result: RTQuantiles, ax: Axes | None = None) -> Axes:
    """Each quantile against coherence, with 95% intervals: filled for correct trials and open for errors."""
    table = enough(result.table, 4 * FEWEST)
    against = result.against if result.against in table else "quantile"
    ax = style.axes(ax, "Quantile (%)", "RT quantile (s)")
    table = table if against == "quantile" else _stimulus_axis(ax, table, against)
    for rows, colour, label, dash in by_accuracy(table.assign(quantile=100 * table["quantile"]), result.by):
        tint = style.ORANGE if label == "error" and not result.by else colour
        for index, (_, line) in enumerate(each_group(rows, [] if against == "quantile" else ["quantile"])):
            points(ax, line, against, "rt", tint, "" if index else label, dash)
    return style.legend(ax)


def wald(result: Wald, ax: Axes | None = None, show: str = "accuracy") -> Axes:
    """The flat-bound fit over the data. `show` is "accuracy", with the prediction from RTs dashed, or "rt"."""
    check_show(show, ["accuracy", "rt"])
    ax = style.axes(ax, "Coherence (%)", "P(correct)" if show == "accuracy" else "Mean correct RT (s)")
    names = ["k", "bound", "non_decision"]
    for index, (rows, colour, label) in enumerate(each_colour(result.points, result.by)):
        x = _smooth(rows["coherence"])
        accuracy, rt = wald_curves(x, *result.params.loc[index, names])
        tint = colour if result.by else style.BLUE
        ax.plot(
            100 * x, rt if show == "rt" else accuracy, color=tint, label=label or "fit to choices and RTs"
        )
        if show == "rt":
            points(ax, rows, "coherence", "rt", colour, linestyle="", se="rt_se")
            continue
        points(ax, rows, "coherence", "p", colour, linestyle="")
        predicted = wald_curves(x, *result.params_from_rt.loc[index, names])[0]
        tint = colour if result.by else style.ORANGE
        ax.plot(100 * x, predicted, "--", color=tint, label="" if result.by else "predicted from RTs alone")
    coherence_axis(ax, result.points["coherence"])
    return style.legend(ax)
