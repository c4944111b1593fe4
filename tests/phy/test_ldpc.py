import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import phy
from phy.codes.base_graph import MAX_K, lift
from phy.codes.ldpc_plans import DECODERS
from phy.kernels import ldpc_decoder

LIFTING_SIZES = sorted(a << j for a in (2, 3, 5, 7, 9, 11, 13, 15) for j in range(8) if a << j <= 384)


def noisy_llr(code, bits, snr_db, seed):
    variance = 10 ** (-snr_db / 10)
    bpsk = phy.Modulation("bpsk")
    return bpsk.demap(phy.add_noise(bpsk.map(code.encode(bits)), variance, seed=seed), variance)


@pytest.mark.parametrize("base_graph", [1, 2])
def test_encoder_is_sionnas_for_every_lifting_size(sionna, base_graph):
    lengths = {lift(k, 2 * k, base_graph).z: k for k in [*range(12, 700), *range(701, MAX_K[base_graph], 37)]}
    assert sorted(lengths) == LIFTING_SIZES
    for k in lengths.values():
        n = k * (3 if base_graph == 1 else 5)
        bits = phy.random_bits((3, k), seed=k)
        expected = sionna.fec.ldpc.LDPC5GEncoder(k, n, bg=f"bg{base_graph}")(bits.astype(np.float32))
        assert (phy.LDPC(k, n, base_graph=base_graph).encode(bits) == expected.numpy()).all(), k


@pytest.mark.parametrize(
    ("k", "n", "name"),
    [(1152, 2304, "256qam"), (292, 360, "qpsk"), (293, 360, "16qam"), (3824, 5712, "64qam"), (3825, 5712, "qpsk")],
)
def test_graph_choice_interleaver_and_mapping_are_sionnas(sionna, k, n, name):
    codec = phy.Codec(phy.LDPC(k, n), phy.Modulation(name))
    m, bits = codec.modulation.bits_per_symbol, phy.random_bits((2, k), seed=1)
    coded = sionna.fec.ldpc.LDPC5GEncoder(k, n, num_bits_per_symbol=m)(bits.astype(np.float32))
    np.testing.assert_allclose(codec.encode(bits), sionna.mapping.Mapper("qam", m)(coded), atol=1e-6)


def test_low_rates_go_round_the_circular_buffer(sionna):
    bits = phy.random_bits((2, 1280), seed=1)
    mother = sionna.fec.ldpc.LDPC5GEncoder(1280, 6400)(bits.astype(np.float32)).numpy()
    assert (phy.LDPC(1280, 15000).encode(bits) == np.tile(mother, 3)[:, :15000]).all()


def test_repeated_bits_add_up():
    code, bits = phy.LDPC(400, 20_000), phy.random_bits((100, 400), seed=1)
    llr = noisy_llr(code, bits, 2.5 + 10 * np.log10(code.rate), seed=2)
    assert (code.decode(llr) == bits).all()
    assert (phy.LDPC(400, 2000).decode(llr[:, :2000]) != bits).any(axis=1).all()


@pytest.mark.parametrize("decoder", DECODERS)
@given(
    k=st.one_of(st.integers(12, 700), st.integers(12, 8448)), rate=st.floats(0.05, 0.97), size=st.sampled_from([1, 37])
)
def test_every_accepted_code_decodes_without_noise(decoder, k, rate, size):
    try:
        code = phy.LDPC(k, int(k / rate) + 1, decoder=decoder)
    except ValueError:
        assume(False)
    bits = phy.random_bits((size, k), seed=k)
    assert (code.decode(np.where(code.encode(bits), np.inf, -np.inf)) == bits).all()


def test_the_decoder_is_unrolled_for_every_row_weight():
    for base_graph, k in [(1, 8448), (1, 12), *((2, k) for k in range(12, 700))]:
        weights = (lift(k, 100 * k, base_graph).shifts >= 0).sum(axis=1)
        assert set(weights) <= set(ldpc_decoder._DEGREES)
        assert set(weights[4:] - 1) <= set(ldpc_decoder._LEAF_DEGREES)


