"""Four shapes are drawn, and the sum of their weights is the log odds of reward"""

import numpy as np
from _lecture import save, simulated

import lipsim as ls
from lipsim import plot

MODEL = ls.preset("shapes").replace({"neurons": None})
EXAMPLE = [7, 3, 8, 6]  # The shapes' numbers, from the lowest weight to the highest.


def compute():
    rec = simulated(MODEL, 30_000, seed=2, dt=0.01)
    # Putting the rewarded target in the place of the choice gives the task's own curve.
    rec.trials["choice"] = rec.trials["choice"].where(rec.trials["correct"] == 1, 1 - rec.trials["choice"])
    shown = np.take(MODEL.task.weights, EXAMPLE)
    return {
        "rewards": ls.analysis.shape_choices(rec),
        "sum": shown.cumsum(),
        "log_lr": ls.theory.partial_log_lr([shown], MODEL.task.weights, count=4)[0],
    }


def draw(found):
    fig, ax = plot.mosaic("AAA;BCD", __doc__, size=(3.7, 3.3), height_ratios=[1.05, 1])
    plot.tag(
        plot.task(MODEL.task, ax["A"], EXAMPLE), "schematic", "One trial", "choice 1 is the right-hand target"
    )
    plot.tag(plot.shape_weights(MODEL.task, ax["B"]), "schematic", "Ten equally likely shapes")

    plot.style.axes(ax["C"], "Time from the first shape (s)", "Evidence (bans)")
    edges = MODEL.task.interval * np.arange(5)
    ax["C"].stairs(found["log_lr"], edges, baseline=None, lw=2.5, color=plot.style.BLUE, label="logLR so far")
    ax["C"].stairs(
        found["sum"], edges, baseline=None, ls="--", color=plot.style.ORANGE, lw=1.5, label="sum of weights"
    )
    ax["C"].set_ylim(0, 1.8)
    plot.style.legend(ax["C"], loc="upper left")
    plot.tag(ax["C"], "theory", "The evidence on that trial", "it allows for unseen shapes")

    plot.shape_choices(found["rewards"], ax["D"]).set_ylabel("P(choice 1 is rewarded)")
    weight = np.linspace(-2.4, 2.4, 200)
    plot.theory_line(ax["D"], weight, 1 / (1 + 10**-weight))
    plot.tag(ax["D"], "simulated", "Reward follows the sum", "95% intervals; dotted: theory")
    return fig


if __name__ == "__main__":
    save(draw(compute()), __file__)
