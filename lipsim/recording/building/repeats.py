"""Spikes that are listed twice.

A neuron cannot fire twice at one instant, but rounding can put two spikes on one tick of a clock. That
happens about half as often as it puts them on neighbouring ticks, which tells chance from copies.
"""

import numpy as np

from ..ragged import Spikes

_BEYOND_CHANCE = 20
"""Repeats beyond those that the neighbours account for."""
_FINE = 100
"""Microseconds. The tick of a clock that samples at over 10 kHz."""
_BIN = 2000
"""Microseconds. Times on a grid this coarse are bins, and a bin can hold a whole burst."""


def without_repeats(spikes: Spikes, n_units: int) -> Spikes:
    """The trains with each time once, in the units whose repeats chance cannot explain."""
    times = spikes.times
    same = times[1:] == times[:-1]
    if np.count_nonzero(same) < _BEYOND_CHANCE:
        return spikes
    from ..spike_checks import count_repeats  # Numba is loaded only once there are repeats to count.

    found = count_repeats(spikes.unit, spikes.count, times, n_units)
    shortest, repeats, neighbours, off_grid, unpaired = found
    # Where the shortest interval is no tick of the clock, the unit never fires on neighbouring ticks.
    is_tick = off_grid <= neighbours / 10
    # Simulated intervals can pile up at zero. A fine clock has so few neighbours that it can allow for more.
    chance = is_tick * neighbours * np.where(shortest < _FINE, 20, 2)
    excess = np.where(is_tick & (shortest >= _BIN), 0, repeats - chance)
    excess[unpaired == 0] = repeats[unpaired == 0]  # Every spike has a twin, which no rounding explains.
    if max(excess.max(), excess.sum()) < _BEYOND_CHANCE:
        return spikes
    later = np.flatnonzero(same) + 1
    train = np.searchsorted(spikes.offsets, later, "right") - 1
    copy = (later > spikes.offsets[train]) & (excess[spikes.unit[train]] > 0)
    count = spikes.count - np.bincount(train[copy], minlength=len(spikes)).astype(np.int32)
    return Spikes(spikes.trial, spikes.unit, count, np.delete(times, later[copy]))
