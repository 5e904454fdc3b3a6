"""`lipsim fit`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("fit")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="The folder to write.")
@click.option("--model", metavar="PRESET|MODEL.toml", help="The model.  [default: chosen from the data]")
@options.settings
@click.option(
    "--free",
    multiple=True,
    metavar="NAME[,NAME…]",
    help="The parameters to fit.  [default: k, the bound, non_decision, and whatever else the data call for]",
)
@click.option("--compare-priors", is_flag=True, help="Fit each way that a prior may act, and rank them.")
@click.option(
    "--by", metavar="COLUMN", help="Fit each level of a trial column alone, as subjects always are."
)
@click.option("--pool", is_flag=True, help="Fit all subjects as one.")
@click.option("--trials", metavar="QUERY", help='Fit only these trials, such as "session > 2".')
@click.option("--outliers", type=float, help="A fixed share of stray trials.  [default: fitted]")
@click.option("--outlier-range", type=(float, float), help="Their RTs' range.  [default: that of the data]")
@click.option(
    "--rt-range", type=(float, float), help="RTs outside this were deleted.  [default: found in the data]"
)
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
    pool: bool,
    trials: str | None,
    outliers: float | None,
    outlier_range: tuple[float, float] | None,
    rt_range: tuple[float, float] | None,
    timeouts_removed: bool,
    bootstrap: int,
    seed: int | None,
    force: bool,
) -> None:
    """Fit a model to choices and RTs, and write model.toml with a report of model against data."""
    import lipsim as ls
    from lipsim.inference import default_model
    from lipsim.report.fit_report import write_fit_report
    from lipsim.report.inputs import read_inputs
    from lipsim.report.page import check_folder

    if out.suffix == ".toml":
        raise ValueError(f"-o names a folder, which will hold model.toml and the report; try -o {out.stem}")
    check_folder(out, force, inputs=[*files, model] if model else files)
    rec, inputs = read_inputs(files, trials)
    start = options.read_model(model) if model else None
    if settings or compare_priors:
        start = options.apply_settings(start or default_model(rec, by), settings)
    asked = [name.strip() for group in free for name in group.split(",")] or None
    mixture: dict[str, Any] = {
        "outliers": outliers,
        "outlier_range": outlier_range,
        "rt_range": rt_range,
        "pool": pool,
        "timeouts_removed": timeouts_removed,
    }
    run: Any = ls.inference.compare_priors if compare_priors else ls.fit
    result = run(start, rec, asked, **mixture, by=by, bootstrap=bootstrap, seed=seed)
    used = {
        "model": start and start.to_toml(),
        "free": asked,
        "by": by,
        "trials": trials,
        "bootstrap": bootstrap,
    }
    used["compare_priors"] = compare_priors
    page = write_fit_report(result, rec, out, force, inputs, {**used, **mixture})
    click.echo(repr(result))
    click.echo(f"Wrote {page}")
