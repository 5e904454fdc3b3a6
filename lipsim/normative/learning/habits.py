"""Habit against planning, told apart by making a reward worthless."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from lipsim._support.checks import whole

from ..action.control import policy_iteration
from ..checks import binary, indices, matrix, positive, single, within
from ..fitting import Estimates, around, maximum_likelihood
from ..tables import Table, random, read, simulated
from .values import q_learning


def devaluation(
    transitions: ArrayLike,
    rewards: ArrayLike,
    devalued: ArrayLike,
    steps: int = 5000,
    discount: float = 0.9,
    rate: float = 0.1,
    temperature: float = 0.3,
    seed: int | None = None,
) -> pd.DataFrame:
    """The `probability` of each action before and after the rewards become `devalued`, with no new training.

    Both learners see the same `q_learning` walk. The model-free one keeps its cached values, and so its habit.
    The model-based one counts transitions and plans with the current rewards (Daw, Niv & Dayan 2005).
    """
    habit, trials = q_learning(transitions, rewards, steps, discount, rate, temperature, seed)
    states = len(habit.q)
    counts = np.zeros((*habit.q.shape, states))
    np.add.at(counts, tuple(trials[["state", "action", "next_state"]].to_numpy().T), 1)
    # An untried action is taken to be like the others.
    counts += 1e-9 * (counts.sum(1, keepdims=True) + 1e-9)
    model = counts / counts.sum(2, keepdims=True)
    state, action = np.indices(habit.q.shape).reshape(2, -1)
    parts = []
    for phase, payoff in (("before", rewards), ("after", matrix("devalued", devalued, *habit.q.shape))):
        planned = policy_iteration(model, payoff, discount)
        for learner, q in (("model-free", habit.q), ("model-based", planned.q)):
            chance = special.softmax(q / temperature, 1).ravel()
            values = {"state": state, "action": action, "q": q.ravel(), "probability": chance}
            parts.append(simulated(trials.attrs["seed"], learner=learner, phase=phase, **values))
    return pd.concat(parts, ignore_index=True)


def _values(
    transitions: ArrayLike, rewards: ArrayLike, devalued: ArrayLike, discount: float
) -> tuple[np.ndarray, np.ndarray]:
    """Q [state, action] after long training, and how much planning with the new rewards changes it."""
    trained = policy_iteration(transitions, rewards, discount).q
    planned = policy_iteration(transitions, matrix("devalued", devalued, *trained.shape), discount).q
    return trained, planned - trained


def simulate_devaluation(
    transitions: ArrayLike,
    rewards: ArrayLike,
    devalued: ArrayLike,
    trials: int,
    model_based: float,
    temperature: float = 0.3,
    discount: float = 0.9,
    seed: int | None = None,
) -> pd.DataFrame:
    """A well-trained subject's `action` on `trials` probes of each `state`, before and `after` devaluation.

    Its odds are exp(Q/temperature). Afterwards Q is a share `model_based` of the newly planned values, and the
    rest the old ones. Probes teach nothing.
    """
    single(model_based=model_based, temperature=temperature)
    trained, change = _values(transitions, rewards, devalued, discount)
    rng, seed = random(seed)
    probes = whole("trials", trials, 10**7 // trained.size)
    after, state = np.indices((2, len(trained))).reshape(2, -1).repeat(probes, 1)
    q = trained[state] + within("model_based", model_based, 0, 1) * after[:, None] * change[state]
    action = rng.gumbel(q / positive("temperature", temperature)).argmax(1)
    return simulated(seed, after=after, state=state, action=action)


def fit_devaluation(
    table: Table,
    transitions: ArrayLike,
    rewards: ArrayLike,
    devalued: ArrayLike,
    discount: float = 0.9,
    after: str = "after",
    state: str = "state",
    action: str = "action",
) -> Estimates:
    """Fit `model_based` (0 for a habit, 1 for planning) and `temperature`. States and actions count from 0."""
    rows = read(table, [after, state, action])
    trained, change = _values(transitions, rewards, devalued, discount)
    where = indices(state, rows[state], len(trained))
    taken = indices(action, rows[action], trained.shape[1])
    shift = binary(after, rows[after])[:, None] * change[where]

    def log_likelihood(model_based: float, temperature: float) -> np.ndarray:
        log_chances = special.log_softmax((trained[where] + model_based * shift) / temperature, 1)
        return log_chances[np.arange(len(taken)), taken]

    spread = np.ptp([trained, trained + change], axis=2).max()
    # Beyond 0 to 1, so that a pure habit and a pure planner still get standard errors.
    ranges = {"model_based": (0.5, -1, 2), "temperature": around(spread)}
    return maximum_likelihood(log_likelihood, ranges)
