"""Which computation made Roitman & Shadlen's spikes? The recording beside its twin, and then four rivals.

python datasets/roitman2002.py -o roitman.h5
python analysis/roitman_mechanisms.py roitman.h5 mechanisms.png
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np

import lipsim as ls

# Some real units drift over their session. Their twins do too, and neither is detrended.
warnings.filterwarnings("ignore", category=ls.analysis.DriftWarning)

real = ls.load(sys.argv[1])
twin = ls.twin(real, "diffusion", seed=1)
figure, axes = plt.subplots(3, 4, figsize=(16, 10.5), layout="constrained")

# The twin is fitted to behaviour and mean rates, so these should agree.
for row, (name, rec) in enumerate({"Real": real, "Diffusion twin": twin}.items()):
    ls.plot.psychometric(ls.analysis.psychometric(rec, by="subject"), axes[row, 0])
    ls.plot.chronometric(ls.analysis.chronometric(rec), axes[row, 1]).set_ylim(0.35, 0.95)
    ramps = ls.analysis.psth(rec, window=(0, 0.8), width=0.04, by="coherence")
    ls.plot.psth(ramps, axes[row, 2]).set(xlim=(0, 0.95), ylim=(22, 68))
    ends = ls.analysis.psth(rec, align="response", window=(-0.4, 0.2), width=0.02, by="choice")
    ls.plot.psth(ends, axes[row, 3]).set_ylim(5, 75)
    for ax in axes[row]:
        ax.set_title(name)

    # How VarCE changes with time was not fitted, and need not agree.
    early = ls.analysis.count(rec, align="stim_on", window=(0.19, 0.55), width=0.06)
    late = ls.analysis.count(rec.select("choice == 1"), align="response", window=(-0.33, -0.03), width=0.06)
    for ax, counts, title in ((axes[2, 0], early, "Early motion"), (axes[2, 1], late, "Before Tin saccades")):
        variance = ls.analysis.varce(counts, "renewal", detrend=False, seed=1)
        print(f"{name}: VarCE, {title.lower()}:", np.round(variance.varce, 2))
        ax.fill_between(variance.time, variance.low, variance.high, alpha=0.2)
        ax.plot(variance.time, variance.varce, "o-", label=name)
        ax.set(xlabel=f"Time from {counts.align} (s)", ylabel="VarCE (spikes²)", title=title, ylim=(0, 1.8))
        ax.legend(frameon=False)

result = ls.compare(real, seed=1)
print(result, result.confusion, sep="\n")
misses = result.statistics.query("mechanism == @result.best").sort_values("z", key=abs, ascending=False)
print(misses.head(8).to_string(index=False))
ls.plot.comparison(result, axes[2, 2])
ls.plot.confusion(result, axes[2, 3])

figure.savefig(sys.argv[2])
