import re
import subprocess
import sys
from importlib import resources
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import links
import perilune
import phy
import semantic
from links import sending
from links.layers import index
from links.layers.channel import skip_draws
from links.layers.hop import with_side
from links.layers.iq import to_complex
from semantic.codecs import stored_psnr

ASTRONAUT = resources.files("perilune") / "data" / "astronaut.webp"


@pytest.fixture(scope="module")
def link():
    return links.Direct(seed=1)


def small_networks():
    encoder = keras.Sequential([keras.Input((None, None, 3)), keras.layers.Conv2D(8, 4, 4)])
    decoder = keras.Sequential([keras.layers.Conv2DTranspose(3, 4, 4)])
    return {"encoder": encoder, "decoder": decoder}


@pytest.mark.parametrize("constellation", [None, "16qam"])
def test_each_picture_has_unit_power_in_exactly_its_channel_uses(link, photograph, constellation):
    link = link.replace(constellation=constellation)
    pictures = np.stack([photograph[:90, :120], photograph[:90, :120] // 20, photograph[400:490, :120]])
    sent, _ = link.transmit({"pictures": pictures, "ratio": np.array([1 / 48, 1 / 12, 1 / 6])})
    assert sent.uses.numpy().tolist() == [675, 2700, 5400]
    for symbols, payload, uses in zip(to_complex(with_side(sent)), sent.payload_uses, sent.uses, strict=True):
        assert np.mean(abs(symbols[:uses]) ** 2) == pytest.approx(1, abs=1e-4)
        assert np.count_nonzero(symbols) == uses > payload
        assert constellation is None or len(np.unique(symbols[:payload].round(4))) <= 16


@given(st.integers(1, 9), st.integers(1, 9), st.floats(0, 1))
def test_unpacking_returns_the_first_channels_that_packing_sent(link, height, width, share):
    latent = np.random.default_rng(1).normal(size=(1, height, width, 12)).astype(np.float32)
    uses = np.array([max(1, int(share * latent.size / 2))], np.int32)
    sent = link.transmitter.pack(latent, uses, uses)
    heard = sent._replace(noise_variance=np.ones(sent.symbols.shape[:2], np.float32))
    unpacked, precision = (x.numpy() for x in link.receiver.unpack(heard, latent.shape[1:]))
    arrived = precision > 0
    assert arrived.sum() == sent.payload_uses[0]
    assert (np.diff(arrived.astype(int)) <= 0).all()
    assert np.ptp(arrived.sum(axis=-1)) <= 1
    np.testing.assert_allclose(unpacked, latent * arrived.repeat(2, axis=-1), atol=1e-5)


def test_a_pictures_result_does_not_depend_on_its_batch(link, photograph):
    pictures = np.stack([photograph[:64, :64], photograph[200:264, 200:264], np.zeros((64, 64, 3), np.uint8)])
    alone = link({"pictures": pictures[:1], "snr_db": 100, "ratio": 1 / 12})
    together = link(
        {"pictures": pictures, "snr_db": np.array([100, -10, 0]), "ratio": np.array([1 / 12, 1 / 6, 1 / 48])}
    )
    np.testing.assert_allclose(together[0], alone[0], atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 200, 3), (97, 61, 1), (40, 40)])
def test_any_size_in_colour_or_grey(link, photograph, shape):
    picture = photograph[150:, 150:][tuple(map(slice, (*shape, 1)[:3]))].reshape(shape)
    received = link.send(picture, snr_db=20, ratio=1 / 6)
    assert (received.shape, received.dtype) == (shape, np.uint8)
    assert min(shape[:2]) < 16 or stored_psnr(np.atleast_3d(picture), np.atleast_3d(received)) > 24


def test_quality_rises_with_snr_and_ratio_even_past_the_trained_range(link, photograph):
    picture = photograph[:256, 128:384]
    table = [
        [stored_psnr(picture, link.send(picture, snr_db=snr, ratio=ratio)) for snr in (-20, -10, 0, 10, 20, 60)]
        for ratio in (1 / 48, 1 / 20, 1 / 6)
    ]
    # At −20 dB this small picture's power scale barely arrives, and one draw's luck outweighs the ratio.
    assert (np.diff(table, axis=0)[:, 1:] > 0).all()
    assert (np.diff(table, axis=1) > 0).all()


@pytest.mark.parametrize("channel", [phy.AWGN(), phy.Rayleigh()], ids=str)
def test_evaluate_draws_noise_as_send_and_training_do(link, photograph, channel):
    link, picture = link.replace(channel=channel, snr_db=0), photograph[:256, 128:384]
    link.compile()
    evaluated = link.evaluate(np.stack([picture] * 8), verbose=0, return_dict=True)["psnr"]
    trained = np.mean(semantic.psnr(picture, link(np.stack([picture] * 8), training=True)))
    sent = np.mean([stored_psnr(picture, link.send(picture, seed=seed)) for seed in range(8)])
    assert [evaluated, trained] == pytest.approx([sent] * 2, abs=0.4)
    assert (link(picture[None]).numpy() != link(picture[None]).numpy()).any()


