"""How people value lotteries on paper: curved utility, weighted probability, and dislike of ambiguity."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from lipsim._support.checks import whole

from ..checks import Floats, binary, distribution, positive, sequence, single, within
from ..fitting import Estimates, around, log_choice, maximum_likelihood
from ..tables import Table, random, read, simulated


def utility(gain: ArrayLike, curvature: float = 1.0, loss_aversion: float = 1.0) -> np.ndarray:
    """gain^curvature for gains, and −loss_aversion·|gain|^curvature for losses."""
    amount = within("gain", gain)
    side = np.where(amount < 0, -positive("loss_aversion", loss_aversion), 1)
    return side * np.abs(amount) ** positive("curvature", curvature)


def probability_weight(probability: ArrayLike, weighting: float = 1.0) -> np.ndarray:
    """Prelec's exp(−(−ln p)^weighting). Below 1, it exaggerates rare events."""
    with np.errstate(divide="ignore"):
        surprise = np.abs(np.log(within("probability", probability, 0, 1)))
    return np.exp(-(surprise ** positive("weighting", weighting)))


def certainty_equivalent(
    gains: ArrayLike,
    probabilities: ArrayLike,
    curvature: float = 1.0,
    loss_aversion: float = 1.0,
    weighting: float = 1.0,
) -> np.ndarray:
    """The sure amount worth as much as each lottery [..., outcome], by cumulative prospect theory.

    The weights apply to the chance of a gain at least as large, or of a loss at least as bad
    (Tversky & Kahneman 1992). With the defaults this is the expected gain.

    >>> print(nm.certainty_equivalent([100, 0], [0.5, 0.5], curvature=0.5).round(2))
    25.0
    """
    single(curvature=curvature, loss_aversion=loss_aversion, weighting=weighting)
    amounts = np.atleast_1d(within("gains", gains))
    chances = distribution("probabilities", probabilities)
    if amounts.shape[-1] != chances.shape[-1]:
        raise ValueError(f"Give one probability for each of the {amounts.shape[-1]} gains on the last axis")
    amounts, chances = np.broadcast_arrays(amounts, chances)
    order = np.argsort(amounts, -1)
    amounts = np.take_along_axis(amounts, order, -1)
    chances = np.take_along_axis(chances, order, -1)

    def weights(ranked: np.ndarray) -> np.ndarray:
        total = ranked.cumsum(-1)  # Divided by its end, as the weight is infinitely steep at exactly 1.
        return np.diff(probability_weight(total / total[..., -1:], weighting), prepend=0)

    weight = np.where(amounts < 0, weights(chances), weights(chances[..., ::-1])[..., ::-1])
    value = (weight * utility(amounts, curvature, loss_aversion)).sum(-1)
    return utility(np.where(value < 0, value / loss_aversion, value), 1 / curvature)


def ellsberg(aversion: float = 0.0, red: int = 30, unknown: int = 60, prize: float = 100.0) -> pd.DataFrame:
    """The value of four bets on an urn of `red` balls, and `unknown` that are yellow or black (Ellsberg 1961).

    A bet is worth (1 − aversion) times its mean over the possible urns, plus aversion times its worst case.
    Any aversion prefers A to B and yet D to C in the classic urn, which no single belief can explain.
    """
    known = whole("red", red) / (red + whole("unknown", unknown))
    single(aversion=aversion, prize=prize)
    value = positive("prize", prize) * _bets(within("aversion", aversion, -1, 1), known)
    wins_on = ["red", "yellow", "red or black", "yellow or black"]
    return pd.DataFrame({"wins_on": wins_on, "value": value}, index=pd.Index(list("ABCD"), name="bet"))


def _bets(aversion: float, known: Floats) -> np.ndarray:
    """The values of A to D for a prize of 1, where a share `known` of the balls is red."""
    vague = (1 - aversion) * (1 - known) / 2
    return np.array([known, vague, known + vague, 1 - known])


