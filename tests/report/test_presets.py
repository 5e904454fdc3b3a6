import json

import pytest

import lipsim as ls

EXPECTED = {
    "memory-saccade": {"tuning", "psth", "fano"},
    "shapes": {"shapes", "log_lr_rates"},
    "four-choice": {"target_number", "pre_motion", "varce"},
    "wager": {"wagering", "sure_rates"},
    "prior": {"prior_effects", "termination"},
    "clicks": {"kernel", "psychometric"},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_experiment_gets_its_own_sections(name, tmp_path):
    model = ls.preset(name, **({"targets": [2, 4]} if name == "four-choice" else {}))
    ls.report.analyze(ls.simulate(model.replace({"neurons.units": 8}), 1000, seed=1), tmp_path, seed=1)
    assert EXPECTED[name] <= set(
        json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["results"]
    )


def test_evidence_follows_the_direction_where_target_numbers_are_mixed():
    model = ls.preset("four-choice", targets=[2, 4], coherences=[0.768]).replace({"neurons": None})
    table = ls.analysis.psth(
        ls.simulate(model, 400, seed=2), window=(0.1, 0.3), width=0.2, by=["evidence", "n_targets"]
    ).to_frame()
    assert table.query("evidence > 0").rate.tolist() == pytest.approx([20 + 40 * 0.768] * 2, abs=3)
