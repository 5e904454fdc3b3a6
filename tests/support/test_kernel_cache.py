"""An edit to a copy of the package never meets a stale kernel, and an idle edit compiles nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lipsim

KERNEL = """
from lipsim._support.jit import kernel
from .hooks import hook
from .parts import (
    callee,
)

@kernel
def total():
    return callee() + hook()
"""
CALLEE = """
from lipsim._support.jit import inlined
from ..other import constants

@inlined
def callee():
    return constants.VALUE + {}
"""
OVERLOAD = """
from numba.extending import overload
from lipsim.probe.hooks import hook

overload(hook)(lambda: lambda: {})
"""
RUN = """
import lipsim.other.extension
from lipsim.probe.main import total
print(total(), sum(total.stats.cache_hits.values()))
"""
CONSTANT = "other/constants.py"
TUPLE = """
from collections import namedtuple
from lipsim._support.jit import kernel

{0} = namedtuple("{0}", "value")
read = kernel(lambda given: given.value)
total = lambda: read({0}(1))
total.stats = read.stats
"""


@pytest.fixture
def edit(tmp_path):
    package = tmp_path / "lipsim"
    shutil.copytree(Path(lipsim.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))

    def edit(name, text):
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(text)
        os.utime(package / name, (0, 0))  # Only the text may count.

    return edit


@pytest.fixture
def run(tmp_path):
    def run(first=""):
        """The kernel's value, and whether it came from the cache."""
        command = [sys.executable, "-B", "-c", first + RUN]
        return tuple(map(int, subprocess.check_output(command, cwd=tmp_path).split()))

    return run


def test_an_upgrade_may_rename_a_class_that_a_kernel_takes(edit, run):
    edit("other/extension.py", "")
    for name in ("Old", "New"):
        edit("probe/main.py", TUPLE.format(name))
        assert run() == (1, False)


def test_edits_to_other_files(edit, run):
    edit("probe/main.py", KERNEL)
    edit("probe/hooks.py", "def hook(): pass")
    edit("probe/parts.py", CALLEE.format(1))
    edit(CONSTANT, "VALUE = 10")
    edit("other/extension.py", OVERLOAD.format(100))
    assert run() == (111, False)
    edit("probe/unrelated.py", "VALUE = 0")
    assert run() == (111, True)
    edit("probe/parts.py", CALLEE.format(2))
    assert run() == (112, False)
    edit("other/extension.py", OVERLOAD.format(200))
    assert run() == (212, False)

    # A notebook that loaded the constant before the edit must not leave its kernel to the next process.
    assert run(f"import lipsim.other.constants; open('lipsim/{CONSTANT}', 'w').write('VALUE = 20')")[0] == 212
    edit(CONSTANT, "VALUE = 20")
    assert run() == (222, False)
    edit(CONSTANT, "VALUE = 30")
    assert run() == (232, False)


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("room", [10, 3000], ids=["no index", "an index without its kernel"])
def test_a_kernel_runs_though_its_cache_has_no_room(edit, run, room):
    edit("other/extension.py", "")
    edit("probe/main.py", TUPLE.format("Value"))
    assert run(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))") == (1, False)
    assert run() == (1, False)
    assert run() == (1, True)
