import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import phy
from phy.randomness import stream_key


def test_bits_are_tensorflows_philox(tf):
    key = stream_key(7).view(np.uint64)
    words = tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=[64, 4], key=key, counter=np.zeros(2, np.uint64), alg=1, dtype=tf.uint32
    ).numpy()
    # Each group of 32 counters gives all its first halves, then all its second halves.
    ordered = words.reshape(2, 32, 2, 2).transpose(0, 2, 1, 3).copy()
    assert (phy.random_bits(8192, seed=7) == np.unpackbits(ordered.view(np.uint8), bitorder="little")).all()


@given(st.integers(0, 9000))
def test_a_short_draw_is_the_start_of_a_long_one(size):
    assert (phy.random_bits(size, seed=1) == phy.random_bits(9000, seed=1)[:size]).all()
    assert (phy.complex_normal(size, seed=1) == phy.complex_normal(9000, seed=1)[:size]).all()


def test_noise_is_circular_white_and_gaussian():
    noise = phy.complex_normal(2_000_000, 0.5, seed=2).astype(complex)
    for part in (noise.real, noise.imag):
        assert stats.kstest(part, stats.norm(scale=0.5).cdf).pvalue > 0.01
    assert stats.kstest(np.angle(noise), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01
    assert abs(np.mean(noise**2)) < 2e-3
    correlation = np.fft.ifft(abs(np.fft.fft(noise)) ** 2)[1:] / len(noise)
    assert abs(correlation).max() < 5 * 0.5 / len(noise) ** 0.5


def test_gaussian_tails_hold_past_five_sigma():
    batches, size, sigmas = 500, 2**20, np.array([4, 4.5, 5, 5.5])
    extremes = []
    for seed in range(batches):
        samples = phy.complex_normal(size, 2.0, seed=seed).view(np.float32)
        extremes.append(samples[abs(samples) > sigmas[0]])
    expected = batches * 2 * size * stats.norm.sf(sigmas)
    assert expected[-1] > 15
    for side in (1, -1):
        seen = (side * np.concatenate(extremes)[:, None] > sigmas).sum(axis=0)
        assert (abs(seen - expected) < 3.5 * expected**0.5).all()


def test_deep_fades_are_as_frequent_as_they_should_be():
    deep = sum((abs(phy.complex_normal(2**22, seed=seed)) ** 2 < 1e-5).sum() for seed in range(10))
    assert deep == pytest.approx(10 * 2**22 * 1e-5, rel=0.15)


def test_neighbouring_seeds_share_nothing():
    assert len(np.intersect1d(phy.complex_normal(10_000, seed=1), phy.complex_normal(10_000, seed=2))) == 0
