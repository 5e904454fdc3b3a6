"""A folder of results holds one run. lipsim replaces only the files that it wrote there, all or none.

A hidden list gives the SHA-256 of each of those files. Everything else in the folder is the user's.
"""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from .files import PathLike, prepare_to_replace, scratch_in, sha256

LISTING = ".lipsim-files.json"

Recogniser = Callable[[Path], Mapping[str, bool]]
"""For a folder without a list: the files of an earlier run, and whether each is surely as lipsim left it."""


class ResultsFolder:
    """Where a run's files go. Making one checks it, so do that before any long computation.

    names: files that the run is already known to write.
    inputs: files that the run reads.
    """

    def __init__(
        self,
        path: PathLike,
        overwrite: bool,
        recognise: Recogniser,
        names: Collection[str] = (),
        inputs: Collection[PathLike] = (),
    ) -> None:
        self.path = Path(path).expanduser()
        self._overwrite = overwrite
        self._recognise = recognise
        self._inputs = [file for name in inputs if (file := Path(name).expanduser()).exists()]
        self._to_replace(names)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder. If the block succeeds, its files take the place of the earlier run's."""
        with scratch_in(self.path, self.path) as new:
            new.mkdir()
            yield new
            written = {file.name: sha256(file) for file in sorted(new.iterdir()) if file.name != LISTING}
            going = self._to_replace(written)
            kept = {name: digest for name, digest in self._listed().items() if name not in going}
            (new / LISTING).write_text(json.dumps(kept | written, indent=1), encoding="utf-8")
            for name in written.keys() & going:
                prepare_to_replace(self.path / name, new / name)
            if (self.path / LISTING).exists():
                going.append(LISTING)
            _swap(self.path, going, new, [LISTING, *written])

    def _listed(self) -> dict[str, str]:
        """The SHA-256 that each listed file had when it was written, for those that are still here."""
        try:
            listed = dict(json.loads((self.path / LISTING).read_text(encoding="utf-8")))
        except (FileNotFoundError, ValueError, TypeError):
            return {}
        return {name: listed[name] for name in os.listdir(self.path) if name in listed}

    def _to_replace(self, names: Collection[str]) -> list[str]:
        """The earlier run's files, which must go to make way for `names`. Refuses if any may not."""
        if not self.path.exists():
            return []
        if not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file; give the name of a folder")
        listed = self._listed()
        recognised = {} if (self.path / LISTING).exists() else self._recognise(self.path)
        # A recording goes only for another of its name, as the new results may have been made from it.
        earlier = {name for name in (*listed, *recognised) if not name.endswith(".h5")}
        going = sorted(earlier.union(names).intersection(os.listdir(self.path)))
        foreign = []
        for name in going:
            file = self.path / name
            if file.is_symlink() or not file.is_file():
                foreign.append(name)
            elif any(map(file.samefile, self._inputs)):
                raise FileExistsError(f"{file} is an input, which is never replaced; choose another folder")
            elif not (sha256(file) == listed[name] if name in listed else recognised.get(name)):
                foreign.append(name)
        if foreign:
            raise FileExistsError(
                f"{self.path} holds {', '.join(foreign)}, which lipsim cannot confirm as its own, unchanged "
                "work and so will not replace; move that away, or choose another folder"
            )
        if going and not self._overwrite:
            remedy = "choose another folder, or use overwrite=True (--force)"
            raise FileExistsError(f"{self.path} holds earlier results; {remedy}")
        return going


def untouched_since(file: Path, last_written: Path) -> bool:
    """Whether a file is no newer than the last of its run, give or take the time to copy a folder."""
    return file.is_file() and file.stat().st_mtime <= last_written.stat().st_mtime + 10


def _swap(folder: Path, going: list[str], new: Path, coming: list[str]) -> None:
    """Move the old files aside and then the new ones in, or else undo every move.

    In this order even a process killed halfway leaves no mixture, and the old files are still to be had.
    """
    aside = folder / new.name.replace("partial", "replaced")
    moves = [(folder / name, aside / name) for name in going]
    moves += [(new / name, folder / name) for name in coming]
    begun = []
    try:
        aside.mkdir()
        for source, destination in moves:
            if os.path.lexists(destination):  # As where the file system ignores letter case.
                raise FileExistsError(f"{destination} is in the way; move it, or choose another folder")
            begun.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if destination.exists():
                destination.replace(source)
        with suppress(FileNotFoundError):
            aside.rmdir()
        raise
    shutil.rmtree(aside)
