"""54 LIP neurons of two monkeys in the reaction-time dots task.

Data: Roitman & Shadlen 2002, J Neurosci 22:9475, as hosted by DrugowitschLab/CoSMo2017 (BSD-3-Clause).
"""

import numpy as np
import pandas as pd
import scipy.io
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "roitman2002_lip", "DrugowitschLab/CoSMo2017", "5fbffc45adea2e7e30407a33931e39fb84219c83", "rs_datacode"
)
FILE = "T1RT.mat", "2dc5554ca9911f57a6b3b17d3068557d273bc4d5d500eda3096eba9ef8599452"


def convert() -> ls.Recording:
    mat = scipy.io.loadmat(SOURCE.fetch(*FILE))
    cell, _, coherence, direction, choice, correct, dots_on, saccade = mat["x"][:, :8].astype(float).T
    cells, unit = np.unique(cell.astype(int), return_inverse=True)
    monkeys = np.where(cells < 2000, "N", "B")
    trials = pd.DataFrame(
        {
            # The authors kept the spikes from 100 ms before the dots to 300 ms after the saccade.
            "start": (dots_on - 100) / 1000,
            "stop": (saccade + 300) / 1000,
            "stim_on": dots_on / 1000,
            "response": saccade / 1000,
            "rt": (saccade - dots_on) / 1000,
            "coherence": np.where(direction == 2, -coherence, coherence) / 1000,
            "choice": (choice == 1).astype(int),  # Their T1 lies in the response field.
            "correct": correct,
            "subject": monkeys[unit],
            "session": cells[unit],
        }
    )
    units = pd.DataFrame({"area": "LIP", "target": 1, "subject": monkeys, "session": cells})
    trains = [train.ravel().astype(float) / 1000 for train in mat["s"].ravel()]
    trial = np.repeat(np.arange(len(trials)), [len(train) for train in trains])
    credit = {"credit": "Roitman & Shadlen 2002, J Neurosci 22:9475"}
    return ls.Recording.from_spikes(
        trials, np.concatenate(trains), unit[trial], trial, units=units, attrs=credit
    )


if __name__ == "__main__":
    run(convert, __doc__)
