"""Time lipsim beside its peers, and print a Markdown table: python benchmarks/run.py [TOPIC …]"""

import os

# Peers must be told before they are imported.
os.environ.update(dict.fromkeys(["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))

import argparse
import importlib
import logging
import warnings
from pathlib import Path


def seconds(value: float) -> str:
    number, unit = (value, "s") if value >= 1 else (1000 * value, "ms")
    rounded = float(f"{number:.3g}")
    return f"{rounded:,g} {unit}"


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(known)}; by default all"
    )
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    topics = parser.parse_args().topics or known
    if unknown := set(topics) - set(known):
        parser.error(f"no such topic: {', '.join(unknown)}; choose from {', '.join(known)}")
    print(
        "| Workload | lipsim | Beside | Its time | Ratio | Target | Checks |\n|---|--:|---|--:|--:|--:|---|"
    )
    for topic in topics:
        for row in importlib.import_module(f"bench_{topic}").rows():
            target = f"{row.target:g}×" + ("" if row.met else " **missed**")
            cells = (
                row.workload,
                seconds(row.ours),
                row.peer,
                seconds(row.theirs),
                f"{row.theirs / row.ours:,.{2 if row.theirs < 3 * row.ours else 1}f}×",
            )
            print("|", " | ".join([*cells, target, row.accuracy]), "|", flush=True)


if __name__ == "__main__":
    main()
