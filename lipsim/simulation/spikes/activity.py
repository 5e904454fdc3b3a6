"""The spikes and latent paths of a block of trials whose behaviour is already known."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lipsim.model import LIP, MT, Model
from lipsim.recording import Trace, to_microseconds
from lipsim.recording.trials import standard_units
from lipsim.theory.draws import Draws, Purpose

from ..decisions.trial_group import Decided, TrialGroup
from ..limits import HIGHEST_RATE, spikes_per_second
from ..output import TrialBlock, all_trains
from . import lip
from .mt_spikes import member_spikes
from .populations import pool_sizes
from .renewal import Sources, path_steps, renewal_spikes
from .signals import Signal


def check_latencies(model: Model) -> None:
    """Neurons must show a decision before the saccade that reports it, and LIP cannot lead MT."""
    areas = [area for area in (model.evidence, model.neurons) if isinstance(area, MT | LIP)]
    latencies = {type(area).__name__: area.latency for area in areas}
    for area, latency in latencies.items():
        if latency > model.decision.shortest_non_decision + 1e-9:
            raise ValueError(
                f"The {area} latency of {latency:g} s does not fit inside the non-decision time, which can "
                f"be as short as {model.decision.shortest_non_decision:g} s; raise non_decision or lower "
                "the latency"
            )
    if latencies.get("LIP", np.inf) < latencies.get("MT", 0):
        raise ValueError("LIP integrates MT, so its latency includes MT's; make it at least as long")


class _Share(NamedTuple):
    """A condition's share of a block: its own trials there, and their places in the block."""

    condition: TrialGroup
    part: slice
    places: np.ndarray


