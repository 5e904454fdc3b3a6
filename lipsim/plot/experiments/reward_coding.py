"""The plot of how prior and reward move firing rates."""

from matplotlib.axes import Axes

from lipsim.analysis.experiments.reward_coding import UtilityCoding

from .. import style
from ..core.lines import line_styles


def utility_coding(result: UtilityCoding, ax: Axes | None = None) -> Axes:
    """Rate against nats of prior and of reward, with the fitted slopes. Under a utility code they coincide."""
    ax = style.axes(ax, "Log prior odds or log reward ratio (nats)", "Change of rate (spikes/s)")
    for group, (own, _) in enumerate(line_styles(ax, result.groups)):
        for source, means in result.points[group].groupby("source"):
            slope = getattr(result, f"{source}_slope")[group]
            prior = source == "prior"
            colour = own if len(result.groups) > 1 or prior else style.ORANGE
            label = None if group else source
            ax.plot(means["nats"], means["rate"], "o" if prior else "^", color=colour, ms=5, label=label)
            ax.plot(means["nats"], slope * means["nats"], "-" if prior else "--", color=colour, lw=1)
    return style.legend(ax)
