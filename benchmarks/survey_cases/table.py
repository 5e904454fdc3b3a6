"""What the tables of cases are made of: shapes of data, cases, and the recordings that they share."""

import importlib
import os
import pickle
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lipsim as ls


class Shape(NamedTuple):
    n: int = 2000  # Trials, or whatever else a function has many of.
    units: int = 20
    rate: float = 40
    width: float = 0.06
    singly: bool = False

    @property
    def trains(self) -> int:
        return self.n * (1 if self.singly else self.units)


SHAPES = {
    "small": Shape(200),
    "usual": Shape(),
    "tenfold": Shape(20_000),
    "50 trials": Shape(50),
    "500,000 trials": Shape(500_000, 2, 10),
    "1 unit": Shape(units=1),
    "2,000 units": Shape(200, 2000),
    "1 spike/s": Shape(rate=1),
    "200 spikes/s": Shape(rate=200),
    "1,000 units singly": Shape(100_000, 1000, singly=True),
    "1 ms bins": Shape(width=0.001),
    "200 units": Shape(400, 200),
    "20 units singly": Shape(4000, singly=True),
}
USUAL, BINNED = SHAPES["usual"], tuple(SHAPES)[:11]
FIXED, SIZES, TRIALS, TOGETHER, SPIKES = BINNED[1:2], BINNED[:3], BINNED[:5], BINNED[:9], BINNED[:10]
# For what takes seconds even at the usual size.
MILDER = (*SIZES, "1 unit", "200 units", "1 spike/s", "200 spikes/s", "20 units singly")


def by_trials(shape: Shape) -> float:
    return shape.n / USUAL.n


def by_spikes(shape: Shape) -> float:
    """The growth of the spikes or of the counts, whichever is greater. A trial's row counts as a train."""
    rows = (shape.trains + shape.n) / (USUAL.trains + USUAL.n)
    return rows * max(shape.rate / USUAL.rate, USUAL.width / shape.width)


def by_paths(shape: Shape) -> float:
    """For what follows a path through each trial, or one unit through all of them."""
    return max(by_spikes(shape), by_trials(shape))


def by_units(shape: Shape) -> float:
    """For what fits, draws or writes each unit by itself."""
    return max(by_spikes(shape), shape.units / USUAL.units)


def few(shape: Shape) -> Shape:
    """What models of neurons get: half the trials, and four units unless the shape is about their number."""
    return shape._replace(
        n=shape.n // 2, units=4 if shape.units == USUAL.units and not shape.singly else shape.units
    )


def by_few(shape: Shape) -> float:
    return max(by_trials(shape), by_spikes(few(shape)) / by_spikes(few(USUAL)))


@dataclass(frozen=True)
class Case:
    """`prepare` and `baseline` do a shape's untimed work, and return the call to time."""

    name: str
    prepare: Callable[[Shape], Callable[[], Any]]
    shapes: tuple[str, ...]
    work: Callable[[Shape], float] = by_trials
    beside: str = ""
    baseline: Callable[[Shape], Callable[[], Any]] | None = None
    agrees: Callable[[Any, Any], Any] = np.allclose


class Finished(NamedTuple):
    """A command that ran in a process of its own."""

    peak_mb: float


def args(*positional: Any, **named: Any) -> tuple[tuple, dict]:
    return positional, named


def cases(shapes: tuple[str, ...], table: dict[str, Callable], package: str, **options: Any) -> list[Case]:
    """Cases from {"function" or "function: variant": shape → args(…)}."""
    module = importlib.import_module(f"lipsim.{package}")

    def prepare(name: str, shape: Shape) -> Callable[[], Any]:
        positional, named = table[name](shape)
        return partial(attrgetter(name.split(":")[0])(module), *positional, **named)

    return [Case(f"{package}.{name}", partial(prepare, name), shapes, **options) for name in table]


def beside(listed: Iterable[Case], baselines: dict[str, tuple]) -> list[Case]:
    """Attach {name within its package: (label, baseline, agrees)}, or a label alone."""
    named = {case.name.split(".", 1)[1]: case for case in listed}
    for name, fields in baselines.items():
        named[name] = replace(
            named[name], **dict(zip(("beside", "baseline", "agrees"), fields, strict=False))
        )
    return list(named.values())


def close(ours: Any, theirs: Any, tolerance: float = 1e-6) -> bool:
    return np.allclose(np.ravel(ours), np.ravel(theirs), tolerance, tolerance, equal_nan=True)


