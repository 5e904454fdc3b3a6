"""Any analysis of one window, in windows that slide along the trial."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.tables import Result
from lipsim.recording import Recording

from .across import estimate_columns
from .censoring import Limit
from .counting import bin_ahead, single_bin
from .memory import remembering
from .needs import Columns, NotApplicable, require_spikes
from .results import GroupedTables, beside
from .windows import Window, check_window, possible_width, usual_window

_MOST_WINDOWS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Sliding(GroupedTables):
    """The analysis's `table`, with the centre of each window as `time`. `value` names its estimate."""

    align: str
    width: float
    value: str
    table: pd.DataFrame

    def headline(self) -> str:
        return f"{self.value} in windows of {self.width:g} s, aligned to {self.align}"


def sliding(
    analysis: Callable[..., Result],
    rec: Recording,
    *,
    by: Columns = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float = 0.1,
    step: float = 0.05,
    since: Limit = "default",
    until: Limit = "default",
) -> Sliding:
    """Run `analysis(counts, by=by)` on windows of `width` seconds that begin every `step`, within `window`.

    It suits `choice_probability`, `neurometric`, `noise_correlation` and `fano`. The window is by default
    the first 0.6 s of the stimulus, and trials are censored as in `choice_probability`. A window to which the
    analysis does not apply is left out. Windows that overlap share spikes, so their errors are not independent.

    >>> over_time = sliding(ls.analysis.choice_probability, rec, window=(0.1, 0.4))
    >>> over_time.to_frame()["time"].unique().tolist()
    [0.15, 0.2, 0.25, 0.3, 0.35]
    """
    require_spikes(rec)
    start, stop = check_window(usual_window(align, window, (0.0, 0.6)))
    if not (0 < width <= stop - start + 5e-7 and (stop - start) / _MOST_WINDOWS <= step):
        raise ValueError(
            f"Give a width that fits in the window, and a step that makes at most {_MOST_WINDOWS:,} of them, "
            f"both in seconds; not {width!r} and {step!r}"
        )
    step = possible_width(rec, step)
    rec = remembering(rec)
    common = math.gcd(round(step * 1e6), round(width * 1e6)) / 1e6
    if 4 * common >= step:  # The windows are then sums of a few bins, which are counted together.
        bin_ahead(rec, align, (start, stop), common)
    tables = []
    reason = None
    for begin in np.round(np.arange(start, stop - width + 1e-6, step), 6):
        counts = single_bin(rec, align, (begin, round(begin + width, 6)), None, since, until)
        try:
            table = analysis(counts, by=by).to_frame()
        except NotApplicable as error:
            reason = reason or error
            continue
        if "time" in table and np.allclose(pd.to_numeric(table["time"], "coerce"), counts.time[0]):
            table = table.drop(columns="time")
        labels, value, _ = estimate_columns(table)
        estimates = table.drop(columns=labels)
        estimates.insert(0, "time", counts.time[0])
        tables.append(beside(table[labels], estimates))
    if not tables:
        raise NotApplicable(str(reason))
    names = list(tables[0])[: len(labels)]
    stacked = pd.concat(tables).sort_values([*names, "time"], ignore_index=True)
    return Sliding(names, align, counts.width, value, stacked)
