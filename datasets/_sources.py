"""Find or download the public files that the scripts in this folder convert."""

import argparse
import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import lipsim as ls


@dataclass(frozen=True)
class Source:
    """A folder of a GitHub repository at one commit, and the name of its copy on this computer."""

    folder: str
    repository: str
    commit: str
    path: str = ""

    def fetch(self, name: str, sha256: str) -> Path:
        """A checked file: the one under LIPSIM_DATA, or else a download kept there or in the user's cache."""
        root = os.environ.get("LIPSIM_DATA")
        folder = Path(root or _pooch().os_cache("lipsim")).expanduser() / self.folder
        file = folder / name
        if not file.exists():
            host = os.environ.get("LIPSIM_MIRROR", "https://raw.githubusercontent.com").rstrip("/")
            url = "/".join(filter(None, [host, self.repository, self.commit, self.path, name]))
            try:
                _pooch().retrieve(url, f"sha256:{sha256}", fname=name, path=folder)
            except OSError as error:
                raise OSError(f"Could not download {url} ({error}); save it yourself as {file}") from None
        if hashlib.sha256(file.read_bytes()).hexdigest() != sha256:
            raise ValueError(
                f"{file} is not the published file, as its SHA-256 differs; move it away and retry"
            )
        return file


def _pooch():
    try:
        import pooch
    except ImportError:
        raise ImportError('Downloads need pooch: pip install "lipsim[datasets]"') from None
    return pooch


def run(convert: Callable[[], ls.Recording], description: str) -> None:
    """The command line that every script shares."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-o", "--out", required=True, type=Path, help="the HDF5 file to write")
    parser.add_argument("--force", action="store_true", help="replace an existing file")
    options = parser.parse_args()
    if options.out.exists() and not options.force:
        sys.exit(f"error: {options.out} exists; choose another name, or use --force")
    try:
        rec = convert()
        rec.save(options.out, overwrite=options.force)
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"error: {error}")
    print(rec)
