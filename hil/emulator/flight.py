"""From the transmitter's clock to the receiver's: delay, Doppler, path loss and the two oscillators' offsets."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

import phy
from hil.stream import Tape
from hil.tuning import parabola


@dataclass(frozen=True)
class Flight:
    rate_hz: float
    orbit: phy.Pass | None
    delay_s: float
    cfo_hz: float
    drift_hz_per_s: float
    clock_ppm: float

    def arrival(self, samples: np.ndarray) -> np.ndarray:
        """Where the input's samples lie in the output."""
        arrives_s = sent_s = samples / self.rate_hz + self.delay_s
        if self.orbit:
            for _ in range(2):  # the delay is that at the time of arrival
                arrives_s = sent_s + self.orbit.at(arrives_s).delay_s
        return np.rint(arrives_s * self.rate_hz * (1 + 1e-6 * self.clock_ppm)).astype(int)

    def apply(self, chunks: Iterable[np.ndarray], block: int, note: Callable[[str], None]) -> Iterator[np.ndarray]:
        """Whole blocks from time zero on, until the last sample has arrived."""
        tape, interpolator = Tape(chunks), phy.dsp.Interpolator()
        first_delay_s, has_set = self.orbit.at(0).delay_s if self.orbit else 0, False
        has_aliased = False
        for index in itertools.count():
            times_s = (index + np.array([0, 0.5, 1])) * block / (self.rate_hz * (1 + 1e-6 * self.clock_ppm))
            delays_s, gains = np.full(3, self.delay_s), np.ones(3)
            cycles = (self.cfo_hz + self.drift_hz_per_s / 2 * times_s) * times_s
            if self.orbit:
                track = self.orbit.at(times_s)
                delays_s += track.delay_s
                cycles -= (track.delay_s - first_delay_s) * self.orbit.carrier_hz
                gains = first_delay_s / track.delay_s * (track.elevation_deg > -0.01)
                if not has_set and (has_set := not gains[2]):
                    note(f"the satellite sets {times_s[2]:.1f} s in, and the signal ends there")

            if not has_aliased and (has_aliased := abs(cycles[2] - cycles[0]) > block / 2):
                note(f"{times_s[0]:.1f} s in, the frequency shift passes half the sample rate, and aliases")
            first, _, last = ((times_s - delays_s) * self.rate_hz).round(6)
            step, start = (last - first) / block, math.floor(first)
            if first == start and step == 1:
                samples = tape.read(start, start + block)
            else:
                start -= interpolator.reach
                window = tape.read(start, math.ceil(last) + interpolator.reach + 1)
                samples = interpolator.at(window, first - start, step, block)
            if cycles.any() or self.orbit:
                samples = phy.dsp.turn(samples, parabola(cycles, block), (gains[0], gains[2]))
            if tape.ended and (count := math.ceil((tape.end - first) / step)) <= block:
                yield samples[: max(0, count)]
                return
            yield samples
            tape.forget(start)
