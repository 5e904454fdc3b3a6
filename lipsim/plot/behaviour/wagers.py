"""Plots of opting out, the rates that go with it, and the map of confidence behind both."""

import numpy as np
from matplotlib.axes import Axes

from lipsim.analysis.behaviour.wagers import Wagering
from lipsim.analysis.core.grouping import each_group
from lipsim.analysis.experiments.wager_rates import SureRates
from lipsim.model import Diffusion, Dots, Model
from lipsim.theory.belief.observer import Observer
from lipsim.theory.belief.odds import prior_log_odds

from .. import style
from ..core.lines import describe, time_courses, time_label
from .curves import coherence_axis
from .ratings import BESIDE, check_show, curves, points


def wagering(
    result: Wagering, ax: Axes | None = None, show: str | None = None, against: str = "duration"
) -> Axes:
    """Proportions with 95% intervals, against "duration" for each coherence or against "coherence".

    show: "sure" (the default if it was offered), or "accuracy", solid when forced and dashed when waived.
    """
    offered = (result.cells["measure"] == "sure").any()
    show = check_show(show or ("sure" if offered else "accuracy"), ["accuracy", *["sure"] * int(offered)])
    by_duration = check_show(against, ["duration", "coherence"], "against") == "duration"
    ax = style.axes(
        ax, "Duration (s)" if by_duration else "Coherence (%)", f"P({show.replace('accuracy', 'correct')})"
    )
    table = result.cells if by_duration else result.by_coherence
    table = table[(table["measure"] == "sure") == (show == "sure")]
    if by_duration and show == "accuracy" and table["coherence"].any():
        table = table[table["coherence"] > 0]
    for rows, colour, label in curves(table, result.by, by_duration):
        for measure, line in rows.groupby("measure"):
            x = line["duration"] if by_duration else 100 * line["coherence"]
            points(ax, x, line, "p", colour, label * (measure == rows["measure"].min()), measure == "waived")
    if offered and show == "accuracy":
        ax.plot([], [], "o-", color=style.INK, markersize=4, label="forced")
        ax.plot([], [], "o--", color=style.INK, markersize=4, markerfacecolor="white", label="waived")
    if not by_duration:
        coherence_axis(ax, table["coherence"])
    style.legend(ax, **(BESIDE if by_duration else {}))
    return ax


def sure_rates(result: SureRates, ax: Axes | None = None, show: str = "late") -> Axes:
    """Mean rates ± SE for Tin, Tout and sure choices, or the test of a mixture.

    show: "early" from the stimulus's onset, "late" around the test's shaded window, or "variance".
    """
    check_show(show, [*["early"] * (result.early is not None), "late", "variance"])
    if show == "variance":
        ax = style.axes(ax, "", "Variance on sure trials ((spikes/s)²)")
        names = {"variance_single": "one rate", "variance": "observed", "variance_mixture": "mixture"}
        groups = list(each_group(result.test, list(result.late.groups.columns.drop("side"))))
        for index, (key, row) in enumerate(groups):
            x = np.arange(3) + 0.3 * (index - (len(groups) - 1) / 2) / len(groups)
            values, errors = (row[[name + end for name in names]].iloc[0] for end in ("", "_se"))
            ax.errorbar(
                x, values, errors, fmt="o", color=style.group_colour(index, len(groups)), label=describe(key)
            )
        ax.set_xticks(range(3), list(names.values()))
        ax.set(xlim=(-0.5, 2.5), ylim=(0, 1.1 * ax.get_ylim()[1]))
        style.legend(ax)
        return ax
    rates = getattr(result, show)
    label = "Time from the sure target (s)" if rates.align == "sure_on" else time_label(rates.align)
    ax = style.axes(ax, label, "Rate (spikes/s)")
    if show == "late":
        ax.axvspan(*result.window, color=style.GREY, alpha=0.15, linewidth=0)
    time_courses(ax, rates, rates.rate, rates.rate - rates.se, rates.rate + rates.se, linewidth=1.3)
    return ax


def log_odds(model: Model, ax: Axes | None = None, until: float | None = None) -> Axes:
    """A Model's log odds of being correct, by decision variable and time, up to `until` seconds.

    Solid lines are the bounds. Between the dashed ones a sure target is taken.
    """
    if not (
        isinstance(model, Model) and isinstance(model.task, Dots) and isinstance(model.decision, Diffusion)
    ):
        raise ValueError(
            "The map of log odds needs a Model with Dots and Diffusion; for a fit, pass fit.model"
        )
    if levels := model.levels():
        raise ValueError(f"The model depends on {', '.join(levels)}; pick a condition with model.at({{…}})")
    if until is None:
        until = float(model.task.durations(1)) if model.task.duration else model.task.deadline or 2.0
    if not 0 < until <= 100:
        raise ValueError(f"until is a time from 0 to 100 s, not {until!r}")
    observer, times = Observer(model, float(prior_log_odds(model.task.prior))), np.linspace(0, until, 200)
    heights = model.decision.heights(times)
    x = np.linspace(-1, 1, 200)[:, None] * heights
    certainty = observer.certainty(np.copysign(1, x), np.abs(x), times)
    ax = style.axes(ax, "Decision time (s)", "Decision variable")
    mesh = ax.pcolormesh(np.broadcast_to(times, x.shape), x, certainty, shading="gouraud", rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="Log odds of being correct (nats)")
    ax.plot(times, heights, times, -heights, color=style.INK)
    if model.decision.criterion is not None:
        ax.plot(times, observer.limits(times).T, "--", color="white", linewidth=1.2)
    ax.set_ylim(-1.05 * heights.max(), 1.05 * heights.max())
    return ax
