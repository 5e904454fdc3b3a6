"""ROC analyses: how well a unit's count tells the direction of motion, and the coming choice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import as_text
from lipsim.recording import Recording

from ..behaviour.choices import fit_weibulls
from ..core.censoring import Limit
from ..core.conditions import is_number
from ..core.counting import CountBlock, Counts, single_bin
from ..core.drift import Detrend, detrended
from ..core.grouping import (
    TARGET_FOLD,
    Groups,
    condition_columns,
    evidence_label,
    group_rows,
    group_trains,
    output_columns,
    ratio,
    strength_label,
    trial_clusters,
)
from ..core.needs import Columns, NotApplicable
from ..core.results import Grouped, tidy
from ..core.windows import Window

_TALLIES = 100  # About how many values a stratum keeps: one for each count of each class.


@dataclass(frozen=True, repr=False, eq=False)
class ChoiceProbability(Grouped):
    """For each row of `groups`, the choice probability `cp` and its `se`, from `n` trains.

    `notes` reports any drift.
    """

    notes: list[str]
    cp: np.ndarray
    se: np.ndarray
    n: np.ndarray

    _columns = ("cp", "se", "n")

    def headline(self) -> str:
        return "\n".join(["Choice probability", *self.notes])


@dataclass(frozen=True, repr=False, eq=False)
class Neurometric(Grouped):
    """For each row of `groups`, whose last column is `strength`, the ROC area `roc`, its `se` and `n`.

    `curve` holds the Weibull fit that each row belongs to, or None, and `params` lists the fits.
    """

    roc: np.ndarray
    se: np.ndarray
    n: np.ndarray
    curve: np.ndarray

    @property
    def params(self) -> pd.DataFrame:
        fits = group_rows(self.groups, self.groups.columns[:-1])
        curves = self.curve[np.unique(fits.index, return_index=True)[1]]
        columns = {}
        for name in ("alpha", "beta"):
            found = [(c.params[name], c.errors[name]) if c else (np.nan, np.nan) for c in curves]
            columns[name], columns[f"{name}_se"] = np.array(found).T[..., None]
        return tidy(fits.table, **columns)

    _columns = ("roc", "se", "n")

    def headline(self) -> str:
        return f"Neurometric function\n{as_text(self.params, 10)}"


def choice_probability(
    data: Recording | Counts,
    *,
    by: Columns = None,
    within: Columns = None,
    detrend: Detrend = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = None,
    since: Limit = "default",
    until: Limit = "default",
) -> ChoiceProbability:
    """The chance that a count before a Tin choice exceeds one before a Tout choice, with ties as half.

    Only counts of one unit in one condition of `within` (as in `varce`) are compared, and all such pairs
    are pooled. Unlike pooled z-scores, that is not drawn toward ½ when one choice is rare. Units of
    unknown target are left out, and a group with no pair is NaN.

    A rate and a bias that both drift over the session would pass for a link between them. So where rates drift,
    counts are compared only within short stretches of the session; `detrend` is as in `varce`.

    Counts are in one bin, by default from 0.1 to 0.4 s after stim_on; trials that end sooner are censored.
    `sliding` gives its course in time, and `across` its error across units.
    `data`, `by` and the standard error are as in `psth`.

    >>> bool(choice_probability(rec).where(area="LIP").cp[0] > 0.5)
    True
    """
    counts = single_bin(data, align, window, width, since, until)
    columns = output_columns(counts.rec, by)
    conditions = [*columns, "unit", *condition_columns(counts.rec, within), *_folds(counts.rec)]
    cells = group_trains(counts.rec, [*conditions, "side"])
    side = cells.table["side"].to_numpy()
    kind = np.select([side == "Tin", side == "Tout"], [1, 0], -1)
    kind = kind.astype(np.int8)[cells.index]
    cells = cells.pooled(conditions)
    strata, drift = detrended(counts, cells, detrend, _TALLIES, ranks=True)
    found = _roc_areas(counts, strata, kind, columns, "both choices in one condition")
    return ChoiceProbability(found[0], drift.notes, *found[1:])


def neurometric(
    data: Recording | Counts,
    *,
    by: Columns = "unit",
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = None,
    since: Limit = "default",
    until: Limit = "default",
) -> Neurometric:
    """At each coherence above zero, the ROC area between counts for motion toward and away from the target.

    A Weibull curve, 1 − ½·exp(−(C/alpha)^beta), is fitted with each area weighted by its standard error.
    A fit that the data do not pin down is None. `by=None` pools each area's units, which are still only
    compared with themselves. The window and the other arguments are those of `choice_probability`.

    >>> thresholds = neurometric(rec.select(units="area == 'MT'")).params["alpha"]
    """
    counts = single_bin(data, align, window, width, since, until)
    strength = strength_label(counts.rec)
    toward = evidence_label(counts.rec)
    columns = [name for name in output_columns(counts.rec, by) if name != strength]
    columns.append(strength)
    cells = group_trains(counts.rec, [*columns, "unit", *_folds(counts.rec), toward])
    if not is_number(cells.table[strength]):
        raise NotApplicable(f"A neurometric curve needs numbers in {strength!r}")
    evidence = cells.table[toward].to_numpy()
    kind = np.select([evidence > 0, evidence < 0], [1, 0], -1).astype(np.int8)
    strata = cells.pooled([*columns, "unit", *_folds(counts.rec)])
    found = _roc_areas(counts, strata, kind[cells.index], columns, "both directions at one coherence")
    moving = found[0][strength].to_numpy() > 0
    groups, roc, se, n = (values[moving] for values in found)
    groups = groups.reset_index(drop=True)
    return Neurometric(groups, roc, se, n, _weibulls(groups, columns[:-1], roc, se, n))


def _folds(rec: Recording) -> list[str]:
    """With inferred targets, only trials of one fold are compared, as any other may have chosen their labels."""
    return [TARGET_FOLD] if TARGET_FOLD in rec.trials else []


def _weibulls(
    groups: pd.DataFrame, columns: list[str], roc: np.ndarray, se: np.ndarray, n: np.ndarray
) -> np.ndarray:
    """The fit that each row belongs to, or None."""
    fit = group_rows(groups, columns).index
    place = groups.groupby(fit).cumcount().to_numpy()
    # As many binomial trials as would give the same standard error.
    trials = np.where(se > 1e-9, ratio(roc * (1 - roc), se**2), n) * ~np.isnan(roc)
    points = np.zeros((3, fit.max() + 1, place.max() + 1))
    points[0] = groups.iloc[:, -1].max()
    points[:, fit, place] = groups.iloc[:, -1], np.nan_to_num(roc) * trials, trials
    return np.array([curve if curve.identified else None for curve in fit_weibulls(*points)])[fit]


def _signal_levels(counts: Counts, strata: Groups) -> np.ndarray:
    """Whole numbers in the order of a continuous signal's values, within each stratum.

    A stratum with more values than `_TALLIES` ties neighbours, which moves its area by under 0.001.
    """
    values = pd.Series(np.where(counts.valid[:, 0], counts.values[:, 0], np.nan))
    share = values.groupby(strata.index).rank(pct=True).fillna(0)
    return np.ceil(share.to_numpy() * _TALLIES - 1e-9).astype(np.int64)


def _roc_areas(
    counts: Counts, strata: Groups, kind: np.ndarray, columns: list[str], needed: str
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """The groups' table, ROC areas, errors and trains. `kind` is 1 or 0 for each train's class, or else −1.

    The area is Mann and Whitney's U summed over strata. Its error is DeLong's, summed within trials.
    """
    if (counts.units["target"] < 0).all():
        raise NotApplicable("This analysis needs the unit column 'target', which is unknown for every unit")
    groups = strata.merged(columns)
    levels = _signal_levels(counts, strata) if counts.continuous else None

    def trains(block: CountBlock) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The trial, the stratum, the row of `tally` and the count of each train that is compared."""
        used = np.flatnonzero((block.last > block.first) & (kind[block.rows] >= 0))
        stratum = strata.index[block.rows].take(used)
        row = kind[block.rows].take(used).astype(np.int64) * len(strata) + stratum
        values = block.values[:, 0] if levels is None else levels[block.rows]
        return counts.trial[block.rows].take(used), stratum, row, values.take(used)

    tally = np.zeros((2 * len(strata), 1), np.int64)
    for _, _, row, value in counts.mapped(trains):
        if (wider := value.max(initial=0) + 1 - tally.shape[1]) > 0:
            tally = np.pad(tally, [(0, 0), (0, wider)])
        np.add.at(tally.reshape(-1), row * tally.shape[1] + value, 1)
    low, high = np.split(tally, 2)
    n_low, n_high = low.sum(1), high.sum(1)
    pairs = groups.total(n_low * n_high)
    if not pairs.any():
        raise NotApplicable(f"No unit of known target has {needed} on trials that last through the window")
    # For each count, how many of the other class it is in the right order with.
    above = n_high[:, None] - high.cumsum(1) + high / 2
    below = low.cumsum(1) - low / 2
    area = ratio(groups.total((high * below).sum(1)), pairs)
    expected = np.nan_to_num(area)[groups.index, None]
    errors = np.concatenate([above - expected * n_high[:, None], below - expected * n_low[:, None]])

    def add(block: CountBlock, scatter: np.ndarray) -> None:
        trial, stratum, row, value = trains(block)
        cluster, _, group = trial_clusters(trial, groups.index.take(stratum), len(groups))
        of_trials = np.bincount(cluster, errors.take(row * errors.shape[1] + value))
        scatter += np.bincount(group, of_trials**2, len(groups))

    scatter = counts.summed((len(groups),), add)
    # Each pair's own scatter has been counted twice, once for each of its trials.
    own = np.maximum(pairs * area * (1 - area) - groups.total((low * high).sum(1)) / 4, 0)
    se = np.where(pairs > 1, ratio(np.sqrt(np.maximum(scatter - own, own)), pairs), np.nan)
    return groups.table, area, se, groups.total((n_low + n_high) * (n_low * n_high > 0)).astype(np.int64)
