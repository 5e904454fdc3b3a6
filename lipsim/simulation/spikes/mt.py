"""Direction-tuned MT pools, and the evidence that their spikes give."""

import math

import numpy as np
import pandas as pd

from lipsim._support.messages import at_most
from lipsim.model import MT, Model

from .pool_counts import count_law
from .populations import pool_sizes, spread


class Pools:
    """Pool i prefers target i's direction. A population code has further pools between the targets."""

    def __init__(self, mt: MT, model: Model, dt: float) -> None:
        self.mt = mt
        self.dt = dt
        targets = model.task.angles
        directions = model.decision.directions
        self._pooled = not directions  # A population code has no noise but its spikes'.
        ring = 360 * np.arange(directions) / max(directions, 1)
        between = [angle for angle in ring if np.abs(targets - angle).min() > 1e-6]
        self.angles = np.append(targets, between)
        sensitivity = spread(mt.pool_size, mt.sensitivity_spread)
        self._rise = mt.preferred_gain * sensitivity
        # The cap keeps every rate linear in coherence and never negative.
        self._fall = np.minimum(mt.null_gain * sensitivity, mt.baseline)
        self.burst = mt.pool_size * mt.correlation / (1 - mt.correlation)
        # [0 or 1 for motion toward or away from a target, target, pool]: 1 if preferred, and 0 if null.
        apart = np.radians(targets[:, None] - self.angles)
        self._match = ((1 + np.stack([np.cos(apart), -np.cos(apart)])) / 2) ** 2
        # Weighting spikes by the centred tuning curve is the best linear read-out of weak motion.
        readout = self._match[0] - self._match[0].mean(axis=1, keepdims=True)
        readout *= mt.k / ((self._rise.sum() + self._fall.sum()) * (readout[0] @ self._match[0, 0]))
        self.weights = readout[1:] if model.decision.signed else readout  # [accumulator, pool]

    def stored(self, pools: int) -> list[np.ndarray]:
        """The stored members of each of the first pools. They sample the whole range of sensitivities."""
        return [
            ((np.arange(n) + 0.5) * self.mt.pool_size / n).astype(int)
            for n in pool_sizes(self.mt.units, pools)
        ]

    def unit_table(self, pools: int) -> pd.DataFrame:
        members = np.concatenate(self.stored(pools))
        pool = np.repeat(np.arange(pools), pool_sizes(self.mt.units, pools))
        target = np.where(pool < self._match.shape[1], pool, -1)
        gains = {"preferred_gain": self._rise[members], "null_gain": self._fall[members]}
        return pd.DataFrame({"area": "MT", "target": target, "angle": self.angles[pool], **gains})

    def rates(
        self, coherence: np.ndarray, heading: np.ndarray, pool: np.ndarray, members: np.ndarray | None
    ) -> np.ndarray:
        """Spikes/s [stimulus, column], for a member of each pool or else its mean. Coherence saturates at ±1."""
        rise, fall = (gain.mean() if members is None else gain[members] for gain in (self._rise, self._fall))
        match = self._match[..., pool][(coherence < 0).astype(int), heading]
        return self.mt.baseline + np.minimum(np.abs(coherence), 1)[:, None] * ((rise + fall) * match - fall)

    def mean_counts(self, coherence: np.ndarray, heading: np.ndarray | None = None) -> np.ndarray:
        """Each pool's expected spikes in a step, as [stimulus, pool]."""
        heading = np.ones(len(coherence), int) if heading is None else heading
        counts = (
            self.rates(coherence, heading, np.arange(len(self.angles)), None) * self.mt.pool_size * self.dt
        )
        # The chance of no spike would underflow at about 700.
        if max(counts.max(initial=0), self.mt.spontaneous * self.mt.pool_size * self.dt) > 600:
            raise ValueError("An MT pool would fire over 600 spikes in one step; lower dt or pool_size")
        return counts

    def laws(self, coherence: np.ndarray, heading: np.ndarray) -> np.ndarray:
        return count_law(self.mean_counts(coherence, heading), self.burst)

    def pooling_variances(
        self, coherence: np.ndarray, wanted: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """What pooling noise must add to the spikes' variance per second to give the `wanted` ones.

        They are along the accumulators' differences, on average, and along their sum.
        """
        if not self._pooled:
            return np.zeros(len(coherence)), np.zeros(len(coherence))
        strength = np.abs(coherence)
        weak, strong = (
            (1 + self.burst) * self.mean_counts(np.array([0, strength.max()])).mean(axis=1) / self.dt
        )
        per_pool = np.interp(strength, [0, strength.max()], [weak, strong])
        width = len(self.weights)
        together = (self.weights.sum(axis=0) ** 2).sum() / width
        gains = ((self.weights**2).sum() - together) / max(width - 1, 1), together
        for gain, room in zip(gains, wanted, strict=True):
            if gain * strong > room + 1e-9:
                most = at_most(self.mt.k * math.sqrt(room / (gain * strong)), 0.1)
                raise ValueError(
                    f"MT pools cannot reach k = {self.mt.k:g}: at coherence {strength.max():g} their own noise "
                    f"limits k to {most}. Lower k or correlation, "
                    "raise the gains, or use Gaussian evidence"
                )
        return np.maximum(wanted[0] - gains[0] * per_pool, 0), np.maximum(wanted[1] - gains[1] * per_pool, 0)

    def overshoot(self, coherence: np.ndarray, wanted: tuple[float, float]) -> np.ndarray:
        """The mean distance by which a step passes the bound, in units of √dt.

        Bursts of spikes overshoot further than Gaussian steps. This is Siegmund's (1979) integral over a
        step's characteristic function, which varies so gently with coherence that three values span it.
        """
        strengths = np.linspace(0, np.abs(coherence).max(), 3)
        counts = self.mean_counts(strengths).mean(axis=1)
        width = len(self.weights)
        apart, together = self.pooling_variances(strengths, wanted)
        gaussian = (apart * (width - 1) + together) / width
        sd = np.sqrt(gaussian + (self.weights[0] ** 2).sum() * (1 + self.burst) * counts / self.dt + 1e-300)
        # The integral's two tails, beyond these frequencies, are added in closed form.
        edges = np.geomspace(0.02, 4000, 2001)
        frequency = np.sqrt(edges[1:] * edges[:-1])[:, None]
        jump = np.expm1(1j * (frequency / sd)[..., None] * self.weights[0] / math.sqrt(self.dt))
        per_spike = -np.log(1 - self.burst * jump) / self.burst if self.burst else jump
        exponent = counts * per_spike.real.sum(axis=-1) - gaussian * (frequency / sd) ** 2 / 2
        integrand = np.log(np.maximum(-2 * np.expm1(exponent), 1e-300) / frequency**2) / frequency**2
        below = edges[0] * integrand[0]
        above = (math.log(2 / edges[-1] ** 2) - 2) / edges[-1]
        overshoot = -sd * (np.diff(edges) @ integrand + below + above) / math.pi
        return np.interp(np.abs(coherence), strengths, overshoot)
