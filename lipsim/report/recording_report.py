"""`analyze`: every analysis that a recording's columns allow, as a report."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import pandas as pd

from lipsim._support.files import PathLike
from lipsim._support.helpers import brief, share
from lipsim._support.messages import suggest
from lipsim._support.resources import progress_bar
from lipsim._support.seeds import resolve_seed
from lipsim.analysis.core.conditions import STIMULI, label_names, stimulus_column, with_labels
from lipsim.analysis.core.drift import Detrend
from lipsim.analysis.core.memory import remembering
from lipsim.analysis.core.needs import Columns, NotApplicable, column_list
from lipsim.analysis.core.windows import WIDTH, WINDOW, Window
from lipsim.recording import Recording, Spikes

from .figures import draw
from .inputs import Source, read_inputs
from .options import Options
from .page import check_folder, write_report
from .registry import Section
from .sections import SECTIONS

_MOST_HELD = 1 << 27  # Spikes, which take 540 MB.


def analyze(
    source: Source,
    out: PathLike,
    *,
    by: Columns = None,
    condition: str | None = None,
    trials: str | None = None,
    units: str | None = None,
    window: Window = WINDOW,
    width: float = WIDTH,
    phi: float | str | None = None,
    method: str | None = None,
    detrend: Detrend = None,
    probability: bool = False,
    log_lr: str | None = None,
    shape_window: Window | None = None,
    tuning_window: Window | None = None,
    seed: int | str | None = None,
    overwrite: bool = False,
    helpers: Sequence[Connection] = (),
) -> Path:
    """Write report.html, results.json, and each table and figure into the folder `out`; return the page's path.

    source: a recording, or one or more files, which are joined.
    by: trial columns that split every analysis.
    condition: the trial column that says how strong the evidence was, where there is no coherence. Columns named
        condition, contrast, click_difference or difficulty are found without it.
    trials, units: queries that select what to analyse, as in `Recording.select`.
    window: the seconds after stimulus onset in which to look for accumulation, as in `early_motion`.
    width: of the bins for VarCE and Fano factors, in seconds.
    phi, method, detrend: as in `varce`.
    probability: confidence is a probability, so its calibration can be shown.
    log_lr, shape_window: the `log_lr` and `window` of `log_lr_rates`.
    tuning_window: the `window` of `tuning` during the stimulus.
    seed: for bootstraps and permutations. None draws a fresh one, which results.json records.
    helpers: processes that share the sections, which the commands start. The report is the same without them.
    """
    options = Options(window, width, phi, method, detrend, probability, log_lr, shape_window, tuning_window)
    check_folder(out, overwrite)
    seed = resolve_seed(seed)
    brief(helpers, partial(_reopened, source, trials, units, by, condition, seed, options))
    rec, inputs = read_inputs(source, trials, units)
    facts = rec.describe()
    rec, groups = _labelled(rec, by, condition)
    work = partial(_make, rec=rec, by=groups, seed=seed, options=options)
    found = {}
    with progress_bar(len(SECTIONS), "Analysing", "sections", None) as bar:
        for title, result in share(work, list(SECTIONS), helpers):
            found[title] = result
            bar.update()
    made = {title: found[title] for title in SECTIONS}
    sections = [section for section in made.values() if isinstance(section, Section)]
    left_out = {title: reason for title, reason in made.items() if isinstance(reason, str)}
    named = {"condition": condition} if condition else {}
    used = {"by": groups, "trials": trials, "units": units, **named, **asdict(options)}
    chosen = {f"selected {name}": query for name, query in (("trials", trials), ("units", units)) if query}
    title = "lipsim report on " + (", ".join(file["name"] for file in inputs) or "a recording")
    facts |= chosen | named
    sections = _true_values(sections) + sections
    return write_report(out, title, sections, facts, inputs, used, seed, overwrite, left_out, about=rec)


def _labelled(rec: Recording, by: Columns, condition: str | None) -> tuple[Recording, list[str]]:
    """The recording as the sections take it, and the columns that split them."""
    if condition is None and stimulus_column(rec.trials) not in rec.trials:  # Labs write `Condition`.
        filled = rec.trials.columns[rec.trials.notna().any()]
        condition = next((name for name in filled if name.casefold() in STIMULI[1:]), None)
    if condition is not None:
        rec = _with_condition(rec, condition)
    groups = column_list(by, label_names(rec.trials))
    trials = with_labels(rec.trials, groups)
    rec = Recording.assemble(trials, rec.units, _held(rec.spikes), rec.events, rec.truth, rec.attrs)
    return remembering(rec), groups


def _reopened(
    source: Source,
    trials: str | None,
    units: str | None,
    by: Columns,
    condition: str | None,
    seed: int,
    options: Options,
) -> Callable[[str], Section | str]:
    """In a helper, which reads the files for itself, the function that makes a section."""
    with warnings.catch_warnings(action="ignore"):  # The main process has given them.
        rec, groups = _labelled(read_inputs(source, trials, units)[0], by, condition)
    return partial(_make, rec=rec, by=groups, seed=seed, options=options)


def _make(title: str, rec: Recording, by: list[str], seed: int, options: Options) -> Section | str:
    """The finished section, or the reason that it is left out."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        try:
            section = SECTIONS[title](rec, by, seed, options)
        except NotApplicable as reason:
            return str(reason)
    section.notes += [str(warning.message) for warning in raised if issubclass(warning.category, UserWarning)]
    draw(section)
    return section


def _true_values(sections: list[Section]) -> list[Section]:
    """For a simulation, a section that sets the model's values beside their estimates."""
    table = pd.DataFrame([row for section in sections for row in section.recovered])
    caption = (
        "The values that the simulation used, beside what the analyses below recover from its data alone."
    )
    truth = Section("truth", "True values", caption, tables={"true_values": table}, values={"table": table})
    return [truth] if len(table) else []


def _held(spikes: Spikes) -> Spikes:
    """The sections go through the spikes many times, so a file of modest size is read just once."""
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
