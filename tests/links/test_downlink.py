import functools
from pathlib import Path

import numpy as np
import pytest

import links
import perilune
import phy
import semantic
from links.downlink_schemes import SCHEMES
from links.layers.hop import with_side
from links.layers.iq import to_complex
from links.shared_sending import SharedSending
from perilune.cli import main
from perilune.downlink_scenarios import DownlinkSending
from semantic.codecs import stored_psnr
from semantic.networks.indexed import LEVELS

AWGN = {"uplink": phy.AWGN(), "downlink": phy.AWGN()}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def crops(photograph):
    return np.stack([photograph[top : top + 64, 200:264] for top in (60, 120, 300, 200)])


@functools.cache
def link_of(scheme, users=2):
    return links.Downlink(**AWGN, scheme=scheme, users=users, seed=0)


def downlink_signal(link, pictures):
    sent, settings = link.transmit(pictures)
    shape = link.latent_shape(*pictures.shape[1:3])
    return *link.broadcast(link.at_satellite(sent, link.prepare(pictures), settings, shape, None), settings), settings


@pytest.mark.parametrize(("scheme", "users"), [*((name, 2) for name in SCHEMES), ("superposed", 3), ("cs-mdma", 4)])
def test_all_users_together_get_the_ratios_channel_uses_at_unit_power(scheme, users, crops):
    sending = SharedSending(link_of(scheme, users), crops[:users], [5, 10, 0, 10, 5, 3, 7, 1][: 2 * users], None, None)
    assert [picture.shape for picture in sending.receive(0)] == [(64, 64, 3)] * users
    assert sending.signal[:2] == (64 * 64 * 3 // 24, pytest.approx(1, abs=1e-3))


@pytest.mark.parametrize("scheme", ["superposed", "cs-mdma", "mdma", "noma"])
def test_the_users_of_a_downlink_are_sent_one_signal(scheme, crops):
    signal = downlink_signal(link_of(scheme), crops)[0]
    payloads = to_complex(with_side(signal))[:, : int(signal.payload_uses[0])]
    np.testing.assert_allclose(payloads[::2], payloads[1::2], atol=1e-4)
    assert abs(payloads[0] - payloads[2]).mean() > 0.3


@pytest.mark.parametrize("scheme", ["superposed", "cs-mdma", "mdma", "noma-jscc"])
def test_a_receiver_uses_only_its_own_signal(scheme, crops):
    link = link_of(scheme)
    signal, truth, settings = downlink_signal(link, crops[:2])
    jammed = signal._replace(symbols=signal.symbols * np.array([1, -1], np.float32)[:, None, None])
    plain, changed = (
        link.deliver(each, settings, (8, 8), link.hop_seeds(0), False, known)[0]
        for each, known in ((signal, truth), (jammed, None))
    )
    np.testing.assert_allclose(plain[0], changed[0], atol=1e-5)
    assert not np.allclose(plain[1], changed[1], atol=0.1)


def test_each_user_has_its_own_channel_and_snr(crops):
    link = link_of("orthogonal").replace(downlink=[phy.AWGN(), phy.Rayleigh()], downlink_snr_db=[10, -10])
    usual = link_of("orthogonal").send(crops[:2])
    first, second = link.send(crops[:2])
    assert np.array_equal(first, usual[0])
    assert stored_psnr(crops[1], second) < stored_psnr(crops[1], usual[1]) - 3
    assert semantic.psnr(crops[:2], link(crops[:2]))[1] < stored_psnr(crops[1], usual[1]) - 3


@pytest.mark.parametrize("scheme", ["orthogonal", "superposed"])
def test_a_share_trades_one_users_quality_for_the_others(scheme, crops):
    low, high = (
        np.array(list(map(stored_psnr, crops, link_of(scheme).send(crops[:2], downlink_snr_db=[0, 0], share=share))))
        for share in (0.2, 0.8)
    )
    assert (high - low)[0] > 0.7
    assert (high - low)[1] < -0.7


@pytest.mark.parametrize(("users", "share"), [(2, None), (2, 0.3), (3, 0.7)])
def test_nomas_cancellation_is_that_of_phy(users, share, crops):
    link = link_of("noma", users).replace(share=share)
    settings = link.transmit(crops[:users])[1]
    noma = phy.Superposition(phy.Codec(phy.Uncoded(500), phy.Modulation("bpsk")), np.asarray(settings.shares[0], float))
    heard = phy.add_noise(noma.encode(phy.random_bits((users, 500), seed=0)), 0.2, seed=1)
    ours = np.asarray(link.access.cancel(np.tile(heard.real, (users, 1, 1, 1)), settings))[:, 0, 0] < 0
    assert np.array_equal(ours, [noma.decode(heard, 0.2, user=user) for user in range(users)])


def test_cs_mdma_sends_64_qam_half_of_it_common(crops):
    link = link_of("cs-mdma").replace(ideal_uplink=True)
    signal = np.asarray(downlink_signal(link, crops[:2])[1])
    assert signal.shape == (2, 8, 8, 16)
    assert abs(signal[..., None] - LEVELS).min(axis=-1).max() < 1e-4
    assert link.access.common_restorer.inner.head.units == 8 * len(LEVELS)


@pytest.mark.parametrize("scheme", ["superposed", "cs-mdma", "mdma", "noma-jscc"])
def test_gradients_reach_every_network(scheme, crops, tf):
    link = link_of(scheme)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((link(crops[:2, :32, :32], training=True) - crops[:2, :32, :32] / 255) ** 2)
    parts = [link.encoder, link.decoder, *(part for part in link.access._layers if part.name != "film_hidden")]
    for name, gradients in tape.gradient(loss, {part.name: part.trainable_weights for part in parts}).items():
        sizes = [float(tf.norm(gradient)) for gradient in gradients if gradient is not None]
        assert np.isfinite(sizes).all()
        assert max(sizes, default=not gradients) > 0, name


def test_cs_mdma_reports_its_losses_and_loads_again(crops):
    link = links.Downlink(**AWGN, scheme="cs-mdma", users=3, downlink_snr_db=[0, 10, (1, 2)], pretrained="parents")
    link.compile(run_eagerly=True)
    logs = link.evaluate(crops[None, :3, :32, :32], verbose=0, return_dict=True)
    assert {f"{a}_{b}_loss" for a in ("common", "enhancement") for b in ("quantisation", "transmission")} < logs.keys()
    link.save("downlink.keras")
    pictures = [crops[0], crops[1, :20, :50], crops[2, ..., 0]]
    for loaded in (links.load("downlink.keras"), links.load("downlink.keras", downlink=phy.AWGN())):
        assert loaded.hop_snr_db == [10, 10, 10, 0, 10, (1, 2)]
        for ours, theirs, picture in zip(
            *(each.send(pictures, snr_db=5) for each in (link, loaded)), pictures, strict=True
        ):
            assert ours.shape == picture.shape
            assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(("overlay", "untouched"), [(False, 0.5), (True, 0)])
def test_without_its_overlay_a_users_lane_has_nothing_of_the_others_picture(crops, overlay, untouched):
    link = links.Downlink(**AWGN, overlay=overlay, ideal_uplink=True)

    def combined(pictures):
        sent, settings = link.transmit(pictures)
        heard = link.at_satellite(sent, None, settings, link.latent_shape(64, 64), None)
        return np.asarray(link.access.combine(*heard, settings, False)[0])[0, ..., :16]

    first, second = combined(crops[:2]), combined(crops[[0, 2]])
    assert np.isclose(first, second, rtol=1e-4, atol=0).mean() == pytest.approx(untouched, abs=0.02)


def test_bands_leave_quality_and_channel_uses_as_they_are(photograph, monkeypatch):
    link, pictures = link_of("mdma").replace(ideal_uplink=True), [photograph[:192, :128], photograph[200:392, 200:328]]
    whole = link.send(pictures)
    monkeypatch.setattr(links.Downlink, "band_pixels", 2**14)
    sending = SharedSending(link, pictures, 10, None, None)
    for picture, *results in zip(pictures, whole, sending.receive(0), strict=True):
        assert stored_psnr(picture, results[1]) == pytest.approx(stored_psnr(picture, results[0]), abs=1)
    assert sending.signal[0] == 192 * 128 * 3 // 24


def test_the_command_line_trains_and_gives_each_user_a_row(crops):
    Path("photos").mkdir()
    for index, crop in enumerate(crops[:3]):
        semantic.save_picture(crop[: 32 + 16 * (index == 2)], f"photos/{index}.png")
    flags = "--images photos --channel awgn"
    assert (
        main(f"train downlink {flags} --share 0.3,0.7 --crop 16 --batch-size 3 --minutes 0.002 --out run".split()) == 0
    )
    axes = "--scheme semantic,jpeg+capacity --snr 10 --snr-gap 10 --share 0.3,0.6 --versus jpeg+capacity"
    assert main(f"eval downlink {flags} --model run/model.keras {axes} --out table".split()) == 0
    rows = [row for row in perilune.load("table").rows if row["scheme"] == SCHEMES[0]]
    assert {(row["user"], row["downlink_snr_db"], row["share"]) for row in rows} == {
        (user, snr_db, share) for user, snr_db in ((1, 0), (2, 10)) for share in (0.3, 0.6)
    }
    assert [row["power"] for row in rows] == pytest.approx([1] * 4, abs=1e-3)
    assert [row["channel_uses"] for row in rows] == pytest.approx([(32 + 32 + 48) / 3 * 64 * 3 / 24] * 4, abs=2)
    assert all(Path("table", name).exists() for name in ("region.png", "gains.csv", "gallery.png"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("eval downlink --users 5", "users"),
        ("eval downlink --scheme avif+ldpc", "no +ldpc"),
        ("eval downlink --scheme cs-mdma --users 3", "no weights ship"),
        ("train downlink --share 1.5", "share"),
        ("train downlink --no-enhancement", "does not apply"),
        ("train downlink --scheme mdma --share 0.3", "does not apply"),
    ],
)
def test_bad_flags_are_named(flags, cause, crops, capsys):
    for index in range(2):
        semantic.save_picture(crops[index], f"{index}.png")
    assert main(f"{flags} --images . --channel awgn".split()) == 2
    assert cause in capsys.readouterr().err


def test_a_share_reaches_a_saved_model():
    links.Downlink(**AWGN, scheme="orthogonal").save("downlink.keras")
    assert DownlinkSending(model="downlink.keras", share=0.2, channel="awgn").link().share == pytest.approx(0.2)
