"""Spikes in bins on the stimulus's clock, for each set of units that were recorded together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lipsim._support.resources import check_memory
from lipsim.analysis.populations.design import find_sessions
from lipsim.recording import Recording, to_microseconds
from lipsim.recording.ragged import run_positions
from lipsim.theory.filter.ends import Ending, Outcomes, latest_decision
from lipsim.theory.filter.grid import Grid
from lipsim.theory.filter.passes import Filter

from .behaviour import Behaviour, Design

STEP = 0.01
EARLIEST = -0.2
"""Where the first bin begins, in seconds from the stimulus's onset."""

LONGEST_LATENCY = 0.5
MARGIN = 0.05
"""Spikes this close to the response belong to the movement."""

_HELD_OUT = 5  # One trial in so many.
_BATCH = 64
_DRIFTS = 6  # Strengths of the stimulus that are told apart when it is unknown.


def bin_times(bins: int) -> np.ndarray:
    """The centre of each bin."""
    return EARLIEST + STEP * (np.arange(bins) + 0.5)


def _bins_before(times: np.ndarray) -> np.ndarray:
    return np.floor((times - EARLIEST) / STEP + 1e-6).astype(np.int64)


class Trains(NamedTuple):
    """Train [trial, unit] has sizes[trial, unit] of `times`, in microseconds from the first bin's start.

    held: which trains were recorded. Those are scored from bin first[trial] up to last[trial].
    """

    first: np.ndarray
    last: np.ndarray
    held: np.ndarray
    sizes: np.ndarray
    times: np.ndarray


@dataclass(frozen=True)
class Batch:
    """Trials of one group and of similar length, which the filter runs side by side."""

    design: Design
    trains: Trains
    counts: np.ndarray  # [bin, trial, unit]
    held_out: bool

    @property
    def scored(self) -> np.ndarray:
        """[bin, trial]"""
        bins = np.arange(len(self.counts))[:, None]
        return ((bins >= self.trains.first) & (bins < self.trains.last)).astype(np.float32)

    @property
    def seconds(self) -> np.ndarray:
        """[bin, trial, unit]: for how long each was scored."""
        return self.scored[..., None] * (np.float32(STEP) * self.trains.held)


@dataclass(frozen=True)
class Session:
    """Units that share trials, as rows of the unit table, and those trials."""

    units: np.ndarray
    batches: list[Batch]

    def part(self, held_out: bool) -> Self:
        return replace(self, batches=[batch for batch in self.batches if batch.held_out == held_out])

    @property
    def bins(self) -> int:
        return max(len(batch.counts) for batch in self.batches)


def recorded_together(rec: Recording, units: np.ndarray) -> list[np.ndarray]:
    """These units in sets, such that no trial has units of two sets."""
    own = rec.select(units=np.isin(np.arange(len(rec.units)), units))
    found = find_sessions(own, np.zeros(len(rec.trials), int))
    return [units[found.unit[found.of_channel == session]] for session in np.unique(found.of_channel)]


def windows(rec: Recording, design: Design, latency: float) -> tuple[np.ndarray, np.ndarray]:
    """The first bin to score on each trial, and the one after the last. After a set duration, `latency` ends it."""
    trials = rec.trials.iloc[design.row]
    known = design.ending != Ending.UNKNOWN
    end = np.select(
        [design.ending == Ending.FORCED, design.ending == Ending.TIMEOUT],
        [design.time + latency, design.time],
        design.time - MARGIN,
    )
    end = np.minimum(end, end[known].max(initial=1))  # An outlier may last for minutes.
    end = np.minimum(end, (trials["stop"] - trials["stim_on"]).to_numpy())
    begin = (trials["start"] - trials["stim_on"]).to_numpy()
    first = np.maximum(_bins_before(np.nan_to_num(begin) + STEP - 1e-6), 0)
    return first, _bins_before(np.nan_to_num(end, nan=EARLIEST))


def bin_sessions(rec: Recording, design: Design, sets: list[np.ndarray], latency: float) -> list[Session]:
    """A Session for each set of units. It has the trials on which any of them was recorded."""
    first, last = windows(rec, design, latency)
    spikes = rec.spikes
    place = np.full(len(rec.trials), -1)
    place[design.row[last > first]] = np.flatnonzero(last > first)
    bins = np.where(place >= 0, last[place], 0)[spikes.trial[np.isin(spikes.unit, np.concatenate(sets))]]
    check_memory(8 * bins.sum() + 12 * spikes.total, "Binning these spikes", "select fewer units or trials")
    onset = to_microseconds(rec.trials["stim_on"].fillna(0).to_numpy() + EARLIEST)
    sessions = []
    for units in sets:
        own = np.flatnonzero(np.isin(spikes.unit, units) & (place[spikes.trial] >= 0))
        trials, trial = np.unique(place[spikes.trial[own]], return_inverse=True)
        train = np.full((len(trials), len(units)), -1)
        train[trial, np.searchsorted(units, spikes.unit[own])] = own
        batches = []
        for held_out, chosen in _batches(design.group[trials], last[trials]):
            rows = trials[chosen]
            held = train[chosen] >= 0
            count = spikes.count[train[chosen]] * held
            times = spikes.values[run_positions(spikes.offsets[train[chosen]].ravel(), count.ravel())]
            times -= np.repeat(onset[design.row[rows]], count.sum(axis=1))
            trains = Trains(first[rows], last[rows], held, count, times)
            batches.append(Batch(design.take(rows), trains, _counts(trains), held_out))
        sessions.append(Session(units, batches))
    return sessions


