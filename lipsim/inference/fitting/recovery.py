"""`recover`: how well an experiment of a given size pins down a model's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import Z95
from lipsim._support.checks import whole
from lipsim._support.jobs import ExecutorLike, run_all
from lipsim._support.messages import plural
from lipsim._support.seeds import derive_seed, resolve_seed
from lipsim._support.tables import Result
from lipsim.model import Model
from lipsim.simulation import simulate

from .maximum_likelihood import fit
from .parameters import Free, expand
from .results import behaviour_only


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(Result):
    """`estimates` has a row for each size, repeat and parameter; `to_frame` sums them up."""

    estimates: pd.DataFrame
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """A row for each size and parameter.

        bias, sd, rmse: the mean, spread and root mean square of estimate − truth.
        se: the median standard error that the fits reported.
        coverage: the share of 95% intervals that hold the truth. A missing interval counts as a miss.
        flagged: the share of fits with a problem.
        """
        table = self.estimates.assign(miss=lambda rows: rows["estimate"] - rows["true"])
        table["covered"] = (table["low"] <= table["true"]) & (table["true"] <= table["high"])
        return table.groupby(["trials", "parameter"], sort=False, as_index=False).agg(
            true=("true", "first"),
            bias=("miss", "mean"),
            sd=("miss", "std"),
            rmse=("miss", lambda miss: np.sqrt(np.mean(miss**2))),
            se=("se", "median"),
            coverage=("covered", "mean"),
            flagged=("flagged", "mean"),
        )

    def trials_needed(self, precision: float = 0.1) -> dict[str, float]:
        """The trials at which each 95% interval shrinks to ± `precision` times the true value.

        It scales the largest size's RMS error by 1/√n. It is infinite for a true value of 0, and for a
        parameter that is not identifiable.
        """
        if not 0 < precision < 1:
            raise ValueError(f"precision is a fraction of the true value, such as 0.1, not {precision!r}")
        table = self.to_frame().query("trials == trials.max()")
        needed = np.ceil(table["trials"] * (Z95 * table["rmse"] / (precision * table["true"])) ** 2)
        needed = needed.mask(np.isinf(table["se"]) | (table["true"] == 0), np.inf)
        return dict(zip(table["parameter"], needed.tolist(), strict=True))

    def headline(self) -> str:
        needed = ", ".join(f"{name} {count:,.0f}" for name, count in self.trials_needed().items())
        repeats = plural(self.estimates["repeat"].nunique(), "repeat")
        return f"Recovery over {repeats}. Trials needed for ±10%: {needed}"


def recover(
    model: Model,
    trials: int | Sequence[int] | pd.DataFrame = 1000,
    free: Free = None,
    repeats: int = 100,
    seed: int | None = None,
    *,
    outliers: float | None = 0.0,
    dt: float = 0.001,
    executor: ExecutorLike = None,
    **options: Any,
) -> Recovery:
    """Simulate a Model's behaviour and refit it, `repeats` times for each size of experiment.

    trials: a number, several numbers, or a table of conditions as for `simulate`.
    outliers: the share that the fits allow for. Simulations have none; None fits the share, as `fit` does.
    executor: runs the repeats, which otherwise use this machine's cores. Results do not depend on it.
    Other options, such as `limits` and `bootstrap`, go to `fit`.

    >>> recovery = ls.recover(ls.preset("dots"), trials=250, free="evidence.k", repeats=3, seed=1)
    >>> needed = recovery.trials_needed(precision=0.05)
    """
    if not isinstance(model, Model):
        raise ValueError(f"recover takes a Model, not {type(model).__name__}; for a fit, pass fit.model")
    whole("repeats", repeats, 10**6, fewest=2)
    if "by" in options:
        raise ValueError("recover refits one model; drop `by`, or make the parameters depend on it with By")
    designs = [trials] if isinstance(trials, pd.DataFrame) else list(dict.fromkeys(np.ravel(trials).tolist()))
    if not designs:
        raise ValueError("trials is empty; give at least one size, such as 1000")
    seed = resolve_seed(seed)
    options |= {"free": expand(model, free), "outliers": outliers}
    work = partial(_repeat, behaviour_only(model), options, dt, seed)
    jobs = [(design, repeat) for design in designs for repeat in range(repeats)]
    return Recovery(pd.concat(run_all(work, jobs, executor, "Refitting", None), ignore_index=True), seed)


def _repeat(model: Model, options: dict[str, Any], dt: float, seed: int, job: tuple) -> pd.DataFrame:
    design, repeat = job
    size = len(design) if isinstance(design, pd.DataFrame) else design
    own_seed = derive_seed(seed, size, repeat)
    rec = simulate(model, design, seed=own_seed, dt=dt, threads=1, progress=False)
    result = fit(model, rec, seed=own_seed, **options)
    table = result.to_frame()
    truth = table["parameter"].map(model.parameters())
    return table.assign(true=truth, trials=size, repeat=repeat, flagged=bool(result.problems))
