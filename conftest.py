"""The examples in docstrings run in an empty folder, with these names defined."""

import functools
import os

import numpy as np
import pandas as pd
import pytest

import lipsim as ls

os.environ.setdefault("MPLBACKEND", "Agg")


@functools.cache
def _example():
    return ls.simulate(ls.preset("dots"), 600, seed=1)


@pytest.fixture(autouse=True)
def _docstring_names(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        request.node.dtest.globs.update(ls=ls, np=np, pd=pd, nm=ls.normative, rec=_example())
