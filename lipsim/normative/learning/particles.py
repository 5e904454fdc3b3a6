"""A learner that follows a hidden state with a few samples, and so changes its mind abruptly."""

import dataclasses
import functools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from lipsim._support.checks import whole
from lipsim._support.jit import kernel
from lipsim._support.seeds import new_seed

from ..checks import binary, indices, normalised, within
from ..fitting import Estimates, maximum_likelihood
from ..tables import Table, random, read, simulated
from .values import hidden_world, likelihoods

_COUNTS = (*range(1, 11), 12, 16, 24, 32)


def particle_filter(
    observations: ArrayLike,
    transitions: ArrayLike,
    emissions: ArrayLike,
    particles: int,
    start: ArrayLike | None = None,
    runs: int = 1,
    seed: int | None = None,
) -> np.ndarray:
    """The share of particles in each state [run, step, state], which approximates `belief_states`.

    Each step resamples and moves the particles in the light of its observation (a fully adapted filter).
    With few, one run learns in jumps though the mean of many is gradual (Daw & Courville 2008). If no particle
    can explain an observation, they are redrawn from its likelihood alone.
    """
    transition, emission, first = hidden_world(transitions, emissions, start)
    rng, _ = random(seed)
    evidence = likelihoods(observations, emission)
    normalised("An observation's likelihood", evidence)
    shares = np.empty((whole("runs", runs, 10**8 // max(evidence.size, 1)), *evidence.shape))
    expected = np.tile(first, (runs, 1))
    count = whole("particles", particles, 10**9)
    for step, likelihood in enumerate(evidence):
        shares[:, step] = rng.multinomial(count, _update(expected, likelihood)) / count
        expected = shares[:, step] @ transition
    return shares


def _update(expected: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    belief = expected * likelihood
    belief[~belief.any(1)] = likelihood
    return belief / belief.sum(1, keepdims=True)


def simulate_particle_learning(
    observations: ArrayLike,
    transitions: ArrayLike,
    emissions: ArrayLike,
    particles: int,
    start: ArrayLike | None = None,
    lapse: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """After each `observation`, a `choice`: the state of one random particle, or on a lapse any state."""
    rng, seed = random(seed)
    shares = particle_filter(observations, transitions, emissions, particles, start, seed=new_seed(rng))[0]
    chances = (1 - within("lapse", lapse, 0, 1)) * shares + lapse / shares.shape[1]
    return simulated(seed, observation=np.ravel(observations), choice=rng.multinomial(1, chances).argmax(1))


@kernel
def _forward(transition: np.ndarray, seen: np.ndarray, chosen: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Each choice's log likelihood.

    transition[observation, i, j] takes i particles in state 1 (last: the start) to j.
    """
    before, after = np.zeros((2, len(chance) + 1))
    logs = np.empty(len(seen))
    before[-1] = 1
    for step in range(len(seen)):
        after[:] = 0
        for i in range(len(before)):
            for j in range(len(chance)):
                after[j] += before[i] * transition[seen[step], i, j]
        if not np.isnan(chosen[step]):
            for j in range(len(chance)):
                after[j] *= chance[j] if chosen[step] else 1 - chance[j]
        likelihood = after.sum()
        logs[step] = np.log(likelihood)
        for j in range(len(after)):
            before[j] = after[j] / likelihood
    return logs[~np.isnan(chosen)]


def fit_particle_learning(
    table: Table,
    transitions: ArrayLike,
    emissions: ArrayLike,
    start: ArrayLike | None = None,
    observation: str = "observation",
    choice: str = "choice",
) -> Estimates:
    """Fit `particles` and `lapse` to one learner's trials in order, in a world of two states.

    The likelihood is exact: it sums over how many particles are in each state. The counts tried are 1 to 10, 12,
    16, 24 and 32, which stands for any more. Being a whole number, `particles` has no standard error.
    """
    transition, emission, first = hidden_world(transitions, emissions, start)
    if len(transition) != 2:
        raise ValueError(f"The fit is for a world of two states, not {len(transition)}")
    rows = read(table, [observation], gaps=(choice,))
    kinds, seen = np.unique(indices(observation, rows[observation], emission.shape[1]), return_inverse=True)
    evidence = normalised("An observation's likelihood", emission.T[kinds])
    chosen = np.array(binary(choice, rows[choice]))

    def log_likelihood(onward: np.ndarray, share: np.ndarray, lapse: float) -> np.ndarray:
        return _forward(onward, seen, chosen, lapse / 2 + (1 - lapse) * share)

    fits = {}
    for count in _COUNTS:
        ones = np.arange(count + 1)
        expected = np.vstack([np.c_[count - ones, ones] @ transition / count, first])
        belief = np.array([_update(expected, likelihood) for likelihood in evidence])
        onward = special.comb(count, ones) * belief[..., 1:] ** ones * belief[..., :1] ** (count - ones)
        score = functools.partial(log_likelihood, onward, ones / count)
        fits[count] = maximum_likelihood(score, {"lapse": (0.05, 1e-4, 1.0)})
    count, best = max(fits.items(), key=lambda item: item[1].log_likelihood)
    params = {"particles": count} | best.params
    return dataclasses.replace(best, params=params, errors={"particles": np.nan} | best.errors)
