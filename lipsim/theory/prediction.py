"""`predict`: a Model's choices and RTs, without simulation."""

import itertools
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lipsim._support.messages import suggest
from lipsim._support.tables import Result
from lipsim.model import LONGEST_DECISION, Diffusion, Distribution, Dots, Model, Part
from lipsim.recording import Recording

from .belief.observer import SURE, Observer
from .belief.odds import prior_log_odds
from .passage.diffusion import Passage
from .passage.piecewise import gauss_legendre

_DRIFTS_AT_ONCE = 64


def predict(model: Model, tolerance: float = 1e-5) -> "Prediction":
    """Solve a Model for its choice probabilities, RT densities and surviving decision variable.

    Flat bounds without leak use the series solution, and all else an integral equation. The grid is
    refined until the densities of decision time change by less than `tolerance` (integrated absolute
    difference), and their total by a tenth of that. `MT` evidence enters through its k.

    >>> predict(model).density(coherence=0.128, choice=1, rt=[0.5, 0.6])
    """
    if not isinstance(model, Model):
        raise ValueError(f"predict takes a Model, not {type(model).__name__}; for a fit, pass fit.model")
    if not 1e-8 <= tolerance <= 0.1:
        raise ValueError(f"tolerance must be between 1e-8 and 0.1, not {tolerance!r}")
    check_solvable(model.task, model.decision)
    return Prediction(model, tolerance)


def check_solvable(task: Part, decision: Part) -> None:
    """Refuse a Model that has no exact solution here, and so no likelihood."""
    if not isinstance(task, Dots):
        uncovered = f"the task {type(task).__name__}"
    elif max(getattr(task.targets, "values", [task.targets])) > 2:
        uncovered = "more targets"
    elif not isinstance(decision, Diffusion):
        uncovered = f"the decision rule {type(decision).__name__}"
    elif task.variation is not None:
        uncovered = f"a `variation` of {type(task.variation).__name__}"
    else:
        return
    raise ValueError(
        f"predict, fit and recover cover Diffusion in Dots with two targets and steady coherence, not "
        f"{uncovered}; use simulate for this model"
    )


