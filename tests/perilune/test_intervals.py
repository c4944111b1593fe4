import numpy as np
import pytest
from scipy import stats

import links
import perilune
import phy
from perilune.intervals import interval
from perilune.tally import Tally

BLER = links.Rate("bler", "errors", "blocks", 1, burst=1)
BER = links.Rate("ber", "errors", "bits", 512, burst=512)


def bounds(rate, errors):
    return interval(rate, Tally.of({"errors": errors}, len(errors)))


@pytest.fixture(scope="module")
def ldpc_bursts():
    link = links.Coded(phy.LDPC(512, 1024))
    errors = link.trial(link.point(ebn0_db=1.6), 1, 100_000)["bit_errors"]
    return errors[errors > 0]


@pytest.mark.parametrize("failed", [0, 1, 2, 37, 999, 1000])
def test_block_rates_get_the_exact_binomial_interval(failed):
    expected = stats.binomtest(failed, 1000).proportion_ci(method="exact")
    assert bounds(BLER, np.arange(1000) < failed) == pytest.approx(tuple(expected))


def test_without_errors_the_bit_bound_allows_for_a_whole_bad_block():
    assert bounds(BER, np.zeros(1000)) == pytest.approx(bounds(BLER, np.zeros(1000)))


@pytest.mark.parametrize("expected_bursts", [1, 5, 20, 100])
def test_real_bursts_are_covered_and_the_interval_is_not_idle(ldpc_bursts, expected_bursts):
    rng, blocks = np.random.default_rng(1), 2000
    truth = expected_bursts / blocks * ldpc_bursts.mean() / 512
    samples = (rng.choice(ldpc_bursts, blocks) * (rng.random(blocks) < expected_bursts / blocks) for _ in range(1500))
    low, high = np.transpose([bounds(BER, errors) for errors in samples])
    assert np.mean((low <= truth) & (truth <= high)) > 0.94
    assert expected_bursts < 100 or np.median(high / low) < 1.9


def test_rare_deep_fades_are_covered():
    channel = phy.Rician(fading="block")
    link, truth = links.Coded(None, "qpsk", channel), phy.theory.ber("qpsk", 16, channel)
    rows = [perilune.sweep(link, snr_db=16, min_errors=30, seed=seed, progress=False).rows[0] for seed in range(100)]
    assert sum(row["ber_low"] < truth < row["ber_high"] for row in rows) >= 92


def test_independent_bit_errors_get_about_the_binomial_interval():
    errors = np.random.default_rng(1).binomial(512, 0.01, 2000)
    low, high = bounds(links.Rate("ber", "errors", "bits", 512, burst=4), errors)
    expected = stats.binomtest(errors.sum(), 512 * 2000).proportion_ci()
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.06)
