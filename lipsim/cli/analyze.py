"""`lipsim analyze`."""

from pathlib import Path

import click

from . import options


@click.command("analyze")
@options.files
@click.option("-o", "--out", type=options.path, required=True, help="The folder to write.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Split every analysis by this trial column.")
@click.option("--condition", metavar="COLUMN", help="The trial column that stands in for coherence.")
@options.trials
@options.units
@options.seed
@options.force
def command(
    files: tuple[Path, ...],
    out: Path,
    by: tuple[str, ...],
    condition: str | None,
    trials: str | None,
    units: str | None,
    seed: int | None,
    force: bool,
) -> None:
    """Write a report on one or more recordings."""
    from lipsim.report import analyze

    page = analyze(
        files, out, by=by, condition=condition, trials=trials, units=units, seed=seed, overwrite=force
    )
    click.echo(f"Wrote {page}")
