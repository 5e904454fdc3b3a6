"""Plots of response fields and direction tuning."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lipsim.analysis.core.grouping import group_rows
from lipsim.analysis.firing.tuning_curves import Tuning

from .. import style
from ..core.lines import varying
from ..core.points import each_line, points


def tuning(result: Tuning, ax: Axes | None = None, unit: int | None = None) -> Axes:
    """One `unit`'s rates ± one standard error, with its fitted curve; or else a map of every unit's.

    The map's rows are sorted by preferred angle, and each is scaled to its own peak. A lone unit gets its curve.
    """
    params = result.params
    if unit is None and params["unit"].nunique() > 1:
        return _map(result, ax)
    table = result.points
    if unit is not None:
        table = table[table["unit"] == unit]
        params = params[params["unit"] == unit]
        if table.empty:
            raise ValueError(f"Unit {unit!r} has no tuning curve; result.params lists those that do")
    ax = style.axes(ax, "Angle (°)", "Rate (spikes/s)")
    x = np.linspace(-15, 360, 200)
    for (rows, colour, dash), row in zip(each_line(ax, table, result.by), params.index, strict=True):
        points(ax, rows, "angle", "rate", colour, linestyle="")
        ax.plot(x, result.curve(row, x), color=colour, linestyle=dash, linewidth=1.2)
    ax.set_xticks(range(0, 361, 90))
    ax.set_ylim(bottom=0)
    return style.legend(ax)


def _map(result: Tuning, ax: Axes | None) -> Axes:
    params = result.params
    blocks = [name for name in varying(params[result.by]) if name not in ("unit", "target")]
    ax = style.axes(ax, "Angle (°)", f"Units, by {' and '.join([*blocks, 'preferred angle'])}")
    row = group_rows(result.points, result.by).index
    rates = result.points.assign(row=row).pivot(index="row", columns="angle")["rate"]
    # A unit that prefers 359° belongs beside those that prefer 0°.
    around = params.assign(preferred=(params["preferred"] + 180 / rates.shape[1]) % 360)
    rates = rates.loc[around.sort_values([*blocks, "preferred"]).index].astype(float)
    shares = rates.div(rates.max(axis=1), axis=0)
    mesh = ax.pcolormesh(rates.columns, np.arange(len(rates)) + 1, shares, vmin=0, vmax=1, shading="nearest")
    ax.figure.colorbar(mesh, ax=ax, label="Rate / peak")
    ax.set_xticks(rates.columns[:: -(-rates.shape[1] // 5)])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
