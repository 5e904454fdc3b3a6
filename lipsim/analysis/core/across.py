"""Errors across units, sessions or subjects, for any analysis that can be split by them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from lipsim._support.messages import suggest
from lipsim._support.tables import Result

from .grouping import group_rows, ratio
from .needs import Columns, NotApplicable
from .results import GroupedTables, beside

_SIZES = ("n", "count", "sd")  # These stand beside an estimate without labelling it.


@dataclass(frozen=True, repr=False, eq=False)
class Across(GroupedTables):
    """`table` has the `mean` of `value` across `n` members of `over`, its `se` and 95% interval `low` to `high`.

    Beside them are the `pooled` estimate and its `trial_se`, which describe only the members recorded.
    """

    over: str
    value: str
    table: pd.DataFrame

    def headline(self) -> str:
        return f"Mean {self.value} across each {self.over}"


def across(
    analysis: Callable[..., Result],
    data: object,
    over: str = "unit",
    *,
    by: Columns = None,
    value: str | None = None,
) -> Across:
    """An analysis's mean across units, sessions or subjects, with an error that allows for drawing others.

    analysis, data, by: `analysis(data, by=by)` is run once for all members, and once split by `over` too.
        Give it other arguments with `functools.partial`.
    over: "unit", or a column such as "session" or "subject". Each member counts equally.
    value: the column to average, if the result has several with errors.

    The error is the members' SD/√n, with Student's interval. Units recorded together share the luck of their
    trials, which does not average out, so its variance is added: the pooled estimate's, less the units' own.

    >>> cp = across(ls.analysis.choice_probability, rec, "unit").to_frame()
    >>> bool((cp["se"] >= cp["trial_se"]).all())
    True
    """
    names = [] if by is None else [by] if isinstance(by, str) else list(by)
    if over in names:
        raise ValueError(f"{over!r} cannot both split the result and be averaged over; take it out of `by`")
    return across_results(analysis(data, by=[*names, over]), analysis(data, by=names), over, value)


def estimate_columns(table: pd.DataFrame, value: str | None = None) -> tuple[list[str], str, str]:
    """The columns of a result's table that label its rows, that of its estimate, and that of the error."""
    names = list(table)
    errors = {name: f"{name}_se" for name in names if f"{name}_se" in names}
    if "se" in names:
        errors = {[name for name in names[: names.index("se")] if name not in _SIZES][-1]: "se"} | errors
    if not errors:
        raise ValueError("This needs an analysis whose table has an estimate and its standard error")
    first = min(errors, key=names.index)
    value = first if value is None else value
    if value not in errors:
        raise ValueError(f"The result has no estimate {value!r}; {suggest(value, errors)}")
    return [name for name in names[: names.index(first)] if name not in _SIZES], value, errors[value]


def across_results(each: Result, pooled: Result, over: str, value: str | None = None) -> Across:
    """As `across`, from the two results."""
    whole = pooled.to_frame()
    labels, value, error = estimate_columns(whole, value)
    parts = each.to_frame()
    parts = parts[np.isfinite(parts[value])]
    rows = group_rows(pd.concat([whole[labels], parts[labels]], ignore_index=True), labels).index
    place = np.full(rows.max(initial=0) + 1, -1)
    place[rows[: len(whole)]] = np.arange(len(whole))
    row = place[rows[len(whole) :]]
    if (row < 0).any():
        raise NotApplicable(
            f"The values of {', '.join(labels)} differ from one {over} to another; put them into common bins first"
        )
    members = parts[value].groupby(row).agg(["count", "mean", "var"]).reindex(range(len(whole)))
    n = members["count"].fillna(0).to_numpy(np.int64)
    if n.max(initial=0) < 2:
        raise NotApplicable(f"An error across each {over} needs an estimate from at least two of them")
    variance = ratio(members["var"].to_numpy(), n)
    if over == "unit":
        size = parts["n"].to_numpy(float) if "n" in parts else np.ones(len(parts))
        share = ratio(size, np.bincount(row, size, len(whole))[row], 0)
        own = np.bincount(row, np.nan_to_num(share * parts[error].to_numpy()) ** 2, len(whole))
        # New units on the same trials cannot make the mean surer than these units on new trials.
        variance = np.nan_to_num(whole[error].to_numpy()) ** 2 + np.maximum(variance - own, 0)
    se = np.sqrt(variance)
    mean = members["mean"].to_numpy()
    half = stdtrit(np.maximum(n - 1, 1), 0.975) * se
    columns = {"n": n, "mean": mean, "se": se, "low": mean - half, "high": mean + half}
    columns |= {"pooled": whole[value].to_numpy(), "trial_se": whole[error].to_numpy()}
    table = beside(whole[labels], pd.DataFrame(columns))
    return Across(list(table)[: len(labels)], over, value, table)
