"""Variance that comes from the recording and not the neurons: slow drift, and spikes counted in two units."""

import hashlib
import runpy
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lipsim as ls
from lipsim import analysis
from lipsim.report.sections import SECTIONS

truth = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "validate_varce.py")))
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::lipsim.analysis.DriftWarning")
ADDED = (0.2 * 45 * 0.06) ** 2  # What `truth.drifting` adds to VarCE.


@pytest.fixture
def rng():
    return np.random.default_rng(31)


def binned(rec):
    return analysis.count(rec, "stim_on", (0, 0.36), 0.06)


def steady(rng, trials, units, bins=6):
    trial, unit = np.divmod(np.arange(trials * units), units)
    return truth.recording(rng, np.full((len(trial), bins), 2.4), 0.5, trial, unit)


@pytest.mark.parametrize(
    ("course", "design"),
    [("ramp", (4000, 1, 1)), ("five waves", (500, 10, 11)), ("ramp", (45, 150, 5, False))],
    ids=["one unit", "many conditions", "few trials a unit"],
)
def test_drift_is_not_varce(rng, course, design):
    v = analysis.varce(binned(truth.drifting(rng, course, *design)), bootstrap=200, seed=1)
    level, se = truth.level(v)
    assert abs(level) < 4 * se < 0.5 * ADDED
    assert "drifts" in v.notes[0]


def test_drift_is_not_in_the_fano_factor_or_in_what_units_share(rng):
    rec = truth.drifting(rng, "random walk", 1000, 10, 5)
    fano = analysis.fano(rec, window=(0, 0.36), width=0.36)
    assert (
        abs(fano.fano[0] - ls.theory.renewal_variance(fano.mean[0], 0.5) / fano.mean[0])
        < 4 * fano.se[0]
        < 0.1
    )
    correlation = analysis.noise_correlation(rec, window=(0, 0.36))
    assert abs(correlation.r.item()) < 4 * correlation.se.item() < 0.1
    level, se = truth.level(analysis.shared_varce(binned(rec), bootstrap=200, seed=1))
    assert abs(level) < 4 * se < 0.2 * ADDED
    sweep = analysis.phi_sweep(binned(rec), [0.4, 0.5], bootstrap=39, seed=1)
    assert abs(sweep.varce[1].mean()) < 0.2 * ADDED


def test_a_report_removes_drift_and_names_no_option_that_the_command_lacks(rng):
    rec = truth.drifting(rng, "step", 1000, 4, 3)
    rec.trials["stim_on"] = -0.19
    section = SECTIONS["VarCE and CorCE"](rec, [], 1)
    summary = section.tables["varce_summary"].iloc[0]
    assert abs(summary.level) < summary.level_high - summary.level_low < 0.7 * ADDED
    assert "drifts" in section.notes[0]
    assert not any("detrend" in note or "phi" in note for note in section.notes)


def test_true_varce_survives_the_removal_of_drift(rng):
    rate = np.linspace(35, 55, 6000) + rng.normal(0, 10, 6000)
    rec = truth.alone(rng, np.outer(rate.clip(1) * 0.06, np.ones(6)), 0.5)
    level, se = truth.level(analysis.varce(binned(rec), bootstrap=200, seed=1))
    assert abs(level - (10 * 0.06) ** 2) < 4 * se < np.var(np.linspace(35, 55, 6000) * 0.06)


def test_drift_is_sought_in_the_order_of_the_clock(rng):
    order = rng.permutation(3000)
    expected = np.outer(np.linspace(1.8, 3.6, 3000)[order], np.ones(6))
    rec = truth.recording(rng, expected, 0.5, np.arange(3000), np.zeros(3000, int), clock_zero=5.0 * order)
    level, se = truth.level(analysis.varce(binned(rec), bootstrap=200, seed=1))
    assert abs(level) < 4 * se < 0.5 * expected.var()


def test_detrending_can_be_turned_off_or_forced(rng):
    rate = 40 + np.outer(np.sin(np.linspace(0, 5, 600)), np.arange(30) < 20) * 15
    trial, unit = np.divmod(np.arange(600 * 30), 30)
    counts = binned(truth.recording(rng, np.outer(rate * 0.06, np.ones(6)), 0.5, trial, unit))
    with pytest.warns(analysis.DriftWarning, match="20 units of 30") as raised:
        v = analysis.varce(counts, detrend=False, seed=1)
    assert len(raised) == 1
    assert v.drifting.tolist() == [True] * 20 + [False] * 10
    assert np.all(v.varce > 8 * v.se)
    forced = analysis.varce(counts, detrend=True, seed=1)
    assert np.all(np.abs(forced.varce) < 4 * forced.se)


