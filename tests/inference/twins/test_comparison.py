import json
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import lipsim as ls
from lipsim.inference.twins.synthetic_likelihood import check, rank

ROOT = Path(__file__).parents[3]
checks = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "validate_compare.py"))
MODEL = ls.preset("plain-dots").replace(
    {"evidence": ls.Gaussian(13.72), "neurons.units": 6, "neurons.gain": 32}
)


class Pickling(ThreadPoolExecutor):
    """Jobs cross a pickle, as they do to another process, but nothing is imported again."""

    def submit(self, *job):
        return super().submit(*pickle.loads(pickle.dumps(job)))


@pytest.fixture(scope="module")
def small():
    rec = ls.simulate(MODEL.replace({"neurons.units": 1, "neurons.gain": 10}), 120, seed=1)
    return rec, ls.compare(rec, twins=100, seed=2)


@pytest.mark.parametrize("truth", ["diffusion", "step"])
def test_the_true_mechanism_wins_and_the_others_do_not_fit(truth):
    """benchmarks/validate_compare.py tries every truth, and the attractor, many times over."""
    rec = ls.simulate(MODEL.replace({"neurons.mechanism": truth}), 1200, seed=3)
    result = ls.compare(rec, twins=100, seed=4)
    assert result.best == truth and result.separated and result.accuracy > 0.95
    np.testing.assert_allclose(result.confusion.sum(axis=1), 1)
    # A mechanism's p-value does not depend on the others, so without the truth none would fit.
    assert result.p_value["scaling"] <= 0.05 and result.p_value["variable-slope"] <= 0.05


def test_none_fits_slow_noise():
    model = MODEL.replace({"neurons.mechanism": "scaling"})
    rec = checks.recorded_singly(model, 3000, 6, np.random.default_rng(7), slow_noise=12)
    assert ls.compare(rec, twins=100, seed=8).verdict.startswith("None fits")


def test_weak_data_cannot_separate_rivals(small):
    result = small[1]
    assert not result.separated and len(result.contenders) > 2 and result.accuracy < 0.5
    assert "cannot separate" in repr(result)


def test_a_winner_that_does_not_fit_is_not_endorsed(small):
    result = small[1]
    doubted = replace(result, p_value=dict.fromkeys(result.ranking, 0.5) | {result.best: 0.005})
    assert not doubted.fits and doubted.verdict.startswith("Inconclusive")


def test_results_depend_on_neither_the_executor_nor_the_others_offered(small):
    rec, result = small
    with Pickling(1) as pool:
        pair = ls.compare(rec, ["scaling", "step"], twins=100, seed=2, executor=pool)
    assert list(pair.confusion) == ["scaling", "step"]
    assert pair.p_value == {name: result.p_value[name] for name in pair.ranking}


@dataclass(frozen=True)
class Noisy:
    def __call__(self, paths):
        return paths.mean + 3 * paths.sd * paths.normal()


def test_a_mechanism_of_ones_own_is_ranked_beside_ours():
    rec = ls.simulate(MODEL.replace({"neurons.mechanism": Noisy(), "neurons.units": 2}), 300, seed=1)
    result = ls.compare(rec, ["diffusion", Noisy()], twins=100, seed=2)
    assert result.best == "Noisy()" and result.separated


def test_refusals(small):
    rec = small[0]
    silent = {f"neurons.{name}": 0 for name in ("baseline", "gain", "offset_sd")}
    areas = ls.simulate(MODEL, 60, seed=1)
    areas.units["area"] = ["LIP", "FEF"] * 3
    for call, message in [
        (lambda: ls.compare(rec, ["step", "step"]), "once"),
        (lambda: ls.compare(rec, []), "at least one"),
        (lambda: ls.compare(rec, ["ramp"]), "no mechanism 'ramp'"),
        (lambda: ls.compare(rec, twins=10), "from 100"),
        (lambda: ls.compare(ls.Recording(rec.trials)), "needs the spikes"),
        (lambda: ls.compare(ls.simulate(MODEL.replace(silent), 60, seed=1)), "needs 100 spikes"),
        (lambda: ls.compare(areas), "never pooled"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_command_writes_a_report(small, cli, tmp_path, monkeypatch):
    rec, result = small
    monkeypatch.chdir(tmp_path)
    rec.save("weak.h5")
    code, text, _ = cli("compare", "weak.h5", "--twins", 100, "--seed", 2)
    assert code == 0 and result.verdict in text
    saved = json.loads(Path("weak-compare/results.json").read_text(encoding="utf-8"))
    assert saved["seed"] == "2" and saved["results"]["comparison"]["probability"] == result.probability
    assert result.verdict in Path("weak-compare/report.html").read_text(encoding="utf-8")
    assert len(pd.read_csv("weak-compare/confusion.csv")) == 4
    code, _, error = cli("compare", "weak.h5")
    assert code and "--force" in error


def gaussian_twins(random, separation, size=20, n=200):
    means = separation * np.eye(3, size)
    return means, means[:, None] + random.standard_normal((3, n, size))


def test_probabilities_approach_bayes_rule():
    random = np.random.default_rng(9)
    means, twins = gaussian_twins(random, 1.5, size=5, n=3000)
    observed = np.array([0.9, 0.5, 0.1, 1, -1])
    exact = softmax(-((observed - means) ** 2).sum(axis=1) / 2)
    np.testing.assert_allclose(rank(observed, twins).probability, exact, atol=0.05)


def test_identical_rivals_get_no_confidence_from_noise():
    random = np.random.default_rng(10)
    result = rank(random.standard_normal(60), gaussian_twins(random, 0, size=60, n=100)[1])
    assert result.probability.max() < 0.5 and result.twins.max(axis=-1).mean() < 0.45


def test_the_check_holds_its_level_and_sees_a_small_shift_toward_a_suspect():
    random, suspect, p_values = np.random.default_rng(11), np.eye(20)[-1:], []
    for _ in range(60):
        means, twins = gaussian_twins(random, 3, n=100)
        true = means[0] + random.standard_normal(20)
        p_values.append([check(each, twins, suspect)[0] for each in (true, true + 4 * suspect[0])])
    true, shifted = np.transpose(p_values)
    assert abs(true.mean() - 0.5) < 3.5 * np.sqrt(1 / 12 / 60)
    assert (shifted <= 0.05).mean() > 0.75


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.floats(-6, 6))
def test_scores_do_not_depend_on_the_statistics_units(seed, exponent):
    random = np.random.default_rng(seed)
    twins, observed = gaussian_twins(random, 1, size=4, n=100)[1], random.standard_normal(4)
    scale, suspects = 10 ** (exponent * np.arange(4) / 3), np.ones((1, 4))
    np.testing.assert_allclose(
        rank(observed * scale + 3, twins * scale + 3).probability,
        rank(observed, twins).probability,
        atol=1e-5,
    )
    np.testing.assert_array_equal(
        check(observed * scale, twins * scale, suspects * scale), check(observed, twins, suspects)
    )


def test_the_worked_analysis_runs(converted, tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.setattr(ls, "compare", partial(ls.compare, twins=100))
    monkeypatch.setattr("sys.argv", ["", str(converted("roitman2002")), str(tmp_path / "figure.png")])
    names = runpy.run_path(ROOT / "analysis" / "roitman_mechanisms.py")
    plt.close(names["figure"])
    assert (tmp_path / "figure.png").stat().st_size > 10_000
    assert names["result"].accuracy > 0.9 and len(names["result"].behaviour) == 2
