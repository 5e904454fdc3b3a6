"""A twin's decisions: the diffusion fitted to a recording, and the paths that each rival lays over it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.jit import kernel
from lipsim._support.seeds import new_seed
from lipsim.analysis.core.grouping import group_rows
from lipsim.analysis.core.needs import NotApplicable, column_list, require
from lipsim.model import LIP, ExponentialBound, LinearBound, Model
from lipsim.recording import Recording
from lipsim.simulation.decisions.trial_group import prepare
from lipsim.simulation.spikes.signals import Signal
from lipsim.simulation.trials.timeline import trial_table
from lipsim.theory import predict
from lipsim.theory.belief.odds import prior_bias, prior_log_odds
from lipsim.theory.draws import Draws

from ..fitting.maximum_likelihood import fit
from ..fitting.results import Fit
from ..fitting.starting import default_model

STEP = 0.01
"""Twins' rates are averaged over steps this long."""

FEWEST_TRIALS = 50
_SUBSTEPS = 5  # Of the walk, in each STEP.
_DT = 0.002
_FREE = ["bound", "drift_bias", "non_decision", "non_decision_range"]  # Besides k and the prior's.
_FEWEST_PATHS = 8192  # In a bank, so that each decision time has paths within a few milliseconds of it.
_NEIGHBOURS = 12  # A trial draws from this many paths on each side of its decision time.
_QUANTILES = 16  # Of a trial's non-decision time.
_SHARES = 101  # Points in a decision at which paths are averaged.
_MEAN_DRAWS = 8  # Decision times over which a trial's expected signal is averaged.
_FEWEST_OF_A_CHOICE = 50


class Paths(NamedTuple):
    """Signals on the decision's clock, a value for each step. A path's last value holds until the saccade."""

    values: np.ndarray  # [step, 2]: the signal toward choice 1, and how far the bound has collapsed.
    begin: np.ndarray  # From here on, one value for each trial.
    length: np.ndarray
    sign: np.ndarray  # −1 mirrors the signal.


def decided(trials: pd.DataFrame) -> np.ndarray:
    """Which trials ended in a choice with an RT."""
    return ((trials["outcome"] == "choice") & trials["rt"].notna() & trials["coherence"].notna()).to_numpy()


def priors(trials: pd.DataFrame) -> np.ndarray:
    """Each trial's chance that choice 1 is correct, which is even unless stated."""
    return trials["prior"].fillna(0.5).to_numpy() if "prior" in trials else np.full(len(trials), 0.5)


def behaviour_groups(trials: pd.DataFrame, by: str | Sequence[str] | None) -> tuple[np.ndarray, pd.DataFrame]:
    """Each trial's group, and the groups' labels. Each group gets its own diffusion."""
    require(trials, "coherence", "choice")
    if "rt" not in trials or trials.loc[trials["outcome"] == "choice", "rt"].isna().any():
        raise NotApplicable("For the rivals, every choice needs its `rt`; select reaction-time trials")
    usual = [name for name in ("subject", "prior") if name in trials]
    # A prior with too many levels to fit each alone still acts, in proportion to its log odds.
    options = [usual, [name for name in usual if name != "prior"]] if by is None else [by]
    for columns in options:
        groups = group_rows(trials, column_list(columns, list(trials)))
        sizes = np.bincount(groups.index, decided(trials), max(len(groups), 1))
        if sizes.min() >= FEWEST_TRIALS:
            break
    else:
        labels = groups.table.iloc[sizes.argmin()].to_dict()
        found = f"{labels or 'the recording'} has {sizes.min():.0f}"
        remedy = "; select other trials, or pool them with by=[] (--pool)" if labels else ""
        raise NotApplicable(f"A twin needs {FEWEST_TRIALS} choices with an RT, and {found}{remedy}")
    return groups.index, groups.table


