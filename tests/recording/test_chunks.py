from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lipsim as ls
from lipsim.recording import chunks, hdf5


def dataset(expected):
    file = h5py.File("in-memory", "w", driver="core", backing_store=False, rdcc_nbytes=0)
    return file, hdf5.create(file, "a", np.empty(0, np.int32), expected)


@given(
    size=st.sampled_from([1, 7, 4096, 65_536]),
    length=st.integers(1, 3) | st.integers(1, 3000),
    extremes=st.sampled_from([(0, 0), (-1, -1), (65_535, 65_535), (-(2**31), 2**31 - 1)]),
    seed=st.integers(0, 99),
)
def test_chunks_are_the_ones_that_hdf5_writes(size, length, extremes, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(*extremes, length + size, np.int32, endpoint=True)
    file, ours = dataset(size)
    with file:
        theirs = file.create_dataset("b", data=values, chunks=ours.chunks, fletcher32=True)
        writer = chunks.ChunkWriter(ours)
        for piece in np.array_split(values, 3):
            writer.append(piece)
        writer.finish()
        for start in range(0, len(values), size):
            assert ours.id.read_direct_chunk((start,)) == theirs.id.read_direct_chunk((start,))
        rows = slice(*np.sort(rng.integers(0, len(values) + 1, 2)))
        np.testing.assert_array_equal(chunks.read_int32(theirs, rows), values[rows])


def test_a_damaged_chunk_raises():
    file, stored = dataset(5000)
    with file:
        hdf5.append(stored, np.arange(10_000))
        damaged = bytearray(stored.id.read_direct_chunk((5000,))[1])
        damaged[100] ^= 1
        stored.id.write_direct_chunk((5000,), bytes(damaged))
        assert chunks.read_int32(stored, slice(0, 3)).tolist() == [0, 1, 2]
        with pytest.raises(OSError, match=r"filter|checksum"):
            chunks.read_int32(stored)


def test_threads_can_write_and_read_files_at_once(tmp_path):
    rec = ls.sample_spikes(np.full((300, 1), 40), 1, 5, seed=1)

    def round_trip(number):
        rec.save(tmp_path / f"{number}.h5")
        return np.array_equal(ls.load(tmp_path / f"{number}.h5").spikes.times, rec.spikes.times)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(200)))
