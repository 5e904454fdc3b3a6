"""Locally Bayesian learning (Kruschke 2006), whose predictions depend on the order of trials."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from lipsim._support.checks import whole

from ..checks import binary, positive, single
from ..fitting import Estimates, maximum_likelihood
from ..tables import Table, random, read, simulated


def locally_bayesian(
    cues: Sequence[str],
    outcomes: ArrayLike,
    tests: Sequence[str],
    strength: float = 5.0,
    inhibition: float = 4.0,
) -> pd.DataFrame:
    """P(outcome 1) for each of `tests`, after each trial. A trial's cues are letters, such as "AB".

    An outcome is 0 or 1, or NaN for a probe without feedback.

    Cues drive attention, and attended cues drive the outcome. Each layer applies Bayes' rule to its own
    weights only. The outcome layer learns from the attention that it got, and the attention layer learns
    to give whatever pattern would have made the outcome likeliest.

    strength: an outcome weight is 0 or ± this, with a Gaussian prior of this SD.
    inhibition: a cue excites its own attention by 4 or 6, and inhibits each other's by 0 or this.
        Attention is the sixth power of the logistic of the sum.
    """
    states = itertools.islice(_learn(cues, outcomes, tests, strength, inhibition), 1, None)
    history = [[predict(test) for test in tests] for predict in states]
    return pd.DataFrame(history, columns=list(tests)).rename_axis("trial")


def _learn(
    cues: Sequence[str], outcomes: ArrayLike, tests: Sequence[str], strength: float, inhibition: float
) -> Iterator[Callable[[str], float]]:
    """The learner's P(outcome 1) as a function of the cues, before each trial and after the last."""
    single(strength=strength, inhibition=inhibition)
    if isinstance(tests, str) or not all(isinstance(trial, str) for trial in (*cues, *tests)):
        raise ValueError('Give a list of trials, each with a letter for each cue, such as ["AB", "AC"]')
    letters = sorted(set("".join([*cues, *tests])))
    results = binary("outcomes", outcomes)
    size = whole("The number of distinct cues", len(letters), 7)  # There are 3^size hypotheses.
    if results.shape != (len(cues),):
        raise ValueError(f"Give one outcome, 0 or 1, for each of the {len(cues)} trials")
    patterns = np.array(list(itertools.product([0, 1], repeat=size)), float)
    signs = np.array(list(itertools.product([-1, 0, 1], repeat=size)))
    own = np.eye(size, dtype=bool)[:, None]
    # Indexed [unit, hypothesis, cue].
    gates = np.where(own, 4 + 2 * patterns, -positive("inhibition", inhibition) * patterns)
    weights = positive("strength", strength) * signs
    gate_belief = np.full(gates.shape[:2], 1 / len(patterns))
    weight_belief = special.softmax(-(signs**2).sum(1) / 2)

    present = {trial: np.isin(letters, list(trial)) for trial in {*cues, *tests}}

    def attention(trial: str) -> tuple[np.ndarray, np.ndarray]:
        """Under each guess at the weights, and on average."""
        each = special.expit(gates @ present[trial]) ** 6
        return each, (gate_belief * each).sum(1)

    @functools.cache
    def predict(trial: str) -> float:
        return weight_belief @ special.expit(weights @ attention(trial)[1])

    for trial, outcome in zip(cues, results, strict=True):
        yield predict
        if np.isnan(outcome):
            continue
        each, attended = attention(trial)
        toward = (2 * outcome - 1) * weights
        weight_belief = weight_belief * special.expit(toward @ attended)
        weight_belief /= weight_belief.sum()
        allowed = patterns[(patterns <= present[trial]).all(1)]  # Absent cues cannot be attended.
        target = allowed[np.argmax(special.expit(allowed @ toward.T) @ weight_belief)]
        gate_belief = gate_belief * np.where(target[:, None], each, 1 - each)
        gate_belief /= gate_belief.sum(1, keepdims=True)
        predict.cache_clear()
    yield predict


def highlighting(blocks: int = 5, **learner: float) -> pd.DataFrame:
    """`locally_bayesian` on the balanced highlighting design, where AB gives outcome 1 and AC gives 0.

    AB is three times as common for `blocks` blocks of four trials, and then AC is. Exact Bayes would end at ½
    for both A and BC. This learner predicts the early outcome for A, and the late one for BC.
    """
    cues = ["AB", "AB", "AB", "AC"] * whole("blocks", blocks, 1000) + ["AC", "AC", "AC", "AB"] * blocks
    return locally_bayesian(cues, [int(trial == "AB") for trial in cues], ["AB", "AC", "A", "BC"], **learner)


def _chances(cues: Sequence[str], outcomes: ArrayLike, strength: float, inhibition: float) -> np.ndarray:
    learner = _learn(cues, outcomes, [], strength, inhibition)
    chances = [predict(trial) for trial, predict in zip(cues, learner, strict=False)]
    return np.clip(chances, 1e-12, 1 - 1e-12)  # So that their logarithms are finite.


def simulate_highlighting(
    cues: Sequence[str],
    outcomes: ArrayLike,
    strength: float = 5.0,
    inhibition: float = 4.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """On each trial of any design, a `choice` before feedback, which is 1 as often as `locally_bayesian` predicts."""
    chances = _chances(cues, outcomes, strength, inhibition)
    rng, seed = random(seed)
    return simulated(seed, cues=cues, outcome=outcomes, choice=rng.binomial(1, chances))


def fit_highlighting(
    table: Table, cues: str = "cues", outcome: str = "outcome", choice: str = "choice"
) -> Estimates:
    """Fit `strength` and `inhibition` to one learner's trials in order. Include probes of new sets of cues."""
    rows = read(table, [], gaps=(outcome, choice), labels=(cues,))
    shown = rows[cues].tolist()
    chosen = binary(choice, rows[choice])

    def log_likelihood(*learner: float) -> np.ndarray:
        chances = _chances(shown, rows[outcome], *learner)
        return np.log(np.where(chosen, chances, 1 - chances))[chosen >= 0]

    ranges = {"strength": (3, 0.1, 50), "inhibition": (2, 0.05, 20)}
    return maximum_likelihood(log_likelihood, ranges, [{"strength": 8, "inhibition": 5}])
