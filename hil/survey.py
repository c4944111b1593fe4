"""Looking over a capture: all of it if that is quick, and otherwise pieces spread along it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.capture import CHUNK_SAMPLES, Capture

QUICK_SAMPLES = 2**24
_PIECES = 256


def pieces(capture: Capture, count: int, budget: int) -> Iterator[tuple[int, np.ndarray]]:
    """(index, samples) from `count` equal stretches, at most `budget` samples in all. NaN is left as it is."""
    edges = [len(capture) * index // count for index in range(count + 1)]
    with capture.store.open(capture.channel) as read:
        for index in range(count):
            stop = edges[index + 1] if len(capture) <= budget else min(edges[index + 1], edges[index] + budget // count)
            for start in range(edges[index], stop, CHUNK_SAMPLES):
                samples = np.empty(min(CHUNK_SAMPLES, stop - start), np.complex64)
                read(start, samples)
                yield index, samples


def summarise(capture: Capture, *, whole: bool = False) -> dict[str, Any]:
    """What `perilune iq info` prints. Powers are in dB, from at most 16 million samples unless `whole`."""
    notes, energy, peak, seen, broken = list(capture.notes), 0.0, 0.0, 0, 0
    for _, samples in pieces(capture, _PIECES, len(capture) if whole else QUICK_SAMPLES):
        power = np.square(abs(samples), dtype=float)
        finite = power if np.isfinite(power.sum()) else power[np.isfinite(power)]
        energy, peak = energy + finite.sum(), max(peak, finite.max(initial=0))
        seen, broken = seen + len(power), broken + len(power) - len(finite)
    if broken:
        notes.append(f"{broken} samples are NaN or infinite, and are left out of the powers; check the sample type")
    if seen < len(capture):
        notes.append(f"the powers are from {seen} samples spread along the file; --whole reads all")
    if whole:
        capture.verify()
    elif capture.checksum_holds is not None:
        notes.append("its checksum was not verified; --whole does that")
    return {
        "samples": len(capture),
        "sample_rate_hz": capture.sample_rate_hz,
        "center_frequency_hz": capture.center_frequency_hz,
        "datatype": capture.datatype,
        "mean_power_db": float(10 * np.log10(energy / (seen - broken))) if energy else None,
        "peak_power_db": float(10 * np.log10(peak)) if peak else None,
        "duration_s": capture.sample_rate_hz and len(capture) / capture.sample_rate_hz,
        "datetime": capture.segments[0].datetime,
        "channels": capture.channels,
        "segments": len(capture.segments),
        "annotations": len(capture.annotations),
        "notes": notes,
    }
