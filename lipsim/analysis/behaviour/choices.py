"""Psychometric functions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from lipsim._numerics.estimates import Coefficients, as_text, estimate_row, proportions
from lipsim._numerics.glm import binomial_deviance, logistic_regression
from lipsim.recording import Recording
from lipsim.recording.trials import looks_unsigned

from ..core.conditions import STIMULI, is_number, is_signed, levels, signed_evidence, stimulus_column
from ..core.curve_fit import Observed, fit_curve, fit_curves
from ..core.decisions import decisions, two_targets
from ..core.needs import Columns, NotApplicable, require, require_recording
from ..core.results import GroupedTables, by_group

# Rows of (alpha, beta), with alpha as a share of the greatest strength. A beta of 1.3 is usual for random dots.
_WEIBULL_STARTS = np.array([[1 / 2, 1.3], [1 / 8, 1.3]])
_WEIBULL_LIMITS = np.array([[1e-3, 0.1], [100, 20]])
_NAMES = {"logistic": ("bias", "slope", "lapse"), "weibull": ("alpha", "beta", "lapse")}


@dataclass(frozen=True)
class Curve:
    """A fitted psychometric function. Call it with coherences; its parameters are attributes."""

    form: str
    params: dict[str, float]
    errors: dict[str, float]
    deviance: float
    identified: bool
    chance: float = 0.5

    def __call__(self, coherence: ArrayLike) -> np.ndarray:
        return _evaluate(self.form, np.asarray(coherence, float), self.chance, *self.params.values())

    def __getattr__(self, name: str) -> float:
        if name not in vars(self).get("params", ()):
            raise AttributeError(name)
        return self.params[name]


def _evaluate(form: str, x: np.ndarray, chance: float, *params: float | np.ndarray) -> np.ndarray:
    first, second, lapse = params
    if form == "logistic":
        return lapse / 2 + (1 - lapse) * expit(first + second * x)
    return chance - (1 - chance) * (1 - lapse) * np.expm1(-((np.abs(x) / first) ** second))


def _fit(
    form: str, x: np.ndarray, hits: np.ndarray, n: np.ndarray, lapse: bool | float, chance: float
) -> Curve:
    """The curve through counts of hits at each x. Lapses or a Weibull's floor take it beyond a regression."""
    if form == "logistic" and not lapse:
        design = np.column_stack([np.ones(len(x)), x])
        fit = logistic_regression(hits, design, n)
        deviance = binomial_deviance(hits, n, expit(design @ fit.values)).sum()
        return _curve(form, fit._replace(deviance=deviance), [0.0], chance)
    scale = np.abs(x).max()
    if form == "logistic":
        starts = [[0, 2 / scale], [0, 10 / scale]]
        limits = [(-50.0, 50.0), (-1e4 / scale, 1e4 / scale)]  # Far beyond any curve that counts can show.
    else:
        x, hits, n = np.array([x, hits, n])[:, x > 0]  # At zero every curve is at chance.
        starts = (_WEIBULL_STARTS * [scale, 1]).tolist()
        limits = (_WEIBULL_LIMITS * [scale, 1]).T.tolist()
    fixed = [] if lapse is True else [float(lapse)]
    if lapse is True:
        starts = [[*start, 0.02] for start in starts]
        limits.append((0, 0.99))
    fit = fit_curve(lambda p: _evaluate(form, x, chance, *p, *fixed), Observed(hits, n), starts, limits, [2])
    return _curve(form, fit, fixed, chance)


def _curve(form: str, fit: Coefficients, fixed: list[float], chance: float) -> Curve:
    errors = np.append(fit.errors, [np.nan] * len(fixed)) if fit.identified else np.full(3, np.nan)
    params = dict(zip(_NAMES[form], [*fit.values.tolist(), *fixed], strict=True))
    se = dict(zip(params, errors.tolist(), strict=True))
    return Curve(form, params, se, fit.deviance, fit.identified, chance)


