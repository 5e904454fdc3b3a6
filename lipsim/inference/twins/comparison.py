"""`compare`: which mechanism made a recording's spikes, and how often that answer would be wrong."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lipsim._support.jobs import ExecutorLike, run_jobs
from lipsim._support.resources import progress_bar
from lipsim._support.seeds import resolve_seed
from lipsim._support.tables import Result
from lipsim.analysis.core.grouping import ratio
from lipsim.analysis.core.needs import NotApplicable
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
            return (
                f"Inconclusive: {self.best} is likeliest but does not fit ({p}), unlike {_listed(passing)}."
            )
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
    mechanisms: Sequence[str] | str = RIVALS,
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

    mechanisms: any of `LIP`'s.
    by: trial columns whose levels each get their own diffusion; by default `subject` and `prior`, if present.
    twins: how many to simulate for each mechanism.
    executor: any concurrent.futures executor, or a Dask scheduler's address; by default this machine's cores.
        The results depend only on `seed`.

    >>> result = ls.compare(rec.select(units=rec.units.index >= 64), ["diffusion", "step"], twins=100, seed=1)
    >>> table = result.to_frame()
    """
    names = [mechanisms] if isinstance(mechanisms, str) else list(mechanisms)
    if not names or len({rival(name).mechanism for name in names}) < len(names):
        raise ValueError(f"Name each mechanism once, and at least one, such as {list(RIVALS)}")
    if not isinstance(twins, numbers.Integral) or not _FEWEST_TWINS <= twins <= _MOST_TWINS:
        raise ValueError(
            f"twins must be a whole number from {_FEWEST_TWINS} to {_MOST_TWINS:,}, not {twins!r}"
        )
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
    known = [name for name in MECHANISMS if name in (*RIVALS, *names)]
    fitted = dict(zip(known, run_jobs(partial(_fit_rival, study, seed), known, executor), strict=True))
    sizes = [len(part) for part in np.array_split(np.arange(twins), len(_NOISE_TIMES))]
    jobs = [(name, fitted[name], number, size) for name in known for number, size in enumerate(sizes)]
    batches = []
    with progress_bar(len(known) * twins, "Twins", "twins", progress) as bar:
        for batch in run_jobs(partial(_twin_statistics, study, seed), jobs, executor):
            batches.append(batch)
            bar.update(len(batch))
    simulated = np.concatenate(batches).reshape(len(known), twins, -1)
    offered = list(map(known.index, names))
    observed = study.moments.statistics(study.moments.observed)
    suspects = np.array([study.moments.slow_noise(time, random) for time in _SLOW_NOISE_TIMES])
    p_values = check(observed, simulated, suspects)[offered]
    moments = slice(-study.moments.means)
    ranking = rank(observed[moments], simulated[offered, :, moments])
    order = np.argsort(-ranking.log_likelihood, kind="stable")
    log_likelihood, probability, p_value = (
        {names[i]: float(values[i]) for i in order} for values in (*ranking[:2], p_values)
    )
    picked = (ranking.twins.argmax(axis=-1)[..., None] == np.arange(len(names))).mean(axis=1)
    units = {
        name: pd.DataFrame({"unit_id": rec.units["unit_id"], **fitted[name].columns()}) for name in names
    }
    statistics = {
        name: _beside(study.moments.names, observed, simulated[known.index(name)]) for name in names
    }
    return Comparison(
        log_likelihood,
        probability,
        p_value,
        pd.DataFrame(picked, pd.Index(names, name="true"), pd.Index(names, name="picked")),
        _stacked(statistics),
        _stacked(units),
        study.behaviour(),
        study.latency,
        int(twins),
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


def _generator(seed: int, name: str, job: int) -> np.random.Generator:
    """A mechanism's twins are the same whichever others are offered."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(MECHANISMS.index(name), job)))


def _fit_rival(study: Study, seed: int, name: str) -> UnitFit:
    random = _generator(seed, name, 0)
    return study.fit_units(PathBank(study.decisions, rival(name), random), random)


def _twin_statistics(study: Study, seed: int, job: tuple[str, UnitFit, int, int]) -> np.ndarray:
    name, fitted, number, size = job
    random = _generator(seed, name, 1 + number)
    bank = PathBank(study.decisions, rival(name, _NOISE_TIMES[number]), random)
    return np.array([study.twin_statistics(fitted, bank, random) for _ in range(size)])


def _beside(names: list[str], observed: np.ndarray, twins: np.ndarray) -> pd.DataFrame:
    mean = twins.mean(axis=0)
    sd = twins.std(axis=0, ddof=1)
    return pd.DataFrame(
        {"statistic": names, "observed": observed, "mean": mean, "sd": sd, "z": ratio(observed - mean, sd)}
    )


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["mechanism"]).reset_index("mechanism").reset_index(drop=True)
