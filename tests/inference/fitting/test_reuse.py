"""A search reuses solutions, which must never change a score."""

import itertools

import numpy as np
import pytest

import lipsim as ls
from lipsim.inference.likelihoods.observations import observe
from lipsim.inference.likelihoods.probabilities import Probabilities

TASK = ls.Dots([0, 0.1, 0.4])
RATINGS = ls.Ratings(0.6, 1.4)
DELAY = {"non_decision": 0.3, "non_decision_range": 0.1, "lapse": 0.02}
RULES = {
    "collapse": (TASK.replace({"deadline": 1}), ls.Diffusion(ls.LinearBound(1, 0.3), **DELAY)),
    "blur": (TASK, ls.Diffusion(0.8, non_decision_sd=0.1, ratings=RATINGS, **DELAY)),
    "race": (TASK, ls.Race(1, -0.5, drift_bias=0.5, ratings=RATINGS, **DELAY)),
    "prior": (ls.Dots([0, 0.2], 0.5, prior=0.7), ls.Diffusion(1, prior_growth=0.1, ratings=RATINGS)),
    "fluctuations": (ls.preset("fluctuations").task.replace({"duration": None}), ls.Diffusion(0.8, **DELAY)),
    "wager": (ls.preset("wager").task, ls.Diffusion(1, criterion=0.6, lapse=0.02)),
}


@pytest.mark.parametrize("name", RULES)
def test_scores_do_not_depend_on_what_was_scored_before(name):
    task, decision = RULES[name]
    model = ls.Model(task, ls.Gaussian(9), decision)
    rec = ls.simulate(model, 200, seed=1)
    trials = observe(model, rec.trials, events=rec.events)
    free = {key: value for key, value in model.parameters().items() if value and not key.startswith("task.")}
    reused = Probabilities(model, list(free), trials, 0.6)
    first = reused(list(free.values()))
    changed = 0
    for key, factor in itertools.product(free, (1 + 1e-6, 1.05)):
        values = list((free | {key: factor * free[key]}).values())
        np.testing.assert_array_equal(reused(values), Probabilities(model, list(free), trials, 0.6)(values))
        changed += (reused(values) != first).any()
    assert changed >= 8
