"""From fitted units to those whose twins have the recording's mean rates, covariance and intervals.

`fit_neurons` describes units under diffusion, and during the decision alone. Its spike history also takes in some
of the slow noise. So twins are fired and measured as the recording was, and their units moved by the difference.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls

from lipsim.analysis.core.drift import session_order
from lipsim.model.neurons import HISTORY_EDGES
from lipsim.recording import Recording
from lipsim.theory.hazard import scaled

from ..neurons.regression import Prior
from ..neurons.results import NeuronFit
from .layout import Layout
from .measures import BIN, LAGS, Measures, Ratio
from .neurons import COURSE_EDGES, ENDING_EDGES, INTERVAL_EDGES, Events, Population, fire, middles
from .rivals import Shown

_STEPS = (1, 1, 1, 1, 1, 0.7, 0.5, 0.35, 0.25)  # Of each round. Later ones average the twins' own noise away.
_NOISE_TIMES = np.array([1, 0.3, 3])  # Multiples of the fitted time constant.
_IMAGINED_SPIKES = 5  # In each window, and in agreement with the twin. They keep an empty one as it is.
_LEAST_SPREAD = 0.002  # Between units' corrections.
_DRIFT_STRETCHES = 12
_SHORTEST_STRETCH = 15  # Trials.


def first_population(rec: Recording, fit: NeuronFit) -> Population:
    """The fitted units. One that could not be fitted is Poisson at its mean rate."""
    size = len(rec.units)
    unit = rec.spikes.unit
    seconds = (rec.trials["stop"] - rec.trials["start"]).to_numpy()[rec.spikes.trial]
    level = (np.bincount(unit, rec.spikes.count, size) + 0.5) / (np.bincount(unit, seconds, size) + 1)
    neurons = fit.model.neurons
    assert neurons and neurons.table and neurons.table.times and neurons.table.course
    fitted = fit.units["gain"].notna().to_numpy()
    course = np.zeros((size, len(COURSE_EDGES) - 1))
    course[fitted] = [
        np.interp(middles(COURSE_EDGES), neurons.table.times, row) for row in neurons.table.course
    ]
    history = np.ones((size, len(HISTORY_EDGES)))
    history[fitted] = neurons.table.history
    table = fit.units.fillna({"baseline": pd.Series(level)}).fillna(0)
    return Population(
        latency=fit.latency,
        noise_times=neurons.fluctuation_time * _NOISE_TIMES,
        shared_gain_sd=neurons.trial_gain_sd,
        level=level,
        baseline=np.array(table["baseline"]),
        gain=np.array(table["gain"]),
        private_sd=np.outer(table["private_sd"], _NOISE_TIMES == 1),
        shared_sd=np.array(table["shared_sd"]),
        trial_gain_sd=np.array(table["trial_gain_sd"]),
        course=course,
        ending=np.zeros((size, 2, len(ENDING_EDGES) - 1)),
        history=history[:, np.searchsorted(HISTORY_EDGES, middles(INTERVAL_EDGES)) - 1],
        adaptation=np.zeros(size),
    )


def session_drift(rec: Recording) -> np.ndarray:
    """For each train, its unit's rate on the trials around it, relative to the mean.

    It is drawn toward 1 by as much as those trials fail to predict the train's own rate.
    """
    spikes = rec.spikes
    seconds = (rec.trials["stop"] - rec.trials["start"]).to_numpy()[spikes.trial]
    when = np.argsort(session_order(rec.trials))[spikes.trial]
    drift = np.ones(len(spikes))
    for trains in pd.Series(when).groupby(spikes.unit).indices.values():
        trains = trains[np.argsort(when[trains])]
        count = spikes.count[trains].astype(float)
        if not count.any():
            continue
        expected = seconds[trains] * count.sum() / seconds[trains].sum()
        width = max(len(trains) // _DRIFT_STRETCHES, _SHORTEST_STRETCH) | 1
        near, usual = (width * uniform_filter1d(each, width, mode="constant") for each in (count, expected))
        others = (near - count + 1) / (usual - expected + 1) - 1
        trust = np.clip(others @ (count - expected) / max(others**2 @ expected, 1e-9), 0, 1)
        drift[trains] += trust * ((near + 1) / (usual + 1) - 1)
    return drift


def matched(
    population: Population,
    real: Measures,
    layout: Layout,
    events: Events,
    shown: Shown,
    drift: np.ndarray,
    condition: np.ndarray,
    random: Generator,
) -> Population:
    """Correct the units, with twins of this layout. `condition` is that of each of its trials."""
    separation = _separation(shown, events.choice, condition >= 0)
    for step in _STEPS:
        spikes = fire(population, layout, events, shown, drift, random)
        made = Measures.of(spikes, len(layout.units), events, condition, population.latency)
        noise = np.hypot(np.linalg.norm(population.private_sd, axis=1), population.shared_sd)
        course = _rate_change(real.course, made.course, population.level, noise)
        sides = [_by_side(each.ending, population) for each in (real, made)]
        ending = _rate_change(sides[0], sides[1], population.level, noise)
        ending = _by_side(Ratio(ending, ending), population).total
        private_sd, trial_gain_sd = _noise(population, real, made, step)
        population = population._replace(
            gain=population.gain * (1 + step * _gain_change(population.gain, real, made, separation)),
            private_sd=private_sd,
            trial_gain_sd=trial_gain_sd,
            course=population.course + step * course,
            ending=population.ending + step * ending,
            history=scaled(population.history * _history_change(real.hazard, made.hazard) ** step),
            adaptation=np.clip(
                population.adaptation + step * _adaptation_change(real.cv2, made.cv2), -0.7, 0.7
            ),
        )
    return population


def _beyond_chance(gaps: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each unit's gap, drawn toward that of all units unless they differ by more than their errors."""
    return Prior.of_peers(gaps, errors, _LEAST_SPREAD).shrink(gaps, errors)


