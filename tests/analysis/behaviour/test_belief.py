"""The analyses of wagers, confidence and priors, with their plots and report sections."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binom, spearmanr

import lipsim as ls
from lipsim.analysis import confidence, prior_effects, sure_rates, wagering
from lipsim.analysis.core.needs import NotApplicable
from lipsim.report.sections import SECTIONS

ROOT = Path(__file__).parents[3]
checks = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "validate_belief.py"))


@pytest.fixture(scope="module")
def wagers():
    return ls.simulate(ls.preset("wager", confidence=True).replace({"neurons.units": 4}), 3000, seed=1)


def test_waiving_gains_accuracy_only_if_the_subject_knows_more_than_the_stimulus():
    trials = ls.simulate(checks.WAGER, 40_000, seed=1).trials
    real = wagering(ls.Recording(trials)).benefit.iloc[0]
    assert real["difference"] > 4 * real["se"] and real["p_value"] < 1e-4
    # This subject opts out by coherence alone, which still raises the pooled accuracy of waived trials.
    blind = ls.simulate(checks.WAGER.replace({"decision.criterion": 0}), 40_000, seed=1).trials
    out = blind["sure_offered"] & (np.random.default_rng(1).random(len(blind)) > 2 * blind["coherence"].abs())
    blind.loc[out, ["outcome", "choice", "correct"]] = "sure", -1, np.nan
    assert np.diff(blind.groupby("sure_offered")["correct"].mean()) > 0.1
    null = wagering(ls.Recording(blind)).benefit.iloc[0]
    assert abs(null["difference"]) < 4 * null["se"]


def test_accuracy_against_duration_without_a_sure_target():
    model = ls.preset("variable-duration").replace({"neurons": None})
    result = wagering(
        ls.Recording(ls.simulate(model, 40_000, seed=1).trials.drop(columns="duration")), bins=8
    )
    cells = result.cells.query("0 < coherence < 0.5")
    assert set(result.cells["measure"]) == {"forced"} and result.benefit.empty
    assert (
        abs(cells["p"] - ls.predict(model).probability(cells["coherence"], 1, cells["duration"]))
        < 4 * cells["se"]
    ).all()


def test_wagers_are_counted_by_hand():
    outcome = ["sure", "choice", "choice", "abort", "choice"]
    table = {"coherence": [0.1, -0.1, 0.1, 0.1, 0.1], "choice": [-1, 0, 0, -1, 1], "outcome": outcome}
    rec = ls.Recording(table | {"duration": 0.3, "sure_offered": [1, 1, 1, 1, 0]})
    cells = wagering(rec).cells
    assert cells[["measure", "n", "p"]].to_numpy().tolist() == [
        ["sure", 3, 1 / 3],
        ["forced", 1, 1],
        ["waived", 2, 0.5],
    ]
    with pytest.raises(NotApplicable, match="sure_offered"):
        wagering(ls.Recording(table | {"duration": 0.3}))


def test_simulated_lip_has_one_intermediate_rate(wagers):
    row = sure_rates(wagers).test.iloc[0]
    assert (
        row["rate_tin"] - 10 * row["rate_tin_se"]
        > row["rate_sure"]
        > row["rate_tout"] + 10 * row["rate_tout_se"]
    )
    assert row["p_value"] < 1e-6


def test_a_true_mixture_is_rejected_no_more_than_by_chance():
    row = sure_rates(checks.wager_spikes(True, 20_000, 4, seed=1)).test.iloc[0]
    assert abs(row["shortfall"]) < 4 * row["shortfall_se"]
    assert row["variance"] > row["variance_single"] + 10 * row["variance_se"]
    assert checks.rejections(True, 400, 10, 40) <= binom.ppf(0.999, 40, 0.05) / 40
    assert checks.rejections(False, 400, 10, 5) == 1


@given(st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=40))
def test_the_type_2_area_is_a_count_of_pairs(rows):
    trials = pd.DataFrame(rows, columns=["confidence", "correct"]).assign(choice=1)
    result = confidence(ls.Recording(trials))
    right, wrong = (trials["confidence"][trials["correct"] == value].to_numpy() for value in (True, False))
    wins = (np.sign(right[:, None] - wrong) + 1) / 2
    if not wins.size:
        assert np.isnan(result.summary["auc"].item())
        return
    assert result.summary["auc"].item() == pytest.approx(wins.mean())
    assert np.trapezoid(result.roc["hits"], result.roc["false_alarms"]) == pytest.approx(wins.mean())
    if min(wins.shape) > 1:
        delong = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
        assert result.summary["auc_se"].item() == pytest.approx(delong**0.5, abs=1e-9)


def test_ratings_that_follow_only_the_stimulus_show_no_insight():
    trials = ls.simulate(
        ls.preset("dots").replace({"evidence": ls.Gaussian(12), "neurons": None}), 20_000, seed=1
    ).trials
    rating = trials["coherence"].abs() + np.random.default_rng(1).normal(0, 0.1, len(trials))
    row = confidence(ls.Recording(trials.assign(confidence=rating))).summary.iloc[0]
    assert row["auc"] > 0.5 + 10 * row["auc_se"]
    assert abs(row["auc_within"] - 0.5) < 4 * row["auc_within_se"]
    assert abs(row["time_correlation"]) < 4 * row["time_correlation_se"]


@pytest.mark.parametrize("name", ["variable-duration", "prior"])
def test_the_models_confidence_is_calibrated(name):
    rec = ls.simulate(ls.preset(name, confidence=True).replace({"neurons": None}), 30_000, seed=1)
    result = confidence(rec, probability=True)
    assert (
        abs(result.calibration["p"] - result.calibration["confidence"]) < 4 * result.calibration["se"]
    ).all()
    if name == "prior":
        weak = rec.select("coherence == 0")
        expected = spearmanr(weak.trials["confidence"], weak.trials["rt"]).statistic
        assert expected < -0.5 and confidence(weak).summary["time_correlation"].item() == pytest.approx(
            expected
        )
    else:
        x = result.folded_x.pivot(index="coherence", columns="correct", values="confidence")
        assert x.loc[0.256, 1] > x.loc[0, 1] + 0.05 and x.loc[0.256, 0] < x.loc[0, 0] - 0.02


def test_calibration_needs_a_declared_probability(wagers):
    result = confidence(wagers)
    assert "brier" not in result.summary
    with pytest.raises(ValueError, match="probability=True"):
        _ = result.calibration
    with pytest.raises(ValueError, match="rescale"):
        confidence(ls.Recording(wagers.trials.assign(confidence=50)), probability=True)


@pytest.mark.parametrize("priors", [[0.8], [0, 0.2, 0.5, 0.9, 1], np.linspace(0.1, 0.9, 200)])
def test_a_logistic_observers_prior_weight_is_recovered(priors):
    random = np.random.default_rng(1)
    prior, coherence = random.choice(priors, 8000), random.choice([-0.2, -0.05, 0, 0.05, 0.2], 8000)
    choice = random.random(8000) < expit(15 * coherence + 0.6 * logit(prior))
    result = prior_effects(ls.Recording({"prior": prior, "coherence": coherence, "choice": choice}))
    for name, value in {"slope": 15, "weight": 0.6, "shift": 0.04}.items():
        assert abs(result.params[name].item() - value) < 4 * result.params[f"{name}_se"].item()
    assert result.choices["n"].sum() == 8000 and result.choices["prior"].nunique() <= 7


def test_start_and_drift_offsets_differ_against_rt():
    start, drift = (
        prior_effects(ls.simulate(checks.with_mechanism(name), 30_000, seed=1)) for name in ("start", "drift")
    )
    assert (abs(drift.against_time["shift"] - 0.8 / 13.72) < 4 * drift.against_time["shift_se"]).all()
    early, late = start.against_time.iloc[0], start.against_time.iloc[-1]
    assert early["shift"] - late["shift"] > 4 * np.hypot(early["shift_se"], late["shift_se"])
    rts = start.rts.query("coherence == 0").set_index("target")
    assert rts["rt"]["rarer"] - rts["rt"]["likelier"] > 4 * rts["se"].sum()


def sections(rec, by=()):
    made = {}
    titles = ("Wagering and duration", "Confidence", "Priors", "Rates before a sure choice")
    for build in map(SECTIONS.get, titles):
        try:
            section = build(rec, list(by), 1)
        except NotApplicable:
            continue
        section.figure.draw_without_rendering()
        made[section.key] = section
    return made


@pytest.mark.parametrize("by", [[], ["half"]])
def test_sections_are_drawn_where_they_apply(wagers, by):
    def halved(rec):
        return ls.Recording.assemble(rec.trials.assign(half=rec.trials.index % 2), rec.units, rec.spikes)

    assert set(sections(halved(wagers), by)) == {"wagering", "confidence", "sure_rates"}
    assert set(sections(halved(ls.simulate(checks.PRIOR, 1000, seed=1)), by)) == {"prior_effects"}


@pytest.mark.parametrize("trials", [1, 2, 5, 12, 40])
def test_a_few_trials_break_no_section(trials):
    model = ls.preset("wager", confidence=True, prior=0.7).replace({"neurons.units": 2})
    for seed in range(3):
        rec = ls.simulate(model, trials, seed=seed)
        assert ("confidence" in sections(rec)) == (rec.trials["outcome"] == "choice").any()


def test_the_map_of_log_odds_marks_the_opt_out_region():
    ax = ls.plot.log_odds(checks.WAGER, ls.plot.figure()[1])
    assert ax.lines[-1].get_ydata()[-1] * 1000**0.5 == pytest.approx(23.25, abs=0.02)
    with pytest.raises(ValueError, match="pick a condition"):
        ls.plot.log_odds(checks.PRIOR)


@pytest.mark.parametrize("name", ["zylberberg2016", "ohora2017", "zylberberg2018"])
def test_people_know_when_they_are_right(converted, name):
    made = sections(ls.load(converted(name)))
    row = made["confidence"].values["summary"].iloc[0]
    assert row["auc"] > row["auc_within"] > 0.5 + 4 * row["auc_within_se"]
    if name == "ohora2017":
        assert row["time_correlation"] < -4 * row["time_correlation_se"]
    if name == "zylberberg2018":
        fit = made["prior_effects"].values["params"].iloc[0]
        assert fit["weight"] > 4 * fit["weight_se"]


def test_the_worked_analysis_of_human_confidence(converted, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", str(converted("zylberberg2016")), str(tmp_path / "figure.png")])
    names = runpy.run_path(ROOT / "analysis" / "human_confidence.py")
    names["plt"].close(names["figure"])
    assert len(names["people"].summary) == 3 and (tmp_path / "figure.png").stat().st_size > 10_000
    assert names["gain"].mean() > 0
