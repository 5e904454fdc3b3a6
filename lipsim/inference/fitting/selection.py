"""What the data call for beyond the parameters that were named: more terms, more outliers, and cuts."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

import numpy as np

from lipsim.model import Bound, ExponentialBound, Impulses, LinearBound, Race
from lipsim.model.without_integration import Sampling

from ..likelihoods.cuts import Cut, windows
from ..likelihoods.outliers import Outliers, outliers_for
from ..likelihoods.response import Response
from ..likelihoods.timeout import Timeout
from .parameters import completed, expand, stands_for
from .problem import Peak, Problem

_CUT_COST = 5.0  # Conditioning on a cut that is not there gains more than this once in 150 fits.
_ENOUGH_FOR_A_CUT = 5000  # Trials of a condition. They show a cut that removed one in 500.
SPREADS = ("decision.non_decision_sd", "decision.non_decision_range")
_COLLAPSES = ("decision.bound.rate", "decision.bound.slope")
_NEVER = (1e3, 2e3)  # RTs beyond any deadline.


@dataclass(frozen=True)
class Addition:
    """Something that a fit can take in.

    cost: the log likelihood that it must gain.
    start: where its own parameters begin, if not at their usual guesses.
    rivals: additions that may explain the same thing, and so are also tried in exchange.
    """

    name: str
    meaning: str
    apply: Callable[[Problem], Problem] = field(compare=False)
    cost: float
    start: Mapping[str, float] = field(default_factory=dict, compare=False)
    rivals: tuple[str, ...] = ()


_Kept = frozenset[Addition]


def _bic_cost(problem: Problem, parameters: int = 1) -> float:
    # With few trials the Bayesian information criterion alone would accept one in twenty idle terms.
    return parameters * max(math.log(len(problem.trials)) / 2, 3.0)


def _freed(key: str, problem: Problem) -> Problem:
    return replace(problem, free=tuple(dict.fromkeys([*problem.free, *expand(problem.model, key)])))


def freeing(problem: Problem, key: str, meaning: str, *rivals: str) -> list[Addition]:
    """The addition that frees a parameter, unless it is free already, or the model cannot have it free."""
    try:
        names = [name for name in expand(problem.model, [*problem.free, key]) if name not in problem.free]
    except ValueError:
        return []
    cost = _bic_cost(problem, len(names))
    return [Addition(key, meaning, partial(_freed, key), cost, rivals=rivals)] if names else []


def _collapsing(shape: Callable[..., Bound], key: str, problem: Problem) -> Problem:
    def renamed(name: str) -> str:
        return name.replace("decision.bound", "decision.bound.height")

    model = problem.model.replace({"decision.bound": shape(problem.model.decision.bound, 0.5)})
    limits = {renamed(name): pair for name, pair in problem.limits.items()}
    return replace(problem, model=model, free=(*map(renamed, problem.free), key), limits=limits)


def collapse(problem: Problem, key: str = _COLLAPSES[0]) -> list[Addition]:
    """The addition that lets a flat bound fall, exponentially unless `key` is a linear bound's slope."""
    decision = problem.model.decision
    if callable(decision.bound) or isinstance(decision, Sampling) or not problem.trials.of(Response).any():
        return []
    apply = partial(_collapsing, ExponentialBound if key == _COLLAPSES[0] else LinearBound, key)
    rivals = ("cut above", "cut by strength", *SPREADS)
    return [Addition(key, "a collapsing bound", apply, _bic_cost(problem), {key: 0.05}, rivals)]


