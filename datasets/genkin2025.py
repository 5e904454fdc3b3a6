"""14 units recorded together in a monkey's dorsal premotor cortex, in a reaction-time checkerboard task.

Data: Genkin, Shenoy, Chandrasekaran & Engel, "The dynamics and geometry of choice in the premotor cortex"
(Nature 2025), as hosted with their NeuralFlow package (MIT). There is no coherence: `difficulty` is easy or hard.
Choice 1 is right. Several units share spikes, which `shared_spikes` finds.
"""

import zipfile

import numpy as np
import pandas as pd
from _sources import Source, run

import lipsim as ls

SOURCE = Source(
    "genkin_pmd",
    "engellab/neuralflow",
    "508cf7b6de2759d90dda774837ab90e0a0fbfb52",
    "examples/2024_the_dynamics_and_geometry/data",
)
SHA256 = "e301266ebbefa80bef456c534c42fe88a118f5fa520b435f4ec564d2af823396"
AFTER = (
    0.3  # Seconds past the response that are kept. The file gives no span, but its spikes go on for longer.
)


def convert() -> ls.Recording:
    # A pickle can run code, so it is opened only after `fetch` has checked that it is the published file.
    with zipfile.ZipFile(SOURCE.fetch("data_for_example.zip", SHA256)) as archive:
        table = pd.read_pickle(archive.open("population.pkl")).reset_index(drop=True)
    response = table["stim_onset"] + table["RT"]
    trials = pd.DataFrame(
        {
            "start": 0.0,
            "stim_on": table["stim_onset"],
            "response": response,
            "rt": table["RT"],
            "stop": response + AFTER,
            "difficulty": table["stim_difficulty"],
            "choice": (table["chosen_side"] == "Right").astype(int),
            "correct": table["chosen_side"] == table["correct_response"],
        }
    )
    trains = table.filter(like="neuron_").to_numpy()
    trial, unit = (
        np.indices(trains.shape).reshape(2, -1).repeat([np.size(each) for each in trains.flat], axis=1)
    )
    times = np.concatenate([np.ravel(each) for each in trains.flat])
    kept = (times >= 0) & (times <= trials["stop"].to_numpy()[trial])
    return ls.Recording.from_spikes(
        trials,
        times[kept],
        unit[kept],
        trial[kept],
        units={"area": ["PMd"] * trains.shape[1]},
        recorded="all",
        attrs={"credit": "Genkin, Shenoy, Chandrasekaran & Engel 2025, Nature"},
    )


if __name__ == "__main__":
    run(convert, __doc__)
