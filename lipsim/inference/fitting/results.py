"""What `fit` returns."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike
from lipsim._support.messages import plural
from lipsim._support.tables import Result
from lipsim.model import Gaussian, Model


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Result):
    """A fitted model.

    params, errors: the estimates and their standard errors, from the observed information. An error is
        NaN for a parameter on a limit, and infinite for one that is not identifiable.
    covariance: of the estimates, in the order of `params`.
    outlier_pull: how far each moves if the share of outliers is the one that the data favour.
    limits: the range in which each was searched.
    trials: the rows of the trial table that were fitted. `left_out` counts the rest.
    outliers: the rows more likely to be outliers than to come from the model.
    impossible: how many trials neither the model nor the outliers could have produced.
    converged: whether the search reached a maximum, on a grid fine enough for it.
    at_limit, unidentified, weak: the parameters on a limit, those that the data do not constrain, and
        those with a standard error above half their size or in `no_upper_end`.
    no_upper_end: bounds so seldom reached that far higher ones fit as well. Their intervals end on the limit.
    lacks_timeouts: RTs run up to the deadline but no trial timed out, which biases the fit.
    bootstrap: the estimates from each resampling, made from `seed`; NaN where a refit did not converge.
    """

    model: Model
    params: dict[str, float]
    errors: dict[str, float]
    covariance: np.ndarray
    outlier_pull: dict[str, float]
    limits: dict[str, tuple[float, float]]
    log_likelihood: float
    trials: np.ndarray
    left_out: int
    outliers: np.ndarray
    outlier_share: float
    impossible: int
    converged: bool
    at_limit: tuple[str, ...]
    unidentified: tuple[str, ...]
    weak: tuple[str, ...]
    no_upper_end: tuple[str, ...] = ()
    lacks_timeouts: bool = False
    bootstrap: pd.DataFrame | None = None
    seed: int | None = None

    @property
    def n(self) -> int:
        return len(self.trials)

    @property
    def aic(self) -> float:
        return 2 * len(self.params) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n) * len(self.params) - 2 * self.log_likelihood

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Bootstrap percentiles if there are any, or else ± z standard errors, kept within the limits.

        The share of outliers is assumed, and a wrong one biases the estimates however many trials there
        are. So each interval is stretched on one side by its `outlier_pull`.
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
            (self.weak, "Weakly identified: {}."),
            (self.no_upper_end, "Any higher bound fits as well, as when it is seldom reached: {}."),
        ):
            if names:
                found.append(text.format(", ".join(names)))
        if self.lacks_timeouts:
            found.append(
                "Biased: RTs run up to the deadline, but no trial timed out. Put those trials back with the "
                "outcome 'timeout', or set timeouts_removed=True (--timeouts-removed)."
            )
        if self.impossible:
            found.append(f"The model cannot produce {plural(self.impossible, 'trial')}: allow for outliers.")
        if len(self.outliers) > 5 + 2.5 * self.outlier_share * self.n:
            found.append(
                f"It takes {len(self.outliers) / self.n:.0%} of trials for outliers: the model fits poorly."
            )
        if self.bootstrap is not None and (failed := int(self.bootstrap.isna().any(axis=1).sum())):
            found.append(
                f"The intervals leave out {plural(failed, 'bootstrap refit')} that did not converge."
            )
        return found

    def to_frame(self) -> pd.DataFrame:
        """A row for each free parameter, with its 95% interval."""
        rows = [
            (name, self.params[name], self.errors[name], *ends) for name, ends in self.intervals().items()
        ]
        return pd.DataFrame(rows, columns=["parameter", "estimate", "error", "low", "high"])

    def summary(self) -> dict[str, Any]:
        """The figures of the fit as a whole."""
        names = ("n", "left_out", "log_likelihood", "aic", "bic", "converged")
        return {name: getattr(self, name) for name in names} | {"outliers": len(self.outliers)}

    def headline(self) -> str:
        left_out = f", {self.left_out:,} left out" if self.left_out else ""
        first = (
            f"Fit to {plural(self.n, 'trial')} ({plural(len(self.outliers), 'outlier')}{left_out}): "
            f"log likelihood {self.log_likelihood:.2f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        )
        return "\n".join([first, *(f"Warning: {problem}" for problem in self.problems)])

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the fitted model as TOML that `lipsim simulate` runs.

        The fit ignores neurons, so they may not be able to produce it: their latencies may exceed the
        non-decision time, or k their reach. They are then left out, with a warning.
        """
        model, bare = self.model, behaviour_only(self.model)
        if model != bare and (reason := _refusal(model)) and not _refusal(bare):
            warnings.warn(
                f"Saved the fit without its neurons, which cannot produce it: {reason}", stacklevel=2
            )
            model = bare
        model.save(path, overwrite)


def behaviour_only(model: Model) -> Model:
    """The model with the same choices and RTs, and no neurons."""
    return model.replace({"evidence": Gaussian(model.evidence.k), "neurons": None})


def _refusal(model: Model) -> str:
    from lipsim.simulation import simulate  # Most fits never need the simulator.

    try:
        simulate(model, len(model.variants()) * len(model.task.coherences), seed=1, progress=False)
    except ValueError as error:
        return str(error)
    return ""


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Result, Mapping[Any, Fit]):
    """One `Fit` for each level of the trial column `by`: `fits["AH"].params`."""

    by: str
    fits: dict[Any, Fit]

    def __getitem__(self, level: Any) -> Fit:
        return self.fits[level]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def to_frame(self) -> pd.DataFrame:
        """Every fit's parameters, in one table."""
        tables = {level: each.to_frame() for level, each in self.items()}
        return (
            pd.concat(tables, names=[self.by, None])
            .reset_index(0, allow_duplicates=True)
            .reset_index(drop=True)
        )

    def headline(self) -> str:
        return "\n".join(f"{self.by} {level}: {each.headline()}" for level, each in self.items())
