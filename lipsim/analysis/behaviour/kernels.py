"""The psychophysical kernel: the weight that the choice gives to each moment's evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lipsim._numerics.estimates import Coefficients, as_text, estimate_row
from lipsim._numerics.glm import logistic_regression
from lipsim.recording import Recording

from ..core.conditions import levels
from ..core.curve_fit import Observed, fit_curve
from ..core.grouping import each_group
from ..core.needs import Columns, NotApplicable
from ..core.results import GroupedTables, by_group
from ..core.stimulus_events import (
    best_cutoff,
    binary_choices,
    check_non_decision,
    trial_times,
    valued_events,
    with_leads,
)
from ..core.windows import Window, check_window

MOST_BINS = 200
_FEW_EVENTS = 12  # Up to this many in a trial are weighed one by one.
_USUAL_BINS = 8
_FEWEST_TRIALS = 20  # With fewer, a logistic weight and its error are both biased.


@dataclass(frozen=True, repr=False, eq=False)
class Kernel(GroupedTables):
    """`table` has the `weight`, in nats per unit of evidence, and its `se` and trials `n`, along `per`.

    `params` summarises each group's weights as level·exp(growth·t), with t from their middle. `growth` is per
    second or per event: 0 for perfect integration, the leak of a leaky one, and negative for primacy.
    Its `non_decision` is the one that was used, or NaN without RTs.
    """

    events: str
    per: str
    align: str
    table: pd.DataFrame
    params: pd.DataFrame

    def headline(self) -> str:
        return f"Psychophysical kernel of {self.events}, aligned to {self.align}\n{as_text(self.params)}"


def kernel(
    rec: Recording,
    *,
    by: Columns = None,
    events: str | None = None,
    per: str | None = None,
    align: str = "stim_on",
    window: Window | None = None,
    width: float | None = None,
    non_decision: float | None = None,
) -> Kernel:
    """Logistic regression of the choice on the evidence in each bin, with `coherence` held constant.

    events: the table of evidence, by default the only one with a `value`. An event adds value × duration,
        spread over its `duration`; without one it is an impulse, but a sample in the table "evidence" lasts
        until the next. Trials with an infinite value are left out.
    per: "time" for bins of `width` seconds in `window`, or "event" for the first, second, … event. The default
        is "event" if there is no coherence and no trial has over 12.
    align: "stim_on" or "stim_off".
    non_decision: on trials with an RT, a bin counts only if it starts this long before the response. None
        finds for each group the time, up to 1 s, beyond which the evidence tells no more about the choice.

    Where the experimenter ends the stimulus, all bins are fitted together. Noise and leak change a trial's
    whole sensitivity with its duration, which would tilt the kernel; so a smooth gain is fitted for that, and
    weights are those of a trial of median duration. Where the subject ends it, the RT depends on the evidence;
    each bin is then fitted alone, on the trials still undecided. A bin without enough evidence is NaN.

    >>> noisy = ls.simulate(ls.preset("fluctuations").replace({"neurons": None}), 1000, seed=1)
    >>> kernel(noisy, width=0.2).table["time"].tolist()
    [0.1, 0.3, 0.5, 0.7]
    """
    check_non_decision(non_decision)
    if align not in ("stim_on", "stim_off") or per not in (None, "time", "event"):
        raise ValueError(
            f'align is "stim_on" or "stim_off", and per "time" or "event", not {align!r}, {per!r}'
        )
    name, table = valued_events(rec, events)
    trials, groups = binary_choices(rec, by)
    times = trial_times(rec.trials)
    sizes = np.bincount(table["trial"], minlength=len(rec.trials))
    self_paced = bool(times["rt"].notna().any())
    if self_paced and align == "stim_off":
        raise ValueError("Evidence before a response shows the bound, not a weight; align to stim_on")
    if per is None:
        few = sizes.max() <= _FEW_EVENTS and "coherence" not in trials and not self_paced
        per = "event" if few and window is None and width is None else "time"
    if per == "event" and (window is not None or width is not None):
        raise ValueError('window and width are in seconds; drop them, or use per="time"')
    decisive = np.isinf(table["value"])
    keep = ~trials.index.isin(table["trial"][decisive])
    table = table.assign(value=table["value"].mask(decisive, 0))
    late = pd.Series(non_decision if self_paced else np.nan, rec.trials.index, float)
    if self_paced and non_decision is None:
        table = with_leads(table, times)
        for _, rows in each_group(trials[keep], groups):
            late[rows.index] = _non_decision(table, rows)
    if per == "event":
        position, evidence, usable, length = _per_event(table, times, align, late)
    else:
        position, evidence, usable, length = _per_time(name, table, times, align, window, width, late)
    keep &= length[trials.index] > 0
    if "coherence" in trials:
        keep &= trials["coherence"].notna().to_numpy()
    if not keep.any():
        raise NotApplicable("No trial with a choice has finite evidence and a known time for the stimulus")

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        choice = rows["choice"].to_numpy(float)
        strength = _strength(rows, self_paced)
        n = usable[rows.index].sum(axis=0)
        if self_paced:
            fit = _fit_apart(choice, evidence[rows.index, :-1], usable[rows.index], strength)
        else:
            fit = _fit_together(choice, evidence[rows.index], length[rows.index], strength)
        known = np.isfinite(fit.errors) & (n >= _FEWEST_TRIALS)
        weight, se = np.where(known, [fit.values, fit.errors], np.nan)
        trend = _trend(position, weight, fit.covariance)
        trend |= {"non_decision": late[rows.index[0]], "n": len(rows)}
        return [pd.DataFrame({per: position, "weight": weight, "se": se, "n": n}), pd.DataFrame([trend])]

    names, tables = by_group(trials[keep], groups, analyse)
    return Kernel(names, name, per, align, *tables)


# Both ways of binning return the bins' positions; the evidence [trial, bin], with a last column for all that
# falls outside the bins; whether each bin could affect the choice [trial, bin]; and each trial's length.
Binned = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def _per_event(events: pd.DataFrame, times: pd.DataFrame, align: str, late: pd.Series) -> Binned:
    trial = events["trial"].to_numpy()
    order = events["order"].to_numpy()
    sizes = np.bincount(trial, minlength=len(times))
    bins = _checked(sizes.max())
    place = order if align == "stim_on" else order + bins - sizes[trial]
    evidence = np.zeros((len(times), bins + 1))
    usable = np.zeros((len(times), bins), bool)
    evidence[trial, place] = events["value"]
    latest = (times["response"] - late).where(times["rt"].notna()).to_numpy()
    usable[trial, place] = ~(events["time"] > latest[trial])
    return np.arange(bins) + (1 if align == "stim_on" else -bins), evidence, usable, sizes


def _per_time(
    name: str,
    events: pd.DataFrame,
    times: pd.DataFrame,
    align: str,
    window: Window | None,
    width: float | None,
    late: pd.Series | float,
) -> Binned:
    if times["stim_on"].isna().all() or times["stim_off"].isna().all():
        raise NotApplicable("A kernel in time needs `stim_on`, and one of `stim_off`, `duration` and `rt`")
    length = (times["stim_off"] - times["stim_on"]).fillna(0).to_numpy().round(6)
    events = events[length[events["trial"]] > 0]
    trial = events["trial"].to_numpy()
    value = events["value"].to_numpy()
    shift = length * (align == "stim_off")
    begin = (events["time"].to_numpy() - times["stim_on"].to_numpy()[trial]).round(6)
    lasts = np.zeros(len(events))
    if "duration" in events:
        lasts = events["duration"].fillna(0).to_numpy(float)
    elif name == "evidence":
        lasts = np.where(np.diff(trial, append=-1) == 0, np.diff(begin, append=0), np.inf)
    impulse = (lasts == 0) & (begin >= 0) & (begin <= length[trial])
    begin, end = (time.clip(0, length[trial]) - shift[trial] for time in (begin, begin + lasts))
    deciding = np.fmin(length, (times["rt"] - late).to_numpy())
    reach = np.quantile(deciding[length > 0], 0.9)
    edges = _edges(begin, end, reach, align, window, width)
    bins = len(edges) - 1
    width = edges[1] - edges[0]

    def add(slot: np.ndarray, amount: np.ndarray) -> np.ndarray:
        return np.bincount(trial * (bins + 2) + slot, amount, len(times) * (bins + 2)).reshape(-1, bins + 2)

    # A change of level counts in part in its own bin, and wholly in the later ones.
    evidence = np.zeros((len(times), bins + 2))
    for time, change in ((begin, value * (end > begin)), (end, -value * (end > begin))):
        part, whole = np.modf(((time - edges[0]) / width).round(6).clip(0, bins))
        evidence += add(whole.astype(int), change * (1 - part)) + add(whole.astype(int) + 1, change * part)
    evidence = width * evidence.cumsum(axis=1)
    slot = np.searchsorted(edges, begin + 1e-9) - 1
    evidence += add(np.where(slot < 0, bins, slot), value * impulse)
    total = np.bincount(trial, value * (end - begin + impulse), len(times))
    evidence[:, bins] = total - evidence[:, :bins].sum(axis=1)
    evidence[np.abs(evidence) <= 1e-7 * np.abs(evidence).max()] = 0  # Rounding must not pass for evidence.
    usable = (edges[:-1] < (deciding - shift)[:, None] - 1e-9) & (edges[1:] > -shift[:, None] + 1e-9)
    return ((edges[1:] + edges[:-1]) / 2).round(6), evidence[:, :-1], usable, length


def _edges(
    begin: np.ndarray, end: np.ndarray, reach: float, align: str, window: Window | None, width: float | None
) -> np.ndarray:
    """By default, about eight bins of whole frames, over the span that a tenth of the trials reach."""
    if window is None:
        if not (reach > 0 and len(begin)):
            raise NotApplicable("Too few trials have evidence in time to affect the choice")
        start, stop = (0.0, reach) if align == "stim_on" else (-reach, 0.0)
    else:
        start, stop = check_window(window)
    if width is None:
        onsets = np.unique(begin.round(4))
        frame = np.diff(onsets).min(initial=stop - start).round(4)
        if frame < (stop - start) / 100:
            frame = 10 ** np.floor(np.log10((stop - start) / _USUAL_BINS)) / 2
        width = frame * max(round((stop - start) / _USUAL_BINS / frame), 1)
        width = width if len(onsets) > 1 else (stop - start) / _USUAL_BINS
    if not 1e-6 <= width <= stop - start + 1e-9:
        raise ValueError(f"A width of {width:g} s fits no bin in {stop - start:g} s; give it in seconds")
    bins = _checked(int((stop - start) / width + 1e-6))
    backward = window is None and align == "stim_off"
    return width * np.arange(bins + 1) + (-width * bins if backward else start)


def _checked(bins: int) -> int:
    if bins > MOST_BINS:
        raise ValueError(f"That makes {bins:,} bins, and the limit is {MOST_BINS}; use wider ones in time")
    return bins


def _non_decision(events: pd.DataFrame, trials: pd.DataFrame) -> float:
    """`best_cutoff` for the parts of the choice and the evidence that the stimulus's strength leaves unexplained."""
    strength = pd.Series(_strength(trials, True), trials.index).dropna()
    choice = trials["choice"][strength.index].astype(float)
    cells = levels(strength)
    events = events[events["trial"].isin(strength.index)]
    value = events["value"] - events["value"].groupby(cells[events["trial"]].to_numpy()).transform("mean")
    if "duration" in events and (events["duration"] > 0).all():
        value *= events["duration"]
    # Only the fastest guesses can be quicker than the non-decision time.
    longest = trials["rt"].quantile(0.1)
    return best_cutoff(events.assign(value=value), choice - choice.groupby(cells).transform("mean"), longest)


