"""RTs that were cut off, by a deadline or when the data were cleaned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from .observations import Levels, Observations
from .response import Response
from .timeout import Timeout

_FEWEST = 40  # RTs needed to judge an edge.
# The RTs nearest an edge span this share of the distance to the 60th: about 0.55 in a natural tail, and
# 0.13 to 0.3 at a cut.
_NEAREST = 8
_ABRUPT = 0.36
_ABRUPT_ONSET = 0.28  # The fastest decisions begin more steeply than the slowest end.
_MOST_STRENGTHS = 12


@dataclass(frozen=True)
class Cut:
    """RTs `above` this time, or else below it, were removed. It may hold in one condition or strength alone.

    A cut that is only `suspected` applies to the outliers alone. It is what a true cut is tested against.
    """

    time: float
    above: bool
    levels: Levels = field(default_factory=dict)
    strength: float | None = None
    suspected: bool = False

    def covers(self, trials: Observations) -> np.ndarray:
        """The trials that had to pass it. A stray RT beyond it evidently did not."""
        matches = np.array([self.levels.items() <= levels.items() for levels in trials.conditions])
        passed = trials.time <= self.time if self.above else trials.time >= self.time
        covered = matches[trials.condition] & trials.timed & passed
        return covered if self.strength is None else covered & (np.abs(trials.coherence) == self.strength)

    def beyond(self, trials: Observations) -> int:
        """How many of the trials that it applies to have RTs that it should have removed."""
        uncut = replace(self, time=np.inf if self.above else 0)
        return uncut.covers(trials).sum() - self.covers(trials).sum()

    def __str__(self) -> str:
        where = [f"{column} {level}" for column, level in self.levels.items()]
        if self.strength is not None:
            where.append(f"{100 * self.strength:g}% coherence")
        place = f" ({', '.join(where)})" if where else ""
        return f"{'above' if self.above else 'below'} {self.time:.3g} s{place}"


def windows(cuts: Sequence[Cut], trials: Observations) -> tuple[np.ndarray, np.ndarray]:
    """The shortest and the longest RT with which each trial would have stayed in the data."""
    low = np.zeros(len(trials))
    high = np.full(len(trials), np.inf)
    for cut in cuts:
        if cut.above:
            np.minimum(high, cut.time, out=high, where=cut.covers(trials))
        else:
            np.maximum(low, cut.time, out=low, where=cut.covers(trials))
    return low, high


def suspected_cuts(trials: Observations) -> dict[str, tuple[Cut, ...]]:
    """The edges at which RTs stop abruptly, judged without a model. A fit must then confirm them.

    They come in three sets: "below", "above", and "by strength", which is what trimming each coherence at
    so many standard deviations leaves.
    """
    found: dict[str, list[Cut]] = {"below": [], "above": [], "by strength": []}
    for levels, rows in trials.split():
        own = trials.take(rows)
        responses = own.take(own.of(Response))
        order = np.argsort(responses.time)
        rts = responses.time[order]
        if len(rts) < _FEWEST:
            continue
        time, span = _edge(rts)
        if span < _ABRUPT_ONSET and time > 0.05:
            found["below"].append(Cut(time, False, levels))
        if own.of(Timeout).any():  # Slow trials were kept.
            continue
        time, span = _edge(-rts[::-1])
        if span < _ABRUPT:
            found["above"].append(Cut(-time, True, levels))
        strength = np.abs(responses.coherence[order])
        distinct, sizes = np.unique(strength, return_counts=True)
        if 1 < len(distinct) <= _MOST_STRENGTHS and sizes.min() >= _FEWEST:
            edges = {value: _edge(-rts[strength == value][::-1]) for value in distinct.tolist()}
            if np.mean([span for _, span in edges.values()]) < _ABRUPT:
                for value, (time, _) in edges.items():
                    found["by strength"].append(Cut(-time, True, levels, value))
    return {name: tuple(cuts) for name, cuts in found.items() if cuts}


def _edge(ascending: np.ndarray) -> tuple[float, float]:
    """Where these times begin, and the share of the way to the 60th that the first few span."""
    gaps = np.diff(ascending[:14]).tolist()
    # Up to two strays may lie outside a cut, each behind a gap far wider than the next dozen.
    strays = max((count for count in (1, 2) if gaps[count - 1] > 25 * fmean(gaps[count:]) > 0), default=0)
    near = ascending[strays:][: min(60, len(ascending) // 2)]
    if near[0] in (near[-1], near[_NEAREST]):  # Rounded to a clock's ticks, and piled on the first.
        following = ascending[np.searchsorted(ascending, near[0], "right") :]
        return float(near[0] - (following[0] - near[0]) / 2 if len(following) else near[0]), 0.0
    # The cut lies about one gap beyond the last RT that passed it.
    reach = near[_NEAREST] - near[0]
    return float(near[0] - reach / _NEAREST), reach / (near[-1] - near[0])
