"""The Keras layers against `phy.Air`, which applies the same channels with kernels."""

import keras
import numpy as np
import pytest

import links
import phy
from links.layers import side_information
from links.layers.iq import to_complex, to_pairs

NARROW = {"subcarriers": 48, "spacing_hz": 120e3}
AIRS = {
    "awgn": {},
    "rayleigh": {"channel": phy.Rayleigh(rx_antennas=2)},
    "block rician": {"channel": phy.Rician(k_factor_db=3, fading="block")},
    "shadowed, noisy csi": {"channel": phy.ShadowedRician(), "csi": "noisy", "csi_error_db": -15},
    "ntn": {"channel": phy.NTNTDL("D"), "ofdm": phy.OFDM(**NARROW)},
    "ntn, estimated": {
        "channel": phy.NTNTDL("A", rx_antennas=2, speed_mps=60),
        "csi": "ls",
        "ofdm": phy.OFDM(**NARROW),
    },
    "residual doppler": {"channel": phy.NTNTDL("D", doppler_hz=12e3), "ofdm": phy.OFDM(**NARROW)},
    "past the prefix": {"channel": phy.NTNTDL("A", delay_spread_s=5e-7), "ofdm": phy.OFDM(**NARROW)},
}
every_air = pytest.mark.parametrize("options", AIRS.values(), ids=AIRS)


def qpsk(*shape):
    return phy.Modulation("qpsk").map(phy.random_bits((*shape[:-1], 2 * shape[-1]), seed=0))


@every_air
def test_the_layer_disturbs_symbols_as_the_kernels_do(options):
    air, sent = phy.Air(**options), qpsk(1200, 576)
    pairs, variance = links.ChannelLayer(air, seed=1)(to_pairs(sent), np.full(len(sent), 20, np.float32))
    expected = air.send(sent, snr_db=20, seed=1)
    for ours, theirs in (
        (abs(to_complex(pairs) - sent) ** 2, abs(expected.symbols - sent) ** 2),
        (variance, expected.noise_variance),
    ):
        np.testing.assert_allclose(
            np.quantile(ours, [0.25, 0.5, 0.75]), np.quantile(theirs, [0.25, 0.5, 0.75]), rtol=0.12
        )


@pytest.mark.parametrize("options", [{}, {"ofdm": phy.OFDM()}], ids=["plain", "ofdm"])
def test_the_measured_snr_is_the_nominal_one_and_splits_evenly(options):
    sent, snr_db = to_pairs(qpsk(3, 100_001)), np.array([-10, 3, 20], np.float32)
    noise = links.ChannelLayer(phy.Air(**options), seed=1)(sent, snr_db)[0].numpy() - sent
    np.testing.assert_allclose(-10 * np.log10(2 * np.mean(noise.astype(float) ** 2, axis=1)).T, [snr_db] * 2, atol=0.06)


@every_air
def test_gradients_reach_the_encoder(tf, options, photograph):
    link = links.Direct(**options, preset="deepjscc", amplifier=phy.Rapp(), constellation="64qam")
    with tf.GradientTape() as tape:
        loss = keras.ops.mean(link(photograph[None, :32, :32], training=True) ** 2)
    for gradient in tape.gradient(loss, link.encoder.trainable_weights):
        assert 0 < np.abs(gradient).max() < np.inf


def test_fit_redraws_the_fades_and_a_saved_model_leaves_them_out(tmp_path, photograph):
    link = links.Direct(phy.NTNTDL(), preset="deepjscc")
    before = link.hop.channel.gains.numpy()
    link.compile()
    link.fit(photograph[None, :16, :16], verbose=0)
    assert (link.hop.channel.gains.numpy() != before).mean() > 0.99
    link.save(tmp_path / "link.keras")
    assert (tmp_path / "link.keras").stat().st_size < before.nbytes / 2


@pytest.mark.parametrize(("snr_db", "error"), [(-10, 0.04), (10, 0.005)])
def test_side_information_crosses_the_channel(snr_db, error):
    side, uses = np.linspace(-1, 1, 200, dtype=np.float32), np.full(200, 24_576, np.int32)
    snr = np.full(200, snr_db, np.float32)
    spent = side_information.side_uses(uses, snr).numpy()
    assert spent.max() <= 0.02 * uses[0]
    sent = links.Transmission(np.zeros((200, 500, 2), np.float32), side, 500 - spent, np.full(200, 500, np.int32))
    assert 0.1 * error < np.sqrt(np.mean((links.Hop(phy.Air(), seed=1)(sent, snr).side - side) ** 2)) < error


@pytest.mark.parametrize("amplifier", [phy.Rapp(3), phy.Saleh(6)], ids=["rapp", "saleh"])
def test_the_amplifier_distorts_as_its_samples_say_and_the_receiver_knows(amplifier):
    sent = phy.complex_normal(200_000, seed=1)
    out = amplifier.apply(sent)
    distortion = np.mean(abs(out) ** 2) / abs(np.mean(out * sent.conj())) ** 2 - 1
    errors = []
    for ofdm in (None, phy.OFDM()):
        received, variance = links.Hop(phy.Air(ofdm=ofdm), amplifier).send_symbols(sent, snr_db=60, seed=1)
        errors.append(np.mean(abs(received - sent) ** 2))
        assert variance.mean() == pytest.approx(errors[-1], rel=0.2)
    assert errors[0] == pytest.approx(distortion, rel=0.2)
    assert 0.55 < errors[1] / errors[0] < 0.8  # about a third of the distortion falls outside the band


@pytest.mark.parametrize("count", [200, 2000])
def test_with_estimated_csi_short_blocks_arrive_unbiased_and_alike_on_both_paths(count):
    air, sent = phy.Air(phy.NTNTDL(), csi="ls", unbiased=True), qpsk(400, count)
    pairs, variance = links.ChannelLayer(air, seed=1)(to_pairs(sent), np.zeros(400, np.float32))
    paths = [(to_complex(pairs), variance.numpy()), air.send(sent, snr_db=0, seed=1)]
    for received, variance in paths:
        assert np.average(received * sent.conj(), weights=1 / variance) == pytest.approx(1, abs=0.05)
    assert np.mean(1 / paths[0][1]) == pytest.approx(np.mean(1 / paths[1][1]), rel=0.08)


def test_a_short_block_shares_its_amplifier_with_other_traffic():
    hop = links.Hop(phy.Air(ofdm=phy.OFDM()), phy.Rapp(0))
    short, long = (hop.send_symbols(qpsk(count), snr_db=60, seed=1)[1].mean() for count in (100, 20_000))
    assert short == pytest.approx(long, rel=0.3)
    assert 6 < hop.papr_db(qpsk(100)) < 12


def test_papr_is_of_the_waveform():
    symbols = qpsk(100_000)
    assert links.Hop(phy.Air()).papr_db(symbols) == pytest.approx(0, abs=1e-4)
    assert 10 < links.Hop(phy.Air(ofdm=phy.OFDM())).papr_db(symbols) < 12.5
