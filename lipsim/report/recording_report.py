"""`analyze`: every analysis that a recording's columns allow, as a report."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from lipsim._support.files import PathLike
from lipsim._support.seeds import resolve_seed
from lipsim.analysis.core.needs import Columns, NotApplicable, column_list
from lipsim.recording import Recording

from .inputs import read_inputs
from .page import check_folder, write_report
from .sections import SECTIONS


def analyze(
    source: Recording | PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    by: Columns = None,
    trials: str | None = None,
    units: str | None = None,
    seed: int | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write report.html, results.json and a CSV for each table into the folder `out`, and return the page's path.

    source: a recording, or one or more files, which are joined.
    by: trial columns that split every analysis.
    trials, units: queries that select what to analyse, as in `Recording.select`.
    seed: for bootstraps and permutations. None draws a fresh one, which results.json records.
    """
    check_folder(out, overwrite)
    seed = resolve_seed(seed)
    rec, inputs = read_inputs(source, trials, units)
    groups = column_list(by, list(rec.trials))
    sections = []
    left_out = {}
    for title, build in SECTIONS.items():
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", UserWarning)
            try:
                section = build(rec, groups, seed)
            except NotApplicable as reason:
                left_out[title] = str(reason)
                continue
        said = [str(warning.message) for warning in raised if issubclass(warning.category, UserWarning)]
        section.notes = list(dict.fromkeys(section.notes + said))
        sections.append(section)
    options = {"by": groups, "trials": trials, "units": units}
    chosen = {f"selected {name}": query for name, query in (("trials", trials), ("units", units)) if query}
    title = "lipsim report on " + (", ".join(file["name"] for file in inputs) or "a recording")
    facts = rec.describe() | chosen
    return write_report(out, title, sections, facts, inputs, options, seed, overwrite, left_out)
