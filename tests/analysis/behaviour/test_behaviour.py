import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import lipsim as ls
from lipsim import analysis

COHERENCES = np.array([0, 0.032, 0.064, 0.128, 0.256, 0.512])
FLAT = ls.Model(ls.Dots(COHERENCES), ls.Gaussian(13.4), ls.Diffusion(0.71, non_decision=0.33))


def observer(probability, n, rng):
    coherence = rng.choice(COHERENCES, n) * rng.choice([-1, 1], n)
    return ls.Recording({"coherence": coherence, "choice": rng.random(n) < probability(coherence)})


def assert_calibrated(z):
    """Errors in units of their stated SEs are standard normal."""
    z = np.array(z)
    assert np.abs(z.mean(axis=0)).max() < 4 / np.sqrt(len(z))
    assert np.abs(z.std(axis=0) - 1).max() < 4 / np.sqrt(2 * len(z))


def test_logistic_with_lapses_recovers_the_observer_with_honest_errors():
    rng, truth, z = np.random.default_rng(1), {"bias": 0.3, "slope": 20, "lapse": 0.1}, []
    for _ in range(60):
        rec = observer(lambda c: 0.05 + 0.9 * expit(0.3 + 20 * c), 4000, rng)
        curve = analysis.psychometric(rec, lapse=True).curves[0]
        z.append([(curve.params[name] - value) / curve.errors[name] for name, value in truth.items()])
    assert_calibrated(z)


def test_logistic_on_continuous_coherence_solves_the_score_equations():
    rng = np.random.default_rng(2)
    x = rng.uniform(-0.3, 0.3, 3000)
    y = rng.random(3000) < expit(12 * x)
    result = analysis.psychometric(ls.Recording({"coherence": x, "choice": y}))
    residual = y - result.curves[0](x)
    np.testing.assert_allclose([residual.mean(), (residual * x).mean()], 0, atol=1e-5)
    assert len(result.to_frame()) == 10


def test_weibull_recovers_its_parameters_with_more_targets():
    rng = np.random.default_rng(3)
    x = rng.choice(COHERENCES, 20_000)
    correct = rng.random(20_000) < 1 - 0.75 * np.exp(-((x / 0.1) ** 1.5))
    curve = analysis.psychometric(
        ls.Recording({"coherence": x, "correct": correct, "n_targets": 4}), "weibull"
    ).curves[0]
    assert abs(curve.alpha - 0.1) < 4 * curve.errors["alpha"]
    assert abs(curve.beta - 1.5) < 4 * curve.errors["beta"]


@pytest.mark.parametrize("form", ["logistic", "weibull"])
def test_a_perfect_observer_is_not_identified(form):
    coherence = np.tile([-0.2, -0.1, 0.1, 0.2], 50)
    params = analysis.psychometric(
        ls.Recording({"coherence": coherence, "choice": coherence > 0}), form
    ).params
    assert not params.identified[0]
    assert params.filter(like="_se").isna().all(axis=None)


def test_unsigned_coherence_is_not_fitted_as_signed():
    trials = ls.simulate(FLAT, 500, seed=4).trials
    with pytest.raises(analysis.NotApplicable, match="unsigned"):
        analysis.psychometric(ls.Recording(trials.assign(coherence=trials.coherence.abs())))


def test_wald_recovers_flat_bounds_with_honest_errors():
    truth, z = pd.Series({"k": 13.4, "bound": 0.71, "non_decision": 0.33}), []
    for seed in range(40):
        params = analysis.wald(ls.simulate(FLAT, 6000, seed=seed)).params.iloc[0]
        z.append([(params[name] - value) / params[f"{name}_se"] for name, value in truth.items()])
    assert_calibrated(z)


def test_rts_alone_predict_choices_and_never_see_them():
    rec = ls.simulate(FLAT, 200_000, seed=5)
    fit = analysis.wald(rec)
    np.testing.assert_allclose(fit.points.p_from_rt, expit(2 * 13.4 * 0.71 * COHERENCES), atol=0.01)
    without_errors = analysis.wald(rec.select("correct == 1 or coherence == 0"))
    pd.testing.assert_frame_equal(without_errors.params_from_rt, fit.params_from_rt)