class Activity:
    """Stored MT units come first, then LIP's. Only pools that every trial has are stored."""

    def __init__(
        self,
        conditions: list[TrialGroup],
        trials: pd.DataFrame,
        decisions: Decided,
        draws: Draws,
        dt: float,
        truth: bool,
    ) -> None:
        self.conditions = conditions
        self.decisions = decisions
        self.dt = dt
        self.truth = truth
        model = conditions[0].model
        self.width = max(condition.width for condition in conditions)
        self.lip_pools = min(condition.model.task.n_targets for condition in conditions)
        self.mt_pools = min(len(each.pools.angles) if each.pools else 0 for each in conditions)
        self.mt_units = model.evidence.units
        self.lip_units = model.neurons.units if model.neurons else 0
        self.has_rates = model.neurons is not None and (truth or self.lip_units > 0)
        self.times = to_microseconds([trials["start"], trials["stim_off"], trials["stop"]])
        self.saccade = to_microseconds(trials["response"].fillna(trials["stop"] + dt))
        self.rate_steps = path_steps(self.times[0], self.times[2], dt)
        if truth and self.has_rates and np.ptp(self.times[0]):
            raise ValueError("Stored rates share one start time; with truth=True, give `before` one value")
        paths = decisions.steps.sum(dtype=int) * self.width
        rates = self.rate_steps.sum() * self.lip_pools
        self.truth_values = truth * float(paths + self.has_rates * rates)
        self.expected = np.zeros(len(trials))  # Spikes on each trial, roughly.
        for condition in conditions:
            self.expected[condition.rows] = spikes_per_second(condition.model)
        if self.has_rates:
            self._prepare_lip(trials, draws)
        self.expected *= (self.times[2] - self.times[0]) / 1e6

    def _prepare_lip(self, trials: pd.DataFrame, draws: Draws) -> None:
        shape = (len(trials), self.lip_pools)
        self.phi = np.ones(len(trials))
        self.first_gain = np.zeros(len(trials), np.int64)
        self.offsets = draws.generator(Purpose.RATE_OFFSET).standard_normal(shape)
        states = draws.generator(Purpose.RATE_STATE).random(shape)
        gains = []
        for number, condition in enumerate(self.conditions):
            neurons = condition.model.neurons
            rows = condition.rows
            assert neurons is not None
            high = (states[rows] < neurons.state_probability) - neurons.state_probability
            self.offsets[rows] = neurons.offset_sd * self.offsets[rows] + neurons.state_gap * high
            self.phi[rows] = neurons.phi
            self.first_gain[rows] = number * neurons.units
            gains.append(lip.unit_gains(neurons, self.lip_pools))
        self.gains = np.concatenate(gains)
        self.signals = {each: Signal(each, trials, draws) for each in self.conditions}

    def unit_table(self) -> pd.DataFrame:
        """Gains that depend on a trial column are given as their mean over its levels."""
        tables = []
        if self.mt_units:
            each = [
                condition.pools.unit_table(self.mt_pools) for condition in self.conditions if condition.pools
            ]
            tables.append(each[0].assign(**pd.concat(each).filter(like="gain").groupby(level=0).mean()))
        if self.lip_units:
            target = np.repeat(np.arange(self.lip_pools), pool_sizes(self.lip_units, self.lip_pools))
            angle = self.conditions[0].model.task.angles[target]
            gain = self.gains.reshape(-1, self.lip_units).mean(axis=0)
            tables.append(pd.DataFrame({"area": "LIP", "target": target, "angle": angle, "gain": gain}))
        return standard_units(pd.concat(tables, ignore_index=True) if tables else {})

    def block(self, trials: slice) -> TrialBlock:
        """Replay these trials' decisions, and fire their units."""
        n = trials.stop - trials.start
        shares = self._shares(trials)
        areas = []
        truth = {}
        if self.mt_units:
            areas.append(self._mt_spikes(shares, n))
        if self.has_rates or self.truth:
            lengths = self.decisions.steps[trials] + 1
            paths = np.full((lengths.sum(), self.width), np.nan, np.float32)
            path_begin = lengths.cumsum() - lengths
            for condition, part, places in shares:
                condition.run(part, paths, path_begin[places])
            truth["x"] = Trace(lengths, paths if self.width > 1 else paths[:, 0], self.dt, 0.0)
        if self.has_rates:
            rates = self._lip_rates(shares, trials, paths.copy() if self.truth else paths, path_begin)
            truth["rates"] = Trace(self.rate_steps[trials], rates.T, self.dt, self.times[0, 0] / 1e6)
            if self.lip_units:
                areas.append(self._lip_spikes(trials, rates))
        return TrialBlock(n, all_trains(trials.start, areas), truth if self.truth else {})

    def _shares(self, trials: slice) -> list[_Share]:
        parts = [slice(*np.searchsorted(each.rows, [trials.start, trials.stop])) for each in self.conditions]
        return [
            _Share(condition, part, condition.rows[part] - trials.start)
            for condition, part in zip(self.conditions, parts, strict=True)
            if part.stop > part.start
        ]

    def _mt_spikes(self, shares: list[_Share], n: int) -> tuple[np.ndarray, np.ndarray]:
        counts = np.empty((n, self.mt_units), np.int32)
        pieces = [np.empty(0, np.int32)] * n
        for condition, part, places in shares:
            assert condition.pools is not None
            rows = condition.rows[part]
            stimulus = (condition.stretches(part), condition.heading[part])
            counts[places], times = member_spikes(
                condition.key, condition.pools, self.mt_pools, rows, *stimulus, self.times[:, rows]
            )
            if len(shares) == 1:
                return counts, times
            by_trial = np.split(times, counts[places].sum(axis=1).cumsum()[:-1])
            for place, piece in zip(places, by_trial, strict=True):
                pieces[place] = piece
        return counts, np.concatenate(pieces)

    def _lip_rates(
        self, shares: list[_Share], trials: slice, paths: np.ndarray, path_begin: np.ndarray
    ) -> np.ndarray:
        lengths = self.rate_steps[trials]
        steps = self.decisions.steps[trials]
        saccade = path_steps(self.times[0, trials], self.saccade[trials], self.dt)
        marks = np.stack([path_begin, steps, np.cumsum(lengths) - lengths, lengths, saccade])
        rates = np.empty((self.lip_pools, lengths.sum()), np.float32)
        for condition, part, places in shares:
            self.signals[condition].replace(part, paths, path_begin[places], steps[places])
            offsets = self.offsets[condition.rows[part]]
            lip.fill_rates(condition.model, self.dt, marks.take(places, axis=1), paths, offsets, rates)
        if not rates.max() <= HIGHEST_RATE:
            raise ValueError(
                f"LIP's rate reaches {rates.max():g} spikes/s, and the limit is {HIGHEST_RATE:g}; "
                "make its gain, urgency or offset_sd smaller"
            )
        return rates

    def _lip_spikes(self, trials: slice, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.repeat(np.arange(trials.start, trials.stop), self.lip_pools)
        pool = np.arange(len(rows)) % self.lip_pools
        sizes = np.array(pool_sizes(self.lip_units, self.lip_pools))
        lengths = self.rate_steps[trials]
        sources = Sources(
            trial=rows,
            stream=pool,
            begin=np.repeat(np.cumsum(lengths) - lengths, self.lip_pools) + pool * rates.shape[1],
            start=self.times[0, rows],
            stop=self.times[2, rows],
            phi=self.phi[rows],
            first_gain=self.first_gain[rows] + (sizes.cumsum() - sizes)[pool],
            trains=sizes[pool],
        )
        expected = float(rates.sum(axis=1) @ sizes) * self.dt
        counts, times = renewal_spikes(
            self.conditions[0].key, rates.ravel(), self.dt, sources, self.gains, expected
        )
        return counts.reshape(-1, self.lip_units), times
