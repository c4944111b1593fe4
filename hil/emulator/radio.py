"""What a receiver's own hardware does to the samples."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

import phy
from phy.checks import check_number, whole


@dataclass(frozen=True, kw_only=True)
class Radio:
    """Applied in the order of the fields."""

    linewidth_hz: float = 0.0  # Wiener phase noise: the full width of the oscillator's line at −3 dB
    iq_gain_db: float = 0.0  # of Q over I
    iq_phase_deg: float = 0.0  # by which Q's axis leans toward I
    dc_db: float | None = None  # relative to the signal
    gain_db: float = 0.0
    adc_bits: int | None = None  # between −1 and 1

    def __post_init__(self) -> None:
        check_number("linewidth_hz", self.linewidth_hz, 0, 1e9)
        check_number("iq_gain_db", self.iq_gain_db, -20, 20)
        check_number("iq_phase_deg", self.iq_phase_deg, -45, 45)
        check_number("dc_db", self.dc_db or 0, -150, 150)
        check_number("gain_db", self.gain_db, -150, 150)
        if self.adc_bits is not None:
            whole("adc_bits", self.adc_bits, 1, 24)

    def apply(
        self, blocks: Iterable[np.ndarray], rate_hz: float, power: float, seed: int, note: Callable[[str], None]
    ) -> Iterator[np.ndarray]:
        rng, phase, clipped = np.random.default_rng([seed, 3]), 0.0, 0
        for samples in filter(len, blocks):
            if self.linewidth_hz:
                steps = phy.complex_normal(-(-len(samples) // 2), 4 * math.pi * self.linewidth_hz / rate_hz, seed=rng)
                phases, turned = phase + np.cumsum(steps.view(np.float32)[: len(samples)]), np.empty_like(samples)
                turned.real, turned.imag = np.cos(phases), np.sin(phases)
                samples, phase = samples * turned, float(phases[-1]) % (2 * math.pi)
            if self.iq_gain_db or self.iq_phase_deg:
                lean, gain, samples = math.radians(self.iq_phase_deg), 10 ** (self.iq_gain_db / 20), samples.copy()
                samples.imag = samples.imag * (gain * math.cos(lean)) + samples.real * (gain * math.sin(lean))
            if self.dc_db is not None:
                samples = samples + (1 + 1j) * math.sqrt(power / 2 * 10 ** (self.dc_db / 10))
            if self.gain_db:
                samples = samples * 10 ** (self.gain_db / 20)
            if self.adc_bits is not None:
                half, parts = 2 ** (int(self.adc_bits) - 1), samples.view(np.float32)
                clipped += int(np.count_nonzero(abs(parts) > 1))
                # With a level at zero, the codes are those of a signed file. A few bits do better without it.
                lift = 0.5 if self.adc_bits < 4 else 0.0
                samples = ((np.clip(np.rint(parts * half - lift), -half, half - 1) + lift) / half).view(np.complex64)
            yield samples
        if clipped:
            note(f"the ADC clipped {clipped} values; a lower --gain-db would avoid that")
