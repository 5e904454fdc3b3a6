"""`fit_neurons`: fit a recording's behaviour, and then its units."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from lipsim._support.jobs import ExecutorLike, run_jobs
from lipsim._support.resources import progress_bar
from lipsim._support.threads import thread_count
from lipsim.model import Model
from lipsim.recording import Recording
from lipsim.theory.hazard import scaled

from ..fitting.parameters import Free
from ..fitting.results import Fit
from . import history
from .held_out import held_out
from .likelihood import Encoding, Likelihood
from .noise import Covariances
from .refinement import refine
from .regression import Prior
from .results import NeuronFit, SessionFit, describe
from .search import first_encoding, maximise
from .sessions import Clock
from .start import Job, Start

Result = TypeVar("Result")
Tick = Callable[[], object]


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
    with progress_bar(0, "Fitting units", "steps", progress) as bar:
        start = Start.fitted(rec, model, free, condition)
        behaviour = start.behaviour

        def run(work: Callable[..., Result], jobs: Sequence[object]) -> list[Result]:
            threads = thread_count(None) if executor or len(jobs) < thread_count(None) else 1
            tick = int if executor else bar.update  # A bar cannot be sent to another process.
            results = []
            for result in run_jobs(partial(work, threads=threads, tick=tick), jobs, executor):
                results.append(result)
                bar.update()
            return results

        clock = Clock(behaviour, start.design, start.latency)
        trained = run(partial(_train, clock=clock), start.jobs(rec, held_out=False))
        encodings, scores = zip(*trained, strict=True)
        sessions = list(zip(start.sessions, encodings, strict=True))
        timing = refine(behaviour, start.design, sessions[: start.counted], start.latency, run)
        clock = Clock(timing.behaviour, start.design, timing.latency)
        jobs = list(zip(start.jobs(rec, held_out=True), encodings, strict=True))
        fits = run(partial(_finish, clock=clock, scale=timing.scale), jobs)
    again = partial(fit_neurons, model=model, free=free, condition=condition)
    return describe(rec, start, timing, fits, scores, again)


def _train(job: Job, clock: Clock, threads: int, tick: Tick) -> tuple[Encoding, np.ndarray]:
    """Fit all but the held-out trials, and score those."""
    training = job._replace(session=job.session.part(held_out=False))
    noise = Covariances.of(training.session, job.paths, job.first, job.knots)
    encoding = first_encoding(training, noise, clock.height, threads)
    likelihood = Likelihood(training.session, clock, encoding, threads)
    encoding, _ = maximise(likelihood, encoding, job.first, job.prior, tick)
    return encoding, held_out(job.session.part(held_out=True), clock, encoding, job.first, noise, threads)


def _finish(begun: tuple[Job, Encoding], clock: Clock, scale: float, threads: int, tick: Tick) -> SessionFit:
    """Go on from there on all trials, with every gain times `scale`: first the history, and then the rest."""
    job, encoding = begun
    session = job.session
    encoding = replace(encoding, slope=encoding.slope * scale)
    prior = Prior(*(values * np.append(np.ones(len(job.knots)), scale) for values in job.prior))
    sums = Likelihood(session, clock, encoding, threads).history_sums(encoding)
    encoding = replace(encoding, history=scaled(history.best_factors(sums)))
    likelihood = Likelihood(session, clock, encoding, threads)
    encoding, converged = maximise(likelihood, encoding, job.first, prior, tick)
    return SessionFit(
        encoding=encoding,
        first=job.first,
        noise=Covariances.of(session, job.paths, job.first, job.knots),
        spikes=sums[0],
        log_likelihood=likelihood.by_trial(encoding).sum(),
        converged=converged,
    )
