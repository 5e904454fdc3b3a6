"""Plots of the variability of spike counts."""

import numpy as np
from matplotlib.axes import Axes

from lipsim.analysis.variance.rate_variance import VarCE
from lipsim.analysis.variance.variability import Fano

from .. import style
from ..core.lines import check_one_group, line_styles, time_courses, time_label
from ..core.panels import theory_line


def fano(result: Fano, ax: Axes | None = None) -> Axes:
    """Fano factors ± one standard error, for as long as half of the trials remain. Poisson spiking gives 1."""
    ax = style.axes(ax, time_label(result.align), "Fano factor", level=1)
    return time_courses(ax, result, result.fano, result.fano - result.se, result.fano + result.se, marker=".")


def varce(result: VarCE, ax: Axes | None = None) -> Axes:
    """VarCE with its 95% interval, for as long as half of the trials remain."""
    ax = style.axes(ax, time_label(result.align), "VarCE (spikes²)", level=0)
    return time_courses(ax, result, result.varce, result.low, result.high, marker="o", markersize=4)


def corce(result: VarCE, ax: Axes | None = None, matrix: bool = False) -> Axes:
    """The first bin's CorCE with each later bin, beside that of the nearest diffusion and any permutation null.

    `matrix=True` shows every pair of bins instead, for a result of one group.
    """
    if matrix:
        return _corce_matrix(result, ax)
    ax = style.axes(ax, time_label(result.align), f"CorCE with the bin at {result.time[0]:g} s", level=0)
    arrays = (result.corce, result.corce_low, result.corce_high, result.null_low, result.null_high)
    value, low, high, null_low, null_high = (np.atleast_2d(array[..., 0, 1:]) for array in arrays)
    low, high = np.clip([low, high], -9, 9)  # An interval may be infinite, which cannot be filled.
    predicted = np.atleast_2d(result.predicted[..., 0, 1:])
    time = result.time[1:]
    for row, (colour, dash) in enumerate(line_styles(ax, result.groups)):
        style.band(ax, time, value[row], low[row], high[row], colour, ls=dash, marker="o", ms=4)
        colour = colour if len(value) > 1 else style.INK
        ax.plot(time, predicted[row], color=colour, linestyle=":", label=None if row else "diffusion")
        if np.isfinite(null_low[row]).any():
            label = None if row else "shuffled"
            ax.fill_between(
                time, null_low[row], null_high[row], color=style.GREY, alpha=0.3, lw=0, label=label
            )
    if np.isnan(value).all():
        ax.text(0.5, 0.15, "Undefined: VarCE is not positive", ha="center", transform=ax.transAxes)
    ax.set_ylim(max(ax.get_ylim()[0], -1.5), min(max(ax.get_ylim()[1], 1), 1.5))
    return style.legend(ax)


def _corce_matrix(result: VarCE, ax: Axes | None) -> Axes:
    check_one_group(result)
    ax = style.axes(ax, time_label(result.align), time_label(result.align))
    values = result.corce.reshape(len(result.time), -1)
    image = ax.pcolormesh(result.time, result.time, values, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="CorCE", ticks=[-1, 0, 1])
    return ax


def corce_slices(result: VarCE, ax: Axes | None = None, predicted: np.ndarray | None = None) -> Axes:
    """For one group, each bin's CorCE with the first bin and with the bin before, with 95% intervals.

    predicted: a CorCE [bin, bin] to draw dotted; by default the nearest diffusion's.
    """
    check_one_group(result)
    ax = style.axes(ax, time_label(result.align), "CorCE")
    later = np.arange(1, len(result.time))
    theory = result.predicted if predicted is None else predicted
    arrays = (result.corce, result.corce_low, result.corce_high)
    slices = {"with the bin before": (later - 1, style.ORANGE), "with the first bin": (0 * later, style.BLUE)}
    for label, (earlier, colour) in slices.items():
        value, low, high = (array[..., earlier, later].ravel() for array in arrays)
        style.band(ax, result.time[1:], value, low, high, colour, marker="o", markersize=4, label=label)
        theory_line(ax, result.time[1:], theory[..., earlier, later].ravel())
    return style.legend(ax)
