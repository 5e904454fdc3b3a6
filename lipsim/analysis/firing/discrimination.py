"""ROC analyses: how well a unit's count tells the direction of motion, and the coming choice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import as_text
from lipsim.recording import Recording

from ..behaviour.choices import fit_weibulls
from ..core.counting import Counts, Limit, Window, single_bin
from ..core.grouping import (
    Groups,
    condition_columns,
    group_rows,
    group_trains,
    output_columns,
    ratio,
    trial_clusters,
)
from ..core.needs import Columns, NotApplicable
from ..core.results import Grouped, tidy


@dataclass(frozen=True, repr=False, eq=False)
class ChoiceProbability(Grouped):
    """For each row of `groups`, the choice probability `cp` and its `se`, from `n` trains."""

    cp: np.ndarray
    se: np.ndarray
    n: np.ndarray

    _columns = ("cp", "se", "n")

    def headline(self) -> str:
        return "Choice probability"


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

    Counts are in one bin, by default from 0.1 to 0.4 s after stim_on; trials that end sooner are censored.
    `data`, `by` and the standard error are as in `psth`.

    >>> bool(choice_probability(rec).where(area="LIP").cp[0] > 0.5)
    True
    """
    counts = single_bin(data, align, window, width, since, until)
    columns = output_columns(counts.rec, by)
    strata = [*columns, "unit", *condition_columns(counts.rec, within)]
    cells = group_trains(counts.rec, [*strata, "side"])
    side = cells.table["side"].to_numpy()
    kind = np.select([side == "Tin", side == "Tout"], [1, 0], -1)
    groups, cp, se, n = _roc_areas(counts, cells, kind, strata, columns, "both choices in one condition")
    return ChoiceProbability(groups, cp, se, n)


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
    columns = [name for name in output_columns(counts.rec, by) if name != "strength"]
    strata = [*columns, "strength", "unit"]
    cells = group_trains(counts.rec, [*strata, "evidence"])
    evidence = cells.table["evidence"].to_numpy()
    kind = np.select([evidence > 0, evidence < 0], [1, 0], -1)
    found = _roc_areas(counts, cells, kind, strata, strata[:-1], "both directions at one coherence")
    moving = found[0]["strength"].to_numpy() > 0
    groups, roc, se, n = (values[moving] for values in found)
    groups = groups.reset_index(drop=True)
    return Neurometric(groups, roc, se, n, _weibulls(groups, columns, roc, se, n))


def _weibulls(
    groups: pd.DataFrame, columns: list[str], roc: np.ndarray, se: np.ndarray, n: np.ndarray
) -> np.ndarray:
    """The fit that each row belongs to, or None."""
    fit = group_rows(groups, columns).index
    place = groups.groupby(fit).cumcount().to_numpy()
    # As many binomial trials as would give the same standard error.
    trials = np.where(se > 1e-9, ratio(roc * (1 - roc), se**2), n) * ~np.isnan(roc)
    points = np.zeros((3, fit.max() + 1, place.max() + 1))
    points[0] = groups["strength"].max()
    points[:, fit, place] = groups["strength"], np.nan_to_num(roc) * trials, trials
    return np.array([curve if curve.identified else None for curve in fit_weibulls(*points)])[fit]


def _roc_areas(
    counts: Counts, cells: Groups, kind: np.ndarray, strata: list[str], columns: list[str], needed: str
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """The groups' table, ROC areas, errors and trains. `kind` is 1 or 0 for each cell's class, or else −1.

    The area is Mann and Whitney's U summed over strata. Its error is DeLong's, summed within trials.
    """
    if (counts.units["target"] < 0).all():
        raise NotApplicable("This analysis needs the unit column 'target', which is unknown for every unit")
    stratum = cells.merged(strata)
    groups = cells.merged(columns)
    tally = np.zeros((len(cells), 1), np.int64)
    for block in counts.blocks():
        used = block.last > block.first
        value = block.values[used, 0]
        cell = cells.index[block.rows][used].astype(np.int64)
        tally = np.pad(tally, [(0, 0), (0, max(value.max(initial=0) + 1 - tally.shape[1], 0))])
        tally += np.bincount(cell * tally.shape[1] + value, minlength=tally.size).reshape(tally.shape)
    low, high = (stratum.total(tally * (kind == label)[:, None])[stratum.index] for label in (0, 1))
    # For a count in each cell: the pairs that it forms with the other class, and those in the right order.
    pairings = np.select([kind == 1, kind == 0], [low.sum(1), high.sum(1)], 0)
    ordered = np.where(
        (kind == 1)[:, None], low.cumsum(1) - low / 2, pairings[:, None] - high.cumsum(1) + high / 2
    )
    ordered[pairings == 0] = 0
    pairs = groups.total(pairings * tally.sum(1)) / 2
    if not pairs.any():
        raise NotApplicable(f"No unit of known target has {needed} on trials that last through the window")
    area = ratio(groups.total((ordered * tally).sum(1)) / 2, pairs)
    errors = ordered - (np.nan_to_num(area)[groups.index] * pairings)[:, None]
    scatter = np.zeros(len(groups))
    for block in counts.blocks():
        used = block.last > block.first
        cell = cells.index[block.rows][used]
        cluster, _, group = trial_clusters(counts.trial[block.rows][used], groups.index[cell], len(groups))
        scatter += np.bincount(
            group, np.bincount(cluster, errors[cell, block.values[used, 0]]) ** 2, len(groups)
        )
    n = groups.total(tally.sum(1) * (pairings > 0))
    # Each pair's own scatter has been counted twice, once for each of its trials.
    ties = groups.total((kind == 1) * (low * tally).sum(1))
    own = np.maximum(pairs * area * (1 - area) - ties / 4, 0)
    se = np.where(pairs > 1, ratio(np.sqrt(np.maximum(scatter - own, own)), pairs), np.nan)
    return groups.table, area, se, n.astype(np.int64)