def _batches(group: np.ndarray, length: np.ndarray) -> Iterator[tuple[bool, np.ndarray]]:
    """Whether each is held out, and its trials. Those that are held out come last."""
    held_out = np.arange(len(group)) % _HELD_OUT == _HELD_OUT // 2
    for apart, each in sorted(set(zip(held_out.tolist(), group.tolist(), strict=True))):
        own = np.flatnonzero((held_out == apart) & (group == each))
        own = own[np.argsort(-length[own], kind="stable")]
        size = _BATCH if len(own) > 4 * _BATCH else _BATCH // 2  # A batch lasts as long as its longest trial.
        for begin in range(0, len(own), size):
            yield apart, own[begin : begin + size]


def _counts(trains: Trains) -> np.ndarray:
    shape = (trains.last.max(), *trains.sizes.shape)
    bins = trains.times // round(STEP * 1e6)
    per_trial = trains.sizes.sum(axis=1)
    kept = (bins >= np.repeat(trains.first, per_trial)) & (bins < np.repeat(trains.last, per_trial))
    slots = bins * np.int64(trains.sizes.size) + np.repeat(np.arange(trains.sizes.size), trains.sizes.ravel())
    return np.bincount(slots[kept], minlength=np.prod(shape)).clip(max=255).astype(np.uint8).reshape(shape)


class Clock:
    """Makes the filters of a design's batches, for neurons that show the decision with this latency.

    like: another whose grids' sizes are kept, so that a small change gives a smooth one in the likelihood.
    """

    def __init__(
        self, behaviour: Behaviour, design: Design, latency: float, like: "Clock | None" = None
    ) -> None:
        self.latency = latency
        self._design = design
        self._observers = [behaviour.observer(group) for group in design.groups]
        self._grids: dict[int, Grid] = {}
        longest = design.time[design.ending != Ending.UNKNOWN].max(initial=1)
        times = bin_times(int((longest + LONGEST_LATENCY - EARLIEST) / STEP) + 5) - latency
        times[times < STEP / 2 - 1e-9] = 0  # A first step under half a bin would be too narrow for the grid.
        for group in np.unique(design.group):
            observer = self._observers[group]
            drifts = observer.drifts(design.coherence[design.group == group])
            drift = np.abs(drifts).max() + 2 * observer.decision.drift_sd
            reach = drift * longest + 3 * np.sqrt(longest)
            self._grids[group] = Grid(observer, times, reach, like=like._grids[group] if like else None)
        self.height = max(grid.heights.max() for grid in self._grids.values())

    def filter(self, batch: Batch) -> Filter:
        """That of the batch's stimuli, choices and RTs."""
        design = batch.design
        grid = self._grids[design.group[0]]
        latest = latest_decision(grid.decision, design.ending, design.time) + self.latency
        steps = np.select(
            [design.ending == Ending.FORCED, design.ending == Ending.UNKNOWN],
            [_bins_before(latest) + 1, batch.trains.last],
            np.maximum(_bins_before(latest) + 3, _bins_before(design.time + STEP / 2)),
        )
        outcomes = Outcomes(design.ending, design.choice, design.time, np.maximum(steps, grid.lead + 1))
        drifts = self._observers[design.group[0]].drifts(design.coherence)
        return Filter(grid, drifts[None], np.ones(1), outcomes, STEP)

    def idle_filter(self, batch: Batch) -> Filter:
        """One in which no decision ever begins."""
        design = batch.design
        grid = Grid(self._observers[design.group[0]], np.zeros(len(batch.counts)), reach=self.height)
        outcomes = Outcomes(
            np.full(len(design.row), Ending.UNKNOWN), design.choice, design.time, batch.trains.last
        )
        return Filter(grid, np.zeros((1, len(design.row))), np.ones(1), outcomes, STEP)

    def blind_filter(self, batch: Batch) -> Filter:
        """One that knows the task's range of stimuli, but no trial's own stimulus, choice or RT."""
        design = batch.design
        group = design.group[0]
        grid = self._grids[group]
        sizes, counts = np.unique(
            np.abs(self._design.coherence[self._design.group == group]), return_counts=True
        )
        if len(sizes) > _DRIFTS + 2:
            sizes = np.quantile(np.repeat(sizes, counts), (np.arange(_DRIFTS) + 0.5) / _DRIFTS)
            counts = np.ones(_DRIFTS, int)
        drifts = self._observers[group].drifts(np.append(-sizes, sizes))
        unknown = np.full(len(design.row), Ending.UNKNOWN)
        outcomes = Outcomes(unknown, design.choice, design.time, np.maximum(batch.trains.last, grid.lead + 1))
        options = np.repeat(drifts[:, None], len(unknown), axis=1)
        return Filter(grid, options, np.tile(counts, 2) / (2 * counts.sum()), outcomes, STEP)
