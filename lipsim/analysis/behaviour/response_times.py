"""Mean RTs, their distributions and their quantiles, for correct and error trials at each coherence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from lipsim._support.tables import Result
from lipsim.recording import Recording, to_microseconds

from ..core.decisions import Z95, decisions, describe_strays, each_group, levels, proportion, stack, stray_rts
from ..core.labels import any_labels

_MOST_BINS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class _RTTable(Result):
    by: list[str]
    table: pd.DataFrame
    strays: int

    def headline(self) -> str:
        return "\n".join([type(self).__name__, *describe_strays(self.strays)])

    def to_frame(self) -> pd.DataFrame:
        return self.table


class Chronometric(_RTTable):
    """Mean RT in seconds: columns `coherence`, `correct`, `n`, `rt`, `sd` and `se`."""


class RTDistribution(_RTTable):
    """Histograms: columns `coherence`, `correct`, `left`, `right`, `count`, `density` and `se`."""


class RTQuantiles(_RTTable):
    """Columns `coherence`, `correct`, `quantile`, `n`, `rt`, `se`, and the 95% interval `low` to `high`."""


def _conditions(
    trials: pd.DataFrame, groups: list[str], signed: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The trials with coherence as it is reported, and the columns that define a condition."""
    if "coherence" not in trials or trials["coherence"].isna().all():
        return trials, groups
    coherence = levels(trials["coherence"] if signed else trials["coherence"].abs())
    return trials.assign(coherence=coherence), list(dict.fromkeys([*groups, "coherence"]))


def _with_correct(columns: list[str]) -> list[str]:
    return list(dict.fromkeys([*columns, "correct"]))


@any_labels
def chronometric(rec: Recording, by: str | Sequence[str] | None = None, signed: bool = False) -> Chronometric:
    """Mean RT and its standard error against coherence, which is unsigned unless `signed`.

    Correct and error trials have rows of their own; trials that cannot be scored have `correct` NaN.
    Only trials that ended in a choice count, so a deadline shortens the means. Like every summary of RTs, it
    leaves out any over ten times the median, and counts them in `strays`.

    >>> chronometric(rec, by="subject").to_frame()
    """
    trials, groups = decisions(rec, by, "rt", "coherence")
    trials, columns = _conditions(trials, groups, signed)
    grouped = trials.groupby(_with_correct(columns), observed=True, dropna=False)["rt"]
    table = grouped.agg(n="size", rt="mean", sd="std", se="sem").reset_index()
    return Chronometric(groups, table, int(stray_rts(rec.trials).sum()))


@any_labels
def rt_distribution(
    rec: Recording, width: float | None = None, by: str | Sequence[str] | None = None
) -> RTDistribution:
    """RT histograms in half-open bins of `width` seconds; by default about 40 cover nearly all RTs.

    Densities are per second. At each coherence, those of correct and error trials together integrate to 1.
    """
    trials, groups = decisions(rec, by, "rt")
    trials, columns = _conditions(trials, groups)
    if width is None:
        width = float(f"{max(trials['rt'].quantile(0.995) / 40, trials['rt'].max() / 2000, 0.001):.1g}")
    if not width >= max(trials["rt"].max() / _MOST_BINS, 1e-6):
        raise ValueError(f"A width of {width!r} s gives more than {_MOST_BINS:,} bins; widen it")
    step = int(to_microseconds(width))
    edges = np.arange(to_microseconds(trials["rt"].max()) // step + 2) * step / 1e6
    parts = []
    for key, rows in each_group(trials, columns):
        for score, scored in each_group(rows, ["correct"]):
            count = np.bincount(to_microseconds(scored["rt"]) // step, minlength=len(edges) - 1)
            share = proportion(count, len(rows))
            density = {"count": count, "density": share["p"] / width, "se": share["se"] / width}
            parts.append((key | score, pd.DataFrame({"left": edges[:-1], "right": edges[1:], **density})))
    return RTDistribution(groups, stack(parts), int(stray_rts(rec.trials).sum()))


@any_labels
def rt_quantiles(
    rec: Recording,
    quantiles: Sequence[float] = (0.1, 0.3, 0.5, 0.7, 0.9),
    by: str | Sequence[str] | None = None,
) -> RTQuantiles:
    """RT quantiles, with distribution-free 95% intervals from the order statistics' beta distribution.

    An interval is NaN where there are too few trials to bound the quantile on both sides.
    """
    q = np.atleast_1d(np.asarray(quantiles, float))
    if not ((q > 0) & (q < 1)).all():
        raise ValueError(f"Quantiles are fractions between 0 and 1, not {quantiles}")
    trials, groups = decisions(rec, by, "rt")
    trials, columns = _conditions(trials, groups)
    parts = []
    for key, rows in each_group(trials, _with_correct(columns)):
        n = len(rows)
        shares = [betaincinv(q * (n + 1), (1 - q) * (n + 1), tail) for tail in (0.025, 0.975)]
        low, high = np.quantile(rows["rt"], shares, method="weibull")
        bounded = np.maximum(q, 1 - q) ** n < 0.025
        low, high = np.where(bounded, [low, high], np.nan)
        interval = {"se": (high - low) / (2 * Z95), "low": low, "high": high}
        parts.append(
            (key, pd.DataFrame({"quantile": q, "n": n, "rt": np.quantile(rows["rt"], q), **interval}))
        )
    return RTQuantiles(groups, stack(parts), int(stray_rts(rec.trials).sum()))
