"""The table of units, inferred targets, errors across units, and sliding windows."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lipsim as ls
from lipsim import analysis

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CP = partial(analysis.choice_probability, within=[])


@pytest.fixture(scope="module")
def known():
    units = pd.DataFrame({"baseline": [40, 30, 25], "gain": [25, -20, 0], "phi": [0.5, 1, 0.4], "target": -1})
    model = ls.Model(
        ls.Dots([0, 0.064]), ls.Gaussian(12), ls.Diffusion(1.5, non_decision=0.3), ls.LIP(table=units, dip=0)
    )
    return ls.simulate(model, 1500, seed=1, dt=0.005)


def test_the_table_describes_units_that_are_known(known):
    table = analysis.unit_table(known)
    assert table["target"][:2].tolist() == [1, 0]
    assert (table["cp"][:2] > 0.5 + 10 * table["cp_se"][:2]).all()
    assert abs(table["cp"][2] - 0.5) < 3 * table["cp_se"][2]
    # From 0.2 to 0.4 s the units show the first 0.2 s of drift, whose mean is k·C·0.1. Few decisions end so soon.
    assert (
        np.abs(table["evidence_slope"] - np.array([25, -20, 0]) * 1.2) < 3 * table["evidence_slope_se"]
    ).all()
    assert table["buildup"][1] == pytest.approx(analysis.buildup(known.select("choice == 0", [1])).slope[0])
    variance = analysis.early_motion(known, by="unit", method="empirical", seed=1)
    np.testing.assert_allclose(table["varce_slope"], variance.summary()["slope"])
    assert (np.abs(table["phi"] - [0.5, 1, 0.4]) < 3 * variance.phi_se).all()
    seconds = (known.trials["stop"] - known.trials["start"]).sum()
    assert table["rate"][1] == pytest.approx(known.select(units=[1]).spikes.total / seconds)


def test_the_table_finds_drift_and_the_trials_that_held_each_unit():
    rng = np.random.default_rng(2)
    counts = rng.poisson(
        np.transpose([np.linspace(1, 3, 300), [2] * 300, [2] * 300])[..., None], (300, 3, 12)
    )
    counts = counts.astype(float)
    counts[:100, 1] = counts[:, 2] = np.nan
    rec = ls.Recording.from_counts({"stim_on": np.zeros(300)}, counts, 0.06, units={"rate": ["a", "b", "c"]})
    table = analysis.unit_table(rec)
    assert table[["trials", "first_trial", "last_trial"]].to_numpy().tolist() == [
        [300, 0, 299],
        [200, 100, 299],
        [0, -1, -1],
    ]
    assert table["drifting"].tolist() == [True, False, False]
    assert table["by_rate"].tolist() == ["a", "b", "c"]
    assert table[["cp", "shares_with"]].isna().all(axis=None)


def test_no_trial_chooses_its_own_side():
    rng = np.random.default_rng(3)
    rec = ls.Recording.from_counts({"choice": rng.integers(2, size=50)}, rng.poisson(3, (50, 300, 4)), 0.1)
    inferred = analysis.infer_targets(rec)
    np.testing.assert_array_equal(*(analysis.population(each, "mean", width=0.1) for each in (rec, inferred)))
    circular = ls.Recording(rec.trials, inferred.units[["area", "target"]], rec.spikes)
    for labelled, fooled in ((inferred, False), (circular, True)):
        rates = analysis.psth(labelled, by="side", window=(0.1, 0.4), width=0.3)
        assert (abs(rates.rate[0] - rates.rate[1]) > 3 * np.hypot(*rates.se)) == fooled


def tuned(rng, units, trials, shared):
    """Units whose mean choice probability over the population is Φ(0.3/√2.09)."""
    choice = rng.integers(2, size=trials)
    values = np.outer(choice, rng.normal(0.3, 0.3, units)) + np.sqrt(1 - shared) * rng.normal(
        size=(trials, units)
    )
    values += np.sqrt(shared) * rng.normal(size=(trials, 1))
    table = {"choice": choice, "session": np.arange(trials) % 4}
    return ls.Recording.from_signal(table, values[..., None], 0.3, start=0.1, units={"target": [1] * units})


def test_errors_across_units_allow_for_other_units_and_for_shared_trials():
    rows = pd.concat(
        analysis.across(CP, tuned(np.random.default_rng(seed), 30, 300, 0.15)).table for seed in range(50)
    )
    errors = rows["mean"] - stats.norm.cdf(0.3 / np.sqrt(2.09))
    assert abs(errors.mean()) < 3 * errors.sem()
    assert abs((errors / rows["se"]).std() - 1) < 3 / np.sqrt(2 * 50)
    alone = analysis.across(CP, tuned(np.random.default_rng(0), 30, 3000, 0)).table.iloc[0]
    assert alone["se"] > 4 * alone["trial_se"]


def test_an_interval_across_sessions_is_students():
    rec = tuned(np.random.default_rng(4), 3, 200, 0)
    each = [CP(rec.select(f"session == {session}")).cp[0] for session in range(4)]
    found = analysis.across(CP, rec, "session").table.iloc[0]
    assert (found["low"], found["high"]) == pytest.approx(stats.ttest_1samp(each, 0).confidence_interval())
    with pytest.raises(analysis.NotApplicable, match="at least two"):
        analysis.across(CP, rec.select(units=[0]))


def test_sliding_windows_are_the_single_windows(known):
    rec = analysis.infer_targets(known)
    for function, value in ((analysis.choice_probability, "cp"), (analysis.fano, "fano")):
        found = analysis.sliding(function, rec, window=(0.2, 0.5), width=0.2).to_frame()
        assert found["time"].tolist() == [0.3, 0.35, 0.4]
        single = function(analysis.count(rec, window=(0.25, 0.45), width=None)).to_frame()
        assert found[value][1] == single[value][0]


def test_the_plots_show_their_results(known):
    rec = analysis.infer_targets(known.select(range(300)))
    signal = analysis.population(rec, "mean")
    figure, axes = ls.plot.figure(2, 4)
    sheet = analysis.contact_sheet(rec, [0, 2])
    first = sheet.spikes.query("unit == 2 and row == 0")["time"].to_numpy()
    trains = [rec.train(trial, 2) for trial in range(0, 300, 10)]
    assert any(np.array_equal(first, train[(train >= -0.1) & (train < 0.9)]) for train in trains)
    ls.plot.contact_sheet(sheet, axes[0, 0])
    assert len(axes[0, 0].texts) == 2
    weights = analysis.leverage(signal)
    drawn = ls.plot.leverage(weights, axes[0, 1], "rt", analysis.leverage(signal.shuffled(1)))
    np.testing.assert_array_equal(drawn.lines[1].get_ydata(), weights.table["rt"])
    ls.plot.signal_variance(analysis.signal_variance(signal), axes[0, 2], "correlation")
    ls.plot.unit_table(analysis.unit_table(rec), axes[0, 3])
    ls.plot.across(analysis.across(analysis.psth, rec, by="side"), axes[1, 0])
    ls.plot.across(analysis.across(analysis.buildup, rec, by="side"), axes[1, 1])
    figure.savefig(io.BytesIO(), format="raw", dpi=20)
