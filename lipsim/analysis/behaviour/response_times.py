"""Mean RTs, their distributions and their quantiles, for correct and error trials at each coherence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from lipsim._numerics.estimates import Z95
from lipsim.recording import Recording, to_microseconds

from ..core.conditions import is_number, levels, stimulus_column
from ..core.decisions import decisions, describe_strays, stray_rts
from ..core.grouping import group_rows
from ..core.needs import Columns, require_recording
from ..core.results import GroupedTables, by_group, unprefixed

_MOST_BINS = 100_000
_OWN_COLUMNS = ("n", "rt", "sd", "se", "left", "right", "count", "density", "quantile", "low", "high")


@dataclass(frozen=True, repr=False, eq=False)
class _RTTable(GroupedTables):
    table: pd.DataFrame
    strays: int
    against: str = "coherence"

    def headline(self) -> str:
        return "\n".join([type(self).__name__, *describe_strays(self.strays)])


class Chronometric(_RTTable):
    """Mean RT in seconds: columns `coherence`, `correct`, `n`, `rt`, `sd` and `se`."""


class RTDistribution(_RTTable):
    """Histograms: columns `coherence`, `correct`, `left`, `right`, `count`, `density` and `se`."""


class RTQuantiles(_RTTable):
    """Columns `coherence`, `correct`, `quantile`, `n`, `rt`, `se`, and the 95% interval `low` to `high`."""


def _conditions(
    rec: Recording, by: Columns, against: str | None, needed: bool = False, signed: bool = False
) -> tuple[pd.DataFrame, list[str], list[str], str]:
    """The trials with the stimulus as it is reported, the labels in `by`, the columns of a condition, and its name."""
    require_recording(rec)
    name = against or stimulus_column(rec.trials)
    trials, groups = decisions(rec, by, "rt", *([name] if needed or against else []))
    if name not in trials or trials[name].isna().all():
        return trials, groups, groups, name
    stimulus = levels(trials[name] if signed or not is_number(trials[name]) else trials[name].abs())
    name = f"by_{name}" if name in _OWN_COLUMNS else name
    return trials.assign(**{name: stimulus}), groups, list(dict.fromkeys([*groups, name])), name


def _with_correct(columns: list[str]) -> list[str]:
    return list(dict.fromkeys([*columns, "correct"]))


def chronometric(
    rec: Recording, *, by: Columns = None, against: str | None = None, signed: bool = False
) -> Chronometric:
    """Mean RT and its standard error against coherence, which is unsigned unless `signed`.

    against: another trial column to use in place of coherence, as in `psychometric`. It may hold text.

    Correct and error trials have rows of their own; trials that cannot be scored have `correct` NaN.
    Only trials that ended in a choice count, so a deadline shortens the means. Like every summary of RTs, it
    leaves out any over ten times the median, and counts them in `strays`.

    >>> list(chronometric(rec).to_frame())
    ['coherence', 'correct', 'n', 'rt', 'sd', 'se']
    """
    trials, groups, columns, against = _conditions(rec, by, against, needed=True, signed=signed)
    grouped = trials.groupby(_with_correct(columns), observed=True, dropna=False)["rt"]
    names, (table,) = unprefixed(groups, [grouped.agg(n="size", rt="mean", sd="std", se="sem").reset_index()])
    return Chronometric(names, table, int(stray_rts(rec.trials).sum()), against)


def rt_distribution(
    rec: Recording, width: float | None = None, *, by: Columns = None, against: str | None = None
) -> RTDistribution:
    """RT histograms in half-open bins of `width` seconds; by default about 40 cover nearly all RTs.

    Densities are per second. At each coherence, those of correct and error trials together integrate to 1.
    """
    trials, groups, columns, against = _conditions(rec, by, against)
    if width is None:
        width = float(f"{max(trials['rt'].quantile(0.995) / 40, trials['rt'].max() / 2000, 0.001):.1g}")
    if not width >= max(trials["rt"].max() / _MOST_BINS, 1e-6):
        raise ValueError(f"A width of {width!r} s gives more than {_MOST_BINS:,} bins; widen it")
    step = int(to_microseconds(width))
    edges = np.arange(to_microseconds(trials["rt"].max()) // step + 2) * step / 1e6
    condition = group_rows(trials, columns).index
    trials = trials.assign(alike=np.bincount(condition)[condition])

    def histogram(rows: pd.DataFrame) -> list[pd.DataFrame]:
        count = np.bincount(to_microseconds(rows["rt"]) // step, minlength=len(edges) - 1)
        n = rows["alike"].iloc[0]
        p = count / n
        density = {"count": count, "density": p / width, "se": np.sqrt(p * (1 - p) / n) / width}
        return [pd.DataFrame({"left": edges[:-1], "right": edges[1:], **density})]

    names, (table,) = by_group(trials, _with_correct(columns), histogram)
    return RTDistribution(names[: len(groups)], table, int(stray_rts(rec.trials).sum()), against)


def rt_quantiles(
    rec: Recording,
    quantiles: Sequence[float] = (0.1, 0.3, 0.5, 0.7, 0.9),
    *,
    by: Columns = None,
    against: str | None = None,
) -> RTQuantiles:
    """RT quantiles, with distribution-free 95% intervals from the order statistics' beta distribution.

    An interval is NaN where there are too few trials to bound the quantile on both sides.
    """
    q = np.atleast_1d(np.asarray(quantiles, float))
    if not ((q > 0) & (q < 1)).all():
        raise ValueError(f"Quantiles are fractions between 0 and 1, not {quantiles}")
    trials, groups, columns, against = _conditions(rec, by, against)

    def summarise(rows: pd.DataFrame) -> list[pd.DataFrame]:
        n = len(rows)
        shares = [betaincinv(q * (n + 1), (1 - q) * (n + 1), tail) for tail in (0.025, 0.975)]
        low, high = np.quantile(rows["rt"], shares, method="weibull")
        bounded = np.maximum(q, 1 - q) ** n < 0.025
        low, high = np.where(bounded, [low, high], np.nan)
        interval = {"se": (high - low) / (2 * Z95), "low": low, "high": high}
        return [pd.DataFrame({"quantile": q, "n": n, "rt": np.quantile(rows["rt"], q), **interval})]

    names, (table,) = by_group(trials, _with_correct(columns), summarise)
    return RTQuantiles(names[: len(groups)], table, int(stray_rts(rec.trials).sum()), against)
