"""`compare`: which mechanism made a recording's spikes, and how often that answer would be wrong."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from lipsim._support.checks import whole
from lipsim._support.jobs import ExecutorLike, run_all
from lipsim._support.seeds import resolve_seed
from lipsim._support.tables import Result
from lipsim.analysis.core.grouping import ratio
from lipsim.analysis.core.needs import NotApplicable
from lipsim.model import Mechanism
from lipsim.recording import Recording

from ..twins.groups import one_area
from ..twins.rivals import USUAL, rival
from .bank import Bank
from .statistics import Statistics
from .study import BANKS, Study, generator, tune, twin_statistics
from .synthetic_likelihood import check, rank

FIT_LEVEL = 0.05
CONFIDENCE_LEVEL = 0.95
_FEWEST_TWINS = 100
_MOST_TWINS = 20_000
_AT_A_TIME = 16  # Units whose own twins are made together.

Mechanisms = Sequence[str | Mechanism] | str | Mechanism


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` found. The dictionaries are keyed by mechanism, from the likeliest down.

    log_likelihood: the simulated log likelihood of the recording's statistics.
    probability: that each made the recording, if one of them did and they were equally likely beforehand.
    p_value: the share of each one's own twins that fit it no better than the recording does.
    confusion: the share of each mechanism's twins (rows) that were taken for each (columns).
    decisive: the share of twins whose own mechanism gets a probability of 95% or more.
    statistics: each statistic's observed value, and its mean, SD and z under each mechanism, with the noise that
        suits that mechanism best.
    units: each unit's baseline and gain under each mechanism.
    behaviour: the diffusion fitted to each group of trials.
    """

    log_likelihood: dict[str, float]
    probability: dict[str, float]
    p_value: dict[str, float]
    confusion: pd.DataFrame
    decisive: float
    statistics: pd.DataFrame
    units: pd.DataFrame
    behaviour: pd.DataFrame
    latency: float
    twins: int
    seed: int

    @property
    def ranking(self) -> list[str]:
        return list(self.probability)

    @property
    def best(self) -> str:
        """The likeliest mechanism. Look at `fits` and `separated` before believing it."""
        return self.ranking[0]

    @property
    def confidence(self) -> float:
        """The probability of `best`. It has no meaning unless that `fits`."""
        return self.probability[self.best]

    @property
    def fits(self) -> bool:
        """Whether the winner passes the check of absolute fit, at the 5% level."""
        return self.p_value[self.best] > FIT_LEVEL

    @property
    def contenders(self) -> list[str]:
        """The fewest mechanisms that together hold 95% of the probability."""
        return self.ranking[: int((np.cumsum(list(self.probability.values())) < CONFIDENCE_LEVEL).sum()) + 1]

    @property
    def separated(self) -> bool:
        """Whether the data single out the winner."""
        return len(self.contenders) == 1

    @property
    def accuracy(self) -> float:
        """How often the true mechanism wins, with this design and size."""
        return float(np.diag(self.confusion).mean())

    @property
    def misfits(self) -> pd.Series:
        """The RMS z of each family of statistics under `best`, from the worst down. About 1 is a fit."""
        own = self.statistics[self.statistics["mechanism"] == self.best]
        return ((own["z"] ** 2).groupby(own["family"]).mean() ** 0.5).sort_values(ascending=False)

    @property
    def deciding(self) -> pd.Series:
        """By how much each family's summed z² is smaller under `best` than under the runner-up, from the most down."""
        table = self.statistics
        squares = (table["z"] ** 2).groupby([table["mechanism"], table["family"]]).sum()
        return (squares[self.ranking[:2][-1]] - squares[self.best]).sort_values(ascending=False)

    @property
    def verdict(self) -> str:
        """The answer in words."""
        p = f"p = {self.p_value[self.best]:.2g}"
        passing = [name for name in self.ranking if self.p_value[name] > FIT_LEVEL]
        if not passing:
            return (
                f"None fits. The nearest is {self.best} ({p}), but that is no evidence that it is right. "
                f"It misses most in: {self.misfits.index[0]}."
            )
        if not self.fits:
            others = _listed(passing)
            return f"Inconclusive: {self.best} is likeliest but does not fit ({p}), unlike {others}."
        if not self.separated:
            return (
                f"These data cannot separate {_listed(self.contenders)}. The likeliest is {self.best}, with "
                f"probability {self.confidence:.2f}, and it fits ({p})."
            )
        if len(self.ranking) == 1:
            return f"The only mechanism offered, {self.best}, fits ({p})."
        chance = "over 0.99" if self.confidence > 0.99 else f"{self.confidence:.2f}"
        return f"The best is {self.best}, with probability {chance}, and it fits ({p})."

    def headline(self) -> str:
        return f"{self.verdict}\nOf twins with this design, {self.accuracy:.1%} are traced to their own mechanism."

    def to_frame(self) -> pd.DataFrame:
        columns = {name: getattr(self, name) for name in ("log_likelihood", "probability", "p_value")}
        table = pd.DataFrame(columns).rename_axis("mechanism").reset_index()
        return table.assign(fits=table["p_value"] > FIT_LEVEL)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def compare(
    rec: Recording,
    mechanisms: Mechanisms = USUAL,
    *,
    by: str | Sequence[str] | None = None,
    condition: str | None = None,
    twins: int = 200,
    seed: int | str | None = None,
    executor: ExecutorLike = None,
    progress: bool | None = None,
) -> Comparison:
    """Rank rival mechanisms by the simulated likelihood of the recording, and check whether the best one fits.

    The statistics are means, covariances and third moments of the population's signal in 40 ms frames, by phase of
    the decision and by RT. Each rival's twins keep the recording's choices and RTs, and all get its noise. MT
    units are left out.

    mechanisms: any of `LIP`'s, "latimer", "race", "attractor", or your own, which the result names by their repr.
    by: trial columns whose levels each get their own diffusion; by default `subject`, if present.
    condition: as in `fit_neurons`.
    twins: how many to simulate for each mechanism.
    executor: any concurrent.futures executor, or a Dask scheduler's address; by default this machine's cores.
        The results depend only on `seed`.

    >>> one_unit = rec.select(range(120), units=[64])
    >>> table = ls.compare(one_unit, ["diffusion", "step"], twins=100, seed=1).to_frame()
    """
    contest = _Contest(rec, mechanisms, by, condition, twins, seed)
    return contest.judge([contest.whole], executor, progress)[0]


