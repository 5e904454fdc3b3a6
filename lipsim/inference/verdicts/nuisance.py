"""The noise that every rival gets: whatever covariance the channels have that its own paths do not explain.

Spike history, fluctuations, a gain on each trial and drift all show in that covariance, whether they are private
or shared. It depends only on the lag, apart from growing with the rate.
"""

import numpy as np
from numpy.random import Generator

from .channels import Channels

_DISTINCT_LAGS = 9  # Longer ones have few pairs, and share one covariance.
_LEAST_RATE = 0.1


def lagged_covariances(channels: Channels, residuals: np.ndarray) -> np.ndarray:
    """[session, lag, channel, channel]"""
    sessions, width = channels.side.shape
    live = (channels.weight > 0).astype(np.float32)
    sums, pairs = np.zeros((2, sessions, _DISTINCT_LAGS + 1, width, width))
    for lag in range(min(channels.back.max() + 1, 2 * _DISTINCT_LAGS)):
        frame = np.flatnonzero(channels.back >= lag)
        session = channels.session[frame]
        for one, other in np.ndindex(width, width):
            for total, values in ((sums, residuals), (pairs, live)):
                products = values[frame, one] * values[frame - lag, other]
                total[:, min(lag, _DISTINCT_LAGS), one, other] += np.bincount(session, products, sessions)
    return (sums + sums.swapaxes(2, 3)) / np.maximum(pairs + pairs.swapaxes(2, 3), 1)


class Nuisance:
    """Gaussian noise with these `lagged_covariances`, or the nearest that any noise can have."""

    def __init__(self, channels: Channels, covariances: np.ndarray) -> None:
        self._channels = channels
        self._sessions = []
        width = channels.side.shape[1]
        self._scale = np.ones_like(channels.rate)
        for session, by_lag in enumerate(covariances):
            frames = np.flatnonzero(channels.session == session)
            if not len(frames):
                continue
            back = channels.back[frames]
            lags = np.abs(np.subtract.outer(*[np.arange(back.max() + 1)] * 2)).clip(max=_DISTINCT_LAGS)
            size = len(lags) * width
            # Channels differ widely in their variance, so each is put on one scale first.
            sd = np.tile(np.sqrt(np.maximum(by_lag[0].diagonal(), 1e-12)), len(lags))
            matrix = by_lag[lags].swapaxes(1, 2).reshape(size, size) / np.outer(sd, sd)
            variances, vectors = np.linalg.eigh(matrix)
            root = (sd[:, None] * vectors * np.sqrt(variances.clip(min=0))).T.astype(np.float32)
            self._sessions.append((np.cumsum(back == 0) - 1, back, root))
            live = channels.weight[frames] > 0
            power = (channels.loudness**2 * channels.rate.clip(_LEAST_RATE))[frames]
            self._scale[frames] = (
                channels.loudness[frames] ** 2 * live.sum(axis=0) / power.sum(axis=0).clip(1e-12)
            )

    def draw(self, signal: np.ndarray, random: Generator) -> np.ndarray:
        """[frame, channel], for channels that show this signal."""
        channels = self._channels
        width = signal.shape[1]
        parts = []
        for trial, back, root in self._sessions:
            noise = random.standard_normal((trial[-1] + 1, len(root)), np.float32) @ root
            parts.append(noise.reshape(len(noise), -1, width)[trial, back])
        rate = channels.rate + channels.slope[channels.session] * (signal - channels.expected[:, None])
        return np.concatenate(parts) * np.sqrt(self._scale * rate.clip(_LEAST_RATE))
