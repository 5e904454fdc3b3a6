"""Forty people reach with a rotated cursor, which they see more or less clearly.

Data: PLoS Comput Biol, doi 10.1371/journal.pcbi.1010526 (attributed to Hewitson, Kaplan & Crossley), from
crossley/sensory_uncertainty_fffb (no licence stated). Angles are in degrees. The two `blur` columns rate the
feedback at the reach's midpoint and end from 1 (clear) to 4, which appears to mean none. Group 20 has 4 at
every end point. `seen_rotation` is the rotation, or NaN where both are 4.
"""

import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "hewitson_reach_uncertainty",
    "crossley/sensory_uncertainty_fffb",
    "8b4e02c218de4148ffe0ec99a7fe32c3e0a74c2b",
    "data",
)
FILE = "G19_20.csv", "24781feab65ccb469715c759adcdb30de6ae1b0efa5780c7862b8fa62c722cfe"
NAMES = {
    "GROUP": "group",
    "PHASE": "phase",
    "ROT": "rotation",
    "SIG_MP": "midpoint_blur",
    "SIG_EP": "endpoint_blur",
    "HA_INIT": "hand_start",
    "HA_MID": "hand_midpoint",
    "HA_END": "hand_end",
}


def convert() -> ls.Recording:
    reaches = pd.read_csv(SOURCE.fetch(*FILE)).sort_values(["GROUP", "SUBJECT", "TRIAL"], ignore_index=True)
    trials = reaches[list(NAMES)].rename(columns=NAMES)
    # The source numbers its subjects afresh in each group.
    trials.insert(0, "subject", reaches["GROUP"].astype(str) + "-" + reaches["SUBJECT"].map("{:02}".format))
    trials["seen_rotation"] = trials["rotation"].where(
        trials[["midpoint_blur", "endpoint_blur"]].min(axis=1) < 4
    )
    return ls.Recording(trials, attrs={"credit": "PLoS Comput Biol, doi 10.1371/journal.pcbi.1010526"})


if __name__ == "__main__":
    run(convert, __doc__)
