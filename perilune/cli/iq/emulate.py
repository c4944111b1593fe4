"""`perilune iq emulate`."""

from typing import Any

import hil
from perilune.cli.flags import flags_from, given
from perilune.cli.iq.endpoints import Reading, SourceArgument, TargetArgument, Writing, say
from perilune.orbit_options import OrbitOptions
from perilune.scenario import AmplifierOptions, ChannelOptions, Scenario, option
from perilune.settings import Count, Number, checked


class _Impairments(Scenario):
    """Each is an argument of `hil.emulate`."""

    cfo_hz: Number | None = option("The carrier offset.")
    drift_hz_per_s: Number | None = option("Its drift.")
    clock_ppm: Number | None = option("How fast the receiver's sample clock runs.")
    redraw_s: Number | None = option("Draw the channel anew this often.")
    interferer_offset_hz: Number | None = option("Move the interferer from the centre.")
    linewidth_hz: Number | None = option("Phase noise: the oscillator's full linewidth.")
    iq_gain_db: Number | None = option("IQ imbalance: Q's gain over I's.")
    iq_phase_deg: Number | None = option("IQ imbalance: how far Q leans toward I.")
    dc_db: Number | None = option("A DC offset, relative to the signal.")
    gain_db: Number | None = option("The receiver's gain, before its ADC.")
    adc_bits: Count | None = option("Quantise I and Q between -1 and 1.")
    signal_power_db: Number | None = option("The input's power within bursts; measured if left out.")
    bandwidth_hz: Number | None = option("The bandwidth that --snr refers to; the input's if left out.")
    seed: Count = option("Seeds the fading and the noise.", 0, ge=0)


class Emulating(Writing, Reading, OrbitOptions, AmplifierOptions, _Impairments, ChannelOptions):
    snr: Number | None = option("Power within bursts over the noise in the occupied band, in dB; no noise if left out.")

    def arguments(self, stream: "hil.Stream") -> dict[str, Any]:
        frequency_hz = stream.center_frequency_hz or None
        orbit, fading = self.orbit(frequency_hz, stream.segments[0].datetime), self
        if self.channel.lower().startswith("ntn") and "." not in self.channel:
            fading = self.model_copy(update={"carrier_hz": self.carrier_hz or frequency_hz})
        elif orbit:
            fading = self.model_copy(update={"carrier_hz": None})
        parts = {
            "channel": fading._channel(on_grid=True),
            "amplifier": self._amplifier(),
            "interferer": self._interferer(),
        }
        return parts | self._given(*_Impairments.model_fields) | {"orbit": orbit, "snr_db": self.snr}


@flags_from(Emulating)
def emulate(source: SourceArgument, target: TargetArgument, **flags: Any) -> None:
    """Pass samples through a channel, a satellite pass and a receiver's flaws."""
    options = checked(Emulating, **given(flags))
    with options.open(source) as stream:
        out = hil.emulate(stream, **options.arguments(stream))
        done = options.write(out, target)
    if out.signal_power_db is not None:
        done += f"; the signal is {out.signal_power_db:.2f} dB within bursts"
    say(target, done + (f", and {out.bandwidth_hz / 1e6:.4g} MHz wide" if out.bandwidth_hz else ""))
