"""Zylberberg, Fetsch & Shadlen's three observers: what confidence knows, and how volatility misleads it.

python datasets/zylberberg2016.py -o ratings.h5
python analysis/human_confidence.py ratings.h5 ratings.png
"""

import sys

import matplotlib.pyplot as plt

import lipsim as ls

rec = ls.load(sys.argv[1])
figure, axes = plt.subplots(2, 2, figsize=(10, 7.5), layout="constrained")

# Ratings run from 0 to 1 but often lie below one half, so they are no probabilities, and calibration does not apply.
# `auc_within` above 0.5 shows that people tell their errors from correct choices at one and the same coherence.
people = ls.analysis.confidence(rec, by="subject")
print(people)
ls.plot.confidence(people, axes[0, 0], show="roc").set_title("Ratings separate correct choices from errors")

# Fit a diffusion to each person's choices alone. 200 ms of dots say little about the bound, so it is set high.
model = ls.Model(
    task=ls.Dots(sorted(set(rec.trials["coherence"].abs())), duration=0.2, confidence=True),
    evidence=ls.Gaussian(k=15),
    decision=ls.Diffusion(bound=2.5),
)
fits = ls.fit(model, rec, free=["evidence.k", "decision.drift_bias"], by="subject")
print(fits.to_frame().round(2))

# With no further parameter it predicts the folded X, and how much an ideal observer's confidence would know.
ideal = ls.concat(
    [
        ls.simulate(fit.model, rec.trials.iloc[fit.trials].filter(["subject", "coherence"]), seed=seed)
        for seed, fit in enumerate(fits.values(), 1)
    ]
)
predicted = ls.analysis.confidence(ideal, probability=True, by="subject")
print(predicted)
ls.plot.confidence(people, axes[1, 0], show="folded-x").set_title("People's ratings; open symbols are errors")
ls.plot.confidence(predicted, axes[1, 1], show="folded-x").set_title(
    "The model's probability of being correct"
)

# Volatile motion spreads the decision variable. Read with one map of log odds, weak motion then feels surer.
weak = ls.analysis.confidence(rec.select("abs(coherence) < 0.1"), by=["subject", "high_volatility"]).summary
print(weak[["subject", "high_volatility", "n", "accuracy", "mean_confidence"]].round(3))
ratings = weak.pivot(index="subject", columns="high_volatility", values="mean_confidence")
gain = ratings[1] - ratings[0]
ratings.rename(columns={0: "low", 1: "high"}).plot.bar(
    ax=axes[0, 1], rot=0, ylabel="Mean confidence, weak motion"
)
axes[0, 1].legend(title="Volatility", frameon=False)

figure.savefig(sys.argv[2])
