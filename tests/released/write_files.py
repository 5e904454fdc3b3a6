"""Write the files in `files/`. Run it with release 0.1.0 (commit e4f61a7) on PYTHONPATH, and no other.

Beside each file goes what that release held in memory before saving it, as JSON.
"""

import dataclasses
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

import lipsim as ls
from lipsim.model.presets import PRESETS

FILES = Path(__file__).parent / "files"


def contents(rec):
    """Everything in a recording, as lists, numbers and text."""
    spikes = rec.spikes
    return {
        "trials": columns(rec.trials),
        "units": columns(rec.units),
        "events": {name: columns(table) for name, table in rec.events.items()},
        "spikes": {name: getattr(spikes, name).tolist() for name in ("trial", "unit", "count", "times")},
        "truth": {
            name: [trace.dt, trace.start, trace.count.tolist(), trace.values.tolist()]
            for name, trace in rec.truth.items()
        },
        "attrs": {name: np.asarray(value).tolist() for name, value in rec.attrs.items()},
    }


def columns(table):
    return [[name, [None if pd.isna(cell) else cell for cell in table[name].tolist()]] for name in table]


def fields(part):
    """A model as nested dicts, with the name of each part's class."""
    if dataclasses.is_dataclass(part):
        values = {field.name: fields(getattr(part, field.name)) for field in dataclasses.fields(part)}
        return {"class": type(part).__name__} | values
    if isinstance(part, dict):
        return {str(key): fields(value) for key, value in part.items()}
    return [fields(value) for value in part] if isinstance(part, tuple | list) else part


def store(name, expected):
    (FILES / f"{name}.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def main():
    FILES.mkdir()
    model = ls.preset("clicks").replace({"neurons": ls.LIP(2)})
    simulated = ls.simulate(model, 4, seed=1, truth=True, dt=0.005)
    simulated.save(FILES / "simulated.h5")
    store("simulated", contents(simulated))

    trials = {"subject": ["Zoë", "N", None], "coherence": [-0.128, 0, 0.512], "choice": [0, -1, 1]}
    behaviour = ls.Recording(trials | {"rt": [0.61, np.nan, 0.4], "fixated": [True, False, True]})
    behaviour.save(FILES / "behaviour.h5")
    store("behaviour", contents(behaviour))

    start = datetime(2024, 5, 17, tzinfo=UTC)
    ls.io.write_nwb(simulated, FILES / "simulated.nwb", session_start=start, subject={"age": "P6Y"})

    for name in PRESETS:
        ls.preset(name).save(FILES / f"{name}.toml")
    store("presets", {name: fields(ls.preset(name)) for name in PRESETS})


if __name__ == "__main__":
    main()