def _by_side(rates: Ratio, population: Population) -> Ratio:
    """[unit, choice, …] with each unit's preferred choice last, and back again."""
    flipped = (population.gain < 0)[:, None, None]
    return Ratio(*(np.where(flipped, each[:, ::-1], each) for each in rates))


def _rate_change(real: Ratio, made: Ratio, level: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """In spikes/s, for each unit and window."""
    level, noise = (each.reshape(-1, *[1] * (real.size.ndim - 1)) for each in (level, noise))
    seconds = np.minimum(real.size, made.size).clip(min=0)
    expected = level * seconds + _IMAGINED_SPIKES
    gap = _beyond_chance((real.value - made.value) * seconds / expected, expected**-0.5)
    # Where noise often takes the rate to its floor, the mean follows only part of a change.
    followed = np.clip(made.value / (made.value + 0.3 * noise + 1e-9), 0.3, 1)
    return level * gap / np.where(seconds > 0, followed, 1)


def _history_change(real: Ratio, made: Ratio) -> np.ndarray:
    """The factor by which each window's intensity must grow. One that the twin never reaches says nothing."""
    expected = made.value * real.size
    gaps = (real.total - expected) / (expected + 1) * (made.size > 0)
    return 1 + _beyond_chance(gaps, (expected + 1) ** -0.5).clip(-0.7, 2)


def _adaptation_change(real: Ratio, made: Ratio) -> np.ndarray:
    """CV2 grows by about a third of any adaptation, and a single one has an SD of about a half."""
    size = np.minimum(real.size, made.size)
    gaps = (real.value - made.value) * size / (size + _IMAGINED_SPIKES)
    return 3 * _beyond_chance(gaps, 0.5 / np.sqrt(size + 1))


def _separation(shown: Shown, choice: np.ndarray, decided: np.ndarray) -> float:
    """Roughly, how far apart the mean signals of the two choices are."""
    return float(2 * np.mean((shown.signal.values.mean(axis=1) * (2 * choice - 1))[decided]))


def _gain_change(gain: np.ndarray, real: Measures, made: Measures, separation: float) -> float:
    """The share by which all gains must grow for the rates before the two choices to be as far apart."""
    gap = np.diff(real.by_choice.value - made.by_choice.value)[:, 0]
    weight = 1 / ((real.by_choice.total + 1) / np.maximum(real.by_choice.size, 1e-6) ** 2).sum(axis=1)
    slope = gain * separation
    return float(np.clip((weight * slope) @ gap / (weight @ slope**2 + 10), -0.5, 0.5))  # 10 is an SD of 30%.


def _noise(
    population: Population, real: Measures, made: Measures, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """New private SDs and SDs of the gain. The variance at lag 0 is left to the spike history."""
    rate = (real.by_choice.total.sum(axis=1) + 1) / (real.by_choice.size.sum(axis=1) + 1 / population.level)
    scale = rate[:, None] ** 2
    pairs = np.minimum(real.covariance.size, made.covariance.size)[:, 1:]
    # Products within a trial are not independent, the less so the more lags a class has.
    overlap = np.array([1 + 0.2 * len(lags) for lags in LAGS[1:]])
    variance = np.maximum(real.covariance.value[:, :1], 0.3 * rate[:, None] / BIN)
    errors = variance * np.sqrt(overlap / (pairs + 1)) / scale
    gaps = (real.covariance.value - made.covariance.value)[:, 1:] / scale * pairs / (pairs + 20)
    gaps = step * _beyond_chance(gaps, errors)
    times = np.append(population.noise_times, np.inf)
    decays = np.array([np.exp(-BIN * np.array(lags)[:, None] / times).mean(axis=0) for lags in LAGS[1:]])
    variances = np.column_stack([population.private_sd**2 / scale, population.trial_gain_sd**2])
    for now, gap, error in zip(variances, gaps, errors, strict=True):
        # The kinds of noise look alike, so each is also held lightly where it is.
        design = np.vstack([decays * (error.min() / error)[:, None], 0.05 * np.eye(len(times))])
        now[:] = nnls(design, design @ now + np.append(gap * error.min() / error, np.zeros(len(times))))[0]
    return np.sqrt(variances[:, :-1] * scale), np.sqrt(variances[:, -1])
