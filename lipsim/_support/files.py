"""Outputs appear whole or not at all, and replace nothing unasked."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, overwrite: bool) -> Path:
    """Refuse an output that cannot or may not be written. Call it before any long computation."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give the name of a file")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name, or use overwrite=True (--force)")
    return target


@contextmanager
def atomic_output(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes the final name only if the block succeeds."""
    target = check_output(path, overwrite).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"{target.parent} is not writable; choose another folder")
    scratch = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name}")
    try:
        yield scratch
        check_output(target, overwrite)  # Another process may have taken the name meanwhile.
        if target.exists():
            # The old file is about to go, so the new one must first survive a power cut.
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, overwrite: bool) -> None:
    """Write UTF-8 text atomically."""
    with atomic_output(path, overwrite) as scratch:
        scratch.write_text(text, encoding="utf-8")
