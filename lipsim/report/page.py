"""Write sections as a folder: one self-contained page, results.json and a CSV for each table."""

import base64
import hashlib
import io
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lipsim import __version__
from lipsim._support.files import PathLike, write_text
from lipsim._support.tables import write_csv

_ROWS_SHOWN = 40


@dataclass
class Section:
    """One analysis. `key` names it in results.json, and each of `tables` becomes <name>.csv."""

    key: str
    title: str
    caption: str
    figure: Figure | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_folder(folder: PathLike, overwrite: bool) -> Path:
    """Refuse a folder that already holds a report. Call it before any long computation."""
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; give the name of a folder for the report")
    if not overwrite and any((folder / name).exists() for name in ("report.html", "results.json")):
        raise FileExistsError(
            f"{folder} holds a report; choose another folder, or use overwrite=True (--force)"
        )
    return folder


def describe_inputs(paths: Sequence[PathLike]) -> list[dict[str, str]]:
    """Each input's name and SHA-256. Folders are left out, as reports get shared."""
    inputs = []
    for path in map(Path, paths):
        with path.open("rb") as file:
            inputs.append({"name": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()})
    return inputs


def write_report(
    folder: PathLike,
    title: str,
    sections: Sequence[Section],
    *,
    facts: Mapping[str, str],
    left_out: Mapping[str, str],
    inputs: Sequence[Mapping[str, str]],
    options: Mapping[str, Any],
    seed: int | None,
    overwrite: bool,
) -> Path:
    """Write the folder and return the page's path. `left_out` maps each missing analysis to the reason."""
    folder = check_folder(folder, overwrite)
    tables = {f"{name}.csv": table for section in sections for name, table in section.tables.items()}
    earlier = _earlier_tables(folder)
    for name in tables:
        if (folder / name).exists() and not overwrite:
            raise FileExistsError(
                f"{folder / name} exists; choose another folder, or use overwrite=True (--force)"
            )
    results = {
        "lipsim_version": __version__,
        "inputs": inputs,
        "options": options,
        "seed": None if seed is None else str(seed),
        "results": {section.key: section.values for section in sections},
        "notes": {section.key: section.notes for section in sections if section.notes},
        "tables": list(tables),
        "left_out": left_out,
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader("lipsim.report", "."), autoescape=True)
    templates.filters |= {"png": _png, "html_table": _html_table}
    page = templates.get_template("page.html").render(
        title=title, sections=sections, facts=facts, run=results
    )
    text = json.dumps(_plain(results), indent=1, ensure_ascii=False, allow_nan=False)
    for name, table in tables.items():
        write_csv(table, folder / name, overwrite)
    write_text(folder / "results.json", text, overwrite)
    write_text(folder / "report.html", page, overwrite)
    for stale in earlier - set(tables):  # They would pass for this report's.
        (folder / stale).unlink()
    return folder / "report.html"


def _earlier_tables(folder: Path) -> set[str]:
    """The CSV files that the report being replaced wrote here."""
    try:
        listed = json.loads((folder / "results.json").read_text(encoding="utf-8"))["tables"]
        return {path.name for path in folder.glob("*.csv") if path.name in listed}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return base64.b64encode(image.getvalue()).decode()


def _html_table(table: pd.DataFrame) -> str:
    return table.head(_ROWS_SHOWN).to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN, arrays or tables."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