def test_steady_units_that_share_a_rate_are_left_as_they_are(rng):
    runs = [analysis.fano(binned(truth.recorded_together(rng, 0.5, trials=200)[0])) for _ in range(40)]
    # At most 2% are false alarms.
    assert np.mean([bool(run.notes) for run in runs]) < 0.02 + 4 * np.sqrt(0.02 * 0.98 / 40)


def test_conditions_in_balanced_blocks_are_not_taken_for_drift(rng):
    """Many units with few trials each, in which the slightest bias of the test adds up."""
    units, trials, conditions = 1500, 48, 6
    blocks = rng.permuted(np.tile(np.arange(conditions), (units * trials // conditions, 1)), axis=1)
    table = {"start": 0.0, "stop": 1.0, "stim_on": 0.0, "coherence": blocks.ravel() / 10}

    def notes():
        trial = np.repeat(np.arange(blocks.size), rng.poisson(10, blocks.size))
        times = rng.random(len(trial))
        rec = ls.Recording.from_spikes(table, times, trial // trials, trial, recorded="spiking")
        return analysis.fano(rec).notes

    assert sum(bool(notes()) for _ in range(6)) <= 2  # Three false alarms have a chance of 0.0002.


def test_shared_spikes_are_not_shared_variance(rng):
    rec = truth.with_shared_spikes(rng, steady(rng, 2000, 6, bins=10), 0.6)
    level, se = truth.level(analysis.shared_varce(binned(rec), bootstrap=200, seed=1))
    assert abs(level) < 4 * se < 0.02
    correlation = analysis.noise_correlation(rec, window=(0, 0.3))
    assert abs(correlation.r.item()) < 4 * correlation.se.item() < 0.035
    each = analysis.noise_correlation(rec, window=(0, 0.3), by="unit").r
    assert np.argwhere(np.isnan(np.triu(each, 1))).tolist() == [[0, 1]]
    section = SECTIONS["Units recorded together"](rec, [], 1)
    assert "share spikes" in section.notes[0]
    assert len(section.tables["shared_spikes"]) == 1


def test_two_units_that_share_spikes_keep_their_own_varce_and_have_no_shared_one(rng):
    rec = truth.with_shared_spikes(rng, steady(rng, 2000, 2), 0.6)
    level, se = truth.level(analysis.early_motion(rec, (0, 0.36), bootstrap=200, seed=1))
    assert abs(level) < 4 * se < 0.15
    with pytest.raises(analysis.NotApplicable, match="share spikes"):
        analysis.shared_varce(binned(rec))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 8), st.floats(0.4, 1), st.sampled_from([0, 0.0004]))
def test_the_pair_that_shares_spikes_is_found_with_its_share(seed, units, share, jitter):
    rng = np.random.default_rng(seed)
    rec = steady(rng, 150, units)
    assert analysis.shared_spikes(rec).empty
    found = analysis.shared_spikes(truth.with_shared_spikes(rng, rec, share, jitter))
    assert np.sort(found[["unit", "other"]]).tolist() == [[0, 1]]
    assert abs(found["share"][0] - share) < 4 * np.sqrt(1 / (150 * 14))


@pytest.mark.parametrize("tick", [0.001, 0.01])
def test_a_coarse_clock_is_not_taken_for_shared_spikes(rng, tick):
    rec = truth.recorded_together(rng, 1.0, units=3)[0]
    trial = np.repeat(rec.spikes.trial, rec.spikes.count)
    unit = np.repeat(rec.spikes.unit, rec.spikes.count)
    times = rec.spikes.times / 1e6 // tick * tick
    assert analysis.shared_spikes(ls.Recording.from_spikes(rec.trials, times, unit, trial)).empty


def test_the_units_that_share_spikes_in_premotor_cortex_are_found(data_folder):
    """Genkin, Shenoy, Chandrasekaran & Engel's population, whose pickle is opened only if it is the known one."""
    path = data_folder / "genkin_pmd" / "data_for_example.zip"
    known = "e301266ebbefa80bef456c534c42fe88a118f5fa520b435f4ec564d2af823396"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == known
    with zipfile.ZipFile(path) as archive:
        name = min((name for name in archive.namelist() if name.endswith("population.pkl")), key=len)
        trains = pd.read_pickle(archive.open(name)).filter(like="neuron_").to_numpy()
    trial, unit = np.indices(trains.shape).reshape(2, -1).repeat([np.size(t) for t in trains.flat], axis=1)
    times = np.concatenate([np.ravel(train) for train in trains.flat])
    table = {"start": np.full(len(trains), times.min()), "stop": times.max()}
    found = analysis.shared_spikes(ls.Recording.from_spikes(table, times, unit, trial, recorded="all"))
    assert {(10, 3), (8, 7)} <= set(zip(found["unit"], found["other"], strict=True))
    assert set(found["unit"]) | set(found["other"]) == {3, 4, 7, 8, 9, 10}
