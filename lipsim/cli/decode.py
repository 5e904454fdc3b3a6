"""`lipsim decode`."""

from pathlib import Path

import click

from . import options


@click.command("decode")
@options.files
@click.option("-o", "--out", type=options.path, help="The folder to write.  [default: FILE-decode]")
@click.option(
    "--model", metavar="PRESET|MODEL.toml", help="The diffusion to fit.  [default: chosen from the data]"
)
@options.condition
@click.option("--causal", is_flag=True, help="Use only the spikes up to each moment, and no choice or RT.")
@options.trials
@options.units
@options.scheduler
@options.force
def command(
    files: tuple[Path, ...],
    out: Path | None,
    model: str | None,
    condition: str | None,
    causal: bool,
    trials: str | None,
    units: str | None,
    executor: str | None,
    force: bool,
) -> None:
    """Fit the units under a diffusion, and write each trial's decision variable with a report."""
    import lipsim as ls
    from lipsim.report.decode_report import FILES, write_decode_report
    from lipsim.report.inputs import read_inputs
    from lipsim.report.page import check_folder

    out = out or Path(f"{files[0].stem}-decode")
    check_folder(out, force, FILES, [*files, model] if model else files)
    rec, inputs = read_inputs(files, trials, units)
    start = options.read_model(model) if model else None
    result = ls.decode(rec, start, causal=causal, condition=condition, executor=executor)
    used = {"model": start and start.to_toml(), "condition": condition, "trials": trials, "units": units}
    page = write_decode_report(result, out, force, inputs, used | {"causal": causal})
    click.echo(f"{result.fit.headline()}\nWrote {page}")
