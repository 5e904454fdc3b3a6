"""The joint likelihood of behaviour and emissions, and the posterior of each trial's path."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from . import kernels
from .ends import Ends, Outcomes, ends
from .grid import Grid

NODES = (np.arange(24) - 11.5) / 10.499
"""The signals at which emissions are tabulated. One at each end lies beyond ±1, for the interpolation."""

_LANES = 16  # Trials are padded to a multiple of this, which fills the widest vector.
_DRIFT_NODES = 7


@dataclass(frozen=True)
class Signal:
    """What emissions depend on: a mixture of the decision variable and slow noise, which lies within ±1.

    The noise is a Markov chain on binomial levels, which has variance 1 and an exponential autocorrelation.

    height: the largest size of the decision variable.
    angle: 0 for no noise, and π/2 for no decision variable.
    kept: the noise's correlation from one step to the next.
    """

    height: float
    angle: float = 0.0
    kept: float = 1.0
    levels: int = 1

    def weights(self, turn: float = 0.0) -> tuple[float, float]:
        """Those of the decision variable and the noise. A turn of π/2 gives their derivatives with the angle."""
        angle = self.angle + turn
        return math.cos(angle) / self.height / math.sqrt(2), math.sin(angle) / math.sqrt(
            2 * max(self.levels - 1, 1)
        )

    def values(self, x: np.ndarray, turn: float = 0.0) -> np.ndarray:
        """The signal at each x, with the noise's levels along a new last axis."""
        noise = np.linspace(-1, 1, self.levels) * math.sqrt(self.levels - 1)
        on_x, on_noise = self.weights(turn)
        return on_x * x[..., None] + on_noise * noise

    def chain(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each level's probability, and its chances of a step down and of a step up (Ehrenfest's urn)."""
        top = self.levels - 1
        level = np.arange(self.levels)
        return comb(top, level) / 2.0**top, level * (1 - self.kept) / 2, (top - level) * (1 - self.kept) / 2


class Smoothed(NamedTuple):
    """Each array has trials along its last axis."""

    log_likelihood: np.ndarray
    posterior: np.ndarray  # [step, state]
    by_table: np.ndarray  # From here on, derivatives of the log likelihood: with each entry of the tables,
    by_angle: np.ndarray  # with the signal's angle,
    by_switching: np.ndarray  # and with log(1 − kept).


class Filter:
    """Some trials on one grid. Methods take their log emissions as `tables` [step, node, trial].

    drifts: [option, trial]. A trial has one of its options, with the probabilities `shares`.
    """

    def __init__(
        self, grid: Grid, drifts: np.ndarray, shares: np.ndarray, outcomes: Outcomes, step: float
    ) -> None:
        self.grid = grid
        self.steps = outcomes.steps
        self._size = len(outcomes.steps)
        lanes = np.minimum(np.arange(-(-self._size // _LANES) * _LANES), self._size - 1)
        padded = Outcomes(*(values[lanes] for values in outcomes))
        if grid.decision.drift_sd:
            points, weights = np.polynomial.hermite_e.hermegauss(_DRIFT_NODES)
            drifts = (drifts[:, None] + grid.decision.drift_sd * points[:, None]).reshape(-1, self._size)
            shares = np.outer(shares, weights / weights.sum()).ravel()
        self._drifts = drifts
        self._ends = [ends(grid, drift[lanes], padded, step) for drift in drifts]
        self._log_shares = np.log(shares)[:, None]
        self.x = grid.x[: self.steps.max()].astype(np.float32)

    def silence(self) -> np.ndarray:
        """Tables that say nothing, which leave the behaviour alone."""
        return np.zeros((0, len(NODES), self._size), np.float32)

    def log_likelihood(self, tables: np.ndarray, signal: Signal) -> np.ndarray:
        run = _Run(self, tables, signal, keep=False)
        return np.logaddexp.reduce([run.forward(each) for each in self._ends] + self._log_shares, axis=0)

    def smooth(self, tables: np.ndarray, signal: Signal) -> Smoothed:
        run = _Run(self, tables, signal, keep=True)
        options = [(run.forward(each), *run.backward(each)) for each in self._ends]
        if len(options) == 1:
            return Smoothed(*options[0])
        logs, *rest = (np.array(values) for values in zip(*options, strict=True))
        total = np.logaddexp.reduce(logs + self._log_shares, axis=0)
        chances = np.exp(logs + self._log_shares - total).astype(np.float32)
        return Smoothed(total, *(np.einsum("ot,o...t->...t", chances, values) for values in rest))

    def so_far(self, tables: np.ndarray, signal: Signal) -> np.ndarray:
        """[step, state, trial]: the distribution at each step, given the emissions up to it."""
        run = _Run(self, tables, signal, keep=True)
        logs = []
        chances = []
        for drift, each in zip(self._drifts, self._ends, strict=True):
            run.forward(each)
            tilt = np.exp(self.x[..., None] * drift.astype(np.float32))
            tilt[:, [0, -1]] = 1
            chances.append(run.marginal() * tilt)
            logs.append(np.log(run.totals[:, : self._size]).cumsum(axis=0, dtype=float))
        weights = np.array(logs) + self._log_shares[..., None]
        total = np.einsum("ost,osxt->sxt", np.exp(weights - weights.max(axis=0)), chances)
        return total / total.sum(axis=1, keepdims=True)

    def sample(
        self, tables: np.ndarray, signal: Signal, draws: int, random: np.random.Generator
    ) -> np.ndarray:
        """[draw, trial, step]: the states along paths from the posterior. Steps past a trial's end have 0."""
        run = _Run(self, tables, signal, keep=True)
        option = np.zeros((draws, self._size), int)
        if len(self._ends) > 1:
            logs = [run.forward(each) for each in self._ends] + self._log_shares
            option = (logs + random.gumbel(size=(draws, *logs.shape))).argmax(axis=1)
        states = np.empty((draws, self._size, len(self.x)), np.int32)
        for number in np.unique(option):
            run.forward(self._ends[number])
            trials = np.nonzero(option == number)[1].copy()
            states[option == number] = run.sample(self._ends[number], trials, random)
        return states