def test_tiles_leave_no_seam(link, photograph, monkeypatch):
    picture = np.tile(photograph[:200], (1, 2, 1))[:, :1001]
    whole = link.send(picture)
    monkeypatch.setattr(sending, "_TILE", 256)
    assert abs(link.send(picture).astype(int) - whole).max() <= 2
    monkeypatch.setattr(links.Direct, "band_pixels", 2**16)
    assert stored_psnr(picture, link.send(picture)) == pytest.approx(stored_psnr(picture, whole), abs=0.4)


def test_a_short_fit_from_scratch_gains_several_decibels(tmp_path, photograph):
    keras.utils.set_random_seed(1)
    semantic.save_picture(photograph[:, :384], tmp_path / "training.png")
    link, held_out = links.Direct(phy.NTNTDL(), snr_db=(5, 15), **small_networks()), photograph[None, :, 384:]
    link.compile(optimizer="adam")
    before = link.evaluate(held_out, verbose=0, return_dict=True)["psnr"]
    stop = keras.callbacks.EarlyStopping("val_psnr", patience=5, restore_best_weights=True)
    crops = semantic.image_dataset(tmp_path, crop=32, steps=200)
    history = link.fit(crops, epochs=2, validation_data=(held_out, held_out), callbacks=[stop], verbose=0).history
    assert max(history["val_psnr"]) > before + 6


@pytest.mark.parametrize("shape", [(96, 96, 3), (83, 21, 3), (32, 32, 1)])
def test_own_networks_get_their_whole_latent(photograph, shape):
    encoder, decoder = keras.layers.Conv2D(4, 1, use_bias=False), keras.layers.Conv2D(3, 1, use_bias=False)
    link, picture = links.Direct(encoder=encoder, decoder=decoder, snr_db=100), photograph[tuple(map(slice, shape))]
    link.set_weights(
        [np.eye(*w.shape[2:])[None, None] if w.ndim == 4 and w.shape[:2] == (1, 1) else w for w in link.get_weights()]
    )
    assert stored_psnr(picture, link.send(picture)) > 50
    assert semantic.psnr(picture, link(picture[None])[0]) > 50


def test_loading_weights_leaves_the_settings_alone(tmp_path):
    links.Direct(preset="deepjscc", snr_db=20, ratio=1 / 6).save_weights(tmp_path / "a.weights.h5")
    link = links.Direct(preset="deepjscc", snr_db=0, ratio=1 / 48)
    link.load_weights(tmp_path / "a.weights.h5")
    assert (link.snr_db, link.ratio) == (0, pytest.approx(1 / 48))


def test_settings_change_without_retracing(photograph):
    link, pictures = links.Direct(**small_networks(), seed=1), photograph[None, :32, :32]
    link.snr_db = 100
    clean = link.predict(pictures, verbose=0)
    link.snr_db, link.ratio = -10, (1 / 48, 1 / 24)
    assert abs(link.predict(pictures, verbose=0) - clean).mean() > 0.01
    assert (link.snr_db, link.ratio) == (-10, pytest.approx((1 / 48, 1 / 24)))


