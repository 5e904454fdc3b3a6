"""The diffusion under which units are fitted, and what it says about each trial."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from lipsim._support.messages import suggest
from lipsim.analysis import NotApplicable
from lipsim.model import By, Model
from lipsim.recording import Recording
from lipsim.theory.belief.observer import SURE, Observer, uses_prior
from lipsim.theory.belief.odds import prior_log_odds
from lipsim.theory.filter.ends import Ending

from ..fitting.maximum_likelihood import fit
from ..fitting.parameters import Free
from ..fitting.results import Fit, behaviour_only
from ..fitting.starting import default_model
from ..likelihoods.checks import check_steady
from ..likelihoods.observations import observe
from ..likelihoods.probabilities import Probabilities
from ..likelihoods.response import Response
from ..likelihoods.timeout import Timeout

_FEWEST_OF_A_SUBJECT = 100  # One with fewer trials gets the pooled fit.
_MOST_LABELS = 12
_LEAST_DENSITY = 1e-5  # Per second. An RT less likely than this is an outlier, however few there are.


@dataclass(frozen=True)
class Design:
    """A value for each trial that the diffusion covers. `row` is its place in the trial table.

    group: indexes `observers`. Trials of one group differ only in their drift.
    time: the RT, deadline or duration, according to `ending`. An outlier's ending is unknown.
    """

    observers: tuple[Observer, ...]
    row: np.ndarray
    group: np.ndarray
    coherence: np.ndarray
    ending: np.ndarray
    choice: np.ndarray
    time: np.ndarray

    def take(self, index: np.ndarray) -> Self:
        return type(self)(self.observers, *(getattr(self, field.name)[index] for field in fields(self)[1:]))


@dataclass(frozen=True)
class Behaviour:
    """Each subject's diffusion. The key None has that of all subjects together.

    fits: those that were fitted, by the same keys.
    condition: the trial column whose labels stand in for coherences, if any.
    """

    models: dict[Hashable, Model]
    fits: dict[Hashable, Fit]
    condition: str | None

    @classmethod
    def of(
        cls, rec: Recording, model: Model | Fit | None, free: Free, condition: str | None, latency: float = 0
    ) -> Self:
        """Fit a recording's choices and RTs, with a non-decision time of at least `latency`."""
        check_steady(rec)
        condition = _condition(rec.trials, condition)
        if isinstance(model, Fit):
            return cls({None: behaviour_only(model.model)}, {None: model}, condition)
        if model is not None and free is not None and not len(free):
            return cls({None: behaviour_only(model)}, {}, condition)
        trials = _with_coherence(rec.trials)
        table = Recording.assemble(trials, attrs=rec.attrs)
        start = behaviour_only(model) if model else default_model(table)
        if condition and not isinstance(start.evidence.k, By):
            labels = trials[condition].dropna().unique()
            start = start.replace({"evidence.k": By(condition, dict.fromkeys(labels, start.evidence.k))})
        limits = {"decision.non_decision": (latency, 10.0)} if latency else None
        fits: dict[Hashable, Fit] = {None: fit(start, table, free, pool=True, limits=limits)}
        pooled = fits[None]
        if "subject" in trials and trials["subject"].nunique() > 1 and "subject" not in start.levels():
            for subject, own in trials.groupby("subject", observed=True):
                if len(own) >= _FEWEST_OF_A_SUBJECT:
                    fits[subject] = fit(
                        pooled.model, own.reset_index(drop=True), list(pooled.params), limits=limits
                    )
        return cls({subject: each.model for subject, each in fits.items()}, fits, condition)

    def model(self) -> Model:
        """One Model, in which what differs between subjects is a `By`. What already is one stays pooled."""
        apart = {subject: each.parameters() for subject, each in self.models.items() if subject is not None}
        names = [name for name in self.fits[None].params if "[" not in name] if apart else []
        return self.models[None].replace(
            {name: By("subject", {subject: own[name] for subject, own in apart.items()}) for name in names}
        )

    def subjects(self, trials: pd.DataFrame) -> Iterator[tuple[Hashable, np.ndarray]]:
        """Each key of `models` that these trials need, with its rows."""
        left = np.ones(len(trials), bool)
        for subject in self.models:
            if subject is not None and "subject" in trials and (own := trials["subject"] == subject).any():
                left &= ~own.to_numpy(bool)
                yield subject, np.flatnonzero(own)
        if left.any():
            yield None, np.flatnonzero(left)

    def design(self, trials: pd.DataFrame) -> Design:
        trials = _with_coherence(trials)
        observers: list[Observer] = []
        parts = []
        for subject, rows in self.subjects(trials):
            model = self.models[subject]
            seen = observe(model, trials.iloc[rows])
            ending = np.select(
                [seen.of(Response), seen.of(Timeout)], [Ending.RESPONSE, Ending.TIMEOUT], Ending.FORCED
            )
            unlikely = Probabilities(model, [], seen, 1.0)([]) < self._least_density(subject)
            ending[(unlikely & seen.timed) | (seen.choice == SURE)] = Ending.UNKNOWN
            group = np.empty(len(seen), int)
            for number, levels in enumerate(seen.conditions):
                variant = model.at(levels)
                priors = np.where(uses_prior(variant, reports=False), np.nan_to_num(seen.prior, nan=0.5), 0.5)
                for prior in np.unique(priors[seen.condition == number]):
                    group[(seen.condition == number) & (priors == prior)] = len(observers)
                    observers.append(Observer(variant, float(prior_log_odds(prior))))
            parts.append((rows[seen.row], group, seen.coherence, ending, seen.choice, seen.time))
        return Design(tuple(observers), *(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _least_density(self, subject: Hashable) -> float:
        """Below this, a choice and RT are more likely to be an outlier."""
        result = self.fits.get(subject)
        if result is None or not result.outlier_share or result.model.task.duration is not None:
            return _LEAST_DENSITY
        return max(result.outlier_share / (2 * np.ptp(result.outlier_range)), _LEAST_DENSITY)

    def scale_error(self, subject: Hashable, trials: pd.DataFrame) -> float:
        """The relative standard error of the bound at a typical decision time, which every gain inherits."""
        result = self.fits.get(subject)
        if result is None or result.model.task.duration is not None:
            return 0.0
        rt = trials["rt"].median()

        def log_height(model: Model) -> float:
            rules = [each.decision for each in model.variants()]
            return np.mean([np.log(rule.heights([max(rt - rule.non_decision, 0)]) + 1e-3) for rule in rules])

        # A step of 0.1% is small, and inward from a limit of zero.
        steps = {
            name: 1e-3 * value
            for name, value in result.params.items()
            if "bound" in name or name.endswith("non_decision")
        }
        slopes = np.array(
            [
                (log_height(result.model.replace({name: value + steps[name]})) - log_height(result.model))
                / steps[name]
                if steps.get(name)
                else 0.0
                for name, value in result.params.items()
            ]
        )
        return float(np.sqrt(max(slopes @ np.nan_to_num(result.covariance, posinf=0, neginf=0) @ slopes, 0)))


def _with_coherence(trials: pd.DataFrame) -> pd.DataFrame:
    """Without a coherence, the stimulus is ±1, toward the correct choice."""
    if "coherence" in trials and trials["coherence"].notna().any():
        return trials
    if "correct" not in trials or "choice" not in trials:
        raise NotApplicable(
            "The drift needs to know the stimulus; add the trial column 'coherence', or 'correct' beside 'choice'"
        )
    return trials.assign(coherence=(2 * trials["choice"] - 1) * (2 * trials["correct"].astype(float) - 1))


def _condition(trials: pd.DataFrame, name: str | None) -> str | None:
    """The named column. Without one, or a coherence, it is the label that best predicts accuracy."""
    if name is not None and name not in trials:
        raise ValueError(
            f"There is no trial column {name!r} to take as the condition; {suggest(name, trials)}"
        )
    if name is not None or _with_coherence(trials) is trials:
        return name
    chances = {}
    for column in trials.columns.difference(
        ["subject", "session", "outcome", "choice", "correct", "confidence"]
    ):
        if 2 <= trials[column].nunique() <= _MOST_LABELS and trials[column].notna().all():
            table = pd.crosstab(trials[column], trials["correct"])
            # A column such as the reward gives accuracy away, and is no condition.
            if (table > 0).sum(axis=1).max() > 1:
                chances[column] = chi2_contingency(table).pvalue
    best = min(chances, key=chances.__getitem__, default=None)
    return best if best is not None and chances[best] < 1e-3 else None
