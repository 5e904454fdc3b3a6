"""Choices and reaction times of two monkeys in the dots task: the trials of roitman2002.py, without spikes.

Data: Roitman & Shadlen 2002, J Neurosci 22:9475, as hosted by mwshinn/PyDDM (MIT).
"""

from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "roitman2002_behaviour", "mwshinn/PyDDM", "a1345d1833bd1565e5def8a99bb540b698206b99", "doc/downloads"
)
FILE = "roitman_rts.csv", "7ac2daa16e9631aa189ae146a89f9f29cc6fccd6c0f31b4d5849990a6cebbd4b"


def convert() -> ls.Recording:
    rec = ls.io.read_table(
        SOURCE.fetch(*FILE),
        columns={"coherence": "coh", "choice": "trgchoice", "subject": "monkey"},
        choices=[2, 1],  # Their target 1 lies in the response field, and is our choice 1.
        sign_from="correct",
    )
    trials = rec.trials.assign(subject=rec.trials["subject"].map({1: "B", 2: "N"}))
    return ls.Recording(trials, attrs={"credit": "Roitman & Shadlen 2002, J Neurosci 22:9475"})


if __name__ == "__main__":
    run(convert, __doc__)
