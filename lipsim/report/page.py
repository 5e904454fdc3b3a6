"""Write sections as a folder: one self-contained page, results.json and a CSV for each table."""

import base64
import io
import json
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lipsim import __version__
from lipsim._support.files import PathLike
from lipsim._support.folders import Recogniser, ResultsFolder, untouched_since
from lipsim._support.tables import write_csv

from .registry import Section

Inputs = Sequence[Mapping[str, str]]  # Each file's name and SHA-256.
Settings = Mapping[str, object] | None
_ROWS_SHOWN = 40


def earlier_report(folder: Path) -> dict[str, bool]:
    """The files that a results.json of lipsim's names, and whether each is untouched."""
    record = folder / "results.json"
    try:
        run = json.loads(record.read_text(encoding="utf-8"))
        models = [values["model"] for key, values in run["results"].items() if re.fullmatch("fit(-.*)?", key)]
        names = [record.name, "report.html", *run["tables"], *models] if run["lipsim_version"] else []
        return {name: untouched_since(folder / name, record) for name in names}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def check_folder(
    folder: PathLike,
    overwrite: bool,
    names: Collection[str] = (),
    inputs: Collection[PathLike] = (),
    recognise: Recogniser = earlier_report,
) -> ResultsFolder:
    """Refuse a folder that cannot take a report, and the further files `names`, before any long computation."""
    return ResultsFolder(folder, overwrite, recognise, ["report.html", "results.json", *names], inputs)


def write_report(
    folder: PathLike,
    title: str,
    sections: Sequence[Section],
    facts: Mapping[str, str],
    inputs: Inputs,
    options: Settings,
    seed: int | None,
    overwrite: bool,
    left_out: Mapping[str, str] | None = None,
    extras: Mapping[str, Callable[[Path], None]] | None = None,
) -> Path:
    """Write the folder and return the page's path.

    left_out: each missing analysis, with the reason.
    extras: the name of each further file, with the function that writes it.
    """
    tables = {f"{name}.csv": table for section in sections for name, table in section.tables.items()}
    target = check_folder(folder, overwrite, [*tables, *(extras or {})])
    results = {
        "lipsim_version": __version__,
        "inputs": inputs,
        "options": options or {},
        "seed": None if seed is None else str(seed),
        "results": {section.key: section.values for section in sections},
        "notes": {section.key: section.notes for section in sections if section.notes},
        "tables": list(tables),
        "left_out": left_out or {},
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader("lipsim.report", "."), autoescape=True)
    templates.filters |= {"png": _png, "html_table": _html_table}
    template = templates.get_template("page.html")
    page = template.render(title=title, sections=sections, facts=facts, run=results)
    text = json.dumps(_plain(results), indent=1, ensure_ascii=False, allow_nan=False)
    with target.replacing() as new:
        for name, write in (extras or {}).items():
            write(new / name)
        for name, table in tables.items():
            write_csv(table, new / name)
        (new / "results.json").write_text(text, encoding="utf-8")
        (new / "report.html").write_text(page, encoding="utf-8")
    return target.path / "report.html"


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return base64.b64encode(image.getvalue()).decode()


def _html_table(table: pd.DataFrame) -> str:
    return table.head(_ROWS_SHOWN).to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)


def _plain(value: object) -> object:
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