def _for_ambiguity(pair: ArrayLike, red: ArrayLike, aversion: float) -> np.ndarray:
    if not np.isin(pair, ["AB", "CD"]).all():
        raise ValueError("pair must be 'AB' or 'CD' on each trial")
    a, b, c, d = _bets(aversion, within("red, as a share of the balls,", red, 0, 1))
    return np.where(np.asarray(pair) == "AB", b - a, c - d)


def simulate_ellsberg(red: ArrayLike, aversion: float, noise: float, seed: int | None = None) -> pd.DataFrame:
    """For each urn with a share `red` of red balls, a choice within each `pair` of `ellsberg`'s bets, "AB" and "CD".

    `choice` is 1 for the ambiguous bet, B or C, with log odds of its advantage / noise, for a prize of 1.
    """
    single(aversion=aversion, noise=noise)
    urns = sequence("red", red).repeat(2)
    rng, seed = random(seed)
    pair = np.resize(["AB", "CD"], len(urns))
    log_odds = _for_ambiguity(pair, urns, within("aversion", aversion, -1, 1)) / positive("noise", noise)
    return simulated(seed, red=urns, pair=pair, choice=rng.binomial(1, special.expit(log_odds)))


def fit_ellsberg(table: Table, red: str = "red", pair: str = "pair", choice: str = "choice") -> Estimates:
    """Fit `aversion` and `noise`. The classic urn alone gives only their ratio, so vary the share of red."""
    rows = read(table, [red, choice], labels=(pair,))
    chosen = binary(choice, rows[choice])
    offers = (rows[pair].to_numpy(str), rows[red].to_numpy())
    ranges = {"aversion": (0.0, -1, 1), "noise": around(0.1)}
    return maximum_likelihood(
        lambda aversion, noise: log_choice(chosen, _for_ambiguity(*offers, aversion) / noise), ranges
    )


_OFFER = ["gain", "otherwise", "probability", "sure"]


def _advantage(offers: pd.DataFrame, curvature: float, weighting: float, loss_aversion: float) -> np.ndarray:
    chance = within("probability", offers["probability"], 0, 1)
    outcomes = offers[["gain", "otherwise"]].to_numpy()
    chances = np.c_[chance, 1 - chance]
    worth = certainty_equivalent(outcomes, chances, curvature, loss_aversion, weighting)
    return worth - offers["sure"].to_numpy()


def simulate_gambles(
    offers: Table,
    noise: float,
    curvature: float = 1.0,
    loss_aversion: float = 1.0,
    weighting: float = 1.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """Choices between a `sure` amount and a gamble that pays `gain` with `probability`, or else `otherwise`.

    Those four are the columns of `offers`. `choice` is 1 for the gamble, with log odds of
    (certainty equivalent − sure)/noise.
    """
    rows = read(offers, _OFFER)
    rng, seed = random(seed)
    chance = special.expit(_advantage(rows, curvature, weighting, loss_aversion) / positive("noise", noise))
    return simulated(seed, **rows, choice=rng.binomial(1, chance))


def fit_gambles(table: Table, choice: str = "choice") -> Estimates:
    """Fit `simulate_gambles`. Loss aversion is fitted only if some gamble can both win and lose."""
    rows = read(table, [*_OFFER, choice])
    chosen = binary(choice, rows[choice])
    amounts = rows[["gain", "otherwise"]].to_numpy()

    def log_likelihood(
        noise: float, curvature: float, weighting: float, loss_aversion: float = 1.0
    ) -> np.ndarray:
        return log_choice(chosen, _advantage(rows, curvature, weighting, loss_aversion) / noise)

    ranges = {"noise": around(amounts.std() / 5), "curvature": (1, 0.1, 4), "weighting": (1, 0.1, 4)}
    if (amounts.prod(1) < 0).any():
        ranges["loss_aversion"] = (1, 0.05, 20)
    return maximum_likelihood(log_likelihood, ranges)
