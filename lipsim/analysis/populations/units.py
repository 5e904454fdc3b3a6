"""A row, and a picture, for each unit."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._numerics.labels import chunks
from lipsim._support.messages import plural
from lipsim._support.tables import Result
from lipsim.recording import Recording
from lipsim.recording.queries import selected

from ..core.censoring import alignment
from ..core.conditions import condition_names, signed_evidence
from ..core.counting import CountBlock, single_bin
from ..core.drift import steady_stretches
from ..core.grouping import (
    TARGET_FOLD,
    group_trains,
    half_remain,
    known_columns,
    ratio,
    set_aside,
    tally,
)
from ..core.memory import remembering
from ..core.needs import Columns, NotApplicable, require_spikes
from ..core.results import beside
from ..core.windows import Window, check_window, finest_width, possible_width
from ..firing.discrimination import choice_probability
from ..firing.rates import PSTH, buildup, psth
from ..variance.duplicates import shared_spikes
from ..variance.epochs import early_counts, trend
from ..variance.rate_variance import varce
from .targets import infer_targets, late_counts

MOST_SHOWN = 120
_RASTER_TRIALS = 30
_MEASURED = (
    *("cp", "cp_se", "evidence_slope", "evidence_slope_se", "buildup", "buildup_se"),
    *("phi", "varce_slope", "drifting", "shares_with"),
)


def unit_table(rec: Recording, *, within: Columns = None) -> pd.DataFrame:
    """The recording's table of units, with a summary of each. What the recording cannot tell is NaN.

    target, target_inferred: as `infer_targets` gives them.
    trials, first_trial, last_trial: the trials on which it was held, as rows of `rec.trials`.
    rate: over all of the recorded time, in spikes/s.
    cp: its choice probability in the last 0.2 s of the decision, toward a target that other trials found.
    evidence_slope: of its rate from 0.2 to 0.4 s against the signed stimulus, positive toward choice 1.
    buildup: before choices of its target, as in `buildup`. These three have standard errors, in `_se`.
    phi, varce_slope: φ, and the rise of VarCE in spikes² a second, as in `early_motion`.
    drifting: whether its rate changes over the session.
    shares_with: the units whose spikes it shares, as text such as "3, 9".

    `within` names the conditions, as in `varce`. A column of yours with one of these names gets the prefix by_.

    >>> unit_table(rec.select(units=[0, 1]))["trials"].tolist()
    [600, 600]
    """
    require_spikes(rec)
    within = condition_names(rec.trials) if within is None else known_columns(rec, within)
    given = rec.units
    rec = remembering(rec)
    with suppress(NotApplicable):
        rec = infer_targets(rec)
    rec = set_aside(rec)
    table = _held(rec)
    table.insert(0, "target_inferred", rec.units.get("target_inferred", False))
    # In this order, a measure's bins are often sums of those before it.
    measures: dict[tuple[str, ...], Callable[[Recording, list[str]], pd.DataFrame]] = {
        ("phi", "varce_slope"): _variability,
        ("drifting",): _drift,
        ("cp", "cp_se"): _choice_probability,
        ("buildup", "buildup_se"): _buildup,
        ("evidence_slope", "evidence_slope_se"): _evidence_slope,
        ("shares_with",): _partners,
    }
    table = table.reindex(columns=[*table, *_MEASURED])
    for names, measure in measures.items():
        with suppress(NotApplicable):
            table[list(names)] = measure(rec, within).reindex(table.index)
    own = given.drop(columns=["target_inferred", *given.filter(regex=f"^{TARGET_FOLD}_")], errors="ignore")
    return beside(own.assign(target=rec.units["target"]), table).rename_axis("unit")


def _held(rec: Recording) -> pd.DataFrame:
    spikes = rec.spikes
    units = len(rec.units)
    first = np.full(units, len(rec.trials), np.int32)
    last = np.full(units, -1, np.int32)
    np.minimum.at(first, spikes.unit, spikes.trial)
    np.maximum.at(last, spikes.unit, spikes.trial)
    total = spikes.count
    length = (rec.trials["stop"] - rec.trials["start"]).to_numpy()
    exposure = np.zeros(units)
    for rows in chunks(len(spikes)):
        each = length.take(spikes.trial[rows]) if spikes.signal is None else spikes.signal.count[rows]
        exposure += np.bincount(spikes.unit[rows], each, units)
    if spikes.signal is not None:
        total = np.add.reduceat(spikes.signal.values, spikes.signal.offsets[:-1], dtype=float)
    held = {"trials": tally(spikes.unit, units), "first_trial": np.minimum(first, last), "last_trial": last}
    rate = ratio(tally(spikes.unit, units, total), exposure)
    return pd.DataFrame(held, dtype=np.int64).assign(rate=rate)


def _choice_probability(rec: Recording, within: list[str]) -> pd.DataFrame:
    result = choice_probability(late_counts(rec, 0.2, 1), by="unit", within=within)
    return result.to_frame().set_index("unit")[["cp", "se"]]


def _evidence_slope(rec: Recording, within: list[str]) -> pd.DataFrame:
    """Least squares for each unit, with an error that lets the variance differ between trials."""
    counts = single_bin(rec, "stim_on", (0.2, 0.2 + possible_width(rec, 0.2)), None, "default", "default")
    evidence = signed_evidence(rec.trials).to_numpy()
    units = len(rec.units)

    def totals(terms: Callable[..., list[np.ndarray]]) -> np.ndarray:
        """Each unit's sums of terms(x, y, unit) over its trials."""

        def sums(block: CountBlock) -> list[np.ndarray]:
            x = evidence.take(counts.trial[block.rows])
            used = np.flatnonzero((block.last > block.first) & ~np.isnan(x))
            unit = counts.unit[block.rows][used].astype(np.int64)
            found = terms(x[used], block.values[used, 0] / counts.width, unit)
            return [np.bincount(unit, term, units) for term in found]

        return np.sum(list(counts.mapped(sums)), axis=0)

    n, *sums = totals(lambda x, y, _: [np.ones(len(x)), x, y])
    x0, y0 = ratio(np.array(sums), n)
    spread, overlap = totals(lambda x, y, u: [(x - x0[u]) ** 2, (x - x0[u]) * (y - y0[u])])
    spread = spread.round(12)
    slope = ratio(overlap, spread)
    (scatter,) = totals(lambda x, y, u: [((x - x0[u]) * (y - y0[u] - slope[u] * (x - x0[u]))) ** 2])
    return pd.DataFrame({"slope": slope, "se": ratio(np.sqrt(scatter * ratio(n, n - 2)), spread)})


