"""How long to take: time is scarce, and haste costs accuracy. Times are in seconds."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..best import BestOption, peak
from ..checks import binary, matrix, positive, sequence, single, within
from ..fitting import Estimates, around, log_gaussian, maximum_likelihood
from ..tables import Table, random, read, simulated

_GRID = np.linspace(0, 1, 1001)[1:-1]  # Shares of the time available. At either end some SD is infinite.


def _windows(windows: ArrayLike) -> tuple[np.ndarray, ...]:
    start, stop, gain = matrix("windows, a list of (start, stop, gain),", windows, columns=3).T
    if (start >= stop).any() or start.min() < 0 or gain.max() <= 0:
        raise ValueError("Each window needs 0 ≤ start < stop, and one of them a gain above 0")
    return start, stop, gain


def timing_windows(windows: ArrayLike, sd: float, sd_slope: float = 0.0) -> BestOption:
    """The duration to plan when arrival is Gaussian with SD = sd + sd_slope·duration (Hudson et al. 2008).

    windows: [(start, stop, gain), …]. Gains add where windows overlap.

    >>> round(nm.timing_windows([(0.6, 0.7, 12), (0.5, 0.6, -36)], sd=0.01, sd_slope=0.05).best, 2)
    0.67
    """
    start, stop, gain = _windows(windows)

    def expected(duration: np.ndarray) -> np.ndarray:
        mean = np.asarray(duration)[..., None]
        spread = _timing_sd(mean, sd, sd_slope)
        return (special.ndtr((stop - mean) / spread) - special.ndtr((start - mean) / spread)) @ gain

    last = stop[gain > 0].max()
    grid = np.union1d(_GRID * (last + 5 * _timing_sd(last, sd, sd_slope)), ((start + stop) / 2)[gain > 0])
    best, value = peak(expected, grid)
    if value <= 0:
        raise ValueError("No duration gains on average with this much noise; it is best to miss every window")
    return BestOption(best, value, pd.DataFrame({"duration": grid, "gain": expected(grid)}))


def _timing_sd(planned: np.ndarray, sd: float, sd_slope: float) -> np.ndarray:
    single(sd=sd, sd_slope=sd_slope)
    return positive("The SD of timing", within("sd", sd, 0) + within("sd_slope", sd_slope, 0) * planned)


def simulate_timing(
    planned: ArrayLike,
    sd: float,
    sd_slope: float = 0.0,
    seed: int | None = None,
    windows: ArrayLike | None = None,
) -> pd.DataFrame:
    """A trial for each `planned` duration, with the `duration` that results, and its `gain` in any `windows`."""
    mean = np.ravel(positive("planned", planned))
    rng, seed = random(seed)
    taken = rng.normal(mean, _timing_sd(mean, sd, sd_slope))
    table = simulated(seed, planned=mean, duration=taken)
    if windows is not None:
        start, stop, gain = _windows(windows)
        table["gain"] = ((start <= taken[:, None]) & (taken[:, None] < stop)) @ gain
    return table


def fit_timing(table: Table, duration: str = "duration", condition: str = "planned") -> Estimates:
    """Fit `sd` and `sd_slope`. The plan in each `condition` is taken to be its mean duration."""
    rows = read(table, [duration], labels=(condition,))
    groups = rows.groupby(condition)[duration].agg(["mean", "var", "size"]).query("size > 1")
    if len(groups) < 2:
        raise ValueError(f"The slope needs repeated trials at two or more levels of {condition!r}")
    mean = positive("Durations", groups["mean"])
    spread = np.sqrt(groups["var"].to_numpy())
    free = groups["size"].to_numpy() - 1  # Each mean uses up one trial.

    def log_likelihood(sd: float, sd_slope: float) -> np.ndarray:
        return log_gaussian(spread.repeat(free), (sd + sd_slope * mean + 1e-9 * spread.mean()).repeat(free))

    top = spread.max()
    steepest = (spread / mean).max()
    ranges = {"sd": (top / 2, 0, 3 * top), "sd_slope": (steepest / 2, 0, 3 * steepest)}
    return maximum_likelihood(log_likelihood, ranges)


def _motor_sd(duration: np.ndarray, floor: float, haste: float) -> np.ndarray:
    single(floor=floor, haste=haste)
    return np.hypot(within("floor", floor, 0), positive("haste", haste) / duration)


def _log_miss(duration: np.ndarray, radius: float, floor: float, haste: float) -> np.ndarray:
    return -((positive("radius", radius) / _motor_sd(duration, floor, haste)) ** 2) / 2


def _visual_sd(viewing: np.ndarray, dot_sd: float, dot_rate: float) -> np.ndarray:
    single(dot_sd=dot_sd, dot_rate=dot_rate)
    return within("dot_sd", dot_sd, 0) / np.sqrt(1 + positive("dot_rate", dot_rate) * viewing)


def decaying_target(value: float, lifetime: float, radius: float, floor: float, haste: float) -> BestOption:
    """How long to take to a circle whose `value` falls linearly to 0 at `lifetime` (Dean et al. 2007).

    On each axis the end point's variance is floor² + (haste/duration)², so P(hit) = 1 − exp(−radius²/2σ²).
    """

    def parts(duration: np.ndarray) -> dict[str, np.ndarray]:
        hit = -np.expm1(_log_miss(duration, radius, floor, haste))
        worth = positive("value", value) * (1 - duration / lifetime)
        return {"duration": duration, "p_hit": hit, "value": worth, "gain": hit * worth}

    single(value=value, lifetime=lifetime, radius=radius)
    grid = _GRID * positive("lifetime", lifetime)
    return BestOption(*peak(lambda time: parts(time)["gain"], grid), pd.DataFrame(parts(grid)))


def viewing_time(total: float, dot_sd: float, dot_rate: float, floor: float, haste: float) -> BestOption:
    """How much of `total` to spend looking before moving (Battaglia & Schrater 2007). `.value` is the least SD.

    Dots with scatter `dot_sd` mark the target: one at once, then `dot_rate` a second. The variance of their
    mean adds to the movement's, floor² + (haste / time left)².
    """

    def parts(viewing: np.ndarray) -> dict[str, np.ndarray]:
        visual = _visual_sd(viewing, dot_sd, dot_rate)
        motor = _motor_sd(total - viewing, floor, haste)
        return {"viewing": viewing, "visual_sd": visual, "motor_sd": motor, "sd": np.hypot(visual, motor)}

    single(total=total)
    grid = np.append(0, _GRID) * positive("total", total)
    best, value = peak(lambda time: -parts(time)["sd"], grid)
    return BestOption(best, -value, pd.DataFrame(parts(grid)))


def simulate_speed_accuracy(
    duration: ArrayLike, floor: float, haste: float, seed: int | None = None
) -> pd.DataFrame:
    """A trial for each movement `duration`, with the end point's `error` along one axis."""
    times = np.ravel(positive("duration", duration))
    rng, seed = random(seed)
    return simulated(seed, duration=times, error=rng.normal(0, _motor_sd(times, floor, haste)))


