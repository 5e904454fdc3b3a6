"""Keep compiled kernels on disk, and tell Numba when one is out of date.

Numba compiles callees, constants and overloads into a kernel, but watches only the kernel's own file. These
locators also watch every file of the kernel's layer that compiles code, every file that extends Numba, and
all that those import.
"""

import functools
import hashlib
import os
import re
import time
from contextlib import suppress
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


@functools.cache
def _imports(module: str) -> set[str]:
    """The modules of lipsim's that one imports. The top package, which gives only its version, is left out."""
    file, text = _sources()[module]
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    found = set()
    if "pkgutil.iter_modules" in text:  # A package that imports all of its modules, to register them.
        found = {name for name in _sources() if name.startswith(f"{package}.")}
    for source, names in _IMPORT.findall(text):
        prefix = resolve_name(source, package) + "." if source else ""
        found |= {prefix[:-1], *(prefix + name for name in re.findall(r"[\w.]+", names))}
    return (found & _sources().keys()) - {"lipsim"}


@functools.cache
def _extensions() -> list[str]:
    return [name for name, (_, text) in _sources().items() if re.search("numba.*extending", text)]


@functools.cache
def _reachable(layer: str) -> tuple[list[str], str]:
    """The files that a layer's kernels can depend on, and a digest of their text."""
    sources = _sources()
    compiling = [name for name in sources if name.startswith(layer) and "_support.jit" in sources[name][1]]
    modules = list({*compiling, *_extensions()})
    for module in modules:  # The list grows.
        modules += _imports(module).difference(modules)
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

    def get_disambiguator(self) -> str:
        """Part of the files' names. An old file must not even be opened, as it may name a class that has gone."""
        return hashlib.sha256(repr((super().get_disambiguator(), self._stamp)).encode()).hexdigest()[:12]  # type: ignore[misc]


class InChosenFolder(_Stamped, caching.UserProvidedCacheLocator):
    """In NUMBA_CACHE_DIR."""


class BesideSource(_Stamped, caching.InTreeCacheLocator):
    """In the package's `__pycache__` folders."""


class InHomeFolder(_Stamped, caching.UserWideCacheLocator):
    """In the user's own cache."""


LOCATORS = ",".join(f"{__name__}.{each.__name__}" for each in (InChosenFolder, BesideSource, InHomeFolder))


class KernelCache(caching.FunctionCache):
    """A cache only saves time, so a full disk or quota must not stop the work."""

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