def _buildup(rec: Recording, within: list[str]) -> pd.DataFrame:
    table = buildup(rec, by=["unit", "side"], width=possible_width(rec, 0.02), until="stimulus").to_frame()
    return table.query("side == 'Tin'").set_index("unit")[["slope", "se"]]


def _variability(rec: Recording, within: list[str]) -> pd.DataFrame:
    counts = early_counts(rec, width=possible_width(rec, 0.06))[0]
    result = varce(counts, "empirical", by="unit", within=within, bootstrap=0, seed=0)
    slope = trend(result.time, result.varce, half_remain(result.n) & ~np.isnan(result.varce))[1]
    return pd.DataFrame({"phi": result.phi}).assign(slope=pd.Series(slope, result.groups["unit"]))


def _drift(rec: Recording, within: list[str]) -> pd.DataFrame:
    return pd.DataFrame(steady_stretches(late_counts(rec, 0.1, 4), group_trains(rec, ["unit", *within]))[0])


def _partners(rec: Recording, within: list[str]) -> pd.DataFrame:
    pairs = shared_spikes(rec)[["unit", "other"]].to_numpy()
    partners: list[list[int]] = [[] for _ in range(len(rec.units))]
    for unit, other in sorted([*pairs.tolist(), *pairs[:, ::-1].tolist()]):
        partners[unit].append(other)
    return pd.DataFrame([", ".join(map(str, others)) for others in partners])


