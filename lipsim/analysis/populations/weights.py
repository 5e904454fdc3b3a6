"""Each session's weights, by whichever method, and the samples that they are learned from."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.resources import check_memory
from lipsim._support.seeds import resolve_seed
from lipsim.recording.ragged import run_positions

from ..core.conditions import levels, signed_evidence
from ..core.counting import Counts
from ..core.grouping import ratio
from ..core.moments import preferred_choices
from ..core.needs import NotApplicable
from . import directions
from .design import Design, Sessions, without_drift
from .targets import FOLDS, given_targets

_FEWEST = FOLDS  # Trials of each choice that a session needs, so that every fold has one.
_RAMP_BEGINS = 0.2  # Seconds into the stimulus.


def session_weights(
    late: Counts, sessions: Sessions, design: Design, name: str, method: str | ArrayLike, shuffle: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The weights [fold, channel], which are NaN in a session with too few trials, and each trial's doubt."""
    given = given_targets(late.rec)
    targets = np.tile(given, (FOLDS, 1))
    if name == "mean" and (given < 0).any():
        targets = np.where(given < 0, preferred_choices(late, design.fold, 1 - np.eye(FOLDS)), given)
    rng = np.random.default_rng(resolve_seed(shuffle or 0))
    weights = np.full((FOLDS, len(sessions.unit)), np.nan)
    doubts = np.zeros(len(late.trials))
    trials = _training_trials(late, design)
    begin = late.begin
    for session, chosen in trials.groupby("session"):
        if min((chosen["sign"] > 0).sum(), (chosen["sign"] < 0).sum()) < _FEWEST:
            continue
        channels = np.flatnonzero(sessions.of_channel == session)
        units = sessions.unit[channels]
        order = np.arange(len(units)) if shuffle is None else rng.permutation(len(units))
        learned = name in directions.LEARNED
        if learned or (name == "mean" and (given[units] < 0).any()):
            trains = run_positions(begin[chosen.index], begin[chosen.index + 1] - begin[chosen.index])
            samples = _samples(late, chosen, trains, sessions.channel, channels, design)
            if len(np.unique(samples.fold * 4 + samples.sign)) < 2 * FOLDS:  # Some fold lacks a choice.
                continue
            doubts[design.session == session] = directions.doubt(samples)
        if learned:
            weights[:, channels] = directions.learn(samples, name, order)
        elif name == "mean":
            pools = [targets[:, units[order]] == target for target in (1, 0)]
            weights[:, channels] = np.subtract(
                *(ratio(pool, pool.sum(1, keepdims=True), 0) for pool in pools)
            )
        else:
            weights[:, channels] = np.asarray(method, float)[units[order]]
    if np.isnan(weights).all():
        raise NotApplicable(
            f"A population signal needs a session with {_FEWEST} trials of each choice, which were recorded "
            "from 0.1 to 0.2 s into the stimulus or later"
        )
    return weights, doubts


def _training_trials(late: Counts, design: Design) -> pd.DataFrame:
    """The trials with a choice, and what the methods need to know of them."""
    trials = late.trials
    evidence = signed_evidence(trials)
    level = levels(evidence) if evidence.nunique() > 1 else trials["choice"]
    table = pd.DataFrame(
        {
            "session": design.session,
            "sign": 2 * trials["choice"] - 1,
            "level": pd.factorize(level, use_na_sentinel=False)[0],
            "length": late.zero / 1e6 - trials.get("stim_on", trials["start"]) - _RAMP_BEGINS,
        }
    )
    return table[(trials["choice"] >= 0) & (design.session >= 0)]


def _samples(
    late: Counts,
    trials: pd.DataFrame,
    trains: np.ndarray,
    channel: np.ndarray,
    channels: np.ndarray,
    design: Design,
) -> directions.Samples:
    """One session's valid bins, from its training `trials`, the rows of its `trains`, and its `channels`."""
    shape = (len(trials), late.bins, len(channels))
    check_memory(20 * float(np.prod(shape)), "Learning these weights", "select fewer units or trials")
    rows = trials.index.to_numpy()
    place = trials.index.get_indexer(late.trial[trains])
    rates = np.full(shape, np.nan, np.float32)
    rates[place, :, np.searchsorted(channels, channel[trains])] = late.values[trains]
    valid = late.valid_on(rows)
    rates[~valid] = np.nan
    rates /= late.width
    if design.stretch is not None:
        rates = without_drift(rates, design.cell[rows], design.stretch[rows])
    trial, bins = np.nonzero(valid)
    length = np.maximum(np.nan_to_num(trials["length"].to_numpy()), late.width)[trial]
    progress = np.clip(1 + late.time[bins] / length, 0, 1)
    sign, level = trials[["sign", "level"]].to_numpy()[trial].T
    return directions.Samples(rates[valid], bins, design.fold[rows][trial], sign, level, progress)
