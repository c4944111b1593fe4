import itertools

import numpy as np
import pytest
from commpy.channelcoding import Trellis, conv_encode, viterbi_decode

import phy

TWO_INPUTS = Trellis(np.array([1, 1]), np.array([[3, 1, 3], [1, 2, 2]]))
RECURSIVE = Trellis(np.array([2]), np.array([[1, 5]]), feedback=np.array([[7]]), code_type="rsc")
SHORT_CODES = [
    phy.Convolutional.ccsds(10),
    phy.Convolutional.ccsds(10, "3/4"),
    phy.Convolutional.from_generators(10, (0o13, 0o15, 0o17)),
    phy.Convolutional.from_trellis(10, TWO_INPUTS),
    phy.Convolutional.from_trellis(10, RECURSIVE),
]


def test_ccsds_is_its_two_polynomials_with_the_second_inverted():
    bits = phy.random_bits(50, seed=1)
    first, second = (np.convolve(bits, taps) % 2 for taps in ([1, 1, 1, 1, 0, 0, 1], [1, 0, 1, 1, 0, 1, 1]))
    assert (phy.Convolutional.ccsds(50).encode(bits) == np.column_stack([first, 1 - second]).ravel()).all()
    punctured = np.column_stack([first[::2], second[::2], second[1::2]]).ravel()
    assert (phy.Convolutional.ccsds(50, "2/3").encode(bits) == punctured).all()


@pytest.mark.parametrize("rate", ["2/3", "3/4", "5/6", "7/8"])
def test_punctured_rates(rate):
    numerator, denominator = map(int, rate.split("/"))
    assert phy.Convolutional.ccsds(2094, rate).n == 2100 * denominator // numerator


@pytest.mark.parametrize("code", SHORT_CODES, ids=str)
def test_viterbi_finds_the_most_likely_codeword(code):
    messages = np.array(list(itertools.product([0, 1], repeat=code.k)))
    llr = np.random.default_rng(1).normal(size=(100, code.n))
    assert (code.decode(llr) == messages[(llr @ code.encode(messages).T).argmax(axis=1)]).all()


def test_encoder_and_decoder_agree_with_commpy():
    trellis = Trellis(np.array([2]), np.array([[5, 7]]))
    code, bits = phy.Convolutional.from_trellis(200, trellis), phy.random_bits(200, seed=1)
    assert (code.encode(bits) == conv_encode(bits, trellis)).all()
    llr = 2.0 * code.encode(bits) - 1 + np.random.default_rng(2).normal(0, 0.6, code.n)
    assert ((llr > 0) != code.encode(bits)).sum() > 10
    assert (code.decode(llr) == viterbi_decode(llr, trellis, tb_depth=30, decoding_type="soft")[:200]).all()


def test_certain_bits_do_not_swamp_weak_ones():
    code, bits = phy.Convolutional.ccsds(300), phy.random_bits(300, seed=1)
    assert (code.decode((2.0 * code.encode(bits) - 1) * np.where(np.arange(code.n) < 100, np.inf, 1e-3)) == bits).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phy.Convolutional.ccsds(100, "4/5"), "one of 1/2"),
        (lambda: phy.Convolutional.from_generators(100, (0o777777, 5)), "generator"),
        (lambda: phy.Convolutional.from_generators(100, (5, 7), puncturing=["1"]), "puncturing takes 2"),
        (lambda: phy.Convolutional.from_generators(100, (5, 7), puncturing=["10", "00"]), "leaves"),
        (lambda: phy.Convolutional.from_generators(100, (6, 5)), "catastrophic"),
        (lambda: phy.Convolutional.from_trellis(11, TWO_INPUTS), "multiple"),
        (lambda: phy.Convolutional(10, [[0, 5], [0, 1]], [[0, 3], [1, 2]], 2), "not the trellis"),
        (lambda: SHORT_CODES[0].decode(np.full(32, np.nan)), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
