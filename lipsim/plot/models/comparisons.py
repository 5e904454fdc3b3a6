"""Plots of a comparison between mechanisms."""

import numpy as np
from matplotlib.axes import Axes

from lipsim.inference.twins.comparison import FIT_LEVEL, Comparison

from .. import style


def comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each mechanism's probability, and its check of absolute fit. One that does not fit is grey."""
    ax = style.axes(ax, "Probability, if one of these is right", "")
    names = result.ranking
    colours = [style.BLUE if result.p_value[name] > FIT_LEVEL else style.GREY for name in names]
    ax.barh(names, list(result.probability.values()), 0.4, color=colours)
    for row, (name, p) in enumerate(result.p_value.items()):
        text = f"{result.probability[name]:.2f}; {'fits' if p > FIT_LEVEL else 'does not fit'} (p = {p:.2g})"
        ax.text(0.02, row - 0.24, text, fontsize="small", color=style.INK, va="bottom")
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.6))
    return ax


def confusion(result: Comparison, ax: Axes | None = None) -> Axes:
    """How often each mechanism's twins were taken for each, with this design and size."""
    ax = style.axes(ax, "Picked", "True")
    shares = result.confusion.to_numpy()
    names = list(result.confusion)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 else style.INK
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)
    ax.set_xticks(range(len(names)), [name.replace("-", "-\n") for name in names])
    ax.set_yticks(range(len(names)), names)
    return ax
