"""`cross_validate`: which of several models best predicts trials that it was not fitted to."""

import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lipsim._numerics.optimise import maximise
from lipsim._support.checks import whole
from lipsim._support.jobs import ExecutorLike, run_all
from lipsim._support.messages import plural, suggest
from lipsim._support.seeds import resolve_seed
from lipsim._support.tables import Result
from lipsim.model import Model
from lipsim.recording.recording import with_row_labels

from ..likelihoods.likelihood import IMPOSSIBLE
from ..likelihoods.observations import observe
from ..likelihoods.ratings import with_scale
from .maximum_likelihood import Trials, fit
from .parameters import DEFAULT, Free, levelled
from .results import Fit
from .several import Fits
from .starting import default_model

Models = Mapping[str, Model | Fit | None] | Sequence[Model | Fit]
_CLEAR = 2  # Standard errors by which the best model must lead.


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """What `cross_validate` returns.

    scores: each trial's held-out log likelihood, with a column for each model.
    groups: a row for each subject (or level of `by`) and model.
    fits: each model's fit to all the trials.
    """

    scores: pd.DataFrame
    groups: pd.DataFrame
    fits: dict[str, Fit | Fits]
    folds: int
    seed: int

    @property
    def best(self) -> str:
        """The model with the highest held-out log likelihood."""
        return str(self.scores.sum().idxmax())

    def to_frame(self) -> pd.DataFrame:
        """A row for each model, best first.

        held_out: the log likelihood of every trial, under a fit that did not see it.
        difference, se: how far that is below the best model's, and the standard error of this paired
            difference. With several subjects it is the larger of those across trials and across subjects.
        parameters, log_likelihood, aic, bic: of the fits to all trials, summed over subjects.
        best_in: the number of subjects for whom it is the best.
        """
        columns = ["parameters", "held_out", "log_likelihood", "aic", "bic"]
        table = self.groups.groupby("model", sort=False)[columns].sum()
        totals = self.groups.pivot(index="group", columns="model", values="held_out")
        table.insert(2, "difference", table["held_out"] - table["held_out"].max())
        errors = [
            each.sub(each[self.best], axis=0).std() * len(each) ** 0.5 for each in (self.scores, totals)
        ]
        table.insert(3, "se", pd.concat(errors, axis=1).max(axis=1))
        if len(totals) > 1:
            table["best_in"] = totals.idxmax(axis=1).value_counts().reindex(table.index, fill_value=0)
        return table.sort_values("held_out", ascending=False).reset_index()

    @property
    def problems(self) -> list[str]:
        return [f"{name}: {text}" for name, each in self.fits.items() for text in each.problems]

    def verdict(self) -> str:
        rivals = self.to_frame()[1:]
        lead = -rivals["difference"]
        close = rivals["model"][lead <= _CLEAR * rivals["se"]].tolist()
        text = (
            f"{self.best!r} predicts {plural(len(self.scores), 'held-out trial')} best, by {lead.iloc[0]:.1f} ± "
            f"{rivals['se'].iloc[0]:.1f} in log likelihood over {rivals['model'].iloc[0]!r}."
        )
        return f"{text} The data do not tell it from {', '.join(map(repr, close))}." if close else text

    def headline(self) -> str:
        return "\n".join([self.verdict(), *(f"Warning: {problem}" for problem in self.problems)])