def _strength(trials: pd.DataFrame, self_paced: bool) -> np.ndarray:
    """What the bins of a trial have in common. A joint fit needs no stand-in, as it sees every bin."""
    if "coherence" in trials:
        return trials["coherence"].to_numpy(float)
    if not self_paced:
        return np.zeros(len(trials))
    if trials["correct"].isna().all():
        raise NotApplicable("With RTs, a kernel needs `coherence` or `correct` to hold the stimulus constant")
    return ((2 * trials["choice"] - 1) * (2 * trials["correct"] - 1)).fillna(0).to_numpy(float)


def _fit_together(
    choice: np.ndarray, evidence: np.ndarray, length: np.ndarray, strength: np.ndarray
) -> Coefficients:
    relative = length / np.median(length)
    # A power of the duration covers accumulating noise, and an exponential of it a leak.
    gain = np.column_stack([np.log(relative), relative - 1])
    design = np.column_stack([evidence, np.ones(len(choice)), strength, strength[:, None] * gain])
    fit = logistic_regression(choice, design, gain=gain, gained=evidence.shape[1])
    bins = evidence.shape[1] - 1
    return Coefficients(fit.values[:bins], fit.covariance[:bins, :bins])


def _fit_apart(
    choice: np.ndarray, evidence: np.ndarray, usable: np.ndarray, strength: np.ndarray
) -> Coefficients:
    weights, variances = np.empty((2, evidence.shape[1]))
    for place, rows in enumerate(usable.T):
        design = np.column_stack([evidence[rows, place], np.ones(rows.sum()), strength[rows]])
        fit = logistic_regression(choice[rows], design)
        weights[place] = fit.values[0]
        variances[place] = fit.covariance[0, 0]
    return Coefficients(weights, np.diag(variances))


def _trend(position: np.ndarray, weight: np.ndarray, covariance: np.ndarray) -> dict[str, float]:
    """Generalised least squares for level·exp(growth·t)."""
    known = np.isfinite(weight)
    found = np.full((2, 2), np.nan)
    if known.sum() >= 2:
        time = position[known] - position[known].mean()
        whiten = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(known, known)]))
        # In these units both parameters are of order 1, so a fit that reaches the limits has run away.
        units = [np.nanmax(np.abs(weight)) + covariance.diagonal()[known].min() ** 0.5, 1 / np.ptp(time)]
        best = fit_curve(
            lambda p: whiten @ (units[0] * p[0] * np.exp(units[1] * p[1] * time)),
            Observed(means=whiten @ weight[known], errors=np.ones(len(time))),
            [[np.nanmedian(weight) / units[0], 0]],
            [(-10, 10), (-30, 30)],
        )
        found = np.array([best.limits, best.errors]) * units
    return estimate_row(["level", "growth"], *found)
