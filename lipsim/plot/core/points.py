"""Points with error bars, in a colour for each group of a table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lipsim.analysis.core.grouping import group_rows

from .lines import line_styles

POINT: dict[str, Any] = {"marker": "o", "markersize": 4.5, "elinewidth": 1}


def each_line(ax: Axes, table: pd.DataFrame, by: list[str]) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each group's rows, with its `color` and `linestyle`. The legend's entries are added to `ax`."""
    groups = group_rows(table, by)
    for group, look in enumerate(line_styles(ax, groups.table)):
        yield table[groups.index == group], {"color": look["colour"], "linestyle": look["linestyle"]}


def wilson_bars(rows: pd.DataFrame) -> list[pd.Series]:
    return [rows["p"] - rows["low"], rows["high"] - rows["p"]]
