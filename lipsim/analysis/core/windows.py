"""The windows and widths of bins that analyses use by default, and those that a recording allows."""

import warnings
from typing import TypeAlias

import numpy as np

from lipsim.recording import Recording
from lipsim.recording.clock import CLOCK_LIMIT
from lipsim.recording.trials import binned_widths

from .censoring import event_times

Window: TypeAlias = tuple[float, float]

WINDOW = (0.19, 0.55)  # Six bins from when the evidence reaches LIP, as in Churchland and others (2011).
WIDTH = 0.06
_BEFORE_RESPONSE = (-0.6, 0.0)


def check_window(window: Window) -> Window:
    if np.shape(window) != (2,) or not window[0] < window[1]:
        raise ValueError(f"window must be (start, stop) in seconds, with start first, not {window!r}")
    if max(-window[0], window[1]) > 2 * CLOCK_LIMIT:
        raise ValueError(f"The window {window} is longer than any trial can be; give it in seconds")
    return float(window[0]), float(window[1])


def usual_window(align: str, window: Window | None, usual: Window) -> Window:
    """The window that was given, or else the analysis's own, unless it is aligned to the response."""
    if window is not None:
        return window
    return _BEFORE_RESPONSE if align == "response" else usual


def finest_width(rec: Recording) -> float:
    """The narrowest bins that the recording can be counted in, in seconds: 0 with spike times."""
    widths = binned_widths(rec.trials)
    return int(np.lcm.reduce(widths)) / 1e6 if len(widths) else 0.0


def possible_width(rec: Recording, width: float) -> float:
    """The width nearest to this one that the recording can be counted in."""
    finest = finest_width(rec)
    return round(finest * max(round(width / finest), 1), 6) if finest else width


def on_grid(
    rec: Recording, align: str, start: float, stop: float, width: float | None
) -> tuple[float, float, float]:
    """The start, stop and width nearest to these whose edges are those of the recording's own bins."""
    asked = stop - start if width is None else width
    if not asked > 0:
        return start, stop, asked
    possible = possible_width(rec, asked)
    if abs(possible / asked - 1) > 1e-3:  # A frame of 1/30 s is no whole number of microseconds.
        warnings.warn(
            f"The data came in bins of {finest_width(rec):g} s, so bins of {possible:g} s stand in for {asked:g} s.",
            stacklevel=5,
        )
    step = round(finest_width(rec) * 1e6)
    shifts = (event_times(rec.trials, "start") - event_times(rec.trials, align) - np.rint(start * 1e6)) % step
    shifts = np.unique(shifts[~np.isnan(shifts)])
    # An event that falls anywhere within the bins has no such edges. Each trial then gives its nearest bins.
    shift = ((shifts[0] + step / 2) % step - step / 2) / 1e6 if len(shifts) == 1 else 0.0
    length = possible if width is None else max(stop - start, possible)
    return round(start + shift, 6), round(start + shift + length, 6), possible
