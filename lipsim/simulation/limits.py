"""Refuse, before any work, a simulation that could not finish."""

import math

import numpy as np

from lipsim._support.files import PathLike
from lipsim._support.resources import check_disk, check_memory
from lipsim.model import MT, Model
from lipsim.recording.storage.writer import stored_size

HIGHEST_RATE = 1e5
"""Spikes/s. No neuron comes near it, but a pool that stands in for many may."""

_LARGEST_VALUE = 1e12  # Kernels use float32, in which the product of three such values is still finite.
_RATES = {
    "neurons": ("baseline", "dip", "offset_sd", "rest", "transient", "state_gap", "private_sd", "shared_sd"),
    "evidence": ("baseline", "spontaneous", "preferred_gain", "null_gain", "transient"),
}


def check_values(model: Model) -> None:
    """Refuse parameters that would overflow, or fire without end."""
    values = model.parameters()
    if table := model.neurons and model.neurons.table:
        for name in ("baseline", "gain", "private_sd", "shared_sd", "trial_gain_sd", "course"):
            values[f"neurons.table.{name}"] = np.abs(getattr(table, name) or 0).max()
    for name, value in values.items():
        part, *_, field = name.partition("[")[0].split(".")
        is_rate = field in _RATES.get(part, ())
        most = HIGHEST_RATE if is_rate else _LARGEST_VALUE
        if abs(value) > most:
            unit = " spikes/s" if is_rate else " in size"
            raise ValueError(
                f"{name} is {value:g}, but a simulation takes at most {most:g}{unit}; check its unit"
            )


def check_rates(rates: np.ndarray) -> None:
    if not rates.max() <= HIGHEST_RATE:
        raise ValueError(
            f"LIP's rate reaches {rates.max():g} spikes/s, and the limit is {HIGHEST_RATE:g}; "
            "make its gain, urgency or noise smaller"
        )


def stored_units(model: Model) -> int:
    return model.evidence.units + (model.neurons.units if model.neurons else 0)


def spikes_per_second(model: Model) -> float:
    """Of all stored units together, roughly. The model has no `By`."""
    mt = model.evidence
    lip = model.neurons
    # The transient's spikes are counted as if a trial lasted a second.
    total = mt.units * (mt.baseline + math.e * mt.transient * mt.transient_time) if isinstance(mt, MT) else 0
    if not lip:
        return total
    units = lip.table or lip
    # Under the floor at zero, a fluctuation adds up to 0.4 SD to the mean.
    noise = np.hypot(units.private_sd or lip.private_sd, units.shared_sd or lip.shared_sd)
    course = np.mean(lip.table.course, axis=1) if lip.table and lip.table.course else 0
    level = np.add(units.baseline, course)
    rates = np.maximum(level + 0.1 * np.abs(units.gain), np.maximum(0.4 * noise, lip.rest))
    return total + lip.units * float(rates.mean())


def check_least_size(model: Model, trials: int, truth: bool, dt: float, out: PathLike | None) -> None:
    """Refuse what would not fit even if every decision took no time, since deciding can take minutes."""
    least = math.inf
    for variant in model.variants():
        task = variant.task
        span = task.before + min(
            variant.decision.shortest_non_decision + task.after, task.deadline or math.inf
        )
        latent = task.n_targets / dt if truth and variant.neurons and not variant.neurons.table else 0
        least = min(least, span * (spikes_per_second(variant) + latent))
    check_size(trials * stored_units(model), trials * least, out)


def check_size(trains: int, values: float, out: PathLike | None) -> None:
    """Refuse so many trains, and spikes or latent values, if they would not fit in memory or in the file `out`."""
    size = stored_size(trains, values)
    if out is not None:
        check_disk(size, out, "free some space, or ask for fewer trials or units")
    else:  # Joining the blocks needs room for a second copy.
        check_memory(
            2 * size,
            "This recording",
            "ask for fewer trials or units, or stream it with out= (--keep in a sweep)",
        )
