"""`lipsim simulate`."""

from pathlib import Path

import click

from . import options


@click.command("simulate")
@click.argument("model", metavar="PRESET|MODEL.toml")
@click.option("-n", "--trials", type=click.IntRange(min=1), required=True, help="The number of trials.")
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="The HDF5 file to write.")
@options.seed
@options.settings
@click.option("--dt", default=0.001, show_default=True, help="The time step in seconds.")
@click.option("--truth", is_flag=True, help="Also store the decision variable and the rates.")
@options.threads
@options.force
def command(
    model: str,
    trials: int,
    out: Path,
    seed: int | None,
    settings: tuple[str, ...],
    dt: float,
    truth: bool,
    threads: int | None,
    force: bool,
) -> None:
    """Simulate a preset, such as dots, or a model file."""
    from lipsim.simulation import simulate

    built = options.apply_settings(options.read_model(model), settings)
    rec = simulate(built, trials, seed=seed, out=out, dt=dt, truth=truth, threads=threads, overwrite=force)
    click.echo(f"Wrote {out}: {len(rec.trials):,} trials, {len(rec.units):,} units, seed {rec.attrs['seed']}")
