"""What changes with the number of targets: accuracy, RT, and where the rate starts and ends."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import as_text, proportions
from lipsim.recording import Recording

from ..core.conditions import levels
from ..core.counting import Counts, count
from ..core.decisions import decisions
from ..core.needs import Columns, NotApplicable, require
from ..core.results import GroupedTables, by_group
from ..core.stimulus_events import trial_times
from ..core.windows import Window


@dataclass(frozen=True, repr=False, eq=False)
class TargetNumber(GroupedTables):
    """Two tables, whose columns `…_change` give the difference from the fewest targets.

    behaviour: accuracy `p`, with Wilson's interval, and mean `rt`, for each `n_targets` and `coherence`.
    rates: `start`, `end` and `excursion` in spikes/s, for each area and `n_targets`. It is empty without
        spikes from units of known target on trials with an RT.
    """

    behaviour: pd.DataFrame
    rates: pd.DataFrame

    def headline(self) -> str:
        return "Effects of the number of targets" + (f"\n{as_text(self.rates)}" if len(self.rates) else "")


def target_number(
    rec: Recording, *, by: Columns = None, start: Window = (0.1, 0.2), end: Window = (-0.07, -0.03)
) -> TargetNumber:
    """Behaviour, starting rate and end point for each value of `n_targets`, which is 2 where it is missing.

    start: the window after stim_on, just before the evidence arrives. Every choice counts.
    end: the window around the response, on choices of the unit's own target.

    RT is the mean of correct trials, and of all at zero coherence. Rates are means over units of each unit's
    mean. Only units seen with every number of targets count, if there are any, so that a change is not one of
    units. Errors are over whole trials.

    >>> both = ls.simulate(ls.preset("four-choice", targets=[2, 4]), 100, seed=1)
    >>> target_number(both).rates.query("area == 'LIP'")["n_targets"].tolist()
    [2, 4]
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
    trains = pd.DataFrame(columns=["trial", "unit"], dtype=int)
    if len(rec.spikes) and trials["rt"].notna().any() and times["stim_on"].notna().any():
        target = rec.units["target"].to_numpy()[rec.spikes.unit]
        own = table["choice"].to_numpy()[rec.spikes.trial] == target
        early = _trains(count(rec, "stim_on", start, None), target >= 0).assign(late=False)
        trains = pd.concat([early, _trains(count(rec, "response", end, None), own).assign(late=True)])

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        timed = trains.join(rows.dropna(subset="rt")["n_targets"], on="trial", how="inner").reset_index(
            drop=True
        )
        areas = timed.groupby(rec.units["area"].to_numpy()[timed["unit"]])
        rates = [_rates(part).assign(area=area) for area, part in areas if part["late"].nunique() == 2]
        return [_behaviour(rows), pd.concat([pd.DataFrame(), *(each for each in rates if len(each))])]

    names, (behaviour, rates) = by_group(trials, groups, analyse)
    return TargetNumber(
        names, behaviour, rates.set_index("area").reset_index() if len(rates) else pd.DataFrame()
    )


def _behaviour(trials: pd.DataFrame) -> pd.DataFrame:
    cells = [trials["n_targets"], trials["coherence"]]
    rt = trials["rt"].where((trials["correct"] == 1) | (trials["coherence"] == 0)).groupby(cells)
    table = proportions(trials["correct"], cells).rename(columns={"se": "p_se"})
    table[["rt", "rt_se"]] = rt.agg(["mean", "sem"]).to_numpy()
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
    for targets, own in (trains[shared] if shared.any() else trains).groupby("n_targets"):
        units = own["unit"].nunique()
        size = own["size"]
        late = own["late"].astype(float)
        residual = own["rate"] - own.groupby(["unit", "late"])["rate"].transform("mean")
        row = {"n_targets": targets, "units": units, "trials": own["trial"].nunique()}
        for name, sign in (("start", 1 - late), ("end", late), ("excursion", 2 * late - 1)):
            errors = (sign * residual / np.sqrt(size * (size - 1))).groupby(own["trial"]).sum()
            row[name] = (sign * own["rate"] / size).sum() / units
            row[f"{name}_se"] = np.linalg.norm(errors) / units
        rows.append(row)
    table = pd.DataFrame(rows)
    return _with_changes(table, ["start", "end", "excursion"], pd.Series(0, table.index)) if rows else table
