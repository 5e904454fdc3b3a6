"""One step of each decision rule, for one accumulator of one trial. All values are float32."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from lipsim._support.jit import inlined

from ..noise import exp32


class Diffusing(NamedTuple):
    """One accumulator between two bounds."""

    decay: float32


class Racing(NamedTuple):
    """Accumulators that each have an upper bound."""

    decay: float32
    inhibition: float32  # Per step.
    floor: float32


class Reverberating(NamedTuple):
    """Wong and Wang's two populations, whose rates each have an upper bound."""

    decay: float32  # Of the gating variable, in a step.
    rise: float32  # Of the same, per spike/s.
    excitation: float32
    inhibition: float32
    noise_decay: float32


Rule = Diffusing | Racing | Reverberating


@inlined
def diffuse(rule: Diffusing, x: float32, drift: float32, noise: float32) -> float32:
    return rule.decay * x + (drift + noise)


@inlined
def race(rule: Racing, x: float32, total: float32, drift: float32, noise: float32) -> float32:
    """`total` is the sum of all accumulators before this step."""
    moved = rule.decay * x - rule.inhibition * (total - x) + (drift + noise)
    return moved if moved > rule.floor else rule.floor


@inlined
def firing_rate(current: float32) -> float32:
    """Spikes/s for a current in nA: y/(1 − exp(−0.154·y)), with y = 270·current − 108."""
    u = float32(0.154 * 270) * current - float32(0.154 * 108)
    near_zero = float32(1) + u * (float32(0.5) + u * float32(1 / 12))
    elsewhere = u / (float32(1) - exp32(-u))
    return (near_zero if abs(u) < float32(0.2) else elsewhere) * float32(1 / 0.154)


@inlined
def reverberate(
    rule: Reverberating, gating: float32, total: float32, background: float32, drive: float32, noise: float32
) -> tuple[float32, float32, float32]:
    """The population's rate now, and its gating variable and noisy background current a step later."""
    rate = firing_rate(rule.excitation * gating - rule.inhibition * (total - gating) + drive + background)
    return (
        rate,
        rule.decay * gating + rule.rise * (float32(1) - gating) * rate,
        rule.noise_decay * background + noise,
    )


@inlined
def crossed(lead: float32, overshoot: float32, height: float32) -> np.bool:
    """`lead` is |x| for one accumulator, and the highest of several."""
    return lead + overshoot >= height
