"""`lipsim export`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from . import options


@click.command("export")
@click.argument("file", type=options.path)
@click.option("-o", "--out", required=True, type=options.path, help="FILE.nwb, or a folder for tables.")
@click.option("--format", type=click.Choice(["csv", "parquet"]), default="csv", show_default=True)
@click.option(
    "--session-start", type=datetime.fromisoformat, metavar="TIME", help="For NWB, like 2024-05-17T09:30Z."
)
@click.option(
    "--subject", multiple=True, callback=options.pairs, metavar="NAME=VALUE", help="For NWB, like age=P6Y."
)
@options.force
def command(file: Path, out: Path, format: str, force: bool, **for_nwb: Any) -> None:
    """Write a recording as NWB, or as a folder of tables."""
    from lipsim import io, recording

    rec = recording.load(file)
    if out.suffix.lower() == ".nwb":
        io.write_nwb(rec, out, force, **for_nwb)
        written = [out]
    elif out.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".mat", ".h5") or out.is_file():
        raise ValueError(f"Cannot export to {out}; give FILE.nwb, or a folder for tables with --format")
    else:
        written = io.write_tables(rec, out, force, format=format)
    click.echo(f"Wrote {', '.join(map(str, written))}")