class Prediction(Result):
    """What `predict` returns. Arguments broadcast, times are in seconds, and coherence is signed.

    Any coherence may be asked for, not only the task's. With `By` parameters, pick a condition with `at`.
    """

    def __init__(self, model: Model, tolerance: float) -> None:
        self.model, self.tolerance = model, tolerance
        self._solved: dict[float, tuple[Passage, int]] = {}
        self._conditions: dict[Model, Prediction] = {}

    def at(self, condition: Mapping[str, Any]) -> "Prediction":
        """The prediction for one condition of the `By` parameters, such as {"instruction": "speed"}.

        {"prior": 0.8} sets the prior, as that trial column does.
        """
        levels = self.model.levels()
        for column in set(condition) - {*levels, "prior"}:
            remedy = suggest(column, levels) if levels else "drop it"
            raise ValueError(f"No parameter depends on {column!r}; {remedy}")
        if not condition:
            return self
        model = self.model.at(condition)
        if "prior" in condition:
            model = model.replace({"task.prior": condition["prior"]})
        return self._conditions.setdefault(model, Prediction(model, self.tolerance))

    def density(self, coherence: ArrayLike, choice: ArrayLike, rt: ArrayLike) -> np.ndarray:
        """The joint density of the reported choice and the RT, per second. It is 0 past the deadline."""
        self._need_rt()
        times, last = _times(rt), self._last_rt()
        density = self._each(Passage.rt_density, coherence, _choices(choice), np.clip(times, -1, last))
        return density * np.where(np.isnan(times), np.nan, times <= last)

    def cdf(self, coherence: ArrayLike, choice: ArrayLike, rt: ArrayLike) -> np.ndarray:
        """The probability of reporting `choice` with an RT of at most `rt`."""
        self._need_rt()
        return self._each(
            Passage.responded, coherence, _choices(choice), np.clip(_times(rt), -1, self._last_rt())
        )

    def probability(
        self,
        coherence: ArrayLike,
        choice: ArrayLike = 1,
        duration: ArrayLike | None = None,
        sure_offered: bool = False,
    ) -> np.ndarray:
        """The probability of reporting `choice`. With `undecided`, the two choices add up to 1.

        duration: when the experimenter ends the stimulus; by default the task's, or their average.
        sure_offered: on trials with the sure target, where the two choices add up to 1 with `sure`.
        """
        if sure_offered:
            return self._after(self._wagered(), coherence, duration, _choices(choice))
        if duration is None and self._plain().task.duration is None:
            return self.cdf(coherence, choice, np.inf)
        upper = self._after(Passage.chosen, coherence, duration)
        return np.where(_choices(choice) == 1, upper, 1 - upper)[()]

    def sure(self, coherence: ArrayLike, duration: ArrayLike | None = None) -> np.ndarray:
        """The probability of taking the sure target when it is offered. `duration` is as in `probability`."""
        return self._after(self._wagered(), coherence, duration, np.array(SURE))

    def wagering(self, durations: ArrayLike, coherences: ArrayLike | None = None) -> pd.DataFrame:
        """A row for each duration and unsigned coherence (by default the task's), over both directions.

        limit_low, limit_high: the sure target is taken when x ends between these, or on a bound that they reach.
        p_sure: among trials that offer it.
        p_correct_forced, p_correct_waived: accuracy when it is not offered, and when it is turned down.
        """
        self._wagered()
        task = self._plain().task
        strengths = np.abs(np.ravel(task.coherences if coherences is None else coherences))
        grid = np.meshgrid(self._decision_times(durations), strengths, indexing="ij")
        duration, strength = (axis.ravel() for axis in grid)
        signed, right = np.outer([-1, 1], strength), np.array([[0], [1]])
        shares = np.array([1 - task.prior, task.prior])
        waived = shares @ self.probability(signed, np.array([right, 1 - right]), duration, sure_offered=True)
        low, high = self.observer.limits(duration)
        table = pd.DataFrame(
            {"duration": duration, "coherence": strength, "limit_low": low, "limit_high": high}
        )
        return table.assign(
            p_sure=shares @ self.sure(signed, duration),
            p_correct_forced=shares @ self.probability(signed, right, duration),
            p_correct_waived=waived[0] / np.where(waived.sum(axis=0) > 1e-6, waived.sum(axis=0), np.nan),
        )

    def undecided(self, coherence: ArrayLike, time: ArrayLike | None = None) -> np.ndarray:
        """The probability of having reached no bound by the decision time `time`.

        Without `time`, it is that of no choice: a timeout, or still no decision after 100 s. That is 0
        where the experimenter ends the stimulus, as the sign of x then decides.
        """
        if time is not None:
            return np.maximum(1 - self.crossed(coherence, 0, time) - self.crossed(coherence, 1, time), 0)
        if self._plain().task.duration is not None:
            return np.zeros(np.shape(coherence))[()]
        return self._each(Passage.unanswered, coherence, np.array(self._last_rt()))

    def crossed(self, coherence: ArrayLike, side: ArrayLike, time: ArrayLike) -> np.ndarray:
        """The probability of having reached the upper (side 1) or lower (0) bound by a decision time."""
        return self._at_bound("crossed", coherence, side, time)

    def crossing_density(self, coherence: ArrayLike, side: ArrayLike, time: ArrayLike) -> np.ndarray:
        """The rate of change of `crossed`. Neither includes lapses or non-decision time."""
        return self._at_bound("density", coherence, side, time)

    def surviving(
        self, coherence: ArrayLike, x: ArrayLike, time: ArrayLike, above: bool = False
    ) -> np.ndarray:
        """The density of the decision variable at x, among paths that have reached no bound by `time`.

        Its integral over x is `undecided(coherence, time)`. `above=True` gives its integral from x upward.
        """

        def evaluate(
            passage: Passage, which: np.ndarray, levels: np.ndarray, times: np.ndarray
        ) -> np.ndarray:
            out = np.empty(len(which))
            for moment, rows in pd.Series(times).groupby(times).indices.items():
                distinct, index = np.unique(levels[rows], return_inverse=True)
                out[rows] = passage.surviving(distinct, moment, above)[which[rows], index]
            return out

        times = self._decision_times(time)
        return self._each(evaluate, coherence, np.asarray(x, float), times, horizon=times.max(initial=0))

    def curves(self, coherences: ArrayLike | None = None) -> pd.DataFrame:
        """A row for each `By` condition and signed coherence (by default the task's).

        p_choice, p_correct: the shares of choice 1 and of correct choices, among trials with a choice.
        p_undecided: the share of trials with no choice.
        mean_rt, rt_correct, rt_error: mean RTs; NaN if the experimenter ends the stimulus.
        p_sure, p_correct_waived: with a sure target, as in `wagering`. The others are for trials without it.
        At 0% coherence a choice is correct by chance, with the task's prior.
        """
        if levels := self.model.levels():
            conditions = [dict(zip(levels, row, strict=True)) for row in itertools.product(*levels.values())]
            table = pd.concat(
                [self.at(one).curves(one.get("coherence", coherences)).assign(**one) for one in conditions]
            )
            return table[[*levels, *table.columns.drop(list(levels))]].reset_index(drop=True)
        task = self.model.task
        signed = self._signed_coherences() if coherences is None else np.ravel(coherences).astype(float)
        choices = np.array([[0], [1]])
        share = self.probability(signed, choices)
        total_rt = np.full(share.shape, np.nan)
        if task.duration is None:
            total_rt = self._each(self._total_rt, signed, choices)
        rewarded = np.where(signed == 0, task.prior, signed > 0)
        right = np.array([1 - rewarded, rewarded])
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = {
                "coherence": signed,
                "p_choice": share[1] / share.sum(axis=0),
                "p_correct": (right * share).sum(axis=0) / share.sum(axis=0),
                "p_undecided": self.undecided(signed),
            }
            for name, weight in (("mean_rt", 1), ("rt_correct", right), ("rt_error", 1 - right)):
                mass = (weight * share).sum(axis=0)
                # The RT of an event rarer than the solver's error would be noise.
                columns[name] = np.where(mass > 1e-9, (weight * total_rt).sum(axis=0) / mass, np.nan)
            if task.sure_target is not None:
                waived = self.probability(signed, choices, sure_offered=True)
                columns["p_sure"] = self.sure(signed)
                columns["p_correct_waived"] = (right * waived).sum(axis=0) / waived.sum(axis=0)
        return pd.DataFrame(columns)

    def to_frame(self) -> pd.DataFrame:
        return self.curves()

    def sample(self, trials: int | pd.DataFrame, seed: int | None = None) -> Recording:
        """Draw choices and RTs from the solution, with no time step: a Recording of behaviour alone.

        trials: a number, or a table with a row per trial. Conditions that it lacks (`coherence`, which is
            signed, `duration`, `sure_offered` and the `By` columns) are drawn at random. A `prior` column
            replaces the task's prior.
        """
        from .sampling import sample  # That module builds on this one.

        return sample(self, trials, seed)

    @cached_property
    def observer(self) -> Observer:
        return Observer(self._plain(), float(prior_log_odds(self.model.task.prior)))

    def passages(self, coherence: np.ndarray, horizon: float = 0.0) -> list[tuple[Passage, int]]:
        """For each distinct coherence, its solution (to `horizon` at least) and its index in that."""
        model = self._plain()
        if not (np.abs(coherence) <= 1).all():
            raise ValueError("coherence must be a signed fraction from −1 to 1; divide percentages by 100")
        task, observer = model.task, self.observer
        if task.duration is None:
            horizon = max(horizon, task.deadline or LONGEST_DECISION)
        else:
            horizon = max(horizon, getattr(task.duration, "high", task.duration))
        missing = [c for c in coherence if c not in self._solved or self._solved[c][0].horizon < horizon]
        if missing and not self._solved:  # The task's coherences cost little more together than one alone.
            missing = list(np.union1d(missing, self._signed_coherences()))
        for first in range(0, len(missing), _DRIFTS_AT_ONCE):
            batch = missing[first : first + _DRIFTS_AT_ONCE]
            drifts = observer.drifts(np.array(batch))
            passage = Passage.within(self.tolerance, observer.decision, drifts, horizon, observer.shift)
            self._solved |= {c: (passage, index) for index, c in enumerate(batch)}
        return [self._solved[c] for c in coherence]

    def _each(
        self,
        evaluate: Callable[..., np.ndarray],
        coherence: ArrayLike,
        *others: np.ndarray,
        horizon: float = 0.0,
    ) -> np.ndarray:
        """`evaluate(passage, which, *others)` over broadcast arguments."""
        distinct, inverse = np.unique(np.asarray(coherence, float), return_inverse=True)
        found = self.passages(distinct, horizon)
        arrays = np.broadcast_arrays(inverse.reshape(np.shape(coherence)), *others)
        group, *columns = (array.ravel() for array in arrays)
        which, out = np.array([index for _, index in found], int), np.empty(len(group))
        for passage in dict.fromkeys(passage for passage, _ in found):
            rows = np.array([passage is other for other, _ in found])[group]
            if rows.any():
                out[rows] = evaluate(passage, which[group[rows]], *(column[rows] for column in columns))
        return out.reshape(arrays[0].shape)[()]

    def _after(
        self,
        evaluate: Callable[..., np.ndarray],
        coherence: ArrayLike,
        duration: ArrayLike | None,
        *others: np.ndarray,
    ) -> np.ndarray:
        """`evaluate(passage, which, *others, duration)`, or its mean over the task's durations."""
        if duration is not None:
            durations = self._decision_times(duration)
            return self._each(evaluate, coherence, *others, durations, horizon=durations.max(initial=0))
        durations, shares = self._durations()
        widened = (np.asarray(values)[..., None] for values in (coherence, *others))
        return self._each(evaluate, *widened, durations) @ shares

    def _wagered(self) -> Callable[..., np.ndarray]:
        if self._plain().task.sure_target is None:
            raise ValueError(
                "This task has no sure target; give Dots a sure_target and Diffusion a criterion"
            )
        return self.observer.wagered

    def _at_bound(self, curve: str, coherence: ArrayLike, side: ArrayLike, time: ArrayLike) -> np.ndarray:
        def evaluate(passage: Passage, which: np.ndarray, sides: np.ndarray, times: np.ndarray) -> np.ndarray:
            return np.maximum(getattr(passage, curve)(2 * which + sides, times), 0)

        times = np.clip(_times(time), -1, LONGEST_DECISION)
        return self._each(evaluate, coherence, _choices(side), times, horizon=np.nanmax(times, initial=0))

    def _total_rt(self, passage: Passage, which: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """∫ rt·density up to the deadline, by a quadrature on the solver's own cells."""
        decision, edges = passage.decision, passage.blurred.edges
        shifts = decision.shortest_non_decision + np.array([[0], [decision.non_decision_range]])
        cuts = np.unique(np.minimum(edges + shifts, self._last_rt()))
        points, weights = gauss_legendre(3)
        rt = (cuts[:-1, None] + np.diff(cuts)[:, None] * points).ravel()
        density = passage.rt_density(which.repeat(len(rt)), choice.repeat(len(rt)), np.tile(rt, len(which)))
        return density.reshape(len(which), len(rt)) @ (rt * np.outer(np.diff(cuts), weights).ravel())

    def _plain(self) -> Model:
        if levels := self.model.levels():
            example = {column: values[0] for column, values in levels.items()}
            raise ValueError(
                f"The model depends on {', '.join(levels)}; pick a condition with .at({example})"
            )
        return self.model

    def _need_rt(self) -> None:
        if self._plain().task.duration is not None:
            raise ValueError("The experimenter ends this task's stimulus, so it has no RT; use .probability")

    def _last_rt(self) -> float:
        return self.model.task.deadline or LONGEST_DECISION

    def _signed_coherences(self) -> np.ndarray:
        unsigned = np.array(self.model.task.coherences)
        return np.union1d(-unsigned, unsigned) + 0.0

    def _durations(self) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights for a mean over the task's durations."""
        duration = self.model.task.duration
        if not isinstance(duration, Distribution):
            return np.array([duration]), np.ones(1)
        points, weights = gauss_legendre(96)
        return duration.quantile(points), weights

    def _decision_times(self, time: ArrayLike) -> np.ndarray:
        times = _times(time)
        if not ((times > 0) & (times <= LONGEST_DECISION)).all():
            raise ValueError(
                f"Times must be above 0 and at most {LONGEST_DECISION:g} s; give them in seconds"
            )
        return times


def _choices(choice: ArrayLike) -> np.ndarray:
    choices = np.asarray(choice)
    if not ((choices == 0) | (choices == 1)).all():
        raise ValueError("A choice is 1 for the upper bound or 0 for the lower; recode −1/1, 1/2 or labels")
    return choices.astype(np.int64)


def _times(time: ArrayLike) -> np.ndarray:
    times = np.asarray(time, float)
    finite = times[np.isfinite(times)]
    if finite.size and finite.max() > LONGEST_DECISION and np.median(finite) > LONGEST_DECISION:
        raise ValueError(f"A time of {np.median(finite):g} looks like milliseconds; give seconds")
    return times
