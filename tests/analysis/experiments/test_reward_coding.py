import numpy as np
import pandas as pd
import pytest

import lipsim as ls
from lipsim.analysis import utility_coding
from lipsim.analysis.core.needs import NotApplicable


def record(encodes, priors=(0.25, 0.5, 0.75), ratios=(0.5, 1, 2), trials=2000, seed=1):
    rng = np.random.default_rng(seed)
    conditions = pd.DataFrame(
        {"prior": rng.choice(priors, trials), "reward_ratio": rng.choice(ratios, trials)}
    )
    neurons = ls.LIP(units=10, encodes=encodes, gain=8, offset_sd=4)
    model = ls.Model(
        ls.Dots([0, 0.128, 0.512]), ls.Gaussian(13.4), ls.Diffusion(0.7, non_decision=0.35), neurons
    )
    return ls.simulate(model, conditions, seed=seed)


@pytest.mark.parametrize(("code", "index"), [("posterior", 0), ("utility", 1)])
def test_the_two_codes_are_told_apart(code, index):
    result = utility_coding(record(code))
    row = result.to_frame().iloc[0]
    assert row["verdict"] == code and abs(row["index"] - index) < 4 * row["index_se"] < 0.3
    assert abs(row["prior_slope"] - 8) < 4 * row["prior_se"]
    assert len(ls.plot.utility_coding(result).lines) == 4


def test_a_code_for_evidence_is_neither():
    assert utility_coding(record("evidence")).verdict.tolist() == ["undecided"]


@pytest.mark.parametrize(("code", "verdict"), [("posterior", "no reward signal"), ("utility", "utility")])
def test_rewards_alone(code, verdict):
    result = utility_coding(record(code, priors=[0.5]))
    assert result.verdict.tolist() == [verdict] and np.isnan(result.index).all()


def test_errors_allow_for_noise_that_units_share():
    fits = pd.concat(
        utility_coding(record("posterior", trials=200, seed=seed)).to_frame() for seed in range(60)
    )
    assert (fits["reward_slope"] / fits["reward_se"]).std() == pytest.approx(1, abs=3.5 / np.sqrt(120))


def test_each_unit_can_be_judged():
    result = utility_coding(record("utility"), by="unit")
    assert len(result.groups) == 10 and result.where(unit=3).verdict.tolist() == ["utility"]


def test_rewards_that_never_change_are_refused():
    with pytest.raises(NotApplicable, match="vary"):
        utility_coding(record("utility", ratios=[2], trials=100))
