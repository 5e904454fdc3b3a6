"""Move int32 datasets a whole chunk at a time.

HDF5's Fletcher-32 filter is scalar and copies every chunk twice, which doubles the time to write or read
spikes. Here the same checksum is vectorised, so the files are exactly those that HDF5 itself would write.
"""

import h5py
import numpy as np

# HDF5 is not thread-safe, and h5py's direct chunk calls, unlike its others, do not always take this lock.
from h5py._objects import phil as hdf5_lock
from numpy import uint32, uint64

from lipsim._support.jit import kernel

_DTYPE = np.dtype("<i4")


@kernel
def fletcher32(words: np.ndarray) -> int:
    """HDF5's checksum of up to 2²⁰ little-endian 32-bit words, as the int32 that follows them in a chunk."""
    plain = weighted = upper = uint64(0)
    for i in range(len(words)):
        high = uint32(uint32(words[i]) >> uint32(16))
        halves = uint32(high + uint32(uint32(words[i]) & uint32(0xFFFF)))
        plain += uint64(halves)
        weighted += uint64(halves) * uint64(uint32(len(words) - i))
        upper += uint64(high)
    if not plain:
        return 0
    # HDF5 sums big-endian halves; modulo 65,535, swapping two bytes is multiplying by 256.
    first = (int(plain % uint64(65535)) * 256 - 1) % 65535 + 1
    second = (int((uint64(2) * weighted - upper) % uint64(65535)) * 256 - 1) % 65535 + 1
    return (second - (second >> 15 << 16)) * 65536 + first


class ChunkWriter:
    """Fills an empty, checksummed int32 dataset. Call `finish` after the last `append`."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._id, self._size = dataset.id, dataset.chunks[0]
        self._chunk, self._written, self._held = np.empty(self._size + 1, _DTYPE), 0, 0

    def append(self, values: np.ndarray) -> None:
        self._id.set_extent((self._written + self._held + len(values),))
        while len(values):
            piece, values = values[: self._size - self._held], values[self._size - self._held :]
            self._chunk[self._held : self._held + len(piece)] = piece
            self._held += len(piece)
            if self._held == self._size:
                self.finish()

    def finish(self) -> None:
        if self._held:
            self._chunk[self._held :] = 0
            self._chunk[-1] = fletcher32(self._chunk[:-1])
            with hdf5_lock:
                self._id.write_direct_chunk((self._written,), self._chunk)
            self._written, self._held = self._written + self._size, 0


def read_int32(dataset: h5py.Dataset, rows: slice = slice(None)) -> np.ndarray:
    """Consecutive rows of an integer dataset. Any other layout, and any doubt, is left to HDF5."""
    first, last, _ = rows.indices(len(dataset))
    only_checksum = dataset.fletcher32 and dataset.id.get_create_plist().get_nfilters() == 1
    if only_checksum and dataset.dtype == _DTYPE and 1 << 12 <= (size := dataset.chunks[0]) <= 1 << 20:
        starts = range(first - first % size, last, size)
        values = np.empty(len(starts) * size + 1, _DTYPE)
        for start in starts:
            # Each chunk's checksum lands where the next chunk then begins.
            chunk = values[start - starts.start :][: size + 1]
            try:
                with hdf5_lock:
                    skipped, stored = dataset.id.read_direct_chunk((start,), out=chunk.view(np.uint8))
            except (OSError, RuntimeError, ValueError):
                break
            if skipped or len(stored) != chunk.nbytes or fletcher32(chunk[:-1]) != chunk[-1]:
                break
        else:
            return values[first - starts.start : last - starts.start]
    # HDF5 clips wider integers as it converts them, so later checks still see what was out of range.
    return dataset.astype(np.int32)[rows]
