"""`sweep`: simulate a Model at many values of its parameters, and sum up each run."""

import itertools
import math
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike
from lipsim._support.jobs import ExecutorLike, finish_jobs
from lipsim._support.messages import plural
from lipsim._support.resources import progress_bar
from lipsim._support.seeds import derive_seed, resolve_seed
from lipsim._support.tables import Result
from lipsim.analysis.core.needs import NotApplicable
from lipsim.model import Model
from lipsim.recording import Recording
from lipsim.simulation import simulate

from .folder import SweepFolder, is_refusal

MOST_RUNS = 1_000_000
Summary = Callable[[Recording], Any]


def sweep(
    model: Model,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    sample: Mapping[str, Any] | None = None,
    points: int | None = None,
    trials: int | pd.DataFrame = 1000,
    repeats: int = 1,
    summary: Summary | None = None,
    seed: int | str | None = None,
    dt: float = 0.001,
    out: PathLike | None = None,
    keep: bool = False,
    executor: ExecutorLike = None,
) -> pd.DataFrame:
    """Simulate `trials` at each point of a grid or a random sample, and return one tidy table.

    grid: each parameter's values, named as in `Model.replace`. Every combination is run.
    sample, points: each parameter's (low, high) for a uniform draw, or a SciPy distribution, and how many
        points to draw. With a grid too, each is run at every grid point.
    summary: turns a Recording into a DataFrame, a dict or an analysis result. The default, `summarise`,
        gives behaviour and mean rates for each condition.
    out: a folder that holds each run's summary as it finishes. Calling again with it resumes.
    keep: also write each recording to that folder, which the workers must then be able to reach.
    executor: a concurrent.futures executor or a Dask scheduler's address; by default this machine's cores.

    The table has the columns `run`, the parameters, `repeat`, `seed` (which `simulate` takes, to reproduce the
    run) and the summary's. A run that `simulate` or an analysis refuses has its reason in `problem`.
    Results do not depend on how the work is split. The sweep's own seed is in `table.attrs["seed"]`.

    >>> table = ls.sweep(ls.preset("dots"), {"decision.bound": [0.5, 0.7, 0.9]}, trials=100, seed=1)
    """
    if not isinstance(model, Model):
        raise ValueError(f'sweep takes a Model, such as ls.preset("dots"), not {model!r}')
    if keep and out is None:
        raise ValueError("keep=True needs a folder for the recordings; give out=")
    folder = None if out is None else SweepFolder(out)
    seed = resolve_seed(folder.seed if folder and seed is None else seed)
    design = _design(grid or {}, sample or {}, points, repeats, seed)
    for changes in design[::repeats]:
        model.replace(changes)  # Refuse an impossible model now, not hours in.
    recordings = folder.recordings if folder and keep else None
    runner = _Runner(model, trials, dt, seed, summary or summarise, recordings)
    opened: AbstractContextManager[dict[int, pd.DataFrame]] = (
        folder.resuming(seed, model, design, trials, dt, runner.summary, keep) if folder else nullcontext({})
    )
    with opened as tables:
        jobs = [(run, changes) for run, changes in enumerate(design) if run not in tables]
        finishing = finish_jobs(runner, jobs, executor)
        with progress_bar(len(jobs), "Sweep", "runs", None) as bar, closing(finishing):
            for number, table in finishing:
                run = jobs[number][0]
                tables[run] = folder.store(run, table) if folder else table
                bar.update()
        return _tidy([tables[run] for run in range(len(design))], design, repeats, seed)


def summarise(rec: Recording) -> pd.DataFrame:
    """Choices, RTs and each area's mean rate, for each signed coherence and each level of a `By` column."""
    trials = rec.trials
    levels = Model.from_toml(rec.attrs["model"]).levels() if "model" in rec.attrs else {}
    columns = [name for name in dict.fromkeys([*levels, "coherence"]) if name in trials]
    measures = {
        "p_choice": (trials["choice"] == 1).where(trials["choice"] >= 0).astype(float),
        "accuracy": trials["correct"],
        "mean_rt": trials["rt"],
        "error_rt": trials["rt"].where(trials["correct"] == 0),
        "p_timeout": trials["outcome"] == "timeout",
        "p_sure": trials["outcome"] == "sure",
    }
    for area, units in rec.units.groupby("area").indices.items():
        own = np.isin(rec.spikes.unit, units)
        counts = np.bincount(rec.spikes.trial, rec.spikes.count * own, len(trials))
        measures[f"rate_{area}"] = counts / len(units) / (trials["stop"] - trials["start"])
    grouped = pd.DataFrame(measures).groupby([trials[name] for name in columns] or np.zeros(len(trials)))
    table = grouped.mean().assign(sd_rt=grouped["mean_rt"].std())
    table.insert(0, "n", grouped.size())
    return table.reset_index(drop=not columns)


