"""What a helper process does before it is given any section."""

import numpy as np

from lipsim import analysis
from lipsim.model import LIP
from lipsim.recording import Recording

from . import recording_report  # noqa: F401


def imports() -> None:
    """Importing this module has done it."""


def kernels() -> None:
    """Also compile, or load, the last kernel of the demo's simulation, and then those of the spike analyses."""
    _fire_one_train()
    choice = np.arange(40) % 2
    counts = np.random.default_rng(0).poisson(1, (40, 4, 30))
    trials = {"choice": choice, "stim_on": 0.0, "coherence": 0.0}
    rec = Recording.from_counts(trials, counts, 0.02, units={"target": choice[:4]})
    analysis.psth(rec, smooth=0.06)
    analysis.fano(rec)
    analysis.varce(rec, bootstrap=39, seed=0)
    analysis.population(rec, "mean", width=0.06)


def _fire_one_train() -> None:
    from lipsim.simulation.noise import make_key
    from lipsim.simulation.spikes.spike_history import history_spikes, spiking_law

    law = spiking_law(LIP(), np.ones(1))
    one = np.ones(1, np.int64)
    history_spikes(make_key(0), law, np.ones(1, np.float32), 0.005, one, one, one, one)
