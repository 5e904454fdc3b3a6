"""`twin`: a synthetic recording with a real one's design."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim import __version__
from lipsim._support.seeds import new_seed, resolve_seed
from lipsim.model import LIP, Mechanism
from lipsim.recording import Recording, Spikes
from lipsim.recording.ragged import run_positions

from ..fitting.results import Fit
from ..likelihoods.checks import check_steady
from .behaviour import PathBank, Paths, behaviour_groups, decided, fit_behaviour, join_paths, priors, walk
from .fitting import Study, rival
from .neurons import Trains, fire
from .sensory import sensory_spikes

_NOT_TWINNED = ["confidence", "clock_zero", "go"]


def twin(
    rec: Recording,
    mechanism: str | Mechanism = "diffusion",
    *,
    by: str | Sequence[str] | None = None,
    noise_time: float = 0.02,
    seed: int | str | None = None,
) -> Recording:
    """A synthetic Recording with this one's conditions, units and recorded trains, made by a known mechanism.

    A diffusion with a collapsing bound is fitted to the choices and RTs, which are then simulated anew. Unit u
    fires at baselineᵤ + offset + gainᵤ·signal(t − latency), as in `LIP`, plus a time course that is the same
    on every trial. Its baseline, gain, φ and offset SD are fitted under this mechanism, and are in `units` as
    `twin_baseline` and so on. MT units keep their mean rate at each coherence, and their Fano factor.
    Trials that ended in neither a choice nor a timeout stay as they were, and show no signal.

    mechanism, noise_time: as in `LIP`.
    by: trial columns whose levels each get their own diffusion; by default `subject` and `prior`, if present.
        A prior that varies within a level biases each trial in proportion to its log odds.

    >>> stepping = ls.twin(rec.select(units=[64, 65]), "step", seed=1)
    >>> len(stepping.trials) == len(rec.trials)
    True
    """
    check_recording(rec)
    neurons = rival(mechanism, noise_time)
    seed = resolve_seed(seed)
    random = np.random.default_rng(seed)
    units = rec.units.copy()
    areas = []
    deciding = ~sensory(rec)
    if deciding[rec.spikes.unit].any():
        part = rec.select(units=deciding)
        study = Study(part, by, random)
        trials, paths = _behave(rec.trials, study.group, study.fits, neurons, random)
        bank = PathBank(study.decisions, neurons, random)
        fitted = study.fit_units(bank, random)
        trains = Trains.of(Recording.assemble(trials, part.units, part.spikes), study.pool, study.group)
        population = study.with_approach(fitted.population, bank, random)
        areas.append((deciding, fire(population, trains, paths, random)))
        for name, values in fitted.columns().items():
            units[f"twin_{name}"] = pd.Series(values, np.flatnonzero(deciding))
    else:
        group, labels = behaviour_groups(rec.trials, by)
        fits = [fit_behaviour(rec.trials[group == number]) for number in range(len(labels))]
        trials, _ = _behave(rec.trials, group, fits, neurons, random)
    if not deciding[rec.spikes.unit].all():
        areas.append((~deciding, sensory_spikes(rec.select(units=~deciding), trials, random)))
    attrs = {"twin": str(mechanism), "seed": str(seed), "lipsim_version": __version__}
    return Recording.assemble(trials, units, _merged(rec.spikes, areas), attrs=attrs)


def check_recording(rec: Recording) -> None:
    if not isinstance(rec, Recording):
        raise ValueError(f"Twins are made of a Recording, not of {type(rec).__name__}; see lipsim.load")
    check_steady(rec)


def sensory(rec: Recording) -> np.ndarray:
    """Which units show the stimulus rather than the decision."""
    return (rec.units["area"] == "MT").to_numpy(bool)


def _behave(
    real: pd.DataFrame, group: np.ndarray, fits: list[Fit], neurons: LIP, random: Generator
) -> tuple[pd.DataFrame, Paths]:
    """The real trials with new choices and RTs, and what each shows."""
    trials = real.drop(columns=_NOT_TWINNED, errors="ignore")
    coherence = real["coherence"].to_numpy()
    anew = decided(real) | ((real["outcome"] == "timeout").to_numpy() & ~np.isnan(coherence))
    if "stim_on" in real and "stop" in real:  # Without an onset, nothing places the new response in the span.
        anew &= real["stim_on"].notna().to_numpy() | real["stop"].isna().to_numpy()
    rows = [np.flatnonzero(anew & (group == number)) for number in range(len(fits))]
    runs = [
        walk(fit.model, neurons, coherence[each], new_seed(random), priors(real)[each])
        for fit, each in zip(fits, rows, strict=True)
    ]
    order = np.concatenate(rows)
    new = pd.concat([run[0] for run in runs]).set_axis(order)
    old = real.iloc[order]
    if "correct" in real:  # At 0% coherence, the same target is rewarded.
        known = old["correct"].notna() & (old["coherence"] == 0) & new["correct"].notna()
        new.loc[known, "correct"] = ((new["choice"] == old["choice"]) == (old["correct"] == 1))[known] * 1.0
    onset = old["stim_on"] if "stim_on" in old else pd.Series(0.0, order)
    # The simulated stimulus goes off at the response or the deadline. A timeout is recorded until then.
    new["response"] = onset + new["rt"]
    new["stim_off"] += onset
    if "stop" in old:
        after = old["stop"] - onset - old["rt"]
        new["stop"] = new["stim_off"] + after.fillna(after.median()) * new["rt"].notna()
        new["stop"] = new["stop"].clip(lower=old.get("start"))
    results = ["choice", "correct", "outcome", "rt", "response", "stim_off", "stop"]
    for name in trials.columns.intersection(results):
        values = new[name].round(6) if new[name].dtype.kind == "f" else new[name]
        trials.loc[order, name] = values.astype(trials[name].dtype)
    blank = Paths(np.zeros((1, 2), np.float32), np.zeros(1, np.int64), np.ones(1, np.int64), np.ones(1))
    paths = join_paths([*(run[1] for run in runs), blank])
    place = np.full(len(real), len(order))
    place[order] = np.arange(len(order))
    return trials, Paths(paths.values, *(values[place] for values in paths[1:]))


def _merged(real: Spikes, areas: list[tuple[np.ndarray, Spikes]]) -> Spikes:
    """The real trains, with the spikes made for each set of units."""
    count = np.zeros(len(real), np.int32)
    for units, spikes in areas:
        count[units[real.unit]] = spikes.count
    begin = count.cumsum(dtype=np.int64) - count
    times = np.empty(count.sum(dtype=np.int64), np.int32)
    for units, spikes in areas:
        times[run_positions(begin[units[real.unit]], spikes.count)] = spikes.values
    return Spikes(real.trial, real.unit, count, times)
