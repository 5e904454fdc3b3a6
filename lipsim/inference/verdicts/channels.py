"""Spikes as read-outs of the decision variable, in frames of 40 ms that run back from the end of each trial.

Units recorded together are summed into at most four channels: two halves of those that prefer each choice. Two
channels share no unit, so no private noise is in their product, whatever its form.
"""

from typing import NamedTuple, Self

import numpy as np

from ..neurons.regression import basis
from ..neurons.sessions import EARLIEST, STEP
from ..neurons.start import Job

BINS = 4
WIDTH = BINS * STEP
MOST_FRAMES = 30
_SIGNAL_VARIANCE = (
    0.06  # About that of the decision variable given the behaviour, which no number of units removes.
)


class Channels(NamedTuple):
    """Arrays are [frame, channel] unless they say otherwise. Frames of a trial follow each other, the last first.

    trial, back, begin: [frame] its trial among the sessions', its place from the end, and its time.
    share: [frame] how far it lies between the latency and the trial's end.
    session: [frame]
    values: the decision variable plus noise. It is 0 where none of a channel's units was recorded.
    weight: the inverse of its variance, or 0.
    expected: [frame] the decision variable that the choice and RT lead one to expect.
    rate: the channel's rate at that value, over its mean. It rises by `slope` [session, channel] for each unit of x.
    loudness: the SD of its spiking noise on this trial, over that with all its units.
    side, error: [session, channel] the choice that it prefers as ±1, and the relative error of its gain.
    """

    trial: np.ndarray
    back: np.ndarray
    begin: np.ndarray
    share: np.ndarray
    session: np.ndarray
    values: np.ndarray
    weight: np.ndarray
    expected: np.ndarray
    rate: np.ndarray
    loudness: np.ndarray
    slope: np.ndarray
    side: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, jobs: list[Job], latency: float, only: int | None = None) -> Self:
        """Of all units, or of `only` this one."""
        sizes = [sum(len(batch.design.row) for batch in job.session.batches) for job in jobs]
        kept = [number for number, job in enumerate(jobs) if only is None or only in job.session.units]
        parts = [
            _session(jobs[number], latency, only, sum(sizes[:number]), place)
            for place, number in enumerate(kept)
        ]
        width = max(part.side.shape[1] for part in parts)

        def padded(values: np.ndarray) -> np.ndarray:
            return np.pad(values, [(0, 0), (0, width - values.shape[1])]) if values.ndim == 2 else values

        return cls._make(
            np.concatenate([padded(each) for each in column]) for column in zip(*parts, strict=True)
        )


def gains(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's coefficients, drawn toward the population's, and the error of its gain."""
    errors = job.first.errors
    return job.prior.shrink(job.first.coefficients, errors), (
        errors[:, -1] ** -2 + job.prior.sd[:, -1] ** -2
    ) ** -0.5


def _session(job: Job, latency: float, only: int | None, first_trial: int, number: int) -> Channels:
    coefficients, errors = gains(job)
    level = job.first.level
    gain = np.where(coefficients[:, -1] == 0, 1e-6, coefficients[:, -1])
    variance = level / WIDTH + (0.3 * level) ** 2  # Of a frame's rate: spiking, and slow noise as in cortex.
    used = np.flatnonzero(job.session.units == only) if only is not None else np.arange(len(gain))
    channel = np.full(len(gain), -1)
    for pool in (0, 1):
        own = used[(gain[used] > 0) == pool]
        channel[own[np.argsort(-(gain**2 / variance)[own])]] = 2 * pool + np.arange(len(own)) % 2
    member = channel[:, None] == np.unique(channel[used])
    weights = member * (gain / variance)[:, None]
    curves = basis(job.knots, job.session.bins)
    opening = int(np.ceil((latency - EARLIEST) / STEP - 1e-6))
    parts = []
    for batch, path in zip(job.session.batches, job.paths, strict=True):
        trains = batch.trains
        frames = ((trains.last - np.maximum(trains.first, opening)) // BINS).clip(0, MOST_FRAMES)
        trial, back = np.nonzero(
            np.arange(MOST_FRAMES) < (frames * trains.held[:, used].any(axis=1))[:, None]
        )
        first = trains.last[trial] - BINS * (back + 1)
        bins = (first[:, None] + np.arange(BINS), trial[:, None])
        held = trains.held[trial][:, used]
        expected = path.mean[bins].mean(axis=1)
        course = curves[bins[0]].mean(axis=1) @ coefficients[used, :-1].T
        observed = batch.counts[..., used][bins].sum(axis=1) / WIDTH
        own = weights[used]
        information = held @ (own * gain[used, None])
        values = (held * (observed - course)) @ own / np.maximum(information, 1e-30)
        power = own**2 * level[used, None]
        rate = (held * (course + expected[:, None] * gain[used])) @ own**2 / np.maximum(held @ power, 1e-30)
        loudness = np.sqrt(np.where(information > 0, gain[used] @ own / np.maximum(information, 1e-30), 0))
        weight = information / (1 + information * _SIGNAL_VARIANCE * member.shape[1])
        share = (first + BINS / 2 - opening) / (trains.last[trial] - opening)
        places = (trial + first_trial, back, EARLIEST + STEP * first, share, np.full(len(trial), number))
        parts.append((*places, values, weight, expected, rate, loudness))
        first_trial += len(batch.design.row)
    total = gain @ weights
    slope = gain @ weights**2 / (level @ weights**2)
    error = np.sqrt(errors**2 @ weights**2) / total
    columns = map(np.concatenate, zip(*parts, strict=True))
    return Channels._make([*columns, slope[None], np.sign(weights.sum(axis=0))[None], error[None]])
