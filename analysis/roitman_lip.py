"""Roitman & Shadlen's LIP neurons, from behaviour to the variance of firing rates.

python datasets/roitman2002.py -o roitman.h5
python analysis/roitman_lip.py roitman.h5 roitman.png
"""

import sys

import matplotlib.pyplot as plt

import lipsim as ls

rec = ls.load(sys.argv[1])
figure, axes = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")

# Behaviour: does one accumulator explain both the choices and their times?
print(ls.analysis.wald(rec, by="subject"))
ls.plot.psychometric(ls.analysis.psychometric(rec, by="subject"), axes[0, 0])
ls.plot.chronometric(ls.analysis.chronometric(rec), axes[0, 1])

# Rates ramp faster for stronger motion. Each trial stops counting 100 ms before its saccade.
ramps = ls.analysis.psth(rec, window=(0, 0.8), width=0.04, by="coherence")
ls.plot.psth(ramps, axes[0, 2]).set_xlim(0, 0.95)  # Room for the legend.

# Before a saccade into the response field (choice 1), rates rise; before the other, they fall.
ends = ls.analysis.psth(rec, align="response", window=(-0.4, 0.1), width=0.02, by="choice")
ls.plot.psth(ends, axes[1, 0])

# Diffusion predicts a variance of the rate that grows with time, and correlations that fall with lag.
counts = ls.analysis.count(rec, align="stim_on", window=(0.19, 0.55), width=0.06)
variance = ls.analysis.varce(counts)
print(variance)
ls.plot.varce(variance, axes[1, 1])
ls.plot.corce(variance, axes[1, 2])

figure.savefig(sys.argv[2])
