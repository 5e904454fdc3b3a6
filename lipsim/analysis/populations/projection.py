"""Project the units onto one direction, with weights from other trials."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.jit import kernel
from lipsim._support.messages import plural, suggest
from lipsim._support.seeds import resolve_seed
from lipsim._support.tables import Result
from lipsim.recording import Recording

from ..core.censoring import Limit
from ..core.counting import CellCounts, CountBlock, Counts, as_counts
from ..core.decisions import labelled_trials, two_targets
from ..core.grouping import group_rows, ratio
from ..core.moments import choice_sums
from ..core.needs import Columns, NotApplicable
from ..core.results import beside, unprefixed
from ..core.windows import Window, possible_width
from . import directions
from .design import Design, Sessions, find_design, find_sessions, without_drift
from .targets import FOLDS, late_counts, require_choices
from .weights import session_weights

METHODS = (*directions.LEARNED, "mean")
_WINDOW = (0.0, 1.0)
_WIDTH = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Population(Result):
    """A signal on single trials: `values` [trial, time], positive toward choice 1, and NaN where censored.

    time, width: each window's centre and their width, in seconds from `align`.
    weights: a row for each unit in each session, with its `weight` on the rate, averaged over the folds.
    design: each trial's `session`, `condition` and `fold`.
    doubt: [trial], the share of its session's weights that is luck. Errors grow by √(1 + doubt) to allow for it.
    """

    rec: Recording
    by: Columns
    method: str
    align: str
    time: np.ndarray
    width: float
    values: np.ndarray
    weights: pd.DataFrame
    design: Design
    doubt: np.ndarray
    notes: list[str]

    def __array__(self, dtype: type | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def headline(self) -> str:
        title = f"Population signal ({self.method}) on {plural(len(self.values), 'trial')}, aligned to {self.align}"
        return "\n".join([title, *self.notes])

    def to_frame(self) -> pd.DataFrame:
        """A row for each valid window of each trial."""
        trials, groups = labelled_trials(self.rec, self.by)
        trial, column = np.nonzero(~np.isnan(self.values))
        values = pd.DataFrame(
            {"trial": trial, "time": self.time[column], "signal": self.values[trial, column]}
        )
        return unprefixed(groups, [beside(trials[groups].iloc[trial], values)])[1][0]

    def shuffled(self, seed: int | None = None) -> "Population":
        """A control: at each time, trials of one session and condition trade values.

        That keeps what the stimulus explains, and removes every link to a trial's own choice, RT and past.
        """
        rng = np.random.default_rng(resolve_seed(seed))
        values = self.values.copy()
        for column in values.T:
            rows = np.flatnonzero(~np.isnan(column))
            rows = rows[np.argsort(self.design.cell[rows], kind="stable")]
            column[rows] = column[rows[np.argsort(self.design.cell[rows] + rng.random(len(rows)))]]
        return replace(self, method=f"{self.method}, shuffled", values=values, doubt=0 * self.doubt)


def population(
    rec: Recording,
    method: str | ArrayLike = "choice",
    *,
    by: Columns = None,
    within: Columns = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float = _WIDTH,
    step: float | None = None,
    since: Limit = "default",
    until: Limit = "default",
    shuffle_weights: int | None = None,
) -> Population:
    """A weighted sum of the units' rates on each trial, less its course midway between the two choices.

    method: how the weights are found, from the last 0.4 s of each decision.
        "choice" is a logistic decoder of the choice, with a ridge penalty.
        "ramp" is a lasso regression of a line, from 0 at 0.2 s to ±1 at the end, by the choice.
        "pc1" is the first principal component of the means at each level of evidence, or else for each choice.
        "mean" is the mean rate of the units with target 1, less that of those with target 0.
        Or give a weight for each unit. The first three give a signal in SDs, and the others in spikes/s.
    by: trial columns whose groups are projected apart, as sessions always are.
    within: the conditions, as in `varce`, which the analyses of the signal hold constant.
    align, window, width, since, until: as in `count`. The window is by default the first second.
    step: makes the windows slide by this much. It must go into `width` a whole number of times.
    shuffle_weights: a seed with which to deal the weights to other units, as a control.

    Trials are dealt into five folds, and each fold's weights, penalty and any unknown targets come from the other
    four. Every unit counts, whatever its area. One that a trial lacks stands at its mean.

    >>> signal = population(rec.select(units="area == 'LIP'"))
    >>> signal.values.shape
    (600, 20)
    """
    require_choices(rec)
    if not two_targets(rec.trials):
        raise NotApplicable("A population signal needs two targets, coded 0 and 1; select trials with two")
    name = _checked_method(method, len(rec.units))
    if step is not None and not (0 < step <= width and abs(width / step - round(width / step)) < 1e-6):
        raise ValueError(f"step must go into the width of {width:g} s a whole number of times, not {step!r}")
    counts = as_counts(rec, align, window, step or width, since, until, (_WINDOW, _WIDTH))
    span = max(round(possible_width(rec, width) / counts.width), 1)
    if span > counts.bins:
        raise ValueError(f"A width of {width:g} s does not fit in the window; give both in seconds")
    trials, groups = labelled_trials(rec, by)
    sessions = find_sessions(
        rec, group_rows(trials, [*trials.columns.intersection(["session"]), *groups]).index
    )
    late = late_counts(rec, 0.1, 4)
    design = find_design(late, sessions, within)
    weights, doubt = session_weights(late, sessions, design, name, method, shuffle_weights)
    values = _project(counts, sessions, design, weights) / counts.width
    notes = []
    if left_out := len(np.unique(sessions.of_channel[np.isnan(weights[0])])):
        notes.append(f"Left out {plural(left_out, 'session')} with too few trials of one choice.")
    if design.stretch is not None:
        values = without_drift(values, design.cell, design.stretch)
        notes.append(
            "The rates drift over the session, so each trial is compared with those near it in time."
        )
    if np.isnan(values).all():
        raise NotApplicable("No trial lasts into this window; choose another")
    time, values = (
        np.lib.stride_tricks.sliding_window_view(each, span, -1).mean(-1) for each in (counts.time, values)
    )
    table = pd.DataFrame({"session": sessions.of_channel, "unit": sessions.unit, "weight": weights.mean(0)})
    width = round(span * counts.width, 6)
    return Population(rec, by, name, counts.align, time.round(7), width, values, table, design, doubt, notes)


def as_signal(data: Recording | Population) -> Population:
    """An analysis's first argument: a signal, or a recording to project with the defaults."""
    return data if isinstance(data, Population) else population(data)


