"""What changes with the number of targets: accuracy, RT, and where the rate starts and ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._support.tables import Result
from lipsim.recording import Recording

from ..core.counting import Counts, Window, count
from ..core.decisions import decisions, each_group, levels, proportion, stack
from ..core.labels import any_labels
from ..core.needs import NotApplicable, require
from ..core.stimulus_events import trial_times


@dataclass(frozen=True, repr=False, eq=False)
class TargetNumber(Result):
    """Two tables, whose columns `…_change` give the difference from the fewest targets.

    behaviour: accuracy `p`, with Wilson's interval, and mean `rt`, for each `n_targets` and `coherence`.
    rates: `start`, `end` and `excursion` in spikes/s, for each area and `n_targets`. It is empty without
        spikes from units of known target on trials with an RT.
    """

    by: list[str]
    behaviour: pd.DataFrame
    rates: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self.behaviour

    def headline(self) -> str:
        rates = self.rates.to_string(index=False, float_format="{:.4g}".format)
        return "Effects of the number of targets" + (f"\n{rates}" if len(self.rates) else "")


@any_labels
def target_number(
    rec: Recording,
    by: str | Sequence[str] | None = None,
    *,
    start: Window = (0.1, 0.2),
    end: Window = (-0.07, -0.03),
) -> TargetNumber:
    """Behaviour, starting rate and end point for each value of `n_targets`, which is 2 where it is missing.

    start: the window after stim_on, just before the evidence arrives. Every choice counts.
    end: the window around the response, on choices of the unit's own target.

    RT is the mean of correct trials, and of all at zero coherence. Rates are means over units of each unit's
    mean. Only units seen with every number of targets count, if there are any, so that a change is not one of
    units. Errors are over whole trials.

    >>> target_number(rec).rates
    """
    require(rec.trials, "n_targets")
    times = trial_times(rec.trials)
    table = rec.trials.assign(n_targets=rec.trials["n_targets"].fillna(2).astype(int), rt=times["rt"])
    rec = Recording.assemble(table.assign(response=times["response"]), rec.units, rec.spikes)
    trials, groups = decisions(rec, by, "coherence", "choice")
    groups = [name for name in groups if name != "n_targets"]
    if "direction" in table:
        unknown = trials["correct"].isna() & (trials["coherence"] != 0) & table["direction"].notna()
        trials["correct"] = trials["correct"].mask(unknown, 1.0 * (table["choice"] == table["direction"]))
    if trials["correct"].isna().all():
        raise NotApplicable("Comparing numbers of targets needs the trial column `correct` or `direction`")
    trials = trials.assign(coherence=levels(trials["coherence"].abs()))
    behaviour = stack([(key, _behaviour(rows)) for key, rows in each_group(trials, groups)])
    rates = []
    if len(rec.spikes) and trials["rt"].notna().any() and times["stim_on"].notna().any():
        target = rec.units["target"].to_numpy()[rec.spikes.unit]
        own = table["choice"].to_numpy()[rec.spikes.trial] == target
        trains = pd.concat(
            [
                _trains(count(rec, "stim_on", start, None), target >= 0).assign(late=False),
                _trains(count(rec, "response", end, None), own).assign(late=True),
            ]
        )
        for key, rows in each_group(trials[trials["rt"].notna()], groups):
            mine = trains.join(rows["n_targets"], on="trial", how="inner").reset_index(drop=True)
            for area, members in mine.groupby(rec.units["area"].to_numpy()[mine["unit"]]):
                if members["late"].nunique() == 2 and len(found := _rates(members)):
                    rates.append(({"area": area} | key, found))
    return TargetNumber(groups, behaviour, stack(rates) if rates else pd.DataFrame())


def _behaviour(trials: pd.DataFrame) -> pd.DataFrame:
    cells = [trials["n_targets"], trials["coherence"]]
    scored = trials["correct"].groupby(cells)
    rt = trials["rt"].where((trials["correct"] == 1) | (trials["coherence"] == 0)).groupby(cells)
    table = pd.DataFrame({**proportion(scored.sum(), scored.count()), "rt": rt.mean(), "rt_se": rt.sem()})
    table = table.rename(columns={"se": "p_se"}).reset_index()
    return _with_changes(table, ["p", "rt"], table["coherence"])


def _with_changes(table: pd.DataFrame, names: list[str], match: pd.Series) -> pd.DataFrame:
    """Numbers of targets never share a trial, so their errors add in quadrature."""
    fewest = table["n_targets"] == table["n_targets"].min()
    base = table.where(fewest).groupby(match).transform("first").mask(fewest)
    for name in names:
        table[f"{name}_change"] = table[name] - base[name]
        table[f"{name}_change_se"] = np.hypot(table[f"{name}_se"], base[f"{name}_se"])
    return table


def _trains(counts: Counts, keep: np.ndarray) -> pd.DataFrame:
    keep = keep & counts.valid[:, 0]
    rate = counts.values[keep, 0] / counts.width
    return pd.DataFrame({"trial": counts.trial[keep], "unit": counts.unit[keep], "rate": rate})


def _rates(trains: pd.DataFrame) -> pd.DataFrame:
    size = trains.groupby(["unit", "n_targets", "late"])["rate"].transform("size")
    trains = trains.assign(size=size)[size > 1]
    trains = trains[trains.groupby(["unit", "n_targets"])["late"].transform("nunique") == 2]
    shared = trains.groupby("unit")["n_targets"].transform("nunique") == trains["n_targets"].nunique()
    rows = []
    for targets, mine in (trains[shared] if shared.any() else trains).groupby("n_targets"):
        units, size, late = mine["unit"].nunique(), mine["size"], mine["late"].astype(float)
        residual = mine["rate"] - mine.groupby(["unit", "late"])["rate"].transform("mean")
        row = {"n_targets": targets, "units": units, "trials": mine["trial"].nunique()}
        for name, sign in (("start", 1 - late), ("end", late), ("excursion", 2 * late - 1)):
            errors = (sign * residual / np.sqrt(size * (size - 1))).groupby(mine["trial"]).sum()
            row[name] = (sign * mine["rate"] / size).sum() / units
            row[f"{name}_se"] = np.linalg.norm(errors) / units
        rows.append(row)
    table = pd.DataFrame(rows)
    return _with_changes(table, ["start", "end", "excursion"], pd.Series(0, table.index)) if rows else table
