import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special

import lipsim as ls
from lipsim import normative as nm

CIRCLES, VARIANCE = [(0, 0, 9, 100), (-9, 0, 9, -500)], 5.6**2
whole = st.integers(-6, 6)  # Whole numbers make circles touch and coincide.
layouts = st.lists(st.tuples(whole, whole, st.integers(1, 6), st.integers(-5, 5)), min_size=1, max_size=4)


def test_reaching_reference_values():
    best = nm.best_aim(CIRCLES, VARIANCE)
    assert nm.expected_gain((0, 0), circles=CIRCLES, cov=VARIANCE) == pytest.approx(-111.25, abs=0.005)
    assert [*best.aim, best.gain] == pytest.approx([9.29, 0, 20.06], abs=0.005)


@given(st.floats(0.05, 60), st.floats(0, 2), st.floats(-1e4, 1e4))
def test_a_circle_is_a_noncentral_chi_squared(radius, distance, origin):
    found = nm.expected_gain((origin + distance * radius, 0), [(origin, 0, radius, 1)], 1)
    assert found == pytest.approx(special.chndtr(radius**2, 2, round(distance * radius, 12) ** 2), abs=1e-8)


@pytest.mark.parametrize("cov", [[[9, 5], [5, 4]], [[0.2, 0], [0, 400]]])
def test_tilted_scatter_matches_direct_integration(cov):
    precision, scale = np.linalg.inv(cov), 2 * np.pi * np.sqrt(np.linalg.det(cov))

    def density(r, angle):
        z = np.array([r * np.cos(angle) - 3, r * np.sin(angle) + 1])
        return r * np.exp(-z @ precision @ z / 2) / scale

    expected = integrate.dblquad(density, 0, 2 * np.pi, 0, 4, epsabs=1e-10)[0]
    assert nm.expected_gain((3, -1), [(0, 0, 4, 1)], cov) == pytest.approx(expected, abs=1e-8)


@given(layouts, whole, whole)
def test_any_lottery_matches_sampling_and_expected_gain(circles, x, y):
    setting = {"circles": circles, "cov": [[6, 2], [2, 3]], "timeout": (0.1, -70)}
    table = nm.lottery((x, y), **setting)
    assert table["probability"].sum() == pytest.approx(1, abs=1e-7)
    assert table.prod(axis=1).sum() == pytest.approx(nm.expected_gain((x, y), **setting), abs=1e-6)
    gains = nm.simulate_reaches(trials=20_000, aim=(x, y), seed=1, **setting)["gain"]
    for gain, chance in table.to_numpy():
        assert abs((gains == gain).mean() - chance) < 5 * np.sqrt(chance / len(gains)) + 2e-4


@given(layouts, st.floats(0.3, 5))
def test_no_aim_on_a_fine_grid_beats_the_best(circles, sd):
    circles = [*circles, (0.5, 0.5, 3, 4)]
    grid = np.stack(np.meshgrid(*[np.linspace(-12, 12, 70)] * 2), -1)
    assert nm.best_aim(circles, sd**2).gain >= nm.expected_gain(grid, circles, sd**2).max() - 1e-3


def test_a_planner_is_efficient_and_the_centre_is_not():
    planner = nm.efficiency(nm.simulate_reaches(CIRCLES, VARIANCE, 40_000, seed=1), CIRCLES)
    naive = nm.efficiency(nm.simulate_reaches(CIRCLES, VARIANCE, 2000, aim=(0, 0), seed=1), CIRCLES)
    assert abs(planner.efficiency - 1) < 4 * planner.se and 0.99 < planner.planning <= 1
    assert naive.to_frame()["efficiency"][0] < -4


@pytest.mark.parametrize(
    ("sd", "timeout", "trials", "reason"),
    [
        (12, (0, 0), 2000, "under 1%"),
        (30, (0, 0), 2000, "under 1%"),
        (5.6, (0.02, -700), 10, "standard errors"),
    ],
)
def test_efficiency_is_undefined_where_the_ideal_gains_next_to_nothing(sd, timeout, trials, reason):
    angles = np.linspace(0, 2 * np.pi, trials, endpoint=False)  # End points with just this SD.
    reaches = {"x": sd * np.sqrt(2) * np.cos(angles), "y": sd * np.sqrt(2) * np.sin(angles)}
    found = nm.efficiency(reaches, CIRCLES, timeout=timeout)
    assert np.isnan([found.efficiency, found.se, found.planning]).all()
    assert found.earned <= 0 < found.ideal.gain
    assert reason in repr(found)


def test_a_learner_drifts_and_a_planner_does_not(recovers):
    learner = nm.simulate_reaches(CIRCLES, VARIANCE, 600, aim=(0, 0), rate=0.05, seed=2)
    assert learner["aim_x"][:5].mean() < 2 < 7 < learner["aim_x"][300:].mean() < 12
    fit = nm.fit_aim_learning(learner, CIRCLES)
    recovers(fit, rate=0.05, aim_x=0, sd_x=5.6)
    assert fit.params["rate"] > 3 * fit.errors["rate"]
    recovers(
        nm.fit_aim_learning(nm.simulate_reaches(CIRCLES, VARIANCE, 600, seed=2), CIRCLES), rate=0, aim_x=9.29
    )


