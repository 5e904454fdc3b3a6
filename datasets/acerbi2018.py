"""Eleven people judge their heading, or whether its visual and vestibular cues were the same.

Data: Acerbi, Dokka, Angelaki & Ma 2018, PLoS Comput Biol 14:e1006110, from lacerbi/bayescausinf-models (MIT).
Headings are in degrees. Where `task` is "heading", choice 1 is right. Where it is "unity", no direction is
chosen, and the answer is in `same`.
"""

import numpy as np
import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "acerbi2018_causal_inference", "lacerbi/bayescausinf-models", "c51b314c27321a0a067613bc76db044f3790c2c3"
)
FILE = "bisensory_data.csv", "4ea717d967487382d409e1ce62bf76fb8bf303bf5b8b3c8ea0abf6eafd27317b"
NAMES = ["subject", "trial_id", "task", "vestibular", "visual", "answer", "visual_noise"]


def convert() -> ls.Recording:
    trials = pd.read_csv(SOURCE.fetch(*FILE), names=NAMES)
    heading, said_one = trials["task"] == 2, (trials.pop("answer") == 1).astype(float)
    trials["task"] = np.where(heading, "heading", "unity")
    trials["choice"] = said_one.where(heading)
    trials["same"] = said_one.where(~heading)
    agrees = (said_one == (trials["vestibular"] > 0)).astype(float)
    trials["correct"] = agrees.where(heading & (trials["vestibular"] != 0))
    credit = "Acerbi, Dokka, Angelaki & Ma 2018, PLoS Comput Biol 14:e1006110"
    return ls.Recording(trials, attrs={"credit": credit})


if __name__ == "__main__":
    run(convert, __doc__)
