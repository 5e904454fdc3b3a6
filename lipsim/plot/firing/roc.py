"""Plots of ROC areas."""

import numpy as np
from matplotlib.axes import Axes

from lipsim._numerics.estimates import Z95
from lipsim.analysis.core.grouping import group_rows
from lipsim.analysis.firing.discrimination import ChoiceProbability, Neurometric

from .. import style
from ..core.lines import line_styles

_MOST_DETAILED = 8


def neurometric(result: Neurometric, ax: Axes | None = None) -> Axes:
    """ROC areas ± one standard error, with their Weibull fits. Many curves are drawn as thin lines alone."""
    name = result.groups.columns[-1]
    label, scale = ("Coherence (%)", 100) if name == "strength" else (name, 1)
    ax = style.axes(ax, label, "ROC area", level=0.5)
    strength = result.groups[name].to_numpy()
    fits = group_rows(result.groups, result.groups.columns[:-1])
    grid = np.linspace(0, strength.max(), 100)
    if len(fits) > _MOST_DETAILED:
        for fit in range(len(fits)):
            rows = fits.index == fit
            ax.plot(scale * strength[rows], result.roc[rows], color=style.GREY, linewidth=0.6, alpha=0.6)
        return ax
    for fit, (colour, dash) in enumerate(line_styles(ax, fits.table)):
        rows = fits.index == fit
        ax.errorbar(scale * strength[rows], result.roc[rows], result.se[rows], fmt="o", ms=4, color=colour)
        if curve := result.curve[rows][0]:
            ax.plot(scale * grid, curve(grid), color=colour, linestyle=dash)
    return style.legend(ax)


def choice_probability(result: ChoiceProbability, ax: Axes | None = None) -> Axes:
    """Each group's choice probability with its 95% interval; units are sorted by it."""
    by_unit = "unit" in result.groups
    ax = style.axes(ax, "Units, in order" if by_unit else "", "Choice probability", level=0.5)
    sets = group_rows(result.groups, result.groups.columns.drop("unit", errors="ignore"))
    place = np.argsort(np.lexsort((result.cp, sets.index))) + 1
    for index, (colour, _) in enumerate(line_styles(ax, sets.table)):
        rows = sets.index == index
        ax.errorbar(place[rows], result.cp[rows], Z95 * result.se[rows], fmt=".", lw=0.8, color=colour)
    ax.set(xticks=[], ylim=np.clip(ax.get_ylim(), 0, 1))
    return style.legend(ax)