@pytest.fixture(scope="module")
def throws(converted):
    return ls.load(converted("zahno_throwing")).trials


@pytest.mark.parametrize("distance", [30, 45, 60])
def test_zahno_reference_outputs(throws, data_folder, distance):
    name = f"zahno_risk_throwing/reference_outputs/expected_gains_v01_distance_{distance}_500.xlsx"
    if not (data_folder / name).exists():
        pytest.skip("the authors' model outputs are not in LIPSIM_DATA")
    theirs = pd.read_excel(data_folder / name)
    cov = throws.query("subject == 'v01' and distance == @distance and penalty == -500")[["x", "y"]].cov()
    aims = np.c_[theirs["aimpoints_x"], np.zeros(len(theirs))]
    ours = nm.expected_gain(aims, [(0, 0, 30, 100), (-distance, 0, 30, -500)], cov)
    assert np.abs(ours - theirs["expected_gain"]).max() < 0.5


def test_real_throwers_are_efficient_and_shift_with_the_penalty(throws):
    cells = pd.concat(
        nm.efficiency(rows, [(0, 0, 30, 100), (-distance, 0, 30, penalty)])
        .to_frame()
        .assign(distance=distance, authors=rows["authors_best_x"].mean())
        for (_, distance, penalty), rows in throws.query("penalty < 0").groupby(
            ["subject", "distance", "penalty"]
        )
    )
    assert 0.85 < cells["expected"].sum() / cells["ideal"].sum() < 1
    assert cells["earned"].sum() / cells["ideal"].sum() > 0.9
    assert (cells["best_x"] - cells["authors"]).abs().mean() < 1  # They search in steps of 1 cm.
    assert cells.groupby("distance")["x"].mean().is_monotonic_decreasing


@pytest.mark.parametrize(("sd", "number"), [(5, 20), (10, 20), (15, 20), (18, 19), (19, 19), (20, 19)])
def test_dart_aims(sd, number):
    aim = nm.best_dart_aim(sd**2).aim
    assert nm.dart_score(aim * 0.999) == 3 * number  # At 20 mm the aim is on the treble's outer wire.


def test_poor_dart_players_aim_near_the_centre():
    assert np.hypot(*nm.best_dart_aim(100**2).aim) < 15 < np.hypot(*nm.best_dart_aim(40**2).aim)


def test_expected_dart_score_matches_throws():
    cov, aim = [[400, -150], [-150, 900]], (-30, 60)
    scores = nm.dart_score(np.random.default_rng(1).multivariate_normal(aim, cov, 400_000))
    assert abs(nm.expected_dart_score(aim, cov) - scores.mean()) < 4 * scores.std() / np.sqrt(len(scores))
    places = [(0, 0), (10, 0), (0, 103), (166, 0), (0, -50), (-120, 0), (0, 200)]
    assert nm.dart_score(places).tolist() == [50, 25, 60, 12, 3, 11, 0]
    assert nm.expected_dart_score(places, 0.25) == pytest.approx(nm.dart_score(places), abs=1e-5)


def test_timing_windows(recovers):
    assert nm.timing_windows([(0.6, 0.7, 1)], 0.04).best == pytest.approx(0.65, abs=1e-6)
    assert nm.timing_windows([(0.6, 0.7, 1)], 0, 0.1).best < 0.645  # Earlier is more precise.
    windows = [(0.6, 0.7, 1), (0.5, 0.6, -3)]
    plan = nm.timing_windows(windows, 0.01, 0.05)
    gains = nm.simulate_timing(np.full(100_000, plan.best), 0.01, 0.05, seed=1, windows=windows)["gain"]
    assert plan.best > 0.67 and abs(gains.mean() - plan.value) < 4 * gains.sem()
    trials = nm.simulate_timing(np.repeat([0.3, 0.6, 1.2], 400), 0.02, 0.05, seed=1)
    recovers(nm.fit_timing(trials), sd=0.02, sd_slope=0.05)


def test_decaying_target(recovers):
    # A tiny target is hit in proportion to duration², and T²(1 − T/L) peaks at 2L/3.
    assert nm.decaying_target(1, 0.9, 0.001, 0, 2).best == pytest.approx(0.6, abs=1e-4)
    assert nm.decaying_target(1, 0.7, 8, 2, 2).best < nm.decaying_target(1, 1.0, 8, 2, 2).best
    recovers(
        nm.fit_speed_accuracy(nm.simulate_speed_accuracy(np.linspace(0.2, 1, 2000), 3, 2, 1)),
        floor=3,
        haste=2,
    )


