"""Psychometric functions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from lipsim._support.tables import Result
from lipsim.recording import Recording
from lipsim.recording.trials import looks_unsigned

from ..core.curve_fit import Estimate, Observed, fit_curve, fit_curves
from ..core.decisions import decisions, each_group, levels, proportion, stack, two_targets
from ..core.labels import any_labels
from ..core.needs import NotApplicable

# Rows of (alpha, beta), with alpha as a share of the greatest strength.
_WEIBULL_STARTS, _WEIBULL_LIMITS = np.array([[[1 / 2, 1.3], [1 / 8, 1.3]], [[1e-3, 0.1], [100, 20]]])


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


def _evaluate(form: str, x: np.ndarray, chance: float, first: Any, second: Any, lapse: float) -> np.ndarray:
    if form == "logistic":
        return lapse / 2 + (1 - lapse) * expit(first + second * x)
    return chance - (1 - chance) * (1 - lapse) * np.expm1(-((np.abs(x) / first) ** second))


def _fit(form: str, x: np.ndarray, observed: Observed, lapse: bool | float, chance: float) -> Curve:
    if not isinstance(lapse, bool) and not 0 <= lapse < 1:
        raise ValueError(f"lapse is True to fit it, or a probability to fix it at, not {lapse!r}")
    scale = np.abs(x).max()
    if form == "logistic":
        names, starts = ["bias", "slope"], [[0, 2 / scale], [0, 10 / scale]]
        limits = [(-50.0, 50.0), (-1e4 / scale, 1e4 / scale)]
    else:
        names, units = ["alpha", "beta"], [scale, 1]
        starts, limits = (_WEIBULL_STARTS * units).tolist(), (_WEIBULL_LIMITS * units).T.tolist()
    fixed = [] if lapse is True else [float(lapse)]
    if lapse is True:
        starts, limits = [[*start, 0.02] for start in starts], [*limits, (0, 0.99)]
    fit = fit_curve(lambda values: _evaluate(form, x, chance, *values, *fixed), observed, starts, limits, [2])
    return _curve(form, names, fit, fixed, chance)


def _curve(form: str, names: list[str], fit: Estimate, fixed: list[float], chance: float) -> Curve:
    params = dict(zip([*names, "lapse"], [*fit.values.tolist(), *fixed], strict=True))
    errors = dict(zip(params, [*fit.errors.tolist(), math.nan], strict=False))
    return Curve(form, params, errors, fit.deviance, fit.identified, chance)


def fit_weibull(
    strength: ArrayLike,
    successes: ArrayLike,
    trials: ArrayLike,
    lapse: bool | float = False,
    chance: float = 0.5,
) -> Curve:
    """Fit p = chance + (1 − chance)(1 − lapse)(1 − exp(−(C/alpha)^beta)) to counts, which may be fractional."""
    x, hits, n = (np.asarray(values, float) for values in (strength, successes, trials))
    used = (x > 0) & (n > 0)  # At zero strength the curve is at chance whatever its parameters.
    if not used.any():
        raise NotApplicable("A Weibull fit needs trials with a coherence above zero")
    return _fit("weibull", x[used], Observed(hits[used], n[used]), lapse, chance)


def fit_weibulls(strength: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> list[Curve]:
    """`fit_weibull` for each row of [fit, point]. Strengths are above 0, and points with no trials are padding."""
    scale = np.where(trials > 0, strength, strength.min()).max(1)
    units = np.column_stack([scale, np.ones(len(scale))])
    fits = fit_curves(
        lambda values: _evaluate("weibull", strength, 0.5, values[..., :1], values[..., 1:], 0),
        Observed(successes, trials),
        _WEIBULL_STARTS[:, None] * units,
        _WEIBULL_LIMITS[:, None] * units,
    )
    return [_curve("weibull", ["alpha", "beta"], fit, [0.0], 0.5) for fit in fits]


@dataclass(frozen=True, repr=False, eq=False)
class Psychometric(Result):
    """`points` has the observed and fitted proportions, and `curves` the fit of each group in `by`, in order."""

    form: str
    by: list[str]
    points: pd.DataFrame
    params: pd.DataFrame
    curves: list[Curve]
    against: str = "coherence"

    def to_frame(self) -> pd.DataFrame:
        return self.points

    def headline(self) -> str:
        params = self.params.to_string(index=False, float_format="{:.4g}".format)
        return f"Psychometric function ({self.form})\n{params}"


@any_labels
def psychometric(
    rec: Recording,
    form: str = "logistic",
    lapse: bool | float = False,
    by: str | Sequence[str] | None = None,
    against: str = "coherence",
) -> Psychometric:
    """Choices against coherence, with Wilson's 95% intervals and a maximum-likelihood curve.

    form: "logistic" fits P(choice 1) = lapse/2 + (1 − lapse)/(1 + exp(−bias − slope·C)) to signed
        coherence. "weibull" fits P(correct) = ½ + ½(1 − lapse)(1 − exp(−(C/alpha)^beta)) to unsigned
        coherence, so that alpha is the 82% threshold; with more targets, chance is 1/n_targets.
    lapse: True fits the share of random choices; a number fixes it.
    against: another numeric trial column to use in place of coherence, such as a click difference.

    Only trials that ended in a choice count. Where the data do not pin the curve down, as when every
    choice is correct, `params["identified"]` is False and the standard errors are NaN.

    >>> psychometric(rec, "weibull", by="subject").params
    """
    if form not in ("logistic", "weibull"):
        raise ValueError(f'form must be "logistic" or "weibull", not {form!r}')
    trials, groups = decisions(rec, by, against, *(["choice"] if form == "logistic" else []))
    if trials[against].dtype.kind not in "fiu" or np.isinf(trials[against]).any():
        raise NotApplicable(f"A psychometric function needs finite numbers in {against!r}")
    if form == "logistic" and not two_targets(trials):
        raise NotApplicable('A logistic curve needs two targets, coded 0 and 1; use form="weibull"')
    if form == "logistic" and against == "coherence" and looks_unsigned(rec.trials):
        raise NotApplicable("Coherence looks unsigned; make it negative where choice 0 is correct")
    if form == "weibull":
        trials = trials.assign(**{against: trials[against].abs()}).dropna(subset="correct")
    if trials[against].nunique() < 2:
        raise NotApplicable(
            f"A psychometric function needs scored choices at two or more values of {against}"
        )
    points, params, curves = [], [], []
    for key, rows in each_group(trials, groups):
        hit = rows["choice" if form == "logistic" else "correct"]
        exact = hit.groupby(rows[against]).agg(["sum", "size"]).astype(float)
        x, hits, n = exact.index.to_numpy(), exact["sum"].to_numpy(), exact["size"].to_numpy()
        if not x.any():
            raise NotApplicable(f"The group {key} has no trial with a {against} other than zero")
        if form == "logistic":
            curve = _fit(form, x, Observed(hits, n), lapse, 0.5)
        else:
            curve = fit_weibull(
                x, hits, n, lapse, 1 / rows["n_targets"].max() if "n_targets" in rows else 0.5
            )
        shown = hit.groupby(levels(rows[against])).agg(["sum", "size"])
        table = pd.DataFrame({**proportion(shown["sum"], shown["size"]), "fit": curve(shown.index)})
        errors = {f"{name}_se": error for name, error in curve.errors.items()}
        quality = {"deviance": curve.deviance, "identified": curve.identified}
        points.append((key, table.reset_index()))
        params.append((key, pd.DataFrame([curve.params | errors | quality])))
        curves.append(curve)
    return Psychometric(form, groups, stack(points), stack(params), curves, against)