def spreads_and_biases(problem: Problem) -> list[Addition]:
    sided = not problem.trials.by_accuracy  # No subject can lean toward whichever choice will be correct.
    racing = isinstance(problem.model.decision, Race)
    drift, start = ("choice_drift", "choice_start") if racing else ("drift_bias", "start")
    found = freeing(problem, f"decision.{drift}", "a bias in the drift") * sided
    found += freeing(problem, "decision.ratings.lapse", "a share of random ratings")
    if not problem.trials.of(Response).any():
        return found
    # A spread that the model already has keeps its shape.
    present = [key for key in SPREADS if attrgetter(key)(problem.model)]
    shapes = dict(zip(SPREADS, ("Gaussian", "uniform"), strict=True))
    spreads = []
    for key in present or SPREADS:
        meaning = f"a {shapes[key]} spread of non-decision time"
        spreads += freeing(problem, key, meaning, "cut below", *_COLLAPSES)
    starts = freeing(problem, f"decision.{start}", "a bias in the starting point", f"decision.{drift}")
    return spreads + found + starts * sided


def _adapting(problem: Problem) -> Problem:
    return _freed("evidence.recovery", _freed("evidence.adaptation", problem))


def event_terms(problem: Problem, open_ended: bool) -> list[Addition]:
    """What only evidence that varies in time can show well."""
    if problem.trials.stimuli is None:
        return []
    found = []
    if isinstance(problem.model.evidence, Impulses):
        found += freeing(problem, "evidence.noise_share", "noise that comes with each event")
        if freeing(problem, "evidence.adaptation", ""):
            found.append(Addition("evidence.adaptation", "adaptation", _adapting, _bic_cost(problem, 2)))
    return found + freeing(problem, "decision.leak", "a leak", *_COLLAPSES) * open_ended


def _with_outliers(extra: Outliers, problem: Problem) -> Problem:
    others = [each for each in problem.outliers if each.name != extra.name]
    return replace(problem, outliers=(*others, extra) if extra.name != "outliers" else (extra, *others))


def further_outliers(problem: Problem) -> list[Addition]:
    """Outliers of other kinds than an RT at any time."""
    trials = problem.trials
    rts = trials.time[trials.of(Response)]
    kinds = {}
    if not len(rts):
        kinds["random choices"] = replace(problem.outliers[0], share=0.01, fitted=True)
    elif trials.timed.all() and (end := float(np.quantile(rts, 0.25)) * 0.6) > rts.min():
        kinds[f"guesses faster than {end:.2f} s"] = Outliers(0.005, 0, end, True, "fast guesses")
    if trials.of(Timeout).any() and trials.timed.all():
        kinds["timeouts with no decision behind them"] = Outliers(0.005, *_NEVER, True, "missed trials")
    cost = _bic_cost(problem)
    return [
        Addition(extra.name, meaning, partial(_with_outliers, extra), cost, {extra.name: extra.share})
        for meaning, extra in kinds.items()
    ]


def _with_cuts(cuts: tuple[Cut, ...], problem: Problem) -> Problem:
    return replace(problem, cuts=(*problem.cuts, *cuts))


def conditioning(name: str, cuts: tuple[Cut, ...]) -> Addition:
    meaning = "conditioning on RTs cut off " + ", ".join(map(str, cuts))
    cost = _CUT_COST + 2 * (len(cuts) - 1)
    rivals = SPREADS if name == "below" else (*_COLLAPSES, "cut above")
    return Addition(f"cut {name}", meaning, partial(_with_cuts, cuts), cost, rivals=rivals)


def confirm(problem: Problem, suspects: Mapping[str, tuple[Cut, ...]]) -> dict[Addition, float]:
    """The suspected cuts that even a flexible model needs. A rigid one would take its own misfit for a cut."""
    if not suspects:
        return {}
    doubted = [replace(cut, suspected=True) for cuts in suspects.values() for cut in cuts]
    free = tuple(completed(problem.model, expand(problem.model, None), problem.trials))
    trials = problem.trials
    if (share := _ENOUGH_FOR_A_CUT / np.bincount(trials.condition).max()) < 1:
        trials = trials.take(np.random.default_rng(0).random(len(trials)) < share)
    outliers = outliers_for(trials, None, None)
    flexible = Problem(problem.model, free, {}, trials, outliers, (*problem.cuts, *doubted))
    tested = [conditioning(name, cuts) for name, cuts in suspects.items()]
    collapses = [each for key in _COLLAPSES for each in collapse(flexible, key)]
    _, gains = select(flexible, [*tested, *spreads_and_biases(flexible), *collapses], tested)
    return {each: gains[each] for each in tested if each in gains}


