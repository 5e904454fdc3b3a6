"""Posteriors that are only approximated, by samples or by a simpler distribution.

`log_joint(states)` is ln prior + ln likelihood, for an array of states [n] or [n, dimension].
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, special

from lipsim._support.checks import whole
from lipsim._support.tables import Result

from ..best import BestOption
from ..checks import binary, matrix, normalised, positive, sequence, within
from ..fitting import Estimates
from ..tables import Table, random, read, simulated

LogJoint = Callable[[np.ndarray], ArrayLike]


@dataclass(frozen=True, repr=False, eq=False)
class Samples(Result):
    """States `values` [sample] or [sample, dimension], with `weights` that add up to 1.

    effective: about how many independent samples they are worth.
    log_evidence: ln ∫ joint, from importance sampling; otherwise NaN.
    """

    values: np.ndarray
    weights: np.ndarray
    effective: float
    log_evidence: float
    seed: int

    def expect(self, function: Callable[[np.ndarray], ArrayLike]) -> np.ndarray:
        """The posterior mean of a function of the state, such as the utility of each action."""
        return self.weights @ np.asarray(function(self.values))

    @property
    def mean(self) -> np.ndarray:
        return self.weights @ self.values

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(self.weights @ (self.values - self.mean) ** 2)

    def headline(self) -> str:
        return f"{len(self.values):,} samples, worth about {self.effective:,.0f}"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values).add_prefix("state_").assign(weight=self.weights)


def _log_densities(log_joint: LogJoint, states: np.ndarray) -> np.ndarray:
    values = np.asarray(log_joint(states), float)
    if values.shape != states.shape[:1] or not (values < np.inf).all():
        raise ValueError("log_joint must return one number for each state: −inf, not NaN, if impossible")
    return values


def importance_sampling(
    log_joint: LogJoint, mean: ArrayLike, sd: ArrayLike, samples: int, seed: int | None = None
) -> Samples:
    """Draw from a Gaussian proposal, and weight by joint / proposal. Make it wider than the posterior."""
    centre, spread = np.broadcast_arrays(within("mean", mean), positive("sd", sd))
    rng, seed = random(seed)
    z = rng.standard_normal((whole("samples", samples), *centre.shape))
    log_proposal = -(z**2 / 2 + np.log(spread * np.sqrt(2 * np.pi))).reshape(samples, -1).sum(1)
    log_weights = _log_densities(log_joint, centre + spread * z) - log_proposal
    if np.isinf(log_weights).all():
        raise ValueError("Every sample is impossible; move the proposal onto the posterior, or draw more")
    weights = special.softmax(log_weights)
    evidence = special.logsumexp(log_weights) - np.log(samples)
    return Samples(centre + spread * z, weights, 1 / (weights @ weights), float(evidence), seed)


def metropolis(
    log_joint: LogJoint,
    start: ArrayLike,
    step: ArrayLike,
    samples: int,
    chains: int = 16,
    burn_in: int = 500,
    seed: int | None = None,
) -> Samples:
    """Markov chain Monte Carlo with Gaussian steps of SD `step`: `samples` from each chain, chain after chain.

    `.effective` comes from how much the chains' means differ, and is NaN for one chain.
    """
    first, size = np.broadcast_arrays(within("start", start), positive("step", step))
    rng, seed = random(seed)
    state = np.stack([first] * whole("chains", chains, 10**4))
    current = _log_densities(log_joint, state).copy()
    if np.isinf(current).any():
        raise ValueError("start is impossible under log_joint; start where the posterior is above 0")
    kept = np.empty((chains, whole("samples", samples, 10**7 // chains), *first.shape))
    for index in range(-whole("burn_in", burn_in) if burn_in else 0, samples):
        proposal = state + size * rng.standard_normal(state.shape)
        proposed = _log_densities(log_joint, proposal)
        moves = proposed - current > -rng.standard_exponential(chains)
        state[moves], current[moves] = proposal[moves], proposed[moves]
        kept[:, max(index, 0)] = state
    values = kept.reshape(-1, *first.shape)
    between = kept.mean(1).var(0, ddof=1) + 1e-300 if chains > 1 else np.nan
    effective = np.min(chains * values.var(0) / between)
    weights = np.full(len(values), 1 / len(values))
    return Samples(values, weights, float(np.minimum(effective, len(values))), np.nan, seed)


class Approximation(NamedTuple):
    """A Gaussian with independent dimensions, and its `free_energy` = KL(it ‖ posterior) − ln evidence."""

    mean: np.ndarray
    sd: np.ndarray
    free_energy: float


def variational(log_joint: LogJoint, mean: ArrayLike, sd: ArrayLike) -> Approximation:
    """Minimise the free energy E[ln q − log_joint] over Gaussians q, from this `mean` and `sd`.

    The expectation is a sum over a grid, in up to four dimensions. It may miss some modes.
    """
    centre, spread = np.broadcast_arrays(within("mean", mean), positive("sd", sd))
    size = whole("The number of dimensions", centre.size, 4)
    # Evenly spaced, as Gauss–Hermite nodes are so sparse that a corner in log_joint can hide between them.
    nodes = np.linspace(-6.5, 6.5, (4001, 201, 35, 14)[size - 1])  # Under 50,000 nodes in all.
    masses = np.exp(-(nodes**2) / 2)
    index = np.indices([len(nodes)] * size).reshape(size, -1).T
    z = nodes[index].reshape(-1, *centre.shape)
    weights = normalised("weights", masses[index].prod(1))

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift, stretch = point.reshape(2, *centre.shape)
        return centre + spread * shift, spread * np.exp(stretch)

    def free_energy(point: np.ndarray) -> float:
        middle, width = unpack(point)
        log_densities = _log_densities(log_joint, middle + width * z)
        if np.isinf(log_densities).any():
            raise ValueError("log_joint must be finite, as a Gaussian has no ends; transform bounded states")
        return -weights @ log_densities - np.log(width * np.sqrt(2 * np.pi * np.exp(1))).sum()

    limits = [(None, None)] * size + [(-20, 20)] * size  # The SD may change by a factor of e²⁰.
    found = optimize.minimize(free_energy, np.zeros(2 * size), jac="3-point", bounds=limits, tol=1e-13)
    if np.abs(found.x[size:]).max() > 19.9:
        raise ValueError("The posterior has no width near sd; include a prior in log_joint, or change sd")
    return Approximation(*unpack(found.x), float(found.fun))


class Weighted(NamedTuple):
    """The approximate `belief`, and its lower `bound` on ln expected utility."""

    belief: np.ndarray
    bound: float


def utility_weighted(posterior: ArrayLike, utility: ArrayLike, cost: float = 0.0) -> Weighted:
    """The belief over states that best serves utility when precision has a cost (after Gershman & Wilson 2010).

    It maximises E[ln(utility·posterior / belief)] − cost·KL(belief ‖ uniform), so it is proportional to
    (utility·posterior)^(1/(1 + cost)): states that matter are over-represented. At no cost the bound is exact.
    """
    chances = normalised("posterior", sequence("posterior", posterior))
    product = chances * within("utility", matrix("utility", utility, 1, len(chances))[0], 0)
    belief = normalised("posterior × utility", product ** (1 / (1 + within("cost", cost, 0))))
    return Weighted(belief, float(-special.rel_entr(belief, product).sum()))


def sample_choice(belief: ArrayLike, samples: ArrayLike) -> np.ndarray:
    """The chance of choosing an option of probability `belief`, by the majority of some posterior samples.

    Ties are split. One sample gives probability matching, and many give maximising. Arguments broadcast.
    """
    count = within("samples", samples, 1)
    if np.any(count % 1):
        raise ValueError("samples must be whole numbers")
    majority = (count + 1) // 2  # An even number does no better than one fewer.
    return special.betainc(majority, majority, within("belief", belief, 0, 1))


def best_sample_count(
    action_time: float, sample_time: float = 1.0, beliefs: ArrayLike | None = None
) -> BestOption:
    """The number of samples, up to 1,000, that gives most correct choices per unit time (Vul et al. 2014).

    A choice takes action_time + samples·sample_time. No samples means a guess.

    beliefs: the posterior probability of one option in each of the decisions faced; by default uniform.
    """
    uniform = (np.arange(1000) + 0.5) / 1000
    chances = uniform if beliefs is None else np.ravel(within("beliefs", beliefs, 0, 1))
    whole("The number of beliefs", len(chances), 10**4)
    above_chance = sample_choice(chances, np.arange(1, 1000, 2)[:, None]) - 0.5
    odd = 0.5 + above_chance @ (2 * chances - 1) / len(chances)
    accuracy = np.append(0.5, odd.repeat(2))
    count = np.arange(1001)
    rate = accuracy / (positive("action_time", action_time) + count * positive("sample_time", sample_time))
    curve = pd.DataFrame({"samples": count, "accuracy": accuracy, "rate": rate})
    return BestOption(int(rate.argmax()), float(rate.max()), curve)


def simulate_sample_choices(belief: ArrayLike, samples: int, seed: int | None = None) -> pd.DataFrame:
    """A `choice` for each `belief` that option 1 is right, by the majority of `samples` posterior samples."""
    chances = np.ravel(within("belief", belief, 0, 1))
    rng, seed = random(seed)
    # The jitter splits ties.
    votes = rng.binomial(whole("samples", samples), chances) + rng.uniform(-0.1, 0.1, len(chances))
    return simulated(seed, belief=chances, choice=(votes > samples / 2).astype(int))


def fit_sample_count(table: Table, belief: str = "belief", choice: str = "choice") -> Estimates:
    """The likeliest odd number of `samples`, up to 199. Being a whole number, it has no standard error."""
    chances, chosen = read(table, [belief, choice]).to_numpy().T
    backing = np.where(binary(choice, chosen), chances, 1 - chances)
    if np.isin(backing, (0.5, 1)).all():
        raise ValueError("Beliefs of 0, ½ and 1 say nothing about the number of samples; give some others")
    if (backing == 0).any():
        raise ValueError("Some choices have a belief of 0, which no sampling explains; drop those lapses")
    scores = [special.xlogy(1, sample_choice(backing, count)).sum() for count in range(1, 200, 2)]
    best = 2 * int(np.argmax(scores)) + 1
    return Estimates({"samples": best}, {"samples": np.nan}, max(scores), len(chosen), converged=True)
