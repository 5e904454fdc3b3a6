"""Seven neurons of a rat that counts clicks: which of them follow its choice, and from when?

python datasets/brody_clicks.py -o clicks.h5
python analysis/rat_clicks.py clicks.h5 clicks.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import lipsim as ls

rec = ls.load(sys.argv[1])
figure, axes = plt.subplots(2, 4, figsize=(15, 7), layout="constrained")

# There is no coherence here. The evidence is the sum of the clicks: +1 for right and −1 for left.
evidence = rec.events["clicks"].groupby("trial")["value"].sum().reindex(rec.trials.index, fill_value=0)
trials = rec.trials.assign(evidence=evidence)
curve = trials.groupby(pd.qcut(evidence, 8))[["evidence", "choice"]].agg(["mean", "sem"])
axes[0, 0].errorbar(curve["evidence", "mean"], curve["choice", "mean"], curve["choice", "sem"], marker="o")
axes[0, 0].set(xlabel="Right − left clicks", ylabel="P(right)")

# Each unit's ROC area for the choice, in the last 300 ms before the clicks end.
late = ls.analysis.count(rec, align="stim_off", window=(-0.3, 0), width=0.3)
rows = []
for unit, label in rec.units["unit_id"].items():
    mine = (late.unit == unit) & late.valid[:, 0]
    spikes, right = late.values[mine, 0], trials["choice"].to_numpy()[late.trial[mine]] == 1
    test = stats.mannwhitneyu(spikes[right], spikes[~right])
    area = test.statistic / (np.sum(right) * np.sum(~right))
    rows.append({"unit": label, "roc_area": area, "p_bonferroni": min(test.pvalue * len(rec.units), 1)})

    rates = ls.analysis.psth(
        rec.select(units=[unit]), align="stim_off", window=(-0.6, 0.6), width=0.05, by="choice"
    )
    ls.plot.psth(rates, axes.flat[unit + 1]).set_title(f"Unit {label}")

# The choice follows the clicks, so these areas mix a unit's tuning for the two.
print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))
figure.savefig(sys.argv[2])
