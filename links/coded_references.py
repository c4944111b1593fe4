"""The closed forms and limits that apply to a coded link."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import phy
from links.sweepable import Reference

_LINE_POINTS = 101
_SLIGHT_INTERFERENCE = 1e-5
# Past this size, the capacity or union bound of an irregular constellation takes longer than the sweep.
_MAX_IRREGULAR_POINTS = 64


def references(
    codec: Any, air: phy.Air, snr_db: Sequence[float], reference: Callable[..., Reference]
) -> list[Reference]:
    if not air.channel.has_closed_form or air.interferer:
        return []
    span = np.linspace(min(snr_db), max(snr_db), _LINE_POINTS)
    return list(_references(codec, air, span, reference))


def _references(
    codec: Any, air: phy.Air, snr_db: np.ndarray, reference: Callable[..., Reference]
) -> Iterator[Reference]:
    modulation, channel = codec.modulation, air.channel
    where = f"{channel}, {channel.rx_antennas} antennas" if channel.rx_antennas > 1 else str(channel)
    tractable = modulation.axis_levels is not None or len(modulation.points) <= _MAX_IRREGULAR_POINTS
    if isinstance(codec.code, phy.Uncoded):
        if tractable:
            kind = "closed form" if phy.theory.is_exact(modulation) else "union bound"
            ideal = (
                ""
                if air.csi == "perfect" and air.leakage + air.interference < _SLIGHT_INTERFERENCE
                else ", ideal receiver"
            )
            yield reference(
                f"{modulation}, {where}: {kind}{ideal}", ["ber"], snr_db, phy.theory.ber(modulation, snr_db, channel)
            )
        return
    if not channel.memoryless:
        return  # a block sees few fades, so no SNR makes it certain to arrive
    bits = codec.k / codec.symbols
    limit_db = phy.capacity.limit_snr_db(bits, functools.partial(phy.capacity.shannon, channel=channel))
    yield reference(f"Shannon limit, {bits:.3g} bit/symbol, {where}", ["bler", "ber"], limit_db)
    if isinstance(channel, phy.AWGN):
        array_gain_db = 10 * math.log10(channel.rx_antennas)
        if tractable and bits < 0.999 * modulation.bits_per_symbol:
            limit_db = phy.capacity.limit_snr_db(bits, functools.partial(phy.capacity.bicm, modulation))
            yield reference(f"{modulation} limit, {bits:.3g} bit/symbol", ["bler", "ber"], limit_db - array_gain_db)
        best = phy.capacity.normal_approximation(codec.k, codec.symbols, snr_db + array_gain_db)
        yield reference(f"normal approximation, {codec.k} bits in {codec.symbols} symbols", ["bler"], snr_db, best)
