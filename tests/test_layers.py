"""Each layer imports only those beneath it, and starting up is light."""

import ast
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


def imported_layers(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = (
                resolve_name("." * node.level + (node.module or ""), package) + "."
                if hasattr(node, "level")
                else ""
            )
            names = [(base + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "lipsim" and len(name) > 1)


@pytest.mark.parametrize("layer", sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py")))
def test_imports_point_downward(layer):
    allowed = MAY_IMPORT[layer] | {layer, "_support", "_numerics", "__version__"}
    for path in (PACKAGE / layer).rglob("*"):
        if path.suffix in (".py", ".pyi"):
            assert set(imported_layers(path)) <= allowed, path


def test_import_and_help_load_nothing_heavy():
    code = "import sys, lipsim.cli; lipsim.cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "simulate" in loaded
    assert not {"numba", "matplotlib", "pandas"} & set(loaded)
