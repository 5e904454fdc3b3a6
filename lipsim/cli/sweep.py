"""`lipsim sweep`."""

from pathlib import Path
from typing import Any

import click

from . import options
from .options import Texts


@click.command("sweep")
@click.argument("model", metavar="PRESET|MODEL.toml")
@click.option("--grid", multiple=True, metavar="NAME=A,B,…", help="Values to try, in every combination.")
@click.option("--sample", multiple=True, metavar="NAME=LOW,HIGH", help="A range to draw from uniformly.")
@click.option("--points", type=options.count, help="How many points to draw for --sample.")
@click.option("-n", "--trials", type=options.count, default=1000, show_default=True, help="For each run.")
@click.option("--repeats", type=options.count, default=1, show_default=True, help="Runs at each point.")
@click.option("-o", "--out", type=options.path, required=True, help="The sweep's folder.")
@click.option("--keep", is_flag=True, help="Also keep each run's recording.")
@options.seed
@options.settings
@options.dt
@options.scheduler
def command(model: str, grid: Texts, sample: Texts, out: Path, settings: Texts, **others: Any) -> None:
    """Simulate over a grid or a random sample of parameters, and write sweep.csv.

    Run the same command again to resume an interrupted sweep.
    """
    from lipsim._support.tables import escaped, write_csv
    from lipsim.inference import sweep

    built = options.read_model(model, settings)
    axes = options.parse_pairs(grid, "--grid", lists=True)
    ranges = options.parse_pairs(sample, "--sample", lists=True)
    table = sweep(built, axes, sample=ranges, out=out, **others)
    file = out.expanduser() / "sweep.csv"
    if not file.exists():
        write_csv(table, file)
    elif file.read_bytes() != escaped(table).to_csv(index=False).encode("utf-8-sig"):
        # A sweep always gives the same table, so this one is the user's.
        raise FileExistsError(f"{file} is not as lipsim wrote it, so it is not replaced; move it and retry")
    click.echo(f"Wrote {file}: {table['run'].nunique():,} runs, seed {table.attrs['seed']}")
