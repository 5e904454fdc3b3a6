"""Plots of ROC areas."""

import numpy as np
from matplotlib.axes import Axes

from lipsim.analysis.core.grouping import group_rows
from lipsim.analysis.firing.discrimination import ChoiceProbability, Neurometric

from .. import style
from ..core.lines import line_styles

_MOST_DETAILED = 8


def neurometric(result: Neurometric, ax: Axes | None = None) -> Axes:
    """ROC areas ± one standard error, with their Weibull fits. Many curves are drawn as thin lines alone."""
    ax = style.axes(ax, "Coherence (%)", "ROC area")
    strength = result.groups["strength"].to_numpy()
    fits, grid = group_rows(result.groups, result.groups.columns[:-1]), np.linspace(0, strength.max(), 100)
    ax.axhline(0.5, color=style.GREY, linewidth=0.8)
    if len(fits) > _MOST_DETAILED:
        for fit in range(len(fits)):
            rows = fits.index == fit
            ax.plot(100 * strength[rows], result.roc[rows], color=style.GREY, linewidth=0.6, alpha=0.6)
        return ax
    for fit, look in enumerate(line_styles(ax, fits.table)):
        rows, colour = fits.index == fit, look.pop("colour")
        ax.errorbar(100 * strength[rows], result.roc[rows], result.se[rows], fmt="o", ms=4, color=colour)
        if curve := result.curve[rows][0]:
            ax.plot(100 * grid, curve(grid), color=colour, **look)
    style.legend(ax)
    return ax


def choice_probability(result: ChoiceProbability, ax: Axes | None = None) -> Axes:
    """Each group's choice probability with its 95% interval; units are sorted by it."""
    by_unit = "unit" in result.groups
    ax = style.axes(ax, "Units, in order" if by_unit else "", "Choice probability")
    sets = group_rows(result.groups, result.groups.columns.drop("unit", errors="ignore"))
    place = np.argsort(np.lexsort((result.cp, sets.index))) + 1
    ax.axhline(0.5, color=style.GREY, linewidth=0.8)
    for index, look in enumerate(line_styles(ax, sets.table)):
        rows = sets.index == index
        ax.errorbar(
            place[rows], result.cp[rows], 1.96 * result.se[rows], fmt=".", lw=0.8, color=look["colour"]
        )
    ax.set(xticks=[], ylim=np.clip(ax.get_ylim(), 0, 1))
    style.legend(ax)
    return ax
