"""Spike history that changes when a unit fires, but not how often.

A unit's intensity is drive × history[window], where the window is that of the time since its last spike (Kass &
Ventura 2001). The drive is whatever gives the unit's rate as its mean rate.
"""

import numpy as np

from lipsim.model.neurons import HISTORY_EDGES

LOG_RATES = np.linspace(np.log(1e-3), np.log(2e3), 146)
"""The rates at which `log_drives` is tabulated."""

_LEAST_FACTOR = 1e-3  # So that every rate has a drive.
_LOG_DRIVES = np.linspace(-14, 17, 311)


def mean_interval(intensities: np.ndarray, edges: np.ndarray = HISTORY_EDGES) -> np.ndarray:
    """The mean time between spikes, given the intensity in each window along the last axis."""
    expected = intensities * np.append(np.diff(edges), np.inf)
    before = np.insert(expected[..., :-1].cumsum(axis=-1), 0, 0, axis=-1)
    return (np.exp(-before) * -np.expm1(-expected) / intensities).sum(axis=-1)


def scaled(history: np.ndarray) -> np.ndarray:
    """Factors [unit, window] whose largest is 1 and smallest above 0. Only their ratios matter."""
    return np.maximum(history / history.max(axis=1, keepdims=True), _LEAST_FACTOR)


def log_drives(history: np.ndarray, edges: np.ndarray = HISTORY_EDGES) -> np.ndarray:
    """[unit, rate]: the log of the drive that gives each of LOG_RATES, for `scaled` factors."""
    reached = -np.log(mean_interval(np.exp(_LOG_DRIVES)[:, None] * history[:, None], edges))
    return np.array([np.interp(LOG_RATES, rates, _LOG_DRIVES) for rates in reached])
