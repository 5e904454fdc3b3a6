import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lipsim as ls
from lipsim.analysis import count
from lipsim.model.neurons import HISTORY_EDGES

BURSTY = [0, 0.2, 3, 2, 0.5, 0.6, 0.8, 1, 1, 1, 1, 1, 1]
DECISION = ls.Diffusion(ls.ExponentialBound(1, 0.6), non_decision=0.3, non_decision_range=0.2)


def model_of(table, task=None, decision=DECISION, **lip):
    return ls.Model(task or ls.Dots([0, 0.128]), ls.Gaussian(12), decision, ls.LIP(table=table, **lip))


def test_a_table_survives_toml_and_data_frames():
    frame = pd.DataFrame(
        {"baseline": [30, 12], "gain": [20, -5.5], "target": [1, -1], "area": ["LIP", "PMd"]}
    )
    lip = ls.LIP(table=frame.assign(gain_se=1.0))
    assert lip.units == 2
    assert lip.table.to_frame().to_dict("list") == frame.to_dict("list")
    full = lip.table.replace({"times": np.arange(3), "course": np.ones((2, 3)), "history": [BURSTY] * 2})
    model = model_of(full)
    assert {ls.Model.from_toml(model.to_toml())} == {model}
    units = ls.simulate(model, 5, seed=1).units.rename(columns=lambda name: name.removeprefix("true_"))
    assert units[frame.columns].to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gain": [1]}, "gain has 1 values, but baseline has 2"),
        ({"gain": [1, np.nan]}, "gain is nan"),
        ({"baseline": [], "gain": []}, "0 units"),
        ({"phi": [1, 20]}, "phi is 20"),
        ({"private_sd": [1, -1]}, "private_sd is -1"),
        ({"times": [0, 1]}, "both or neither"),
        ({"times": [1, 0], "course": np.zeros((2, 2))}, "must increase"),
        ({"times": [0, 1], "course": np.zeros((2, 3))}, "at all 2 times"),
        ({"history": np.ones((2, 4))}, "13 factors"),
        ({"history": np.zeros((2, 13))}, "not all of them zero"),
        ({"target": [0, 2]}, "from 0 to 1"),
        ({"baseline": [1, 1e9]}, "check its unit"),
    ],
)
def test_bad_tables_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        ls.simulate(model_of(ls.UnitTable(**{"baseline": [5, 6], "gain": [1, 2]} | fields)), 2)


@pytest.mark.parametrize("own_course", [True, False])
def test_each_unit_fires_at_the_rate_that_its_row_gives(own_course):
    """The latency exceeds the shortest non-decision time, so some saccades cut the signal short."""
    baseline, gain = np.array([[400, 300, 50], [250, -150, 200]])
    times, course = [0, 0.2, 0.6], np.array([[0, 200, -100], [50, 0, 0], [0, 0, 0]])
    extra = {"times": times, "course": course} if own_course else {}
    model = model_of(
        ls.UnitTable(baseline, gain, **extra), latency=0.27, phi=0.01, dip=0, urgency=40, rest=90
    )
    rec = ls.simulate(model, 30, seed=2, truth=True)
    for i, trial in rec.trials.iterrows():
        clock = np.arange(-200, round(1000 * trial.stop)) / 1000
        now = np.minimum(clock, trial.response)
        x = rec.truth["x"][i]
        step = np.rint(1000 * (now - 0.27)).clip(0, len(x) - 1).astype(int)
        for unit in range(3):
            usual = abs(gain[unit]) * (1 - np.exp(-0.6 * step / 1000)) + 40 * step / 1000
            rate = baseline[unit] + gain[unit] * x[step]
            rate = np.maximum(rate + (np.interp(now, times, course[unit]) if own_course else usual), 0)
            expected = np.cumsum(90 + (rate - 90) * np.exp((now - clock) / 0.06)) / 1000
            fired = np.searchsorted(rec.train(i, unit), clock + 0.001)
            assert np.abs(fired - expected).max() < 1.5 + 4.5 * np.sqrt(0.01 * expected[-1])


def test_history_gives_each_windows_hazard_and_keeps_the_mean_rate():
    table = ls.UnitTable([15, 90], [0, 0], history=[BURSTY] * 2, times=[0], course=[[0], [0]])
    rec = ls.simulate(model_of(table, ls.Dots([0], duration=20)), 200, seed=3)
    counts = count(rec, "stim_on", (0, 20), 20).to_frame().groupby("unit")["count"]
    assert (np.abs(counts.mean() - [300, 1800]) < 4 * counts.sem()).all()
    intervals = np.concatenate([np.diff(rec.train(i, 1)[:1500]) for i in range(200)])
    edges = HISTORY_EDGES[1:9]
    spikes = np.histogram(intervals, edges)[0]
    drive = spikes / (intervals[:, None] - edges[:-1]).clip(0, np.diff(edges)).sum(axis=0) / BURSTY[1:8]
    common = np.average(drive, weights=spikes)
    assert stats.chi2.sf((spikes * (drive / common - 1) ** 2).sum(), 6) > 1e-4


def test_in_a_race_a_unit_follows_its_targets_accumulator():
    race = ls.preset("four-choice", targets=4).replace({"evidence.units": 0})
    table = ls.UnitTable([40] * 4, [30] * 4, target=[3, 2, 1, 0])
    rec = ls.simulate(race.replace({"neurons.table": table}), 400, seed=4)
    late = count(rec, "response", (-0.1, 0), 0.1).to_frame()
    means = late.pivot_table("count", rec.trials.choice[late.trial].to_numpy(), "unit")
    assert means.idxmax().tolist() == [3, 2, 1, 0]
    with pytest.raises(ValueError, match="give every unit a `target`"):
        ls.simulate(race.replace({"neurons.table": table.replace({"target": None})}), 5)


@given(
    rows=st.lists(st.tuples(*[st.sampled_from([-50, 0, 1e-9, 5, 3000])] * 2), min_size=1, max_size=3),
    history=st.none() | st.lists(st.sampled_from([0, 1, 50]), min_size=12, max_size=12),
    phi=st.sampled_from([0.01, 1, 10]),
    dt=st.sampled_from([0.0004, 0.003, 0.02]),
    deadline=st.sampled_from([None, 0.05]),
)
def test_any_table_gives_a_valid_recording(rows, history, phi, dt, deadline):
    table = ls.UnitTable(*zip(*rows, strict=True), history=history and [[*history, 1]] * len(rows))
    model = model_of(table, ls.Dots([0.1], deadline=deadline), phi=phi, refractory=0.002, private_sd=5)
    rec = ls.simulate(model, 4, seed=5, dt=dt)
    ls.Recording(rec.trials, rec.units, rec.spikes)  # Checks order, spans and counts.
