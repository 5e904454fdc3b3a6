"""Plots of a prior's effects."""

from matplotlib.axes import Axes

from lipsim.analysis.behaviour.priors import PriorEffects
from lipsim.analysis.core.grouping import each_group

from .. import style
from ..core.points import TIME_LABELS, check_show, coherence_axis, each_colour, enough, points

_TARGETS = {"likelier": style.BLUE, "even": style.GREY, "rarer": style.ORANGE}


def views(result: PriorEffects) -> list[str]:
    """What `prior_effects` can show of this result."""
    possible = {"choices": True, "rt": len(result.rts), "time": result.against_time["identified"].any()}
    return [name for name, present in possible.items() if present]


def prior_effects(result: PriorEffects, ax: Axes | None = None, show: str = "choices") -> Axes:
    """One effect of the prior.

    show: "choices" with 95% intervals and the fit, for each prior; the mean "rt" ± SE of correct choices of the
        likelier and rarer target; or against "time", the coherence ± SE that one nat of prior is worth.
    """
    if check_show(show, views(result)) == "choices":
        ax = style.axes(ax, "Signed coherence (%)", "P(choice 1)")
        priors = sorted(result.choices["prior"].unique())
        for key, rows in each_group(result.choices, [*result.by, "prior"]):
            colour = style.group_colour(priors.index(key["prior"]), len(priors))
            label = f"prior {key['prior']:.2g}"
            label *= label not in ax.get_legend_handles_labels()[1]
            points(ax, enough(rows), "coherence", "p", colour, label, linestyle="")
            ax.plot(100 * rows["coherence"], rows["fit"], color=colour, linewidth=1.2)
        coherence_axis(ax, result.choices["coherence"])
    elif show == "rt":
        ax = style.axes(ax, "Coherence (%)", "Mean correct RT (s)")
        for key, rows in each_group(result.rts, [*result.by, "target"]):
            label = "even prior" if key["target"] == "even" else f"{key['target']} target"
            label *= label not in ax.get_legend_handles_labels()[1]
            points(ax, enough(rows), "coherence", "rt", _TARGETS[key["target"]], label)
        coherence_axis(ax, result.rts["coherence"])
    else:
        ax = style.axes(ax, TIME_LABELS[str(result.time)], "Worth of the prior (% coherence/nat)", level=0)
        for rows, colour, label in each_colour(result.against_time.query("identified"), result.by):
            percent = rows.assign(shift=100 * rows["shift"], se=100 * rows["shift_se"])
            points(ax, enough(percent), "time", "shift", colour, label)
    return style.legend(ax)
