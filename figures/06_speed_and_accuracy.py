"""One accumulation of motion evidence explains both accuracy and speed"""

import numpy as np
from _lecture import CREDIT, each_source, missing, monkeys, save, simulated

import lipsim as ls
from lipsim import plot

MODEL = ls.preset("dots").replace({"neurons": None, "evidence.units": 0})


def compute(real):
    mt = simulated(MODEL.replace({"task.duration": 0.5, "evidence.units": 20}), 2400, seed=60)
    gain = ls.analysis.psth(mt, window=(0.1, 0.5), by="evidence", width=0.4).to_frame()
    slope = np.where(gain["evidence"] > 0, mt.units["preferred_gain"].mean(), mt.units["null_gain"].mean())
    return {
        "wald": each_source(ls.analysis.wald, real, simulated(MODEL, 6149, seed=6)),
        "theory": ls.predict(MODEL).curves(np.linspace(0, 0.8, 25) ** 3),
        "mt": ls.analysis.psth(mt, window=(-0.2, 0.5), by="evidence", width=0.025),
        "gain": gain.assign(theory=MODEL.evidence.baseline + slope * gain["evidence"]),
    }


def draw(found):
    fig, ax = plot.mosaic("AABC;DEFG", __doc__, size=(3.4, 3.2))
    plot.tag(plot.task(MODEL.task, ax["A"]), "schematic", "The reaction-time dots task")

    plot.psth(found["mt"], ax["B"]).set(xlabel="Time from motion onset (s)", ylim=(0, 50))
    plot.style.legend(ax["B"], loc="upper left", fontsize="x-small", labelspacing=0.2, handlelength=1.4)
    plot.tag(ax["B"], "simulated", "MT signals the motion", "± SE; away: null direction")
    gain = found["gain"]
    plot.style.axes(ax["C"], "Coherence, preferred direction (%)", "Rate (spikes/s)").set_ylim(0, 50)
    for row in gain.itertuples():
        ax["C"].errorbar(
            100 * row.evidence, row.rate, row.se, fmt="o", color=plot.coherence_colour(row.evidence)
        )
    plot.theory_line(ax["C"], 100 * gain["evidence"], gain["theory"])
    plot.tag(ax["C"], "simulated", "Its rate follows coherence", "± SE; dotted: theory")

    for source, (accuracy, speed) in {"real": "DF", "simulated": "EG"}.items():
        note = CREDIT if source == "real" else "dotted: exact theory"
        plot.tag(ax[accuracy], source, "Accuracy", note)
        plot.tag(ax[speed], source, "Response time", note)
        if (fit := found["wald"][source]) is None:
            missing(ax[accuracy], ax[speed])
            continue
        plot.wald(fit, ax[accuracy]).set_ylim(0.44, 1.02)
        plot.style.legend(ax[accuracy], loc="lower right", fontsize="x-small")
        plot.wald(fit, ax[speed], show="rt").set_ylim(0.38, 0.88)
        values = (
            f"Flat-bound fit\nk = {fit.k:.1f}, A = {fit.bound:.2f}\nnon-decision {fit.non_decision:.2f} s"
        )
        ax[speed].legend(ax[speed].lines[:1], [values], loc="lower left", frameon=False, fontsize="x-small")
    theory = found["theory"]
    plot.theory_line(ax["E"], 100 * theory["coherence"], theory["p_correct"])
    plot.theory_line(ax["G"], 100 * theory["coherence"], theory["rt_correct"])
    return fig


if __name__ == "__main__":
    save(draw(compute(monkeys())), __file__)
