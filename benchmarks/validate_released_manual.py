"""Run the Python and the commands in the manual of release 0.1.0 on today's code.

Run `python benchmarks/validate_released_manual.py [PAGE…]` in a clone, as the pages come from git's history.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import matplotlib.pyplot as plt

from lipsim import cli

RELEASE = "e4f61a7"
ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", "-C", ROOT, *arguments], encoding="utf-8")


def run_page(page: str) -> None:
    names = {"__name__": "__main__"}
    for skipped, language, code in BLOCK.findall(git("show", f"{RELEASE}:{page}")):
        if language == "python" and not skipped:
            exec(compile(code, page, "exec"), names)
        elif language == "sh" and not skipped:  # Later Python may read what these write.
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("lipsim "):
                    cli.main(shlex.split(line, comments=True)[1:])


def passes(page: str) -> bool:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                run_page(page)
        except (Exception, SystemExit):
            print(f"{page} FAILS\n{traceback.format_exc(limit=-2)}", flush=True)
            return False
        finally:
            plt.close("all")
    print(f"{page} runs", flush=True)
    return True


if __name__ == "__main__":
    plt.switch_backend("Agg")
    pages = sys.argv[1:] or git("ls-tree", "--name-only", RELEASE, "README.md", "docs/").split()
    failures = [page for page in pages if not passes(page)]
    sys.exit(f"{len(failures)} of {len(pages)} pages fail" if failures else 0)
