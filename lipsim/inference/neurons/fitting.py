"""`fit_neurons`: fit a recording's behaviour, and then its units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from lipsim._support.jobs import ExecutorLike, run_jobs
from lipsim._support.resources import progress_bar
from lipsim._support.threads import ordered_map, thread_count
from lipsim.analysis import NotApplicable, shared_spikes
from lipsim.model import Model
from lipsim.recording import Recording
from lipsim.theory.filter.ends import Ending
from lipsim.theory.hazard import scaled

from ..fitting.parameters import Free
from ..fitting.results import Fit
from . import history, regression
from .behaviour import Behaviour, Design
from .held_out import held_out
from .likelihood import Encoding, Likelihood
from .noise import Covariances
from .refinement import LEEWAY, refine
from .regression import Paths, Prior, Regression
from .results import NeuronFit, SessionFit, describe
from .search import first_encoding, maximise
from .sessions import LONGEST_LATENCY, STEP, Clock, Session, bin_sessions, recorded_together, windows

Result = TypeVar("Result")

_FEWEST_TRIALS = 50
_FEWEST_OF_A_UNIT = 15
_FEWEST_SPIKES = 30
_CLEARLY = 20  # A gain in χ² that chance does not give.


def fit_neurons(
    rec: Recording,
    model: Model | Fit | None = None,
    free: Free = None,
    *,
    condition: str | None = None,
    executor: ExecutorLike = None,
    progress: bool | None = None,
) -> NeuronFit:
    """Fit a diffusion to the choices and RTs, and then the units by the joint likelihood of spikes and behaviour.

    Each unit fires at baseline + gain·x(t − latency) + course(t), with its own spike history and slow noise.
    Spikes count from 0.2 s before the stimulus until 50 ms before the response. MT units are left out.

    model, free: as in `fit`, which chooses the model if there is none. The spikes then refine its parameters,
        within what the choices and RTs allow. A `Fit`, or a Model with `free=[]`, is used as it is.
    condition: a trial column of labels, such as "easy" and "hard", each of which gets its own drift. Without
        a `coherence`, it is by default the column that best predicts `correct`.
    executor: fits the sessions, which otherwise use this machine's cores. Results do not depend on it.
    progress: force the progress bar on or off.

    >>> fit = ls.fit_neurons(rec.select(units=rec.units.index >= 66))
    >>> bool((fit.units["gain"] > 0).all())
    True
    """
    if not isinstance(rec, Recording) or not isinstance(model, Model | Fit | None):
        raise ValueError(
            "fit_neurons takes a Recording and then any Model, as in fit_neurons(ls.load('file.h5'))"
        )
    check_spikes(rec)
    with progress_bar(0, "Fitting units", "steps", progress) as bar:
        behaviour = Behaviour.of(rec, model, free, condition)
        start = _Start.of(rec, behaviour)
        if start.latency > start.non_decision:
            # Choices and RTs say little about the non-decision time, but it must hold the neurons' latency.
            behaviour = Behaviour.of(rec, model, free, condition, start.latency)
            start = _Start.of(rec, behaviour)

        def run(work: Callable[..., Result], jobs: Sequence[object]) -> list[Result]:
            threads = thread_count(None) if executor or len(jobs) < thread_count(None) else 1
            tick = bar.update if executor is None else int
            results = []
            for result in run_jobs(partial(work, threads=threads, tick=tick), jobs, executor):
                results.append(result)
                bar.update()
            return results

        clock = Clock(behaviour, start.design, start.latency)
        encodings, scores = zip(
            *run(partial(_train, clock=clock), start.jobs(rec, held_out=False)), strict=True
        )
        jobs = [replace(job, encoding=own) for job, own in zip(start.jobs(rec), encodings, strict=True)]
        counted = [
            (job.session, own)
            for job, own, copy in zip(jobs, encodings, start.copied, strict=True)
            if not copy
        ]
        timing = refine(behaviour, start.design, counted, start.latency, run)
        clock = Clock(timing.behaviour, start.design, timing.latency)
        fits = run(partial(_finish, clock=clock, scale=timing.scale), jobs)
    return describe(rec, timing, fits, scores, start.copied, start.reasons)


def check_spikes(rec: Recording) -> None:
    if not len(rec.units) or not rec.spikes.total:
        raise NotApplicable("The recording has no spikes; for choices and RTs alone, use `fit`")
    if "stim_on" not in rec.trials or rec.trials["stim_on"].isna().all():
        raise NotApplicable("Spikes must be placed against the stimulus; add the trial column 'stim_on'")


@dataclass(frozen=True)
class _Job:
    """What the fit of one session needs. `paths` and `first` are of the trials to fit."""

    session: Session
    paths: list[Paths]
    first: Regression
    prior: Prior
    knots: np.ndarray
    encoding: Encoding | None = None


@dataclass(frozen=True)
class _Start:
    """The binned spikes, and the latency at which the paths expected from behaviour best explain them.

    copied: which sessions are a unit that shares another's spikes. Each is fitted alone, and counts for nothing.
    reasons: why some units are left out.
    """

    design: Design
    sessions: list[Session]
    paths: list[list[Paths]]
    copied: np.ndarray
    reasons: dict[int, str]
    latency: float
    non_decision: float

    @classmethod
    def of(cls, rec: Recording, behaviour: Behaviour) -> "_Start":
        design = behaviour.design(rec.trials)
        design = design.take(design.ending != Ending.UNKNOWN)
        reasons = _unusable(rec, design)
        usable = np.setdiff1d(np.arange(len(rec.units)), list(reasons))
        copies = {}
        if len(recorded_together(rec, usable)) < len(usable):
            shared = shared_spikes(rec.select(units=np.isin(np.arange(len(rec.units)), usable)))
            copies = dict(zip(usable[shared["unit"]], usable[shared["other"]], strict=True))
        reasons |= {unit: f"shares spikes with unit {other}" for unit, other in copies.items()}
        sets = recorded_together(rec, np.setdiff1d(usable, list(copies)))
        copied = np.arange(len(sets) + len(copies)) >= len(sets)
        sets += [np.array([unit]) for unit in copies]

        clock = Clock(behaviour, design, 0.0)

        def binned(latency: float) -> tuple[list[Session], list[list[Paths]]]:
            sessions = bin_sessions(rec, design, sets, latency)
            paths = ordered_map(
                partial(Paths.of, clock=clock), (b for s in sessions for b in s.batches), None
            )
            return sessions, [[next(paths) for _ in session.batches] for session in sessions]

        sessions, paths = binned(LONGEST_LATENCY)
        latencies = STEP * np.arange(round((LONGEST_LATENCY - LEEWAY) / STEP))
        scores = sum(
            regression.latency_scores(session, own, latencies)
            for session, own, copy in zip(sessions, paths, copied, strict=True)
            if not copy
        )
        timed = np.unique(design.group[design.ending != Ending.FORCED])
        non_decision = min(
            (behaviour.observer(design.groups[group]).decision.non_decision for group in timed),
            default=np.inf,
        )
        cost = _CLEARLY if behaviour.may_lengthen else np.inf
        latency = float(latencies[np.argmax(np.where(latencies > non_decision, scores - cost, scores))])
        if (
            design.ending == Ending.FORCED
        ).any():  # Each latency that is compared must score the same spikes.
            sessions, paths = binned(max(latency - LEEWAY - STEP, 0))
        delayed = [[path.delayed(latency) for path in own] for own in paths]
        return cls(design, sessions, delayed, copied, reasons, latency, non_decision)

    def jobs(self, rec: Recording, held_out: bool = True) -> list[_Job]:
        """With or without the held-out trials."""
        knots = regression.knots(self.latency, self.sessions)
        parts = []
        for session, paths in zip(self.sessions, self.paths, strict=True):
            fitted = session if held_out else session.part(False)
            own = [
                path
                for path, batch in zip(paths, session.batches, strict=True)
                if held_out or not batch.held_out
            ]
            parts.append((session, own, Regression.of(fitted, own, knots)))
        targets = [rec.units["target"].to_numpy()[session.units] for session in self.sessions]
        priors = regression.priors([first for *_, first in parts], targets)
        return [_Job(*part, prior, knots) for part, prior in zip(parts, priors, strict=True)]


def _unusable(rec: Recording, design: Design) -> dict[int, str]:
    """Why each unit that cannot be fitted cannot. It refuses a recording with nothing left."""
    first, last = windows(rec, design, 0.2)
    covered = np.isin(rec.spikes.trial, design.row[last > first + 10])
    unit = rec.spikes.unit[covered]
    if (count := len(np.unique(rec.spikes.trial[covered]))) < _FEWEST_TRIALS:
        raise NotApplicable(
            f"Fitting units needs {_FEWEST_TRIALS} trials with a choice and with spikes recorded during the "
            f"decision, and this recording has {count}; add trials, and check `start`, `stim_on` and `stop`"
        )
    faults = {
        "shows the stimulus": (rec.units["area"] == "MT").to_numpy(bool),
        f"has under {_FEWEST_OF_A_UNIT} trials": np.bincount(unit, minlength=len(rec.units))
        < _FEWEST_OF_A_UNIT,
        f"has under {_FEWEST_SPIKES} spikes": np.bincount(unit, rec.spikes.count[covered], len(rec.units))
        < _FEWEST_SPIKES,
    }
    reasons = {int(unit): why for why, found in reversed(faults.items()) for unit in np.flatnonzero(found)}
    if len(reasons) == len(rec.units):
        raise NotApplicable(
            f"No unit can be fitted, as each {' or '.join(sorted(set(reasons.values())))}; "
            "the fit needs units of an area other than MT, with more trials and spikes"
        )
    return reasons


def _train(job: _Job, clock: Clock, threads: int, tick: Callable[[], object]) -> tuple[Encoding, np.ndarray]:
    """Fit all but the held-out trials, and score those."""
    session = job.session.part(False)
    noise = Covariances.of(session, job.paths, job.first, regression.basis(job.knots, session.bins))
    encoding = first_encoding(
        session, job.paths, job.first, noise, job.prior, job.knots, clock.height, threads
    )
    likelihood = Likelihood(session, clock, encoding, threads)
    encoding, _ = maximise(likelihood, encoding, job.first, job.prior, tick)
    return encoding, held_out(job.session.part(True), clock, encoding, job.first, noise, threads)


def _finish(job: _Job, clock: Clock, scale: float, threads: int, tick: Callable[[], object]) -> SessionFit:
    """Go on from there on all trials, with every gain times `scale`: first the history, and then the rest."""
    assert job.encoding is not None
    encoding = replace(job.encoding, slope=job.encoding.slope * scale)
    prior = Prior(*(values * np.append(np.ones(len(job.knots)), scale) for values in job.prior))
    sums = Likelihood(job.session, clock, encoding, threads).history_sums(encoding)
    encoding = replace(encoding, history=scaled(history.best_factors(sums)))
    likelihood = Likelihood(job.session, clock, encoding, threads)
    encoding, converged = maximise(likelihood, encoding, job.first, prior, tick)
    noise = Covariances.of(job.session, job.paths, job.first, regression.basis(job.knots, job.session.bins))
    trials = np.sum([batch.trains.held.sum(axis=0) for batch in job.session.batches], axis=0)
    rows = np.concatenate([batch.design.row for batch in job.session.batches])
    total = likelihood.by_trial(encoding).sum()
    return SessionFit(encoding, job.first, noise, sums[0], trials, rows, total, converged)
