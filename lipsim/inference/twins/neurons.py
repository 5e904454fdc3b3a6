"""A twin's units: their rates, given what each trial shows, and their spikes."""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.jit import kernel
from lipsim._support.seeds import new_seed
from lipsim.recording import Spikes, to_microseconds
from lipsim.recording.ragged import run_positions
from lipsim.simulation.noise import Key, make_key
from lipsim.simulation.spikes.lip import compiled_rate
from lipsim.simulation.spikes.renewal import path_steps
from lipsim.simulation.spikes.spike_history import history_law, history_spikes
from lipsim.simulation.spikes.unit_rates import NOISE_BATCH, fluctuate, trial_gain

from .layout import Layout
from .rivals import Shown

FRAME = 0.01
"""A twin's rates hold for this long."""

COURSE_EDGES = np.r_[-2000:-600:350, -600:0:100, 0:300:25, 300:600:50, 600:1000:100, 1000:2000:250] / 1000
COURSE_EDGES = np.append(COURSE_EDGES, [2, 2.5, 3, 4, 6])
ENDING_EDGES = np.r_[-100:150:25, 150:400:50, 400:1001:200] / 1000
"""Windows from the stimulus and from the response. A time course has a value in the middle of each."""

INTERVAL_EDGES = np.r_[0, np.unique(np.geomspace(1, 350, 32).astype(int)) + 0.5, 100_000] / 1000
"""Windows of time since a unit's last spike. They are finer than a fit's, and avoid whole milliseconds too."""

_FALL = 0.06  # The time constant with which the decision fades from the rate after the response.


class Population(NamedTuple):
    """As in `fit_neurons`, a unit fires at baseline + gain·signal(t − latency) + course(t) + fluctuations.

    That is floored at zero, and multiplied by its gains on the trial and by its drift. After the response it
    fades to `level`. The `ending` is added around the response.
    """

    latency: float
    noise_times: np.ndarray  # The time constants of private fluctuations. The first is also the shared one's.
    shared_gain_sd: float
    level: np.ndarray  # From here on, a row for each unit. This is its mean rate.
    baseline: np.ndarray
    gain: np.ndarray
    private_sd: np.ndarray  # [unit, time constant]
    shared_sd: np.ndarray
    trial_gain_sd: np.ndarray
    course: np.ndarray  # [unit, window]
    ending: np.ndarray  # [unit, choice, window]
    history: np.ndarray  # [unit, window]
    adaptation: np.ndarray  # As in `LIP`, but of either sign.

    def take(self, units: np.ndarray) -> Self:
        return type(self)(*self[:3], *(each[units] for each in self[3:]))

    def columns(self) -> pd.DataFrame:
        """As `fit_neurons` names them. The baseline is the rate at x = 0 when the decision begins to show."""
        at_latency = [np.interp(self.latency, middles(COURSE_EDGES), row) for row in self.course]
        values = {
            "baseline": self.baseline + at_latency,
            "gain": self.gain,
            "private_sd": np.linalg.norm(self.private_sd, axis=1),
            "shared_sd": self.shared_sd,
            "trial_gain_sd": self.trial_gain_sd,
        }
        return pd.DataFrame(values)


class Events(NamedTuple):
    """A value for each trial. Times are in seconds on its clock, and an event that never came is after `stop`."""

    start: np.ndarray
    stop: np.ndarray
    onset: np.ndarray
    response: np.ndarray
    choice: np.ndarray

    @classmethod
    def of(cls, trials: pd.DataFrame) -> Self:
        table = trials.reindex(columns=["start", "stop", "stim_on", "response"])
        start, stop = (table[name].fillna(0) for name in ("start", "stop"))  # Such a trial has no train.
        response = table["response"].where(trials["choice"] >= 0).fillna(stop + 1)
        columns = (start, stop, table["stim_on"].fillna(stop), response, trials["choice"].clip(0, 1))
        return cls(*(np.array(each) for each in columns))


class _Frames(NamedTuple):
    """What the trials show in each frame, end to end, with where each trial begins and its number of frames."""

    signal: np.ndarray
    common: np.ndarray
    begin: np.ndarray
    length: np.ndarray


