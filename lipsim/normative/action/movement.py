"""The shape of a movement: as smooth as possible, or as precise as possible. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import interpolate, linalg, optimize

from lipsim._support.checks import whole
from lipsim._support.tables import Result

from ..checks import positive, single, within
from ..fitting import Estimates, across, around, log_gaussian, maximum_likelihood
from ..tables import Table, random, read, simulated

EYE = (0.224, 0.013, 0.010)
"""The time constants of the eye and its muscles."""


@dataclass(frozen=True, repr=False, eq=False)
class Path(Result):
    """`position`, `velocity` and `acceleration` as [time] or [time, axis], and the `speed` along the path."""

    time: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray

    @property
    def speed(self) -> np.ndarray:
        return np.linalg.norm(self.velocity.reshape(len(self.time), -1), axis=1)

    def to_frame(self) -> pd.DataFrame:
        table = pd.DataFrame({"time": self.time, "speed": self.speed})
        for name in ("position", "velocity", "acceleration"):
            values = getattr(self, name)
            columns = name if values.ndim == 1 else [f"{name}_{axis}" for axis in range(values.shape[1])]
            table[columns] = values
        return table


def minimum_jerk(
    start: ArrayLike,
    end: ArrayLike,
    duration: float,
    via: Sequence[tuple[float, ArrayLike]] = (),
    points: int = 201,
) -> Path:
    """The path from rest to rest with the least integrated squared jerk (Flash & Hogan 1985).

    It is start + (end − start)(10τ³ − 15τ⁴ + 6τ⁵), whose peak speed is 1.875 times its mean. With `via`,
    a list of (time, position) to pass through, it is a quintic spline. Positions have any number of axes.
    """
    if not all(isinstance(stop, Sequence | np.ndarray) and len(stop) == 2 for stop in via):
        raise ValueError("via must be a list of (time, position), such as [(0.4, (12, 16))]")
    times = [0, *(time for time, _ in via), positive("duration", duration)]
    places = [start, *(place for _, place in via), end]
    if not (np.diff(times) > 0).all() or len({np.shape(place) for place in places}) > 1:
        raise ValueError("Times in via must increase within the duration, and positions have the same axes")
    rest = [(order, np.zeros(np.shape(start))) for order in (1, 2)]
    positions = within("Positions", np.array(places))
    path = interpolate.make_interp_spline(times, positions, 5, bc_type=(rest, rest))
    time = np.linspace(0, duration, whole("points", points))
    return Path(time, *(path(time, order) for order in range(3)))


def fit_minimum_jerk(table: Table, time: str = "time", position: str = "position") -> Estimates:
    """Fit one movement along one axis: its `onset`, `duration`, `start` and `end`, and the residual `sd`.

    The errors treat samples as independent, so they are too small for filtered traces.
    """
    times, places = read(table, [time, position]).sort_values(time).to_numpy().T
    unit = interpolate.make_interp_spline([0, 1], [0, 1], 5, bc_type=([(1, 0), (2, 0)],) * 2)

    def log_likelihood(onset: float, duration: float, start: float, end: float, sd: float) -> np.ndarray:
        progress = unit(np.clip((times - onset) / duration, 0, 1))
        return log_gaussian(places - start - (end - start) * progress, sd)

    span = np.ptp(times)
    halfway = times[np.argmin(np.abs(places - (places[0] + places[-1]) / 2))]
    ranges = {"onset": across(times, halfway - span / 4), "duration": (span / 2, span / 1e3, span * 5)}
    ranges |= {"start": across(places, places[0]), "end": across(places, places[-1])}
    return maximum_likelihood(log_likelihood, ranges | {"sd": around(places.std() / 3)})


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """A movement under signal-dependent noise, and the hold that follows it.

    command: for the step that ends at each `time`, as the position at which it would hold the plant.
    position, velocity, variance: the mean, its rate of change, and the variance of position.
    end_variance: the variance of the end point, averaged over the hold.
    arrival_variance: that at the instant of arrival, before errors of velocity have had their effect.
    """

    time: np.ndarray
    command: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    variance: np.ndarray
    end_variance: float
    arrival_variance: float
    noise: float
    _response: np.ndarray

    def headline(self) -> str:
        return f"Plan with end-point variance {self.end_variance:.4g}"

    def to_frame(self) -> pd.DataFrame:
        names = "time", "command", "position", "velocity", "variance"
        return pd.DataFrame({name: getattr(self, name) for name in names})

    def simulate(self, trials: int, seed: int | None = None) -> pd.DataFrame:
        """Noisy movements, as a long table of `trial`, `time` and `position`."""
        rng, seed = random(seed)
        shape = whole("trials", trials, 10**7 // len(self.time)), len(self.time)
        commands = self.command * rng.normal(1, self.noise / np.sqrt(self.time[0]), shape)
        trial, step = np.indices(shape).reshape(2, -1)
        position = (commands @ self._response.T).ravel()
        return simulated(seed, trial=trial, time=self.time[step], position=position)

    def fit(self, table: Table, time: str = "time", position: str = "position") -> Estimates:
        """Fit `noise` to the scatter of positions about this plan. Give one row for each movement."""
        times, places = read(table, [time, position]).to_numpy().T
        within("Times", times, self.time[0], self.time[-1] * (1 + 1e-9))
        errors = places - np.interp(times, self.time, self.position)
        unit = np.sqrt(np.interp(times, self.time, self.variance)) / self.noise
        ranges = {"noise": around((errors / unit).std())}
        return maximum_likelihood(lambda noise: log_gaussian(errors, noise * unit), ranges)


def plan_movement(
    amplitude: float = 10.0,
    duration: float = 0.05,
    control: str = "minimum-variance",
    hold: float = 0.05,
    noise: float = 0.005,
    time_constants: Sequence[float] = EYE,
    steps: int = 100,
) -> Plan:
    """Bring a linear plant to rest at `amplitude` after `duration`, and keep it there (Harris & Wolpert 1998).

    The plant is a chain of first-order lags. White noise multiplies the command: averaged over T seconds,
    its SD is noise·|command|/√T. The defaults are a saccade of 10° in 50 ms.

    control: "minimum-variance" has the least variance over the hold. "bang-bang" has the least peak command,
        so it pushes and brakes at full force throughout.
    """
    single(amplitude=amplitude, duration=duration, hold=hold, noise=noise)
    lags = np.ravel(within("time_constants, in seconds,", positive("time_constants", time_constants), 0, 10))
    if control not in ("minimum-variance", "bang-bang"):
        raise ValueError(f"control must be 'minimum-variance' or 'bang-bang', not {control!r}")
    if not 2 <= len(lags) < whole("steps", steps, 1000):
        raise ValueError("Give at least two time constants, and more steps than time constants")
    dt = positive("duration", duration) / steps
    total = steps + whole("The hold, in steps of duration/steps,", round(positive("hold", hold) / dt), 4000)
    # The state is the command followed by the output of each lag, the last of which is the position.
    one_step = linalg.expm(dt * (np.diag(1 / lags, -1) - np.diag([0, *1 / lags])))
    decay = [one_step[1:, 0]]
    for _ in range(total - 1):
        decay.append(one_step[1:, 1:] @ decay[-1])
    pulse = np.array(decay)
    response = np.tril(linalg.toeplitz(pulse[:, -1]))
    arrival = pulse[steps - 1 :: -1].T
    rest = np.ones(len(lags))  # At rest, every lag has the same output.
    if control == "bang-bang":
        # The farthest that commands within ±1 can go, scaled to the amplitude.
        limits = [(-1, 1)] * steps + [(0, None)]
        found = optimize.linprog([0] * steps + [-1], A_eq=np.c_[arrival, -rest], b_eq=0 * rest, bounds=limits)
        if not found.success or found.x[-1] <= 0:
            raise ValueError("The plant is too slow to solve for this duration; give both in seconds")
        moving = found.x[:-1] / found.x[-1]
    else:
        cost = np.sqrt((response[steps - 1 :, :steps] ** 2).sum(0))
        moving = np.linalg.lstsq(arrival / cost, rest)[0] / cost
    command = within("amplitude", amplitude) * np.append(moving, np.ones(total - steps))
    position = response @ command
    velocity = (np.convolve(command, pulse[:, -2])[:total] - position) / lags[-1]
    variance = positive("noise", noise) ** 2 / dt * response**2 @ command**2
    time = dt * np.arange(1, total + 1)
    held = variance[steps - 1 :]
    return Plan(time, command, position, velocity, variance, held.mean(), held[0], noise, response)
