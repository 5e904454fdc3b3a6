"""`lipsim power`."""

from pathlib import Path

import click

from . import options


def _numbers(_: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    return None if text is None else [click.INT(item, parameter) for item in text.split(",")]


@click.command("power")
@click.argument("source", metavar="PILOT.h5|PRESET|MODEL.toml")
@click.option("-o", "--out", type=options.path, help="The folder to write.  [default: SOURCE-power]")
@click.option(
    "-n",
    "--trials",
    metavar="N,N,…",
    callback=_numbers,
    help="Numbers of trials in all.  [default: half, once and twice the pilot's, or 250,500,1000]",
)
@click.option(
    "--units", metavar="N,N,…", callback=_numbers, help="Numbers of units.  [default: the source's]"
)
@click.option("--area", help="Use only the pilot's units of this area.")
@click.option("--repeats", default=20, show_default=True, help="Experiments of each size.")
@click.option(
    "--verdicts", default=3, show_default=True, help="How many of those are compared, which is slow."
)
@options.seed
@options.scheduler
@options.force
def command(
    source: str,
    out: Path | None,
    trials: list[int] | None,
    units: list[int] | None,
    area: str | None,
    repeats: int,
    verdicts: int,
    seed: int | None,
    executor: str | None,
    force: bool,
) -> None:
    """Find how many trials and units an experiment needs, from a pilot recording or a model."""
    import lipsim as ls
    from lipsim.report.inputs import read_inputs
    from lipsim.report.page import check_folder
    from lipsim.report.power_report import FILES, write_power_report

    path = Path(source)
    out = out or Path(f"{path.stem}-power")
    check_folder(out, force, FILES, [path])
    used: dict[str, object] = {"trials": trials, "units": units, "repeats": repeats, "verdicts": verdicts}
    given: ls.Model | ls.Recording
    if path.suffix.lower() == ".toml" or not (path.suffix or path.is_file()):
        if area:
            raise click.UsageError("--area selects a pilot's units; leave it out with a model")
        given = options.read_model(source)
        facts = {"model": path.name}
        inputs: list[dict[str, str]] = []
        used["model"] = given.to_toml()
    else:
        given, inputs = read_inputs(path, units=area and f"area == {area!r}")
        facts = given.describe()
        used["area"] = area
    result = ls.power(given, trials, units, repeats=repeats, verdicts=verdicts, seed=seed, executor=executor)
    click.echo(f"{result!r}\nWrote {write_power_report(result, out, force, facts, inputs, used)}")
