"""`power`: how many trials and units the next experiment needs."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.checks import whole
from lipsim._support.jobs import ExecutorLike, run_all
from lipsim._support.messages import plural
from lipsim._support.seeds import derive_seed, new_seed, resolve_seed
from lipsim._support.tables import Result
from lipsim.analysis import NotApplicable, early_motion
from lipsim.analysis.core.conditions import condition_names
from lipsim.model import MT, Model
from lipsim.recording import Recording
from lipsim.simulation import simulate

from ..neurons.behaviour import with_coherence
from ..twins.groups import one_area
from ..twins.layout import draw_evenly
from ..twins.recording import Original
from .comparison import compare

ENOUGH = 0.8
"""The chance that is usually asked of an experiment."""

QUESTIONS = {"verdict": "a correct, confident verdict", "varce_rises": "seeing VarCE rise"}

_TWINS = 100
_BOOTSTRAP = 199
_FEWEST_TRIALS = 100
_MOST_TRIALS = 100_000
_MOST_UNITS = 2000
_MOST_TRAINS = 2_000_000
_MOST_SIZES = 100
_MOST_REPEATS = 1000

Sizes = int | Iterable[int] | None
Experiment = Callable[[int, int, Generator], Recording]


@dataclass(frozen=True, repr=False, eq=False)
class Power(Result):
    """What experiments of each size would show.

    table: a row for each number of `trials` and `units`. `verdict` is the chance that `compare` gives the true
        mechanism a probability of 95% or more, and `varce_rises` that VarCE's slope is significantly above zero.
        Each has its standard error, and `note` says why an experiment could not be analysed.
    """

    table: pd.DataFrame
    seed: int

    def statements(self) -> list[str]:
        """For each question, the smallest size that is enough, or else the best one tried."""
        lines = []
        table = self.table.iloc[np.argsort(self.table["trials"] * self.table["units"], kind="stable")]
        for name, question in QUESTIONS.items():
            if table[name].isna().all():
                continue
            enough = table[name] >= ENOUGH
            row = table.loc[enough.idxmax() if enough.any() else table[name].idxmax()]
            size = f"{plural(row['trials'], 'trial')} of {plural(row['units'], 'unit')}"
            chance = f"{row[name]:.0%} ± {row[f'{name}_se']:.0%}"
            if enough.any():
                lines.append(
                    f"The least size tried with an {ENOUGH:.0%} chance of {question} is {size} ({chance})."
                )
            else:
                lines.append(
                    f"No size tried has an {ENOUGH:.0%} chance of {question}; the best is {size} ({chance})."
                )
        return lines

    def headline(self) -> str:
        return "\n".join(self.statements())

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()


def power(
    source: Recording | Model,
    trials: Sizes = None,
    units: Sizes = None,
    *,
    repeats: int = 20,
    verdicts: int = 3,
    by: str | Sequence[str] | None = None,
    seed: int | str | None = None,
    executor: ExecutorLike = None,
    progress: bool | None = None,
) -> Power:
    """The chance of a correct, confident verdict, and of seeing VarCE rise, against trials and units.

    Experiments of each size are diffusion twins of a pilot Recording, or simulations of a Model. A verdict's chance
    is `compare`'s `decisive`, which averages over the four usual mechanisms. VarCE rises if the 95% interval of its
    slope in `early_motion` lies above zero. An experiment too small to analyse shows nothing.

    trials: the numbers of trials in all. By default they are half, once and twice the pilot's, or 250, 500 and 1,000.
    units: the numbers of units outside MT, as in `twin`; by default the source's own.
    repeats: the experiments of each size.
    verdicts: at most so many of those also go through `compare`, which takes seconds each. With 0, none does.
    by, executor: as in `compare`. The results depend only on `seed`.

    >>> ls.power(ls.preset("dots"), 300, 10, repeats=2, verdicts=0, seed=1).table[["trials", "units"]]
       trials  units
    0     300     10
    """
    if not isinstance(source, Recording | Model):
        raise ValueError(
            f"power takes a pilot Recording or a Model, not {type(source).__name__}; see lipsim.load"
        )
    repeats = whole("repeats", repeats, _MOST_REPEATS, 2)
    verdicts = whole("verdicts", verdicts, _MOST_REPEATS, 0)
    seed = resolve_seed(seed)
    usual_trials, usual_units, together = _design(source)
    trial_counts = _sizes("trials", usual_trials if trials is None else trials, _FEWEST_TRIALS, _MOST_TRIALS)
    unit_counts = _sizes("units", usual_units if units is None else units, 1, _MOST_UNITS)
    if len(trial_counts) * len(unit_counts) > _MOST_SIZES:
        raise ValueError(
            f"trials and units make over {_MOST_SIZES} sizes; try fewer, and then fill in the curve"
        )
    if together and trial_counts[-1] * unit_counts[-1] > _MOST_TRAINS:
        raise ValueError(f"Trials times units may be at most {_MOST_TRAINS:,}; ask for fewer of either")
    experiment: Experiment
    labels: list[str] = []
    if isinstance(source, Model):
        experiment = partial(_simulated, source)
    else:
        original = Original(source, by)
        experiment = original.under("diffusion", 0.02, np.random.default_rng(seed)).make
        labels = list(original.decider.models[0].levels())
        if units is None:
            unit_counts = [len(original.fitted)]
    sizes = list(itertools.product(trial_counts, unit_counts))
    jobs = [
        _Job(*size, derive_seed(seed, *size, repeat), repeat < verdicts)
        for size in sizes
        for repeat in range(repeats)
    ]
    work = partial(_run, experiment, by, labels)
    found = pd.DataFrame(run_all(work, jobs, executor, "Experiments", progress))
    rows = [_summary(each) for _, each in found.groupby(np.arange(len(jobs)) // repeats)]
    return Power(pd.DataFrame(sizes, columns=["trials", "units"]).join(pd.DataFrame(rows)), seed)


def _design(source: Recording | Model) -> tuple[list[int], int, bool]:
    """The default numbers of trials and of units, and whether units are recorded together."""
    if isinstance(source, Model):
        if source.neurons is None:
            raise NotApplicable("The model has no neurons to record; give it some, as with neurons=ls.LIP()")
        return [250, 500, 1000], max(source.neurons.units, 1), True
    deciding = one_area(source)
    trains = source.spikes.trial[deciding[source.spikes.unit]]
    per_trial = np.bincount(trains)
    trials = np.clip(np.count_nonzero(per_trial) * np.array([0.5, 1, 2]), _FEWEST_TRIALS, _MOST_TRIALS)
    return trials.astype(int).tolist(), int(deciding.sum()), per_trial.max() > 1


def _sizes(name: str, given: int | Iterable[int], fewest: int, most: int) -> list[int]:
    values = list(itertools.islice(given, _MOST_SIZES + 1)) if isinstance(given, Iterable) else [given]
    if not values:
        raise ValueError(f"{name} is empty; give at least one number, or leave it out")
    return sorted({whole(name, value, most, fewest) for value in values})


def _simulated(model: Model, trials: int, units: int, random: Generator) -> Recording:
    assert model.neurons is not None
    changes: dict[str, object] = {"evidence.units": 0} if isinstance(model.evidence, MT) else {}
    if table := model.neurons.table:
        rows = draw_evenly(model.neurons.units, units, random)
        columns = {field.name: getattr(table, field.name) for field in fields(table) if field.name != "times"}
        drawn = {name: [values[row] for row in rows] for name, values in columns.items() if values}
        changes["neurons"] = replace(model.neurons, table=table.replace(drawn))
    else:
        changes["neurons.units"] = units
    return simulate(model.replace(changes), trials, seed=new_seed(random), threads=1, progress=False)


class _Job(NamedTuple):
    trials: int
    units: int
    seed: int
    judged: bool


class _Finding(NamedTuple):
    verdict: float
    varce_rises: bool
    note: str


def _varce_rises(rec: Recording, labels: list[str], seed: int) -> bool:
    """Without a coherence, a condition is a level of the columns `labels` with the side that is correct."""
    within = None
    if (trials := with_coherence(rec.trials)) is not rec.trials:
        within = [*condition_names(trials), *labels]
        rec = Recording.assemble(trials, rec.units, rec.spikes)
    slopes = early_motion(rec, within=within, bootstrap=_BOOTSTRAP, seed=seed).summary()
    return bool((slopes["slope_low"] > 0).all())


def _run(experiment: Experiment, by: str | Sequence[str] | None, labels: list[str], job: _Job) -> _Finding:
    random = np.random.default_rng(job.seed)
    rec = experiment(job.trials, job.units, random)
    notes = []
    rises = False
    verdict = 0.0 if job.judged else math.nan
    try:
        rises = _varce_rises(rec, labels, new_seed(random))
    except NotApplicable as error:
        notes.append(f"VarCE: {error}")
    try:
        if job.judged:
            verdict = compare(rec, by=by, twins=_TWINS, seed=new_seed(random), progress=False).decisive
    except NotApplicable as error:
        notes.append(f"Verdict: {error}")
    return _Finding(verdict, rises, " ".join(notes))


def _summary(found: pd.DataFrame) -> dict[str, object]:
    """Of the experiments of one size."""
    verdicts = found["verdict"].dropna()
    error = math.nan
    if len(verdicts):
        # Experiments differ by at least the luck of their twins, whatever a few of them suggest.
        error = np.fmax(verdicts.sem(), _share_error(verdicts.mean(), _TWINS * len(verdicts)))
    return {
        "verdict": verdicts.mean(),
        "verdict_se": error,
        "varce_rises": found["varce_rises"].mean(),
        "varce_rises_se": _share_error(found["varce_rises"].mean(), len(found)),
        "note": max(found["note"], key=len),
    }


def _share_error(share: float, size: int) -> float:
    """Agresti & Coull's (1998), which is not zero when all or none succeed."""
    centre = (share * size + 2) / (size + 4)
    return math.sqrt(centre * (1 - centre) / (size + 4))
