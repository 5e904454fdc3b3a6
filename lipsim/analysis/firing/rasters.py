"""One unit's spikes, trial by trial."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.messages import plural
from lipsim._support.tables import Result
from lipsim.recording import Recording

from ..core.censoring import alignment
from ..core.grouping import group_trains, known_columns
from ..core.needs import Columns, NotApplicable, require_spike_times
from ..core.results import beside
from ..core.windows import Window, check_window


@dataclass(frozen=True, repr=False, eq=False)
class Raster(Result):
    """`rows` has each row's trial, its `by` labels, and its stim_on and response in seconds from `align`.

    `row` and `time` place each spike.
    """

    unit: int
    align: str
    window: Window
    by: list[str]
    rows: pd.DataFrame
    row: np.ndarray
    time: np.ndarray

    def headline(self) -> str:
        return f"Unit {self.unit} on {plural(len(self.rows), 'trial')}, aligned to {self.align}"

    def to_frame(self) -> pd.DataFrame:
        """A row for each spike."""
        labels = self.rows[["trial", *self.by]].iloc[self.row]
        return beside(labels, pd.DataFrame({"row": self.row, "time": self.time}))


def raster(
    rec: Recording,
    unit: int = 0,
    align: str = "stim_on",
    window: Window = (-0.1, 1.2),
    *,
    by: Columns = None,
    most: int | None = None,
) -> Raster:
    """One unit's spike times in the half-open `window` around `align`, without censoring.

    Rows are the trials on which the unit was recorded and the event happened, silent ones included,
    sorted by `by` (as in `psth`) and then by RT. `most` keeps that many, evenly spaced through the session.

    >>> len(raster(rec, unit=3, by="side", most=80).rows)
    80
    """
    window = check_window(window)
    require_spike_times(rec, "A raster")
    zero, _ = alignment(rec, align, None, None)
    names = known_columns(rec, by)
    if unit not in range(len(rec.units)):
        raise ValueError(f"unit must be a row of the units, from 0 to {len(rec.units) - 1}, not {unit!r}")
    trials = rec.spikes.trial[rec.spikes.unit == unit]
    trials = trials[np.isfinite(zero[trials])]
    if not len(trials):
        raise NotApplicable(f"Unit {unit} was recorded on no trial with a time for {align!r}")
    if most is not None and len(trials) > most:
        trials = trials[np.linspace(0, len(trials) - 1, most).round().astype(int)]
    shown = rec.select(trials=trials, units=[unit])
    groups = group_trains(shown, ["area", *names])
    order = np.lexsort((shown.trials.get("rt", trials), groups.index))
    events = shown.trials.filter(["stim_on", "response"]).sub(zero[trials] / 1e6, axis=0)
    rows = beside(groups.table[names].iloc[groups.index], events.assign(trial=trials))
    time = shown.spikes.times - np.repeat(zero[trials], shown.spikes.count)
    row = np.repeat(np.argsort(order), shown.spikes.count)
    inside = (time >= np.rint(window[0] * 1e6)) & (time < np.rint(window[1] * 1e6))
    rows = rows.iloc[order].reset_index(drop=True)
    return Raster(unit, align, window, list(rows)[: len(names)], rows, row[inside], time[inside] / 1e6)
