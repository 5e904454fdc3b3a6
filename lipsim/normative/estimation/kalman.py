"""Beliefs that follow a changing world: the Kalman filter, the hand in the dark, and motor adaptation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from lipsim._support.jit import kernel
from lipsim._support.tables import Result

from ..checks import covariance, matrix, positive, sequence, within
from ..fitting import Estimates, across, around, log_gaussian, maximum_likelihood
from ..tables import Table, levels, random, read, simulated


@dataclass(frozen=True, repr=False, eq=False)
class Filtered(Result):
    """The `mean` [step, state] and `cov` after each observation, and the mean `predicted` before it.

    log_likelihoods: of each step's observation, given the earlier ones. `log_likelihood` is their sum.
    """

    mean: np.ndarray
    cov: np.ndarray
    predicted: np.ndarray
    log_likelihoods: np.ndarray

    @property
    def log_likelihood(self) -> float:
        return float(self.log_likelihoods.sum())

    def to_frame(self) -> pd.DataFrame:
        sd = np.sqrt(np.maximum(np.diagonal(self.cov, axis1=1, axis2=2), 0))
        return pd.DataFrame(self.mean).add_prefix("mean_").join(pd.DataFrame(sd).add_prefix("sd_"))


def kalman_filter(
    observations: ArrayLike,
    dynamics: ArrayLike,
    sensor: ArrayLike,
    process_cov: ArrayLike,
    sensor_cov: ArrayLike,
    start: ArrayLike,
    start_cov: ArrayLike,
    control: ArrayLike | None = None,
    commands: ArrayLike | None = None,
) -> Filtered:
    """Track x ← dynamics @ x + control @ command + noise, from observations of sensor @ x + noise.

    Each step predicts with its command, then updates with its observation.

    observations, commands: [step] or [step, channel]. A NaN observation was not made.
    start, start_cov: the belief before the first step.
    Each covariance is a variance, one for each axis, or a matrix; `sensor_cov` may be a matrix for each step.

    >>> nm.kalman_filter([1, np.nan, 2], 1, 1, process_cov=0, sensor_cov=1, start=0, start_cov=1).mean.ravel()
    array([0.5, 0.5, 1. ])
    """
    state = np.ravel(within("start", start))
    observed = np.asarray(observations, float)
    if observed.ndim not in (1, 2) or not observed.size or np.isinf(observed).any():
        raise ValueError("observations must be [step] or [step, channel], not empty, and finite or NaN")
    observed = observed.reshape(len(observed), -1)
    steps, channels = observed.shape
    size = len(state)
    if (control is None) != (commands is None):
        raise ValueError("Give both control and commands, or neither")
    inputs = np.zeros((steps, size))
    if control is not None and commands is not None:
        drive = matrix("commands", commands, rows=steps)
        effect = matrix("control", control, size)
        inputs = drive @ matrix("control", effect, size, drive.shape[1]).T
    noise = covariance("sensor_cov", sensor_cov, channels).reshape(-1, channels, channels)
    if len(noise) not in (1, steps):
        raise ValueError(f"sensor_cov has {len(noise)} matrices for {steps} steps; give one, or one a step")
    model = matrix("dynamics", dynamics, size, size), matrix("sensor", sensor, channels, size)
    given = {"process_cov": process_cov, "start_cov": start_cov}
    covs = [matrix(name, covariance(name, value, size), size, size) for name, value in given.items()]
    start_variance = np.diag(model[1] @ covs[1] @ model[1].T)
    sensor_variance = np.diag(noise[0])
    if (start_variance > 1e13 * sensor_variance)[sensor_variance > 0].any():
        raise ValueError("start_cov is over 1e13 times sensor_cov, which rounding would erase; lower it")
    out = np.empty((steps, size)), np.empty((steps, size, size)), np.empty((steps, size))
    arrays = (np.array(array, order="C") for array in (observed, inputs, noise, *model, *covs, state))
    filtered = Filtered(*out, _filter(*arrays, *out))
    if np.isnan(filtered.log_likelihood):
        raise ValueError("A predicted variance is 0 or overflows; check sensor_cov and dynamics")
    return filtered


@kernel
def _sandwich(outer: np.ndarray, inner: np.ndarray, half: np.ndarray, out: np.ndarray) -> None:
    """Add outer @ inner @ outer.T to `out`, and leave outer @ inner in `half`."""
    for i in range(len(outer)):
        for j in range(len(inner)):
            total = 0.0
            for k in range(len(inner)):
                total += outer[i, k] * inner[k, j]
            half[i, j] = total
        for j in range(i + 1):
            total = out[i, j]
            for k in range(len(inner)):
                total += half[i, k] * outer[j, k]
            out[i, j] = out[j, i] = total


@kernel
def _filter(
    observed: np.ndarray, inputs: np.ndarray, noise: np.ndarray, dynamics: np.ndarray, sensor: np.ndarray,
    process: np.ndarray, cov: np.ndarray, state: np.ndarray,
    means: np.ndarray, covs: np.ndarray, predicted: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Condition the joint Gaussian of (channels, state) on one channel at a time, which skips gaps exactly."""
    channels, size = sensor.shape
    both = channels + size
    advance = np.vstack((np.zeros((channels, size)), dynamics))  # From the old state to (channels, state).
    reads = np.vstack((sensor, np.eye(size)))
    half = np.empty((both, size))
    process_joint = np.zeros((both, both))
    joint = np.empty((both, both))
    mean = np.empty(both)
    _sandwich(reads, process, half, process_joint)
    for i in range(channels):
        for j in range(size):
            for k in range(size):
                advance[i, j] += sensor[i, k] * dynamics[k, j]
    log_likelihood = np.zeros(len(observed))
    for step in range(len(observed)):
        for i in range(both):
            total = 0.0
            for k in range(size):
                total += advance[i, k] * state[k] + reads[i, k] * inputs[step, k]
            mean[i] = total
            for j in range(i + 1):
                own = noise[min(step, len(noise) - 1), i, j] if i < channels else 0.0
                joint[i, j] = process_joint[i, j] + own
        _sandwich(advance, cov, half, joint)
        for i in range(size):
            predicted[step, i] = mean[channels + i]
        for c in range(channels):
            innovation = observed[step, c] - mean[c]
            if not np.isnan(observed[step, c]):
                log_likelihood[step] -= (innovation**2 / joint[c, c] + np.log(2 * np.pi * joint[c, c])) / 2
                for i in range(c + 1, both):
                    gain = joint[i, c] / joint[c, c]
                    mean[i] += gain * innovation
                    for j in range(c + 1, i + 1):
                        joint[i, j] -= gain * joint[j, c]
        for i in range(size):
            state[i] = means[step, i] = mean[channels + i]
            for j in range(i + 1):
                cov[i, j] = cov[j, i] = joint[channels + i, channels + j]
                covs[step, i, j] = covs[step, j, i] = cov[i, j]
    return log_likelihood


