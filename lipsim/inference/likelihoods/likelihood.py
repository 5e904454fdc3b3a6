"""Each trial's log likelihood: the model's probability, mixed with outliers and conditioned on any cuts."""

import math
from collections.abc import Sequence

import numpy as np

from lipsim._numerics.labels import number_rows
from lipsim.model import Model

from .cuts import Cut, windows
from .observations import Observations
from .outliers import Outliers
from .probabilities import Probabilities
from .timeout import Timeout

IMPOSSIBLE = -1e6
"""The score of a trial that cannot happen. No other gain outweighs it, yet the search can still move."""

_TINY = 1e-300
_LEAST_KEPT = 1e-3  # The chance of passing the cuts is a difference, whose smaller values are solver error.


class Likelihood:
    """Call it with the values of `names` and then of the fitted shares of outliers.

    A trial's likelihood is ((1 − s)·p + s·u)/Z. Here p is the model's probability, u that of an outlier,
    s the outliers' share, and Z the probability that such a trial passes the cuts.
    """

    def __init__(
        self,
        model: Model,
        names: Sequence[str],
        trials: Observations,
        outliers: Sequence[Outliers],
        cuts: Sequence[Cut],
        resolution: float,
    ) -> None:
        self.trials = trials
        self._free = len(names)
        self._fitted = np.array([each.fitted for each in outliers])
        self._shares = np.array([each.share for each in outliers])
        self._strays = np.array([each.probability(trials) for each in outliers])
        self._mixed_at: list[float] | None = None
        self._design: np.ndarray | None = None
        # Which of several wrong targets was chosen is chance.
        several = trials.targets.max() > 2 and not trials.by_accuracy
        self._which_wrong = np.log(trials.alternatives) if several else None
        asked = trials
        if cuts:
            confirmed = [cut for cut in cuts if not cut.suspected]
            spans = np.array([*windows(confirmed, trials), *windows(cuts, trials)])
            columns = [trials.condition, trials.coherence, trials.prior, trials.stimulus, *spans]
            columns += [trials.regressors[name] for name in trials.regressors.dtype.names or ()]
            self._design, example = number_rows(columns, len(trials))
            ends, stray_ends = spans[:, example].reshape(2, 2, -1)
            self._strays_kept = np.array([each.within(*stray_ends) for each in outliers])
            # Passing the cuts is outlasting the lower one, but not the upper. An open end needs no solution.
            self._cut = (ends > 0) & (ends < np.inf)
            self._outlasting = 1.0 * (ends == 0)
            rows = example[np.nonzero(self._cut)[1]]
            asked = trials.joined(trials.asking(rows, Timeout, np.zeros(len(rows), int), ends[self._cut]))
        self._probabilities = Probabilities(model, names, asked, resolution)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        genuine, stray, kept = self.parts(values)
        total = np.add(genuine, stray, out=genuine)
        logs = np.log(total if self._design is None else total / kept)
        if self._which_wrong is not None:
            logs -= self._which_wrong
        if total.min() < 2 * _TINY:
            logs[total < 2 * _TINY] = IMPOSSIBLE
        if not math.isfinite(logs.sum()):
            raise ValueError("The likelihood cannot be computed at these parameters")
        return logs

    def parts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """(1 − s)·p, s·u and Z."""
        numbers = values.tolist()
        if numbers[self._free :] != self._mixed_at:
            self._shares[self._fitted] = self._mixed_at = numbers[self._free :]
            self._stray = self._shares @ self._strays + _TINY
            self._genuine_share = 1 - self._shares.sum()
        if self._genuine_share <= 0:
            raise ValueError("The shares of outliers add up to 1 or more; lower them")
        genuine = self._genuine_share * self._probabilities(numbers)
        if self._design is None:
            return genuine, self._stray, 1.0
        outlasting = self._genuine_share * self._outlasting
        outlasting[self._cut] = genuine[len(self.trials) :]
        kept = outlasting[0] - outlasting[1] + self._shares @ self._strays_kept
        return genuine[: len(self.trials)], self._stray, np.maximum(kept, _LEAST_KEPT)[self._design]

    @property
    def exact(self) -> bool:
        return self._probabilities.exact