def _checked_method(method: str | ArrayLike, units: int) -> str:
    if isinstance(method, str):
        if method not in METHODS:
            raise ValueError(f"There is no method {method!r}; {suggest(method, METHODS)}")
        return method
    given = np.asarray(method)
    if given.shape != (units,) or given.dtype.kind not in "fiub" or not np.isfinite(given).all():
        raise ValueError(
            f"Give a method's name, or a finite weight for each of the {units:,} units, in order"
        )
    return "given weights"


def _project(counts: Counts, sessions: Sessions, design: Design, weights: np.ndarray) -> np.ndarray:
    """Σ weight·(count − centre) as [trial, bin]. The centre is of the other folds, with both choices equal."""
    sums = choice_sums(counts, design.fold, sessions.channel, (FOLDS, len(sessions.unit)))
    others = sums.sum(1, keepdims=True) - sums
    n, total = ratio(others, others[0].max(-1, keepdims=True), 0).sum(2)
    centre = ratio(total, n)
    out = np.full((len(counts.trials), counts.bins), np.nan)

    def add(block: CountBlock) -> None:
        _add_weighted(
            block.trains(sessions.channel), counts.trial[block.rows], design.fold, weights, centre, out
        )

    list(counts.mapped(add))  # No two blocks share a trial.
    return out


@kernel
def _add_weighted(
    trains: CellCounts,
    trial: np.ndarray,
    fold: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    out: np.ndarray,
) -> None:
    """A value of `out` stays NaN until a train with a weight and a centre reaches it."""
    values, channel, first, last = trains
    for row in range(len(values)):
        t = trial[row]
        for i in range(first[row], last[row]):
            term = weights[fold[t], channel[row]] * (values[row, i] - centre[fold[t], channel[row], i])
            if not np.isnan(term):
                out[t, i] = term if np.isnan(out[t, i]) else out[t, i] + term
