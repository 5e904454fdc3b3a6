"""What single trials look like in LIP and in premotor cortex, if their decision variable diffuses.

python datasets/roitman2002.py -o roitman.h5
python datasets/genkin2025.py -o genkin.h5
python analysis/single_trials.py roitman.h5 genkin.h5 single_trials.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import lipsim as ls

*files, picture = sys.argv[1:]
figure, axes = plt.subplots(
    len(files), 4, figsize=(16, 3.5 * len(files)), layout="constrained", squeeze=False
)
for file, (gains, trial, widths, accuracy) in zip(files, axes, strict=True):
    rec = ls.load(file)
    fit = ls.fit_neurons(rec)
    print(
        file, fit.headline(), fit.units[["baseline", "gain", "private_sd"]].abs().median().round(1), sep="\n"
    )
    ls.plot.unit_gains(fit, gains).set_title(rec.units["area"].iloc[0])

    decoded = ls.decode(rec, fit)
    times = decoded.trials["decision_time"].sort_values()
    ls.plot.decoded_trial(decoded, times.index[len(times) * 3 // 4], trial).set_title("A slowish trial")
    width = decoded.trials["high"] - decoded.trials["low"]
    print(
        f"The median decision time is {times.median():.3f} s, and its interval {width.median():.3f} s wide."
    )
    widths.hist(width, np.linspace(0, 0.5, 51), color="grey")
    widths.set(xlabel="Width of a decision time's 95% interval (s)", ylabel="Trials")

    # The paths above were told the choice. These were not, so they may be asked to predict it.
    paths = ls.decode(rec, fit, causal=True).to_frame()
    own = rec.trials.iloc[paths["trial"]]
    right = (paths["positive"] > 0.5) == own["choice"].to_numpy()
    sure = np.maximum(paths["positive"], 1 - paths["positive"])
    before = (paths["time"] - own["rt"].to_numpy()).round(2)
    curves = [each[before.between(-0.3, -0.06)].groupby(before).mean() for each in (right, sure)]
    print(f"100 ms before the response, spikes alone predict {curves[0][-0.1]:.0%} of choices.\n")
    accuracy.plot(curves[0], "k", label="Choices predicted")
    accuracy.plot(curves[1], "k:", label="Certainty about the sign of x")
    accuracy.set(xlabel="Time from the response (s)", ylabel="Share", ylim=(0.5, 1))
    accuracy.legend(frameon=False)

figure.savefig(picture)
