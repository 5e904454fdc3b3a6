"""Firing rate against the log likelihood ratio of the shapes so far."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.bins import signed_bins
from lipsim._support.messages import suggest
from lipsim.recording import Recording
from lipsim.theory.sequential.shapes import partial_log_lr

from ..core.conditions import MOST_LEVELS
from ..core.counting import count
from ..core.grouping import Groups, group_trains, known_columns, prefixed, ratio, trial_clusters
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables
from ..core.stimulus_events import running_total, trial_times, valued_events
from ..core.windows import Window

_LATENCY = 0.2  # Seconds from a shape's onset until LIP shows it.
_POINTS = 11  # Five ranges of each sign, and zero.


@dataclass(frozen=True, repr=False, eq=False)
class LogLRRates(GroupedTables):
    """`slopes` has a row for each group and epoch, and `points` the mean rates in ranges of `log_lr`.

    `definition` says where the log likelihood ratio came from.
    """

    window: Window
    definition: str
    slopes: pd.DataFrame
    points: pd.DataFrame

    def headline(self) -> str:
        start, stop = self.window
        return f"Spikes/s per ban ({self.definition}), from {start:g} to {stop:g} s after each shape"


def log_lr_rates(
    rec: Recording,
    *,
    by: Columns = None,
    events: str = "shapes",
    window: Window | None = None,
    log_lr: str | None = None,
    epochs: int = 8,
) -> LogLRRates:
    """In each epoch, regress the rate on the log likelihood ratio for the unit's own target, in bans.

    window: seconds from each shape's onset. The default is the middle 60% of the interval between shapes,
        delayed by 0.2 s: 0.3 to 0.6 s for a shape every 0.5 s.
    log_lr: "marginal" averages over the shapes still to come, which is right if they are equally likely and
        set the reward. "sum" adds the weights so far, which is right if the rewarded target is drawn first.
        Or name a column of the events. The default is `log_lr_bans` if present; else "marginal" if the
        subject cannot end the trial and every trial has the same number of shapes; else "sum".
    epochs: how many shapes of each trial to use, at most.

    Each unit has its own intercept, and `intercept` is their mean. Errors are over whole trials. Left out are
    trials that were not completed, infinite ratios, units of unknown target, and windows that reach
    within 0.1 s of the response.

    >>> shapes = ls.simulate(ls.preset("shapes").replace({"neurons.units": 2}), 200, seed=1)
    >>> log_lr_rates(shapes).slopes["epoch"].tolist()
    [1, 2, 3, 4]
    """
    shapes = valued_events(rec, events)[1]
    times = trial_times(rec.trials)
    if not len(rec.spikes) or not rec.units["target"].isin([0, 1]).any():
        raise NotApplicable("Rates against logLR need spikes from units whose `target` is 0 or 1")
    if epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {epochs!r}")
    completed = rec.trials["outcome"].isin(["choice", "sure"]) if "outcome" in rec.trials else None
    if completed is not None and completed[shapes["trial"]].any():
        shapes = shapes[completed[shapes["trial"]].to_numpy()].copy()
    definition, shapes["bans"] = _log_lr(shapes, log_lr, bool(times["rt"].notna().any()))
    if window is None:
        interval = np.nan_to_num(shapes.groupby("trial")["time"].diff().median(), nan=0.5)
        if not interval:
            raise NotApplicable(
                "The shapes come together rather than in turn; give a window (--shape-window in a report)"
            )
        window = (round(_LATENCY + 0.2 * interval, 6), round(_LATENCY + 0.8 * interval, 6))
    groups = group_trains(rec, ["area", *known_columns(rec, by)])
    labels = prefixed(groups.table, ["epoch", "slope", "se", "intercept", "n", "log_lr", "rate"])
    trial, unit = rec.spikes.trial, rec.spikes.unit
    toward = rec.units["target"].map({0: -1, 1: 1}).to_numpy(float)[unit]
    slopes = []
    points = []
    for order, rows in shapes[shapes["order"] < epochs].groupby("order"):
        shape = rows.set_index("trial").reindex(rec.trials.index)
        trials = rec.trials.assign(shape_on=shape["time"], response=times["response"])
        timed = Recording.assemble(trials, rec.units, rec.spikes)
        counts = count(timed, "shape_on", window, None, until=("response", -0.1))
        bans = toward * shape["bans"].to_numpy()[trial]
        used = counts.valid[:, 0] & np.isfinite(bans)
        if used.any():
            rate = counts.values[used, 0] / counts.width
            members = Groups(groups.index[used], labels)
            line, means = _regress(bans[used], rate, trial[used], unit[used], members)
            slopes.append(line.assign(epoch=order + 1))
            points.append(means.assign(epoch=order + 1))
    if not slopes:
        raise NotApplicable(f"No train covers {window} s after a shape with a finite log likelihood ratio")
    keys = [*labels, "epoch"]
    tables = [pd.concat(parts).query("n > 0").set_index(keys).reset_index() for parts in (slopes, points)]
    in_order = [table.sort_values(keys, kind="stable", ignore_index=True) for table in tables]
    return LogLRRates(list(labels), window, definition, *in_order)


def _log_lr(shapes: pd.DataFrame, how: str | None, self_paced: bool) -> tuple[str, np.ndarray]:
    sizes = shapes.groupby("trial").size()
    pool = shapes.drop_duplicates(list(shapes.columns.intersection(["shape", "value"])))["value"]
    fixed = sizes.nunique() == 1 and len(pool) <= MOST_LEVELS
    nearly_fixed = not fixed and len(pool) <= MOST_LEVELS and sizes.value_counts(normalize=True).max() > 0.8
    if how is None and nearly_fixed and not self_paced and "log_lr_bans" not in shapes:
        raise NotApplicable(
            'A few trials have another number of shapes; mark them as aborts, or set log_lr="sum" (--log-lr sum)'
        )
    if how is None:
        how = "log_lr_bans" if "log_lr_bans" in shapes else "marginal" if fixed and not self_paced else "sum"
    if how == "sum":
        return how, running_total(shapes)
    if how == "marginal":
        if not fixed:
            raise ValueError(
                f"The marginal needs as many shapes on every trial, of at most {MOST_LEVELS} kinds; "
                'use log_lr="sum" or a column of your own'
            )
        try:
            weights = shapes["value"].to_numpy().reshape(len(sizes), -1)
            return how, partial_log_lr(weights, pool, sizes.max()).ravel()
        except ValueError as error:
            raise NotApplicable(f"{error}, or name a column of your own with log_lr= (--log-lr)") from error
    if how not in shapes:
        raise ValueError(f"There is no log_lr {how!r}; {suggest(how, ['marginal', 'sum', *shapes])}")
    return how, shapes[how].to_numpy(float)


def _regress(
    bans: np.ndarray, rate: np.ndarray, trial: np.ndarray, unit: np.ndarray, groups: Groups
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each group's line, and its points in ranges of logLR."""
    cell = pd.factorize(unit.astype(np.int64) * len(groups) + groups.index)[0]
    x, y = (values - (np.bincount(cell, values) / np.bincount(cell))[cell] for values in (bans, rate))
    n = groups.total(np.ones(len(x)))
    spread = groups.total(x * x).round(12)
    slope = ratio(groups.total(x * y), spread)
    centre, level = (ratio(groups.total(values), n) for values in (bans, rate))
    gain = np.nan_to_num(slope)[groups.index]
    se = ratio(_error_of_sum(x * (y - gain * x), trial, groups.index, len(groups), 2), spread)
    line = groups.table.assign(slope=slope, se=se, intercept=level - slope * centre, n=n.astype(int))
    # The points have the units' differences in mean rate removed, as the line does.
    adjusted = level[groups.index] + y + gain * (bans - centre[groups.index] - x)
    slot = groups.index * _POINTS + _POINTS // 2 + signed_bins(bans, _POINTS // 2)
    size = len(groups) * _POINTS
    trains = np.bincount(slot, minlength=size)
    log_lr, mean = (ratio(np.bincount(slot, values, size), trains) for values in (bans, adjusted))
    se = ratio(_error_of_sum(adjusted - mean[slot], trial, slot, size, 1), trains)
    labels = groups.table.iloc[np.arange(size) // _POINTS]
    return line, labels.assign(log_lr=log_lr, rate=mean, se=se, n=trains)


def _error_of_sum(
    terms: np.ndarray, trial: np.ndarray, group: np.ndarray, size: int, fitted: int
) -> np.ndarray:
    """The standard error of each group's sum of residual terms, with trials independent."""
    cluster, _, owner = trial_clusters(trial, group, size)
    trials = np.bincount(owner, minlength=size)
    scatter = np.bincount(owner, np.bincount(cluster, terms) ** 2, size)
    return np.sqrt(ratio(scatter * trials, trials - fitted))
