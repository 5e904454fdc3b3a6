"""A twin's units: their rates, given each trial's path, and their spikes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from lipsim._support.jit import kernel
from lipsim._support.seeds import new_seed
from lipsim.recording import Recording, Spikes, to_microseconds
from lipsim.recording.ragged import SpikeBlock, split_rows
from lipsim.simulation.noise import make_key
from lipsim.simulation.spikes.lip import compiled_rate
from lipsim.simulation.spikes.renewal import Sources, path_steps, renewal_spikes

from .behaviour import STEP, Paths

EARLIEST = 2.0
BEFORE_SACCADE = 0.1
"""How long before the stimulus and before the saccade the two time courses begin."""

_FALL = 0.06  # The time constant with which rates fade after the saccade.
_BLOCK_STEPS = 1 << 20


class Population(NamedTuple):
    """Unit u fires at baseline + offset + gain·signal(t − latency) + level·(course + ending), floored at 0.

    The signal is as in `LIP`. After the saccade, all but the ending fades. The two time courses are the
    same on every trial, and take up what the signal leaves of the mean rate, such as the dip.
    """

    latency: float
    level: np.ndarray  # Each unit's mean rate.
    baseline: np.ndarray
    gain: np.ndarray
    phi: np.ndarray
    offset_variance: np.ndarray
    course: np.ndarray  # [kind, step from EARLIEST before the stimulus]
    ending: np.ndarray  # [2·kind + whether the unit's target was chosen, step from BEFORE_SACCADE]


class Trains(NamedTuple):
    """The trains to fire. Times are in microseconds, on the trial's clock."""

    trial: np.ndarray
    unit: np.ndarray
    pool: np.ndarray  # The choice that the unit prefers.
    chosen: np.ndarray  # Whether that choice was made.
    kind: np.ndarray  # Trains of one area and group of trials share their time courses.
    start: np.ndarray
    stop: np.ndarray
    onset: np.ndarray
    saccade: np.ndarray

    @classmethod
    def of(cls, rec: Recording, pool: np.ndarray, group: np.ndarray) -> "Trains":
        """The recording's trains, from each unit's pool and each trial's group."""
        table = rec.trials
        trial = rec.spikes.trial
        unit = rec.spikes.unit
        area, areas = rec.units["area"].factorize(use_na_sentinel=False)
        stop = table["stop"]
        times = [table["start"], stop, table["stim_on"].fillna(stop), table["response"].fillna(stop + 1)]
        chosen = table["choice"].to_numpy()[trial] == pool[unit]
        kind = group[trial] * len(areas) + area[unit]
        clock = (to_microseconds(each.to_numpy()[trial]) for each in times)
        return cls(trial, unit, pool[unit], chosen.astype(np.int64), kind, *clock)

    def blocks(self) -> Iterator[tuple[slice, "Trains", np.ndarray]]:
        """A few trains at a time: their rows, themselves, and each one's number of steps."""
        steps = path_steps(self.start, self.stop, STEP)
        for rows in split_rows(np.append(0, steps.cumsum()), _BLOCK_STEPS):
            yield rows, Trains(*(values[rows] for values in self)), steps[rows]


def draw_offsets(paths: Paths, random: Generator) -> np.ndarray:
    """Standard deviates [trial, pool]. As in `LIP`, the units of a pool share their offset."""
    return random.standard_normal((len(paths.begin), 2))


def rates(
    population: Population, trains: Trains, steps: np.ndarray, paths: Paths, offsets: np.ndarray
) -> np.ndarray:
    """The trains' rates in each step, end to end."""
    out = np.empty(steps.sum(), np.float32)
    _fill(population, trains, steps, paths, offsets, out)
    return out


@kernel
def _fill(
    units: Population, trains: Trains, steps: np.ndarray, paths: Paths, offsets: np.ndarray, out: np.ndarray
) -> None:
    at = 0
    fading = math.exp(-STEP / _FALL)
    for train in range(len(steps)):
        trial = trains.trial[train]
        unit = trains.unit[train]
        pool = trains.pool[train]
        course = units.course[trains.kind[train]]
        ending = units.ending[2 * trains.kind[train] + trains.chosen[train]]
        level = units.level[unit]
        gain = units.gain[unit]
        sign = paths.sign[trial] * (2 * pool - 1)
        baseline = units.baseline[unit] + math.sqrt(units.offset_variance[unit]) * offsets[trial, pool]
        # Each of these is the first step's number on another clock.
        since_onset = (trains.start[train] - trains.onset[train]) / 1e6
        decision = math.floor((since_onset - units.latency) / STEP + 0.5)
        stimulus = math.floor((since_onset + EARLIEST) / STEP + 0.5)
        saccade = math.floor((trains.start[train] - trains.saccade[train]) / 1e6 / STEP + 0.5)
        begin = paths.begin[trial]
        last = paths.length[trial] - 1
        rate = baseline
        for n in range(steps[train]):
            if saccade + n >= 0:
                rate *= fading
            else:
                row = begin + min(max(decision + n, 0), last)
                signal = sign * paths.values[row, 0] + paths.values[row, 1] if decision + n >= 0 else 0.0
                usual = level * course[min(max(stimulus + n, 0), len(course) - 1)]
                rate = compiled_rate(baseline, gain, signal, usual)
            late = saccade + n + round(BEFORE_SACCADE / STEP)
            out[at + n] = max(rate + (level * ending[min(late, len(ending) - 1)] if late >= 0 else 0.0), 0.0)
        at += steps[train]


