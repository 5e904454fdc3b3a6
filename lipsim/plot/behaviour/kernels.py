"""The plot of a psychophysical kernel."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.behaviour.kernels import Kernel

from .. import style
from ..core.lines import time_label
from ..core.points import POINT, each_line


def kernel(result: Kernel, ax: Axes | None = None) -> Axes:
    """Each bin's weight ± one standard error."""
    label = "Place in the sequence" if result.per == "event" else time_label(result.align)
    ax = style.axes(ax, label, "Weight (nats per unit of evidence)")
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    for rows, look in each_line(ax, result.table, result.by):
        ax.errorbar(rows[result.per], rows["weight"], rows["se"], **look, **POINT)
    if result.per == "event":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend(ax)
    return ax