def test_reaches_to_a_decaying_target_earn_the_plan_and_are_recovered(recovers):
    plan = nm.decaying_target(100, 1, 8, 3, 2)
    gains = nm.simulate_decaying_target(np.full(50_000, plan.best), 100, 1, 8, 3, 2, seed=1)["gain"]
    assert abs(gains.mean() - plan.value) < 4 * gains.sem()
    trials = nm.simulate_decaying_target(np.linspace(0.15, 1.2, 2000), 100, 1, 8, 3, 2, seed=1)
    recovers(nm.fit_decaying_target(trials, 8), floor=3, haste=2)
    assert trials["gain"].min() == 0


def test_viewing_time_is_recovered(recovers):
    looks = np.linspace(0, 1, 3000)
    trials = nm.simulate_viewing_time(looks, 1.1 - looks, 15, 20, 4, 1.5, seed=1)
    recovers(nm.fit_viewing_time(trials, dot_rate=20), dot_sd=15, floor=4, haste=1.5)


def test_viewing_time_balances_the_two_variances():
    times = [nm.viewing_time(1.2, dot_sd, 20, 2, 2).best for dot_sd in (10, 20, 40)]
    assert times == sorted(times)
    assert 20**2 * 20 / (1 + 20 * times[1]) ** 2 == pytest.approx(2 * 2**2 / (1.2 - times[1]) ** 3, rel=1e-4)


@given(st.lists(st.tuples(st.floats(-100, 100), st.floats(0.01, 1)), min_size=1, max_size=5))
def test_certainty_equivalents(outcomes):
    gains, weights = np.array(outcomes).T
    chances = weights / weights.sum()
    assert nm.certainty_equivalent(gains, chances) == pytest.approx(gains @ chances, abs=1e-9)
    value = nm.certainty_equivalent(np.abs(gains), chances, 0.6, 2, 0.5)
    assert np.abs(gains).min() - 1e-9 <= value <= np.abs(gains).max() + 1e-9


def test_prospect_theory_patterns(recovers):
    assert nm.certainty_equivalent([[100, 0], [-100, 0]], [0.5, 0.5], 0.5) == pytest.approx([25, -25])
    assert nm.certainty_equivalent([100, -100], [0.5, 0.5], loss_aversion=2) == pytest.approx(-25)
    rare, likely = nm.certainty_equivalent([100, 0], [[0.01, 0.99], [0.9, 0.1]], weighting=0.6)
    assert rare > 1 and likely < 90
    low, high = [10, -60, 0.02, -20], [100, 0, 0.98, 40]
    offers = np.random.default_rng(1).uniform(low, high, (3000, 4))
    truth = {"noise": 4, "curvature": 0.8, "loss_aversion": 2, "weighting": 0.65}
    table = pd.DataFrame(offers, columns=["gain", "otherwise", "probability", "sure"])
    recovers(nm.fit_gambles(nm.simulate_gambles(table, **truth, seed=2)), **truth)


def test_ellsberg():
    a, b, c, d = nm.ellsberg(aversion=0.3)["value"]
    assert a > b and d > c
    assert nm.ellsberg()["value"].tolist() == pytest.approx([100 / 3, 100 / 3, 200 / 3, 200 / 3])


def test_ambiguity_aversion_is_recovered_only_from_varied_urns(recovers):
    varied, classic = (
        nm.simulate_ellsberg(red, 0.3, 0.1, 1) for red in (np.linspace(0.1, 0.6, 500), [1 / 3] * 500)
    )
    recovers(nm.fit_ellsberg(varied), aversion=0.3, noise=0.1)
    assert (classic.groupby("pair")["choice"].mean() < 0.4).all()
    assert not np.isfinite(nm.fit_ellsberg(classic).errors["aversion"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nm.expected_gain((0, 0), [(0, 0, 9)], 1), "x, y, radius, gain"),
        (lambda: nm.expected_gain((0, 0), [(0, 0, -9, 1)], 1), "radius"),
        (lambda: nm.expected_gain((0, 0), CIRCLES, [[1, 2], [2, 1]]), "negative variance"),
        (lambda: nm.expected_gain((0, 0), CIRCLES, 1e-9), "same unit"),
        (lambda: nm.expected_gain([1, 2, 3], CIRCLES, 1), "last axis"),
        (lambda: nm.best_aim([(0, 0, 1, -1)], 1), "gain above 0"),
        (lambda: nm.efficiency({"X": [1, 2, 3]}, CIRCLES), "no column 'x'"),
        (lambda: nm.efficiency({"x": [], "y": []}, CIRCLES), "0 complete rows"),
        (lambda: nm.certainty_equivalent([1, 2], [0.5, 0.6]), "add up to 1"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_simulation_without_a_seed_is_fresh_and_repeatable():
    one, two = (nm.simulate_reaches(CIRCLES, VARIANCE, 5) for _ in range(2))
    assert not one.equals(two)
    assert one.equals(nm.simulate_reaches(CIRCLES, VARIANCE, 5, seed=one.attrs["seed"]))
