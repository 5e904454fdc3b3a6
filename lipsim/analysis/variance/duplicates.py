"""Units that share spikes, as when one neuron is picked up on two channels."""

from functools import cached_property

import numpy as np
import pandas as pd

from lipsim._support.jit import kernel
from lipsim._support.messages import plural
from lipsim.recording import Recording, Spikes

from ..core.grouping import group_rows, ratio, tally
from ..core.memory import memory_of
from ..core.needs import NotApplicable, require_spike_times
from ..core.windows import finest_width

_TOLERANCE = 500  # Two spikes within this many microseconds coincide,
_SHIFT = 3000  # and two that are this far apart show how often that happens by chance.
_ENOUGH_SPIKES = 2000  # For a typical unit. Larger recordings are sampled,
_MOST_SPIKES = 400_000  # and more thinly if so many units fire together that the pairs would take seconds.
_LEAST_SHARE = 0.03  # Beyond twice the pool's usual synchrony.
_CERTAIN_SHARE = 0.4  # Distinct neurons do not fire together this often.
_FEWEST_PAIRS = 6
_ASSUMED_SYNCHRONY = 0.1  # For a pool with too few pairs to show its own.
_MOST_PAIRS = 50_000_000
_NO_PAIRS = pd.DataFrame(columns=["unit", "other", "together", "chance", "spikes", "share"], dtype=int)


def shared_spikes(rec: Recording) -> pd.DataFrame:
    """The pairs of units that share spikes: a row for each, with `unit`, `other` and `share`.

    `unit` is the one with fewer spikes, so leaving out every `unit` leaves no such pair. `share` is the
    fraction of its spikes that fall within 0.5 ms of one of `other`'s, beyond chance.

    Neurons with a common input fire together too, but they do so with all their neighbours. So a pair is listed
    if its coincidences are twice those of chance, and its share is over 40% or well above that of other
    pairs with the same areas and targets. With fewer than six such pairs, it must be over 23%.

    >>> distinct = rec.select(units=~rec.units.index.isin(shared_spikes(rec)["unit"]))
    """
    require_spike_times(rec, "Finding shared spikes")
    pairs = _coincidences(rec)
    listed = _beyond(pairs, _LEAST_SHARE)
    if listed.any():
        pool = group_rows(rec.units, ["area", "target"]).index
        ends = np.sort(pool[pairs[["unit", "other"]].to_numpy()], axis=1)
        alike = pairs["share"].groupby([ends[:, 0], ends[:, 1]])
        # Above the median, in case two opposed pools of unknown target count as one.
        usual = alike.transform("quantile", 2 / 3, interpolation="lower").clip(lower=0)
        usual = usual.where(alike.transform("size") >= _FEWEST_PAIRS, _ASSUMED_SYNCHRONY)
        listed = _beyond(pairs, np.minimum(2 * usual + _LEAST_SHARE, _CERTAIN_SHARE))
    return pairs.loc[listed, ["unit", "other", "share"]].sort_values(["unit", "other"], ignore_index=True)


def known_shared_spikes(rec: Recording) -> pd.DataFrame:
    """As `shared_spikes`, but with no pair where there are no spike times to tell."""
    if finest_width(rec):
        return pd.DataFrame({"unit": [], "other": [], "share": []}).astype({"unit": int, "other": int})
    return shared_spikes(rec)


def _beyond(pairs: pd.DataFrame | dict[str, np.ndarray], share: float | pd.Series) -> pd.Series:
    """The pairs that clearly coincide on more than this share of spikes, and twice as often as by chance."""
    most = np.maximum(pairs["chance"] + share * pairs["spikes"], 2 * pairs["chance"])
    # The square root of a count has a standard error of ½, and the limit is passed by four of them.
    return np.sqrt(pairs["together"]) > np.sqrt(most) + 2


def describe_shared(shared: pd.DataFrame) -> list[str]:
    """A sentence on the result of `shared_spikes`, or none if that is empty."""
    if shared.empty:
        return []
    named = [f"{row.unit} and {row.other} ({row.share:.0%})" for row in shared.head(5).itertuples()]
    listed = ", ".join(named) + ", …" * (len(shared) > 5)
    return [
        f"Units share spikes in {plural(len(shared), 'pair')}, which no estimate between units uses: {listed}."
    ]


