import hashlib
import runpy
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import lipsim as ls

FOLDER = Path(__file__).parents[2] / "datasets"
TRIALS = {
    "acerbi2018": 38_633,
    "brody_clicks": 461,
    "luo2025": 664,
    "ohora2017": 12_960,
    "palmer2005": 3373,
    "waskom2018": 14_869,
    "zylberberg2016": 5760,
    "zylberberg2018": 13_168,
}


@pytest.fixture
def convert(data_folder, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return lambda name: runpy.run_path(FOLDER / f"{name}.py")["convert"]()


@pytest.mark.parametrize("name", TRIALS)
def test_choices_follow_the_evidence(convert, name):
    trials = convert(name).trials
    assert len(trials) == TRIALS[name]
    trials = trials.query("choice >= 0")
    evidence = trials.filter(["coherence", "click_difference", "total_bans", "vestibular"]).iloc[:, 0]
    assert np.corrcoef(evidence, trials["choice"])[0, 1] > 5 / np.sqrt(len(trials))


def test_both_copies_of_roitmans_behaviour_agree(convert, roitman):
    ours, theirs = (
        rec.trials[["subject", "coherence", "choice", "rt"]]
        for rec in (convert("roitman2002_behaviour"), roitman)
    )
    assert sorted(ours.to_numpy().tolist()) == sorted(theirs.to_numpy().tolist())


@pytest.mark.parametrize("recipe", sorted(FOLDER.glob("*.toml")), ids=lambda path: path.stem)
def test_recipes_simulate(recipe):
    assert ls.simulate(ls.Model.load(recipe), 20, seed=1).spikes.total > 0


def test_downloads_and_local_files_are_checked(tmp_path, monkeypatch):
    pytest.importorskip("pooch")
    (served := tmp_path / "lab/repo/abc").mkdir(parents=True)
    (served / "a.csv").write_bytes(b"data")
    source, sha256 = (
        runpy.run_path(FOLDER / "_sources.py")["Source"]("set", "lab/repo", "abc"),
        hashlib.sha256(b"data").hexdigest(),
    )
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("LIPSIM_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LIPSIM_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            with pytest.raises(ValueError, match="SHA256"):
                source.fetch("a.csv", "0" * 64)
            assert not list((tmp_path / "data/set").iterdir())
            with pytest.raises(OSError, match="Could not download"):
                source.fetch("b.csv", sha256)
            assert source.fetch("a.csv", sha256).read_bytes() == b"data"
            (tmp_path / "data/set/a.csv").write_bytes(b"edited")
            with pytest.raises(ValueError, match="not the published file"):
                source.fetch("a.csv", sha256)
        finally:
            server.shutdown()
