"""Simulated paths, from which each of a recording's trials draws one that ends as it did."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.seeds import new_seed
from lipsim._support.threads import ordered_map
from lipsim.simulation import simulate
from lipsim.theory.filter.ends import Ending
from lipsim.theory.filter.passes import Signal

from ..neurons.behaviour import Behaviour, Design
from ..neurons.posterior import time_quantiles
from ..neurons.sessions import Batch, Clock
from ..twins.paths import Paths
from ..twins.rivals import Walks

_DT = 0.002
_FEWEST_PATHS = 8000  # For each group, so that each decision time has paths within a few milliseconds of it.
_NEIGHBOURS = 12  # A trial draws from this many paths on each side of its own time.
_LEVELS = (np.arange(16) + 0.5) / 16
_STRENGTHS = 9


class Endings(NamedTuple):
    """How the trials ended.

    times: [trial, quantile] of the decision time, given the choice and RT. After a set duration they are that.
    """

    behaviour: Behaviour
    design: Design
    times: np.ndarray

    @classmethod
    def of(cls, behaviour: Behaviour, design: Design, batches: list[Batch]) -> Self:
        """For the trials of these batches, end to end."""
        clock = Clock(behaviour, design, 0.0)

        def quantiles(batch: Batch) -> np.ndarray:
            run = clock.filter(batch)
            return time_quantiles(run, run.smooth(run.silence(), Signal(clock.height)).posterior, _LEVELS).T

        times = np.concatenate(list(ordered_map(quantiles, batches, None)))
        order = np.argsort(design.row)
        design = design.take(
            order[np.searchsorted(design.row[order], np.hstack([b.design.row for b in batches]))]
        )
        forced = design.ending == Ending.FORCED
        times[forced] = design.time[forced, None]
        return cls(behaviour, design, times)


class Bank:
    """Paths sorted by time within sets, of which each trial has one.

    Given its choice and decision time, a path does not depend on the drift. After a set duration it does, so
    there the sets also part the coherences.
    """

    def __init__(self, endings: Endings, random: Generator) -> None:
        self._endings = endings
        design = endings.design
        self._forced = design.ending == Ending.FORCED
        self._drift = np.empty(len(design.row))
        self._sets: list[tuple[np.ndarray, int, int]] = []
        parts = []
        keys = []
        size = 0
        for group in np.unique(design.group):
            for forced in np.unique(self._forced[design.group == group]):
                rows = np.flatnonzero((design.group == group) & (self._forced == forced))
                walks, table = self._walk(rows, random)
                chose = walks.paths.end > 0
                levels = np.unique(
                    np.quantile(table["coherence"], np.linspace(0, 1, 2 * _STRENGTHS + 1), method="nearest")
                )
                levels = levels if forced else np.zeros(1)
                key = table["duration"].to_numpy() if forced else walks.paths.time
                for choice in (0, 1):
                    pool = np.flatnonzero(chose == choice)
                    # An error that no simulated trial of its coherence made borrows from the nearest one's.
                    level = _nearest(levels, table["coherence"].to_numpy()[pool])
                    found = np.flatnonzero(np.bincount(level) >= min(_NEIGHBOURS, np.bincount(level).max()))
                    own = rows[design.choice[rows] == choice]
                    wanted = found[_nearest(levels[found], design.coherence[own])]
                    for each in np.unique(wanted):
                        chosen = pool[level == each]
                        chosen = chosen[np.argsort(key[chosen] + _DT * random.random(len(chosen)))]
                        self._sets.append((own[wanted == each], size, size + len(chosen)))
                        parts.append(walks.take(chosen))
                        keys.append(key[chosen])
                        size += len(chosen)
        self._keys = np.concatenate(keys)
        paths = Paths(*map(np.concatenate, zip(*(each.paths for each in parts), strict=True)))
        self._walks = Walks(paths, *map(np.concatenate, zip(*(each[1:] for each in parts), strict=True)))

    def _walk(self, rows: np.ndarray, random: Generator) -> tuple[Walks, pd.DataFrame]:
        """Simulate trials like these, in both directions so that both choices are common."""
        design = self._endings.design
        group = design.groups[design.group[rows[0]]]
        observer = self._endings.behaviour.observer(group)
        self._drift[rows] = observer.drifts(design.coherence[rows])
        drawn = np.resize(rows, max(_FEWEST_PATHS, 2 * len(rows)))
        table = pd.DataFrame({"coherence": design.coherence[drawn] * random.choice([-1, 1], len(drawn))})
        plain: dict[str, object] = {
            "deadline": None,
            "sure_target": None,
            "confidence": False,
            "duration": None,
        }
        if self._forced[rows[0]]:
            plain["duration"] = float(design.time[rows].max())
            table["duration"] = design.time[drawn]
        changes = {f"task.{name}": value for name, value in plain.items()}
        model = observer.model.replace(changes | {"task.prior": 1 / (1 + np.exp(-group.prior))})
        paths = Paths.of(
            simulate(model, table, seed=new_seed(random), dt=_DT, truth=True, threads=1).truth["x"]
        )
        reached = paths.time < table.get("duration", np.inf) - _DT
        return Walks.of(paths, observer.drifts(table["coherence"].to_numpy()), np.asarray(reached)), table

    def draw(self, random: Generator, shift: float = 0.0, widening: float = 1.0) -> Walks:
        """A path for each trial. Decision times are longer by `shift`, and that many times as uncertain."""
        quantiles = self._endings.times
        middle = quantiles.mean(axis=1)
        time = quantiles[np.arange(len(middle)), random.integers(quantiles.shape[1], size=len(middle))]
        time = np.where(self._forced, time, np.maximum(middle + widening * (time - middle) + shift, 5 * _DT))
        index = np.empty(len(time), np.int64)
        for rows, first, last in self._sets:
            near = np.searchsorted(self._keys[first:last], time[rows])
            # At the ends of a set, a trial takes the nearest neighbours that there are.
            near = near.clip(
                min(_NEIGHBOURS, (last - first) // 2), max(last - first - _NEIGHBOURS, (last - first) // 2)
            )
            index[rows] = (first + near + random.integers(-_NEIGHBOURS, _NEIGHBOURS, len(rows))).clip(
                first, last - 1
            )
        walks = self._walks.take(index)
        stretched = walks.paths._replace(time=walks.paths.time * time / self._keys[index])
        return walks._replace(paths=stretched, drift=self._drift)


def _nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.abs(values[:, None] - levels).argmin(axis=1)
