"""`lipsim import`."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from . import options as shared

Command = TypeVar("Command", bound=Callable[..., None])


def _time_units(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    return {name or "all": unit for name, _, unit in (text.rpartition("=") for text in given)} or None


def _constant(text: str) -> float | str:
    if text[:1] != "0" or not text[1:].isdigit():  # 007 is a label.
        for kind in (int, float):
            with suppress(ValueError):
                return kind(text)
    return text


def _named(flag: str, name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    text += " Repeatable."
    return click.option(flag, name, multiple=True, callback=shared.pairs, metavar=metavar, help=text)


@click.command("import")
@click.argument("source")
@click.option("--spikes", metavar="SOURCE", help="A table, MATLAB or NWB file, or phy folder; or none.")
@click.option("-o", "--out", required=True, type=shared.path, help="The HDF5 file to write.")
@_named("--column", "columns", "OURS=THEIRS", "Read a column under our name, as in rt=RT or 'choice=x(:,5)'.")
@_named("--constant", "constants", "NAME=VALUE", "Add a column with one value, as in stim_on=0 or area=LIP.")
@click.option(
    "--time-unit",
    multiple=True,
    callback=_time_units,
    metavar="[NAME=]UNIT",
    help="s, ms, us or a rate like 30000Hz, for all times or for one: rt=ms, spikes=30000Hz. Repeatable.",
)
@click.option("--coherence-unit", type=click.Choice(["fraction", "percent", "permille"]))
@click.option("--choices", metavar="A,B", help="Codes of targets 0, 1, …. Positive coherence favours B.")
@click.option("--no-choice", metavar="CODES", help="Codes that mean no choice, besides a blank.")
@click.option("--directions", metavar="A,B", help="Codes of the stimulus direction, if unlike --choices.")
@click.option("--correct", metavar="A,B", help="Codes of an error and of a correct trial.  [default: 0,1]")
@_named("--missing", "missing", "NAME=CODES", "A column's codes for a missing value, as in rt=-1.")
@click.option("--prior-of", type=click.IntRange(0, 1), help="The choice whose probability `prior` gives.")
@click.option("--sign-from", type=click.Choice(["direction", "correct", "none"]), help="Sign of coherence.")
@click.option("--reaction-time", is_flag=True, default=None, help="Compute rt as response - stim_on.")
@click.option("--pad", nargs=2, type=float, metavar="BEFORE AFTER", help="Seconds to add around each trial.")
@click.option("--spikes-from", metavar="EVENT", help="The trial column from which spike times are measured.")
@click.option("--unit-with", metavar="COLUMN|none", help="A column, like channel, that tells units apart.")
@click.option("--sort-spikes", is_flag=True, default=None, help="Sort spikes that do share one clock.")
@click.option("--first-trial", type=click.IntRange(0, 1), help="The number of the trial table's first row.")
@click.option("--recorded", metavar="all|active|spiking|TABLE", help="The trials on which units were held.")
@click.option("--units", metavar="TABLE", help="A table with a row for each unit, such as its area.")
@_named("--events", "events", "NAME=TABLE", "A table with trial and time, or MATLAB cells of times.")
@click.option("--cells", metavar="trial|unit|trial,unit|unit,trial", help="The axes of a MATLAB cell.")
@click.option("--labels", metavar="A,B", help="The phy labels to keep.  [default: all but noise]")
@click.option("--encoding", help="Of text files, such as cp1252 or utf-16.  [default: utf-8]")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where that is ambiguous.")
@shared.force
def command(source: str, spikes: str | None, out: Path, force: bool, **options: Any) -> None:
    """Convert your own data: a table (CSV, TSV, xlsx, Parquet), or a MATLAB or NWB file.

    \b
    lipsim import trials.csv -o day.h5 --column rt=RT_ms --time-unit ms --choices L,R
    lipsim import trials.csv --spikes kilosort_folder -o day.h5 --pad 0.5 0.5
    """
    from lipsim import io
    from lipsim._support.files import check_output
    from lipsim.io.tables.sheets import split_sheet

    target = check_output(out, overwrite=True)
    for name in (source, spikes, options["units"], options["recorded"], *(options["events"] or {}).values()):
        path = Path(split_sheet(name)[0]).expanduser()
        files = [path, *path.glob("*.[nt]*")] if name and path.exists() else []  # With a phy folder's own.
        if target.exists() and any(map(target.samefile, files)):
            raise ValueError(f"{out} is part of the source, which an import never changes; choose another")
    check_output(out, force)
    if options["constants"]:
        options["constants"] = {name: _constant(text) for name, text in options["constants"].items()}
    rec = io.read(source, spikes, **options)
    rec.save(out, overwrite=force)
    click.echo(f"{rec!r}\nWrote {out}")
