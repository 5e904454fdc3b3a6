"""76 units of a rat that counts clicks: one signal on single trials, from binned counts.

python datasets/luo2025.py -o luo.h5
python analysis/rat_population.py luo.h5 luo.png
"""

import sys

import matplotlib.pyplot as plt

import lipsim as ls

rec = ls.load(sys.argv[1])
signal = ls.analysis.population(rec, width=0.1, step=0.02)
accuracy = ls.analysis.decoding_accuracy(signal)

figure, axes = plt.subplots(1, 4, figsize=(16, 3.8), layout="constrained")
ls.plot.population(signal, axes[0])
# Trials with a like click difference trade signals, which leaves the accuracy that the clicks explain.
ls.plot.decoding_accuracy(accuracy, axes[1], ls.analysis.decoding_accuracy(signal.shuffled(seed=1)))
ls.plot.leverage(ls.analysis.leverage(signal), axes[2])
ls.plot.unit_table(ls.analysis.unit_table(rec), axes[3])
print(accuracy)
figure.savefig(sys.argv[2])
