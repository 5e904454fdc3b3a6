"""Which trials belong together: in a session, a condition, a fold, and a stretch without drift."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lipsim._numerics.labels import chunks
from lipsim.recording import Recording

from ..core.conditions import condition_names, levels, with_labels
from ..core.counting import Counts
from ..core.drift import session_order, steady_stretches
from ..core.grouping import Groups, group_rows, ratio
from ..core.needs import Columns, column_list
from ..core.resampling import deal_folds
from .targets import FOLDS

_TRIALS_IN_A_STRETCH = 20  # Removing a stretch's mean then adds a twentieth to the signal's variance.


class Sessions(NamedTuple):
    """Units that were recorded together. A channel is one unit in one session.

    of_trial, of_channel: their sessions, numbered from 0. A trial with no train has −1.
    unit: each channel's.
    channel: each train's.
    """

    of_trial: np.ndarray
    of_channel: np.ndarray
    unit: np.ndarray
    channel: np.ndarray


def find_sessions(rec: Recording, labels: np.ndarray) -> Sessions:
    """Trials are of one session if they have the same label, and a chain of shared units links them."""
    spikes = rec.spikes
    parts = chunks(len(spikes))

    def key(rows: slice) -> np.ndarray:
        return labels[spikes.trial[rows]].astype(np.int64) * len(rec.units) + spikes.unit[rows]

    keys = pd.Index(np.unique(np.concatenate([pd.unique(key(rows)) for rows in parts])))
    channel = np.empty(len(spikes), np.int32)
    links = []
    for rows in parts:
        rows = slice(rows.start, rows.stop + 1)  # A trial may run on into the next part.
        channel[rows] = found = keys.get_indexer(key(rows))
        # Linking each train to the one before it on its trial joins all of that trial's channels.
        linked = np.flatnonzero(np.diff(spikes.trial[rows]) == 0)
        links.append(pd.unique(found[linked] * len(keys) + found[linked + 1]))
    ends = np.divmod(np.concatenate(links), len(keys))
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(keys), len(keys)))
    of_channel = connected_components(graph, directed=False)[1]
    of_trial = np.full(len(rec.trials), -1)
    for rows in parts:
        of_trial[spikes.trial[rows]] = of_channel[channel[rows]]
    return Sessions(of_trial, of_channel, keys.to_numpy() % len(rec.units), channel)


class Design(NamedTuple):
    """Arrays [trial]. A `cell` is a session in a `condition`, and there is no `stretch` without drift.

    covariates: [trial, column], the conditions that took too many values to list, and so were put into bins.
    """

    session: np.ndarray
    condition: np.ndarray
    cell: np.ndarray
    fold: np.ndarray
    covariates: np.ndarray
    stretch: np.ndarray | None


def find_design(late: Counts, sessions: Sessions, within: Columns) -> Design:
    trials = late.trials
    known = [*trials, *condition_names(trials)]
    names = condition_names(trials) if within is None else column_list(within, known)
    exact = with_labels(trials, names)[names]
    binned = pd.DataFrame({name: levels(exact[name]) for name in names}, trials.index)
    continuous = [name for name in names if not binned[name].equals(exact[name])]
    covariates = exact[continuous].astype(float).fillna(0).to_numpy()
    condition = group_rows(binned, names).index
    keys = pd.DataFrame({"session": sessions.of_trial, "choice": trials["choice"], "condition": condition})
    cell = group_rows(keys, ["session", "condition"]).index
    fold = deal_folds(group_rows(keys, list(keys)).index, FOLDS)
    stretch = _stretches(late, sessions, condition)
    return Design(sessions.of_trial, condition, cell, fold, covariates, stretch)


def _stretches(late: Counts, sessions: Sessions, condition: np.ndarray) -> np.ndarray | None:
    conditions = int(condition.max()) + 1
    cells = Groups.numbered(sessions.channel * conditions, len(sessions.unit) * conditions)
    cells.index[:] += late.each_train(condition)
    most = steady_stretches(late, cells)[1]
    if most == 1:
        return None
    in_order = pd.Series(np.argsort(session_order(late.trials))).groupby(sessions.of_trial)
    size = in_order.transform("size")
    part = (in_order.rank() - 1) * (size // _TRIALS_IN_A_STRETCH).clip(1, most) // size
    return (sessions.of_trial + 1) * most + part.to_numpy(np.int64)


def residuals(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Values [trial, …] less the mean of their cell's. NaN is skipped, and stays."""
    table = pd.DataFrame(values.reshape(len(values), -1), copy=False)
    return values - table.groupby(cell).transform("mean").to_numpy().reshape(values.shape)


def without_drift(values: np.ndarray, cell: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """Values [trial, bin, …] less what their stretch of the session has beyond its conditions' means.

    In a bin that few of a stretch's trials reach, their mean would be mostly signal, so that of all bins is used.
    """
    member = np.unique(stretch, return_inverse=True)[1]
    stretches = pd.DataFrame(residuals(values, cell).reshape(len(values), -1), copy=False).groupby(member)
    total, n = (
        each.to_numpy().reshape(-1, *values.shape[1:]) for each in (stretches.sum(), stretches.count())
    )
    overall = ratio(total.sum(1, keepdims=True), n.sum(1, keepdims=True), 0)
    drift = np.where(2 * n >= _TRIALS_IN_A_STRETCH, ratio(total, n), overall)
    return values - drift.astype(values.dtype)[member]
