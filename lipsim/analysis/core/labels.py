"""Keep a user's columns apart from those that analyses make, whatever they are called."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from typing import ParamSpec, TypeVar

import pandas as pd

from lipsim.recording import Recording
from lipsim.recording.trials import RESULT_COLUMNS

from .grouping import CONDITIONS, OWN_LABELS, Columns, Grouped, known_columns, labelled_trials
from .needs import require_recording

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")

# These mean the same in a recording and in a result.
_STANDARD = (*RESULT_COLUMNS, *CONDITIONS, "duration", "subject", "session")


def set_aside(rec: Recording, by: Columns) -> tuple[Recording, list[str]]:
    """The recording and `by`, with the prefix by_ on any trial column that is named like a label such as `side`."""
    return Recording.assemble(labelled_trials(rec), rec.units, rec.spikes, rec.events), known_columns(rec, by)


def with_aliases(rec: Recording, names: list[str]) -> Recording:
    """The recording with a copy of each of these columns, called by_<name>."""
    trials = rec.trials.assign(**{f"by_{name}": rec.trials[name] for name in names if name in rec.trials})
    units = rec.units.assign(**{f"by_{name}": rec.units[name] for name in names if name not in rec.trials})
    return Recording.assemble(trials, units, rec.spikes, rec.events)


def any_labels(analysis: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    """Let an analysis of `rec` be split `by` columns of any name.

    It sees them with the prefix by_. Its tables keep that prefix only where they use the name themselves.
    """
    signature = inspect.signature(analysis)

    @functools.wraps(analysis)
    def labelled(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Found:
        call = signature.bind(*args, **kwargs)
        rec = call.arguments["rec"]
        by = call.arguments.get("by")
        require_recording(rec)
        names = [by] if isinstance(by, str) else list(() if by is None else by)
        own = [name for name in names if name in rec.trials and name not in _STANDARD]
        own += [name for name in names if name in rec.units and name not in ("area", "target", *_STANDARD)]
        if not own:
            return analysis(*args, **kwargs)
        call.arguments["rec"] = with_aliases(rec, own)
        call.arguments["by"] = [f"by_{name}" if name in own else name for name in names]
        return _renamed(analysis(*call.args, **call.kwargs), own)

    return labelled


def _renamed(result: Found, own: list[str]) -> Found:
    parts = {field.name: getattr(result, field.name) for field in fields(result)}  # type: ignore[arg-type]
    taken = {column for part in parts.values() if isinstance(part, pd.DataFrame) for column in part}
    names = {f"by_{name}": name for name in own if name not in (*taken, *OWN_LABELS)}
    for field, part in parts.items():
        if isinstance(part, pd.DataFrame):
            parts[field] = part.rename(columns=names)
        elif isinstance(part, Grouped):
            parts[field] = replace(part, groups=part.groups.rename(columns=names))
        elif field == "by":
            parts[field] = [names.get(name, name) for name in part]
    return replace(result, **parts)  # type: ignore[type-var]
