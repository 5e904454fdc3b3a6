"""Response fields and direction tuning."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import approx_fprime, least_squares
from scipy.special import fdtrc

from lipsim._numerics.estimates import as_text, estimate_row
from lipsim._support.messages import suggest
from lipsim.recording import Recording

from ..core.censoring import Limit, alignment
from ..core.counting import count
from ..core.grouping import group_rows, known_columns, prefixed
from ..core.needs import Columns, NotApplicable, require
from ..core.results import GroupedTables, beside, tidy
from ..core.windows import Window
from .rates import psth

EPOCHS = ("stimulus", "delay", "saccade")
_MOST_ANGLES = 36  # Steps of 10°. Finer ones leave too few trials at each, and are put in sectors.
_SECTORS = 16
_PARAMS = ("preferred", "width", "baseline", "amplitude")
_BLANK = estimate_row(_PARAMS, *np.full((2, 4), np.nan)) | {"sharpness": np.nan, "p": np.nan}


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(GroupedTables):
    """`points` has each unit's `rate` at each `angle`, and `params` its fitted curve. Angles are in degrees.

    preferred, width: the curve's peak, and its full width at half height.
    sharpness: the von Mises concentration behind that width.
    baseline, amplitude: its lowest rate, and its rise from there, in spikes/s.
    p: from a one-way analysis of variance over angles. Where it is large, the curve describes noise.
    """

    align: str
    window: Window
    points: pd.DataFrame
    params: pd.DataFrame

    def curve(self, row: int, angle: np.ndarray) -> np.ndarray:
        """The fitted rate at these angles, for this row of `params`."""
        return _bell(angle, *self.params.loc[row, ["preferred", "sharpness", "baseline", "amplitude"]])

    def headline(self) -> str:
        params = as_text(self.params.drop(columns="sharpness"), 10)
        return f"Tuning from {self.window[0]:g} to {self.window[1]:g} s after {self.align}\n{params}"


def tuning(
    rec: Recording,
    *,
    by: Columns = None,
    epoch: str = "stimulus",
    align: str | None = None,
    window: Window | None = None,
    since: Limit = "default",
    until: Limit = "default",
) -> Tuning:
    """Each unit's mean rate at each angle, and a von Mises curve fitted by least squares.

    The angle is the trial column `angle`, or else `direction`, in degrees. A `direction` that numbers the
    targets is looked up in the units' `target` and `angle`. Over 36 angles are put in 16 sectors. Trials with
    zero coherence have no direction, and are left out; `by="strength"` keeps the others apart.

    epoch: "stimulus" runs from 0.1 s after stim_on for as long as 95% of the trials allow; "delay" from 0.2 s
        after stim_off, in the shortest delay, to go; "saccade" over the last 0.1 s before the response.
    align, window, since, until: as in `count`, in place of the epoch's.

    Errors are propagated from those of the means. Three angles are needed for a curve and five for its width;
    with fewer it is a cosine. A width that the angles cannot resolve is NaN.

    >>> fields = tuning(ls.simulate(ls.preset("memory-saccade"), 80, seed=1), epoch="delay")
    >>> fields.params["preferred"].between(0, 360).all().item()
    True
    """
    if epoch not in EPOCHS:
        raise ValueError(f"There is no epoch {epoch!r}; {suggest(epoch, EPOCHS)}")
    angle = trial_angles(rec)
    if window is None and align is not None:
        raise ValueError("An alignment of your own needs a window; give both")
    if until == "default":
        until = "stimulus" if window is not None or epoch == "stimulus" else None
    if window is None:
        align, window = _epoch(rec, epoch)
    turned = Recording.assemble(rec.trials.assign(angle=angle), rec.units, rec.spikes)
    counts = count(turned, align or "stim_on", window, None, since, until)
    means = psth(counts, by=[*known_columns(rec, by), "unit", "angle"])
    groups = prefixed(means.groups, [*_BLANK, "rate", "se", "n", "fit"])
    points = tidy(groups, rate=means.rate, se=means.se, n=means.n)
    points = points.query("n > 0 and angle == angle").reset_index(drop=True)
    if points.empty:
        raise NotApplicable(
            "No train with an angle covers the window; give a shorter window (--tuning-window in a report)"
        )
    units = group_rows(points, groups.columns.drop("angle"))
    fits = [_fit(*rows.to_numpy(float).T) for rows in units.split(points[["angle", "rate", "se", "n"]])]
    points["fit"] = np.concatenate([curve for _, curve in fits])  # Each unit's points are neighbours.
    params = beside(units.table, pd.DataFrame([row for row, _ in fits]))
    window = (counts.start, float(counts.edges[-1]))
    return Tuning(list(units.table), counts.align, window, points, params)


def trial_angles(rec: Recording) -> pd.Series:
    """Each trial's angle in degrees from 0 up to 360, or NaN."""
    name = "angle" if "angle" in rec.trials else "direction"
    if name not in rec.trials or rec.trials[name].dtype.kind not in "fiu":
        raise NotApplicable("Tuning needs a trial column `angle` or `direction`, in degrees")
    angle = rec.trials[name].astype(float)
    found = np.unique(angle.dropna())
    if len(found) < 3:
        raise NotApplicable(f"Tuning needs at least three angles, and {name!r} has {len(found)}")
    if name == "direction" and np.isin(found, range(64)).all():  # Real directions would go further round.
        places = rec.units.reindex(columns=["target", "angle"]).dropna().drop_duplicates()
        places = places[places["target"].isin(found)]
        if sorted(places["target"]) != list(found):
            raise NotApplicable("`direction` numbers the targets; add the trial column `angle`, in degrees")
        angle = angle.map(places.set_index("target")["angle"])
    elif np.abs(found).max() <= 2 * np.pi + 1e-3:
        raise NotApplicable(f"{name!r} looks like radians or numbered targets; give it in degrees")
    if len(found) > _MOST_ANGLES:
        angle = (angle * _SECTORS / 360).round() * 360 / _SECTORS
    if "coherence" in rec.trials:
        angle = angle.mask(rec.trials["coherence"] == 0)
    return angle.round(6) % 360


