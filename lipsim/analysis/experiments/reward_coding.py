"""Whether units carry the posterior odds of a choice, or its expected utility."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.bins import quantile_bins
from lipsim.recording import Recording
from lipsim.theory import prior_log_odds

from ..core.censoring import Limit
from ..core.counting import Counts, as_counts
from ..core.grouping import group_trains, output_columns, ratio, sum_by
from ..core.needs import Columns, NotApplicable, require
from ..core.results import Grouped
from ..core.windows import Window

_Z = 2.576  # Two-sided, at 1%.
_SOURCES = ("reward", "prior")


@dataclass(frozen=True, repr=False, eq=False)
class UtilityCoding(Grouped):
    """For each row of `groups`, from `n` trains: slopes in spikes/s per nat, and their standard errors.

    index: reward_slope / prior_slope. It is 0 for posterior odds and 1 for relative expected utility.
    verdict: "posterior" or "utility" if the prior's slope is above 0 and the index is below or above ½, both
        at the 1% level; otherwise "undecided". Without a varying prior there is no yardstick: it is then
        "utility" if the reward's slope is above 0, and "no reward signal" if not.
    points: a table for each group: at each level of a `source`, in `nats`, the `rate` with all else removed.
    """

    reward_slope: np.ndarray
    reward_se: np.ndarray
    prior_slope: np.ndarray
    prior_se: np.ndarray
    index: np.ndarray
    index_se: np.ndarray
    verdict: np.ndarray
    n: np.ndarray
    points: np.ndarray

    _columns = ("reward_slope", "reward_se", "prior_slope", "prior_se", "index", "index_se", "verdict", "n")

    def headline(self) -> str:
        return "Coding of prior and reward"


def utility_coding(
    data: Recording | Counts,
    *,
    by: Columns = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = None,
    since: Limit = "default",
    until: Limit = "default",
) -> UtilityCoding:
    """Regress rate on the log reward ratio and the log prior odds, each in favour of the unit's target.

    Log posterior odds move with the prior alone. The log ratio of expected utilities moves as much for a nat
    of reward as for a nat of prior (Platt & Glimcher 1999). Each unit has its own intercept, so `reward_ratio`
    must vary within units; signed coherence is a covariate. Errors treat whole trials as independent.

    Counts are in one bin, by default the 0.15 s after stim_on. Later, the prior and the reward also decide
    which trials are still running, and the slopes are no longer those of the code.

    >>> trials = rec.trials.assign(reward_ratio=np.tile([0.5, 2], 300))
    >>> utility_coding(ls.Recording.assemble(trials, rec.units, rec.spikes)).where(area="LIP").verdict[0]
    'no reward signal'
    """
    require(data.trials, "reward_ratio")
    counts = as_counts(data, align, window, width, since, until, ((0.0, 0.15), None))
    if counts.bins > 1:
        raise ValueError("The regression needs one count for each train; count with width=None")
    trials = counts.trials
    target = counts.units["target"].to_numpy()[counts.unit]
    if (trials["reward_ratio"] <= 0).any():
        raise ValueError("reward_ratio must be above 0: the reward for choice 1 over that for choice 0")
    factors = np.broadcast_arrays(
        np.log(trials["reward_ratio"]), prior_log_odds(trials.get("prior", 0.5)), trials.get("coherence", 0.0)
    )
    design = np.column_stack(factors)[counts.trial] * (2 * target - 1)[:, None] + 0.0
    usable = counts.valid[:, 0] & np.isin(target, (0, 1)) & np.isfinite(design).all(1)
    groups = group_trains(counts.rec, output_columns(counts.rec, by))
    rate = counts.values[:, 0] / counts.width
    found = {}
    for group, rows in pd.Series(groups.index).groupby(groups.index).indices.items():
        rows = rows[usable[rows]]
        if len(rows) and (fit := _regress(rate[rows], design[rows], counts.unit[rows], counts.trial[rows])):
            found[group] = fit
    if not found:
        raise NotApplicable(
            "No unit with a target of 0 or 1 was recorded on enough trials under reward ratios that vary "
            "independently of the prior and the coherence"
        )
    table = pd.DataFrame(list(found.values()))
    return UtilityCoding(
        groups.table.iloc[list(found)].reset_index(drop=True), **{k: table[k].to_numpy() for k in table}
    )


def _regress(
    rate: np.ndarray, design: np.ndarray, unit: np.ndarray, trial: np.ndarray
) -> dict[str, object] | None:
    unit, units = pd.factorize(unit)
    trial, trials = pd.factorize(trial)
    both = np.column_stack([rate, design])
    both -= (sum_by(unit, both, len(units)) / np.bincount(unit)[:, None])[unit]
    varies = np.abs(both[:, 1:]).max(0) > 1e-9
    x = both[:, 1:][:, varies]
    if not varies[0] or len(trials) < 20 or np.linalg.matrix_rank(x.T @ x, rtol=1e-9) < x.shape[1]:
        return None
    inverse = np.linalg.inv(x.T @ x)
    slopes = np.full(3, np.nan)
    cov = np.full((3, 3), np.nan)
    slopes[varies] = inverse @ x.T @ both[:, 0]
    residual = both[:, 0] - x @ slopes[varies]
    pulls = sum_by(trial, x * residual[:, None], len(trials)) @ inverse
    cov[np.ix_(varies, varies)] = pulls.T @ pulls * len(trials) / (len(trials) - x.shape[1] - 1)
    reward, prior, _ = slopes
    reward_se, prior_se, _ = np.sqrt(np.diag(cov))

    def error_of_excess(index: float) -> float:
        return np.sqrt([1, -index] @ cov[:2, :2] @ [1, -index])

    if not varies[1]:
        verdict = "utility" if reward > _Z * reward_se else "no reward signal"
    elif prior > _Z * prior_se and abs(reward - prior / 2) > _Z * error_of_excess(0.5):
        verdict = "utility" if reward > prior / 2 else "posterior"
    else:
        verdict = "undecided"
    points = []
    for column, source in enumerate(_SOURCES[: 1 + varies[1]]):
        nats = pd.Series(design[:, column].round(6))
        level = quantile_bins(nats.to_numpy(), 12 if nats.nunique() <= 12 else 8)
        partial = pd.DataFrame({"nats": nats, "rate": residual + slopes[column] * nats})
        points.append(partial.groupby(level).mean().assign(source=source))
    index = float(ratio(reward, prior))
    return {
        "reward_slope": reward,
        "reward_se": reward_se,
        "prior_slope": prior,
        "prior_se": prior_se,
        "index": index,
        "index_se": error_of_excess(index) / (prior or np.nan),
        "verdict": verdict,
        "n": len(rate),
        "points": pd.concat(points, ignore_index=True),
    }
