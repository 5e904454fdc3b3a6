"""The survey's cases, one module for each layer. Peers are imported only when a baseline runs."""

import importlib
import inspect

from .table import Case

LAYERS = ("simulation", "recording", "theory", "analysis", "inference", "io", "normative", "plot", "commands")
PACKAGES = (
    "",
    "simulation",
    "recording",
    "theory",
    "analysis",
    "inference",
    "io",
    "normative",
    "plot",
    "report",
)


def all_cases() -> list[Case]:
    return [case for layer in LAYERS for case in importlib.import_module(f".{layer}", __name__).CASES]


def missing_names() -> list[str]:
    """The public functions, presets and commands with no case. Classes are timed by what makes or takes them."""
    from lipsim.cli import lipsim
    from lipsim.model.presets import PRESETS

    wanted = {f"lipsim {name}" for name in lipsim.commands} | {
        f"simulation.simulate: {name}" for name in PRESETS
    }
    for package in PACKAGES:
        module = importlib.import_module(f"lipsim.{package}".rstrip("."))
        for name in module.__all__:
            if inspect.isroutine(function := getattr(module, name)):
                wanted.add(f"{package or function.__module__.split('.')[1]}.{name}")
    return sorted(wanted - {name for case in all_cases() for name in (case.name, case.name.split(":")[0])})
