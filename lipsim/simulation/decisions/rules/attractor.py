"""Wong and Wang's (2006) two populations, whose rates each have an upper bound. The constants are theirs."""

import math
from typing import NamedTuple

from numpy import float32

from lipsim._numerics.float32 import exp32
from lipsim._support.jit import inlined
from lipsim.model import Attractor, Model

from ..rule import Dynamics, Rule, Stepped, step_of

_CURRENT_PER_HERTZ = 0.00052
_NOISE_TIME = 0.002


@inlined
def firing_rate(current: float32) -> float32:
    """Spikes/s for a current in nA: y/(1 − exp(−0.154·y)), with y = 270·current − 108."""
    u = float32(0.154 * 270) * current - float32(0.154 * 108)
    near_zero = float32(1) + u * (float32(0.5) + u * float32(1 / 12))
    elsewhere = u / (float32(1) - exp32(-u))
    return (near_zero if abs(u) < float32(0.2) else elsewhere) * float32(1 / 0.154)


class Network(NamedTuple):
    decay: float32  # Of the gating variable, in a step.
    rise: float32  # Of the same, per spike/s.
    excitation: float32
    inhibition: float32
    noise_decay: float32


@step_of(Network)
def reverberate(
    rule: Network, gating: float32, background: float32, total: float32, drive: float32, noise: float32
) -> Stepped:
    """The population's rate now, and its gating variable and noisy background current a step later."""
    rate = firing_rate(rule.excitation * gating - rule.inhibition * (total - gating) + drive + background)
    gating = rule.decay * gating + rule.rise * (float32(1) - gating) * rate
    return rate, gating, rule.noise_decay * background + noise


class AttractorRule(Rule[Attractor], part=Attractor):
    longest_step = _NOISE_TIME / 4

    def dynamics(self, decision: Attractor, model: Model, dt: float) -> Dynamics:
        values = 1 - dt / decision.tau, dt * decision.gamma, decision.excitation, decision.inhibition
        stimulus = _CURRENT_PER_HERTZ * decision.stimulus
        y = 270 * ((decision.excitation - decision.inhibition) * decision.start + decision.background) - 108
        return Dynamics(
            Network(*map(float32, (*values, 1 - dt / _NOISE_TIME))),
            stimulus * (model.evidence.k * model.task.pattern),
            scale=1,
            step_sd=decision.noise * math.sqrt(dt / _NOISE_TIME),
            start=decision.start,
            resting=y / -math.expm1(min(-0.154 * y, 80)) if y else 1 / 0.154,
            common_drift=decision.background + stimulus,
        )