def fit_behaviour(trials: pd.DataFrame, latency: float = 0.1) -> Fit:
    """The likelier of a linear and an exponential collapse, with a non-decision time of at least this latency."""
    rec = Recording.assemble(trials.assign(prior=priors(trials)).reset_index(drop=True))
    delays = {"decision.non_decision": latency + 0.15, "decision.non_decision_range": 0.2}
    start = default_model(rec).replace(delays)
    # A prior may move the start or the drift, or add a bias that grows. Where it is constant, `start` and
    # `drift_bias` stand for the first two.
    levels = set(rec.trials["prior"][decided(trials)])
    biases = ["start", "prior_growth", *(["prior_start", "prior_drift"] if len(levels) > 1 else [])]
    if levels == {0.5}:
        biases = []
        start = start.replace({"decision.prior_growth": 0})
    free = ["evidence.k", *(f"decision.{name}" for name in _FREE + biases)]
    limits = {"decision.non_decision": (latency, 100)}
    fits = [
        fit(start.replace({"decision.bound": bound}), rec, free, outliers=0.02, pool=True, limits=limits)
        for bound in (ExponentialBound(1.2, 1.0), LinearBound(1.2, 0.6))
    ]
    return max(fits, key=lambda each: each.log_likelihood)


def walk(
    model: Model, neurons: LIP, coherence: np.ndarray, seed: int, prior: np.ndarray | float = 0.5
) -> tuple[pd.DataFrame, Paths, np.ndarray]:
    """Simulate these trials: their table, what these neurons' mechanism shows on them, and their decision times."""
    table = pd.DataFrame({"coherence": coherence, "prior": prior})
    draws = Draws(seed, len(coherence))
    (condition,), _, rewarded = prepare(replace(model, neurons=neurons), table, None, draws, _DT)
    decisions = condition.run(slice(0, len(table)))
    signal = Signal(condition, table, draws)
    pieces = []
    length = decisions.steps.astype(np.int64) // _SUBSTEPS + 2
    for part in condition.parts(4096):
        steps = decisions.steps[part]
        begin = np.cumsum(steps + 1) - (steps + 1)
        fine = np.empty((begin[-1] + steps[-1] + 1, 1), np.float32)
        condition.run(part, fine, begin)
        signal.replace(part, fine, begin, steps)
        pieces.append(np.empty((length[part].sum(), 2), np.float32))
        _coarsen(fine.ravel(), begin, steps, condition.bounds.heights, pieces[-1])
    paths = Paths(np.concatenate(pieces), np.cumsum(length) - length, length, np.ones(len(table)))
    return trial_table(table, [condition], draws, decisions, rewarded, _DT), paths, decisions.steps * _DT


