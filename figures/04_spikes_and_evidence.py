"""As shapes are added, the firing rate steps with the evidence"""

import numpy as np
import pandas as pd
from _lecture import save, simulated
from matplotlib import colormaps

import lipsim as ls
from lipsim import plot

MODEL = ls.preset("shapes").replace({"neurons.units": 40, "neurons.gain_spread": 0})
LIP, WINDOW = MODEL.neurons, (-0.1, 2.4)
EDGES = LIP.latency + MODEL.task.interval * np.arange(5)


def compute():
    rec = simulated(MODEL, 1500, seed=4, dt=0.005).select(units="target == 1")
    log_lr = rec.events["shapes"].pivot(index="trial", columns="time", values="log_lr_bans")
    finite = log_lr[np.isfinite(log_lr).all(axis=1)]
    examples = [
        (log_lr.loc[trial].to_numpy(), [rec.train(trial, unit) for unit in rec.units.index])
        for trial in (finite[1.5].idxmax(), finite[1.5].idxmin())
    ]
    epochs = []
    for onset, bans in log_lr.clip(-MODEL.evidence.ceiling, MODEL.evidence.ceiling).items():
        rec.trials["fifth"] = pd.qcut(bans.rank(method="first"), 5, labels=False)
        rates = ls.analysis.psth(rec, window=(onset + 0.1, onset + 0.7), by="fifth", width=0.025)
        epochs.append((rates, LIP.baseline + LIP.gain * bans.groupby(rec.trials["fifth"]).mean().to_numpy()))
    return {"examples": examples, "epochs": epochs}


def draw(found):
    fig, ax = plot.mosaic("AABB;CDEF", __doc__, size=(3.0, 3.3))
    for panel, (bans, trains), side in zip("AB", found["examples"], ("for", "against"), strict=True):
        plot.style.axes(ax[panel], "Time from the first shape (s)", "logLR for Tin (bans)")
        ax[panel].axhline(0, color=plot.style.GREY, linewidth=0.8)
        ax[panel].stairs(
            [0, *bans],
            [WINDOW[0], *(EDGES[:-1] - LIP.latency), WINDOW[1]],
            baseline=None,
            lw=2,
            color=plot.style.BLUE,
        )
        rows = np.linspace(4.6, 11.5, len(trains))
        ax[panel].eventplot(trains, lineoffsets=rows, linelengths=0.28, linewidths=0.6, color=plot.style.INK)
        ax[panel].set(xlim=WINDOW, ylim=(-4, 11.8), yticks=[-3, 0, 3])
        ax[panel].spines["left"].set_bounds(-4, 4)
        ax[panel].yaxis.label.set_y(0.27)
        plot.tag(
            ax[panel],
            "simulated",
            f"One trial, with evidence {side} Tin",
            f"{len(trains)} neurons, lagging by {LIP.latency:g} s",
        )

    colours = colormaps["cividis"](np.linspace(0.85, 0, 5))
    for n, (panel, (rates, theory)) in enumerate(zip("CDEF", found["epochs"], strict=True)):
        plot.style.axes(ax[panel], "Time from the first shape (s)", "Rate (spikes/s)" * (n == 0)).set_ylim(
            4, 60
        )
        for rate, se, level, colour in zip(rates.rate, rates.se, theory, colours, strict=True):
            plot.style.band(ax[panel], rates.time, rate, rate - se, rate + se, colour)
            plot.theory_line(ax[panel], EDGES[n : n + 2], level)
        plot.tag(ax[panel], "simulated", f"After shape {n + 1}", "± SE; dotted: theory")
    names = ["highest fifth of logLR", "lowest fifth"]
    ax["C"].legend(
        [ax["C"].lines[8], ax["C"].lines[0]], names, frameon=False, fontsize="small", loc="upper left"
    )
    return fig


if __name__ == "__main__":
    save(draw(compute()), __file__)
