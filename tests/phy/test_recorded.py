"""Recorded channels and interferers, in sweeps and in the Keras layer."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import links
import perilune
import phy
from links.layers.iq import to_complex, to_pairs

ECHOES = phy.Recorded(
    phy.complex_normal((50, 3), 7, seed=1), [0, 0.1e-6, 1e-6], bandwidth_hz=4.5e6, estimation_snr_db=30, source="test"
)


def test_power_over_the_band_is_one_and_no_snapshot_is_normalised():
    paths, frequencies = ECHOES.draw(20_000, [0], seed=1), np.linspace(-2.25e6, 2.25e6, 101)
    response = paths.gains[:, 0, :, 0] @ np.exp(-2j * np.pi * np.outer(paths.delays_s[0], frequencies))
    power = np.mean(abs(response) ** 2, axis=1)
    assert power.mean() == pytest.approx(1, abs=0.02)
    assert power.max() > 5 * power.min()
    assert len(np.unique(power.round(3))) <= 60


def test_it_survives_a_file_and_a_description(tmp_path):
    ECHOES.save(tmp_path / "a.npz")
    described = json.loads(json.dumps(ECHOES.describe(with_data=True)))
    for copy in (phy.Recorded.load(tmp_path / "a.npz"), phy.from_description(described)):
        assert (copy, copy.source) == (ECHOES, "test")
        assert np.array_equal(copy.gains, ECHOES.gains)
    assert ECHOES[:10] != ECHOES[10:20]
    assert len(json.dumps(ECHOES.describe())) < 300
    with pytest.raises(ValueError, match="exists"):
        ECHOES.save(tmp_path / "a.npz")


def test_format_1_opens():
    channel = phy.Recorded.load(Path(__file__).with_name("recorded-format-1.npz"))
    assert (channel.bandwidth_hz, channel.estimation_snr_db, channel.source) == (5e6, 31.5, "fixture")
    assert channel.gains.tolist() == [[2, 1j], [1, 2]]
    assert channel.delays_s.tolist() == [[0, 1e-6]] * 2


def test_damaged_foreign_and_newer_files_are_named(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, about=json.dumps({"format": "perilune recorded channel", "version": 2}))
    with pytest.raises(ValueError, match="newer"):
        phy.Recorded.load(path)
    ECHOES.save(path, overwrite=True)
    for content in (path.read_bytes()[:-100], b"", b"text"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a recorded channel"):
            phy.Recorded.load(path)


def test_the_default_grid_fits_and_a_wider_one_is_refused():
    assert phy.Air(ECHOES).ofdm.subcarriers == 144
    with pytest.raises(ValueError, match=r"recorded over 4\.5 MHz"):
        phy.Air(ECHOES, ofdm=phy.OFDM())


def test_flat_snapshots_give_the_mean_of_their_error_rates_and_intervals_count_them():
    gains = phy.complex_normal((40, 1), seed=2)
    curve = perilune.sweep(
        links.Coded(None, "bpsk", phy.Recorded(gains, [0], bandwidth_hz=1e6)),
        snr_db=3,
        min_errors=20_000,
        progress=False,
    )
    each = stats.norm.sf(np.sqrt(2 * 10**0.3 * abs(gains) ** 2 / np.mean(abs(gains) ** 2)))
    assert curve["ber"][0] == pytest.approx(each.mean(), rel=0.03)
    assert curve["ber_high"][0] - curve["ber_low"][0] > 0.9 * 2 * 1.96 * stats.sem(each)[0]


@pytest.mark.parametrize("csi", ["perfect", "ls"])
def test_the_kernel_and_the_layer_agree_on_a_recording_with_an_interferer(csi):
    pulses = phy.complex_normal(200_000, seed=3) * (np.arange(200_000) % 5000 < 2000)
    air = phy.Air(ECHOES, csi=csi, interferer=phy.Interferer(pulses, sample_rate_hz=10e6, sir_db=10))
    symbols = phy.Modulation("qpsk").map(phy.random_bits((600, 2 * 144 * 12), seed=4))
    pairs, variance = links.ChannelLayer(air, seed=1)(to_pairs(symbols), np.full(len(symbols), 20, np.float32))
    results = [air.send(symbols, snr_db=20, seed=5), (to_complex(pairs), np.asarray(variance))]
    errors, variances = zip(*((np.median(abs(got - symbols)), np.median(v)) for got, v in results), strict=True)
    assert errors[0] == pytest.approx(errors[1], rel=0.12)
    assert variances[0] == pytest.approx(variances[1], rel=0.15)
    if csi == "perfect":
        for got, variance in results:
            assert np.mean(abs(got - symbols) ** 2 / variance) == pytest.approx(1, abs=0.1)


def test_a_tone_lands_on_its_subcarrier_at_the_set_power():
    tone = np.exp(2j * np.pi * 90e3 / 1e6 * np.arange(10_000))
    grid = phy.OFDM(subcarriers=24)
    power = np.mean(abs(phy.Interferer(tone, sample_rate_hz=1e6, sir_db=10).cells(grid)) ** 2, axis=0)
    np.testing.assert_allclose(power, 2.4 * (grid.subcarrier_offsets == 3), atol=1e-3)


def test_a_model_keeps_its_recordings(tmp_path):
    interferer = phy.Interferer(phy.complex_normal(5000, seed=1), sample_rate_hz=5e6, sir_db=3)
    links.Direct(ECHOES, interferer=interferer, preset="deepjscc").save(tmp_path / "model.keras")
    air = links.load(tmp_path / "model.keras").hop.air
    assert (air.channel, air.interferer) == (ECHOES, interferer)


@pytest.mark.parametrize("options", [{}, {"subcarriers": 301, "fft_size": 511}, {"subcarriers": 72, "dc_null": True}])
def test_subcarriers_lie_where_sionna_puts_them(options):
    grid = phy.OFDM(**options)
    theirs = np.asarray(grid.resource_grid.effective_subcarrier_ind) - grid.resource_grid.dc_ind
    assert np.array_equal(grid.subcarrier_offsets, theirs)
