import numpy as np
import pytest

import semantic
from semantic.codecs import stored_psnr


@pytest.fixture
def pair(photograph):
    original = np.stack([photograph[:203, :177], photograph[300:503, 300:477]])
    noise = np.random.default_rng(1).normal(size=original.shape) * [[[[5]]], [[[40]]]]
    return original, np.clip(original + noise, 0, 255).round().astype(np.uint8)


@pytest.mark.parametrize("channels", [1, 3])
def test_quality_is_tensorflows(tf, pair, channels):
    original, received = (pictures[..., :channels] for pictures in pair)
    np.testing.assert_allclose(
        semantic.ms_ssim(original, received), tf.image.ssim_multiscale(original, received, 255), atol=2e-5
    )
    np.testing.assert_allclose(
        semantic.psnr(original, received / 255), tf.image.psnr(original, received, 255), atol=1e-3
    )
    assert stored_psnr(original[0], received[0]) == pytest.approx(
        float(semantic.psnr(original[0], received[0])), abs=1e-3
    )


def test_the_metric_averages_decibels_not_errors(pair):
    metric = semantic.PSNR()
    metric.update_state(*pair)
    assert float(metric.result()) == pytest.approx(np.mean(semantic.psnr(*pair)))


def test_the_output_is_rounded_to_eight_bits(pair):
    assert (semantic.psnr(pair[0], (pair[0] + 0.4) / 255).numpy() == 100).all()


@pytest.mark.parametrize(
    ("loss", "measure"), [(semantic.PSNRLoss, semantic.psnr), (semantic.MSSSIMLoss, semantic.ms_ssim)]
)
def test_a_step_down_a_loss_improves_its_measure(tf, pair, loss, measure):
    original, received = (tf.constant(pictures / 255, tf.float32) for pictures in pair)
    with tf.GradientTape() as tape:
        tape.watch(received)
        value = loss()(original, received)
    better = received - 0.01 * tf.sign(tape.gradient(value, received))
    assert (measure(original, better).numpy() > measure(original, received).numpy()).all()


def test_a_picture_too_small_for_five_scales_is_refused():
    with pytest.raises(ValueError, match="161"):
        semantic.ms_ssim(*np.zeros((2, 1, 160, 200, 3)))
