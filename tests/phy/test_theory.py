import functools

import numpy as np
import pytest
from scipy import special, stats

import phy

SNR_DB = np.array([-10.0, 0, 8, 16])
SNR = 10 ** (SNR_DB / 10)


def test_textbook_error_rates():
    q, x = stats.norm.sf, np.sqrt(SNR / 5)
    np.testing.assert_allclose(phy.theory.ber("bpsk", SNR_DB), q(np.sqrt(2 * SNR)), rtol=1e-6)
    np.testing.assert_allclose(phy.theory.ber("qpsk", SNR_DB), q(np.sqrt(SNR)), rtol=1e-6)
    np.testing.assert_allclose(phy.theory.ber("16qam", SNR_DB), (3 * q(x) + 2 * q(3 * x) - q(5 * x)) / 4, rtol=1e-6)
    assert phy.theory.ber("8psk", 20) == pytest.approx(2 / 3 * q(np.sqrt(200) * np.sin(np.pi / 8)), rel=1e-3)


def test_textbook_rayleigh_error_rates():
    p = (1 - np.sqrt(SNR / (1 + SNR))) / 2
    np.testing.assert_allclose(phy.theory.ber("bpsk", SNR_DB, phy.Rayleigh()), p, rtol=1e-6)
    np.testing.assert_allclose(
        phy.theory.ber("bpsk", SNR_DB, phy.Rayleigh(rx_antennas=2)), p**2 * (3 - 2 * p), rtol=1e-6
    )


def test_textbook_capacities():
    np.testing.assert_allclose(phy.capacity.shannon(SNR_DB), np.log2(1 + SNR), rtol=1e-6)
    ergodic = np.exp(1 / SNR) * special.exp1(1 / SNR) / np.log(2)
    np.testing.assert_allclose(phy.capacity.shannon(SNR_DB, phy.Rayleigh()), ergodic, rtol=1e-6)
    assert phy.capacity.limit_snr_db(1e-4) + 40 == pytest.approx(-1.59, abs=0.01)
    assert phy.capacity.limit_snr_db(1, functools.partial(phy.capacity.bicm, "qpsk")) == pytest.approx(0.187, abs=0.002)


@pytest.mark.parametrize("name", ["8psk", "64qam", "32apsk"])
def test_bicm_capacity_is_the_information_in_the_llrs(name):
    modulation, bits = phy.Modulation(name), phy.random_bits(1_200_000, seed=1)
    llr = modulation.demap(phy.add_noise(modulation.map(bits), 0.1, seed=2), 0.1).astype(float)
    per_bit = 1 - np.logaddexp(0, np.where(bits, -llr, llr)).mean() / np.log(2)
    assert phy.capacity.bicm(name, 10) == pytest.approx(per_bit * modulation.bits_per_symbol, abs=0.01)


def test_normal_approximation_closes_in_on_capacity():
    below, above = phy.capacity.normal_approximation(10**6, 10**6, [-0.05, 0.05])
    assert below > 0.99
    assert above < 0.01


def test_a_rate_beyond_the_constellation_has_no_limit():
    with pytest.raises(ValueError, match="never exceeds"):
        phy.capacity.limit_snr_db(2.5, functools.partial(phy.capacity.bicm, "qpsk"))
