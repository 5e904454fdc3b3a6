"""Twins that keep a recording's choices and RTs, made directly as channels since only those are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.seeds import derive_seed
from lipsim._support.threads import stop_if_cancelled
from lipsim.model import Mechanism
from lipsim.recording import Recording

from ..neurons.start import Job, Start
from ..twins.groups import grouped
from ..twins.rivals import Attracting, LatimerStep, Rival, Shown, rival, show
from .bank import Bank, Endings
from .channels import WIDTH, Channels, gains
from .nuisance import Nuisance, lagged_covariances
from .statistics import Statistics

BANKS = 4
"""Twins come from this many banks of paths, so that no one bank's luck is in all of them."""

_NOISE_TIMES = np.geomspace(0.01, 0.05, BANKS)  # Of "scaling", one for each bank.
_STEP_TIMES = (0.1, 0.2, 0.35, 0.6, 1.2)  # The means that are tried for "latimer".
# A diffusion fitted to an attractor's RTs misplaces both ends of the decision, so these shifts are tried.
_LEADS = (0.0, 0.05, 0.1, 0.15)
_LAGS = (-0.15, -0.1, -0.05, 0.0, 0.05, 0.1)
_PILOTS = 4
# How far a twin's values may lie from the fitted ones, as SDs. No fitted bound has just the true shape.
_LATENCY_SD = 0.012
_LEAST_TIME_SD = 0.012  # Of the mean decision time.
_SPREAD_SD = 0.3  # Of the log of the decision time's uncertainty.
_GAIN_SD = 0.06
_MEAN_SD = 0.012  # Of each mean, in the bound's units.


class Tuned(NamedTuple):
    """A rival as it suits the recording: its signal times `scale`, from `lead` s earlier to `lag` s later."""

    rival: Rival
    scale: float = 1.0
    lead: float = 0.0
    lag: float = 0.0


@dataclass(frozen=True)
class Study:
    """What all of a recording's twins share. Units come from `fit_neurons`'s regression, which favours no rival."""

    endings: Endings
    jobs: list[Job]
    latency: float
    time_sd: float

    @classmethod
    def of(cls, rec: Recording, by: str | Sequence[str] | None, condition: str | None) -> Self:
        rec = grouped(rec, by)
        start = Start.fitted(rec, None, None, condition, timeouts=False)
        behaviour = start.behaviour
        jobs = start.jobs(rec, held_out=True)[: start.counted]
        endings = Endings.of(
            behaviour, start.design, [batch for job in jobs for batch in job.session.batches]
        )
        errors = [each.errors.get("decision.non_decision", 0) for each in behaviour.fits.values()]
        time_sd = np.hypot(np.nan_to_num(errors, nan=0.02, posinf=0.05).clip(max=0.05).mean(), _LEAST_TIME_SD)
        return cls(endings, jobs, start.latency, float(time_sd))

    def statistics(self, only: int | None = None) -> Statistics:
        return Statistics(Channels.of(self.jobs, self.latency, only), self.endings.design, self.latency)

    def behaviour(self) -> pd.DataFrame:
        """The parameters of each group's diffusion."""
        own = self.endings.behaviour.apart or {"all": self.endings.behaviour.models[None]}
        table = pd.DataFrame({group: model.parameters() for group, model in own.items()}).T
        table = table.filter(regex="^(decision|evidence)")
        return table.loc[:, table.any()].rename_axis("group").reset_index()

    def units(self, scale: float) -> pd.DataFrame:
        """Each unit's rate at the latency, and its gain on a signal that is multiplied by `scale`."""
        tables = []
        for job in self.jobs:
            coefficients, errors = gains(job)
            baseline = [np.interp(self.latency, job.knots, row) for row in coefficients[:, :-1]]
            columns = {"baseline": baseline, "gain": scale * coefficients[:, -1], "gain_se": scale * errors}
            tables.append(pd.DataFrame(columns, pd.Index(job.session.units, name="unit")))
        return pd.concat(tables).sort_index()


def generator(seed: int, *labels: object) -> Generator:
    """A mechanism's twins are the same whichever others are offered."""
    return np.random.default_rng(derive_seed(seed, *labels))


