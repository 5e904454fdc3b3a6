"""Each layer imports only those beneath it, and starting up is light."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import lipsim

PACKAGE = Path(lipsim.__file__).parent
COMPUTING = {"model", "recording", "theory", "simulation", "analysis"}
EVERYTHING = COMPUTING | {"inference", "io", "normative"}
MAY_IMPORT = {
    "_support": set(),
    "_numerics": set(),
    "recording": set(),
    "model": set(),
    "theory": {"model", "recording"},
    "simulation": {"model", "theory", "recording"},
    "analysis": {"recording", "theory"},
    "inference": COMPUTING,
    "io": {"recording"},
    "normative": {"model", "theory", "recording"},
    "plot": EVERYTHING,
    "report": EVERYTHING | {"plot"},
    "cli": EVERYTHING | {"plot", "report"},
}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


# A lazy package keeps its imports in a stub, which therefore comes last.
MODULES = {module_name(path): path for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]}


def imported_modules(path):
    """Those of lipsim, wherever the import stands: in a function, or under TYPE_CHECKING."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    found = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{source}.{alias.name}" for alias in node.names if alias.name != "__version__"]
            found |= {name if name in MODULES else source for name in names}
    return found & MODULES.keys()


@pytest.mark.parametrize("layer", sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py")))
def test_imports_point_downward(layer):
    allowed = MAY_IMPORT[layer] | {layer, "_support", "_numerics"}
    for path in (PACKAGE / layer).rglob("*"):
        if path.suffix in (".py", ".pyi"):
            layers = {name.split(".")[1] for name in imported_modules(path) if "." in name}
            assert layers <= allowed, path


def test_no_modules_import_each_other():
    imports = {name: imported_modules(path) - {name} for name, path in MODULES.items()}
    assert "lipsim.recording.recording" in imports["lipsim.recording"]
    graphlib.TopologicalSorter(imports).prepare()  # Its error lists the cycle.


def test_import_and_help_load_nothing_heavy():
    code = "import sys, lipsim.cli; lipsim.cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "simulate" in loaded
    assert not {"numba", "matplotlib", "pandas"} & set(loaded)
