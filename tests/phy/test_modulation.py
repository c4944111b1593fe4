import numpy as np
import pytest
from commpy.modulation import PSKModem
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import phy
from phy.constellations import NAMED

IRREGULAR = [[1, 1j] @ np.random.default_rng(size).normal(size=(2, size)) for size in (2, 4, 128)]
MODULATIONS = [phy.Modulation(given) for given in [*NAMED, *IRREGULAR]]
every_modulation = pytest.mark.parametrize("modulation", MODULATIONS, ids=str)


def brute_force_llr(modulation, symbols, variance, demapping):
    closeness = -(abs(symbols[..., None] - modulation.points) ** 2) / variance[..., None]
    fold = logsumexp if demapping == "exact" else np.max
    bits = np.arange(len(modulation.points)) >> np.arange(modulation.bits_per_symbol)[::-1, None] & 1
    return np.stack([fold(closeness[..., b == 1], axis=-1) - fold(closeness[..., b == 0], axis=-1) for b in bits], -1)


@pytest.mark.parametrize(("name", "bits"), [("qpsk", 2), ("16qam", 4), ("64qam", 6), ("256qam", 8), ("1024qam", 10)])
def test_qam_is_sionnas(sionna, name, bits):
    np.testing.assert_allclose(phy.Modulation(name).points, sionna.mapping.qam(bits), atol=1e-6)


def test_bpsk_is_sionnas_and_8psk_is_commpys(sionna):
    np.testing.assert_allclose(phy.Modulation("bpsk").points, sionna.mapping.pam(1))
    np.testing.assert_allclose(phy.Modulation("8-PSK").points, PSKModem(8).constellation, atol=1e-12)


@pytest.mark.parametrize(("name", "rings"), [("16apsk", {1: 4, 2.85: 12}), ("32apsk", {1: 4, 2.84: 12, 5.27: 16})])
def test_apsk_rings_are_evenly_filled(name, rings):
    points = phy.Modulation(name).points
    for radius, count in rings.items():
        angles = np.sort(np.angle(points[np.isclose(abs(points) / abs(points).min(), radius)]))
        np.testing.assert_allclose(np.diff(angles), [2 * np.pi / count] * (count - 1))


@every_modulation
def test_each_label_maps_to_its_point(modulation):
    m = modulation.bits_per_symbol
    bits = (np.arange(2**m)[:, None] >> np.arange(m)[::-1] & 1).ravel()
    np.testing.assert_allclose(modulation.map(bits), modulation.points, atol=1e-6)
    assert np.mean(abs(modulation.points) ** 2) == pytest.approx(1)


@every_modulation
@pytest.mark.parametrize("demapping", ["exact", "max-log"])
def test_llrs_match_their_definition(modulation, demapping):
    symbols = phy.complex_normal((3, 45), 1.5, seed=1)
    variance = 10 ** np.random.default_rng(2).uniform(-3, 2, symbols.shape)
    expected = brute_force_llr(modulation, symbols.astype(complex), variance, demapping).reshape(3, -1)
    found = modulation.demap(symbols, variance, demapping=demapping)
    # Past an LLR of 60 the exact rule hands over to max-log, which differs by at most the log of a few terms.
    assert (abs(found - expected) < np.where(abs(expected) < 55, 2e-3, 0.03 * abs(expected))).all()
    assert (modulation.demap(symbols, variance, demapping=demapping, dtype=np.uint8) == (found > 0)).all()


def test_llrs_are_sionnas(sionna):
    symbols = phy.complex_normal((2, 100), seed=3)
    expected = sionna.mapping.Demapper("app", "qam", 6)(symbols, np.float32(0.2))
    np.testing.assert_allclose(phy.Modulation("64qam").demap(symbols, 0.2), expected, atol=1e-3)


@every_modulation
@pytest.mark.parametrize("variance", [0, 1e-10, 1e3, np.inf])
def test_llrs_are_finite_at_any_noise(modulation, variance):
    assert np.isfinite(modulation.demap(phy.complex_normal(50, 1e3, seed=4), variance)).all()


@given(st.sampled_from(MODULATIONS), st.integers(1, 300), st.booleans())
def test_any_number_of_bits_comes_back(modulation, count, interleave):
    bits = phy.random_bits((2, 3, count), seed=count)
    symbols = modulation.map(bits, interleave=interleave)
    assert symbols.shape == (2, 3, -(-count // modulation.bits_per_symbol))
    assert ((modulation.demap(symbols, 1e-6, interleave=interleave) > 0)[..., :count] == bits).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phy.Modulation("15qam"), "one of bpsk"),
        (lambda: phy.Modulation([1, -1, 1j]), "2, 4, 8"),
        (lambda: phy.Modulation([1, 1]), "distinct"),
        (lambda: phy.Modulation("qpsk").map([0, 2]), "0 or 1"),
        (lambda: phy.Modulation("qpsk").demap([1], -1), "negative"),
        (lambda: phy.Modulation("qpsk").demap([1], np.nan), "NaN"),
        (lambda: phy.Modulation("16qam").demap([np.nan], 1), "finite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
