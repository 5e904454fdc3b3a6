"""Fit a twin to a recording: its behaviour, its latency, its time courses and each of its units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.messages import suggest
from lipsim.analysis.core.counting import count
from lipsim.analysis.core.grouping import ratio, sum_by
from lipsim.analysis.core.moments import preferred_choices
from lipsim.analysis.core.needs import require
from lipsim.model import LIP, Mechanism
from lipsim.model.mechanisms import built_in
from lipsim.recording import Recording, Spikes
from lipsim.theory.variance import renewal_variance

from .behaviour import STEP, DecisionTimes, PathBank, Paths, behaviour_groups, decided, fit_behaviour
from .count_moments import Moments
from .neurons import EARLIEST, Population, Trains, fire, refit_courses

MECHANISMS = ("diffusion", *built_in())
_LATENCIES = np.arange(4, 36)  # In steps.
_MEAN_TOLERANCE = 0.02  # No fitted bound has just the true shape, so mean rates may miss by this share.
_LEAST_RATE = 0.1  # Spikes/s, so that a silent unit still has a scale.
_PHI_RANGE = (0.05, 5.0)
_ENDING_STEPS = 110  # From 0.1 s before the saccade to 1 s after it.


class UnitFit(NamedTuple):
    """`errors` are those of the pooled mean rate, gain, φ and offset variance, in the units of `Study.scales`."""

    population: Population
    errors: np.ndarray

    def columns(self) -> dict[str, np.ndarray]:
        """Each unit's parameters, for a table."""
        units = self.population
        offset_sd = np.sqrt(units.offset_variance)
        return {"baseline": units.baseline, "gain": units.gain, "phi": units.phi, "offset_sd": offset_sd}


def rival(mechanism: str | Mechanism, noise_time: float = 0.02) -> LIP:
    if isinstance(mechanism, str) and mechanism not in MECHANISMS:
        raise ValueError(f"There is no mechanism {mechanism!r}; {suggest(mechanism, MECHANISMS)}")
    return LIP(mechanism=mechanism, noise_time=noise_time)


