"""Palmer, Huk & Shadlen's six observers: three numbers each explain both accuracy and speed.

python datasets/palmer2005.py -o palmer.h5
python analysis/palmer_observers.py palmer.h5 palmer.png
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

import lipsim as ls

rec = ls.load(sys.argv[1])
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")

# The paper's approach: Wald's equations, fitted to accuracy and mean RT.
means = ls.analysis.wald(rec, by="subject")
print(means)
ls.plot.wald(means, axes[0], show="accuracy")
ls.plot.wald(means, axes[1], show="rt")

# The same model, fitted to every choice and RT. Where the two differ, the shape of the RT distribution
# departs from a flat bound with a fixed non-decision time.
model = ls.Model(
    task=ls.Dots(coherences=sorted(set(rec.trials["coherence"].abs()))),
    evidence=ls.Gaussian(k=20),
    decision=ls.Diffusion(bound=0.7, non_decision=0.3),
    neurons=None,
)
free = ["evidence.k", "decision.bound", "decision.non_decision"]
fits = {
    name: ls.fit(model, rec.select(trials=rec.trials["subject"] == name), free=free).params
    for name in rec.trials["subject"].unique()
}
print(pd.DataFrame(fits).T.round(3))

figure.savefig(sys.argv[2])