def _coincidences(rec: Recording) -> pd.DataFrame:
    """For each two units that ever fire close together: how often they do, and would by chance.

    It is empty if no pair stands out even against steady rates, which saves most of the work for many units.
    """
    memory = memory_of(rec)
    sample = memory.coincidences = memory.coincidences or _Sample(rec)
    if not sample.trials.any():
        return _NO_PAIRS
    length = (rec.trials["stop"] - rec.trials["start"]).to_numpy()[sample.trials] * 1e6
    recorded = np.bincount(sample.spikes.unit, length[sample.spikes.trial], len(sample.fired))
    steady = 2 * _TOLERANCE * ratio(sample.fired, recorded, 0)
    likely = sample.likely
    chance = likely["spikes"] * steady[likely["other"]]
    return sample.table if _beyond(likely | {"chance": chance}, _LEAST_SHARE).any() else _NO_PAIRS


class _Sample:
    """The `spikes` of some `trials` with several units, and their coincidences, each counted when first needed."""

    def __init__(self, rec: Recording) -> None:
        spikes = rec.spikes
        units = len(rec.units)
        trains = tally(spikes.trial, len(rec.trials))
        self._totals = totals = tally(spikes.unit, units, spikes.count * (trains > 1)[spikes.trial])
        wanted = min(_ENOUGH_SPIKES, _MOST_SPIKES / trains.max())
        step = max(int(np.median(totals[totals > 0]) / wanted), 1) if totals.any() else 1
        self.trials = chosen = np.zeros(len(trains), bool)
        chosen[np.flatnonzero(trains > 1)[::step]] = True
        # Units are sorted within a trial, and a session's are neighbours, so a band of the matrix is enough.
        ends = trains.cumsum()[chosen]
        band = (spikes.unit[ends - 1] - spikes.unit[ends - trains[chosen]]).max(initial=0) + 1
        if units * int(band) > _MOST_PAIRS:
            raise NotApplicable(f"{units:,} units are too many to check for shared spikes; select fewer")
        self.spikes = spikes.take(chosen, np.ones(units, bool))
        self.fired = np.bincount(self.spikes.unit, self.spikes.count, units)
        self._together = _count_pairs(self.spikes, (units, band), shifted=False)

    def _pairs(self, found: np.ndarray) -> dict[str, np.ndarray]:
        low, apart = np.divmod(found, self._together.shape[1])
        high = low + apart
        sparser = np.where(self._totals[low] < self._totals[high], low, high)
        columns = {"unit": sparser, "other": low + high - sparser, "together": self._together.ravel()[found]}
        return columns | {"spikes": self.fired[sparser]}

    @cached_property
    def likely(self) -> dict[str, np.ndarray]:
        """The pairs that coincide often enough to be listed, whatever chance explains."""
        fewest = self.fired[self.fired > 0].min(initial=1e9)
        return self._pairs(np.flatnonzero(self._together > (np.sqrt(_LEAST_SHARE * fewest) + 2) ** 2))

    @cached_property
    def table(self) -> pd.DataFrame:
        shifted = _count_pairs(self.spikes, self._together.shape, shifted=True)
        found = np.flatnonzero(self._together | shifted)
        pairs = self._pairs(found) | {"chance": shifted.ravel()[found] / 2}  # Either unit may lead.
        return pd.DataFrame(
            pairs | {"share": (pairs["together"] - pairs["chance"]) / pairs["spikes"]}, copy=False
        )


def _count_pairs(sample: Spikes, shape: tuple[int, ...], shifted: bool) -> np.ndarray:
    """The pairs of spikes that coincide, or else lie `_SHIFT` apart, as [lower unit, units apart]."""
    counts = np.zeros(shape, np.int32)
    for rows, times in sample.blocks():
        # Trials are laid end to end, far enough apart for no pair to span two.
        trial = sample.trial[rows].astype(np.int64) - sample.trial[rows.start]
        clock = np.repeat(trial << 33, sample.count[rows]) + times
        order = np.argsort(clock)
        clock = clock[order]
        gaps = np.diff(clock)
        # On a coarse clock, chance is measured one tick away.
        lag = max(_SHIFT, int(gaps[gaps > _TOLERANCE].min(initial=1 << 32))) if shifted else 0
        _tally_pairs(clock, np.repeat(sample.unit[rows], sample.count[rows])[order], lag, counts)
    counts[:, 0] = 0  # A unit is no pair with itself.
    return counts


@kernel
def _tally_pairs(clock: np.ndarray, unit: np.ndarray, lag: int, counts: np.ndarray) -> None:
    """Add the pairs of sorted spikes that lie `lag` apart to counts[low, apart]."""
    begin = 0
    for i in range(len(clock)):
        begin = max(begin, i + 1)
        while begin < len(clock) and clock[begin] < clock[i] + lag - _TOLERANCE:
            begin += 1
        j = np.uint64(begin)
        while j < len(clock) and clock[j] <= clock[i] + lag + _TOLERANCE:
            counts[np.uint32(min(unit[i], unit[j])), np.uint32(abs(unit[i] - unit[j]))] += 1
            j += np.uint64(1)