def fit_weibulls(strength: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> list[Curve]:
    """A Weibull curve for each row of [fit, point]. Strengths are above 0, and points with no trials are padding."""
    scale = np.where(trials > 0, strength, strength.min()).max(1)
    units = np.column_stack([scale, np.ones(len(scale))])
    fits = fit_curves(
        lambda values: _evaluate("weibull", strength, 0.5, values[..., :1], values[..., 1:], 0),
        Observed(successes, trials),
        _WEIBULL_STARTS[:, None] * units,
        _WEIBULL_LIMITS[:, None] * units,
    )
    return [_curve("weibull", fit, [0.0], 0.5) for fit in fits]


@dataclass(frozen=True, repr=False, eq=False)
class Psychometric(GroupedTables):
    """`points` has the observed and fitted proportions, and `curves` the fit of each group in `by`, in order."""

    form: str
    points: pd.DataFrame
    params: pd.DataFrame
    curves: list[Curve]
    against: str = "coherence"

    def headline(self) -> str:
        title = f"Psychometric function ({self.form})"
        return f"{title}\n{as_text(self.params)}" if self.curves else title


def psychometric(
    rec: Recording,
    form: str = "logistic",
    lapse: bool | float = False,
    *,
    by: Columns = None,
    against: str | None = None,
) -> Psychometric:
    """Choices against coherence, with Wilson's 95% intervals and a maximum-likelihood curve.

    form: "logistic" fits P(choice 1) = lapse/2 + (1 − lapse)/(1 + exp(−bias − slope·C)) to signed
        coherence. "weibull" fits P(correct) = ½ + ½(1 − lapse)(1 − exp(−(C/alpha)^beta)) to unsigned
        coherence, so that alpha is the 82% threshold; with more targets, chance is 1/n_targets.
    lapse: True fits the share of random choices; a number fixes it.
    against: another trial column to use in place of coherence. The default is the first present of coherence,
        condition, contrast, click_difference and difficulty. Text, such as easy and hard, gives the accuracy
        at each label and no curve.

    Only trials that ended in a choice count. Where the data do not pin the curve down, as when every
    choice is correct, `params["identified"]` is False and the standard errors are NaN.

    >>> psychometric(rec, "weibull").params["identified"].tolist()
    [True]
    """
    if form not in ("logistic", "weibull"):
        raise ValueError(f'form must be "logistic" or "weibull", not {form!r}')
    if not isinstance(lapse, bool) and not 0 <= lapse < 1:
        raise ValueError(f"lapse is True to fit it, or a probability to fix it at, not {lapse!r}")
    require_recording(rec)
    against = against or stimulus_column(rec.trials)
    label = f"by_{against}" if against in ("n", "p", "se", "low", "high", "fit") else against
    trials, groups = decisions(rec, by, against, *(["choice"] if form == "logistic" else []))
    if not is_number(trials[against]):
        require(trials, "correct")
        names, (points,) = by_group(
            trials, groups, lambda rows: [proportions(rows["correct"], rows[against].rename(label))]
        )
        return Psychometric(names, "accuracy", points, pd.DataFrame(), [], label)
    if np.isinf(trials[against]).any():
        raise NotApplicable(f"A psychometric function needs finite numbers in {against!r}")
    if form == "logistic" and not two_targets(trials):
        raise NotApplicable('A logistic curve needs two targets, coded 0 and 1; use form="weibull"')
    if form == "logistic" and against == "coherence" and looks_unsigned(rec.trials):
        raise NotApplicable("Coherence looks unsigned; make it negative where choice 0 is correct")
    if form == "logistic" and against in STIMULI[1:] and not is_signed(trials[against]):
        signed = signed_evidence(rec.trials)
        trials = trials.assign(**{against: signed}).dropna(subset=against) if signed.notna().any() else trials
    if form == "weibull":
        trials = trials.assign(**{against: trials[against].abs()}).dropna(subset="correct")
    if trials[against].nunique() < 2:
        raise NotApplicable(
            f"A psychometric function needs scored choices at two or more values of {against}"
        )
    curves = []

    def analyse(rows: pd.DataFrame) -> list[pd.DataFrame]:
        hit = rows["choice" if form == "logistic" else "correct"]
        exact = hit.groupby(rows[against].rename(None)).agg(["sum", "size"])
        x, hits, n = exact.reset_index().to_numpy(float).T
        if not x.any():
            raise NotApplicable(f"No trial has a {against} other than zero")
        chance = 1 / rows["n_targets"].max() if form == "weibull" and "n_targets" in rows else 0.5
        curves.append(curve := _fit(form, x, hits, n, lapse, chance))
        points = proportions(hit, levels(rows[against]).rename(label))
        row = estimate_row(_NAMES[form], curve.params.values(), curve.errors.values())
        row |= {"deviance": curve.deviance, "identified": curve.identified}
        return [points.assign(fit=curve(points[label])), pd.DataFrame([row])]

    names, (points, params) = by_group(trials, groups, analyse)
    return Psychometric(names, form, points, params, curves, label)
