import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from lipsim._numerics.bins import quantile_bins
from lipsim._numerics.estimates import proportions


@given(values=st.lists(st.integers(-9, 9), min_size=1), most=st.integers(1, 8))
def test_a_bin_is_numbered_by_the_quantiles_below_it(values, most):
    values = np.array(values, float)
    edges = np.unique(values) if len(set(values)) <= most else np.quantile(values, np.arange(1, most) / most)
    below = pd.Series((edges < values[:, None]).sum(axis=1))
    assert quantile_bins(values, most).tolist() == (below.rank(method="dense") - 1).tolist()


@given(hits=st.integers(0, 30), misses=st.integers(1, 30))
def test_proportions_have_wilsons_interval_and_skip_unknown_trials(hits, misses):
    trials = pd.DataFrame({"hit": [1] * hits + [0] * misses + [np.nan], "cell": "a"})
    row = proportions(trials["hit"], trials["cell"]).iloc[0]
    wanted = binomtest(hits, hits + misses).proportion_ci(method="wilson")
    assert row["n"] == hits + misses
    np.testing.assert_allclose([row["low"], row["high"]], wanted, atol=1e-6)
