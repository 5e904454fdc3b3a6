"""Tell Numba when a cached kernel is out of date.

Numba compiles callees, constants and overloads into a kernel, but watches only the kernel's own file. These
locators also watch every file of the kernel's layer that compiles code, every file that extends Numba, and
all that those import.
"""

import functools
import hashlib
import os
import re
import time
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

import psutil
from numba.core import caching

_ROOT = Path(__file__).parent.parent.parent
_STARTED = psutil.Process().create_time()
_IMPORT = re.compile(r"\n *(?:from ([\w.]+) )?import (\([^)]*\)|.*)")


@functools.cache
def _sources() -> dict[str, tuple[Path, str]]:
    """Each module's file and text. A lazy package keeps its imports in a stub."""
    found = {}
    for file in [*_ROOT.glob("lipsim/**/[!.]*.py"), *_ROOT.glob("lipsim/**/__init__.pyi")]:
        name = ".".join((*file.parts[len(_ROOT.parts) : -1], file.stem)).removesuffix(".__init__")
        found[name] = file, "\n" + file.read_text(encoding="utf-8")
    return found


def _imports(module: str) -> Iterator[str]:
    """The names that a module imports, of which some are modules."""
    file, text = _sources()[module]
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    if "pkgutil.iter_modules" in text:  # A package that imports all of its modules, to register them.
        yield from (name for name in _sources() if name.startswith(f"{package}."))
    for source, names in _IMPORT.findall(text):
        prefix = resolve_name(source, package) + "." if source else ""
        yield prefix[:-1]
        yield from (prefix + name for name in re.findall(r"[\w.]+", names))


@functools.cache
def _reachable(layer: str) -> tuple[list[str], str]:
    """The files that a layer's kernels can depend on, and a digest of their text."""
    sources = _sources()
    modules = [
        name
        for name, (_, text) in sources.items()
        if re.search("numba.*extending", text) or (name.startswith(layer) and "_support.jit" in text)
    ]
    for module in modules:  # The list grows. The top package, which gives only its version, leads everywhere.
        modules += set(_imports(module)).intersection(sources).difference(modules, ["lipsim"])
    files, texts = zip(*(sources[name] for name in sorted(modules)), strict=True)
    return list(map(str, files)), hashlib.sha256("".join(texts).encode()).hexdigest()


def source_stamp(module: str) -> object:
    """A value that changes with anything that the module's kernels can depend on."""
    files, digest = _reachable(".".join(module.split(".")[:2]))
    now = time.time()
    # After an edit while this process ran, its code may be old or new, so no other may use what it compiles.
    edited = any(_STARTED < os.stat(file).st_mtime <= now for file in files)
    return now if edited else digest


class _Stamped:
    def __init__(self, function: object, file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._stamp = super().get_source_stamp(), source_stamp(function.__module__)  # type: ignore[misc]

    def get_source_stamp(self) -> object:
        return self._stamp


class InChosenFolder(_Stamped, caching.UserProvidedCacheLocator):
    """In NUMBA_CACHE_DIR."""


class BesideSource(_Stamped, caching.InTreeCacheLocator):
    """In the package's `__pycache__` folders."""


class InHomeFolder(_Stamped, caching.UserWideCacheLocator):
    """In the user's own cache."""


LOCATORS = ",".join(f"{__name__}.{each.__name__}" for each in (InChosenFolder, BesideSource, InHomeFolder))
