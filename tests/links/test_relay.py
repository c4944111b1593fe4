import csv
import re
from pathlib import Path

import keras
import numpy as np
import pytest

import links
import perilune
import phy
import semantic
from links import conventional, shipped
from links.layers.iq import to_complex
from links.relay_schemes import SCHEMES
from perilune.cli import main
from semantic.codecs import stored_psnr
from semantic.networks.indexed import LEVELS

AWGN = {"uplink": phy.AWGN(), "downlink": phy.AWGN()}


@pytest.fixture(scope="module")
def crops(photograph):
    return np.stack([photograph[top : top + 32, 200:232] for top in (60, 120, 300)])


def linear_relay(*channels, **options):
    """Without networks: the pictures' own values are the latent."""
    pad, cut = (keras.Sequential([keras.layers.Dense(units)]) for units in (4, 3))
    uplink, *crosslinks, downlink = channels
    return links.Relay(
        uplink, downlink, crosslinks=crosslinks, encoder=pad, decoder=cut, forwarder="transparent", **options
    )


@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize("snrs_db", [[3, 8], [-5, 0, 10]])
def test_transparent_hops_add_up_as_the_closed_form_says(snrs_db, seeded):
    link = linear_relay(*[phy.AWGN()] * len(snrs_db), hop_snr_db=snrs_db)
    sent, settings = link.transmit(np.random.default_rng(0).random((1, 160, 160, 3), np.float32))
    received = link.carry(sent, settings, None, link.hop_seeds(1) if seeded else None)
    count, expected = int(sent.payload_uses[0]), np.prod(1 + 10 ** (-np.array(snrs_db) / 10)) - 1
    assert np.var(to_complex(received.symbols)[0, :count] - to_complex(sent.symbols)[0, :count]) == pytest.approx(
        expected, rel=0.03
    )
    assert float(received.noise_variance[0, 0]) == pytest.approx(expected, rel=0.03)
    assert float(settings.snr_db[0]) == pytest.approx(-10 * np.log10(expected), abs=1e-3)


def test_a_transparent_satellite_passes_its_fades_on():
    link = linear_relay(phy.Rayleigh(), phy.Rayleigh(), hop_snr_db=[10, 5])
    sent, settings = link.transmit(np.random.default_rng(0).random((1, 160, 160, 3), np.float32))
    received, count = link.carry(sent, settings, None, link.hop_seeds(1)), int(sent.payload_uses[0])
    variance, errors = (
        np.asarray(received.noise_variance)[0, :count],
        to_complex(received.symbols)[0, :count] - to_complex(sent.symbols)[0, :count],
    )
    assert np.mean(abs(errors) ** 2 / variance) == pytest.approx(1, abs=0.03)
    up, down = np.random.default_rng(1).exponential(size=(2, 200_000)) * [[10], [10**0.5]]
    np.testing.assert_allclose(
        np.quantile(1 / variance, [0.1, 0.5, 0.9]), np.quantile(up * down / (down + 11), [0.1, 0.5, 0.9]), rtol=0.05
    )


