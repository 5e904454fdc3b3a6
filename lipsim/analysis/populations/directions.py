"""Weights for one session's units, from the last 0.4 s of each decision. Each fold's come from the other folds."""

import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.grouping import ratio
from .targets import FOLDS

if TYPE_CHECKING:
    from sklearn.base import RegressorMixin

# Each runs from the strongest penalty to the weakest: 1/λ for the mean loss, and shares of the λ that leaves no unit.
_LOGISTIC_PATH = (0.03, 0.3, 3.0, 30.0, 300.0)
_LASSO_PATH = (0.3, 0.1, 0.03, 0.01, 0.003)


class Samples(NamedTuple):
    """`rates` [sample, unit], NaN where a unit was not recorded. A sample is one bin of one trial.

    The rest are [sample]: the `bin`; the trial's `fold`; its `sign`, +1 for choice 1 and −1 for choice 0; a `level`
    of the evidence; and the decision's `progress`, from 0 to 1.
    """

    rates: np.ndarray
    bin: np.ndarray
    fold: np.ndarray
    sign: np.ndarray
    level: np.ndarray
    progress: np.ndarray

    def take(self, keep: np.ndarray) -> "Samples":
        return Samples(*(values[keep] for values in self))


def learn(samples: Samples, method: str, order: np.ndarray) -> np.ndarray:
    """Weights [fold, unit] on rates, which give the training samples an SD of 1 and favour choice 1.

    order: the unit whose weight each unit takes, which is itself except in a shuffled control.
    """
    weights = np.zeros((FOLDS, samples.rates.shape[1]))
    for fold in range(FOLDS):
        training = samples.take(samples.fold != fold)
        spread = _standardise(training)
        several = np.count_nonzero(spread) > 1  # One unit needs only its sign.
        direction = LEARNED[method](training) if several else np.sign(spread)
        signal = training.rates @ direction.astype(np.float32)
        sign = np.sign(signal @ (training.sign - training.sign.mean()))
        size = (training.rates @ direction[order].astype(np.float32)).std()
        weights[fold] = ratio(sign * direction[order], size * spread, 0)
    return weights


def doubt(samples: Samples) -> float:
    """The share of the units' apparent preferences that is luck, from how much the folds disagree.

    Trials help to choose each other's weights, so that luck counts twice in any sum over trials. It multiplies
    the sum's variance by at most 1 + this share.
    """
    standard = samples._replace(rates=samples.rates.copy())
    _standardise(standard)
    folds = samples.fold == np.arange(FOLDS)[:, None]
    preferences = (folds * (samples.sign - samples.sign.mean())).astype(np.float32) @ standard.rates
    luck = preferences.var(0, ddof=1).sum() / FOLDS
    return float(np.minimum(ratio(luck, (preferences.mean(0) ** 2).sum(), 1), 1))


def _standardise(samples: Samples) -> np.ndarray:
    """Turn the rates into z-scores in place, about each bin's mean, and return each unit's SD."""
    rates = samples.rates
    missing = np.isnan(rates)
    rates[missing] = 0
    for each in np.unique(samples.bin):
        rows = samples.bin == each
        rates[rows] -= ratio(rates[rows].sum(0, dtype=float), (~missing[rows]).sum(0), 0).astype(np.float32)
    rates[missing] = 0
    spread = np.sqrt(ratio(np.einsum("su,su->u", rates, rates), (~missing).sum(0), 0))
    rates *= ratio(np.ones(1), spread, 0).astype(np.float32)
    return spread


def _choice_decoder(samples: Samples) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(class_weight="balanced", warm_start=True, tol=1e-4, max_iter=50)

    def tune(rates: np.ndarray, target: np.ndarray, weakness: float) -> None:
        model.set_params(C=weakness / len(rates))

    return _cross_validated(model, tune, _LOGISTIC_PATH, samples, samples.sign)


def _ramp(samples: Samples) -> np.ndarray:
    from sklearn.linear_model import Lasso

    model = Lasso(warm_start=True, tol=1e-3, max_iter=50)

    def tune(rates: np.ndarray, target: np.ndarray, share: float) -> None:
        emptying = np.abs((target - target.mean()) @ rates).max() / len(rates)
        model.set_params(alpha=max(share * float(emptying), 1e-9))

    return _cross_validated(model, tune, _LASSO_PATH, samples, samples.sign * samples.progress)


def _cross_validated(
    model: "RegressorMixin",
    tune: Callable[[np.ndarray, np.ndarray, float], None],
    path: Iterable[float],
    samples: Samples,
    target: np.ndarray,
) -> np.ndarray:
    """The model's weights, with its penalty weakened for as long as one of the training folds agrees better.

    Agreement is a correlation. A likelihood would favour a weak penalty, and noisy weights, when every choice
    is easy to tell.
    """
    from sklearn.exceptions import ConvergenceWarning

    def fit(rates: np.ndarray, target: np.ndarray, setting: float) -> np.ndarray:
        tune(rates, target, setting)
        with warnings.catch_warnings(
            action="ignore", category=ConvergenceWarning
        ):  # Stopping early only shrinks.
            return model.fit(rates, target).coef_.ravel().copy()

    target = target.astype(np.float32)
    held = samples.fold == samples.fold.min()
    inner = samples.rates[~held]
    outer = samples.rates[held]
    best = (-np.inf, 0.0)
    for setting in path:
        signal = outer @ fit(inner, target[~held], setting).astype(np.float32)
        agreement = float(ratio((signal - signal.mean()) @ target[held], signal.std(), 0))
        if agreement <= best[0]:
            break
        best = (agreement, setting)
    return fit(samples.rates, target, best[1])


def _first_component(samples: Samples) -> np.ndarray:
    """Of the means in each bin at each level. Averaging is what keeps the noise out."""
    kind = np.unique(samples.level * (samples.bin.max() + 1) + samples.bin, return_inverse=True)[1]
    members = (kind == np.arange(kind.max() + 1)[:, None]).astype(np.float32)
    means = members @ samples.rates / np.sqrt(members.sum(1, keepdims=True))  # Each weighs as its trials do.
    return np.linalg.svd(means, full_matrices=False)[2][0]


LEARNED = {"choice": _choice_decoder, "ramp": _ramp, "pc1": _first_component}
