"""`lipsim compare`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("compare")
@options.files
@click.option("-o", "--out", type=options.path, help="The folder to write.  [default: FILE-compare]")
@click.option(
    "--mechanisms",
    default="diffusion,step,variable-slope,scaling",
    show_default=True,
    metavar="NAME[,NAME…]",
    help="The rivals. There are also plain-step, latimer, race and attractor.",
)
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Fit behaviour to each level.  [default: subject]"
)
@click.option("--pool", is_flag=True, help="Fit one behaviour to all trials, in place of --by.")
@options.condition
@click.option("--each-unit", is_flag=True, help="Also give each unit a verdict of its own.")
@options.trials
@options.units
@click.option("--twins", default=200, show_default=True, help="How many to simulate for each mechanism.")
@options.threads
@options.seed
@options.force
def command(
    files: tuple[Path, ...],
    out: Path | None,
    mechanisms: str,
    by: tuple[str, ...],
    pool: bool,
    condition: str | None,
    each_unit: bool,
    trials: str | None,
    units: str | None,
    twins: int,
    threads: int | None,
    seed: int | None,
    force: bool,
) -> None:
    """Ask which mechanism made a recording's spikes, and write the answer as a report."""
    import lipsim as ls
    from lipsim._support.threads import stoppable_pool
    from lipsim.report.compare_report import TABLE_FILES, write_compare_report
    from lipsim.report.inputs import read_inputs
    from lipsim.report.page import check_folder

    if pool and by:
        raise click.UsageError("--pool and --by contradict each other; give one")
    groups = [] if pool else list(by) or None
    out = out or Path(f"{files[0].stem}-compare")
    check_folder(out, force, TABLE_FILES)
    rec, inputs = read_inputs(files, trials, units)
    names = [name.strip() for name in mechanisms.split(",")]
    with stoppable_pool(threads) as executor:
        compare: dict[str, Any] = {"by": groups, "condition": condition, "twins": twins}
        result = ls.compare(rec, names, **compare, seed=seed, executor=executor)
        each = (
            ls.compare_units(rec, names, **compare, seed=result.seed, executor=executor)
            if each_unit
            else None
        )
    used = {"mechanisms": names, "trials": trials, "units": units, **compare}
    click.echo(f"{result!r}\nWrote {write_compare_report(result, rec, out, force, inputs, used, each)}")
