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
    """[2, unit, trial]: the log likelihood of its spikes given the choice and RT, and that with no gain.

    Each unit is scored alone, so that the others cannot stand in for the decision. Both models have its history
    and its slow noise. That with no gain counts the decision's variance as noise too. A trial on which the
    unit was not recorded has NaN.
    """
    filters = [clock.filter(batch) for batch in session.batches]
    behaviour = [each.log_likelihood(each.silence(), Signal(clock.height)) for each in filters]
    idle = [clock.idle_filter(batch) for batch in session.batches]
    exposures = [
        history.exposure(batch.trains, encoding.history, encoding.level) for batch in session.batches
    ]

    def by_trial(unit: int, decides: bool) -> np.ndarray:
        own = slice(unit, unit + 1)
        gain = encoding.gain[unit]
        sd, time_constant = one_fluctuation(noise.own[unit] + (not decides) * gain**2 * noise.decision)
        # The parts of the rate's range that are due to the decision and to the noise.
        sides = (decides * gain * clock.height, sd * math.sqrt(_LEVELS - 1))
        signal = replace(
            noisy_signal(clock.height, 0, time_constant, _LEVELS), angle=math.atan2(*sides[::-1])
        )
        alone = replace(
            encoding,
            course=encoding.course[own] + (not decides) * gain * first.mean_path[own],
            slope=np.array([math.sqrt(2) * math.hypot(*sides)]),
        )
        tables = Tables(alone, Drives(encoding.history[own], encoding.level[own]), session.bins)
        parts = []
        for batch, run, exposure in zip(
            session.batches, filters if decides else idle, exposures, strict=True
        ):
            emissions = tables.emissions(
                batch.counts[..., own].astype(np.float32), exposure.seconds[..., own]
            )
            parts.append(run.log_likelihood(emissions, signal) + exposure.constant[:, unit])
        return np.concatenate(parts) - decides * np.concatenate(behaviour)

    def score(unit: int) -> np.ndarray:
        held = np.concatenate([batch.trains.held[:, unit] for batch in session.batches])
        return np.where(held, [by_trial(unit, decides) for decides in (True, False)], np.nan)

    return np.stack(list(ordered_map(score, range(len(session.units)), threads)), axis=1)