@pytest.mark.parametrize(
    ("scheme", "preset"), [*((name, "compact") for name in SCHEMES[:2]), ("rm-jcm", "compact"), ("sfsc", "paper")]
)
def test_gradients_reach_every_network_and_each_hop_has_unit_power(scheme, preset, crops, tf, monkeypatch):
    link, powers = links.Relay(scheme=scheme, preset=preset, snr_db=5, seed=0), []
    for hop in link.hops:

        def measured(symbols, uses, *more, cross=hop._cross):
            powers.extend(np.mean(abs(row[:count]) ** 2) for row, count in zip(to_complex(symbols), uses, strict=True))
            assert (np.asarray(uses) == 32 * 32 * 3 // 24).all()
            return cross(symbols, uses, *more)

        monkeypatch.setattr(hop, "_cross", measured)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((link(crops, training=True) - crops / 255) ** 2)
    np.testing.assert_allclose(powers, [1] * 6, atol=1e-3)
    by_role = {role: network.trainable_weights for role, network in link.networks().items()}
    for role, gradients in tape.gradient(loss, by_role).items():
        sizes = [float(tf.norm(gradient)) for gradient in gradients if gradient is not None]
        assert np.isfinite(sizes).all()
        assert max(sizes) > 0, role


def test_the_papers_preset_is_table_2():
    link = links.Relay(scheme="sfsc", preset="paper")

    def kernels(network):
        return [tuple(weight.shape) for weight in network.weights if len(weight.shape) == 4]

    assert kernels(link.encoder) == [(4, 4, 3, 128), *[(3, 3, 128, 128)] * 8, (1, 1, 128, 256)]
    assert kernels(link.decoder.decoder) == [(1, 1, 256, 128), *[(3, 3, 128, 128)] * 8, (4, 4, 3, 128)]
    film = [(3, 3, 3, 128), (3, 3, 128, 128), (1, 1, 128, 128)]
    assert sorted(kernels(link.forwarders[0])) == sorted([(3, 3, 1, 64), *[(3, 3, 64, 64)] * 6, (1, 1, 64, 8), *film])
    assert (link.encoder.codebook.codewords.shape, link.max_ratio) == ((8, 256), 1 / 24)


@pytest.mark.parametrize("scheme", ["sfsc", "tm-jcm"])
def test_digital_schemes_send_64_qam(scheme, crops):
    sent, _ = links.Relay(scheme=scheme).transmit(crops)
    amplitudes = np.asarray(sent.symbols)[0, : int(sent.payload_uses[0])] * np.exp(sent.side[0])
    assert abs(amplitudes[..., None] - LEVELS).min(axis=-1).max() < 1e-4


def test_sfsc_fits_reports_its_three_losses_and_loads_again(crops):
    link = links.Relay(**AWGN, scheme="sfsc", transmission_weight=0.5, seed=0)
    link.compile(keras.optimizers.Adam(1e-4))
    logs = {name: values[0] for name, values in link.fit(crops, verbose=0).history.items()}
    assert logs["loss"] == pytest.approx(
        logs["reconstruction_loss"] + 0.5 * logs["transmission_loss"] + logs["quantisation_loss"], abs=1e-3
    )
    link.save("relay.keras")
    for loaded in (links.load("relay.keras"), links.load("relay.keras", downlink=phy.AWGN())):
        assert np.array_equal(loaded.send(crops[0]), link.send(crops[0]))


def test_own_forwarders_on_a_longer_path_are_saved(crops):
    layer = keras.Sequential([keras.layers.Conv2D(64, 3, padding="same")])
    link = links.Relay(
        **AWGN,
        crosslinks=[phy.Rayleigh()] * 2,
        forwarder=[layer, "transparent", "regenerative"],
        hop_snr_db=[0, 5, (1, 2), 9],
    )
    link.save("relay.keras")
    loaded = links.load("relay.keras")
    assert loaded.hop_snr_db == [0, 5, (1, 2), 9]
    assert np.array_equal(*(each.send(crops[0], snr_db=[3, 4, 5, 6]) for each in (link, loaded)))
    with pytest.raises(ValueError, match="each of the 4 hops"):
        link.send(crops[0], snr_db=[3, 4])


def test_the_soft_forwarder_costs_under_a_fifth_of_regenerating():
    link = links.Relay(**AWGN)
    assert link.more_costs(512, 768)["onboard_gflops"] < links.Direct().flops(512, 768) / 1e9 / 5


def test_stored_changes_restore_a_trained_link_in_little_room(monkeypatch):
    link, rng = links.Relay(**AWGN, scheme="sfsc", pretrained="parents"), np.random.default_rng(0)
    for weight in link.learned_weights():
        weight.assign_add(rng.normal(0, 2e-3, weight.shape))
    link.save_as_shipped(".")
    assert Path("relay-sfsc-compact.npz").stat().st_size < 0.35 * link.parameters
    files = shipped._file
    monkeypatch.setattr(shipped, "_file", lambda name: files(name) if name == "backbone" else Path(f"{name}.npz"))
    restored = links.Relay(**AWGN, scheme="sfsc")
    assert restored.trained
    for ours, theirs in zip(link.learned_weights(), restored.learned_weights(), strict=True):
        new = "restorer" in ours.path or "transmission" in ours.path
        assert np.std(ours.numpy() - theirs.numpy()) < 1.4e-3 + 0.05 * np.std(ours.numpy()) * new
    monkeypatch.setattr(shipped.Lineage, "_digest", lambda _: "other")
    with pytest.raises(ValueError, match="other weights"):
        links.Relay(scheme="sfsc")


def test_decode_and_forward_is_as_good_as_its_weakest_hop():
    coding, setting = conventional.Coding(linear_relay(phy.AWGN(), phy.AWGN())), conventional.Setting("qpsk", "1/2")
    symbols = coding.modulate(b"picture", setting, 2000)
    arrived = [coding.deliver(symbols, setting, snrs_db=snrs, seed=0) for snrs in ([3, 3], [-1, 30], [30, -1])]
    assert (arrived[0][:7], *arrived[1:]) == (b"picture", None, None)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_cityscapes_trains_and_evaluates_as_downloaded(photograph, capsys):
    for top, split in ((0, "train"), (100, "val"), (200, "test")):
        for folder, name in (("leftImg8bit", "leftImg8bit"), ("gtFine", "gtFine_color")):
            Path(f"city/{folder}/{split}/ulm").mkdir(parents=True)
            semantic.save_picture(photograph[top : top + 64, :128], f"city/{folder}/{split}/ulm/ulm_{top}_{name}.png")
    flags = "--images city --resize 32x32 --channel awgn"
    assert (
        main(f"train relay --preset paper --scheme tm-deepjscc {flags} --crop 16 --minutes 0.002 --out run".split())
        == 0
    )
    schemes = "--scheme semantic,jpeg+capacity --uplink-snr 0,10 --downlink-snr -5,20"
    assert main(f"eval relay --model run/model.keras {flags} {schemes} --out table".split()) == 0
    curve = perilune.load("table")
    assert set(curve["scheme"]) == {"tm-deepjscc", "jpeg+capacity"}
    assert sorted(zip(curve["uplink_snr_db"], curve["downlink_snr_db"], strict=True))[::2] == [
        (0, -5),
        (0, 20),
        (10, -5),
        (10, 20),
    ]
    assert set(curve["channel_uses"]) == {32 * 32 * 3 // 32}
    assert set(curve["transmissions"]) == {1}
    assert Path("table/surface.png").exists()
    with Path("run/history.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 2
    capsys.readouterr()
    assert main(f"eval direct --model run/model.keras {flags}".split()) == 2
    assert "is a relay link" in capsys.readouterr().err


def test_the_first_stage_is_a_vq_vae_while_the_index_networks_learn(crops, tf):
    link = links.Relay(**AWGN, scheme="sfsc", preset="paper", snr_db=-10)
    link.enter_stage(link.stages()[0][0])
    with tf.GradientTape() as tape:
        first = link(crops, training=True)
        loss = tf.reduce_mean(first**2) + sum(link.losses)
    assert np.array_equal(first, link(crops, training=True))
    heads = [
        link.encoder.inner.chain[0].kernel,
        link.forwarders[0].inner.head.kernel,
        link.decoder.restorer.inner.head.kernel,
    ]
    assert all(tf.norm(gradient) > 0 for gradient in tape.gradient(loss, heads))
    link.enter_stage(link.stages()[1][0])
    assert not np.array_equal(link(crops, training=True), link(crops, training=True))


def test_jcm_at_the_papers_size_first_trains_without_its_downlink(crops):
    link = links.Relay(**AWGN, scheme="rm-jcm", preset="paper")
    inputs = {"pictures": crops[:1, :16, :16], "snr_db": np.array([[60, -60]], "f")}
    sent, settings = link.transmit(inputs)
    for (stage, _), is_clean in zip(link.stages(), (True, False), strict=True):
        link.enter_stage(stage)
        received = link.carry(sent, settings, link.latent_shape(16, 16), training=True)
        assert (np.max(received.noise_variance) < 1e-3) == is_clean


@pytest.mark.parametrize("scheme", ["soft", "sfsc"])
def test_a_compact_schemes_first_stage_teaches_the_forwarder_alone(scheme, crops, tf):
    link = links.Relay(**AWGN, scheme=scheme, snr_db=0, pretrained="parents")
    link.enter_stage(link.stages()[0][0])
    with tf.GradientTape() as tape:
        link(crops, training=True)
        loss = sum(link.losses)
    assert list(map(id, link.trainable_weights)) == list(map(id, link.forwarders[0].weights))
    assert max(tf.norm(x) for x in tape.gradient(loss, link.trainable_weights) if x is not None) > 0
    link.enter_stage("end to end")
    assert len(link.trainable_weights) == len(link.learned_weights())


def test_the_soft_forwarders_estimate_beats_the_best_gain_for_each_channel(photograph):
    link, rng = links.Relay(**AWGN, snr_db=0), np.random.default_rng(0)
    sent, settings = link.transmit(photograph[None, :256, 128:384])
    shape = link.latent_shape(256, 256)
    heard, precision = link.receiver.unpack(link.hops[0].carry(sent, settings.snr_db, rng), shape)
    estimate = link.on_board(0, heard, precision, settings)
    clean, heard, estimate = (
        np.asarray(x)[0].reshape(-1, 64)[:, :14] for x in (link._sent_latent(sent, heard), heard, estimate)
    )
    before, after = (np.sum(clean**2) - np.sum(np.sum(clean * x, 0) ** 2 / np.sum(x**2, 0)) for x in (heard, estimate))
    assert after < 0.75 * before


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_shipped_weights_reach_their_cards_figures(scheme, shared):
    card = (Path(links.__file__).parent / "weights" / "relay.md").read_text()
    picture, link = semantic.load_picture(shared("data/images/kodak/kodim23.png")), links.Relay(**AWGN, scheme=scheme)
    figure = float(re.search(rf"\| `{scheme}` .*?\*\*(.*?)\*\*", card)[1])
    assert stored_psnr(picture, link.send(picture, snr_db=0)) == pytest.approx(figure, abs=0.1)


@pytest.mark.parametrize("forwarder", [None, keras.layers.Identity()], ids=["soft", "own"])
def test_a_forwarders_noise_is_remembered_down_the_path(photograph, forwarder):
    picture, path = photograph[:192, 128:320], AWGN | {"crosslinks": [phy.AWGN()], "pretrained": "parents"}
    ours, transparent = (
        stored_psnr(picture, links.Relay(**path, forwarder=part).send(picture, snr_db=[0, 40, 20]))
        for part in (forwarder, "transparent")
    )
    assert ours == pytest.approx(transparent, abs=0.6)


def test_a_regenerated_picture_is_a_picture_sent_twice(photograph):
    picture, direct = photograph[:192, 128:320], links.Direct(ratio=1 / 24)
    relayed = links.Relay(
        **AWGN, encoder=direct.encoder, decoder=direct.decoder, forwarder="regenerative", ratio=1 / 24
    )
    twice = [direct.send(direct.send(picture, snr_db=0, seed=seed), snr_db=8, seed=seed + 9) for seed in range(6)]
    once = [relayed.send(picture, snr_db=[0, 8], seed=seed) for seed in range(6)]
    ours, theirs = (np.mean([stored_psnr(picture, each) for each in results]) for results in (once, twice))
    assert ours == pytest.approx(theirs, abs=0.4)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("eval relay --scheme tm-jcm --preset paper", "no weights ship"),
        ("eval relay --scheme noma", "scheme must be one of"),
        ("eval relay --crosslink-channel awgn", "--hops 3"),
        ("eval relay --scheme jpeg+capacity --crosslink-snr 3", "no hop for"),
        ("eval direct --hops 3", "unknown option"),
        ("train relay --no-film", "does not apply"),
        ("train relay --preset paper --scheme soft", "no soft scheme"),
    ],
)
def test_bad_flags_are_named(flags, cause, crops, capsys):
    for index in range(2):
        semantic.save_picture(crops[index], f"{index}.png")
    assert main(f"{flags} --images . --channel awgn".split()) == 2
    assert cause in capsys.readouterr().err


def test_a_second_transparent_satellite_amplifies_both_fades():
    link = linear_relay(*[phy.Rayleigh()] * 3, hop_snr_db=[10, 5, 8])
    sent, settings = link.transmit(np.random.default_rng(0).random((1, 160, 160, 3), np.float32))
    variance = np.asarray(link.carry(sent, settings, None, link.hop_seeds(1)).noise_variance)[0]
    signal, noise = 1.0, 0.0
    for snr in (10, 10**0.5, 10**0.8):
        gain = snr * np.random.default_rng(round(snr)).exponential(size=200_000) / np.mean(signal + noise)
        signal, noise = gain * signal, gain * noise + 1
    np.testing.assert_allclose(*(np.quantile(x, [0.1, 0.5, 0.9]) for x in (1 / variance, signal / noise)), rtol=0.07)