def compare_units(
    rec: Recording,
    mechanisms: Mechanisms = USUAL,
    *,
    by: str | Sequence[str] | None = None,
    condition: str | None = None,
    twins: int = 200,
    seed: int | str | None = None,
    executor: ExecutorLike = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """`compare` for each unit by itself, as a table. Behaviour and the latency are fitted once, to all.

    `verdict` is a mechanism only if that fits and has a probability of 95% or more. Otherwise it is "cannot tell",
    "none fits", or "left out". Each mechanism's column holds its probability.
    """
    contest = _Contest(rec, mechanisms, by, condition, twins, seed)
    units = contest.study.units(1.0).index
    rows = {}
    for first in range(0, len(units), _AT_A_TIME):
        readers = {}
        for unit in units[first : first + _AT_A_TIME]:
            with suppress(NotApplicable):
                readers[unit] = contest.study.statistics(unit)
        for unit, result in zip(
            readers, contest.judge(list(readers.values()), executor, progress), strict=True
        ):
            verdict = result.best if result.fits and result.separated else "cannot tell"
            rows[unit] = {
                "verdict": verdict if max(result.p_value.values()) > FIT_LEVEL else "none fits",
                "best": result.best,
                "p_value": result.p_value[result.best],
                **{name: result.probability[name] for name in contest.names},
            }
    table = pd.DataFrame.from_dict(rows, "index").reindex(pd.RangeIndex(len(rec.units), name="unit"))
    return table.assign(verdict=table.get("verdict")).fillna({"verdict": "left out"})


class _Contest:
    """A recording's study, and its rivals as they suit it."""

    def __init__(
        self,
        rec: Recording,
        mechanisms: Mechanisms,
        by: str | Sequence[str] | None,
        condition: str | None,
        twins: int,
        seed: int | str | None,
    ) -> None:
        given = [mechanisms] if isinstance(mechanisms, str) or callable(mechanisms) else list(mechanisms)
        for each in given:
            rival(each)
        self.names = list(map(str, given))
        if not given or len(set(self.names)) < len(given):
            raise ValueError(f"Name each mechanism once, and at least one, such as {list(USUAL)}")
        self.twins = whole("twins", twins, _MOST_TWINS, _FEWEST_TWINS)
        self.seed = resolve_seed(seed)
        one_area(rec)
        self.ids = rec.units.get("unit_id", rec.units.index.to_series())
        self.study = Study.of(rec, by, condition)
        self.whole = self.study.statistics()
        bank = Bank(self.study.endings, generator(self.seed, "tuning"))
        # The check of absolute fit also looks toward the usual rivals that were not offered.
        self.rivals = {
            str(each): tune(each, self.whole, bank, self.study.latency, generator(self.seed, str(each)))
            for each in dict.fromkeys([*USUAL, *given])
        }

    def judge(
        self, readers: list[Statistics], executor: ExecutorLike, progress: bool | None
    ) -> list[Comparison]:
        sizes = map(len, np.array_split(np.arange(self.twins), BANKS))
        jobs = [(number, size, self.rivals) for number, size in enumerate(sizes)]
        study = replace(self.study, jobs=[])  # Twins need no spikes, which spares sending them.
        parts = run_all(
            partial(twin_statistics, study, readers, self.seed), jobs, executor, "Twins", progress
        )
        return [self._verdict(reader, np.hstack(own)) for reader, *own in zip(readers, *parts, strict=True)]

    def _verdict(self, reader: Statistics, plain: np.ndarray) -> Comparison:
        """`plain` has the twins' statistics [rival, twin, statistic], at the noise that was fitted."""
        names = self.names
        offered = [list(self.rivals).index(name) for name in names]
        observed = reader(reader.channels.values)
        # That noise may be far off in size and form, so each twin gets more or less of every kind.
        directions = reader.noise_directions()
        sizes = [
            generator(self.seed, name, "noise").standard_normal((self.twins, len(directions)))
            for name in self.rivals
        ]
        twins = plain + sizes @ directions
        p_values = check(observed, twins)[offered]
        ranking = rank(observed, twins[offered])
        order = np.argsort(-ranking.log_likelihood, kind="stable")

        def ranked(values: np.ndarray) -> dict[str, float]:
            return {names[i]: float(values[i]) for i in order}

        each = np.arange(len(names))
        picked = (ranking.twins.argmax(axis=-1)[..., None] == each).mean(axis=1)
        units = [self.study.units(self.rivals[name].scale) for name in names]
        return Comparison(
            log_likelihood=ranked(ranking.log_likelihood),
            probability=ranked(ranking.probability),
            p_value=ranked(p_values),
            confusion=pd.DataFrame(picked, pd.Index(names, name="true"), pd.Index(names, name="picked")),
            decisive=float((ranking.twins[each, :, each] >= CONFIDENCE_LEVEL).mean()),
            statistics=_stacked(
                [_beside(reader.names, observed, plain[i], directions) for i in offered], names
            ),
            units=_stacked([self.ids.to_frame("unit_id").join(table, how="inner") for table in units], names),
            behaviour=self.study.behaviour(),
            latency=self.study.latency,
            twins=self.twins,
            seed=self.seed,
        )


def _beside(
    names: pd.DataFrame, observed: np.ndarray, twins: np.ndarray, directions: np.ndarray
) -> pd.DataFrame:
    """The twins' mean is moved along the directions of noise, as far as the recording calls for."""
    sd = twins.std(axis=0, ddof=1)
    scaled = ratio(directions, sd, 0)
    amounts = np.linalg.solve(
        scaled @ scaled.T + np.eye(len(scaled)), scaled @ ratio(observed - twins.mean(axis=0), sd, 0)
    )
    mean = twins.mean(axis=0) + amounts @ directions
    table = names.assign(observed=observed, mean=mean, sd=sd, z=ratio(observed - mean, sd))
    table.insert(0, "statistic", names["family"] + ", " + names["where"])
    return table


def _stacked(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    return pd.concat(tables, keys=names, names=["mechanism"]).reset_index("mechanism").reset_index(drop=True)
