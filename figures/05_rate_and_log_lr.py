"""In every epoch, the firing rate is linear in logLR"""

import numpy as np
from _lecture import save, simulated

import lipsim as ls
from lipsim import plot

MODEL = ls.preset("shapes").replace({"neurons.units": 4})


def compute():
    return ls.analysis.log_lr_rates(simulated(MODEL, 1500, seed=5, dt=0.005))


def draw(rates):
    fig, ax = plot.mosaic("ABCD", __doc__, size=(3.2, 3.3), sharex=True, sharey=True)
    bans = np.array([-3, 3])
    for epoch, panel in enumerate(ax.values(), 1):
        plot.log_lr_rates(rates, panel, epoch).set(xlabel="logLR for Tin (bans)", ylim=(10, 56))
        plot.theory_line(panel, bans, MODEL.neurons.baseline + MODEL.neurons.gain * bans, linewidth=1.1)
        plot.tag(panel, "simulated", f"After shape {epoch}", "± SE; dotted: theory")
        panel.label_outer()
    return fig


if __name__ == "__main__":
    save(draw(compute()), __file__)
