"""Every kernel, compiled for CPUs without this one's instructions, must give this one's results."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import phy
from phy.kernels.fading import mix

TARGETS = {"generic": ""}
if platform.machine() == "x86_64":
    TARGETS["haswell"] = "+avx2,+fma"


def run_every_kernel():
    rng = np.random.default_rng(1)
    symbols = (rng.normal(size=(3, 77, 2)) @ [1, 1j]).astype(np.complex64)
    results = {
        "bits": phy.random_bits(5000, seed=1),
        "noise": phy.complex_normal(1001, seed=1),
        "errors": phy.count_bit_errors(*rng.integers(2, size=(2, 4, 131))),
        "crc": phy.crc(rng.integers(2, size=(2, 99))),
        "mix": mix(symbols[None, None, :, :3], symbols[None, None]),
        "air": phy.Air(phy.Rician(rx_antennas=2)).send(symbols, snr_db=10, seed=1).symbols,
    }
    for name in ("qpsk", "64qam", "8psk"):
        results[f"{name} map"] = phy.Modulation(name).map(rng.integers(2, size=(2, 301)))
        results[f"{name} demap"] = phy.Modulation(name).demap(symbols, 0.3)
    codes = [phy.LDPC(64, 128), phy.LDPC(2304, 4608), phy.LDPC(5000, 7000), phy.Convolutional.ccsds(100)]
    for code in [*codes, phy.LDPC(300, 700, decoder="flooding")]:
        coded = results[f"{code} encode"] = code.encode(rng.integers(2, size=(40, code.k)))
        llr = np.round(8 * rng.normal(2.0 * coded - 1, 0.85) * 2.8) / 8
        results[f"{code} decode"] = code.decode(llr if code in codes else np.round(llr + 2.0 * coded - 1))
    codec = phy.Codec(phy.LDPC(100, 301), phy.Modulation("16qam"))
    results["chain"] = codec.over_awgn(rng.integers(2, size=(70, 100)), 0.1, seed=1)
    turned, taps = phy.dsp.turn(symbols.ravel(), (0.1, 0.2, 1e-3)), symbols[:, :9]
    results["dsp"] = phy.dsp.Interpolator().at(phy.dsp.varying_filter(turned, taps, 150), 20.3, 1.01, 99)
    for selection in ("exhaustive", "greedy"):
        air = phy.PortAir(selection=selection)
        mapper = air.mapper("16qam")
        heard = air.send(mapper.random((5, 37), seed=1), "16qam", snr_db=0, seed=1)
        results |= {f"{selection} llr": mapper.demap(*heard) / 10, selection: mapper.bits(mapper.detect(*heard))}
    return results


@pytest.mark.parametrize("target", TARGETS)
def test_kernels_agree_across_cpus(target, tmp_path):
    if target == "haswell" and not np._core._multiarray_umath.__cpu_features__["AVX2"]:
        pytest.skip("this CPU cannot run AVX2")
    environment = os.environ | {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": TARGETS[target]}
    subprocess.run([sys.executable, __file__, tmp_path / "results.npz"], env=environment, check=True)
    theirs = np.load(tmp_path / "results.npz")
    for name, ours in run_every_kernel().items():
        np.testing.assert_allclose(theirs[name], ours, atol=0 if ours.dtype.kind in "iu" else 1e-4, err_msg=name)


if __name__ == "__main__":
    np.savez(sys.argv[1], **run_every_kernel())
