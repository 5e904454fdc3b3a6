"""LIP ramps with the evidence, and reaches one level before every choice of its own target (Tin)"""

from _lecture import CREDIT, each_source, missing, monkeys, save, simulated

import lipsim as ls
from lipsim import plot

MODEL = ls.preset("dots").replace({"evidence.units": 0, "neurons.units": 6})
END_RATE = MODEL.neurons.baseline + MODEL.neurons.gain * MODEL.decision.bound.height
BY = ["strength", "side"]


def analyse(rec):
    rec = rec.select("correct == 1 or coherence == 0")
    return {
        "motion": ls.analysis.psth(rec, window=(-0.04, 0.8), by=BY, smooth=0.06),
        "saccade": ls.analysis.psth(rec, align="response", window=(-0.5, 0.1), by=BY, smooth=0.06),
        "end": ls.analysis.psth(rec, align="response", window=(-0.07, -0.03), width=0.04, by=BY).to_frame(),
        "buildup": ls.analysis.buildup(rec, by=BY).to_frame(),
    }


def compute(real):
    alone, few = MODEL.replace({"neurons": None}), ls.Dots([0, 0.128, 0.512])
    race = alone.replace(
        {"task": ls.Dots([0.064]), "evidence": ls.Gaussian(13.72), "decision": ls.Race(1, -0.7)}
    )
    return each_source(analyse, real, simulated(MODEL, 6149, seed=7)) | {
        "diffusion": simulated(alone.replace({"task": few}), 6, seed=7, truth=True),
        "race": simulated(race, 1, seed=7, truth=True),
    }


def draw(found):
    fig, ax = plot.mosaic("ABCD;EFGH", __doc__, size=(3.5, 3.4), width_ratios=[1.35, 1.1, 0.85, 1])
    for source, panels in {"real": "ABC", "simulated": "EFG"}.items():
        motion, saccade, end = (ax[panel] for panel in panels)
        real = source == "real"
        plot.tag(
            motion, source, "From the motion's onset", f"54 neurons, {CREDIT}" if real else "MT → LIP; ± SE"
        )
        plot.tag(saccade, source, "Up to the saccade", "± SE" if real else "dotted: the bound, in theory")
        plot.tag(end, source, "50 ms before it", "± SE")
        if (rates := found[source]) is None:
            missing(motion, saccade, end)
            continue
        plot.psth(rates["motion"], motion).set(
            xlabel="Time from motion onset (s)", xlim=(-0.05, 0.72), ylim=(15, 80)
        )
        plot.style.legend(motion, loc="upper left", ncols=4, columnspacing=0.9, handlelength=1.4)
        plot.psth(rates["saccade"], saccade).set(xlabel="Time from the saccade (s)", ylabel="", ylim=(15, 80))
        saccade.get_legend().remove()
        saccade.axvline(0, color=plot.style.GREY, linewidth=0.8)
        plot.by_coherence(rates["end"], "rate", end).set(ylabel="", ylim=(15, 80))
    plot.theory_line(ax["F"], [-0.5, 0], END_RATE)

    plot.tag(
        plot.paths(found["diffusion"], range(6), ax["D"]), "simulated", "Bounded diffusion", "six trials"
    )
    plot.tag(
        plot.paths(found["race"], [0], ax["H"]), "simulated", "Or a race of two pools", "grey: the loser"
    )
    return fig


if __name__ == "__main__":
    save(draw(compute(monkeys())), __file__)
