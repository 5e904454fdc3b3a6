"""Value-based choices of 14 people, with a frontal theta signal on each trial.

Data: Cavanagh and others 2011, as hosted in HDDM's examples (BSD). `pair` says whether each of the two options
was usually a win or a loss. The task has no coherence, and choice 1 is the file's response 1.
"""

import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "cavanagh2011_theta", "hddm-devs/hddm", "19feaa9849619931d306094b48d9803ef9c8d0bd", "hddm/examples"
)
SHA256 = "52193c5a6f7a1712369dfa5d6df10007fa49d8b8d501a0cbc4a3c58046314706"
NAMES = {"subj_idx": "subject", "stim": "pair", "response": "choice", "conf": "conflict"}


def convert() -> ls.Recording:
    table = pd.read_csv(SOURCE.fetch("cavanagh_theta_nn.csv", SHA256))
    return ls.Recording(table.rename(columns=NAMES), attrs={"credit": "Cavanagh and others 2011"})


if __name__ == "__main__":
    run(convert, __doc__)
