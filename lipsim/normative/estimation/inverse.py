"""Inverse decision theory: the prior, loss or utility under which behaviour would be ideal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import interpolate, optimize, special

from lipsim._support.checks import whole

from ..best import peak
from ..checks import binary, matrix, normalised, positive, within
from ..fitting import Estimates, around, log_choice, log_gaussian, maximum_likelihood
from ..tables import Table, levels, random, read, simulated
from .beliefs import posterior_mean

Errors: TypeAlias = Mapping[Any, pd.Series]
"""For each condition, probabilities indexed by error."""


def infer_prior(
    table: Table,
    sensory_sd: float | str = "sensory_sd",
    stimulus: str = "stimulus",
    estimate: str = "estimate",
    knots: int = 15,
    se: bool = False,
) -> pd.Series | pd.DataFrame:
    """The prior whose posterior means best match the estimates, as a density indexed by the stimulus.

    Its logarithm is a cubic spline, fitted by least squares with a light penalty on changes of curvature,
    so it falls back to a Gaussian where data are few. Detail finer than the sensory noise is lost.

    sensory_sd: a number, or a column with up to 12 levels. Estimates alone cannot tell it from the prior's width.
    se: return a table of the `density` and its standard error `se`, given the sensory SD. It counts the scatter
        of the estimates, which may vary with the stimulus, and the doubt that the penalty leaves.
    """
    named = isinstance(sensory_sd, str)
    rows = read(table, [stimulus, estimate, *([str(sensory_sd)] if named else [])])
    level, _ = levels(rows, str(sensory_sd) if named else None, "sd")
    sds = np.unique(positive("sensory_sd", rows[sensory_sd] if named else sensory_sd))
    shown, responses = rows[[stimulus, estimate]].to_numpy().T
    if len(np.unique(shown)) < 3 or whole("knots", knots, 60) < 4:
        raise ValueError("A prior's shape needs at least 3 different stimuli, and at least 4 knots")
    ends = shown.min() - 3 * sds[-1], shown.max() + 3 * sds[-1]
    if np.ptp(ends) > 300 * sds[0]:
        raise ValueError("The sensory SD is under 1/300 of the stimuli's range, so a prior leaves no trace")
    if sds[0] > 5 * np.ptp(shown):
        raise ValueError("The sensory SD is over 5 times the stimuli's range; give both in the same unit")
    # At least 1.5 points to the smallest SD.
    grid = np.linspace(*ends, max(121, int(1.5 * np.ptp(ends) / sds[0])))
    basis = interpolate.CubicSpline(np.linspace(*ends, knots), np.eye(knots))(grid)
    kernels = [special.softmax(-(((grid - grid[:, None]) / sd) ** 2) / 2, 1) for sd in sds]
    scatter = np.std(responses - np.polyval(np.polyfit(shown, responses, 1), shown)) + 1e-3 * sds[0]

    def residuals(log_density: np.ndarray) -> np.ndarray:
        expected = np.empty(len(rows))
        for index, (sd, kernel) in enumerate(zip(sds, kernels, strict=True)):
            curve = kernel @ posterior_mean(grid, sd, grid, basis @ log_density)
            expected[level == index] = np.interp(shown[level == index], grid, curve)
        # The last term fixes the level of the log prior, which is otherwise arbitrary.
        misses = (responses - expected) / scatter
        return np.concatenate([misses, np.diff(log_density, 3) / 4, [log_density.mean()]])

    found = optimize.least_squares(residuals, np.zeros(knots), ftol=1e-7)
    chances = special.softmax(basis @ found.x)
    density = pd.Series(chances / (grid[1] - grid[0]), pd.Index(grid, name="stimulus"), name="density")
    if not se:
        return density
    # A sandwich estimate: each trial pulls on the heights by its own residual, and each penalty by 1.
    influence = np.linalg.pinv(found.jac) * np.append(found.fun[: len(rows)], np.ones(knots - 2))
    slopes = basis - chances @ basis  # Of the log density.
    log_se = np.sqrt((slopes @ (influence @ influence.T) * slopes).sum(1))
    return density.to_frame().assign(se=density * log_se)


def skewed_errors(share: float, spread: float = 0.2) -> pd.Series:
    """Errors of mean 0, with a `share` in a far lobe (Körding & Wolpert 2004): probabilities indexed by error.

    Two Gaussians of SD `spread` lie at −spread and at spread·(1/share − 1).
    """
    far = 1 / within("share", share, 0.02, 1) - 1
    grid = np.arange(-7, far + 6, 0.04)  # In SDs, to six beyond each lobe.
    density = (1 - share) * np.exp(-((grid + 1) ** 2) / 2) + share * np.exp(-((grid - far) ** 2) / 2)
    return pd.Series(density / density.sum(), pd.Index(grid * positive("spread", spread), name="error"))


def aim_under_loss(errors: pd.Series, shape: float, loss: str = "power") -> float:
    """The aim that minimises the expected loss of a miss d = aim + error, with the target at 0.

    errors: probabilities indexed by error.
    loss: "power" is |d|^shape: 2 centres the mean, and 1 the median. "gaussian" is −exp(−d²/2·shape²),
        which forgives outliers.
    """
    if loss not in ("power", "gaussian"):
        raise ValueError(f"loss must be 'power' or 'gaussian', not {loss!r}")
    if not isinstance(errors, pd.Series):
        raise ValueError("errors must be a Series of probabilities indexed by error, as value_counts gives")
    values = within("The errors' index", errors.index)
    chances = normalised("errors", errors)
    positive("shape", shape)

    def gain(aim: np.ndarray) -> np.ndarray:
        miss = np.abs(np.asarray(aim)[..., None] + values)
        return (-(miss**shape) if loss == "power" else np.expm1(-((miss / shape) ** 2) / 2)) @ chances

    return peak(gain, np.linspace(-values.max(), -values.min(), 61))[0]


def _conditions(errors: Errors) -> Errors:
    if not isinstance(errors, Mapping):
        raise ValueError("errors must be a dict from each condition to its distribution of errors")
    return errors


def simulate_aims(
    errors: Errors, trials: int, shape: float, motor_sd: float, loss: str = "power", seed: int | None = None
) -> pd.DataFrame:
    """`trials` noisy copies of `aim_under_loss` for each `condition`, which are the keys of `errors`."""
    aims = [aim_under_loss(each, shape, loss) for each in _conditions(errors).values()]
    rng, seed = random(seed)
    aim = rng.normal(np.repeat(aims, whole("trials", trials)), within("motor_sd", motor_sd, 0))
    return simulated(seed, condition=pd.Series(list(errors)).repeat(trials), aim=aim)


def fit_loss(
    table: Table, errors: Errors, loss: str = "power", condition: str = "condition", aim: str = "aim"
) -> Estimates:
    """Fit the loss's `shape` (a power from 1 to 6, or a width) and `motor_sd` to aims under skewed errors."""
    rows = read(table, [aim], labels=(condition,))
    level, found = pd.factorize(rows[condition])
    aims = rows[aim].to_numpy()
    if missing := [key for key in found if key not in _conditions(errors)]:
        raise ValueError(f"errors has no distribution for the condition {missing[0]!r}; add it")

    def best(shape: float) -> list[float]:
        return [aim_under_loss(errors[key], shape, loss) for key in found]

    best(1.0)  # Checks the distributions before their range is used.
    width = max(np.ptp(errors[key].index.to_numpy()) for key in found)
    shapes = np.geomspace(1, 6, 40) if loss == "power" else np.geomspace(width / 200, width * 2, 40)
    # Smooth, unlike a search.
    curve = interpolate.PchipInterpolator(shapes, [best(shape) for shape in shapes])
    # A power starts near 2.
    ranges = {"shape": (shapes[18], shapes[0], shapes[-1]), "motor_sd": around(aims.std())}
    return maximum_likelihood(lambda shape, sd: log_gaussian(aims - curve(shape)[level], sd), ranges)