@pytest.mark.parametrize("own", [False, True], ids=["preset", "own networks"])
def test_a_saved_link_loads_in_a_new_process(tmp_path, photograph, own):
    options = {
        "channel": phy.NTNTDL("A"),
        "csi": "ls",
        "amplifier": phy.Saleh(8),
        "constellation": "64qam",
        "snr_db": 7,
    }
    link, picture = links.Direct(**options, **small_networks() if own else {}), photograph[:48, :48]
    link.compile(metrics=[semantic.PSNR()])
    if own:
        link.fit(picture[None], verbose=0)
    link.save(tmp_path / "link.keras")
    np.save(tmp_path / "picture.npy", picture)
    script = (
        "import keras, numpy as np, links.models; link = keras.saving.load_model('link.keras');"
        "x = np.load('picture.npy'); np.save('received.npy', link.send(x)); link.evaluate(x[None])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert (np.load(tmp_path / "received.npy") == link.send(picture)).all()


def test_a_link_on_a_sionna_model_loads_with_a_channel_given(sionna, tmp_path, photograph):
    link = links.Direct(sionna.channel.tr38901.TDL("A", 1e-7, 2e9), **small_networks())
    link.save(tmp_path / "link.keras")
    with pytest.raises((ValueError, TypeError), match=r"channel=\.\.\."):
        links.load(tmp_path / "link.keras")
    loaded = links.load(tmp_path / "link.keras", channel=link.hop.air.channel)
    assert (loaded.send(photograph[:32, :32]) == link.send(photograph[:32, :32])).all()


def test_a_model_stored_in_format_1_still_gives_its_picture(photograph):
    link = links.load(Path(__file__).parent / "direct-format-1.keras")
    assert (link.snr_db, str(link.hop.air)) == (15, "Rician K=10 dB")
    assert stored_psnr(photograph, link.send(photograph)) > 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda link: link.replace(ratio=0.5), "ratio must be"),
        (lambda link: link.replace(snr_db=[1, 2, 3]), r"\(low, high\)"),
        (lambda link: link.replace(snr_db=(0, 5)).send(np.zeros((8, 8))), "one snr_db"),
        (lambda link: link.predict(np.full((1, 8, 8, 3), 200.0)), "floats from 0 to 1"),
        (lambda link: link(np.zeros((1, 8, 8, 4))), "1 or 3"),
        (lambda link: link({"pictures": np.zeros((1, 8, 8, 3)), "snr": np.zeros(1)}), "snr_db"),
        (lambda link: link.replace(decoder=keras.layers.Dense(3)), "decoder must return"),
        (lambda link: link({"pictures": np.zeros((1, 8, 8, 3)), "ratio": 12}), "ratio must be"),
        (lambda link: links.Direct(preset="vit"), "compact, deepjscc, swinjscc"),
        (lambda link: links.load(__file__), "not a saved Perilune link"),
    ],
)
def test_bad_input_is_named(link, call, message):
    with pytest.raises(ValueError, match=message):
        call(link)


@pytest.mark.slow
def test_the_shipped_weights_reach_their_cards_figures(link, shared):
    card = (resources.files("links") / "weights" / "direct.md").read_text()
    rows = re.findall(r"^\| (1/\d+) \| (-?\d+) dB \| \*\*([\d.]+)\*\*", card, re.MULTILINE)
    assert len(rows) == 3
    for ratio, snr_db, psnr_db in rows:
        curve = perilune.evaluate(link, shared("data/images/kodak"), snr_db=snr_db, ratio=ratio, seed=5, progress=False)
        assert curve["psnr_db"][0] == pytest.approx(float(psnr_db), abs=0.03)


@pytest.mark.slow
def test_fifty_megapixels_go_through_in_under_four_gigabytes(tmp_path, photograph):
    semantic.save_picture(np.tile(photograph, (12, 16, 1)), tmp_path / "large.bmp")
    script = (
        "from perilune.cli import main;"
        "assert main('send large.bmp --ratio 1/6 --channel ntn-tdl-d --out received.bmp'.split()) == 0;"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    print(printed)
    assert int(printed.split()[-1]) < 4e6
    assert stored_psnr(*(semantic.load_picture(tmp_path / name) for name in ("large.bmp", "received.bmp"))) > 28


def test_setting_weights_leaves_the_settings_and_the_channel_alone():
    source = links.Direct(**small_networks(), snr_db=-5)
    target = links.Direct(phy.Rayleigh(), **small_networks(), snr_db=20)
    target.set_weights(source.get_weights())
    assert (target.fingerprint, target.snr_db) == (source.fingerprint, 20)


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda link: perilune.sweep(links.Coded(), snr_db=0, max_block=3), "max_blocks"),
        (lambda link: perilune.evaluate(link, [ASTRONAUT], snr_db=0, draw=3), "draws"),
        (lambda link: perilune.land(snr=0), "snr_db"),
        (lambda link: perilune.find_sites(sed=7), "seed"),
    ],
)
def test_a_misspelt_keyword_is_refused(link, call, meant):
    with pytest.raises(ValueError, match=f"did you mean '{meant}'"):
        call(link)


def test_a_preset_without_weights_is_not_measured(photograph):
    with pytest.raises(ValueError, match="no weights ship"):
        links.Direct(preset="deepjscc").send(photograph)


@pytest.mark.parametrize(
    "bank",
    [
        lambda: links.ChannelLayer(phy.Air(phy.Rayleigh()), 1),
        lambda: index._Ports(phy.PortAir(), 1),
    ],
)
def test_resumed_training_meets_other_noise_and_fades(bank):
    def draws(steps):
        skip_draws(layer := bank(), steps)
        return layer.draw()[0], keras.random.normal((9,), seed=layer.seeds).numpy()

    for start, again, resumed in zip(draws(0), draws(0), draws(50), strict=True):
        assert np.array_equal(start, again)
        assert not np.allclose(start, resumed)
