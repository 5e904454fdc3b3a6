"""76 choice-selective units recorded together in a rat's frontal cortex, while it counted clicks.

Data: Luo and others 2025, Nature, rat T176, as hosted by Brody-Lab/FHMDDM (Apache-2.0). The file has counts in
10 ms bins and no spike times. They run from the first click until the rat left the port, for at most 1 s.
Choice 1 is right, and `gamma` is the log ratio of the click rates.
"""

import numpy as np
import pandas as pd
import scipy.io
from _sources import Source, run

import lipsim as ls

SOURCE = Source("luo_clicks", "Brody-Lab/FHMDDM", "e0377919e1998c35037a7c1555d40a94aafef8a0", "assets")
FILE = "T176_2018_05_03.mat", "0c61aa80b96a0e3c386aa7915deb2932e540f9e269fafcdb48abbb66ffb6f087"


def convert() -> ls.Recording:
    raw = scipy.io.loadmat(SOURCE.fetch(*FILE), simplify_cells=True)
    table = pd.DataFrame(raw["trials"])
    clicks = pd.DataFrame(
        [
            (trial, time, value)
            for trial, sides in enumerate(table["clicktimes"])
            for side, value in (("L", -1.0), ("R", 1.0))
            for time in np.atleast_1d(sides[side])
        ],
        columns=["trial", "time", "value"],
    )
    trials = table[["choice", "gamma"]].assign(
        subject="T176",
        stim_on=0.0,
        response=(table["movementtime_s"] - table["stereoclick_time_s"]).round(6),
        click_difference=clicks.groupby("trial")["value"].sum(),
    )
    return ls.Recording.from_counts(
        trials,
        table["spiketrains"].map(np.stack),
        0.01,
        units={"area": [unit["brainarea"] for unit in raw["neurons"]]},
        events={"clicks": clicks},
        attrs={"credit": "Luo and others 2025, Nature"},
    )


if __name__ == "__main__":
    run(convert, __doc__)