def test_only_trials_with_a_choice_count_and_by_splits_them():
    trials = {
        "coherence": [0.1, -0.1, 0.1, 0.1, 0.1],
        "choice": [1, 0, 0, 1, 1],
        "rt": [0.4, 0.6, 0.9, 9.0, 0.3],
        "outcome": ["choice", "choice", "choice", "abort", "choice"],
        "subject": list("aaaab"),
    }
    table = analysis.chronometric(ls.Recording(trials), by="subject").to_frame()
    assert table[["subject", "correct", "n", "rt"]].values.tolist() == [
        ["a", 0, 1, 0.9],
        ["a", 1, 2, 0.5],
        ["b", 1, 1, 0.3],
    ]
    assert table.se[1] == pytest.approx(0.1)


def test_rt_histograms_have_exact_edges_and_unit_mass():
    table = analysis.rt_distribution(
        ls.Recording({"rt": [0.3, 0.3, 0.7], "correct": [1, 1, 0]}), 0.1
    ).to_frame()
    assert table.query("count > 0")[["correct", "left", "count"]].values.tolist() == [
        [0, 0.7, 1],
        [1, 0.3, 2],
    ]
    assert table.density.sum() * 0.1 == pytest.approx(1)


def test_rt_quantile_intervals_cover():
    law, groups = stats.lognorm(0.4, scale=0.6), 400
    trials = {"rt": law.rvs(groups * 150, random_state=6), "block": np.arange(groups * 150) % groups}
    table = analysis.rt_quantiles(ls.Recording(trials), by="block").to_frame()
    covered = (
        pd.Series(law.ppf(table["quantile"])).between(table.low, table.high).groupby(table["quantile"]).mean()
    )
    np.testing.assert_allclose(covered, 0.95, atol=4 * np.sqrt(0.95 * 0.05 / groups))


def test_missing_columns_are_named():
    with pytest.raises(analysis.NotApplicable, match="'rt'"):
        analysis.wald(ls.Recording({"coherence": [0.1], "choice": [1]}))
    with pytest.raises(ValueError, match="did you mean 'subject'"):
        analysis.rt_quantiles(ls.Recording({"rt": [0.1], "subject": [1]}), by="subjects")


def test_the_monkeys(roitman):
    assert (len(roitman.trials), len(roitman.units), len(roitman.spikes.times)) == (6149, 54, 253_555)
    weibull = analysis.psychometric(roitman, "weibull")
    assert weibull.points.n.tolist() == [1019, 1028, 1025, 1023, 1026, 1028]
    np.testing.assert_allclose(weibull.points.p, [0.5, 0.642, 0.777, 0.941, 0.995, 1], atol=5e-4)
    assert (weibull.curves[0].alpha, weibull.curves[0].beta) == pytest.approx((0.074, 1.3), rel=0.005)
    right, wrong = (
        analysis.chronometric(roitman).to_frame().query(f"correct == {score}") for score in (1, 0)
    )
    np.testing.assert_allclose(right.rt * 1000, [828, 806, 758, 675, 542, 423], atol=0.55)
    np.testing.assert_allclose(right.sd * 1000, [232, 230, 210, 188, 137, 109], atol=0.55)
    np.testing.assert_allclose(wrong.rt * 1000, [823, 845, 831, 830, 736], atol=0.55)
    assert wrong.n.tolist() == [510, 368, 229, 60, 5]
    fit = analysis.wald(roitman)
    assert (round(fit.k, 2), round(fit.bound, 3), round(fit.non_decision, 3)) == (13.43, 0.706, 0.327)


def test_another_column_can_stand_for_coherence_and_a_report_finds_it(tmp_path):
    rng = np.random.default_rng(7)
    clicks = rng.integers(-10, 11, 3000)
    rec = ls.Recording(
        {"noise": rng.random(3000), "clicks": clicks, "choice": rng.random(3000) < expit(0.4 * clicks)}
    )
    curve = analysis.psychometric(rec, against="clicks").curves[0]
    assert abs(curve.slope - 0.4) < 4 * curve.errors["slope"]
    ls.report.analyze(rec, tmp_path)
    assert pd.read_csv(tmp_path / "psychometric.csv").clicks.tolist() == list(range(-10, 11))
