"""Locally Bayesian learning (Kruschke 2006), whose predictions depend on the order of trials."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from .inputs import binary, positive, whole


def locally_bayesian(
    cues: Sequence[str],
    outcomes: Sequence[int],
    tests: Sequence[str],
    strength: float = 5.0,
    inhibition: float = 4.0,
) -> pd.DataFrame:
    """P(outcome 1) for each of `tests`, after each trial. A trial's cues are letters, such as "AB".

    Cues drive attention, and attended cues drive the outcome. Each layer applies Bayes' rule to its own
    weights only. The outcome layer learns from the attention that it got, and the attention layer learns
    to give whatever pattern would have made the outcome likeliest.

    strength: an outcome weight is 0 or ± this, with a Gaussian prior of this SD.
    inhibition: a cue excites its own attention by 4 or 6, and inhibits each other's by 0 or this.
        Attention is the sixth power of the logistic of the sum.
    """
    letters, results = sorted(set("".join([*cues, *tests]))), binary("outcomes", outcomes)
    size = whole("The number of distinct cues", len(letters), 7)
    if results.shape != (len(cues),) or np.isnan(results).any():
        raise ValueError(f"Give one outcome, 0 or 1, for each of the {len(cues)} trials")
    patterns = np.array(list(itertools.product([0, 1], repeat=size)), float)
    signs = np.array(list(itertools.product([-1, 0, 1], repeat=size)))
    own = np.eye(size, dtype=bool)[:, None]
    gates = np.where(
        own, 4 + 2 * patterns, -positive("inhibition", inhibition) * patterns
    )  # [unit, guess, cue]
    weights = positive("strength", strength) * signs
    gate_belief, weight_belief = (
        np.full(gates.shape[:2], 1 / len(patterns)),
        special.softmax(-(signs**2).sum(1) / 2),
    )

    def attention(trial: str) -> tuple[np.ndarray, np.ndarray]:
        """Under each guess at the weights, and on average."""
        each = special.expit(gates @ np.isin(letters, list(trial))) ** 6
        return each, (gate_belief * each).sum(1)

    history = []
    for trial, outcome in zip(cues, results, strict=True):
        (each, attended), toward = attention(trial), (2 * outcome - 1) * weights
        weight_belief = weight_belief * special.expit(toward @ attended)
        weight_belief /= weight_belief.sum()
        allowed = patterns[
            (patterns <= np.isin(letters, list(trial))).all(1)
        ]  # Absent cues cannot be attended.
        target = allowed[np.argmax(special.expit(allowed @ toward.T) @ weight_belief)]
        gate_belief = gate_belief * np.where(target[:, None], each, 1 - each)
        gate_belief /= gate_belief.sum(1, keepdims=True)
        history.append([weight_belief @ special.expit(weights @ attention(test)[1]) for test in tests])
    return pd.DataFrame(history, columns=list(tests)).rename_axis("trial")


def highlighting(blocks: int = 5, **learner: float) -> pd.DataFrame:
    """`locally_bayesian` on the balanced highlighting design, where AB gives outcome 1 and AC gives 0.

    AB is three times as common for `blocks` blocks of four trials, and then AC is. Exact Bayes would end at ½
    for both A and BC. This learner predicts the early outcome for A, and the late one for BC.
    """
    cues = ["AB", "AB", "AB", "AC"] * whole("blocks", blocks, 1000) + ["AC", "AC", "AC", "AB"] * blocks
    return locally_bayesian(cues, [int(trial == "AB") for trial in cues], ["AB", "AC", "A", "BC"], **learner)
