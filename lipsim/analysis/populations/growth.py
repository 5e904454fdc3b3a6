"""How a population signal spreads across trials, beside what diffusion predicts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import as_text, estimate_row
from lipsim.recording import Recording
from lipsim.theory.processes import Diffusion, correlation

from ..core.decisions import labelled_trials
from ..core.grouping import half_remain
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables, by_group
from ..core.windows import Window, check_window
from ..variance.epochs import early_trials
from .design import residuals
from .projection import Population, as_signal

_WINDOW = (0.2, 0.5)  # Six windows of 50 ms, as in Steinemann and others (2024).
_FEWEST_WINDOWS = 3  # Two changes give three moments, one more than the fit has parameters.
_MOST_WINDOWS = 50
_FEWEST_TRIALS = 10


@dataclass(frozen=True, repr=False, eq=False)
class SignalVariance(GroupedTables):
    """The signal's change since the first window, at `origin`. `selection` describes the trials.

    table: its `variance` at each `time`, with `se` and the `predicted` one.
    pairs: its `correlation` between `time` and `later_time`, likewise.
    params: the prediction's `diffusion`, in variance per second, and `noise`, with standard errors.
    """

    align: str
    origin: float
    selection: str
    table: pd.DataFrame
    pairs: pd.DataFrame
    params: pd.DataFrame

    def headline(self) -> str:
        return f"Variance of the signal's change since {self.origin:g} s\n{as_text(self.params)}"


def signal_variance(
    data: Recording | Population, window: Window | None = None, *, by: Columns = None
) -> SignalVariance:
    """The growth of the signal's variance across trials, and its autocorrelation.

    Each trial's first value is subtracted, and then the mean of its session and condition. Diffusion makes the
    variance rise in equal steps. The prediction is the least-squares fit to all variances and covariances of
    diffusion without bounds, plus noise that is new in each window, as a sum of spikes always has.

    window: by default from 0.2 to 0.5 s, or until half of the trials have ended. It uses the trials that last
        through it, and prefers weak motion as `early_motion` does.

    >>> bool(signal_variance(rec.select(units="area == 'LIP'")).params["diffusion"].iloc[0] > 0)
    True
    """
    signal = as_signal(data)
    trials, groups = labelled_trials(signal.rec, by)
    columns = _windows(signal, check_window(_WINDOW if window is None else window), window is None)
    time = signal.time[columns]
    keep, selection = early_trials(trials, (time[0], time[-1] + signal.width / 2))
    keep &= ~np.isnan(signal.values[:, columns]).any(1)
    if not keep.any():
        raise NotApplicable("No trial lasts through this window; choose a shorter one")
    shapes = _shapes(len(time), signal.width)
    i, j = np.triu_indices(len(time) - 1)
    apart = i < j

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        values = signal.values[np.ix_(rows.index, columns)]
        cell = signal.design.cell[rows.index]
        left = residuals(
            np.column_stack([values[:, 1:] - values[:, :1], signal.design.covariates[rows.index]]), cell
        )
        change, covariates = np.split(left, [len(time) - 1], axis=1)
        change = change - covariates @ np.linalg.lstsq(covariates, change)[0]
        freedom = len(rows) - len(np.unique(cell)) - covariates.shape[1]
        if freedom < _FEWEST_TRIALS:
            raise NotApplicable(
                f"The signal's variance needs over {_FEWEST_TRIALS} trials that last through the window"
            )
        products = change[:, i] * change[:, j] * len(rows) / freedom
        fits = products @ np.linalg.pinv(shapes[:, i, j])
        predicted = np.tensordot(fits.mean(0), shapes, 1)
        covariance = change.T @ change / freedom
        r = correlation(covariance)[i, j]
        z = change / np.where(change.any(0), change.std(0), np.nan)
        influence = z[:, i] * z[:, j] - r * (z[:, i] ** 2 + z[:, j] ** 2) / 2
        errors = [each.std(0) / np.sqrt(freedom) for each in (products, influence, fits)]
        variances = {
            "variance": covariance.diagonal(),
            "se": errors[0][~apart],
            "predicted": predicted.diagonal(),
        }
        pairs = {"correlation": r, "se": errors[1], "predicted": correlation(predicted)[i, j]}
        return [
            pd.DataFrame({"time": time[1:], "n": len(rows), **variances}),
            pd.DataFrame({"time": time[1:][i], "later_time": time[1:][j], "n": len(rows), **pairs})[apart],
            pd.DataFrame([estimate_row(["diffusion", "noise"], fits.mean(0), errors[2])]),
        ]

    names, tables = by_group(trials[keep], groups, analyse)
    return SignalVariance(names, signal.align, float(time[0]), selection, *tables)


def _windows(signal: Population, window: Window, usual: bool) -> np.ndarray:
    """The signal's columns within the window, which follow each other without overlap."""
    inside = np.abs(signal.time - np.mean(window)) <= (window[1] - window[0] - signal.width) / 2 + 1e-6
    columns = np.flatnonzero(inside)
    if len(columns) > 1:
        columns = columns[:: round(signal.width / (signal.time[1] - signal.time[0]))]
    if usual:
        reached = half_remain((~np.isnan(signal.values)).sum(0))[columns]
        columns = columns[: max(reached.sum(), _FEWEST_WINDOWS)]
    if not _FEWEST_WINDOWS <= len(columns) <= _MOST_WINDOWS:
        raise NotApplicable(
            f"The signal has {len(columns)} separate windows from {window[0]:g} to {window[1]:g} s, and its "
            f"variance needs {_FEWEST_WINDOWS} to {_MOST_WINDOWS}; change `window`, or the signal's width"
        )
    return columns


def _shapes(windows: int, width: float) -> np.ndarray:
    """The covariances [2, change, change] of changes since the first window: for diffusion, and for noise."""
    of_means = np.array([Diffusion(1).covce(width * np.arange(windows + 1)) / width**2, np.eye(windows)])
    change = np.eye(windows)[1:] - np.eye(windows)[0]
    return change @ of_means @ change.T
