"""Recordings made from counts, or from a continuous signal."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lipsim as ls
from lipsim import analysis
from lipsim.report.sections import SECTIONS


@pytest.fixture(scope="module")
def pair():
    """A simulation, and the same as counts in 10 ms bins with NaN after each trial."""
    model = ls.Model(ls.Dots([0, 0.1]), ls.Gaussian(12), ls.Diffusion(1.0, non_decision=0.3), ls.LIP(4))
    rec = ls.simulate(model, 300, seed=1, dt=0.005)
    counts = analysis.count(rec, window=(-0.2, 1.5), width=0.01, until=None)
    array = np.where(counts.valid, counts.values, np.nan).reshape(300, 4, -1)
    table = rec.trials[["coherence", "choice", "correct", "rt"]]
    return rec, ls.Recording.from_counts(table, array, 0.01, start=-0.2, units=rec.units)


@pytest.mark.parametrize(
    "name", ["psth", "buildup", "fano", "choice_probability", "noise_correlation", "varce"]
)
def test_counts_give_what_their_spikes_give(pair, name):
    options = {"seed": 1} if name == "varce" else {}
    found, wanted = (getattr(analysis, name)(rec, **options).to_frame() for rec in pair)
    pd.testing.assert_frame_equal(found, wanted)


@given(st.integers(0, 1000), st.sampled_from([0.001, 0.013, 0.05]), st.integers(1, 3), st.booleans())
def test_bins_come_back_as_they_went_in(seed, width, merged, continuous):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(4, 3, 6)) if continuous else rng.poisson(2, (4, 3, 6)).astype(float)
    values[0, 1] = values[1, :, 4:] = values[2, :, :1] = np.nan
    build = ls.Recording.from_signal if continuous else ls.Recording.from_counts
    rec = build({"stim_on": rng.uniform(0, 3, 4).round(4)}, values, width, start=-2 * width)
    rec = ls.concat([rec.select(trials=[0, 1]), rec.select(trials=[2, 3])]).select(units=[1, 2, 4, 5])
    counts = analysis.count(rec, window=(-2 * width, 4 * width), width=merged * width)
    wanted = values[:, 1:].reshape(8, -1, merged).sum(2)[1:] * (width if continuous else 1)
    np.testing.assert_allclose(np.where(counts.valid, counts.values, np.nan), wanted, atol=1e-6)


def test_bins_are_never_cut_finer_than_they_came():
    rec = ls.Recording.from_counts({"response": [0.437, 0.512], "stim_on": 0}, np.full((2, 1, 12), 2), 0.05)
    with pytest.warns(UserWarning, match="bins of 0.05 s stand in for 0.06 s"):
        counts = analysis.count(rec)
    assert counts.edges[:2].tolist() == [0.2, 0.25]
    assert (analysis.psth(rec, align="response", window=(-0.3, 0), width=0.1).rate == 40).all()


def test_a_signal_is_saved_and_ranked_as_it_is(tmp_path):
    rng = np.random.default_rng(1)
    choice = rng.integers(2, size=80)
    values = rng.normal(-5, 1, (80, 1, 3)) + choice[:, None, None]
    ls.Recording.from_signal({"choice": choice}, values, 0.1, start=0.1, units={"target": [1]}).save(
        tmp_path / "a.h5"
    )
    rec = ls.load(tmp_path / "a.h5")
    np.testing.assert_allclose(
        analysis.psth(rec, window=(0.1, 0.4), width=0.1).rate, values.mean((0, 1)), 1e-6
    )
    sums = values.sum((1, 2))
    area = (
        stats.mannwhitneyu(sums[choice == 1], sums[choice == 0]).statistic / choice.sum() / (1 - choice).sum()
    )
    assert analysis.choice_probability(rec, within=[]).cp[0] == pytest.approx(area)
    with pytest.raises(analysis.NotApplicable, match="needs spike counts"):
        analysis.fano(rec, within=[], width=0.1)


def test_whatever_needs_spike_times_says_so(pair, tmp_path):
    pair[1].save(tmp_path / "counts.h5")
    rec = ls.load(tmp_path / "counts.h5")
    exports = [ls.io.to_neo, lambda rec: ls.io.write_tables(rec, tmp_path / "tables")]
    for call in (analysis.raster, analysis.shared_spikes, lambda rec: rec.train(0, 0), *exports):
        with pytest.raises(ValueError, match="needs spike times, and this recording has only bins"):
            call(rec)


def test_a_report_on_a_signal_of_unknown_units_infers_their_targets(pair):
    counts = analysis.count(pair[0], window=(0, 1), width=0.05, until=None)
    values = np.where(counts.valid, counts.values - 2.5, np.nan).reshape(300, 4, -1)
    rec = ls.Recording.from_signal(pair[0].trials[["coherence", "choice", "rt"]], values, 0.05)
    sections = {}
    for title in ("Firing rates", "Neurometric curves and choice probability", "Each unit"):
        with pytest.warns(UserWarning, match="stand in") if title == "Firing rates" else nullcontext():
            sections[title] = SECTIONS[title](rec, [], 1)
    assert "4 units are inferred" in sections["Firing rates"].notes[0]
    assert sections["Each unit"].tables["unit_table"]["target"].tolist() == pair[0].units["target"].tolist()


@pytest.mark.parametrize(
    ("counts", "width", "message"),
    [
        (np.ones((3, 2, 4)), 0.01, r"must be \[trial, unit, bin\]"),
        (np.ones((2, 4)), 0.01, r"must be \[trial, unit, bin\]"),
        (np.full((2, 1, 3), 0.5), 0.01, "use from_signal"),
        (-np.ones((2, 1, 3)), 0.01, "pad with NaN"),
        ([[[1, np.nan, 1]]] * 2, 0.01, "has a gap"),
        (np.ones((2, 1, 3)), 10, "in seconds"),
    ],
)
def test_mistakes_are_named(counts, width, message):
    with pytest.raises(ValueError, match=message):
        ls.Recording.from_counts({"choice": [0, 1]}, counts, width)
