"""Plots of the three epochs of a decision, and of the sweep over φ."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from lipsim._support.messages import suggest
from lipsim.analysis.variance.epochs import Epoch
from lipsim.analysis.variance.phi_dependence import CONCLUSIONS, PhiSweep

from .. import style
from ..core.lines import time_courses, time_label
from . import variability as variance

_VERDICTS: dict[str, dict[str, Any]] = {
    "yes": {"label": "holds", "color": style.BLUE, "marker": "s"},
    "no": {"label": "not shown", "color": style.ORANGE, "marker": "x"},
    "undefined": {"label": "no CorCE", "color": style.GREY, "marker": "_"},
    "impossible": {"label": "φ ruled out", "color": style.GREY, "marker": "."},
}


def _rate(result: Epoch, ax: Axes | None) -> Axes:
    ax = style.axes(ax, time_label(result.align), "Rate (spikes/s)")
    time_courses(ax, result, result.rate, result.rate, result.rate, marker="o", markersize=4)
    ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    return ax


def _epoch(result: Epoch, ax: Axes | None = None, show: str = "varce") -> Axes:
    """An epoch's "varce" or "corce" with 95% intervals, or its mean "rate"."""
    plots = {"varce": variance.varce, "corce": variance.corce, "rate": _rate}
    if show not in plots:
        raise ValueError(f"An epoch cannot show {show!r}; {suggest(show, plots)}")
    return plots[show](result, ax)  # type: ignore[operator]


pre_motion = early_motion = termination = _epoch


def phi_sweep(result: PhiSweep, ax: Axes | None = None, show: str = "verdicts") -> Axes:
    """For one group, the "verdicts" on each conclusion at each φ, or "varce" or "corce" at the possible φ."""
    if len(result.groups) > 1:
        raise ValueError('A sweep is drawn for one group; pick it first, as in result.where(area="LIP")')
    if show not in (choices := ("verdicts", "varce", "corce")):
        raise ValueError(f"A sweep cannot show {show!r}; {suggest(show, choices)}")
    if show == "verdicts":
        return _verdicts(result, ax)
    time, first = result.time, int(show == "corce")
    label = f"CorCE with the bin at {time[0]:g} s" if first else "VarCE (spikes²)"
    ax = style.axes(ax, time_label(result.align), label)
    curves = (result.corce[..., 0, :] if first else result.varce).reshape(len(result.phi), -1)
    possible = np.flatnonzero(result.possible.ravel())
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    for row in possible[:: max(-(-len(possible) // 5), 1)]:
        colour = matplotlib.colormaps["viridis"](0.9 * row / max(possible[-1], 1))
        ax.plot(time[first:], curves[row, first:], color=colour, marker=".", label=f"{result.phi[row]:g}")
    style.legend(ax, title="φ", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _verdicts(result: PhiSweep, ax: Axes | None) -> Axes:
    ax = style.axes(ax, "φ", "")
    verdicts = result.verdict.reshape(len(result.phi), -1)
    for verdict, look in _VERDICTS.items():
        at, rows = np.nonzero(verdicts == verdict)
        ax.plot(result.phi[at], rows, linestyle="", markersize=4, **look)
    for row, conclusion in enumerate(CONCLUSIONS):
        ax.text(result.phi[0], row - 0.2, conclusion, fontsize="small")
    ax.set(yticks=[], ylim=(len(CONCLUSIONS) - 0.6, -0.7))
    ax.spines["left"].set_visible(False)
    style.legend(ax, loc="upper left", bbox_to_anchor=(1, 1), handlelength=0.6)
    return ax
