"""Results as tables, on screen and in CSV files."""

import html
import re

import pandas as pd

from .files import PathLike, atomic_output

# Text that a spreadsheet would run, perhaps behind apostrophes, which must then be told from ours.
_FORMULA = re.compile(r"'*\s*[=+@-]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


class Result:
    """Anything with a tidy table. It shows as that table in a terminal or a notebook."""

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def headline(self) -> str:
        """The text above the table."""
        return type(self).__name__

    def __repr__(self) -> str:
        return f"{self.headline()}\n{self.to_frame().to_string(max_rows=20, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=20, float_format="{:.4g}".format)
        return f'<p style="white-space:pre-wrap">{html.escape(self.headline())}</p>{table}'


def _escape(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unescape(cell: str) -> str:
    """A cell's text as it was before `write_csv` guarded it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def escaped(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its names and cells safe to open in a spreadsheet."""
    safe = table.copy()
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(_escape)
    return safe.rename(columns=_escape)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a new file atomically, with the byte-order mark by which Excel knows UTF-8."""
    with atomic_output(path, overwrite=False) as scratch:
        escaped(table).to_csv(scratch, index=False, encoding="utf-8-sig")
