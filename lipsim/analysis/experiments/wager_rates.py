"""Firing rates on trials that end on the sure target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from lipsim.recording import Recording

from ..behaviour.wagers import opted_out
from ..core.conditions import equal_bins, levels, with_labels
from ..core.counting import Counts, count
from ..core.grouping import (
    Groups,
    group_rows,
    group_trains,
    known_columns,
    output_columns,
    ratio,
    set_aside,
    sum_by,
)
from ..core.needs import Columns, NotApplicable, require, require_recording
from ..core.results import GroupedTables, beside
from ..core.windows import Window
from ..firing.rates import PSTH, psth

_FEWEST = 5  # Trials of each kind that a unit needs.
_BUNDLES = 100  # The jackknife leaves out one at a time; more would barely steady its errors.
_FIGURES = (
    "rate_tin",
    "rate_sure",
    "rate_tout",
    "variance",
    "variance_single",
    "variance_mixture",
    "shortfall",
)


@dataclass(frozen=True, repr=False, eq=False)
class SureRates(GroupedTables):
    """`test` has a row for each area and group, with means over units, each with its standard error (`_se`).

    rate_tin, rate_sure, rate_tout: spikes/s in the window.
    variance: of the rate across sure trials, in (spikes/s)², spiking noise included.
    variance_mixture, variance_single: what it would be if those trials were a mixture of Tin and Tout trials,
        or had one rate between them.
    shortfall, p_value: variance_mixture − variance, and its one-sided test. A small p rejects the mixture.

    `early` and `late` are PSTHs by `side`, aligned to stim_on (None without it) and to the window's event.
    """

    test: pd.DataFrame
    window: Window
    early: PSTH | None
    late: PSTH

    def headline(self) -> str:
        start, stop = self.window
        return f"Rates from {start:g} to {stop:g} s after {self.late.align}, on trials with a sure target"


def sure_rates(
    rec: Recording, align: str | None = None, window: Window | None = None, *, by: Columns = None
) -> SureRates:
    """Rates for Tin, Tout and sure choices, and whether the sure trials' middling mean is one rate or a mixture.

    align, window: by default the 0.2 s before sure_on, or without that event 0.2 to 0.4 s after stim_off.

    Only trials that offer the sure target count, and units with a known `target` and five trials of each kind.
    Let a unit's means be m and its variances v. A mixture with the mean m_sure takes the share
    w = (m_sure − m_out)/(m_in − m_out) of its trials from Tin, and has the variance
    w·v_in + (1 − w)·v_out + (m_sure − m_out)(m_in − m_sure). One rate lacks the last term. Neither needs a
    model of spiking noise.

    Tin and Tout trials are reweighted to the sure trials' mix of unsigned coherences and durations, as easy
    trials would exaggerate the mixture's spread. Units count by their sure trials. Errors come from a jackknife
    of whole trials.

    >>> test = sure_rates(ls.simulate(ls.preset("wager"), 500, seed=1)).test.iloc[0]
    >>> bool(test.rate_tout < test.rate_sure < test.rate_tin)
    True
    """
    require_recording(rec)
    by = known_columns(rec, by)
    rec = set_aside(rec)
    require(rec.trials, "choice")
    sure, offered = opted_out(rec.trials)
    if not sure.any():
        raise NotApplicable("No trial ends on a sure target")
    if not len(rec.spikes) or not (rec.units["target"] >= 0).any():
        raise NotApplicable("This analysis needs spikes from units whose `target` is known")
    rec = rec.select(
        trials=sure | (offered & (rec.trials["outcome"] == "choice")), units=rec.units["target"] >= 0
    )
    align = align or ("sure_on" if "sure_on" in rec.trials else "stim_off")
    window = window or ((-0.2, 0.0) if align == "sure_on" else (0.2, 0.4))
    columns = output_columns(rec, by)
    test = _test(count(rec, align, window, None), group_trains(rec, [*columns, "unit"]), columns)
    sides = [*columns, "side"]
    early = psth(rec, by=sides, window=(-0.1, 0.8), smooth=0.06) if "stim_on" in rec.trials else None
    late = psth(rec, by=sides, align=align, window=(window[0] - 0.4, window[1] + 0.6), smooth=0.06)
    return SureRates(list(test.columns[: len(columns)]), test, window, early, late)


def _matching_weights(trials: pd.DataFrame, sure: np.ndarray, columns: list[str]) -> np.ndarray:
    """1 for a sure trial. The others get the odds of a sure choice at their difficulty."""
    table = with_labels(trials, ["duration"]).filter([*columns, "subject", "prior", "coherence", "duration"])
    if "coherence" in table:
        table = table.assign(coherence=levels(table["coherence"].abs()))
    for name in table.columns.intersection(["duration", "prior"]):
        table[name] = equal_bins(table[name], 4)
    strata = group_rows(table, list(table))
    odds = ratio(strata.total(1.0 * sure), strata.total(1.0 - sure), 0)
    return np.where(sure, 1, odds[strata.index])


def _test(counts: Counts, units: Groups, columns: list[str]) -> pd.DataFrame:
    choice = counts.trials["choice"].to_numpy()
    weight = _matching_weights(counts.trials, choice < 0, columns)[counts.trial] * counts.valid[:, 0]
    preferred = choice[counts.trial] == counts.units["target"].to_numpy()[counts.unit]
    side = np.where(choice[counts.trial] < 0, 1, np.where(preferred, 0, 2))
    # Neighbouring trials of one kind go to different bundles, so no bundle holds all of a unit's.
    bundles = min(_BUNDLES, len(choice))
    bundle = np.argsort(np.argsort(choice, kind="stable")) % bundles
    units.check_size(15 * bundles)
    slot = (bundle[counts.trial] * len(units) + units.index) * 3 + side
    rate = counts.values[:, 0] / counts.width
    terms = (1.0 * (weight > 0), weight, weight**2, weight * rate, weight * rate**2)
    sums = np.array([sum_by(slot, term, bundles * len(units) * 3) for term in terms])
    sums = sums.reshape(len(terms), bundles, len(units), 3).transpose(0, 3, 2, 1)
    whole = sums.sum(axis=-1, keepdims=True)
    trains = whole[0, 1, :, 0] * (whole[0, ..., 0] >= _FEWEST).all(axis=0)
    if not trains.any():
        raise NotApplicable(f"No unit has {_FEWEST} trials each of Tin, Tout and sure choices in that window")

    areas = units.merged(columns)
    figures = _figures(*np.concatenate([whole, whole - sums], axis=-1)[1:]) * trains[:, None, None]
    means = ratio(areas.total(figures), areas.total(trains)[:, None, None])
    errors = np.sqrt((bundles - 1) * means[..., 1:].var(axis=-1))
    table = pd.DataFrame({"units": areas.total(1.0 * (trains > 0)).astype(int)})
    for index, name in enumerate(_FIGURES):
        table[name], table[f"{name}_se"] = means[:, index, 0], errors[:, index]
    table["p_value"] = stdtr(bundles - 1, -ratio(means[:, -1, 0], errors[:, -1]))
    return beside(areas.table, table)


def _figures(weight: np.ndarray, squared: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`_FIGURES` as [unit, figure, sample], from weighted sums [side, unit, sample]."""
    high, middle, low = mean = ratio(first, weight, 0)
    v_high, variance, v_low = ratio(second - first * mean, weight - ratio(squared, weight, 0) - 1e-12, 0)
    share = np.clip(ratio((middle - low) * (high - low), (high - low) ** 2, 0.5), 0, 1)
    single = share * v_high + (1 - share) * v_low
    # The sampling variance of `middle` lowers the product, and is given back.
    mixture = single + (middle - low) * (high - middle) + ratio(variance, weight[1], 0)
    return np.stack([high, middle, low, variance, single, mixture, mixture - variance], axis=1)
