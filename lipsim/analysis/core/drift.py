"""Slow changes of a unit's rate over the session, which would read as variance between trials."""

import warnings
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lipsim._support.jit import kernel
from lipsim._support.messages import plural

from .counting import CountBlock, Counts
from .grouping import Groups, group_rows, ratio, trial_clusters
from .moments import bin_sums, summed_residuals

Detrend: TypeAlias = bool | int | None

_SCALES = 6  # Drift is sought between the halves of a session, the halves of its halves, and so on.
_FALSE_ALARMS = 0.01  # The chance that a steady recording is called drifting, by units and again by areas.
_USUAL_STRETCHES = 20
_TRIALS_IN_A_STRETCH = 3  # Each stretch's mean costs a degree of freedom, so this leaves two thirds.
_FINER = 8  # What a sudden step leaves behind falls in proportion to the stretch that holds it.
_NEIGHBOURS = 2  # On each side of a trial.
_MOST_VALUES = 10_000_000  # It bounds the memory that the stretches' sums take.

# The rows of `of_units` and `of_areas` in `_add_contrasts`. A unit's running sum is of signed residuals in the
# present part, and an area's is of evidence on the present trial.
_TOTAL, _SQUARES, _RUNNING, _SIGN = range(4)
# The columns of `progress`: a unit's trains in all, those seen, those seen when its place may change, and that place.
_TRAINS, _SEEN, _NEXT_MOVE, _PLACE = range(4)
# The columns of `of_cells` after the sum of signs at each scale: the place of the last train, and the trains in all.
_CELL_PLACE, _CELL_TRAINS = _SCALES, _SCALES + 1


class DriftWarning(UserWarning):
    """Some units' rates change slowly over the session, and `detrend` left that in."""


class Remainder(NamedTuple):
    """The drift that is left within stretches, which the trials of other conditions reveal.

    gain: [train], the share by which the unit's rate is above its mean on those trials nearby.
    own, shared: [cell], the variance that this adds, and the part that the unit's pool shares, over the
        squared mean.
    """

    gain: np.ndarray
    own: np.ndarray
    shared: np.ndarray


class Drift(NamedTuple):
    """Which `units` drift, and `notes` that say what was done about it.

    `sums` are the `bin_sums` of the cells, where those were left whole.
    """

    units: np.ndarray
    notes: list[str]
    remainder: Remainder | None = None
    sums: np.ndarray | None = None


