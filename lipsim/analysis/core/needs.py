"""What an analysis needs from a recording."""

from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from lipsim._support.messages import suggest
from lipsim.recording import Recording
from lipsim.recording.trials import check_spike_times

Columns: TypeAlias = str | Sequence[str] | None


class NotApplicable(ValueError):
    """The recording lacks what an analysis needs. A report lists the analysis as left out, with this text."""


def require_recording(rec: object) -> None:
    if not isinstance(rec, Recording):
        raise ValueError(
            f"This analysis takes a Recording, not {type(rec).__name__}; see ls.load and ls.Recording"
        )


def require(trials: pd.DataFrame, *columns: str) -> None:
    """Refuse a table in which any of these columns is absent or empty."""
    for name in columns:
        if name not in trials or trials[name].array.isna().all():
            raise NotApplicable(f"This analysis needs the trial column {name!r}, which is absent or empty")


def column_list(columns: Columns, known: Sequence[str]) -> list[str]:
    """The argument `by` or `within` as a list of names, each of them known."""
    names = [] if columns is None else [columns] if isinstance(columns, str) else list(columns)
    for name in names:
        if name not in known:
            raise ValueError(f"There is no column {name!r} to group by; {suggest(name, known)}")
    return list(dict.fromkeys(names))


def require_spikes(rec: Recording) -> None:
    require_recording(rec)
    if not len(rec.spikes):
        raise NotApplicable("This analysis needs spikes, and the recording has none")


def require_spike_times(rec: Recording, what: str = "This analysis") -> None:
    require_spikes(rec)
    check_spike_times(rec.trials, what, NotApplicable)
