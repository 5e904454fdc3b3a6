"""The folder in which a sweep keeps its finished runs, so that it can resume."""

import functools
import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import h5py
import numpy as np
import pandas as pd

from lipsim import __version__
from lipsim._support.files import PathLike, atomic_output, write_text
from lipsim.model import Model
from lipsim.recording import FormatError, hdf5


class SweepFolder:
    """sweep.json says which sweep this is; runs/<run>.h5 holds each summary, and recordings/<run>.h5 its data."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self.recordings, self._manifest = self.path / "recordings", self.path / "sweep.json"
        self._stored: dict[str, Any] | None = None
        if self._manifest.exists():
            self._stored = json.loads(self._manifest.read_text(encoding="utf-8"))
        elif self.path.exists() and any(self.path.glob("[!.]*")):
            raise FileExistsError(f"{self.path} holds other files; give the sweep a folder of its own")

    @property
    def seed(self) -> str | None:
        return None if self._stored is None else self._stored["seed"]

    def resume(
        self,
        seed: int,
        model: Model,
        design: list[dict[str, Any]],
        trials: int | pd.DataFrame,
        dt: float,
        summary: Callable[..., Any],
        keep: bool,
    ) -> dict[int, pd.DataFrame]:
        """The summaries of the finished runs. A folder that another sweep began is refused."""
        wanted = {
            "lipsim_version": __version__,
            "seed": str(seed),
            "model": model.to_toml(),
            "points": _digest(repr(design)),
            "trials": _digest(trials.to_csv()) if isinstance(trials, pd.DataFrame) else str(trials),
            "dt": dt,
            "summary": _digest(_describe(summary)),
            "keep": keep,
        }
        if self._stored is None:
            write_text(self._manifest, json.dumps(wanted, indent=1), overwrite=False)
        elif changed := [name for name, value in wanted.items() if self._stored.get(name) != value]:
            raise ValueError(
                f"{self.path} holds a sweep that differs in its {' and '.join(changed)}; "
                "repeat that sweep to resume it, or choose another folder"
            )
        finished = {}
        for run in range(len(design)):
            with suppress(FileNotFoundError, FormatError):  # A damaged run is simply done again.
                finished[run] = self._read(run)
        return finished

    def store(self, run: int, table: pd.DataFrame) -> pd.DataFrame:
        """Save a summary, and return it as a resumed sweep would read it."""
        with (
            atomic_output(self._file(run), overwrite=True) as scratch,
            h5py.File(scratch, "x", libver=hdf5.LAYOUT) as file,
        ):
            hdf5.write_table(file, table.rename(columns=str))
        return self._read(run)

    def _file(self, run: int) -> Path:
        return self.path / "runs" / f"{run}.h5"

    def _read(self, run: int) -> pd.DataFrame:
        with hdf5.open_file(self._file(run)) as file:
            return hdf5.read_table(file)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _describe(value: Any, seen: tuple[int, ...] = ()) -> str:
    """A function's code, and the values and neighbouring functions that it uses, as text that any process repeats."""
    if id(value) in seen:
        return "itself"
    seen = (*seen, id(value))
    if isinstance(value, functools.partial):
        return _describe((value.func, value.args, value.keywords), seen)
    if isinstance(value, CodeType):
        return _describe((value.co_code, value.co_names, value.co_consts), seen)
    if isinstance(value, FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        # What was imported is taken to stay as it is.
        own = {
            name: item
            for name, item in used.items()
            if not callable(item) or getattr(item, "__module__", None) == value.__module__
        }
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return _describe((value.__code__, value.__defaults__, value.__kwdefaults__, captured, own), seen)
    if isinstance(value, tuple | list | dict | set | frozenset):
        parts = [_describe(item, seen) for item in (value.items() if isinstance(value, dict) else value)]
        return repr(parts if isinstance(value, tuple | list) else sorted(parts))
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return _digest(repr(np.asarray(value).tolist()))
    return value.__name__ if isinstance(value, ModuleType) else re.sub(r" at 0x\w+", "", repr(value))


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(
        *(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )
