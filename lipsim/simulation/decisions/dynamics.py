"""Translate each decision part of a Model into the numbers that the accumulator takes."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32

from lipsim._support.messages import at_most
from lipsim.model import SPRT, Attractor, MemorySaccade, Model, Race

from .rules import Diffusing, Racing, Reverberating, Rule

GAUSSIAN_OVERSHOOT = 0.5825971579390107
"""−ζ(½)/√(2π): the mean distance, in step SDs, by which a Gaussian random walk passes a bound."""

ATTRACTOR_STEP = 0.0005
SHORTEST_STEP = 1e-5
_CURRENT_PER_HERTZ, _NOISE_TIME = 0.00052, 0.002


class Dynamics(NamedTuple):
    rule: Rule
    pattern: np.ndarray  # [true direction, accumulator]: the drift for a coherence of 1.
    start: float
    resting: float  # What an accumulator shows before the stimulus.
    common_drift: float
    scale: float  # From a drift to its effect in one step.
    step_sd: float  # Of a step with a variance of 1 per second.
    variances: tuple[float, float]  # Per second, along the accumulators' differences and along their sum.
    overshoot: float


def dynamics(model: Model, dt: float) -> Dynamics:
    decision, targets = model.decision, model.task.targets
    if isinstance(decision, SPRT):
        # The slack lets a sum that equals the bound reach it, despite rounding.
        return Dynamics(Diffusing(float32(1)), np.ones((2, 1)), 0, 0, 0, dt, 0, (0, 0), 1e-5)
    pattern = model.evidence.k * _pattern(model)
    if isinstance(decision, Attractor):
        return _attractor(decision, pattern, dt)
    _check_step(model, dt)
    # With this decay and gain, the mean of a leaky accumulator is exact at every step.
    leak = decision.leak * dt
    decay, gain = float32(math.exp(-leak)), -math.expm1(-leak) / leak if leak else 1.0
    overshoot = GAUSSIAN_OVERSHOOT * math.sqrt(dt)
    rule: Rule = Diffusing(decay)
    start, variances = decision.start, (0.0, 1.0)
    if isinstance(decision, Race):
        # Clipping at a floor acts like reflecting one mean overshoot below it.
        floor = -math.inf if decision.floor is None else decision.floor + overshoot
        rule = Racing(decay, float32(decision.inhibition * dt * gain), float32(floor))
        pairwise = decision.correlation / (targets - 1 if decision.correlation < 0 else 1)
        start, variances = decision.start_with(targets), (1 - pairwise, max(1 + (targets - 1) * pairwise, 0))
    else:
        pattern = pattern[:, 1:]
    scale = dt * gain
    return Dynamics(
        rule, pattern, start, start, decision.drift_bias, scale, math.sqrt(dt) * gain, variances, overshoot
    )


def _pattern(model: Model) -> np.ndarray:
    task = model.task
    if isinstance(task, MemorySaccade):
        apart = np.radians(task.angles[:, None] - task.angles)
        return 0.5 ** ((1 - np.cos(apart)) / (1 - math.cos(math.radians(task.width / 2))))
    return (task.targets * np.eye(task.targets) - 1) / (task.targets - 1)


def _attractor(network: Attractor, pattern: np.ndarray, dt: float) -> Dynamics:
    rates = (
        1 - dt / network.tau,
        dt * network.gamma,
        network.excitation,
        network.inhibition,
        1 - dt / _NOISE_TIME,
    )
    stimulus = _CURRENT_PER_HERTZ * network.stimulus
    y = 270 * ((network.excitation - network.inhibition) * network.start + network.background) - 108
    resting = y / -math.expm1(min(-0.154 * y, 80)) if y else 1 / 0.154
    step_sd = network.noise * math.sqrt(dt / _NOISE_TIME)
    rule = Reverberating(*map(float32, rates))
    return Dynamics(
        rule, stimulus * pattern, network.start, resting, network.background + stimulus, 1, step_sd, (1, 1), 0
    )


def _check_step(model: Model, dt: float) -> None:
    decision = model.decision
    height = float(decision.heights(0.0))
    leak = abs(decision.leak) + abs(getattr(decision, "inhibition", 0)) * (model.task.targets - 1)
    longest = min(height**2 / 4, 0.2 / leak if leak else math.inf)
    if dt > longest:
        cause = (
            f"a bound of {height:g}"
            if longest == height**2 / 4
            else f"leak and inhibition of {leak:g} a second"
        )
        remedy = f"set dt to at most {at_most(longest, SHORTEST_STEP)}"
        if longest < SHORTEST_STEP:
            remedy = "so is the shortest dt, so check that value's unit"
        raise ValueError(f"Steps of {dt:g} s are too coarse for {cause}; {remedy}")