@dataclass(frozen=True, repr=False, eq=False)
class ContactSheet(Result):
    """The `rates` of some `units`, for each choice, and the `spikes` of up to 30 of each one's trials.

    `spikes` has the `unit`, the `row` in its raster as a share of the rows, the `choice` and the `time`. It is
    empty without spike times.
    """

    window: Window
    units: pd.DataFrame
    rates: PSTH
    spikes: pd.DataFrame

    def headline(self) -> str:
        return f"Rasters and rates of {plural(len(self.units), 'unit')}, aligned to {self.rates.align}"

    def to_frame(self) -> pd.DataFrame:
        return self.rates.to_frame()


def contact_sheet(
    rec: Recording, units: str | ArrayLike | None = None, align: str = "stim_on", window: Window = (-0.1, 0.9)
) -> ContactSheet:
    """Each unit's raster and mean rates, to look through many units at once.

    units: a query or rows, as in `Recording.select`. A sheet holds at most 120.

    Rasters are sorted by choice and RT, and are not censored. Rates are censored as in `psth`.

    >>> ax = ls.plot.contact_sheet(contact_sheet(rec, range(12)), ls.plot.figure()[1])
    """
    zero, _ = alignment(rec, align, None, None)
    window = check_window(window)
    keep = selected(rec.units, units, "unit")
    if not 0 < keep.sum() <= MOST_SHOWN:
        raise ValueError(
            f"A sheet holds 1 to {MOST_SHOWN} units, not {keep.sum():,}; give units=range({MOST_SHOWN})"
        )
    choice = rec.trials.get("choice", pd.Series(-1, rec.trials.index))
    shown = Recording.assemble(
        rec.trials.assign(choice=choice), rec.units[["area"]].assign(target=-1), rec.spikes
    )
    shown = shown if keep.all() else shown.select(units=keep)
    rates = psth(shown, by=["unit", "choice"], align=align, window=window, width=possible_width(rec, 0.05))
    rates.groups["unit"] = np.flatnonzero(keep)[rates.groups["unit"]]
    spikes = _rasters(shown, zero, window)
    return ContactSheet(
        window, rec.units[keep], rates, spikes.assign(unit=np.flatnonzero(keep)[spikes["unit"]])
    )


def _rasters(rec: Recording, zero: np.ndarray, window: Window) -> pd.DataFrame:
    """The spikes of each unit's trials, evenly spaced through its session."""
    timed = np.isfinite(zero) & (finest_width(rec) == 0)
    step = np.ceil(tally(rec.spikes.unit, len(rec.units), timed[rec.spikes.trial]) / _RASTER_TRIALS).astype(
        int
    )
    seen = np.zeros(len(rec.units), np.int64)
    chosen = []
    for part in chunks(len(rec.spikes)):
        rows = part.start + np.flatnonzero(timed[rec.spikes.trial[part]])
        unit = rec.spikes.unit[rows]
        chosen.append(rows[(seen[unit] + pd.Series(unit).groupby(unit).cumcount()) % step[unit] == 0])
        seen += np.bincount(unit, minlength=len(seen))
    rows = np.concatenate(chosen)
    trains = pd.DataFrame({"unit": rec.spikes.unit[rows], "trial": rec.spikes.trial[rows]}, rows)
    trains = trains.join(rec.trials.filter(["choice", "rt"]), on="trial")
    each = trains.sort_values(list(trains.filter(["choice", "rt"]))).groupby("unit")["trial"]
    trains["row"] = each.cumcount() / each.transform("size")
    read = rec.spikes.take_rows(trains.index.to_numpy())
    spikes = trains.iloc[np.repeat(np.arange(len(trains)), read.count)]
    spikes = spikes.assign(time=(read.values - zero[spikes["trial"]]) / 1e6)
    inside = spikes["time"].between(*window, inclusive="left")
    return spikes.loc[inside, ["unit", "row", "choice", "time"]].reset_index(drop=True)
