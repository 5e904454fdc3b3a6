"""`lipsim info`."""

from pathlib import Path

import click


@click.command("info")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--verify", is_flag=True, help="Read every spike, and check its checksum and order.")
@click.option("--model", is_flag=True, help="Print only the TOML of the model that a simulation ran.")
def command(file: Path, verify: bool, model: bool) -> None:
    """Say what a recording holds."""
    from lipsim import recording

    rec = recording.load(file)
    if model and "model" not in rec.attrs:
        raise ValueError(f"{file} is not a simulation, so it has no model; drop --model")
    if verify:
        recording.verify(rec)
    click.echo(rec.attrs["model"] if model else repr(rec))
    if verify and not model:
        click.echo("Verified: every value was read, and no fault was found.")
