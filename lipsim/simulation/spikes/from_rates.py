"""`sample_spikes`: a Recording from the user's own rates."""

import numbers

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim import __version__
from lipsim._support.files import PathLike
from lipsim._support.seeds import resolve_seed
from lipsim.model import LIP
from lipsim.recording import Recording
from lipsim.recording.clock import CLOCK_LIMIT

from ..limits import HIGHEST_RATE
from ..noise import make_key
from ..output import Size, TrialBlock, all_trains, gather
from .renewal import Sources, renewal_spikes


def sample_spikes(
    rates: ArrayLike,
    dt: float,
    units: int = 1,
    phi: float = 1.0,
    seed: int | str | None = None,
    threads: int | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Recording:
    """Spikes of `units` units that share `rates` [trial, step], in spikes/s, and are otherwise independent.

    Each rate holds for `dt` seconds, from `stim_on` at 0. Intervals in rescaled time are gamma distributed
    with squared CV `phi`, so 1 is Poisson, and every train starts in equilibrium. `seed`, `threads`, `out`
    and `overwrite` are as in `simulate`.

    >>> rec = ls.sample_spikes(np.full((100, 1000), 40.0), dt=0.001, units=10, phi=0.5, seed=1)
    """
    paths, totals = _checked_rates(rates, dt)
    units, phi = _checked_units(units, phi)
    seed = resolve_seed(seed)
    (n, steps) = paths.shape
    key = make_key(seed)
    gains = np.ones(units)
    span = round(steps * dt * 1e6)

    def block(trials: slice) -> TrialBlock:
        rows = np.arange(trials.start, trials.stop)
        zeros = np.zeros_like(rows)
        begin = (rows - trials.start) * steps
        stop = zeros + min(span, int(steps * dt * 1e6 + 1e-6))
        sources = Sources(rows, zeros, begin, zeros, stop, zeros + phi, zeros, zeros + units)
        flat = paths[trials].astype(np.float32).ravel()
        _check_range(flat)
        counts, times = renewal_spikes(key, flat, dt, sources, gains, units * totals[trials].sum())
        return TrialBlock(len(rows), all_trains(trials.start, [(counts.reshape(-1, units), times)]), {})

    trials = pd.DataFrame({"start": np.zeros(n), "stop": span / 1e6, "stim_on": 0.0})
    attrs = {"seed": str(seed), "lipsim_version": __version__}
    tables = Recording.assemble(
        trials, pd.DataFrame({"area": ["unknown"] * units, "target": -1}), attrs=attrs
    )
    return gather(tables, block, Size(units * totals, np.full(n, steps), 0), threads, out, overwrite, None)


def _checked_units(units: int, phi: float) -> tuple[int, float]:
    try:
        population = LIP(units=units, phi=phi)
    except ValueError as error:
        raise ValueError(str(error).removeprefix("LIP: ")) from None
    if not population.units:
        raise ValueError("units is 0, but it must be at least 1")
    return population.units, float(population.phi)


def _checked_rates(rates: ArrayLike, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """The rates as an array, and each trial's expected count."""
    paths = np.asarray(rates)
    if paths.ndim != 2 or not paths.size or paths.dtype.kind not in "fiu":
        raise ValueError(
            f"rates must be numbers shaped [trial, step], not {paths.dtype} of shape {paths.shape}"
        )
    if not isinstance(dt, numbers.Real) or not 1e-6 <= dt <= CLOCK_LIMIT / paths.shape[1]:
        raise ValueError(f"dt is {dt!r}; give it in seconds, with trials of at most {CLOCK_LIMIT:g} s")
    totals = paths.sum(axis=1, dtype=np.result_type(paths, np.float32)).astype(float)
    _check_range(totals / paths.shape[1])  # Each block checks its own rates, on its own thread.
    return paths, totals * dt


def _check_range(rates: np.ndarray) -> None:
    if rates.min() < 0:
        raise ValueError("Some rates are negative; clip them at zero with np.maximum(rates, 0)")
    if not rates.max() <= HIGHEST_RATE:
        raise ValueError(f"Rates must be in spikes/s, with no NaN, and at most {HIGHEST_RATE:g}")
