"""A capture's spectrum, waterfall and envelope."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from scipy import fft

from hil.capture import Capture
from hil.survey import QUICK_SAMPLES, pieces

_MAX_ROWS, _MAX_BINS = 600, 1024
_FLOOR = 1e-30


def measure(capture: Capture, whole: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each stretch of time: the power in each frequency bin, lowest first; the mean power; and the peak."""
    bins = int(min(len(capture), np.clip(2 ** round(np.log2(len(capture)) / 2), 16, _MAX_BINS)))
    rows, window = min(_MAX_ROWS, len(capture) // bins), np.hanning(bins + 2)[1:-1].astype(np.float32)
    spectra, (frames, energy, seen, peak) = np.zeros((rows, bins)), np.zeros((4, rows))
    for row, samples in pieces(capture, rows, len(capture) if whole else 4 * QUICK_SAMPLES):
        power = abs(samples) ** 2
        if not np.isfinite(power).all():
            if not capture.zero_nan:
                raise ValueError(
                    f"{capture.path} has NaN or infinite samples; check the sample type, or give --zero-nan"
                )
            samples[~np.isfinite(power)] = power[~np.isfinite(power)] = 0
        framed = samples[: len(samples) // bins * bins].reshape(-1, bins)
        spectra[row] += (abs(fft.fft(framed * window)) ** 2).sum(axis=0) / (bins * (window @ window))
        frames[row] += len(framed)
        energy[row] += power.sum(dtype=float)
        seen[row] += len(power)
        peak[row] = max(peak[row], power.max())
    return fft.fftshift(spectra / frames[:, None], axes=1), energy / seen, peak


def plot(capture: Capture, *, whole: bool = False) -> Figure:
    """From at most 67 million samples, spread along the capture, unless `whole`."""
    spectra, mean, peak = (10 * np.log10(np.maximum(power, _FLOOR)) for power in measure(capture, whole))
    rate_hz = capture.sample_rate_hz or 1.0
    frequencies = fft.fftshift(fft.fftfreq(spectra.shape[1], 1 / rate_hz))
    times = (np.arange(len(mean)) + 0.5) * len(capture) / len(mean) / rate_hz

    figure = Figure(figsize=(11, 7), layout="constrained")
    (spectrum, corner), (waterfall, envelope) = figure.subplots(
        2, 2, sharex="col", width_ratios=(4, 1), height_ratios=(1, 2)
    )
    corner.remove()
    centre = (
        ""
        if capture.center_frequency_hz is None
        else f", centred on {EngFormatter('Hz', places=6)(capture.center_frequency_hz)}"
    )
    partly = ", sampled in pieces" if not whole and len(capture) > 4 * QUICK_SAMPLES else ""
    figure.suptitle(f"{capture.path.name}{centre}{partly}", parse_math=False)

    spectrum.plot(frequencies, spectra.max(axis=0), color="0.75", linewidth=0.8, label="highest")
    spectrum.plot(frequencies, 10 * np.log10(np.mean(10 ** (spectra / 10), axis=0)), linewidth=1, label="mean")
    spectrum.set(ylabel="Power in a bin (dB)")
    top = spectra.max()
    waterfall.pcolormesh(
        frequencies, times, spectra, vmin=max(np.quantile(spectra, 0.05), top - 100), vmax=top, rasterized=True
    )
    envelope.sharey(waterfall)
    envelope.plot(peak, times, color="0.75", linewidth=0.8)
    envelope.plot(mean, times, linewidth=1)
    envelope.set(xlabel="Envelope (dB)", xlim=(max(mean.min(), peak.max() - 100) - 3, peak.max() + 3))
    envelope.tick_params(labelleft=False)
    spectrum.legend(loc="upper right")
    waterfall.invert_yaxis()
    if capture.sample_rate_hz:
        waterfall.set(xlabel="Offset from the centre", ylabel="Time")
        waterfall.xaxis.set_major_formatter(EngFormatter("Hz"))
        waterfall.yaxis.set_major_formatter(EngFormatter("s"))
    else:
        waterfall.set(xlabel="Cycles per sample (--rate gives hertz)", ylabel="Sample")
    return figure
