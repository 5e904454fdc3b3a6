"""Plots of the shapes tasks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.experiments.shape_rates import LogLRRates
from lipsim.analysis.experiments.shapes import ShapeChoices, SubjectiveWeights, choice_curve

from .. import style
from ..core.points import POINT, each_line, wilson_bars


def _weight_axis(ax: Axes, weights: pd.Series) -> float:
    """Give infinite weights a place at each end of x, and return it."""
    reach = np.abs(weights[np.isfinite(weights)].to_numpy()).max(initial=0) or 1
    if np.isinf(weights).any():
        ticks = [
            x for x in MaxNLocator(5, steps=[1, 2, 5]).tick_values(-reach, reach) if abs(x) < 1.15 * reach
        ]
        labels = [f"{x:g}".replace("-", "−") for x in ticks]
        ax.set_xticks([-1.45 * reach, *ticks, 1.45 * reach], ["−∞", *labels, "∞"])
    return 1.45 * reach


def shape_choices(result: ShapeChoices, ax: Axes | None = None) -> Axes:
    """The share of choice 1 with 95% intervals, and the logistic curve through the finite weights."""
    ax = style.axes(ax, "Total weight (bans)", "P(choice 1)")
    edge = _weight_axis(ax, result.points["weight"])
    x = np.linspace(-0.8 * edge, 0.8 * edge, 200)
    fits = result.params[["bias", "slope"]].to_numpy()
    for (rows, look), fit in zip(each_line(ax, result.points, result.by), fits, strict=True):
        place = rows["weight"].clip(-edge, edge)
        ax.errorbar(place, rows["p"], wilson_bars(rows), color=look["color"], linestyle="", **POINT)
        ax.plot(x, choice_curve(x, *fit), linewidth=1.2, **look)
    style.legend(ax)
    return ax


def subjective_weights(result: SubjectiveWeights, ax: Axes | None = None) -> Axes:
    """Fitted against assigned weights, ± one standard error. A triangle at the edge is an infinite fit."""
    ax = style.axes(ax, "Assigned weight (bans)", "Subjective weight (bans)")
    edge = _weight_axis(ax, result.table["assigned"])
    ax.plot(
        [-0.8 * edge, 0.8 * edge], [-0.8 * edge, 0.8 * edge], color=style.GREY, linestyle=":", linewidth=1
    )
    for rows, look in each_line(ax, result.table, result.by):
        x, y, colour = rows["assigned"].clip(-edge, edge), rows["weight"], look["color"]
        ax.errorbar(x, y.where(np.isfinite(y)), rows["se"], color=colour, linestyle="", **POINT)
        for beyond, height, marker in ((y == np.inf, 0.97, "^"), (y == -np.inf, 0.03, "v")):
            ax.plot(
                x[beyond], [height] * beyond.sum(), marker, color=colour, transform=ax.get_xaxis_transform()
            )
    style.legend(ax)
    return ax


def log_lr_rates(result: LogLRRates, ax: Axes | None = None, epoch: int | None = None) -> Axes:
    """Mean rates ± one standard error and the fitted lines, of one `epoch` (from 1) or of all."""
    ax = style.axes(ax, "logLR for the unit's target (bans)", "Rate (spikes/s)")
    points, slopes, labels = result.points, result.slopes, [*result.by, "epoch"]
    if epoch is not None:
        points, slopes = points[points["epoch"] == epoch], slopes[slopes["epoch"] == epoch]
        if points.empty:
            raise ValueError(
                f"There is no epoch {epoch!r}; they run from 1 to {result.slopes['epoch'].max()}"
            )
    for (rows, look), line in zip(each_line(ax, points, labels), slopes.itertuples(), strict=True):
        ax.errorbar(rows["log_lr"], rows["rate"], rows["se"], color=look["color"], linestyle="", **POINT)
        ax.plot(rows["log_lr"], line.intercept + line.slope * rows["log_lr"], linewidth=1.2, **look)
        if len(slopes) == 1:
            ax.text(0.04, 0.93, f"{line.slope:.2f} ± {line.se:.2f} spikes/s per ban", transform=ax.transAxes)
    style.legend(ax)
    return ax
