import numpy as np
import pytest

import semantic
from semantic.quantisers import straight_through


def mean_gradient(tf, estimate, logits, loss):
    """Over every choice, weighted by its probability; and the exact gradient of the expected loss."""
    choices = tf.eye(len(logits))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        chances = tf.nn.softmax(logits)
        exact = tf.reduce_sum(chances * loss(choices))
        estimated = tf.reduce_sum(tf.stop_gradient(chances) * loss(estimate(logits + 0 * choices, choices)))
    return tape.gradient(estimated, logits).numpy(), tape.gradient(exact, logits).numpy()


@pytest.mark.parametrize("seed", range(3))
def test_reinmax_is_exact_for_a_quadratic_loss_and_straight_through_is_not(tf, seed):
    logits, values = tf.constant(np.random.default_rng(seed).normal(size=(2, 5)), tf.float32)

    def loss(chosen):
        return (tf.reduce_sum(chosen * values, axis=-1) - 0.3) ** 2

    ours, exact = mean_gradient(tf, semantic.reinmax, logits, loss)
    np.testing.assert_allclose(ours, exact, atol=1e-5)
    first_order, _ = mean_gradient(tf, lambda x, chosen: straight_through(tf.nn.softmax(x), chosen), logits, loss)
    assert abs(first_order - exact).max() > 0.01


def test_only_gumbel_softmax_draws_and_only_in_training():
    logits = np.log(np.tile(np.float32([0.2, 0.5, 0.3]), (20_000, 1)))
    for estimator, training in (("reinmax", True), ("straight-through", True), ("gumbel-softmax", False)):
        assert (semantic.Choice(estimator)(logits, training=training).numpy() == [0, 1, 0]).all()
    np.testing.assert_allclose(
        np.mean(semantic.Choice("gumbel-softmax")(logits, training=True), axis=0), [0.2, 0.5, 0.3], atol=0.015
    )