def detrended(
    counts: Counts, cells: Groups, detrend: Detrend, each: int, ranks: bool = False
) -> tuple[Groups, Drift]:
    """Cut cells (a unit in a condition) into stretches of the session, so that each has its own mean removed.

    detrend: None makes as many stretches as the drift calls for, and none if the rates are steady. True
        makes 20, and False none.
    each: the values that the analysis keeps for a cell, which limits the stretches.
    ranks: the analysis cannot subtract the `Remainder`, so it gets none, but far shorter stretches.

    Every unit gets the same number, because two units' residuals must be taken over the same trials.
    """
    if detrend is not None and (not isinstance(detrend, int | np.integer) or detrend < 0):
        raise ValueError(f"detrend must be None, True, False or a number of stretches, not {detrend!r}")
    if detrend:
        cells = _split(counts, cells, _USUAL_STRETCHES if detrend is True else detrend)
    sums = bin_sums(counts, cells)
    drifting, stretches = _find_drift(counts, cells, sums)
    if stretches == 1:
        return cells, Drift(drifting, [], sums=sums)
    where = f"in {plural(drifting.sum(), 'unit')} of {len(drifting):,}" if drifting.any() else "a little"
    found = f"The rate drifts over the session {where}"
    if detrend is not None:
        note = f"{found}, which is left in the result; leave out `detrend` to remove it."
        if drifting.any():
            warnings.warn(note, DriftWarning, stacklevel=5)
        return cells, Drift(drifting, [note])
    ranks |= counts.continuous  # The remainder is a gain on a rate, and a signal may have any zero.
    room = max(_MOST_VALUES // (each * len(cells)), 1)
    parts = _split(counts, cells, min(stretches * (_FINER if ranks else 1), room))
    remainder = None if ranks else _remainder(counts, parts, _nearby(counts, cells, sums))
    note = f"{found}, so each trial is compared with those near it in time."
    return parts, Drift(drifting, [note], remainder)


def steady_stretches(counts: Counts, cells: Groups) -> tuple[np.ndarray, int]:
    """The units that drift, and the number of stretches of a session within which the rates are steady."""
    return _find_drift(counts, cells, bin_sums(counts, cells))


def session_order(trials: pd.DataFrame) -> np.ndarray:
    """The trials' rows in order of time: by `clock_zero` within a session if that is known."""
    if "clock_zero" not in trials:
        return np.arange(len(trials))
    session = pd.factorize(trials["session"])[0] if "session" in trials else np.zeros(len(trials))
    return np.lexsort((trials["clock_zero"], session))


def _in_order(counts: Counts, rows: np.ndarray, label: np.ndarray) -> np.ndarray:
    """These trains, sorted by their label and then by time."""
    when = np.argsort(session_order(counts.trials))[counts.trial[rows]]
    return rows[np.lexsort((when, label[rows]))]


def _split(counts: Counts, cells: Groups, most: int) -> Groups:
    first, last = counts.valid_range
    counted = np.flatnonzero((last > first)[counts.trial])
    size = np.bincount(cells.index[counted], minlength=len(cells))
    stretches = np.ceil(size / _TRIALS_IN_A_STRETCH).clip(1, most).astype(int)
    rows = _in_order(counts, counted, cells.index)
    cell = cells.index[rows]
    rank = np.arange(len(rows)) - (size.cumsum() - size)[cell]
    index = (stretches.cumsum() - stretches)[cells.index]
    index[rows] += rank * stretches[cell] // size[cell]
    table = cells.table.iloc[np.repeat(np.arange(len(cells)), stretches)]
    return Groups(index.astype(np.int32), table.reset_index(drop=True))


def _residuals(counts: Counts, cells: Groups, sums: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """The excess of spikes in each train's valid bins over its cell's mean, or NaN with no valid bin.

    Single precision is enough to test for drift, and halves the largest array of an analysis.
    """
    mean = ratio(sums[1], sums[0], 0)
    ones = np.ones(mean.shape)
    residual: np.ndarray = np.empty(len(counts.trial), dtype)

    def fill(block: CountBlock) -> None:
        found = summed_residuals(block, cells.index, mean, ones)
        residual[block.rows] = np.where(block.last > block.first, found, np.nan)

    list(counts.mapped(fill))
    return residual


def _totals(counts: Counts, cells: Groups, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each train's residual, and the spikes that its cell's mean puts in its valid bins."""
    so_far = np.pad(ratio(sums[1], sums[0], 0).cumsum(1), [(0, 0), (1, 0)])
    first, last = counts.valid_range
    expected = so_far[cells.index, last[counts.trial]] - so_far[cells.index, first[counts.trial]]
    return _residuals(counts, cells, sums, float), expected


def _nearby(counts: Counts, cells: Groups, of_cells: np.ndarray) -> np.ndarray:
    """The sums [2, train] of its unit's residual and expected spikes on nearby trials of other conditions."""
    residual, expected = _totals(counts, cells, of_cells)
    rows = _in_order(counts, np.flatnonzero(~np.isnan(residual)), counts.unit)
    sums = np.zeros((2, len(residual)))
    for step in range(1, _NEIGHBOURS + 1):
        early = rows[:-step]
        late = rows[step:]
        related = (counts.unit[early] == counts.unit[late]) & (cells.index[early] != cells.index[late])
        for own, other in ((early[related], late[related]), (late[related], early[related])):
            sums[0, own] += residual[other]
            sums[1, own] += expected[other]
    return sums


def _remainder(counts: Counts, parts: Groups, nearby: np.ndarray) -> Remainder:
    """A residual shares drift with those of nearby trials, but not noise, so their product measures the drift."""
    residual, expected = _totals(counts, parts, bin_sums(counts, parts))
    size = parts.total(~np.isnan(residual))
    scale = ratio(size, (size - 1) * parts.total(expected), 0)
    pools = group_rows(counts.units, ["area", "target"])
    cluster = trial_clusters(counts.trial, pools.index[counts.unit], len(pools))[0]
    partners = [np.bincount(cluster, sums)[cluster] - sums for sums in nearby]
    gain = ratio(nearby[0], nearby[1], 0)
    own = parts.total(np.nan_to_num(residual) * gain)
    shared = parts.total(np.nan_to_num(residual) * ratio(partners[0], partners[1].round(9), 0))
    return Remainder(gain, scale * own, scale * shared)


def _find_drift(counts: Counts, cells: Groups, sums: np.ndarray) -> tuple[np.ndarray, int]:
    """The units that drift, and the number of stretches that follows the fastest drift found.

    Each unit is tested alone, and each area as a whole, as drift too weak to see in one unit adds up.
    """
    areas = group_rows(counts.units, ["area"])
    of_units = np.zeros((len(areas.index), 4, _SCALES))
    of_areas = np.zeros((len(areas), 3, _SCALES))
    state = (np.zeros((len(areas.index), 4), np.int64), np.zeros((len(cells), _SCALES + 2)))
    trains = (_residuals(counts, cells, sums), counts.unit, cells.index)
    _add_contrasts(trains, counts.begin, session_order(counts.trials), areas.index, state, of_units, of_areas)
    in_units = _significant(of_units)
    scales = np.flatnonzero(in_units.any(0) | _significant(of_areas).any(0))
    # Scale s compares 2^(s + 1) parts. Twice as many also catch what was just too weak to detect.
    return in_units.sum(1) > 0, 4 << int(scales[-1]) if len(scales) else 1


def _significant(sums: np.ndarray) -> np.ndarray:
    total = sums[:, _TOTAL]
    squares = sums[:, _SQUARES]
    return total > -ndtri(_FALSE_ALARMS / total.size) * np.sqrt(squares)


@kernel
def _add_contrasts(
    trains: tuple[np.ndarray, np.ndarray, np.ndarray],
    begin: np.ndarray,
    order: np.ndarray,
    area: np.ndarray,
    state: tuple[np.ndarray, np.ndarray],
    of_units: np.ndarray,
    of_areas: np.ndarray,
) -> None:
    """Sum each trial's evidence of drift at each scale, and its square, for each unit and for each area.

    Scale s cuts a unit's trials into 2^s parts, and flips the sign of the residuals in the second half of
    each. The evidence is a residual times the sum of those before it in its part. Without drift that has a
    mean of zero and is uncorrelated between trials, whatever the units share within a trial.

    A cell's n residuals add up to zero, so one of size r makes each other one −r/(n − 1) on average. That is
    taken out of the sum. It would pass for drift where conditions come in balanced blocks.

    All arrays that are written to start as zeros.
    """
    residual, unit, cell = trains
    progress, of_cells = state
    for row in range(len(residual)):
        valid = residual[row] == residual[row]
        progress[np.uint64(unit[row]), _TRAINS] += valid
        of_cells[np.uint64(cell[row]), _CELL_TRAINS] += valid
    for trial in order:
        for row in range(np.uint64(begin[trial]), np.uint64(begin[trial + 1])):
            value = np.float64(residual[row])
            if value != value:
                continue
            u = np.uint64(unit[row])
            c = np.uint64(cell[row])
            a = np.uint64(area[u])
            place = progress[u, _PLACE]  # Its binary digits say which half, at each scale.
            if progress[u, _SEEN] >= progress[u, _NEXT_MOVE]:
                place = (progress[u, _SEEN] << _SCALES) // progress[u, _TRAINS]
                for scale in range(_SCALES):
                    of_units[u, _RUNNING, scale] *= (place ^ progress[u, _PLACE]) >> (_SCALES - scale) == 0
                    of_units[u, _SIGN, scale] = 1 - 2 * (place >> (_SCALES - scale - 1) & 1)
                progress[u, _NEXT_MOVE] = (place + 1) * progress[u, _TRAINS] >> _SCALES
                progress[u, _PLACE] = place
            progress[u, _SEEN] += 1
            changed = place ^ np.int64(of_cells[c, _CELL_PLACE])
            if changed:
                for scale in range(_SCALES):
                    of_cells[c, scale] *= changed >> (_SCALES - scale) == 0
                of_cells[c, _CELL_PLACE] = place
            echo = value / max(of_cells[c, _CELL_TRAINS] - 1, 1.0)
            for scale in range(_SCALES):
                sign = of_units[u, _SIGN, scale]
                evidence = sign * value * (of_units[u, _RUNNING, scale] + echo * of_cells[c, scale])
                of_cells[c, scale] += sign
                of_units[u, _RUNNING, scale] += sign * value
                of_units[u, _TOTAL, scale] += evidence
                of_units[u, _SQUARES, scale] += evidence * evidence
                of_areas[a, _RUNNING, scale] += evidence
        for each in range(len(of_areas)):
            for scale in range(_SCALES):
                evidence = of_areas[each, _RUNNING, scale]
                of_areas[each, _TOTAL, scale] += evidence
                of_areas[each, _SQUARES, scale] += evidence * evidence
                of_areas[each, _RUNNING, scale] = 0.0
