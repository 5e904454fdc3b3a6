"""Values learned from experience: Q-learning, and temporal differences over beliefs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from lipsim._support.checks import whole
from lipsim._support.jit import kernel

from ..action.control import Policy, world
from ..checks import distribution, indices, matrix, positive, single, within
from ..fitting import Estimates, across, around, log_gaussian, maximum_likelihood
from ..tables import Table, random, read, simulated


class Learned(NamedTuple):
    """The final `policy`, and the `trials` that taught it."""

    policy: Policy
    trials: pd.DataFrame


@kernel
def _pick(cumulative: np.ndarray, draw: float) -> int:
    for index in range(len(cumulative) - 1):
        if draw * cumulative[-1] < cumulative[index]:
            return index
    return len(cumulative) - 1


@kernel
def _q_steps(
    q: np.ndarray,
    steps: np.ndarray,
    reward: np.ndarray,
    settings: np.ndarray,
    transition: np.ndarray,
    payoff: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    """Learn from `steps` [step, (state, action, next state)], and return each action's log likelihood.

    With `draws`, it first makes up each step, from the cumulative `transition` and from `payoff`.
    """
    discount, rate, temperature = settings
    visits = np.zeros(q.shape)
    odds = np.empty(q.shape[1])
    log_likelihood = np.empty(len(steps))
    for t in range(len(steps)):
        if len(draws) and t:
            steps[t, 0] = steps[t - 1, 2]
        state = steps[t, 0]
        total = 0.0
        top = q[state].max()
        for a in range(len(odds)):
            total += np.exp((q[state, a] - top) / temperature)
            odds[a] = total
        if len(draws):
            steps[t, 1] = _pick(odds, draws[t, 0])
            steps[t, 2] = _pick(transition[state, steps[t, 1]], draws[t, 1])
            reward[t] = payoff[state, steps[t, 1]]
        action = steps[t, 1]
        log_likelihood[t] = (q[state, action] - top) / temperature - np.log(total)
        visits[state, action] += 1
        error = reward[t] + discount * q[steps[t, 2]].max() - q[state, action]
        q[state, action] += error * (rate if rate else visits[state, action] ** -0.7)
    return log_likelihood


def q_learning(
    transitions: ArrayLike,
    rewards: ArrayLike,
    steps: int,
    discount: float = 0.95,
    rate: float | None = None,
    temperature: float = 1.0,
    seed: int | None = None,
) -> Learned:
    """Learn by Q ← Q + rate·(reward + discount·max Q′ − Q) along one walk from state 0 (Watkins 1989).

    Q starts at 0, and actions are drawn with odds exp(Q/temperature). Without a `rate` it is visits^−0.7,
    which converges to the optimum if the walk keeps trying every action in every state. So let final states
    lead back to the start. `.trials` has `state`, `action`, `reward` and `next_state`.
    """
    transition, payoff = world(transitions, rewards, discount)
    rng, seed = random(seed)
    q = np.zeros(payoff.shape)
    path = np.zeros((whole("steps", steps), 3), np.int64)
    reward = np.empty(steps)
    single(rate=rate or 0, temperature=temperature)
    step_size = 0 if rate is None else within("rate", positive("rate", rate), 0, 1)
    settings = np.array([discount, step_size, positive("temperature", temperature, infinite=True)])
    draws = rng.random((steps, 2))
    _q_steps(q, path, reward, settings, transition.cumsum(2), np.array(payoff, order="C"), draws)
    trials = simulated(seed, state=path[:, 0], action=path[:, 1], reward=reward, next_state=path[:, 2])
    return Learned(Policy(q, special.softmax(q / temperature, 1), steps), trials)


def fit_q_learning(
    table: Table,
    discount: float = 0.95,
    action: str = "action",
    reward: str = "reward",
    states: tuple[str, str] | None = ("state", "next_state"),
) -> Estimates:
    """Fit a constant `rate` and `temperature` to one learner's steps in order. States and actions are any labels.

    For a bandit, pass `states=None` and `discount=0`.
    """
    rows = read(table, [reward], labels=(action, *(states or ())))
    place = pd.factorize(rows[list(states)].to_numpy().ravel())[0] if states else np.zeros(2 * len(rows), int)
    path = np.c_[place[::2], pd.factorize(rows[action])[0], place[1::2]].astype(np.int64)
    paid = np.array(rows[reward])
    shape = (place.max() + 1, path[:, 1].max() + 1)
    within("discount", discount, 0, 1)

    def log_likelihood(*values: float) -> np.ndarray:
        unused = np.empty((0, 0, 0)), np.empty((0, 0)), np.empty((0, 2))
        return _q_steps(np.zeros(shape), path, paid, np.array([discount, *values]), *unused)

    ranges = {"rate": (0.1, 1e-4, 1.0), "temperature": around(np.abs(paid).max())}
    return maximum_likelihood(log_likelihood, ranges, [{"rate": 0.6}])


def hidden_world(
    transitions: ArrayLike, emissions: ArrayLike, start: ArrayLike | None
) -> tuple[np.ndarray, ...]:
    emission = matrix("emissions", distribution("emissions", emissions))
    size = len(emission)
    first = distribution("start", np.full(size, 1 / size) if start is None else start)
    first = matrix("start", first, 1, size)[0]
    return matrix("transitions", distribution("transitions", transitions), size, size), emission, first


def likelihoods(observations: ArrayLike, emissions: np.ndarray) -> np.ndarray:
    return emissions.T[indices("observations", observations, emissions.shape[1])]


def simulate_hidden_states(
    transitions: ArrayLike,
    emissions: ArrayLike,
    steps: int,
    start: ArrayLike | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """The `state` and `observation` on each step of the hidden Markov chain of `belief_states`."""
    transition, emission, first = hidden_world(transitions, emissions, start)
    rng, seed = random(seed)
    draws = rng.random((whole("steps", steps), 2))
    onward = transition.cumsum(1)
    states = [_pick(first.cumsum(), draws[0, 0])]
    for draw in draws[1:, 0]:
        states.append(_pick(onward[states[-1]], draw))
    return simulated(seed, state=states, observation=(draws[:, 1:] >= emission.cumsum(1)[states, :-1]).sum(1))


def belief_states(
    observations: ArrayLike, transitions: ArrayLike, emissions: ArrayLike, start: ArrayLike | None = None
) -> np.ndarray:
    """The exact posterior [step, state] of a hidden Markov chain, after each observation.

    transitions: [state, next state]. emissions: [state, observation]. start: the first state's prior, or uniform.
    """
    transition, emission, expected = hidden_world(transitions, emissions, start)
    beliefs = likelihoods(observations, emission)
    for step, belief in enumerate(beliefs):
        belief *= expected
        if not (total := belief.sum()):
            raise ValueError(f"Observation {step} is impossible under these transitions and emissions")
        belief /= total
        expected = belief @ transition
    return beliefs


class Predictions(NamedTuple):
    """The final `weights`, and each step's `value` and prediction `error`, the last of which is NaN."""

    weights: np.ndarray
    value: np.ndarray
    error: np.ndarray


