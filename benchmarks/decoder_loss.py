"""What the 8-bit `layered` decoder costs against floating-point layered sum-product, at 20 iterations each."""

import numpy as np

import links
import perilune
import phy

TARGET_BLER = 0.01
# (k, n, modulation, channel, roughly the Eb/N0 of the target)
CASES = [
    (2304, 11520, "qpsk", phy.AWGN(), 0.0),
    (2304, 11520, "256qam", phy.AWGN(), 3.5),
    (8448, 25344, "qpsk", phy.AWGN(), 0.2),
    (256, 512, "qpsk", phy.AWGN(), 1.9),
    (2304, 4608, "qpsk", phy.AWGN(), 1.1),
    (4000, 6000, "64qam", phy.Rayleigh(), 10.5),
    (8448, 9504, "qpsk", phy.AWGN(), 3.65),
    (8448, 9504, "256qam", phy.Rayleigh(), 20.6),
]


def threshold_db(link, near_db):
    curve = perilune.sweep(
        link, ebn0_db=near_db + np.array([-0.1, 0, 0.1]), min_errors=300, max_blocks=5e4, progress=False
    )
    seen = curve["block_errors"] > 0
    slope, intercept = np.polyfit(
        curve["ebn0_db"][seen], np.log(curve["bler"][seen]), 1, w=curve["block_errors"][seen] ** 0.5
    )
    return (np.log(TARGET_BLER) - intercept) / slope


if __name__ == "__main__":
    print("| Link | Eb/N0 at BLER 1e-2, floating point | `layered` | Loss, dB |\n|---|---|---|---|")
    for k, n, modulation, channel, near_db in CASES:
        fixed, floating = (
            links.Coded(phy.LDPC(k, n, decoder=name), modulation, channel) for name in ("layered", "layered-float")
        )
        ours, reference = threshold_db(fixed, near_db), threshold_db(floating, near_db)
        print(f"| {fixed} | {reference:.2f} | {ours:.2f} | {ours - reference:+.2f} |", flush=True)
