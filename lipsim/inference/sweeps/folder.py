"""The folder in which a sweep keeps its finished runs, so that it can resume."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from lipsim import __version__
from lipsim._support.files import PathLike, write_text
from lipsim._support.fingerprints import fingerprint
from lipsim._support.interrupts import tidy_exit
from lipsim.model import Model
from lipsim.recording import FormatError, Recording
from lipsim.recording.storage import hdf5
from lipsim.recording.storage.outputs import hdf5_output


def is_refusal(table: pd.DataFrame) -> bool:
    """Whether a run gave only the reason why it could not be done."""
    return list(table) == ["problem"]


class SweepFolder:
    """sweep.json says which sweep this is; runs/<run>.h5 holds each summary, and recordings/<run>.h5 its data."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        self.recordings = self.path / "recordings"
        self._manifest = self.path / "sweep.json"
        self._stored: dict[str, object] = {}
        if self.path.is_file():
            raise NotADirectoryError(f"{self.path} is a file; give the name of a folder")
        with suppress(FileNotFoundError, ValueError, TypeError):
            self._stored = dict(json.loads(self._manifest.read_text(encoding="utf-8")))
        if "lipsim_version" not in self._stored and any(self.path.glob("[!.]*")):
            raise FileExistsError(f"{self.path} holds other files; give the sweep a folder of its own")

    @property
    def seed(self) -> str | None:
        return str(self._stored["seed"]) if "seed" in self._stored else None

    @contextmanager
    def resuming(
        self,
        seed: int,
        model: Model,
        design: list[dict[str, object]],
        trials: int | pd.DataFrame,
        dt: float,
        summary: Callable[[Recording], object],
        keep: bool,
    ) -> Iterator[dict[int, pd.DataFrame]]:
        """Yield the summaries of the finished runs, to be added to. Another sweep's folder is refused.

        A new sweep that fails before it has any result leaves nothing, so that the corrected one can follow.
        """
        wanted = {
            "lipsim_version": __version__,
            "seed": str(seed),
            "model": f"{model.to_toml()}# {fingerprint(model)}",  # The code of the user's own parts counts too.
            "points": fingerprint([repr(design), {type(value) for run in design for value in run.values()}]),
            "trials": fingerprint(trials) if isinstance(trials, pd.DataFrame) else str(trials),
            "dt": dt,
            "summary": fingerprint(summary),
            "keep": keep,
        }
        if self._stored:
            self._check_same(wanted)
        finished = {}
        for run in range(len(design) if self._stored else 0):
            with suppress(FileNotFoundError, FormatError):  # A damaged run is simply done again.
                finished[run] = self._read(run)
        folders = [self.path / "runs", *([self.recordings] if keep else [])]
        made = [each for each in (*folders, self.path, *self.path.parents) if not each.exists()]
        with tidy_exit():
            if not self._stored:
                write_text(self._manifest, json.dumps(wanted, indent=1), overwrite=False)
            try:
                for folder in folders:
                    folder.mkdir(exist_ok=True)
                yield finished
            except BaseException:
                if not self._stored and all(map(is_refusal, finished.values())):
                    self._discard(made)
                raise

    def _check_same(self, wanted: Mapping[str, object]) -> None:
        if changed := [name for name, value in wanted.items() if self._stored.get(name) != value]:
            raise ValueError(
                f"{self.path} holds a sweep that differs in its {' and '.join(changed)}; "
                "repeat that sweep to resume it, or choose another folder"
            )

    def _discard(self, made: list[Path]) -> None:
        for file in (*self.path.glob("runs/[0-9]*.h5"), *self.recordings.glob("[0-9]*.h5"), self._manifest):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in made:
                folder.rmdir()

    def store(self, run: int, table: pd.DataFrame) -> pd.DataFrame:
        """Save a summary, and return it as a resumed sweep would read it."""
        with hdf5_output(self._file(run), overwrite=True, libver=hdf5.LAYOUT) as file:
            hdf5.write_table(file, table.rename(columns=str))
        return self._read(run)

    def _file(self, run: int) -> Path:
        return self.path / "runs" / f"{run}.h5"

    def _read(self, run: int) -> pd.DataFrame:
        with hdf5.open_file(self._file(run)) as file:
            return hdf5.read_table(file)
