"""Plots of a comparison between mechanisms."""

import numpy as np
from matplotlib.axes import Axes

from lipsim._numerics.estimates import Z95
from lipsim.inference.verdicts.comparison import FIT_LEVEL, Comparison

from .. import style
from ..core.points import check_show


def comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each mechanism's probability, and its check of absolute fit. One that does not fit is grey.

    If none fits, the probabilities mean nothing, and the bars show where the nearest one misses.
    """
    if max(result.p_value.values()) <= FIT_LEVEL:
        ax = style.axes(ax, f"None fits. The RMS z of {result.best}", "")
        ax.barh(result.misfits.index[::-1], result.misfits[::-1], 0.6, color=style.GREY)
        ax.axvline(1, color=style.INK, linewidth=0.8)
        ax.tick_params(axis="y", labelsize="small")
        return ax
    ax = style.axes(ax, "Probability, if one of these is right", "")
    names = result.ranking
    colours = [style.BLUE if result.p_value[name] > FIT_LEVEL else style.GREY for name in names]
    ax.barh(names, list(result.probability.values()), 0.4, color=colours)
    for row, (name, p) in enumerate(result.p_value.items()):
        text = f"{result.probability[name]:.2f}; {'fits' if p > FIT_LEVEL else 'does not fit'} (p = {p:.2g})"
        ax.text(0.02, row - 0.24, text, fontsize="small", color=style.INK, va="bottom")
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.6))
    return ax


def twin_bands(result: Comparison, family: str | None = None, ax: Axes | None = None) -> Axes:
    """One family of the recording's statistics, over the 95% bands of the two likeliest mechanisms' twins.

    By default it is the family that most favours the first over the second.
    """
    family = check_show(family or result.deciding.index[0], list(result.misfits.index), "family")
    ax = style.axes(ax, "", family[0].upper() + family[1:])
    table = result.statistics[result.statistics["family"] == family]
    for name, colour in zip(result.ranking, (style.BLUE, style.ORANGE), strict=False):
        own = table[table["mechanism"] == name].reset_index()
        place, _, speed = (own["where"].str.partition(", ")[part] for part in range(3))
        for number, (title, rows) in enumerate(own.groupby(speed, sort=False)):
            x = rows.index + number
            reach = Z95 * rows["sd"]
            label = None if number else f"{name} twins"
            style.band(ax, x, rows["mean"], rows["mean"] - reach, rows["mean"] + reach, colour, label=label)
            if name == result.best:
                ax.plot(
                    x,
                    rows["observed"],
                    "o",
                    color=style.INK,
                    ms=4,
                    zorder=3,
                    label=None if number else "recording",
                )
                ax.text(
                    np.mean(x), 1.01, title, transform=ax.get_xaxis_transform(), ha="center", fontsize="small"
                )
    ax.set_xticks(own.index + speed.factorize()[0], place, rotation=60, ha="right", fontsize="x-small")
    return style.legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=3)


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
