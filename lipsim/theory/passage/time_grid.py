"""The uneven grid of decision times on which first-passage densities are solved."""

import math
from collections.abc import Callable

import numpy as np

from lipsim.model import Decision

from .corners import Corners

Shift = Callable[[np.ndarray], np.ndarray] | None
"""A bias, 0 at first, that is added to the decision variable. It is solved as both bounds moving against it."""

MOST_STEPS = 12_000
_GONE = 22.0  # The solution ends when survival has fallen by e to this power, to 3e-10.
_SMOOTH = np.array([1, 4, 6, 4, 1]) / 16
_DIFFERENCE = np.array([1, -9, 45, 0, -45, 9, -1]) / 60
_UNIT = np.linspace(0, 1, 700)
_SIDES = np.array([[-1.0], [1.0]])


class OutOfReach(ValueError):
    """The model needs a finer grid than the solver allows."""


class Walls:
    """A Diffusion's two bounds up to `horizon`. Call it with times for positions and velocities [side, time]."""

    def __init__(self, decision: Decision, horizon: float, shift: Shift = None) -> None:
        self.decision = decision
        self.shift = shift
        self._bound = decision.moving_bound
        self.corners = Corners(self._bound, 1.1 * horizon) if self._bound and not self._bound.smooth else None
        self.closes_at = shape.closes_at if (shape := self.corners or self._bound) else math.inf

    def __call__(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.corners:
            position = _SIDES * self.corners.heights(times)
            velocity = _SIDES * self.corners.slopes(times)
        else:
            position = _SIDES * self.decision.heights(times)
            velocity = _SIDES * (self._bound.derivative(times) if self._bound else 0 * times)
        if self.shift is None:
            return position, velocity
        step = np.minimum(times, 2e-5)
        earlier, later = self.shift(np.array([times - step, times + step]))
        return position - (earlier + later) / 2, velocity - (later - earlier) / (2 * step)

    def remedy(self) -> str:
        """What would make this model quicker to solve."""
        causes = {"the leak": self.decision.leak, "drift_sd": self.decision.drift_sd}
        steps = ["set a shorter deadline", *(f"bring {name} nearer 0" for name in causes if causes[name])]
        steps.append("smooth the bound" if self.corners else "make the bound less extreme")
        return ", or ".join(steps)


def time_grid(walls: Walls, drift: float, horizon: float, resolution: float) -> tuple[np.ndarray, np.ndarray]:
    """Times and their quadrature weights, from before the first crossing to the last one or `horizon`.

    Steps follow the fastest process at each moment, and change smoothly with time and with the
    parameters. That keeps the trapezoid rule's order high, and the likelihood differentiable.
    """
    decision = walls.decision
    height = decision.first_height
    reach = abs(decision.start) + decision.start_range / 2
    speed = drift + abs(decision.leak) * height
    if speed * (height + reach) > 600:  # Beyond this, the drift's weight on a path overflows.
        raise OutOfReach(
            f"A drift of up to {speed:.3g} is too strong for a bound of {height:.3g} to be solved; "
            "check that coherence is a fraction, and that k and leak are per second"
        )
    first = min(horizon, (height - reach) ** 2, (height - reach) / (speed + 1e-9)) * 1e-4
    last = 2 * horizon
    closing = walls.closes_at
    for _ in range(2):  # The first pass finds when crossings begin and end, and the second resolves them.
        times = first * np.exp(math.log(1.02 * last / first) * _UNIT)
        if times[-1] > closing:  # Everything speeds up without limit as the bounds meet.
            times = np.union1d(times, closing * (1 - 0.03 * 1e-4**_UNIT))
        if walls.corners:
            probes = walls.corners.times
            times = np.union1d(times, probes[(probes > times[0]) & (probes < times[-1])])
        position, velocity = walls(times)
        half = np.maximum((position[1] - position[0]) / 2, 1e-9)
        root = np.sqrt(times)
        # Paths need seven standard deviations to reach the nearer bound before `first`.
        nearness = (speed * times + reach - np.minimum(position[1], -position[0])) / root
        # Survival falls at least this fast, whatever the drift.
        # It is π²/8 over the squared half-width without leak, and leak holds paths back by under this factor.
        hazard = 1.23 / half**2
        if decision.leak > 0:
            hazard *= np.exp(-0.7 * decision.leak * half**2)
        if walls.shift:  # Bounds that outrun every drift sweep the survivors up.
            sweep = np.abs((velocity + decision.leak * position).mean(axis=0))
            hazard += np.maximum(sweep - speed, 0) ** 2 / 2
        decay = (np.minimum(hazard[1:], hazard[:-1]) * (times[1:] - times[:-1])).cumsum()
        closed = half[1:] < 1e-8
        first = min(when(times, nearness, -7), horizon / 4)
        last = when(times[1:], decay + _GONE * closed, _GONE)

    # Steps per second, for the onset, the decay, the leak and the bounds' motion. The weights make each
    # add an error of about 1e-6 at a resolution of 1.
    # Leak makes the kernel depend on the drift, which it must then resolve.
    sharpness = speed * (height + reach)
    per_log_time = 11 + 1.5 * math.sqrt(sharpness) + (0.5 * sharpness if decision.leak else 0)
    pace = per_log_time / times + 9 / half**2 + 3 * abs(decision.leak)
    pace += np.abs(velocity).max(axis=0) * (2 / root + 2 / half)
    if walls.corners:
        pace += 1 / np.interp(times, walls.corners.times, walls.corners.steps)
    return paced(times, resolution * pace, first, horizon, last, walls.remedy)


def paced(
    times: np.ndarray, pace: np.ndarray, first: float, horizon: float, last: float, remedy: Callable[[], str]
) -> tuple[np.ndarray, np.ndarray]:
    """A grid with `pace` steps a second, and its weights, from `first` until past `horizon` or else to `last`."""
    clock = np.concatenate([[0], ((pace[1:] + pace[:-1]) * (times[1:] - times[:-1])).cumsum()]) / 2
    begin, needed, end = np.interp([first, horizon, last], times, clock)
    count = min(end, needed + 5) - begin
    if not count < MOST_STEPS:
        raise OutOfReach(
            f"Solving this model for {min(last, horizon):.3g} s takes over {MOST_STEPS:,} time steps; "
            + remedy()
        )
    ticks = np.linspace(begin, end, 12) if end - begin < 11 else begin + np.arange(max(int(count) + 1, 12))
    logs = np.convolve(_extend(np.interp(ticks, clock, np.log(times)), 2), _SMOOTH, "valid")
    grid = np.exp(logs)
    return grid, grid * np.convolve(_extend(logs, 3), _DIFFERENCE, "valid")


def when(times: np.ndarray, values: np.ndarray, level: float) -> float:
    """The first time at which `values` reach `level`, or else the last time."""
    after = int((values >= level).argmax())
    if not after:
        return float(times[0 if values[0] >= level else -1])
    highest = values[:after].max()
    return float(
        times[after - 1] + (times[after] - times[after - 1]) * (level - highest) / (values[after] - highest)
    )


def _extend(values: np.ndarray, count: int) -> np.ndarray:
    """Continue both ends by reflection through the end points."""
    before = values[count:0:-1]
    after = values[-2 : -count - 2 : -1]
    return np.concatenate([2 * values[0] - before, values, 2 * values[-1] - after])
