"""`lipsim analyze`."""

from pathlib import Path

import click

from . import options


@click.command("analyze")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Split every analysis by this trial column.")
@click.option("--trials", metavar="QUERY", help='Use only these trials, such as "rt > 0.2".')
@click.option("--units", metavar="QUERY", help="Use only these units, such as \"area == 'LIP'\".")
@options.seed
@options.force
def command(
    files: tuple[Path, ...],
    out: Path,
    by: tuple[str, ...],
    trials: str | None,
    units: str | None,
    seed: int | None,
    force: bool,
) -> None:
    """Write a report on one or more recordings."""
    from lipsim.report import analyze

    click.echo(f"Wrote {analyze(files, out, by=by, trials=trials, units=units, seed=seed, overwrite=force)}")
