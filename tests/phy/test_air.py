import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phy
from phy.air import subcarriers, waveform

SMALL = {"subcarriers": 48, "fft_size": 64, "cyclic_prefix": 8, "dc_null": True}


def qpsk(blocks, count):
    return phy.Modulation("qpsk").map(phy.random_bits((blocks, 2 * count), seed=0))


def error_power(air, snr_db, blocks=200, count=1152):
    sent = qpsk(blocks, count)
    symbols, variance = air.send(sent, snr_db=snr_db, seed=1)
    return abs(symbols - sent) ** 2, variance


def test_grid_and_overhead_are_sionnas(sionna):
    grid = phy.OFDM()
    theirs = grid.resource_grid
    assert phy.OFDM.from_sionna(theirs) == grid
    assert grid.symbol_s == pytest.approx(theirs.ofdm_symbol_duration)
    assert grid.overhead == pytest.approx(float(sionna.utils.ebnodb2no(0.0, 1, 1, theirs)), rel=1e-4)  # it truncates
    frequencies = sionna.channel.subcarrier_frequencies(1024, 30e3).numpy()[theirs.effective_subcarrier_ind]
    np.testing.assert_allclose(grid.subcarrier_offsets * 30e3, frequencies)


@pytest.mark.parametrize("pilots", [(2, 11), (3,), (0, 5, 9)])
def test_least_squares_interpolation_is_sionnas(sionna, pilots):
    grid = phy.OFDM(subcarriers=12, fft_size=12, pilot_symbols=pilots)
    received = phy.complex_normal((1, 1, 1, 14, 12), seed=1)
    theirs, _ = sionna.ofdm.LSChannelEstimator(grid.resource_grid, "lin")(received, np.float32(0.1))
    ours = grid.interpolation @ (received[0, 0, 0, pilots, :] / grid.pilots)
    np.testing.assert_allclose(ours, theirs.numpy().reshape(14, 12)[grid.data_symbols, :], atol=1e-5)


@given(st.integers(1, 40_000))
def test_an_allocation_holds_its_block_on_distinct_subcarriers(count):
    allocation = phy.OFDM().allocate(count)
    assert 0 <= len(allocation.columns) * len(allocation.data_rows) - count < len(allocation.data_rows)
    assert (np.diff(allocation.columns, prepend=-1, append=624) > 0).all()


def test_frequency_response_is_sionnas(sionna, tf):
    channel, grid = phy.NTNTDL("B", rx_antennas=2, delay_s=0.135), phy.OFDM(**SMALL)
    allocation = grid.allocate(576)
    options = {"noise_variance": 0, "interference": -1, "with_pilots": False, "rng": np.random.default_rng(1)}
    seen = subcarriers.observe(qpsk(3, 576), channel, grid, allocation, **options)
    paths = channel.draw(3, subcarriers.symbol_centres_s(grid, 15), seed=1)
    theirs = (
        sionna.channel.cir_to_ofdm_channel(
            (grid.subcarrier_offsets * 30e3).astype(np.float32),
            paths.gains[:, None, :, None, None],
            tf.constant((paths.delays_s - 0.135)[:, None, None], tf.float32),
        )
        .numpy()[:, 0, :, 0, 0]
        .take(allocation.data_rows, axis=2)
    )
    np.testing.assert_allclose(seen.gains, theirs.reshape(3, 2, -1), atol=1e-5)


class Echo(phy.Channel):
    """Two moving paths, the second 12 samples late on the small grid and so past its prefix."""

    multipath = True
    max_doppler_hz = 3000.0

    def _fade(self, count, times_s, rng):
        gains = [[0.8], [0.6]] * np.exp(2j * np.pi * np.array([[3000], [-1200]]) * times_s)
        return np.tile(gains, (count, 1, 1, 1)).astype(np.complex64), [0, 12 / 1.92e6]


def test_waveform_is_sionnas_modulator_channel_and_demodulator(sionna):
    channel, grid, sent = Echo(doppler_hz=7000), phy.OFDM(**SMALL), qpsk(1, 576)
    allocation = grid.allocate(576)
    ours = waveform.observe(sent, channel, grid, allocation, noise_variance=0, rng=np.random.default_rng(1))

    cells = sionna.ofdm.ResourceGridMapper(grid.resource_grid)(sent[:, None, None])
    samples = sionna.ofdm.OFDMModulator(8)(cells)
    taps = np.zeros((samples.shape[-1] + 12, 13), np.complex64)
    taps[:, [0, 12]] = channel.draw(1, np.arange(len(taps)) / 1.92e6, seed=0).gains[0, 0].T
    faded = sionna.channel.ApplyTimeChannel(samples.shape[-1], 13)(samples, taps[None, None, None, None, None])
    theirs = sionna.ofdm.OFDMDemodulator(64, 0, 8)(faded).numpy().reshape(14, 64)[:, 32 + grid.subcarrier_offsets]
    # Only we send traffic before the first symbol.
    np.testing.assert_allclose(ours.received.reshape(12, 48)[1:], theirs[allocation.data_rows][1:], atol=1e-3)


