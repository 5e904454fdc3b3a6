"""Outputs appear whole or not at all, and replace nothing unasked."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .interrupts import tidy_exit

PathLike = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


class DiskFull(OSError):
    """The disk, or the user's share of it, has no room for an output."""


def check_output(path: PathLike, overwrite: bool) -> Path:
    """Refuse an output that cannot or may not be written. Call it before any long computation."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give the name of a file")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name, or use overwrite=True (--force)")
    return target


@contextmanager
def scratch_in(folder: Path, output: Path) -> Iterator[Path]:
    """Yield a hidden, unused name in `folder`, under which to prepare `output`.

    Whatever has that name afterwards is removed. So are the folders made for it, if the block fails.
    """
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    scratch = folder / f".partial-{secrets.token_hex(4)}{output.suffix}"
    with tidy_exit(), _naming_full_disk(output):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError(f"{folder} is not writable; choose another folder")
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):
                scratch.unlink(missing_ok=True)
                for each in made:
                    each.rmdir()  # This fails, as it should, once the output is there.


@contextmanager
def _naming_full_disk(output: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        # HDF5 gives the error's number only in its text.
        named = any(f"errno = {code}," in str(error) for code in _NO_ROOM)
        if isinstance(error, DiskFull) or named or getattr(error, "errno", None) in _NO_ROOM:
            raise DiskFull(f"The disk is full, so {output} was not written; free some space") from None
        raise


def prepare_to_replace(old: Path, new: Path) -> None:
    """The old file is about to go, so the new one must survive a power cut, and be as private as it was."""
    with new.open("rb+") as written:
        os.fsync(written.fileno())
    shutil.copymode(old, new)


@contextmanager
def atomic_output(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes the final name only if the block succeeds."""
    target = check_output(path, overwrite).resolve()
    with scratch_in(target.parent, Path(path)) as scratch:
        yield scratch
        check_output(target, overwrite)  # Another process may have taken the name meanwhile.
        if target.exists():
            prepare_to_replace(target, scratch)
        scratch.replace(target)


def write_text(path: PathLike, text: str, overwrite: bool) -> None:
    """Write UTF-8 text atomically."""
    with atomic_output(path, overwrite) as scratch:
        scratch.write_text(text, encoding="utf-8")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
