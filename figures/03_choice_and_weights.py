"""Choice is logistic in logLR, and reveals the weight given to each shape"""

import numpy as np
from _lecture import save, simulated

import lipsim as ls
from lipsim import plot

TEMPERATURE = 1.5  # Noise in the decision makes every weight count this many times less.
MODEL = ls.preset("shapes").replace({"neurons": None, "decision.temperature": TEMPERATURE})


def compute():
    rec = simulated(MODEL, 30_000, seed=3, dt=0.01)
    return {"choices": ls.analysis.shape_choices(rec), "weights": ls.analysis.subjective_weights(rec)}


def draw(found):
    fig, ax = plot.mosaic("AB", __doc__, size=(4.8, 3.8))
    plot.shape_choices(found["choices"], ax["A"]).set_xlabel("Total weight, or logLR (bans)")
    weight = np.linspace(-2.6, 2.6, 200)
    plot.theory_line(ax["A"], weight, 1 / (1 + 10 ** (-weight / TEMPERATURE)))
    fit = found["choices"].params.iloc[0]
    ax["A"].text(0.04, 0.9, f"slope {fit.slope:.2f} ± {fit.slope_se:.2f}", transform=ax["A"].transAxes)
    plot.tag(ax["A"], "simulated", "Choices", "95% intervals; solid: fit; dotted: theory")

    plot.subjective_weights(found["weights"], ax["B"])
    ax["B"].lines[0].set(linestyle="-", linewidth=0.8, label="as assigned")
    plot.theory_line(ax["B"], [-1, 1], np.array([-1, 1]) / TEMPERATURE, label="theory")
    plot.style.legend(ax["B"], loc="upper left")
    plot.tag(ax["B"], "simulated", "Weights keep their order, and shrink", "± SE, mostly within the points")
    return fig


if __name__ == "__main__":
    save(draw(compute()), __file__)
