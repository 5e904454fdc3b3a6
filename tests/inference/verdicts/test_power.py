import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lipsim as ls

MODEL = ls.preset("plain-dots").replace({"neurons.gain": 35})


def test_varce_rises_as_often_as_in_plain_simulations():
    result = ls.power(MODEL, [150, 600], [2, 16], repeats=10, verdicts=0, seed=1)
    table = result.table.set_index(["trials", "units"])
    assert table["verdict"].isna().all() and (table["varce_rises_se"] > 0.04).all()
    assert table["varce_rises"][150, 2] < 0.5 and table["varce_rises"][600, 16] >= 0.9
    least = min(table.index[table["varce_rises"] >= 0.8], key=np.prod)
    assert "is {} trials of {} units".format(*least) in result.headline()
    assert "verdict" not in result.headline()

    def rises(seed):
        rec = ls.simulate(MODEL.replace({"evidence.units": 0, "neurons.units": 2}), 600, seed=seed)
        return ls.analysis.early_motion(rec, bootstrap=199, seed=seed).summary()["slope_low"][0] > 0

    expected = np.mean([rises(seed) for seed in range(10)])
    assert abs(table["varce_rises"][600, 2] - expected) < 3 * np.sqrt(2) * table["varce_rises_se"][600, 2]


def test_without_a_signal_varce_seldom_rises_and_the_seed_alone_decides():
    flat = MODEL.replace({"neurons": ls.LIP(table=ls.UnitTable([30, 50], [0, 0]), dip=0)})
    result = ls.power(flat, 200, 5, repeats=20, verdicts=0, seed=2)
    assert result.table["varce_rises"][0] <= 0.15  # The test's level is 2.5%.
    assert result.headline().startswith("No size tried")
    with ThreadPoolExecutor(1) as executor:
        runs = [
            ls.power(MODEL, 300, [2, 4], repeats=4, verdicts=0, seed=3, executor=e) for e in (None, executor)
        ]
    pd.testing.assert_frame_equal(runs[0].table, runs[1].table)


def test_a_pilot_gives_a_report_in_which_more_units_settle_more(cli, tmp_path):
    ls.simulate(MODEL.replace({"neurons.units": 2, "evidence.units": 1}), 300, seed=4).save(
        tmp_path / "pilot.h5"
    )
    sizes = ["-n", "250", "--units", "1, 16", "--repeats", "2", "--verdicts", "1"]
    code, out, _ = cli("power", tmp_path / "pilot.h5", "-o", tmp_path / "out", *sizes, "--seed", "5")
    assert code == 0 and "confident verdict" in out
    table = pd.read_csv(tmp_path / "out" / "power.csv")
    assert table["units"].tolist() == [1, 16] and table["note"].isna().all()
    assert table["verdict"].diff()[1] > 3 * np.hypot(*table["verdict_se"])
    saved = json.loads((tmp_path / "out" / "results.json").read_text())
    assert saved["seed"] == "5" and saved["inputs"][0]["name"] == "pilot.h5"
    assert cli("power", "dots", "-o", tmp_path / "out")[0] == 1  # The folder is not replaced.


def test_a_pilot_with_only_labels_shows_varce_rise():
    model = MODEL.replace({"task.coherences": [0.03, 0.15], "evidence.units": 0, "neurons.units": 2})
    rec = ls.simulate(model, 300, seed=7)
    level = np.where(rec.trials["coherence"].abs() > 0.1, "easy", "hard")
    pilot = ls.Recording(rec.trials.drop(columns="coherence").assign(level=level), rec.units, rec.spikes)
    row = ls.power(pilot, 1200, 16, repeats=3, verdicts=0, seed=8).table.iloc[0]
    assert row["varce_rises"] > 0.5 and not row["note"]


def test_an_experiment_too_small_to_compare_counts_as_no_verdict():
    subjects = MODEL.replace({"evidence.k": ls.By("subject", {"a": 10, "b": 12, "c": 14})})
    row = ls.power(subjects, 100, 2, repeats=2, verdicts=1, seed=6).table.iloc[0]
    assert row["verdict"] == 0 and "50 choices" in row["note"]


def test_refusals(cli):
    rec = ls.simulate(MODEL.replace({"neurons.units": 2, "evidence.units": 1}), 100, seed=7)
    two_areas = rec.select()
    two_areas.units["area"] = ["MT", "LIP", "FEF"]
    for arguments, message in [
        ((rec.trials,), "pilot Recording or a Model"),
        ((MODEL.replace({"neurons": None}),), "no neurons"),
        ((rec.select(units=[0]),), "outside MT"),
        ((two_areas,), "select one"),
        ((rec, [500, 10**9]), "trials must be a whole number from 100 to 100,000"),
        ((rec, 50_000, 1000), "at most 2,000,000"),
        ((rec, range(100, 10**12)), "over 100 sizes"),
        ((rec, 500, []), "units is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            ls.power(*arguments)
    code, _, error = cli("power", "dots", "--trials", "1e3,many")
    assert code == 2 and "--trials" in error
