"""Results as tables, on screen and in CSV files."""

import html
from typing import Any

import pandas as pd

from .files import PathLike, atomic_output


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


def _as_text(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )


def write_csv(table: pd.DataFrame, path: PathLike, overwrite: bool, sep: str = ",") -> None:
    """Write a table atomically, with the byte-order mark by which Excel knows UTF-8."""
    safe = table.copy()
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = safe[name].map(_as_text)
    with atomic_output(path, overwrite) as scratch:
        safe.rename(columns=_as_text).to_csv(scratch, index=False, sep=sep, encoding="utf-8-sig")
