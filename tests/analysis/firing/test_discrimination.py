import numpy as np
import pytest
import scipy.io
from scipy.stats import mannwhitneyu, skellam

import lipsim as ls
from lipsim.analysis import DriftWarning, NotApplicable, choice_probability, count, neurometric


def poisson_units(rates, units=1, target=1, **columns):
    rec = ls.sample_spikes(np.asarray(rates, float)[:, None], 0.5, units=units, seed=8)
    rec.trials, rec.units["target"] = rec.trials.assign(**columns), target
    return rec


def true_area(high, low):
    """For Poisson counts over the default 0.3 s."""
    return skellam.sf(0, 0.3 * high, 0.3 * low) + skellam.pmf(0, 0.3 * high, 0.3 * low) / 2


def test_choice_probability_is_mann_whitney_for_the_units_own_target():
    choice = np.random.default_rng(1).integers(0, 2, 200)
    rec = poisson_units(20 + 8 * choice, units=3, target=[1, 0, -1], choice=choice, coherence=0.0)
    values = count(rec, "stim_on", (0.1, 0.4), None).values.reshape(200, 3)
    areas = (
        mannwhitneyu(values[choice == 1], values[choice == 0]).statistic / choice.sum() / (1 - choice).sum()
    )
    result = choice_probability(rec, by="unit")
    np.testing.assert_allclose(result.cp, [areas[0], 1 - areas[1], np.nan])
    assert result.n.tolist() == [200, 200, 0]


def test_the_stimulus_and_rare_choices_bias_neither_the_area_nor_its_error():
    rng, repeats = np.random.default_rng(2), 300
    coherence = rng.choice([-0.2, 0.2], repeats * 200)
    choice = (rng.random(len(coherence)) < 0.5 + 1.75 * coherence).astype(int)
    rates = 30 + 50 * coherence + 6 * choice
    repeat = np.arange(len(rates)) // 200
    result = choice_probability(
        poisson_units(rates, 3, coherence=coherence, choice=choice, repeat=repeat), by="repeat"
    )
    wanted = (true_area(26, 20) + true_area(46, 40)) / 2
    assert abs(result.cp.mean() - wanted) < 4 * result.cp.std() / np.sqrt(repeats)
    assert abs(result.cp.std() / np.sqrt(np.mean(result.se**2)) - 1) < 4 / np.sqrt(2 * repeats)


@pytest.mark.parametrize("effect", [0, 6])
@pytest.mark.parametrize(
    "course", [np.linspace(-1, 1, 6000), np.sin(np.linspace(0, 20, 6000))], ids=["ramp", "waves"]
)
def test_a_rate_and_a_bias_that_drift_together_are_no_choice_probability(course, effect):
    rng = np.random.default_rng(3)
    choice = 1 * (1.5 * course > rng.logistic(size=6000))
    rates = 40 + 10 * course
    rec = poisson_units(rates + effect * choice, choice=choice, coherence=rng.choice([0, 0.01], 6000))
    wanted = true_area(rates + effect, rates).mean()
    result = choice_probability(rec)
    assert abs(result.cp[0] - wanted) < 4 * result.se[0]
    assert "drifts" in result.notes[0]
    with pytest.warns(DriftWarning):
        assert choice_probability(rec, detrend=False).cp[0] > wanted + 6 * result.se[0]


def test_neurometric_areas_and_threshold_match_poisson_theory():
    strengths = np.array([0.032, 0.064, 0.128, 0.256, 0.512])
    coherence = np.tile([0, *strengths, *-strengths], 400)
    result = neurometric(poisson_units(30 - 40 * coherence, target=0, coherence=coherence))
    assert result.groups["strength"].tolist() == strengths.tolist()
    assert np.all(np.abs(result.roc - true_area(30 + 40 * strengths, 30 - 40 * strengths)) < 4 * result.se)
    grid = np.linspace(0, 0.5, 200)
    threshold = np.interp(1 - 0.5 / np.e, true_area(30 + 40 * grid, 30 - 40 * grid), grid)
    fit = result.params.iloc[0]
    assert abs(fit["alpha"] - threshold) < 4 * fit["alpha_se"] < 0.3 * threshold


def test_a_stimulus_that_ends_early_is_censored():
    rec = poisson_units([20] * 8, coherence=[0.1, -0.1] * 4, stim_off=[0.2] * 4 + [0.3] * 4)
    assert neurometric(rec).n.tolist() == [4]


def test_unknown_targets_are_not_guessed():
    with pytest.raises(NotApplicable, match="target"):
        choice_probability(poisson_units([20] * 4, target=-1, choice=[0, 1, 0, 1], coherence=0.0))


def test_a_real_mt_cell_discriminates_better_with_coherence(data_folder):
    cell = scipy.io.loadmat(data_folder / "gold_mt/HW5_data.mat", squeeze_me=True, struct_as_record=False)
    cell = cell["cellArrayOfCells"][0, 1]
    onset, offset, direction, percent = cell.ecodes.data[:, :4].astype(float).T
    trains = [np.atleast_1d(train).astype(float) for train in cell.spikes]
    trains = [
        train[(train >= on) & (train <= off)] for train, on, off in zip(trains, onset, offset, strict=True)
    ]
    rates = np.array([len(train) for train in trains]) / (offset - onset)
    preferred = max(np.unique(direction), key=lambda angle: rates[direction == angle].mean())
    trials = {"start": onset / 1e3, "stim_on": onset / 1e3, "stop": offset / 1e3}
    trials["coherence"] = np.where(direction == preferred, percent, -percent) / 100
    trial = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
    rec = ls.Recording.from_spikes(trials, np.concatenate(trains) / 1e3, trial=trial, units={"target": [1]})
    result = neurometric(rec)
    assert result.roc[0] < 0.7 < 0.95 < result.roc[-1]
    assert 0.05 < result.params["alpha"][0] < 0.7
