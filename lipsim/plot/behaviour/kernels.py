"""The plot of a psychophysical kernel."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.behaviour.kernels import Kernel

from .. import style
from ..core.lines import time_label
from ..core.points import each_line, points


def kernel(result: Kernel, ax: Axes | None = None) -> Axes:
    """Each bin's weight ± one standard error."""
    label = "Place in the sequence" if result.per == "event" else time_label(result.align)
    ax = style.axes(ax, label, "Weight (nats per unit of evidence)", level=0)
    for rows, colour, dash in each_line(ax, result.table, result.by):
        points(ax, rows, result.per, "weight", colour, linestyle=dash)
    if result.per == "event":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return style.legend(ax)
