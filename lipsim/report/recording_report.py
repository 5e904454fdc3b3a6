"""`analyze`: every analysis that a recording's columns allow, as a report."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from lipsim._support.files import PathLike
from lipsim._support.messages import suggest
from lipsim._support.seeds import resolve_seed
from lipsim.analysis.core.conditions import label_names, stimulus_column, with_labels
from lipsim.analysis.core.needs import Columns, NotApplicable, column_list
from lipsim.recording import Recording, Spikes

from .inputs import read_inputs
from .page import check_folder, write_report
from .sections import SECTIONS

_MOST_HELD = 1 << 25  # Spikes, which take 130 MB.


def analyze(
    source: Recording | PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    by: Columns = None,
    condition: str | None = None,
    trials: str | None = None,
    units: str | None = None,
    seed: int | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write report.html, results.json and a CSV for each table into the folder `out`, and return the page's path.

    source: a recording, or one or more files, which are joined.
    by: trial columns that split every analysis.
    condition: the trial column that says how strong the evidence was, where there is no coherence. Columns named
        condition, contrast, click_difference or difficulty are found without it.
    trials, units: queries that select what to analyse, as in `Recording.select`.
    seed: for bootstraps and permutations. None draws a fresh one, which results.json records.
    """
    check_folder(out, overwrite)
    seed = resolve_seed(seed)
    rec, inputs = read_inputs(source, trials, units)
    facts = rec.describe()
    if condition is not None:
        rec = _with_condition(rec, condition)
    groups = column_list(by, label_names(rec.trials))
    labelled = with_labels(rec.trials, groups)
    rec = Recording.assemble(labelled, rec.units, _held(rec.spikes), rec.events, rec.truth, rec.attrs)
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
    named = {"condition": condition} if condition else {}
    options = {"by": groups, "trials": trials, "units": units, **named}
    chosen = {f"selected {name}": query for name, query in (("trials", trials), ("units", units)) if query}
    title = "lipsim report on " + (", ".join(file["name"] for file in inputs) or "a recording")
    facts |= chosen | named
    return write_report(out, title, sections, facts, inputs, options, seed, overwrite, left_out)


def _held(spikes: Spikes) -> Spikes:
    """The sections go through the spikes dozens of times, so a file of modest size is read just once."""
    if spikes.signal is not None or spikes.total > _MOST_HELD:
        return spikes
    return Spikes(spikes.trial, spikes.unit, spikes.count, spikes.values)


def _with_condition(rec: Recording, name: str) -> Recording:
    """The recording with this column copied to `condition`, where the analyses look for it."""
    if name not in rec.trials:
        raise ValueError(f"There is no column {name!r} to take as the condition; {suggest(name, rec.trials)}")
    if name == stimulus_column(rec.trials):
        return rec
    trials = rec.trials.assign(condition=rec.trials[name])
    if stimulus_column(trials) != "condition":
        raise ValueError(
            f"{name!r} is empty, or the trials have a coherence; to split by it, use --by or by="
        )
    return Recording.assemble(trials, rec.units, rec.spikes, rec.events, rec.truth, rec.attrs)
