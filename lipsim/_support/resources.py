"""Refuse what cannot fit, and show how long work is going."""

import sys
from typing import Any

import psutil
from tqdm import tqdm


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse at once a request for `size` bytes that the machine does not have."""
    if size > 1e8 and size > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} would take about {size / 1e9:.3g} GB, and {free / 1e9:.3g} GB is free; {remedy}"
        )


def progress_bar(total: int, label: str, unit: str, show: bool | None) -> Any:
    """A bar on stderr. With `show=None` it appears in terminals and notebooks, once work has lasted a moment."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    hidden = not (watched if show is None else show)
    return tqdm(
        total=total, desc=label, unit=f" {unit}", disable=hidden, delay=0 if show else 0.3, leave=False
    )
