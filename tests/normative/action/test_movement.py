import numpy as np
import pytest
from scipy import signal

from lipsim import normative as nm


def test_minimum_jerk_is_the_quintic_with_a_peak_of_1875_times_the_mean_speed():
    path = nm.minimum_jerk((1, 2), (4, 6), 0.5)
    tau = path.time[:, None] / 0.5
    assert path.position == pytest.approx(
        [1, 2] + np.array([3, 4]) * (10 * tau**3 - 15 * tau**4 + 6 * tau**5)
    )
    assert path.speed.max() == pytest.approx(1.875 * 5 / 0.5)
    assert path.to_frame()["velocity_1"].max() == pytest.approx(1.875 * 4 / 0.5)


def test_any_detour_through_a_via_point_has_more_jerk():
    path = nm.minimum_jerk(0, 1, 1, via=[(0.4, 2)], points=2001)
    assert path.position[800] == pytest.approx(2)
    detour = (path.time * (1 - path.time)) ** 3 * (path.time - 0.4)
    jerk = [(np.diff(path.position + size * detour, 3) ** 2).sum() for size in (-20, 0, 20)]
    assert jerk[1] < min(jerk[0], jerk[2])


def test_minimum_jerk_fit(recovers):
    path, time = nm.minimum_jerk(2, 22, 0.4), np.linspace(0, 1, 200)
    position = np.random.default_rng(1).normal(np.interp(time - 0.25, path.time, path.position), 0.3)
    recovers(
        nm.fit_minimum_jerk({"time": time, "position": position}), onset=0.25, duration=0.4, end=22, sd=0.3
    )


def test_the_saccade_has_less_end_point_variance_than_bang_bang():
    smooth, bang = nm.plan_movement(10, 0.05), nm.plan_movement(10, 0.05, "bang-bang")
    assert smooth.end_variance < 0.8 * bang.end_variance
    assert nm.plan_movement(hold=0.001).arrival_variance < bang.arrival_variance
    assert np.isclose(np.abs(bang.command[:100]), bang.command[0]).sum() >= 98
    assert np.count_nonzero(np.diff(np.diff(smooth.velocity[:100]) > 0)) == 1  # One peak of speed.


@pytest.mark.parametrize("control", ["minimum-variance", "bang-bang"])
def test_plans_arrive_and_stay_in_an_independent_plant(control):
    plan = nm.plan_movement(control=control)
    plant = [1], np.polymul(np.polymul([0.224, 1], [0.013, 1]), [0.010, 1])
    position = signal.lsim(plant, np.append(plan.command, 10), np.append(0, plan.time), interp=False)[1][1:]
    assert position == pytest.approx(plan.position, abs=1e-6)
    assert position[99:] == pytest.approx(10, abs=1e-4)
    assert plan.velocity[1:90] == pytest.approx(np.gradient(position, plan.time)[1:90], abs=1)


def test_simulated_scatter_matches_the_plan(recovers):
    plan = nm.plan_movement(noise=0.01)
    ends = plan.simulate(4000, seed=1).groupby("trial").last()
    assert ends["position"].var() == pytest.approx(plan.variance[-1], rel=4 * np.sqrt(2 / 4000))
    recovers(nm.plan_movement().fit(ends), noise=0.01)
