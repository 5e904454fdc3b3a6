"""`decode`: each trial's decision variable, read from its spikes."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from lipsim._support.jobs import ExecutorLike
from lipsim._support.resources import check_memory
from lipsim._support.seeds import resolve_seed
from lipsim._support.tables import Result
from lipsim._support.threads import ordered_map
from lipsim.analysis import NotApplicable
from lipsim.model import Model
from lipsim.recording import Recording
from lipsim.theory.filter.ends import Ending
from lipsim.theory.filter.passes import Filter, Signal

from .fitting import fit_neurons
from .likelihood import Drives, Encoding, Tables
from .posterior import decision_times, path_values, summarise
from .results import NeuronFit, trial_marks
from .sessions import STEP, Batch, Clock, bin_sessions, bin_times
from .start import check_spikes

Part = TypeVar("Part")


@dataclass(frozen=True, repr=False, eq=False)
class Decoding(Result):
    """Single trials' decision variables, in the bound's units and positive toward choice 1.

    paths: what `to_frame` gives. It has a row for each `trial` and `time`, which is from `stim_on` and when the
        neurons show it. `mean`, `low` and `high` are the decision variable and its 95% band, and `positive`
        is the probability that it is above zero.
    trials: each one's `decision_time`, which is a median, with its 95% interval from `low` to `high`, and the
        probability that it `reached` a bound. `behaviour` is whether its choice and RT were used.
    """

    paths: pd.DataFrame
    trials: pd.DataFrame
    causal: bool
    fit: NeuronFit
    rec: Recording

    def to_frame(self) -> pd.DataFrame:
        return self.paths

    def headline(self) -> str:
        source = "the spikes so far" if self.causal else "their spikes, choices and RTs"
        return f"The decision variable on {len(self.trials):,} trials, given {source}, if it diffuses"

    def sample(
        self, draws: int = 1, trials: Sequence[int] | None = None, seed: int | str | None = None
    ) -> pd.DataFrame:
        """Whole paths drawn from the posterior, with the columns `trial`, `draw`, `time` and `x`.

        Unlike the mean, each is as rough as diffusion. `trials` are rows of the trial table, by default all.
        """
        if self.causal:
            raise ValueError(
                "A whole path depends on later spikes; sample from a decoding without causal=True"
            )
        if not isinstance(draws, numbers.Integral) or draws < 1:
            raise ValueError(f"draws must be a whole number from 1 up, not {draws!r}")
        wanted = self.trials.index.to_numpy() if trials is None else np.atleast_1d(trials)
        if len(missing := np.setdiff1d(wanted, self.trials.index)) or not len(wanted):
            raise ValueError(
                f"Trials {missing[:5].tolist()} were not decoded; choose from decoding.trials.index"
            )
        check_memory(
            80 * draws * self.paths["trial"].isin(wanted).sum(),
            "These paths",
            "ask for fewer draws or trials",
        )
        seed = resolve_seed(seed)

        def draw(batch: Batch, run: Filter, emissions: np.ndarray, signal: Signal) -> pd.DataFrame:
            random = np.random.default_rng([seed, batch.design.row[0]])
            states = run.sample(emissions, signal, draws, random)
            x = path_values(run, states, random)
            step, trial = np.nonzero(_shown(batch, run))
            columns = {"trial": batch.design.row[trial], "time": bin_times(len(run.x))[step]}
            return pd.DataFrame(
                {name: np.tile(values, draws) for name, values in columns.items()}
                | {"draw": np.arange(draws).repeat(len(step)), "x": x[:, trial, step].ravel()}
            )

        table = pd.concat(_each_batch(self.rec, self.fit, False, draw, wanted))
        return table[["trial", "draw", "time", "x"]].sort_values(["trial", "draw", "time"], ignore_index=True)


def decode(
    rec: Recording,
    fit: NeuronFit | Model | None = None,
    *,
    causal: bool = False,
    condition: str | None = None,
    executor: ExecutorLike = None,
    progress: bool | None = None,
) -> Decoding:
    """Each trial's decision variable and decision time, given its spikes, stimulus, choice and RT.

    This assumes that the decision variable diffuses. Its paths will look like diffusion whatever made the
    spikes, so they are no evidence for it; `compare` tests that.

    fit: from `fit_neurons`, on these or other trials of the same units. Otherwise the recording is
        fitted, with any Model that is given here.
    causal: use only the spikes up to each moment, and not the trial's stimulus, choice or RT, so that
        predicting the choice is not circular. Unless `fit` is of other trials, the odd and the even trials are
        then each decoded by a new fit to the others. For that, give all the trials that were fitted.
    condition, executor, progress: go to `fit_neurons`.

    >>> decoded = ls.decode(rec.select(units=rec.units.index >= 66))
    >>> list(decoded.to_frame())
    ['trial', 'time', 'mean', 'low', 'high', 'positive']
    """
    if not isinstance(rec, Recording) or not isinstance(fit, NeuronFit | Model | None):
        raise ValueError(
            "decode takes a Recording and then any result of fit_neurons, as in decode(rec, fit)"
        )
    check_spikes(rec)
    if isinstance(fit, NeuronFit) and len(fit.units) != len(rec.units):
        raise ValueError(
            f"The fit has {len(fit.units)} units and the recording {len(rec.units)}; "
            "decode the units that were fitted, in the same order"
        )
    folds = _folds(rec, fit, causal, condition, executor=executor, progress=progress)

    def read(
        own: NeuronFit, batch: Batch, run: Filter, emissions: np.ndarray, signal: Signal
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        posterior = run.so_far(emissions, signal) if causal else run.smooth(emissions, signal).posterior
        step, trial = np.nonzero(_shown(batch, run))
        # A causal estimate has seen its whole bin.
        times = bin_times(len(run.x))[step] + causal * STEP / 2
        columns = {"trial": batch.design.row[trial], "time": times.round(6)}
        paths = pd.DataFrame(columns | summarise(run, posterior, step, trial))
        error = own.timing.non_decision_se.get(batch.design.groups[batch.design.group[0]].subject, 0.0)
        trials = pd.DataFrame(decision_times(run, posterior, error), pd.Index(batch.design.row, name="trial"))
        return paths, trials.assign(behaviour=(batch.design.ending != Ending.UNKNOWN) & (not causal))

    parts = [part for own, rows in folds for part in _each_batch(rec, own, causal, partial(read, own), rows)]
    if not parts:
        raise ValueError("No trial has both a choice and spikes of the fitted units; decode other trials")
    paths, trials = (pd.concat(tables) for tables in zip(*parts, strict=True))
    return Decoding(
        paths.sort_values(["trial", "time"], ignore_index=True), trials.sort_index(), causal, folds[0][0], rec
    )


def _folds(
    rec: Recording, fit: NeuronFit | Model | None, causal: bool, condition: str | None, **options: object
) -> list[tuple[NeuronFit, np.ndarray]]:
    """Each fit, with the trials that it is to decode."""
    rows = np.arange(len(rec.trials))
    if isinstance(fit, NeuronFit):
        if not causal or not (seen := np.isin(fit.source, trial_marks(rec))).any():
            return [(fit, rows)]
        if not seen.all():
            raise ValueError(
                f"The fit has seen the choices of {seen.sum():,} of these trials, so it cannot predict them; "
                "decode all the fitted trials with causal=True and select from the result, or fit other trials"
            )
        again = fit.again
    else:
        again = partial(fit_neurons, model=fit, condition=condition)
    if not causal:
        return [(again(rec, **options), rows)]
    # Gains learned on a trial have seen its choice.
    try:
        return [(again(rec.select(trials=rows % 2 != half), **options), rows[half::2]) for half in (0, 1)]
    except NotApplicable as error:
        raise NotApplicable(
            f"A causal decoding fits the odd and the even trials apart, and one half was refused. {error}"
        ) from None


def _each_batch(
    rec: Recording,
    fit: NeuronFit,
    causal: bool,
    work: Callable[[Batch, Filter, np.ndarray, Signal], Part],
    rows: np.ndarray,
) -> list[Part]:
    """Call `work` with each batch of these trials, and its filter, emissions and signal."""
    design = fit.timing.behaviour.design(rec.trials, selected=True)
    clock = Clock(fit.timing.behaviour, design, fit.latency)
    design = design.take(np.isin(design.row, rows))
    sessions = bin_sessions(rec, design, [encoding.units for encoding in fit.encodings], fit.latency)
    decoded = [row for session in sessions for batch in session.batches for row in batch.design.row]
    if len(set(decoded)) < len(decoded):
        raise ValueError(
            "These trials have units together that the fit saw only apart, so their shared noise is unknown; "
            "fit this recording with fit_neurons"
        )

    def run(job: tuple[Batch, Encoding, Tables]) -> Part:
        batch, encoding, tables = job
        emissions = tables.emissions(batch.counts.astype(np.float32), encoding.exposure(batch).seconds)
        return work(
            batch, clock.blind_filter(batch) if causal else clock.filter(batch), emissions, encoding.signal
        )

    jobs = []
    for session, encoding in zip(sessions, fit.encodings, strict=True):
        if session.batches:
            tables = Tables(encoding, Drives(encoding.history, encoding.level), session.bins)
            jobs += [(batch, encoding, tables) for batch in session.batches]
    return list(ordered_map(run, jobs, None))


def _shown(batch: Batch, run: Filter) -> np.ndarray:
    """[step, trial]: from the latency until the response, or the end of a set duration."""
    steps = np.arange(len(run.x))[:, None]
    before = (bin_times(len(run.x))[:, None] < batch.design.time) | (batch.design.ending == Ending.FORCED)
    return (steps >= run.grid.lead) & (steps < run.steps) & before
