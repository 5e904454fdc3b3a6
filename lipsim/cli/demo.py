"""`lipsim demo`."""

from pathlib import Path

import click

from . import options


@click.command("demo")
@click.argument("folder", metavar="[DIR]", default="lipsim-demo", type=click.Path(path_type=Path))
@options.seed
@options.force
def command(folder: Path, seed: int | None, force: bool) -> None:
    """Simulate the dots task and write a report on it.

    DIR, by default lipsim-demo, gets the model, the recording and the report.
    """
    from lipsim._support.files import check_output
    from lipsim.model import preset
    from lipsim.report import analyze
    from lipsim.report.page import check_folder
    from lipsim.simulation import simulate

    model, recording = preset("dots"), folder / "dots.h5"
    check_folder(folder, force)
    check_output(recording, force)
    model.save(folder / "dots.toml", force)
    click.echo(
        "Simulating 6,000 trials of MT and LIP. The first run also compiles, which takes a little longer."
    )
    rec = simulate(model, 6000, seed=seed, out=recording, overwrite=force)
    click.echo(f"Wrote {recording}. Analysing it.")
    click.echo(
        f"Wrote {analyze(rec, folder, seed=rec.attrs['seed'], overwrite=force)}. Open it in a browser."
    )
