"""The spikes and latent paths of a block of trials whose behaviour is already known."""

import numpy as np
import pandas as pd

from lipsim.model import LIP, MT, Model
from lipsim.recording import Trace, to_microseconds
from lipsim.recording.trials import standard_units

from . import lip
from .behaviour import Condition
from .output import Block, all_trains
from .populations import pool_sizes
from .renewal import Sources, path_steps, renewal_spikes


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


class Activity:
    """Stored MT units come first, then LIP's."""

    def __init__(
        self, conditions: list[Condition], trials: pd.DataFrame, steps: np.ndarray, dt: float, truth: bool
    ) -> None:
        self.conditions, self.steps, self.dt, self.truth = conditions, steps, dt, truth
        model = conditions[0].model
        self.mt_units = model.evidence.units if isinstance(model.evidence, MT) else 0
        self.lip_units = model.neurons.units if model.neurons else 0
        self.has_rates = model.neurons is not None and (truth or self.lip_units > 0)
        self.times = to_microseconds([trials["start"], trials["stim_off"], trials["stop"]])
        self.saccade = to_microseconds(trials["response"].fillna(trials["stop"] + dt))
        self.rate_steps = path_steps(self.times[0], self.times[2], dt)
        if truth and self.has_rates and np.ptp(self.times[0]):
            raise ValueError("Stored rates share one start time; with truth=True, give `before` one value")
        self.expected = np.zeros(len(trials))  # Spikes on each trial, roughly.
        self.phi, self.first_gain = np.ones(len(trials)), np.zeros(len(trials), np.int64)
        gains = [np.empty(0)]
        for number, condition in enumerate(conditions):
            if condition.pools is not None:
                self.expected[condition.rows] += condition.pools.expected_rate(condition.coherence)
            if neurons := condition.model.neurons:
                self.expected[condition.rows] += neurons.units * max(
                    neurons.baseline + 0.1 * abs(neurons.gain), neurons.rest
                )
                self.phi[condition.rows], self.first_gain[condition.rows] = (
                    neurons.phi,
                    number * neurons.units,
                )
                gains.append(lip.unit_gains(neurons))
        self.gains = np.concatenate(gains)
        self.expected *= (self.times[2] - self.times[0]) / 1e6

    def unit_table(self) -> pd.DataFrame:
        """Gains that depend on a trial column are given as their mean over its levels."""
        tables = []
        if self.mt_units:
            each = [condition.pools.unit_table() for condition in self.conditions if condition.pools]
            tables.append(each[0].assign(**pd.concat(each).filter(like="gain").groupby(level=0).mean()))
        if self.lip_units:
            target = np.repeat([0, 1], pool_sizes(self.lip_units))
            gain = self.gains.reshape(-1, self.lip_units).mean(axis=0)
            tables.append(pd.DataFrame({"area": "LIP", "target": target, "gain": gain}))
        return standard_units(pd.concat(tables, ignore_index=True) if tables else {})

    def block(self, trials: slice) -> Block:
        """Replay these trials' decisions, and fire their units."""
        n = trials.stop - trials.start
        # Each condition's share of the block: its own rows there, and their places in the block.
        parts = []
        for condition in self.conditions:
            part = slice(*np.searchsorted(condition.rows, [trials.start, trials.stop]))
            if part.stop > part.start:
                parts.append((condition, part, condition.rows[part] - trials.start))
        areas, truth = [], {}
        if self.mt_units:
            areas.append(self._mt_spikes(parts, n))
        if self.has_rates or self.truth:
            lengths = self.steps[trials] + 1
            paths, path_begin = np.empty(lengths.sum(), np.float32), np.cumsum(lengths) - lengths
            for condition, part, places in parts:
                condition.run(part, paths, path_begin[places])
            truth["x"] = Trace(lengths, paths, self.dt, 0.0)
        if self.has_rates:
            rates = self._lip_rates(parts, trials, paths, path_begin)
            truth["rates"] = Trace(self.rate_steps[trials], rates.T, self.dt, self.times[0, 0] / 1e6)
            if self.lip_units:
                areas.append(self._lip_spikes(trials, rates))
        return Block(n, all_trains(trials.start, areas), truth if self.truth else {})

    def _mt_spikes(
        self, parts: list[tuple[Condition, slice, np.ndarray]], n: int
    ) -> tuple[np.ndarray, np.ndarray]:
        counts, pieces = np.empty((n, self.mt_units), np.int32), [np.empty(0, np.int32)] * n
        for condition, part, places in parts:
            assert condition.pools is not None
            rows = condition.rows[part]
            counts[places], times = condition.pools.spikes(
                condition.key, rows, condition.coherence[part], self.times[:, rows]
            )
            if len(parts) == 1:
                return counts, times
            for place, piece in zip(
                places, np.split(times, counts[places].sum(axis=1).cumsum()), strict=False
            ):
                pieces[place] = piece
        return counts, np.concatenate(pieces)

    def _lip_rates(
        self,
        parts: list[tuple[Condition, slice, np.ndarray]],
        trials: slice,
        paths: np.ndarray,
        path_begin: np.ndarray,
    ) -> np.ndarray:
        start, lengths = self.times[0, trials], self.rate_steps[trials]
        onset = np.rint(-start / (self.dt * 1e6)).astype(np.int64)
        saccade = path_steps(start, self.saccade[trials], self.dt)
        marks = np.stack(
            [path_begin, self.steps[trials], np.cumsum(lengths) - lengths, lengths, onset, saccade]
        )
        rates = np.empty((2, lengths.sum()), np.float32)
        for condition, part, places in parts:
            model = condition.model
            assert model.neurons is not None
            lip.fill_rates(
                condition.key,
                model.neurons,
                model.decision,
                self.dt,
                condition.rows[part],
                marks.take(places, axis=1),
                paths,
                rates,
            )
        return rates

    def _lip_spikes(self, trials: slice, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.repeat(np.arange(trials.start, trials.stop), 2)
        pool, sizes = np.arange(len(rows)) % 2, np.array(pool_sizes(self.lip_units))
        lengths = self.rate_steps[trials]
        sources = Sources(
            trial=rows,
            stream=pool,
            begin=np.repeat(np.cumsum(lengths) - lengths, 2) + pool * rates.shape[1],
            start=self.times[0, rows],
            stop=self.times[2, rows],
            phi=self.phi[rows],
            first_gain=self.first_gain[rows] + pool * sizes[0],
            trains=sizes[pool],
        )
        expected = float(rates.sum(axis=1) @ sizes) * self.dt
        counts, times = renewal_spikes(
            self.conditions[0].key, rates.ravel(), self.dt, sources, self.gains, expected
        )
        return counts.reshape(-1, self.lip_units), times