def fire(population: Population, trains: Trains, paths: Paths, random: Generator) -> Spikes:
    """Spikes for these trains, when each trial shows its path."""
    key = make_key(new_seed(random))
    offsets = draw_offsets(paths, random)
    blocks = [
        fire_block(key, block, steps, rates(population, block, steps, paths, offsets), population.phi)
        for _, block, steps in trains.blocks()
    ]
    return Spikes.join(blocks)


def fire_block(
    key: tuple, trains: Trains, steps: np.ndarray, values: np.ndarray, phi: np.ndarray
) -> SpikeBlock:
    """Renewal spikes from these trains' own rates, with each unit's φ."""
    zeros = np.zeros(len(steps), np.int64)
    labels = zeros + trains.trial, zeros + trains.unit
    begin = steps.cumsum() - steps
    sources = Sources(*labels, begin, trains.start, trains.stop, phi[trains.unit], zeros, zeros + 1)
    spikes = renewal_spikes(key, values, STEP, sources, np.ones(1), STEP * float(values.sum()))
    return SpikeBlock(trains.trial, trains.unit, *spikes)


def refit_courses(
    population: Population,
    trains: Trains,
    spikes: Spikes,
    paths: Paths,
    random: Generator,
    approach: bool = False,
) -> Population:
    """Move the two time courses, so that these paths give the mean rates that these spikes have.

    approach: whether the ending also takes up the last moments before the saccade.
    """
    early = BEFORE_SACCADE * approach
    for name, zero, lead in (("course", "onset", EARLIEST), ("ending", "saccade", BEFORE_SACCADE)):
        curves = getattr(population, name)
        offsets = draw_offsets(paths, random)
        excess, exposure = np.zeros((2, curves.size))
        for rows, block, steps in trains.blocks():
            begin = steps.cumsum() - steps
            times = spikes.read(rows)
            count = spikes.count[rows]
            within = (times - np.repeat(block.start, count)) // round(STEP * 1e6)
            step = np.repeat(begin, count) + np.minimum(within, np.repeat(steps - 1, count))
            fired = np.bincount(step, minlength=steps.sum())
            owner = np.repeat(np.arange(len(steps)), steps)
            n = np.arange(len(owner)) - begin[owner]
            slot = n + _first_step(block.start, getattr(block, zero), lead)[owner]
            used = n < steps[owner] - 1  # The last step may be only partly recorded.
            used &= (n + _first_step(block.start, block.saccade, early)[owner] < 0) == (name == "course")
            row = block.kind if name == "course" else 2 * block.kind + block.chosen
            slot = row[owner] * curves.shape[1] + slot.clip(0, curves.shape[1] - 1)
            missing = fired - STEP * rates(population, block, steps, paths, offsets)
            excess += np.bincount(slot, missing * used, curves.size)
            exposure += np.bincount(slot, STEP * population.level[block.unit][owner] * used, curves.size)
        by_curve = (values.reshape(curves.shape) for values in (excess, exposure))
        curves = curves + np.array(list(map(_pooled, *by_curve)))
        if name == "ending":
            curves[:, : round((BEFORE_SACCADE - early) / STEP)] = 0
        population = population._replace(**{name: curves})
    return population


def _first_step(start: np.ndarray, zero: np.ndarray, lead: float) -> np.ndarray:
    return np.floor(((start - zero) / 1e6 + lead) / STEP + 0.5).astype(np.int64)


def _pooled(excess: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """excess / exposure, in runs of steps that each hold about 1,000 spikes or more."""
    before = exposure.cumsum() - exposure
    run = np.minimum(before, max(exposure.sum() - 1000, 0)) // 1000
    run = np.unique(run, return_inverse=True)[1]
    return (np.bincount(run, excess) / np.maximum(np.bincount(run, exposure), 1e-9))[run]
