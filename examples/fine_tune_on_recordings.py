"""Fine-tune the shipped link on recorded interference and a sounded channel, and test it on what it has not seen.

    python examples/fine_tune_on_recordings.py INTERFERENCE TRAINING_PICTURES TEST_PICTURES

The first half of the interference and of the channel's snapshots trains, and the second half tests. A control is
fine-tuned for as long on NTN-TDL-D without the recordings, which shows what more training alone is worth.
"""

import argparse

import keras
import numpy as np
from scipy import stats

import hil
import links
import phy
import semantic
from semantic.codecs import stored_psnr

SNR_DB, SIR_DB, RATIO = 15.0, 0.0, 1 / 12

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
for name in ("interference", "training_pictures", "test_pictures"):
    parser.add_argument(name)
parser.add_argument("--steps", type=int, default=400)
parser.add_argument("--snapshots", type=int, default=200)
options = parser.parse_args()

# Bursts 30 ms apart see independent fades.
probes = hil.transmit(b"", "narrow", repeats=options.snapshots, gap_s=0.03)
on_air = hil.emulate(probes, phy.NTNTDL("D"), snr_db=25, orbit=phy.CircularPass(600, after_s=200))
channel = hil.sound(on_air, waveform="narrow").channel
print(f"Sounded {channel.snapshots} snapshots at {channel.estimation_snr_db:.0f} dB")

capture = hil.load(options.interference)
training, test = (
    {"channel": snapshots, "interferer": phy.Interferer(samples, sample_rate_hz=capture.sample_rate_hz, sir_db=SIR_DB)}
    for snapshots, samples in zip(
        (channel[: channel.snapshots // 2], channel[channel.snapshots // 2 :]),
        np.array_split(capture[: 2**23], 2),
        strict=True,
    )
)
pictures = [semantic.load_picture(file) for file in semantic.picture_files(options.test_pictures)]


def fine_tuned(**air):
    link = links.Direct(**air, snr_db=SNR_DB, ratio=RATIO, seed=0)
    link.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-4, options.steps)))
    link.fit(semantic.image_dataset(options.training_pictures, steps=options.steps), verbose=0)
    return link


def psnr_db(link):
    """Of each test picture. The seeds give every link the same fades, noise and interference."""
    link = link.replace(**test, snr_db=SNR_DB, ratio=RATIO)
    return np.array([stored_psnr(picture, link.send(picture, seed=seed)) for seed, picture in enumerate(pictures)])


shipped = psnr_db(links.Direct())
print(f"Shipped: {shipped.mean():.2f} dB")
for name, air in (("Control", {"channel": phy.NTNTDL("D")}), ("Fine-tuned on the recordings", training)):
    gains = psnr_db(fine_tuned(**air)) - shipped
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    print(f"{name}: {gains.mean():+.2f} ± {margin:.2f} dB")
