import numpy as np
import pytest

import phy


@pytest.fixture(scope="module")
def chain(sionna):
    encoder = sionna.fec.ldpc.LDPC5GEncoder(500, 1000, num_bits_per_symbol=4)
    bits = phy.random_bits((300, 2, 500), seed=1).astype(np.float32)
    received = phy.add_noise(sionna.mapping.Mapper("qam", 4)(encoder(bits)).numpy(), 0.12, seed=2)
    return encoder, bits, sionna.mapping.Demapper("app", "qam", 4)(received, np.float32(0.12))


@pytest.mark.parametrize("decoder", ["layered", "flooding"])
def test_it_decodes_eagerly_and_in_a_graph(tf, chain, decoder):
    encoder, bits, llr = chain
    block = phy.LDPC5GDecoder(encoder, decoder=decoder)
    graph = tf.function(block, input_signature=[tf.TensorSpec([None, 2, 1000])])
    assert graph.get_concrete_function().structured_outputs.shape.as_list() == [None, 2, 500]
    for decoded in (block(llr), graph(llr)):
        assert decoded.dtype == tf.float32
        assert (decoded.numpy() == bits).all()


@pytest.mark.parametrize("return_infobits", [True, False])
def test_soft_output_is_sionnas(sionna, chain, return_infobits):
    encoder, _, llr = chain
    options = {"hard_out": False, "return_infobits": return_infobits, "cn_schedule": "flooding"}
    theirs = sionna.fec.ldpc.LDPC5GDecoder(encoder, **options)(llr[:3], num_iter=2).numpy()
    ours = phy.LDPC5GDecoder(encoder, **options)(llr[:3], num_iter=2).numpy()
    np.testing.assert_allclose(np.clip(ours, -12, 12), np.clip(theirs, -12, 12), atol=0.05)


def test_sionnas_defaults_are_accepted_and_soft_output_is_clipped_alike(chain):
    encoder, _, llr = chain
    block = phy.LDPC5GDecoder(encoder, "boxplus-phi", "sum", "flooding", False, llr_max=20.0, return_state=False)
    assert abs(block(llr[:3]).numpy()).max() == 20
    with pytest.raises(ValueError, match="must keep Sionna's defaults"):
        phy.LDPC5GDecoder(encoder, return_state=True)


def test_it_returns_whole_codewords_in_double_precision(tf, chain):
    encoder, bits, llr = chain
    decoded = phy.LDPC5GDecoder(encoder, return_infobits=False, precision="double")(llr)
    assert decoded.dtype == tf.float64
    assert (decoded.numpy() == encoder(bits).numpy()).all()


def test_it_takes_the_whole_mother_code_where_sionna_crashes(sionna):
    encoder, bits = sionna.fec.ldpc.LDPC5GEncoder(1280, 6400), phy.random_bits((2, 1280), seed=1).astype(np.float32)
    assert (phy.LDPC5GDecoder(encoder)(4 * encoder(bits) - 2).numpy() == bits).all()


def test_xla_is_refused_by_name(tf, chain):
    encoder, _, llr = chain
    with pytest.raises(RuntimeError, match="jit_compile=False"):
        tf.function(phy.LDPC5GDecoder(encoder), jit_compile=True)(llr)
