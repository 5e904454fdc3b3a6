"""The diffusion under which units are fitted, on trial tables as labs keep them."""

import numpy as np
import pytest

import lipsim as ls
from lipsim.inference.neurons.behaviour import Behaviour

MODEL = ls.Model(ls.Dots([0.04, 0.25]), ls.Gaussian(12), ls.Diffusion(0.8, non_decision=0.3))


@pytest.fixture(scope="module")
def trials():
    return ls.simulate(MODEL, 400, seed=1).trials[["coherence", "choice", "correct", "rt"]]


def test_aborted_trials_change_nothing_in_a_fit_to_labels(trials):
    table = trials.drop(columns="coherence").assign(level=np.where(trials["coherence"].abs() > 0.1, "e", "h"))
    clean = Behaviour.of(ls.Recording(table[10:]), MODEL, ["evidence.k"], None)
    table.loc[:9, ["choice", "correct", "rt", "level"]] = -1, 0, np.nan, None
    for model in (None, MODEL):
        found = Behaviour.of(ls.Recording(table), model, ["evidence.k"], None)
        assert found.condition == "level"
    assert found.model() == clean.model()
