"""The diffusion under which units are fitted, on trial tables as labs keep them."""

import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim.inference.neurons.behaviour import Behaviour
from lipsim.inference.twins.groups import grouped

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


@pytest.mark.parametrize("column", ["subject", "Subject"])
def test_every_subject_is_in_the_model_however_few_its_trials(trials, column):
    subject = pd.array(np.repeat(["a", "slow", "few", "quit", None], [180, 180, 30, 5, 5]), "string")
    table = trials.assign(**{column: subject})
    table.loc[180:359, "rt"] += 0.2
    table.loc[390:, ["choice", "correct", "rt"]] = -1, np.nan, np.nan
    rec = ls.Recording(table)
    found = Behaviour.of(rec, MODEL, ["decision.non_decision"], None)
    delay = found.model().decision.non_decision
    assert delay.column == column and delay["slow"] - delay["a"] == pytest.approx(0.2, abs=0.03)
    assert delay["few"] == found.models[None].decision.non_decision
    assert sorted(found.design(rec.trials).row) == list(range(390))
    two = rec.select(np.arange(360))
    assert set(grouped(two, None).trials["subject"]) == {"a", "slow"}
    assert column not in grouped(two, []).trials
