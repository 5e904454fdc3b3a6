"""Tables that are each valid, but do not mean the same thing."""

import numpy as np
import pandas as pd
import pytest

import lipsim as ls

N = 30
TRIALS = pd.DataFrame({"trial": np.arange(N) + 1, "start": 0, "stop": 1, "choice": [1, 2] * (N // 2)})
SPIKES = pd.DataFrame({"trial": np.repeat(np.arange(N) + 1, 2), "unit": [1, 2] * N, "time": 0.5})


@pytest.mark.parametrize(
    ("codes", "targets", "expected"),
    [
        ([1, 2], [2, 1], [1, 0]),
        ([-1, 1], [-1, 1], [0, 1]),
        (["L", "R"], ["r", None], [1, -1]),
        (["L", "R"], [0, 1], [0, 1]),
    ],
)
def test_targets_are_decoded_like_choices(codes, targets, expected):
    units = pd.DataFrame({"unit": [1, 2], "target": targets})
    rec = ls.io.read(TRIALS.assign(choice=codes * (N // 2)), SPIKES, units=units, choices=codes)
    assert rec.units.target.tolist() == expected


def test_a_target_that_no_choice_has_is_refused():
    trials = TRIALS.assign(choice=TRIALS.choice - 1)
    with pytest.raises(ValueError, match="the target 2"):
        ls.io.read(trials, SPIKES, units=pd.DataFrame({"unit": [1, 2], "target": [1, 2]}))
    with pytest.raises(ValueError, match="the target 2"):
        ls.Recording.from_spikes(trials, [0.5], [0], [0], units={"target": [2]})


def test_trials_counted_from_zero_and_from_one():
    with pytest.raises(ValueError, match="number them alike"):
        ls.io.read(TRIALS, SPIKES.assign(trial=SPIKES.trial - 1), choices=[1, 2])


def test_units_numbered_within_channels():
    spikes = pd.concat([SPIKES.assign(Channel=1), SPIKES.assign(Channel=2)], ignore_index=True)
    with pytest.raises(ValueError, match="--unit-with Channel"):
        ls.io.read(TRIALS, spikes, choices=[1, 2])
    counts = [
        len(ls.io.read(TRIALS, spikes, choices=[1, 2], unit_with=name).units) for name in ("channel", "none")
    ]
    assert counts == [4, 2]


def test_an_event_of_ones_own_moves_with_the_clock_once_declared():
    onset = 3000.0 * np.arange(1, N + 1)
    trials = pd.DataFrame(
        {"start": onset - 500, "stim_on": onset, "stop": onset + 1500, "reward": onset + 1000}
    )
    spikes = pd.DataFrame({"unit": 1, "time": onset + 1050})
    with pytest.raises(ValueError, match="--time-unit reward=s"):
        ls.analysis.count(ls.io.read(trials, spikes, time_unit="ms"), "reward", (0, 0.1), 0.1)
    rec = ls.io.read(trials, spikes, time_unit={"all": "ms", "reward": "ms"})
    assert (ls.analysis.count(rec, "reward", (0, 0.1), 0.1).values == 1).all()


def test_one_subject_coded_in_reverse():
    trials = pd.DataFrame({"coherence": [-0.2, 0.2] * 45, "choice": [0, 1] * 30 + [1, 0] * 15, "correct": 1})
    with pytest.raises(ValueError, match="contradict each other on 30 of 90"):
        ls.io.read(trials)


def test_joined_units_take_their_trials_session():
    days = [ls.io.read(TRIALS.assign(session=day), SPIKES, choices=[1, 2]) for day in (1, 2)]
    assert len(ls.concat(days).select("session == 2", "session == 2").spikes) == 2 * N
