"""Time every public function and command on one core: python benchmarks/survey.py [PART OF A NAME …]

Each core that it may use takes cases of its own; `taskset` narrows those. It rewrites the cases' rows of
survey.csv as they finish, and prints what stands out. It needs Linux and the `bench` extra. Columns:
  cpu, wall: seconds, warm; the least of up to five calls. A command's include Python's start-up.
  peak_mb: the rise in resident memory during a call; for a command, its whole process.
  compile: seconds to compile every kernel that the call needs, from an empty cache.
  first: seconds for a process's first call once those are cached, without imports.
  work: the job's size as a multiple of the usual one.
  beside, its_cpu, ratio, agrees: a peer or a plain NumPy version, where that would take under 2 s.
"""

import os

# Libraries must be told before they are imported.
os.environ.update(dict.fromkeys(["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))
os.environ["MPLBACKEND"] = "Agg"

import argparse
import compileall
import contextlib
import ctypes
import gc
import importlib
import logging
import multiprocessing
import pkgutil
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import pandas as pd
from survey_cases import all_cases, missing_names
from survey_cases.table import SHAPES, Case, Finished, in_child, memory_mb

RECORD = Path(__file__).resolve().with_suffix(".csv")
COLUMNS = "case shape work cpu wall peak_mb compile first beside its_cpu ratio agrees flags".split()  # noqa: SIM905
NEGLIGIBLE, NEGLIGIBLE_MB, SLOWEST_BASELINE = 0.05, 100, 2.0
# Imported once, so that no case pays for them.
PRELOADED = ("bench_fit", "bench_normative", "bench_simulation", "pynapple", "statsmodels.api", "xarray")
_CASES: list[Case] = []  # A worker's. They cannot be pickled, so it inherits them.


def cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Compiles:
    """Times each kernel when it is first compiled, and notes which kernels a call needs.

    Cases have processes of their own but share a cache, so this gives their cold costs while little compiles twice.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}  # Without the kernel's callees.
        self.callees: dict[str, set[str]] = {}
        self.needed: set[str] = set()
        self.loaded: set[Any] = set()
        self.spent = 0.0

    def watch(self) -> None:
        from numba.core.dispatcher import Dispatcher

        compile_or_load = Dispatcher.compile

        def timed(kernel: Any, signature: Any) -> Any:
            name = f"{kernel.py_func.__module__}.{kernel.__qualname__}{signature}"
            self.loaded.add(kernel)
            outer, self.needed = self.needed, set()
            misses, began = kernel.stats.cache_misses.total(), time.process_time() - self.spent
            try:
                return compile_or_load(kernel, signature)
            finally:
                if kernel.stats.cache_misses.total() > misses:
                    self.seconds[name] = time.process_time() - self.spent - began
                    self.callees[name] = self.needed
                    self.spent += self.seconds[name]
                self.needed = outer | {name}

        Dispatcher.compile = timed

    def first_call(self, call: Callable[[], object]) -> dict[str, Any]:
        for kernel in self.loaded:  # What the case's preparation loaded would go unseen.
            kernel._reset_overloads()
        self.needed, began = set(), cpu_time() - self.spent
        call()
        needed, self.needed = self.needed, set()
        return {"kernels": needed, "first": cpu_time() - self.spent - began}

    def cold(self, kernels: set[str]) -> float:
        """The seconds to compile these and all that they call."""
        while callees := set().union(*(self.callees.get(name, ()) for name in kernels)) - kernels:
            kernels = kernels | callees
        return sum(self.seconds.get(name, 0) for name in kernels)


def measure(call: Callable[[], object]) -> tuple[dict[str, float], Any]:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would be reused unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, runs, result = memory_mb("VmRSS"), [], None
    # A first call also pays for fresh memory, which a virtual machine can be slow to give.
    while len(runs) < 5 and sum(cpu for cpu, _ in runs) < (2 if len(runs) == 1 else 0.08):
        result, cpu, wall = None, cpu_time(), time.perf_counter()
        result = call()
        runs.append((cpu_time() - cpu, time.perf_counter() - wall))
    peak = result.peak_mb if isinstance(result, Finished) else max(memory_mb("VmHWM") - before, 0)
    cpu, wall = map(min, zip(*runs, strict=True))
    return {"cpu": cpu, "wall": wall, "peak_mb": round(peak)}, result


def survey(case: Case, compiles: Compiles) -> list[dict[str, Any]]:
    compiles.watch()
    rows: list[dict[str, Any]] = []
    cold, baseline_per_work = {}, 0.0
    for name in case.shapes:
        shape = SHAPES[name]
        row: dict[str, Any] = {"case": case.name, "shape": name, "work": case.work(shape)}
        rows.append(row)
        try:
            call = case.prepare(shape)
            if not cold:
                row |= (cold := compiles.first_call(getattr(call, "in_process", call)))
            row["beside"] = case.beside or ("none" if cold["kernels"] else "is plain NumPy")
            figures, ours = measure(call)
            row |= figures
            if case.baseline and baseline_per_work * row["work"] < SLOWEST_BASELINE:
                rival = case.baseline(shape)
                if len(rows) == 1:
                    rival()
                figures, theirs = measure(rival)
                row |= {"its_cpu": figures["cpu"], "ratio": figures["cpu"] / row["cpu"]}
                row["agrees"] = bool(case.agrees(ours, theirs))
                baseline_per_work = figures["cpu"] / row["work"] if name == "usual" else baseline_per_work
        except Exception as error:
            row["flags"] = f"{type(error).__name__}: {error}"[:160]
    usual = next(row for row in rows if row["shape"] == "usual")
    return [{"flags": ", ".join(flags(row, usual))} | row for row in rows]


def flags(row: dict[str, Any], usual: dict[str, Any]) -> list[str]:
    if "cpu" not in row or "cpu" not in usual:
        return []
    # Leaving the processor's caches costs something, and other shapes differ in more than size.
    allowed = max(row["work"], 1) * (1.5 if row["shape"] == "tenfold" else 3)
    checks = {
        "time outgrows work": row["cpu"] > max(allowed * usual["cpu"], NEGLIGIBLE),
        "memory outgrows work": row["peak_mb"] > max(allowed * usual["peak_mb"], NEGLIGIBLE_MB),
        "under twice its baseline": row.get("ratio", 2) < 2,
        "baseline disagrees": not row.get("agrees", True),
    }
    return [flag for flag, raised in checks.items() if raised]


def start_worker(cores: multiprocessing.SimpleQueue, cases: list[Case]) -> None:
    """Take a core, and a folder for what the cases write."""
    core = cores.get()
    os.sched_setaffinity(0, [core])
    os.mkdir(f"core{core}")
    os.chdir(f"core{core}")
    _CASES.extend(cases)


def run_case(number: int) -> tuple[list[dict[str, Any]], dict[str, float], dict[str, set[str]], float]:
    """A case's rows, what it compiled, and the seconds that all of that took."""
    compiles = Compiles()
    began = time.perf_counter()
    found = in_child(lambda: (survey(_CASES[number], compiles), compiles.seconds, compiles.callees))
    return *found, time.perf_counter() - began


def preload() -> None:
    import numba

    import lipsim

    compileall.compile_dir(
        lipsim.__path__[0], quiet=1
    )  # As installing does. Commands start slowly without it.
    for name in [*PRELOADED, *(module.name for module in pkgutil.walk_packages(lipsim.__path__, "lipsim."))]:
        if not name.endswith(("__main__", "gpu")):
            importlib.import_module(name)
    numba.njit(lambda: 0)()  # Numba's own start-up is no kernel's cost.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    gc.freeze()


def run(cases: list[Case]) -> Iterator[pd.DataFrame]:
    """After each case, the rows so far."""
    preload()
    fork = multiprocessing.get_context("fork")
    cores = fork.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    rows: list[dict[str, Any]] = []
    compiles = Compiles()
    pool = ProcessPoolExecutor(len(os.sched_getaffinity(0)), fork, start_worker, (cores, cases))
    try:
        for future in as_completed([pool.submit(run_case, number) for number in range(len(cases))]):
            found, seconds, callees, took = future.result()
            compiles.seconds |= seconds
            compiles.callees |= callees
            rows += found
            print(f"{time.strftime('%X')} {took:5.1f} s  {found[0]['case']}", file=sys.stderr, flush=True)
            # The other core may only now have said what a kernel cost.
            cold = [compiles.cold(row["kernels"]) if "kernels" in row else None for row in rows]
            yield pd.DataFrame(rows, columns=COLUMNS).assign(compile=pd.Series(cold, dtype=float))
    finally:
        pool.shutdown(cancel_futures=True)


def save(table: pd.DataFrame, cases: list[Case]) -> None:
    """Replace these cases' rows of the record, and drop those of cases that are gone."""
    if RECORD.exists():
        table = pd.concat([pd.read_csv(RECORD).query("case not in @table.case"), table])
    order = table["case"].map({case.name: place for place, case in enumerate(cases)})
    table = table.assign(order=order).dropna(subset="order").sort_values("order", kind="stable")
    table.to_csv(RECORD, columns=COLUMNS, index=False, float_format="%.3g")


def summarise(table: pd.DataFrame) -> None:
    shown = ["case", "shape", "work", "cpu", "peak_mb", "ratio", "flags"]
    flagged = table[table["flags"] != ""]
    slight = (flagged["flags"] == "under twice its baseline") & (flagged["cpu"] < NEGLIGIBLE)
    for title, rows in {
        f"Flagged, besides {slight.sum()} rows under 50 ms": flagged[~slight][shown],
        "Slowest at the usual size": table.query("shape == 'usual'").nlargest(8, "cpu")[shown[:5]],
        "Longest to compile": table.nlargest(5, "compile")[["case", "compile", "first"]],
    }.items():
        print(f"\n{title}:\n{rows.to_string(index=False, float_format='{:.3g}'.format, na_rep='')}")
    print(f"\nPublic names with no case: {', '.join(missing_names()) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="run only the cases whose names contain one of these")
    names, began = parser.parse_args().names, time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["NUMBA_CACHE_DIR"] = scratch
        cases = all_cases()
        if not (chosen := [case for case in cases if any(name in case.name for name in names or [""])]):
            parser.error(f"no case's name contains {' or '.join(names)}")
        for table in run(chosen):
            save(table, cases)
    summarise(table)
    print(
        f"{len(chosen)} cases, {len(table)} rows, in {time.perf_counter() - began:.0f} s ({cpu_time():.0f} s of CPU)"
    )


if __name__ == "__main__":
    main()
