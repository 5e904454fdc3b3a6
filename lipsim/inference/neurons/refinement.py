"""Refine what all sessions share: the latency, the scale of the gains, and the diffusion itself.

Choices and RTs leave the non-decision time and the bound loose, and spikes show when decisions end. The fit of
behaviour stands as a Gaussian prior, since it also allows for outliers and deleted RTs.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lipsim._support.threads import ordered_map
from lipsim.theory.filter.passes import Signal

from .behaviour import Behaviour, Design
from .likelihood import Encoding, Likelihood
from .sessions import STEP, Clock, Session

LEEWAY = 0.04
"""How far the latency may move from the regression's, in seconds."""

_FARTHEST = 3.0  # Standard errors from the fit of behaviour.
_ROUNDS = 3
_NUDGE = 0.1  # Of a standard error.
_SCALE_NUDGE = 0.005
# Bins and spike history blur the latency by this much, however many spikes there are.
_LATENCY_BLUR = STEP / 3
_VAGUE = np.array([0.15, 1.0])  # The SDs of the latency and the log scale, where spikes say nothing.


class Timing(NamedTuple):
    """scale: a factor on every gain. `scale_se` is the relative error that the diffusion leaves in it.

    strained: whether the spikes would take the diffusion further than the behaviour allows.
    """

    behaviour: Behaviour
    latency: float
    latency_se: float
    scale: float
    scale_se: float
    non_decision_se: dict[Hashable, float]
    strained: bool


def refine(
    behaviour: Behaviour,
    design: Design,
    sessions: list[tuple[Session, Encoding]],
    latency: float,
    run: Callable[[Callable[..., np.ndarray], Sequence[object]], list[np.ndarray]],
) -> Timing:
    """Newton steps, with the curvature from the trials' own gradients (Berndt, Hall, Hall & Hausman 1974).

    A point is the change in latency, the log scale, and each subject's steps along its `directions`.
    """
    directions = {subject: behaviour.directions(subject) for subject in behaviour.models}
    ends = 2 + np.cumsum([each.shape[1] for each in directions.values()])
    blocks = {
        subject: np.arange(end - directions[subject].shape[1], end)
        for subject, end in zip(directions, ends, strict=True)
    }
    groups = np.concatenate([batch.design.group for session, _ in sessions for batch in session.batches])
    prior = np.append(_VAGUE**-2, np.ones(ends[-1] - 2))
    point = np.zeros(ends[-1])

    def moved(direction: int = -1) -> Behaviour:
        """Subjects share no trials, so all are nudged at once."""
        return behaviour.moved(
            {
                subject: point[block] + _NUDGE * (np.arange(len(block)) == direction)
                for subject, block in blocks.items()
            }
        )

    for _ in range(_ROUNDS):
        now = latency + point[0]
        current = moved()
        here = Clock(current, design, now)
        # Whole bins, since the likelihood is smooth only between those.
        clocks = [here, *(Clock(current, design, now + shift) for shift in (-STEP, STEP))]
        clocks += [Clock(moved(each), design, now, here) for each in range(max(map(len, blocks.values())))]
        logs = np.hstack(run(partial(_spikes_alone, clocks=clocks, scale=np.exp(point[1])), sessions))
        scores = np.zeros((len(point), len(groups)))
        scores[0] = (logs[2] - logs[1]) / (2 * STEP)
        scores[1] = (logs[-1] - logs[0]) / _SCALE_NUDGE
        for subject, block in blocks.items():
            own = np.array([group.subject == subject for group in design.groups])[groups]
            scores[block] = own * (logs[3 : 3 + len(block)] - logs[0]) / _NUDGE
        curvature = scores @ scores.T + np.diag(prior)
        slope = scores.sum(axis=1) - prior * point
        target = point + np.linalg.solve(curvature, slope)
        lengths = {subject: np.linalg.norm(target[block]) for subject, block in blocks.items()}
        for subject, block in blocks.items():
            target[block] /= max(lengths[subject] / _FARTHEST, 1)
        step = target - point
        step[:2] = np.linalg.solve(curvature[:2, :2], slope[:2] - curvature[:2, 2:] @ step[2:])
        step[0] = np.clip(point[0] + step[0], max(-LEEWAY, -latency), LEEWAY) - point[0]
        point += step
        if abs(step[0]) < STEP and np.linalg.norm(step[2:]) < 1:  # The next step would be far smaller.
            break
    covariance = np.linalg.inv(curvature)
    errors = {}
    for subject, block in blocks.items():
        rows = directions[subject].filter(regex=r"non_decision(\[|$)", axis=0).to_numpy()
        errors[subject] = float(
            np.sqrt(np.diag(rows @ covariance[np.ix_(block, block)] @ rows.T).max(initial=0))
        )
    inherited = covariance[1, 1] - np.linalg.inv(curvature[:2, :2])[1, 1]
    return Timing(
        behaviour=moved(),
        latency=float(latency + point[0]),
        latency_se=float(np.sqrt(covariance[0, 0] + _LATENCY_BLUR**2)),
        scale=float(np.exp(point[1])),
        scale_se=float(np.sqrt(max(inherited, 0))),
        non_decision_se=errors,
        strained=bool(max(lengths.values()) > _FARTHEST + 1),
    )


def _spikes_alone(
    job: tuple[Session, Encoding], clocks: list[Clock], scale: float, threads: int, tick: Callable[[], object]
) -> np.ndarray:
    """[clock, trial]: the log likelihood of spikes given behaviour. A last row has the first clock's, with the
    gains nudged."""
    session, encoding = job
    likelihood = Likelihood(session, clocks[0], encoding, threads)
    usual, nudged = (
        likelihood.tables(replace(encoding, slope=encoding.slope * factor))
        for factor in (scale, scale * np.exp(_SCALE_NUDGE))
    )

    def score(number: int) -> np.ndarray:
        filters = [clock.filter(session.batches[number]) for clock in clocks]
        behaviour = [each.log_likelihood(each.silence(), Signal(1.0)) for each in filters]
        emissions = likelihood.emissions(usual, number)
        joint = [each.log_likelihood(emissions, encoding.signal) for each in filters]
        joint.append(filters[0].log_likelihood(likelihood.emissions(nudged, number), encoding.signal))
        tick()
        return np.array(joint) - [*behaviour, behaviour[0]]

    return np.hstack(list(ordered_map(score, range(len(session.batches)), threads)))