def simulate_preferences(
    first: ArrayLike,
    second: ArrayLike,
    utility: Callable[[np.ndarray, np.ndarray], np.ndarray],
    seed: int | None = None,
) -> pd.DataFrame:
    """Choices between pairs of options [trial, 2], each with the attributes (x, y).

    `choice` is 1 for the second, with log odds utility(x1, y1) − utility(x0, y0).
    """
    x0, y0 = matrix("first", first, columns=2).T
    rng, seed = random(seed)
    x1, y1 = matrix("second", second, len(x0), 2).T
    chance = special.expit(within("The utility", utility(x1, y1) - utility(x0, y0)))
    return simulated(seed, x0=x0, y0=y0, x1=x1, y1=y1, choice=rng.binomial(1, chance))


def _terms(x: ArrayLike, y: ArrayLike, box: np.ndarray, degree: int) -> dict[str, np.ndarray]:
    u, v = (2 * (np.asarray(z, float) - ends[0]) / np.ptp(ends) - 1 for z, ends in ((x, box[0]), (y, box[1])))
    return {f"x^{i} y^{n - i}": u**i * v ** (n - i) for n in range(1, degree + 1) for i in range(n + 1)}


@dataclass(frozen=True, repr=False, eq=False)
class Preferences(Estimates):
    """A polynomial utility in log odds, with both attributes scaled from `box` [attribute, (low, high)] to ±1."""

    box: np.ndarray
    degree: int

    def utility(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """The fitted utility, which is 0 in the middle of the box."""
        terms = _terms(x, y, self.box, self.degree)
        return np.asarray(sum(self.params[k] * term for k, term in terms.items()))

    def indifference(self, through: tuple[float, float], x: ArrayLike) -> np.ndarray:
        """At each x, the lowest y in the box that is as good as the option `through`; NaN if none is."""
        ys = np.linspace(self.box[1, 0], self.box[1, 1], 401)
        excess = self.utility(np.ravel(x)[:, None], ys) - self.utility(*through)
        crosses = np.diff(excess > 0)
        at = crosses.argmax(1)
        before, after = np.take_along_axis(excess, np.c_[at, at + 1], 1).T
        return ys[at] + (ys[1] - ys[0]) * before / np.where(crosses.any(1), before - after, np.nan)


def fit_preferences(
    table: Table,
    first: tuple[str, str] = ("x0", "y0"),
    second: tuple[str, str] = ("x1", "y1"),
    choice: str = "choice",
    degree: int = 2,
) -> Preferences:
    """Fit a utility, and so indifference curves, to choices between pairs (Körding et al. 2004).

    first, second: the columns of each option's two attributes. `choice` is 1 for the second.
    """
    rows = read(table, [*first, *second, choice])
    options = rows[[*first, *second]].to_numpy().reshape(-1, 2, 2)
    chosen = binary(choice, rows[choice])
    box = np.c_[options.min((0, 1)), options.max((0, 1))]
    positive("The range of each attribute", box[:, 1] - box[:, 0])
    terms = _terms(options[..., 0], options[..., 1], box, whole("degree", degree, 4))
    design = np.hstack([np.diff(term) for term in terms.values()])
    ranges = dict.fromkeys(terms, (0.0, -100.0, 100.0))
    found = maximum_likelihood(lambda *weights: log_choice(chosen, design @ weights), ranges)
    return Preferences(**vars(found), box=box, degree=degree)