@dataclass(frozen=True)
class _Runner:
    model: Model
    trials: int | pd.DataFrame
    dt: float
    seed: int
    summary: Summary
    recordings: Path | None

    def __call__(self, job: tuple[int, dict[str, Any]]) -> pd.DataFrame:
        run, changes = job
        # A recording left by an interrupted run is this same one, so it may be replaced.
        out = self.recordings / f"{run}.h5" if self.recordings else None
        model = self.model.replace(changes)
        run_model = partial(simulate, dt=self.dt, out=out, overwrite=True, threads=1, progress=False)
        try:
            rec = run_model(model, self.trials, seed=derive_seed(self.seed, run))
        except ValueError as refusal:
            return pd.DataFrame({"problem": [str(refusal)]})
        try:
            found = self.summary(rec)
        except NotApplicable as refusal:
            return pd.DataFrame({"problem": [str(refusal)]})
        if isinstance(found, Result):
            return found.to_frame()
        if isinstance(found, pd.DataFrame):
            names = ["_".join(map(str, filter(None, n))) if isinstance(n, tuple) else n for n in found]
            return found.set_axis(names, axis=1).reset_index(drop=not any(found.index.names))
        return pd.DataFrame([dict(found) if isinstance(found, Mapping | pd.Series) else {"value": found}])


def _design(
    grid: Mapping[str, Sequence[Any]], sample: Mapping[str, Any], points: int | None, repeats: int, seed: int
) -> list[dict[str, Any]]:
    """Each run's changes to the model."""
    if not grid and not sample:
        example = '{"decision.leak": [0, 2]} (--grid decision.leak=0,2)'
        raise ValueError(f"There is nothing to sweep; give a grid, such as {example}")
    if bool(sample) != (points is not None):
        raise ValueError("A random sweep needs both `sample` and `points` (--sample and --points)")
    if both := set(grid) & set(sample):
        raise ValueError(f"{both.pop()} is in both the grid and the sample; keep one")
    for name, values in grid.items():
        if not isinstance(values, list | tuple | range | np.ndarray | pd.Series) or not len(values):
            raise ValueError(f"The grid needs a list of values for {name}, not {values!r}")
    points = 1 if points is None else points
    sizes = [points, repeats, *map(len, grid.values())]
    counted = all(isinstance(size, numbers.Integral) and size > 0 for size in sizes)
    if not counted or math.prod(sizes) > MOST_RUNS:
        raise ValueError(f"points and repeats must be whole and positive, for at most {MOST_RUNS:,} runs")
    drawn = {name: _draw(name, law, points, seed) for name, law in sample.items()}
    axes = [[v.item() if isinstance(v, np.generic) else v for v in values] for values in grid.values()]
    return [
        dict(zip(grid, corner, strict=True)) | {name: values[point] for name, values in drawn.items()}
        for corner in itertools.product(*axes)
        for point in range(points)
        for _ in range(repeats)
    ]


def _draw(name: str, law: Any, points: int, seed: int) -> list[float]:
    shares = np.random.default_rng(derive_seed(seed, name)).random(points)
    if hasattr(law, "ppf"):
        return law.ppf(shares).tolist()
    if np.shape(law) != (2,) or not all(isinstance(end, numbers.Real) for end in law) or not law[0] < law[1]:
        raise ValueError(f"To sample {name}, give (low, high) or a SciPy distribution, not {law!r}")
    return (law[0] + (law[1] - law[0]) * shares).tolist()


def _tidy(tables: list[pd.DataFrame], design: list[dict[str, Any]], repeats: int, seed: int) -> pd.DataFrame:
    refused = [table["problem"].iloc[0] for table in tables if is_refusal(table)]
    if len(refused) == len(tables):
        raise ValueError(f"Every run was refused: {refused[0]}")
    if refused:
        count = plural(len(refused), "run")
        warnings.warn(f"Refused {count}; see the column `problem`: {refused[0]}", stacklevel=3)
    runs = pd.DataFrame(design).rename_axis("run").reset_index()
    runs["repeat"] = runs["run"] % repeats
    runs["seed"] = [str(derive_seed(seed, run)) for run in runs["run"]]
    summaries = pd.concat(tables, ignore_index=True)
    if clash := set(runs) & set(summaries):
        raise ValueError(f"The summary has a column {clash.pop()!r}, which the sweep needs; rename it")
    run_of_row = np.repeat(runs["run"], [len(table) for table in tables])
    table = runs.take(run_of_row).reset_index(drop=True).join(summaries)
    table.attrs["seed"] = str(seed)
    return table
