"""Refuse what cannot fit, and show how long work is going."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil
from tqdm import tqdm

from .files import DiskFull, PathLike

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse at once a request for `size` bytes that this process cannot have."""
    if size <= 1e8:  # Asking the system takes longer than such a job.
        return
    used = psutil.Process().memory_info().rss
    free = min([psutil.virtual_memory().available, *(max(limit - used, 0) for limit in _memory_limits())])
    if size > free:
        raise MemoryError(f"{what} would take about {_bytes(size)}, and {_bytes(free)} is free; {remedy}")


def _memory_limits() -> Iterator[int]:
    """The limits of a container or a cluster job, which Linux keeps in nested control groups."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controllers else "memory.max"  # Versions 1 and 2.
        for each in (group, *group.parents):
            with suppress(OSError, ValueError):  # No such file, or the limit "max".
                yield int((_GROUPS / controllers / each / file).read_text())


def check_disk(size: float, path: PathLike, remedy: str) -> None:
    """Refuse at once a file of `size` bytes for which its disk has no room."""
    folder = next(each for each in Path(path).expanduser().resolve().parents if each.exists())
    free = shutil.disk_usage(folder).free
    if size > free:
        raise DiskFull(
            f"The disk is full or too small: {path} would take about {_bytes(size)}, and it has {_bytes(free)} free; "
            + remedy
        )


def _bytes(size: float) -> str:
    rounded = float(f"{size:.3g}")
    return f"{rounded / 1e9:,g} GB" if rounded >= 1e9 else f"{rounded / 1e6:g} MB"


def progress_bar(total: int, label: str, unit: str, show: bool | None) -> tqdm:
    """A bar on stderr. With `show=None` it appears in terminals and notebooks, once work has lasted a moment."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    watched = sys.stderr.isatty() or in_notebook
    hidden = not (watched if show is None else show)
    delay = 0 if show else 0.3
    return tqdm(total=total, desc=label, unit=f" {unit}", disable=hidden, delay=delay, leave=False)