class Study:
    """What all of a recording's twins share. Every unit of `rec` is taken to show the decision.

    group, labels, fits: each trial's group, and each group's labels and fitted diffusion.
    pool: the choice that each unit prefers.
    """

    def __init__(self, rec: Recording, by: str | Sequence[str] | None, random: Generator) -> None:
        self.group, self.labels = behaviour_groups(rec.trials, by)
        require(rec.trials, "stim_on", "response")
        tables = [rec.trials[self.group == number] for number in range(len(self.labels))]
        self.fits = [fit_behaviour(table) for table in tables]
        usable = decided(rec.trials) & rec.trials["stim_on"].notna().to_numpy()
        usable &= np.isin(np.arange(len(usable)), rec.spikes.trial)
        rec = rec.select(trials=usable)
        group = self.group[usable]
        self.pool = _pools(rec)
        self.trains = Trains.of(rec, self.pool, group)
        time = np.bincount(self.trains.unit, (self.trains.stop - self.trains.start) / 1e6, len(rec.units))
        spikes = np.bincount(self.trains.unit, rec.spikes.count, len(time))
        level = np.maximum(ratio(spikes, time, 0), _LEAST_RATE)

        def with_latency() -> PathBank:
            self.decisions = DecisionTimes(rec.trials, group, self.fits)
            bank = PathBank(self.decisions, rival("diffusion"), random)
            self.latency, self.latency_error = _latency(rec, self.trains, level, bank, random)
            return bank

        bank = with_latency()
        # Choices and RTs alone say little about the non-decision time, but it must hold the neurons' latency.
        short = [i for i, each in enumerate(self.fits) if each.model.decision.non_decision < self.latency]
        if short:
            for number in short:
                self.fits[number] = fit_behaviour(tables[number], self.latency)
            bank = with_latency()
        self.moments = Moments(rec, self.trains, self.latency, lambda times: bank.expected(times, random))
        self.scales = np.array([level, level, np.ones(len(level)), level**2])
        self._measured = self.moments.of_units(self.moments.observed)
        kinds = len(self.labels) * rec.units["area"].nunique(dropna=False)
        steps = int((EARLIEST + rec.trials["rt"].max()) / STEP) + 1
        courses = np.zeros((kinds, steps)), np.zeros((2 * kinds, _ENDING_STEPS))
        start = np.where(np.isnan(self._measured), self.scales * [[1], [0], [1], [0]], self._measured)
        start[0] = self.moments.baselines(*start[:2])
        population = Population._make([self.latency, level, *start, *courses])
        population = _with_values(population, start * [[1], [1], [1], [0.5]])
        for _ in range(2):
            population = refit_courses(population, self.trains, rec.spikes, bank.draw(random), random)
            population = self._improve(population, bank, random, 4).population
        self._start = population
        # A copy in memory, since a Study is sent to other processes.
        self._spikes = Spikes(rec.spikes.trial, rec.spikes.unit, rec.spikes.count, rec.spikes.values)

    def behaviour(self) -> pd.DataFrame:
        """Each group's labels, and the parameters of its diffusion."""
        return self.labels.reset_index(drop=True).join(pd.DataFrame([each.params for each in self.fits]))

    def with_approach(self, population: Population, bank: PathBank, random: Generator) -> Population:
        """The same units, with time courses that also match the last moments before the saccade.

        Those moments tell the gain, so this comes last.
        """
        for _ in range(3):
            population = refit_courses(population, self.trains, self._spikes, bank.draw(random), random, True)
        return population

    def twin_counts(self, population: Population, paths: Paths, random: Generator) -> np.ndarray:
        """The counts of a twin that keeps the recording's choices and RTs. Only what is counted is fired."""
        # Steps start with the signal, whatever the latency.
        lead = np.floor((population.latency - self.latency) / STEP) + 1
        start = self.trains.onset + round((population.latency - lead * STEP) * 1e6)
        trains = self.trains._replace(start=start, stop=np.maximum(self.trains.saccade, start + 1))
        return self.moments.counts(fire(population, trains, paths, random))

    def fit_units(self, bank: PathBank, random: Generator) -> UnitFit:
        """The parameters at which this rival's twins give each unit the crude measures that the data do."""
        return self._improve(self._improve(self._start, bank, random, 4).population, bank, random, 10)

    def _improve(self, population: Population, bank: PathBank, random: Generator, twins: int) -> UnitFit:
        """One step of indirect inference, which also allows for the floor at zero and the rival's own variance."""
        counts = (self.twin_counts(population, bank.draw(random), random) for _ in range(twins))
        simulated = np.array([self.moments.of_units(each) for each in counts])
        misses = (self._measured - simulated) / self.scales
        mean = self.moments.width * np.maximum(np.nan_to_num(self._measured[0]), _LEAST_RATE)
        rise = np.diff(renewal_variance(mean, np.outer([0.9, 1.1], population.phi)), axis=0)[0]
        misses[:, 2] /= np.clip(rise / (0.2 * population.phi * mean), 0.4, 2)  # Sparse counts show less of φ.
        weight = self.moments.spikes * np.isfinite(misses).all(axis=0)
        misses = np.nan_to_num(misses)
        share = ratio(weight, weight.sum(axis=1, keepdims=True), 0)
        values = np.array(population[2:6]) / self.scales + misses.mean(axis=0)
        # Units are drawn toward their mean, by as much as takes sampling noise out of their spread.
        centre = (share * values).sum(axis=1, keepdims=True)
        noise = ratio((weight * misses.var(axis=0, ddof=1)).sum(axis=1), (weight > 0).sum(axis=1), 0)
        noise = (1 + 1 / twins) * ratio(noise[:, None], weight, 0)
        excess = (values - centre) ** 2 - noise * (1 - share)
        spread = np.maximum((share * (excess)).sum(axis=1, keepdims=True), 0)
        trust = np.sqrt(ratio(spread, spread + noise, 0)) * (weight > 0)
        trust[0] = 1
        shrunk = trust * (values - centre)
        shrunk += centre - (share * shrunk).sum(axis=1, keepdims=True)
        errors = (share * misses).sum(axis=2).std(axis=0, ddof=1)
        return UnitFit(_with_values(population, shrunk * self.scales), errors)

    def twin_statistics(self, fitted: UnitFit, bank: PathBank, random: Generator) -> np.ndarray:
        """The statistics of a twin whose parameters are drawn from their uncertainty.

        The latency and the gain come from mean rates, which the ranking leaves out, so they get their own
        errors. φ and the offset come from those very statistics, so they get far wider ones: the likelihood
        then integrates over them, and counts no data twice.
        """
        population, (_, gain, phi, offset) = fitted
        deviates = random.standard_normal(9)
        values = np.array(population[2:6])
        # A longer decision would need a higher bound, and so a lower gain, to reach the same rates.
        shift = deviates[7] * self.decisions.error[self.decisions.group].mean()
        values[1] *= np.exp(shift / (2 * max(np.mean(self.decisions.rt - self.latency), 0.1)))
        values[1:] *= np.exp(deviates[:3] * [0.05, 0.1, 0.2])[:, None]  # For the gain, φ and the offset.
        values[1:] += (deviates[3:6] * [1.2 * gain, 3 * phi, 3 * offset])[:, None] * self.scales[1:]
        # Rates time the end of the decision against the saccade, so the latency moves with the non-decision time.
        latency = max(self.latency + shift + self.latency_error * deviates[6], 0.0)
        population = _with_values(population, values)._replace(latency=float(latency))
        counts = self.twin_counts(population, bank.draw(random, *deviates[7:]), random)
        statistics = self.moments.statistics(counts)
        means = self.moments.means
        statistics[-means:] *= 1 + _MEAN_TOLERANCE * random.standard_normal(means)
        return statistics