def hand_in_the_dark(
    duration: ArrayLike,
    force_gain: float = 1.4,
    force: float = 1.5,
    mass: float = 4.0,
    viscosity: float = 3.9,
    force_sd: float = 0.4,
    force_noise: float = 0.1,
    sensory_noise: float = 0.02,
) -> pd.DataFrame:
    """The `bias` and `sd` of felt position after pushing for each `duration` (Wolpert, Ghahramani & Jordan 1995).

    A steady `force` moves a damped mass from a known place. The filter takes the force to be `force_gain`
    times as large, and senses position. Its bias grows while it trusts that model, and falls as the senses take over.

    Units are SI. The force varies by `force_sd` between movements. The two noises are white, as SDs over 1 s.
    """
    times = np.ravel(within("duration, in seconds,", duration, 0, 60))
    dt = 0.005
    within("force and force_gain", [force, force_gain])
    steps = int(times.max(initial=0) / dt) + 2
    rates = [[0, 1, 0], [0, -within("viscosity", viscosity, 0) / positive("mass", mass), 1 / mass], [0, 0, 0]]
    one_step = linalg.expm(dt * np.array(rates))
    # The states are position, velocity, and this movement's error of force.
    push = one_step[:, 2] * [1, 1, 0]
    process_cov = np.outer(push, push) * positive("force_noise", force_noise) ** 2 / dt
    sensor_cov = positive("sensory_noise", sensory_noise) ** 2 / dt
    force_variance = within("force_sd", force_sd, 0) ** 2
    model = one_step, [1, 0, 0], process_cov, sensor_cov, [0, 0, 0], [0, 0, force_variance], push
    # The filter is linear, so noise-free observations give its mean error. With none, it gives the true path.
    hand = kalman_filter(np.full(steps, np.nan), *model, np.full(steps, force)).mean[:, 0]
    felt = kalman_filter(hand, *model, np.full(steps, force * force_gain))
    curves = {"distance": hand, "bias": felt.mean[:, 0] - hand, "sd": np.sqrt(felt.cov[:, 0, 0])}
    grid = dt * np.arange(steps + 1)
    columns = {name: np.interp(times, grid, np.append(0, curve)) for name, curve in curves.items()}
    return pd.DataFrame({"duration": times} | columns)


