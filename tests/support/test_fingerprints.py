"""A sweep resumes only if its summary's fingerprint is the same, in any process."""

import linecache
import os
import runpy
import subprocess
import sys

import pytest

from lipsim._support.fingerprints import fingerprint

SCRIPT = """
import dataclasses, functools, threading, typing, numpy as np
from lipsim._support.fingerprints import fingerprint
class Window(typing.NamedTuple):
    stop: float
@dataclasses.dataclass(frozen=True)
class Summary:
    names: frozenset = frozenset("abcdef")
    tools: tuple = (threading.Lock(), np.random.default_rng(), np.mean, np.add, object(), Window(1))
    @functools.cached_property
    def size(self): return len({"x", "y", "z"})
    def __call__(self, rec): return np.any([each in {"p", "q", "r"} for each in rec])
print(fingerprint(Summary()))
"""


def printed(*arguments, hash_seed="1"):
    return subprocess.check_output(
        [sys.executable, *arguments], env=os.environ | {"PYTHONHASHSEED": hash_seed}
    )


def defined(file, source):
    file.write_text(source)
    return runpy.run_path(str(file))["summary"]


def test_another_process_knows_the_same_script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert printed(tmp_path / "script.py") == printed(tmp_path / "script.py", hash_seed="2")


def test_code_without_source_is_never_taken_for_another_process_s():
    assert printed("-c", SCRIPT) != printed("-c", SCRIPT.replace("each in {", "each not in {"))


@pytest.mark.parametrize("form", ["def summary(x): return {}", "summary = [lambda x: 0, lambda x: {}][1]"])
def test_an_operator_counts_but_comments_and_layout_do_not(tmp_path, form):
    first = fingerprint(defined(tmp_path / "a.py", form.format("x + 1")))
    assert first == fingerprint(defined(tmp_path / "b.py", "# A note.\n" + form.format("(x+1)")))
    assert first != fingerprint(defined(tmp_path / "c.py", form.format("x - 1")))


def test_lambdas_on_one_line_differ(tmp_path):
    both = defined(tmp_path / "a.py", "summary = lambda x: x + 1, lambda x: x - 1")
    assert fingerprint(both[0]) != fingerprint(both[1])


def test_old_code_is_not_taken_for_its_edited_file(tmp_path):
    old = defined(tmp_path / "a.py", "def summary(x): return x + 1")
    new = defined(tmp_path / "a.py", "def summary(x): return x - 1")
    assert fingerprint(old) != fingerprint(new)


def test_a_notebook_cell_is_read_from_the_line_cache(tmp_path, monkeypatch):
    source = "def summary(x): return x + 1\n"
    monkeypatch.setitem(linecache.cache, "/cells/1.py", (len(source), None, [source], "/cells/1.py"))
    names = {"__name__": "__main__"}
    exec(compile(source, "/cells/1.py", "exec"), names)
    assert fingerprint(names["summary"]) == fingerprint(defined(tmp_path / "a.py", source))
