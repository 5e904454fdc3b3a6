"""Seven neurons recorded together while a rat counted clicks from the left and the right.

Data: DePasquale et al. 2024, eLife, rat T103, as hosted by Brody-Lab/PulseInputDDM.jl (Apache-2.0).
Choice 1 is right. The table of events `clicks` has `value` 1 for a right click and −1 for a left one.
"""

import numpy as np
import pandas as pd
import scipy.io
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "brody_clicks", "Brody-Lab/PulseInputDDM.jl", "6935790943aacab2b41855ba3d7b6f778b12d678", "examples/data"
)
FILE = "T103_303075.mat", "4682313a2ad981313a806ecfc272f69d8d0b81d0ddf7ee7da0ff37c92adfdb52"
# The source gives no recorded span. Every trial has spikes beyond these margins around the clicks.
BEFORE, AFTER = 0.5, 1.5


def convert() -> ls.Recording:
    raw = scipy.io.loadmat(SOURCE.fetch(*FILE), simplify_cells=True)["rawdata"]
    rows, clicks, spikes = [], [], []
    for trial, row in enumerate(raw):
        left, right = np.atleast_1d(row["leftbups"], row["rightbups"])
        rows.append(
            {
                "start": -BEFORE,
                "stop": row["T"] + AFTER,
                "stim_on": 0.0,
                "stim_off": row["T"],
                "duration": row["T"],
                "choice": row["pokedR"],
                "direction": row["correct_dir"],
                "correct": row["pokedR"] == row["correct_dir"],
                "click_difference": len(right) - len(left),
            }
        )
        clicks += [(trial, time, value) for times, value in ((left, -1.0), (right, 1.0)) for time in times]
        for unit, times in enumerate(map(np.atleast_1d, row["spike_times"])):
            spikes += [(time, unit, trial) for time in times if -BEFORE <= time <= row["T"] + AFTER]
    return ls.Recording.from_spikes(
        pd.DataFrame(rows).assign(subject="T103"),
        *np.transpose(spikes),
        units={"unit_id": raw[0]["cellID"].astype(int)},
        events={"clicks": pd.DataFrame(clicks, columns=["trial", "time", "value"])},
        attrs={"credit": "DePasquale et al. 2024, eLife"},
    )


if __name__ == "__main__":
    run(convert, __doc__)
