"""A model and a starting point drawn from the data, so that a fit does not depend on the user's guess."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from lipsim.model import By, Decision, Diffusion, Dots, Gaussian, Model, Race, TwoChoice, Uniform
from lipsim.model.parameters import Rough
from lipsim.recording import Recording
from lipsim.theory.belief.observer import SURE
from lipsim.theory.belief.odds import log_odds
from lipsim.theory.solvers import check_solvable
from lipsim.theory.varying.stimuli import is_discrete, varying_events

from ..likelihoods.observations import Observations
from ..likelihoods.probabilities import slots
from ..likelihoods.ratings import UNRATED
from ..likelihoods.response import Response
from ..likelihoods.timeout import Timeout
from ..likelihoods.wager import Wager
from .parameters import ended_trials, plain_fields
from .varying import counting_model, task_showing

_PRODUCTS = np.geomspace(0.1, 300, 30)  # Of k and the bound.
_STIMULI = ("stimulus", "condition", "contrast", "difficulty")
MOST_LABELS = 12
"""A column with more values than this is no set of conditions."""

_FAST_SHARES = np.array([0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15])


class SuggestedModel(Model):
    """A model that lipsim chose and the user did not, so that a fit may change its form."""


def default_model(rec: Recording, by: str | None = None) -> Model:
    """Flat bounds and Gaussian evidence, with the recording's task. Its values are only a start for `fit`.

    Without a coherence the task is `TwoChoice`. A sure target adds a criterion, and unequal priors add a bias
    that grows with time. With timeouts the deadline is the longest RT, of each level of the column `by` if given.
    More than two targets get a `Race` of independent accumulators.
    """
    try:
        task = Model.from_toml(rec.attrs["model"]).task
    except (KeyError, ValueError):  # A real recording, or one whose model needs a class that is not defined.
        task = task_showing(rec, _task(rec, by))
    if is_discrete(task):
        plainest = counting_model(task)
        return SuggestedModel(task, plainest.evidence, plainest.decision)
    uneven = (
        isinstance(task, Dots) and "prior" in rec.trials and (np.abs(rec.trials["prior"] - 0.5) > 0).any()
    )
    criterion = None if task.sure_target is None else 0.6
    decision: Decision = Diffusion(0.8, non_decision=0.3, criterion=criterion, prior_growth=0.05 * uneven)
    if task.n_targets > 2:  # Without a shared drift, all accumulators could wander low for a long time.
        decision = Race(0.8, drift_bias=0.5, start_drop=0.1 * isinstance(task.targets, By), non_decision=0.3)
    check_solvable(task, decision)
    return SuggestedModel(task, Gaussian(k=10 if isinstance(task, Dots) else max(task.coherences)), decision)


def _task(rec: Recording, by: str | None) -> Dots | TwoChoice:
    table = rec.trials.reindex(columns=["coherence", "rt", "duration", "stim_on", "stim_off", "outcome"])
    coherences = table["coherence"].abs().dropna()
    if coherences.nunique() > 20:
        coherences = coherences.quantile((np.arange(8) + 0.5) / 8)
    durations = table["duration"].fillna(table["stim_off"] - table["stim_on"])
    duration = _spread(durations[durations > 0]) if table["rt"].isna().all() else None
    deadline = None
    if (table["outcome"] == "timeout").any() and table["rt"].notna().any():
        deadline = table["rt"].max()  # A timeout outlasted at least the slowest response.
        if by in rec.trials:
            slowest = table["rt"].groupby(rec.trials[by], observed=True).max()
            deadline = By(str(by), slowest.fillna(deadline).to_dict())
    if coherences.empty:
        return TwoChoice(_stimulus(rec.trials), duration, deadline)
    targets = (
        np.unique(rec.trials["n_targets"].dropna()).astype(int).tolist() if "n_targets" in rec.trials else [2]
    )
    task = Dots(
        tuple(np.unique(coherences)), duration, deadline, targets=targets if targets[1:] else targets[0]
    )
    if "sure_offered" in rec.trials and (share := rec.trials["sure_offered"].astype(float).mean()) > 0:
        # The sure target's reward is not recorded, and does not enter the likelihood.
        length = duration or _spread(durations[durations > 0])
        return task.replace({"duration": length, "deadline": None, "sure_target": 0.8, "sure_share": share})
    return task


def _stimulus_columns(trials: pd.DataFrame) -> list[str]:
    return [name for wanted in _STIMULI for name in trials.columns if name.casefold() == wanted]


def with_a_drift_for_each_label(model: Model, rec: Recording) -> Model:
    """The default model, whose drift is a `By` if the stimulus is known only by labels, such as easy and hard."""
    task = model.task
    if (
        not isinstance(task, TwoChoice)
        or task.stimulus not in (None, "correct")
        or varying_events(rec.events)
    ):
        return model
    ended = ended_trials(rec.trials)
    for name in _stimulus_columns(ended):
        if 1 < ended[name].nunique() <= MOST_LABELS and ended[name].notna().all():
            return model.replace({"evidence.k" if task.stimulus else "decision.drift_bias": By(name)})
    return model


def _stimulus(trials: pd.DataFrame) -> str | None:
    """What the drift follows in a table without a coherence."""
    for name in _stimulus_columns(trials) if "choice" in trials else ():
        if trials[name].dtype.kind in "fi" and trials[name].min() < 0 < trials[name].max():
            return name
    if "correct" not in trials or trials["correct"].isna().all():
        return None
    sides = (trials["choice"] == trials["correct"])[trials["correct"].notna()] if "choice" in trials else None
    return "correct" if sides is None or sides.nunique() > 1 else None


def _spread(durations: pd.Series) -> float | Uniform | None:
    if durations.empty:
        return None
    return Uniform(durations.min(), durations.max()) if durations.nunique() > 1 else durations.min()


class Guesses:
    """Starting values for the parameters in `free`. With `robust`, the fastest RTs may be outliers."""

    def __init__(self, model: Model, free: Sequence[str], trials: Observations, robust: bool) -> None:
        parameters = model.parameters()
        ranges = model.limits()
        self.given = np.array([parameters[name] for name in free])
        self._hints = [ranges[name].search.start for name in free]
        self._decision = model.decision.variants()[0]
        self._wagers = trials.of(Wager).any()
        self._rts = np.sort(trials.time[trials.of(Response)])
        conditions = trials.split()
        self._slots = [slots(model, free, levels) for levels, _ in conditions]
        self._flat = [_Flat(trials.take(rows), robust) for _, rows in conditions]
        self._coherences = model.task.coherences
        found = (re.fullmatch(r"criterion_(\d+)", field) for field in plain_fields(model, free))
        self._criteria = {index: int(match[1]) for index, match in enumerate(found) if match}

    def values(self, delay: float | None = None, sd: float | None = None, accuracy: float = 1) -> np.ndarray:
        """Each as a flat-bound model would have it, averaged over the conditions that share it.

        delay, sd: a non-decision time and its spread, in place of the usual guesses.
        accuracy: a factor on the product of k and the bound.
        """
        total, count = np.zeros((2, len(self.given)))
        for own, flat in zip(self._slots, self._flat, strict=True):
            rough = flat.rough(delay, sd, accuracy)
            criteria = flat.criteria(rough, self._coherences) if self._criteria else np.empty(0)
            rough = self._decision.resembling(rough)
            for index in own.values():
                hint = self._hints[index]
                if index in self._criteria and len(criteria):
                    total[index] += criteria[self._criteria[index] - 1]
                else:
                    total[index] += hint(rough) if hint else self.given[index]
                count[index] += 1
        return np.where(count > 0, total / np.maximum(count, 1), self.given)

    def others(self) -> Iterator[tuple[np.ndarray, float | None]]:
        """A start near each further peak that such data tend to have, and any share of outliers that goes with it."""
        if self._wagers:  # The bound may be low, or high.
            yield self.values(accuracy=2.5), None
        if len(self._rts):  # Errors may be decisions, or outliers.
            yield self.values(0.7 * self._rts[len(self._rts) // 25], accuracy=4), 0.15
        # RTs may vary with either of their parts.
        if len(self._rts) and (self.values(sd=1) != self.values()).any():
            early, third, late = np.quantile(self._rts, [0.25, 0.35, 0.75])
            yield self.values(third, (late - early) / 2), None
            # Or hardly with the decision at all.
            first, middle, last = np.quantile(self._rts, [0.01, 0.45, 0.95])
            yield self.values(middle, min(last - first, 1.9 * middle) / 3), None

    def delays(self, found: float) -> np.ndarray:
        """Non-decision times that would leave various shares of the RTs to the outliers."""
        fast = self._rts[(_FAST_SHARES * len(self._rts)).astype(int)]
        # The first decisions take a small part of the typical one's time.
        lead = 0.12 * max(self._rts[len(self._rts) // 2] - found, 0)
        return np.maximum(np.append(fast - lead, fast[0] - 2 * lead), 0)


class _Flat:
    """Accuracy gives k·bound, the fastest RTs the non-decision time, and the mean RT then the bound."""

    def __init__(self, trials: Observations, robust: bool) -> None:
        some = trials.take(np.arange(0, len(trials), 1 + len(trials) // 500))
        some = some.take(~some.of(Timeout) & (some.choice != SURE))
        largest = np.abs(trials.coherence).max()
        # A stimulus that is no coherence may be in any unit.
        self._unit = largest if largest > 1 or 0 < largest < 0.01 else 1.0
        strength = np.abs(some.coherence) / self._unit + 1e-9
        toward = np.sign(some.coherence) @ ((some.targets * some.choice - 1) / (some.targets - 1))
        self._rated = some.take(some.rating != UNRATED)
        expected = np.tanh(np.outer(_PRODUCTS, strength)).sum(axis=1)
        self._product = float(np.interp(toward, expected, _PRODUCTS))
        rts = np.sort(trials.time[trials.of(Response)])
        self._timed = bool(len(rts) and len(some))
        if self._timed:
            self._delay = 0.8 * rts[len(rts) // 25 if robust else 0]
            self._typical = np.minimum(rts, rts[len(rts) * 9 // 10]).mean()
            self._strength = strength
        else:
            self._delay = 0.3
            self._typical = np.median(trials.time)

    def criteria(self, rough: Rough, coherences: Sequence[float]) -> np.ndarray:
        """Those at which the rough model would give each rating as often as the subject did."""
        trials = self._rated
        if not len(trials):
            return np.empty(0)
        time = np.maximum(trials.time - rough.non_decision * trials.timed, 0.01)
        wander, noise = np.random.default_rng(0).normal(size=(2, len(trials)))
        free = np.abs(rough.k * trials.coherence * time + np.sqrt(time) * wander)
        x = np.where(trials.timed, rough.bound, np.minimum(free, rough.bound))
        below = np.bincount(trials.rating, minlength=trials.ratings).cumsum()[:-1] / len(trials)
        apart = 0.02 * np.arange(len(below))  # A rating may never have been given.
        return np.quantile(log_odds(x, time, rough.k, coherences) + 0.7 * noise, below) + apart

    def rough(self, delay: float | None, sd: float | None, accuracy: float) -> Rough:
        delay = self._delay if delay is None else delay
        product = accuracy * self._product
        if self._timed:
            scaled = product * self._strength
            speedup = (np.tanh(scaled) / scaled).sum() / len(scaled)
            bound = (max(self._typical - delay, 0.01) / speedup) ** 0.5
        else:
            bound = accuracy * self._typical**0.5
        return Rough(product / bound / self._unit, bound, delay, delay / 12 if sd is None else sd)
