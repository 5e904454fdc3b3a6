import numpy as np
import pandas as pd
import pytest
import scipy.io

import lipsim as ls
from lipsim.analysis import NotApplicable, tuning


def apart(a, b):
    return (a - b + 180) % 360 - 180


def poisson_units(angle, rates, column="angle"):
    """Spikes for one second at rates [trial, unit]."""
    rng = np.random.default_rng(1)
    trial, unit = np.indices(rates.shape).reshape(2, -1).repeat(rng.poisson(rates).ravel(), axis=1)
    trials = pd.DataFrame({column: angle, "start": 0.0, "stim_on": 0.0, "stop": 1.0})
    units = {"area": ["MT"] * rates.shape[1]}
    return ls.Recording.from_spikes(trials, rng.random(len(trial)), unit, trial, units=units, recorded="all")


@pytest.mark.parametrize("epoch", ["delay", "saccade"])
def test_memory_fields_persist_with_the_place_and_width_put_in(epoch):
    rec = ls.simulate(
        ls.preset("memory-saccade", width=100).replace({"neurons.units": 8}), 800, seed=1, dt=0.005
    )
    fit = tuning(rec, epoch=epoch).params
    assert (abs(apart(fit.preferred, rec.units.angle)) < 4 * fit.preferred_se).all()
    assert (abs(fit.width - 100) < 4 * fit.width_se).all() and fit.width_se.max() < 10
    assert (fit.p < 1e-9).all() and (fit.amplitude > 30).all()
    assert tuning(rec, align="stim_on", window=(-0.4, 0)).params.p.min() > 1e-4


def test_errors_are_honest_with_unevenly_spaced_angles():
    angle, preferred = np.tile([-90, -45, 0, 20, 45, 90, 135, 180, 200], 20), np.linspace(0, 360, 100)
    bell = np.expm1(1.5 * (1 + np.cos(np.radians(angle[:, None] - preferred)))) / np.expm1(3)
    fit = tuning(poisson_units(angle, 5 + 30 * bell, "direction")).params
    width = 2 * np.degrees(np.arccos(1 + np.log((1 + np.exp(-3)) / 2) / 1.5))
    misses = {"preferred": apart(fit.preferred, preferred), "width": fit.width - width}
    for name, miss in (misses | {"amplitude": fit.amplitude - 30, "baseline": fit.baseline - 5}).items():
        assert abs(np.sqrt(((miss / fit[f"{name}_se"]) ** 2).mean()) - 1) < 4 / np.sqrt(200), name


def test_numbered_directions_take_their_angles_from_the_units():
    model = ls.preset("four-choice", coherences=[0, 0.3, 0.6]).replace({"neurons": None, "evidence.units": 4})
    rec = ls.simulate(model, 1500, seed=2)
    rec.trials = rec.trials.drop(columns="angle", errors="ignore")
    fit = tuning(rec, by="strength").params
    assert fit.strength.unique().tolist() == [0.3, 0.6] and fit.width.isna().all()
    assert (abs(apart(fit.preferred, rec.units.angle.to_numpy()[fit.unit])) < 4 * fit.preferred_se).all()
    with pytest.raises(NotApplicable, match="numbers the targets"):
        tuning(rec.select(units=[0]))


def test_radians_are_refused_and_a_silent_unit_is_kept():
    rates = np.tile([0, 20], (40, 1))
    with pytest.raises(NotApplicable, match="radians"):
        tuning(poisson_units(np.arange(40) % 8 * np.pi / 4, rates))
    rec = poisson_units(np.arange(40) * 9, rates)
    result = tuning(rec)
    assert result.points.angle.nunique() == 16 and result.params.n.eq(40).all()
    assert result.params.preferred.isna().tolist() == [True, False]


def test_real_mt_cells_prefer_the_direction_at_which_they_fire_most(data_folder):
    cells = scipy.io.loadmat(data_folder / "gold_mt/HW5_data.mat", squeeze_me=True, struct_as_record=False)
    fits = []
    for cell in cells["cellArrayOfCells"][:, 0]:
        onset, offset, direction = cell.ecodes.data[:, :3].astype(float).T
        trains = [np.atleast_1d(train).astype(float) / 1e3 for train in cell.spikes]
        trials = {"start": onset / 1e3, "stim_on": onset / 1e3, "stop": offset / 1e3, "direction": direction}
        trial, times = np.repeat(np.arange(len(trains)), list(map(len, trains))), np.concatenate(trains)
        during = (times >= trials["start"][trial]) & (times <= trials["stop"][trial])
        rates = np.bincount(trial[during], minlength=len(trains)) / (offset - onset)
        result = tuning(ls.Recording.from_spikes(trials, times[during], trial=trial[during]))
        fits.append(result.params.assign(peak=pd.Series(rates).groupby(direction).mean().idxmax()))
    fit = pd.concat(fits)
    assert len(fit) == 5 and (fit.p < 0.001).all() and (abs(apart(fit.preferred, fit.peak)) < 45).all()
