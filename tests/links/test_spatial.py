import csv
import functools
import itertools
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import links
import perilune
import phy
import semantic
from links import conventional
from links.latent_link import channel_uses
from links.layers.slot_hop import SNRS_DB, SlotHop
from links.layers.slot_quantiser import SlotQuantiser, spread
from links.layers.splitter import StreamSplitter
from links.spatial_schemes import SCHEMES
from perilune import training
from perilune.cli import main
from semantic.codecs import stored_psnr
from semantic.networks.residual import ResidualQuantiser

AIRS = {
    "fa-im": (phy.PortAir(), "64qam"),
    "sm": (phy.PortAir(phy.IndependentPorts(2, phy.Rayleigh(rx_antennas=4)), active=2), "8psk"),
    "ofdm-im": (phy.SubcarrierAir(phy.Air(phy.Rayleigh(rx_antennas=2))), "16qam"),
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def crops(photograph):
    return np.stack([photograph[top : top + 64, 200:264] for top in (60, 120, 300)])


@functools.cache
def link_of(scheme):
    return links.Spatial(scheme=scheme, seed=0)


@given(st.integers(1, 5), st.integers(1, 16), st.integers(0, 4), st.integers(1, 10), st.booleans(), st.integers(1, 40))
def test_without_noise_every_index_comes_back(steps, word_bits, index_bits, symbol_bits, by_importance, vectors):
    splitter, rng = StreamSplitter(steps, word_bits, index_bits, symbol_bits, by_importance), np.random.default_rng(0)
    indices = rng.integers(2**word_bits, size=(2, vectors, steps), dtype=np.int32)
    layout = rng.integers(1, vectors + 1, 2, dtype=np.int32), np.array([True, False])
    bits = np.asarray(splitter.split(indices, *layout))
    assert bits.shape[1] == -(-layout[0].max() * steps * word_bits // (index_bits + symbol_bits))
    returned = np.asarray(splitter.indices(splitter.merge(2 * bits - 1, vectors, *layout)))
    for sent, back, count in zip(indices, returned, layout[0], strict=True):
        assert np.array_equal(sent[:count], back[:count])


@pytest.mark.parametrize(
    ("by_importance", "index_first", "expected"),
    [(True, True, [1, 0, 0, 0]), (True, False, [0, 0, 0, 1]), (False, True, [0.25] * 4)],
)
def test_the_index_stream_carries_the_steps_that_algorithm_1_gives_it(by_importance, index_first, expected):
    splitter, layout = StreamSplitter(4, 4, 2, 6, by_importance), (np.array([100], np.int32), np.array([index_first]))
    signs = 2 * np.asarray(splitter.split(np.zeros((1, 100, 4), np.int32), *layout)) - 1
    signs[..., :2] *= -1
    assert (np.asarray(splitter.indices(splitter.merge(signs, 100, *layout)))[0] != 0).mean(axis=0).tolist() == expected


def test_the_safer_stream_changes_with_the_snr_on_16_qam():
    safer = dict(zip(SNRS_DB, link_of("ssc").replace(modulation="16qam").coder.index_is_safer, strict=True))
    assert (safer[-4], safer[12], safer[40]) == (True, False, False)
    assert link_of("ssc").coder.index_is_safer[SNRS_DB <= 10].all()


@pytest.mark.parametrize(("codewords", "steps", "books"), [(16, 3, 1), (8, 2, 4), (2048, 1, 2)])
def test_each_step_takes_the_codeword_nearest_to_what_is_left(codewords, steps, books):
    quantiser, rng = (
        ResidualQuantiser(4, codewords=codewords, size=3, steps=steps, books=books),
        np.random.default_rng(0),
    )
    quantiser.codebook.assign(rng.normal(size=quantiser.codebook.shape))
    book = rng.integers(books, size=(2, 4), dtype=np.int32)
    rest, indices = map(np.asarray, quantiser(rng.normal(size=(2, 9, 4)).astype("f"), np.ones((2, 4), "f"), book))
    own, losses = quantiser.codebook.numpy().reshape(books, codewords, 3)[book][:, None], []
    for step in range(steps):
        best = np.linalg.norm(rest[..., None, :] - own, axis=-1).argmin(axis=-1)
        assert np.array_equal(indices[..., step], best)
        rest = rest - np.take_along_axis(own, best[..., None, None], axis=3)[..., 0, :]
        losses.append(np.mean(rest**2))
    assert float(sum(quantiser.losses)) == pytest.approx(0.25 * np.mean(losses), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_codebook_finds_the_clusters_and_restarts_its_dead(seed, tf):
    tf.keras.utils.set_random_seed(seed)
    quantiser, rng = ResidualQuantiser(1, codewords=4, size=1, steps=1), np.random.default_rng(0)
    quantiser.codebook.assign([[-2.5], [0.5], [80], [90]])
    quantiser.use.assign([[1, 1, 0.03, 0.03]])
    inputs = (rng.choice([-3, -1, 1, 3], (1, 400, 1)).astype("f"), np.ones((1, 1), "f"), np.zeros((1, 1), "i"))
    follow = tf.function(lambda: quantiser(*inputs, training=True))
    for _ in range(1500):
        follow()
    quantiser.usage.reset_state()
    quantiser(*inputs)
    np.testing.assert_allclose(np.sort(quantiser.codebook.numpy().ravel()), [-3, -1, 1, 3], atol=0.05)
    assert float(quantiser.usage.result()) == pytest.approx(1, abs=0.02)


def test_the_posterior_learns_each_channels_prior():
    quantiser, rng = ResidualQuantiser(2, codewords=2, size=1, steps=1), np.random.default_rng(0)
    quantiser.codebook.assign([[0.0], [1.0]])
    chances = np.array([0.1, 0.8])
    bits = rng.random((1, 20_000, 2)) < chances
    llr = rng.normal(3 * (2 * bits - 1), 6**0.5)
    mean, _ = quantiser.expected(llr[..., None, None].astype("f"))
    np.testing.assert_allclose(np.squeeze(mean, -1), special.expit(llr + special.logit(chances)), atol=0.06)


@given(st.integers(1, 300))
def test_spreading_is_orthogonal_whatever_the_length(count):
    values, counts = np.random.default_rng(count).normal(size=(1, 300, 2)).astype("f"), np.array([count], np.int32)
    mixed = np.asarray(spread(values, counts))
    assert np.sum(mixed[:, :count] ** 2) == pytest.approx(np.sum(values[:, :count] ** 2), rel=1e-4)
    np.testing.assert_allclose(spread(mixed, counts, back=True), values, atol=1e-5)


@pytest.mark.parametrize("name", AIRS)
@pytest.mark.parametrize("seed", [None, 0], ids=["layer", "air"])
def test_the_geometric_quantiser_has_unit_power_and_knows_its_own_error(name, seed):
    hop = SlotHop(*AIRS[name], seed=0)
    quantiser = SlotQuantiser(hop.layer)
    values = np.random.default_rng(1).normal(0, 0.5**0.5, (32, 600, hop.mapper.active, 2)).astype("f")
    bits = quantiser.bits(values)
    power = np.sum(np.square(hop.layer.symbols(bits))) / values[..., 0].size * quantiser.gain**2
    assert power == pytest.approx(1, abs=0.03)
    for snr_db in (0, 10, 50):
        mean, variance = quantiser.expected(*hop.carry(bits, np.full(32, snr_db, "f"), seed))
        assert 2 * np.mean(np.square(mean - values)) == pytest.approx(np.mean(variance), rel=0.1)
    # Without noise it is within 5 dB of the rate-distortion bound.
    assert np.mean(variance) < 10**0.5 * 2 ** (-hop.mapper.bits_per_slot / hop.mapper.active)


@pytest.mark.parametrize(("scheme", "bpp"), [("ssc-geometric", 2), ("ssc-geometric", 6), ("ssc", 4), ("ssc-no-im", 2)])
def test_a_picture_takes_its_bits_at_unit_power(scheme, bpp, photograph, monkeypatch):
    link, sent = link_of(scheme).replace(bpp=bpp), []

    def measured(bits, snr_db, seed, gain=1, send=link.hop._sent):
        sent.append(
            (np.prod(bits.shape), np.mean(np.square(gain * link.hop.layer.symbols(bits)).sum((2, 3))), snr_db[0])
        )
        return send(bits, snr_db, seed, gain)

    monkeypatch.setattr(link.hop, "_sent", measured)
    link.send(photograph[:192, 128:320], snr_db=10)
    ((bits, power, snr_db),) = sent
    assert (bits, float(snr_db), power) == (bpp * 192**2, 10, pytest.approx(1, abs=0.05))


@pytest.mark.parametrize(("active", "modulation", "bits"), [(2, "16qam", 5), (2, "64qam", 7), (4, "256qam", 10)])
def test_slots_that_do_not_divide_the_bits_cost_no_channel(active, modulation, bits):
    link = link_of("ssc").replace(air=phy.PortAir(active=active), modulation=modulation, bpp=2)
    settings, slots, _ = link.plan(512, 768, *(np.array(x, "f") for x in ([[10]], [link.ratio], [0])))
    assert int(slots[0]) == -(-2 * 512 * 768 // bits)
    crossing = channel_uses(np.float32(64 * 96), settings.slots)
    assert int(link.coder.channels(crossing, 64 * 96)[0]) == 8


@pytest.mark.parametrize("name", AIRS)
def test_the_layer_and_the_air_give_the_same_quality(name, crops):
    link = link_of("ssc-geometric").replace(air=AIRS[name][0], modulation=AIRS[name][1], snr_db=8)
    pictures = np.repeat(crops[:1], 16, axis=0)
    seeded = np.mean([stored_psnr(crops[0], link.send(crops[0], seed=seed)) for seed in range(12)])
    assert np.mean(semantic.psnr(pictures, link(pictures))) == pytest.approx(seeded, abs=0.6)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_shipped_weights_reach_their_cards_figures(scheme, photograph):
    card = (Path(links.__file__).parent / "weights" / "spatial.md").read_text()
    picture, figure = photograph[:256, 128:384], float(re.search(rf"\| `{scheme}` .*?\*\*(.*?)\*\*", card)[1])
    assert link_of(scheme).trained
    assert stored_psnr(picture, link_of(scheme).send(picture, snr_db=30)) == pytest.approx(figure, abs=0.15)


def test_a_result_does_not_depend_on_the_rates_beside_it(crops):
    link = link_of("ssc").replace(snr_db=80)
    mixed = link({"pictures": crops[:2], "ratio": np.array([1 / 12, 1 / 4], "f")})
    np.testing.assert_allclose(mixed[0], link(crops[:1])[0], atol=2e-2)


@pytest.mark.parametrize(
    ("stage", "learning"), [(0, {"encoder", "decoder"}), (1, {"quantiser"}), (2, {"encoder", "quantiser", "decoder"})]
)
def test_each_stage_trains_its_own_parts(stage, learning, crops, tf):
    link = links.Spatial(scheme="ssc-posterior", pretrained="parents")
    link.enter_stage(link.stages()[stage][0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((link(crops[:, :32, :32], training=True) - crops[:, :32, :32] / 255) ** 2)
    gradients = tape.gradient(loss, {role: part.trainable_weights for role, part in link.networks().items()})
    assert {role for role, part in gradients.items() if any(x is not None and tf.norm(x) > 0 for x in part)} == learning


@pytest.mark.parametrize("scheme", ["ssc-geometric", "ssc-posterior"])
def test_a_link_can_be_traced_for_any_size(scheme, crops, tf):
    link = link_of(scheme).replace(snr_db=80)
    traced = tf.function(lambda x: link(x), input_signature=[tf.TensorSpec((None, None, None, 3), "uint8")])
    assert np.mean(semantic.psnr(traced(crops), link(crops))) > 35


def test_coded_index_modulation_delivers_above_its_threshold_only():
    coding, setting = conventional.coding_of(link_of("ssc")), conventional.Setting("64qam", "1/2")
    slots = coding.modulate(b"picture", setting, 3000)
    assert (slots.shape, coding.budget(setting, 3000)) == ((3000, 8), 1500)
    assert coding.deliver(slots, setting, snrs_db=[12], seed=0)[:7] == b"picture"
    assert coding.deliver(slots, setting, snrs_db=[-6], seed=0) is None


@pytest.mark.parametrize(
    ("scheme", "traced"), [("ssc", False), *(pytest.param(x, True, marks=pytest.mark.slow) for x in ("ssc", "sdac"))]
)
def test_the_command_line_trains_in_three_stages_and_evaluates(scheme, traced, crops, capsys, monkeypatch, request):
    if not traced:
        request.getfixturevalue("untraced")
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=itertools.count(0, 0.07).__next__))
    for index, crop in enumerate(crops):
        semantic.save_picture(crop[:32, :32], f"{index}.png")
    sizes = f"--scheme {scheme} --steps 2 --codewords 64 --codeword-size 2"
    assert main(f"train spatial --images . {sizes} --crop 16 --minutes 0.01 --out run".split()) == 0
    assert capsys.readouterr().out.count("Stage:") == 3
    with Path("run/history.csv").open() as file:
        assert 0 < float(list(csv.DictReader(file))[-1]["codebook_usage"]) <= 1
    flags = "--index-modulation sm --modulation 16qam --bpp 3 --snr 10 --draws 1 --scheme semantic,jpeg+ldpc:qpsk:1/2"
    assert main(f"eval spatial --images . --model run/model.keras {flags} --out table".split()) == 0
    assert set(perilune.load("table")["channel_uses"]) == {32 * 32 * 3 // 6}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("eval spatial --bpp 2 --ratio 1/12", "not both"),
        ("eval spatial --bpp -1", "bpp"),
        ("eval spatial --scheme avif+capacity", "no +capacity"),
        ("eval spatial --corrupt-step 1", "no streams or steps"),
        ("train spatial --scheme ssc --codewords 10", "power of two"),
        ("train spatial --scheme ssc --from-parents --skip-stage second", "quantiser"),
    ],
)
def test_bad_flags_are_named(flags, cause, crops, capsys):
    for index in range(2):
        semantic.save_picture(crops[index], f"{index}.png")
    assert main(f"{flags} --images .".split()) == 2
    assert cause in capsys.readouterr().err


def test_sizes_without_shipped_weights_are_refused_until_they_are_fitted(photograph, untraced):
    link, picture = links.Spatial(scheme="ssc", steps=2), photograph[:32, :32]
    with pytest.raises(ValueError, match="no weights ship"):
        link.send(picture)
    twin = link.replace(snr_db=5)
    link.compile("sgd")
    link.train_on_batch(picture[None])
    assert link.send(picture).shape == twin.send(picture).shape == picture.shape
