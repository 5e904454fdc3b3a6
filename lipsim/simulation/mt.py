"""Two opposed MT pools: the evidence that they give, and the spikes of their stored members."""

import math

import numpy as np
import pandas as pd

from lipsim._support.jit import kernel
from lipsim.model import MT

from .noise import Key, Purpose, fill_bits, random_bits, uniform
from .pool_counts import count_law, pool_count
from .populations import pool_sizes, spread

_WORDS = 128


class Pools:
    """Pool 1 prefers the direction of choice 1, and pool 0 the other."""

    def __init__(self, mt: MT, dt: float) -> None:
        self.mt, self.dt = mt, dt
        sensitivity = spread(mt.pool_size, mt.sensitivity_spread)
        self._rise = mt.preferred_gain * sensitivity
        # The cap keeps every rate linear in coherence and never negative.
        self._fall = np.minimum(mt.null_gain * sensitivity, mt.baseline)
        # The stored members sample the whole range of sensitivities.
        self._stored = [((np.arange(n) + 0.5) * mt.pool_size / n).astype(int) for n in pool_sizes(mt.units)]
        self.burst = mt.pool_size * mt.correlation / (1 - mt.correlation)
        self.weight = mt.k / (self._rise.sum() + self._fall.sum())  # Of one spike, in units of x.

    def unit_table(self) -> pd.DataFrame:
        members = np.concatenate(self._stored)
        target = np.repeat([0, 1], pool_sizes(self.mt.units))
        gains = {"preferred_gain": self._rise[members], "null_gain": self._fall[members]}
        return pd.DataFrame({"area": "MT", "target": target, **gains})

    def _rate(self, toward: np.ndarray, rise: np.ndarray, fall: np.ndarray) -> np.ndarray:
        return self.mt.baseline + toward * np.where(toward > 0, rise, fall)

    def mean_counts(self, coherence: np.ndarray) -> np.ndarray:
        """Each pool's expected spikes in a step, as [trial, pool]."""
        rates = self._rate(np.stack([-coherence, coherence], axis=1), self._rise.mean(), self._fall.mean())
        counts = rates * self.mt.pool_size * self.dt
        if max(counts.max(initial=0), self.mt.spontaneous * self.mt.pool_size * self.dt) > 600:
            raise ValueError("An MT pool would fire over 600 spikes in one step; lower dt or pool_size")
        return counts

    def pooling_variance(self, coherence: np.ndarray) -> np.ndarray:
        """The variance per second that pooling noise must add to the spike difference's, to make 1."""
        variance = self.weight**2 * (1 + self.burst) * self.mean_counts(coherence).sum(axis=1) / self.dt
        if variance.max(initial=0) > 1:
            raise ValueError(
                f"MT pools cannot reach k = {self.mt.k:g}: at coherence {np.abs(coherence).max():g} "
                f"their own noise limits k to {self.mt.k / math.sqrt(variance.max()):.1f}. Lower k or "
                "correlation, raise the gains, or use Gaussian evidence"
            )
        return 1 - variance

    def overshoot(self, coherence: np.ndarray) -> np.ndarray:
        """The mean distance by which a step passes the bound, in units of √dt.

        Bursts of spikes overshoot further than Gaussian steps. This is Siegmund's (1979) integral over a
        step's characteristic function, which varies so gently with coherence that three values span it.
        """
        strengths = np.linspace(0, np.abs(coherence).max(initial=0), 3)
        edges = np.geomspace(0.02, 4000, 2001)
        frequency = np.sqrt(edges[1:] * edges[:-1])[:, None]
        angle = frequency * self.weight / math.sqrt(self.dt)
        jump = np.expm1(1j * angle)
        per_spike = -np.log(1 - self.burst * jump) / self.burst if self.burst else jump
        exponent = self.mean_counts(strengths).sum(axis=1) * per_spike.real
        exponent -= self.pooling_variance(strengths) * frequency**2 / 2
        integrand = np.log(np.maximum(-2 * np.expm1(exponent), 1e-300) / frequency**2) / frequency**2
        below, above = edges[0] * integrand[0], (math.log(2 / edges[-1] ** 2) - 2) / edges[-1]
        overshoot = -(np.diff(edges) @ integrand + below + above) / math.pi
        return np.interp(np.abs(coherence), strengths, overshoot)

    def spikes(
        self, key: Key, trial: np.ndarray, coherence: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Counts [trial, unit] and spikes, given each trial's (start, stimulus end, stop) in microseconds."""
        resting = np.full((len(trial), 2), self.mt.spontaneous * self.mt.pool_size * self.dt)
        means = np.stack([resting, self.mean_counts(coherence)])
        shares = np.full((2, len(trial), self.mt.units), 1 / self.mt.pool_size)
        first = np.cumsum([0, *pool_sizes(self.mt.units)])
        for pool, members in enumerate(self._stored):
            rates = self._rate((2 * pool - 1) * coherence[:, None], self._rise[members], self._fall[members])
            units = slice(first[pool], first[pool + 1])
            shares[1, :, units] = rates * self.dt / np.maximum(means[1, :, pool, None], 1e-300)
            shares[:, :, units] = shares[:, :, units].cumsum(axis=2)
        latency = round(self.mt.latency * 1e6)
        start, stimulus_end, stop = times
        onset = np.full_like(start, latency)
        edges = np.minimum(
            np.stack([start, onset, stimulus_end + latency, stop + 1], axis=1), stop[:, None] + 1
        )
        laws = count_law(means, self.burst)
        capacity = int(self.expected_rate(coherence) @ (stop - start) * 1.2e-6) + 10_000
        while True:
            counts, spikes = np.zeros((len(trial), self.mt.units), np.int32), np.empty(capacity, np.int32)
            total = _member_spikes(
                key, trial, edges, round(self.dt * 1e6), laws, shares, first, counts, spikes
            )
            if total >= 0:
                return counts, spikes[:total]
            capacity *= 2

    def expected_rate(self, coherence: np.ndarray) -> np.ndarray:
        """About how many spikes all stored units fire in a second, on each trial."""
        per_unit = self.mean_counts(coherence).mean(axis=1) / (self.mt.pool_size * self.dt)
        return self.mt.units * np.maximum(per_unit, self.mt.spontaneous)


@kernel
def _member_spikes(
    key: Key,
    trials: np.ndarray,
    edges: np.ndarray,
    dt: int,
    laws: np.ndarray,
    shares: np.ndarray,
    first_unit: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> int:
    """Deal each pool's spikes among its members, and keep the stored ones'. Returns −1 if `out` fills.

    edges[trial] bound three epochs: at rest, driven by the stimulus, and at rest again. laws and shares are
    indexed [driven, trial]; shares hold the stored units' cumulative shares of their pool's spikes.
    """
    words, cursor = np.empty(_WORDS, np.uint32), np.empty(counts.shape[1], np.int64)
    times, owners = np.empty(len(out), np.int32), np.empty(len(out), np.int32)
    total = 0
    for row in range(len(trials)):
        found = 0
        for pool in range(2):
            low, high = first_unit[pool], first_unit[pool + 1]
            for epoch in range(3):
                driven, begin, end = epoch % 2, edges[row, epoch], edges[row, epoch + 1]
                if low == high or shares[driven, row, high - 1] <= 0:
                    continue
                stream = (epoch + 2) % 3  # The driven epoch has stream 0, like the accumulator.
                share, law = shares[driven, row, low:high], laws[driven]
                # The spikes of unstored members are skipped in geometric runs.
                run_scale = 1 / math.log(max(1 - share[-1], 1e-300))
                drawn, waiting = 0, 0
                bits = random_bits(key, trials[row], Purpose.POOL_MEMBER.value, 2 * stream + pool, drawn)
                skip = int(min(math.log(uniform(bits[0])) * run_scale, 1e15))
                for n in range((end - begin + dt - 1) // dt):
                    if 2 * n % _WORDS == 0:
                        fill_bits(key, np.int32(trials[row]), Purpose.POOL_COUNT.value, stream, 2 * n, words)
                    waiting += pool_count(law, row, pool, words[(2 * n + pool) % _WORDS])
                    while waiting > skip:
                        waiting -= skip + 1
                        time = begin + n * dt + int(uniform(bits[1]) * dt)
                        if time < end:
                            if total + found == len(out):
                                return -1
                            unit = low + _first_above(share, uniform(bits[2]) * share[-1])
                            times[found], owners[found] = time, unit
                            counts[row, unit] += 1
                            found += 1
                        drawn += 1
                        bits = random_bits(
                            key, trials[row], Purpose.POOL_MEMBER.value, 2 * stream + pool, drawn
                        )
                        skip = int(min(math.log(uniform(bits[0])) * run_scale, 1e15))
        total = _sort_into_trains(times[:found], owners, counts[row], cursor, out, total)
    return total


@kernel
def _first_above(ascending: np.ndarray, value: float) -> int:
    low, size = 0, len(ascending)
    while size > 1:
        half = size // 2
        low += half * (ascending[low + half - 1] <= value)
        size -= half
    return low


@kernel
def _sort_into_trains(
    times: np.ndarray, owners: np.ndarray, counts: np.ndarray, cursor: np.ndarray, out: np.ndarray, total: int
) -> int:
    """Append one trial's trains to `out`. Times are out of order only within a step."""
    for unit in range(len(counts)):
        cursor[unit] = total
        total += counts[unit]
    for i in range(len(times)):
        out[cursor[owners[i]]] = times[i]
        cursor[owners[i]] += 1
    for unit in range(len(counts)):
        first = cursor[unit] - counts[unit]
        for i in range(first + 1, cursor[unit]):
            while i > first and out[i] < out[i - 1]:
                out[i], out[i - 1] = out[i - 1], out[i]
                i -= 1
    return total
