"""Plots of what units recorded together share."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from lipsim.analysis.variance.pairs import NoiseCorrelation
from lipsim.analysis.variance.rate_variance import VarCE

from .. import style
from ..core.lines import describe, varying
from .variability import varce

_MOST_LABELS = 16
_MOST_NUMBERS = 6


def noise_correlation(result: NoiseCorrelation, ax: Axes | None = None) -> Axes:
    """The mean correlation within and between the groups, as a matrix."""
    groups = result.groups[varying(result.groups) or ["area"]].astype(object)
    named = len(groups) <= _MOST_LABELS
    label = "" if named else "Row of .groups"
    ax = style.axes(ax, label, label)
    limit = max(np.nanmax(np.abs(result.r)), 0.05)
    colours = matplotlib.colormaps["RdBu_r"].with_extremes(bad="#DDDDDD")
    image = ax.imshow(result.r, cmap=colours, vmin=-limit, vmax=limit, aspect="auto")
    if named:
        labels = [describe(row) for _, row in groups.iterrows()]
        ax.set_xticks(range(len(labels)), labels, rotation=30, ha="right", fontsize="small", parse_math=False)
        ax.set_yticks(range(len(labels)), labels, fontsize="small", parse_math=False)
    if len(groups) > _MOST_NUMBERS:
        ax.figure.colorbar(image, ax=ax, label="Noise correlation")
        return ax
    for i, j in zip(*np.nonzero(result.n), strict=True):
        colour = "white" if abs(result.r[i, j]) > 0.6 * limit else style.INK
        ax.text(j, i, f"{result.r[i, j]:.2f}", ha="center", va="center", color=colour, fontsize="small")
    ax.set_title("Noise correlation", loc="left", fontsize="medium")
    return ax


def shared_varce(result: VarCE, ax: Axes | None = None) -> Axes:
    """The between-unit VarCE with its 95% interval. `plot.corce` draws the same result's CorCE."""
    ax = varce(result, ax)
    ax.set_ylabel("Shared VarCE (spikes²)")
    return ax