def fit_speed_accuracy(table: Table, duration: str = "duration", error: str = "error") -> Estimates:
    """Fit the `floor` and `haste` of `decaying_target` and `viewing_time` to signed errors along one axis."""
    times, errors = read(table, [duration, error]).to_numpy().T
    size = errors.std()
    usual = np.median(positive("Durations", times))
    ranges = {"floor": around(size / 2), "haste": around(size * usual / 2)}
    return maximum_likelihood(lambda *noise: log_gaussian(errors, _motor_sd(times, *noise)), ranges)


def simulate_decaying_target(
    duration: ArrayLike,
    value: float,
    lifetime: float,
    radius: float,
    floor: float,
    haste: float,
    seed: int | None = None,
) -> pd.DataFrame:
    """A reach to `decaying_target` for each `duration`, with whether it `hit`, and its `gain`."""
    times = positive("duration", sequence("duration", duration))
    rng, seed = random(seed)
    hit = rng.binomial(1, -np.expm1(_log_miss(times, radius, floor, haste)))
    worth = positive("value", value) * np.maximum(1 - times / positive("lifetime", lifetime), 0)
    return simulated(seed, duration=times, hit=hit, gain=hit * worth)


def fit_decaying_target(
    table: Table, radius: float, duration: str = "duration", hit: str = "hit"
) -> Estimates:
    """Fit `floor` and `haste` to hits and misses. With end points, `fit_speed_accuracy` is more precise."""
    times, hits = read(table, [duration, hit]).to_numpy().T
    landed = binary(hit, hits) == 1
    size = positive("radius", radius) / 2

    def log_likelihood(floor: float, haste: float) -> np.ndarray:
        log_miss = _log_miss(times, radius, floor, haste)
        return np.append(log_miss[~landed], np.log(-np.expm1(log_miss[landed])))

    ranges = {"floor": around(size), "haste": around(size * np.median(positive("Durations", times)))}
    return maximum_likelihood(log_likelihood, ranges)


def simulate_viewing_time(
    viewing: ArrayLike,
    duration: ArrayLike,
    dot_sd: float,
    dot_rate: float,
    floor: float,
    haste: float,
    seed: int | None = None,
) -> pd.DataFrame:
    """A trial of `viewing_time` for each time `viewing` and `duration` of moving, with its `error` on one axis."""
    looks = within("viewing", sequence("viewing", viewing), 0)
    looks, moves = np.broadcast_arrays(looks, positive("duration", duration))
    sd = np.hypot(_visual_sd(looks, dot_sd, dot_rate), _motor_sd(moves, floor, haste))
    rng, seed = random(seed)
    return simulated(seed, viewing=looks, duration=moves, error=rng.normal(0, sd))


def fit_viewing_time(
    table: Table, dot_rate: float, viewing: str = "viewing", duration: str = "duration", error: str = "error"
) -> Estimates:
    """Fit `floor`, `haste` and `dot_sd`, which is above the dots' true scatter if they are averaged imperfectly."""
    looks, moves, errors = read(table, [viewing, duration, error]).to_numpy().T
    size = errors.std()
    usual = np.median(positive("Durations", moves))
    looks = within(viewing, looks, 0)

    def log_likelihood(dot_sd: float, floor: float, haste: float) -> np.ndarray:
        sd = np.hypot(_visual_sd(looks, dot_sd, dot_rate), _motor_sd(moves, floor, haste))
        return log_gaussian(errors, sd)

    ranges = {"dot_sd": around(size), "floor": around(size / 2), "haste": around(size * usual / 2)}
    return maximum_likelihood(log_likelihood, ranges)
