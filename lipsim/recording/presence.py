"""Which units were recorded on which trials.

A pair is numbered trial × units + unit. Only pairs that exist are listed, because a thousand units
recorded one at a time fill a thousandth of the table of trials by units.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import plural

from .errors import LooksWrong
from .ragged import run_positions


class Presence:
    """Applies `recorded`, as in `Recording.from_spikes`, to the `usable` trials and `observed` pairs."""

    def __init__(
        self,
        recorded: str | ArrayLike | None,
        trials: pd.DataFrame,
        units: pd.DataFrame,
        usable: np.ndarray,
        observed: np.ndarray | None,
    ) -> None:
        self._trials, self._units, self._usable, self._observed = trials, len(units), usable, observed
        self._rule = recorded if recorded is None or isinstance(recorded, str) else "all"
        # A unit can only have trains on the trials of its own subject and session.
        self._of_trial, self._of_unit = np.zeros(len(trials), np.int64), np.zeros(len(units), np.int64)
        if self._rule is not recorded:
            mask, shape = np.asarray(recorded), (len(trials), len(units))
            if mask.shape != shape or mask.dtype != bool:
                raise ValueError(f"`recorded` must be booleans of shape {shape}, [trial, unit]")
            self._observed = mask if observed is None else mask & observed
            return
        if recorded not in (None, "all", "active", "spiking"):
            raise ValueError(f'`recorded` must be "all", "active", "spiking" or booleans, not {recorded!r}')
        for name in ("subject", "session"):
            if name in trials and name in units:
                codes, labels = pd.factorize(trials[name], use_na_sentinel=False)
                self._of_trial = self._of_trial * (len(labels) + 1) + codes
                self._of_unit = self._of_unit * (len(labels) + 1) + labels.get_indexer(units[name])
                if len(trials) and not np.isin(self._of_unit, self._of_trial).all():
                    raise ValueError(f"Some units have a `{name}` that no trial has; label both tables alike")

    def allows(self, trial: np.ndarray, unit: np.ndarray | int) -> np.ndarray:
        """Whether these pairs count as recorded if they have a spike."""
        allowed = self._usable[trial] & (self._of_trial[trial] == self._of_unit[unit])
        return allowed if self._observed is None else allowed & self._observed[trial, unit]

    def pairs(self, spiking: np.ndarray, count: np.ndarray) -> np.ndarray:
        """Every recorded pair in order, given in order the allowed ones that have `count` spikes above 0."""
        if self._rule == "spiking":
            return spiking
        # In this order, the trials on offer to a unit are a run, and so are those on which it was active.
        order = np.lexsort((self._trials.get("clock_zero", self._of_trial), self._of_trial))
        order = order[self._usable[order]]
        offered = [np.searchsorted(self._of_trial[order], self._of_unit, side) for side in ("left", "right")]
        if self._rule == "all":
            return self._pairs_in(order, *offered)
        place = np.empty(len(self._trials), np.int64)
        place[order] = np.arange(len(order))
        trial, unit = np.divmod(spiking, self._units)
        first, last = np.full(self._units, len(order)), np.zeros(self._units, np.int64)
        np.minimum.at(first, unit, place[trial])
        np.maximum.at(last, unit, place[trial] + 1)
        active = self._pairs_in(order, first, np.maximum(first, last))
        if self._rule == "active":
            return active
        n_offered = offered[1] - offered[0]
        if self._observed is not None:
            n_offered = self._totals(self._pairs_in(order, *offered))
        _check_silence(n_offered, self._totals(active), self._totals(spiking), self._totals(spiking, count))
        return active if len(active) == n_offered.sum() else self._pairs_in(order, *offered)

    def _pairs_in(self, order: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The observed pairs of each unit with the trials order[first:last]."""
        if self._observed is not None and np.count_nonzero(self._observed) < (last - first).sum():
            trial, unit = np.divmod(np.flatnonzero(self._observed), self._units)
            place = np.full(len(self._trials), -1)
            place[order] = np.arange(len(order))
            return (trial * self._units + unit)[(first[unit] <= place[trial]) & (place[trial] < last[unit])]
        trial, unit = order[run_positions(first, last - first)], np.arange(self._units).repeat(last - first)
        return np.sort((trial * self._units + unit)[self.allows(trial, unit)])

    def _totals(self, pairs: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(pairs % self._units, weights, self._units)


def _check_silence(offered: np.ndarray, active: np.ndarray, spiking: np.ndarray, spikes: np.ndarray) -> None:
    """Refuse to read as silence what looks like absence. Each argument is a total for every unit."""
    silent = offered - spiking
    busy = spikes >= 10 * np.maximum(spiking, 1)
    # The log chance of the silent trials before the first spike and after the last, at the rate between them.
    log_chance = (offered - active) * np.log((active - spiking + 1) / (active + 2))
    came_or_went = (spiking >= 10) & (log_chance < -25)
    # Silence at either end is unmistakable, however brief, in a unit that is busy on all other trials.
    cut_short = busy & (spiking >= 10) & (spiking == active) & (silent >= 3)
    if doubtful := int((cut_short | ((busy | came_or_went) & (silent >= 10) & (silent > spiking / 4))).sum()):
        raise LooksWrong(
            "recorded",
            f"Found {plural(doubtful, 'busy unit')} with no spike on several trials, as if unrecorded",
            'set recorded="all" if that is true silence, or else "active", "spiking" or a mask',
        )
