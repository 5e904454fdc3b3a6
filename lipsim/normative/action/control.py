"""The best policy for a known world.

A discrete world is `transitions` [state, action, next state], `rewards` [state, action] and a `discount`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from lipsim._support.checks import whole
from lipsim._support.tables import Result

from ..checks import covariance, distribution, matrix, single, within
from ..estimation.kalman import kalman_filter
from ..fitting import Estimates, around, maximum_likelihood
from ..tables import Table, random, read, simulated


@dataclass(frozen=True, repr=False, eq=False)
class Policy(Result):
    """The value `q` [state, action] of each action, the chance of taking it, and the `iterations` used."""

    q: np.ndarray
    probabilities: np.ndarray
    iterations: int

    @property
    def action(self) -> np.ndarray:
        """The likeliest action in each state."""
        return self.probabilities.argmax(1)

    @property
    def value(self) -> np.ndarray:
        """Each state's value under the policy."""
        return (self.q * self.probabilities).sum(1)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"state": np.arange(len(self.q)), "action": self.action, "value": self.value})


def greedy(q: np.ndarray, iterations: int) -> Policy:
    return Policy(q, np.eye(q.shape[1])[q.argmax(1)], iterations)


def world(transitions: ArrayLike, rewards: ArrayLike, discount: float) -> tuple[np.ndarray, np.ndarray]:
    transition = distribution("transitions", transitions)
    if transition.ndim != 3 or transition.shape[0] != transition.shape[2]:
        raise ValueError(f"transitions must be [state, action, next state], not of shape {transition.shape}")
    single(discount=discount)
    within("discount", discount, 0, 0.9999)  # The number of iterations grows as 1/(1 − discount).
    return transition, matrix("rewards", rewards, *transition.shape[:2])


def _evaluate(transition: np.ndarray, payoff: np.ndarray, discount: float, policy: np.ndarray) -> np.ndarray:
    """Q under a policy, exactly."""
    flow = np.eye(len(transition)) - discount * np.einsum("sa,san->sn", policy, transition)
    return payoff + discount * transition @ np.linalg.solve(flow, (policy * payoff).sum(1))


def value_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float = 0.95) -> Policy:
    """Repeat Q ← reward + discount·E[max Q] until it is within 1e-10 of the largest possible value."""
    transition, payoff = world(transitions, rewards, discount)
    q = payoff
    iterations = 0
    while True:
        previous = q
        q = payoff + discount * transition @ previous.max(1)
        iterations += 1
        if np.abs(q - previous).max() <= 1e-10 * np.abs(payoff).max():
            return greedy(q, iterations)


def policy_iteration(transitions: ArrayLike, rewards: ArrayLike, discount: float = 0.95) -> Policy:
    """Evaluate a policy exactly, act greedily on that, and repeat until no action is better."""
    transition, payoff = world(transitions, rewards, discount)
    policy = greedy(payoff, 0)
    while True:
        q = _evaluate(transition, payoff, discount, policy.probabilities)
        gain = q.max(1) - (q * policy.probabilities).sum(1)
        policy = greedy(q, policy.iterations + 1)
        if gain.max() <= 1e-11 * np.abs(q).max():  # Rounding error could swap tied actions for ever.
            return policy


def control_as_inference(
    transitions: ArrayLike, rewards: ArrayLike, discount: float = 0.95, iterations: int = 2000
) -> Policy:
    """Treat reward as a probability of success, and infer the actions given success (Toussaint & Storkey 2006).

    Each iteration makes that posterior the new prior: policy ← policy·Q, normalised, with Q measured from its
    least possible value. The value never falls, and tends to the optimum, slowly where actions nearly tie.
    """
    transition, payoff = world(transitions, rewards, discount)
    success = (payoff - payoff.min()) / (np.ptp(payoff) or 1)
    policy = np.full(payoff.shape, 1 / payoff.shape[1])
    for _ in range(whole("iterations", iterations, 10**6)):
        policy = policy * np.maximum(_evaluate(transition, success, discount, policy), 1e-12)
        policy /= policy.sum(1, keepdims=True)
    return Policy(_evaluate(transition, payoff, discount, policy), policy, iterations)