@kernel
def _coarsen(
    fine: np.ndarray, begin: np.ndarray, steps: np.ndarray, heights: np.ndarray, out: np.ndarray
) -> None:
    row = 0
    for trial in range(len(steps)):
        for step in range(steps[trial] // _SUBSTEPS + 2):
            signal = collapse = 0.0
            for n in range(step * _SUBSTEPS, (step + 1) * _SUBSTEPS):
                signal += fine[begin[trial] + min(n, steps[trial])]
                collapse += heights[0] - heights[min(n, steps[trial])]
            out[row, 0] = signal / _SUBSTEPS
            out[row, 1] = collapse / _SUBSTEPS
            row += 1


def join_paths(parts: Sequence[Paths]) -> Paths:
    """The trials of each, one after another."""
    values, _, length, sign = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Paths(values, np.cumsum(length) - length, length, sign)


class DecisionTimes:
    """A recording's own choices and RTs, with the decision times that could lie behind them.

    error: the uncertainty of each group's non-decision time.
    """

    def __init__(self, trials: pd.DataFrame, group: np.ndarray, fits: Sequence[Fit]) -> None:
        self.group = group
        self.models = [each.model for each in fits]
        self.coherence = trials["coherence"].to_numpy()
        self.choice = trials["choice"].to_numpy()
        self.rt = trials["rt"].to_numpy()
        self.prior = priors(trials)
        self.non_decision = np.array([model.decision.non_decision for model in self.models])
        self.spread = np.array([model.decision.non_decision_range for model in self.models])
        # A fit on a limit has no standard error, and none allows for the wrong shape of bound, so 0.5 s/√n
        # is added. Beyond 80 ms, drawn non-decision times would leave the fastest trials no decision.
        stated = np.nan_to_num([each.errors["decision.non_decision"] for each in fits], posinf=0)
        self.error = np.minimum(np.hypot(stated, 0.5 / np.sqrt([each.n for each in fits])), 0.08)
        self._places = np.empty((len(trials), _QUANTILES), np.float32)
        for number in np.unique(group):
            self._places[group == number] = self._place_in_spread(self.models[number], group == number)

    def _place_in_spread(self, model: Model, rows: np.ndarray) -> np.ndarray:
        """Quantiles of where each trial's non-decision time lay in its range, from −½ to ½, given its RT."""
        decision = model.decision
        places = (np.arange(2 * _QUANTILES) + 0.5) / (2 * _QUANTILES) - 0.5
        time = self.rt[rows, None] - decision.non_decision - decision.non_decision_range * places
        time = np.maximum(time, _DT)
        grid = np.linspace(_DT, time.max() + _DT, 2000)
        undrifted = {"decision.drift_bias": 0, "decision.prior_drift": 0, "task.deadline": None}
        prior = self.prior[rows].mean()
        unbiased = predict(model.replace(undrifted | {"task.prior": prior}))
        densities = np.log(np.maximum(unbiased.crossing_density(0, [[0], [1]], grid), 1e-30))
        lower, upper = (np.interp(time, grid, each) for each in densities)
        logs = np.where(self.choice[rows, None] == 1, upper, lower)
        # Girsanov's factor turns the density without drift into that with any.
        bias = decision.drift_bias + decision.prior_drift * prior_log_odds(self.prior)
        drift = (model.evidence.k * self.coherence + bias)[rows, None]
        travelled = (2 * self.choice[rows, None] - 1) * decision.heights(time)
        if decision.prior_growth:
            travelled -= decision.prior_growth * prior_log_odds(prior) * prior_bias(model, time)
        logs += drift * travelled - drift**2 * time / 2
        mass = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
        levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        return places[np.column_stack([(mass < level * mass[:, -1:]).sum(axis=1) for level in levels])]

    def times(self, random: Generator, shift: float = 0.0, widening: float = 0.0) -> np.ndarray:
        """A draw of every decision time, with the non-decision time and its range moved by so many `error`s."""
        place = self._places[np.arange(len(self.rt)), random.integers(_QUANTILES, size=len(self.rt))]
        middle = self.non_decision + shift * self.error
        spread = np.abs(self.spread + widening * self.error)
        return self.rt - middle[self.group] - spread[self.group] * place


class PathBank:
    """Simulated paths of one rival, from which to draw those of a recording's trials.

    Given its choice and decision time, a path does not depend on the drift. With no other bias the two
    choices also mirror each other, so any path of the right length serves a trial. With a start off centre, or
    a bias that grows, each choice has its own set of paths.
    """

    def __init__(self, decisions: DecisionTimes, neurons: LIP, random: Generator) -> None:
        self._decisions = decisions
        parts = []
        durations = []
        for number, model in enumerate(decisions.models):
            rows = np.flatnonzero(decisions.group == number)
            rows = np.resize(rows, max(len(rows), _FEWEST_PATHS))
            unhurried = model.replace({"task.deadline": None})
            seed = new_seed(random)
            _, paths, time = walk(unhurried, neurons, decisions.coherence[rows], seed, decisions.prior[rows])
            parts.append(paths)
            durations.append(time + _DT * (random.random(len(time)) - 0.5))  # So that ties all get used.
        values, begin, length, _ = join_paths(parts)
        times = np.concatenate(durations)
        toward = np.copysign(1.0, values[begin + length - 1, 0], dtype=float)
        group = np.repeat(np.arange(len(parts)), [len(time) for time in durations])
        # The set of paths for each [group, choice]. A choice too rare to have its own shares the other's.
        rules = [model.decision for model in decisions.models]
        biased = [bool(rule.start or rule.prior_start or rule.prior_growth) for rule in rules]
        rarer = np.bincount(2 * group + (toward > 0), minlength=2 * len(parts)).reshape(-1, 2).min(axis=1)
        apart = np.array(biased) & (rarer >= _FEWEST_OF_A_CHOICE)
        sets = np.column_stack([np.ones(len(parts), int), apart]).cumsum().reshape(-1, 2) - 1
        self._set = sets[decisions.group, decisions.choice.astype(int)]
        path_set = sets[group, (toward > 0).astype(int)]
        order = np.lexsort((times, path_set))
        sizes = np.bincount(path_set)
        self._first = sizes.cumsum() - sizes
        self._last = sizes.cumsum() - 1
        self._times = times[order]
        self._paths = Paths(values, begin[order], length[order], toward[order])  # All end in choice 1.

    def _nearest(self, time: np.ndarray, offset: np.ndarray | int = 0) -> np.ndarray:
        """For each trial, the path of its set that lasts this long, or one so many places from that."""
        index = np.empty(len(time), np.int64)
        for number, (first, last) in enumerate(zip(self._first, self._last, strict=True)):
            own = self._set == number
            index[own] = first + np.searchsorted(self._times[first:last], time[own])
        return np.clip(index + offset, self._first[self._set], self._last[self._set])

    def draw(self, random: Generator, shift: float = 0.0, widening: float = 0.0) -> Paths:
        """A path for each trial, that ends in its choice at a time drawn by `DecisionTimes.times`."""
        time = self._decisions.times(random, shift, widening)
        paths = self._paths
        index = self._nearest(time, random.integers(-_NEIGHBOURS, _NEIGHBOURS, len(time)))
        sign = paths.sign[index] * (2 * self._decisions.choice - 1)
        return Paths(paths.values, paths.begin[index], paths.length[index], sign)

    def expected(self, times: np.ndarray, random: Generator) -> np.ndarray:
        """[2, trial, time]: the mean signal toward choice 1 and the mean collapse, at times [trial, time]."""
        paths = self._paths
        shares = np.linspace(0, 1, _SHARES)
        steps = np.minimum(self._times[:, None] * shares / STEP + (shares == 1), paths.length[:, None] - 1)
        sums = paths.values.T[:, paths.begin[:, None] + steps.astype(np.int64)].astype(float)
        sums[0] *= paths.sign[:, None]
        sums = sums.cumsum(axis=1)
        # Paths of similar length are averaged at equal shares of their own. There are fewer in the tails.
        rank = np.arange(len(self._times))
        group = np.searchsorted(self._last, rank)
        first = self._first[group]
        last = self._last[group]
        reach = np.clip(np.minimum(rank - first, last - rank) // 2, 20, 400)
        low = np.maximum(rank - reach, first)
        high = np.minimum(rank + reach, last)
        means = ((sums[:, high] - sums[:, low]) / (high - low)[:, None]).astype(np.float32).reshape(2, -1)
        total = np.zeros((2, *times.shape), np.float32)
        for _ in range(_MEAN_DRAWS):
            time = np.maximum(self._decisions.times(random), _DT)
            share = np.rint(np.clip(times / time[:, None], 0, 1) * (_SHARES - 1)).astype(np.int64)
            total += means.take(_SHARES * self._nearest(time)[:, None] + share, axis=1)
        total[0] *= 2 * self._decisions.choice[:, None] - 1
        return total * (times > 0) / _MEAN_DRAWS
