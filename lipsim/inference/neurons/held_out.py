"""How well each unit's spikes are predicted on trials that were not fitted, with and without the decision."""

import math
from dataclasses import replace

import numpy as np

from lipsim._support.threads import ordered_map
from lipsim.theory.filter.passes import Signal

from . import history
from .likelihood import Drives, Encoding, Tables
from .noise import Covariances, one_fluctuation
from .regression import Regression
from .search import noisy_signal
from .sessions import Clock, Session

_LEVELS = 5


def held_out(
    session: Session, clock: Clock, encoding: Encoding, first: Regression, noise: Covariances, threads: int
) -> np.ndarray:
    """[unit, 3]: the log likelihood of its spikes given choices and RTs, that with no gain, and the difference's SE.

    Each unit is scored alone, so that the others cannot stand in for the decision. Both models have its history
    and its slow noise. That with no gain counts the decision's variance as noise too.
    """
    filters = [clock.filter(batch) for batch in session.batches]
    behaviour = [each.log_likelihood(each.silence(), Signal(clock.height)) for each in filters]
    idle = [clock.idle_filter(batch) for batch in session.batches]
    exposures = [
        history.exposure(batch.trains, encoding.history, encoding.level) for batch in session.batches
    ]

    def score(unit: int) -> np.ndarray:
        own = slice(unit, unit + 1)
        alone = replace(encoding, level=encoding.level[own], history=encoding.history[own])
        drives = Drives(alone.history, alone.level)
        gain = encoding.gain[unit]
        rivals = [
            (gain, encoding.course[own], noise.own[unit], filters),
            (0.0, first.mean_course[own], noise.own[unit] + gain**2 * noise.decision, idle),
        ]
        logs = []
        for slope, course, covariances, runs in rivals:
            sd, time_constant = one_fluctuation(covariances)
            signal = noisy_signal(clock.height, 0, time_constant, _LEVELS)
            sides = (slope * clock.height, sd * math.sqrt(_LEVELS - 1))
            signal = replace(signal, angle=math.atan2(sides[1], sides[0]))
            model = replace(alone, course=course, slope=np.array([math.sqrt(2) * math.hypot(*sides)]))
            tables = Tables(model, drives, session.bins)
            parts = []
            for batch, run, exposure in zip(session.batches, runs, exposures, strict=True):
                emissions = tables.emissions(
                    batch.counts[..., own].astype(np.float32), exposure.seconds[..., own]
                )
                parts.append(run.log_likelihood(emissions, signal) + exposure.constant[:, unit])
            logs.append(np.concatenate(parts))
        logs[0] -= np.concatenate(behaviour)
        held = np.concatenate([batch.trains.held[:, unit] for batch in session.batches])
        full, null = np.array(logs)[:, held]
        return np.array(
            [
                full.sum(),
                null.sum(),
                math.sqrt(((full - null - np.sum(full - null) / max(len(full), 1)) ** 2).sum()),
            ]
        )

    return np.array(list(ordered_map(score, range(len(session.units)), threads)))