class _Run:
    """The arrays that the kernels work in, for one set of emissions."""

    def __init__(self, owner: Filter, tables: np.ndarray, signal: Signal, keep: bool) -> None:
        self._owner = owner
        self._signal = signal
        size = owner._size
        steps, states = owner.x.shape
        lanes = len(owner._ends[0].last)
        self._counted = np.arange(steps)[:, None] < owner.steps
        tables = tables[:steps]
        peaks = tables.max(axis=1)
        self._peaks = (peaks * self._counted[: len(peaks)]).sum(axis=0, dtype=float)
        self._tables = np.zeros((steps, len(NODES), lanes), np.float32)
        np.subtract(tables, peaks[:, None], out=self._tables[: len(tables), :, :size])
        self._spacing = NODES[1] - NODES[0]
        self._places = ((signal.values(owner.x).clip(-1, 1) - NODES[0]) / self._spacing).astype(np.float32)
        self._prior, down, up = signal.chain()
        # The chances of arriving from the level below, the same and the one above; and then of leaving for them.
        self._arriving, self._leaving = (
            np.repeat(chances, lanes, axis=1).astype(np.float32)
            for chances in ([np.roll(up, 1), 1 - down - up, np.roll(down, -1)], [down, 1 - down - up, up])
        )
        self._filtered, self._emitted = np.empty(
            (2, steps if keep else 1, states, signal.levels * lanes), np.float32
        )
        self.totals = np.empty((steps, lanes), np.float32)

    def forward(self, weights: Ends) -> np.ndarray:
        owner = self._owner
        model = (owner.grid.forward, owner.x, owner.grid.used, weights, self._prior, self._arriving)
        self._final = kernels.forward(
            *model, self._tables, self._places, self._filtered, self._emitted, self.totals
        )
        logs = (np.log(self.totals[:, : owner._size]) * self._counted).sum(axis=0, dtype=float)
        return logs + self._peaks + np.log(np.maximum(self._final[: owner._size], 1e-40))

    def backward(self, weights: Ends) -> list[np.ndarray]:
        owner = self._owner
        posterior = np.zeros((*owner.x.shape, len(weights.last)), np.float32)
        by_table = np.zeros_like(self._tables)
        nudges = (self._signal.values(owner.x, math.pi / 2) / self._spacing).astype(np.float32)
        model = (
            owner.grid.backward,
            owner.grid.used,
            weights,
            self._leaving,
            self._tables,
            self._places,
            nudges,
        )
        passed = (self._filtered, self._emitted, self.totals, self._final)
        slopes = kernels.backward(*model, *passed, posterior, by_table)
        return [values[..., : owner._size] for values in (posterior, by_table, *slopes)]

    def marginal(self) -> np.ndarray:
        owner = self._owner
        self._filtered[~owner.grid.used[: len(owner.x)]] = 0  # These states were never written.
        return self._filtered.reshape(*owner.x.shape, self._signal.levels, -1).sum(axis=2)[..., : owner._size]

    def sample(self, weights: Ends, trials: np.ndarray, random: np.random.Generator) -> np.ndarray:
        owner = self._owner
        uniforms = random.random((len(trials), len(owner.x)))
        return kernels.sample(
            owner.grid.forward, owner.grid.used, weights, self._arriving, self._filtered, trials, uniforms
        )