def outliers_end(peak: Peak) -> float | None:
    """The RT at which the outliers evidently stop, if that is before the slowest decisions do."""
    problem = peak.problem
    usual = problem.outliers[0]
    trials = problem.trials
    if not usual.fitted or not trials.of(Response).all():
        return None
    genuine, stray, _ = problem.scores.parts(peak.values)
    order = np.argsort(-trials.time)
    order = order[trials.time[order] <= usual.high][: len(order) // 4]
    # An earlier end frees the outliers' mass beyond it, and leaves the RTs there to the model.
    longest = windows(problem.cuts, trials)[1].clip(max=usual.high)
    density = peak.estimates[usual.name] / usual.high
    freed = density * len(trials) * np.maximum(longest.min() - trials.time[order], 0)
    lost = np.log1p(stray / (genuine + 0.5 / len(trials) / usual.high))[order]
    gains = freed - (lost.cumsum() - lost)
    return float(trials.time[order][gains.argmax()]) if gains.max(initial=0) > _bic_cost(problem) else None


def carried(peak: Peak) -> dict[str, float]:
    """A peak's estimates as the start of a related search, whose bound may be flat or collapsing."""
    estimates = peak.estimates
    for name, value in peak.estimates.items():
        if stands_for("decision.bound.height", name):
            estimates[name.replace(".height", "")] = value
        elif name.partition("[")[0] == "decision.bound":
            estimates[name.replace("bound", "bound.height", 1)] = value
    return estimates


def select(
    base: Problem, additions: Sequence[Addition], tested: Sequence[Addition] = ()
) -> tuple[Peak, dict[Addition, float]]:
    """The peak with the additions that pay their cost, and the log likelihood that each of those gains.

    It adds, drops or swaps one at a time, until no such step helps.

    tested: the only additions that the caller asks about. Without any of them, the peak need not be the highest.
    """
    peak = base.search()
    current = _Kept()
    peaks: dict[_Kept, Peak | None] = {current: peak}
    searched = {current}

    def worth(kept: _Kept) -> float:
        found = peaks[kept]
        return found.log_likelihood - _cost(kept) if found else -math.inf

    def visit(kept: _Kept) -> None:
        problem = base
        start = carried(peak)
        for each in (each for each in additions if each in kept):
            problem = each.apply(problem)
            start |= {} if each in current else each.start
        # What a dropped addition was worth is reported, so that search must run to its end.
        peaks[kept] = problem.improve(start, worth(current) + _cost(kept) if kept - current else -math.inf)

    while True:
        before = current
        for each in additions:
            for step in _steps(current, each):
                if step not in peaks:
                    visit(step)
                if worth(step) > worth(current):
                    current = step
                    peak = peaks[step] or peak
        if current != before:
            continue
        if current in searched or (tested and current.isdisjoint(tested)):
            break
        searched.add(current)  # Only the final model is worth a search for other peaks.
        higher = peaks[current] = peak.problem.search(peak.optimum)
        if higher.log_likelihood > peak.log_likelihood + 1:
            peaks = {kept: peaks[kept] for kept in searched}
        peak = higher
    gains = {each: worth(current) - worth(current - {each}) + each.cost for each in current}
    return peak, {each: gains[each] for each in additions if each in current}


def _cost(kept: _Kept) -> float:
    return sum(each.cost for each in kept)


def _steps(kept: _Kept, addition: Addition) -> list[_Kept]:
    """The sets to try next. Two shapes of one thing are never kept together."""
    if addition in kept:
        return [kept - {addition}]
    shapes = next((names for names in (SPREADS, _COLLAPSES) if addition.name in names), ())
    added = _Kept({addition, *(each for each in kept if each.name not in shapes)})
    return [added, *(added - {each} for each in kept if each.name in addition.rivals)]
