import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import lipsim as ls
from lipsim.cli import main

ROOT = Path(__file__).parent.parent

# Property tests draw the same examples on every run. A kernel's first call compiles, so no deadline.
settings.register_profile("lipsim", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("lipsim")


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("LIPSIM_DATA"):
        pytest.skip("set LIPSIM_DATA to the folder of public data sets to run the tests on real data")
    return Path(os.environ["LIPSIM_DATA"])


@pytest.fixture(scope="session")
def converted(data_folder, tmp_path_factory):
    """converted("roitman2002") runs that script in datasets/, once, and gives the file that it wrote."""
    folder = tmp_path_factory.mktemp("datasets")

    def convert(name):
        path = folder / f"{name}.h5"
        if not path.exists():
            subprocess.run([sys.executable, ROOT / "datasets" / f"{name}.py", "-o", path], check=True)
        return path

    return convert


@pytest.fixture
def roitman(converted):
    return ls.load(converted("roitman2002"))


@pytest.fixture
def cli(capsys):
    """cli("info", path) runs the command in this process, and gives (exit code, stdout, stderr)."""

    def run(*args):
        code = 0
        try:
            main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run
