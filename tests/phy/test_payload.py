import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phy
from phy.codes.crc import POLYNOMIALS


def codec_for(k, n, name="16qam"):
    return phy.PayloadCodec(phy.Payload(k, n), phy.Modulation(name))


@pytest.mark.parametrize("kind", POLYNOMIALS)
def test_crc_is_sionnas(sionna, kind):
    bits = phy.random_bits((3, 61), seed=1)
    expected = sionna.fec.crc.CRCEncoder(f"CRC{kind}")(bits.astype(np.float32)).numpy()
    assert (phy.crc(bits, kind) == expected[:, 61:]).all()


@pytest.mark.parametrize(("target", "n"), [(1000, 2400), (6000, 9000), (30_000, 50_004)])
def test_transport_block_is_sionnas(sionna, target, n):
    encoder = sionna.nr.TBEncoder(target, n, target / n, 4, use_scrambler=False)
    k = int(encoder.tb_size)
    encoder = sionna.nr.TBEncoder(k, n, k / n, 4, use_scrambler=False)
    bits = phy.random_bits((2, k), seed=1)
    expected = sionna.mapping.Mapper("qam", 4)(encoder(bits.astype(np.float32)))
    np.testing.assert_allclose(codec_for(k, n).encode(bits), expected, atol=1e-6)


def test_the_base_graph_is_chosen_without_the_crc():
    assert codec_for(280, 350, "qpsk")._codecs[0][1].code.base_graph == 2


def test_low_rates_segment_for_the_second_graph():
    assert (codec_for(4000, 20_000).blocks, codec_for(4000, 14_000).blocks) == (2, 1)


@given(
    st.one_of(st.integers(1, 50), st.integers(1, 60_000)),
    st.floats(0.1, 0.8),
    st.sampled_from(["bpsk", "8psk", "256qam"]),
)
def test_any_length_arrives(k, rate, name):
    codec, bits = codec_for(k, int((k + 30) / rate), name), phy.random_bits((2, k), seed=k)
    symbols = codec.encode(bits)
    received = codec.receive(symbols, 1e-3)
    assert symbols.shape == (2, codec.symbols)
    assert received.intact.all()
    assert (received.bits == bits).all()


@pytest.mark.parametrize("k", [500, 25_000])
@pytest.mark.parametrize("damage", ["erased", "noisy"])
def test_damage_is_never_reported_intact(k, damage):
    codec = codec_for(k, 2 * k)
    symbols = codec.encode(phy.random_bits(k, seed=1))
    hit = slice(codec.symbols // codec.blocks)
    symbols[hit] = 0 if damage == "erased" else phy.add_noise(symbols[hit], 3, seed=2)
    variance = np.full(codec.symbols, 0.1)
    variance[hit] = np.inf if damage == "erased" else 3
    received = codec.receive(symbols, variance)
    assert not received.intact
    assert received.intact_blocks.tolist() == [False] + [True] * (codec.blocks - 1)


def test_a_payload_that_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="do not fit 104 coded bits"):
        codec_for(100, 104)
