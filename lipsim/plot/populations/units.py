"""Plots of many units, and of estimates across them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from lipsim._numerics.estimates import Z95
from lipsim.analysis.core.across import Across, estimate_columns
from lipsim.analysis.core.conditions import is_number
from lipsim.analysis.core.grouping import half_remain
from lipsim.analysis.core.sliding import Sliding
from lipsim.analysis.populations.units import ContactSheet

from .. import style
from ..core.lines import describe, time_label
from ..core.points import check_show, each_colour, each_line

_NAMES = {
    "cp": "Choice probability",
    "roc": "ROC area",
    "fano": "Fano factor",
    "rate": "Rate (spikes/s)",
    "buildup": "Buildup (spikes/s²)",
    "evidence_slope": "Slope against the evidence",
}
_CHANCE = {"cp": 0.5, "roc": 0.5, "accuracy": 0.5}
# The parts of a tile, as shares of it: the width in use, and the heights of the rates and the raster.
_WIDE = 0.92
_RATES = 0.4
_RASTER = 0.38


def unit_table(table: pd.DataFrame, ax: Axes | None = None, x: str = "rate", y: str = "cp") -> Axes:
    """A point for each unit, from two of the table's columns. Crosses mark the units that share spikes."""
    for name, column in (("x", x), ("y", y)):
        check_show(column, list(table.select_dtypes("number")), name)
    ax = style.axes(ax, _NAMES.get(x, x), _NAMES.get(y, y), level=_CHANCE.get(y))
    for rows, colour, label in each_colour(table, ["area"]):
        ax.errorbar(rows[x], rows[y], rows.get(f"{y}_se"), fmt=".", linewidth=0.6, color=colour, label=label)
    sharing = table[table["shares_with"].notna() & (table["shares_with"] != "")]
    if len(sharing):
        ax.plot(sharing[x], sharing[y], "x", color=style.INK, label="shares spikes")
    return style.legend(ax)


def sheet_shape(units: int) -> tuple[int, int]:
    """The rows and columns of a contact sheet."""
    columns = min(units, max(int(np.ceil(np.sqrt(units))), 5), 10)
    return -(-units // columns), columns


def contact_sheet(result: ContactSheet, ax: Axes | None = None) -> Axes:
    """A tile for each unit, with its raster above its rates. Its label ends with its highest rate.

    All tiles share one Axes, which draws many times faster than one for each.
    """
    start, stop = result.window
    ax = style.axes(ax, f"{time_label(result.rates.align)}: {start:g} to {stop:g} in each tile", "")
    rows, columns = sheet_shape(len(result.units))
    tiles = result.units.index
    groups = result.rates.groups

    def across(tile: np.ndarray, time: np.ndarray | float) -> np.ndarray:
        return tile % columns + _WIDE * (time - start) / (stop - start)

    rate = np.where(half_remain(result.rates.n), result.rates.rate, np.nan)
    tile = tiles.get_indexer(groups["unit"])[:, None]
    top, bottom = np.zeros((2, len(tiles)))
    np.fmax.at(top, tile[:, 0], np.fmax.reduce(rate, axis=1))
    np.fmin.at(bottom, tile[:, 0], np.fmin.reduce(rate, axis=1))
    height = tile // columns + 1 - _RATES * (rate - bottom[tile]) / np.maximum(top - bottom, 1e-300)[tile]
    lines = np.stack([across(tile, result.rates.time), height], axis=-1)
    choices = np.unique(groups["choice"])
    for index, choice in enumerate(choices):
        colour = style.GREY if choice < 0 else style.group_colour(index - (choices[0] < 0), len(choices))
        label = "no choice" if choice < 0 else f"choice {choice}"
        ax.add_collection(
            LineCollection(list(lines[groups["choice"] == choice]), colors=[colour], lw=1, label=label)
        )
        spikes = result.spikes[result.spikes["choice"] == choice]
        place = tiles.get_indexer(spikes["unit"])
        y = place // columns + 1 - _RATES - _RASTER * (1 - spikes["row"])
        ax.plot(across(place, spikes["time"].to_numpy()), y, ",", color=colour)
    place = np.arange(len(tiles))
    floor = place // columns + 1
    ax.hlines(floor, across(place, start), across(place, stop), color=style.GREY, linewidth=0.5)
    if start < 0 < stop:
        ax.vlines(across(place, 0), floor - _RATES - _RASTER, floor, color=style.GREY, linewidth=0.5)
    for i, (unit, area) in enumerate(result.units["area"].items()):
        text = f"{unit}  {area[:8]}  {top[i]:.3g}"
        ax.text(i % columns, i // columns + 0.19, text, fontsize=7, parse_math=False, in_layout=False)
    ax.set(xlim=(0, columns), ylim=(rows + 0.03, 0), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return style.legend(ax, loc="lower right", bbox_to_anchor=(1, 1), ncols=5, borderaxespad=0)


def sliding(result: Sliding, ax: Axes | None = None) -> Axes:
    """The estimate ± one standard error against each window's centre."""
    value = result.value
    error = estimate_columns(result.table, value)[2]
    ax = style.axes(ax, time_label(result.align), _NAMES.get(value, value), level=_CHANCE.get(value))
    for rows, colour, dash in each_line(ax, result.table, result.by):
        y, se = rows[value], rows[error]
        style.band(ax, rows["time"], y, y - se, y + se, colour, linestyle=dash, marker=".")
    return style.legend(ax)


def across(result: Across, ax: Axes | None = None) -> Axes:
    """Means with their 95% intervals: as bands against time, or as bars beside the interval across trials."""
    table = result.table
    name = _NAMES.get(result.value, result.value)
    if "time" in result.by and is_number(table["time"]):
        ax = style.axes(ax, "Time (s)", name, level=_CHANCE.get(result.value))
        for rows, colour, dash in each_line(ax, table, [label for label in result.by if label != "time"]):
            style.band(ax, rows["time"], rows["mean"], rows["low"], rows["high"], colour, linestyle=dash)
        return style.legend(ax)
    ax = style.axes(ax, "", name, level=_CHANCE.get(result.value))
    x = np.arange(len(table))
    half = table["high"] - table["mean"]
    ax.errorbar(x - 0.08, table["mean"], half, fmt="o", color=style.BLUE, label=f"across {result.over}s")
    ax.errorbar(
        x + 0.08, table["pooled"], Z95 * table["trial_se"], fmt=".", color=style.GREY, label="across trials"
    )
    labels = [describe(row) for _, row in table[result.by].astype(object).iterrows()]
    ax.set_xticks(
        x, labels, rotation=30 * (len(x) > 3), ha="right" if len(x) > 3 else "center", parse_math=False
    )
    ax.set_xlim(-0.6, len(x) - 0.4)
    return style.legend(ax)
