"""Which units were recorded on which trials.

A pair is numbered trial × units + unit. Only pairs that exist are listed, because a thousand units
recorded one at a time fill a thousandth of the table of trials by units.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import plural

from ..errors import LooksWrong
from ..ragged import run_positions
from ..trials import plain_labels

_BUSY = 10
"""Spikes a trial, at which a steady unit is silent on one trial in 22,000."""
_IMPOSSIBLE = -25
"""The log chance below which silence is put down to absence."""
_FEW = 10
"""Trials. Fewer than this show too little of how a unit fires."""
_NEARBY = 20
"""Trials on each side of a silent stretch, which show whether the unit was fading anyway."""


class Layout(NamedTuple):
    """The tables into which spikes are sorted, and what is known of when each unit was recorded."""

    trials: pd.DataFrame
    units: pd.DataFrame
    events: dict[str, pd.DataFrame]
    recorded: str | ArrayLike | None  # As in `Recording.from_spikes`.
    observed: np.ndarray | None = None  # Only these [trial, unit] pairs can become trains.
    declared: bool = False  # Whether the spike times are known to be seconds.


class Presence:
    """Applies a layout's `recorded` to the `usable` trials and `observed` pairs."""

    def __init__(self, layout: Layout, usable: np.ndarray) -> None:
        trials, units, _, recorded, observed, _ = layout
        self._trials = trials
        self._units = len(units)
        self._usable = usable
        self._observed = observed
        self._rule = recorded if recorded is None or isinstance(recorded, str) else "all"
        # A unit can only have trains on the trials of its own subject and session.
        self._of_trial = np.zeros(len(trials), np.int64)
        self._of_unit = np.zeros(len(units), np.int64)
        self._by_session = False
        if self._rule is not recorded:
            mask = np.asarray(recorded)
            shape = (len(trials), len(units))
            if mask.shape != shape or mask.dtype != bool:
                raise ValueError(f"`recorded` must be booleans of shape {shape}, [trial, unit]")
            mask = mask if observed is None else mask & observed
            self._observed = None if mask.all() else mask
            return
        if recorded not in (None, "all", "active", "spiking"):
            raise ValueError(f'`recorded` must be "all", "active", "spiking" or booleans, not {recorded!r}')
        for name in ("subject", "session"):
            if name in trials and name in units:
                self._by_session = True
                codes, labels = pd.factorize(plain_labels(trials[name]), use_na_sentinel=False)
                self._of_trial = self._of_trial * (len(labels) + 1) + codes
                own = labels.get_indexer(plain_labels(units[name]))
                self._of_unit = self._of_unit * (len(labels) + 1) + own
                if len(trials) and not np.isin(self._of_unit, self._of_trial).all():
                    raise ValueError(f"Some units have a `{name}` that no trial has; label both tables alike")

    def allows(self, trial: np.ndarray, unit: np.ndarray | int) -> np.ndarray:
        """Whether these pairs count as recorded if they have a spike."""
        allowed = self._usable[trial]
        if self._by_session:
            allowed &= self._of_trial[trial] == self._of_unit[unit]
        return allowed if self._observed is None else allowed & self._observed[trial, unit]

    def pairs(self, spiking: np.ndarray, count: np.ndarray) -> np.ndarray:
        """Every recorded pair in order, given in order the allowed ones that have `count` spikes above 0."""
        if self._rule == "spiking" or len(spiking) == len(self._trials) * self._units:
            return spiking
        # In this order, the trials on offer to a unit are a run, and so are those on which it was active.
        order = np.lexsort((self._trials.get("clock_zero", self._of_trial), self._of_trial))
        order = order[self._usable[order]]
        offered = [np.searchsorted(self._of_trial[order], self._of_unit, side) for side in ("left", "right")]
        if self._rule == "all":
            return self._pairs_in(order, *offered)
        place = np.empty(len(self._trials), np.int64)
        place[order] = np.arange(len(order))
        trial, unit = split_pairs(spiking, self._units)
        first, last = np.full(self._units, len(order)), np.zeros(self._units, np.int64)
        np.minimum.at(first, unit, place[trial])
        np.maximum.at(last, unit, place[trial] + 1)
        active = self._pairs_in(order, first, np.maximum(first, last))
        if self._rule == "active":
            return active[~self._absent(active, spiking, count, place)]
        n_offered = offered[1] - offered[0]
        if self._observed is not None:
            n_offered = self._totals(self._pairs_in(order, *offered))
        # Totals come first: units that were recorded one at a time have too many pairs to list.
        totals = self._totals(active), self._totals(spiking), self._totals(spiking, count)
        _refuse_absent(int(_came_or_went(n_offered, *totals).sum()))
        pairs = active if len(active) == n_offered.sum() else self._pairs_in(order, *offered)
        _refuse_absent(len(np.unique(pairs[self._absent(pairs, spiking, count, place)] % self._units)))
        return pairs

    def _absent(
        self, pairs: np.ndarray, spiking: np.ndarray, sizes: np.ndarray, place: np.ndarray
    ) -> np.ndarray:
        """Which of `pairs` are too silent to have been recorded. `place` ranks the trials in time."""
        absent = np.zeros(len(pairs), bool)
        if len(spiking) in (0, len(pairs)):
            return absent
        count = np.zeros(len(pairs), np.int32)
        count[places(spiking, pairs)] = sizes
        trial, unit = split_pairs(pairs, self._units)
        span = (self._trials["stop"] - self._trials["start"]).to_numpy()
        weight = np.fmin((span + 1e-6) / (np.nanmedian(span) + 1e-6), 1)
        order = np.lexsort((place[trial], unit.astype(np.min_scalar_type(self._units))))
        absent[order] = _too_silent(unit[order], count[order], weight[trial[order]])
        # Units that are each too sparse to miss are missed together, so a session counts as a unit too.
        used = np.flatnonzero(np.bincount(trial))
        used = used[np.argsort(place[used])]
        session = pd.factorize(self._of_trial[used])[0]
        lost = np.zeros(len(span), bool)
        lost[used] = _too_silent(session, np.bincount(trial, count)[used], weight[used])
        return absent | lost[trial]

    def _pairs_in(self, order: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The observed pairs of each unit with the trials order[first:last]."""
        if self._observed is not None and np.count_nonzero(self._observed) < (last - first).sum():
            trial, unit = split_pairs(np.flatnonzero(self._observed), self._units)
            place = np.full(len(self._trials), -1)
            place[order] = np.arange(len(order))
            return (trial * self._units + unit)[(first[unit] <= place[trial]) & (place[trial] < last[unit])]
        if self._observed is None and (last - first == len(self._trials)).all():
            return np.arange(len(self._trials) * self._units)
        trial = order[run_positions(first, last - first)]
        unit = np.arange(self._units).repeat(last - first)
        return np.sort((trial * self._units + unit)[self.allows(trial, unit)])

    def _totals(self, pairs: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(split_pairs(pairs, self._units)[1], weights, self._units)


def split_pairs(pairs: np.ndarray, n_units: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's trial and unit. `np.divmod` takes several times as long."""
    trial = pairs // n_units
    return trial, pairs - trial * n_units


def places(some: np.ndarray, pairs: np.ndarray) -> np.ndarray | slice:
    """Where some of the ascending `pairs` lie among them."""
    if len(some) == len(pairs):
        return slice(None)
    none_skipped = pairs[-1] == len(pairs) - 1
    return some if none_skipped else np.searchsorted(pairs, some)


def _came_or_went(
    offered: np.ndarray, active: np.ndarray, spiking: np.ndarray, spikes: np.ndarray
) -> np.ndarray:
    """Which units are missing before their first spike or after their last. Each argument is their totals."""
    ends = offered - active
    busy = spikes >= _BUSY * np.maximum(spiking, 1)
    unlikely = (spiking >= _FEW) & (ends * np.log((active - spiking + 1) / (active + 2)) < _IMPOSSIBLE)
    # Silence at either end is unmistakable, however brief, in a unit that is busy on all other trials.
    cut_short = busy & (spiking >= _FEW) & (spiking == active) & (ends >= 3)
    return cut_short | ((busy | unlikely) & (ends >= _FEW) & (ends > spiking / 4))


def _too_silent(unit: np.ndarray, count: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Which trains have a silence that their unit's other trials cannot explain.

    Trains are sorted by unit and then by time. A `weight` below 1 marks a short trial, which shows less.
    """
    silent = count == 0
    n_trials = np.bincount(unit)
    n_silent = np.bincount(unit, silent)
    mean = np.bincount(unit, count) / np.maximum(n_trials - n_silent, 1)
    # A busy unit that truly falls silent also has trials on which it nearly does.
    n_quiet = np.bincount(unit, ~silent & (count <= mean[unit] / 4))
    dropped = (mean >= _BUSY) & (np.bincount(unit, silent * weight) >= 5 + 4 * n_quiet)
    absent = silent & dropped[unit]

    # Any unit can be silent for too many trials in a row.
    follows = np.append(False, silent[:-1] & (unit[1:] == unit[:-1]))
    run = np.cumsum(~follows[silent]) - 1
    first = np.flatnonzero(silent & ~follows)
    length = np.bincount(run)
    owner = unit[first]
    ends = np.cumsum(n_trials)[owner]
    low = np.maximum(first - _NEARBY, ends - n_trials[owner])
    high = np.minimum(first + length + _NEARBY, ends)
    so_far = np.append(0, np.cumsum(silent))
    nearby = (so_far[high] - so_far[low] - length) / np.maximum(high - low - length, 1)
    overall = (n_silent[owner] - length + 1) / (n_trials[owner] - length + 2)
    log_chance = np.bincount(run, weight[silent]) * np.log(np.maximum(nearby, overall))
    absent[silent] |= ((log_chance < _IMPOSSIBLE) & ((n_trials - n_silent)[owner] >= _FEW))[run]
    return absent


def _refuse_absent(n_units: int) -> None:
    if n_units:
        raise LooksWrong(
            "recorded",
            f"Found {plural(n_units, 'unit')} with no spike on too many trials for chance, as if unrecorded",
            'set recorded="active" to leave those trains out, or recorded="all" if that is true silence',
        )
