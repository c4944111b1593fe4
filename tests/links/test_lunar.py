import functools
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
from links.landing.terrain import SHIPPED_IMAGERY
from links.layers import tokens
from links.layers.hop import with_side
from perilune.cli import main
from semantic.codecs import stored_psnr
from semantic.networks.dynamic_vit import BASE_SYMBOLS, SYMBOLS, TOKENS, best_cells
from semantic.tiles import cut_tiles


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def moon():
    return semantic.load_picture(SHIPPED_IMAGERY)[256:768, 256:768]


@functools.cache
def link_of(scheme="dynasc"):
    return links.Lunar(phy.AWGN(), scheme=scheme, seed=0)


@given(st.integers(1, 40), st.floats(0, 1), st.booleans())
def test_without_noise_each_token_gets_its_own_symbols_back(cells, keep, at_random):
    rng, keep, at_random = np.random.default_rng(cells), np.float32([keep]), np.array([at_random])
    latent = rng.normal(size=(1, cells, TOKENS, 2 * SYMBOLS)).astype("f")
    kept = best_cells(-np.arange(cells, dtype="f")[None] if at_random else rng.random((1, cells), "f"), keep)
    plan = tokens.TokenPlan.of(cells, np.int32([100 * cells + 50]), np.float32([30]), keep, at_random)
    sent = tokens.pack(latent, kept, plan)
    back, precision = tokens.unpack(sent._replace(noise_variance=0 * sent.symbols[..., 0] + 1e-4), plan, cells)
    wanted = (np.asarray(kept)[..., None, None] > 0) | (np.arange(SYMBOLS) < BASE_SYMBOLS)
    assert np.array_equal(np.asarray(precision) > 1, np.broadcast_to(wanted, precision.shape))
    np.testing.assert_allclose((back - latent) * wanted.repeat(2, axis=-1), 0, atol=1e-4)


@pytest.mark.parametrize(("scheme", "keep"), [("dynasc", 1), ("dynasc", 0.7), ("dynasc", 0.1), ("deit-sc", 0.7)])
def test_dropped_tokens_save_channel_uses_with_their_positions_counted(scheme, keep, moon):
    sent, plan = link_of(scheme).transmit({"pictures": moon[None, :256, :256], "keep": np.float32([keep])})
    assert int(sent.uses[0]) == int(256**2 / 32 * (1 + 3 * keep) / 4)
    assert (int(plan.position_uses[0]) > 0) == (scheme == "dynasc" and keep < 1)
    assert 2 * np.mean(np.square(with_side(sent))) == pytest.approx(1, abs=1e-3)


def test_dropped_tokens_save_computation():
    few, every = (link_of().replace(keep=keep).flops(256, 256) for keep in (0.25, 1))
    assert few < 0.75 * every


def test_the_shipped_link_keeps_the_tokens_that_matter(moon):
    ours, dense, at_random = (
        stored_psnr(moon, link_of(scheme).send(moon, keep=0.7)) for scheme in ("dynasc", "deit-sc", "dynasc-random")
    )
    assert ours > max(dense - 0.5, at_random)


def test_quality_falls_without_a_cliff(moon):
    steps = np.diff([stored_psnr(moon, link_of().send(moon, snr_db=snr_db)) for snr_db in range(-15, 11, 5)])
    assert 0 < steps.min() <= steps.max() < 3


def test_a_frame_does_not_depend_on_the_keep_ratios_beside_it(moon):
    link, frames = link_of().replace(snr_db=80), np.stack([moon[:96, :128], moon[96:192, :128]])
    mixed = link({"pictures": frames, "keep": np.float32([0.3, 1])})
    np.testing.assert_allclose(mixed[0], link({"pictures": frames[:1], "keep": np.float32([0.3])})[0], atol=3e-3)


def test_fit_distils_from_a_frozen_teacher_and_the_model_loads_again(moon):
    link, crops = links.Lunar(keep=(0.3, 0.9), seed=0), np.stack([moon[:64, :64], moon[64:128, :64]])
    before = [network.get_weights() for network in (link.teacher.encoder, link.encoder)]
    link.compile(keras.optimizers.Adam(1e-4), run_eagerly=True)
    logs = link.fit(crops, verbose=0).history
    assert all(logs[f"{term}_loss"][0] > 0 for term in ("kl", "ratio", "token", "importance"))
    assert all(map(np.array_equal, before[0], link.teacher.encoder.get_weights()))
    assert not any(map(np.array_equal, before[1], link.encoder.get_weights()))
    link.save("lunar.keras")
    assert np.array_equal(*(each.send(crops[0, :50], keep=0.5) for each in (link, links.load("lunar.keras"))))


def test_tiles_leave_out_a_strips_black_frame(moon):
    strip = np.pad(moon[:300, :256], ((0, 0), (256, 100), (0, 0)))
    semantic.save_picture(strip, "strip.tif")
    (tile,) = cut_tiles("strip.tif", ".")
    assert np.array_equal(semantic.load_picture(tile), moon[:256, :256])


def test_the_command_line_trains_evaluates_and_sends(moon, untraced):
    semantic.save_picture(moon[:256], "moon.png")
    assert main("train lunar --images moon.png --scheme deit-sc --crop 32 --minutes 0.001 --out run".split()) == 0
    flags = "--model run/model.keras --scheme dynasc,jpeg --keep 0.3,1 --snr 10 --channel awgn"
    assert main(f"eval lunar --images moon.png {flags} --out table".split()) == 0
    uses = {(row["scheme"], row["keep"]): row["channel_uses"] for row in perilune.load("table").rows}
    assert uses == {("dynasc", 0.3): 972, ("dynasc", 1): 2048, ("jpeg", 1): pytest.approx(16384, rel=0.05)}
    assert main("send moon.png --link lunar --model run/model.keras --out got.png".split()) == 0
    assert stored_psnr(moon[:256], semantic.load_picture("got.png")) > 22
    assert Path("table/gallery.png").exists()
