"""Choose the units, bin their spikes, and find the latency from which a fit starts."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from lipsim._support.threads import ordered_map
from lipsim.analysis import NotApplicable, shared_spikes
from lipsim.model import Model
from lipsim.recording import Recording
from lipsim.recording.trials import check_spike_times
from lipsim.theory.filter.ends import Ending

from ..fitting.parameters import Free
from ..fitting.results import Fit
from . import regression
from .behaviour import Behaviour, Design
from .refinement import LEEWAY
from .regression import Paths, Prior, Regression
from .sessions import (
    EARLIEST,
    LONGEST_LATENCY,
    STEP,
    Clock,
    Session,
    bin_sessions,
    recorded_together,
    windows,
)

_FEWEST_TRIALS = 50
_FEWEST_OF_A_UNIT = 15
_FEWEST_SPIKES = 30
_CLEARLY = 20  # A gain in χ² that chance does not give.


class Job(NamedTuple):
    """What the fit of one session needs. `paths` and `first` are of the trials to fit."""

    session: Session
    paths: list[Paths]
    first: Regression
    prior: Prior
    knots: np.ndarray


@dataclass(frozen=True)
class Start:
    """The binned spikes, and the latency at which the paths expected from behaviour best explain them.

    counted: how many of the sessions count. Each later one is a unit that shares another's spikes, fitted alone.
    reasons: why some units are left out.
    non_decision: the shortest of any group's.
    """

    behaviour: Behaviour
    design: Design
    sessions: list[Session]
    paths: list[list[Paths]]
    counted: int
    reasons: dict[int, str]
    latency: float
    non_decision: float

    @classmethod
    def fitted(
        cls,
        rec: Recording,
        model: Model | Fit | None,
        free: Free,
        condition: str | None,
        timeouts: bool = True,
    ) -> Self:
        """Fit the behaviour first. `timeouts` is whether the spikes of such trials count."""
        check_spikes(rec)
        start = cls.of(rec, Behaviour.of(rec, model, free, condition), timeouts)
        if start.latency <= start.non_decision:
            return start
        # Choices and RTs say little about the non-decision time, but it must hold the neurons' latency.
        return cls.of(rec, Behaviour.of(rec, model, free, condition, start.latency), timeouts)

    @classmethod
    def of(cls, rec: Recording, behaviour: Behaviour, timeouts: bool = True) -> Self:
        design = behaviour.design(rec.trials)
        design = design.take(design.ending < (Ending.UNKNOWN if timeouts else Ending.TIMEOUT))
        reasons = _unusable(rec, design)
        usable = np.setdiff1d(np.arange(len(rec.units)), list(reasons))
        copies = _copies(rec, usable)
        reasons |= {unit: f"shares spikes with unit {other}" for unit, other in copies.items()}
        sets = recorded_together(rec, np.setdiff1d(usable, list(copies)))
        counted = len(sets)
        sets += [np.array([unit]) for unit in copies]
        expect = partial(Paths.of, clock=Clock(behaviour, design, 0.0))

        def binned(latency: float) -> tuple[list[Session], list[list[Paths]]]:
            sessions = bin_sessions(rec, design, sets, latency)
            paths = ordered_map(expect, (batch for session in sessions for batch in session.batches), None)
            return sessions, [[next(paths) for _ in session.batches] for session in sessions]

        sessions, paths = binned(LONGEST_LATENCY)
        latencies = STEP * np.arange(round((LONGEST_LATENCY - LEEWAY) / STEP))
        scores = sum(map(partial(regression.latency_scores, latencies=latencies), sessions[:counted], paths))
        forced = design.ending == Ending.FORCED
        timed = [behaviour.observer(design.groups[group]) for group in np.unique(design.group[~forced])]
        non_decision = min((observer.decision.non_decision for observer in timed), default=np.inf)
        cost = _CLEARLY if behaviour.may_lengthen else np.inf
        latency = float(latencies[np.argmax(np.where(latencies > non_decision, scores - cost, scores))])
        if forced.any():  # Each latency that is compared must score the same spikes.
            sessions, paths = binned(max(latency - LEEWAY - STEP, 0))
        delayed = [[path.delayed(latency) for path in own] for own in paths]
        return cls(behaviour, design, sessions, delayed, counted, reasons, latency, non_decision)

    def jobs(self, rec: Recording, held_out: bool) -> list[Job]:
        """For fits with or without the held-out trials."""
        knots = regression.knots(self.latency, self.sessions)
        parts = []
        for session, paths in zip(self.sessions, self.paths, strict=True):
            fitted = session if held_out else session.part(held_out=False)
            own = paths[: len(fitted.batches)]
            parts.append((session, own, Regression.of(fitted, own, knots)))
        targets = [rec.units["target"].to_numpy()[session.units] for session in self.sessions]
        priors = regression.priors([first for *_, first in parts], targets)
        return [Job(*part, prior, knots) for part, prior in zip(parts, priors, strict=True)]


def check_spikes(rec: Recording) -> None:
    check_spike_times(rec.trials, "Fitting units", NotApplicable)
    if not len(rec.units) or not rec.spikes.total:
        raise NotApplicable("The recording has no spikes; for choices and RTs alone, use `fit`")
    if "stim_on" not in rec.trials or rec.trials["stim_on"].isna().all():
        raise NotApplicable("Spikes must be placed against the stimulus; add the trial column 'stim_on'")


def _unusable(rec: Recording, design: Design) -> dict[int, str]:
    """The units that cannot be fitted, each with the reason. It refuses a recording with nothing left."""
    first, last = windows(rec, design, LONGEST_LATENCY)
    # A trial needs 100 ms of spikes after the onset.
    covered = np.isin(rec.spikes.trial, design.row[last > np.maximum(first, -EARLIEST / STEP) + 10])
    if (count := len(np.unique(rec.spikes.trial[covered]))) < _FEWEST_TRIALS:
        raise NotApplicable(
            f"Fitting units needs {_FEWEST_TRIALS} trials with a choice and with spikes recorded during the "
            f"decision, and this recording has {count}; add trials, and check `start`, `stim_on` and `stop`"
        )
    trials = np.bincount(rec.spikes.unit, covered, len(rec.units))
    spikes = np.bincount(rec.spikes.unit, covered * rec.spikes.count, len(rec.units))
    faults = {
        f"has under {_FEWEST_SPIKES} spikes": spikes < _FEWEST_SPIKES,
        f"has under {_FEWEST_OF_A_UNIT} trials": trials < _FEWEST_OF_A_UNIT,
        "shows the stimulus": (rec.units["area"] == "MT").to_numpy(bool),
    }
    reasons = {int(unit): why for why, found in faults.items() for unit in np.flatnonzero(found)}
    if len(reasons) == len(rec.units):
        raise NotApplicable(
            f"No unit can be fitted, as each {' or '.join(sorted(set(reasons.values())))}; "
            "the fit needs units of an area other than MT, with more trials and spikes"
        )
    return reasons


def _copies(rec: Recording, units: np.ndarray) -> dict[int, int]:
    """Those of these units that share spikes with a busier one, each with that one."""
    if len(recorded_together(rec, units)) == len(units):
        return {}
    shared = shared_spikes(rec.select(units=np.isin(np.arange(len(rec.units)), units)))
    return dict(zip(units[shared["unit"]], units[shared["other"]], strict=True))
