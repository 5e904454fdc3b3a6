"""Whether two signals share a cause, and whether an error is one's own."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..checks import Floats, binary, positive, within
from ..fitting import Estimates, around, log_gaussian, maximum_likelihood
from ..tables import Table, levels, random, read, simulated

_GRID = 101  # Points on each measurement's axis.
_BLUR = 0.6  # In grid steps: enough to make the likelihood smooth as a decision boundary crosses the grid.


class Causes(NamedTuple):
    """The probability of a `common` cause, and the posterior means of the `first` and `second` sources."""

    common: np.ndarray
    first: np.ndarray
    second: np.ndarray


def _infer(
    first: np.ndarray, second: np.ndarray, sd_1: Floats, sd_2: Floats, prior_sd: Floats, p_common: float
) -> tuple[np.ndarray, ...]:
    """The log odds of a common cause, and the two estimates."""
    v1, v2, prior = sd_1**2, sd_2**2, prior_sd**2
    joint = v1 * v2 + prior * (v1 + v2)
    together = ((first - second) ** 2 * prior + first**2 * v2 + second**2 * v1) / joint + np.log(joint)
    apart = first**2 / (v1 + prior) + second**2 / (v2 + prior) + np.log((v1 + prior) * (v2 + prior))
    log_odds = special.logit(p_common) + (apart - together) / 2
    common = special.expit(log_odds)
    fused = prior * (first * v2 + second * v1) / joint
    alone = first * prior / (v1 + prior), second * prior / (v2 + prior)
    return log_odds, *(common * fused + (1 - common) * estimate for estimate in alone)


def causal_inference(
    first: ArrayLike,
    second: ArrayLike,
    first_sd: ArrayLike,
    second_sd: ArrayLike,
    prior_sd: float,
    p_common: float = 0.5,
) -> Causes:
    """Interpret two measurements that come from one source or two (Körding et al. 2007).

    Sources are Gaussian about 0 with SD `prior_sd`. Each estimate averages the fused and the separate one,
    by the posterior probability of a common cause. Arguments broadcast.
    """
    sds = positive("first_sd", first_sd), positive("second_sd", second_sd), positive("prior_sd", prior_sd)
    seen = within("first", first), within("second", second)
    log_odds, *estimates = _infer(*seen, *sds, within("p_common", p_common, 0, 1))
    return Causes(special.expit(log_odds), *estimates)


def simulate_causal_inference(
    first: ArrayLike,
    second: ArrayLike,
    first_sd: ArrayLike,
    second_sd: ArrayLike,
    prior_sd: float,
    p_common: float = 0.5,
    lapse: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """A trial for each pair of stimuli: the `estimate` of the first, and two answers from noisy measurements.

    `same` is 1 if a common cause is the likelier, and `choice` is 1 if the estimate is above 0.
    A lapse replaces an answer with a random one.
    """
    sds = positive("first_sd", first_sd), positive("second_sd", second_sd)
    one, two, sd_1, sd_2 = (array.ravel() for array in np.broadcast_arrays(first, second, *sds))
    rng, seed = random(seed)
    found = causal_inference(rng.normal(one, sd_1), rng.normal(two, sd_2), sd_1, sd_2, prior_sd, p_common)
    flipped = rng.random((2, len(one))) < within("lapse", lapse, 0, 1) / 2
    same, choice = (np.array([found.common > 0.5, found.first > 0]) ^ flipped).astype(int)
    answers = {"estimate": found.first, "same": same, "choice": choice}
    return simulated(seed, first=one, second=two, second_sd=sd_2, **answers)


def fit_causal_inference(
    table: Table,
    first: str = "first",
    second: str = "second",
    same: str | None = "same",
    choice: str | None = "choice",
    by: str | None = None,
) -> Estimates:
    """Fit `simulate_causal_inference`, with a `second_sd` for each level of `by`.

    Each trial has one kind of answer, and NaN for the other; pass None for a kind that was never asked.
    The likelihood integrates over both measurements. Noise does not depend on the stimulus.
    """
    asked = {kind: name for kind, name in enumerate((same, choice)) if name}
    rows = read(table, [first, second], gaps=tuple(asked.values()), labels=(by,))
    answered = rows[list(asked.values())].notna().sum(axis=1)
    if answered.max() != 1:
        raise ValueError("Each trial must have one answer, as two share noise; pass same=None or choice=None")
    rows = rows[answered == 1]
    level, names = levels(rows, by, "second_sd")
    cells = []  # For each level: the distinct stimuli on each axis, and the trials of each kind of answer.
    for part in (rows[level == index] for index in range(len(names))):
        (ones, i), (twos, j) = (np.unique(part[name], return_inverse=True) for name in (first, second))
        answers = {kind: binary(name, part[name]) for kind, name in asked.items()}
        tallies = {kind: np.unique(np.c_[i, j, answer][answer >= 0].astype(int), axis=0, return_counts=True)
                   for kind, answer in answers.items()}  # fmt: skip
        cells.append((ones, twos, tallies))

    def log_likelihood(
        first_sd: float, prior_sd: float, p_common: float, lapse: float, *second_sd: float
    ) -> np.ndarray:
        logs = []
        for (ones, twos, tallies), sd in zip(cells, second_sd, strict=True):
            (x, near_x), (y, near_y) = _measurements(ones, first_sd), _measurements(twos, sd)
            maps = _infer(x[:, None], y, first_sd, sd, prior_sd, p_common)
            for kind, (trials, count) in tallies.items():
                i, j, answer = trials.T
                yes = special.ndtr(maps[kind] / (_BLUR * np.hypot(*np.gradient(maps[kind])) + 1e-300))
                chance = lapse / 2 + (1 - lapse) * ((near_x @ yes)[i] * near_y[j]).sum(1)
                logs.append(np.log(np.where(answer, chance, 1 - chance)).repeat(count))
        return np.concatenate(logs)

    span = np.ptp(rows[[first, second]].to_numpy())
    noise = span / 12, span / 100, span * 2
    ranges = {"first_sd": noise, "prior_sd": (span / 3, span / 100, span * 20)}
    ranges |= {"p_common": (0.5, 0.001, 0.999), "lapse": (0.02, 1e-4, 0.9)} | dict.fromkeys(names, noise)
    # The likelihood can have one peak with a narrow prior, and another with a wide one.
    return maximum_likelihood(log_likelihood, ranges, [{"prior_sd": span / 25}, {"prior_sd": 2 * span}])


def _measurements(stimuli: np.ndarray, sd: float) -> tuple[np.ndarray, np.ndarray]:
    """A grid, and each stimulus's distribution on it, narrowed by as much as the boundary is blurred."""
    # Beyond 4.5 SDs lie under 1e-5 of the measurements.
    grid, step = np.linspace(stimuli[0] - 4.5 * sd, stimuli[-1] + 4.5 * sd, _GRID, retstep=True)
    return grid, special.softmax(-((grid - stimuli[:, None]) ** 2) / (2 * (sd**2 - (_BLUR * step) ** 2)), 1)


