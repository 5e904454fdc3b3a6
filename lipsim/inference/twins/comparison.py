"""`compare`: which mechanism made a recording's spikes, and how often that answer would be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.checks import whole
from lipsim._support.jobs import ExecutorLike, run_all
from lipsim._support.seeds import derive_seed, resolve_seed
from lipsim._support.tables import Result
from lipsim.analysis.core.grouping import ratio
from lipsim.analysis.core.needs import NotApplicable
from lipsim.model import Mechanism
from lipsim.recording import Recording

from .behaviour import PathBank
from .fitting import MECHANISMS, Study, UnitFit, rival
from .recording import check_recording, sensory
from .synthetic_likelihood import check, rank

RIVALS = ("diffusion", "step", "variable-slope", "scaling")
FIT_LEVEL = 0.05
CONFIDENCE_LEVEL = 0.95
# Each job has a bank of its own, and for "scaling" one of these time constants.
_NOISE_TIMES = np.geomspace(0.01, 0.05, 4)
_SLOW_NOISE_TIMES = (0.1, 0.4)
_FEWEST_TWINS = 100
_MOST_TWINS = 20_000
_FEWEST_SPIKES = 100


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """What `compare` found. The dictionaries are keyed by mechanism, from the likeliest down.

    log_likelihood: the simulated log likelihood of the recording's statistics.
    probability: that each made the recording, if one of them did and they were equally likely beforehand.
    p_value: the share of each one's own twins that fit it no better than the recording does.
    confusion: the share of each mechanism's twins (rows) that were taken for each (columns).
    statistics: each statistic's observed value, and its mean, SD and z under each mechanism.
    units: each unit's fitted parameters under each mechanism.
    behaviour: the diffusion fitted to each group of trials.
    """

    log_likelihood: dict[str, float]
    probability: dict[str, float]
    p_value: dict[str, float]
    confusion: pd.DataFrame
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
    def verdict(self) -> str:
        """The answer in words."""
        p = f"p = {self.p_value[self.best]:.2g}"
        passing = [name for name in self.ranking if self.p_value[name] > FIT_LEVEL]
        if not passing:
            return f"None fits. The nearest is {self.best} ({p}), but that is no evidence that it is right."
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
    mechanisms: Sequence[str | Mechanism] | str | Mechanism = RIVALS,
    *,
    by: str | Sequence[str] | None = None,
    twins: int = 200,
    seed: int | str | None = None,
    executor: ExecutorLike = None,
    progress: bool | None = None,
) -> Comparison:
    """Fit each rival mechanism as `twin` does, and rank them by the simulated likelihood of the recording.

    The statistics are variances, covariances and third moments of counts in 40 ms bins, from the neurons'
    latency to the saccade. Each rival's twins keep the recording's choices and RTs, so they are censored
    just as it is, and each draws its parameters from their uncertainty. MT units are left out.

    mechanisms: any of `LIP`'s, or your own, which the result names by their repr.
    by: trial columns whose levels each get their own diffusion; by default `subject` and `prior`, if present.
    twins: how many to simulate for each mechanism.
    executor: any concurrent.futures executor, or a Dask scheduler's address; by default this machine's cores.
        The results depend only on `seed`.

    >>> one_unit = rec.select(range(120), units=[64])
    >>> table = ls.compare(one_unit, ["diffusion", "step"], twins=100, seed=1).to_frame()
    """
    given = [mechanisms] if isinstance(mechanisms, str) or callable(mechanisms) else list(mechanisms)
    names = [str(rival(each).mechanism) for each in given]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"Name each mechanism once, and at least one, such as {list(RIVALS)}")
    twins = whole("twins", twins, _MOST_TWINS, _FEWEST_TWINS)
    seed = resolve_seed(seed)
    rec = _deciding_units(rec)
    random = np.random.default_rng(seed)
    study = Study(rec, by, random)
    if (spikes := study.moments.spikes.sum()) < _FEWEST_SPIKES:
        raise NotApplicable(
            f"A comparison needs {_FEWEST_SPIKES} spikes during decisions, and found {spikes:.0f}; "
            "add trials, or select units that fire"
        )
    # The check of absolute fit also looks toward the usual rivals that were not offered.
    rivals: list[str | Mechanism] = [name for name in MECHANISMS if name in (*RIVALS, *names)]
    rivals += [each for each in given if not isinstance(each, str)]
    known = list(map(str, rivals))
    fitted = run_all(partial(_fit_rival, study, seed), rivals, executor, "Fitting", progress)
    sizes = [len(part) for part in np.array_split(np.arange(twins), len(_NOISE_TIMES))]
    jobs = [(*pair, *batch) for pair in zip(rivals, fitted, strict=True) for batch in enumerate(sizes)]
    batches = run_all(partial(_twin_statistics, study, seed), jobs, executor, "Twins", progress)
    simulated = np.concatenate(batches).reshape(len(known), twins, -1)
    offered = list(map(known.index, names))
    observed = study.moments.statistics(study.moments.observed)
    suspects = np.array([study.moments.slow_noise(time, random) for time in _SLOW_NOISE_TIMES])
    p_values = check(observed, simulated, suspects)[offered]
    moments = slice(-study.moments.means)
    ranking = rank(observed[moments], simulated[offered, :, moments])
    order = np.argsort(-ranking.log_likelihood, kind="stable")

    def ranked(values: np.ndarray) -> dict[str, float]:
        return {names[i]: float(values[i]) for i in order}

    picked = (ranking.twins.argmax(axis=-1)[..., None] == np.arange(len(names))).mean(axis=1)
    units = [pd.DataFrame({"unit_id": rec.units["unit_id"], **fitted[i].columns()}) for i in offered]
    statistics = [_beside(study.moments.names, observed, simulated[i]) for i in offered]
    return Comparison(
        ranked(ranking.log_likelihood),
        ranked(ranking.probability),
        ranked(p_values),
        pd.DataFrame(picked, pd.Index(names, name="true"), pd.Index(names, name="picked")),
        _stacked(statistics, names),
        _stacked(units, names),
        study.behaviour(),
        study.latency,
        twins,
        seed,
    )


def _deciding_units(rec: Recording) -> Recording:
    check_recording(rec)
    rec = rec.select(units=~sensory(rec)) if len(rec.units) else rec
    if not len(rec.spikes):
        raise NotApplicable("A comparison needs the spikes of units outside MT, and the recording has none")
    if len(areas := rec.units["area"].unique()) > 1:
        raise NotApplicable(
            f"The units lie in {len(areas)} areas, which are never pooled; select one, "
            f'as with the query "area == {areas[0]!r}"'
        )
    return rec


def _generator(seed: int, mechanism: str | Mechanism, job: int) -> Generator:
    """A mechanism's twins are the same whichever others are offered."""
    key = MECHANISMS.index(mechanism) if isinstance(mechanism, str) else derive_seed(0, mechanism)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key, job)))


def _fit_rival(study: Study, seed: int, mechanism: str | Mechanism) -> UnitFit:
    random = _generator(seed, mechanism, 0)
    return study.fit_units(PathBank(study.decisions, rival(mechanism), random), random)


def _twin_statistics(study: Study, seed: int, job: tuple[str | Mechanism, UnitFit, int, int]) -> np.ndarray:
    mechanism, fitted, number, size = job
    random = _generator(seed, mechanism, 1 + number)
    bank = PathBank(study.decisions, rival(mechanism, _NOISE_TIMES[number]), random)
    return np.array([study.twin_statistics(fitted, bank, random) for _ in range(size)])


def _beside(names: list[str], observed: np.ndarray, twins: np.ndarray) -> pd.DataFrame:
    mean = twins.mean(axis=0)
    sd = twins.std(axis=0, ddof=1)
    z = ratio(observed - mean, sd)
    return pd.DataFrame({"statistic": names, "observed": observed, "mean": mean, "sd": sd, "z": z})


def _stacked(tables: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    return pd.concat(tables, keys=names, names=["mechanism"]).reset_index("mechanism").reset_index(drop=True)
