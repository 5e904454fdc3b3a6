"""Plots that compare numbers of targets."""

from matplotlib.axes import Axes

from lipsim._support.messages import suggest
from lipsim.analysis.experiments.targets import TargetNumber

from .. import style
from ..behaviour.curves import coherence_axis
from ..core.points import POINT, each_line, wilson_bars

_LABELS = {"accuracy": "P(correct)", "rt": "Mean RT (s)", "rates": "rate (spikes/s)"}


def target_number(
    result: TargetNumber, ax: Axes | None = None, show: str = "accuracy", area: str | None = None
) -> Axes:
    """`show` "accuracy" with 95% intervals, or "rt" or "rates" ± one standard error.

    Rates are those of `area`: by default LIP, or else the first.
    """
    if show not in _LABELS:
        raise ValueError(f"There is no plot {show!r}; {suggest(show, _LABELS)}")
    if show == "rates":
        return _rates(result, ax, area)
    ax = style.axes(ax, "Coherence (%)", _LABELS[show])
    for rows, look in each_line(ax, result.behaviour, [*result.by, "n_targets"]):
        y, bars = (rows["rt"], rows["rt_se"]) if show == "rt" else (rows["p"], wilson_bars(rows))
        ax.errorbar(100 * rows["coherence"], y, bars, **look, **POINT)
    coherence_axis(ax, result.behaviour["coherence"])
    style.legend(ax)
    return ax


def _rates(result: TargetNumber, ax: Axes | None, area: str | None) -> Axes:
    if result.rates.empty:
        raise ValueError("This result has no rates; they need units of known target, and trials with an RT")
    areas = list(result.rates["area"].unique())
    area = area or ("LIP" if "LIP" in areas else areas[0])
    if area not in areas:
        raise ValueError(f"There is no area {area!r}; {suggest(area, areas)}")
    ax = style.axes(ax, "", f"{area} {_LABELS['rates']}")
    for rows, look in each_line(ax, result.rates[result.rates["area"] == area], [*result.by, "n_targets"]):
        row = rows.iloc[0]
        ax.errorbar([0, 1], row[["start", "end"]], row[["start_se", "end_se"]], **look, **POINT)
    ax.set_xticks([0, 1], ["Start", "Before a Tin choice"])
    ax.margins(x=0.3)
    style.legend(ax)
    return ax
