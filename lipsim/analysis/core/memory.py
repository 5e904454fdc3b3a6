"""What several analyses of the same spikes can share, so that they are read and binned once."""

from copy import copy
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lipsim._support.jit import kernel
from lipsim.recording import Recording, Spikes

_MOST_BYTES = 200_000_000  # For one analysis,
_MOST_SHARED_BYTES = 500_000_000  # and for all those of a recording.


class Binned(NamedTuple):
    """Counts [train, bin] as single bytes, between `edges` after each trial's `zero`.

    Only trials with a finite zero have rows. A train's row is its own number less its trial's `skipped`,
    which is −1 for the other trials.
    """

    zero: np.ndarray
    edges: np.ndarray
    skipped: np.ndarray
    values: np.ndarray

    def parts(self, zero: np.ndarray, edges: np.ndarray) -> int:
        """How many of these bins make one of those, or 0 if those are not sums of these."""
        if not np.isin(edges, self.edges).all() or not np.all((zero == self.zero) | np.isinf(zero)):
            return 0
        steps = np.diff(np.searchsorted(self.edges, edges))
        return int(steps[0]) if np.all(steps == steps[0]) else 0

    def store(self, rows: slice, trial: np.ndarray, values: np.ndarray) -> bool:
        """Take the counts of the trains `rows`, which are on these trials. False if a byte cannot hold one."""
        skipped = self.skipped.take(trial)
        counted = np.flatnonzero(skipped >= 0)
        if len(counted):
            begin = rows.start + counted[0] - skipped[counted[0]]
            own = values if len(counted) == len(values) else values.take(counted, axis=0)
            self.values[begin : begin + len(own)] = own
        return bool(values.max() < 256)

    def fill(self, rows: slice, trial: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
        """Set `out` to the counts between these edges, for the trains `rows`, which are on these trials."""
        first, second = np.searchsorted(self.edges, edges[:2])
        skipped = self.skipped[trial[0] : trial[-1] + 1]
        if len(edges) == len(self.edges) and skipped.min() == skipped.max() >= 0:  # One plain copy.
            out[:] = self.values[rows.start - skipped[0] : rows.stop - skipped[0]]
        else:
            out[:] = 0
            _sum_bins(self.values, rows.start, trial, self.skipped, first, second - first, out)


@dataclass
class Memory:
    """Counts that take at most `budget` bytes, and what the search for shared spikes counted."""

    budget: int
    binned: list[Binned] = field(default_factory=list)
    coincidences: Any = None

    def recall(self, zero: np.ndarray, edges: np.ndarray) -> Binned | None:
        """The widest bins whose sums are these."""
        found = [(parts, kept) for kept in self.binned if (parts := kept.parts(zero, edges))]
        if not found:
            return None
        kept = min(found, key=itemgetter(0))[1]
        return kept._replace(skipped=np.where(np.isinf(zero), -1, kept.skipped))

    def make_room(self, size: int) -> bool:
        """Forget the largest counts until this many more fit, unless they never would."""
        if size > self.budget:
            return False
        self.binned.sort(key=lambda kept: kept.values.size)
        while size + sum(kept.values.size for kept in self.binned) > self.budget:
            self.binned.pop()
        return True


_MEMORIES: WeakKeyDictionary[Spikes, Memory] = WeakKeyDictionary()


def remembering(rec: Recording) -> Recording:
    """The recording with a memory, which any that is assembled from its spikes shares, and which ends with them.

    A user's own recording has none, as its spikes may be edited, and it should not grow by being analysed.
    """
    if rec.spikes in _MEMORIES:
        return rec
    spikes = copy(rec.spikes)
    _MEMORIES[spikes] = Memory(_MOST_SHARED_BYTES)
    return Recording.assemble(rec.trials, rec.units, spikes, rec.events, rec.truth, rec.attrs, rec.path)


def remembers(rec: Recording) -> bool:
    return rec.spikes in _MEMORIES


def memory_of(rec: Recording) -> Memory:
    """The recording's memory, or else an empty one."""
    return _MEMORIES.get(rec.spikes) or Memory(_MOST_BYTES)


@kernel
def _sum_bins(
    values: np.ndarray,
    begin: int,
    trial: np.ndarray,
    skipped: np.ndarray,
    first: int,
    parts: int,
    out: np.ndarray,
) -> None:
    """Sum each `parts` bins from the `first`, for the trains from number `begin` on."""
    for row in range(len(out)):
        before = skipped[np.uint64(trial[row])]
        if before >= 0:
            kept = np.uint64(begin + row - before)
            column = np.uint64(first)
            for i in range(out.shape[1]):
                total = values[kept, column] + np.uint64(0)
                end = column + np.uint64(parts)
                column += np.uint64(1)
                while column < end:
                    total += values[kept, column]
                    column += np.uint64(1)
                out[row, i] = total
