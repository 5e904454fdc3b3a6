"""The choice that each unit prefers, where the recording does not say."""

import numpy as np

from lipsim.recording import Recording

from ..core.counting import Counts, count
from ..core.grouping import TARGET_FOLD
from ..core.moments import preferred_choices
from ..core.needs import NotApplicable, require, require_spikes
from ..core.resampling import deal_folds
from ..core.stimulus_events import trial_times
from ..core.windows import possible_width

FOLDS = 5
_BEFORE_RESPONSE = 0.05  # After this, activity may be the movement's.
_LATENCY = 0.1  # The least time in which a stimulus reaches a decision, in seconds.
# Each fold is labelled by the next two. No two folds label each other, which would count their luck twice.
_LABELLERS = np.roll(np.eye(FOLDS), 1, axis=1) + np.roll(np.eye(FOLDS), 2, axis=1)


def late_counts(rec: Recording, width: float, bins: int) -> Counts:
    """Counts in the last bins of each decision, where the choice shows best.

    They end 0.05 s before the response, or 0.2 s after a stimulus that the experimenter ended, or else with the
    trial. The first 0.1 s of the stimulus is left out.
    """
    require_spikes(rec)
    times = trial_times(rec.trials)
    end = np.fmin(times["response"] - _BEFORE_RESPONSE, times["stim_off"] + 2 * _LATENCY)
    begin = (times["stim_on"] + _LATENCY).fillna(rec.trials["start"])
    trials = rec.trials.assign(decision_begins=begin, decision_ends=np.fmin(end, rec.trials["stop"]))
    width = possible_width(rec, width)
    timed = Recording.assemble(trials, rec.units, rec.spikes)
    return count(timed, "decision_ends", (-bins * width, 0), width, since=("decision_begins", 0), until=None)


def require_choices(rec: Recording) -> None:
    require_spikes(rec)
    require(rec.trials, "choice")
    if rec.trials["choice"][rec.trials["choice"] >= 0].nunique() < 2:
        raise NotApplicable("This analysis needs trials with each of two choices")


def given_targets(rec: Recording) -> np.ndarray:
    """The targets that came with the recording. One that was inferred has seen every trial, and counts as −1."""
    inferred = rec.units["target_inferred"].eq(True) if "target_inferred" in rec.units else False
    return np.where(inferred, -1, rec.units["target"])


def infer_targets(rec: Recording) -> Recording:
    """The recording with a `target` for each unit that lacks one: the choice before which it fires most.

    A unit that only fires at random would seem selective on the trials that chose its target. So the trials are
    dealt into five folds, and `side`, `evidence` and `target` label each fold with what two others found. Those
    targets are in the unit columns `target_fold_0` to `target_fold_4`, and `target_inferred` marks the units.

    >>> blind = ls.Recording(rec.trials, rec.units.assign(target=-1), rec.spikes)
    >>> ls.analysis.psth(infer_targets(blind), by="side").groups["side"].unique().tolist()
    ['Tin', 'Tout']
    """
    require_choices(rec)
    given = given_targets(rec)
    if (given >= 0).all():
        return rec
    fold = deal_folds(rec.trials["choice"].to_numpy(), FOLDS)
    found = preferred_choices(late_counts(rec, 0.1, 4), fold, np.vstack([np.ones(FOLDS), _LABELLERS]))
    found = np.where(given >= 0, given, found)
    columns = {f"{TARGET_FOLD}_{k}": targets for k, targets in enumerate(found[1:])}
    units = rec.units.assign(target=found[0], target_inferred=(given < 0) & (found[0] >= 0), **columns)
    trials = rec.trials.assign(**{TARGET_FOLD: fold})
    return Recording.assemble(trials, units, rec.spikes, rec.events, rec.truth, rec.attrs)
