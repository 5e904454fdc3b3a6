"""Find or download the public files that the scripts in this folder convert."""

import os
from pathlib import Path


def fetch(name: str) -> Path:
    """The file `name` under LIPSIM_DATA."""
    return Path(os.environ["LIPSIM_DATA"]) / name
