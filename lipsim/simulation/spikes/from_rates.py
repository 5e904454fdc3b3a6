"""`sample_spikes`: a Recording from the user's own rates."""

import numbers
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim import __version__
from lipsim._support.files import PathLike
from lipsim._support.seeds import resolve_seed
from lipsim.model import LIP
from lipsim.recording import Recording
from lipsim.recording.clock import CLOCK_LIMIT
from lipsim.recording.trials import as_table, check_plausible, standard_trials, trial_spans

from ..limits import HIGHEST_RATE
from ..noise import make_key
from ..output import Size, TrialBlock, all_trains, gather
from .renewal import Sources, renewal_spikes


def sample_spikes(
    rates: ArrayLike | Sequence[ArrayLike],
    dt: float,
    units: int = 1,
    phi: float = 1.0,
    seed: int | str | None = None,
    threads: int | None = None,
    *,
    trials: pd.DataFrame | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Recording:
    """Spikes of `units` units that share `rates` [trial, step], in spikes/s, and are otherwise independent.

    `rates` may be a list of arrays of unequal length. Each rate holds for `dt` seconds. Intervals in rescaled
    time are gamma distributed with squared CV `phi`, so 1 is Poisson, and every train starts in equilibrium.
    `seed`, `threads`, `out` and `overwrite` are as in `simulate`.

    trials: a table with a row for each trial, such as its `coherence`, `choice` and `rt`. A trial's rates
        begin at its `start`, or else at its `stim_on`, which is 0 unless given. They must end within a step
        of any `stop`.

    >>> rec = ls.sample_spikes(np.full((100, 1000), 40.0), dt=0.001, units=10, phi=0.5, seed=1)
    >>> ramps = [np.linspace(40, 70, steps) for steps in (600, 850)]
    >>> table = pd.DataFrame({"choice": [1, 1], "rt": [0.6, 0.85]})
    >>> ls.sample_spikes(ramps, 0.001, trials=table).trials["stop"].tolist()
    [0.6, 0.85]
    """
    paths, steps, totals = _checked_rates(rates, dt)
    units, phi = _checked_units(units, phi)
    table = _trial_table(trials, steps, dt)
    start, stop = trial_spans(table, np.arange(len(table)))
    seed = resolve_seed(seed)
    key = make_key(seed)
    gains = np.ones(units)

    def block(part: slice) -> TrialBlock:
        rows = np.arange(part.start, part.stop)
        zeros = np.zeros_like(rows)
        begin = steps[part].cumsum() - steps[part]
        span = (zeros + start[part], zeros + np.minimum(stop[part], start[part] + _covered(steps[part], dt)))
        sources = Sources(rows, zeros, begin, *span, zeros + phi, zeros, zeros + units)
        some = paths[part]
        flat = np.asarray(np.concatenate(some) if isinstance(some, list) else some, np.float32).ravel()
        _check_range(flat)
        counts, times = renewal_spikes(key, flat, dt, sources, gains, units * totals[part].sum())
        return TrialBlock(len(rows), all_trains(part.start, [(counts.reshape(-1, units), times)]), {})

    attrs = {"seed": str(seed), "lipsim_version": __version__}
    tables = Recording.assemble(table, pd.DataFrame({"area": ["unknown"] * units, "target": -1}), attrs=attrs)
    return gather(tables, block, Size(units * totals, steps, 0), threads, out, overwrite, None)


def _covered(steps: np.ndarray, dt: float) -> np.ndarray:
    """The whole microseconds in so many steps."""
    return (steps * dt * 1e6 + 1e-6).astype(np.int64)


def _trial_table(trials: pd.DataFrame | None, steps: np.ndarray, dt: float) -> pd.DataFrame:
    """The user's table, checked, with the span that each trial's rates cover."""
    length = np.rint(steps * dt * 1e6) / 1e6
    if trials is None:
        return pd.DataFrame({"start": 0.0, "stop": length, "stim_on": 0.0})
    table = as_table(trials, "trials")
    if len(table) != len(steps):
        raise ValueError(
            f"There are rates for {len(steps):,} trials, but {len(table):,} rows; give one for each"
        )
    table = standard_trials(table.assign(stim_on=table.get("stim_on", 0.0)))
    table["start"] = table.get("start", table["stim_on"])
    end = (table["start"] + length).round(6)
    if (apart := (table.get("stop", end) - end).abs() > dt + 1e-6).any():
        row = apart.argmax()
        raise ValueError(
            f"Trial {row}'s rates end at {end[row]:g} s, but its stop is {table['stop'][row]:g} s; "
            "give rates from `start` to `stop`, or drop `stop`"
        )
    table["stop"] = np.fmin(table.get("stop", end), end)
    check_plausible(table, "outcome" in trials)
    return table


def _checked_units(units: int, phi: float) -> tuple[int, float]:
    try:
        population = LIP(units=units, phi=phi)
    except ValueError as error:
        raise ValueError(str(error).removeprefix("LIP: ")) from None
    if not population.units:
        raise ValueError("units is 0, but it must be at least 1")
    return population.units, float(population.phi)


def _checked_rates(
    rates: ArrayLike | Sequence[ArrayLike], dt: float
) -> tuple[np.ndarray | list[np.ndarray], np.ndarray, np.ndarray]:
    """The rates as arrays, and each trial's number of steps and expected count."""
    paths: np.ndarray | list[np.ndarray]
    if isinstance(rates, list | tuple) and rates:
        paths = [_numbers(path, 1) for path in rates]
        steps = np.array([len(path) for path in paths])
        totals = np.array([path.sum(dtype=float) for path in paths])
    else:
        paths = _numbers(rates, 2)
        steps = np.full(len(paths), paths.shape[1])
        totals = paths.sum(axis=1, dtype=np.result_type(paths, np.float32)).astype(float)
    if not isinstance(dt, numbers.Real) or not 1e-6 <= dt <= CLOCK_LIMIT / steps.max():
        raise ValueError(f"dt is {dt!r}; give it in seconds, with trials of at most {CLOCK_LIMIT:g} s")
    _check_range(totals / steps)  # Each block checks its own rates, on its own thread.
    return paths, steps, totals * dt


def _numbers(values: object, dimensions: int) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != dimensions or not array.size or array.dtype.kind not in "fiu":
        raise ValueError(
            "rates must be numbers shaped [trial, step], or a list with an array for each trial; "
            f"found {array.dtype} of shape {array.shape}"
        )
    return array


def _check_range(rates: np.ndarray) -> None:
    if rates.min() < 0:
        raise ValueError("Some rates are negative; clip them at zero with np.maximum(rates, 0)")
    if not rates.max() <= HIGHEST_RATE:
        raise ValueError(f"Rates must be in spikes/s, with no NaN, and at most {HIGHEST_RATE:g}")
