"""Where to aim at circles that reward and punish (Trommershäuser, Maloney & Landy 2003).

Every function takes these:

circles: [(x, y, radius, gain), …] in any one unit of length. Gains add where circles overlap.
cov: the scatter of end points: one variance (not an SD), a variance for x and for y, or a 2 × 2 matrix.
timeout: (probability, gain) of a movement that comes too late, and earns that gain alone.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.checks import whole
from lipsim._support.tables import Result

from ..best import why_undefined
from ..checks import matrix, positive, within
from ..fitting import Estimates, across, around, log_gaussian, maximum_likelihood
from ..tables import Table, random, read, simulated
from .scatter import Aim, Scatter, joined, plane

Timeout = tuple[float, float]


class _Circles:
    def __init__(self, circles: ArrayLike) -> None:
        rows = matrix("circles, a list of (x, y, radius, gain),", circles, columns=4)
        shapes, same = np.unique(rows[:, :3], axis=0, return_inverse=True)  # Twins would share an edge.
        self.centres = plane("circles", shapes[:, :2])
        self.radii = positive("A radius", shapes[:, 2])
        self.gains = np.bincount(same.ravel(), rows[:, 3])

    def score(self, points: np.ndarray) -> np.ndarray:
        return (np.abs(np.asarray(points)[..., None] - self.centres) < self.radii) @ self.gains

    def landscape(self, scatter: Scatter, timeout: Timeout) -> Callable[[np.ndarray], np.ndarray]:
        late, cost = _timeout(timeout)
        each = zip(self.centres, self.radii, self.gains, strict=True)
        edge = joined([scatter.circle(centre, radius).times(gain) for centre, radius, gain in each])
        return lambda aims: (1 - late) * scatter.integral(edge, aims) + late * cost


def _timeout(timeout: Timeout) -> Timeout:
    if np.shape(timeout) != (2,):
        raise ValueError(f"timeout must be (probability, gain), such as (0.02, -700), not {timeout!r}")
    return within("A timeout's probability", timeout[0], 0, 1), within("A timeout's gain", timeout[1])


def expected_gain(
    aims: ArrayLike, circles: ArrayLike, cov: ArrayLike, timeout: Timeout = (0, 0)
) -> np.ndarray:
    """Σ gain·P(circle | aim), for aims [..., 2]. Probabilities are good to about 1e-8.

    `circles` is [(x, y, radius, gain), …], and `cov` a variance, two variances or a 2 × 2 matrix.

    >>> print(nm.expected_gain((0, 0), circles=[(0, 0, 9, 100), (-9, 0, 9, -500)], cov=5.6**2).round(2))
    -111.25
    """
    return _Circles(circles).landscape(Scatter(cov), timeout)(plane("aims", aims))


def lottery(aim: ArrayLike, circles: ArrayLike, cov: ArrayLike, timeout: Timeout = (0, 0)) -> pd.DataFrame:
    """The lottery that one aim buys: each distinct `gain`, ascending, and its `probability`."""
    layout = _Circles(circles)
    scatter = Scatter(cov)
    at = plane("aim", aim)
    late, cost = _timeout(timeout)
    if at.ndim:
        raise ValueError("lottery takes one aim, (x, y); expected_gain takes many")
    chances: dict[float, float] = defaultdict(float, {0.0: 1 - late})
    for own, (centre, radius) in enumerate(zip(layout.centres, layout.radii, strict=True)):
        apart = layout.centres - centre
        with np.errstate(divide="ignore", invalid="ignore"):
            cosine = (radius**2 + np.abs(apart) ** 2 - layout.radii**2) / (2 * radius * np.abs(apart))
        meets = np.abs(cosine) <= 1 + 1e-9
        turns = np.angle(apart[meets]) + np.array([[1], [-1]]) * np.arccos(np.clip(cosine[meets], -1, 1))
        cuts = np.unique(np.append(turns % (2 * np.pi), [0, 2 * np.pi]))
        # Each arc between crossings moves probability from the gain outside it to the gain inside.
        for first, last in itertools.pairwise(cuts):
            covered = np.abs(radius * np.exp(0.5j * (first + last)) - apart) < layout.radii
            share = (1 - late) * float(scatter.integral(scatter.arc(centre, radius, first, last), at))
            for inside, sign in ((True, 1), (False, -1)):
                covered[own] = inside
                chances[float(layout.gains[covered].sum())] += sign * share
    if late:
        chances[cost] += late
    table = pd.DataFrame(sorted(chances.items()), columns=["gain", "probability"])
    return table.assign(probability=table["probability"].clip(0, 1))


def best_aim(circles: ArrayLike, cov: ArrayLike, timeout: Timeout = (0, 0)) -> Aim:
    """The `.aim` of highest expected gain, and that `.gain`."""
    layout = _Circles(circles)
    scatter = Scatter(cov)
    rewarded = layout.gains > 0
    if not rewarded.any():
        raise ValueError("No circle has a gain above 0, so the best aim is as far from them all as possible")
    # Beyond three SDs from a reward there is little left to gain.
    discs = list(zip(layout.centres[rewarded], layout.radii[rewarded] + 3 * scatter.widest, strict=True))
    return scatter.best(layout.landscape(scatter, timeout), discs)


@dataclass(frozen=True, repr=False, eq=False)
class Efficiency(Result):
    """A mover beside the ideal planner with the same scatter.

    aim, cov: the mean and covariance of the `n` end points. `ideal` is the best aim for that scatter.
    earned, expected: the mean gain, and the expected gain at the mover's own aim.
    efficiency, se: earned / ideal gain, and its error given the scatter. Luck can take it above 1, and so can
        scatter that is more peaked than a Gaussian.
    planning: expected / ideal gain, which judges the aim alone and is at most 1.
    undefined: why the ratios are NaN, as they are when even the ideal planner gains next to nothing.
    """

    aim: np.ndarray
    cov: np.ndarray
    ideal: Aim
    earned: float
    expected: float
    efficiency: float
    se: float
    planning: float
    n: int
    undefined: str | None = None

    def headline(self) -> str:
        return self.undefined or super().headline()

    def to_frame(self) -> pd.DataFrame:
        places = dict(zip(["x", "y", "best_x", "best_y"], [*self.aim, *self.ideal.aim], strict=True))
        figures = {name: value for name, value in vars(self).items() if np.isscalar(value)}
        return pd.DataFrame([places | {"ideal": self.ideal.gain} | figures])


def efficiency(
    table: Table, circles: ArrayLike, x: str = "x", y: str = "y", timeout: Timeout = (0, 0)
) -> Efficiency:
    """Fit one mover's aim and scatter in one condition, and compare the gain with the ideal planner's.

    End points are scored against `circles`. Rows without one are left out; `timeout` charges for them.
    """
    points = read(table, [x, y]).to_numpy()
    aim = points.mean(0)
    cov = np.cov(points.T)
    late, cost = _timeout(timeout)
    ideal = best_aim(circles, cov, timeout)
    expected = float(expected_gain(aim, circles, cov, timeout))
    layout = _Circles(circles)
    gains = (1 - late) * layout.score(plane("End points", points)) + late * cost
    # The scatter is only estimated: its variance is good to 1/√n, and the ideal gain moves with it.
    wider = cov * (1 + 1 / np.sqrt(len(points)))
    ideal_error = abs(float(expected_gain(ideal.aim, circles, wider, timeout)) - ideal.gain)
    undefined = why_undefined(ideal.gain, layout.gains.max(), ideal_error)
    ideal_gain = np.nan if undefined else ideal.gain
    earned = gains.mean()
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    ratios = earned / ideal_gain, error / ideal_gain, expected / ideal_gain
    return Efficiency(aim, cov, ideal, earned, expected, *ratios, len(gains), undefined)


def simulate_reaches(
    circles: ArrayLike,
    cov: ArrayLike,
    trials: int,
    aim: ArrayLike | None = None,
    rate: float = 0.0,
    timeout: Timeout = (0, 0),
    seed: int | None = None,
) -> pd.DataFrame:
    """Trials of a planner or a learner: `aim_x`, `aim_y`, the end point `x`, `y` (NaN if late), and `gain`.

    By default the mover plans, and takes the best aim from the first trial. A gradual learner starts at
    `aim`, and after each trial moves it by rate·(gain / largest |gain|)·(end point − aim), which climbs
    the expected gain on average.
    """
    layout = _Circles(circles)
    late, cost = _timeout(timeout)
    rng, seed = random(seed)
    errors = plane("errors", Scatter(cov).draw(rng, whole("trials", trials)))
    in_time = rng.random(trials) >= late
    first = matrix("aim", best_aim(circles, cov).aim if aim is None else aim, 1, 2)
    aims = plane("aim", first).repeat(trials)
    if within("rate", rate, 0, 1):
        step = rate / positive("The largest gain", np.abs(layout.gains).max()) * in_time * errors
        for trial in range(trials - 1):
            aims[trial + 1] = aims[trial] + step[trial] * layout.score(aims[trial] + errors[trial])
    ends = np.where(in_time, aims + errors, complex(np.nan, np.nan))
    gain = np.where(in_time, layout.score(ends), cost)
    return simulated(seed, aim_x=aims.real, aim_y=aims.imag, x=ends.real, y=ends.imag, gain=gain)


def fit_aim_learning(table: Table, circles: ArrayLike, x: str = "x", y: str = "y") -> Estimates:
    """Fit `simulate_reaches` to trials in order: the first aim, the learning `rate`, and the scatter.

    A planner has a rate near 0, and a first aim near the best. x and y scatter independently.
    """
    points = read(table, [x, y]).to_numpy()
    layout = _Circles(circles)
    ends = plane("End points", points)
    rewards = layout.score(ends) / positive("The largest gain", np.abs(layout.gains).max())
    trials = list(zip(ends.tolist(), rewards.tolist(), strict=True))

    def log_likelihood(aim_x: float, aim_y: float, rate: float, sd_x: float, sd_y: float) -> np.ndarray:
        aim = complex(aim_x, aim_y)
        rate = float(rate)
        errors = []
        for end, reward in trials:
            errors.append(end - aim)
            aim += rate * reward * errors[-1]
            if abs(errors[-1]) > 1e6 * (sd_x + sd_y):  # Penalties repel the aim, so a wrong one can run away.
                break
        missed = np.pad(errors, (0, len(trials) - len(errors)), "edge")
        return log_gaussian(missed.real, sd_x) + log_gaussian(missed.imag, sd_y)

    ranges = {"aim_x": across(points[:, 0]), "aim_y": across(points[:, 1]), "rate": (0.0, -0.2, 1.0)}
    ranges |= {"sd_x": around(points[:, 0].std()), "sd_y": around(points[:, 1].std())}
    return maximum_likelihood(log_likelihood, ranges, [{"rate": 0.1}])