@pytest.mark.parametrize("share", [0.015, 0.05, 0.2])
def test_residual_doppler_leaks_as_theory_says(share):
    air = phy.Air(phy.AWGN(doppler_hz=share * 30e3))
    assert air.in_time_domain == (share > 0.02)
    error, variance = error_power(air, 100)
    expected = 1 / np.sinc(share) ** 2 - 1
    assert error.mean() == pytest.approx(expected, rel=0.03)
    assert variance.mean() == pytest.approx(expected, rel=0.05)


def test_a_path_past_the_prefix_brings_in_the_time_domain():
    short, long = (phy.Air(phy.NTNTDL("C", delay_spread_s=spread, speed_mps=0)) for spread in (100e-9, 400e-9))
    assert (short.in_time_domain, long.in_time_domain) == (False, True)
    assert error_power(short, 100)[0].mean() < 1e-8
    overrun = (14.8124 * 400e-9 * 30.72e6 - 72) / 1024
    assert np.median(error_power(long, 100, 1000)[0].mean(axis=1)) == pytest.approx(2 * overrun * 0.0046 * 0.7, rel=0.3)


@pytest.mark.parametrize("csi", ["perfect", "ls"])
@pytest.mark.parametrize("snr_db", [10, 45])
def test_both_domains_agree(csi, snr_db):
    channel = phy.NTNTDL("D", speed_mps=30, doppler_hz=200, rx_antennas=2)
    frequency, time = (
        np.mean(error_power(phy.Air(channel, csi=csi, ofdm=phy.OFDM(domain=domain)), snr_db, 600)[0])
        for domain in ("frequency", "time")
    )
    assert frequency == pytest.approx(time, rel=0.06)


@pytest.mark.parametrize(
    ("air", "snr_db"),
    [
        ({}, 3),
        ({"channel": phy.AWGN(rx_antennas=3)}, 3),
        ({"channel": phy.Rayleigh(rx_antennas=2)}, 3),
        ({"channel": phy.Rician(fading="block"), "csi": "noisy", "csi_error_db": -20}, 20),
        ({"channel": phy.NTNTDL("A"), "csi": "noisy", "csi_error_db": -25}, 20),
        ({"channel": phy.NTNTDL("D"), "csi": "ls"}, 20),
        ({"channel": phy.NTNTDL("D", speed_mps=60), "csi": "ls"}, 40),
    ],
)
def test_the_reported_variance_is_the_true_one(air, snr_db):
    error, variance = error_power(phy.Air(**air), snr_db, 500, 9000)
    assert np.mean(error / variance) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    "channel",
    [phy.NTNTDL("A", carrier_hz=20e9, speed_mps=30), phy.NTNTDL("A", speed_mps=80), phy.NTNTDL("A", doppler_hz=1500)],
    ids=str,
)
def test_the_reported_variance_holds_in_fades_too(channel):
    error, variance = error_power(phy.Air(channel), 45, 1000)
    deepest = variance > np.quantile(variance, 0.9)
    assert np.mean((error / variance)[deepest]) == pytest.approx(1, abs=0.2)


def test_a_path_more_than_a_symbol_late_is_pure_interference():
    air = phy.Air(phy.NTNTDL("C", delay_spread_s=1e-5, speed_mps=0))
    assert air.interference == pytest.approx(10**-2.3373 / 1.0046, rel=0.15)


def test_a_users_channel_may_draw_in_double_precision_but_not_in_another_shape():
    class Steady(phy.Channel):
        multipath = False

        def _fade(self, count, times_s, rng):
            return np.full((count, 1, 1, 1), 1j), 0

    assert error_power(phy.Air(Steady()), 10)[0].mean() == pytest.approx(0.1, rel=0.02)
    with pytest.raises(ValueError, match="must draw gains of shape"):
        error_power(phy.Air(Steady(rx_antennas=2)), 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channel": phy.Rayleigh(), "csi": "ls"}, "block fading"),
        ({"csi": "noisy"}, "csi_error_db"),
        ({"csi": "ls", "ofdm": phy.OFDM(pilot_symbols=())}, "pilot"),
        ({"channel": phy.AWGN(doppler_hz=700), "ofdm": phy.OFDM(domain="frequency")}, "understate"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        phy.Air(**options)