def _signal(channels: Channels, shown: Shown, latency: float) -> np.ndarray:
    """[frame, channel]"""
    windows = (channels.trial, channels.begin - latency, WIDTH)
    signal = shown.signal.means(*windows)[:, None]
    side = channels.side[channels.session].astype(np.float32)
    return signal * np.abs(side) + (side * shown.common.means(*windows)[:, None] if shown.common else 0)


def _shown(tuned: Tuned, bank: Bank, random: Generator, shift: float = 0.0, widening: float = 1.0) -> Shown:
    signal, common = show(tuned.rival, bank.draw(random, shift, widening), random)
    time = (signal.time + tuned.lead + tuned.lag).clip(min=0.01)
    return Shown(signal._replace(time=time), common._replace(time=time) if common else None)


def tune(
    mechanism: str | Mechanism, statistics: Statistics, bank: Bank, latency: float, random: Generator
) -> Tuned:
    """The form of a rival whose mean signal best matches the recording's, and the scale at which it does."""
    plain = rival(mechanism)
    options = [Tuned(plain)]
    if isinstance(plain, LatimerStep):
        options = [Tuned(replace(plain, mean=mean)) for mean in _STEP_TIMES]
    if isinstance(plain, Attracting):
        options = [Tuned(plain, lead=lead, lag=lag) for lead in _LEADS for lag in _LAGS]
    channels = statistics.channels
    # The units' gains were found by regressing on the expected path, beyond the mean at each time.
    bins = np.unique(channels.begin.round(3), return_inverse=True)[1]
    centred = channels.expected - (np.bincount(bins, channels.expected) / np.bincount(bins))[bins]
    weights = channels.weight * centred[:, None]
    observed = statistics(channels.values)[statistics.mean_part]
    found = []
    for option in options:
        signals = [
            _signal(channels, _shown(option, bank, random), latency - option.lead) for _ in range(_PILOTS)
        ]
        mean = np.mean(signals, axis=0)
        scale = np.vdot(weights.sum(axis=1), channels.expected) / np.vdot(weights, mean)
        miss = np.linalg.norm(statistics(scale * mean)[statistics.mean_part] - observed)
        found.append((miss, option._replace(scale=float(scale))))
    return min(found, key=lambda each: each[0])[1]


def twin_statistics(
    study: Study, readers: list[Statistics], seed: int, job: tuple[int, int, dict[str, Tuned]]
) -> list[np.ndarray]:
    """For each reader, the statistics [rival, twin, statistic] of so many twins from the bank of this number."""
    number, size, rivals = job
    bank = Bank(study.endings, generator(seed, "bank", number))
    out = [np.empty((len(rivals), size, len(reader.names))) for reader in readers]
    observed = [lagged_covariances(each.channels, each.residuals(each.channels.values)) for each in readers]
    for place, (name, tuned) in enumerate(rivals.items()):
        random = generator(seed, name, number)
        if name == "scaling":
            tuned = tuned._replace(rival=rival(name, _NOISE_TIMES[number]))
        latency = study.latency - tuned.lead
        pilot = _shown(tuned, bank, random)
        noises = []
        for reader, total in zip(readers, observed, strict=True):
            signal = reader.residuals(tuned.scale * _signal(reader.channels, pilot, latency))
            noises.append(Nuisance(reader.channels, total - lagged_covariances(reader.channels, signal)))
        for twin in range(size):
            stop_if_cancelled()
            shift, spread, delay, gain = random.standard_normal(4) * [
                study.time_sd,
                _SPREAD_SD,
                _LATENCY_SD,
                _GAIN_SD,
            ]
            shown = _shown(tuned, bank, random, shift, np.exp(spread))
            for reader, noise, values in zip(readers, noises, out, strict=True):
                channels = reader.channels
                factors = (
                    tuned.scale
                    * np.exp(gain)
                    * (1 + channels.error * random.standard_normal(channels.error.shape))
                )
                signal = factors[channels.session] * _signal(channels, shown, latency + delay)
                values[place, twin] = reader(signal + noise.draw(signal, random))
                values[place, twin, reader.mean_part] += _MEAN_SD * random.standard_normal(reader.means)
    return out
