import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.theory import sprt_bound, sprt_performance

MODEL = ls.preset("shapes-rt").replace({"neurons": None})


@given(p=st.floats(0.6, 0.9), steps=st.integers(1, 5))
def test_without_overshoot_walds_formulae_are_exact(p, steps):
    result = sprt_performance(ls.ShapeStream((1 - p, p), 400, 0.1), steps * float(np.log10(p / (1 - p))))
    assert (result.accuracy, result.mean_shapes) == pytest.approx((result.wald_accuracy, result.wald_shapes))
    assert result.overshoot == pytest.approx(0, abs=1e-9)


def test_it_equals_an_enumeration_of_every_sequence():
    task = ls.ShapeStream((0.07, 0.2, 0.31, 0.42), count=6)
    shapes = np.array(list(itertools.product(range(4), repeat=6)))
    sums, chance = (
        np.array(task.weights)[shapes].cumsum(axis=1),
        np.array(task.probabilities)[shapes].prod(axis=1),
    )
    first, ends = (abs(sums) >= 1).argmax(axis=1), (abs(sums) >= 1).any(axis=1)
    right = sums[np.arange(len(sums)), first] >= 1
    result = sprt_performance(task, 1)
    np.testing.assert_allclose(result.table.correct, np.bincount(first, chance * right), atol=1e-12)
    assert result.undecided == pytest.approx(chance[~ends].sum())


@pytest.mark.parametrize("bound", [0.4, 0.95, 1.5])
def test_it_predicts_the_simulation_where_walds_approximation_does_not(bound):
    trials = ls.simulate(MODEL.replace({"decision.bound": bound}), 30_000, seed=1, dt=0.05).trials
    trials, result = trials[trials.outcome == "choice"], sprt_performance(MODEL.task, bound)
    for values, exact, rough in (
        (trials.correct, result.accuracy, result.wald_accuracy),
        (trials.shapes_used, result.mean_shapes, result.wald_shapes),
        (trials.decision_bans.abs() - bound, result.overshoot, 0),
    ):
        assert abs(values.mean() - exact) < 4 * values.sem() < abs(values.mean() - rough)


@pytest.mark.parametrize("accuracy", [0.8, 0.95])
def test_the_bound_is_the_lowest_that_is_accurate_enough(accuracy):
    bound = sprt_bound(MODEL.task, accuracy)
    lower, found = (sprt_performance(MODEL.task, height).accuracy for height in (bound - 0.001, bound))
    assert lower < accuracy <= found


def test_refusals():
    with pytest.raises(ValueError, match="fraction"):
        sprt_bound(MODEL.task, 90)
    with pytest.raises(ValueError, match="raise the task's count"):
        sprt_bound(ls.ShapeStream((0.4, 0.6), count=3), 0.99)
    with pytest.raises(ValueError, match="ShapeStream"):
        sprt_performance(MODEL, 1)
