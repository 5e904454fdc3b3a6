import json

import lipsim as ls
from lipsim.analysis import NotApplicable
from lipsim.report.sections import SECTIONS, section


def test_a_registered_section_is_in_the_report_or_listed_as_left_out(tmp_path):
    rec = ls.Recording({"choice": [0, 1, 1]})
    try:

        @section("tally", "Tally")
        def tally(out, rec, by, seed):
            out.values["trials"] = len(rec.trials)

        @section("pupil", "Pupil")
        def pupil(out, rec, by, seed):
            raise NotApplicable("No pupil was measured")

        ls.report.analyze(rec, tmp_path)
    finally:
        del SECTIONS["Tally"], SECTIONS["Pupil"]
    run = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert list(run["results"].items())[-1] == ("tally", {"trials": 3})
    assert run["left_out"]["Pupil"] == "No pupil was measured"
