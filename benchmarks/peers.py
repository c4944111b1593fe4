"""The same links in Sionna, AFF3CT and CommPy, each at the fastest settings that we found for it."""

import functools
import math
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import phy


class Speed(NamedTuple):
    mbit_per_s: float  # information bits, from random bits to error counts
    bler: float


def _timed(count_errors, k, seconds):
    """`count_errors()` runs a batch and returns each block's bit errors."""
    count_errors()
    errors, began = [], time.perf_counter()
    while time.perf_counter() - began < seconds:
        errors.extend(np.ravel(count_errors()))
    return Speed(len(errors) * k / (time.perf_counter() - began) / 1e6, np.count_nonzero(errors) / len(errors))


def sionna_link(k, n, bits_per_symbol, ebn0_db, seconds, *, ofdm=False):
    """Under XLA, at the better of two batch sizes. There is no code if k == n."""
    count_errors = _sionna_chain(k, n, bits_per_symbol, ebn0_db, ofdm)
    return max(_timed(lambda size=size: count_errors(size // n).numpy(), k, seconds / 2) for size in (150_000, 600_000))


@functools.cache
def _sionna_chain(k, n, bits_per_symbol, ebn0_db, ofdm):
    from phy.sionna_runtime import sionna, tf

    source, mapper = sionna.mapping.BinarySource(), sionna.mapping.Mapper("qam", bits_per_symbol)
    demapper = sionna.mapping.Demapper("maxlog" if k == n else "app", "qam", bits_per_symbol, hard_out=k == n)
    encoder = decoder = tf.identity
    if k < n:
        encoder = sionna.fec.ldpc.LDPC5GEncoder(k, n, num_bits_per_symbol=bits_per_symbol)
        decoder = sionna.fec.ldpc.LDPC5GDecoder(encoder, num_iter=20)
    # The smallest grid that holds a block, so that Sionna simulates no unused subcarrier.
    width = n // bits_per_symbol // 12
    grid = phy.OFDM(subcarriers=width, fft_size=width, spacing_hz=30e3).resource_grid if ofdm else None
    noise = sionna.utils.ebnodb2no(ebn0_db, bits_per_symbol, k / n, grid)
    air = _sionna_ofdm(sionna, grid, noise) if ofdm else lambda symbols: (sionna.channel.AWGN()(symbols, noise), noise)

    @tf.function(jit_compile=True)
    def count_errors(batch):
        bits = source([batch, 1, 1, k])
        return tf.reduce_sum(abs(bits - decoder(demapper(*air(mapper(encoder(bits)))))), axis=-1)

    return count_errors


def _sionna_ofdm(sionna, grid, noise):
    to_grid = sionna.ofdm.ResourceGridMapper(grid)
    channel = sionna.channel.OFDMChannel(sionna.channel.tr38901.TDL("D", 100e-9, 2e9, min_speed=10), grid)
    estimator = sionna.ofdm.LSChannelEstimator(grid, "lin")
    equaliser = sionna.ofdm.LMMSEEqualizer(grid, sionna.mimo.StreamManagement(np.ones((1, 1), int), 1))

    def air(symbols):
        received = channel(to_grid(symbols), noise)
        return equaliser(received, *estimator(received, noise), noise)

    return air


def aff3ct_link(binary, k, n, ebn0_db, seconds, threads):
    """16-bit SIMD layered offset min-sum on BPSK. It sends the all-zero word, which spares it bits and encoding."""
    graph = phy.LDPC(k, n).graph
    rows, columns = graph.shifts.shape
    lines = [(columns, rows, graph.z), *graph.shifts, [0, 0] + [1] * (columns - 2)]
    with tempfile.TemporaryDirectory() as folder:
        matrix = Path(folder) / "code.qc"
        matrix.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
        flags = f"""
            -C LDPC -K {k} -N {n} -m {ebn0_db} -M {ebn0_db} -t {threads} -e 1000000000 --ter-freq 0
            --sim-stop-time {math.ceil(seconds)} --src-type AZCW --enc-type AZCW
            --mdm-implem FAST --chn-implem FAST --qnt-implem FAST --qnt-bits 10 --qnt-dec 4
            --dec-type BP_HORIZONTAL_LAYERED --dec-implem OMS --dec-off 8 --dec-simd INTER -i 20
        """.split()
        if "--sim-prec" in subprocess.run([binary, "-C", "LDPC", "-h"], capture_output=True, text=True).stdout:
            flags += ["--sim-prec", "16"]
        report = subprocess.run([binary, *flags, "--dec-h-path", matrix], capture_output=True, text=True, check=True)
    (row,) = [line for line in report.stdout.splitlines() if "||" in line and not line.startswith("#")]
    _, _, blocks, _, block_errors, _, _, mbit_per_s, _ = (cell for cell in row.split("|") if cell)
    return Speed(float(mbit_per_s), int(block_errors) / int(blocks))


def commpy_link(k, ebn0_db, seconds):
    from commpy.channelcoding import Trellis, conv_encode, viterbi_decode

    trellis = Trellis(np.array([6]), np.array([[0o171, 0o133]]), polynomial_format="Matlab")
    rng, sigma = np.random.default_rng(0), 10 ** (-ebn0_db / 20)

    def count_errors():
        bits = rng.integers(2, size=k)
        llr = 2 / sigma**2 * rng.normal(2.0 * conv_encode(bits, trellis) - 1, sigma)
        return (viterbi_decode(llr, trellis, decoding_type="soft")[:k] != bits).sum()

    return _timed(count_errors, k, seconds)
