"""Plots of the shapes tasks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.experiments.shape_rates import LogLRRates
from lipsim.analysis.experiments.shapes import ShapeChoices, SubjectiveWeights, choice_curve

from .. import style
from ..core.points import each_line, points


def _weight_axis(ax: Axes, weights: pd.Series) -> float:
    """Give infinite weights a place at each end of x, and return it."""
    reach = np.abs(weights[np.isfinite(weights)].to_numpy()).max(initial=0) or 1
    if np.isinf(weights).any():
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5]).tick_values(-reach, reach))
        ticks = ticks[np.abs(ticks) < 1.15 * reach]
        labels = [f"{x:g}".replace("-", "−") for x in ticks]
        ax.set_xticks([-1.45 * reach, *ticks, 1.45 * reach], ["−∞", *labels, "∞"])
    return 1.45 * reach


def shape_choices(result: ShapeChoices, ax: Axes | None = None) -> Axes:
    """The share of choice 1 with 95% intervals, and the logistic curve through the finite weights."""
    ax = style.axes(ax, "Total weight (bans)", "P(choice 1)")
    edge = _weight_axis(ax, result.points["weight"])
    x = np.linspace(-0.8 * edge, 0.8 * edge, 200)
    fits = result.params[["bias", "slope"]].to_numpy()
    for (rows, colour, dash), fit in zip(each_line(ax, result.points, result.by), fits, strict=True):
        points(ax, rows.assign(weight=rows["weight"].clip(-edge, edge)), "weight", "p", colour, linestyle="")
        ax.plot(x, choice_curve(x, *fit), color=colour, linestyle=dash, linewidth=1.2)
    return style.legend(ax)


def subjective_weights(result: SubjectiveWeights, ax: Axes | None = None) -> Axes:
    """Fitted against assigned weights, ± one standard error. A triangle at the edge is an infinite fit."""
    ax = style.axes(ax, "Assigned weight (bans)", "Subjective weight (bans)")
    edge = _weight_axis(ax, result.table["assigned"])
    ends = [-0.8 * edge, 0.8 * edge]
    ax.plot(ends, ends, color=style.GREY, linestyle=":", linewidth=1)
    for rows, colour, _ in each_line(ax, result.table, result.by):
        x, y = rows["assigned"].clip(-edge, edge), rows["weight"]
        points(ax, rows.assign(x=x, y=y.where(np.isfinite(y))), "x", "y", colour, linestyle="")
        for beyond, height, marker in ((y == np.inf, 0.97, "^"), (y == -np.inf, 0.03, "v")):
            at_edge = [height] * beyond.sum()
            ax.plot(x[beyond], at_edge, marker, color=colour, transform=ax.get_xaxis_transform())
    return style.legend(ax)


def log_lr_rates(result: LogLRRates, ax: Axes | None = None, epoch: int | None = None) -> Axes:
    """Mean rates ± one standard error and the fitted lines, of one `epoch` (from 1) or of all."""
    ax = style.axes(ax, "logLR for the unit's target (bans)", "Rate (spikes/s)")
    if epoch is not None and epoch not in result.slopes["epoch"].to_numpy():
        raise ValueError(f"There is no epoch {epoch!r}; they run from 1 to {result.slopes['epoch'].max()}")
    means, slopes = (
        each[each["epoch"] == epoch] if epoch else each for each in (result.points, result.slopes)
    )
    lines = each_line(ax, means, [*result.by, "epoch"])
    for (rows, colour, dash), line in zip(lines, slopes.itertuples(), strict=True):
        points(ax, rows, "log_lr", "rate", colour, linestyle="")
        ax.plot(rows["log_lr"], line.intercept + line.slope * rows["log_lr"], color=colour, ls=dash, lw=1.2)
        if len(slopes) == 1:
            ax.text(0.04, 0.93, f"{line.slope:.2f} ± {line.se:.2f} spikes/s per ban", transform=ax.transAxes)
    return style.legend(ax)
