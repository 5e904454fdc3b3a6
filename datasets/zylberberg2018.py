"""Three people judge dots in blocks whose base rate they must infer, and report their confidence.

Data: Zylberberg, Wolpert & Shadlen 2018, Neuron, from arielzylberberg/ZylberbergWolpertShadlen_Neuron2018
(no licence stated). `prior` is the block's true base rate, and `belief` is the subject's report that the
block favours choice 1 (right). `confidence` is a probability from 0.5 to 1. There is no `rt`.
"""

import pandas as pd
import scipy.io
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "zylberberg2018_prior",
    "arielzylberberg/ZylberbergWolpertShadlen_Neuron2018",
    "b216da6687600c67276b5bbb353e5279b6e44e68",
    "data_for_mendeley",
)
FILE = (
    "data_zylberberg_wolpert_shadlen2018.mat",
    "9eca5a026b05d3e3b931373b2a8e71435c944d622c1e12fbb79714af44323218",
)
NAMES = {
    "subject_number": "subject",
    "block_number": "block",
    "trial_number": "trial_in_block",
    "base_rate": "prior",
    "coh": "coherence",
    "dotdur": "duration",
    "choice": "choice",
    "correct": "correct",
    "confidence": "confidence",
    "belief": "belief",
}


def convert() -> ls.Recording:
    people = scipy.io.loadmat(SOURCE.fetch(*FILE), simplify_cells=True)["data"]
    trials = pd.concat(map(pd.DataFrame, people))[list(NAMES)].rename(columns=NAMES)
    trials = trials.astype({"subject": int, "block": int, "trial_in_block": int})
    trials["coherence"] += 0.0  # This turns −0 into 0.
    return ls.Recording(trials, attrs={"credit": "Zylberberg, Wolpert & Shadlen 2018, Neuron"})


if __name__ == "__main__":
    run(convert, __doc__)
