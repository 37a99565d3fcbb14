import numpy as np
import pytest
from numba import njit
from scipy import stats

from blindtrial_envs.streams import STREAM, integer, normal, seek, uniform

UNIFORM, NORMAL, DIE = range(3)


@njit
def _fill(streams, place, kind, out):
    stream = streams[0]
    seek(stream, *place)
    for i in range(len(out)):
        if kind == UNIFORM:
            out[i] = uniform(stream, 0.0, 1.0)
        else:
            out[i] = normal(stream) if kind == NORMAL else integer(stream, 6)
    return out


def draws(kind, count, key=(1, 2), place=(0, 0, 0, 0), streams=None):
    streams = np.zeros(1, STREAM) if streams is None else streams
    streams["key"] = np.array(key, np.uint64)
    return _fill(streams, place, kind, np.empty(count))


@pytest.mark.parametrize("key", [(0, 0), (1, 2), (2**64 - 1, 0xDEADBEEFCAFEF00D)])
@pytest.mark.parametrize("place", [(0, 0, 0, 0), (3, 17, 5, 2), (9999, 2**40 + 1, 10**9, 1)])
def test_uniforms_are_those_of_numpys_philox(key, place):
    trial, episode, step, purpose = place
    counter = purpose << 32 | step << 64 | episode << 128 | trial << 192
    # NumPy counts before it draws, and we count after.
    philox = np.random.Philox(key=key[0] | key[1] << 64, counter=(counter - 1) % 2**256)
    expected = np.random.Generator(philox).random(23)
    np.testing.assert_array_equal(draws(UNIFORM, 23, key, place), expected)


@pytest.mark.parametrize("kind", [UNIFORM, NORMAL])
def test_a_draw_does_not_depend_on_earlier_ones(kind):
    used = np.zeros(1, STREAM)
    draws(NORMAL, 3, place=(0, 0, 1, 0), streams=used)  # leaves a spare normal and unused words
    np.testing.assert_array_equal(draws(kind, 5, streams=used), draws(kind, 5))


def test_normals_are_standard_and_independent():
    sample = draws(NORMAL, 100_000)
    assert stats.kstest(sample, "norm").pvalue > 0.001
    assert stats.pearsonr(sample[::2], sample[1::2]).pvalue > 0.001


def test_integers_are_even_over_their_range():
    counts = np.bincount(draws(DIE, 60_000).astype(int))
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.001