@dataclass(frozen=True, repr=False, eq=False)
class Regulator(Result):
    """The steady-state LQG controller: command = −feedback @ estimate.

    kalman_gain, estimate_cov: the filter's weight on a surprise, and the covariance of its error after that.
    cost_to_go: xᵀ·cost_to_go·x is the cost of starting at x, without noise.
    average_cost: of a step, in the long run.
    """

    feedback: np.ndarray
    kalman_gain: np.ndarray
    estimate_cov: np.ndarray
    cost_to_go: np.ndarray
    average_cost: float
    _system: tuple[np.ndarray, ...]

    def headline(self) -> str:
        return f"Regulator with average cost {self.average_cost:.4g}"

    def to_frame(self) -> pd.DataFrame:
        gains = pd.DataFrame(self.kalman_gain).add_prefix("kalman_gain_")
        return pd.DataFrame(self.feedback.T).add_prefix("feedback_").join(gains).rename_axis("state")

    def simulate(self, start: ArrayLike, steps: int, seed: int | None = None) -> pd.DataFrame:
        """A run from a known `start`, with each step's `state_i`, `estimate_i`, `command_i` and `cost`."""
        dynamics, control, sensor, state_cost, command_cost, *covs = self._system
        rng, seed = random(seed)
        steps = whole("steps", steps, 10**6)
        process_noise, sensor_noise = (rng.multivariate_normal(np.zeros(len(c)), c, steps) for c in covs)
        states = np.tile(matrix("start", start, 1, len(dynamics)), (steps, 1))
        estimates = states.copy()
        for step in range(1, steps):
            push = -control @ (self.feedback @ estimates[step - 1])
            states[step] = dynamics @ states[step - 1] + push + process_noise[step]
            expected = dynamics @ estimates[step - 1] + push
            surprise = sensor @ (states[step] - expected) + sensor_noise[step]
            estimates[step] = expected + self.kalman_gain @ (surprise)
        commands = -estimates @ self.feedback.T
        cost = (states @ state_cost * states).sum(1) + (commands @ command_cost * commands).sum(1)
        arrays = {"state": states, "estimate": estimates, "command": commands}
        columns = {f"{name}_{i}": column for name, rows in arrays.items() for i, column in enumerate(rows.T)}
        return simulated(seed, **columns, cost=cost)

    def fit(self, table: Table, states: Sequence[str] | None = None, run: str | None = None) -> Estimates:
        """Fit a mover's `command_cost_factor` and `sensor_cov_factor`, as multiples of this regulator's values.

        Only the states are needed, a row for each step: a Kalman filter integrates over the mover's estimates.
        Each level of `run` is a movement from a known start. After its first row, NaN is a state not measured.

        states: their columns, by default `state_0`, `state_1` and so on.
        """
        a, b, c, q, r, w, v = self._system
        names = list(states or (f"state_{i}" for i in range(len(a))))
        rows = read(table, [], gaps=tuple(names), labels=(run,))
        parts = [part for _, part in rows.groupby(run, observed=True)] if run else [rows]
        paths = [part[names].to_numpy() for part in parts if len(part) > 1]
        starts = [np.tile(matrix("A run's first state", path[0], 1, len(a)), 2) for path in paths]
        if np.linalg.matrix_rank(w) < len(a):
            raise ValueError("The likelihood needs some noise in every state; raise the zeros in process_cov")

        def log_likelihood(cost_factor: float, noise_factor: float) -> np.ndarray:
            mover = lqg(a, b, c, q, cost_factor * r, w, noise_factor * v)
            push = b @ mover.feedback
            gain = mover.kalman_gain
            # The state and its estimate together are one linear system, of which the first half is seen.
            both = np.block([[a, -push], [gain @ c @ a, a - push - gain @ c @ a]])
            noise = np.block([[np.eye(len(a)), 0 * gain], [gain @ c, gain]])
            process_cov = noise @ linalg.block_diag(w, noise_factor * v) @ noise.T
            model = both, np.eye(len(a), len(both)), process_cov, 0
            runs = [kalman_filter(x[1:], *model, start, 0) for x, start in zip(paths, starts, strict=True)]
            return np.concatenate([each.log_likelihoods for each in runs])

        ranges = dict.fromkeys(["command_cost_factor", "sensor_cov_factor"], around(1.0))
        return maximum_likelihood(log_likelihood, ranges)


def lqg(
    dynamics: ArrayLike,
    control: ArrayLike,
    sensor: ArrayLike,
    state_cost: ArrayLike,
    command_cost: ArrayLike,
    process_cov: ArrayLike,
    sensor_cov: ArrayLike,
) -> Regulator:
    """Minimise the average of xᵀ·state_cost·x + uᵀ·command_cost·u, for the system of `kalman_filter`.

    Control and estimation solve the same Riccati equation, with the matrices transposed.
    """
    size = len(np.atleast_1d(dynamics))
    a = matrix("dynamics", dynamics, size, size)
    b = matrix("control", control, size)
    c = matrix("sensor", sensor, None, size)
    q = covariance("state_cost", state_cost, size)
    r = covariance("command_cost", command_cost, b.shape[1])
    w = covariance("process_cov", process_cov, size)
    v = covariance("sensor_cov", sensor_cov, len(c))
    try:
        to_go = linalg.solve_discrete_are(a, b, q, r)
        prior_cov = linalg.solve_discrete_are(a.T, c.T, w, v)
        feedback = np.linalg.solve(r + b.T @ to_go @ b, b.T @ to_go @ a)
        gain = np.linalg.solve(v + c @ prior_cov @ c.T, c @ prior_cov).T
    except np.linalg.LinAlgError:
        remedy = "control must reach, and sensor see, every unstable state"
        raise ValueError(f"No stable controller exists; {remedy}") from None
    estimate_cov = prior_cov - gain @ c @ prior_cov
    cost = np.trace(to_go @ w) + np.trace(estimate_cov @ a.T @ to_go @ b @ feedback)
    return Regulator(feedback, gain, estimate_cov, to_go, float(cost), (a, b, c, q, r, w, v))
