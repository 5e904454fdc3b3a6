"""27 people judge dots, and then wager 10 to 50 points on their choice. The wager is `confidence`.

Data: O'Hora 2017 (Zgonnikov et al. 2017), from the Confidence Database as hosted by
nmningmei/decoding_confidence_dataset (GPL-3.0). Practice trials are left out.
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
FILE = "data_OHora_2017.csv", "b3a21119d5815ed2cf38c1827c35ab4521613ebb515677ddb574837fa34449bc"


def convert() -> ls.Recording:
    raw = pd.read_csv(SOURCE.fetch(*FILE)).query("Training == 0")
    trials = {
        "subject": raw["Subj_idx"],
        "coherence": np.where(raw["Stimulus"] == 1, 1, -1) * raw["Coherence"],
        "choice": raw["Response"],
        "correct": raw["Accuracy"],
        "rt": raw["RT_dec"],
        "confidence": raw["Confidence"],
        "confidence_rt": raw["RT_conf"],
    }
    return ls.Recording(trials, attrs={"credit": "Zgonnikov et al. 2017; Confidence Database, O'Hora 2017"})


if __name__ == "__main__":
    run(convert, __doc__)
