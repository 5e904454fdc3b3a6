import numba
import numpy as np
import pytest
from scipy import stats

from lipsim.simulation import noise
from lipsim.simulation.spikes.pool_counts import count_law, invert


@numba.njit
def bits(key, trial, purpose, stream, index):
    return noise.random_bits(key, trial, purpose, stream, index)


@numba.njit
def transform(words):
    out = np.empty((3, len(words) // 2))
    for i in range(len(words) // 2):
        out[0, i], out[1, i] = noise.normal_pair(words[2 * i], words[2 * i + 1])
        out[2, i] = noise.exponential(words[2 * i])
    return out


def words(n):
    out = np.empty(n, np.uint32)
    noise.fill_bits(noise.make_key(1), np.int32(0), 0, 0, 0, out)
    return out


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [  # The known answers that Salmon and others publish for Philox4x32-10.
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_known_answers(counter, key, expected):
    assert bits(tuple(np.array(key, np.uint32)), *counter[1:], counter[0]) == expected


def test_polynomials_match_numpy_even_at_extreme_words():
    drawn = np.append(words(100_000), np.array([0, 0, 0, 2**31, 2**32 - 1, 2**32 - 1], np.uint32))
    x, y, exponential = transform(drawn)
    exact = -np.log(((drawn[::2] >> 1) + 0.5) / 2**31)
    np.testing.assert_allclose(exponential, exact, atol=2e-7, rtol=3e-7)
    radius = np.sqrt(2 * exponential) * np.where(drawn[1::2] & 1, -1, 1)
    angle = drawn[1::2].astype(np.int32) * np.pi / 2**32
    np.testing.assert_allclose([x, y], radius * [np.cos(angle), np.sin(angle)], atol=5e-6)


def test_normals_are_normal_and_independent():
    x, y, _ = transform(words(2_000_000))
    assert min(stats.kstest(x, "norm").pvalue, stats.kstest(y, "norm").pvalue) > 1e-4
    for first, second in ((x, y), (x**2, y**2), (x[1:], x[:-1])):
        assert abs(np.corrcoef(first, second)[0, 1]) < 4 / np.sqrt(len(x))


@pytest.mark.parametrize("burst", [0, 13.6])
def test_pool_counts_invert_the_negative_binomial(burst):
    drawn = np.append(words(2000), np.array([0, 2**32 - 1], np.uint32))
    law = stats.nbinom(2 / burst, 1 / (1 + burst)) if burst else stats.poisson(2)
    counts = np.empty(len(drawn), np.int32)
    invert(count_law(np.array(2.0), burst), drawn, counts)
    np.testing.assert_array_equal(counts, law.ppf((drawn + 0.5) / 2**32))
