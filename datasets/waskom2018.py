"""Five people weigh one to five pulses of evidence, with gaps of seconds between them.

Data: Waskom & Kiani 2018, Curr Biol, from KianiLab/Waskom_CurrBiol_2018 (CC-BY-4.0).
The table of events `pulses` has each pulse's log likelihood ratio for choice 1 as `value`. We take its
unit to be bans (log10), which the source does not state, because the targets' odds fit that.
"""

import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "waskom2018_llr", "KianiLab/Waskom_CurrBiol_2018", "dbac86c1fadb85f5363e8743215766147fe70167", "data"
)
TRIALS = "trial_data.csv", "de2042e65d522d1633db8dbe8ca68aeecd81a4fafdc5eca16439cfdcd4bb7e0c"
PULSES = "pulse_data.csv", "513e17fce27d0e3a8a3594928c7c27c11407665d7bfb030bbe14f3a1a9f6c9f6"
KEY = ["subject", "timing", "session", "run", "trial"]


def convert() -> ls.Recording:
    raw = pd.read_csv(SOURCE.fetch(*TRIALS))
    pulses = pd.read_csv(SOURCE.fetch(*PULSES)).merge(raw[KEY].reset_index(names="row"), validate="m:1")
    trials = raw.rename(columns={"trial": "trial_in_run", "target": "direction", "response": "choice"})
    trials["stim_on"] = pulses.groupby("row")["pulse_time"].min()
    trials["stim_off"] = (pulses["pulse_time"] + pulses["pulse_dur"]).groupby(pulses["row"]).max()
    trials["total_bans"] = pulses.groupby("row")["pulse_llr"].sum()
    events = {"trial": pulses["row"], "time": pulses["pulse_time"], "value": pulses["pulse_llr"]}
    return ls.Recording(
        trials.drop(columns=["trial_dur", "wait_pre_stim"]),
        events={"pulses": events | {"duration": pulses["pulse_dur"]}},
        attrs={"credit": "Waskom & Kiani 2018, Curr Biol"},
    )


if __name__ == "__main__":
    run(convert, __doc__)
