import numpy as np
import pytest
from scipy.interpolate import PPoly

from lipsim.theory.passage.piecewise import Piecewise, interpolating


@pytest.mark.parametrize("seed", range(6))
def test_curves_and_their_integrals_are_scipys(seed):
    random = np.random.default_rng(seed)
    # Cells of very uneven width put many edges in one bucket, and none in others.
    edges = random.normal() + np.exp(random.normal(-6, 3, random.integers(2, 900))).cumsum()
    ours = Piecewise(edges, random.normal(size=(3, len(edges), 5)))
    theirs = PPoly(ours.terms.T[::-1], np.append(edges, edges[-1] + 1))
    times = np.concatenate([edges, np.nextafter(edges, -np.inf), random.uniform(-3, edges[-1] + 1, 500)])
    curves = random.integers(3, size=len(times))
    for own, other in ((ours, theirs), (ours.integral(), theirs.antiderivative())):
        expected = other(times).T * (times >= edges[0])
        np.testing.assert_allclose(own(np.arange(3)[:, None], times), expected, 1e-8, 1e-10)
        np.testing.assert_allclose(own(curves, times), np.choose(curves, expected), 1e-8, 1e-10)
    assert np.isnan(ours(0, np.nan))


def test_a_quintic_is_interpolated_exactly():
    values = np.random.default_rng(0).normal(size=300)
    points, index, weights = interpolating(values, 9, 0.5)
    quintic = np.polynomial.Polynomial([1, -2, 0.5, 3, -1, 0.3])
    np.testing.assert_allclose((weights * quintic(points)[index]).sum(axis=0), quintic(values), atol=1e-9)