def same_mean(ours: Any, theirs: Any, bias: float = 0) -> bool:
    """Whether two random samples' means are within four standard errors, and a known share of bias."""
    error = np.sqrt(np.var(ours) / np.size(ours) + np.var(theirs) / np.size(theirs))
    return abs(np.mean(ours) - np.mean(theirs)) < 4 * error + bias * abs(np.mean(ours))


def peer(name: str) -> Any:
    return importlib.import_module(name)


def rng() -> np.random.Generator:
    return np.random.default_rng(1)


def memory_mb(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def in_child(work: Callable[[], Any]) -> Any:
    """Do work in a copy of this process, which takes its memory and its loaded kernels away with it."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(result)


def model(preset: str, shape: Shape | None = None) -> ls.Model:
    """A preset with the shape's LIP units and rate, or without a shape, its behaviour alone."""
    changes = {
        "confidence": {"task.confidence": True},
        "utility": {
            "task.prior": ls.By("block", {"a": 0.3, "b": 0.7}),
            "task.reward_ratio": ls.By("pay", {"a": 0.5, "b": 2}),
        },
    }
    base = ls.preset("plain-dots" if preset in ("dots", "confidence", "utility") else preset).replace(
        changes.get(preset, {})
    )
    if isinstance(base.evidence, ls.MT):
        base = base.replace({"evidence.units": 0})
    if shape is None:
        return base.replace({"neurons": None})
    rates = ("baseline", "gain", "dip", "offset_sd", "rest", "transient")
    scaled = {f"neurons.{name}": getattr(base.neurons, name) * shape.rate / USUAL.rate for name in rates}
    return base.replace(scaled | {"neurons.units": 2 if shape.singly else shape.units})


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    """A file for the whole survey, above the folder in which each core works."""
    if not (path := Path("..", name)).exists():
        write(Path(name))
        Path(name).replace(path)  # The other cores see all of it or none.
    return path


def stored(name: str, make: Callable[[], Any]) -> Any:
    path = made_once(f"{name}.pickle", lambda new: new.write_bytes(pickle.dumps(make())))
    return pickle.loads(path.read_bytes())


def behaviour(shape: Shape, preset: str = "dots") -> ls.Recording:
    return stored(f"{preset}{shape.n}", lambda: ls.simulate(model(preset), shape.n, seed=1))


def recording(shape: Shape, preset: str = "dots") -> ls.Recording:
    def make() -> ls.Recording:
        rec = ls.simulate(model(preset, shape), shape.n, seed=1)
        return _one_at_a_time(rec, shape.units) if shape.singly else rec

    return stored(f"{preset}{shape._replace(width=0)}", make)


def _one_at_a_time(rec: ls.Recording, units: int) -> ls.Recording:
    """Give each run of trials one of a pair's trains, as a unit of its own."""
    trial = np.arange(len(rec.trials), dtype=np.int32)
    unit = (trial // (len(trial) // units)).astype(np.int32)
    rows = 2 * trial + unit % 2
    count = rec.spikes.count[rows]
    times = ls.recording.ragged.Ragged(count, rec.spikes.times, rec.spikes.offsets[rows]).values
    table = rec.units.iloc[np.arange(units) % 2].reset_index(drop=True)
    return ls.Recording.assemble(
        rec.trials, table, ls.recording.Spikes(trial, unit, count, times), rec.events
    )


def saved(shape: Shape) -> Path:
    return made_once(f"{'-'.join(map(str, shape))}.h5", lambda new: recording(shape).save(new))


def session(shape: Shape) -> tuple[Any, list[np.ndarray]]:
    """The trial table and each unit's spike times, in seconds on one continuous clock."""

    def make() -> tuple[Any, list[np.ndarray]]:
        rec = recording(shape)
        trials, spikes = rec.trials.copy(), rec.spikes
        zero = np.ceil(trials["stop"] - trials["start"] + 1).cumsum().to_numpy() - np.ceil(
            trials["stop"].to_numpy()
        )
        for name in trials.columns.intersection(ls.recording.TIME_COLUMNS):
            trials[name] += zero
        times = (spikes.times / 1e6) + np.repeat(zero[spikes.trial], spikes.count)
        return trials, peer("lipsim.recording.building.build").split_by_unit(
            times, np.repeat(spikes.unit, spikes.count), shape.units
        )

    return stored(f"session{shape._replace(width=0)}", make)
