import functools
import inspect
import os
import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest

import lipsim as ls

FIGURES = Path(__file__).parents[2] / "figures"


@pytest.fixture(scope="session")
def figure(request):
    """figure(7) gives that script's names, and what it computes, once. It downloads nothing."""

    @functools.cache
    def run(number):
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(FIGURES)
            script = SimpleNamespace(**runpy.run_path(str(next(FIGURES.glob(f"{number:02}_*.py")))))
        if "real" not in inspect.signature(script.compute).parameters:
            return script, script.compute()
        real = None
        if os.environ.get("LIPSIM_DATA"):
            real = ls.load(request.getfixturevalue("converted")("roitman2002"))
        with warnings.catch_warnings(action="ignore", category=ls.analysis.DriftWarning):
            return script, script.compute(real)

    return run
