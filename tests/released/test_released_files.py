"""Files that release 0.1.0 wrote still open whole."""

import json
import runpy
from pathlib import Path

import pytest

import lipsim as ls

FILES = Path(__file__).parent / "files"
WRITER = runpy.run_path(str(FILES.parent / "write_files.py"))
contents = WRITER["contents"]


def expected(name):
    return json.loads((FILES / f"{name}.json").read_text())


def assert_keeps(found, old, place="model"):
    """Every field of that release has its value. There may be new ones."""
    if not isinstance(old, dict):
        assert found == old, place
        return
    for name, value in old.items():
        assert_keeps(found[name], value, f"{place}.{name}")


@pytest.mark.parametrize("name", ["simulated", "behaviour"])
def test_a_recording_opens_whole_and_can_be_saved_again(name, tmp_path):
    rec = ls.load(FILES / f"{name}.h5")
    assert contents(rec) == expected(name)
    rec.save(tmp_path / "again.h5")
    assert contents(ls.load(tmp_path / "again.h5")) == expected(name)


def test_a_simulation_has_every_part_and_its_model_opens():
    rec = ls.load(FILES / "simulated.h5")
    assert rec.spikes.total and len(rec.events["clicks"]) and rec.truth
    assert ls.Model.from_toml(rec.attrs["model"]).neurons.units == 2


def test_an_nwb_export_gives_back_all_but_the_latent_paths():
    pytest.importorskip("pynwb")
    found = contents(ls.io.read_nwb(FILES / "simulated.nwb"))
    old = expected("simulated")
    assert_keeps(found.pop("attrs"), old.pop("attrs"), "attrs")
    assert found == old | {"truth": {}}


@pytest.mark.parametrize("name", expected("presets"))
def test_a_model_file_opens_whole(name):
    model = ls.Model.load(FILES / f"{name}.toml")
    assert_keeps(WRITER["fields"](model), expected("presets")[name])
    assert ls.Model.from_toml(model.to_toml()) == model
