"""Find the encoding that maximises a session's likelihood, times the prior that the population gives."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from lipsim._support.threads import ordered_map
from lipsim.theory.filter.passes import Signal
from lipsim.theory.hazard import scaled

from . import history
from .likelihood import Drives, Encoding, Likelihood
from .noise import CommonNoise, Covariances
from .regression import Prior, Regression, basis, rates
from .sessions import STEP
from .start import Job

_MOST_STEPS = 60
_ENOUGH = 0.1  # The search ends once three steps together gain less log likelihood than this.
_LEVELS = (5, 13)
_LONGEST_NOISE = 20.0  # Seconds.


def noisy_signal(height: float, sd: float, time_constant: float, levels: int) -> Signal:
    """The decision variable plus noise of this SD, in the same units."""
    angle = math.atan(sd * math.sqrt(levels - 1) / height)
    return Signal(height, angle, 1 - min(STEP / time_constant, _most_switching(levels)), levels)


def _most_switching(levels: int) -> float:
    """Beyond this, the chain would have to skip levels."""
    return 1.8 / (levels - 1)


def first_encoding(job: Job, noise: Covariances, height: float, threads: int) -> Encoding:
    """The regression's estimates, with the history, common noise and signal that go with them."""
    session, paths, first, prior, knots = job
    level = first.level
    coefficients = prior.shrink(first.coefficients, first.errors)
    curves = basis(knots, session.bins)
    numbers = range(len(paths))

    def add_up(number: int) -> np.ndarray:
        expected = np.maximum(rates(coefficients, curves, paths[number].mean), 0.1 * level.astype(np.float32))
        return history.by_window(session.batches[number].trains, expected, level)

    factors = scaled(history.best_factors(np.sum(list(ordered_map(add_up, numbers, threads)), axis=0)))
    common = None
    if noise.directions.size:
        drives = Drives(factors, level)

        def expected(number: int) -> np.ndarray:
            seconds = history.exposure(session.batches[number].trains, factors, level).seconds
            return seconds * np.exp(drives(rates(coefficients, curves, paths[number].mean))[0])

        mean = curves @ (coefficients[:, :-1] + coefficients[:, -1:] * first.mean_path).T
        common = CommonNoise.fit(session, noise.directions, mean, ordered_map(expected, numbers, threads))

    gain = np.where(np.abs(coefficients[:, -1]) > 0.01 * level, coefficients[:, -1], 0.01 * level)
    information = gain @ (gain / level)
    sd, time_constant = noise.along(gain / level / information)
    # Were the noise white, diffusion could be followed this closely. The levels should be about as close.
    error = (4 * information) ** -0.25
    levels = int(np.clip(1 + (sd / error) ** 2 * 2, *_LEVELS)) if len(level) > 1 else _LEVELS[0]
    signal = noisy_signal(height, max(sd, 0.3 * error), time_constant, levels)
    return Encoding(
        session.units, level, knots, coefficients[:, :-1], gain / signal.weights()[0], signal, factors, common
    )


class _Coordinates:
    """Steps from an encoding, in units that make the likelihood about equally curved in every direction."""

    def __init__(self, start: Encoding, first: Regression, prior: Prior, trials: int) -> None:
        self._start = start
        on_x, on_noise = start.signal.weights()
        units = np.append(np.ones(len(start.knots)), on_x)
        curvature = first.gram / start.level[:, None, None] + prior.sd[:, None] ** -2.0 * np.eye(len(units))
        curvature *= np.outer(units, units)
        curvature[:, -1, -1] += 0.1 * on_noise**2 * first.gram[:, :-1, :-1].sum(axis=(1, 2)) / start.level
        self._roots = np.linalg.inv(np.linalg.cholesky(curvature)).transpose(0, 2, 1)
        # A change that all units make in proportion to their gains is mostly taken up by the paths.
        coding = start.gain / np.sqrt(start.level)
        self._coding = coding / np.linalg.norm(coding)
        self._stretch = math.sqrt(1 + 0.01 * coding @ coding) - 1
        # Turning the signal changes every gain, unless the slopes make up for it.
        self._shear = start.slope * np.clip(math.tan(start.signal.angle), -2, 2)
        self._turn = 0.7 / math.sqrt(trials)
        self._switch = 3 / math.sqrt(trials)
        self.size = self._roots[:, 0].size + 2

    def _stretched(self, steps: np.ndarray) -> np.ndarray:
        return steps + self._stretch * np.outer(self._coding, self._coding @ steps)

    def encoding(self, point: np.ndarray) -> Encoding:
        start = self._start
        change = np.einsum(
            "ujk,uk->uj", self._roots, self._stretched(point[2:].reshape(len(self._roots), -1))
        )
        turn = self._turn * point[0]
        kept = 1 - (1 - start.signal.kept) * math.exp(self._switch * point[1])
        return replace(
            start,
            course=start.course + change[:, :-1],
            slope=start.slope + change[:, -1] + self._shear * turn,
            signal=replace(start.signal, angle=start.signal.angle + turn, kept=kept),
        )

    def gradient(self, by_unit: np.ndarray, angle: float, switching: float) -> np.ndarray:
        steps = self._stretched(np.einsum("ujk,uj->uk", self._roots, by_unit))
        turn = self._turn * (angle + self._shear @ by_unit[:, -1])
        return np.concatenate([[turn, self._switch * switching], steps.ravel()])

    def limits(self) -> list[tuple[float | None, float | None]]:
        signal = self._start.signal
        low, high = np.log(
            np.array([STEP / _LONGEST_NOISE, _most_switching(signal.levels)]) / (1 - signal.kept)
        )
        return [(None, None), (low / self._switch, high / self._switch), *[(None, None)] * (self.size - 2)]


def maximise(
    likelihood: Likelihood, start: Encoding, first: Regression, prior: Prior, tick: Callable[[], object]
) -> tuple[Encoding, bool]:
    """The best courses, slopes and signal at the start's history, and whether the search converged."""
    space = _Coordinates(
        start, first, prior, sum(len(batch.design.row) for batch in likelihood.session.batches)
    )

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        encoding = space.encoding(point)
        found = likelihood.gradient(encoding)
        misses = (np.column_stack([encoding.course, encoding.gain]) - prior.mean) / prior.sd
        pulls = misses / prior.sd
        slope = found.slope - pulls[:, -1] * encoding.signal.weights()[0]
        angle = found.angle - pulls[:, -1] @ encoding.slope * encoding.signal.weights(math.pi / 2)[0]
        gradient = space.gradient(
            np.column_stack([found.course - pulls[:, :-1], slope]), angle, found.switching
        )
        tick()
        return (misses**2).sum() / 2 - found.value, -gradient

    costs: list[float] = []

    def stop_when_level(intermediate_result: OptimizeResult) -> None:
        costs.append(intermediate_result.fun)
        if len(costs) > 3 and costs[-4] - costs[-1] < _ENOUGH * math.sqrt(len(start.units)):
            raise StopIteration

    # A short line search, since in float32 the likelihood is too rough for a long one to help.
    options = {"maxiter": _MOST_STEPS, "ftol": 0, "gtol": 1e-3, "maxls": 6, "maxcor": 20}
    result = minimize(
        cost,
        np.zeros(space.size),
        jac=True,
        method="L-BFGS-B",
        bounds=space.limits(),
        callback=stop_when_level,
        options=options,
    )
    return space.encoding(result.x), result.nit < _MOST_STEPS
