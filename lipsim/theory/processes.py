"""Rates that vary from trial to trial without bounds, with their exact VarCE and CorCE.

Each process starts at time 0 and has a mean of zero. Independent processes add, as in
`Offset(8) + Diffusion(21.8)`. Sizes are in spikes/s and times in seconds.
"""

import numbers
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from lipsim._support.seeds import resolve_seed

_MOST_VALUES = 100_000_000
_LONGEST = 2000
_MOST_EDGES = 5000
_TOLERATED_CLIPPING = 0.02


def correlation(covariance: np.ndarray, variance: np.ndarray | None = None) -> np.ndarray:
    """Scale [..., bin, bin] by `variance`, or by its own diagonal; NaN where that is not positive."""
    variance = covariance.diagonal(0, -2, -1) if variance is None else variance
    spread = np.sqrt(np.where(variance > 0, variance, np.nan))
    return covariance / (spread[..., None] * spread[..., None, :])


@dataclass(frozen=True)
class Process:
    """What every process offers. Each defines its integral from 0, which is what spikes count."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            in_range = isinstance(value, numbers.Real) and 0 <= float(value) < 1e9
            if not in_range and not isinstance(value, Process):
                raise ValueError(f"{type(self).__name__}: {name} must be a number from 0 up, not {value!r}")

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        """The covariance of the integrals up to two times."""
        raise NotImplementedError

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        """The integral [trial, time] at evenly spaced times from 0."""
        raise NotImplementedError

    def __add__(self, other: "Process") -> "Process":
        return Sum(self, other) if isinstance(other, Process) else NotImplemented

    def covce(self, edges: ArrayLike) -> np.ndarray:
        """The covariance [bin, bin] of expected counts between these edges, such as `counts.edges`."""
        edges = np.asarray(edges, float)
        if edges.ndim != 1 or len(edges) < 2 or not (0 <= edges[0] < edges[-1] < np.inf):
            raise ValueError("edges must be at least two times in seconds, from 0 on")
        if len(edges) > _MOST_EDGES or edges[-1] > _LONGEST:
            raise ValueError(
                f"The limit is {_MOST_EDGES:,} edges, up to {_LONGEST:,} s; use fewer bins, in seconds"
            )
        if not (np.diff(edges) > 0).all():
            raise ValueError("edges must ascend")
        integrals = self._covariance(np.minimum.outer(edges, edges), np.maximum.outer(edges, edges))
        return np.diff(np.diff(integrals, axis=0), axis=1)

    def varce(self, edges: ArrayLike) -> np.ndarray:
        """VarCE in spikes² for each bin.

        >>> Diffusion(10).varce([0, 0.3, 0.6])
        array([0.9, 3.6])
        """
        return self.covce(edges).diagonal().copy()

    def corce(self, edges: ArrayLike) -> np.ndarray:
        """CorCE [bin, bin], which is NaN where VarCE is zero."""
        return correlation(self.covce(edges))

    def rates(
        self,
        trials: int,
        duration: float,
        dt: float = 0.005,
        baseline: float = 40.0,
        slope: float = 0.0,
        seed: int | str | None = None,
    ) -> np.ndarray:
        """Rates [trial, step] around baseline + slope·t, for `sample_spikes`.

        Each is the exact mean over its step, so bins of whole steps follow `covce` at any `dt`. Rates stop
        at zero, which `covce` ignores, so a baseline is refused if that happens on over 2% of trials at any step.

        >>> rates = Diffusion(12).rates(1000, 0.6, dt=0.01, seed=1)
        >>> rec = ls.sample_spikes(rates, dt=0.01, phi=0.5, seed=2)
        """
        if not (isinstance(trials, numbers.Integral) and trials > 0 and 0 < dt <= duration):
            raise ValueError("trials must be a whole number from 1 up, and dt from above 0 to the duration")
        if trials * duration / dt > _MOST_VALUES:
            raise ValueError(f"The limit is {_MOST_VALUES:,} rates; draw fewer trials, or use a longer dt")
        times = dt * np.arange(round(duration / dt) + 1)
        integral = self._draw(times, trials, np.random.default_rng(resolve_seed(seed)))
        rates = np.diff(integral) / dt + baseline + slope * (times[1:] - dt / 2)
        tolerated = _TOLERATED_CLIPPING * trials
        if (rates < 0).sum(axis=0).max() > tolerated + 3 * np.sqrt(tolerated):  # Beyond chance.
            enough = np.ceil(baseline - np.quantile(rates, _TOLERATED_CLIPPING / 10, axis=0).min())
            raise ValueError(f"Rates would stop at zero and lower VarCE; raise the baseline to {enough:g}")
        return np.maximum(rates, 0, out=rates)


@dataclass(frozen=True)
class Sum(Process):
    """Two independent processes."""

    first: Process
    second: Process

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return self.first._covariance(early, late) + self.second._covariance(early, late)

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        return self.first._draw(times, trials, rng) + self.second._draw(times, trials, rng)


@dataclass(frozen=True)
class Constant(Process):
    """The same rate on every trial: VarCE is 0, and CorCE undefined."""

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return np.zeros_like(early)

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        return np.zeros((trials, len(times)))


@dataclass(frozen=True)
class Offset(Process):
    """A Gaussian offset for each trial: in bins of width Δ, VarCE is sd²Δ² and CorCE is 1."""

    sd: float

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return self.sd**2 * early * late

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        return rng.normal(0, self.sd, (trials, 1)) * times


@dataclass(frozen=True)
class Mixture(Process):
    """Two states, the higher by `gap` with this probability p: VarCE is p(1 − p)·gap²Δ² and CorCE is 1."""

    gap: float
    probability: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.probability > 1:
            raise ValueError(f"Mixture: probability must be from 0 to 1, not {self.probability!r}")

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return self.probability * (1 - self.probability) * self.gap**2 * early * late

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        return self.gap * ((rng.random((trials, 1)) < self.probability) - self.probability) * times


@dataclass(frozen=True)
class VariableSlope(Process):
    """A Gaussian rate of rise, in spikes/s²: VarCE is sd²Δ²t² for the bin centred at t, and CorCE is 1."""

    sd: float

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return (self.sd * early * late / 2) ** 2

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        return rng.normal(0, self.sd, (trials, 1)) * times**2 / 2


@dataclass(frozen=True)
class Diffusion(Process):
    """A rate whose variance is sigma²·t. In bins i, j = 1, 2, … from time 0, VarCE is sigma²Δ³(i − ⅔),
    and the covariance sigma²Δ³(min(i, j) − ½)."""

    sigma: float

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        return self.sigma**2 * early**2 * (late / 2 - early / 6)

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        dt = times[1]
        shape = (trials, len(times) - 1)
        rises = rng.normal(0, self.sigma * np.sqrt(dt), shape)
        # A step's mean is that of its two ends, plus the mean of the Brownian bridge between them.
        means = rises.cumsum(1) - rises / 2 + rng.normal(0, self.sigma * np.sqrt(dt / 12), shape)
        return np.pad(dt * means.cumsum(1), [(0, 0), (1, 0)])


@dataclass(frozen=True)
class Step(Process):
    """One jump of ±height, at a time spread evenly from `earliest` to `latest`.

    Between those times it has exactly the covariance of diffusion with sigma² = height²/(latest − earliest).
    """

    height: float
    latest: float
    earliest: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.latest <= self.earliest:
            raise ValueError("Step: latest must come after earliest")

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        diffusion = Diffusion(self.height / np.sqrt(self.latest - self.earliest))
        begun, ended = (
            diffusion._covariance(np.maximum(early - time, 0), np.maximum(late - time, 0))
            for time in (self.earliest, self.latest)
        )
        return begun - ended

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        jump = rng.uniform(self.earliest, self.latest, (trials, 1))
        return self.height * rng.choice([-1, 1], (trials, 1)) * np.maximum(times - jump, 0)


@dataclass(frozen=True)
class Scaling(Process):
    """Brief noise, scaled by sd·t^power: a new Gaussian draw every `hold` seconds.

    CorCE is 0 between bins that share no draw. With power ½ the rate has the variance of `Diffusion(sd)`,
    and with power 0 it is steady noise, whose VarCE is sd²·hold·Δ in bins of whole draws.
    """

    sd: float
    hold: float = 0.02
    power: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hold < 0.001:
            raise ValueError(f"Scaling: hold must be at least 0.001 s, not {self.hold!r}")

    def _areas(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scale's integral over each draw; and for each time, its draw and the part of that so far."""
        draw = (times / self.hold).astype(int)
        starts = self.hold * np.arange(draw.max() + 2)
        whole, reached = (self.sd * t ** (self.power + 1) / (self.power + 1) for t in (starts, times))
        return np.diff(whole), draw, reached - whole[draw]

    def _covariance(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        _, draw, part = self._areas(early)
        areas, late_draw, late_part = self._areas(late)
        finished = (areas**2).cumsum() - areas**2
        return finished[draw] + part * np.where(draw == late_draw, late_part, areas[draw])

    def _draw(self, times: np.ndarray, trials: int, rng: Generator) -> np.ndarray:
        if trials * times[-1] / self.hold > _MOST_VALUES:
            raise ValueError(f"The limit is {_MOST_VALUES:,} draws; use fewer trials, or a longer hold")
        areas, draw, part = self._areas(times)
        deviates = rng.standard_normal((trials, len(areas)))
        return (deviates * areas).cumsum(1)[:, draw] - deviates[:, draw] * (areas[draw] - part)
