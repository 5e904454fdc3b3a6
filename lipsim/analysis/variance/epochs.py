"""Mean and variance in three epochs of a decision: before the motion, early in it, and at its end."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim.recording import Recording

from ..core.censoring import censored
from ..core.counting import Counts, count
from ..core.drift import Detrend
from ..core.grouping import condition_columns, group_rows, half_remain, known_columns, ratio, set_aside
from ..core.needs import Columns, require, require_spikes
from ..core.resampling import interval
from ..core.results import beside
from ..core.windows import WIDTH, WINDOW, Window, check_window
from .rate_variance import VarCE, estimate_varce

_WEAK = 0.07  # It takes in the usual coherences up to 6.4%.


@dataclass(frozen=True, repr=False, eq=False)
class Epoch(VarCE):
    """A `VarCE`, with its bins' `width` and the `selection` of trials in words."""

    width: float
    selection: str

    _columns = (*VarCE._columns, "rate")

    @property
    def rate(self) -> np.ndarray:
        """The mean rate in spikes/s."""
        return self.mean / self.width

    def summary(self) -> pd.DataFrame:
        """For each group, VarCE's mean `level` and its `slope` per second, with 95% intervals.

        Both use the bins that at least half of the trials reach. With more than one number of targets,
        `excess` is the level less that with the fewest.
        """
        value, n = np.atleast_2d(self.varce, self.n)
        used = half_remain(n) & ~np.isnan(value)
        samples = self.samples.reshape(len(value), *self.samples.shape[-2:]).swapaxes(0, 1)
        level, slope = trend(self.time, np.concatenate([value[None], samples]), used)
        measures = {"level": level, "slope": slope}
        if "n_targets" in self.groups and self.groups["n_targets"].nunique() > 1:
            alike = group_rows(self.groups, [name for name in self.groups if name != "n_targets"]).index
            fewest = np.unique(alike, return_index=True)[1][alike]  # Groups are in sorted order.
            measures["excess"] = np.where(fewest == np.arange(len(value)), np.nan, level - level[:, fewest])
        columns: dict[str, np.ndarray] = {"estimator": self.estimator}
        for name, values in measures.items():
            low, high = interval(values[1:])
            columns |= {name: values[0], f"{name}_low": low, f"{name}_high": high}
        return beside(self.groups, pd.DataFrame(columns))


