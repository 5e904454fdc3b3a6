"""`lipsim fit`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("fit")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="The folder to write.")
@click.option("--model", metavar="PRESET|MODEL.toml", help="The model.  [default: flat bounds, no leak]")
@options.settings
@click.option(
    "--free",
    multiple=True,
    metavar="NAME[,NAME…]",
    help="The parameters to fit.  [default: k, the bound, and any non_decision, criterion and prior weight]",
)
@click.option("--compare-priors", is_flag=True, help="Fit each way that a prior may act, and rank them.")
@click.option("--by", metavar="COLUMN", help="Fit each level of a trial column, such as subject, alone.")
@click.option("--trials", metavar="QUERY", help='Fit only these trials, such as "rt < 2".')
@click.option("--outliers", default=0.02, show_default=True, help="The share of trials taken to be stray.")
@click.option("--outlier-range", type=(float, float), help="Their RTs' range.  [default: 0 to the longest]")
@click.option("--timeouts-removed", is_flag=True, help="Trials that missed the task's deadline were deleted.")
@click.option("--bootstrap", default=0, metavar="N", help="Take intervals from N refits to resampled trials.")
@options.seed
@options.force
def command(
    files: tuple[Path, ...],
    out: Path,
    model: str | None,
    settings: tuple[str, ...],
    free: tuple[str, ...],
    compare_priors: bool,
    by: str | None,
    trials: str | None,
    outliers: float,
    outlier_range: tuple[float, float] | None,
    timeouts_removed: bool,
    bootstrap: int,
    seed: int | None,
    force: bool,
) -> None:
    """Fit a model to choices and RTs, and write model.toml with a report of model against data."""
    import lipsim as ls
    from lipsim.inference import default_model, prior_rivals
    from lipsim.inference.parameters import expand
    from lipsim.report.fit_report import write_fit_report
    from lipsim.report.inputs import read_inputs
    from lipsim.report.page import check_folder

    if out.suffix == ".toml":
        raise ValueError(f"-o names a folder, which will hold model.toml and the report; try -o {out.stem}")
    check_folder(out, force)
    rec, inputs = read_inputs(files, trials)
    start = options.apply_settings(options.read_model(model) if model else default_model(rec, by), settings)
    asked = [name.strip() for group in free for name in group.split(",")] or None
    mixture: dict[str, Any] = {
        "outliers": outliers,
        "outlier_range": outlier_range,
        "timeouts_removed": timeouts_removed,
    }
    run = prior_rivals.compare_priors if compare_priors else ls.fit
    result = run(start, rec, asked, **mixture, by=by, bootstrap=bootstrap, seed=seed)
    names = list(result["none"].params) if compare_priors else expand(start, asked)
    used = {"model": start.to_toml(), "free": names, "by": by, "trials": trials, "bootstrap": bootstrap}
    used["compare_priors"] = compare_priors
    page = write_fit_report(result, rec, out, force, inputs, {**used, **mixture})
    click.echo(repr(result))
    if (
        "subject" not in (by, *start.levels())
        and "subject" in rec.trials
        and rec.trials["subject"].nunique() > 1
    ):
        click.echo("This fit pools several subjects; add --by subject to fit each alone.")
    click.echo(f"Wrote {page}")
