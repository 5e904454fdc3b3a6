"""Plots that compare numbers of targets."""

import pandas as pd
from matplotlib.axes import Axes

from lipsim.analysis.experiments.targets import TargetNumber

from .. import style
from ..core.points import check_show, coherence_axis, each_line, points

_LABELS = {"accuracy": "P(correct)", "rt": "Mean RT (s)", "rates": "rate (spikes/s)"}


def target_number(
    result: TargetNumber, ax: Axes | None = None, show: str = "accuracy", area: str | None = None
) -> Axes:
    """`show` "accuracy" with 95% intervals, or "rt" or "rates" ± one standard error.

    Rates are those of `area`: by default LIP, or else the first.
    """
    if check_show(show, _LABELS) == "rates":
        return _rates(result, ax, area)
    ax = style.axes(ax, "Coherence (%)", _LABELS[show])
    y = "rt" if show == "rt" else "p"
    for rows, colour, dash in each_line(ax, result.behaviour, [*result.by, "n_targets"]):
        points(ax, rows, "coherence", y, colour, linestyle=dash, se=f"{y}_se")
    coherence_axis(ax, result.behaviour["coherence"])
    return style.legend(ax)


def _rates(result: TargetNumber, ax: Axes | None, area: str | None) -> Axes:
    if result.rates.empty:
        raise ValueError("This result has no rates; they need units of known target, and trials with an RT")
    areas = list(result.rates["area"].unique())
    area = check_show(area or ("LIP" if "LIP" in areas else areas[0]), areas, "area")
    ax = style.axes(ax, "", f"{area} {_LABELS['rates']}")
    rates = result.rates[result.rates["area"] == area]
    for rows, colour, dash in each_line(ax, rates, [*result.by, "n_targets"]):
        rate, se = rows[["start", "end", "start_se", "end_se"]].to_numpy()[0].reshape(2, 2)
        ends = pd.DataFrame({"rate": rate, "se": se}).reset_index()
        points(ax, ends, "index", "rate", colour, linestyle=dash)
    ax.set_xticks([0, 1], ["Start", "Before a Tin choice"])
    ax.margins(x=0.3)
    return style.legend(ax)