def trend(time: np.ndarray, values: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the least-squares slope of [..., group, bin], over the bins `used` [group, bin]."""
    weight = ratio(used, used.sum(-1, keepdims=True))
    values = np.where(used, values, 0)
    centred = used * (time - (weight * time).sum(-1, keepdims=True))
    return (weight * values).sum(-1), ratio((centred * values).sum(-1), (centred**2).sum(-1))


def pre_motion(
    rec: Recording,
    window: Window = (-0.3, 0.0),
    width: float = WIDTH,
    *,
    by: Columns = None,
    method: str | None = None,
    phi: float | str | None = None,
    within: Columns = None,
    detrend: Detrend = None,
    bootstrap: int = 1000,
    permutations: int = 0,
    seed: int | None = None,
) -> Epoch:
    """VarCE before the motion, for each number of targets. A mixture of rate states raises it.

    The window is aligned to `stim_on`, and leaves out the 0.2 s after `targets_on`. The coming stimulus
    cannot matter yet, so the conditions are by default just `prior` and `n_targets`. The other arguments
    are those of `varce`.

    >>> levels = pre_motion(rec, (-0.18, 0), seed=1).summary()[["area", "level", "level_low", "level_high"]]
    """
    require_spikes(rec)
    cued = "targets_on" in rec.trials and rec.trials["targets_on"].notna().any()
    counts = count(rec, "stim_on", window, width, since=("targets_on", 0.2) if cued else None)
    if within is None:
        within = [name for name in ("prior", "n_targets") if name in rec.trials]
    if "n_targets" in rec.trials and rec.trials["n_targets"].nunique() > 1:
        by = [*known_columns(rec, by), "n_targets"]
    result = estimate_varce(counts, method, phi, by, within, detrend, bootstrap, permutations, seed)
    return _epoch(result, counts, "The first 0.2 s after the targets appear is left out." if cued else "")


def early_motion(
    rec: Recording,
    window: Window = WINDOW,
    width: float = WIDTH,
    *,
    by: Columns = None,
    method: str | None = None,
    phi: float | str | None = None,
    within: Columns = None,
    detrend: Detrend = None,
    bootstrap: int = 1000,
    permutations: int = 0,
    seed: int | None = None,
) -> Epoch:
    """VarCE and CorCE while the decision forms. Accumulation makes VarCE rise and CorCE fall with the lag.

    It uses coherence under 7% and RTs that outlast the window by 0.1 s, each if that keeps a quarter of the
    trials and at least 100. The other arguments are those of `varce`.

    >>> early_motion(rec, seed=1).selection
    'Coherence is under 7%. Trials that end within 0.65 s are left out.'
    """
    counts, selection = early_counts(rec, window, width)
    result = estimate_varce(counts, method, phi, by, within, detrend, bootstrap, permutations, seed)
    return _epoch(result, counts, selection)


def early_counts(rec: Recording, window: Window = WINDOW, width: float = WIDTH) -> tuple[Counts, str]:
    """Counts for weak motion that lasts through the window, and the trials' selection in words."""
    require_spikes(rec)
    keep, selection = early_trials(rec.trials, window)
    return count(censored(rec, keep), "stim_on", window, width, until="stimulus"), selection


def early_trials(trials: pd.DataFrame, window: Window) -> tuple[pd.Series, str]:
    """Which trials have weak motion and last through the window, and that selection in words."""
    require(trials, "stim_on")
    keep = trials["stim_on"].notna()
    rules = {}
    selection = []
    if "coherence" in trials:
        rules[f"Coherence is under {_WEAK:.0%}."] = trials["coherence"].abs() < _WEAK
    if "rt" in trials and trials["rt"].notna().any():
        shortest = round(check_window(window)[1] + 0.1, 6)
        rules[f"Trials that end within {shortest:g} s are left out."] = ~(trials["rt"] < shortest)
    for sentence, rule in rules.items():
        if (keep & rule).sum() >= max(keep.sum() / 4, 100):
            keep &= rule
            selection.append(sentence)
    return keep, " ".join(selection)


def termination(
    rec: Recording,
    window: Window = (-0.33, -0.03),
    width: float = WIDTH,
    *,
    by: Columns = None,
    method: str | None = None,
    phi: float | str | None = None,
    within: Columns = None,
    detrend: Detrend = None,
    bootstrap: int = 1000,
    permutations: int = 0,
    seed: int | None = None,
) -> Epoch:
    """VarCE before the response, for Tin and Tout choices. A bound makes it fall before Tin choices.

    It uses the trials that the subject ended with a choice, without the first 0.2 s of the stimulus. If no
    unit's target is known, it splits by choice. The other arguments are those of `varce`.

    >>> termination(rec, seed=1).where(area="LIP", side="Tin").varce.shape
    (1, 5)
    """
    require_spikes(rec)
    require(rec.trials, "response", "rt", "choice")
    by = [*known_columns(rec, by), "side" if (rec.units["target"] >= 0).any() else "choice"]
    within = condition_columns(rec, within)
    chosen = censored(set_aside(rec), rec.trials["rt"].notna() & (rec.trials["choice"] >= 0))
    counts = count(chosen, "response", window, width)
    result = estimate_varce(counts, method, phi, by, within, detrend, bootstrap, permutations, seed)
    return _epoch(result, counts, "The first 0.2 s of the stimulus is left out.")


def _epoch(result: VarCE, counts: Counts, selection: str) -> Epoch:
    reached = np.atleast_2d(result.n).sum(1) > 0
    return Epoch(**vars(result.take(reached)), width=counts.width, selection=selection)
