import keras
import numpy as np
import pytest

from semantic import graphs
from semantic.networks.compact import Trunk


def random_trunk(seed, policy="float32"):
    keras.config.set_dtype_policy(policy)
    try:
        trunk, rng = Trunk(16, (1, 1, 1)), np.random.default_rng(seed)
    finally:
        keras.config.set_dtype_policy("float32")
    trunk(*inputs(1, 2, 2))
    trunk.set_weights([rng.normal(0, 0.3, weight.shape) for weight in trunk.weights])
    return trunk


def inputs(batch, height, width):
    rng = np.random.default_rng(0)
    return rng.normal(size=(batch, height, width, 16)).astype(np.float32), rng.random((batch, 3), np.float32)


@pytest.mark.parametrize(("policy", "tolerance"), [("float32", 1e-5), ("mixed_bfloat16", 0.2)])
def test_one_graph_gives_the_eager_result_for_any_size_and_weights(monkeypatch, policy, tolerance):
    monkeypatch.setattr(graphs, "_graphs", {})
    cases = [(random_trunk(seed, policy), inputs(*shape)) for seed, shape in enumerate([(1, 4, 6), (3, 10, 2)])]
    results = [np.asarray(trunk(*given), np.float32) for trunk, given in cases]
    assert len(graphs._graphs) == 1
    monkeypatch.setattr(graphs, "_is_eager", lambda: False)
    for result, (trunk, given) in zip(results, cases, strict=True):
        np.testing.assert_allclose(result, np.asarray(trunk(*given), np.float32), atol=tolerance)


def test_gradients_reach_each_layers_own_weights(tf, monkeypatch):
    trunk = random_trunk(0)

    def gradients():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(trunk(*inputs(2, 4, 4)) ** 2)
        return tape.gradient(loss, trunk.trainable_weights)

    through_graphs = gradients()
    monkeypatch.setattr(graphs, "_is_eager", lambda: False)
    for ours, eager in zip(through_graphs, gradients(), strict=True):
        np.testing.assert_allclose(ours, eager, atol=1e-5)
