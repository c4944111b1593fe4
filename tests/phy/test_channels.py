"""The contract that every channel keeps, then what is particular to each."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import phy
from phy.sionna_runtime import seeded

CHANNELS = [
    phy.AWGN(),
    phy.Rayleigh(),
    phy.Rayleigh(fading="block"),
    phy.Rician(k_factor_db=5),
    phy.Rician(fading="block"),
    phy.ShadowedRician("light"),
    phy.ShadowedRician("heavy", fading="block"),
    phy.ShadowedRician((0.1, 2, 1)),
    *(phy.NTNTDL(profile) for profile in ("A", "B", "C", "D", "A100", "C5")),
]
every_channel = pytest.mark.parametrize("channel", CHANNELS, ids=str)

# Delays in ns at a spread of 100 ns, powers in dB with the direct path merged in, and the first tap's K in dB.
PROFILES = {
    "A": ([0, 108.11, 284.16], [0, -4.675, -6.482], None),
    "B": ([0, 72.49, 74.10, 573.92], [0, -1.973, -4.332, -11.914], None),
    "C": ([0, 1481.24], [0, -23.373], 10.224),
    "D": ([0, 55.96, 733.40], [0, -9.887, -16.771], 11.707),
    "A100": ([0, 110, 285], [0, -4.7, -6.5], None),
    "C5": ([0, 60], [0, -21.5], 8.3),
}


@every_channel
def test_power_is_one_at_each_antenna_and_follows_the_mgf(channel):
    channel = dataclasses.replace(channel, rx_antennas=2)
    paths = channel.draw(40_000, [0, 1e-3], seed=1)
    assert paths.gains.dtype == np.complex64
    assert paths.gains.shape == (40_000, 2, paths.delays_s.shape[1], 2)
    power = abs(paths.gains[..., 1].sum(axis=2)) ** 2
    np.testing.assert_allclose(power.mean(axis=0), 1, atol=0.02)
    for s in (0.5, 2):
        assert np.exp(-s * power.sum(axis=1)).mean() == pytest.approx(channel.mgf(np.array(s)), rel=0.04)


@every_channel
def test_draws_follow_their_seed_from_any_thread(channel):
    def draw(seed):
        return channel.draw(50, [0, 1e-4, 2e-4], seed=seed).gains

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(draw, range(16))), [draw(seed) for seed in range(16)])
    assert isinstance(channel, phy.AWGN) or not np.isin(draw(1), draw(2)).any()


@every_channel
def test_the_common_shift_and_delay_apply_to_every_path(channel):
    times = np.arange(20) / 30.72e6
    still = channel.draw(5, times, seed=1)
    moving = dataclasses.replace(channel, doppler_hz=40e3, delay_s=0.135).draw(5, times, seed=1)
    np.testing.assert_allclose(moving.gains, still.gains * np.exp(2j * np.pi * 40e3 * times), atol=1e-5)
    np.testing.assert_allclose(moving.delays_s - 0.135, still.delays_s, atol=1e-15)


@every_channel
def test_a_channel_is_json_data(channel):
    assert phy.from_description(json.loads(json.dumps(channel.describe()))) == channel


def test_block_fading_holds_and_fast_fading_does_not():
    block, fast = (phy.Rayleigh(fading=kind).draw(5000, [0, 1], seed=1).gains[:, 0, 0] for kind in ("block", "fast"))
    assert (block[:, 0] == block[:, 1]).all()
    assert abs(np.mean(fast[:, 0] * fast[:, 1].conj())) < 0.04


def test_shadowed_rician_has_the_published_density():
    b0, m, omega = 0.126, 10.1, 0.835
    power = np.linspace(0, 12, 5000)
    density = (2 * b0 * m / (2 * b0 * m + omega)) ** m / (2 * b0) * np.exp(-power / (2 * b0))
    density *= special.hyp1f1(m, 1, omega * power / (2 * b0 * (2 * b0 * m + omega)))
    drawn = abs(phy.ShadowedRician("average").draw(20_000, [0], seed=1).gains.ravel()) ** 2 * (2 * b0 + omega)
    assert stats.kstest(drawn, lambda x: np.interp(x, power, np.cumsum(density) * power[1])).pvalue > 0.01


@pytest.mark.parametrize("profile", PROFILES)
def test_ntn_delay_profile_and_k_factor(profile):
    delays_ns, powers_db, k_db = PROFILES[profile]
    paths = phy.NTNTDL(profile).draw(200_000, [0], seed=1)
    power = abs(paths.gains[:, 0, :, 0].astype(complex)) ** 2
    expected = 10 ** (np.array(powers_db) / 10)
    np.testing.assert_allclose(paths.delays_s[0] * 1e9, delays_ns, atol=1e-6)
    np.testing.assert_allclose(power.mean(axis=0), expected / expected.sum(), rtol=0.012)
    spread_ns = np.sqrt(np.cov(delays_ns, aweights=power.mean(axis=0), ddof=0))
    assert spread_ns == pytest.approx(5.01 if profile == "C5" else 100, rel=0.012)
    # From the second and fourth moments. A sum of 20 sinusoids has 1.95 where a Gaussian has 2.
    kurtosis = (power**2).mean(axis=0) / power.mean(axis=0) ** 2
    np.testing.assert_allclose(kurtosis[k_db is not None :], 1.95, atol=0.03)
    if k_db is not None:
        direct = np.sqrt(2 - kurtosis[0])
        assert 10 * np.log10(direct / (1 - direct)) == pytest.approx(k_db, abs=0.1)


@pytest.mark.parametrize("profile", PROFILES)
def test_ntn_doppler_spectrum_is_jakes_with_a_line_at_seven_tenths(profile):
    channel, k_db = phy.NTNTDL(profile, speed_mps=30), PROFILES[profile][2]
    assert channel.max_doppler_hz == pytest.approx(200.14, abs=0.01)
    cycles = np.linspace(0, 2, 17)
    gains = channel.draw(20_000, cycles / channel.max_doppler_hz, seed=1).gains[:, 0].astype(complex)
    correlation = (gains * gains[..., :1].conj()).mean(axis=0)
    expected = np.tile(special.j0(2 * np.pi * cycles) + 0j, (gains.shape[1], 1))
    if k_db is not None:
        k = 10 ** (k_db / 10)
        expected[0] = (expected[0] + k * np.exp(2j * np.pi * 0.7 * cycles)) / (1 + k)
    np.testing.assert_allclose(correlation / correlation[:, :1], expected, atol=0.025)


@pytest.mark.parametrize("span_s", [5e-4, 0.02])
def test_interpolated_fading_is_what_sionna_samples(span_s):
    channel, times = phy.NTNTDL("B"), np.linspace(0, span_s, 301)
    dense, sparse = channel.draw(20, times, seed=1), channel.draw(20, times[::100], seed=1)
    np.testing.assert_allclose(dense.gains[..., ::100], sparse.gains, atol=1e-4)
    uneven = channel.draw(20, times[[300, 0, 7]], seed=1)
    np.testing.assert_allclose(uneven.gains, dense.gains[..., [300, 0, 7]], atol=1e-4)


def test_the_direct_path_is_steered_across_antennas():
    gains = phy.NTNTDL("D", rx_antennas=2).draw(5000, [0], seed=1).gains[:, :, 0, 0]
    assert np.mean(gains[:, 1] * gains[:, 0].conj()) == pytest.approx(1j * 10**-0.0284 / 1.1236, abs=0.02)


def test_drawing_leaves_sionnas_own_generator_alone(sionna):
    def users_bits(interrupted):
        sionna.config.seed = 5
        if interrupted:
            phy.NTNTDL().draw(3, [0], seed=1)
        return sionna.mapping.BinarySource()([64]).numpy()

    assert (users_bits(True) == users_bits(False)).all()


def test_any_sionna_model_can_be_wrapped(sionna):
    def tdl(spread_s):
        return phy.SionnaChannel(sionna.channel.tr38901.TDL("A", spread_s, 2e9, min_speed=30, num_rx_ant=2))

    channel = tdl(1e-7)
    gains = channel.draw(2000, [0, 1e-3], seed=1).gains
    assert gains.shape == (2000, 2, 23, 2)
    assert (channel.mean_power, channel.rx_antennas) == (1, 2)
    assert 200 < channel.max_doppler_hz < 280
    assert np.mean((gains[..., 1] * gains[..., 0].conj()).sum(axis=2)) == pytest.approx(special.j0(1.2575), abs=0.03)
    assert channel.describe() == tdl(1e-7).describe() != tdl(2e-7).describe()


def test_a_model_with_antenna_gain_is_scaled_to_unit_power(sionna):
    antenna = sionna.channel.tr38901.Antenna("single", "V", "38.901", 2e9)
    channel = phy.SionnaChannel(sionna.channel.tr38901.CDL("D", 1e-7, 2e9, antenna, antenna, "downlink"))
    assert channel.mean_power > 2
    assert (abs(channel.draw(1000, [0], seed=1).gains) ** 2).sum(axis=2).mean() == pytest.approx(1, abs=0.02)


def test_a_system_level_model_draws_all_its_users_and_fits_a_grid(sionna):
    antenna = sionna.channel.tr38901.Antenna("single", "V", "omni", 3.5e9)
    model = sionna.channel.tr38901.UMa(3.5e9, "low", antenna, antenna, "uplink", enable_shadow_fading=False)
    with pytest.raises(ValueError, match="set_topology"):
        phy.SionnaChannel(model)
    with seeded(1):
        model.set_topology(*sionna.channel.gen_single_sector_topology(1024, 1, "uma"))
    channel = phy.SionnaChannel(model)
    first, second = (channel.draw(64, [0], seed=seed) for seed in (1, 2))
    assert first.delays_s.max() < 1e-3
    levels = [np.log((abs(paths.gains) ** 2).sum(axis=2)).ravel() for paths in (first, second)]
    assert abs(np.corrcoef(levels)[0, 1]) < 0.4


def test_a_flat_sionna_model_needs_no_grid(sionna):
    assert phy.Air(sionna.channel.RayleighBlockFading(1, 2, 1, 1)).ofdm is None


def test_a_model_with_several_transmit_antennas_is_refused(sionna):
    with pytest.raises(ValueError, match="one transmit antenna"):
        phy.SionnaChannel(sionna.channel.RayleighBlockFading(1, 1, 1, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phy.NTNTDL("E"), "one of A, B"),
        (lambda: phy.NTNTDL("C5", delay_spread_s=1e-7), "fixed delays"),
        (lambda: phy.NTNTDL(delay_spread_s=100), "delay_spread_s"),
        (lambda: phy.NTNTDL(carrier_hz=2), "carrier_hz"),
        (lambda: phy.NTNTDL().draw(1, [0, 1, 1e4], seed=1), "limit"),
        (lambda: phy.Rayleigh(fading="slow"), "fast, block"),
        (lambda: phy.ShadowedRician((1, -1, 1)), "m must be"),
        (lambda: phy.AWGN().draw(1, [], seed=1), "times_s"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
