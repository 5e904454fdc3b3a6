import json

import pytest

import lipsim as ls
from lipsim.analysis import NotApplicable
from lipsim.report.page import write_report
from lipsim.report.sections import SECTIONS


@pytest.mark.parametrize(("trials", "by"), [(300, []), (300, ["half"]), (3, [])])
@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        ("memory-saccade", {}, {"tuning"}),
        ("shapes", {}, {"shapes", "log_lr_rates", "kernel"}),
        ("shapes-rt", {}, {"shapes", "log_lr_rates", "kernel"}),
        ("four-choice", {}, {"tuning"}),
        ("four-choice", {"targets": [2, 4]}, {"target_number"}),
        ("clicks", {}, {"kernel"}),
        ("dots", {}, set()),
    ],
)
def test_each_preset_gets_its_own_sections(name, task, expected, trials, by, tmp_path):
    model = ls.preset(name, **task).replace({"neurons.units": 8})
    if isinstance(model.evidence, ls.MT):
        model = model.replace({"evidence.units": 0})
    rec = ls.simulate(model, trials, seed=1, dt=0.005)
    rec.trials["half"] = ["$\\odd$" if row % 2 else "even" for row in range(trials)]
    sections = []
    titles = (
        "Choices from shapes",
        "Rate against logLR",
        "Psychophysical kernel",
        "Tuning",
        "Number of targets",
    )
    for build in map(SECTIONS.get, titles):
        try:
            sections.append(build(rec, by, 1))
        except NotApplicable:
            continue
    details = {"facts": {}, "left_out": {}, "inputs": [], "options": {}, "seed": 1, "overwrite": False}
    write_report(tmp_path, name, sections, **details)
    found = set(json.loads((tmp_path / "results.json").read_text())["results"])
    assert found >= expected or trials == 3
    assert found <= expected | ({"tuning"} if task else set())
    assert all(set(by) <= set(table) for section in sections for table in section.tables.values())
