"""The statistics by which twins are fitted and judged: raw moments of spike counts during the decision.

They are taken about each unit's own regression on time and on the signal expected from the trial's choice
and RT. What the rivals share is thus removed, and a twin's spikes go through the data's own bins and censoring.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from lipsim._support.jit import kernel
from lipsim._support.resources import check_memory
from lipsim.analysis.core.counting import count
from lipsim.analysis.core.grouping import ratio
from lipsim.analysis.core.needs import NotApplicable
from lipsim.recording import Recording, Spikes

from .neurons import Trains

_WIDTH = 0.04
_MOST_BINS = 40  # In nine trials of ten. Slower tasks get wider bins.
_TRIALS_A_REGRESSOR = 3  # With fewer, a unit's regression would take up its variance too.
_FEWEST_PRODUCTS = 40  # The mean of fewer is too far from Gaussian.
_LAGS = ["variance", *(f"covariance at lag {lag}" for lag in ("1", "2", "3-4", "5-7"))]
_LAG_CLASS = np.array([0, 1, 2, 3, 3, 4, 4, 4])
_PHASES = ["0-25%", "25-55%", "55-80%", "80-100%"]
_PHASE_EDGES = [0.25, 0.55, 0.8]
_SPEEDS = ["fast", "middling", "slow"]
_SPEED_EDGES = [0.35, 0.7]
_NAMES = [
    *(f"{lag}, {phase}, {speed} trials" for lag, phase, speed in itertools.product(_LAGS, _PHASES, _SPEEDS)),
    *(f"covariance with the offset, {phase}" for phase in _PHASES[1:]),
    *(f"third moment toward the choice, {phase}" for phase in _PHASES),
    *(f"{lag}, Tin less Tout" for lag in _LAGS[:2]),
    "variance of the offset",
]
_WITH_OFFSET = len(_LAGS) * len(_PHASES) * len(_SPEEDS)
_THIRD = _WITH_OFFSET + len(_PHASES) - 1
_SIDED = len(_NAMES) - 3
_UNUSED = len(_NAMES)
_MEAN_NAMES = [
    f"mean, {side}, {phase}, {speed} trials"
    for side, phase, speed in itertools.product(["Tout", "Tin"], _PHASES, _SPEEDS)
]


class Moments:
    """Counts in bins that run back from the saccade to the latency. Arrays hold the valid ones, end to end.

    expected: gives `PathBank.expected` at times [trial, bin] on the decision's clock.
    names: the statistics. Phases are shares of the time from the latency to the saccade.
    means: how many of them, at the end, are mean counts. The rivals share those, so they only check the fit.
    """

    def __init__(
        self, rec: Recording, trains: Trains, latency: float, expected: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        span = rec.trials["rt"].to_numpy() - latency
        longest = max(np.quantile(span, 0.995), _WIDTH)
        self.width = _WIDTH * np.ceil(np.quantile(span, 0.9) / _WIDTH / _MOST_BINS).clip(1)
        bins = int(min(np.ceil(longest / self.width), 2 * _MOST_BINS))
        check_memory(200 * bins * len(trains.unit), "This comparison", "select fewer units or trials")
        binning = count(rec, "response", (-bins * self.width, 0), self.width, since=("stim_on", latency))
        self._binning = replace(binning, rec=Recording.assemble(rec.trials, rec.units))
        self._valid = np.flatnonzero(binning.valid)
        self._train, column = np.divmod(self._valid, bins)
        trial = trains.trial[self._train]
        self._unit = trains.unit[self._train]
        self._units = len(rec.units)
        self._ends = np.cumsum(binning.valid.sum(axis=1))
        self._sides = 2.0 * trains.chosen - 1
        times = span[:, None] + binning.time
        speed = np.digitize(span, np.quantile(span, _SPEED_EDGES))
        self._choose_statistics(times[trial, column] / span[trial], speed[trial])

        signal, collapse = expected(times)[:, trial, column]
        signal = signal * (2 * trains.pool[self._train] - 1)
        time = times[trial, column]
        side = self._sides[self._train]
        ending = [(column >= bins - last) * (side == each) for last in (1, 2, 4) for each in (1, -1)]
        bends = [np.maximum(knot - time, 0) for knot in (0.15, 0.3, 0.08, 0.6)]  # For the dip and the ramp.
        repeats = np.bincount(trains.unit, binning.valid.any(axis=1), self._units)[self._unit]
        # In order of importance, as a unit with few trials gets only the first few.
        regressors = [np.ones(len(time)), signal + collapse, time, bends[0], *ending[:2], side]
        regressors += [*bends[1:], *ending[2:], side * time]
        self._basis = self._orthonormal(regressors, repeats)
        self._contrast = self._orthonormal([np.ones(len(time)), time, signal], np.inf)[:, 2]
        self._signal = self._by_unit(self._contrast * signal).round(6)

        self._shown = ratio(self._by_unit(signal + collapse), self._by_unit(np.ones(len(time))), 0)

        self.observed = self.counts(rec.spikes)
        self.spikes = self._by_unit(self.observed)
        mean, gain, phi, offset = np.nan_to_num(self.of_units(self.observed))
        self._phi = max(self.spikes @ phi / max(self.spikes.sum(), 1), 0.05)
        # Taking out the best linear guess at each train's offset makes the other statistics less noisy.
        evidence = max(self.spikes @ offset * self.width / max(self._phi * self.spikes @ mean, 1e-9), 0.02)
        self._shrink = evidence / (1 + evidence * np.diff(self._ends, prepend=0))
        # Spiking is less noisy where the signal is low, so products count for more there.
        depth = self.spikes @ gain / max(self.spikes @ mean, 1e-9)
        shown = signal + collapse
        self._weights = 1 / np.clip(1 + depth * (shown - shown.mean()), 0.5, 2)

    def counts(self, spikes: Spikes) -> np.ndarray:
        """The valid counts of a twin that has the recording's trains."""
        rec = Recording.assemble(self._binning.trials, self._binning.units, spikes)
        return replace(self._binning, rec=rec).values.take(self._valid).astype(np.float32)

    def _by_unit(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._unit, values, self._units)

    def _orthonormal(self, regressors: list[np.ndarray], repeats: np.ndarray | float) -> np.ndarray:
        """[count, regressor], orthonormal within each unit. One with few trials gets only the first few."""
        basis: list[np.ndarray] = []
        for number, regressor in enumerate(regressors):
            values = regressor * np.greater_equal(repeats, (number - 1) * _TRIALS_A_REGRESSOR).astype(float)
            for earlier in basis:
                values = values - earlier * self._by_unit(values * earlier)[self._unit]
            norm = np.sqrt(self._by_unit(values**2))[self._unit]
            basis.append(ratio(values, norm * (norm > 1e-4), 0))
        return np.stack(basis, axis=-1, dtype=np.float32)

    def _residuals(self, counts: np.ndarray) -> np.ndarray:
        weights = np.zeros((self._units, self._basis.shape[1]), np.float32)
        return _project_out(counts, self._unit, self._basis, weights)

    def _paired(self, lag: int) -> np.ndarray:
        """Which counts have another of their train this many bins later."""
        return np.arange(len(self._train)) + lag < self._ends[self._train]

    def of_units(self, counts: np.ndarray) -> np.ndarray:
        """[4, unit]: crude measures of the mean rate, the gain, φ and the offset's variance. NaN without data."""
        residual = self._residuals(counts)
        sums, pairs = np.zeros((2, 5, self._units))
        for lag in range(5):
            paired = self._paired(lag)
            sums[lag] = self._by_unit(residual * np.roll(residual, -lag) * paired)
            pairs[lag] = self._by_unit(paired)
        mean = ratio(self._by_unit(counts), pairs[0])
        gain = ratio(self._by_unit(counts * self._contrast), self._signal)
        spiking = ratio(sums[0], pairs[0]) - ratio(sums[1], pairs[1])
        far = ratio(sums[2:].sum(0), pairs[2:].sum(0))
        return np.array([mean / self.width, gain / self.width, ratio(spiking, mean), far / self.width**2])

    def baselines(self, mean: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """What is left of each unit's mean rate without its signal."""
        return mean - gain * self._shown

    def _choose_statistics(self, share: np.ndarray, speed: np.ndarray) -> None:
        """Give each product of two counts its statistic, and keep those that average enough products."""
        self._slots = np.empty((len(share), len(_LAG_CLASS)), np.uint8)
        for lag, lag_class in enumerate(_LAG_CLASS):
            phase = np.digitize((share + np.roll(share, -lag)) / 2, _PHASE_EDGES)
            slot = (lag_class * len(_PHASES) + phase) * len(_SPEEDS) + speed
            self._slots[:, lag] = np.where(self._paired(lag), slot, _UNUSED)
        self._phase = np.digitize(share, _PHASE_EDGES).astype(np.uint8)
        sizes = np.bincount(self._slots.ravel(), minlength=_UNUSED + 1)[:_WITH_OFFSET]
        paired = self._paired(1)
        by_phase = [np.bincount(self._phase, weights, len(_PHASES)) for weights in (None, paired)]
        last_three = [len(share), paired.sum(), len(self._ends)]
        sizes = np.concatenate([sizes, by_phase[0][1:], by_phase[1], last_three])
        self._kept = np.flatnonzero(sizes >= _FEWEST_PRODUCTS)
        self._sizes = sizes[self._kept]
        self.names = [_NAMES[index] for index in self._kept]
        self._cell = ((self._sides[self._train] > 0) * len(_PHASES) + self._phase) * len(_SPEEDS) + speed
        self._cell_sizes = np.bincount(self._cell, minlength=len(_MEAN_NAMES))
        self._cells = np.flatnonzero(self._cell_sizes >= _FEWEST_PRODUCTS / 4)
        self.names += [_MEAN_NAMES[index] for index in self._cells]
        self.means = len(self._cells)
        if paired.sum() < 2 * _FEWEST_PRODUCTS:
            raise NotApplicable(
                "Too few trains last from the neurons' latency to the saccade to measure how their counts vary; "
                "a twin needs more trials with spikes recorded during the decision"
            )

    def statistics(self, counts: np.ndarray) -> np.ndarray:
        """A value for each of `names`.

        Second moments are less a multiple of the counts, so that an error in a twin's mean rate hardly moves
        them. The multiple is the same for the data and for every twin, so it erases no rival.
        """
        means = np.bincount(self._cell, counts)[self._cells] / self._cell_sizes[self._cells]
        return np.append(self._moments(counts, counts * np.float32(self._phi)), means)

    def _moments(self, counts: np.ndarray, spiking: np.ndarray) -> np.ndarray:
        sums = np.zeros(_UNUSED + 1)
        trains = (self._ends, self._shrink, self._sides)
        _add_moments(self._residuals(counts), spiking, self._weights, *trains, self._slots, self._phase, sums)
        return sums[self._kept] / self._sizes

    def slow_noise(self, time_constant: float, random: Generator) -> np.ndarray:
        """The direction in which the moments move when steady noise of this time constant is added to rates."""
        kept = np.exp(-self.width / time_constant)
        total = np.zeros(len(self._kept))
        for _ in range(-(-20_000 // len(self._ends))):  # Enough trains to settle the direction.
            noise = random.standard_normal((self._binning.bins, len(self._ends)))
            for step in range(1, len(noise)):
                noise[step] = kept * noise[step - 1] + np.sqrt(1 - kept**2) * noise[step]
            counts = (1e-3 * noise.T.take(self._valid)).astype(np.float32)  # So small that its cube vanishes.
            total += self._moments(counts, np.zeros_like(counts))
        return total / np.linalg.norm(total)


@kernel
def _project_out(counts: np.ndarray, unit: np.ndarray, basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    residuals = np.empty_like(counts)
    for i in range(len(counts)):
        own = np.uint64(unit[i])
        for k in range(basis.shape[1]):
            weights[own, k] += basis[i, k] * counts[i]
    for i in range(len(counts)):
        own = np.uint64(unit[i])
        value = counts[i]
        for k in range(basis.shape[1]):
            value -= basis[i, k] * weights[own, k]
        residuals[i] = value
    return residuals


@kernel
def _add_moments(
    residuals: np.ndarray,
    spiking: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    shrink: np.ndarray,
    sides: np.ndarray,
    slots: np.ndarray,
    phase: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each product is less what it would be on average if the residuals were independent, of variance `spiking`."""
    for train in range(len(ends)):
        first = ends[train - 1] if train else 0
        last = ends[train]
        k = shrink[train]
        side = sides[train]
        offset = noise = 0.0
        for i in range(first, last):
            offset += k * residuals[i]
            noise += k * k * spiking[i]
        sums[_SIDED + 2] += offset * offset - noise
        for i in range(first, last):
            value = residuals[i] - offset
            if phase[i]:
                sums[_WITH_OFFSET + phase[i] - 1] += weights[i] * (value * offset - k * spiking[i] + noise)
            for lag in range(min(slots.shape[1], last - i)):
                later = residuals[i + lag] - offset
                product = value * later + k * (spiking[i] + spiking[i + lag]) - noise
                product -= (lag == 0) * spiking[i]
                product *= weights[i] * weights[i + lag]
                sums[slots[i, lag]] += product
                if lag < 2:
                    sums[_SIDED + lag] += side * product
                if lag == 1:
                    sums[_THIRD + phase[i]] += side * (value + later) ** 3
