"""What `fit` returns."""

import math
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from lipsim._numerics.curvature import uncertainty
from lipsim._numerics.estimates import estimate_table
from lipsim._support.files import PathLike
from lipsim._support.messages import plural
from lipsim._support.tables import Result
from lipsim.model import MT, Gaussian, Model
from lipsim.recording import Recording

from ..likelihoods.cuts import Cut
from ..likelihoods.likelihood import IMPOSSIBLE
from ..likelihoods.observations import Observations
from ..likelihoods.outliers import APART, Outliers
from .expectations import predicted_trials
from .goodness import Goodness, best_addition, goodness
from .parameters import stands_for
from .precision import endless_bounds, refine
from .problem import Peak, Problem
from .selection import carried

_MAKE_COLLAPSE = (
    " First make the bound an ExponentialBound(1, 1), "
    """or use --set 'decision.bound={kind="exponential", height=1, rate=1}'."""
)
_OMITTED = (
    "Choices depend on {0}, which the model leaves out. Give each level its own drift with --levels evidence.k={0} "
    "(in Python, make evidence.k a By). For a number use --linear, and for a signed stimulus TwoChoice('<column>')."
)
_MANY_OUTLIERS = 0.2
_GROSS_MISFIT = 0.3  # The best diffusion models of real subjects leave up to about this much.


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Result):
    """A fitted model.

    params, errors: the estimates and their standard errors, from the observed information. An error is
        NaN for a parameter on a limit, and infinite for one that is not identifiable.
    covariance: of the estimates, in the order of `params`.
    added: what the fit took in because the data call for it, each with the reason.
    limits: the range in which each parameter was searched.
    trials: the rows of the trial table that were fitted. `left_out` counts the rest.
    group: the subject, or level of `by`, that they belong to.
    outliers: the rows more likely to be outliers than to come from the model.
    impossible: how many trials neither the model nor the outliers could have produced.
    converged: whether the search reached a maximum, on a grid fine enough for it.
    at_limit, unidentified, weak: the parameters on a limit, those that the data do not constrain, and
        those with a standard error above half their size or in `no_upper_end`.
    no_upper_end: bounds so seldom reached that far higher ones fit as well. Their intervals end on the limit.
    automatic: whether lipsim chose the model's form.
    bootstrap: the estimates from each resampling, made from `seed`; NaN where a refit did not converge.
    omitted: trial columns on which the choices depend, but not the model that lipsim chose.
    """

    model: Model
    params: dict[str, float]
    errors: dict[str, float]
    covariance: np.ndarray
    added: dict[str, str]
    limits: dict[str, tuple[float, float]]
    log_likelihood: float
    trials: np.ndarray
    left_out: int
    group: dict[str, Hashable]
    outliers: np.ndarray
    impossible: int
    converged: bool
    at_limit: tuple[str, ...]
    unidentified: tuple[str, ...]
    weak: tuple[str, ...]
    no_upper_end: tuple[str, ...]
    automatic: bool
    peak: Peak
    resolution: float
    bootstrap: pd.DataFrame | None = None
    seed: int | None = None
    omitted: tuple[str, ...] = ()

    @classmethod
    def at(
        cls, peak: Peak, offered: int, added: dict[str, str], group: dict[str, Hashable], automatic: bool
    ) -> Self:
        """Describe the peak of a search among `offered` trials."""
        peak, scores, resolution, precise = refine(peak)
        problem = peak.problem
        space = problem.space
        point = peak.optimum.point
        own = slice(len(problem.free))  # The shares of outliers follow the model's parameters.
        # Varying evidence leaves small corners in the likelihood of RTs, which a wide difference steps over.
        step = 0.25 if problem.trials.stimuli is None or not problem.trials.timed.any() else 3.0
        covariance, errors, limited, unknown, scale = uncertainty(scores, space, peak.optimum, step)
        endless = endless_bounds(peak, resolution)
        logs = scores(peak.values)
        genuine, stray, _ = scores.parts(peak.values)
        impossible = int((logs == IMPOSSIBLE).sum())
        on_limit = [point <= space.low, point >= space.high]
        values = np.select(on_limit, [space.lowest, space.highest], peak.values)
        params = dict(zip(problem.free, values[own].tolist(), strict=True))
        names = np.array(problem.free)
        return cls(
            model=problem.model.replace(params),
            params=params,
            errors=dict(zip(params, errors[own].tolist(), strict=True)),
            covariance=covariance[own, own],
            added=added,
            limits={each.name: (each.low, each.high) for each in space.parameters[own]},
            log_likelihood=-np.inf if impossible else float(logs.sum()),
            trials=problem.trials.row,
            left_out=offered - len(logs),
            group=group,
            outliers=problem.trials.row[(stray > genuine) & (logs > IMPOSSIBLE)],
            impossible=impossible,
            converged=bool(peak.optimum.converged and precise),
            at_limit=tuple(names[limited[own]].tolist()),
            unidentified=tuple(names[unknown[own]].tolist()),
            weak=tuple(names[endless | (~unknown & (errors > scale / 2))[own]].tolist()),
            no_upper_end=tuple(names[endless].tolist()),
            automatic=automatic,
            peak=peak,
            resolution=resolution,
        )

    def refitted(self, problem: Problem, start: Mapping[str, float] | None = None) -> Self:
        """The fit of a related problem to the same trials, searched from these estimates."""
        peak = problem.improve(carried(self.peak) | dict(start or {}))
        peak = problem.search(peak.optimum if peak else None)
        result = self.at(peak, self.n + self.left_out, self.added, self.group, self.automatic)
        return replace(result, omitted=self.omitted)

    def predict(self, trials: Recording | pd.DataFrame) -> pd.DataFrame:
        """What the fitted model expects on new trials, with a row for each and without outliers.

        The trials need their stimulus, and any column that a parameter depends on. Where they have a `duration`,
        the experimenter ends the stimulus then, even if the fit was to RTs.

        p_choice, p_correct: the probability of choice 1, and of the choice that the stimulus favours.
            After a fit to `correct` alone, or with more than two targets, choice 1 is the correct one.
        mean_rt, p_sure: where the subject ends the stimulus, and where a sure target is offered.

        >>> result = ls.fit(ls.preset("dots"), rec, free="evidence.k")
        >>> result.predict(pd.DataFrame({"coherence": 0.064, "duration": [0.1, 0.8]}))["p_correct"].diff()[1] > 0
        np.True_
        """
        fitted = self.peak.problem.trials
        return predicted_trials(
            self.model, trials, 2 * float(np.quantile(fitted.time, 0.99)), fitted.by_accuracy
        )

    @property
    def columns(self) -> list[str]:
        """The trial columns that tell its conditions apart."""
        return list(self.peak.problem.trials.conditions[0])

    @property
    def n(self) -> int:
        return len(self.trials)

    @property
    def aic(self) -> float:
        return 2 * len(self.peak.values) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n) * len(self.peak.values) - 2 * self.log_likelihood

    @property
    def fixed_outliers(self) -> tuple[Outliers, ...]:
        """Each kind of outlier, with any fitted share held at its estimate."""
        estimates = self.peak.estimates
        kinds = self.peak.problem.outliers
        return tuple(
            replace(each, share=estimates.get(each.name, each.share), fitted=False) for each in kinds
        )

    @property
    def outlier_share(self) -> float:
        """The share of trials taken to be outliers, apart from single RTs far beyond the rest."""
        return sum(each.share for each in self.fixed_outliers if each.name != APART)

    @property
    def outlier_range(self) -> tuple[float, float]:
        usual = self.peak.problem.outliers[0]
        return usual.low, usual.high

    @property
    def cuts(self) -> tuple[Cut, ...]:
        """The cuts in RT that the likelihood is conditioned on."""
        return self.peak.problem.cuts

    def check_coding(self, trials: Observations) -> None:
        """A bias toward a side is no bias toward the correct choice, so other trials must be coded as these were."""
        decision = self.model.decision
        start = decision.start if decision.signed else getattr(decision, "choice_start", 0)
        biased = start or decision.choice_bias or decision.non_decision_difference
        if not biased or trials.by_accuracy == self.peak.problem.trials.by_accuracy:
            return
        if trials.by_accuracy:
            raise ValueError("This fit has a bias toward one side; give the trials the column 'choice'")
        raise ValueError(
            "In this fit choice 1 stands for the correct one; give the trials `correct`, and drop their `choice`"
        )

    def cuts_in(self, trials: Observations) -> tuple[Cut, ...]:
        """Those that also hold for other trials. RTs well beyond a cut show that they were not cut there."""
        return tuple(cut for cut in self.cuts if cut.beyond(trials) <= 2)

    @property
    def lacks_timeouts(self) -> bool:
        """Whether the slowest trials are missing from the data."""
        return any(cut.above for cut in self.cuts)

    @cached_property
    def goodness(self) -> Goodness:
        """The absolute goodness of fit."""
        return goodness(self.peak)

    @cached_property
    def outlier_pull(self) -> dict[str, float]:
        """With a fixed share of outliers, how far each estimate moves when that share is fitted."""
        problem = self.peak.problem
        usual, *others = problem.outliers
        if usual.fitted or not usual.share or not problem.trials.timed.any():
            return dict.fromkeys(self.params, 0.0)
        before = self.peak.estimates
        after = replace(problem, outliers=(replace(usual, fitted=True), *others)).improve(before) or self.peak
        return {name: after.estimates[name] - before[name] for name in self.params}

    @cached_property
    def _misfit(self) -> str:
        text = f"The model fits poorly ({self.goodness}), so its estimates may be biased."
        if best := best_addition(self.peak):
            name, meaning, gain = best
            step = "" if any(stands_for(name, known) for known in self.model.parameters()) else _MAKE_COLLAPSE
            return f"{text} Freeing {name} ({meaning}) helps most, by {gain:.1f} in log likelihood.{step}"
        return f"{text} No single further parameter helps; look for conditions or sessions that differ."

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Bootstrap percentiles if there are any, or else ± z standard errors, kept within the limits.

        A fixed share of outliers that is wrong biases the estimates however many trials there are. So each
        interval is then stretched on one side by its `outlier_pull`.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        if self.bootstrap is None:
            reach = NormalDist().inv_cdf((1 + level) / 2) * np.array(list(self.errors.values()))
            ends = np.array(list(self.params.values())) + np.array([-reach, reach])
        else:
            ends = self.bootstrap.quantile([(1 - level) / 2, (1 + level) / 2]).to_numpy()
        pull = list(self.outlier_pull.values())
        ends = ends + np.array([np.minimum(pull, 0), np.maximum(pull, 0)])
        # A refit leaves an unconstrained parameter where it was, which would pass for certainty.
        ends = np.where([name in self.unidentified for name in self.params], [[-np.inf], [np.inf]], ends)
        ends[1, [name in self.no_upper_end for name in self.params]] = np.inf
        low, high = np.clip(ends, *np.array(list(self.limits.values())).T).tolist()
        return dict(zip(self.params, zip(low, high, strict=True), strict=True))

    @property
    def problems(self) -> list[str]:
        """Every reason to distrust this fit, in words. It is empty for a sound one."""
        found = [] if self.converged else ["Did not converge: fix a parameter, or start from other values."]
        for names, text in (
            (self.at_limit, "On a limit, so without a standard error: {}."),
            (self.unidentified, "Not identifiable from these data: {}. Fix one of them."),
            *(([name], _OMITTED) for name in self.omitted),
            (self.weak, "Weakly identified: {}."),
            (self.no_upper_end, "Any higher bound fits as well, as when it is seldom reached: {}."),
        ):
            if names:
                found.append(text.format(", ".join(names)))
        if any(name.endswith("[intercept]") for name in self.at_limit):
            found.append("An intercept is the value where its columns are 0: subtract their means from them.")
        if self.goodness.poor and (not self.automatic or self.goodness.misfit > _GROSS_MISFIT):
            found.append(self._misfit)
        if self.impossible:
            found.append(f"The model cannot produce {plural(self.impossible, 'trial')}: allow for outliers.")
        if (share := max(self.outlier_share, len(self.outliers) / self.n)) > _MANY_OUTLIERS:
            found.append(f"It takes {share:.0%} of trials for outliers: check the model and the RTs.")
        if self.bootstrap is not None and (failed := int(self.bootstrap.isna().any(axis=1).sum())):
            found.append(f"The intervals omit {plural(failed, 'bootstrap refit')} that did not converge.")
        return found

    def to_frame(self) -> pd.DataFrame:
        """A row for each free parameter, with its 95% interval."""
        intervals = pd.DataFrame(self.intervals().values(), columns=["low", "high"])
        return estimate_table(self.params, self.errors).join(intervals)

    def summary(self) -> dict[str, object]:
        """The figures of the fit as a whole."""
        names = ("n", "left_out", "log_likelihood", "aic", "bic", "converged", "outlier_share", "added")
        return {name: getattr(self, name) for name in names} | {
            "outliers": len(self.outliers),
            "cuts": [str(cut) for cut in self.cuts],
            "goodness": vars(self.goodness),
        }

    def statements(self) -> list[str]:
        """What was fitted, how well, and what the fit added, as sentences."""
        left_out = f", {self.left_out:,} left out" if self.left_out else ""
        share = "a fitted" if self.peak.problem.outliers[0].fitted else "a fixed"
        return [
            f"Fit to {plural(self.n, 'trial')}{left_out}: log likelihood {self.log_likelihood:.2f}, "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
            f"Outliers: {share} share of {self.outlier_share:.1%}, and {plural(len(self.outliers), 'trial')} "
            "standing out.",
            f"Goodness of fit: {self.goodness}.",
            *(f"Added {reason} ({name})." for name, reason in self.added.items()),
        ]

    def headline(self) -> str:
        return "\n".join([*self.statements(), *(f"Warning: {problem}" for problem in self.problems)])

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the fitted model as TOML that `lipsim simulate` runs.

        The fit ignores neurons, so they may not be able to produce it: their latencies may exceed the
        non-decision time, or k their reach. They are then left out, with a warning.
        """
        model = self.model
        bare = behaviour_only(self.model)
        if model != bare and (reason := _refusal(model)) and not _refusal(bare):
            message = f"Saved the fit without its neurons, which cannot produce it: {reason}"
            warnings.warn(message, stacklevel=2)
            model = bare
        model.save(path, overwrite)


def behaviour_only(model: Model) -> Model:
    """The model with the same choices and RTs, and no neurons."""
    evidence = Gaussian(model.evidence.k) if isinstance(model.evidence, MT) else model.evidence
    return model.replace({"evidence": evidence, "neurons": None})


def _refusal(model: Model) -> str:
    from lipsim.simulation import simulate  # Most fits never need the simulator.

    size = len(model.variants()) * max(len(model.task.coherences), 1)
    columns = [*model.regressors(), *{getattr(model.task, "stimulus", None)} - {None, "correct"}]
    try:
        simulate(model, pd.DataFrame(0.0, range(size), columns) if columns else size, seed=1, progress=False)
    except ValueError as error:
        return str(error)
    return ""
