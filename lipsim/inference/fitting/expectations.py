"""What a model expects of given trials: their choices and RT distributions, whatever its solver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lipsim.model import LONGEST_DECISION, Distribution, Model, TwoChoice
from lipsim.recording import Recording
from lipsim.recording.recording import with_row_labels
from lipsim.recording.trials import RESULT_COLUMNS
from lipsim.theory.belief.observer import SURE
from lipsim.theory.varying.stimuli import varying_events

from ..likelihoods.cuts import Cut, windows
from ..likelihoods.forced import Forced
from ..likelihoods.observations import Observations, observe
from ..likelihoods.probabilities import Probabilities
from ..likelihoods.response import RespondedBy
from ..likelihoods.wager import Wager
from .problem import RESOLUTIONS

_AT_ONCE = 500  # Trials whose RT distributions are held together.


@dataclass(frozen=True)
class Expectations:
    """`slow` is an RT that few trials exceed. RTs are followed closely up to there, and to six times as long."""

    model: Model
    slow: float
    cuts: Sequence[Cut] = ()

    @property
    def times(self) -> np.ndarray:
        tail = np.geomspace(self.slow, max(min(6 * self.slow, LONGEST_DECISION), self.slow), 60)
        return np.append(np.linspace(0, self.slow, 240, endpoint=False), tail)

    def _ask(self, asked: Observations) -> np.ndarray:
        return Probabilities(self.model, [], asked, RESOLUTIONS[1])([])

    def outcomes(self, trials: Observations) -> np.ndarray:
        """[trial, outcome]: the probability of choice 0, choice 1 and the sure target, given a response."""
        shares = np.zeros((len(trials), SURE + 1))
        if len(timed := np.flatnonzero(trials.timed)):
            shares[timed, :2] = self.responded(trials.take(timed), self.times[[0, -1]])[..., 1]
        for term in (Forced, Wager):
            if len(own := np.flatnonzero(trials.of(term))):
                rows = own.repeat(len(term.outcomes))
                asked = trials.asking(rows, term, np.tile(term.outcomes, len(own)), trials.time[rows])
                shares[own, : len(term.outcomes)] = self._ask(asked).reshape(len(own), -1)
        return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)

    def responded(self, trials: Observations, times: np.ndarray | None = None) -> np.ndarray:
        """[trial, choice, time]: the probability of that choice by then, given a response that passed the cuts."""
        times = self.times if times is None else times
        low, high = windows(self.cuts, trials)
        for levels, rows in trials.split():
            high[rows] = np.minimum(high[rows], self.model.task.at(levels).deadline or np.inf)
        clipped = np.clip(times, low[:, None], high[:, None]).repeat(2, axis=0).ravel()
        rows = np.arange(len(trials)).repeat(2 * len(times))
        choice = np.tile(np.repeat([0, 1], len(times)), len(trials))
        reached = self._ask(trials.asking(rows, RespondedBy, choice, clipped)).reshape(len(trials), 2, -1)
        reached = reached - reached[..., :1]
        return reached / np.maximum(reached[..., -1:].sum(axis=1, keepdims=True), 1e-300)

    def ratings(self, trials: Observations) -> np.ndarray:
        """[trial, rating]: the probability of each rating, given the trial's choice and its RT or duration."""
        steps = np.arange(trials.ratings)
        asked = trials.take(np.arange(len(trials)).repeat(len(steps)))
        joint = (
            self._ask(replace(asked, rating=np.tile(steps, len(trials)))).reshape(len(trials), -1) + 1e-300
        )
        return joint / joint.sum(axis=1, keepdims=True)

    def mean_rts(self, trials: Observations) -> np.ndarray:
        parts = np.array_split(np.arange(len(trials)), len(trials) // _AT_ONCE + 1)
        waiting = (1 - self.responded(trials.take(rows)).sum(axis=1) for rows in parts)
        return np.concatenate([np.trapezoid(each, self.times) for each in waiting])


def typical(trials: Observations, count: int) -> Observations:
    """So many trials, spread evenly over the stimuli and regressors of them all."""
    keys = [trials.regressors[name] for name in trials.regressors.dtype.names or ()]
    order = np.lexsort([trials.time * ~trials.timed, *keys, trials.coherence])
    return trials.take(order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])


def predicted_trials(
    model: Model, rec: Recording | pd.DataFrame, slow: float, by_accuracy: bool = False
) -> pd.DataFrame:
    """See `Fit.predict`. `by_accuracy` is as in `Observations`."""
    rec, index = with_row_labels(rec)
    given = rec.trials
    if model.task.duration is not None and "duration" not in given and {"stim_on", "stim_off"} <= {*given}:
        given = given.assign(duration=given["stim_off"] - given["stim_on"])  # As a fit reads it.
    if isinstance(model.task.duration, Distribution) and "duration" not in given:
        raise ValueError("The task's durations vary; give the trials a column `duration`")
    table = given.drop(columns=list(RESULT_COLUMNS), errors="ignore")
    set_duration = table.reindex(columns=["duration"])["duration"].notna()
    # Any results will do, since only the conditions are used.
    table = table.assign(choice=1, outcome="choice", rt=np.where(set_duration, np.nan, 1.0))
    table["correct"] = 1.0 if by_accuracy else (TwoChoice().strengths(given) + 1) / 2
    table = table.drop(columns=["choice"] * by_accuracy)
    if varying_events(rec.events):  # These say when the events begin, and how far they are known.
        times = given.reindex(columns=["stim_on", "rt"])
        table = table.assign(stim_on=times["stim_on"], rt=times["rt"].fillna(slow).mask(set_duration))
    trials = observe(model, table, selected=True, events=rec.events)
    expected = Expectations(model, slow)
    shares = expected.outcomes(trials)
    upper = shares[:, 1] / shares[:, :2].sum(axis=1)
    right = np.where(trials.coherence == 0, np.nan, np.where(trials.coherence > 0, upper, 1 - upper))
    if by_accuracy:
        right = upper
    found = pd.DataFrame({"p_choice": upper, "p_correct": right}, trials.row)
    if trials.timed.any():
        found.loc[trials.timed, "mean_rt"] = expected.mean_rts(trials.take(trials.timed))
    if trials.of(Wager).any():
        found["p_sure"] = shares[:, SURE]
    return found.reindex(range(len(index))).set_axis(index)
