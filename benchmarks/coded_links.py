"""Time whole coded links beside their peers, and the command line's start-up and memory. Prints Markdown tables.

Run it on a quiet machine: `make benchmark`, or `make benchmark AFF3CT=path/to/aff3ct`.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time

import links
import perilune
import phy
from benchmarks import peers


def our_speed(link, ebn0_db, seconds):
    effort = {"min_errors": 10**15, "max_blocks": 10**15, "max_seconds": seconds}
    (row,) = perilune.sweep(link, ebn0_db=ebn0_db, progress=False, **effort).rows
    return peers.Speed(row["bits"] / row["seconds"] / 1e6, row["bler"])


def cases(aff3ct):
    """(link, Eb/N0, the peer's name, the peer as a function of Eb/N0 and seconds)."""

    def sionna(*shape, **options):
        return "Sionna", functools.partial(peers.sionna_link, *shape, **options)

    yield links.Coded(phy.LDPC(2304, 4608)), 1.2, *sionna(2304, 4608, 2)
    yield links.Coded(phy.LDPC(2304, 4608, decoder="flooding")), 1.2, *sionna(2304, 4608, 2)
    yield links.Coded(phy.LDPC(2304, 4608), "16qam", phy.NTNTDL("D"), csi="ls"), 10, *sionna(2304, 4608, 4, ofdm=True)
    yield links.Coded(None, "64qam"), 14, *sionna(1200, 1200, 6)
    for k in (64, 128, 256, 512):
        yield links.Coded(phy.LDPC(k, 2 * k)), 2.5, *sionna(k, 2 * k, 2)
    yield links.Coded(phy.Convolutional.ccsds(1024)), 3, "CommPy", functools.partial(peers.commpy_link, 1024)
    for k in (2400, 8448):
        for ebn0_db in (1.2, 2):
            peer = aff3ct and functools.partial(peers.aff3ct_link, aff3ct, k, 2 * k, threads=os.cpu_count())
            yield links.Coded(phy.LDPC(k, 2 * k)), ebn0_db, "AFF3CT", peer
    yield links.Coded(phy.LDPC(2304, 4608), "256qam", phy.Rayleigh()), 12, "", None
    yield links.Coded(phy.LDPC(2304, 4608), "32apsk", phy.ShadowedRician()), 8, "", None
    yield links.Coded(phy.LDPC(1000, 20_000)), 1, "", None
    yield links.Coded(phy.Payload(100_000, 200_000), "16qam"), 3.5, "", None
    yield links.Coded(phy.LDPC(2304, 4608), "16qam", phy.NTNTDL("D", doppler_hz=1500)), 10, "", None


def time_command(flags):
    """Seconds to the first point and to the end, and peak memory in MB, of a second run in a new process."""
    for _ in range(2):
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            command = [sys.executable, "-m", "perilune", "ber", *flags.split(), "--out", out]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            line_times = [time.perf_counter() - began for _ in process.stdout]
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, command
    return line_times[2], line_times[-1], usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aff3ct", help="path of an AFF3CT 3 binary")
    parser.add_argument("--seconds", type=float, default=1, help="for each side in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()

    # Before this process grows: a child's peak memory starts from its parent's.
    print("| `perilune ber` | First point, s | All, s | Peak MB |\n|---|---|---|---|")
    for flags in (
        "--code ldpc:2304,4608 --ebn0 0.4:1.4:0.2",
        "--code ldpc:2304,4608 --modulation 16qam --channel ntn-tdl-d --csi ls --ebn0 4:14:2",
    ):
        print("| `{}` | {:.1f} | {:.1f} | {:.0f} |".format(flags, *time_command(flags)), flush=True)

    print("\n| Link | Eb/N0, dB | Mbit/s | BLER | Peer | Mbit/s | BLER | Ratio |\n" + "|---" * 8 + "|")
    for link, ebn0_db, name, peer in cases(arguments.aff3ct):
        sides = [functools.partial(our_speed, link), *([peer] if peer and not arguments.no_peers else [])]
        # The sides take turns and each keeps its best, since a shared machine's speed drifts.
        rounds = [[side(ebn0_db, arguments.seconds) for side in sides] for _ in range(arguments.rounds)]
        ours, *others = (max(speeds) for speeds in zip(*rounds, strict=True))
        cells = [link, ebn0_db, f"{ours.mbit_per_s:.0f}", f"{ours.bler:.1e}", "", "", "", ""]
        for theirs in others:
            ratio = ours.mbit_per_s / theirs.mbit_per_s
            cells[4:] = name, f"{theirs.mbit_per_s:.3g}", f"{theirs.bler:.1e}", f"{ratio:,.{int(ratio < 20)}f}×"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