def middles(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def fire(
    population: Population, layout: Layout, events: Events, shown: Shown, drift: np.ndarray, random: Generator
) -> Spikes:
    """Spikes for the layout's trains. `drift` is the factor on the rate of each real train."""
    key = make_key(new_seed(random))
    start, stop = to_microseconds([events.start, events.stop])
    frames = _frames(shown, events, np.maximum(path_steps(start, stop, FRAME), 1), population.latency)
    law = history_law(population.history, INTERVAL_EDGES[:-1])
    fired = []
    for trains in pd.Series(layout.unit).groupby(layout.unit).indices.values():
        unit = layout.unit[trains[0]]
        source = layout.units[unit]
        trials = layout.trial[trains].astype(np.int64)
        rates = np.empty(frames.length[trials].sum(), np.float32)
        curves = _curves(population, source)
        _fill(
            key,
            population,
            source,
            int(unit),
            *curves,
            trials,
            drift[layout.source[trains]],
            events,
            frames,
            rates,
        )
        # Each train's number stands for its trial, so that no two units share random numbers.
        own = law._replace(kind=np.array([source]), adaptation=float(population.adaptation[source]))
        spans = (start[trials], stop[trials])
        counts, times = history_spikes(key, own, rates, FRAME, trains, frames.length[trials], *spans)
        fired.append((trains, counts[:, 0], times))
    return merged(layout, fired)


def merged(layout: Layout, parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Spikes:
    """The layout's trains, from sets of them, each with its counts and its spikes."""
    count = np.zeros(len(layout.trial), np.int32)
    for trains, counts, _ in parts:
        count[trains] = counts
    begin = count.cumsum(dtype=np.int64) - count
    times = np.empty(count.sum(dtype=np.int64), np.int32)
    for trains, counts, values in parts:
        times[run_positions(begin[trains], counts)] = values
    return Spikes(layout.trial.astype(np.int32), layout.unit.astype(np.int32), count, times)


def _frames(shown: Shown, events: Events, count: np.ndarray, latency: float) -> _Frames:
    trial = np.repeat(np.arange(len(count)), count)
    begin = count.cumsum() - count
    time = (events.start - events.onset - latency)[trial] + FRAME * (np.arange(len(trial)) - begin[trial])
    signal = shown.signal.means(trial, time, FRAME)
    common = np.zeros_like(signal) if shown.common is None else shown.common.means(trial, time, FRAME)
    return _Frames(signal, common, begin, count)


def _curves(population: Population, unit: int) -> tuple[np.ndarray, np.ndarray]:
    """The unit's course and endings in every frame from their first edge."""

    def curve(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.interp(np.arange(edges[0] + FRAME / 2, edges[-1], FRAME), middles(edges), values)

    endings = [curve(ENDING_EDGES, values) for values in population.ending[unit]]
    return curve(COURSE_EDGES, population.course[unit]), np.array(endings)


@kernel
def _fill(
    key: Key,
    units: Population,
    source: int,
    unit: int,
    course: np.ndarray,
    endings: np.ndarray,
    trials: np.ndarray,
    drift: np.ndarray,
    events: Events,
    frames: _Frames,
    out: np.ndarray,
) -> None:
    """The rates of the twin's `unit`, a copy of `source`, on these trials. Stream 0 of any noise is shared."""
    deviates = np.empty(frames.length.max() + NOISE_BATCH, np.float32)
    gain = units.gain[source]
    level = units.level[source]
    kinds = len(units.noise_times)
    fading = math.exp(-FRAME / _FALL)
    at = 0
    for row, trial in enumerate(trials):
        count = frames.length[trial]
        rates = out[at : at + count]
        rates[:] = 0
        for kind in range(-1, kinds):
            sd = units.shared_sd[source] if kind < 0 else units.private_sd[source, kind]
            if sd:
                stream = 0 if kind < 0 else 1 + unit * kinds + kind
                lasting = math.exp(-FRAME / units.noise_times[max(kind, 0)])
                fluctuate(key, trial, stream, lasting, deviates[: -(-count // NOISE_BATCH) * NOISE_BATCH])
                for frame in range(count):
                    rates[frame] += sd * deviates[frame]
        factor = drift[row] * trial_gain(key, trial, 0, units.shared_gain_sd)
        factor *= trial_gain(key, trial, unit + 1, units.trial_gain_sd[source])
        ending = endings[events.choice[trial]]
        # Each of these is the first frame's number on another clock.
        in_course = round((events.start[trial] - events.onset[trial] - COURSE_EDGES[0]) / FRAME)
        in_ending = round((events.start[trial] - events.response[trial] - ENDING_EDGES[0]) / FRAME)
        responded = round((events.response[trial] - events.start[trial]) / FRAME)
        held = 1.0
        for frame in range(count):
            shown = frames.begin[trial] + frame
            usual = course[min(max(in_course + frame, 0), len(course) - 1)] + abs(gain) * frames.common[shown]
            rate = compiled_rate(units.baseline[source], gain, frames.signal[shown], usual) + rates[frame]
            if frame >= responded:
                held *= fading
                rate = level + held * (rate - level)
            if in_ending + frame >= 0:
                rate += ending[min(in_ending + frame, len(ending) - 1)]
            rates[frame] = factor * max(rate, 0.0)
        at += count
