"""`lipsim fit`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command("fit")
@options.files
@click.option("-o", "--out", required=True, type=options.path, help="The folder to write.")
@click.option("--model", metavar="PRESET|MODEL.toml", help="The model.  [default: chosen from the data]")
@options.settings
@click.option(
    "--free",
    multiple=True,
    metavar="NAME[,NAME…]",
    help="The parameters to fit.  [default: k, the bound, non_decision, and whatever else the data call for]",
)
@click.option("--compare-priors", is_flag=True, help="Fit each way that a prior may act, and rank them.")
@click.option("--by", metavar="COLUMN", help="Fit each level of a column alone, as subjects always are.")
@click.option("--pool", is_flag=True, help="Fit all subjects as one.")
@options.trials
@click.option("--outliers", type=float, help="A fixed share of stray trials.  [default: fitted]")
@click.option("--outlier-range", type=(float, float), help="Their RTs' range.  [default: that of the data]")
@click.option("--rt-range", type=(float, float), help="RTs outside this were deleted.  [default: detected]")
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
    bootstrap: int,
    seed: int | None,
    force: bool,
    **mixture: object,  # The options on stray and deleted trials, and --pool.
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
        start = (start or default_model(rec, by)).replace(options.parse_pairs(settings, "--set"))
    asked = [name.strip() for group in free for name in group.split(",")] or None
    run: Any = ls.inference.compare_priors if compare_priors else ls.fit
    result = run(start, rec, asked, **mixture, by=by, bootstrap=bootstrap, seed=seed)
    used = {"model": start and start.to_toml(), "free": asked, "by": by, "trials": trials}
    more = {"bootstrap": bootstrap, "compare_priors": compare_priors, **dict(sorted(mixture.items()))}
    page = write_fit_report(result, rec, out, force, inputs, {**used, **more})
    click.echo(repr(result))
    click.echo(f"Wrote {page}")
