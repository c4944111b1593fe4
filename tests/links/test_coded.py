"""Whole links against closed forms, Sionna and published curves."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import links
import perilune
import phy
from perilune.engine import keep_freed_memory
from phy.constellations import NAMED
from phy.cores import usable_cores


def measure(link, min_errors=400, **options):
    return perilune.sweep(link, min_errors=min_errors, progress=False, **options)


def assert_on_closed_form(link, snr_db, tolerance=0.0):
    curve = measure(link, snr_db=snr_db, min_errors=3000)
    expected = phy.theory.ber(link.codec.modulation, snr_db, link.air.channel)
    four_sigma = curve["ber_high"] - curve["ber_low"]
    assert (four_sigma < 0.3 * expected).all()
    assert (abs(curve["ber"] - expected) < four_sigma + tolerance * expected).all()


def same_rate_p_value(errors, blocks, their_errors, their_blocks):
    return stats.fisher_exact([[errors, blocks - errors], [their_errors, their_blocks - their_errors]]).pvalue


@pytest.mark.parametrize(
    ("name", "snr_db"),
    [("bpsk", 9), ("qpsk", 12), ("8psk", 17), ("16qam", 19), ("64qam", 25), ("256qam", 31), ("1024qam", 37)],
)
def test_uncoded_awgn_is_on_its_closed_form(name, snr_db):
    assert_on_closed_form(links.Coded(None, name), [-5, snr_db - 6, snr_db])


@pytest.mark.parametrize(("name", "snr_db"), [("16apsk", 20), ("32apsk", 23)])
def test_apsk_approaches_its_union_bound_from_below(name, snr_db):
    curve = measure(links.Coded(None, name), snr_db=[snr_db - 10, snr_db], min_errors=3000)
    loose, tight = curve["ber"] / phy.theory.ber(name, curve["snr_db"])
    assert loose < 0.9 < tight < 1.05


@pytest.mark.parametrize(
    "channel",
    [
        phy.AWGN(rx_antennas=2),
        phy.Rayleigh(),
        phy.Rayleigh(fading="block", rx_antennas=2),
        phy.Rician(k_factor_db=7),
        phy.ShadowedRician("average", rx_antennas=2),
        phy.ShadowedRician("heavy", fading="block"),
        phy.NTNTDL("A"),
        phy.NTNTDL("D", rx_antennas=2),
    ],
    ids=str,
)
def test_uncoded_fading_is_on_its_closed_form(channel):
    assert_on_closed_form(links.Coded(None, "16qam", channel), [5, 15], tolerance=0.03 * channel.multipath)


def test_an_interference_floor_depends_on_neither_block_length_nor_domain():
    def floor(k, domain):
        link = links.Coded(phy.Uncoded(k), "256qam", phy.AWGN(doppler_hz=590), ofdm=phy.OFDM(domain=domain))
        return measure(link, snr_db=45, min_errors=600 if k < 10_000 else 50)["ber"][0]

    full_grid = floor(8 * 7488, "time")
    assert [floor(1200, "time"), floor(1200, "frequency")] == pytest.approx([full_grid] * 2, rel=0.25)


def test_a_channel_without_a_closed_form_is_swept_without_one():
    class Steady(phy.Channel):
        multipath = False

        def _fade(self, count, times_s, rng):
            return np.ones((count, 1, 1, 1)), 0

    curve = measure(links.Coded(None, "qpsk", Steady()), snr_db=6)
    assert not curve.references
    assert curve["ber"] == pytest.approx(phy.theory.ber("qpsk", 6), rel=0.05)


def test_ccsds_is_on_its_union_bound():
    # The weights of the K = 7 code's paths at distances 10, 12, … 20.
    weights, distances = np.array([36, 211, 1404, 11633, 77433, 502690]), np.arange(10, 22, 2)
    bound = weights @ stats.norm.sf(np.sqrt(distances * 10**0.4))
    assert 0.7 < measure(links.Coded(phy.Convolutional.ccsds(4000)), ebn0_db=4)["ber"][0] / bound < 1.1


@pytest.mark.parametrize(
    ("k", "n", "iterations"),
    [
        (64, 128, 20),
        (500, 1000, 20),
        (2000, 4000, 20),
        *(pytest.param(*long, marks=pytest.mark.slow) for long in ((8000, 16000, 20), (2048, 6156, 40))),
    ],
)
def test_flooding_is_on_sionnas_published_curves(published, k, n, iterations):
    rows = published("sionna_bp_flooding_qpsk", k=k, n=n, iterations=iterations)
    rows = [row for row in rows if 2e-3 < float(row["bler"]) < 0.9]
    link = links.Coded(phy.LDPC(k, n, decoder="flooding", iterations=iterations))
    curve = measure(link, ebn0_db=[float(row["ebn0_db"]) for row in rows], min_errors=200, max_blocks=20_000)
    assert len(curve) >= 2
    for ours, row in zip(curve.rows, rows, strict=True):
        assert (
            same_rate_p_value(ours["block_errors"], ours["blocks"], int(row["block_errors"]), int(row["blocks"])) > 1e-3
        )


@pytest.mark.parametrize(("k", "ebn0_db"), [(512, 1.5), (512, 2.0), (6144, 1.2)])
def test_floating_point_layered_is_on_aff3cts_curves(published, k, ebn0_db):
    (row,) = published("aff3ct_layered_bpsk", k=k, decoder="spa", ebn0_db=ebn0_db)
    link = links.Coded(phy.LDPC(k, 2 * k, decoder="layered-float", iterations=10), "bpsk")
    (ours,) = measure(link, ebn0_db=ebn0_db, min_errors=200).rows
    assert same_rate_p_value(ours["block_errors"], ours["blocks"], int(row["block_errors"]), int(row["blocks"])) > 1e-3


# (k, n, modulation, channel, an Eb/N0 in the waterfall)
WATERFALLS = [
    (2304, 11520, "qpsk", phy.AWGN(), -0.15),
    (2304, 11520, "256qam", phy.AWGN(), 3.2),
    (2304, 11520, "16qam", phy.Rayleigh(), 2.1),
    (8448, 25344, "qpsk", phy.AWGN(), 0.1),
    (256, 512, "qpsk", phy.AWGN(), 1.5),
    (2304, 4608, "qpsk", phy.AWGN(), 0.9),
    (2304, 4608, "64qam", phy.Rician(), 6.0),
    (4000, 6000, "64qam", phy.Rayleigh(), 10.3),
    (8448, 9504, "qpsk", phy.AWGN(), 3.55),
    (8448, 9504, "256qam", phy.AWGN(), 14.9),
    (8448, 9504, "256qam", phy.Rayleigh(), 20.2),
]


@pytest.mark.parametrize(("k", "n", "modulation", "channel", "ebn0_db"), WATERFALLS, ids=str)
def test_layered_is_within_a_tenth_of_a_decibel_of_floating_point(k, n, modulation, channel, ebn0_db):
    def bler(decoder, at):
        link = links.Coded(phy.LDPC(k, n, decoder=decoder), modulation, channel)
        return measure(link, ebn0_db=at, min_errors=10**6, max_blocks=6_000_000 // k)["bler"]

    worse, better = bler("layered-float", [ebn0_db - 0.1, ebn0_db + 0.1])
    assert 0 < better < bler("layered", ebn0_db)[0] < worse < 1


def test_estimated_ofdm_link_matches_a_sionna_chain(sionna):
    from phy.sionna_runtime import seeded

    grid = phy.OFDM(subcarriers=24, fft_size=32, spacing_hz=120e3, cyclic_prefix=4)
    tdl = sionna.channel.tr38901.TDL("A", 100e-9, 2e9, min_speed=10, num_rx_ant=2)
    cells, blocks = grid.resource_grid, 1500
    encoder = sionna.fec.ldpc.LDPC5GEncoder(576, 1152, num_bits_per_symbol=4)
    with seeded(1):
        noise = sionna.utils.ebnodb2no(6.0, 4, 0.5, cells)
        bits = sionna.mapping.BinarySource()([blocks, 1, 1, 576])
        sent = sionna.ofdm.ResourceGridMapper(cells)(sionna.mapping.Mapper("qam", 4)(encoder(bits)))
        received = sionna.channel.OFDMChannel(tdl, cells)(sent, noise)
    equaliser = sionna.ofdm.LMMSEEqualizer(cells, sionna.mimo.StreamManagement(np.ones((1, 1), int), 1))
    equalised = equaliser(received, *sionna.ofdm.LSChannelEstimator(cells, "lin")(received, noise), noise)
    decoded = sionna.fec.ldpc.LDPC5GDecoder(encoder)(sionna.mapping.Demapper("app", "qam", 4)(*equalised))
    their_errors = (decoded.numpy() != bits.numpy()).any(axis=-1).sum()

    link = links.Coded(phy.LDPC(576, 1152, decoder="flooding"), "16qam", tdl, ofdm=grid, csi="ls")
    (ours,) = measure(link, ebn0_db=6, min_errors=2000).rows
    assert 0.1 < ours["bler"] < 0.9
    assert same_rate_p_value(ours["block_errors"], ours["blocks"], their_errors, blocks) > 0.01


CODES = [
    None,
    phy.LDPC(200, 401),
    phy.LDPC(200, 401, decoder="flooding"),
    phy.Convolutional.ccsds(101),
    phy.Payload(90, 303),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("code", CODES, ids=str)
@pytest.mark.parametrize(
    "air",
    [
        {},
        {"channel": phy.Rayleigh()},
        {"channel": phy.NTNTDL(speed_mps=0), "csi": "ls"},
        {"ofdm": phy.OFDM(domain="time")},
    ],
    ids=["awgn", "rayleigh", "estimated", "waveform"],
)
def test_extreme_snrs_and_ragged_lengths(code, air):
    for modulation in ("8psk", "1024qam"):
        link = links.Coded(code, modulation, **air)
        hopeless, clean = (link.trial({"snr_db": snr_db}, 1, 50)["bit_errors"] for snr_db in (-30, 100))
        assert hopeless.mean() / link.codec.k == pytest.approx(0.5, abs=0.05)
        assert not clean.any()


@pytest.mark.parametrize("code", [phy.Uncoded(1), phy.LDPC(2400, 4800), phy.LDPC(100, 900), *CODES[1:4]], ids=str)
@pytest.mark.parametrize(("name", "snr_db"), [("qpsk", -7), ("qpsk", 1), ("8psk", 4), ("64qam", 10)])
def test_the_one_pass_awgn_chain_equals_its_separate_steps(code, name, snr_db):
    link, bits = links.Coded(code, name), phy.random_bits((131, code.k), seed=1)
    symbols, variance = link.air.send(link.codec.encode(bits), snr_db=snr_db, seed=2)
    llr = link.codec.modulation.demap(symbols, variance, demapping=link.codec.demapping, interleave=True)[:, : code.n]
    expected = code.decode(llr if code.permutation is None else llr[:, np.argsort(code.permutation)])
    assert (link.send(bits, snr_db=snr_db, seed=2) == expected).all()
    assert (link.codec.decode(symbols, variance) == expected).all()


@pytest.mark.parametrize("modulation", NAMED)
def test_ebn0_counts_symbols_sent_pilots_and_prefix(modulation):
    link = links.Coded(phy.LDPC(100, 301), modulation, ofdm=phy.OFDM())
    symbols = link.codec.encode(np.zeros(100)).size
    assert link.point(ebn0_db=0)["snr_db"] == pytest.approx(10 * np.log10(100 / (symbols * 14 / 12 * 1096 / 1024)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("k", "n", "modulation", "ebn0_db", "blocks"),
    [
        (2304, 4608, "qpsk", 2.2, 6_000_000),
        (2304, 11520, "qpsk", 1.2, 6_000_000),
        (8448, 9504, "qpsk", 4.6, 6_000_000),
        (2304, 4608, "256qam", 11.5, 18_000_000),
    ],
)
def test_quantisation_leaves_no_floor_down_to_one_in_a_million(k, n, modulation, ebn0_db, blocks):
    """The code has a floor of its own, so the blocks that count are those that floating point gets right."""
    fixed, floating = (links.Coded(phy.LDPC(k, n, decoder=name), modulation) for name in ("layered", "layered-float"))
    point, size = fixed.point(ebn0_db=ebn0_db), 200

    def failures(seed):
        failed = fixed.trial(point, seed, size)["block_errors"]
        return failed.sum(), failed.any() and (failed > floating.trial(point, seed, size)["block_errors"]).sum()

    keep_freed_memory()
    with ThreadPoolExecutor(usable_cores()) as pool:
        failed, from_quantisation = np.sum(list(pool.map(failures, range(blocks // size))), axis=0)
    print(f"{failed} of {blocks} blocks failed, {from_quantisation} of them in fixed point alone")
    assert failed <= 1e-6 * blocks
    assert stats.binomtest(from_quantisation, blocks).proportion_ci().high < 1e-6


@pytest.mark.slow
def test_where_the_waterfall_bends_floating_point_bends_too():
    fixed, floating = (
        measure(links.Coded(phy.LDPC(2304, 4608, decoder=decoder)), ebn0_db=ebn0_db, max_blocks=3_000_000).rows[0]
        for decoder, ebn0_db in (("layered", 1.6), ("layered-float", 1.5))
    )
    print(fixed, floating, sep="\n")
    assert 0 < fixed["block_errors"] <= floating["block_errors"]
