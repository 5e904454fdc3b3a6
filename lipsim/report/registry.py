"""A section of a report, and the registry of those that `analyze` tries."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipsim.plot import style
from lipsim.recording import Recording


@dataclass
class Section:
    """One analysis. `key` names it in results.json, which holds its `values`. Each table becomes <name>.csv."""

    key: str
    title: str
    caption: str = ""
    figure: Figure | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    values: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def panels(
        self, number: int, size: tuple[float, float] = (4.4, 3.3), rows: int = 1, share: bool | str = False
    ) -> list[Axes]:
        """Make the figure, and return its Axes row by row. `size` is each one's, and `share` Matplotlib's sharey."""
        self.figure, axes = style.figure(rows, math.ceil(number / rows), size, squeeze=False, sharey=share)
        for spare in axes.flat[number:]:
            spare.remove()
        return list(axes.flat[:number])

    def add_tables(self, **tables: pd.DataFrame) -> None:
        """Add those that have any rows."""
        self.tables |= {name: table for name, table in tables.items() if len(table)}


Fill: TypeAlias = Callable[[Section, Recording, list[str], int], None]
SECTIONS: dict[str, Callable[[Recording, list[str], int], Section]] = {}
"""By title, each function that makes a section from a recording, the columns in `by` and a seed."""


def section(key: str, title: str) -> Callable[[Fill], None]:
    """Register a function that fills in a section, or raises NotApplicable to leave it out."""

    def register(fill: Fill) -> None:
        def build(rec: Recording, by: list[str], seed: int) -> Section:
            out = Section(key, title)
            fill(out, rec, list(by), seed)
            return out

        SECTIONS[title] = build

    return register
