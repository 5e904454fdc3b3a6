"""A twin's choices and RTs, and what its neurons show on each trial."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.seeds import new_seed
from lipsim.model import Model
from lipsim.simulation import simulate
from lipsim.theory.belief.odds import prior_log_odds

from ..neurons.behaviour import Behaviour, with_coherence
from .paths import KNOTS, Paths
from .rivals import Rival, Shown, Walks, show

_DT = 0.002
_FEWEST_PATHS = 4000  # Rivals take diffusion's mean and SD from the paths themselves.
_MOST_PATHS = 16_000  # At a time, which bounds the memory.
_STRENGTHS = 16  # Drifts that are told apart in each subject.
_NOT_TWINNED = ["confidence", "clock_zero"]


class Decider:
    """Decides a recording's trials anew. `labelled` is its trial table with the subjects of `behaviour`.

    model: for each trial, its place in `models`, or −1 if it stays as it was.
    condition: for each trial, a number that those of one subject and about one drift share.
    """

    def __init__(self, behaviour: Behaviour, real: pd.DataFrame, labelled: pd.DataFrame) -> None:
        self.real = real
        labelled = with_coherence(labelled)
        anew = np.isin(np.arange(len(real)), behaviour.design(labelled).row)
        if "stim_on" in real and "stop" in real:  # Without an onset, nothing places the response in the span.
            anew &= (real["stim_on"].notna() | real["stop"].isna()).to_numpy()
        self.models: list[Model] = []
        self.model = np.full(len(real), -1)
        for subject, rows in behaviour.subjects(labelled):
            self.model[rows[anew[rows]]] = len(self.models)
            self.models.append(behaviour.models[subject])
        self.stimuli = _stimuli(labelled, self.models[0])
        self.drift = np.zeros(len(real))
        for number, model in enumerate(self.models):
            rows = np.flatnonzero(self.model == number)
            self.drift[rows] = _drifts(model, self.stimuli.iloc[rows])
        rank = pd.Series(self.drift).groupby(self.model).rank(method="min", pct=True).to_numpy()
        self.condition = np.where(anew, self.model * _STRENGTHS + np.ceil(rank * _STRENGTHS), -1).astype(int)

    def decide(self, rows: np.ndarray, mechanism: Rival, random: Generator) -> tuple[pd.DataFrame, Shown]:
        """These real trials with new choices and RTs, and what each shows. Rows may repeat."""
        results = []
        signal, common = (_blank(len(rows)) for _ in range(2))
        mirrored = True
        for number, model in enumerate(self.models):
            own = np.flatnonzero(self.model[rows] == number)
            # Every part has trials from the whole session.
            parts = -(-len(own) // _MOST_PATHS)
            for places in (own[first::parts] for first in range(parts)):
                table, shown = self._simulate(model, rows[places], mechanism, random)
                results.append(table.set_axis(places))
                _put(signal, places, shown.signal)
                if shown.common is not None:
                    _put(common, places, shown.common)
                    mirrored = False
        trials = self.real.iloc[rows].drop(columns=_NOT_TWINNED, errors="ignore").reset_index(drop=True)
        if "duration" not in self.stimuli:
            trials = trials.drop(columns="go", errors="ignore")
        if results:
            _enter(trials, pd.concat(results))
        return trials, Shown(signal, None if mirrored else common)

    def _simulate(
        self, model: Model, rows: np.ndarray, mechanism: Rival, random: Generator
    ) -> tuple[pd.DataFrame, Shown]:
        wanted = len(rows)
        if mechanism is not None:
            rows = np.resize(rows, max(wanted, _FEWEST_PATHS))
        stimuli = self.stimuli.iloc[rows].reset_index(drop=True)
        made = simulate(model, stimuli, seed=new_seed(random), dt=_DT, truth=True, progress=False)
        paths = Paths.of(made.truth["x"])
        if mechanism is None:
            return made.trials, Shown(paths)
        reached = np.empty(len(rows), bool)
        for variant, own in model.split(made.trials):
            reached[own] = np.abs(paths.end[own]) >= variant.decision.heights(paths.time[own]) - 1e-5
        return made.trials[:wanted], show(mechanism, Walks.of(paths, self.drift[rows], reached), random)


def _stimuli(trials: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The columns that a simulation needs. `duration` is there if the experimenter ended any trial."""
    table = trials.filter(list(dict.fromkeys(["coherence", "prior", "sure_offered", *model.levels()])))
    table = table.fillna({"prior": 0.5, "sure_offered": False})
    times = trials.reindex(columns=["rt", "duration", "stim_on", "stim_off"])
    duration = times["duration"] if "duration" in trials else times["stim_off"] - times["stim_on"]
    if model.task.duration is None:
        mixed = "duration" in trials or times["rt"].isna().all()
        duration = duration.where(times["rt"].isna() & (trials["outcome"] != "timeout") & mixed)
    if model.task.duration is not None or duration.notna().any():
        table["duration"] = duration.where(duration > 0)
    return table


def _drifts(model: Model, stimuli: pd.DataFrame) -> np.ndarray:
    drift = np.empty(len(stimuli))
    prior = prior_log_odds(np.asarray(stimuli.get("prior", np.full(len(stimuli), 0.5))))
    for variant, rows in model.split(stimuli):
        bias = variant.decision.drift_bias + variant.decision.prior_drift * prior[rows]
        drift[rows] = variant.evidence.k * stimuli["coherence"].to_numpy()[rows] + bias
    return drift


def _blank(trials: int) -> Paths:
    return Paths(np.zeros((trials, KNOTS), np.float32), np.zeros(trials), np.zeros(trials), np.ones(trials))


def _put(whole: Paths, places: np.ndarray, part: Paths) -> None:
    for into, values in zip(whole, part, strict=True):
        into[places] = values[: len(places)]


def _enter(trials: pd.DataFrame, new: pd.DataFrame) -> None:
    """Write simulated results into their rows of real trials, on the real trials' clocks."""
    old = trials.loc[new.index]
    if "correct" in old:  # At 0% coherence, the same target is rewarded.
        known = old["correct"].notna() & (new["coherence"] == 0) & new["correct"].notna()
        new.loc[known, "correct"] = ((new["choice"] == old["choice"]) == (old["correct"] == 1))[known] * 1.0
    for name in trials.columns.intersection(["choice", "correct", "outcome"]):
        trials.loc[new.index, name] = new[name].astype(trials[name].dtype)
    if "duration" in new:  # A set duration keeps its timing.
        new = new[new["duration"].isna()]
        old = old.loc[new.index]
    onset = old.get("stim_on", 0.0)
    # The simulated stimulus goes off at the response or the deadline. A timeout is recorded until then.
    times = {"rt": new["rt"], "response": onset + new["rt"], "stim_off": onset + new["stim_off"]}
    if "stop" in old and "rt" in old:
        after = old["stop"] - onset - old["rt"]
        stop = times["stim_off"] + after.fillna(after.median()) * new["rt"].notna()
        times["stop"] = stop.clip(lower=old.get("start"))
    for name in trials.columns.intersection(list(times)):
        trials.loc[new.index, name] = times[name].round(6)
