"""Plots of response fields and direction tuning."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.core.grouping import group_rows
from lipsim.analysis.firing.tuning_curves import Tuning

from .. import style
from ..core.lines import varying
from ..core.points import POINT, each_line


def tuning(result: Tuning, ax: Axes | None = None, unit: int | None = None) -> Axes:
    """One `unit`'s rates ± one standard error, with its fitted curve; or else a map of every unit's.

    The map's rows are sorted by preferred angle, and each is scaled to its own peak. A lone unit gets its curve.
    """
    points, params = result.points, result.params
    if unit is None and params["unit"].nunique() > 1:
        return _map(result, ax)
    if unit is not None:
        points, params = points[points["unit"] == unit], params[params["unit"] == unit]
        if points.empty:
            raise ValueError(f"Unit {unit!r} has no tuning curve; result.params lists those that do")
    ax, x = style.axes(ax, "Angle (°)", "Rate (spikes/s)"), np.linspace(-15, 360, 200)
    for (rows, look), row in zip(each_line(ax, points, result.by), params.index, strict=True):
        ax.errorbar(rows["angle"], rows["rate"], rows["se"], color=look["color"], linestyle="", **POINT)
        ax.plot(x, result.curve(row, x), linewidth=1.2, **look)
    ax.set_xticks(range(0, 361, 90))
    ax.set_ylim(bottom=0)
    style.legend(ax)
    return ax


def _map(result: Tuning, ax: Axes | None) -> Axes:
    points, params = result.points, result.params
    blocks = [name for name in varying(params[result.by]) if name not in ("unit", "target")]
    ax = style.axes(ax, "Angle (°)", f"Units, by {' and '.join([*blocks, 'preferred angle'])}")
    rates = points.assign(row=group_rows(points, result.by).index).pivot(index="row", columns="angle")["rate"]
    # A unit that prefers 359° belongs beside those that prefer 0°.
    around = params.assign(preferred=(params["preferred"] + 180 / rates.shape[1]) % 360)
    rates = rates.loc[around.sort_values([*blocks, "preferred"]).index].astype(float)
    shares = rates.div(rates.max(axis=1), axis=0)
    mesh = ax.pcolormesh(rates.columns, np.arange(len(rates)) + 1, shares, vmin=0, vmax=1, shading="nearest")
    ax.figure.colorbar(mesh, ax=ax, label="Rate / peak")
    ax.set_xticks(rates.columns[:: -(-rates.shape[1] // 5)])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