def cross_validate(
    models: Models,
    rec: Trials,
    free: Free | Mapping[str, Free] = None,
    folds: int = 5,
    seed: int | None = None,
    *,
    executor: ExecutorLike = None,
    **options: Any,
) -> CrossValidation:
    """Fit several models to the same trials, and compare their held-out likelihoods, AIC and BIC.

    The trials are dealt at random into `folds` parts, and each part is scored by a fit to the others. All models
    get the same trials, cuts and kinds of outliers. Subjects are fitted apart, as in `fit`.

    models: by name. A `Fit` stands for its model and free parameters, and None for the model that `fit` chooses.
    free: the free parameters, for all models or by name. By default they are those of `fit`, and also any
        parameter that a model sets away from its default, such as a leak.
    executor: runs the refits, which otherwise use this machine's cores. Results do not depend on it.
    Other options, such as `outliers` and `by`, go to `fit`.

    >>> flat = ls.Model(ls.preset("dots").task, ls.Gaussian(10), ls.Diffusion(0.8, non_decision=0.3))
    >>> models = {"flat": flat, "collapsing": flat.replace({"decision.bound": ls.LinearBound(1, 0.3)})}
    >>> ls.cross_validate(models, rec, seed=1).best
    'collapsing'
    """
    named = _named(models)
    if not isinstance(rec, Trials):
        raise ValueError("cross_validate takes a dict of Models, and then a Recording or a table of trials")
    whole("folds", folds, 100, fewest=2)
    for name in free.keys() - named.keys() if isinstance(free, Mapping) else ():
        raise ValueError(f"free names the model {name!r}; {suggest(name, named)}")
    seed = resolve_seed(seed)
    rec, index = with_row_labels(rec)

    given = {name: model.model if isinstance(model, Fit) else model for name, model in named.items()}
    frees = {
        name: (free.get(name) if isinstance(free, Mapping) else free) or _own_terms(model)
        for name, model in named.items()
    }
    rated = (with_scale(model, rec.trials).decision.ratings if model else None for model in given.values())
    if len({ratings and ratings.scale for ratings in rated}) > 1:
        raise ValueError(
            "The models differ in the ratings that they score, so their likelihoods cannot be compared; give all "
            "of them ratings on one scale, or none"
        )
    used = []
    for name, model in given.items():
        with _blaming(name):
            complete = levelled(model, frees[name], rec.trials)[0] if model else default_model(rec)
            used.append(observe(complete, rec.trials, selected=True, events=rec.events).row)
    common = np.bincount(np.concatenate(used), minlength=len(index)) == len(used)
    if any(len(rows) > common.sum() for rows in used):  # As where a regressor is missing.
        rec = rec.select(trials=common)
        index = index[common]
    fits: dict[str, Fit | Fits] = {}
    for name, model in given.items():
        with _blaming(name):
            fits[name] = fit(model, rec, frees[name], **options)
    groups = list(_each(next(iter(fits.values()))))
    if any(list(_each(result)) != groups for result in fits.values()):
        raise ValueError(
            "Some models fit the subjects apart, and others as one; set pool=True, or drop the By"
        )
    rivals = {group: _on_equal_terms({name: _each(fits[name])[group] for name in fits}) for group in groups}

    jobs = []
    for number, own in enumerate(rivals.values()):
        part = np.random.default_rng([seed, number]).permutation(next(iter(own.values())).n) % folds
        jobs += [(name, each, part == fold) for name, each in own.items() for fold in np.unique(part)]
    scores = pd.DataFrame(np.nan, range(len(index)), list(named))
    for (name, each, held), logs in zip(
        jobs, run_all(_held_out, jobs, executor, "Refitting", None), strict=True
    ):
        scores.loc[each.trials[held], name] = logs
    rows = [
        {"group": group, "model": name, "parameters": len(each.peak.values)}
        | {"held_out": scores[name][each.trials].sum()}
        | {column: getattr(each, column) for column in ("log_likelihood", "aic", "bic")}
        for group, own in rivals.items()
        for name, each in own.items()
    ]
    for name, result in fits.items():
        apart = {group: own[name] for group, own in rivals.items()}
        fits[name] = replace(result, fits=apart) if isinstance(result, Fits) else apart["all"]
    return CrossValidation(scores.set_axis(index).dropna(), pd.DataFrame(rows), fits, folds, seed)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"The model {name!r}: {error}") from None


def _named(models: Models) -> dict[str, Model | Fit | None]:
    if isinstance(models, list | tuple):
        models = {f"model {number}": model for number, model in enumerate(models, 1)}
    valid = isinstance(models, Mapping) and all(
        isinstance(each, Model | Fit | None) for each in models.values()
    )
    if not isinstance(models, Mapping) or not valid or len(models) < 2:
        raise ValueError("cross_validate takes two or more Models, as in {'flat': flat, 'leaky': leaky}")
    return {str(name): model for name, model in models.items()}


def _own_terms(model: Model | Fit | None) -> Free:
    """The usual free parameters, and those by which this model departs from the plainest of its kind."""
    if not isinstance(model, Model):
        return list(model.params) if model else None
    plain = {f"decision.{field.name}": field.default for field in dataclasses.fields(model.decision)}
    departing = [
        path
        for name, value in model.parameters().items()
        if plain.get(path := name.partition("[")[0], value) not in (value, dataclasses.MISSING)
    ]
    if model.task.duration is not None:  # RTs alone tell such times.
        departing = [name for name in departing if not name.startswith("decision.non_decision")]
    return [DEFAULT, *departing]


def _each(result: Fit | Fits) -> Mapping[Hashable, Fit]:
    return result if isinstance(result, Fits) else {"all": result}


def _on_equal_terms(fits: dict[str, Fit]) -> dict[str, Fit]:
    """The fits with the cuts and outliers of the best, since those alone would change a likelihood."""
    best = min(fits.values(), key=lambda each: each.bic).peak.problem
    equal = dict(fits)
    for name, each in fits.items():
        problem = each.peak.problem
        trials = problem.trials
        if not np.array_equal([trials.row, trials.kind], [best.trials.row, best.trials.kind]):
            raise ValueError(
                f"The model {name!r} scores other observations than its rivals, such as choices without their RTs "
                "or ratings, so their likelihoods cannot be compared; give all models the same task"
            )
        if (problem.cuts, problem.outliers) == (best.cuts, best.outliers):
            continue
        # A cut may hold in a condition that only the best model tells apart.
        pairs, condition = np.unique([trials.condition, best.trials.condition], axis=1, return_inverse=True)
        conditions = tuple(trials.conditions[own] | best.trials.conditions[other] for own, other in pairs.T)
        trials = replace(trials, conditions=conditions, condition=condition.ravel())
        equal[name] = each.refitted(replace(problem, trials=trials, cuts=best.cuts, outliers=best.outliers))
    return equal


def _held_out(job: tuple[str, Fit, np.ndarray]) -> np.ndarray:
    """The log likelihood of the trials that are held out, at the estimates from the others."""
    _, result, held = job
    problem, optimum = result.peak
    scores = problem.likelihood(result.resolution)
    found = maximise(lambda values: scores(values)[~held], problem.space, optimum.point, tolerance=1e-3)
    logs = scores(problem.space.values(found.point))[held]
    return np.where(logs == IMPOSSIBLE, -np.inf, logs)