def simulate_hand_in_the_dark(
    duration: ArrayLike, seed: int | None = None, **parameters: float
) -> pd.DataFrame:
    """A trial for each `duration`, with the `error` of felt position. Parameters are `hand_in_the_dark`'s."""
    curves = hand_in_the_dark(duration, **parameters)
    rng, seed = random(seed)
    return simulated(seed, duration=curves["duration"], error=rng.normal(curves["bias"], curves["sd"]))


def fit_hand_in_the_dark(
    table: Table, duration: str = "duration", error: str = "error", **known: float
) -> Estimates:
    """Fit `force_gain`, `force_sd` and `sensory_noise`, given the other parameters of `hand_in_the_dark`."""
    times, errors = read(table, [duration, error]).to_numpy().T
    positive("Durations", times)
    if fitted := known.keys() & {"force_gain", "force_sd", "sensory_noise"}:
        raise ValueError(f"{fitted.pop()} is fitted, so it cannot be given")

    def log_likelihood(gain: float, force_sd: float, noise: float) -> np.ndarray:
        curves = hand_in_the_dark(times, force_gain=gain, force_sd=force_sd, sensory_noise=noise, **known)
        return log_gaussian(errors - curves["bias"].to_numpy(), curves["sd"].to_numpy())

    ranges = {"force_gain": (1, 0.1, 10), "force_sd": around(0.3), "sensory_noise": around(errors.std())}
    return maximum_likelihood(log_likelihood, ranges)


def _adapted(perturbation: np.ndarray, retention: float, uncertainty: np.ndarray) -> np.ndarray:
    """The perturbation that the learner expects on each trial, before that trial's feedback."""
    noise = np.reshape(uncertainty, (-1, 1, 1)) ** 2
    return kalman_filter(perturbation, retention, 1, 1, noise, 0, 0).predicted[:, 0]


def simulate_adaptation(
    perturbation: ArrayLike,
    uncertainty: ArrayLike = 5.0,
    retention: float = 0.99,
    motor_sd: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """A learner that tracks a perturbation by Kalman filter, and moves its `hand` to cancel it.

    Knowing its own command, it reads the perturbation from each `error` = hand + perturbation.

    perturbation: on each trial; NaN where there is no feedback.
    uncertainty: the SD that it ascribes to feedback, over the SD of the perturbation's change in a trial.
        It may differ by trial. The higher it is, the slower the learning.
    retention: the share of the perturbation that it expects to last to the next trial.
    """
    shift = sequence("perturbation", perturbation)
    shift, ratio = np.broadcast_arrays(shift, positive("uncertainty", uncertainty))
    expected = _adapted(shift, within("retention", retention, 0, 1), ratio)
    rng, seed = random(seed)
    hand = rng.normal(-expected, within("motor_sd", motor_sd, 0))
    return simulated(seed, perturbation=shift, uncertainty=ratio, hand=hand, error=hand + shift)


def fit_adaptation(
    table: Table, perturbation: str = "perturbation", hand: str = "hand", by: str | None = None
) -> Estimates:
    """Fit `simulate_adaptation` to one person's trials in order, with a constant `bias` of the hand.

    There is an `uncertainty` for each level of `by` that has feedback. A trial without a hand still teaches.
    """
    rows = read(table, [], gaps=(perturbation, hand), labels=(by,))
    shift, moved = rows[[perturbation, hand]].to_numpy().T
    taught = ~np.isnan(shift)
    made = ~np.isnan(moved)
    if not taught.any() or not made.any():
        raise ValueError(f"The columns {perturbation!r} and {hand!r} must each hold some numbers")
    level = np.zeros(len(rows), int)
    level[taught], names = levels(rows[taught], by, "uncertainty")

    def log_likelihood(retention: float, bias: float, motor_sd: float, *uncertainty: float) -> np.ndarray:
        expected = bias - _adapted(shift, retention, np.take(uncertainty, level))
        return log_gaussian((moved - expected)[made], motor_sd)

    ranges = {"retention": (0.95, 0.0, 1.0), "bias": across(np.append(moved, 0), 0.0)}
    ranges |= {"motor_sd": around(moved[made].std())} | dict.fromkeys(names, (5.0, 0.01, 1e3))
    return maximum_likelihood(log_likelihood, ranges, [dict.fromkeys(names, 30.0)])
