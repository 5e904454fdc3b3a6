"""`lipsim simulate`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("simulate")
@click.argument("model", metavar="PRESET|MODEL.toml")
@click.option("-n", "--trials", type=options.count, required=True, help="The number of trials.")
@click.option("-o", "--out", type=options.path, required=True, help="The HDF5 file to write.")
@options.seed
@options.settings
@options.dt
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
@click.option("--truth", is_flag=True, help="Also store the decision variable and the rates.")
@options.threads
@options.force
def command(model: str, out: Path, settings: tuple[str, ...], force: bool, **others: Any) -> None:
    """Simulate a preset, such as dots, or a model file."""
    from lipsim.simulation import simulate

    source = Path(model).expanduser()
    if source.is_file() and out.expanduser().exists() and source.samefile(out.expanduser()):
        raise FileExistsError(f"{out} is an input, which is never replaced; choose another name")
    built = options.read_model(model, settings)
    rec = simulate(built, out=out, overwrite=force, **others)
    click.echo(f"Wrote {out}: {len(rec.trials):,} trials, {len(rec.units):,} units, seed {rec.attrs['seed']}")