def error_relevance(error: ArrayLike, sd: float, outside_sd: float, p_relevant: float = 0.5) -> np.ndarray:
    """The probability that an error is the mover's own (Wei & Körding 2009).

    Own errors are Gaussian with SD `sd`, and those from outside causes with the larger `outside_sd`.
    """
    own = positive("sd", sd)
    other = positive("outside_sd", outside_sd)
    if np.any(own > other * (1 + 1e-9)):
        raise ValueError("outside_sd must be at least sd; check their order")
    log_ratio = np.log(other / own) - within("error", error) ** 2 * (own**-2 - other**-2) / 2
    return special.expit(special.logit(within("p_relevant", p_relevant, 0, 1)) + log_ratio)


def simulate_corrections(
    error: ArrayLike,
    rate: float,
    sd: float,
    outside_sd: float,
    p_relevant: float = 0.5,
    motor_sd: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """The next trial's `correction` = −rate·relevance·error, plus motor noise. Large errors are discounted."""
    errors = np.ravel(error)
    rng, seed = random(seed)
    mean = -within("rate", rate, -1, 2) * error_relevance(errors, sd, outside_sd, p_relevant) * errors
    return simulated(seed, error=errors, correction=rng.normal(mean, within("motor_sd", motor_sd, 0)))


def fit_corrections(
    table: Table, outside_sd: float, error: str = "error", correction: str = "correction"
) -> Estimates:
    """Fit `simulate_corrections`. It needs `outside_sd`, which corrections cannot tell from `p_relevant`."""
    errors, changes = read(table, [error, correction]).to_numpy().T

    def log_likelihood(rate: float, sd: float, p_relevant: float, motor_sd: float) -> np.ndarray:
        expected = -rate * error_relevance(errors, sd, outside_sd, p_relevant) * errors
        return log_gaussian(changes - expected, motor_sd)

    widest = positive("outside_sd", outside_sd)
    ranges = {"rate": (0.3, -1, 2), "sd": (errors.std() / 2, widest / 1e3, widest)}
    ranges |= {"p_relevant": (0.7, 0.01, 0.999), "motor_sd": around(changes.std())}
    # For a mover who owns only the smallest errors.
    restarts = [{"sd": errors.std() / parts} for parts in (5, 12, 30)]
    return maximum_likelihood(log_likelihood, ranges, restarts)
