"""What LIP shows on each trial: the decision variable itself, a descriptive rival to it, or a belief."""

import math

import numpy as np
import pandas as pd

from lipsim._support.jit import inlined, kernel
from lipsim.recording.ragged import run_positions

from ..decisions.trial_group import Condition, prepare
from ..noise import Draws, Key, Purpose, normals, random_bits, uniform

_STEP, _PLAIN_STEP, _VARIABLE_SLOPE, _SCALING = range(4)
_RIVALS = {"step": _STEP, "plain-step": _PLAIN_STEP, "variable-slope": _VARIABLE_SLOPE, "scaling": _SCALING}
_FEWEST_PATHS, _MOST_PATHS, _TIME_GROUPS = 8192, 131_072, 24
# Paths change fastest as they leave the start and reach the bound, so the knots crowd there.
_SHARES = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2


class Signal:
    """Rewrites one condition's paths as what its LIP shows."""

    def __init__(self, condition: Condition, trials: pd.DataFrame, draws: Draws) -> None:
        assert condition.model.neurons is not None
        self._condition, self._lip = condition, condition.model.neurons
        if self._lip.mechanism != "diffusion":
            if "duration" in trials and trials["duration"].notna().any():
                raise ValueError(
                    f"The {self._lip.mechanism!r} mechanism needs decision times; drop `duration`"
                )
            self._moments = _path_moments(condition, trials, draws)

    def replace(self, part: slice, paths: np.ndarray, begin: np.ndarray, steps: np.ndarray) -> None:
        condition, lip = self._condition, self._lip
        if lip.mechanism != "diffusion":
            kept, heights = math.exp(-condition.dt / lip.noise_time), condition.bounds.heights
            rows, rival = condition.rows[part], _RIVALS[lip.mechanism]
            _replace_paths(
                condition.key, rival, kept, rows, begin, steps, heights, *self._moments, _SHARES, paths[:, 0]
            )
        if lip.encodes != "evidence":
            trial = np.repeat(np.arange(part.start, part.stop), steps + 1)
            at = run_positions(begin, steps + 1)
            belief = condition.belief(trial, paths[at, 0], at - np.repeat(begin, steps + 1))
            reward = np.broadcast_to(np.log(condition.reward_ratio), len(condition.rows))[trial]
            paths[at, 0] = belief + reward * (lip.encodes == "utility")


def _path_moments(condition: Condition, trials: pd.DataFrame, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Diffusion's mean and SD given the choice and decision time T, at each share of T.

    They are measured on the run's own paths, topped up with further ones if it is short, in groups of similar
    T. Returns the groups' mean steps [choice, group], and the moments [choice, group, 2, share].
    """
    samples = [_sample_paths(condition, part) for part in condition.parts(2048)[: _MOST_PATHS // 2048]]
    if (missing := _FEWEST_PATHS - len(condition.rows)) > 0:
        design = (
            trials.filter(["coherence", "prior"])
            .take(np.resize(condition.rows, missing))
            .reset_index(drop=True)
        )
        (pilot,), _, _ = prepare(
            condition.model, design, None, Draws(draws.pilot_seed, missing), condition.dt
        )
        samples += [_sample_paths(pilot, part) for part in pilot.parts(2048)]
    steps, values = (np.concatenate(arrays) for arrays in zip(*samples, strict=True))
    knots, moments = np.ones((2, _TIME_GROUPS)), np.zeros((2, _TIME_GROUPS, 2, len(_SHARES)))
    for choice in (0, 1):
        chosen = np.flatnonzero(np.signbit(values[:, -1]) != choice)
        groups = np.array_split(
            chosen[np.argsort(steps[chosen], kind="stable")], np.clip(len(chosen) // 20, 1, _TIME_GROUPS)
        )
        for i in range(_TIME_GROUPS if len(chosen) else 0):
            group = groups[min(i, len(groups) - 1)]
            knots[choice, i] = steps[group].mean()
            # The spread that T itself causes within a group is not a residual.
            design = np.column_stack([np.ones(len(group)), steps[group] - knots[choice, i]])
            fit = np.linalg.lstsq(design, values[group])[0]
            variance = ((values[group] - design @ fit) ** 2).sum(axis=0) / max(len(group) - 2, 1)
            moments[choice, i] = fit[0], np.sqrt(variance)
    return knots, moments


def _sample_paths(condition: Condition, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """The steps of the trials that reached a bound, and their x at each share of those."""
    steps = condition.run(part).steps
    begin = np.cumsum(steps + 1) - (steps + 1)
    paths = np.empty((begin[-1] + steps[-1] + 1, 1), np.float32)
    reached = np.abs(condition.run(part, paths, begin).final) >= condition.bounds.heights[steps]
    values = paths[begin[:, None] + np.rint(steps[:, None] * _SHARES).astype(int), 0]
    return steps[reached], values[reached].astype(float)


@inlined
def _between(table: np.ndarray, group: int, later: float, moment: int, knot: int) -> float:
    return (1 - later) * table[group, moment, knot] + later * table[group + 1, moment, knot]


@kernel
def _replace_paths(
    key: Key,
    rival: int,
    kept: float,
    trials: np.ndarray,
    begin: np.ndarray,
    steps: np.ndarray,
    heights: np.ndarray,
    knots: np.ndarray,
    moments: np.ndarray,
    shares: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Overwrite the path of each trial that reached a bound, keeping its end. One that timed out is left."""
    for row in range(len(trials)):
        first, total, trial = begin[row], steps[row], trials[row]
        start, end = paths[first], paths[first + total]
        if abs(end) < heights[total]:
            continue
        choice = 0 if np.signbit(end) else 1
        table, group = moments[choice], 0
        while group + 2 < knots.shape[1] and knots[choice, group + 1] < total:
            group += 1
        gap = knots[choice, group + 1] - knots[choice, group]
        later = min(max((total - knots[choice, group]) / gap, 0.0), 1.0) if gap > 0 else 0.0
        # Where T lies outside the groups' range, this still brings the mean to the trial's own bound.
        shortfall = end - _between(table, group, later, 0, len(shares) - 1)
        jump = uniform(random_bits(key, trial, Purpose.RIVAL.value, 0, 0)[0])
        deviates = normals(key, trial, Purpose.RIVAL.value, 1, 0)
        deviate, knot = float(deviates[0]), 0
        for n in range(total):
            share = n / total
            while shares[knot + 1] < share:
                knot += 1
            on = (share - shares[knot]) / (shares[knot + 1] - shares[knot])
            mean = (1 - on) * _between(table, group, later, 0, knot) + on * _between(
                table, group, later, 0, knot + 1
            )
            mean += share * shortfall
            if rival == _PLAIN_STEP:
                paths[first + n] = end if share > jump else start
            elif rival == _STEP:
                paths[first + n] = mean + (end - start) * ((share > jump) - share)
            else:
                if rival == _SCALING and n:
                    if n % 4 == 0:
                        deviates = normals(key, trial, Purpose.RIVAL.value, 1, n // 4)
                    deviate = kept * deviate + math.sqrt(1 - kept * kept) * deviates[n % 4]
                sd = (1 - on) * _between(table, group, later, 1, knot) + on * _between(
                    table, group, later, 1, knot + 1
                )
                paths[first + n] = mean + sd * deviate