def td_learning(
    beliefs: ArrayLike, rewards: ArrayLike, discount: float = 0.95, rate: ArrayLike = 0.05
) -> Predictions:
    """Learn value = beliefs @ weights from error = reward + discount·next value − value (Daw et al. 2006).

    beliefs: [step, state]. With exact beliefs, the weights tend to the hidden states' own values.
    rewards: received on leaving each step. `rate` may also have a value for each step.
    """
    if np.ndim(beliefs) != 2:
        raise ValueError("beliefs must be [step, state]; for known states, pass np.eye(count)[states]")
    single(discount=discount)
    features = matrix("beliefs", distribution("beliefs", beliefs))
    paid = matrix("rewards", rewards, 1, len(features))[0]
    step_size, _ = np.broadcast_arrays(within("rate", rate, 0, 1), paid)
    arrays = (np.array(array, order="C") for array in (features, paid, step_size))
    return Predictions(*_td_steps(*arrays, float(within("discount", discount, 0, 1))))


@kernel
def _td_steps(
    beliefs: np.ndarray, paid: np.ndarray, step_size: np.ndarray, discount: float
) -> tuple[np.ndarray, ...]:
    weights = np.zeros(beliefs.shape[1])
    value = np.zeros(len(paid))
    error = np.full(len(paid), np.nan)
    for step in range(len(paid)):
        for state in range(len(weights)):
            value[step] += beliefs[step, state] * weights[state]
        if step + 1 < len(paid):
            error[step] = paid[step] - value[step]
            for state in range(len(weights)):
                error[step] += discount * beliefs[step + 1, state] * weights[state]
            for state in range(len(weights)):
                weights[state] += step_size[step] * error[step] * beliefs[step, state]
    return weights, value, error


def _signal(learned: Predictions, signal: str) -> np.ndarray:
    if signal not in ("error", "value"):
        raise ValueError(f"signal must be 'error' or 'value', not {signal!r}")
    return getattr(learned, signal)


def simulate_td_learning(
    beliefs: ArrayLike,
    rewards: ArrayLike,
    sd: float,
    discount: float = 0.95,
    rate: float = 0.05,
    signal: str = "error",
    seed: int | None = None,
) -> pd.DataFrame:
    """Each step's `belief_i`, `reward` and `response`, which is a `signal` of `td_learning` plus noise of SD `sd`.

    signal: "error", as for a dopamine cell, or "value", as for anticipatory licking.
    """
    mean = _signal(td_learning(beliefs, rewards, discount, rate), signal)
    rng, seed = random(seed)
    columns = {f"belief_{i}": belief for i, belief in enumerate(np.asarray(beliefs).T)}
    response = rng.normal(mean, within("sd", sd, 0))
    return simulated(seed, **columns, reward=np.ravel(rewards), response=response)


def fit_td_learning(
    table: Table,
    beliefs: Sequence[str],
    signal: str = "error",
    reward: str = "reward",
    response: str = "response",
) -> Estimates:
    """Fit response = `baseline` + `gain`·signal + noise, with `discount` and `rate`, to one learner's steps in order.

    beliefs: a column for each state. The gain is above 0, so negate a response that reward lowers.
    """
    rows = read(table, [*beliefs, reward], gaps=(response,))
    features = np.array(rows[list(beliefs)], order="C")
    paid, seen = np.array(rows[[reward, response]].to_numpy().T, order="C")
    made = ~np.isnan(seen + _signal(td_learning(features, paid), signal))
    if not made.any() or not paid.any():
        raise ValueError(f"The columns {reward!r} and {response!r} must each hold some numbers other than 0")

    def log_likelihood(discount: float, rate: float, gain: float, baseline: float, sd: float) -> np.ndarray:
        learned = Predictions(*_td_steps(features, paid, np.full(len(paid), rate), discount))
        return log_gaussian((seen - baseline - gain * _signal(learned, signal))[made], sd)

    size = seen[made].std()
    ranges = {"discount": (0.7, 0.0, 1.0), "rate": (0.02, 1e-4, 1.0)}
    ranges |= {"gain": around(size / np.abs(paid).max()), "baseline": across(seen), "sd": around(size)}
    return maximum_likelihood(log_likelihood, ranges, [{"rate": 0.3, "discount": 0.95}])