def _epoch(rec: Recording, epoch: str) -> tuple[str, Window]:
    """The epoch's event, and its window around that."""
    if epoch == "saccade":
        return "response", (-0.1, 0.0)
    if epoch == "delay":
        require(rec.trials, "stim_off", "go")
        window = (round(0.2 - (rec.trials["go"] - rec.trials["stim_off"]).min(), 6), 0.0)
    else:
        latest = alignment(rec, "stim_on", None, "stimulus")[1][1]
        window = (0.1, np.quantile(latest[np.isfinite(latest)], 0.05, method="lower") / 1e6)
    if not window[1] - window[0] > 0.02:
        raise NotApplicable(
            f"The {epoch} is too short for its usual window; give a window (--tuning-window in a report)"
        )
    return "go" if epoch == "delay" else "stim_on", window


def _bell(
    angle: np.ndarray, preferred: float, sharpness: float, baseline: float, amplitude: float
) -> np.ndarray:
    """A von Mises curve that runs from `baseline` to `baseline + amplitude`. Zero sharpness is a cosine."""
    k = sharpness or 1e-12
    return baseline + amplitude * np.expm1(k * (1 + np.cos(np.radians(angle - preferred)))) / np.expm1(2 * k)


def _width(sharpness: float) -> float:
    k = sharpness or 1e-9
    return 2 * np.degrees(np.arccos(np.log(np.cosh(k)) / k))


def _fit(
    angle: np.ndarray, rate: np.ndarray, se: np.ndarray, n: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """One unit's parameters, and its curve at these angles."""
    angles = len(angle)
    spare = n.sum() - len(angle)
    row = _BLANK | {"n": int(n.sum())}
    if angles < 3 or not np.ptp(rate):
        return row, np.full(angles, np.nan)
    within = np.nansum(se**2 * n * (n - 1)) / spare if spare else np.nan
    if within > 0:
        between = n @ (rate - np.average(rate, weights=n)) ** 2 / (angles - 1)
        row["p"] = fdtrc(angles - 1, spare, between / within)
    # A curve that falls to half within half a step between angles could have any height.
    sharpest = np.log(2) / (1 - np.cos(np.pi / angles))
    free = np.array([True, angles >= 5, True, True])
    start = np.array([angle[rate.argmax()], float(free[1]), rate.min(), np.ptp(rate)])
    low, high = np.array([[-np.inf, -3, -np.inf, 0], [np.inf, sharpest, np.inf, np.inf]])[:, free]

    def complete(values: np.ndarray) -> np.ndarray:
        return np.insert(values, 1, 0) if len(values) < 4 else values

    best = least_squares(
        lambda values: np.sqrt(n) * (_bell(angle, *complete(values)) - rate), start[free], bounds=(low, high)
    )
    values = complete(best.x)
    errors = np.sqrt(n) * np.where(n > 1, se, np.sqrt(within))
    spread = complete(np.linalg.norm(np.linalg.pinv(best.jac) * errors, axis=1))
    curve = _bell(angle, *values)
    resolved = free[1] and -2.99 < values[1] < 0.99 * sharpest
    spread[1] *= abs(approx_fprime(values[1:2], lambda k: _width(k[0]), 1e-4)[0])
    row["sharpness"] = values[1]
    values[0] = values[0] % 360
    values[1] = _width(values[1])
    if not resolved:
        values[1] = spread[1] = np.nan
    return row | estimate_row(_PARAMS, values, spread), curve
