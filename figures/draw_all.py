"""Draw the lecture's sixteen figures, or those whose names start as given: draw_all.py 07 11 ideal"""

import argparse
import runpy
from pathlib import Path

FOLDER = Path(__file__).resolve().parent

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["0", "1"])
    names = tuple(parser.parse_args().names)
    scripts = sorted([*FOLDER.glob("[0-9][0-9]_*.py"), *FOLDER.glob("ideal_*.py")])
    if unknown := [name for name in names if not any(script.name.startswith(name) for script in scripts)]:
        parser.error(f"no figure starts with {unknown[0]!r}; they are {', '.join(s.stem for s in scripts)}")
    # One process imports the libraries and compiles each kernel once. Simulations use every core by themselves.
    for script in scripts:
        if script.name.startswith(names):
            runpy.run_path(str(script), run_name="__main__")