@pytest.mark.parametrize(("k", "n"), [(20, 22), (64, 68), (100, 106)])
def test_codes_that_sionna_accepts_but_cannot_decode_are_refused(sionna, k, n):
    encoder, bits = sionna.fec.ldpc.LDPC5GEncoder(k, n), phy.random_bits((20, k), seed=1).astype(np.float32)
    assert (sionna.fec.ldpc.LDPC5GDecoder(encoder)(40 * encoder(bits) - 20).numpy() != bits).any()
    with pytest.raises(ValueError, match="even without noise"):
        phy.LDPC(k, n)


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("k", [12, 64, 500, 2304])
def test_a_block_does_not_depend_on_its_neighbours(decoder, k):
    code, bits = phy.LDPC(k, 2 * k + 1, decoder=decoder), phy.random_bits((70, k), seed=1)
    llr = noisy_llr(code, bits, -2.3, seed=2)
    together = code.decode(llr)
    assert 0 < (together != bits).any(axis=1).mean() < 1
    assert (together == [code.decode(row) for row in llr]).all()


@pytest.mark.parametrize(("decoder", "schedule"), [("flooding", "flooding"), ("layered-float", "layered")])
@pytest.mark.parametrize(("k", "n"), [(100, 301), (1000, 1400)])
def test_floating_point_posteriors_are_sionnas(sionna, decoder, schedule, k, n):
    code = phy.LDPC(k, n, decoder=decoder, iterations=3)
    llr = noisy_llr(code, phy.random_bits((4, k), seed=1), 1 + 10 * np.log10(k / n), seed=2)
    theirs = sionna.fec.ldpc.LDPC5GDecoder(
        sionna.fec.ldpc.LDPC5GEncoder(k, n), cn_schedule=schedule, num_iter=3, hard_out=False, return_infobits=False
    )(llr).numpy()
    unclipped = abs(theirs) < 12
    np.testing.assert_allclose(code.posteriors(llr, codeword=True)[unclipped], theirs[unclipped], atol=0.02)


def test_an_erased_block_is_not_the_zero_word():
    assert phy.LDPC(100, 200).decode(np.zeros(200)).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phy.LDPC(9000, 18000), "phy.Payload"),
        (lambda: phy.LDPC(200, 100), "n must exceed k"),
        (lambda: phy.LDPC(100, 200.5), "whole number"),
        (lambda: phy.LDPC(4000, 8000, base_graph=2), "at most 3840"),
        (lambda: phy.LDPC(100, 200, decoder="minsum"), "layered, flooding"),
        (lambda: phy.LDPC(100, 200).encode(np.zeros(99)), r"\(\.\.\., 100\)"),
        (lambda: phy.LDPC(100, 200).decode(np.r_[np.zeros(199), np.nan]), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_flooding_is_sionnas_on_overconfident_llrs(sionna):
    """Hard decisions at full confidence drive posteriors far past any float32's odds, and back."""
    code, bits = phy.LDPC(2304, 6912, decoder="flooding"), phy.random_bits((8, 2304), seed=1)
    flipped = np.random.default_rng(2).random((8, code.n)) < 0.09
    llr = (40.0 * (code.encode(bits) ^ flipped) - 20).astype(np.float32)
    theirs = sionna.fec.ldpc.LDPC5GDecoder(sionna.fec.ldpc.LDPC5GEncoder(code.k, code.n))(llr).numpy()
    assert (code.decode(llr) != bits).sum() <= 2 * (theirs != bits).sum() + 10
    assert abs(code.posteriors(llr)).max() > 100


@pytest.mark.parametrize("decoder", DECODERS)
def test_no_belief_grows_about_a_bit_that_erasures_leave_open(decoder):
    code, bits = phy.LDPC(500, 1000, decoder=decoder, iterations=300), phy.random_bits((30, 500), seed=1)
    llr = np.where(np.random.default_rng(2).random((30, 1000)) < 0.45, 0, 200.0 * code.encode(bits) - 100)
    toward_truth = code.posteriors(llr) * (2.0 * bits - 1)
    assert toward_truth.min() == 0
