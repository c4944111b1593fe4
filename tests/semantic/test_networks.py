import keras
import numpy as np
import pytest

import links
import phy
import semantic
from semantic.networks.base import depth_to_space, space_to_depth
from semantic.networks.swin import SwinBlock


def test_patches_are_laid_out_as_tensorflows(tf):
    x = np.random.default_rng(1).normal(size=(2, 8, 12, 8)).astype(np.float32)
    assert (space_to_depth(x, 4).numpy() == tf.nn.space_to_depth(x, 4).numpy()).all()
    assert (depth_to_space(x, 2).numpy() == tf.nn.depth_to_space(x, 2).numpy()).all()


def test_flops_are_counted_as_by_hand():
    layers = [keras.layers.Conv2D(8, 3, use_bias=False), keras.layers.Dense(5, use_bias=False)]
    assert semantic.count_flops(keras.Sequential(layers), (1, 12, 12, 4)) == 2 * 100 * (9 * 4 * 8 + 8 * 5)


def test_einsum_is_counted_too():
    layer = keras.layers.EinsumDense("...c,cd->...d", output_shape=5)
    assert semantic.count_flops(layer, (2, 10, 8)) == 2 * 20 * 8 * 5


def test_the_compact_preset_keeps_its_budget():
    link = links.Direct()
    assert link.parameters <= 3.5e6
    assert 25e9 < link.flops(512, 768) <= 43e9


@pytest.mark.parametrize(("preset", "parameters"), [("deepjscc", 0.157e6), ("swinjscc", 33.0e6)])
def test_the_published_presets_have_their_size_and_train(preset, parameters, photograph):
    link = links.Direct(preset=preset, seed=1)
    assert link.parameters == pytest.approx(parameters, rel=0.01)
    assert link.flops(32, 32) > 1e7
    link.compile(keras.optimizers.Adam(1e-4 if preset == "swinjscc" else 1e-3), run_eagerly=preset == "swinjscc")
    losses = link.fit(photograph[None, :40, :72], epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def test_a_network_that_is_made_frozen_stays_so_in_a_link():
    link = links.Direct(encoder=semantic.DeepJSCCEncoder(trainable=False), decoder=semantic.DeepJSCCDecoder())
    assert list(map(id, link.trainable_weights)) == list(map(id, link.decoder.weights))


def test_a_shifted_window_attends_to_its_own_pixels_alone():
    block, x = SwinBlock(32, shift=4), np.random.default_rng(1).normal(size=(1, 13, 13, 32)).astype(np.float32)
    nudged = x.copy()
    nudged[0, 0, 5, 0] += 1
    expected = np.zeros((13, 13), bool)
    expected[:4, 4:12] = True
    assert ((block(x).numpy() != block(nudged).numpy()).any(axis=-1)[0] == expected).all()


@pytest.mark.parametrize("name", ["bpsk", "64qam", "16apsk"])
def test_a_constellation_takes_the_nearest_point(name):
    points, symbols = phy.Modulation(name).points, phy.complex_normal(500, seed=1)
    rounded = semantic.Constellation(points)(symbols.view(np.float32).reshape(-1, 2)).numpy() @ [1, 1j]
    np.testing.assert_allclose(rounded, points[abs(symbols[:, None] - points).argmin(axis=1)], atol=1e-5)
