"""Bounds that jump, against a closed form."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pytest

import lipsim as ls
from lipsim.model.parameters import Positive

DRIFT = 0.64


@dataclass(frozen=True)
class Drop(ls.Bound):
    low: Positive

    def __call__(self, times):
        return np.where(np.asarray(times) < 0.4, 1.0, self.low)


def model(bound):
    return ls.Model(ls.Dots([0.064], deadline=1.5), ls.Gaussian(10), ls.Diffusion(bound, non_decision=0.33))


def surviving(x, start, bound, time):
    """The sine series for paths between flat bounds, [x, start]."""
    n = np.arange(1, 30)
    ends, starts = (np.sin(np.outer(level + bound, n) * np.pi / (2 * bound)) for level in (x, start))
    waves = (ends * np.exp(-((n * np.pi / (2 * bound)) ** 2) * time / 2)) @ starts.T / bound
    return waves * np.exp(DRIFT * np.subtract.outer(x, start) - DRIFT**2 * time / 2)


def timeouts(low):
    x, weights = np.polynomial.legendre.leggauss(80)
    first = surviving(min(low, 1) * x, np.zeros(1), 1, 0.4)[:, 0] * min(low, 1) * weights
    return low * weights @ surviving(low * x, min(low, 1) * x, low, 0.77) @ first


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("low", [0.3, 0.6, 0.99, 1.5])
def test_a_jump_is_solved_within_the_tolerance(low):
    assert ls.predict(model(Drop(low))).undecided(0.064) == pytest.approx(timeouts(low), abs=1e-5)


@pytest.mark.parametrize("width", [1e-9, 1e-6, 1e-5])
def test_the_error_is_never_larger_than_stated(width):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = ls.predict(model(ls.TabulatedBound((0, 0.4, 0.4 + width), (1, 1, 0.6)))).undecided(0.064)
    stated = float(re.search(r"up to (\S+),", str(caught[0].message))[1]) if caught else 1e-5
    assert abs(found - timeouts(0.6)) < stated < 1e-3


@pytest.mark.parametrize("bound", [Drop(0.6), ls.TabulatedBound((0, 0.4, 0.42), (1, 1, 0.6))])
def test_a_fit_converges_across_a_drop(bound):
    truth = model(bound).replace({"task.coherences": [0.064, 0.256], "decision.non_decision_sd": 0.03})
    rec = ls.simulate(truth, 2000, seed=1, dt=1e-4)
    fit = ls.fit(truth.replace({"evidence.k": 5}), rec, ["evidence.k", "decision.non_decision"], outliers=0)
    assert not fit.problems
    assert all(abs(fit.params[name] - truth.parameters()[name]) < 4 * fit.errors[name] for name in fit.params)


def test_advice_names_only_what_the_model_has():
    with pytest.raises(ValueError, match="takes over") as caught:
        ls.predict(model(ls.TabulatedBound(np.arange(400) / 399, 1 + np.arange(400) % 2))).curves()
    assert "leak" not in str(caught.value) and "smooth the bound" in str(caught.value)
