"""Three people rate their confidence, from 0 to 1, about 200 ms of dots of low or high volatility.

Data: Zylberberg, Fetsch & Shadlen 2016, eLife 5:e17688, from the Confidence Database as hosted by
nmningmei/decoding_confidence_dataset (GPL-3.0). The experimenter ended the stimulus, so there is no `rt`.
"""

import numpy as np
import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "confidence_database",
    "nmningmei/decoding_confidence_dataset",
    "ab330d4f6ba093aa65efa10ad26143eecf454a61",
    "data",
)
FILE = "data_Zylberberg_2016.csv", "cc6679a573adb092cfc17cb0c6b436267cf6e61a7c664904731d8db4426634ae"


def convert() -> ls.Recording:
    raw = pd.read_csv(SOURCE.fetch(*FILE))
    trials = {
        "subject": raw["Subj_idx"],
        "session": raw["Date"],
        "block": raw["Block"],
        "coherence": np.where(raw["Stimulus"] == 1, 1, -1) * raw["Coherence"] + 0.0,
        "high_volatility": raw["Condition"],
        "duration": 0.2,
        "stim_on": 0.0,
        "stim_off": 0.2,
        "response": 0.2 + raw["RT_decConf"],
        "choice": raw["Response"],
        "correct": raw["Accuracy"],
        "confidence": raw["Confidence"],
    }
    return ls.Recording(trials, attrs={"credit": "Zylberberg, Fetsch & Shadlen 2016, eLife 5:e17688"})


if __name__ == "__main__":
    run(convert, __doc__)