def _with_values(population: Population, values: np.ndarray) -> Population:
    baseline, gain, phi, offset = np.ascontiguousarray(values)
    phi = phi.clip(*_PHI_RANGE)
    return population._replace(baseline=baseline, gain=gain, phi=phi, offset_variance=offset.clip(0))


def _pools(rec: Recording) -> np.ndarray:
    """Each unit's `target`; without one, the choice before which it fires more."""
    counts = count(rec, "response", (-0.3, 0), None, since=None)
    target = rec.units["target"].to_numpy(np.int64)
    return np.where((target == 0) | (target == 1), target, preferred_choices(counts).clip(0))


def _latency(
    rec: Recording, trains: Trains, level: np.ndarray, bank: PathBank, random: Generator
) -> tuple[float, float]:
    """The delay at which the expected signal best explains the counts, and its uncertainty."""
    early = count(rec, "stim_on", (0, 0.48), 0.06, until=("response", -0.2))
    late = count(rec, "response", (-0.32, 0), 0.04, since=("stim_on", 0))
    valid = np.hstack([early.valid, late.valid])
    rt = rec.trials["rt"].to_numpy()
    in_cell = sum_by(trains.unit, valid, len(level))
    in_train = valid.sum(axis=1, keepdims=True)

    def centred(values: np.ndarray) -> np.ndarray:
        """Less each unit's mean in each bin, and then each train's offset."""
        means = ratio(sum_by(trains.unit, valid * values, len(level)), in_cell, 0)
        values = valid * (values - means[trains.unit])
        return valid * (values - ratio(values.sum(axis=1, keepdims=True), in_train, 0))

    scale = np.sqrt(level[trains.unit, None])
    residuals = centred(np.hstack([early.values, late.values])) / scale
    # One grid of steps for each alignment serves every latency: the windows above, less up to 0.35 s.
    after = STEP * np.arange(-35, 45)
    before = STEP * np.arange(-65, 0)
    signal = bank.expected(np.hstack([np.tile(after, (len(rt), 1)), rt[:, None] + before]), random)[0]
    centres = np.rint(np.append(early.time - after[0], late.time - before[0] + STEP * len(after)) / STEP)
    explained = np.zeros(len(_LATENCIES))
    for number, latency in enumerate(_LATENCIES):
        shown = signal[:, centres.astype(int) - latency][trains.trial]
        regressor = centred(shown * (2 * trains.pool[:, None] - 1)) * scale
        explained[number] = np.vdot(regressor, residuals) ** 2 / max(np.vdot(regressor, regressor), 1e-12)
    # Residuals are correlated between bins and units, so they are worth fewer independent ones.
    redundancy = 2 + len(valid) / len(signal) / 4
    noise = max(np.vdot(residuals, residuals) / max(valid.sum(), 1), 1e-12) * redundancy
    weights = np.exp((explained - explained.max()) / (2 * noise))
    mean = np.average(_LATENCIES, weights=weights)
    error = np.sqrt(np.average((_LATENCIES - mean) ** 2, weights=weights) + 1)
    return round(STEP * float(mean), 3), STEP * float(error)
