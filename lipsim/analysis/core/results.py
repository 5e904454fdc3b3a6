"""The two kinds of result, tables and arrays, and how each is labelled with its groups.

A user's column keeps its name, unless the result has a column of that name. It is then called by_<name>.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from lipsim._support.messages import suggest
from lipsim._support.tables import Result

from .grouping import OWN_LABELS, group_rows, prefixed
from .needs import NotApplicable, column_list


@dataclass(frozen=True, repr=False, eq=False)
class GroupedTables(Result):
    """A result whose tables start with the columns in `by`. The first table is its `to_frame()`."""

    by: list[str]

    def to_frame(self) -> pd.DataFrame:
        return next(value for value in vars(self).values() if isinstance(value, pd.DataFrame))


@dataclass(frozen=True, repr=False, eq=False)
class Grouped(Result):
    """A result whose arrays start with an axis of `groups`, except for those named in `_shared`.

    Its table holds the arrays that `_columns` names.
    """

    groups: pd.DataFrame
    _shared: ClassVar[tuple[str, ...]] = ("time",)
    _columns: ClassVar[tuple[str, ...]] = ()

    def to_frame(self) -> pd.DataFrame:
        """A row for each group, or for each of its bins."""
        rows = {name: 1 if name in self._shared else len(self.groups) for name in self._columns}
        return tidy(self.groups, **{name: getattr(self, name).reshape(n, -1) for name, n in rows.items()})

    def where(self, **labels: Hashable) -> Self:
        """The groups with these labels, as in `result.where(area="LIP")`."""
        keep = np.ones(len(self.groups), bool)
        for name in column_list(list(labels), list(self.groups)):
            column = self.groups[name]
            label = labels[name]
            keep &= (column.isna() if pd.isna(label) else column == label).to_numpy(bool, na_value=False)
            if not keep.any():
                raise ValueError(f"No group has {name} = {label!r}; {suggest(label, column.unique())}")
        return self.take(keep)

    def take(self, keep: np.ndarray) -> Self:
        """The groups marked True."""
        if keep.all():
            return self
        groups = self.groups[keep].reset_index(drop=True)
        arrays = {
            name: value[keep]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and name not in self._shared
        }
        return replace(self, groups=groups, **shaped(groups, **arrays))


def by_group(
    trials: pd.DataFrame, by: list[str], analyse: Callable[[pd.DataFrame], Sequence[pd.DataFrame]]
) -> tuple[list[str], list[pd.DataFrame]]:
    """Make tables from each group's trials, and stack them. Returns the labels' names, and the tables.

    `trials` and `by` are as `decisions` gives them.
    """
    if not by:
        return [], [table.reset_index(drop=True) for table in analyse(trials)]
    groups = group_rows(trials, by)
    found = []
    for number, rows in enumerate(groups.split(trials)):
        try:
            found.append(analyse(rows))
        except NotApplicable as reason:
            labels = groups.table.iloc[number].items()
            where = "".join(f" ({name.removeprefix('by_')} {value})" for name, value in labels)
            raise NotApplicable(f"{reason}{where}") from None
    tables = []
    for parts in zip(*found, strict=True):
        labels = groups.table.iloc[np.repeat(np.arange(len(parts)), [len(part) for part in parts])]
        tables.append(beside(labels, pd.concat(parts).drop(columns=by, errors="ignore")))
    return unprefixed(by, tables)


def unprefixed(by: list[str], tables: list[pd.DataFrame]) -> tuple[list[str], list[pd.DataFrame]]:
    """Give the labels their own names back, where none of the tables uses the name."""
    taken = set(OWN_LABELS).union(*tables)
    names = {label: name for label in by if (name := label.removeprefix("by_")) not in taken}
    return [names.get(label, label) for label in by], [table.rename(columns=names) for table in tables]


def beside(labels: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """One table from two of the same length."""
    return pd.concat([part.reset_index(drop=True) for part in (prefixed(labels, values), values)], axis=1)


def tidy(groups: pd.DataFrame, **columns: np.ndarray) -> pd.DataFrame:
    """A long table from arrays [group, row], or [row] for those that all groups share."""
    rows = np.shape(next(iter(columns.values())))[-1]
    values = {name: np.broadcast_to(array, (len(groups), rows)).ravel() for name, array in columns.items()}
    return beside(groups.iloc[np.repeat(np.arange(len(groups)), rows)], pd.DataFrame(values))


def shaped(groups: pd.DataFrame, **arrays: np.ndarray) -> dict[str, Any]:
    """Drop the leading axis of [group, bin, …] from a result of one area that nothing else splits."""
    alone = groups.shape == (1, 1)
    return {name: array[0] if alone and array.ndim > 1 else array for name, array in arrays.items()}
