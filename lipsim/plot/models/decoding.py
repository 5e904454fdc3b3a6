"""Plots of fitted units and decoded trials."""

import numpy as np
from matplotlib.axes import Axes

from lipsim._numerics.estimates import Z95
from lipsim.inference import Decoding, NeuronFit

from .. import style

_MOST_ROWS = 60


def decoded_trial(result: Decoding, trial: int, ax: Axes | None = None) -> Axes:
    """One trial's decision variable with its 95% band, over its spikes.

    Units are sorted by gain: orange ones, above, prefer choice 1, and blue ones choice 0. The dashed lines are
    the bounds, the bar is the decision time's interval, and the dotted line is the response.
    """
    if trial not in result.trials.index:
        raise ValueError(f"Trial {trial!r} was not decoded; choose one from decoding.trials.index")
    ax = style.axes(ax, "Time from the stimulus (s)", "Decision variable")
    rec = result.rec
    fit = result.fit
    row = rec.trials.iloc[trial]
    path = result.paths[result.paths["trial"] == trial]
    behaviour = fit.timing.behaviour
    group = behaviour.design(rec.trials.iloc[[trial]]).groups[0]
    heights = behaviour.observer(group).decision.heights(path["time"] - fit.latency)
    # A bound that is out of reach would flatten the path.
    top = 1.15 * min(heights.max(initial=0), 2 * np.abs(path[["low", "high"]].to_numpy()).max(initial=1))
    gains = fit.units["gain"].loc[rec.spikes.unit[rec.spikes.trial == trial]].dropna().sort_values()
    gains = gains.iloc[np.linspace(0, len(gains) - 1, min(len(gains), _MOST_ROWS)).round().astype(int)]
    step = min(2 * top / max(len(gains), 1), top / 3)
    for place, (unit, gain) in enumerate(gains.items()):
        level = step * (place - (len(gains) - 1) / 2)
        colour = style.ORANGE if gain > 0 else style.BLUE
        times = rec.train(trial, unit) - row["stim_on"]
        ax.vlines(times, level - 0.4 * step, level + 0.4 * step, colour, linewidth=0.7, alpha=0.45)
    style.band(ax, path["time"], path["mean"], path["low"], path["high"], style.INK, linewidth=1.8)
    ax.plot(path["time"], np.column_stack([heights, -heights]), "--", color=style.GREY, linewidth=1)
    ended = result.trials.loc[trial]
    if ended["reached"] > 0.5:
        side = np.copysign(0.97 * top, path["mean"].iloc[-1])
        ax.hlines(side, ended["low"] + fit.latency, ended["high"] + fit.latency, style.INK, linewidth=3)
    end = np.nanmax([row.get("rt", np.nan), path["time"].max(), fit.latency])
    if not np.isnan(row.get("rt", np.nan)):
        ax.axvline(row["rt"], color=style.INK, linestyle=":", linewidth=1)
    ax.set(xlim=(0, end + 0.03), ylim=(-top, top))
    return ax


def unit_gains(result: NeuronFit, ax: Axes | None = None) -> Axes:
    """Each unit's gain against its baseline, with a 95% interval.

    A filled point is a unit that the decision variable predicts better than noise does, on held-out trials.
    """
    ax = style.axes(ax, "Baseline (spikes/s)", "Gain (spikes/s per unit of x)", level=0)
    units = result.units.dropna(subset="gain")
    ax.errorbar(
        units["baseline"], units["gain"], Z95 * units["gain_se"], fmt="none", color=style.GREY, lw=0.7
    )
    faces = np.where(units["held_out"] > units["held_out_null"], style.INK, "white")
    ax.scatter(units["baseline"], units["gain"], 18, list(faces), edgecolors=style.INK, zorder=3)
    return ax
