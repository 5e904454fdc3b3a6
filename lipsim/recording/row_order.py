"""Spikes, events and latent paths name their trials and units by row, so rows must stay in place."""

import numpy as np
import pandas as pd


class Rows:
    """A table that users may edit, beside how it last looked with its rows in place."""

    def __init__(self, table: pd.DataFrame, name: str) -> None:
        self._name = name
        self.reset(table)

    def reset(self, table: pd.DataFrame) -> None:
        """Take this table's order to be the right one."""
        self.table = table
        self._seen = table.copy(deep=False)

    def replace(self, table: pd.DataFrame) -> None:
        """Take another table with the same rows."""
        if not isinstance(table, pd.DataFrame) or not self._numbered(table) or _sorted(self._seen, table):
            raise self._moved()
        self.reset(table)

    def in_place(self) -> bool:
        """Whether the table has escaped being sorted or cut in place, which pandas does without telling."""
        table = self.table
        # Sorting gives the table a new index, even if that is numbered like the old one.
        same = table.index.is_(self._seen.index) or (self._numbered(table) and _unmoved(self._seen, table))
        if same:
            self.reset(table)
        return same

    def check(self) -> None:
        if not self.in_place():
            raise self._moved()

    def __getstate__(self) -> dict[str, object]:
        self.in_place()  # A copy has new indices, so its two tables must agree in every cell.
        return vars(self)

    def _numbered(self, table: pd.DataFrame) -> bool:
        return table.index.equals(pd.RangeIndex(len(self._seen)))

    def _moved(self) -> ValueError:
        return ValueError(
            f"rec.{self._name} would be reordered or cut, and no longer match the spikes and events; keep its rows "
            "in order, or load it again, and use rec.select to drop some"
        )


def _hashes(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A number for each cell of the columns that hold the same values in both tables, in any order."""
    before = pd.DataFrame(index=range(len(old)))
    after = before.copy()
    for name in old.columns.intersection(new.columns):
        # Cells that are lists cannot be hashed, so objects count by their text.
        as_text = object in (old[name].dtype, new[name].dtype)
        columns = [table[name].astype(str) if as_text else table[name] for table in (old, new)]
        was, now = (pd.util.hash_pandas_object(column, index=False).to_numpy() for column in columns)
        if np.array_equal(was, now) or np.array_equal(np.sort(was), np.sort(now)):
            before[name] = was
            after[name] = now
    return before, after


def _sorted(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether these are the same rows in another order. Shuffling one column, as a control, gives other rows."""
    before, after = _hashes(old, new)
    if before.equals(after):
        return False
    if before.shape[1] < len(old.columns.intersection(new.columns)) and (before.nunique() > 1).sum() < 2:
        return False  # One shuffled column, among edited ones.
    was, now = (np.sort(pd.util.hash_pandas_object(table, index=False)) for table in (before, after))
    return np.array_equal(was, now)


def _unmoved(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Whether every row is provably where it was: nothing has changed, or what has not tells the rows apart."""
    before, after = _hashes(old, new)
    steady = before.loc[:, (before == after).all()]
    return steady.shape[1] == new.shape[1] or not (steady.empty or steady.duplicated().any())
